"""The Sign-Lookup Transformer says, for each frame of a window, if the query is signed there.

Its decoder reads the `similarity_features` of each frame, the features themselves, or both.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from signlookup.core.extractor import Example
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
    channel_count,
    grouped_similarities,
    query_tokens,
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
    """

    groups: tuple[int, ...]
    width: int = 48
    heads: int = 2
    layers: int = 2
    head_width: int = 48
    similarities: bool = True
    threshold: float = 0.2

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


def logits(
    network: Network[Array], config: SpotterConfig, queries: Sequence[Example], windows: Array
) -> Array:
    """Compute (Q, N, 64) frame logits for Q queries, each with its own (N, 64, dim) windows."""
    xp, (_, count, frames, dim) = library(windows), windows.shape
    tokens = like(np.concatenate([query_tokens(query) for query in queries]), windows)
    memory = _encode(network, config, tokens)
    memory = memory.reshape(len(queries), -1, *memory.shape[1:])
    flat = windows.reshape(-1, frames, dim)
    if config.similarities:
        pairs = zip(queries, windows, strict=True)
        similarity, best_views = zip(*(_compare(network, config, *p) for p in pairs), strict=True)
        # Query by query, since torch adds up the gradients of a large index in any order.
        chosen = xp.concatenate([m[view] for m, view in zip(memory, best_views, strict=True)])
        scores = _decode(network, config, chosen, flat, xp.concatenate(similarity))
    else:
        views = (
            xp.stack([query for query in view for _ in range(count)])
            for view in memory.swapaxes(0, 1)
        )
        each = [_decode(network, config, view, flat, None) for view in views]
        scores = xp.amax(xp.stack(each), 0)
    return scores.reshape(len(queries), count, frames)


def _compare(
    network: Network[Array], config: SpotterConfig, query: Example, windows: Array
) -> tuple[Array, np.ndarray]:
    """Compute the similarity features that a Transformer with these settings reads."""
    if config.groups:
        return grouped_similarities(query, windows, config.groups, network.tensor("background"))
    return relative_similarities(query, windows)


def _encode(network: Network[Array], config: SpotterConfig, tokens: Array) -> Array:
    """Encode (B, TOKENS, dim) query tokens as the (B, tokens, width) memory of the decoder."""
    if not config.groups:
        x = network.linear("query_in", tokens @ tokens.swapaxes(1, 2) * 2 - 1)
        x = x + _positions(x)
    elif config.similarities:
        # Heavy dropout keeps it from learning the training vocabulary by heart.
        x = network.linear("query_in", network.dropout(tokens, 0.7))
        x = x + _positions(x)
    else:
        x = network.linear("query_in", tokens[:, :SCALES]) * config.dim**0.5
    for number in range(config.layers):
        x = _block(network[f"encoder.{number}"], config.heads, x)
    return network.norm("memory_norm", x)


def _decode(
    network: Network[Array],
    config: SpotterConfig,
    memory: Array,
    windows: Array,
    similarity: Array | None,
) -> Array:
    """Decode (N, 64) logits from each window's encoded query, features and similarity features."""
    if similarity is None:
        x = network.linear("target_in", windows)
        # Features have unit length, which the positions would drown.
        x = x * config.dim**0.5 + _positions(x)
    else:
        projected = network.linear("evidence_in", similarity)
        x = network.linear("target_in", windows) + projected if config.groups else projected
        x = x + relu(network.time_conv("nearby", projected)) + _positions(x) / 2
    for number in range(config.layers):
        x = _block(network[f"decoder.{number}"], config.heads, x, memory)
    scores = _head(network["head"], config, x)
    # It starts out as DTW, and has only to learn where that goes wrong.
    return scores if similarity is None else scores + similarity[..., BEST_PATH]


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
    return x + network.linear("feed.3", wide)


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
    return x + network.linear("out", attend(query, key, value).swapaxes(1, 2).reshape(x.shape))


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


def _positions(x: Array) -> Array:
    """Make the (T, width) sinusoidal position encodings for (B, T, width)."""
    _, count, width = x.shape
    angles = np.outer(np.arange(count), 10_000 ** (-np.arange(0, width, 2) / width))
    return like(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(count, width), x)
