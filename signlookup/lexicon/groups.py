"""Groups of recurring signs, and keeping the last that were found. They are derived data."""

import json
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

from signlookup.core.occurrences import Match
from signlookup_index.files import replacing
from signlookup_index.folder import GROUPS

if TYPE_CHECKING:
    from signlookup_index import Store

_RECIPE = 1


@dataclass(frozen=True)
class Group:
    """Numbered from 1, the best. A member's score is its cosine with the others, highest first.

    `words` are those that the text about its members suggests.
    """

    number: int
    members: tuple[Match, ...]
    words: tuple[str, ...] = ()


def group_name(number: int) -> str:
    """The `query` of its members."""
    return f"group {number}"


def keep_groups(store: "Store", groups: Sequence[Group]) -> None:
    """In place of those kept before. An index that cannot be written to does without."""
    facts = {
        "recipe": _RECIPE,
        "tracks": {m.track.id: m.track.key for group in groups for m in group.members},
        "groups": [
            (group.words, [(m.track.id, m.start, m.end, m.score) for m in group.members])
            for group in groups
        ],
    }
    with suppress(OSError), replacing(store.path / GROUPS) as file:
        file.write(json.dumps(facts).encode())


def kept_groups(store: "Store") -> list[Group]:
    """Those of the last `discover`; none once a track that they lie on has changed or gone.

    Naming a group leaves it here, so that numbers hold still while someone works through them.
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
