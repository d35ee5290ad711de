"""Per-frame descriptions of a stretch, from which the trained models learn."""

import numpy as np
from scipy.signal import butter, filtfilt
from scipy.spatial.transform import Rotation

from signlookup.annotate.stretches import Stretch
from signlookup.core.landmarks import fill_gaps, hands_of
from signlookup.core.spans import FPS
from signlookup.core.tracks import (
    LEFT_HAND,
    LEFT_SHOULDER,
    LEFT_WRIST,
    NOSE,
    RIGHT_HAND,
    RIGHT_SHOULDER,
    RIGHT_WRIST,
)
from signlookup.models.encoder import MEASURES, hand_made, measure

VERSION = 1
"""Stored with each model. If these descriptions change, the old ones must stay for old models."""

WRISTS = [LEFT_WRIST, RIGHT_WRIST]
_EARS, _ELBOWS = [7, 8], [13, 14]
_NOSE_DEPTH = 0.65
"""How far the nose stands before the ears, in head widths."""

# Points, cut-off in Hz and order: slow joints are smoothed more than fast ones.
_FILTERS = ((slice(0, 13), 1, 2), (_ELBOWS, 6, 2), (WRISTS, 8, 3), (slice(33, 75), 6, 2))

# Joint pairs whose direction and length describe a posture.
_HAND_PAIRS = [(0, 9), (5, 17), (2, 4), (5, 8), (9, 12), (13, 16), (17, 20), (4, 8), (8, 12)]
_PAIRS = np.array(
    [
        pair
        for shoulder, elbow, hand in (
            (LEFT_SHOULDER, _ELBOWS[0], LEFT_HAND.start),
            (RIGHT_SHOULDER, _ELBOWS[1], RIGHT_HAND.start),
        )
        for pair in [
            *((hand + a, hand + b) for a, b in _HAND_PAIRS),
            *((shoulder, elbow), (elbow, hand), (shoulder, hand), (NOSE, hand + 8)),
        ]
    ]
    + [(LEFT_HAND.start + joint, RIGHT_HAND.start + joint) for joint in (0, 8)]
)
PAIR_COUNT = len(_PAIRS)
FINGER_PAIRS = (slice(0, 9), slice(13, 22))
ARM_PAIRS = np.r_[9:13, 22:28]


def smoothed(stretch: Stretch) -> np.ndarray:
    """(T, 75, 3) with no gaps, Butterworth-filtered. An unseen hand shrinks to its wrist."""
    points = stretch.points.copy()
    points[:, :33] = np.nan_to_num(fill_gaps(points[:, :33], len(points), ends=True))
    for hand, wrist in zip((LEFT_HAND, RIGHT_HAND), WRISTS, strict=True):
        at_wrist = points[:, [wrist]] * np.array([1, 1, 0], np.float32)
        points[:, hand] = np.where(np.isnan(points[:, hand]), at_wrist, points[:, hand])
    for joints, cutoff, order in _FILTERS:
        padding = min(len(points) - 1, 9)
        points[:, joints] = filtfilt(
            *butter(order, cutoff, fs=FPS), points[:, joints], axis=0, padlen=padding
        )
    return points


def joint_angles(stretch: Stretch) -> np.ndarray:
    """(T, pairs, 3): the cosine and sine of each pair of joints in the picture, and its length.

    A hand's own pairs fade out as it comes to rest.
    """
    points = smoothed(stretch)[..., :2]
    vectors = points[:, _PAIRS[:, 1]] - points[:, _PAIRS[:, 0]]
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    angles = np.concatenate([vectors / (lengths + 0.02), lengths], axis=-1)
    for side, fingers in enumerate(FINGER_PAIRS):
        angles[:, fingers] *= stretch.use[:, side, None, None] * np.array([1, 1, 4], np.float32)
    return angles


def wrists(stretch: Stretch) -> np.ndarray:
    """(T, 2, 2): from the hand model where it sees them, else from the body's."""
    of_hands = hands_of(stretch.points)[:, :, 0, :2]
    return np.where(np.isnan(of_hands), stretch.points[:, WRISTS, :2], of_hands)


def hand_measures(stretch: Stretch) -> np.ndarray:
    """(T, 2 * MEASURES): the description of both hands that search starts from."""
    return np.asarray(measure(*_hands(stretch))).reshape(-1, 2 * MEASURES)


def handshapes(stretch: Stretch) -> np.ndarray:
    """(T, 2, n): a unit vector for a hand in use, and zeros for one at rest."""
    return hand_made(*_hands(stretch))[0]


def head_angles(stretch: Stretch) -> np.ndarray:
    """(T, 2) rough degrees down and to the signer's left, from the nose against the ears."""
    nose, left, right = stretch.points[:, [NOSE, *_EARS], :2].transpose(1, 0, 2)
    width = np.linalg.norm(left - right, axis=-1, keepdims=True)
    return np.degrees(np.arctan2(nose - (left + right) / 2, _NOSE_DEPTH * width))[:, ::-1]


def non_manuals(stretch: Stretch) -> np.ndarray:
    """(T, n): the face and head, NaN where unseen."""
    return np.hstack([stretch.face, head_angles(stretch)])


def standardiser(rows: np.ndarray) -> np.ndarray:
    """(2, n): each column's mean and inverse deviation; zeros for one that tells nothing."""
    seen = np.ma.masked_invalid(rows)
    mean, deviation = seen.mean(0).filled(0), seen.std(0).filled(0)
    return np.stack([mean, (deviation > 1e-3) / np.maximum(deviation, 1e-3)], dtype=np.float32)


def standardised(rows: np.ndarray, by: np.ndarray) -> np.ndarray:
    """What is unseen becomes the average."""
    return np.nan_to_num((rows - by[0]) * by[1]).clip(-4, 4).astype(np.float32)


def distorted(stretch: Stretch, chance: np.random.Generator) -> Stretch:
    """The same signing by someone of another build, seen from a little aside."""
    matrix = np.eye(3) + chance.normal(0, 0.08, (3, 3))
    # Depth counts from each wrist, so only a hand's own points can be turned with it.
    points = stretch.points.copy()
    points[..., :2] = points[..., :2] @ matrix[:2, :2]
    for hand in (LEFT_HAND, RIGHT_HAND):
        wrist = stretch.points[:, hand][:, :1]
        turn = Rotation.from_rotvec(chance.normal(0, 0.15, 3)).as_matrix()
        place = points[:, hand][:, :1] + (*chance.normal(0, 0.05, 2), 0)
        points[:, hand] = place + (stretch.points[:, hand] - wrist) @ turn @ matrix
    return Stretch(points, stretch.face, stretch.spans)


def _hands(stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
    return np.nan_to_num(hands_of(stretch.points)), stretch.use


def shifted(values: np.ndarray, by: int) -> np.ndarray:
    """The rows `by` frames later, the end rows repeated.

    >>> shifted(np.arange(4), 1).tolist()
    [1, 2, 3, 3]
    """
    return values.take(np.arange(len(values)) + by, axis=0, mode="clip")


def velocity(values: np.ndarray) -> np.ndarray:
    """Change per frame."""
    return (shifted(values, 1) - shifted(values, -1)) / 2
