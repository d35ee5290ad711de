"""A jointed right hand, in shoulder widths.

Its own axes are: towards the thumb, along the fingers, and out of the palm.
"""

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


def _shape(curls: list[float], spread: list[float], thumb: list) -> np.ndarray:
    """(17,) numbers that blend linearly: each finger's curl and spread, then the thumb."""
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

FINGERS = [list(range(first, first + 4)) for first in (1, 5, 9, 13, 17)]
"""Joint numbers from base to tip, thumb first."""


def hand_points(shapes: np.ndarray) -> np.ndarray:
    """(frames, 17) handshapes to (frames, 21, 3) joints in MediaPipe's order, the wrist at zero."""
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
