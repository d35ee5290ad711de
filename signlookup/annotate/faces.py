"""A few measures of the face, from MediaPipe's mesh."""

from pathlib import Path

import numpy as np

from signlookup import tracking
from signlookup.timeline import FPS
from signlookup.tracks import Track

LIPS, MOUTH_WIDTH, BROWS, EYES, PITCH, YAW = range(6)
MIRROR = np.array([1, 1, 1, 1, 1, -1], np.float32)

_UPPER_LIP = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415]
INNER_LIPS = [*_UPPER_LIP, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95]
_PIECE_FRAMES = 60 * FPS


def unseen_face(frames: int) -> np.ndarray:
    return np.full((frames, len(MIRROR)), np.nan, np.float32)


def read_face(path: Path, track: Track) -> np.ndarray:
    """(T, 6) for a track, a minute at a time: the mesh is 200 times the size of its measures."""
    starts = range(track.first_frame, track.end_frame, _PIECE_FRAMES)
    pieces = (track.cut(start, start + _PIECE_FRAMES) for start in starts)
    return np.concatenate([measure_face(tracking.face_landmarks(path, piece)) for piece in pieces])


def isoperimetric_ratio(outline: np.ndarray) -> np.ndarray:
    """4πa / p² of (..., corners, 2) polygons: 0 for closed lips and 1 for a circle.

    >>> round(float(isoperimetric_ratio(np.array([[0, 0], [0, 1], [1, 1], [1, 0]]))), 3)
    0.785
    """
    outline = outline - outline.mean(-2, keepdims=True)
    following = np.roll(outline, -1, axis=-2)
    area = (outline[..., 0] * following[..., 1] - outline[..., 1] * following[..., 0]).sum(-1) / 2
    perimeter = np.linalg.norm(following - outline, axis=-1).sum(-1)
    return 4 * np.pi * abs(area) / np.maximum(perimeter**2, 1e-12)


def measure_face(mesh: np.ndarray) -> np.ndarray:
    """(T, 468, 3) to (T, 6). Lengths are in eye spans, and angles in degrees down and to the
    signer's left."""

    def length(a: int, b: int) -> np.ndarray:
        return np.linalg.norm(mesh[:, a, :2] - mesh[:, b, :2], axis=-1)

    eye_span = np.maximum(length(33, 263), 1e-6)
    across, down = mesh[:, 454] - mesh[:, 234], mesh[:, 152] - mesh[:, 10]
    columns = [
        isoperimetric_ratio(mesh[:, INNER_LIPS, :2]),
        length(61, 291) / eye_span,
        (length(105, 133) + length(334, 362)) / 2 / eye_span,
        (length(159, 145) + length(386, 374)) / 2 / eye_span,
        np.degrees(np.arctan2(down[:, 2], down[:, 1])),
        np.degrees(np.arctan2(across[:, 2], across[:, 0])),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)
