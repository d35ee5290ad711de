"""Measurements of the hands: the encoder's input, and the hand-made part of a pose feature.

Hands are (..., T, 2, 21, 3) with no NaN, and `use` is (..., T, 2). The left hand is reflected
first, so that one description serves both hands.
"""

import numpy as np

from signlookup.arrays import Array, dot, library, like, padded, squares, unit

MEASURES = 96
SHAPE, PLACE, MOTION = 51, 9, 4

_PARENTS = [0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19]
_SPANS = (
    [4, 4, 4, 4, 8, 12, 16, 4, 8, 12, 16, 20, 4],
    [8, 12, 16, 20, 12, 16, 20, 17, 0, 0, 0, 0, 6],
)
_SHAPE_BONES = [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 13, 14, 15, 16, 17, 18, 19]


def _differences(plus: list[int], minus: list[int]) -> np.ndarray:
    return np.eye(21)[plus] - np.eye(21)[minus]


# One product gives 20 bones, 13 spans between fingertips, and four places on the hand.
_PICK = np.concatenate(
    [
        _differences(list(range(1, 21)), _PARENTS),
        _differences(*_SPANS),
        np.eye(21)[[0, 4, 8]],
        np.full((1, 21), 1 / 21),
    ]
)


def _parts(hands: Array) -> tuple[Array, Array, Array]:
    """Unit bones (..., 3, 20), spans in palm lengths (..., 13) and places (..., 2, 4)."""
    reflect = like([[-1, 1, 1], [1, 1, 1]], hands)[:, :, None]
    picked = dot(hands.swapaxes(-1, -2) * reflect, like(_PICK.T, hands))
    x, y, z = (picked[..., axis, :] for axis in range(3))
    lengths = (x * x + y * y + z * z) ** 0.5 + 1e-4
    palm = lengths[..., [4, 8, 12, 16]].mean(-1)[..., None]
    bones = picked[..., :20] / lengths[..., None, :20]
    return bones, (lengths[..., 20:33] / palm).clip(max=3), picked[..., :2, 33:]


def _velocity(places: Array, use: Array) -> Array:
    """Central differences of (..., T, 2, 2, N), over the steps at which the hand is in use."""
    earlier, later = np.s_[..., :-1, :, :, :], np.s_[..., 1:, :, :, :]
    used, places = (padded(x, -4, 1, 1) for x in (library(use).sign(use)[..., None, None], places))
    both = used[earlier] * used[later]
    steps = (places[later] - places[earlier]) * both
    return (steps[earlier] + steps[later]) / (both[earlier] + both[later]).clip(min=1)


def _rows(x: Array) -> Array:
    """With the last two axes as one."""
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


def measure(hands: Array, use: Array) -> Array:
    """(..., T, 2, MEASURES): handshape, orientation, place, motion, and where the other hand is."""
    xp, (bones, spans, places) = library(hands), _parts(hands)
    normal = unit(xp.linalg.cross(bones[..., 4], bones[..., 16]))
    other = xp.flip(places, (-3,)) * like([[-1], [1]], hands)
    apart = _rows(places[..., [3, 2, 2]] - other[..., [3, 3, 2]])
    other_use = xp.flip(use, (-1,))[..., None]
    parts = [
        _rows(bones) * 1.5,
        (spans - 0.9) * 2,
        normal * 2,
        _rows((places - like([[-0.25], [0.2]], hands)) * 3),
        2 * _rows(xp.tanh(_velocity(places[..., [0, 2]], use) * 12)),
        2 * xp.tanh(apart * 2.5) * other_use,
        other_use,
        xp.ones_like(other_use),
    ]
    return xp.concatenate(parts, -1) * use[..., None]


def hand_made(hands: np.ndarray, use: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Shape, place and motion, each (..., T, 2, n) and of unit length for a hand in use.

    The product of two is a likeness. They fade with the hand, and the last number of `place`
    takes up the length that they lose, so that two resting hands are alike.
    """
    bones, _, places = _parts(hands)
    shape = _rows(bones[..., _SHAPE_BONES]) / len(_SHAPE_BONES) ** 0.5
    angles = _rows(places[..., 3:] * like([1.6, 3.6], hands))
    place = np.concatenate([np.sin(angles), np.cos(angles)], -1) / 2
    velocity = _velocity(places[..., 3:], use)[..., 0]
    speed = squares(velocity) ** 0.5
    motion = unit(np.concatenate([velocity, speed / 2, np.full_like(speed, 0.025)], -1))
    use = use[..., None]
    rest = (1 - use**2).clip(min=0) ** 0.5
    return shape * use, np.concatenate([place * use, rest], -1), motion * use
