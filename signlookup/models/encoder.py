"""This module defines the landmark encoder, which turns the hands into a feature for each frame.

`hands` are (..., T, 2, 21, 3) normalised landmarks with no NaN, and `use` (..., T, 2) says how far
each hand is in use, from 0 to 1. The left hand is reflected first, so that one description serves
both hands.
"""

from dataclasses import dataclass

import numpy as np

from signlookup.models.layers import (
    Array,
    LayerNorm,
    LayerTable,
    Linear,
    Network,
    TimeConv,
    dot,
    library,
    like,
    padded,
    relu,
    sigmoid,
    squared_norm,
    unit,
)

MEASURES = 96
"""`measure` describes one hand in one frame by this many numbers."""

SHAPE, PLACE, MOTION = 51, 9, 4
"""These are the widths, for one hand, of the three results of `handcrafted_features`."""

CONTEXT = 16
"""No frame further away than this changes a frame's output."""

_STRIDE = 2

_PARENTS = [0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19]
_SPAN_ENDS = [4, 4, 4, 4, 8, 12, 16, 4, 8, 12, 16, 20, 4]
_SPAN_STARTS = [8, 12, 16, 20, 12, 16, 20, 17, 0, 0, 0, 0, 6]
_SHAPE_BONES = [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 13, 14, 15, 16, 17, 18, 19]


# One product gives 20 bones, 13 spans between fingertips, and four places on the hand.
_PICK = np.concatenate(
    [
        np.eye(21)[1:] - np.eye(21)[_PARENTS],
        np.eye(21)[_SPAN_ENDS] - np.eye(21)[_SPAN_STARTS],
        np.eye(21)[[0, 4, 8]],
        np.full((1, 21), 1 / 21),
    ]
)


@dataclass(frozen=True)
class EncoderConfig:
    """These settings size the encoder, which is an ensemble of `members` small networks.

    Each is `hand_width` wide for one hand and `width` wide for both, and has `dim` outputs.
    """

    members: int = 4
    hand_width: int = 128
    width: int = 192
    dim: int = 128


def encoder_layers(config: EncoderConfig) -> LayerTable:
    """Declare the layers that `encode` applies."""
    return {
        "members": [_member_layers(config)] * config.members,
        "out": Linear(config.members * config.dim, config.dim),
    }


def encode(network: Network[Array], config: EncoderConfig, hands: Array, use: Array) -> Array:
    """Encode (B, T, 2, 21, 3) hands and their (B, T, 2) use as (B, T, dim) unit vectors.

    Members are trained separately, and a projection whitens their outputs. With five clips of a
    word, one network soon learns its vocabulary by heart and then does worse on other languages.
    Several that are stopped early do better than one that is larger.
    """
    return unit(network.linear("out", member_outputs(network, config, hands, use)))


def member_outputs(
    network: Network[Array], config: EncoderConfig, hands: Array, use: Array
) -> Array:
    """Run every member, and concatenate their outputs to (B, T, members * dim)."""
    measures = measure(hands, use)
    outputs = [run_member(network[f"members.{n}"], measures, use) for n in range(config.members)]
    return library(use).concatenate(outputs, -1)


def _member_layers(config: EncoderConfig) -> LayerTable:
    hand, width = config.hand_width, config.width
    return {
        "frame": Linear(MEASURES, hand),
        "step": Linear(_STRIDE * hand, hand),
        "hand_blocks": [_block_layers(hand, 5), _block_layers(hand, 3)],
        "hand_norm": LayerNorm(hand),
        "lead": Linear(hand, 1),
        "join": Linear(2 * hand, width),
        "blocks": [_block_layers(width, 3), _block_layers(width, 3)],
        "norm": LayerNorm(width),
        "out": Linear(width, config.dim),
    }


def run_member(network: Network[Array], measures: Array, use: Array) -> Array:
    """Run one member on the result of `measure`, giving (B, T, dim) unit vectors.

    Each hand passes through the same layers before the two are pooled. A sign and its mirror image
    therefore get the same output, with nothing spent on learning so.
    """
    xp, (batch, frames) = library(use), use.shape[:2]
    extra = -frames % _STRIDE
    mask = xp.any(padded(use, 1, 0, extra).reshape(batch, -1, 2 * _STRIDE) > 0, -1)[..., None]
    steps = mask.shape[1]
    x = relu(network.linear("frame", padded(measures, 1, 0, extra).swapaxes(1, 2)))
    x = network.linear("step", x.reshape(2 * batch, steps, -1))
    for name in ("hand_blocks.0", "hand_blocks.1"):
        x = _block(network[name], x, xp.stack([mask, mask], 1).reshape(2 * batch, steps, 1))
    x = network.norm("hand_norm", x).reshape(batch, 2, steps, -1)
    # A soft choice of the leading hand puts it first, whether it is the left or the right.
    lead = network.linear("lead", x)
    moved = sigmoid(lead[:, 0] - lead[:, 1]) * (x[:, 0] - x[:, 1])
    x = network.linear("join", xp.concatenate([x[:, 1] + moved, x[:, 0] - moved], -1))
    for name in ("blocks.0", "blocks.1"):
        x = _block(network[name], x, mask)
    x = network.linear("out", network.dropout(network.norm("norm", x), 0.2)) * mask
    return unit(_upsample(x)[:, :frames])


