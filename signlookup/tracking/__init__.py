"""This package finds the body and hand landmarks of everyone who signs in a video or pose file.

Start at `pipeline`. `scene` runs the `detector` and a `body_tracker` for each person, and
`identity` joins the resulting tracklets into one track for each person.
"""

from signlookup.tracking.identity import join
from signlookup.tracking.pipeline import duration, face_landmarks, track, track_piece
from signlookup.tracking.pose_files import POSE_SUFFIX

VERSION = 2
"""Raise this when indexed videos gain from being tracked again: `index` then redoes them."""

__all__ = [
    "POSE_SUFFIX",
    "VERSION",
    "duration",
    "face_landmarks",
    "join",
    "track",
    "track_piece",
]
