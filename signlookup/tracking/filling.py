"""From scattered sightings to landmarks in every frame."""

from collections.abc import Mapping

import numpy as np

from signlookup.tracking.following import Sightings
from signlookup.tracks import BODY, LEFT_HAND, LEFT_WRIST, POINTS, RIGHT_HAND

_LONGEST_STEP = 6
_ON_THE_BODY = [0, 17, 5, 2]  # the body's wrist, little finger, index and thumb, as hand points


def fill(sightings: Sightings) -> tuple[int, np.ndarray]:
    """The first frame, and (frames, 75, 3) in pixels from there on."""
    first, last = min(sightings.bodies), max(sightings.bodies)
    points = np.full((last + 1 - first, POINTS, 3), np.nan, np.float32)
    _interpolate(points[:, BODY], {n - first: b.points for n, b in sightings.bodies.items()})
    for side, part in enumerate((LEFT_HAND, RIGHT_HAND)):
        hand = points[:, part]
        _interpolate(hand, {n - first: h.points for n, h in sightings.hands[side].items()})
        # The hand is seen more often than the body, and more closely.
        arm = points[:, LEFT_WRIST + side : LEFT_WRIST + 8 : 2, :2]
        samples = {frame - first: arm[frame - first].copy() for frame in sightings.bodies}
        seen = np.flatnonzero(~np.isnan(hand[:, 0, 0]))
        _interpolate(arm, samples | {row: hand[row, _ON_THE_BODY, :2] for row in seen.tolist()})
    return first, points


def _interpolate(out: np.ndarray, samples: Mapping[int, np.ndarray]) -> None:
    """Write samples into their rows, with a smooth curve through those that are close in time."""
    if not samples:
        return
    rows = np.array(sorted(samples))
    values = np.stack([samples[row] for row in rows]).astype(np.float32)
    out[rows] = values
    steps = np.diff(rows)
    close = steps <= _LONGEST_STEP
    slopes = np.diff(values, axis=0) / steps[:, None, None].astype(np.float32)
    # Harmonic means of neighbouring slopes: the curve never overshoots a hold or a turn.
    product, total = slopes[:-1] * slopes[1:], slopes[:-1] + slopes[1:]
    through = np.divide(2 * product, total, out=np.zeros_like(total), where=product > 0)
    leaving, arriving = slopes.copy(), slopes.copy()
    joined = close[:-1] & close[1:]
    leaving[1:][joined] = arriving[:-1][joined] = through[joined]
    for offset in range(1, _LONGEST_STEP):
        at = np.flatnonzero(close & (steps > offset))
        t = (offset / steps[at])[:, None, None]
        bend = (leaving[at] - slopes[at]) * (1 - t) - (arriving[at] - slopes[at]) * t
        out[rows[at] + offset] = values[at] + offset * (slopes[at] + (1 - t) * bend)
