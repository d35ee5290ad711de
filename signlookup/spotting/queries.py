"""Queries, and the sign in a clip or a span from which one is made."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from signlookup import tracking
from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError, SignlookupError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import to_frame
from signlookup.core.tracks import BODY, Track
from signlookup.features.trim.performances import pick_sign, sign_at
from signlookup.formats.footage_files import has_changed
from signlookup.formats.video_names import Clip, find_video

if TYPE_CHECKING:
    from signlookup.spotting.context import Context
    from signlookup_index import Store, TrackRecord

_CONTEXT = 25
"""Frames around a span that are read too, so that the tracker has found the hands by then."""


@dataclass(frozen=True, eq=False)
class Query:
    """Hits should resemble one of `examples`, and more so than any of `negatives`.

    If it is for `glosses`, only its first `clips` examples are not among their tokens. Its `words`
    are sought in the text; with no examples, they are all that it has. Hits that are `unwanted`
    are left out. In training, `source` stands for what it was cut from.
    """

    name: str
    examples: tuple[Example, ...]
    negatives: tuple[Example, ...] = ()
    source: object = None
    glosses: tuple[str, ...] = ()
    clips: int | None = None
    words: tuple[str, ...] = ()
    unwanted: Callable[[Occurrence], bool] | None = None
    context: "Context | None" = None


def read_clip(store: "Store", clip: Clip) -> tuple[Track, Path]:
    """The sign in a clip and the file that shows it. An indexed span is not tracked again."""
    if clip.start is not None and clip.end is not None:
        records = _indexed_tracks(store, clip.path)
        if records:
            video = records[0].video
            first, last = _frames(clip.path, clip.start, clip.end, video.duration)
            tracks = [Track.stored(store, record) for record in records]
            return pick_sign(clip.path, tracks, (first, last))[1], video.path
    return signing_track(clip.path, clip.start, clip.end), clip.path


def indexed_track(store: "Store", sign: Track, path: Path) -> "TrackRecord | None":
    """The track from which `read_clip` cut this sign, if it is one of the index's."""
    for record in store.tracks():
        if record.video.path == path and record.frames:
            # Not by the box, which people who take turns share, nor by a hand, which may be idle.
            body = Track.stored(store, record).cut(sign.first_frame, sign.end_frame).points[:, BODY]
            if np.array_equal(body, sign.points[:, BODY], equal_nan=True):
                return record
    return None


def _indexed_tracks(store: "Store", path: Path) -> "list[TrackRecord]":
    try:
        video = find_video(store, path)
    except SignlookupError:
        if path.is_file():
            return []
        raise
    if path.is_file() and (path.resolve() != video.path.resolve() or has_changed(video)):
        return []
    return store.snapshot().tracks_of[video.id]


def signing_track(path: Path, start: float | None = None, end: float | None = None) -> Track:
    """One performance by whoever signs most in a clip; or a span, less the rest at its ends."""
    if not path.is_file():
        raise BadFileError(path, "is a folder, not a clip" if path.is_dir() else "no such file")
    if start is None and end is None:
        return signer_and_sign(path)[1]
    duration = tracking.duration(path)
    first, last = _frames(path, start or 0.0, duration if end is None else end, duration)
    tracks = tracking.track(path, max(first - _CONTEXT, 0), last + _CONTEXT)
    return pick_sign(path, tracks, (first, last))[1]


def signer_and_sign(path: Path) -> tuple[Track, Track]:
    """All of the track that `signing_track` trims, and what it leaves."""
    duration = tracking.duration(path)
    _frames(path, 0.0, duration, duration)
    return pick_sign(path, tracking.track(path))


def sign_among(path: Path, tracks: Sequence[Track]) -> Track:
    """As `signing_track`, for a clip that is tracked already."""
    return pick_sign(path, tracks)[1]


def _frames(path: Path, start: float, end: float, duration: float) -> tuple[int, int]:
    if not (math.isfinite(end) and 0 <= start < end):
        raise BadFileError(path, f"the span {start:g}-{end:g} s must end after it starts")
    if start >= duration:
        raise BadFileError(
            path, f"the span starts at {start:g} s, after the end at {duration:.1f} s"
        )
    if end - start > limits.MAX_QUERY_SECONDS:
        limit = f"a query is at most {limits.MAX_QUERY_SECONDS:g} s"
        if (start, end) != (0, duration):
            raise LimitError(path, f"the span {start:g}-{end:g} s is too long; {limit}")
        advice = f"name a span, such as {path.name}@1:02.5-1:03.1"
        raise LimitError(path, f"lasts {duration:.0f} s, and {limit}; {advice}")
    return to_frame(start), max(to_frame(end), to_frame(start) + 1)


def example_at(store: "Store", extractor: Extractor, occurrence: Occurrence) -> Example:
    return extractor.example(sign_at(store, occurrence), occurrence.track.video.path)
