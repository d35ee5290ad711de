"""This module normalises landmarks to the signer's frame of reference, and says which hands sign.

Left and right are the signer's own.
"""

import numpy as np
from scipy.ndimage import maximum_filter1d, median_filter, minimum_filter1d

from signlookup.core.spans import FPS
from signlookup.core.tracks import (
    BODY,
    LEFT_HAND,
    LEFT_SHOULDER,
    LEFT_WRIST,
    RIGHT_HAND,
    RIGHT_SHOULDER,
    RIGHT_WRIST,
)

MAX_GAP = 10
"""A lost hand is filled in over at most this many frames."""

REST_HEIGHT, FADE = 1.2, 0.3
"""A hand fades out over the last FADE shoulder widths above REST_HEIGHT below the shoulders."""

# A low hand counts for under a half, so that it extends no sign that is made higher up.
_LOW_USE, _LOW_FRAMES, _LOWEST = 0.45, 17, 1.5

_BODY_MIRROR = [0, 4, 5, 6, 1, 2, 3, 8, 7, *(k + (1 if k % 2 else -1) for k in range(9, 33))]
_MIRROR = np.array([*_BODY_MIRROR, *range(54, 75), *range(33, 54)])

_SIDES = ("left", "right")
_RAISED, _MOVING = 0.6, 0.5
"""A second hand takes part from these shares of the first one's use and travel."""
_MOVING_ALIKE = 0.85
_LEVEL = 0.4
"""In running signing an idle hand stays raised, but over this many shoulder widths lower."""
_TOUCHING = 0.15
"""A hand that keeps still within this many shoulder widths of the other is a base for it."""
_DOMINANCE_FRAMES = 600 * FPS


def fill_gaps(values: np.ndarray, longest: int, *, ends: bool = False) -> np.ndarray:
    """Interpolate runs of up to `longest` NaN rows; with `ends`, hold the first and last row too.

    >>> fill_gaps(np.array([[0.0], [np.nan], [2.0], [np.nan]]), 1).ravel().tolist()
    [0.0, 1.0, 2.0, nan]
    """
    if not len(values):
        return values
    seen = np.flatnonzero(~np.isnan(values.reshape(len(values), -1)[:, 0]))
    if len(seen) in (0, len(values)):
        return values
    missing = np.setdiff1d(np.arange(len(values)), seen)
    place = np.searchsorted(seen, missing)
    before = np.take(seen, place - 1, mode="clip")
    after = np.take(seen, place, mode="clip")
    outside = before == after
    fill = np.where(
        outside, ends & (abs(missing - before) <= longest), after - before <= longest + 1
    )
    share = np.where(outside, 0, (missing - before) / np.maximum(after - before, 1))[fill]
    share = share.reshape(-1, *[1] * (values.ndim - 1))
    filled = values.copy()
    filled[missing[fill]] = values[before[fill]] * (1 - share) + values[after[fill]] * share
    return filled


def normalise(points: np.ndarray) -> np.ndarray:
    """Express (T, 75, 3) landmarks in shoulder widths from the middle of the shoulders.

    Short gaps are filled.
    """
    points = np.array(points, dtype=np.float32)
    points[:, :33] = fill_gaps(points[:, :33], MAX_GAP, ends=True)
    left, right = points[:, LEFT_SHOULDER, :2], points[:, RIGHT_SHOULDER, :2]
    width = np.linalg.norm(left - right, axis=-1)
    seen = width > 0
    if not seen.any():
        return np.full_like(points, np.nan)
    # Medians, since shoulders shrug, turn and hide behind the arms while the signer stays put.
    middle = (left + right)[seen] / 2
    for axis in range(2):
        points[seen, :, axis] -= median_filter(middle[:, axis], 9, mode="nearest")[:, None]
    points[seen] /= median_filter(width[seen], 2 * FPS + 1, mode="reflect")[:, None, None]
    points[~seen] = np.nan
    for hand, wrist in ((LEFT_HAND, LEFT_WRIST), (RIGHT_HAND, RIGHT_WRIST)):
        points[:, hand] = _fill_hand(points[:, hand], points[:, wrist])
    return points


