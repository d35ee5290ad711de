"""This module records the filters that a site was made with, so that no update widens it unasked.

The record is published with the site, and a filter may name a signer. So it holds only hashes,
which are keyed with the index's id.
"""

import hmac
from collections import defaultdict
from collections.abc import Collection, Iterable
from dataclasses import dataclass

from signlookup.dictionary.fields import heading_key
from signlookup_index import Store
from signlookup_index.folder import read_marker
from signlookup_index.selection import Condition, value_key


@dataclass(frozen=True)
class Filter:
    """A filter lets through what has any of its `values` in a `field`. Both are hashed.

    `argument` is the argument of `publish` that gave it.
    """

    argument: str
    field: str
    values: frozenset[str]

    def implies(self, other: "Filter") -> bool:
        """Tell whether all that passes this filter passes another."""
        if self.argument == "per_entry" and other.argument in ("where", "within"):
            return True
        same = (self.argument, self.field) == (other.argument, other.field)
        return same and self.values <= other.values


def hashed_filters(store: Store, given: Iterable[tuple[str, Condition]]) -> set[Filter]:
    """Turn the conditions of each argument into filters, all of which must be passed."""
    secret = read_marker(store.path).id.encode()

    def hashed(*parts: str) -> str:
        return hmac.new(secret, ascii(parts).encode(), "sha256").hexdigest()[:16]

    allowed: dict[tuple[str, str], set[str]] = defaultdict(set)
    for argument, (name, relation, value) in given:
        field = heading_key(name)
        values = map(value_key, value.split(",")) if relation in ("=", "!=") else [value]
        for one in values:
            # The values after "=" are alternatives. Each other comparison is a filter by itself.
            key = hashed(field) if relation == "=" else hashed(field, relation, one)
            allowed[argument, key].add(hashed(field, one))
    return {Filter(*key, frozenset(values)) for key, values in allowed.items()}


def loosened(old: Iterable[Filter], new: Collection[Filter]) -> list[str]:
    """List the arguments whose old filters are dropped, or now let more through."""
    return sorted({one.argument for one in old if not any(now.implies(one) for now in new)})
