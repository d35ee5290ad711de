"""The landmark encoder turns measurements of the hands into a feature for each frame.

Hands are (..., T, 2, 21, 3) with no NaN, and `use` is (..., T, 2). The left hand is reflected
first, so that one description serves both hands.

`training.modules` gives the shapes of its layers.
"""

from dataclasses import dataclass

import numpy as np

from signlookup.models.layers import (
    Array,
    Network,
    dot,
    library,
    like,
    padded,
    relu,
    sigmoid,
    squares,
    unit,
)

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


STRIDE = 2
CONTEXT = 16
"""No frame further away than this changes a frame's output."""


@dataclass(frozen=True)
class EncoderConfig:
    members: int = 4
    hand_width: int = 128
    width: int = 192
    dim: int = 128


def encode(network: Network, config: EncoderConfig, hands: Array, use: Array) -> Array:
    """(B, T, dim) unit vectors from (B, T, 2, 21, 3) hands and their (B, T, 2) use.

    Members are trained apart, and a projection of their outputs evens out the directions. With
    five clips of a word, one network soon learns its vocabulary by heart and then does worse on
    other languages. Several that are stopped early do better than one that is larger.
    """
    return unit(network.linear("out", side_by_side(network, config, hands, use)))


def side_by_side(network: Network, config: EncoderConfig, hands: Array, use: Array) -> Array:
    measures = measure(hands, use)
    outputs = [member(network[f"members.{n}"], measures, use) for n in range(config.members)]
    return library(use).concatenate(outputs, -1)


def member(network: Network, measures: Array, use: Array) -> Array:
    """Each hand passes through the same layers before the two are pooled.

    A sign and its mirror image therefore get the same output, with nothing spent on learning so.
    """
    xp, (batch, frames) = library(use), use.shape[:2]
    extra = -frames % STRIDE
    mask = (padded(use, 1, 0, extra) > 0).reshape(batch, -1, 2 * STRIDE).any(-1)[..., None]
    steps = mask.shape[1]
    x = relu(network.linear("frame", padded(measures, 1, 0, extra).swapaxes(1, 2)))
    x = network.linear("step", x.reshape(2 * batch, steps, -1))
    for name in ("hand_blocks.0", "hand_blocks.1"):
        x = _block(network[name], x, xp.stack([mask, mask], 1).reshape(2 * batch, steps, 1))
    x = network.norm("hand_norm", x).reshape(batch, 2, steps, -1)
    lead = network.linear("lead", x)
    moved = sigmoid(lead[:, 0] - lead[:, 1]) * (x[:, 0] - x[:, 1])
    x = network.linear("join", xp.concatenate([x[:, 1] + moved, x[:, 0] - moved], -1))
    for name in ("blocks.0", "blocks.1"):
        x = _block(network[name], x, mask)
    x = network.linear("out", network.dropout(network.norm("norm", x), 0.2)) * mask
    return unit(_doubled(x)[:, :frames])


def _block(network: Network, x: Array, mask: Array) -> Array:
    """(B, T, width). Masked steps act as the ends of a clip do."""
    mixed = network.norm("norm", x + network.along_time("along_time", x * mask))
    return x + network.linear("narrow", relu(network.linear("widen", mixed)))


def _doubled(x: Array) -> Array:
    """(B, 2 T, width), by linear interpolation."""
    xp = library(x)
    around = xp.concatenate([x[:, :1], x, x[:, -1:]], 1) / 4
    halves = xp.stack([around[:, :-2], around[:, 2:]], 2) + 0.75 * x[:, :, None]
    return halves.reshape(len(x), -1, x.shape[-1])
