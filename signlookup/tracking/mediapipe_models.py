"""This module wraps each MediaPipe model: it takes a region and answers in the picture's pixels."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from signlookup.core.tracks import LEFT_SHOULDER, LEFT_WRIST, RIGHT_SHOULDER
from signlookup.tracking.litert import Model, run
from signlookup.tracking.model_rewrites import (
    fold_scaling,
    halve_input,
    pack_pixels,
    prune_channels,
    quantise,
    split_wide_layers,
)
from signlookup.tracking.pictures import Picture, Region, rotation, square_around, upright_angle

_MOBILE_NET_REWRITES = prune_channels, split_wide_layers, quantise
# Output 2 is a segmentation mask, a quarter of the model's work.
BODY_MODEL = Model("pose_landmark/pose_landmark_full", (0, 1, 3), _MOBILE_NET_REWRITES)
HAND_MODEL = Model("hand_landmark/hand_landmark_full", (0, 1, 2), _MOBILE_NET_REWRITES)
RECROP_MODEL = Model(
    "holistic_landmark/hand_recrop", (0,), (halve_input, fold_scaling, pack_pixels)
)
_FACE_MODEL = Model("face_landmark/face_landmark")
_PERSON_DETECTOR = Model("pose_detection/pose_detection", signed=True)
_FACE_DETECTOR = Model("face_detection/face_detection_full_range_sparse", signed=True)

LEFT, RIGHT = 0, 1
_MIN_GUESS_LOGIT = -1.2
_PALM_AND_KNUCKLES = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


@dataclass(frozen=True, eq=False)
class Body:
    """A body is the pose model's result for one person in one picture."""

    points: np.ndarray  # (33, 3)
    visibility: np.ndarray  # (33,) from 0 to 1
    region: Region  # where to look in the next picture

    @cached_property
    def width(self) -> float:
        """Measure the shoulders' width, but no less than suits the head, for someone side-on."""
        left, right = self.points[[LEFT_SHOULDER, RIGHT_SHOULDER], :2]
        return max(math.dist(left, right), math.dist(self.points[0, :2], (left + right) / 2), 1.0)

    @cached_property
    def signing_space(self) -> Region:
        """Give the square of three shoulder widths around the chest."""
        x, y = self.points[[LEFT_SHOULDER, RIGHT_SHOULDER], :2].mean(axis=0)
        return Region(x, y + 0.2 * self.width, 3 * self.width)

    def hand_region(self, side: int) -> Region:
        """Estimate where a hand is, from the body's own wrist and knuckles."""
        wrist, little, index = self.points[LEFT_WRIST + side :: 2][:3]
        knuckles = (2 * index + little) / 3
        return square_around(knuckles, 2 * knuckles - wrist).moved_up(0.1).scaled(2.7)


@dataclass(frozen=True, eq=False)
class Hand:
    """A hand is the hand model's result for one region."""

    points: np.ndarray  # (21, 3)
    score: float
    rightness: float  # near 1 for a person's right hand, near 0 for their left

    @cached_property
    def region(self) -> Region:
        """Frame the hand as the model was trained: palm upright, and twice the palm's span."""
        flat = self.points[:, :2]
        angle = upright_angle(flat[0], (flat[5] + flat[13]) / 4 + flat[9] / 2)
        upright = flat[_PALM_AND_KNUCKLES] @ rotation(angle).T
        low, high = upright.min(axis=0), upright.max(axis=0)
        x, y = ((low + high) / 2 - (0, 0.1 * (high - low)[1])) @ rotation(angle)
        return Region(x, y, max(2 * float((high - low).max()), 4.0), angle)


@dataclass(frozen=True)
class Detection:
    """A detection is a head and the region of its body. `logit` is about 3 for a clear face."""

    face: Region
    region: Region
    logit: float


def find_body(picture: Picture, region: Region) -> Body | None:
    """Run the pose model on a region. Give None if it sees nobody."""
    raw, score, heat = run(BODY_MODEL, picture, region)
    if score[0] < 0.5:
        return None
    raw = raw.reshape(39, 5)[:35]
    points = region.to_picture(
        _refined(raw[:, :3] / 256, heat) + np.array([0.002, 0.002, 0], np.float32)
    )
    return Body(
        points[:33], _sigmoid(raw[:33, 3]), square_around(points[33], points[34]).scaled(1.25)
    )


