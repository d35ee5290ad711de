"""This module finds where a signer rests in running footage, even with the hands folded."""

from bisect import bisect
from dataclasses import replace

import numpy as np
from scipy.ndimage import maximum_filter1d

from signlookup.core.landmarks import fingers_moving, hands_of, normalise, raised
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND, RIGHT_HAND, Track
from signlookup.features.trim.postures import CHEST, TOUCHING, Postures, Rows, stretches

_STILL, _PROPPED_STILL = 0.045, 0.08
"""A hand is still within so many shoulder widths, and a propped one may sway further."""

_SAME_POSTURE, _JUMP = 0.12, 0.2
"""In shoulder widths, closer postures are the same, and a longer step ends a stillness."""

_SETTLED, _EASED, _LOWERED, _PROPPED, _IDLE = 18, 32, 2 * FPS, 3 * FPS, 4 * FPS
"""So many frames of stillness make a rest. The more a posture is like a sign's hold, the more."""

_HOLD = FPS // 2
"""So many frames of a long stillness up in signing space may be a sign's last hold, and stay."""

_WINDOW = 10
_ARRIVING = _LEAVING = 5


def _resting(normalised: np.ndarray) -> np.ndarray:
    """Flag, as (T, 2), each hand that rests, though it may be up."""
    if not len(postures := Postures.of(normalised)):
        return np.zeros((0, 2), bool)
    still, both = postures.still(_WINDOW, _STILL), np.zeros(len(postures), bool)
    # A cut, or the hands dropping at once, can put a rest right next to a hold.
    still[1:] &= postures[1:].hand_distances(postures[:-1]) < _JUMP
    seen_up = raised(normalised) > 0
    for side, busy in enumerate((fingers_moving(hands_of(normalised)) & seen_up).T):
        # Movement is measured some way into a still from either side, and all through a brief one.
        for first, end in stretches(still[:, side]):
            still[first:end, side] = end - first < _SETTLED or busy[first:end].mean() < 0.6
    for first, end in _two_handed_rests(postures, still.min(1)):
        both[first:end] = True
    for first, end in stretches(postures.still(_PROPPED, _PROPPED_STILL).min(1)):
        both[first + _HOLD : end] = True
    return np.asarray(both[:, None] | _idle_hand(postures, still, both))


def _two_handed_rests(postures: Postures, still: np.ndarray) -> list[Rows]:
    """Find long stills below the shoulders, and brief ones in the posture of the last or next."""
    long: list[Rows] = []
    brief: list[Rows] = []
    least = np.select([postures.settled(), postures.at_ease()], [_SETTLED, _EASED], _LOWERED)
    for first, end in stretches(still & (postures.heights().min(1) > CHEST)):
        needed = np.median(least[first:end])
        # The hands may have come to a stop here as a sign's last movement.
        rows = first + (_ARRIVING if first and needed > _SETTLED else 0), end
        (long if end - first >= needed else brief).append(rows)

    def like_a_long_rest(rows: Rows) -> bool:
        place = bisect(long, rows)
        near = long[max(place - 1, 0) : place + 1]
        middle = postures[sum(rows) // 2]
        return any(middle.distance(postures[sum(rest) // 2]) < _SAME_POSTURE for rest in near)

    return long + [
        rows for rows in brief if rows[1] - rows[0] >= _WINDOW and like_a_long_rest(rows)
    ]


def _idle_hand(postures: Postures, still: np.ndarray, both: np.ndarray) -> np.ndarray:
    """Flag, as (T, 2), a hand that lies idle while the other signs.

    It is idle if it stays where `both` hands rested, or lies still for long.
    """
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
    """Measure how far each hand is raised, as (T, 2), with 0 for one that rests."""
    return np.asarray(raised(normalised) * ~_resting(normalised))


def signing_frames(normalised: np.ndarray) -> np.ndarray:
    """Flag, as (T,), the frames in which a hand is in use."""
    return np.asarray(in_use(normalised).any(1))


def sign_between(track: Track, first: int, end: int) -> Track:
    """Cut a track to these frames of its video, and blank a hand that rests while the other signs.

    That hand is then as absent from a query as it is from the corpus's features.
    """
    sign, around = track.cut(first, end), track.cut(first - _IDLE, end + _IDLE)
    if not (sign.tracked and len(sign.points)):
        return sign
    normalised, row = normalise(around.points), sign.first_frame - around.first_frame
    rows = slice(row, row + len(sign.points))
    rests, up = _resting(normalised)[rows].mean(0), raised(normalised)[rows].any(0)
    side = int(rests.argmax())
    if not (up.all() and rests[side] > 0.7 and rests[1 - side] < 0.5):
        return sign
    points = np.array(sign.points)
    points[:, (LEFT_HAND, RIGHT_HAND)[side]] = np.nan
    return replace(sign, points=points)
