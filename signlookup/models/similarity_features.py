"""This module compares a query with target windows frame by frame, for the Transformer to read.

Similarities mean the same for any vocabulary, which is what lets a Transformer trained on one sign
language work on another. Measured against the background, they mean the same for any features too.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, reduce
from itertools import accumulate, pairwise
from operator import add
from typing import Any

import numpy as np

from signlookup.core.extractor import QUERY_FRAMES, SCALE_STEPS, Example
from signlookup.models import dtw
from signlookup.models.layers import (
    Array,
    dot,
    library,
    like,
    mean_of_rows,
    padded,
    row_products,
    to_numpy,
)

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


@dataclass(frozen=True, eq=False)
class Pairs:
    """These are P pairs to compare: each of Q `queries` with its own slice of some windows.

    The pairs are in order of their query. Slices may overlap, and what depends on a window alone is
    then computed once.
    """

    queries: Sequence[Example]
    windows: Sequence[slice]

    @cached_property
    def owners(self) -> np.ndarray:
        """Give the (P,) number of each pair's query."""
        return np.repeat(np.arange(len(self.queries)), [s.stop - s.start for s in self.windows])

    @cached_property
    def tokens(self) -> np.ndarray:
        """Stack each query's four scales and subsampled frames, as (Q, views, TOKENS, dim)."""
        tokens = [
            np.concatenate([query.scales, dtw.subsample(query.frames, dtw.QUERY_FRAMES)], 1)
            for query in self.queries
        ]
        return np.stack(tokens, dtype=np.float32)

    def of_windows(self, values: Array) -> Array:
        """Turn (N, ...) values of the windows into (P, ...) values of the pairs."""
        return library(values).concatenate([values[chosen] for chosen in self.windows])

    def of_views(self, values: Array, view: np.ndarray) -> Array:
        """Turn (Q, views, ...) values into those of one `view` for each pair."""
        views = np.split(view, np.cumsum([s.stop - s.start for s in self.windows[:-1]], dtype=int))
        # Query by query, since torch adds up the gradients of a large index in any order.
        return library(values).concatenate([v[n] for v, n in zip(values, views, strict=True)])


def grouped_similarities(
    pairs: Pairs, windows: Array, groups: tuple[int, ...], background: Array
) -> tuple[Array, np.ndarray]:
    """Compare P pairs of a query and a window, by the cosine of each group of their features.

    `windows` is (N, T, dim). Returns (P, T, channels) features, and for each pair the view of the
    query that fits best. The channels are each group's cosine to each query token, five of
    self-similarity, three of similarity to the background, and six about the query and its warping
    paths.
    """
    xp, (_, frames, dim) = library(windows), windows.shape
    tokens = like(pairs.tokens, windows)
    columns = [slice(*ends) for ends in pairwise(accumulate(groups, initial=0))]
    flat = tokens.reshape(len(tokens), -1, dim)
    products = [
        xp.concatenate(
            [
                own[:, group] @ windows[chosen, :, group].swapaxes(1, 2)
                for own, chosen in zip(flat, pairs.windows, strict=True)
            ]
        ).reshape(-1, *tokens.shape[1:3], frames)
        for group in columns
    ]
    paths: np.ndarray
    paths, view = _path_channels(pairs, reduce(add, (to_numpy(p)[:, :, SCALES:] for p in products)))

    # Put each group on the scale of a cosine, whatever its share of the feature.
    share = xp.stack([(flat[..., group] ** 2).sum(-1).mean(-1) for group in columns], 1)
    scale = (2 / share.clip(min=0.01))[pairs.owners][..., None, None]
    rows = np.arange(len(view))
    cosines: list[Any] = [part[rows, view] * scale[:, n] - 0.6 for n, part in enumerate(products)]
    target = _background_similarity(windows, background)
    own = pairs.of_windows(xp.stack([*_self_similarity(windows), target, _smoothed(target)], 1))
    query = _background_similarity(flat, background).mean(-1)[pairs.owners]
    query = xp.broadcast_to(query[:, None, None], (len(view), 1, frames))
    return xp.concatenate([*cosines, own, query, like(paths, windows)], 1).swapaxes(1, 2), view


