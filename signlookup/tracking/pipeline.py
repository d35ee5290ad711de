"""This module has the tracker's entry points, which turn a video or `.pose` file into tracks."""

import math
from pathlib import Path

import numpy as np

from signlookup.core.spans import FPS
from signlookup.core.tracks import Box, Track
from signlookup.tracking import pose_files
from signlookup.tracking.appearance import median_appearance
from signlookup.tracking.boxes import signing_box
from signlookup.tracking.identity import deduplicate, join, link_tracklets
from signlookup.tracking.mediapipe_models import find_face
from signlookup.tracking.pictures import Crop, Region
from signlookup.tracking.scene import interpolate_landmarks, track_people
from signlookup.video import probe

_CAREFUL_FRAMES = 8 * FPS
_PIECE_FRAMES = 300 * FPS
_EYES_AND_MOUTH = [5, 2, 9, 10]


def duration(path: str | Path) -> float:
    """Measure a video or `.pose` file in seconds."""
    return (pose_files.PoseFile(path) if pose_files.is_pose_file(path) else probe(path)).duration


def track(
    path: str | Path, start: int = 0, end: int | None = None, *, crop: Box | None = None
) -> list[Track]:
    """Make one track for each person between two frames, from left to right.

    A clip of a few seconds, such as a query, is tracked more closely, at every frame.
    """
    if pose_files.is_pose_file(path):
        return join([pose_files.read_tracks(path, start, end, crop)])
    length = probe(path).frames
    start, end = max(start, 0), length if end is None else min(end, length)
    careful = end - start <= _CAREFUL_FRAMES
    firsts = range(start, end, _PIECE_FRAMES)
    return join([_track(path, n, min(n + _PIECE_FRAMES, end), crop, careful) for n in firsts])


def track_piece(
    path: str | Path, start: int, end: int | None, *, crop: Box | None = None
) -> list[Track]:
    """Track everyone between two frames, on one core. `join` makes whole tracks of such pieces.

    A video of a few seconds is tracked as closely as it would be as a query.
    """
    if pose_files.is_pose_file(path):
        return pose_files.read_tracks(path, start, end, crop)
    return _track(path, max(start, 0), end, crop, probe(path).frames <= _CAREFUL_FRAMES)


def face_landmarks(path: str | Path, track: Track) -> np.ndarray:
    """Find a track's (frames, 468, 3) face mesh, in its rows and units, with NaN where unseen."""
    if pose_files.is_pose_file(path):
        return pose_files.read_face(path, track)
    view = Crop(path, None)
    faces = np.full((len(track.points), 468, 3), np.nan, np.float32)
    mesh = None
    for row, picture in enumerate(view.pictures(track.first_frame, track.end_frame)):
        head = track.points[row, _EYES_AND_MOUTH, :2] / view.unit[:2]
        if np.isnan(head).any():
            mesh = None
            continue
        rough = _face_region(head, head[:2], 4.0)
        if mesh is None or rough.offset(_mesh_region(mesh)) > 0.3:
            mesh = find_face(picture, rough)
        if mesh is not None:
            mesh = find_face(picture, _mesh_region(mesh))
        if mesh is not None:
            faces[row] = mesh * view.unit
    return faces


def _mesh_region(mesh: np.ndarray) -> Region:
    return _face_region(mesh[:, :2], mesh[[33, 263], :2], 1.5)


def _face_region(points: np.ndarray, eyes: np.ndarray, scale: float) -> Region:
    """Make a square around (N, 2) points, level with the person's right and left eye."""
    low, high = points.min(axis=0), points.max(axis=0)
    across, down = eyes[1] - eyes[0]
    x, y = ((low + high) / 2).tolist()
    return Region(x, y, max(scale * float((high - low).max()), 4.0), math.atan2(down, across))


def _track(
    path: str | Path, start: int, end: int | None, crop: Box | None, careful: bool
) -> list[Track]:
    view = Crop(path, crop)
    tracklets = []
    for observations in track_people(view.pictures(start, end), start, careful=careful):
        first, points = interpolate_landmarks(observations)
        points = points * view.unit + view.corner
        box = signing_box(points, view.aspect, view.box)
        tracklets.append(Track(points, first, box, median_appearance(observations.appearances)))
    return link_tracklets(deduplicate(tracklets))