def find_hand(picture: Picture, region: Region) -> Hand:
    """Run the hand model on a region. Its best guess has a low `score` if there is no hand."""
    raw, score, rightness = run(HAND_MODEL, picture, region)
    points = region.to_picture(raw.reshape(21, 3) / np.array([224, 224, 224 * 0.4], np.float32))
    points[:, 2] -= points[0, 2]
    return Hand(points, float(score[0]), float(rightness[0]))


def recrop_hand(picture: Picture, region: Region) -> Region:
    """Turn a rough region with a hand somewhere in it into one that frames the hand."""
    (raw,) = run(RECROP_MODEL, picture, region, smooth=False)
    centre, bottom = region.to_picture(raw.reshape(2, 2) / 256)
    return square_around(centre, 2 * centre - bottom).moved_up(0.02)


def find_face(picture: Picture, region: Region) -> np.ndarray | None:
    """Find the (468, 3) face mesh in a region, or None if there is no face."""
    raw, score = run(_FACE_MODEL, picture, region)
    return region.to_picture(raw.reshape(468, 3) / 192) if score.item() > 0 else None


def detect_people(picture: Picture, region: Region) -> list[Detection]:
    """Detect people, surest first, down to guesses at those whose faces are hidden."""
    outputs = run(_PERSON_DETECTOR, picture, region)
    found = _detections(outputs, region, 224, ((28, 2), (14, 2), (7, 6)), least=_MIN_GUESS_LOGIT)
    return [
        Detection(face, square_around(points[0], points[1]).scaled(1.25), logit)
        for face, points, logit in found
    ]


def detect_faces(picture: Picture, region: Region) -> list[Region]:
    outputs = run(_FACE_DETECTOR, picture, region)
    return [face for face, *_ in _detections(outputs, region, 192, ((48, 1),))]


def _detections(
    outputs: list[np.ndarray],
    region: Region,
    side: int,
    grids: tuple[tuple[int, int], ...],
    least: float = 0.0,
) -> list[tuple[Region, np.ndarray, float]]:
    """Decode a detector's outputs into boxes, key points and logits, by weighted NMS."""
    raw, logits = outputs
    sure = np.flatnonzero(logits[:, 0] > least)
    sure = sure[np.argsort(-logits[sure, 0])]
    pairs = raw[sure].reshape(len(sure), raw.shape[1] // 2, 2) / side
    sizes = pairs[:, 1].max(axis=1)
    points = np.delete(pairs, 1, axis=1) + _anchors(grids)[sure, None]
    weights = _sigmoid(logits[sure, 0])
    found, free = [], np.ones(len(sure), bool)
    while free.any():
        best = free.argmax()
        same = free & (
            np.linalg.norm(points[:, 0] - points[best, 0], axis=1) <= abs(sizes[best]) / 2
        )
        free &= ~same
        if (surer := same & (logits[sure, 0] > 0)).any():
            same = surer
        mean = region.to_picture(np.average(points[same], axis=0, weights=weights[same]))
        x, y = mean[0].tolist()
        box = Region(x, y, max(float(sizes[best]) * region.size, 4.0))
        found.append((box, mean[1:], float(logits[sure[best], 0])))
    return found


@cache
def _anchors(grids: tuple[tuple[int, int], ...]) -> np.ndarray:
    """List the (N, 2) cell centres of grids that are given as (cells a side, anchors a cell)."""
    centres = [(np.mgrid[:n, :n][::-1].reshape(2, -1).T + 0.5).repeat(k, 0) / n for n, k in grids]
    return np.concatenate(centres)


def _refined(points: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Move each point to the centre of its heat map nearby, where that map is sure."""
    side = len(heat)
    cells = np.floor(points[:, :2] * side).astype(int)[:, :, None] + np.arange(-3, 4)
    inside = (cells >= 0) & (cells < side)
    columns, rows = cells.clip(0, side - 1).transpose(1, 0, 2)
    near = heat[rows[:, :, None], columns[:, None, :], np.arange(len(points))[:, None, None]]
    near = _sigmoid(near) * inside[:, 1, :, None] * inside[:, 0, None, :]
    sure = near.max(axis=(1, 2)) >= 0.5
    sums = np.stack([(near.sum(1) * columns).sum(1), (near.sum(2) * rows).sum(1)], axis=1)
    points[sure, :2] = sums[sure] / near[sure].sum(axis=(1, 2))[:, None] / side
    return points


def _sigmoid(logits: np.ndarray) -> np.ndarray:
    return 1 / (1 + np.exp(-logits.clip(-50, 50)))
