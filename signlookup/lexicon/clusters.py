"""This module finds where signs may be in unglossed footage, and clusters those that look alike."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from signlookup.core.occurrences import Occurrence, span_of
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import FPS, Span, to_seconds
from signlookup.core.text import normalize_name
from signlookup.models.layers import unit
from signlookup.spotting.pooling import PoolingSpace
from signlookup.spotting.windows import feature_rows
from signlookup_index import Store, TrackRecord, ivf

_LENGTH = 12
"""A candidate sign is this many frames long, and is tried at each of `_SHIFTS`."""
_SHIFTS = np.array([-2, 0, 2])
_STEADY, _PIECE = 10, 8192

_ALIKE = 0.53
"""From this cosine with a cluster's mean, a candidate belongs to it."""
MIN_MEMBERS = 3
_NEIGHBOURS, _OUTSIDERS, _CLOSEST = 48, 20, 2
_CROWDING = 0.5
_MIDDLE = len(_SHIFTS) // 2
_SAME = range(1 - _LENGTH, _LENGTH)


@dataclass(frozen=True, eq=False)
class Candidates:
    """Candidates are stretches of footage that may each hold one sign.

    Candidate n is centred on row `rows[n]` of `tracks[owners[n]]`. `vectors[n]` holds its pooled
    form at each of `_SHIFTS`. `moments[n]` is its time in frames, which is the same for all cameras
    of a recording and far apart for two recordings.
    """

    tracks: Sequence[TrackRecord]
    owners: np.ndarray
    rows: np.ndarray
    moments: np.ndarray
    vectors: np.ndarray

    def occurrence(self, sign: int, shift: int) -> Occurrence:
        """Give where one candidate lies, at the shift of this number."""
        track = self.tracks[self.owners[sign]]
        start = track.first_frame + self.rows[sign] + _SHIFTS[shift] - _LENGTH // 2
        first, last = span_of(track)
        end = min(to_seconds(start + _LENGTH), last)
        return Occurrence(track, max(to_seconds(start), first), end)


def find_candidates(
    store: Store,
    space: PoolingSpace,
    tracks: Sequence[TrackRecord],
    besides: Sequence[Sequence[Span]],
    progress: OnProgress,
) -> Candidates:
    """Find the candidate signs of each track, except those centred in its spans in `besides`."""
    recordings: dict[str, int] = {}
    rows, moments, vectors = [], [], []
    for track, spans in zip(counted("reading signs", tracks, progress), besides, strict=True):
        features, free = store.features(track.id), np.ones(track.frames, bool)
        for span in spans:
            free[feature_rows(track, span)] = False
        steady = _steady_rows(space, features)
        rows.append(kept := steady[free[steady]])
        axis = recordings.setdefault(normalize_name(track.video.recording), len(recordings))
        moments.append((axis << 32) + kept + track.first_frame - round(track.video.offset * FPS))
        shifted = [space.pool_spans(features, kept + shift, _LENGTH) for shift in _SHIFTS]
        vectors.append(np.stack(shifted, 1).astype(np.float16))
    owners = np.repeat(np.arange(len(tracks)), [len(kept) for kept in rows])
    return Candidates(tracks, owners, *map(np.concatenate, (rows, moments, vectors)))


def _steady_rows(space: PoolingSpace, features: np.ndarray) -> np.ndarray:
    """Find the rows around which the form is held longest, since it changes between signs.

    This finds signs to group as well as the segmenter does, and reads no landmarks.
    """
    sizes = [np.empty(0, np.float32)]
    for first in range(0, len(features), _PIECE):
        before = min(first, _STEADY)
        white = space.whiten(features[first - before : first + _PIECE + _STEADY])
        means = uniform_filter1d(white, _STEADY, axis=0, mode="constant")
        sizes.append(np.linalg.norm(means[before : before + _PIECE], axis=1))
    size = np.concatenate(sizes)
    rows = np.flatnonzero((size >= maximum_filter1d(size, 5)) & (size > 1e-4))
    return np.asarray(rows[features[rows].any(1)])


@dataclass(frozen=True, eq=False)
class Cluster:
    """A cluster holds N candidates that look alike, by their numbers in `members`.

    Each has the shift that fits best, and its `similarity` to the other members.
    """

    members: np.ndarray
    shifts: np.ndarray
    similarity: np.ndarray
    mean: np.ndarray
    score: float


