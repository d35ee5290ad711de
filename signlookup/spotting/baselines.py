"""Scorers that need no training. Each gives (N, T) scores for (N, T, dim) windows."""

import numpy as np
from scipy.ndimage import maximum_filter1d, uniform_filter1d

from signlookup.features.protocol import Example
from signlookup.spotting import dtw

_POOL = 11


def similarities(frames: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """(views, N, query frames, T) from (views, query frames, dim) and (N, T, dim)."""
    flat = frames.reshape(-1, frames.shape[-1]) @ windows.reshape(-1, windows.shape[-1]).T
    return flat.reshape(*frames.shape[:2], *windows.shape[:2]).transpose(0, 2, 1, 3)


def dtw_curves(example: Example, windows: np.ndarray) -> np.ndarray:
    """The best warping path through each frame, of the query or its mirror."""
    frames = dtw.thin(example.frames, min(example.frames.shape[1], dtw.QUERY_FRAMES))
    return np.asarray(dtw.cover(*dtw.align(similarities(frames, windows))).max(0))


def cosine_curves(example: Example, windows: np.ndarray) -> np.ndarray:
    """The best cosine between the query's mean and the mean of a half second around each frame."""
    mean = example.frames.mean(1)
    mean /= np.maximum(np.linalg.norm(mean, axis=-1, keepdims=True), 1e-6)
    pooled = uniform_filter1d(windows, _POOL, axis=1, mode="constant")
    # The floor keeps a lone frame beside a rest from counting as much as a whole sign.
    cosine = (pooled @ mean.T).max(-1) / np.maximum(np.linalg.norm(pooled, axis=-1), 0.6)
    return np.asarray(maximum_filter1d(cosine, _POOL, axis=1))
