"""This module keeps the groups that `discover` found last, and how annotators have pruned them."""

import hashlib
import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from signlookup.core.occurrences import Match
from signlookup.core.text import normalize_name
from signlookup_index import Store
from signlookup_index.files import atomic_write
from signlookup_index.folder import GROUPS

_RECIPE = 1
_PRUNING = "pruning"
"""This folder of the index has a file for each annotator who has pruned a group."""


@dataclass(frozen=True)
class Group:
    """A group is a recurring sign with no gloss, or the tokens of one variant of a `gloss`.

    Groups are numbered from 1, the best first. A member's score is its cosine with the others, and
    the highest comes first. `words` are those that the text around the members suggests. A variant
    has the `hands` of its members, since the other hand may make another sign at the same time.
    """

    number: int
    members: tuple[Match, ...]
    words: tuple[str, ...] = ()
    gloss: str | None = None
    hands: tuple[str | None, ...] = ()

    @property
    def key(self) -> str:
        """Identify the group by its members, since `discover` may give its number to another."""
        return _short_hash(repr([(member.track.key, member.span) for member in self.members]))


def group_name(number: int) -> str:
    """Give the name that a group's members have as their `query`."""
    return f"group {number}"


def keep_groups(store: Store, groups: Sequence[Group]) -> None:
    """Store some groups in place of the earlier ones. A read-only index does without."""
    facts = {
        "recipe": _RECIPE,
        "tracks": {m.track.id: m.track.key for group in groups for m in group.members},
        "gloss": groups[0].gloss if groups else None,
        "hands": {group.number: group.hands for group in groups if group.hands},
        "groups": [
            (group.words, [(m.track.id, m.start, m.end, m.score) for m in group.members])
            for group in groups
        ],
    }
    with suppress(OSError), atomic_write(store.path / GROUPS) as file:
        file.write(json.dumps(facts).encode())


def groups_version(store: Store) -> int | None:
    """Give a value that changes whenever groups are stored."""
    with suppress(OSError):
        return (store.path / GROUPS).stat().st_mtime_ns
    return None


def kept_groups(store: Store) -> list[Group]:
    """Read the last groups, or none if a track that they lie on has since changed or gone.

    Naming a group does not remove it, so that numbers hold still while someone works through them.
    """
    tracks = store.snapshot().tracks
    with suppress(OSError, ValueError, KeyError, TypeError, AttributeError):
        facts = json.loads((store.path / GROUPS).read_bytes())
        same = all(tracks[int(n)].key == key for n, key in facts["tracks"].items())
        if facts["recipe"] == _RECIPE and same:
            return [
                Group(
                    number,
                    tuple(Match(tracks[n], a, b, group_name(number), s) for n, a, b, s in members),
                    tuple(words),
                    facts.get("gloss"),
                    tuple(facts.get("hands", {}).get(str(number), ())),
                )
                for number, (words, members) in enumerate(facts["groups"], 1)
            ]
    return []


def read_pruning(store: Store, annotator: str) -> dict[str, list[int]]:
    """Map the key of each group to the positions of the members that an annotator has left out."""
    with suppress(OSError, ValueError, TypeError, AttributeError):
        stored = json.loads(_pruning_path(store, annotator).read_bytes())
        return {key: list(positions) for key, positions in stored.items()}
    return {}


def prune(store: Store, annotator: str, group: str, position: int, left_out: bool) -> None:
    """Note that an annotator leaves a member out of the group with this key, or takes it back."""
    pruning = read_pruning(store, annotator)
    others = [other for other in pruning.get(group, ()) if other != position]
    pruning[group] = [*others, position] if left_out else others
    with atomic_write(_pruning_path(store, annotator)) as file:
        file.write(json.dumps(pruning).encode())


def _pruning_path(store: Store, annotator: str) -> Path:
    return store.path / _PRUNING / f"{_short_hash(normalize_name(annotator))}.json"


def _short_hash(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:16]
