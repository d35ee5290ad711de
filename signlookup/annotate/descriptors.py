"""This module computes the per-frame features of a stretch, from which the annotators learn."""

import numpy as np
from scipy.signal import butter, filtfilt
from scipy.spatial.transform import Rotation

from signlookup.annotate.stretches import Stretch
from signlookup.core.landmarks import fill_gaps, hands_of
from signlookup.core.spans import FPS
from signlookup.core.tracks import (
    LEFT_ELBOW,
    LEFT_HAND,
    LEFT_SHOULDER,
    LEFT_WRIST,
    NOSE,
    RIGHT_ELBOW,
    RIGHT_HAND,
    RIGHT_SHOULDER,
    RIGHT_WRIST,
)
from signlookup.models.encoder import MEASURES, handcrafted_features, measure

VERSION = 1
"""Each model stores this. If the features change, the old ones must be kept for old models."""

_WRISTS = [LEFT_WRIST, RIGHT_WRIST]
_EARS, _ELBOWS = [7, 8], [LEFT_ELBOW, RIGHT_ELBOW]
_NOSE_DEPTH = 0.65
"""The nose stands this many head widths in front of the ears."""

# Points, cut-off in Hz and order: slow joints are smoothed more than fast ones.
_FILTERS = ((slice(0, 13), 1, 2), (_ELBOWS, 6, 2), (_WRISTS, 8, 3), (slice(33, 75), 6, 2))

# Joint pairs whose direction and length describe a posture.
_HAND_PAIRS = [(0, 9), (5, 17), (2, 4), (5, 8), (9, 12), (13, 16), (17, 20), (4, 8), (8, 12)]
_PAIRS = np.array(
    [
        pair
        for shoulder, elbow, hand in (
            (LEFT_SHOULDER, LEFT_ELBOW, LEFT_HAND.start),
            (RIGHT_SHOULDER, RIGHT_ELBOW, RIGHT_HAND.start),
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


def _smoothed(stretch: Stretch) -> np.ndarray:
    """Fill and Butterworth-filter the (T, 75, 3) landmarks. An unseen hand shrinks to its wrist."""
    points = stretch.points.copy()
    points[:, :33] = np.nan_to_num(fill_gaps(points[:, :33], len(points), ends=True))
    for hand, wrist in zip((LEFT_HAND, RIGHT_HAND), _WRISTS, strict=True):
        at_wrist = points[:, [wrist]] * np.array([1, 1, 0], np.float32)
        points[:, hand] = np.where(np.isnan(points[:, hand]), at_wrist, points[:, hand])
    for joints, cutoff, order in _FILTERS:
        padding = min(len(points) - 1, 9)
        points[:, joints] = filtfilt(
            *butter(order, cutoff, fs=FPS), points[:, joints], axis=0, padlen=padding
        )
    return points


def joint_angles(stretch: Stretch) -> np.ndarray:
    """Give the cosine, sine and length in the picture of each pair of joints, as (T, pairs, 3).

    A hand's own pairs fade out as it comes to rest.
    """
    points = _smoothed(stretch)[..., :2]
    vectors = points[:, _PAIRS[:, 1]] - points[:, _PAIRS[:, 0]]
    lengths = np.linalg.norm(vectors, axis=-1, keepdims=True)
    angles = np.concatenate([vectors / (lengths + 0.02), lengths], axis=-1)
    for side, fingers in enumerate(FINGER_PAIRS):
        angles[:, fingers] *= stretch.use[:, side, None, None] * np.array([1, 1, 4], np.float32)
    return angles


def wrists(stretch: Stretch) -> np.ndarray:
    """Give the (T, 2, 2) wrists, from the hand model where it sees them and else from the body."""
    of_hands = hands_of(stretch.points)[:, :, 0, :2]
    return np.where(np.isnan(of_hands), stretch.points[:, _WRISTS, :2], of_hands)


def hand_measures(stretch: Stretch) -> np.ndarray:
    """Give the (T, 2 * MEASURES) measurements of both hands that search starts from."""
    return np.asarray(measure(*_hands(stretch))).reshape(-1, 2 * MEASURES)


def handshapes(stretch: Stretch) -> np.ndarray:
    """Describe the handshapes as (T, 2, n): a unit vector for a hand in use, and zeros at rest."""
    return handcrafted_features(*_hands(stretch))[0]


def head_angles(stretch: Stretch) -> np.ndarray:
    """Estimate (T, 2) degrees down and to the signer's left, from the nose against the ears."""
    nose, left, right = stretch.points[:, [NOSE, *_EARS], :2].transpose(1, 0, 2)
    width = np.linalg.norm(left - right, axis=-1, keepdims=True)
    return np.degrees(np.arctan2(nose - (left + right) / 2, _NOSE_DEPTH * width))[:, ::-1]


def non_manuals(stretch: Stretch) -> np.ndarray:
    """Give the (T, n) measures of the face and head, with NaN where unseen."""
    return np.hstack([stretch.face, head_angles(stretch)])


def fit_scaling(rows: np.ndarray) -> np.ndarray:
    """Find each column's mean and inverse deviation, as (2, n). A constant one is scaled by 0."""
    seen = np.ma.masked_invalid(rows)
    mean, deviation = seen.mean(0).filled(0), seen.std(0).filled(0)
    return np.stack([mean, (deviation > 1e-3) / np.maximum(deviation, 1e-3)], dtype=np.float32)


def standardised(rows: np.ndarray, by: np.ndarray) -> np.ndarray:
    """Standardise rows `by` the result of `fit_scaling`. What is unseen becomes the average."""
    return np.nan_to_num((rows - by[0]) * by[1]).clip(-4, 4).astype(np.float32)


def augmented(stretch: Stretch, rng: np.random.Generator) -> Stretch:
    """Distort a stretch at random, as if signed by someone of another build and seen from aside."""
    matrix = np.eye(3) + rng.normal(0, 0.08, (3, 3))
    # Depth counts from each wrist, so only a hand's own points can be turned with it.
    points = stretch.points.copy()
    points[..., :2] = points[..., :2] @ matrix[:2, :2]
    for hand in (LEFT_HAND, RIGHT_HAND):
        wrist = stretch.points[:, hand][:, :1]
        turn = Rotation.from_rotvec(rng.normal(0, 0.15, 3)).as_matrix()
        place = points[:, hand][:, :1] + (*rng.normal(0, 0.05, 2), 0)
        points[:, hand] = place + (stretch.points[:, hand] - wrist) @ turn @ matrix
    return Stretch(points, stretch.face, stretch.spans)


def _hands(stretch: Stretch) -> tuple[np.ndarray, np.ndarray]:
    return np.nan_to_num(hands_of(stretch.points)), stretch.use


def shifted(values: np.ndarray, by: int) -> np.ndarray:
    """Take the rows `by` frames later, repeating the end rows.

    >>> shifted(np.arange(4), 1).tolist()
    [1, 2, 3, 3]
    """
    return values.take(np.arange(len(values)) + by, axis=0, mode="clip")


def velocity(values: np.ndarray) -> np.ndarray:
    """Compute the change per frame, by central differences."""
    return (shifted(values, 1) - shifted(values, -1)) / 2