def _block_layers(width: int, kernel: int) -> LayerTable:
    return {
        "along_time": TimeConv(width, kernel),
        "norm": LayerNorm(width),
        "widen": Linear(width, 2 * width),
        "narrow": Linear(2 * width, width, "zeros"),
    }


def _block(network: Network[Array], x: Array, mask: Array) -> Array:
    """Apply a residual block to (B, T, width). Masked steps act as the ends of a clip do."""
    mixed = network.norm("norm", x + network.time_conv("along_time", x * mask))
    return x + network.linear("narrow", relu(network.linear("widen", mixed)))


def _upsample(x: Array) -> Array:
    """Upsample (B, T, width) to (B, 2 T, width) by linear interpolation."""
    xp = library(x)
    around = xp.concatenate([x[:, :1], x, x[:, -1:]], 1) / 4
    halves = xp.stack([around[:, :-2], around[:, 2:]], 2) + 0.75 * x[:, :, None]
    return halves.reshape(len(x), -1, x.shape[-1])


def _hand_geometry(hands: Array) -> tuple[Array, Array, Array]:
    """Compute unit bones (..., 3, 20), spans in palm lengths (..., 13) and places (..., 2, 4)."""
    reflect = like([[-1, 1, 1], [1, 1, 1]], hands)[:, :, None]
    picked = dot(hands.swapaxes(-1, -2) * reflect, like(_PICK.T, hands))
    x, y, z = (picked[..., axis, :] for axis in range(3))
    lengths = (x * x + y * y + z * z) ** 0.5 + 1e-4
    palm = lengths[..., [4, 8, 12, 16]].mean(-1)[..., None]
    bones = picked[..., :20] / lengths[..., None, :20]
    return bones, (lengths[..., 20:33] / palm).clip(max=3), picked[..., :2, 33:]


def _velocity(places: Array, use: Array) -> Array:
    """Take central differences of (..., T, 2, 2, N), over the steps at which the hand is in use."""
    earlier, later = np.s_[..., :-1, :, :, :], np.s_[..., 1:, :, :, :]
    used, places = (padded(x, -4, 1, 1) for x in (library(use).sign(use)[..., None, None], places))
    both = used[earlier] * used[later]
    steps = (places[later] - places[earlier]) * both
    return (steps[earlier] + steps[later]) / (both[earlier] + both[later]).clip(min=1)


def _flatten_last(x: Array) -> Array:
    """Merge the last two axes into one."""
    return x.reshape(*x.shape[:-2], x.shape[-2] * x.shape[-1])


def measure(hands: Array, use: Array) -> Array:
    """Measure each hand's shape, orientation, place and motion, and where the other hand is.

    The result is (..., T, 2, MEASURES), and zero for a hand that is not in use.
    """
    xp, (bones, spans, places) = library(hands), _hand_geometry(hands)
    normal = unit(xp.linalg.cross(bones[..., 4], bones[..., 16]))
    other = xp.flip(places, (-3,)) * like([[-1], [1]], hands)
    apart = _flatten_last(places[..., [3, 2, 2]] - other[..., [3, 3, 2]])
    other_use = xp.flip(use, (-1,))[..., None]
    parts = [
        _flatten_last(bones) * 1.5,
        (spans - 0.9) * 2,
        normal * 2,
        _flatten_last((places - like([[-0.25], [0.2]], hands)) * 3),
        2 * _flatten_last(xp.tanh(_velocity(places[..., [0, 2]], use) * 12)),
        2 * xp.tanh(apart * 2.5) * other_use,
        other_use,
        xp.ones_like(other_use),
    ]
    return xp.concatenate(parts, -1) * use[..., None]


def handcrafted_features(
    hands: np.ndarray, use: np.ndarray
) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Compute hand-crafted features of each hand's shape, place and motion.

    Each is (..., T, 2, n) and of unit length for a hand in use, so that the dot product of two is a
    similarity. They fade with the hand, and the last number of `place` takes up the length that
    they lose, so that two resting hands are alike.
    """
    bones, _, places = _hand_geometry(hands)
    shape = _flatten_last(bones[..., _SHAPE_BONES]) / len(_SHAPE_BONES) ** 0.5
    angles = _flatten_last(places[..., 3:] * like([1.6, 3.6], hands))
    place = np.concatenate([np.sin(angles), np.cos(angles)], -1) / 2
    velocity = _velocity(places[..., 3:], use)[..., 0]
    speed = squared_norm(velocity) ** 0.5
    motion = unit(np.concatenate([velocity, speed / 2, np.full_like(speed, 0.025)], -1))
    use = use[..., None]
    rest = (1 - use**2).clip(min=0) ** 0.5
    return shape * use, np.concatenate([place * use, rest], -1), motion * use
