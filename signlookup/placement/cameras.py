"""This module finds the indexed videos that show the moment which an annotation file names."""

from collections import defaultdict
from contextlib import suppress
from pathlib import Path

from signlookup import tracking
from signlookup.core.errors import BadFileError
from signlookup.core.text import normalize_name
from signlookup.formats.annotation import Annotation
from signlookup.formats.footage_files import FOOTAGE_SUFFIXES
from signlookup.formats.video_names import names_of
from signlookup_index import Store
from signlookup_index.records import VideoRecord
from signlookup_index.selection import absolute

_SLACK = 1.0
"""A converted copy of a video may differ in length by so many seconds."""


class Cameras:
    """This looks up indexed videos by the names that annotation files give them.

    `tracks` maps each video's id to its tracks, and `signers` holds all their normalized names.
    """

    def __init__(self, store: Store) -> None:
        snapshot = store.snapshot()
        self._found: dict[object, VideoRecord | None] = {}
        self._names = names_of(snapshot.videos)
        self.recordings: dict[str, list[VideoRecord]] = defaultdict(list)
        for video in snapshot.videos:
            self.recordings[video.recording].append(video)
        self.tracks = snapshot.tracks_of
        self.signers = {normalize_name(track.signer or "") for track in snapshot.tracks.values()}

    def find(
        self, name: str, source: Path | None = None, *, strict: bool = False
    ) -> VideoRecord | None:
        """Find the video that the file `source` means by a name.

        There is none if the name leads to a file of another length. With `strict`, nor if it leads
        to any other file of that type, or to a folder beside the video's: day2/front.mp4 is not
        taken for a day1/front.mp4 that has gone.
        """
        key = name, source, strict
        if key not in self._found:
            video = self._names.find(name, source)
            named = Path(name.replace("\\", "/"))
            if video and len(named.parts) > 1 and (source or named.is_absolute()):
                named = source.parent / named if source else named
                video = video if _may_be(named, video, strict) else None
            self._found[key] = video
        return self._found[key]

    def cameras(
        self, annotation: Annotation, *, strict: bool = False
    ) -> list[tuple[VideoRecord, float]]:
        """List each video that shows an annotation, with the seconds to add to its times."""
        shifts: dict[int, tuple[VideoRecord, float]] = {}
        for name, shift in ((annotation.video, 0.0), *annotation.cameras):
            if video := self.find(name, annotation.source, strict=strict):
                shifts.setdefault(video.id, (video, shift))
        if not shifts:
            return [(video, video.offset) for video in self.recordings.get(annotation.video, [])]
        for linked, shift in list(shifts.values()):
            for video in self.recordings[linked.recording]:
                shifts.setdefault(video.id, (video, shift - linked.offset + video.offset))
        return list(shifts.values())


def _may_be(named: Path, video: VideoRecord, strict: bool) -> bool:
    """Tell whether a path from an annotation file can mean an indexed video."""
    # Looking at //host/share would make Windows log in to whichever host the file names.
    if named.as_posix().startswith("//"):
        return True
    with suppress(OSError, ValueError, BadFileError):
        named = absolute(named)
        if named.is_file() and named.suffix.lower() in FOOTAGE_SUFFIXES:
            if strict and named.suffix == video.path.suffix:
                return named == video.path or named.stat().st_size == video.size
            return named == video.path or abs(tracking.duration(named) - video.duration) < _SLACK
    beside = named.parent != video.path.parent and named.parent.parent == video.path.parent.parent
    return not (strict and beside)
