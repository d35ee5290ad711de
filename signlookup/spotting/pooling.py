"""This module pools a stretch of signing into one unit vector, so that tokens can be averaged.

The vector joins the means of three phases: the beginning, the middle and the end. The features are
first whitened on the corpus itself.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache

import numpy as np
from scipy.ndimage import maximum_filter1d

from signlookup.core.occurrences import Occurrence
from signlookup.models.layers import dot, unit
from signlookup.spotting.windows import MARGIN, STRIDE, WINDOW, Features, feature_rows
from signlookup_index.whitening import Whitening

PHASES = 3
_PHASE_SPREAD, _TAPER = 0.2, 0.4
USUAL_LENGTH = 12.5
"""A sign lasts this many frames, until a corpus's glosses say otherwise."""
LENGTHS = np.array([0.6, 1.0, 1.6])
"""Each stretch is tried at these multiples of the usual length of a sign."""
_LENGTH_COST = 0.05

STEP, _PEAK_RADIUS = 2, 3
CENTRES = np.arange(MARGIN - STEP * _PEAK_RADIUS, MARGIN + STRIDE + STEP * _PEAK_RADIUS, STEP)
"""Stretches are centred on these rows of a window."""
INNER = slice(_PEAK_RADIUS, -_PEAK_RADIUS)
"""These centres belong to the window itself. The outer ones show whether they are peaks."""


def phase_weights(starts: np.ndarray, ends: np.ndarray, rows: int) -> np.ndarray:
    """Give the (N * 3, rows) weight of each row in each phase of each of N spans.

    The phases overlap, since two signers time the parts of a sign differently. A span's ends count
    less than its middle, since they blend into the signs around it.
    """
    starts, ends, at = starts[:, None, None], ends[:, None, None], np.arange(rows)
    inside = (np.minimum(ends, at + 1) - np.maximum(starts, at)).clip(0, 1)
    place = ((at + 0.5 - starts) / (ends - starts)).clip(0, 1)
    middles = (np.arange(PHASES)[:, None] + 0.5) / PHASES
    weights = inside * np.exp(-0.5 * ((place - middles) / _PHASE_SPREAD) ** 2)
    weights /= np.maximum(weights.sum(-1, keepdims=True), 1e-9)
    return np.asarray(weights * (1 - _TAPER * (2 * place - 1) ** 2), np.float32).reshape(-1, rows)


@dataclass(frozen=True, eq=False)
class WindowSpans:
    """These are S spans of a window of T frames, given by their (S * 3, T) `phase_weights`."""

    weights: np.ndarray

    def cosines(self, white: np.ndarray, vectors: np.ndarray) -> np.ndarray:
        """Give the (N, S, G) cosines of these spans of whitened windows with (G, width) vectors.

        For a few vectors, this is quicker than pooling each span, since it needs only the products
        of single frames.
        """
        count, rows, dim = white.shape
        frames = dot(white, vectors.reshape(-1, dim).T).reshape(count, rows, len(vectors), PHASES)
        by_vector = frames.transpose(0, 2, 3, 1).reshape(count, len(vectors), -1)
        products = dot(by_vector, self.weights.reshape(-1, PHASES * rows).T)
        squares = (white @ white.swapaxes(1, 2)).reshape(count, -1) @ self._pair_weights
        return np.asarray(products.swapaxes(1, 2) / np.sqrt(squares.clip(min=1e-9))[..., None])

    @cached_property
    def _pair_weights(self) -> np.ndarray:
        """Give the (T * T, S) weight of each product of two frames in a span's squared length."""
        weights = self.weights.reshape(-1, PHASES, self.weights.shape[1])
        return np.ascontiguousarray((weights.swapaxes(1, 2) @ weights).reshape(len(weights), -1).T)


@lru_cache(maxsize=128)
def _whole(frames: int) -> np.ndarray:
    return phase_weights(np.zeros(1), np.array([frames]), frames)


@lru_cache(maxsize=4)
def _around_centres(length: float) -> WindowSpans:
    """Give the stretches of every length at every centre, for every other frame of a window.

    A frame differs little from its neighbours, so its weight is shared between them. That halves
    the work of whitening, which is the most of it.
    """
    halves = LENGTHS * length / 2
    starts, ends = (CENTRES[:, None] - halves).ravel(), (CENTRES[:, None] + halves).ravel()
    shares = (1 - abs(np.arange(WINDOW)[:, None] - np.arange(0, WINDOW, 2)) / 2).clip(min=0)
    return WindowSpans(phase_weights(starts, ends, WINDOW) @ shares.astype(np.float32))


