"""Cut unbroken signing into signs, given how much each frame looks like a boundary."""

from itertools import pairwise

import numpy as np

from signlookup.annotate.stretches import Labelled

SHORTEST, LONGEST = 4, 100
"""Frames that a sign may last."""


def cut(run: Labelled, evidence: np.ndarray, typical: float, spread: float) -> list[Labelled]:
    """The division of `run` with the most evidence at its cuts and the likeliest lengths.

    `evidence` is a log-odds for every frame of the stretch. Lengths are log-normal about `typical`
    frames, with `spread` as the deviation of their logarithm.

    >>> evidence = np.full(30, -3.0)
    >>> evidence[[12, 14]] = 2, 1
    >>> [span[:2] for span in cut(Labelled(0, 30), evidence, typical=15, spread=0.5)]
    [(0, 12), (12, 30)]
    """
    frames = run.end - run.first
    if frames < 2 * SHORTEST:
        return [run]
    lengths = np.arange(SHORTEST, LONGEST + 1)
    cost = np.log(lengths / typical) ** 2 / (2 * spread**2)
    gain = np.append(evidence[run.first : run.end], 0)
    best = np.full(frames + 1, -np.inf)
    best[0] = 0
    previous = np.zeros(frames + 1, int)
    for end in range(SHORTEST, frames + 1):
        starts = end - lengths[: end - SHORTEST + 1]
        scores = best[starts] - cost[: len(starts)]
        choice = scores.argmax()
        best[end], previous[end] = scores[choice] + gain[end], starts[choice]
    cuts = [frames]
    while cuts[-1]:
        cuts.append(int(previous[cuts[-1]]))
    return [Labelled(run.first + first, run.first + end) for first, end in pairwise(reversed(cuts))]
