"""This module measures one query's hits: as a ranking, and frame by frame as the paper does."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

import numpy as np

from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import iou
from signlookup.evaluation.metrics import (
    SPOTTING_IOUS,
    Counts,
    Ratio,
    Unit,
    Units,
    frame_accuracy,
    iou_counts,
)

DEPTH = 100
"""Only this many of a query's hits count."""

PATIENCE = 20
"""A person reads up to this many hits for one query, in the count of hits checked."""

MIN_IOU = 0.25
"""A hit is right if it overlaps an occurrence by this IoU."""

F1_PERCENTS = (10, 25, 50)


def judge(
    hits: Sequence[Occurrence],
    occurrences: Sequence[Occurrence],
    min_iou: float = MIN_IOU,
    untimed: Collection[int] = (),
) -> list[bool]:
    """Tell whether each of the best hits is right. An occurrence counts only for its first hit.

    In an `untimed` video only the first hit counts, and it is right if the video holds the gloss.
    """
    free = defaultdict(list)
    for occurrence in occurrences:
        free[occurrence.track.id].append(occurrence)
    holders = {occurrence.track.video.id for occurrence in occurrences}
    seen: set[int] = set()
    right: list[bool] = []
    for hit in hits:
        if len(right) == DEPTH:
            break
        video, unclaimed = hit.track.video.id, free[hit.track.id]
        if video not in untimed:
            overlaps = [iou(other.span, hit.span) for other in unclaimed]
            right.append(max(overlaps, default=0) >= min_iou)
            if right[-1]:
                del unclaimed[overlaps.index(max(overlaps))]
        elif video not in seen:
            seen.add(video)
            right.append(video in holders)
    return right


def _average_precision(right: Sequence[bool], relevant: int) -> float:
    """Average the precision at the rank of each of the `relevant` occurrences.

    >>> _average_precision([True, False, False, True], relevant=3)  # (1/1 + 2/4 + 0) / 3
    0.5
    """
    ranks = [rank for rank, is_right in enumerate(right, 1) if is_right]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / min(relevant, DEPTH)


def ranking_figures(
    hits: Sequence[Occurrence], occurrences: Sequence[Occurrence], untimed: Collection[int] = ()
) -> dict[str, float]:
    """Compute mAP, top-k and the hits checked and found, for one query's ranked hits."""
    timed = {(o.track.id, o.span) for o in occurrences if o.track.video.id not in untimed}
    relevant = len(timed) + len({o.track.video.id for o in occurrences}.intersection(untimed))
    right = judge(hits, occurrences, MIN_IOU, untimed)
    # The reader stops at the last token, or gives up.
    read = right[:PATIENCE]
    if sum(read) == relevant:
        read = read[: len(read) - read[::-1].index(True)]
    return {
        "checked": len(read),
        "found": sum(read),
        "mAP": _average_precision(right, relevant),
        "mAP50": _average_precision(judge(hits, occurrences, 0.5, untimed), relevant),
        "top1": float(any(right[:1])),
        "top5": float(any(right[:5])),
    }


@dataclass(frozen=True)
class DetectionCounts:
    """These counts of detection add up over queries. `always_no` is the accuracy of no hits."""

    accuracy: Ratio
    always_no: Ratio
    at_iou: tuple[Counts, ...]
    spotting: Counts

    def __add__(self, other: "DetectionCounts") -> "DetectionCounts":
        return DetectionCounts(
            self.accuracy + other.accuracy,
            self.always_no + other.always_no,
            tuple(a + b for a, b in zip(self.at_iou, other.at_iou, strict=True)),
            self.spotting + other.spotting,
        )

    def figures(self) -> dict[str, float]:
        """Turn the counts into accuracies and F1 scores, by name."""
        return {
            "Acc": self.accuracy.value,
            "Acc_no": self.always_no.value,
            **{f"F1@{k}": counts.f1 for k, counts in zip(F1_PERCENTS, self.at_iou, strict=True)},
            "spotting_F1": self.spotting.f1,
        }


def _mask(units: Units, frames: int) -> np.ndarray:
    inside = np.zeros(frames, bool)
    for start, end in units:
        inside[start:end] = True
    return inside


def detect(reference: Units, hypothesis: Units, region: np.ndarray) -> DetectionCounts:
    """Count detections by frame and by unit. Only the (T,) `region` counts towards accuracy."""
    wanted, proposed = _mask(reference, len(region)), _mask(hypothesis, len(region))
    return DetectionCounts(
        frame_accuracy(wanted, proposed, region),
        frame_accuracy(wanted, np.zeros_like(wanted), region),
        tuple(iou_counts(reference, hypothesis, k / 100) for k in F1_PERCENTS),
        iou_counts(reference, hypothesis, *SPOTTING_IOUS),
    )


def balanced_windows(windows: np.ndarray, reference: Units, seed: int) -> np.ndarray:
    """Sample equally many of (N, 2) ordered windows that show the sign and that do not.

    All windows of the rarer kind are taken.
    """
    shows = np.zeros(len(windows), bool)
    for start, end in reference:
        first = np.searchsorted(windows[:, 1], start, side="right")
        shows[first : np.searchsorted(windows[:, 0], end)] = True
    sides = np.flatnonzero(shows), np.flatnonzero(~shows)
    random, count = np.random.default_rng(seed), min(map(len, sides))
    return windows[np.sort(np.concatenate([random.permutation(side)[:count] for side in sides]))]


def detect_in_windows(reference: Units, hypothesis: Units, windows: np.ndarray) -> DetectionCounts:
    """Count detections in each of (N, 2) windows on its own, with the units cut to it."""
    region = np.ones(int((windows[:, 1] - windows[:, 0]).sum()), bool)
    return detect(_end_to_end(reference, windows), _end_to_end(hypothesis, windows), region)


def _end_to_end(units: Units, windows: np.ndarray) -> Sequence[Unit]:
    """Move the units' parts onto a timeline made of the windows, one after another."""
    starts, ends = windows.T.tolist()
    offsets = (np.cumsum(windows[:, 1] - windows[:, 0]) - windows[:, 1]).tolist()
    parts = []
    for start, end in units:
        first = np.searchsorted(windows[:, 1], start, side="right")
        for n in range(first, np.searchsorted(windows[:, 0], end)):
            parts.append((max(start, starts[n]) + offsets[n], min(end, ends[n]) + offsets[n]))
    return parts
