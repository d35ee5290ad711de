"""Which hands make a sign, and which is a signer's stronger. Left and right are their own."""

import numpy as np

from signlookup.features.landmarks import hand_use, hands_of, normalise
from signlookup.timeline import FPS

_SIDES = ("left", "right")
_RAISED, _MOVING = 0.6, 0.5
"""A second hand takes part from these shares of the first one's use and travel."""
_LEVEL = 0.4
"""Shoulder widths. In running signing, an idle hand stays raised, but lower than this."""
_TOUCHING = 0.15
"""Shoulder widths within which a hand that keeps still is a base for the other."""
_SAMPLE = 600 * FPS


def hands_in(points: np.ndarray, first: int, end: int) -> tuple[str, ...]:
    """None, one or both, for these rows of a track's (frames, 75, 3) landmarks."""
    # Its ends hold the way from and to its neighbours.
    margin, start = (end - first) // 5, max(first - FPS, 0)
    if not len(around := points[start : max(end + FPS, 0)]):
        return ()
    hands = hands_of(normalise(around))
    core = slice(max(first + margin - start, 0), max(end - margin - start, 0))
    hands, use = hands[core], hand_use(hands)[core]
    if not use.any():
        return ()
    raised, travel = use.mean(0), _travel(hands, use)
    if raised.min() < _RAISED * raised.max():
        return (_SIDES[raised.argmax()],)
    left, right = np.nanmean(hands[..., 1], axis=(0, 2))
    if abs(left - right) > _LEVEL:
        return ("left" if left < right else "right",)
    gaps = np.linalg.norm(hands[:, 0, :, None, :2] - hands[:, 1, None, :, :2], axis=-1)
    if travel.min() >= _MOVING * travel.max() or (gaps < _TOUCHING).any():
        return _SIDES
    return (_SIDES[travel.argmax()],)


def dominant_hand(points: np.ndarray) -> str:
    """The one that travels further in the first ten minutes."""
    hands = hands_of(normalise(points[:_SAMPLE]))
    left, right = _travel(hands, hand_use(hands))
    return "left" if left > right else "right"


def _travel(hands: np.ndarray, use: np.ndarray) -> np.ndarray:
    steps = np.linalg.norm(np.diff(hands[..., :2], axis=0), axis=-1).mean(-1)
    return np.asarray(np.nansum(steps * use[1:], axis=0))
