"""This module defines a jointed hand and six invented signs for the drawn signers.

The hand's own axes are: towards the thumb, along the fingers, and out of the palm.

Places are in shoulder widths from the middle of the shoulders: x to the right of the picture, y
down, z away from the camera. Every hand is written as a right hand and mirrored for the left.
"""

from dataclasses import dataclass

import numpy as np

_KNUCKLES = np.array(
    [[0.072, 0.25, 0], [0.016, 0.26, 0], [-0.037, 0.248, 0], [-0.084, 0.222, 0]], dtype=float
)
_BONES = np.array(
    [[0.105, 0.064, 0.055], [0.116, 0.072, 0.058], [0.107, 0.067, 0.056], [0.083, 0.052, 0.05]]
)
_THUMB_BASE = np.array([0.058, 0.055, 0.015])
_THUMB_BONES = np.array([0.105, 0.085, 0.07])

# Directions of the thumb's three bones.
_THUMB_OUT = [(0.75, 0.65, 0.15), (0.8, 0.6, 0.05), (0.9, 0.4, 0.0)]
_THUMB_BESIDE = [(0.55, 0.8, 0.2), (0.25, 0.95, 0.1), (0.2, 1.0, 0.0)]
_THUMB_ACROSS = [(0.3, 0.75, 0.55), (-0.55, 0.65, 0.5), (-0.95, 0.3, 0.05)]
_FULL_CURL = np.radians([80, 100, 55])

FINGERS = [list(range(first, first + 4)) for first in (1, 5, 9, 13, 17)]
"""These are each finger's joint numbers from base to tip, thumb first."""

Vector = tuple[float, float, float]

_OUTWARD: Vector = (0.0, 0.0, -1.0)
_INWARD: Vector = (0.0, 0.0, 1.0)

REST = "-"
"""This stands in a list of glosses for lowering the hands and pausing."""


def _shape(curls: list[float], spread: list[float], thumb: list) -> np.ndarray:
    """Encode a handshape as (17,) numbers that blend linearly: curls, spreads, then the thumb."""
    return np.concatenate([curls, np.radians(spread), np.ravel(thumb)])


HANDSHAPES = {
    "relaxed": _shape([0.15, 0.2, 0.25, 0.3], [5, 0, -4, -9], _THUMB_BESIDE),
    "flat": _shape([0.02, 0.02, 0.02, 0.02], [2, 0, -2, -5], _THUMB_BESIDE),
    "spread": _shape([0.03, 0.03, 0.03, 0.03], [15, 1, -13, -29], _THUMB_OUT),
    "claw": _shape([0.5, 0.5, 0.5, 0.5], [8, 0, -6, -14], _THUMB_BESIDE),
    "index": _shape([0, 1, 1, 1], [4, 0, 2, 4], _THUMB_ACROSS),
    "vee": _shape([0, 0, 1, 1], [15, -9, 2, 4], _THUMB_ACROSS),
    "ell": _shape([0, 1, 1, 1], [3, 0, 2, 4], _THUMB_OUT),
    "horns": _shape([0, 1, 1, 0], [8, 0, 0, -18], _THUMB_OUT),
}


def hand_points(shapes: np.ndarray) -> np.ndarray:
    """Turn (frames, 17) handshapes into (frames, 21, 3) joints in MediaPipe's order.

    The wrist is at zero.
    """
    frames = len(shapes)
    bend = shapes[:, :4, None] * np.cumsum(_FULL_CURL)
    spread = shapes[:, 4:8, None]
    fingers = np.stack(
        [np.sin(spread) * np.cos(bend), np.cos(spread) * np.cos(bend), np.sin(bend)], axis=-1
    )
    thumb = shapes[:, 8:].reshape(frames, 1, 3, 3)
    directions = np.concatenate([thumb / np.linalg.norm(thumb, axis=-1, keepdims=True), fingers], 1)
    steps = directions * np.vstack([_THUMB_BONES, _BONES])[..., None]
    bases = np.broadcast_to(np.vstack([_THUMB_BASE, _KNUCKLES])[:, None], (frames, 5, 1, 3))
    joints = np.cumsum(np.concatenate([bases, steps], axis=2), axis=2).reshape(frames, 20, 3)
    return np.concatenate([np.zeros((frames, 1, 3)), joints], axis=1)


@dataclass(frozen=True)
class KeyPose:
    """A key pose is a posture that a hand passes through.

    `lean` is the fingers' angle from upright, in degrees towards the other hand.
    """

    shape: str
    wrist: tuple[float, float]
    lean: float = 0.0
    palm: Vector = _OUTWARD
    depth: float = -0.55


@dataclass(frozen=True)
class InventedSign:
    """An invented sign is a series of key poses for each hand, evenly spaced in time.

    With no `weak` poses, the weak hand rests.
    """

    seconds: float
    strong: tuple[KeyPose, ...]
    weak: tuple[KeyPose, ...] = ()


AT_REST = KeyPose("relaxed", (-0.56, 1.5), lean=165, palm=(0.5, 0.0, 1.0), depth=-0.15)

_ROOF = (
    KeyPose("flat", (-0.36, 0.16), 35),
    KeyPose("flat", (-0.58, 0.4), 25),
    KeyPose("flat", (-0.6, 0.72)),
)
_HIGH, _LOW = KeyPose("index", (-0.42, 0.32), 8), KeyPose("index", (-0.42, 0.8), 14)

SIGNS = {
    "BIRD": InventedSign(
        0.64,
        tuple(
            KeyPose("vee", wrist, lean)
            for wrist, lean in [
                ((-0.5, 0.3), 15),
                ((-0.68, 0.12), -5),
                ((-0.88, 0.3), -25),
                ((-0.68, 0.48), -5),
                ((-0.5, 0.3), 15),
            ]
        ),
    ),
    "HOUSE": InventedSign(0.6, _ROOF, _ROOF),
    "MOON": InventedSign(
        0.6,
        (
            KeyPose("horns", (-0.1, 0.72), 25),
            KeyPose("horns", (-0.42, 0.42), 5),
            KeyPose("horns", (-0.5, -0.08), 0),
        ),
    ),
    "RAIN": InventedSign(0.72, (_HIGH, _LOW, _HIGH), (_LOW, _HIGH, _LOW)),
    "RIVER": InventedSign(
        0.68,
        tuple(
            KeyPose("ell", (x, y), lean, _INWARD)
            for x, y, lean in [(0, 0.62, 70), (-0.25, 0.74, 90), (-0.5, 0.6, 65), (-0.75, 0.72, 85)]
        ),
    ),
    "SUN": InventedSign(
        0.56,
        (
            KeyPose("claw", (-0.58, -0.12), 15),
            KeyPose("spread", (-0.72, -0.34), 0),
            KeyPose("spread", (-0.92, -0.36), -25),
        ),
    ),
}

GLOSSES = tuple(SIGNS)
