"""This module centres and whitens features, so that no few directions decide every cosine."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np

_DIRECTIONS, _FEWEST_FRAMES = 256, 32
_SHRINKAGE, _SHRINKAGE_FRAMES = 0.05, 400
"""This share of the mean variance is added to each, so that whitening does not magnify noise.

The share grows as the frames get fewer, and is about 1 for `_SHRINKAGE_FRAMES`.
"""
_BACKGROUND_FRAMES = 256
_CHUNK = 8192


def has_signing(features: np.ndarray) -> np.ndarray:
    """Tell which of some (..., dim) float32 features are not zero. This is quicker than `any`."""
    return np.asarray(np.vecdot(features, features) != 0)


@dataclass(frozen=True, eq=False)
class Whitening:
    """A whitening subtracts a (dim,) `mean`, and multiplies by a (dim, directions) `matrix`."""

    mean: np.ndarray
    matrix: np.ndarray

    @classmethod
    def fit(cls, frames: np.ndarray) -> Self:
        """Fit the whitening to (T, dim) features. With hardly any signing, it is the identity."""
        dim, frames = frames.shape[1], frames[frames.any(1)].astype(np.float32)
        if len(frames) < _FEWEST_FRAMES:
            return cls.identity(dim)
        sizes, directions = np.linalg.eigh(np.cov(frames.T))
        added = sizes.mean() * (_SHRINKAGE + _SHRINKAGE_FRAMES / len(frames))
        matrix = directions / np.sqrt(np.maximum(sizes + added, 1e-9))
        return cls(frames.mean(0), np.array(matrix[:, ::-1][:, :_DIRECTIONS], np.float32))

    @classmethod
    def identity(cls, dim: int) -> Self:
        """Make a whitening that leaves features as they are."""
        return cls(np.zeros(dim, np.float32), np.eye(dim, dtype=np.float32))

    def whiten(self, features: np.ndarray) -> np.ndarray:
        """Whiten (..., dim) features. Frames in which nobody signs remain zero."""
        rows = features.reshape(-1, features.shape[-1]).astype(np.float32, copy=False)
        white = rows @ self.matrix
        white -= self.mean @ self.matrix
        white[~has_signing(rows)] = 0
        return np.asarray(white.reshape(*features.shape[:-1], self.matrix.shape[1]))


@dataclass(frozen=True, eq=False)
class Normaliser:
    """A normaliser turns an extractor's raw features into those that an index searches.

    It holds a `whitening`, and a `background` of (frames, dim) normalised features from all over
    the corpus, against which the Transformer measures similarities.
    """

    whitening: Whitening
    background: np.ndarray

    @classmethod
    def fit(cls, frames: np.ndarray, *, whiten: bool = True) -> Self:
        """Fit a normaliser to an even sample of a corpus's (T, dim) raw features."""
        whitening = Whitening.fit(frames) if whiten else Whitening.identity(frames.shape[1])
        signing = np.flatnonzero(frames.any(1))
        picks = np.linspace(0, len(signing) - 1, min(len(signing), _BACKGROUND_FRAMES)).astype(int)
        background = cls(whitening, frames[:0]).normalise(frames[signing[picks]])
        return cls(whitening, background.astype(np.float32))

    @classmethod
    def from_arrays(cls, mean: np.ndarray, matrix: np.ndarray, background: np.ndarray) -> Self:
        """Make a normaliser from what `arrays` gave."""
        return cls(Whitening(mean, matrix), background)

    @property
    def arrays(self) -> dict[str, np.ndarray]:
        """Give the arrays to store, by name."""
        return {**vars(self.whitening), "background": self.background}

    @property
    def dim(self) -> int:
        return int(self.whitening.matrix.shape[1])

    @cached_property
    def key(self) -> str:
        """Hash the arrays."""
        return hashlib.sha256(b"".join(a.tobytes() for a in self.arrays.values())).hexdigest()[:32]

    def normalise(self, raw: np.ndarray) -> np.ndarray:
        """Whiten (..., T, raw dim) features, and scale each row that is not zero to unit length."""
        features = np.empty((*raw.shape[:-1], self.dim), np.float16)
        for first in range(0, raw.shape[-2], _CHUNK):
            white = self.whitening.whiten(raw[..., first : first + _CHUNK, :])
            lengths = np.linalg.norm(white, axis=-1, keepdims=True)
            features[..., first : first + _CHUNK, :] = white / lengths.clip(min=1e-9)
        return features
