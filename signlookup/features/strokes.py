"""One performance of a sign, less the way of the hands from their rest and back."""

import numpy as np

from signlookup.features.landmarks import REST_HEIGHT, hand_use
from signlookup.timeline import FPS


def stroke(hands: np.ndarray, hold: int = 2 * FPS) -> tuple[int, int] | None:
    """The rows of (T, 2, 21, 3) hands less the rest, rise and fall at either end.

    A clip may open or close on raised hands that keep still for `hold` frames: that is the sign.
    """
    use = hand_use(hands)
    if not use.any():
        return None
    up = np.flatnonzero(use.max(1) >= min(0.5, use.max() / 2))
    first, end = int(up[0]), int(up[-1]) + 1
    lead = _approach(hands[first:end], use[first:end], hold, from_rest=first > 0)
    tail = _approach(hands[first:end][::-1], use[first:end][::-1], hold, from_rest=end < len(hands))
    if end - first - lead - tail < 4:
        return first, end
    return first + lead, end - tail


def _approach(hands: np.ndarray, use: np.ndarray, hold: int, *, from_rest: bool) -> int:
    """How many opening frames only wait, or lift the hands to where the sign begins."""
    if len(hands) < 8:
        return 0
    step = np.nan_to_num(np.diff(hands[..., :2], axis=0))
    moving = (np.linalg.norm(step, axis=-1).mean(-1) * use[1:]).max(1) > 0.012
    waited = int(moving.argmax())
    start = waited - 3 if waited > 6 else 0
    height = np.where(use > 0, hands[..., 1].mean(-1), REST_HEIGHT).min(1)
    if not (from_rest or height[start] > 0.75):
        return start if waited > hold else 0
    rise = -np.diff(height[max(start, waited) :])
    limit = len(rise) // 3
    if limit < 1 or rise[: min(limit, 4)].max() < 0.03:
        return start
    peak = int(rise[: min(limit, 6)].argmax())
    slowed = np.flatnonzero(rise[peak:limit] < max(0.03, 0.35 * rise[peak]))
    return max(start, waited) + (peak + int(slowed[0]) if len(slowed) else limit)
