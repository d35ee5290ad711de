"""Drawn signs as people record them. Landmarks are in shoulder widths until `filmed`."""

from functools import cache

import numpy as np

from signlookup.core.landmarks import normalise
from signlookup.core.spans import to_frame
from signlookup.core.tracks import LEFT_HAND, LEFT_WRIST, RIGHT_HAND
from signlookup.demo import DICTIONARY_SIGNER
from signlookup.demo.performance import perform

RESTS = {"belly": (0.06, 0.72), "chest": (0.06, 0.35), "desk": (0.45, 0.85), "lap": (0.1, 1.35)}
"""How far to the side of the body's middle each hand is, and how far below the shoulders."""


@cache
def sign(gloss):
    points, [timed] = perform([gloss], DICTIONARY_SIGNER)
    return normalise(points)[to_frame(timed.start) : to_frame(timed.end) + 1]


def rest(place, frames=25):
    posture = normalise(perform(["SUN"], DICTIONARY_SIGNER)[0])[0]
    x, y = RESTS[place]
    for side, (hand, across) in enumerate(((LEFT_HAND, x), (RIGHT_HAND, -x))):
        shift = np.array([across, y]) - posture[hand, :2].mean(0)
        posture[hand, :2] += shift
        posture[LEFT_WRIST + side : 23 : 2, :2] += shift
    return held(posture, frames)


def held(posture, frames):
    return np.repeat(posture[None], frames, axis=0)


def nobody(frames):
    return np.full((frames, 75, 3), np.nan)


def with_left_hand_on(place, points):
    points = points.copy()
    for part in (LEFT_HAND, slice(LEFT_WRIST, 23, 2)):
        points[:, part] = rest(place, 1)[:, part]
    return points


def filmed(*parts, move=0):
    """The parts in picture heights with a tracker's jitter, and the rows of each.

    The hands take `move` frames from one part to the next; with none, a cut joins them.
    """
    joined, rows = [parts[0]], [(0, len(parts[0]))]
    share = (1 - np.cos(np.linspace(0, np.pi, move + 2)[1:-1, None, None])) / 2
    for part in parts[1:]:
        joined += [joined[-1][-1] * (1 - share) + part[0] * share, part]
        rows.append((rows[-1][1] + move, rows[-1][1] + move + len(part)))
    points = np.concatenate(joined)
    points = points + np.random.default_rng(0).normal(0, 0.006, points.shape)
    return (points * 0.3 + [0.6, 0.4, 0]).astype(np.float32), rows
