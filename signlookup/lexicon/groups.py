"""This module caches the groups of recurring signs that `discover` found last."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass

from signlookup.core.occurrences import Match
from signlookup_index import Store
from signlookup_index.files import atomic_write
from signlookup_index.folder import GROUPS

_RECIPE = 1


@dataclass(frozen=True)
class Group:
    """A group is a recurring sign with no gloss. Groups are numbered from 1, the best first.

    A member's score is its cosine with the others, and the highest comes first. `words` are those
    that the text around the members suggests.
    """

    number: int
    members: tuple[Match, ...]
    words: tuple[str, ...] = ()


def group_name(number: int) -> str:
    """Give the name that a group's members have as their `query`."""
    return f"group {number}"


def keep_groups(store: Store, groups: Sequence[Group]) -> None:
    """Store some groups in place of the earlier ones. A read-only index does without."""
    facts = {
        "recipe": _RECIPE,
        "tracks": {m.track.id: m.track.key for group in groups for m in group.members},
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
                )
                for number, (words, members) in enumerate(facts["groups"], 1)
            ]
    return []
