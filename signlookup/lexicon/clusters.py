"""This module finds where signs may be in unglossed footage, and clusters those that look alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from signlookup.core.occurrences import Occurrence, span_of
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import FPS, Span, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.models.layers import unit
from signlookup.spotting.pooling import Space
from signlookup_index import ivf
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
        event = events.setdefault(normalize_name(track.video.recording), len(events))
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


ALIKE = 0.53
"""The cosine with a group's mean from which a place is one of the group."""
SMALLEST = 3
_NEIGHBOURS, _OUTSIDERS, _CLOSEST = 48, 20, 2
_CROWDING = 0.5
_MIDDLE = len(SHIFTS) // 2
_SAME = range(1 - LENGTH, LENGTH)


@dataclass(frozen=True, eq=False)
class Cluster:
    """(N,) `places`, the shift of each that fits best, and its `likeness` to the other members."""

    places: np.ndarray
    shifts: np.ndarray
    likeness: np.ndarray
    mean: np.ndarray
    score: float


def clusters(places: Places) -> Iterator[Cluster]:
    """Grown about the places with the closest neighbours first. No two share a place."""
    if len(places.rows) < SMALLEST:
        return
    middles = places.vectors[:, _MIDDLE].astype(np.float32)
    near, alike = ivf.run(ivf.neighbours, middles, _NEIGHBOURS)
    apart = (near >= 0) & (abs(places.moments[near] - places.moments[:, None]) >= LENGTH)
    closest = np.sort(np.where(apart, alike, 0), axis=1)[:, -_CLOSEST:]
    free = np.ones(len(middles), bool)
    for seed in np.argsort(-closest.sum(1), kind="stable"):
        if not free[seed] or closest[seed, -1] < ALIKE - 0.1:
            continue
        others = near[seed][apart[seed]]
        core, total = _grow(places, seed, others[free[others]])
        if len(core) >= SMALLEST:
            yield _gather(places, middles, core, unit(total), free)


def _grow(places: Places, seed: int, others: np.ndarray) -> tuple[dict[int, int], np.ndarray]:
    """Each member's shift, and their sum. The place most like the mean joins, while one is."""
    core, total = {seed: _MIDDLE}, places.vectors[seed, _MIDDLE].astype(np.float32)
    vectors, moments = places.vectors[others].astype(np.float32), places.moments[others]
    rows, left = vectors.reshape(-1, len(total)), np.ones(len(others), bool)
    while left.any():
        likeness = (rows @ unit(total)).reshape(len(others), -1) * left[:, None]
        best, shift = divmod(int(likeness.argmax()), len(SHIFTS))
        if likeness[best, shift] < ALIKE:
            break
        core[others[best]] = shift
        total += vectors[best, shift]
        left &= abs(moments - moments[best]) >= LENGTH
    return core, total


def _gather(
    places: Places, middles: np.ndarray, core: dict[int, int], mean: np.ndarray, free: np.ndarray
) -> Cluster:
    """The core and all else that is like it, since a frequent sign has more than its neighbours.

    What it takes is no longer `free`.
    """
    rough = middles @ mean
    enough = int(np.count_nonzero(rough >= ALIKE - 0.1)) + 2 * _OUTSIDERS
    near = np.argpartition(-rough, min(enough, len(rough) - 1))[:enough]
    by_shift = places.vectors[near].astype(np.float32) @ mean
    members, outsiders = dict(core), []
    seen = {int(moment) + step for moment in places.moments[list(core)] for step in _SAME}
    for n in np.argsort(-by_shift.max(1), kind="stable"):
        place, likeness = near[n], by_shift[n].max()
        if (moment := int(places.moments[place])) not in seen:
            seen.update(moment + step for step in _SAME)
            if free[place] and likeness >= ALIKE:
                members[place] = int(by_shift[n].argmax())
            else:
                outsiders.append(likeness)
    # With the members go other cameras' views of them.
    free[near[by_shift.max(1) >= ALIKE]] = False
    chosen, shifts = np.array(list(members)), np.array(list(members.values()))
    free[chosen] = False
    for step in (-1, 1):
        beside = (chosen + step).clip(0, len(free) - 1)
        close = abs(places.rows[beside] - places.rows[chosen] - SHIFTS[shifts]) < LENGTH / 2
        free[beside[close & (places.owners[beside] == places.owners[chosen])]] = False
    vectors, count = places.vectors[chosen, shifts].astype(np.float32), len(chosen)
    total = vectors.sum(0)
    tightness = (total @ total - count) / (count * (count - 1))
    # Pointing and resting hands look like much else, and their groups are of many signs.
    crowding = sum(outsiders[:_OUTSIDERS]) / _OUTSIDERS
    score = (tightness - _CROWDING * crowding) * np.sqrt(count - 1)
    likeness = (vectors * unit(total - vectors)).sum(1)
    return Cluster(chosen, shifts, likeness, unit(total), float(score))
