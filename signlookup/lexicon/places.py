"""Where in unglossed footage a sign may be, each place as pooled vectors."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence, span_of
from signlookup.progress import OnProgress, counted
from signlookup.spans import Span
from signlookup.spotting.pooling import Space
from signlookup.timeline import FPS, to_frame, to_seconds
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

LENGTH = 12
SHIFTS = np.array([-2, 0, 2])
_STEADY, _PIECE = 10, 8192


@dataclass(frozen=True, eq=False)
class Places:
    """Place n is about row `rows[n]` of `tracks[owners[n]]`, with (shifts, width) `vectors[n]`.

    `moments` are frames on one axis, on which the cameras of a recording agree.
    """

    tracks: Sequence[TrackRecord]
    owners: np.ndarray
    rows: np.ndarray
    moments: np.ndarray
    vectors: np.ndarray

    def occurrence(self, place: int, shift: int) -> Occurrence:
        track = self.tracks[self.owners[place]]
        start = track.first_frame + self.rows[place] + SHIFTS[shift] - LENGTH // 2
        first, last = span_of(track)
        return Occurrence(
            track, max(to_seconds(start), first), min(to_seconds(start + LENGTH), last)
        )


def find_places(
    store: "Store",
    space: Space,
    tracks: Sequence[TrackRecord],
    besides: Sequence[Sequence[Span]],
    progress: OnProgress,
) -> Places:
    """Those of each track whose middles lie outside its spans in `besides`."""
    events: dict[str, int] = {}
    rows, moments, vectors = [], [], []
    for track, spans in zip(counted("reading signs", tracks, progress), besides, strict=True):
        features, free = store.features(track.id), np.ones(track.frames, bool)
        for span in spans:
            free[slice(*(max(to_frame(time) - track.first_frame, 0) for time in span))] = False
        own = steady_rows(space, features)
        rows.append(own := own[free[own]])
        event = events.setdefault(gloss_key(track.video.recording), len(events))
        moments.append((event << 32) + own + track.first_frame - round(track.video.offset * FPS))
        shifted = [space.spans(features, own + shift, LENGTH) for shift in SHIFTS]
        vectors.append(np.stack(shifted, 1).astype(np.float16))
    owners = np.repeat(np.arange(len(tracks)), [len(own) for own in rows])
    return Places(tracks, owners, *map(np.concatenate, (rows, moments, vectors)))


def steady_rows(space: Space, features: np.ndarray) -> np.ndarray:
    """The rows about which the form is held longest: it changes between signs.

    This finds signs to group as well as the segmenter does, and reads no landmarks.
    """
    sizes = [np.empty(0, np.float32)]
    for first in range(0, len(features), _PIECE):
        before = min(first, _STEADY)
        white = space.white(features[first - before : first + _PIECE + _STEADY])
        means = uniform_filter1d(white, _STEADY, axis=0, mode="constant")
        sizes.append(np.linalg.norm(means[before : before + _PIECE], axis=1))
    size = np.concatenate(sizes)
    rows = np.flatnonzero((size >= maximum_filter1d(size, 5)) & (size > 1e-4))
    return np.asarray(rows[features[rows].any(1)])
