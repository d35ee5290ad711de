"""This module defines the timeline of 25 frames a second, and stretches of time on it.

Time zero is what a player shows as zero. The end of a span is not part of it.
"""

from collections.abc import Iterable, Sequence

FPS = 25


def to_frame(seconds: float) -> int:
    """The nearest frame boundary.

    >>> to_frame(1.03)
    26
    """
    return round(seconds * FPS)


def to_seconds(frame: float) -> float:
    """When a frame begins, to the millisecond.

    >>> to_seconds(26)
    1.04
    """
    return round(float(frame) / FPS, 3)


Span = tuple[float, float]


def shared(a: Sequence[float], b: Sequence[float]) -> float:
    """How long two spans overlap. Whatever follows a start and an end is ignored."""
    return float(max(0, min(a[1], b[1]) - max(a[0], b[0])))


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    """
    >>> iou((0, 10), (5, 20))
    0.25
    """
    return shared(a, b) / max(max(a[1], b[1]) - min(a[0], b[0]), 1e-9)


def same_stretch(a: Span, b: Span, share: float = 0.5) -> bool:
    """Whether two spans share more than half of the shorter: neighbouring signs do not.

    >>> same_stretch((1.0, 1.5), (1.2, 2.0)), same_stretch((1.0, 1.5), (1.4, 2.0))
    (True, False)
    """
    return shared(a, b) > share * min(a[1] - a[0], b[1] - b[0])


def shifted(span: Span, seconds: float) -> Span:
    """To the millisecond, as every file gives times."""
    return round(span[0] + seconds, 3), round(span[1] + seconds, 3)


def merge_spans(spans: Iterable[Span], pause: float = 0.0) -> list[Span]:
    """
    >>> merge_spans([(5, 6), (0, 1), (2, 3)], pause=1)
    [(0, 3), (5, 6)]
    """
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= pause:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def without(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    """
    >>> without([(0, 5), (6, 9)], [(1, 2), (4, 7)])
    [(0, 1), (2, 4), (7, 9)]
    """
    left, ahead = [], merge_spans(holes)[::-1]
    for start, end in merge_spans(spans):
        while ahead and ahead[-1][0] < end:
            if ahead[-1][0] > start:
                left.append((start, ahead[-1][0]))
            start = max(start, ahead[-1][1])
            if start >= end:
                break
            ahead.pop()
        if start < end:
            left.append((start, end))
    return left


def in_both(spans: Sequence[Span], others: Iterable[Span]) -> list[Span]:
    """
    >>> in_both([(0, 5), (6, 9)], [(1, 2), (4, 7)])
    [(1, 2), (4, 5), (6, 7)]
    """
    return without(spans, without(spans, others))
