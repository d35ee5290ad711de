"""This module defines a stretch of one person's signing, with its labels and face measures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signlookup import tracking
from signlookup.core.landmarks import hands_of, mirror, normalise, raised
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.evaluation.metrics import runs
from signlookup.features.trim.rests import signing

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


UNKNOWN = ""
"""The label of a sign that is outside a recogniser's vocabulary."""


class Labelled(NamedTuple):
    """A span of frames, from `first` up to `end`, and its label."""

    first: int
    end: int
    label: str = "sign"


@dataclass(frozen=True, eq=False)
class Stretch:
    """Normalised `points` (T, 75, 3) and the measures of the `face`, NaN where unseen.

    For training, `spans` are all the annotations within the stretch.
    """

    points: np.ndarray
    face: np.ndarray
    spans: tuple[Labelled, ...] = ()

    @classmethod
    def of(
        cls, points: np.ndarray, face: np.ndarray | None = None, spans: Iterable[Labelled] = ()
    ) -> "Stretch":
        """From landmarks as the tracker gives them."""
        face = unseen_face(len(points)) if face is None else face
        return cls(normalise(points), face, tuple(spans))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def use(self) -> np.ndarray:
        """(T, 2): how far the left and the right hand are in use."""
        return raised(self.points)

    @cached_property
    def active(self) -> np.ndarray:
        """(T,): whether the person is signing."""
        return signing(self.points)

    def cut(self, first: int, end: int) -> "Stretch":
        spans = tuple(
            Labelled(max(span.first, first) - first, min(span.end, end) - first, span.label)
            for span in self.spans
            if span.first < end and span.end > first
        )
        return Stretch(self.points[first:end], self.face[first:end], spans)

    def right_handed(self) -> "Stretch":
        """Mirrored if the left hand is the busier, so that a model meets one handedness."""
        steps = np.linalg.norm(np.diff(hands_of(self.points)[..., :2], axis=0), axis=-1).mean(-1)
        left, right = (np.minimum(np.nan_to_num(steps), 0.2) * self.use[1:]).sum(0)
        if left <= right:
            return self
        return Stretch(mirror(self.points), self.face * MIRROR, self.spans)


def spans_of(
    classes: np.ndarray, labels: Sequence[str] = ("sign",), shortest: int = 1
) -> list[Labelled]:
    """The runs in (frames,) places in `labels`, which count from 1, or in a mask.

    >>> spans_of(np.array([0, 2, 2, 0, 1]), ["up", "down"], shortest=2)
    [Labelled(first=1, end=3, label='down')]
    """
    found = ((first, end) for first, end, _ in runs(classes) if end - first >= shortest)
    return [Labelled(first, end, labels[int(classes[first]) - 1]) for first, end in found]


def named(signs: Iterable[Labelled], labels: Iterable[str]) -> list[Labelled]:
    """The signs with these labels, less the unknown ones."""
    pairs = zip(signs, labels, strict=True)
    return [sign._replace(label=label) for sign, label in pairs if label != UNKNOWN]


def labels_of(stretches: Iterable[Stretch]) -> list[str]:
    return sorted({span.label for stretch in stretches for span in stretch.spans})


def frame_classes(spans: Iterable[Labelled], labels: Sequence[str], frames: int) -> np.ndarray:
    """(frames,): each frame's place in `labels`, from 1, and 0 outside the spans.

    >>> frame_classes([Labelled(1, 3, "b")], ["a", "b"], 4).tolist()
    [0, 2, 2, 0]
    """
    classes = np.zeros(frames, np.int64)
    for span in spans:
        classes[span.first : span.end] = labels.index(span.label) + 1
    return classes
