"""When a signer rests in running footage, even with the hands folded or on a desk."""

from bisect import bisect
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from signlookup.core.landmarks import hands_of, lively, normalise, raised
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND, RIGHT_HAND, Track
from signlookup.features.trim.postures import CHEST, TOUCHING, Postures, Rows, stretches

_WINDOW, _STILL, _PROPPED_STILL, _SAME, _LEAP = 10, 0.045, 0.08, 0.12, 0.2
_SETTLED, _EASED, _LOWERED, _PROPPED, _IDLE = 18, 32, 2 * FPS, 3 * FPS, 4 * FPS
"""Frames of stillness that make a rest. The more a posture is like a sign's hold, the longer."""
_HOLD = FPS // 2
"""So much of a long stillness up in signing space may be a sign's last hold, and stays."""
_ARRIVING = _LEAVING = 5


def resting(normalised: np.ndarray) -> np.ndarray:
    """(T, 2): whether a hand rests, though it may be up."""
    if not len(postures := Postures.of(normalised)):
        return np.zeros((0, 2), bool)
    still, both = postures.still(_WINDOW, _STILL), np.zeros(len(postures), bool)
    # A cut, or the hands dropping at once, can put a rest right next to a hold.
    still[1:] &= postures[1:].apart(postures[:-1]) < _LEAP
    seen_up = raised(normalised) > 0
    for side, busy in enumerate((lively(hands_of(normalised)) & seen_up).T):
        # `lively` reaches some way into a stillness from either side, and all through a brief one.
        for first, end in stretches(still[:, side]):
            still[first:end, side] = end - first < _SETTLED or busy[first:end].mean() < 0.6
    for first, end in _rests(postures, still.min(1)):
        both[first:end] = True
    for first, end in stretches(postures.still(_PROPPED, _PROPPED_STILL).min(1)):
        both[first + _HOLD : end] = True
    return np.asarray(both[:, None] | _idle(postures, still, both))


def _rests(postures: Postures, still: np.ndarray) -> list[Rows]:
    """The long stills below the shoulders, and brief ones in the posture of the last or next."""
    long: list[Rows] = []
    brief: list[Rows] = []
    least = np.select([postures.settled(), postures.at_ease()], [_SETTLED, _EASED], _LOWERED)
    for first, end in stretches(still & (postures.heights().min(1) > CHEST)):
        needed = np.median(least[first:end])
        # The hands may have come to a stop here as a sign's last movement.
        rows = first + _ARRIVING * bool(first and needed > _SETTLED), end
        (long if end - first >= needed else brief).append(rows)

    def is_habit(rows: Rows) -> bool:
        place = bisect(long, rows)
        near = long[max(place - 1, 0) : place + 1]
        middle = postures[sum(rows) // 2]
        return any(middle.distance(postures[sum(rest) // 2]) < _SAME for rest in near)

    return long + [rows for rows in brief if rows[1] - rows[0] >= _WINDOW and is_habit(rows)]


def _idle(postures: Postures, still: np.ndarray, both: np.ndarray) -> np.ndarray:
    """(T, 2): whether a hand stays where `both` rested, or lies for long, while the other signs."""
    idle = still & (postures.heights() > CHEST)
    for side in idle.T:
        for first, end in stretches(side):
            side[first:end] = end - first >= _IDLE or both[first:end].sum() >= _WINDOW
    idle[idle.all(1)] = False
    # One that the other hand works on is a part of the sign. Leaving a rest takes less time.
    base = np.zeros(len(postures), bool)
    for first, end in stretches((postures.gap() < TOUCHING) & ~both):
        base[first:end] = end - first > _LEAVING
    return np.asarray(idle & ~maximum_filter1d(base, 2 * _LEAVING + 1)[:, None])


def in_use(normalised: np.ndarray) -> np.ndarray:
    """(T, 2): how far the left and the right hand are raised, and 0 for one that rests."""
    return np.asarray(raised(normalised) * ~resting(normalised))


def signing(normalised: np.ndarray) -> np.ndarray:
    """(T,) whether a hand is in use."""
    return np.asarray(in_use(normalised).any(1))


def sign_between(track: Track, first: int, end: int) -> Track:
    """These frames of the video, without a hand that only rests while the other signs.

    It is then as absent from a query as it is from the corpus's features.
    """
    sign, around = track.cut(first, end), track.cut(first - _IDLE, end + _IDLE)
    if not len(sign.points):
        return sign
    normalised, row = normalise(around.points), sign.first_frame - around.first_frame
    rows = slice(row, row + len(sign.points))
    rests, up = resting(normalised)[rows].mean(0), raised(normalised)[rows].any(0)
    side = int(rests.argmax())
    if not (up.all() and rests[side] > 0.7 and rests[1 - side] < 0.5):
        return sign
    points = np.array(sign.points)
    points[:, (LEFT_HAND, RIGHT_HAND)[side]] = np.nan
    return replace(sign, points=points)
