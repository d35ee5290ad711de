"""This module writes landmarks as a `.pose` file, and draws them as a stick figure."""

from collections.abc import Sequence
from itertools import pairwise
from pathlib import Path

import numpy as np
from PIL import Image, ImageDraw

from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND, RIGHT_HAND
from signlookup.tracking.pose_files import BODY_NAMES
from signlookup_index.files import atomic_write

_HAND_NAMES = [
    "WRIST",
    *(f"THUMB_{joint}" for joint in ("CMC", "MCP", "IP", "TIP")),
    *(
        f"{finger}_{joint}"
        for finger in ("INDEX_FINGER", "MIDDLE_FINGER", "RING_FINGER", "PINKY")
        for joint in ("MCP", "PIP", "DIP", "TIP")
    ),
]
_BODY_LINES = [(15, 13, 11, 12, 14, 16), (11, 23, 24, 12), (8, 5, 0, 2, 7), (9, 10)]
_HAND_LINES = [(0, *range(first, first + 4)) for first in range(1, 21, 4)]
BACKGROUND = "#161b22"
_STROKES: list[tuple[str, Sequence[Sequence[int]]]] = [
    ("#8a94a3", _BODY_LINES),
    ("#f2b35e", [[LEFT_HAND.start + point for point in finger] for finger in _HAND_LINES]),
    ("#6fd3c7", [[RIGHT_HAND.start + point for point in finger] for finger in _HAND_LINES]),
]


def write_pose(path: Path, points: np.ndarray, width: int, height: int) -> None:
    """Write (frames, 75, 3) landmarks, as in a `Track`, from a picture of this size.

    Points that were not seen are masked.
    """
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderComponent, PoseHeaderDimensions

    parts = [
        ("POSE", BODY_NAMES, _BODY_LINES, (255, 0, 0)),
        ("LEFT_HAND", _HAND_NAMES, _HAND_LINES, (0, 160, 0)),
        ("RIGHT_HAND", _HAND_NAMES, _HAND_LINES, (0, 0, 255)),
    ]
    components = []
    for part, names, lines, colour in parts:
        limbs = [limb for line in lines for limb in pairwise(line)]
        components.append(PoseHeaderComponent(f"{part}_LANDMARKS", names, limbs, [colour], "XYZC"))
    # pose-format keeps x and y in pixels but leaves z as MediaPipe gives it, in picture widths.
    data = np.nan_to_num(points * np.array([height, height, height / width], np.float32))
    seen = np.isfinite(points).all(axis=-1).astype(np.float32)
    header = PoseHeader(0.2, PoseHeaderDimensions(width, height), components)
    with atomic_write(path) as file:
        Pose(header, NumPyPoseBody(FPS, data[:, None], seen[:, None])).write(file)


def draw_figure(image: Image.Image, points: np.ndarray, width: int) -> None:
    """Draw a stick figure from (75, 2) points in pixels, with lines of this `width`."""
    pen, size = ImageDraw.Draw(image), max(image.size)
    for colour, strokes in _STROKES:
        for stroke in strokes:
            for ends in pairwise(points[list(stroke)]):
                if np.isfinite(ends).all():
                    pen.line(np.clip(ends, -size, 2 * size).ravel().tolist(), colour, width)
