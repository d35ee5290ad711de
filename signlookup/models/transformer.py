"""The Sign-Lookup Transformer says, for each frame of a window, if the query is signed there.

These numbers mean the same for any vocabulary, which is what lets a Transformer trained on one
sign language work on another.

`training.modules` gives the shapes of its layers.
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
    Network,
    attend,
    dot,
    library,
    like,
    padded,
    relu,
    to_numpy,
)

SCALES = len(SCALE_STEPS)
TOKENS = SCALES + dtw.QUERY_FRAMES
BEST_PATH = -1
"""The channel that holds the best warping path through each frame."""

BACKGROUND = 256

_LAGS = (-6, -3, 3, 6)
_AROUND = 9


def query_tokens(example: Example) -> np.ndarray:
    """(views, TOKENS, dim): the four scales, then the frames."""
    return np.concatenate([example.scales, dtw.thin(example.frames, dtw.QUERY_FRAMES)], 1)


def channels(groups: int) -> int:
    return groups * TOKENS + len(_LAGS) + 10


def compare(
    example: Example, windows: Array, groups: tuple[int, ...], background: Array
) -> tuple[Array, np.ndarray]:
    """(N, T, channels) evidence for (N, T, dim) windows, and the view, (N,), that fits each."""
    xp, (count, frames, dim) = library(windows), windows.shape
    length = example.frames.shape[1]
    tokens = like(query_tokens(example), windows)
    columns = [slice(*ends) for ends in pairwise(accumulate(groups, initial=0))]
    of_query, of_target = tokens.reshape(-1, dim), windows.reshape(-1, dim)
    parts = xp.stack([of_query[:, group] @ of_target[:, group].T for group in columns])
    parts = parts.reshape(len(groups), len(tokens), TOKENS, count, frames)

    # A short query's tokens repeat frames, and a path should take each only once.
    distinct = np.unique(dtw.thin(np.arange(length)[:, None], dtw.QUERY_FRAMES), return_index=True)
    whole = to_numpy(parts[:, :, SCALES:].sum(0))[:, distinct[1]].swapaxes(1, 2)
    score, first = dtw.align(whole)
    view, rows = score.max(-1).argmax(0), np.arange(count)
    score, first = score[view, rows], first[view, rows]
    slow = dtw.cover(*dtw.align(whole[view, rows, :, ::2])).repeat(2, -1)[:, :frames]
    paths = [
        np.full_like(score, 2 * math.log(length / dtw.QUERY_FRAMES)),
        np.full_like(score, 8 * np.square(example.frames[0].mean(0)).sum() - 6),
        (np.arange(frames) - first) / dtw.QUERY_FRAMES - 1,
        score * 4 - 1,
        slow * 8 - 4,
        dtw.cover(score, first) * 8 - 4,
    ]

    # Each group on the scale of a cosine, whatever its share of the feature.
    share = xp.stack([(of_query[:, group] ** 2).sum(-1).mean() for group in columns])
    likeness = parts[:, view, :, rows] * (2 / share.clip(min=0.01))[:, None, None] - 0.6
    target, query = _commonness(windows, background), _commonness(tokens, background).mean()
    wider = padded(target, 1, _AROUND // 2, _AROUND // 2)
    around = sum(wider[:, lag : lag + frames] for lag in range(_AROUND)) / _AROUND
    common = [target, around, xp.broadcast_to(query, target.shape)]
    told = xp.stack([*_steadiness(windows), *common, *like(paths, windows)], 1)
    return xp.concatenate([likeness.reshape(count, -1, frames), told], 1).swapaxes(1, 2), view


def _commonness(frames: Array, background: Array) -> Array:
    """How like ordinary signing each frame is. One that resembles every query proves little."""
    xp, products = library(frames), dot(frames, background.T * 8)
    return xp.log(xp.exp(products, out=products).mean(-1)) * 1.5 - 3


def _steadiness(windows: Array) -> list[Array]:
    """Five (N, T): each frame's likeness to itself and its neighbours, which dips between signs."""
    products = windows @ windows.swapaxes(1, 2)
    return [
        padded(products.diagonal(lag, 1, 2), 1, max(-lag, 0), max(lag, 0)) * 3 - 2
        for lag in (0, *_LAGS)
    ]


HEAD_LAYERS = 4
"""After the first, which is residual."""


@dataclass(frozen=True)
class SpotterConfig:
    """`groups` are the widths of the parts of a feature, which are compared one by one.

    With `similarities` the decoder is told how like each query frame each target frame is, and the
    encoder sees the query's frames as well as its scales. Without, it is the paper's model.
    """

    groups: tuple[int, ...]
    width: int = 48
    heads: int = 2
    layers: int = 2
    head_width: int = 48
    similarities: bool = True
    threshold: float = 0.25

    @property
    def dim(self) -> int:
        return sum(self.groups)


