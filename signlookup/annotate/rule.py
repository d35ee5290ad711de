"""Sign segments with no training, from wrist speed and handshape."""

import numpy as np
from scipy.ndimage import gaussian_filter1d, minimum_filter1d, uniform_filter1d
from scipy.signal import wiener

from signlookup.annotate.cutting import SHORTEST, cut
from signlookup.annotate.descriptors import handshapes, shifted, velocity, wrists
from signlookup.annotate.stretches import Labelled, Stretch, spans_of
from signlookup.timeline import FPS

_TYPICAL, _SPREAD = 15, 0.5
_LIFT_FRAMES = 7
_TRACKING_NOISE = 0.02
"""Shoulder widths a frame by which a still wrist seems to move."""


def wrist_speed(stretch: Stretch) -> np.ndarray:
    """(T,) of both wrists together, Wiener-filtered. A hand at rest counts for little."""
    speed = np.nan_to_num(np.linalg.norm(velocity(wrists(stretch)), axis=-1))
    total = (speed * np.maximum(stretch.use, 0.3)).sum(1)
    # The filter divides by the local variance, which is zero while nobody is in the picture.
    with np.errstate(divide="ignore", invalid="ignore"):
        return gaussian_filter1d(np.nan_to_num(wiener(total, 5, _TRACKING_NOISE**2)), 0.8)


def handshape_change(stretch: Stretch) -> np.ndarray:
    """(T,): how far the handshapes just after each frame are from those just before."""
    shapes = uniform_filter1d(handshapes(stretch), 5, axis=0)
    return np.linalg.norm(shifted(shapes, 3) - shifted(shapes, -3), axis=-1).mean(1)


def boundary_evidence(stretch: Stretch) -> np.ndarray:
    """(T, 2): speed and change of handshape, as logarithms against the second around them."""
    both = np.log([wrist_speed(stretch) + _TRACKING_NOISE, handshape_change(stretch) + 0.1]).T
    return both - uniform_filter1d(both, FPS, axis=0)


def segment_by_rule(stretch: Stretch) -> list[Labelled]:
    """A sign starts where the wrists are fastest, unless the handshape stays as it was: then the
    movement is a repetition within one sign."""
    evidence = boundary_evidence(stretch) @ (0.5, 2.0) - 0.3
    # Raising and lowering the hands is fast and changes their shape, yet is no sign of its own.
    evidence[~minimum_filter1d(stretch.active, 2 * _LIFT_FRAMES + 1)] -= 3
    signing = spans_of(stretch.active, shortest=SHORTEST)
    return [span for run in signing for span in cut(run, evidence, _TYPICAL, _SPREAD)]
