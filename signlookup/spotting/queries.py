"""This module defines a query, and extracts the sign for one from a clip or a span of video."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np

from signlookup import tracking
from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError, SignlookupError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import Span, to_frame, to_seconds
from signlookup.core.tracks import BODY, Track
from signlookup.features.files import FileExtractor
from signlookup.features.pose import PoseExtractor
from signlookup.features.trim.performances import LONGEST_TOKEN
from signlookup.features.trim.readings import pick_sign, sign_at
from signlookup.formats.footage_files import has_changed
from signlookup.formats.video_names import Clip, find_video
from signlookup.spotting.windows import Features, feature_rows
from signlookup_index.selection import absolute

if TYPE_CHECKING:
    from signlookup.spotting.context import Context
    from signlookup_index import Store, TrackRecord

_LEAD_FRAMES = 25
"""This many frames around a span are tracked too, so that the hands are found by its start."""


@dataclass(frozen=True, eq=False)
class Query:
    """A query is a sign to search for. Hits should resemble its `examples`, not its `negatives`.

    In a query for `glosses`, the first `clips` examples are dictionary clips, and the rest are
    tokens of those glosses. `words` are sought in the text, and a query may have words alone. Hits
    that are `unwanted` are left out. `context` holds its priors. In training, `source` identifies
    what the query was cut from.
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
    """Give the sign in a clip, and the file that shows it. Indexed video is not tracked again."""
    if clip.start is not None and clip.end is not None:
        records = _indexed_tracks(store, clip.path)
        if records:
            video = records[0].video
            first, last = _checked_frames(clip.path, clip.start, clip.end, video.duration)
            tracks = [Track.stored(store, record) for record in records]
            return pick_sign(clip.path, tracks, (first, last))[1], video.path
    if (files := FileExtractor.of(store.encoding)) and clip.path.is_file():
        refused: list[BadFileError] = []
        if not files.with_own_files([absolute(clip.path)], store.footage_paths(), refused.append):
            raise refused[0]
    return signing_track(clip.path, clip.start, clip.end, files), clip.path


def indexed_track(store: "Store", sign: Track, path: Path) -> "TrackRecord | None":
    """Find the indexed track from which `read_clip` cut a sign, if there is one."""
    for record in store.tracks():
        if record.video.path == path and record.frames:
            # Not by the box, which people who take turns share, nor by a hand, which may be idle.
            body = Track.stored(store, record).cut(sign.first_frame, sign.end_frame).points[:, BODY]
            if np.array_equal(body, sign.points[:, BODY], equal_nan=True):
                return record
    return None


def _indexed_tracks(store: "Store", path: Path) -> "list[TrackRecord]":
    """List the stored tracks of a video, unless the file at `path` is not the indexed one."""
    try:
        video = find_video(store, path)
    except SignlookupError:
        if path.is_file():
            return []
        raise
    if path.is_file() and (path.resolve() != video.path.resolve() or has_changed(video)):
        return []
    return store.snapshot().tracks_of[video.id]


def signing_track(
    path: Path,
    start: float | None = None,
    end: float | None = None,
    files: FileExtractor | None = None,
) -> Track:
    """Track a clip or a span of it, and cut out the sign.

    From a whole clip, that is one performance by whoever signs most. From a span, it is all but the
    rest at its ends. Where the features come from `files`, nothing is tracked or trimmed.
    """
    if not path.is_file():
        raise BadFileError(path, "is a folder, not a clip" if path.is_dir() else "no such file")
    if start is None and end is None and not files:
        return signer_and_sign(path)[1]
    duration = files.duration(path) if files else tracking.duration(path)
    first, last = _checked_frames(path, start or 0.0, duration if end is None else end, duration)
    if files:
        tracks = [Track.untracked(duration)]
    else:
        tracks = tracking.track(path, max(first - _LEAD_FRAMES, 0), last + _LEAD_FRAMES)
    return pick_sign(path, tracks, (first, last))[1]


def try_signing_track(
    clip: tuple[Path, Span | None], files: FileExtractor | None = None
) -> Track | SignlookupError:
    """Give the sign in a file or a span of it, or else the error. Worker processes run this."""
    path, (start, end) = clip[0], clip[1] or (None, None)
    try:
        return signing_track(path, start, end, files)
    except SignlookupError as error:
        return error


def signer_and_sign(path: Path) -> tuple[Track, Track]:
    """Track a whole clip, and give the signer's full track and the sign cut from it."""
    duration = tracking.duration(path)
    _checked_frames(path, 0.0, duration, duration)
    return pick_sign(path, tracking.track(path))


def sign_in_tracks(path: Path, tracks: Sequence[Track]) -> Track:
    """Cut the sign out of a clip that is tracked already, as `signing_track` would."""
    return pick_sign(path, tracks)[1]


def _checked_frames(path: Path, start: float, end: float, duration: float) -> tuple[int, int]:
    """Convert a query's span to frames, or raise if it is empty, past the end or too long."""
    if not (math.isfinite(end) and 0 <= start < end):
        raise BadFileError(path, f"the span {start:g}-{end:g} s must end after it starts")
    if start >= duration:
        reason = f"the span starts at {start:g} s, after the end at {duration:.1f} s"
        raise BadFileError(path, reason)
    if end - start > limits.MAX_QUERY_SECONDS:
        limit = f"a query is at most {limits.MAX_QUERY_SECONDS:g} s"
        if (start, end) != (0, duration):
            raise LimitError(path, f"the span {start:g}-{end:g} s is too long; {limit}")
        advice = f"name a span, such as {path.name}@1:02.5-1:03.1"
        raise LimitError(path, f"lasts {duration:.0f} s, and {limit}; {advice}")
    return to_frame(start), max(to_frame(end), to_frame(start) + 1)


def example_at(store: "Store", extractor: Extractor, occurrence: Occurrence) -> Example:
    """Encode the sign at an occurrence in the corpus as an example."""
    return extractor.example(sign_at(store, occurrence), occurrence.track.video.path)


def readable_examples(
    store: "Store", extractor: Extractor, occurrences: Iterable[Occurrence], most: int
) -> tuple[Example, ...]:
    """Encode the first `most` of some occurrences that can be read."""
    examples: list[Example] = []
    for occurrence in occurrences:
        # Moved boundaries may hold no raised hand, and I3D needs a video that may be gone.
        with suppress(BadFileError):
            if len(examples) < most:
                examples.append(example_at(store, extractor, occurrence))
    return tuple(examples)


def token_examples(
    store: "Store",
    extractor: Extractor,
    features: Features | None,
    tokens: Sequence[Occurrence],
    most: int,
) -> tuple[Example, ...]:
    """Make examples of the first `most` of a gloss's tokens that can be read.

    A short token is cut from the pose extractor's `features`, if those are at hand, which is far
    quicker than encoding it again. Other extractors cannot mirror a sign from its features.
    """
    examples: list[Example] = []
    for token in tokens:
        if len(examples) == most:
            break
        rows = feature_rows(token.track, token.span)
        is_short = rows.stop - rows.start <= LONGEST_TOKEN
        if features and is_short and isinstance(extractor, PoseExtractor):
            frames = features(token.track.id)[rows]
            if len(signing := np.flatnonzero(frames.any(1))):
                sign = frames[signing[0] : signing[-1] + 1]
                examples.append(extractor.example_of_features(sign))
                continue
        examples += readable_examples(store, extractor, [token], 1)
    return tuple(examples)


def sign_span(sign: Track) -> Span:
    """Give the start and end of a sign in seconds of its video."""
    return to_seconds(sign.first_frame), to_seconds(sign.end_frame)
