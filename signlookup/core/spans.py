"""This module defines the timeline of 25 frames a second, and stretches of time on it.

Time zero is what a player shows as zero. The end of a span is not part of it.
"""

from collections.abc import Iterable, Sequence

FPS = 25
ROUNDING = 0.002
"""Rounding in `shifted` can bring two spans closer by at most this many seconds."""

Span = tuple[float, float]
"""A span is a start and an end, in seconds."""


def to_frame(seconds: float) -> int:
    """Convert seconds to the nearest frame boundary.

    >>> to_frame(1.03)
    26
    """
    return round(seconds * FPS)


def to_seconds(frame: float) -> float:
    """Give the time at which a frame begins, to the millisecond.

    >>> to_seconds(26)
    1.04
    """
    return round(float(frame) / FPS, 3)


def overlap_length(a: Sequence[float], b: Sequence[float]) -> float:
    """Measure how long two spans overlap. Any fields after a start and an end are ignored."""
    return float(max(0, min(a[1], b[1]) - max(a[0], b[0])))


def iou(a: Sequence[float], b: Sequence[float]) -> float:
    """Compute the intersection over union of two spans.

    >>> iou((0, 10), (5, 20))
    0.25
    """
    return overlap_length(a, b) / max(max(a[1], b[1]) - min(a[0], b[0]), 1e-9)


def same_stretch(a: Span, b: Span, share: float = 0.5) -> bool:
    """Say whether two spans overlap by over a `share` of the shorter. Neighbouring signs do not.

    >>> same_stretch((1.0, 1.5), (1.2, 2.0)), same_stretch((1.0, 1.5), (1.4, 2.0))
    (True, False)
    """
    # This runs millions of times, and `min` and `max` would take most of its time.
    overlap = (a[1] if a[1] < b[1] else b[1]) - (a[0] if a[0] > b[0] else b[0])
    one, other = a[1] - a[0], b[1] - b[0]
    return (overlap if overlap > 0 else 0) > share * (one if one < other else other)


def shifted(span: Span, seconds: float) -> Span:
    """Move a span later by some seconds, rounding to the millisecond as every file does."""
    start, end = span[0] + seconds, span[1] + seconds
    # Most times are whole milliseconds already, which is four times as quick to see as to round.
    if (start * 1000 + 0.5) // 1 / 1000 == start and (end * 1000 + 0.5) // 1 / 1000 == end:
        return start, end
    return round(start, 3), round(end, 3)


def merge_spans(spans: Iterable[Span], pause: float = 0.0) -> list[Span]:
    """Sort spans, and merge those that overlap or are at most `pause` apart.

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


def subtract_spans(spans: Iterable[Span], holes: Iterable[Span]) -> list[Span]:
    """Subtract the `holes` from the `spans`.

    >>> subtract_spans([(0, 5), (6, 9)], [(1, 2), (4, 7)])
    [(0, 1), (2, 4), (7, 9)]
    """
    kept, ahead = [], merge_spans(holes)[::-1]
    for start, end in merge_spans(spans):
        while ahead and ahead[-1][0] < end:
            if ahead[-1][0] > start:
                kept.append((start, ahead[-1][0]))
            start = max(start, ahead[-1][1])
            if start >= end:
                break
            ahead.pop()
        if start < end:
            kept.append((start, end))
    return kept


def intersect_spans(spans: Sequence[Span], others: Iterable[Span]) -> list[Span]:
    """Intersect two sets of spans.

    >>> intersect_spans([(0, 5), (6, 9)], [(1, 2), (4, 7)])
    [(1, 2), (4, 5), (6, 7)]
    """
    return subtract_spans(spans, subtract_spans(spans, others))
