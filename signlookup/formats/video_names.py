"""This module says which video a user means by a name, a path, a folder or a glob."""

import os
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING, Generic, TypeVar

from signlookup.core.errors import BadFileError
from signlookup.core.text import normalize_name
from signlookup.formats.footage_files import FOOTAGE_SUFFIXES
from signlookup.formats.subtitles import SUBTITLE_SUFFIXES
from signlookup.formats.times import parse_span
from signlookup_index.records import VideoRecord
from signlookup_index.selection import absolute, fold_filename, match_videos

if TYPE_CHECKING:
    from signlookup_index import Store


T = TypeVar("T")

# A file type or, as in talk.en.csv, a language.
_ENDING = re.compile(r"\.(?:[a-z][a-z\d]{1,3}|3gp|[a-z]{2,3}[-_][a-z]{2,4})$")
# Subtitles may have several tags, as in talk.mp4.es-419.sdh.srt or talk.Spanish.srt. Any other
# number, as in talk.v2.srt, tells videos apart.
_SUBTITLE_TAG = re.compile(r"\.[^\W\d][^.\d]+(?:-\d{3})?")


class VideoNames(Generic[T]):
    """This looks up a value, such as a record, by the name that a file or a user gives its video.

    It is made from pairs of path and value. The `former` paths are tried only if no present one
    fits.
    """

    def __init__(
        self, videos: Iterable[tuple[Path, T]], former: Sequence[tuple[Path, T]] = ()
    ) -> None:
        self._former = VideoNames(former) if former else None
        self._named: dict[str, _Namesakes[T]] = defaultdict(_Namesakes)
        self._stemmed: dict[str, _Namesakes[T]] = defaultdict(_Namesakes)
        for path, value in videos:
            self._named[normalize_name(path.name)].videos.append((path, value))
            self._stemmed[normalize_name(path.stem)].videos.append((path, value))

    def find(self, name: str, source: Path | None = None) -> T | None:
        """Find a video's value by file name, or else by stem. Among namesakes, the folders decide.

        `source` is the file that gives the name.
        """
        name = name.replace("\\", "/")
        for key in map(normalize_name, _name_variants(name.rpartition("/")[2], source)):
            if namesakes := self._named.get(key) or self._stemmed.get(key):
                break
        else:
            return self._former.find(name, source) if self._former else None
        found = namesakes.videos
        if len(found) > 1:
            here = (source.parent if source else Path()).resolve()
            found = namesakes.nearest(Path(os.path.normpath(here / name)), here)
        if len(found) > 1:
            reason = f"{name!r} could be {found[0][0]} or {found[1][0]}"
            raise BadFileError(source or name, f"{reason}; give its folder and file type")
        return found[0][1]


def names_of(videos: Sequence[VideoRecord]) -> VideoNames[VideoRecord]:
    """Make indexed videos findable by their present names, and by those that they once had."""
    former = [(path, video) for video in videos for path in video.former_paths]
    return VideoNames(((video.path, video) for video in videos), former)


def _name_variants(name: str, source: Path | None) -> Iterator[str]:
    """Give a name, and then the shorter ones that it may stand for.

    Subtitles keep a tag if footage of that name lies beside them: talk.old.srt is for talk.old.mp4.
    """
    yield name
    if source is None or source.suffix.lower() not in SUBTITLE_SUFFIXES:
        yield _ENDING.sub("", normalize_name(name))
        return
    while (tag := Path(name).suffix).lower() in FOOTAGE_SUFFIXES or _SUBTITLE_TAG.fullmatch(tag):
        beside = (name + s for suffix in FOOTAGE_SUFFIXES for s in (suffix, suffix.upper()))
        if any(os.path.exists(source.parent / file) for file in beside):  # noqa: PTH110
            return
        yield (name := name.removesuffix(tag))


