"""This module aligns a query with any stretch of a target by dynamic time warping (DTW)."""

import numpy as np

STALL_COST = 0.1
"""This penalty keeps a query from collapsing onto the one frame that it resembles most."""

QUERY_FRAMES = 12
"""A query is subsampled to this many frames, so a path spans at most twice as many."""

_MIN_PATH_FRAMES = 8


def align(
    similarity: np.ndarray, counted: np.ndarray | None = None
) -> tuple[np.ndarray, np.ndarray]:
    """Find the best warping path that ends at each target frame.

    Returns each path's mean similarity and its first frame.

    `similarity` is (..., query frames, T) and both results are (..., T). Each query frame advances
    the target by 0, 1 or 2 frames. Where queries differ in length, the (..., query frames) mask
    `counted` says which frames each one has. The first always counts.

    >>> score, first = align(np.eye(5)[1:4])
    >>> int(score.argmax()), int(first[3]), float(score[3])
    (3, 1, 1.0)
    """
    # NumPy is quickest along the last axis, so the many alignments go there.
    rows = np.ascontiguousarray(np.moveaxis(similarity, (-2, -1), (0, 1)))
    counted = np.ones(len(rows), bool) if counted is None else counted
    total = rows[0]
    first = np.indices(total.shape, np.int32, sparse=True)[0] + np.zeros_like(total, np.int32)
    for row in range(1, len(rows)):
        best, origin = total - STALL_COST, first.copy()
        for advance in (1, 2):
            better = total[:-advance] > best[advance:]
            origin[advance:] += better * (first[:-advance] - origin[advance:])
            np.maximum(best[advance:], total[:-advance], out=best[advance:])
        best += rows[row]
        if not (counts := counted[..., row]).all():
            best, origin = np.where(counts, best, total), np.where(counts, origin, first)
        total, first = best, origin
    mean = total / counted.sum(-1, dtype=total.dtype)
    return np.moveaxis(mean, 0, -1), np.moveaxis(first, 0, -1)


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
    best = score.copy("K")
    for back in range(1, int(length.max(initial=0))):
        reach = np.where(length[..., back:] > back, score[..., back:], -1)
        np.maximum(best[..., :-back], reach, out=best[..., :-back])
    for ahead in range(1, int(pad.max(initial=0)) + 1):
        reach = np.where(pad[..., :-ahead] >= ahead, score[..., :-ahead], -1)
        np.maximum(best[..., ahead:], reach, out=best[..., ahead:])
    return best