def _fill_hand(hand: np.ndarray, wrist: np.ndarray) -> np.ndarray:
    """Bridge short gaps directly; beyond them, let the nearest handshape ride on the arm."""
    hand = hand.copy()
    hand[..., 2] -= hand[:, :1, 2]
    hand = fill_gaps(hand, MAX_GAP // 2)
    anchor = wrist[:, None] * np.array([1, 1, 0], np.float32)
    carried = fill_gaps(hand - anchor, MAX_GAP, ends=True) + anchor
    return np.where(np.isnan(hand), carried, hand)


def hands_of(normalised: np.ndarray) -> np.ndarray:
    """Take the hands from (T, 75, 3) landmarks, as (T, 2, 21, 3): the left, then the right."""
    return normalised[:, LEFT_HAND.start :].reshape(-1, 2, 21, 3)


def hand_use(hands: np.ndarray) -> np.ndarray:
    """Rate (T, 2, 21, 3) hands as (T, 2): 1 in signing space, and 0 at rest or unseen."""
    height = hands[..., 1].mean(-1)
    use = np.nan_to_num(np.clip((REST_HEIGHT - height) / FADE, 0, 1))
    return np.maximum(use, _LOW_USE * _signing_at_hip(hands, np.nan_to_num(height, nan=_LOWEST)))


def _signing_at_hip(hands: np.ndarray, height: np.ndarray) -> np.ndarray:
    """Find the frames in which a hand signs at the hip. Unlike one at rest there, it moves."""
    if len(hands) < _LOW_FRAMES:
        return np.zeros(height.shape, np.float32)
    top, bottom = (f(height, _LOW_FRAMES, axis=0) for f in (minimum_filter1d, maximum_filter1d))
    return np.asarray(
        fingers_moving(hands) & (top > REST_HEIGHT - FADE) & (bottom < _LOWEST), np.float32
    )


def fingers_moving(hands: np.ndarray) -> np.ndarray:
    """Say, as (T, 2), whether a fingertip keeps moving, though the hand may stay where it is."""
    tips = np.nan_to_num(hands[:, :, 4::4, :2], nan=REST_HEIGHT)
    reach = maximum_filter1d(tips, 9, axis=0) - minimum_filter1d(tips, 9, axis=0)
    return np.asarray(median_filter(reach.max((2, 3)), (_LOW_FRAMES, 1)) > 0.12)


def raised(normalised: np.ndarray) -> np.ndarray:
    """Rate how far the left and the right hand are in use, as (T, 2) from 0 to 1."""
    return hand_use(hands_of(normalised))


def hand_travel(normalised: np.ndarray) -> float:
    """Measure how far the raised hands travel, in shoulder widths."""
    return float(np.nansum(hand_steps(hands_of(normalised)) * raised(normalised)[1:]))


def hand_steps(hands: np.ndarray) -> np.ndarray:
    """Measure how far the points of each hand move from frame to frame on average, as (T-1, 2)."""
    return np.linalg.norm(np.diff(hands[..., :2], axis=0), axis=-1).mean(-1)


def mirror(normalised: np.ndarray) -> np.ndarray:
    """Mirror normalised landmarks, giving the same signing with the other handedness."""
    return normalised[:, _MIRROR] * np.array([-1, 1, 1], normalised.dtype)


def signing_hands(
    points: np.ndarray, first: int, end: int, usual: int | None = None
) -> tuple[str, ...]:
    """Name the hands that sign in rows `first` to `end` of a track's (frames, 75, 3) landmarks.

    The result holds "left", "right", both or neither. If the sign has a `usual` number of hands,
    that decides, unless one arm hangs or both hands move alike.
    """
    # A sign's ends hold the transitions from and to its neighbours.
    margin, start = (end - first) // 5, max(first - FPS, 0)
    if not len(around := points[start : max(end + FPS, 0)]):
        return ()
    normalised = normalise(around)
    middle = slice(max(first + margin - start, 0), max(end - margin - start, 0))
    hands = hands_of(normalised)
    hands, use = hands[middle], hand_use(hands)[middle]
    if not use.any():
        return ()
    # A base hand is often hidden by the other hand, but its arm is seen.
    arms_up = normalised[middle][:, [LEFT_WRIST, RIGHT_WRIST], 1] < REST_HEIGHT
    if usual == 2 and (arms_up | (use > 0)).mean(0).min() >= 0.5:
        return _SIDES
    mean_use, travel = use.mean(0), _travel(hands, use)
    if mean_use.min() < _RAISED * mean_use.max():
        return (_SIDES[mean_use.argmax()],)
    left, right = np.nanmean(hands[..., 1], axis=(0, 2))
    if abs(left - right) > _LEVEL:
        return ("left" if left < right else "right",)
    if usual == 1:
        two = travel.min() >= _MOVING_ALIKE * travel.max()
    else:
        gaps = np.linalg.norm(hands[:, 0, :, None, :2] - hands[:, 1, None, :, :2], axis=-1)
        two = travel.min() >= _MOVING * travel.max() or (gaps < _TOUCHING).any()
    return _SIDES if two else (_SIDES[travel.argmax()],)


def dominant_hand(points: np.ndarray) -> str:
    """Name the hand that travels further in the first ten minutes: "left" or "right"."""
    hands = hands_of(normalise(points[:_DOMINANCE_FRAMES]))
    left, right = _travel(hands, hand_use(hands))
    return "left" if left > right else "right"


def _travel(hands: np.ndarray, use: np.ndarray) -> np.ndarray:
    return np.asarray(np.nansum(hand_steps(hands) * use[1:], axis=0))


def mirrored(points: np.ndarray) -> np.ndarray:
    """Mirror (T, 75, 3) landmarks about the middle of the shoulders, and swap left and right."""
    body = [0, 4, 5, 6, 1, 2, 3, *(n + 1 if n % 2 else n - 1 for n in range(7, BODY.stop))]
    swapped = np.concatenate([points[:, body], points[:, RIGHT_HAND], points[:, LEFT_HAND]], 1)
    shoulders = points[:, [LEFT_SHOULDER, RIGHT_SHOULDER], 0]
    seen = shoulders[np.isfinite(shoulders)]
    swapped[..., 0] = (2 * seen.mean() if len(seen) else 0) - swapped[..., 0]
    return swapped
