"""A stretch of one person's signing, and labelled spans of its frames."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import NamedTuple

import numpy as np

from signlookup.annotate.faces import MIRROR, unseen_face
from signlookup.evaluation.frames import runs
from signlookup.features.landmarks import hands_of, mirror, normalise, raised
from signlookup.features.rests import signing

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
