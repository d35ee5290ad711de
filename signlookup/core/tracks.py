"""This module defines a track, one person followed through a video, and says when they are seen.

A track has landmarks. Its tracklets are the stretches in which the person is seen in one place.
"""

from bisect import bisect_left, bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING

import numpy as np

from signlookup.core.errors import BadFileError
from signlookup.core.spans import FPS, Span, merge_spans, overlap_length, to_seconds
from signlookup_index.records import Tracklet, TrackRecord, VideoRecord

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
    stored. A track that is not `tracked` has no landmarks: its features come from a file.
    `read_features` gives the raw features that an index holds between two frames of the video.
    """

    points: np.ndarray
    first_frame: int = 0
    box: Box = WHOLE_PICTURE
    appearance: np.ndarray | None = None
    tracked: bool = field(default=True, kw_only=True)
    read_features: Callable[[int, int], np.ndarray] | None = field(default=None, kw_only=True)

    @classmethod
    def stored(cls, store: "Store", record: TrackRecord) -> "Track":
        """Load an indexed track. Its landmarks are read-only."""

        def read(start: int, end: int) -> np.ndarray:
            first = record.first_frame
            return np.array(store.raw_features(record.id)[start - first : end - first])

        points, tracked = store.landmarks(record.id), record.video.tracked
        return cls(points, record.first_frame, record.box, tracked=tracked, read_features=read)

    @classmethod
    def untracked(cls, duration: float) -> "Track":
        """Make the track of a whole video of so many seconds, with no landmarks."""
        shape = max(round(duration * FPS), 1), POINTS, 3
        return cls(np.broadcast_to(np.float32(np.nan), shape), tracked=False)

    def stored_features(self) -> np.ndarray | None:
        """Read the track's raw features from its index, if it was loaded from one."""
        return self.read_features(self.first_frame, self.end_frame) if self.read_features else None

    @property
    def end_frame(self) -> int:
        return self.first_frame + len(self.points)

    def cut(self, start: int, end: int) -> "Track":
        """Take the part between two frames of the video."""
        start = max(start, self.first_frame)
        rows = slice(start - self.first_frame, max(end, start) - self.first_frame)
        return replace(self, points=self.points[rows], first_frame=start)

    def __getstate__(self) -> dict[str, object]:
        """Leave the index behind when a track is sent to another process."""
        return {**vars(self), "read_features": None}


def require_landmarks(video: VideoRecord, job: str) -> None:
    """Refuse a `job`, such as "drawing the tracks", on a video that has no landmarks."""
    if not video.tracked:
        reason = "its features come from a file, so it has none"
        raise BadFileError(video.path, f"{job} needs landmarks, and {reason}")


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
