"""One person followed through a video, and the layout of their landmarks."""

from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

import numpy as np

if TYPE_CHECKING:
    from signlookup_index import Store, TrackRecord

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
    `look` is the colours of their clothes, by which pieces of a video are joined. It is not stored.
    """

    points: np.ndarray
    first_frame: int = 0
    box: Box = WHOLE_PICTURE
    look: np.ndarray | None = None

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
