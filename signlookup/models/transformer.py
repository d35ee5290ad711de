"""The Sign-Lookup Transformer says, for each frame of a window, if the query is signed there.

Beside the features, its decoder is given their similarities to the query. These mean the same for
any vocabulary, which is what lets a Transformer trained on one sign language work on another.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate, pairwise

import numpy as np

from signlookup.core.extractor import SCALE_STEPS, Example
from signlookup.models import dtw
from signlookup.models.layers import (
    Array,
    LayerNorm,
    LayerTable,
    Linear,
    Network,
    TimeConv,
    attend,
    dot,
    library,
    like,
    padded,
    relu,
    to_numpy,
)

HEAD_LAYERS = 4
"""The head has this many layers after its first, which is residual."""

_SCALES = len(SCALE_STEPS)
_TOKENS = _SCALES + dtw.QUERY_FRAMES
_BEST_PATH = -1
"""This similarity feature holds the score of the best warping path through each frame."""

_BACKGROUND_FRAMES = 256
_LAGS = (-6, -3, 3, 6)
_SMOOTHING = 9
"""The similarity to the background is also averaged over this many frames."""


@dataclass(frozen=True)
class SpotterConfig:
    """These settings size the Transformer, which model files call the spotter.

    `groups` are the widths of the parts of a feature, which are compared one by one. A hit counts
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
        "query_in": _linear(config.dim, width),
        "target_in": _linear(config.dim, width),
        "encoder": [_block_layers(width, "own")] * config.layers,
        "memory_norm": LayerNorm(width),
        "decoder": [_block_layers(width, "own", "mutual")] * config.layers,
        "head": _head_layers(width, config.head_width),
    }
    if config.similarities:
        channels = len(config.groups) * _TOKENS + len(_LAGS) + 10  # See `_similarity_features`.
        table["evidence_in"] = _linear(channels, width)
        table["nearby"] = TimeConv(width, 9)
        table["background"] = np.zeros((_BACKGROUND_FRAMES, config.dim), np.float32)
    table["calibration"] = np.array([1, 0], np.float32)
    return table


def logits(
    network: Network[Array], config: SpotterConfig, queries: Sequence[Example], windows: Array
) -> Array:
    """Compute (Q, N, 64) frame logits for Q queries, each with its own (N, 64, dim) windows."""
    xp, (_, count, frames, dim) = library(windows), windows.shape
    tokens = like(np.concatenate([_query_tokens(query) for query in queries]), windows)
    memory = _encode(network, config, tokens)
    memory = memory.reshape(len(queries), -1, *memory.shape[1:])
    flat = windows.reshape(-1, frames, dim)
    if config.similarities:
        pairs, background = zip(queries, windows, strict=True), network.tensor("background")
        similarity, best_views = zip(
            *(_similarity_features(q, x, config.groups, background) for q, x in pairs), strict=True
        )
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


def _encode(network: Network[Array], config: SpotterConfig, tokens: Array) -> Array:
    """Encode (B, _TOKENS, dim) query tokens as the (B, tokens, width) memory of the decoder."""
    if config.similarities:
        # Heavy dropout keeps it from learning the training vocabulary by heart.
        x = network.linear("query_in", network.dropout(tokens, 0.7))
        x = x + _positions(x)
    else:
        x = network.linear("query_in", tokens[:, :_SCALES]) * config.dim**0.5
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
    x = network.linear("target_in", windows)
    if similarity is None:
        # Features have unit length, which the positions would drown.
        x = x * config.dim**0.5 + _positions(x)
    else:
        projected = network.linear("evidence_in", similarity)
        x = x + projected + relu(network.time_conv("nearby", projected)) + _positions(x) / 2
    for number in range(config.layers):
        x = _block(network[f"decoder.{number}"], config.heads, x, memory)
    scores = _head(network["head"], config, x)
    # It starts out as DTW, and has only to learn where that goes wrong.
    return scores if similarity is None else scores + similarity[..., _BEST_PATH]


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


