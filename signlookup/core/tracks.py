"""This module defines a track, one person followed through a video, and says when they are seen.

A track has landmarks. Its tracklets are the stretches in which the person is seen in one place.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

from signlookup.core.spans import FPS, Span, merge_spans, overlap_length, to_seconds
from signlookup_index.records import Tracklet, TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store


Box = tuple[float, float, float, float]
"""A box is left, top, right and bottom, as fractions of the picture that a player shows."""

WHOLE_PICTURE: Box = (0.0, 0.0, 1.0, 1.0)

# MediaPipe Holistic's order. Left and right are the signer's own.
POINTS = 75
BODY, LEFT_HAND, RIGHT_HAND = slice(0, 33), slice(33, 54), slice(54, 75)
NOSE, LEFT_SHOULDER, RIGHT_SHOULDER, LEFT_WRIST, RIGHT_WRIST = 0, 11, 12, 15, 16
LEFT_ELBOW, RIGHT_ELBOW = 13, 14

_HANDOVER = 1.0
"""Two people who take turns may both be seen for this many seconds, as in a dissolve."""


@dataclass(frozen=True, eq=False)
class Track:
    """A track holds one person's (frames, 75, 3) landmarks, from `first_frame` of the video on.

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
    def stored(cls, store: "Store", record: TrackRecord) -> "Track":
        """Load an indexed track. Its landmarks are read-only."""
        return cls(store.landmarks(record.id), record.first_frame, record.box)

    @property
    def end_frame(self) -> int:
        return self.first_frame + len(self.points)

    def cut(self, start: int, end: int) -> "Track":
        """Take the part between two frames of the video."""
        start = max(start, self.first_frame)
        rows = slice(start - self.first_frame, max(end, start) - self.first_frame)
        return replace(self, points=self.points[rows], first_frame=start)


def tracklets_of(track: TrackRecord) -> Sequence[Tracklet]:
    """Give a track's tracklets. One stored without any counts as being in its box throughout."""
    return track.tracklets or [
        Tracklet(track.first_frame, track.first_frame + track.frames, track.box)
    ]


def visible_spans(track: TrackRecord) -> list[Span]:
    """List the spans in which the person is seen, wherever in the picture that is."""
    return merge_spans(map(_span, tracklets_of(track)))


def seconds_seen(track: TrackRecord) -> float:
    """Count the seconds for which the person is seen in all."""
    return to_seconds(sum(part.end_frame - part.first_frame for part in tracklets_of(track)))


def seen_for(track: TrackRecord, span: Span) -> float:
    """Count the seconds of a span for which the person is seen."""
    return round(sum(overlap_length(_span(tracklet), span) for tracklet in _during(track, span)), 6)


def is_visible(track: TrackRecord, span: Span) -> bool:
    """Say whether the person is seen for most of the span, or of as much of it as was filmed."""
    filmed = overlap_length(span, (0, track.video.duration))
    return (seen := seen_for(track, span)) > 0 and 2 * seen >= filmed


def box_at(track: TrackRecord, span: Span) -> Box:
    """Find the person's box during a span. If they are away, take the one nearest in time."""

    def distance(tracklet: Tracklet) -> float:
        return max(_span(tracklet)[0] - span[1], span[0] - _span(tracklet)[1])

    tracklets = _during(track, span) or [min(tracklets_of(track), key=distance)]
    # A span that only brushes another shot is still shown close up.
    longest = max(overlap_length(_span(tracklet), span) for tracklet in tracklets)
    boxes = (
        tracklet.box
        for tracklet in tracklets
        if 3 * overlap_length(_span(tracklet), span) >= longest
    )
    left, top, right, bottom = zip(*boxes, strict=True)
    return min(left), min(top), max(right), max(bottom)


def seen_together(a: TrackRecord, b: TrackRecord) -> bool:
    """Say whether two people are in one picture at once, and so do not take turns."""
    if a.video.id != b.video.id:
        return False
    together = max(seen_for(b, turn) for turn in visible_spans(a))
    return together > min(_HANDOVER, seconds_seen(a) / 2, seconds_seen(b) / 2)


def box_iou(a: Box, b: Box) -> float:
    """Compute the intersection over union of two boxes."""
    both = overlap_length(a[::2], b[::2]) * overlap_length(a[1::2], b[1::2])
    areas = sum((right - left) * (bottom - top) for left, top, right, bottom in (a, b))
    return both / max(areas - both, 1e-9)


def _span(tracklet: Tracklet) -> Span:
    return tracklet.first_frame / FPS, tracklet.end_frame / FPS


def _during(track: TrackRecord, span: Span) -> Sequence[Tracklet]:
    tracklets = tracklets_of(track)
    first = bisect_right(tracklets, span[0], key=lambda tracklet: tracklet.end_frame / FPS)
    end = bisect_left(tracklets, span[1], key=lambda tracklet: tracklet.first_frame / FPS)
    return tracklets[first:end]