@dataclass(frozen=True, eq=False)
class PoolingSpace(Whitening):
    """A pooling space whitens frame features, and pools them into vectors of `width` numbers."""

    @property
    def width(self) -> int:
        return PHASES * int(self.matrix.shape[1])

    def directions(self, pooled: np.ndarray) -> np.ndarray:
        """Give the (N, dim) directions in which features become more like (N, width) vectors."""
        return unit(pooled.reshape(len(pooled), PHASES, -1).sum(1) @ self.matrix.T)

    def pool_sign(self, features: np.ndarray) -> np.ndarray:
        """Pool the (..., T, dim) features of one sign into (..., width)."""
        phases = _whole(features.shape[-2]) @ self.whiten(features)
        return unit(phases.reshape(*features.shape[:-2], self.width))

    def pool_spans(self, features: np.ndarray, centres: np.ndarray, length: float) -> np.ndarray:
        """Pool `length` frames around each of N ascending rows into (N, width).

        Only those rows of the (T, dim) features that the spans reach are read.
        """
        vectors, reach = [np.empty((0, self.width), np.float32)], int(length / 2) + 2
        for near in np.split(centres, np.flatnonzero(np.diff(centres // 128)) + 1):
            if len(near):
                first = max(int(near[0]) - reach, 0)
                white = self.whiten(features[first : int(near[-1]) + reach])
                phases = phase_weights(
                    near - first - length / 2, near - first + length / 2, len(white)
                )
                vectors.append(unit((phases @ white).reshape(len(near), self.width)))
        return np.concatenate(vectors)

    def pool_windows(self, windows: np.ndarray, length: float) -> np.ndarray:
        """Pool (N, 64, dim) windows into (N, centres, lengths, width), for a usual `length`."""
        phases = _around_centres(length).weights @ self.whiten(windows[:, ::2])
        return unit(phases.reshape(len(windows), len(CENTRES), len(LENGTHS), self.width))


@dataclass(frozen=True, eq=False)
class Prototypes:
    """Prototypes are the pooled forms of G signs, as (G, width) unit `vectors`.

    `log_lengths`, (G,), holds the logarithm of each sign's length relative to the usual length.
    """

    vectors: np.ndarray
    log_lengths: np.ndarray

    def by_length(self, stretches: np.ndarray) -> np.ndarray:
        """Give the (..., lengths, G) cosines with (..., lengths, width) stretches.

        A stretch loses a little for being of another length than the sign.
        """
        cosines = stretches.reshape(-1, stretches.shape[-1]) @ self.vectors.T
        cosines = cosines.reshape(*stretches.shape[:-1], len(self.vectors))
        cosines -= self.length_costs
        return np.asarray(cosines)

    def in_windows(self, space: PoolingSpace, windows: np.ndarray, length: float) -> np.ndarray:
        """Do as `by_length` does for `space.pool_windows`, but quicker for a few prototypes."""
        cosines = _around_centres(length).cosines(space.whiten(windows[:, ::2]), self.vectors)
        by_length = cosines.reshape(len(windows), len(CENTRES), len(LENGTHS), -1)
        return np.asarray(by_length - self.length_costs)

    @cached_property
    def length_costs(self) -> np.ndarray:
        """Give the (lengths, G) similarity that a stretch of each length loses for each sign."""
        return np.asarray(_LENGTH_COST * (np.log(LENGTHS)[:, None] - self.log_lengths) ** 2)

    def similarity(self, stretches: np.ndarray) -> np.ndarray:
        """Give the (..., G) similarity of each stretch to each sign, at its best length."""
        return np.asarray(self.by_length(stretches).max(-2))


def pool_occurrences(
    features: Features, space: PoolingSpace, signs: Sequence[Occurrence]
) -> np.ndarray:
    """Pool each of N occurrences, as (N, width). A vector is zero where nobody signs."""
    vectors, track_id = np.zeros((len(signs), space.width), np.float32), None
    for number, sign in sorted(enumerate(signs), key=lambda item: item[1].track.id):
        if sign.track.id != track_id:
            track_id, rows = sign.track.id, features(sign.track.id)
        at = feature_rows(sign.track, sign.span)
        if len(frames := rows[at.start : max(at.stop, at.start + 1)]):
            vectors[number] = space.pool_sign(frames)
    return vectors


def peak_mask(similarity: np.ndarray) -> np.ndarray:
    """Find the local maxima of (N, centres, ...) values, as a mask over the `INNER` centres."""
    highest = maximum_filter1d(similarity, 2 * _PEAK_RADIUS + 1, axis=1)
    return np.asarray((similarity >= highest)[:, INNER])