def clusters(signs: Candidates) -> Iterator[Cluster]:
    """Grow disjoint clusters, first around the candidates with the closest neighbours."""
    if len(signs.rows) < MIN_MEMBERS:
        return
    middles = signs.vectors[:, _MIDDLE].astype(np.float32)
    near, alike = ivf.run(ivf.neighbours, middles, _NEIGHBOURS)
    apart = (near >= 0) & (abs(signs.moments[near] - signs.moments[:, None]) >= _LENGTH)
    closest = np.sort(np.where(apart, alike, 0), axis=1)[:, -_CLOSEST:]
    free = np.ones(len(middles), bool)
    for seed in np.argsort(-closest.sum(1), kind="stable"):
        if not free[seed] or closest[seed, -1] < _ALIKE - 0.1:
            continue
        others = near[seed][apart[seed]]
        core, total = _grow(signs, seed, others[free[others]])
        if len(core) >= MIN_MEMBERS:
            yield _gather(signs, middles, core, unit(total), free)


def _grow(signs: Candidates, seed: int, others: np.ndarray) -> tuple[dict[int, int], np.ndarray]:
    """Grow a cluster's core from a seed, adding the nearest of `others` while one is close enough.

    Return each member's shift, and the sum of their vectors.
    """
    core, total = {seed: _MIDDLE}, signs.vectors[seed, _MIDDLE].astype(np.float32)
    vectors, moments = signs.vectors[others].astype(np.float32), signs.moments[others]
    rows, left = vectors.reshape(-1, len(total)), np.ones(len(others), bool)
    while left.any():
        similarity = (rows @ unit(total)).reshape(len(others), -1) * left[:, None]
        best, shift = divmod(int(similarity.argmax()), len(_SHIFTS))
        if similarity[best, shift] < _ALIKE:
            break
        core[others[best]] = shift
        total += vectors[best, shift]
        left &= abs(moments - moments[best]) >= _LENGTH
    return core, total


def _gather(
    signs: Candidates, middles: np.ndarray, core: dict[int, int], mean: np.ndarray, free: np.ndarray
) -> Cluster:
    """Extend a core to all candidates that are like it, which are then no longer `free`.

    A frequent sign has more occurrences than its seed has neighbours.
    """
    rough = middles @ mean
    enough = int(np.count_nonzero(rough >= _ALIKE - 0.1)) + 2 * _OUTSIDERS
    near = np.argpartition(-rough, min(enough, len(rough) - 1))[:enough]
    by_shift = signs.vectors[near].astype(np.float32) @ mean
    members, outsiders = dict(core), []
    seen = {int(moment) + step for moment in signs.moments[list(core)] for step in _SAME}
    for n in np.argsort(-by_shift.max(1), kind="stable"):
        sign, similarity = near[n], by_shift[n].max()
        if (moment := int(signs.moments[sign])) not in seen:
            seen.update(moment + step for step in _SAME)
            if free[sign] and similarity >= _ALIKE:
                members[sign] = int(by_shift[n].argmax())
            else:
                outsiders.append(similarity)
    # Other cameras' views of the members are taken too.
    free[near[by_shift.max(1) >= _ALIKE]] = False
    chosen, shifts = np.array(list(members)), np.array(list(members.values()))
    free[chosen] = False
    for step in (-1, 1):
        beside = (chosen + step).clip(0, len(free) - 1)
        close = abs(signs.rows[beside] - signs.rows[chosen] - _SHIFTS[shifts]) < _LENGTH / 2
        free[beside[close & (signs.owners[beside] == signs.owners[chosen])]] = False
    vectors, count = signs.vectors[chosen, shifts].astype(np.float32), len(chosen)
    total = vectors.sum(0)
    tightness = (total @ total - count) / (count * (count - 1))
    # Pointing and resting hands look like much else, and their groups are of many signs.
    crowding = sum(outsiders[:_OUTSIDERS]) / _OUTSIDERS
    score = (tightness - _CROWDING * crowding) * np.sqrt(count - 1)
    similarity = (vectors * unit(total - vectors)).sum(1)
    return Cluster(chosen, shifts, similarity, unit(total), float(score))
