"""These stand in for another tool's features. They are made from the hands' landmarks."""

import numpy as np

from signlookup import tracking
from signlookup.core.landmarks import hands_of, normalise
from signlookup.core.tracks import POINTS
from signlookup.features.trim.rests import signing_frames

WIDTH = 48
_LAYER = np.random.default_rng(0).normal(size=(2 * 21 * 2, WIDTH)) * 0.3


def features_of(points):
    """As with real ones, a large part of every row is the same."""
    hands = np.nan_to_num(hands_of(normalise(points))[..., :2]).reshape(len(points), -1)
    return (np.sin(hands @ _LAYER) + 5).astype(np.float32)


def rows_of(video, step=4):
    """Give a row for every `step` frames of whoever signs in a video, and zeros in the rests."""
    points = np.full((round(tracking.duration(video) * 25), POINTS, 3), np.nan, np.float32)
    for track in tracking.track(video)[:1]:
        points[track.first_frame : track.end_frame] = track.points[
            : len(points) - track.first_frame
        ]
    rows = features_of(points) * signing_frames(normalise(points))[:, None]
    return rows[(len(rows) - 1) % step // 2 :: step]


def write_feature_files(folder, videos):
    folder.mkdir(exist_ok=True, parents=True)
    for video in videos:
        np.save(folder / f"{video.stem}.npy", rows_of(video))
    return folder


class Hands:
    """This is a user's extractor, which counts its calls."""

    name, dim, needs_video, calls = "hands", WIDTH, False, 0

    def encode(self, excerpt):
        self.calls += 1
        return features_of(excerpt.landmarks)
