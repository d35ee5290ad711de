"""A sign that is shown again at once, with no rest to tell where the first showing ends."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from signlookup.features.postures import Postures, Rows

_SHORTEST, _MOST_ROWS, _SAMPLES = 6, 80, 12
_PAUSE, _LONGEST_GAP = 10, 30
SLOWER = 1.35
_ALIKE = 0.56
"""The most by which two showings differ in step, as a share of what they do out of step."""
_JUMP = 0.08


def first_showing(postures: Postures) -> Rows:
    """The rows of one showing, at natural speed; all of them if the sign is shown once.

    Many signs repeat their movement, so likeness is not enough. The other showing must also be
    slowed down, or follow a cut or a pause.
    """
    stride = len(postures) // _MOST_ROWS + 1
    thinned = postures[::stride]
    count, shortest = len(thinned), max(_SHORTEST // stride, 3)
    ends, starts = np.triu_indices(count - shortest + 1)
    lengths = count - starts
    possible = (ends >= shortest) & (lengths > ends / 4.5) & (lengths < 4.5 * ends)
    possible &= starts - ends <= _LONGEST_GAP // stride
    ends, starts, lengths = ends[possible], starts[possible], lengths[possible]
    if not len(ends):
        return 0, len(postures)
    among, share = thinned.among(), np.linspace(0, 1, _SAMPLES)
    one = np.outer(ends - 1, share).round().astype(int)
    other = starts[:, None] + np.outer(lengths - 1, share).round().astype(int)
    near = (minimum_filter1d(among, 3, axis=1) + among) / 2
    unlike = near[one, other].mean(1)
    chance = among[one[:, :, None], other[:, None]].mean((1, 2))
    cost = (unlike + 0.005) / (chance + 0.005) + 0.5 * (starts - ends) / count
    best = int(cost.argmin())
    end, start, ratio = int(ends[best]), int(starts[best]), lengths[best] / ends[best]
    steps = thinned.steps()
    join = steps[max(end - 2, 0) : start + 1].max()
    usual = np.percentile(np.r_[steps[: end - 2], steps[start + 1 :]], 75)
    paused = postures.still(_PAUSE, _JUMP / 2)[end * stride - 1 : start * stride + 1].all(1).any()
    edited = ratio > SLOWER or join > max(_JUMP, 1.7 * usual) or paused
    if cost[best] > _ALIKE or not edited:
        return 0, len(postures)
    return (start * stride, len(postures)) if ratio < 1 / SLOWER else (0, end * stride)
