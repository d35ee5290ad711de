"""This module aligns a query with any stretch of a target by dynamic time warping (DTW)."""

import numpy as np

STALL_COST = 0.1
"""This penalty keeps a query from collapsing onto the one frame that it resembles most."""

QUERY_FRAMES = 12
"""A query is subsampled to this many frames, so a path spans at most twice as many."""

_MIN_PATH_FRAMES = 8


def align(similarity: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Find the best warping path that ends at each target frame.

    Returns each path's mean similarity and its first frame.

    `similarity` is (..., query frames, T) and both results are (..., T). Each query frame advances
    the target by 0, 1 or 2 frames.

    >>> score, first = align(np.eye(5)[1:4])
    >>> int(score.argmax()), int(first[3]), float(score[3])
    (3, 1, 1.0)
    """
    total = similarity[..., 0, :].copy()
    first = np.broadcast_to(np.arange(total.shape[-1], dtype=np.int32), total.shape)
    for row in range(1, similarity.shape[-2]):
        best, origin = total - STALL_COST, first.copy()
        for advance in (1, 2):
            better = total[..., :-advance] > best[..., advance:]
            np.copyto(origin[..., advance:], first[..., :-advance], where=better)
            np.maximum(best[..., advance:], total[..., :-advance], out=best[..., advance:])
        total, first = best + similarity[..., row, :], origin
    return total / similarity.shape[-2], first


def subsample(frames: np.ndarray, count: int) -> np.ndarray:
    """Subsample (..., T, dim) frames to `count` evenly spaced ones."""
    return frames[..., np.linspace(0, frames.shape[-2] - 1, count).round().astype(int), :]


def frame_scores(score: np.ndarray, first: np.ndarray) -> np.ndarray:
    """Give each frame the best score of the paths from `align` that pass through it.

    A path shorter than a brief sign is widened to one, evenly on both sides.
    """
    length = np.arange(1, score.shape[-1] + 1, dtype=np.int32) - first
    pad = np.maximum(_MIN_PATH_FRAMES - length, 0) // 2
    length += pad
    best = score.copy()
    for back in range(1, int(length.max(initial=0))):
        reach = np.where(length[..., back:] > back, score[..., back:], -1)
        np.maximum(best[..., :-back], reach, out=best[..., :-back])
    for ahead in range(1, int(pad.max(initial=0)) + 1):
        reach = np.where(pad[..., :-ahead] >= ahead, score[..., :-ahead], -1)
        np.maximum(best[..., ahead:], reach, out=best[..., ahead:])
    return best
