"""This module scores a model's spans against the annotated ones, and makes trivial baselines."""

from collections import Counter
from collections.abc import Iterable, Sequence

import numpy as np

from signlookup.annotate.stretches import UNKNOWN, LabelledSpan, Stretch, frame_classes, with_labels
from signlookup.evaluation import metrics
from signlookup.evaluation.metrics import Counts, Ratio, frame_counts

Predictions = Sequence[Sequence[LabelledSpan]]
"""Predictions are the spans that are proposed for each stretch."""


def segment_scores(stretches: Sequence[Stretch], predictions: Predictions) -> dict[str, float]:
    """Score a segmenter by its boundaries alone, whatever the annotations' labels."""
    stretches = [
        Stretch(s.points, s.face, tuple(LabelledSpan(*x[:2]) for x in s.spans)) for s in stretches
    ]
    pairs = _pairs(stretches, predictions)
    return {
        "frame F1": _frame_counts(stretches, predictions).f1,
        "F1@50": sum((metrics.iou_counts(*pair, 0.5) for pair in pairs), Counts()).f1,
        "boundary error": sum((metrics.boundary_error(*pair) for pair in pairs), Ratio()).value,
    }


def tag_scores(stretches: Sequence[Stretch], predictions: Predictions) -> dict[str, float]:
    """Score a tagger by its frames and by its labelled spans."""
    pairs = _pairs(stretches, predictions)
    return {
        "frame F1": _frame_counts(stretches, predictions).f1,
        "F1 within 12 frames": sum((metrics.margin_counts(*p, 12) for p in pairs), Counts()).f1,
        "F1 by overlap": sum((metrics.overlap_counts(*pair) for pair in pairs), Counts()).f1,
        "I_pr": metrics.integral_ipr(pairs),
    }


def gloss_scores(stretches: Sequence[Stretch], predictions: Predictions) -> dict[str, float]:
    """Score a recogniser's glosses.

    Signs outside the vocabulary are no words, so naming one is an insertion. Accuracy counts only
    predictions with the annotation's own times.
    """
    right = errors = frames = signs = Ratio()
    for reference, predicted in _pairs(stretches, predictions):
        known = [span for span in reference if span.label != UNKNOWN]
        expected, proposed = [span.label for span in known], [span.label for span in predicted]
        each_frame = [span.label for span in predicted for _ in range(span.first, span.end)]
        right += Ratio(len(set(known) & set(predicted)), len(known))
        errors += metrics.word_errors(expected, proposed)
        frames += metrics.precision_of_frames(expected, each_frame)
        signs += metrics.recall_of_signs(expected, proposed)
    return {
        "accuracy": right.value,
        "WER": errors.value,
        "precision of frames": frames.value,
        "recall of signs": signs.value,
    }


def even_grid(stretch: Stretch, length: int) -> list[LabelledSpan]:
    """Cut a stretch every `length` frames, as a baseline for segmenters."""
    frames = len(stretch)
    return [LabelledSpan(first, min(first + length, frames)) for first in range(0, frames, length)]


def median_length(stretches: Iterable[Stretch]) -> int:
    """Give the median length of the annotated spans, in frames."""
    return round(np.median([span.end - span.first for s in stretches for span in s.spans]))


def commonest(stretches: Iterable[Stretch], signs: Predictions) -> Predictions:
    """Give every sign the label that is commonest in `stretches`, as a baseline."""
    counts = Counter(span.label for s in stretches for span in s.spans if span.label != UNKNOWN)
    label = max(counts, key=counts.__getitem__)
    return [with_labels(spans, [label] * len(spans)) for spans in signs]


def _pairs(
    stretches: Sequence[Stretch], predictions: Predictions
) -> list[tuple[Sequence[LabelledSpan], Sequence[LabelledSpan]]]:
    return [
        (stretch.spans, predicted)
        for stretch, predicted in zip(stretches, predictions, strict=True)
    ]


def _frame_counts(stretches: Sequence[Stretch], predictions: Predictions) -> Counts:
    counts = Counts()
    for stretch, predicted in zip(stretches, predictions, strict=True):
        labels = sorted({span.label for span in (*stretch.spans, *predicted)})
        sides = (frame_classes(spans, labels, len(stretch)) for spans in (stretch.spans, predicted))
        counts += frame_counts(*sides)
    return counts
