"""A track is one person followed through a video. It has landmarks, and is made of tracklets."""

from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from signlookup.core.spans import FPS, Span, merge_spans, shared, to_seconds
from signlookup_index.records import Tracklet, TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store
    from signlookup_index.records import TrackRecord


Box = tuple[float, float, float, float]
"""Left, top, right and bottom, as fractions of the picture that a player shows."""

WHOLE_PICTURE: Box = (0.0, 0.0, 1.0, 1.0)

# MediaPipe Holistic's order. Left and right are the signer's own.
POINTS = 75
BODY, LEFT_HAND, RIGHT_HAND = slice(0, 33), slice(33, 54), slice(54, 75)
NOSE, LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_WRIST, RIGHT_WRIST = 0, 11, 12, 15, 16
LEFT_ELBOW, RIGHT_ELBOW = 13, 14


@dataclass(frozen=True, eq=False)
class Track:
    """`points` is (frames, 75, 3), from `first_frame` of the video on.

    x and y are in picture heights from the top left corner, z is in the same unit and counts from
    the wrist within a hand, and a point that was not seen is NaN. `box` holds the signing space.
    `appearance` is the colours of their clothes, by which pieces of a video are joined. It is not
    stored.
    """

    points: np.ndarray
    first_frame: int = 0
    box: Box = WHOLE_PICTURE
    appearance: np.ndarray | None = None

    @classmethod
    def stored(cls, store: "Store", record: "TrackRecord") -> "Track":
        """An indexed track, read-only."""
        return cls(store.landmarks(record.id), record.first_frame, record.box)

    @property
    def end_frame(self) -> int:
        return self.first_frame + len(self.points)

    def cut(self, start: int, end: int) -> "Track":
        """The part between two frames of the video."""
        start = max(start, self.first_frame)
        rows = slice(start - self.first_frame, max(end, start) - self.first_frame)
        return replace(self, points=self.points[rows], first_frame=start)


_HANDOVER = 1.0
"""Seconds for which two who take turns may both be seen, as in a dissolve."""


def tracklets_of(track: TrackRecord) -> Sequence[Tracklet]:
    """A track that has not been measured counts as being in its box throughout."""
    return track.tracklets or [
        Tracklet(track.first_frame, track.first_frame + track.frames, track.box)
    ]


def turns_of(track: TrackRecord) -> list[Span]:
    """The stretches in which the person is seen, wherever that is."""
    return merge_spans(map(_span, tracklets_of(track)))


def seconds_seen(track: TrackRecord) -> float:
    return to_seconds(
        sum(tracklet.end_frame - tracklet.first_frame for tracklet in tracklets_of(track))
    )


def seen_for(track: TrackRecord, span: Span) -> float:
    """For how many seconds of the span the person is seen."""
    return round(sum(shared(_span(tracklet), span) for tracklet in _during(track, span)), 6)


def is_there(track: TrackRecord, span: Span) -> bool:
    """Whether the person is seen for most of the span, or of as much of it as was filmed."""
    filmed = shared(span, (0, track.video.duration))
    return (seen := seen_for(track, span)) > 0 and 2 * seen >= filmed


def box_at(track: TrackRecord, span: Span) -> Box:
    """Where the person is then. If they are away, where they are nearest in time."""

    def distance(tracklet: Tracklet) -> float:
        return max(_span(tracklet)[0] - span[1], span[0] - _span(tracklet)[1])

    tracklets = _during(track, span) or [min(tracklets_of(track), key=distance)]
    # A span that only brushes another shot is still shown close up.
    longest = max(shared(_span(tracklet), span) for tracklet in tracklets)
    return _union(
        tracklet.box for tracklet in tracklets if 3 * shared(_span(tracklet), span) >= longest
    )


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


def _span(tracklet: Tracklet) -> Span:
    return tracklet.first_frame / FPS, tracklet.end_frame / FPS


def _during(track: TrackRecord, span: Span) -> Sequence[Tracklet]:
    tracklets = tracklets_of(track)
    first = bisect_right(tracklets, span[0], key=lambda tracklet: tracklet.end_frame / FPS)
    return tracklets[
        first : bisect_left(tracklets, span[1], key=lambda tracklet: tracklet.first_frame / FPS)
    ]


def _union(boxes: Iterable[Box]) -> Box:
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)
