"""This module measures one query's hits: as a ranking, and frame by frame as the paper does."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from typing import TypeVar

import numpy as np

from signlookup.core.occurrences import Match, Occurrence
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

Hit = TypeVar("Hit", bound=Occurrence)

DEPTH = 100
"""Only this many of a query's hits count towards mAP."""

PATIENCE = 20
"""A person reads up to this many hits for one query, in the count of hits checked."""

MIN_IOU = 0.25
"""A hit is right if it overlaps an occurrence by this IoU."""

F1_PERCENTS = (10, 25, 50)


@dataclass(frozen=True)
class JudgedHits:
    """These are the best `hits` of one `query`, each `right` or not, for its `wanted` tokens."""

    query: str
    wanted: int
    hits: Sequence[Match]
    right: Sequence[bool]

    @cached_property
    def points(self) -> np.ndarray:
        """Give each hit's score, and 1 if it is right, as (hits, 2)."""
        return np.array([[hit.score for hit in self.hits], self.right], float).T


def _judged(
    hits: Iterable[Hit], occurrences: Sequence[Occurrence], min_iou: float, untimed: Collection[int]
) -> Iterator[tuple[Hit, bool]]:
    """Yield each hit that counts, and whether it is right. An occurrence goes to its first hit.

    In an `untimed` video only the first hit counts, and it is right if the video holds the gloss.
    """
    free = defaultdict(list)
    for occurrence in occurrences:
        free[occurrence.track.id].append(occurrence)
    holders = {occurrence.track.video.id for occurrence in occurrences}
    seen: set[int] = set()
    for hit in hits:
        video, unclaimed = hit.track.video.id, free[hit.track.id]
        if video not in untimed:
            overlaps = [iou(other.span, hit.span) for other in unclaimed]
            if right := max(overlaps, default=0) >= min_iou:
                del unclaimed[overlaps.index(max(overlaps))]
            yield hit, right
        elif video not in seen:
            seen.add(video)
            yield hit, video in holders


def judge(
    hits: Sequence[Occurrence],
    occurrences: Sequence[Occurrence],
    min_iou: float = MIN_IOU,
    untimed: Collection[int] = (),
) -> list[bool]:
    """Tell whether each of the best `DEPTH` hits that count is right."""
    return [right for _, right in islice(_judged(hits, occurrences, min_iou, untimed), DEPTH)]


def judged_hits(
    query: str, hits: Sequence[Match], occurrences: Sequence[Occurrence], untimed: Collection[int]
) -> JudgedHits:
    """Judge the hits that count towards precision and recall.

    A frequent gloss gets more than `DEPTH`, so that it can reach a recall of 1.
    """
    wanted = _relevant(occurrences, untimed)
    pairs = list(islice(_judged(hits, occurrences, MIN_IOU, untimed), max(DEPTH, 2 * wanted)))
    return JudgedHits(query, wanted, [hit for hit, _ in pairs], [right for _, right in pairs])


def _relevant(occurrences: Sequence[Occurrence], untimed: Collection[int]) -> int:
    """Count what there is to find. An `untimed` video counts once."""
    timed = {(o.track.id, o.span) for o in occurrences if o.track.video.id not in untimed}
    return len(timed) + len({o.track.video.id for o in occurrences}.intersection(untimed))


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
    relevant = _relevant(occurrences, untimed)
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
