"""Which video a name in an annotation file means, now that the files have moved."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable
from pathlib import Path
from typing import Generic, TypeVar

from signlookup.errors import BadFileError
from signlookup.formats.glosses import gloss_key

T = TypeVar("T")

# A file type or, as in talk.en.srt, a language.
_ENDING = re.compile(r"\.(?:[a-z][a-z\d]{1,3}|3gp|[a-z]{2,3}[-_][a-z]{2,4})$")


class VideoNames(Generic[T]):
    """Finds the value that was given with a video's path."""

    def __init__(self, videos: Iterable[tuple[Path, T]]) -> None:
        self._named: dict[str, list[tuple[Path, T]]] = defaultdict(list)
        self._stemmed: dict[str, list[tuple[Path, T]]] = defaultdict(list)
        for path, value in videos:
            self._named[gloss_key(path.name)].append((path, value))
            self._stemmed[gloss_key(path.stem)].append((path, value))

    def find(self, name: str, source: Path | None = None) -> T | None:
        """By file name, or else by stem. Among namesakes, the folders decide.

        `source` is the file that gives the name.
        """
        name = name.replace("\\", "/")
        key = gloss_key(name.rpartition("/")[2])
        found = self._named.get(key) or self._stemmed.get(key)
        found = found or self._stemmed.get(_ENDING.sub("", key))
        if not found or len(found) == 1:
            return found[0][1] if found else None
        here = (source.parent if source else Path()).resolve()
        meant = Path(os.path.normpath(here / name))
        ranked = sorted(
            ((_likeness(path, meant, here), place) for place, (path, _) in enumerate(found)),
            reverse=True,
        )
        if ranked[0][0] == ranked[1][0]:
            first, second = (found[place][0] for _, place in ranked[:2])
            reason = f"{name!r} could be {second} or {first}; give its folder and file type"
            raise BadFileError(source or name, reason)
        return found[ranked[0][1]][1]


def _likeness(video: Path, meant: Path, here: Path) -> tuple[bool, bool, int, bool]:
    """The very file; in its folder; how many of the last folders agree; beside the source."""
    folders = zip(reversed(video.parent.parts), reversed(meant.parent.parts), strict=False)
    agreeing = [*(gloss_key(a) == gloss_key(b) for a, b in folders), False].index(False)
    return video == meant, video.parent == meant.parent, agreeing, video.parent == here
