"""Which tracks of a video that has been tracked anew hold the people of its old ones."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low
from typing import TYPE_CHECKING, NamedTuple

import numpy as np

from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_SHOULDER, RIGHT_SHOULDER, Track, overlap, tracklets_of
from signlookup.placement.fingerprints import Fingerprint, best_places
from signlookup_index.errors import DamagedIndexError
from signlookup_index.files import checksum
from signlookup_index.records import NewTrack, Tracklet, TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

_NEAR = 0.6
"""Shoulder widths by which two trackers may differ about where one person's shoulders are."""
_FLICKER = 5
_STEP = 2 * FPS
"""The signing of an edited video is sought at every so many frames."""
JITTER = 2
"""Signing is found again to within so many frames."""
_NOBODY = -1


class TrackPart(NamedTuple):
    """For `seen` of these frames, an old track held the person who is `track` of the new ones.

    In an edited file, the frames are now later by `shift`.
    """

    first_frame: int
    end_frame: int
    track: int
    seen: int
    shift: int = 0


def by_frames(store: "Store", old: TrackRecord, found: Sequence[NewTrack]) -> list[TrackPart]:
    """In a file of the same bytes. Frames in which `old` saw nobody go with the nearest others."""
    if not found:
        return []
    seen, distances = _by_shoulders(store, old, found) or _by_boxes(old, found)
    rows = np.flatnonzero(seen)
    holders = np.where(distances.min(0) < 1, distances.argmin(0), _NOBODY)[rows]
    runs = _runs(holders)
    steady = [run for run in runs if len(run) >= _FLICKER] or runs
    if not len(rows):
        return []
    rows, holders = (values[np.concatenate(steady)] for values in (rows, holders))
    runs = _runs(holders)
    edges = [0, *((rows[run[0] - 1] + rows[run[0]] + 1) // 2 for run in runs[1:]), old.frames]
    frames = [old.first_frame + int(edge) for edge in edges]
    return [
        TrackPart(first, end, int(holders[run[0]]), len(run))
        for run, first, end in zip(runs, frames, frames[1:], strict=False)
        if holders[run[0]] != _NOBODY
    ]


def _runs(values: np.ndarray) -> list[np.ndarray]:
    return np.split(np.arange(len(values)), np.flatnonzero(np.diff(values)) + 1)


def _by_shoulders(
    store: "Store", old: TrackRecord, found: Sequence[NewTrack]
) -> tuple[np.ndarray, np.ndarray] | None:
    """(frames,) where `old` is seen, and (tracks, frames), under 1 where each is in its place."""
    try:
        points = store.landmarks(old.id)
    except DamagedIndexError:
        return None
    if checksum(points) != old.landmarks_crc:
        return None
    shoulders = [LEFT_SHOULDER, RIGHT_SHOULDER]
    own = points[:, shoulders, :2]
    distances = np.full((len(found), old.frames), np.inf, np.float32)
    for row, new in zip(distances, found, strict=True):
        part = Track(new.landmarks, new.first_frame).cut(
            old.first_frame, old.first_frame + len(own)
        )
        rows = slice(start := part.first_frame - old.first_frame, start + len(part.points))
        both = np.stack([own[rows], part.points[:, shoulders, :2]])
        width = np.linalg.norm(both[:, :, 0] - both[:, :, 1], axis=-1).max(0)
        apart = np.linalg.norm(both[0].mean(1) - both[1].mean(1), axis=-1)
        row[rows] = np.nan_to_num(apart / np.maximum(_NEAR * width, 1e-6), nan=np.inf)
    return ~np.isnan(own[:, 0, 0]), distances


def _by_boxes(old: TrackRecord, found: Sequence[NewTrack]) -> tuple[np.ndarray, np.ndarray]:
    """The same from the catalog alone, for a track whose landmarks are damaged."""
    seen, distances = np.zeros(old.frames, bool), np.full((len(found), old.frames), np.inf)
    for tracklet in tracklets_of(old):
        seen[tracklet.first_frame - old.first_frame : tracklet.end_frame - old.first_frame] = True
        for row, new in zip(distances, found, strict=True):
            whole = Tracklet(new.first_frame, new.first_frame + len(new.landmarks), new.box)
            for other in new.tracklets or [whole]:
                first, end = max(tracklet[0], other[0]), min(tracklet[1], other[1])
                if first < end:
                    alike = max(overlap(tracklet.box, box) for box in (other.box, new.box))
                    row[first - old.first_frame : end - old.first_frame] = 1.2 - alike
    return seen, distances


def by_motion(store: "Store", old: TrackRecord, found: Sequence[NewTrack]) -> list[TrackPart]:
    """Find an old track's signing in another file. What may hold a cut is in none of the parts."""
    try:
        track = Track.stored(store, old)
    except DamagedIndexError:
        return []
    frames = np.concatenate([np.arange(tracklet[0], tracklet[1]) for tracklet in tracklets_of(old)])
    middles = frames[min(_STEP, len(frames)) // 2 :: _STEP].tolist()
    tracks = (Track(new.landmarks, new.first_frame, new.box) for new in found)
    places = best_places([Fingerprint.of(track, middle) for middle in middles], tracks)
    pairs = zip(middles, places, strict=True)
    samples = [TrackPart(at, at + 1, to.track, _STEP, to.frame - at) for at, to in pairs if to]

    def agree(a: TrackPart, b: TrackPart) -> bool:
        return a.track == b.track and abs(a.shift - b.shift) <= JITTER

    # A lone sample among many has found something that the video shows twice.
    supported = {sample for pair in pairwise(samples) if agree(*pair) for sample in pair}
    runs: list[list[TrackPart]] = []
    for sample in (s for s in samples if s in supported or len(supported) < 2 * _FLICKER):
        if not (runs and agree(runs[-1][0], sample)):
            runs.append([])
        runs[-1].append(sample)
    # The first and the last sample speak for as far as their traces reach.
    return [
        TrackPart(
            run[0].first_frame - (_STEP if run is runs[0] else 0),
            run[-1].end_frame + (_STEP if run is runs[-1] else 0),
            run[0].track,
            _STEP * len(run),
            median_low(sample.shift for sample in run),
        )
        for run in runs
    ]
