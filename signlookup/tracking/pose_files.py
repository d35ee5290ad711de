"""This module reads landmarks from `.pose` files (pose-format, in MediaPipe Holistic's layout)."""

import math
from pathlib import Path
from typing import Any

import numpy as np

from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError
from signlookup.core.spans import FPS, to_frame
from signlookup.core.tracks import BODY, LEFT_HAND, POINTS, WHOLE_PICTURE, Box, Track
from signlookup.tracking.boxes import has_body, signing_box

POSE_SUFFIX = ".pose"

_SIDES = ("LEFT", "RIGHT")
BODY_NAMES = [
    "NOSE",
    *(f"{side}_EYE{part}" for side in _SIDES for part in ("_INNER", "", "_OUTER")),
    *(f"{side}_EAR" for side in _SIDES),
    *(f"MOUTH_{side}" for side in _SIDES),
    *(
        f"{side}_{joint}"
        for limb in ("SHOULDER ELBOW WRIST PINKY INDEX THUMB", "HIP KNEE ANKLE HEEL FOOT_INDEX")
        for joint in limb.split()
        for side in _SIDES
    ),
]
"""These are MediaPipe's names for the 33 points of the body, in order."""


def is_pose_file(path: str | Path) -> bool:
    return Path(path).suffix.lower() == POSE_SUFFIX


def read_tracks(path: str | Path, start: int, end: int | None, crop: Box | None) -> list[Track]:
    """Read a track for each person between two frames of the timeline who is inside `crop`."""
    file = PoseFile(path)
    start, end = max(start, 0), file.length if end is None else min(end, file.length)
    if start >= end:
        return []
    tracks = []
    for points in file.read(start, end, file.columns):
        seen = np.flatnonzero(has_body(points))
        if not len(seen):
            continue
        points = points[seen[0] : seen[-1] + 1]
        _restore_depth(points, file.width)
        points /= file.height
        box = signing_box(points, file.width / file.height)
        left, top, right, bottom = crop or WHOLE_PICTURE
        if left <= (box[0] + box[2]) / 2 <= right and top <= (box[1] + box[3]) / 2 <= bottom:
            tracks.append(Track(points, start + int(seen[0]), box))
    return tracks


def read_face(path: str | Path, track: Track) -> np.ndarray:
    """Read the (frames, 468, 3) face of a track's person: all NaN if the file has no whole face."""
    file = PoseFile(path)
    people = file.read(track.first_frame, track.end_frame, [*file.columns, *file.face])
    people[..., :2] /= file.height
    misfit = np.nan_to_num(abs(people[:, :, BODY, :2] - track.points[:, BODY, :2]), nan=1.0)
    face = people[misfit.sum(axis=(1, 2, 3)).argmin(), :, POINTS:]
    _restore_depth(face, file.width, slice(None))
    face[..., 2] /= file.height
    return face


class PoseFile:
    """This is a checked `.pose` file, whose frames are read on demand.

    `duration` is in seconds and `length` in frames of the timeline. The file has `frames` frames
    of its own, at `rate` a second. `columns` are its numbers for our 75 points, and `face` those
    for the face mesh.
    """

    def __init__(self, path: str | Path) -> None:
        from pose_format.pose_body import EmptyPoseBody

        self._path = path
        pose = self._load(pose_body=EmptyPoseBody)
        self.rate, self.frames = float(pose.body.fps), len(pose.body.data)
        if not (self.frames and 0 < self.rate < math.inf):
            raise BadFileError(path, "it has no frames, or no frame rate")
        self.duration = self.frames / self.rate
        if self.duration > limits.MAX_VIDEO_SECONDS:
            hours = limits.MAX_VIDEO_SECONDS / 3600
            raise LimitError(path, f"it lasts longer than the limit of {hours:.0f} hours")
        self.length = max(1, to_frame(self.duration))
        self.width = max(pose.header.dimensions.width, 1)
        self.height = max(pose.header.dimensions.height, 1)
        parts: dict[str, dict[str, int]] = {}
        count = 0
        for part in pose.header.components:
            parts[part.name] = {name: count + n for n, name in enumerate(part.points)}
            count += len(part.points)
        body = parts.get("POSE_LANDMARKS", {})
        hands = [n for side in _SIDES for n in parts.get(f"{side}_HAND_LANDMARKS", {}).values()]
        if len(hands) != 42 or not {"LEFT_SHOULDER", "RIGHT_SHOULDER"} <= body.keys():
            found = ", ".join(parts) or "none"
            raise BadFileError(path, f"needs MediaPipe Holistic's body and hands, but has {found}")
        self.columns = [body.get(name, -1) for name in BODY_NAMES] + hands
        face = list(parts.get("FACE_LANDMARKS", {}).values())
        self.face = face[:468] if len(face) >= 468 else [-1] * 468
        self._load(start_frame=self.frames - 1, end_frame=self.frames)  # Is the end there?

    def read(self, start: int, end: int, columns: list[int]) -> np.ndarray:
        """Read (people, frames, points, 3) on the timeline, NaN where unseen or in column -1."""
        middles = (np.arange(start, end) + 0.48) / FPS
        rows = np.minimum((middles * self.rate).astype(int), self.frames - 1)
        chunks = []
        # A minute at a time, since the face makes a file eight times what is kept of it.
        for chunk in np.split(rows, range(60 * FPS, len(rows), 60 * FPS)):
            body = self._load(start_frame=int(chunk[0]), end_frame=int(chunk[-1]) + 1).body
            data = np.ma.getdata(body.data)[chunk - chunk[0]][:, :, columns, :3]
            points = np.zeros((*data.shape[:3], 3), np.float32)
            points[..., : data.shape[3]] = data
            seen = body.confidence[chunk - chunk[0]][:, :, columns] > 0
            points[~(seen & np.isfinite(points).all(axis=3) & (np.array(columns) >= 0))] = np.nan
            chunks.append(points)
        return np.ascontiguousarray(np.concatenate(chunks).swapaxes(0, 1))

    def _load(self, **options: Any) -> Any:
        from pose_format import Pose

        try:
            with Path(self._path).open("rb") as file:
                return Pose.read(file, **options)
        except OSError as error:
            raise BadFileError(self._path, (error.strerror or "cannot be read").lower()) from error
        except Exception as error:  # pose-format has no error of its own for a malformed file.
            raise BadFileError(self._path, "not a .pose file, or a truncated one") from error


def _restore_depth(
    points: np.ndarray, width: int, part: slice = slice(LEFT_HAND.start, None)
) -> None:
    """Bring z to the unit of x: pose-format has written it both in pixels and in picture widths."""
    steps = np.nansum(abs(np.diff(points[:, part], axis=1)), axis=(0, 1))
    if steps[2] * math.sqrt(width) < steps[0] / 3:
        points[..., 2] *= width
