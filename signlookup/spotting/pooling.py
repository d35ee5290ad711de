"""A stretch of signing as one unit vector, so that any number of tokens can be averaged.

The vector joins the sums of the stretch's three thirds, whitened on the corpus itself.
"""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from scipy.ndimage import maximum_filter1d

from signlookup.models.layers import unit
from signlookup.spotting.windows import MARGIN, STRIDE, WINDOW

PHASES, _DIRECTIONS = 3, 128
LENGTHS = np.array([0.6, 1.0, 1.6])
"""Times the usual length of a sign."""
_LENGTH_COST = 0.05

STEP, _BESIDE = 2, 3
CENTRES = np.arange(MARGIN - STEP * _BESIDE, MARGIN + STRIDE + STEP * _BESIDE, STEP)
"""The rows of a window about which stretches are taken."""
OWN = slice(_BESIDE, -_BESIDE)
"""The centres that a window answers for. The rest show whether those are peaks."""


def _thirds(starts: np.ndarray, ends: np.ndarray, rows: int) -> np.ndarray:
    """(N * 3, rows): how much of each row lies in each third of each span."""
    edges, at = np.linspace(starts, ends, PHASES + 1, axis=1)[..., None], np.arange(rows)
    shares = np.minimum(edges[:, 1:], at + 1) - np.maximum(edges[:, :-1], at)
    return np.asarray(shares.clip(0, 1).reshape(-1, rows), np.float32)


@lru_cache(maxsize=4)
def _around_centres(usual: float) -> np.ndarray:
    halves = LENGTHS * usual / 2
    return _thirds((CENTRES[:, None] - halves).ravel(), (CENTRES[:, None] + halves).ravel(), WINDOW)


@dataclass(frozen=True, eq=False)
class Space:
    """`matrix` is (dim, directions)."""

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, frames: np.ndarray) -> "Space":
        """From (T, dim) features. With next to no signing among them, it changes nothing."""
        dim, frames = frames.shape[1], frames[frames.any(1)].astype(np.float32)
        if len(frames) < STRIDE:
            return cls(np.zeros(dim, np.float32), np.eye(dim, dtype=np.float32))
        sizes, directions = np.linalg.eigh(np.cov(frames.T))
        matrix = directions / np.sqrt(np.maximum(sizes + sizes.mean() / 2, 1e-9))
        return cls(frames.mean(0), np.array(matrix[:, ::-1][:, :_DIRECTIONS], np.float32))

    @property
    def width(self) -> int:
        return PHASES * int(self.matrix.shape[1])

    def white(self, features: np.ndarray) -> np.ndarray:
        rows = features.reshape(-1, features.shape[-1]).astype(np.float32, copy=False)
        white = (rows @ self.matrix - self.mean @ self.matrix) * rows.any(1, keepdims=True)
        return np.asarray(white.reshape(*features.shape[:-1], self.matrix.shape[1]))

    def whole(self, features: np.ndarray) -> np.ndarray:
        """(..., width) for (..., T, dim) features of one sign."""
        frames = features.shape[-2]
        thirds = _thirds(np.zeros(1), np.array([frames]), frames) @ self.white(features)
        return unit(thirds.reshape(*features.shape[:-2], self.width))

    def spans(self, features: np.ndarray, centres: np.ndarray, length: float) -> np.ndarray:
        """(N, width) about ascending rows of (T, dim) features. Only what they reach is read."""
        vectors, reach = [np.empty((0, self.width), np.float32)], int(length / 2) + 2
        for near in np.split(centres, np.flatnonzero(np.diff(centres // 128)) + 1):
            if len(near):
                first = max(int(near[0]) - reach, 0)
                white = self.white(features[first : int(near[-1]) + reach])
                thirds = _thirds(near - first - length / 2, near - first + length / 2, len(white))
                vectors.append(unit((thirds @ white).reshape(len(near), self.width)))
        return np.concatenate(vectors)

    def stretches(self, windows: np.ndarray, usual: float) -> np.ndarray:
        """(N, centres, lengths, width) for (N, 64, dim) windows."""
        thirds = _around_centres(usual) @ self.white(windows)
        return unit(thirds.reshape(len(windows), len(CENTRES), len(LENGTHS), self.width))


@dataclass(frozen=True, eq=False)
class Signs:
    """(G, width) unit `vectors`, and (G,) logarithms of their lengths against the usual."""

    vectors: np.ndarray
    log_lengths: np.ndarray

    def by_length(self, stretches: np.ndarray) -> np.ndarray:
        """(..., lengths, G) cosines for (..., lengths, width), less a little for a wrong length."""
        cosines = stretches.reshape(-1, stretches.shape[-1]) @ self.vectors.T
        cosines = cosines.reshape(*stretches.shape[:-1], len(self.vectors))
        cosines -= _LENGTH_COST * (np.log(LENGTHS)[:, None] - self.log_lengths) ** 2
        return np.asarray(cosines)

    def likeness(self, stretches: np.ndarray) -> np.ndarray:
        """(..., G), each at its best length."""
        return np.asarray(self.by_length(stretches).max(-2))


def peaks(likeness: np.ndarray) -> np.ndarray:
    """Of (N, centres, ...) values, a mask over each window's own centres."""
    return np.asarray((likeness >= maximum_filter1d(likeness, 2 * _BESIDE + 1, axis=1))[:, OWN])
