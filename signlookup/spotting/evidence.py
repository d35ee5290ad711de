"""What the decoder is told about each target frame: how it compares with the query.

These numbers mean the same for any vocabulary, which is what lets a Transformer trained on one
sign language work on another.
"""

import math
from itertools import accumulate, pairwise

import numpy as np

from signlookup.arrays import Array, dot, library, like, padded, to_numpy
from signlookup.features.protocol import SCALE_STEPS, Example
from signlookup.spotting import dtw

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
