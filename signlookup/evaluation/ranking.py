"""Metrics over one query's ranked hits."""

from collections import defaultdict
from collections.abc import Collection, Sequence
from typing import NamedTuple

from signlookup.evaluation.segments import iou

DEPTH = 100
"""Only this many of a query's hits count."""

MIN_IOU = 0.25


class Place(NamedTuple):
    """A hit or an occurrence, in seconds; the ids are its track's and its video's."""

    start: float
    end: float
    track: int
    video: int


def judge(
    hits: Sequence[Place],
    occurrences: Sequence[Place],
    min_iou: float = MIN_IOU,
    untimed: Collection[int] = (),
) -> list[bool]:
    """Whether each of the best hits is right: an occurrence goes to the first hit that reaches it.

    In an `untimed` video only the first hit counts, and it is right if the video holds the gloss.
    """
    free = defaultdict(list)
    for occurrence in occurrences:
        free[occurrence.track].append(occurrence)
    holders = {occurrence.video for occurrence in occurrences}
    seen: set[int] = set()
    verdicts: list[bool] = []
    for hit in hits:
        if len(verdicts) == DEPTH:
            break
        if hit.video not in untimed:
            nearest = max(free[hit.track], key=lambda other: iou(other, hit), default=None)
            verdicts.append(nearest is not None and iou(nearest, hit) >= min_iou)
            if nearest and verdicts[-1]:
                free[hit.track].remove(nearest)
        elif hit.video not in seen:
            seen.add(hit.video)
            verdicts.append(hit.video in holders)
    return verdicts


def average_precision(verdicts: Sequence[bool], relevant: int) -> float:
    """
    >>> average_precision([True, False, False, True], relevant=3)  # (1/1 + 2/4 + 0) / 3
    0.5
    """
    ranks = [rank for rank, right in enumerate(verdicts, 1) if right]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / min(relevant, DEPTH)


def ranking_figures(
    hits: Sequence[Place], occurrences: Sequence[Place], untimed: Collection[int] = ()
) -> dict[str, float]:
    relevant = len({o.video if o.video in untimed else o for o in occurrences})
    verdicts = judge(hits, occurrences, MIN_IOU, untimed)
    return {
        "mAP": average_precision(verdicts, relevant),
        "mAP50": average_precision(judge(hits, occurrences, 0.5, untimed), relevant),
        "top1": float(any(verdicts[:1])),
        "top5": float(any(verdicts[:5])),
    }
