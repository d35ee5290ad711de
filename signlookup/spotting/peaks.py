"""From a score for each frame to spots that do not overlap."""

from dataclasses import dataclass

import numpy as np

SILENT = -1.0
"""The score of a frame at which nobody signs, below any real one."""

_SHORTEST, _REACH = 3, 40


@dataclass(frozen=True)
class Spot:
    """Rows `start` up to `end` of a track's features."""

    start: int
    end: int
    score: float


def find_spots(curve: np.ndarray, extent: float, limit: int | None = None) -> list[Spot]:
    """Each peak with the frames around it that reach `extent` of its height, best first.

    A peak that does not dip that far before a better one is part of the better one.

    >>> find_spots(np.array([0, 0.5, 0.8, 0.6, 0.1, 0.3, 0.3, 0.3, 0]), 0.5)
    [Spot(start=1, end=4, score=0.8), Spot(start=5, end=8, score=0.3)]
    """
    padded = np.concatenate([[SILENT], curve, [SILENT]])
    peaks = np.flatnonzero((curve > padded[:-2]) & (curve >= padded[2:]) & (curve > 0))
    scores = padded.tolist()
    taken = np.zeros(len(padded), bool)
    spots: list[Spot] = []
    for peak in (peaks[np.argsort(-curve[peaks], kind="stable")] + 1).tolist():
        if taken[peak]:
            continue
        floor, start, end = scores[peak] * extent, peak, peak + 1
        while scores[start - 1] >= floor and peak - start < _REACH and not taken[start - 1]:
            start -= 1
        while scores[end] >= floor and end - peak < _REACH and not taken[end]:
            end += 1
        shoulder = any(taken[side] and scores[side] >= floor for side in (start - 1, end))
        taken[start:end] = True
        if end - start >= _SHORTEST and not shoulder:
            spots.append(Spot(start - 1, end - 1, scores[peak]))
            if len(spots) == limit:
                break
    return spots