def relative_similarities(pairs: Pairs, windows: Array) -> tuple[Array, np.ndarray]:
    """Do as `grouped_similarities` does, for features of any kind and width.

    Each cosine becomes a standard score among those of its query token with the example's
    background. Two channels say how the target's cosines with the background spread, and one the
    query's.
    """
    xp, (_, frames, dim) = library(windows), windows.shape
    standards, spreads = [], []
    for example, own, chosen in zip(pairs.queries, pairs.tokens, pairs.windows, strict=True):
        given = example.background
        background = np.zeros((1, dim), np.float32) if given is None else given
        mean, spread = _mean_and_spread(own @ background.T, dim)
        cosines = to_numpy(dot(windows[chosen], like(own.reshape(-1, dim).T, windows)))
        standards.append((cosines.reshape(-1, frames, *mean.shape) - mean) / spread)
        target_cosines = to_numpy(dot(windows[chosen], like(background.T, windows)))
        target = 3 * np.log(_mean_and_spread(target_cosines, dim)[1] / spread.mean()).clip(-1, 1)
        query = np.full_like(target, math.log(spread.mean() / _PER_DEVIATION) * 2)
        spreads.append(np.stack([target, _smoothed(target), query], 1))
    relative = np.moveaxis(np.concatenate(standards) * _PER_DEVIATION, 1, -1)
    paths: np.ndarray
    paths, view = _path_channels(pairs, relative[:, :, SCALES:])
    channels = [
        like(relative[np.arange(len(view)), view] * 3, windows),
        pairs.of_windows(xp.stack(_self_similarity(windows), 1)),
        like(np.concatenate([np.concatenate(spreads), paths], 1), windows),
    ]
    return xp.concatenate(channels, 1).swapaxes(1, 2), view


def _mean_and_spread(cosines: np.ndarray, dim: int) -> tuple[np.ndarray, np.ndarray]:
    """Give the mean and standard deviation of each row. A short row's is drawn to that of noise."""
    count = cosines.shape[-1]
    return cosines.mean(-1), np.sqrt((cosines.var(-1) * (count - 1) + 1 / dim) / count)


def _path_channels(pairs: Pairs, similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Warp each pair's query along its window, given (P, views, query frames, T) similarities.

    Returns (P, 6, T) channels about the query and its paths, and each pair's best view.
    """
    rows, frames = np.arange(len(similarity)), similarity.shape[-1]
    counted, constants = (
        np.array(column)[pairs.owners]
        for column in zip(*map(_describe, pairs.queries), strict=True)
    )
    score, first = dtw.align(similarity, counted[:, None])
    view = score.max(-1).argmax(1)
    score, first = score[rows, view], first[rows, view]
    slow = dtw.frame_scores(*dtw.align(similarity[rows, view, :, ::2], counted))
    channels = [
        *np.broadcast_to(constants.T[..., None], (2, *score.shape)),
        (np.arange(frames) - first) / dtw.QUERY_FRAMES - 1,
        score * 4 - 1,
        slow.repeat(2, -1)[:, :frames] * 8 - 4,
        dtw.frame_scores(score, first) * 8 - 4,
    ]
    return np.stack(channels, 1), view


def _describe(query: Example) -> tuple[np.ndarray, tuple[float, float]]:
    """Say which of a query's frame tokens are distinct, and measure its length and its stillness.

    A short query's tokens repeat frames, and a path should take each only once.
    """
    length = query.frames.shape[1]
    taken = dtw.subsample(np.arange(length)[:, None], dtw.QUERY_FRAMES)[:, 0]
    return np.diff(taken, prepend=-1) > 0, (
        2 * math.log(min(length, QUERY_FRAMES) / dtw.QUERY_FRAMES),
        8 * np.square(query.frames[0].mean(0)).sum() - 6,
    )


def _smoothed(channel: Array) -> Array:
    """Average an (N, T) channel over `_SMOOTHING` frames."""
    wider, frames = padded(channel, 1, _SMOOTHING // 2, _SMOOTHING // 2), channel.shape[1]
    shifted = [wider[:, lag : lag + frames] for lag in range(_SMOOTHING)]
    return sum(shifted[1:], shifted[0]) / _SMOOTHING


def _background_similarity(frames: Array, background: Array) -> Array:
    """Measure how like ordinary signing each frame is. One like every query proves little."""
    xp, products = library(frames), dot(frames, background.T * 8)
    return xp.log(mean_of_rows(xp.exp(products, out=products))[..., 0]) * 1.5 - 3


def _self_similarity(windows: Array) -> list[Array]:
    """Compare each frame with itself and four neighbours, as five (N, T) that dip between signs."""
    frames = windows.shape[1]
    products = {
        lag: row_products(windows[:, lag:], windows[:, : frames - lag])
        for lag in {0, *map(abs, _LAGS)}
    }
    return [padded(products[abs(lag)], 1, max(-lag, 0), max(lag, 0)) * 3 - 2 for lag in (0, *_LAGS)]
