"""This module matches the old tracks of a video with its new ones, after it is tracked again."""

from collections.abc import Sequence
from itertools import pairwise
from statistics import median_low
from typing import NamedTuple

import numpy as np

from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_SHOULDER, RIGHT_SHOULDER, Track, box_iou, tracklets_of
from signlookup.placement.fingerprints import Fingerprint, best_places
from signlookup_index import Store
from signlookup_index.errors import DamagedIndexError
from signlookup_index.files import checksum
from signlookup_index.records import NewTrack, Tracklet, TrackRecord

_NEAR = 0.6
"""Two trackers may differ by so many shoulder widths about where one person's shoulders are."""
_FLICKER = 5
"""A match that lasts for fewer frames is noise."""
_STEP = 2 * FPS
"""The signing of an edited video is sought at every so many frames."""
JITTER = 2
"""Signing is found again to within so many frames."""
_NOBODY = -1


class TrackPart(NamedTuple):
    """A part is frames of an old track that show the person at position `track` of the new ones.

    They are seen in `seen` of those frames. In an edited file, the frames are now later by `shift`.
    """

    first_frame: int
    end_frame: int
    track: int
    seen: int
    shift: int = 0


def match_by_position(store: Store, old: TrackRecord, found: Sequence[NewTrack]) -> list[TrackPart]:
    """Match an old track with new tracks of the same bytes, by where people are in each frame.

    Frames in which `old` saw nobody go with the nearest others.
    """
    if not found:
        return []
    seen, distances = _shoulder_distances(store, old, found) or _box_distances(old, found)
    rows = np.flatnonzero(seen)
    if not len(rows):
        return []
    holders = np.where(distances.min(0) < 1, distances.argmin(0), _NOBODY)[rows]
    runs = _runs(holders)
    steady = [run for run in runs if len(run) >= _FLICKER] or runs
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
    """Split the positions of an array into runs of equal values."""
    return np.split(np.arange(len(values)), np.flatnonzero(np.diff(values)) + 1)


def _shoulder_distances(
    store: Store, old: TrackRecord, found: Sequence[NewTrack]
) -> tuple[np.ndarray, np.ndarray] | None:
    """Compare shoulders frame by frame, or give None if the old landmarks are damaged.

    This returns a (frames,) mask of where `old` is seen, and (tracks, frames) distances that are
    under 1 where a new track is in its place.
    """
    try:
        points = store.landmarks(old.id)
    except DamagedIndexError:
        return None
    if checksum(points) != old.landmarks_crc:
        return None
    shoulders = [LEFT_SHOULDER, RIGHT_SHOULDER]
    old_shoulders = points[:, shoulders, :2]
    distances = np.full((len(found), old.frames), np.inf, np.float32)
    for row, new in zip(distances, found, strict=True):
        whole = Track(new.landmarks, new.first_frame)
        part = whole.cut(old.first_frame, old.first_frame + old.frames)
        rows = slice(start := part.first_frame - old.first_frame, start + len(part.points))
        both = np.stack([old_shoulders[rows], part.points[:, shoulders, :2]])
        width = np.linalg.norm(both[:, :, 0] - both[:, :, 1], axis=-1).max(0)
        apart = np.linalg.norm(both[0].mean(1) - both[1].mean(1), axis=-1)
        row[rows] = np.nan_to_num(apart / np.maximum(_NEAR * width, 1e-6), nan=np.inf)
    return ~np.isnan(old_shoulders[:, 0, 0]), distances


def _box_distances(old: TrackRecord, found: Sequence[NewTrack]) -> tuple[np.ndarray, np.ndarray]:
    """Estimate what `_shoulder_distances` gives from the boxes in the catalog alone."""
    seen, distances = np.zeros(old.frames, bool), np.full((len(found), old.frames), np.inf)
    for tracklet in tracklets_of(old):
        seen[tracklet.first_frame - old.first_frame : tracklet.end_frame - old.first_frame] = True
        for row, new in zip(distances, found, strict=True):
            whole = Tracklet(new.first_frame, new.first_frame + len(new.landmarks), new.box)
            for other in new.tracklets or [whole]:
                first, end = max(tracklet[0], other[0]), min(tracklet[1], other[1])
                if first < end:
                    alike = max(box_iou(tracklet.box, box) for box in (other.box, new.box))
                    row[first - old.first_frame : end - old.first_frame] = 1.2 - alike
    return seen, distances


def match_by_motion(store: Store, old: TrackRecord, found: Sequence[NewTrack]) -> list[TrackPart]:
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
    # The first and the last sample speak for as far as their fingerprints reach.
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
