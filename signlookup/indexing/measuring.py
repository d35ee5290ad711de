"""What the catalog keeps of a track's landmarks: when and where it is, and its lost hands."""

from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from signlookup.errors import BadFileError
from signlookup.footage_files import has_changed
from signlookup.progress import OnProgress, counted
from signlookup.stays import seconds_seen
from signlookup.timeline import FPS
from signlookup.tracking.places import has_body, places, signing_box
from signlookup.tracking.pose_files import is_pose_file, pose_size
from signlookup.tracks import (
    LEFT_HAND,
    LEFT_WRIST,
    RIGHT_HAND,
    RIGHT_WRIST,
    WHOLE_PICTURE,
    Box,
    Track,
)
from signlookup.video import probe
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import NewVideo, Stay, TrackRecord
from signlookup_index.writer import Writer

OFTEN_LOST = 0.3
"""Of the time for which a hand is raised. See benchmarks/lost_hands.py."""
_RAISED, _FEWEST_RAISED = 0.8, 2 * FPS
"""Shoulder widths below the shoulders; and the frames of such hands that a share needs."""
_GAP, _SETTLED = FPS, FPS // 2
"""Frames: a shorter absence is a lapse of the tracker, and a shorter move is no change of place."""
_MOVED = 0.8
"""Shoulder widths of movement, plus twice the logarithm of the change in size."""
_BLOCK = 60 * FPS


def measured(video: NewVideo) -> NewVideo:
    tracks = []
    for new in video.tracks:
        track = Track(new.landmarks, new.first_frame, new.box)
        stays = find_stays(track, video.file.path, video.crop)
        tracks.append(replace(new, stays=stays, hands_lost=hands_lost(track.points)))
    return replace(video, tracks=tracks)


def measure_stored(writer: Writer, tracks: Sequence[TrackRecord], progress: OnProgress) -> None:
    """Those that an earlier release stored."""
    found = {}
    wanted = [track for track in tracks if track.hands_lost is None]
    for record in counted("measuring tracks", wanted, progress) if wanted else ():
        with suppress(DamagedIndexError):
            track, video = Track.stored(writer.store, record), record.video
            stays = find_stays(track, None if has_changed(video) else video.path, video.crop)
            found[record.id] = stays, hands_lost(track.points)
    if found:
        writer.set_measures(found)


def hands_lost(points: np.ndarray) -> float:
    """Of the wrists that are raised and in the picture, the share that have no hand."""
    seen, (_, shoulders, widths) = has_body(points), places(points).T
    wrists = points[:, [LEFT_WRIST, RIGHT_WRIST], 1][seen]
    raised = (wrists < (shoulders + _RAISED * widths)[:, None]) & (wrists < 1)
    lost = np.isnan(points[:, [LEFT_HAND.start, RIGHT_HAND.start], 0][seen])
    return round(float(lost[raised].mean()), 3) if raised.sum() >= _FEWEST_RAISED else 0.0


def often_lost(tracks: Sequence[TrackRecord]) -> TrackRecord | None:
    """The one of a video's tracks whose hands were lost most, if often. Passers-by do not count."""
    longest = max(map(seconds_seen, tracks), default=0)
    bad = [
        t for t in tracks if (t.hands_lost or 0) >= OFTEN_LOST and 10 * seconds_seen(t) >= longest
    ]
    return max(bad, key=lambda track: track.hands_lost or 0, default=None)


def find_stays(track: Track, video: Path | None, crop: Box | None) -> tuple[Stay, ...]:
    """Each has a box of its own if the person moves, and the `video` is there to give its shape."""
    seen, where = np.flatnonzero(has_body(track.points)), np.empty((len(track.points), 3))
    where[seen] = places(track.points)
    runs = np.split(seen, np.flatnonzero(np.diff(seen) > _GAP) + 1) if len(seen) else []
    parts = [rows for run in runs for rows in _in_one_place(run, where)]
    middles = np.array([np.median(where[rows], axis=0) for rows in parts])
    moves = bool(parts) and _distances(middles, middles[0]).max() > _MOVED / 2
    size = picture_size(video) if video and moves else None
    stays = []
    for rows in parts:
        first, end, box = int(rows[0]), int(rows[-1]) + 1, track.box
        if size:
            box = signing_box(track.points[first:end], size[0] / size[1], crop or WHOLE_PICTURE)
        left, top, right, bottom = map(float, box)
        frames = int(track.first_frame + first), int(track.first_frame + end)
        stays.append(Stay(*frames, (left, top, right, bottom)))
    return tuple(stays)


def picture_size(path: Path) -> tuple[int, int] | None:
    """The width and height of a video or a `.pose` file. None if it cannot be read."""
    with suppress(BadFileError, OSError):
        if is_pose_file(path):
            return pose_size(path)
        info = probe(path)
        return info.width, info.height
    return None


def _distances(where: np.ndarray, place: np.ndarray) -> np.ndarray:
    apart = np.linalg.norm(where[:, :2] - place[:2], axis=1) / np.maximum(where[:, 2], place[2])
    return np.asarray(apart + 2 * abs(np.log(where[:, 2] / place[2])))


def _in_one_place(rows: np.ndarray, where: np.ndarray) -> Iterator[np.ndarray]:
    """The rows, divided wherever the person has left the place in which they began."""
    while len(rows):
        home, end = np.median(where[rows[:_SETTLED]], axis=0), len(rows)
        for first in range(1, len(rows) - _SETTLED + 1, _BLOCK):
            far = _distances(where[rows[first : first + _BLOCK + _SETTLED]], home) > _MOVED
            gone = np.flatnonzero(np.convolve(far, np.ones(_SETTLED), "valid") == _SETTLED)
            if len(gone):
                end = first + int(gone[0])
                break
        yield rows[:end]
        rows = rows[end:]
