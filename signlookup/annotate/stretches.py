"""This module defines a stretch of one person's signing, with its labels and face measures."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signlookup import tracking
from signlookup.core.landmarks import hand_steps, hands_of, mirror, normalise, raised
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.evaluation.metrics import runs
from signlookup.features.trim.rests import signing_frames

LIPS, MOUTH_WIDTH, BROWS, EYES, PITCH, YAW = range(6)
"""These are the columns of the face's measures."""
_FACE_MIRROR = np.array([1, 1, 1, 1, 1, -1], np.float32)

_UPPER_LIP = [78, 191, 80, 81, 82, 13, 312, 311, 310, 415]
INNER_LIPS = [*_UPPER_LIP, 308, 324, 318, 402, 317, 14, 87, 178, 88, 95]
_PIECE_FRAMES = 60 * FPS

UNKNOWN = ""
"""This is the label of a sign that is outside a recogniser's vocabulary."""


def read_face(path: Path, track: Track) -> np.ndarray:
    """Measure a track's face as (T, 6), a minute at a time: the mesh is 200 times as large."""
    starts = range(track.first_frame, track.end_frame, _PIECE_FRAMES)
    pieces = (track.cut(start, start + _PIECE_FRAMES) for start in starts)
    return np.concatenate([measure_face(tracking.face_landmarks(path, piece)) for piece in pieces])


def _isoperimetric_ratio(outline: np.ndarray) -> np.ndarray:
    """Compute 4πa / p² of (..., corners, 2) polygons: 0 for closed lips and 1 for a circle.

    >>> round(float(_isoperimetric_ratio(np.array([[0, 0], [0, 1], [1, 1], [1, 0]]))), 3)
    0.785
    """
    outline = outline - outline.mean(-2, keepdims=True)
    following = np.roll(outline, -1, axis=-2)
    area = (outline[..., 0] * following[..., 1] - outline[..., 1] * following[..., 0]).sum(-1) / 2
    perimeter = np.linalg.norm(following - outline, axis=-1).sum(-1)
    return 4 * np.pi * abs(area) / np.maximum(perimeter**2, 1e-12)


def measure_face(mesh: np.ndarray) -> np.ndarray:
    """Reduce a (T, 468, 3) face mesh to (T, 6) measures.

    Lengths are in eye spans, and angles in degrees down and to the signer's left.
    """

    def length(a: int, b: int) -> np.ndarray:
        return np.linalg.norm(mesh[:, a, :2] - mesh[:, b, :2], axis=-1)

    eye_span = np.maximum(length(33, 263), 1e-6)
    across, down = mesh[:, 454] - mesh[:, 234], mesh[:, 152] - mesh[:, 10]
    columns = [
        _isoperimetric_ratio(mesh[:, INNER_LIPS, :2]),
        length(61, 291) / eye_span,
        (length(105, 133) + length(334, 362)) / 2 / eye_span,
        (length(159, 145) + length(386, 374)) / 2 / eye_span,
        np.degrees(np.arctan2(down[:, 2], down[:, 1])),
        np.degrees(np.arctan2(across[:, 2], across[:, 0])),
    ]
    return np.stack(columns, axis=1, dtype=np.float32)


class LabelledSpan(NamedTuple):
    """This is a span of frames, from `first` up to `end`, and its label."""

    first: int
    end: int
    label: str = "sign"


@dataclass(frozen=True, eq=False)
class Stretch:
    """A stretch is some of one person's signing, as the annotation models read it.

    It has normalised `points` (T, 75, 3) and the measures of the `face`, NaN where unseen. For
    training, `spans` are all the annotations within the stretch.
    """

    points: np.ndarray
    face: np.ndarray
    spans: tuple[LabelledSpan, ...] = ()

    @classmethod
    def of(
        cls, points: np.ndarray, face: np.ndarray | None = None, spans: Iterable[LabelledSpan] = ()
    ) -> "Stretch":
        """Make a stretch from landmarks as the tracker gives them."""
        if face is None:
            face = np.full((len(points), len(_FACE_MIRROR)), np.nan, np.float32)
        return cls(normalise(points), face, tuple(spans))

    def __len__(self) -> int:
        return len(self.points)

    @cached_property
    def use(self) -> np.ndarray:
        """Rate how far the left and the right hand are in use, as (T, 2)."""
        return raised(self.points)

    @cached_property
    def active(self) -> np.ndarray:
        """Say for each frame whether the person is signing."""
        return signing_frames(self.points)

    def cut(self, first: int, end: int) -> "Stretch":
        """Take the frames from `first` up to `end`, with the spans clipped to them."""
        spans = tuple(
            LabelledSpan(max(span.first, first) - first, min(span.end, end) - first, span.label)
            for span in self.spans
            if span.first < end and span.end > first
        )
        return Stretch(self.points[first:end], self.face[first:end], spans)

    def right_handed(self) -> "Stretch":
        """Mirror the stretch if its left hand is the busier, so that models meet one handedness."""
        steps = hand_steps(hands_of(self.points))
        left, right = (np.minimum(np.nan_to_num(steps), 0.2) * self.use[1:]).sum(0)
        if left <= right:
            return self
        return Stretch(mirror(self.points), self.face * _FACE_MIRROR, self.spans)


def spans_of(
    classes: np.ndarray, labels: Sequence[str] = ("sign",), shortest: int = 1
) -> list[LabelledSpan]:
    """Turn the runs in (frames,) classes into spans. Class 1 is the first label, and 0 is none.

    A boolean mask serves as classes too.

    >>> spans_of(np.array([0, 2, 2, 0, 1]), ["up", "down"], shortest=2)
    [LabelledSpan(first=1, end=3, label='down')]
    """
    found = ((first, end) for first, end, _ in runs(classes) if end - first >= shortest)
    return [LabelledSpan(first, end, labels[int(classes[first]) - 1]) for first, end in found]


def with_labels(signs: Iterable[LabelledSpan], labels: Iterable[str]) -> list[LabelledSpan]:
    """Give each sign its label, and leave out those whose label is `UNKNOWN`."""
    pairs = zip(signs, labels, strict=True)
    return [sign._replace(label=label) for sign, label in pairs if label != UNKNOWN]


def labels_of(stretches: Iterable[Stretch]) -> list[str]:
    """List the distinct labels of the stretches' spans, in sorted order."""
    return sorted({span.label for stretch in stretches for span in stretch.spans})


def frame_classes(spans: Iterable[LabelledSpan], labels: Sequence[str], frames: int) -> np.ndarray:
    """Give each frame its label's position in `labels`, from 1, or 0 outside the spans.

    >>> frame_classes([LabelledSpan(1, 3, "b")], ["a", "b"], 4).tolist()
    [0, 2, 2, 0]
    """
    classes = np.zeros(frames, np.int64)
    for span in spans:
        classes[span.first : span.end] = labels.index(span.label) + 1
    return classes