class _Namesakes(Generic[T]):
    """This holds the videos of one name. A corpus may have a front.mp4 in thousands of folders."""

    def __init__(self) -> None:
        self.videos: list[tuple[Path, T]] = []

    @cached_property
    def _at(self) -> dict[object, list[tuple[Path, T]]]:
        """Map each key that `_places` gives to the videos that have it."""
        at = defaultdict(list)
        for video in self.videos:
            for place in _places(video[0]):
                at[place].append(video)
        return dict(at)

    def nearest(self, meant: Path, here: Path) -> list[tuple[Path, T]]:
        """List the videos whose paths best match `meant`, preferring those in the folder `here`."""
        place = next(place for place in _places(meant) if place in self._at)
        beside = [video for video in self._at.get(here, []) if place in _places(video[0])]
        return beside or self._at[place]


def _places(video: Path) -> Iterator[object]:
    """Yield keys for where a video is, from the most exact to the least.

    They are the file, its folder, and then ever fewer of its last folders, down to none.
    """
    yield video
    yield video.parent
    folders = tuple(map(normalize_name, video.parent.parts))
    yield from (folders[first:] for first in range(len(folders) + 1))


def select_videos(
    store: "Store", names: Iterable[str | PathLike[str]], removed: Sequence[VideoRecord] = ()
) -> list[VideoRecord]:
    """List the videos that the names mean, indexed or `removed`. Each name must mean some."""
    everything = [*removed, *store.videos()]
    videos: dict[VideoRecord, None] = {}
    at = {video.path: video for video in everything}
    for name in map(str, names):
        # A shell's glob gives thousands of paths, and matching each would look at every video.
        found = [at[path]] if (path := absolute(name)) in at else _matching(everything, name)
        found = list({video.path: video for video in found}.values())
        wild = "*" in name or "?" in name
        if not wild and len(found) > 1 and all(_is_called(v.path, name) for v in found):
            raise _ambiguous(name, found)
        videos |= dict.fromkeys(found)
    return list(videos)


def find_video(store: "Store", name: str | PathLike[str]) -> VideoRecord:
    """Find the one video with this path, name or stem."""
    found = _matching(store.videos(), str(name))
    if len(found) > 1:
        raise _ambiguous(str(name), found)
    return found[0]


def _matching(videos: Sequence[VideoRecord], name: str) -> list[VideoRecord]:
    """List the videos that a name matches, or only the one at that very path. None is an error."""
    found = match_videos(videos, name, loose=False)
    if not found:
        raise BadFileError(name, "is not in the index")
    here = absolute(name)
    return [video for video in found if video.path == here] or found


def _is_called(path: Path, name: str) -> bool:
    """Tell whether the last part of `name` is the file name or the stem of `path`."""
    return fold_filename(Path(name).name) in (fold_filename(path.name), fold_filename(path.stem))


def _ambiguous(name: str, found: list[VideoRecord]) -> BadFileError:
    return BadFileError(name, f"could be {found[0].path} or {found[1].path}; give its path")


@dataclass(frozen=True)
class Clip:
    """A clip is a file, or the part of it from `start` to `end` in seconds."""

    path: Path
    start: float | None = None
    end: float | None = None


def parse_clip(text: str | Path) -> Clip | None:
    """Parse the file or span that `text` names, or return None if it can only be a gloss.

    >>> parse_clip("talk.mp4@1:02.5-1:03.1").start, parse_clip("HOUSE")
    (62.5, None)
    """
    path = Path(text)
    if _is_file(path):
        return Clip(path)
    name, _, times = str(text).rpartition("@")
    if _names_footage(Path(name)) and not _names_footage(path):
        try:
            return Clip(Path(name), *parse_span(times))
        except ValueError as error:
            raise BadFileError(text, str(error)) from None
    return Clip(path) if isinstance(text, Path) or _names_footage(path) else None


def _names_footage(path: Path) -> bool:
    return path.suffix.lower() in FOOTAGE_SUFFIXES or _is_file(path)


def _is_file(path: str | Path) -> bool:
    # Path.is_file raises for a gloss that is too long to be a file name.
    return os.path.isfile(path)  # noqa: PTH113
