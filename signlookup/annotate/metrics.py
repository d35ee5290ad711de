"""Figures for a model's spans against the annotated ones, and the trivial answers to beat."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from signlookup.annotate.stretches import UNKNOWN, Labelled, Stretch, frame_classes, named
from signlookup.evaluation import metrics
from signlookup.evaluation.metrics import Counts, Ratio, frame_counts

Answers = Sequence[Sequence[Labelled]]
"""The spans proposed for each stretch."""


def segment_scores(stretches: Sequence[Stretch], answers: Answers) -> dict[str, float]:
    stretches = [
        Stretch(s.points, s.face, tuple(Labelled(*x[:2]) for x in s.spans)) for s in stretches
    ]
    pairs = _pairs(stretches, answers)
    return {
        "frame F1": _frames(stretches, answers).f1,
        "F1@50": sum((metrics.iou_counts(*pair, 0.5) for pair in pairs), Counts()).f1,
        "boundary error": sum((metrics.boundary_error(*pair) for pair in pairs), Ratio()).value,
    }


def tag_scores(stretches: Sequence[Stretch], answers: Answers) -> dict[str, float]:
    pairs = _pairs(stretches, answers)
    return {
        "frame F1": _frames(stretches, answers).f1,
        "F1 within 12 frames": sum((metrics.margin_counts(*p, 12) for p in pairs), Counts()).f1,
        "F1 by overlap": sum((metrics.overlap_counts(*pair) for pair in pairs), Counts()).f1,
        "I_pr": metrics.integral_ipr(pairs),
    }


def gloss_scores(stretches: Sequence[Stretch], answers: Answers) -> dict[str, float]:
    """Signs outside the vocabulary are no words, so naming one is an insertion. Accuracy counts
    only answers with the annotation's own times."""
    right = errors = frames = signs = Ratio()
    for reference, answer in _pairs(stretches, answers):
        known = [span for span in reference if span.label != UNKNOWN]
        wanted, said = [span.label for span in known], [span.label for span in answer]
        each_frame = [span.label for span in answer for _ in range(span.first, span.end)]
        right += Ratio(len(set(known) & set(answer)), len(known))
        errors += metrics.word_errors(wanted, said)
        frames += metrics.precision_of_frames(wanted, each_frame)
        signs += metrics.recall_of_signs(wanted, said)
    return {
        "accuracy": right.value,
        "WER": errors.value,
        "precision of frames": frames.value,
        "recall of signs": signs.value,
    }


def even_grid(stretch: Stretch, length: int) -> list[Labelled]:
    frames = len(stretch)
    return [Labelled(first, min(first + length, frames)) for first in range(0, frames, length)]


def median_length(stretches: Iterable[Stretch]) -> int:
    return round(np.median([span.end - span.first for s in stretches for span in s.spans]))


def commonest(stretches: Iterable[Stretch], signs: Answers) -> Answers:
    """Every sign under the label that is commonest in `stretches`."""
    counts = Counter(span.label for s in stretches for span in s.spans if span.label != UNKNOWN)
    label = max(counts, key=counts.__getitem__)
    return [named(spans, [label] * len(spans)) for spans in signs]


def _pairs(
    stretches: Sequence[Stretch], answers: Answers
) -> list[tuple[Sequence[Labelled], Sequence[Labelled]]]:
    return [(stretch.spans, answer) for stretch, answer in zip(stretches, answers, strict=True)]


def _frames(stretches: Sequence[Stretch], answers: Answers) -> Counts:
    counts = Counts()
    for stretch, answer in zip(stretches, answers, strict=True):
        labels = sorted({span.label for span in (*stretch.spans, *answer)})
        sides = (frame_classes(spans, labels, len(stretch)) for spans in (stretch.spans, answer))
        counts += frame_counts(next(sides), next(sides))
    return counts
