"""Choosing entries by the other columns of their list, such as Signbank's phonology."""

import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Sequence

from signlookup.dictionary.entries import DictionaryEntry
from signlookup.errors import SignlookupError
from signlookup.names import gloss_key

_HEADINGS = {
    "handshape": ("strong hand", "initial dominant handshape", "dominant handshape"),
    "location": ("initial primary location", "primary location"),
}
"""What Signbanks call the fields that people ask for."""


def entries_having(
    entries: Sequence[DictionaryEntry], where: Iterable[str]
) -> list[DictionaryEntry]:
    """Those with an example that meets each FIELD=VALUE. Of a field's values, any will do."""
    headings = {_key(name): name for e in entries for own in e.examples for name in own.fields}
    allowed: dict[str, set[str]] = defaultdict(set)
    for condition in where:
        name, equals, value = condition.partition("=")
        if not (name.strip() and equals):
            raise SignlookupError(f"--where {condition}: write FIELD=VALUE, such as location=chin")
        if not (found := _meant(_key(name), headings)):
            known = ", ".join(sorted(headings.values())) or "none; add it from a table or export"
            raise SignlookupError(f"the dictionary has no field {name.strip()!r}; it has {known}")
        allowed[found].update(map(gloss_key, (value, *filter(str.strip, value.split(",")))))

    def fits(fields: dict[str, str]) -> bool:
        own = {_key(name): gloss_key(value) for name, value in fields.items()}
        return all(own.get(name, "") in values for name, values in allowed.items())

    return [entry for entry in entries if any(fits(example.fields) for example in entry.examples)]


def _meant(name: str, headings: Collection[str]) -> str | None:
    return next((own for own in (name, *_HEADINGS.get(name, ())) if own in headings), None)


def _key(heading: str) -> str:
    return gloss_key(re.sub("[_-]", " ", heading))
