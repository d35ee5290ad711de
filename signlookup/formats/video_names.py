"""Which video a name in an annotation file means, now that the files have moved."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from pathlib import Path
from typing import Generic, TypeVar

from signlookup.errors import BadFileError
from signlookup.formats.subtitles import SUBTITLE_SUFFIXES
from signlookup.names import gloss_key

T = TypeVar("T")

# A file type or, as in talk.en.csv, a language.
_ENDING = re.compile(r"\.(?:[a-z][a-z\d]{1,3}|3gp|[a-z]{2,3}[-_][a-z]{2,4})$")
# Subtitles may have several tags, each a language or a use: talk.es-419.sdh.srt.
_SUBTITLE_TAG = re.compile(
    r"\.(?:[a-z]{2,3}(?:[-_](?:[a-z]{2,8}|\d{3})){0,3}|forced|default|foreign|auto|captions)$"
)


class VideoNames(Generic[T]):
    """Finds the value that was given with a video's path."""

    def __init__(self, videos: Iterable[tuple[Path, T]]) -> None:
        self._named: dict[str, _Namesakes[T]] = defaultdict(_Namesakes)
        self._stemmed: dict[str, _Namesakes[T]] = defaultdict(_Namesakes)
        for path, value in videos:
            self._named[gloss_key(path.name)].videos.append((path, value))
            self._stemmed[gloss_key(path.stem)].videos.append((path, value))

    def find(self, name: str, source: Path | None = None) -> T | None:
        """By file name, or else by stem. Among namesakes, the folders decide.

        `source` is the file that gives the name.
        """
        name = name.replace("\\", "/")
        key = gloss_key(name.rpartition("/")[2])
        namesakes = self._named.get(key) or self._stemmed.get(key)
        namesakes = namesakes or self._stemmed.get(_ENDING.sub("", key))
        tagged = source is not None and source.suffix.lower() in SUBTITLE_SUFFIXES
        while tagged and not namesakes and _SUBTITLE_TAG.search(key):
            key = _SUBTITLE_TAG.sub("", key)
            namesakes = self._named.get(key) or self._stemmed.get(key)
        if namesakes is None:
            return None
        found = namesakes.videos
        if len(found) > 1:
            here = (source.parent if source else Path()).resolve()
            found = namesakes.nearest(Path(os.path.normpath(here / name)), here)
        if len(found) > 1:
            reason = f"{name!r} could be {found[0][0]} or {found[1][0]}"
            raise BadFileError(source or name, f"{reason}; give its folder and file type")
        return found[0][1]


class _Namesakes(Generic[T]):
    """Videos of one name. A corpus may have a front.mp4 in each of thousands of folders."""

    def __init__(self) -> None:
        self.videos: list[tuple[Path, T]] = []

    @cached_property
    def _at(self) -> dict[object, list[tuple[Path, T]]]:
        at = defaultdict(list)
        for video in self.videos:
            for place in _places(video[0]):
                at[place].append(video)
        return dict(at)

    def nearest(self, meant: Path, here: Path) -> list[tuple[Path, T]]:
        """Those that share the most exact place with `meant`, and of them any that lie `here`."""
        place = next(place for place in _places(meant) if place in self._at)
        beside = [video for video in self._at.get(here, []) if place in _places(video[0])]
        return beside or self._at[place]


def _places(video: Path) -> Iterator[object]:
    """The very file, its folder, and then ever fewer of its last folders, down to none."""
    yield video
    yield video.parent
    folders = tuple(map(gloss_key, video.parent.parts))
    yield from (folders[first:] for first in range(len(folders) + 1))
