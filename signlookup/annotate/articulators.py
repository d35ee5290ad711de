"""This module describes what the mouth, head and hands do, by measurement with no trained model.

Left and right are the signer's own.
"""

from collections.abc import Sequence

import numpy as np
from scipy.ndimage import median_filter

from signlookup.annotate.descriptors import head_angles, velocity, wrists
from signlookup.annotate.stretches import LIPS, PITCH, YAW, LabelledSpan, Stretch, spans_of
from signlookup.core.landmarks import MAX_GAP, fill_gaps, hands_of
from signlookup.core.tracks import NOSE

_OPEN_LIPS = 0.25
_TURNED, _TILTED = 15.0, 12.0
"""The head counts as turned or tilted from so many degrees off its usual direction."""

_MOVING = 0.015
"""A wrist counts as moving from this many shoulder widths a frame."""


def articulator_tiers(
    stretch: Stretch, signs: Sequence[LabelledSpan]
) -> dict[str, list[LabelledSpan]]:
    """Make the articulators' tiers. The face's have their own times; the hands' describe signs."""
    tiers = {"mouthing": mouthing(stretch), "head": head_direction(stretch)}
    pieces = [(sign, _middle(stretch, sign)) for sign in signs]
    describers = {"hand motion": _motion, "place": _place, "hand to head": _head_distance}
    for name, describe in describers.items():
        tiers[name] = [
            sign._replace(label=describe(piece)) for sign, piece in pieces if piece.use.any()
        ]
    return tiers


def _middle(stretch: Stretch, sign: LabelledSpan) -> Stretch:
    """Take the middle of a sign, since its ends hold the transitions from and to its neighbours."""
    margin = (sign.end - sign.first) // 5
    return stretch.cut(sign.first + margin, sign.end - margin)


def mouthing(stretch: Stretch) -> list[LabelledSpan]:
    """Find the spans in which the lips are parted."""
    lips = np.nan_to_num(fill_gaps(stretch.face[:, [LIPS]], MAX_GAP)[:, 0])
    return spans_of(median_filter(lips, 3) > _OPEN_LIPS, ["open"], shortest=3)


def head_direction(stretch: Stretch) -> list[LabelledSpan]:
    """Find the spans in which the head points left, right, down or up.

    The angles come from the face mesh, or where there is none, from the body's points on the head.
    """
    angles = stretch.face[:, [PITCH, YAW]]
    if np.isnan(angles).mean() > 0.5:
        angles = head_angles(stretch)
    if np.isnan(angles).all():
        return []
    away = np.nan_to_num(fill_gaps(angles, MAX_GAP) - np.nanmedian(angles, axis=0))
    down, left = (median_filter(away, (5, 1)) / (_TILTED, _TURNED)).T
    strongest = np.argmax([np.ones_like(down), left, -left, down, -down], axis=0)
    return spans_of(strongest, ["left", "right", "down", "up"], shortest=5)


def hand_centres(stretch: Stretch) -> np.ndarray:
    """Give the (T, 2, 2) centres of the hands, with NaN for one that is not in use."""
    centres = hands_of(stretch.points)[..., :2].mean(2)
    return np.where(stretch.use[..., None] > 0, centres, np.nan)


def hand_to_head(stretch: Stretch) -> np.ndarray:
    """Measure (T,) shoulder widths from the nose to the nearer hand in use, or NaN with none."""
    distances = np.linalg.norm(hand_centres(stretch) - stretch.points[:, [NOSE], :2], axis=-1)
    return np.fmin.reduce(distances, axis=1)


def _head_distance(sign: Stretch) -> str:
    return f"{np.nanmin(hand_to_head(sign)):.2f}"


def _steps(sign: Stretch) -> np.ndarray:
    """Give the wrists' (T, 2, 2) velocities, which fade as a hand comes to rest."""
    return np.nan_to_num(velocity(wrists(sign))) * sign.use[..., None]


def _motion(sign: Stretch) -> str:
    """Name the way in which the two hands move relative to each other."""
    use = sign.use.mean(0)
    if use.min() < 0.6 * use.max():
        return "one-handed"
    steps = _steps(sign)
    speeds = np.linalg.norm(steps, axis=-1).mean(0)
    if speeds.max() < _MOVING:
        return "held"
    if speeds.min() < 0.4 * speeds.max():
        return "one hand still"
    sizes = np.linalg.norm(steps, axis=(0, 2))
    sideways, upwards = (steps[:, 0] * steps[:, 1]).sum(0) / sizes.prod()
    scores = {
        "symmetric": upwards - sideways,
        "parallel": upwards + sideways - 0.2,
        "opposed": abs(sideways) - upwards - 0.2,
        "independent": 0.3,
    }
    return max(scores, key=scores.__getitem__)


def _place(sign: Stretch) -> str:
    """Name the place where the hands are, weighing each by how much it moves."""
    weights = (np.linalg.norm(_steps(sign), axis=-1).mean(0) + 1e-3) ** 2 * sign.use
    x, y = (np.nan_to_num(hand_centres(sign)) * weights[..., None]).sum((0, 1)) / weights.sum()
    height = "head" if y < -0.2 else "chest" if y < 0.65 else "waist"
    side = "left" if x > 0.35 else "right" if x < -0.35 else "centre"
    return f"{height} {side}"