def paper_config(dim: int) -> SpotterConfig:
    return SpotterConfig((dim,), 512, 4, 8, 2048, similarities=False, threshold=0.5)


def logits(
    network: Network, config: SpotterConfig, queries: Sequence[Example], windows: Array
) -> Array:
    """(Q, N, 64) for Q queries, each with its own (N, 64, dim) windows."""
    xp, (_, count, frames, dim) = library(windows), windows.shape
    tokens = like(np.concatenate([query_tokens(query) for query in queries]), windows)
    memory = _encode(network, config, tokens)
    memory = memory.reshape(len(queries), -1, *memory.shape[1:])
    flat = windows.reshape(-1, frames, dim)
    if config.similarities:
        pairs, background = zip(queries, windows, strict=True), network.tensor("background")
        evidence, fitting = zip(
            *(compare(q, x, config.groups, background) for q, x in pairs), strict=True
        )
        # Query by query, since torch adds up the gradients of a large index in any order.
        chosen = xp.concatenate([own[view] for own, view in zip(memory, fitting, strict=True)])
        found = _decode(network, config, chosen, flat, xp.concatenate(evidence))
    else:
        views = (
            xp.stack([own for own in view for _ in range(count)]) for view in memory.swapaxes(0, 1)
        )
        each = [_decode(network, config, view, flat, None) for view in views]
        found = xp.amax(xp.stack(each), 0)
    return found.reshape(len(queries), count, frames)


def _encode(network: Network, config: SpotterConfig, tokens: Array) -> Array:
    """(B, tokens, width) from (B, TOKENS, dim) queries."""
    if config.similarities:
        # Dropout, lest it learn the training vocabulary by heart.
        x = network.linear("query_in", network.dropout(tokens, 0.7))
        x = x + _positions(x)
    else:
        x = network.linear("query_in", tokens[:, :SCALES]) * config.dim**0.5
    for number in range(config.layers):
        x = _layer(network[f"encoder.{number}"], config.heads, x)
    return network.norm("memory_norm", x)


def _decode(
    network: Network, config: SpotterConfig, memory: Array, windows: Array, evidence: Array | None
) -> Array:
    """(N, 64) logits from each window's encoded query, features and evidence."""
    x = network.linear("target_in", windows)
    if evidence is None:
        # Features have unit length, which the positions would drown.
        x = x * config.dim**0.5 + _positions(x)
    else:
        told = network.linear("evidence_in", evidence)
        x = x + told + relu(network.along_time("nearby", told)) + _positions(x) / 2
    for number in range(config.layers):
        x = _layer(network[f"decoder.{number}"], config.heads, x, memory)
    found = _head(network["head"], config, x)
    # It starts out as DTW, and has only to learn where that goes wrong.
    return found if evidence is None else found + evidence[..., BEST_PATH]


def _positions(x: Array) -> Array:
    """(T, width) sinusoids for (B, T, width)."""
    _, count, width = x.shape
    angles = np.outer(np.arange(count), 10_000 ** (-np.arange(0, width, 2) / width))
    return like(np.stack([np.sin(angles), np.cos(angles)], -1).reshape(count, width), x)


def _layer(network: Network, heads: int, x: Array, memory: Array | None = None) -> Array:
    """Self-attention, mutual attention if it is a decoder's, and a feed-forward step."""
    x = _attention(network["own"], heads, x)
    if memory is not None:
        x = _attention(network["mutual"], heads, x, memory)
    wide = relu(network.linear("feed.1", network.norm("feed.0", x)))
    return x + network.linear("feed.3", wide)


def _attention(network: Network, heads: int, x: Array, memory: Array | None = None) -> Array:
    normed, width = network.norm("norm", x), x.shape[-1]
    both = network.linear("key_value", normed if memory is None else memory)
    query, key, value = (
        part.reshape(*part.shape[:2], heads, -1).swapaxes(1, 2)
        for part in (network.linear("query", normed), both[..., :width], both[..., width:])
    )
    return x + network.linear("out", attend(query, key, value).swapaxes(1, 2).reshape(x.shape))


def _head(network: Network, config: SpotterConfig, x: Array) -> Array:
    x = network.norm("norm", x)
    if config.head_width != config.width:
        x = network.linear("widen", x)
    x = x + network.linear("first", x)
    for number in range(HEAD_LAYERS):
        x = network.linear(f"rest.{number}", relu(x, 0.2))
    return x[..., 1] - x[..., 0]