def _positions(x: Array) -> Array:
    """Make the (T, width) sinusoidal position encodings for (B, T, width)."""
    _, count, width = x.shape
    angles = np.outer(np.arange(count), 10_000 ** (-np.arange(0, width, 2) / width))
    return like(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(count, width), x)


def _query_tokens(example: Example) -> np.ndarray:
    """Stack a query's four scales and then its subsampled frames, as (views, _TOKENS, dim)."""
    return np.concatenate([example.scales, dtw.subsample(example.frames, dtw.QUERY_FRAMES)], 1)


def _similarity_features(
    example: Example, windows: Array, groups: tuple[int, ...], background: Array
) -> tuple[Array, np.ndarray]:
    """Compare (N, T, dim) windows with a query, frame by frame.

    Returns (N, T, channels) features, and for each window the view of the query that fits best. The
    channels are each group's cosine to each query token, five of self-similarity, three of
    similarity to the background, and six about the query and its warping paths.
    """
    xp, (count, frames, dim) = library(windows), windows.shape
    length = example.frames.shape[1]
    tokens = like(_query_tokens(example), windows)
    columns = [slice(*ends) for ends in pairwise(accumulate(groups, initial=0))]
    of_query, of_target = tokens.reshape(-1, dim), windows.reshape(-1, dim)
    parts = xp.stack([of_query[:, group] @ of_target[:, group].T for group in columns])
    parts = parts.reshape(len(groups), len(tokens), _TOKENS, count, frames)

    # A short query's tokens repeat frames, and a path should take each only once.
    distinct = np.unique(
        dtw.subsample(np.arange(length)[:, None], dtw.QUERY_FRAMES), return_index=True
    )
    whole = to_numpy(parts[:, :, _SCALES:].sum(0))[:, distinct[1]].swapaxes(1, 2)
    score, first = dtw.align(whole)
    view, rows = score.max(-1).argmax(0), np.arange(count)
    score, first = score[view, rows], first[view, rows]
    slow = dtw.frame_scores(*dtw.align(whole[view, rows, :, ::2])).repeat(2, -1)[:, :frames]
    paths: list[np.ndarray] = [
        np.full_like(score, 2 * math.log(length / dtw.QUERY_FRAMES)),
        np.full_like(score, 8 * np.square(example.frames[0].mean(0)).sum() - 6),
        (np.arange(frames) - first) / dtw.QUERY_FRAMES - 1,
        score * 4 - 1,
        slow * 8 - 4,
        dtw.frame_scores(score, first) * 8 - 4,
    ]

    # Put each group on the scale of a cosine, whatever its share of the feature.
    share = xp.stack([(of_query[:, group] ** 2).sum(-1).mean() for group in columns])
    cosines = parts[:, view, :, rows] * (2 / share.clip(min=0.01))[:, None, None] - 0.6
    target = _background_similarity(windows, background)
    query = xp.broadcast_to(_background_similarity(tokens, background).mean(), target.shape)
    wider = padded(target, 1, _SMOOTHING // 2, _SMOOTHING // 2)
    around = sum(wider[:, lag : lag + frames] for lag in range(_SMOOTHING)) / _SMOOTHING
    others = xp.stack([*_self_similarity(windows), target, around, query, *like(paths, windows)], 1)
    return xp.concatenate([cosines.reshape(count, -1, frames), others], 1).swapaxes(1, 2), view


def _background_similarity(frames: Array, background: Array) -> Array:
    """Measure how like ordinary signing each frame is. One like every query proves little."""
    xp, products = library(frames), dot(frames, background.T * 8)
    return xp.log(xp.exp(products, out=products).mean(-1)) * 1.5 - 3


def _self_similarity(windows: Array) -> list[Array]:
    """Compare each frame with itself and four neighbours, as five (N, T) that dip between signs."""
    products = windows @ windows.swapaxes(1, 2)
    return [
        padded(products.diagonal(lag, 1, 2), 1, max(-lag, 0), max(lag, 0)) * 3 - 2
        for lag in (0, *_LAGS)
    ]
