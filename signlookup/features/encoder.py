"""The landmark encoder: a few small temporal networks that treat the two hands alike.

`training.modules` gives the shapes of its layers.
"""

from dataclasses import dataclass

from signlookup.arrays import Array, library, padded, relu, sigmoid, unit
from signlookup.features.geometry import measure
from signlookup.networks import Network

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
