"""What each model finds in a region of a picture, in the picture's pixels."""

import math
from dataclasses import dataclass
from functools import cache, cached_property

import numpy as np

from signlookup.core.tracks import LEFT_SHOULDER, LEFT_WRIST, RIGHT_SHOULDER
from signlookup.tracking.litert import run
from signlookup.tracking.pictures import Picture, Region, around, axes, upward

LEFT, RIGHT = 0, 1
_GUESS = -1.2
_PALM_AND_KNUCKLES = [0, 1, 2, 3, 5, 6, 9, 10, 13, 14, 17, 18]


@dataclass(frozen=True, eq=False)
class Body:
    points: np.ndarray  # (33, 3)
    visibility: np.ndarray  # (33,) from 0 to 1
    region: Region  # where to look in the next picture

    @classmethod
    def of(cls, points: np.ndarray) -> "Body":
        """One that was stored, to be recognised and not to be followed."""
        return cls(points, np.ones(len(points)), around(points[LEFT_SHOULDER], points[0]))

    @cached_property
    def width(self) -> float:
        """From shoulder to shoulder, but no less than suits the head, for someone side-on."""
        left, right = self.points[[LEFT_SHOULDER, RIGHT_SHOULDER], :2]
        return max(math.dist(left, right), math.dist(self.points[0, :2], (left + right) / 2), 1.0)

    @cached_property
    def signing_space(self) -> Region:
        x, y = self.points[[LEFT_SHOULDER, RIGHT_SHOULDER], :2].mean(axis=0)
        return Region(x, y + 0.2 * self.width, 3 * self.width)

    def hand_region(self, side: int) -> Region:
        """Roughly where a hand is, by the body's own wrist and knuckles."""
        wrist, little, index = self.points[LEFT_WRIST + side :: 2][:3]
        knuckles = (2 * index + little) / 3
        return around(knuckles, 2 * knuckles - wrist).raised(0.1).scaled(2.7)


@dataclass(frozen=True, eq=False)
class Hand:
    points: np.ndarray  # (21, 3)
    score: float
    rightness: float  # near 1 for a person's right hand, near 0 for their left

    @cached_property
    def region(self) -> Region:
        """The framing that the hand model was trained on: palm upright, twice the palm's span."""
        flat = self.points[:, :2]
        angle = upward(flat[0], (flat[5] + flat[13]) / 4 + flat[9] / 2)
        upright = flat[_PALM_AND_KNUCKLES] @ axes(angle).T
        low, high = upright.min(axis=0), upright.max(axis=0)
        x, y = ((low + high) / 2 - (0, 0.1 * (high - low)[1])) @ axes(angle)
        return Region(x, y, max(2 * float((high - low).max()), 4.0), angle)


@dataclass(frozen=True)
class Detection:
    """A head, and the region in which to look for its body. `logit` is about 3 for a clear face."""

    face: Region
    region: Region
    logit: float


def find_body(picture: Picture, region: Region) -> Body | None:
    # Output 2 is a segmentation mask, a quarter of the model's work.
    raw, score, heat = run("pose_landmark/pose_landmark_full", picture, region, outputs=(0, 1, 3))
    if score[0] < 0.5:
        return None
    raw = raw.reshape(39, 5)[:35]
    points = region.to_picture(
        _refined(raw[:, :3] / 256, heat) + np.array([0.002, 0.002, 0], np.float32)
    )
    return Body(points[:33], _sigmoid(raw[:33, 3]), around(points[33], points[34]).scaled(1.25))


def find_hand(picture: Picture, region: Region) -> Hand:
    """The model's best guess, with a low `score` if there is no hand."""
    name = "hand_landmark/hand_landmark_full"
    raw, score, rightness = run(name, picture, region, outputs=(0, 1, 2))
    points = region.to_picture(raw.reshape(21, 3) / np.array([224, 224, 224 * 0.4], np.float32))
    points[:, 2] -= points[0, 2]
    return Hand(points, float(score[0]), float(rightness[0]))


def frame_hand(picture: Picture, region: Region) -> Region:
    """A region that frames the hand which lies somewhere in a rough one."""
    (raw,) = run("holistic_landmark/hand_recrop", picture, region, smooth=False)
    centre, bottom = region.to_picture(raw.reshape(2, 2) / 256)
    return around(centre, 2 * centre - bottom).raised(0.02)


def find_face(picture: Picture, region: Region) -> np.ndarray | None:
    """(468, 3)."""
    raw, score = run("face_landmark/face_landmark", picture, region)
    return region.to_picture(raw.reshape(468, 3) / 192) if score.item() > 0 else None


def detect_people(picture: Picture, region: Region) -> list[Detection]:
    """Surest first, down to guesses at people whose faces are hidden."""
    outputs = run("pose_detection/pose_detection", picture, region, signed=True)
    found = _detections(outputs, region, 224, ((28, 2), (14, 2), (7, 6)), least=_GUESS)
    return [
        Detection(face, around(points[0], points[1]).scaled(1.25), logit)
        for face, points, logit in found
    ]


def detect_faces(picture: Picture, region: Region) -> list[Region]:
    name = "face_detection/face_detection_full_range_sparse"
    outputs = run(name, picture, region, signed=True)
    return [face for face, *_ in _detections(outputs, region, 192, ((48, 1),))]


def _detections(
    outputs: list[np.ndarray],
    region: Region,
    side: int,
    grids: tuple[tuple[int, int], ...],
    least: float = 0.0,
) -> list[tuple[Region, np.ndarray, float]]:
    """Boxes and key points, each the weighted mean of the anchors that agree on it, and logits."""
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
    """(N, 2) cell centres for grids given as (cells a side, anchors a cell)."""
    centres = [(np.mgrid[:n, :n][::-1].reshape(2, -1).T + 0.5).repeat(k, 0) / n for n, k in grids]
    return np.concatenate(centres)


def _refined(points: np.ndarray, heat: np.ndarray) -> np.ndarray:
    """Each point moved to the centre of its heat map nearby, where that map is sure."""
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
