"""Landmarks as a stick figure, for where there is no picture."""

from collections.abc import Sequence
from itertools import pairwise

import numpy as np
from PIL import Image, ImageDraw

from signlookup.formats.pose_writing import BODY_LINES, HAND_LINES
from signlookup.tracks import LEFT_HAND, RIGHT_HAND

BACKGROUND = "#161b22"
_STROKES: list[tuple[str, Sequence[Sequence[int]]]] = [
    ("#8a94a3", BODY_LINES),
    ("#f2b35e", [[LEFT_HAND.start + point for point in finger] for finger in HAND_LINES]),
    ("#6fd3c7", [[RIGHT_HAND.start + point for point in finger] for finger in HAND_LINES]),
]


def draw_figure(image: Image.Image, points: np.ndarray, width: int) -> None:
    """`points` is (75, 2), in pixels."""
    pen, size = ImageDraw.Draw(image), max(image.size)
    for colour, strokes in _STROKES:
        for stroke in strokes:
            for ends in pairwise(points[list(stroke)]):
                if np.isfinite(ends).all():
                    pen.line(np.clip(ends, -size, 2 * size).ravel().tolist(), colour, width)
