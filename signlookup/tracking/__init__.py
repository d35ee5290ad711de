"""Body and hand landmarks of everyone who signs in a video or `.pose` file."""

from signlookup.tracking.footage import duration, face_landmarks, track, track_piece
from signlookup.tracking.identity import join
from signlookup.tracking.pose_files import POSE_SUFFIX
from signlookup.tracking.survey import would_gain

VERSION = 2
"""Changes when indexed videos may gain from being tracked again, and `would_gain` with it."""

__all__ = [
    "POSE_SUFFIX",
    "VERSION",
    "duration",
    "face_landmarks",
    "join",
    "track",
    "track_piece",
    "would_gain",
]
