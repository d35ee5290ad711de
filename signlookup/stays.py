"""When and where a track's person is seen. Between their first and last frame they may be away."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence

from signlookup.spans import Span, merge_spans, shared
from signlookup.timeline import FPS, to_seconds
from signlookup.tracks import Box
from signlookup_index.records import Stay, TrackRecord

_HANDOVER = 1.0
"""Seconds for which two who take turns may both be seen, as in a dissolve."""


def stays_of(track: TrackRecord) -> Sequence[Stay]:
    """A track that has not been measured counts as being in its box throughout."""
    return track.stays or [Stay(track.first_frame, track.first_frame + track.frames, track.box)]


def turns_of(track: TrackRecord) -> list[Span]:
    """The stretches in which the person is seen, wherever that is."""
    return merge_spans(map(_span, stays_of(track)))


def seconds_seen(track: TrackRecord) -> float:
    return to_seconds(sum(stay.end_frame - stay.first_frame for stay in stays_of(track)))


def seen_for(track: TrackRecord, span: Span) -> float:
    """For how many seconds of the span the person is seen."""
    return round(sum(shared(_span(stay), span) for stay in _during(track, span)), 6)


def is_there(track: TrackRecord, span: Span) -> bool:
    """Whether the person is seen for most of the span, or of as much of it as was filmed."""
    filmed = shared(span, (0, track.video.duration))
    return (seen := seen_for(track, span)) > 0 and 2 * seen >= filmed


def box_at(track: TrackRecord, span: Span) -> Box:
    """Where the person is then. If they are away, where they are nearest in time."""

    def distance(stay: Stay) -> float:
        return max(_span(stay)[0] - span[1], span[0] - _span(stay)[1])

    stays = _during(track, span) or [min(stays_of(track), key=distance)]
    # A span that only brushes another shot is still shown close up.
    longest = max(shared(_span(stay), span) for stay in stays)
    return _union(stay.box for stay in stays if 3 * shared(_span(stay), span) >= longest)


def beside(a: TrackRecord, b: TrackRecord) -> bool:
    """Whether both are in one picture at once, and so do not take turns."""
    if a.video.id != b.video.id:
        return False
    together = max(seen_for(b, turn) for turn in turns_of(a))
    return together > min(_HANDOVER, seconds_seen(a) / 2, seconds_seen(b) / 2)


def overlap(a: Box, b: Box) -> float:
    """The area that two boxes share, as a part of all that they cover."""
    both = shared(a[::2], b[::2]) * shared(a[1::2], b[1::2])
    areas = sum((right - left) * (bottom - top) for left, top, right, bottom in (a, b))
    return both / max(areas - both, 1e-9)


def _span(stay: Stay) -> Span:
    return stay.first_frame / FPS, stay.end_frame / FPS


def _during(track: TrackRecord, span: Span) -> Sequence[Stay]:
    stays = stays_of(track)
    first = bisect_right(stays, span[0], key=lambda stay: stay.end_frame / FPS)
    return stays[first : bisect_left(stays, span[1], key=lambda stay: stay.first_frame / FPS)]


def _union(boxes: Iterable[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)
