"""Metrics over one query's ranked hits."""

from collections import defaultdict
from collections.abc import Collection, Sequence

from signlookup.occurrences import Occurrence
from signlookup.spans import iou

DEPTH = 100
"""Only this many of a query's hits count."""

PATIENCE = 20
"""How many hits a person reads for one query, in the count of hits checked."""

MIN_IOU = 0.25


def judge(
    hits: Sequence[Occurrence],
    occurrences: Sequence[Occurrence],
    min_iou: float = MIN_IOU,
    untimed: Collection[int] = (),
) -> list[bool]:
    """Whether each of the best hits is right: an occurrence goes to the first hit that reaches it.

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
        video, own = hit.track.video.id, free[hit.track.id]
        if video not in untimed:
            overlaps = [iou(other.span, hit.span) for other in own]
            right.append(max(overlaps, default=0) >= min_iou)
            if right[-1]:
                del own[overlaps.index(max(overlaps))]
        elif video not in seen:
            seen.add(video)
            right.append(video in holders)
    return right


def average_precision(right: Sequence[bool], relevant: int) -> float:
    """
    >>> average_precision([True, False, False, True], relevant=3)  # (1/1 + 2/4 + 0) / 3
    0.5
    """
    ranks = [rank for rank, is_right in enumerate(right, 1) if is_right]
    return sum(found / rank for found, rank in enumerate(ranks, 1)) / min(relevant, DEPTH)


def ranking_figures(
    hits: Sequence[Occurrence], occurrences: Sequence[Occurrence], untimed: Collection[int] = ()
) -> dict[str, float]:
    relevant = len(
        {
            o.track.video.id if o.track.video.id in untimed else (o.track.id, o.span)
            for o in occurrences
        }
    )
    right = judge(hits, occurrences, MIN_IOU, untimed)
    # The reader stops at the last token, or gives up.
    read = right[:PATIENCE]
    if sum(read) == relevant:
        read = read[: len(read) - read[::-1].index(True)]
    return {
        "checked": len(read),
        "found": sum(read),
        "mAP": average_precision(right, relevant),
        "mAP50": average_precision(judge(hits, occurrences, 0.5, untimed), relevant),
        "top1": float(any(right[:1])),
        "top5": float(any(right[:5])),
    }
