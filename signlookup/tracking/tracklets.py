"""This module splits a finished track into tracklets, where its person leaves or changes place."""

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from signlookup.core.errors import BadFileError
from signlookup.core.spans import FPS
from signlookup.core.tracks import WHOLE_PICTURE, Box, Track
from signlookup.tracking.boxes import body_positions, has_body, signing_box
from signlookup.tracking.pose_files import PoseFile, is_pose_file
from signlookup.video import probe
from signlookup_index.records import Tracklet

_GAP, _SETTLED = FPS, FPS // 2
"""In frames, a shorter absence is a lapse of the tracker, and a shorter move is ignored."""
_MOVED = 0.8
"""A change of place is this many shoulder widths, plus twice the log of the change in size."""
_WIDE_BOX = 4.2
"""A box of this many shoulder widths is wider than the signing space of one place."""
_BLOCK = 60 * FPS


def find_tracklets(track: Track, video: Path | None, crop: Box | None) -> tuple[Tracklet, ...]:
    """Split a track into the stretches in which its person is seen in one place.

    Each has a box of its own if the person moves and the `video` is there to give its shape.
    """
    seen, positions = np.flatnonzero(has_body(track.points)), np.empty((len(track.points), 3))
    positions[seen] = body_positions(track.points)
    runs = np.split(seen, np.flatnonzero(np.diff(seen) > _GAP) + 1) if len(seen) else []
    parts = [rows for run in runs for rows in _split_at_moves(run, positions)]
    middles = np.array([np.median(positions[rows], axis=0) for rows in parts])
    moves = bool(parts) and _distances(middles, middles[0]).max() > _MOVED / 2
    size = picture_size(video) if video and moves else None
    tracklets = []
    for rows in parts:
        first, end, box = int(rows[0]), int(rows[-1]) + 1, track.box
        if size:
            box = signing_box(track.points[first:end], size[0] / size[1], crop or WHOLE_PICTURE)
        left, top, right, bottom = map(float, box)
        frames = int(track.first_frame + first), int(track.first_frame + end)
        tracklets.append(Tracklet(*frames, (left, top, right, bottom)))
    return tuple(tracklets)


def split_by_place(track: Track, video: Path) -> list[Track]:
    """Split a track whose box spans several places into tracklets with boxes of their own.

    Any other track is returned whole.
    """
    size, widths = picture_size(video), body_positions(track.points)[:, 2]
    if size is None or not len(widths):
        return [track]
    aspect = size[0] / size[1]
    if (track.box[2] - track.box[0]) * aspect < _WIDE_BOX * np.median(widths):
        return [track]
    parts = (track.cut(t.first_frame, t.end_frame) for t in find_tracklets(track, None, None))
    return [replace(part, box=signing_box(part.points, aspect, track.box)) for part in parts]


def main_box(sign: Track, video: Path) -> Box:
    """Find the box in which the person is for most of a short part of their track."""
    return max(split_by_place(sign, video), key=lambda part: len(part.points)).box


def picture_size(path: Path) -> tuple[int, int] | None:
    """Give the width and height of a video or `.pose` file, or None if it cannot be read."""
    with suppress(BadFileError, OSError):
        info = PoseFile(path) if is_pose_file(path) else probe(path)
        return info.width, info.height
    return None


def _distances(positions: np.ndarray, place: np.ndarray) -> np.ndarray:
    apart = np.linalg.norm(positions[:, :2] - place[:2], axis=1) / np.maximum(
        positions[:, 2], place[2]
    )
    return np.asarray(apart + 2 * abs(np.log(positions[:, 2] / place[2])))


def _split_at_moves(rows: np.ndarray, positions: np.ndarray) -> Iterator[np.ndarray]:
    """Split the rows wherever the person has left the place in which they began."""
    while len(rows):
        origin, end = np.median(positions[rows[:_SETTLED]], axis=0), len(rows)
        for first in range(1, len(rows) - _SETTLED + 1, _BLOCK):
            far = _distances(positions[rows[first : first + _BLOCK + _SETTLED]], origin) > _MOVED
            gone = np.flatnonzero(np.convolve(far, np.ones(_SETTLED), "valid") == _SETTLED)
            if len(gone):
                end = first + int(gone[0])
                break
        yield rows[:end]
        rows = rows[end:]
