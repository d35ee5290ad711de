"""The Sign-Lookup Transformer says, for each frame of a window, if the query is signed there.

Its decoder reads the `similarity_features` of each frame, the features themselves, or both.
"""

from collections.abc import Sequence
from dataclasses import asdict, dataclass, replace
from itertools import pairwise
from typing import Any

import numpy as np

from signlookup.core.extractor import SCALE_STEPS
from signlookup.models.layers import (
    Array,
    LayerNorm,
    LayerTable,
    Linear,
    Network,
    TimeConv,
    attend,
    library,
    like,
    relu,
)
from signlookup.models.similarity_features import (
    BEST_PATH,
    SCALES,
    TOKENS,
    Pairs,
    channel_count,
    grouped_similarities,
    relative_similarities,
)

HEAD_LAYERS = 4
"""The head has this many layers after its first, which is residual."""

_BACKGROUND_FRAMES = 256


@dataclass(frozen=True)
class SpotterConfig:
    """These settings size the Transformer, which model files call the spotter.

    `groups` are the widths of the parts of a feature, which are compared one by one. With no
    groups, the Transformer reads nothing but similarities, and so fits any features. A hit counts
    as found from the score `threshold` up.

    With `similarities` the decoder is given each target frame's similarity to each query frame, and
    the encoder sees the query's frames as well as its scales. Without, it is the paper's model.
    `scales` are the strides at which it sees the query.
    """

    groups: tuple[int, ...]
    width: int = 48
    heads: int = 2
    layers: int = 2
    head_width: int = 48
    similarities: bool = True
    threshold: float = 0.2
    scales: Sequence[int] = SCALE_STEPS

    def settings(self) -> dict[str, Any]:
        """Give the settings to store and to hash. A model with all scales does not name them."""
        has_all = tuple(self.scales) == SCALE_STEPS
        return {k: v for k, v in asdict(self).items() if not (k == "scales" and has_all)}

    @property
    def dim(self) -> int:
        return sum(self.groups)


def paper_config(dim: int) -> SpotterConfig:
    """Make the settings of the paper's Transformer, for features of `dim` numbers."""
    return SpotterConfig((dim,), 512, 4, 8, 2048, similarities=False, threshold=0.5)


def _linear(inputs: int, outputs: int) -> Linear:
    return Linear(inputs, outputs, "xavier")


def spotter_layers(config: SpotterConfig) -> LayerTable:
    """Declare the layers that `logits` applies, and two buffers.

    `background` holds typical frames of signing. `calibration` is the slope and offset that turn
    the logits into those of probabilities.
    """
    width = config.width
    table: LayerTable = {
        "query_in": _linear(config.dim or TOKENS, width),
        **({"target_in": _linear(config.dim, width)} if config.groups else {}),
        "encoder": [_block_layers(width, "own")] * config.layers,
        "memory_norm": LayerNorm(width),
        "decoder": [_block_layers(width, "own", "mutual")] * config.layers,
        "head": _head_layers(width, config.head_width),
    }
    if config.similarities:
        table["evidence_in"] = _linear(channel_count(config.groups), width)
        table["nearby"] = TimeConv(width, 9)
    if config.similarities and config.groups:
        table["background"] = np.zeros((_BACKGROUND_FRAMES, config.dim), np.float32)
    table["calibration"] = np.array([1, 0], np.float32)
    return table


def logits(network: Network[Array], config: SpotterConfig, pairs: Pairs, windows: Array) -> Array:
    """Compute (P, 64) frame logits for P pairs of a query and one of the (N, 64, dim) windows."""
    # The chosen scales take turns to fill the four places, so that every layer keeps its shape.
    places = np.resize([SCALE_STEPS.index(step) for step in config.scales], SCALES)
    pairs = replace(pairs, queries=[replace(q, scales=q.scales[:, places]) for q in pairs.queries])
    count, views, *each = pairs.tokens.shape
    memory = _encode(network, config, like(pairs.tokens.reshape(-1, *each), windows))
    memory = memory.reshape(count, views, *memory.shape[1:])
    target = pairs.of_windows(network.linear("target_in", windows)) if config.groups else 0
    if not config.similarities:
        # Features have unit length, which the positions would drown.
        x = target * config.dim**0.5 + _positions(windows, config.width)
        chosen = (pairs.of_views(memory, np.full(len(x), view)) for view in range(views))
        xp = library(windows)
        return xp.amax(xp.stack([_decode(network, config, x, own) for own in chosen]), 0)
    if config.groups:
        background = network.tensor("background")
        similarity, view = grouped_similarities(pairs, windows, config.groups, background)
    else:
        similarity, view = relative_similarities(pairs, windows)
    projected = network.linear("evidence_in", similarity)
    x = target + projected + relu(network.time_conv("nearby", projected))
    x = x + _positions(x, config.width) / 2
    # It starts out as DTW, and has only to learn where that goes wrong.
    return _decode(network, config, x, pairs.of_views(memory, view)) + similarity[..., BEST_PATH]


