"""This module compares a query with target windows frame by frame, for the Transformer to read.

Similarities mean the same for any vocabulary, which is what lets a Transformer trained on one sign
language work on another. Measured against the background, they mean the same for any features too.
"""

import math
from itertools import accumulate, pairwise

import numpy as np

from signlookup.core.extractor import QUERY_FRAMES, SCALE_STEPS, Example
from signlookup.models import dtw
from signlookup.models.layers import Array, dot, library, like, padded, to_numpy

SCALES = len(SCALE_STEPS)
TOKENS = SCALES + dtw.QUERY_FRAMES
BEST_PATH = -1
"""This channel holds the score of the best warping path through each frame."""

_LAGS = (-6, -3, 3, 6)
_SMOOTHING = 9
"""The similarity to the background is also averaged over this many frames."""
_PER_DEVIATION = 0.125
"""One standard deviation of the background's similarities counts as much as this cosine."""


def channel_count(groups: tuple[int, ...]) -> int:
    """Count the channels of `grouped_similarities` or, with no groups, `relative_similarities`."""
    return max(len(groups), 1) * TOKENS + len(_LAGS) + 10


def query_tokens(example: Example) -> np.ndarray:
    """Stack a query's four scales and then its subsampled frames, as (views, TOKENS, dim)."""
    frames = dtw.subsample(example.frames, dtw.QUERY_FRAMES)
    return np.concatenate([example.scales, frames], 1, dtype=np.float32)


def grouped_similarities(
    example: Example, windows: Array, groups: tuple[int, ...], background: Array
) -> tuple[Array, np.ndarray]:
    """Compare (N, T, dim) windows with a query, by the cosine of each group of their features.

    Returns (N, T, channels) features, and for each window the view of the query that fits best. The
    channels are each group's cosine to each query token, five of self-similarity, three of
    similarity to the background, and six about the query and its warping paths.
    """
    xp, (count, frames, dim) = library(windows), windows.shape
    tokens = like(query_tokens(example), windows)
    columns = [slice(*ends) for ends in pairwise(accumulate(groups, initial=0))]
    of_query, of_target = tokens.reshape(-1, dim), windows.reshape(-1, dim)
    parts = xp.stack([of_query[:, group] @ of_target[:, group].T for group in columns])
    parts = parts.reshape(len(groups), len(tokens), TOKENS, count, frames)
    paths: np.ndarray
    paths, view = _path_channels(example, to_numpy(parts[:, :, SCALES:].sum(0)))

    # Put each group on the scale of a cosine, whatever its share of the feature.
    share = xp.stack([(of_query[:, group] ** 2).sum(-1).mean() for group in columns])
    cosines = parts[:, view, :, np.arange(count)] * (2 / share.clip(min=0.01))[:, None, None] - 0.6
    target = _background_similarity(windows, background)
    query = xp.broadcast_to(_background_similarity(tokens, background).mean(), target.shape)
    around = _smoothed(target)
    others = xp.stack([*_self_similarity(windows), target, around, query, *like(paths, windows)], 1)
    return xp.concatenate([cosines.reshape(count, -1, frames), others], 1).swapaxes(1, 2), view


def relative_similarities(example: Example, windows: Array) -> tuple[Array, np.ndarray]:
    """Do as `grouped_similarities` does, for features of any kind and width.

    Each cosine becomes a standard score among those of its query token with the example's
    background. Two channels say how the target's cosines with the background spread, and one the
    query's.
    """
    xp, (count, frames, dim) = library(windows), windows.shape
    own = query_tokens(example)
    background = (
        np.zeros((1, dim), np.float32) if example.background is None else example.background
    )
    mean, spread = _mean_and_spread(own @ background.T, dim)
    cosines = to_numpy(dot(windows, like(own.reshape(-1, dim).T, windows)))
    standard = (cosines.reshape(count, frames, *mean.shape) - mean) / spread
    relative = (standard * _PER_DEVIATION).transpose(2, 3, 0, 1)
    paths: np.ndarray
    paths, view = _path_channels(example, relative[:, SCALES:])

    target_cosines = to_numpy(dot(windows, like(background.T, windows)))
    target = 3 * np.log(_mean_and_spread(target_cosines, dim)[1] / spread.mean()).clip(-1, 1)
    query = np.full_like(target, math.log(spread.mean() / _PER_DEVIATION) * 2)
    others: np.ndarray = np.concatenate([[target, _smoothed(target), query], paths])
    chosen = like(relative[view, :, np.arange(count)] * 3, windows)
    rest = xp.stack([*_self_similarity(windows), *like(others, windows)], 1)
    return xp.concatenate([chosen, rest], 1).swapaxes(1, 2), view


def _mean_and_spread(cosines: np.ndarray, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the mean and standard deviation of each row. A short row's is drawn to that of noise."""
    count = cosines.shape[-1]
    return cosines.mean(-1), np.sqrt((cosines.var(-1) * (count - 1) + 1 / dim) / count)


def _path_channels(example: Example, similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Warp a query along N windows, given the (views, query frames, N, T) similarities.

    Returns (6, N, T) channels about the query and its paths, and each window's best view.
    """
    length, (count, frames) = example.frames.shape[1], similarity.shape[2:]
    # A short query's tokens repeat frames, and a path should take each only once.
    distinct = np.unique(
        dtw.subsample(np.arange(length)[:, None], dtw.QUERY_FRAMES), return_index=True
    )
    whole = similarity[:, distinct[1]].swapaxes(1, 2)
    score, first = dtw.align(whole)
    view, rows = score.max(-1).argmax(0), np.arange(count)
    score, first = score[view, rows], first[view, rows]
    slow = dtw.frame_scores(*dtw.align(whole[view, rows, :, ::2])).repeat(2, -1)[:, :frames]
    channels = [
        np.full_like(score, 2 * math.log(min(length, QUERY_FRAMES) / dtw.QUERY_FRAMES)),
        np.full_like(score, 8 * np.square(example.frames[0].mean(0)).sum() - 6),
        (np.arange(frames) - first) / dtw.QUERY_FRAMES - 1,
        score * 4 - 1,
        slow * 8 - 4,
        dtw.frame_scores(score, first) * 8 - 4,
    ]
    return np.stack(channels), view


def _smoothed(channel: Array) -> Array:
    """Average an (N, T) channel over `_SMOOTHING` frames."""
    wider, frames = padded(channel, 1, _SMOOTHING // 2, _SMOOTHING // 2), channel.shape[1]
    shifted = [wider[:, lag : lag + frames] for lag in range(_SMOOTHING)]
    return sum(shifted[1:], shifted[0]) / _SMOOTHING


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
