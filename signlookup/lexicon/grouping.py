"""Gathering places that look alike. FAISS proposes, so no step compares all pairs of them."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from signlookup.arrays import unit
from signlookup.lexicon.places import LENGTH, SHIFTS, Places
from signlookup_index import ivf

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