def _encode(network: Network[Array], config: SpotterConfig, tokens: Array) -> Array:
    """Encode (B, TOKENS, dim) query tokens as the (B, tokens, width) memory of the decoder."""
    if not config.groups:
        x = network.linear("query_in", tokens @ tokens.swapaxes(1, 2) * 2 - 1)
        x = x + _positions(x, config.width)
    elif config.similarities:
        # Heavy dropout keeps it from learning the training vocabulary by heart.
        x = network.linear("query_in", network.dropout(tokens, 0.7))
        x = x + _positions(x, config.width)
    else:
        x = network.linear("query_in", tokens[:, : len(config.scales)]) * config.dim**0.5
    for number in range(config.layers):
        x = _block(network[f"encoder.{number}"], config.heads, x)
    return network.norm("memory_norm", x)


def _decode(network: Network[Array], config: SpotterConfig, x: Array, memory: Array) -> Array:
    """Decode (P, 64) logits from each pair's (64, width) frames and its encoded query."""
    for number in range(config.layers):
        x = _block(network[f"decoder.{number}"], config.heads, x, memory)
    return _head(network["head"], config, x)


def _block_layers(width: int, *attentions: str) -> LayerTable:
    table: LayerTable = {name: _attention_layers(width) for name in attentions}
    table["feed"] = {
        "0": LayerNorm(width),
        "1": _linear(width, 2 * width),
        "3": _linear(2 * width, width),  # Number 2 is the ReLU, which has no tensors.
    }
    return table


def _block(network: Network[Array], heads: int, x: Array, memory: Array | None = None) -> Array:
    """Apply self-attention, cross-attention to any `memory`, and a feed-forward step."""
    x = _attention(network["own"], heads, x)
    if memory is not None:
        x = _attention(network["mutual"], heads, x, memory)
    wide = relu(network.linear("feed.1", network.norm("feed.0", x)))
    return x + network.dropout(network.linear("feed.3", wide))


def _attention_layers(width: int) -> LayerTable:
    return {
        "norm": LayerNorm(width),
        "query": _linear(width, width),
        "key_value": _linear(width, 2 * width),
        "out": _linear(width, width),
    }


def _attention(network: Network[Array], heads: int, x: Array, memory: Array | None = None) -> Array:
    normed, width = network.norm("norm", x), x.shape[-1]
    both = network.linear("key_value", normed if memory is None else memory)
    query, key, value = (
        part.reshape(*part.shape[:2], heads, -1).swapaxes(1, 2)
        for part in (network.linear("query", normed), both[..., :width], both[..., width:])
    )
    attended = attend(query, key, value).swapaxes(1, 2).reshape(x.shape)
    return x + network.dropout(network.linear("out", attended))


def _head_layers(width: int, head_width: int) -> LayerTable:
    table: LayerTable = {"norm": LayerNorm(width)}
    if head_width != width:
        table["widen"] = _linear(width, head_width)
    table["first"] = _linear(head_width, head_width)
    widths = [head_width, *(max(head_width >> n, 16) for n in range(1, HEAD_LAYERS)), 2]
    table["rest"] = [_linear(*pair) for pair in pairwise(widths)]
    return table


def _head(network: Network[Array], config: SpotterConfig, x: Array) -> Array:
    x = network.norm("norm", x)
    if config.head_width != config.width:
        x = network.linear("widen", x)
    x = x + network.linear("first", x)
    for number in range(HEAD_LAYERS):
        x = network.linear(f"rest.{number}", relu(x, 0.2))
    return x[..., 1] - x[..., 0]


def _positions(x: Array, width: int) -> Array:
    """Make the (T, width) sinusoidal position encodings for (B, T, ...)."""
    count = x.shape[1]
    angles = np.outer(np.arange(count), 10_000 ** (-np.arange(0, width, 2) / width))
    return like(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(count, width), x)
