"""This module measures where in the picture a person is, from their landmarks."""

import math

import numpy as np

from signlookup.core.tracks import (
    LEFT_HAND,
    LEFT_SHOULDER,
    NOSE,
    RIGHT_SHOULDER,
    WHOLE_PICTURE,
    Box,
)

SAME_PLACE = 1.2
"""A person has not moved while the `distance` between their positions is under this."""


def signing_box(points: np.ndarray, aspect: float, within: Box = WHOLE_PICTURE) -> Box:
    """Find the box that holds the head, the trunk and nearly everywhere that the hands go.

    `aspect` is the picture's width divided by its height.
    """
    x, y, width = body_positions(points).T
    corners = [
        np.percentile([x - 1.1 * width, y - 1.15 * width], 2, axis=1),
        np.percentile([x + 1.1 * width, y + 1.4 * width], 98, axis=1),
    ]
    hands = points[:: 1 + len(points) // 5000, LEFT_HAND.start :, :2].reshape(-1, 2)
    hands = hands[~np.isnan(hands[:, 0])]
    if len(hands):
        margin = 0.1 * np.median(width)
        corners += [np.percentile(hands, 0.5, 0) - margin, np.percentile(hands, 99.5, 0) + margin]
    ends = np.array([np.min(corners, axis=0), np.max(corners, axis=0)]) / (aspect, 1)
    left, top, right, bottom = ends.clip(within[:2], within[2:]).round(4).ravel().tolist()
    return (left, top, right, bottom) if left < right and top < bottom else within


def has_body(points: np.ndarray) -> np.ndarray:
    """Say for each frame whether both shoulders are there, and apart."""
    return np.linalg.norm(points[:, LEFT_SHOULDER, :2] - points[:, RIGHT_SHOULDER, :2], axis=1) > 0


def body_positions(points: np.ndarray) -> np.ndarray:
    """Give a person's position in each frame that has a body, as (frames with a body, 3).

    A position is x and y between the shoulders, and their width.
    """
    seen = has_body(points)
    left, right, nose = (
        points[seen, point, :2].astype(float) for point in (LEFT_SHOULDER, RIGHT_SHOULDER, NOSE)
    )
    middle = (left + right) / 2
    width = np.fmax(np.linalg.norm(left - right, axis=1), np.linalg.norm(nose - middle, axis=1))
    return np.column_stack([middle, width])


def distance(one: np.ndarray, other: np.ndarray) -> float:
    """Compare two positions: shoulder widths moved, plus the logarithm of the change in size."""
    return math.dist(one[:2], other[:2]) / max(one[2], other[2]) + abs(math.log(one[2] / other[2]))
