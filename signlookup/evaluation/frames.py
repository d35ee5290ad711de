"""Metrics over (T,) arrays with a label for each frame. False, 0 and "" mean no sign.

`region` is a (T,) mask of the frames to score.
"""

import numpy as np
from numpy.typing import ArrayLike

from signlookup.evaluation.counts import Counts, Ratio


def _scored(
    reference: ArrayLike, hypothesis: ArrayLike, region: np.ndarray | None
) -> tuple[np.ndarray, np.ndarray]:
    wanted, proposed = np.asarray(reference), np.asarray(hypothesis)
    if wanted.shape != proposed.shape:
        raise ValueError(f"{len(wanted)} reference frames but {len(proposed)} proposed")
    return (wanted, proposed) if region is None else (wanted[region], proposed[region])


def frame_accuracy(
    reference: ArrayLike, hypothesis: ArrayLike, region: np.ndarray | None = None
) -> Ratio:
    wanted, proposed = _scored(reference, hypothesis, region)
    return Ratio(int(np.count_nonzero(wanted == proposed)), len(wanted))


def frame_counts(
    reference: ArrayLike, hypothesis: ArrayLike, region: np.ndarray | None = None
) -> Counts:
    """For precision, recall and F1 over the frames that hold a sign."""
    wanted, proposed = _scored(reference, hypothesis, region)
    right = int(np.count_nonzero(wanted[wanted == proposed]))
    return Counts(right, int(np.count_nonzero(proposed)), right, int(np.count_nonzero(wanted)))


def runs(labels: ArrayLike) -> list[tuple[int, int, object]]:
    """Each stretch of one label as a unit.

    >>> runs([0, 2, 2, 1, 0])
    [(1, 3, 2), (3, 4, 1)]
    """
    frames = np.asarray(labels)
    if not len(frames):
        return []
    edges = [0, *(np.flatnonzero(frames[1:] != frames[:-1]) + 1).tolist(), len(frames)]
    units = zip(edges[:-1], edges[1:], frames[edges[:-1]].tolist(), strict=True)
    return [unit for unit in units if unit[2]]
