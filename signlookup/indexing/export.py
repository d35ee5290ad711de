"""This module exports features and landmarks as .npy files, or landmarks as .pose files."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from signlookup.core.spans import FPS
from signlookup.core.tracks import require_landmarks
from signlookup.formats.outputs import check_output_folder, check_outputs, corpus_files
from signlookup.formats.pose_writer import write_pose
from signlookup.formats.tables import write_csv
from signlookup.tracking.tracklets import picture_size
from signlookup_index import Store
from signlookup_index.records import VideoRecord
from signlookup_index.selection import fold_filename

_LISTING = "tracks.csv"
_COLUMNS = ("file", "video", "recording", "track", "signer", "frames", "fps")


def export_tracks(
    store: Store,
    videos: Sequence[VideoRecord],
    folder: Path,
    *,
    landmarks: bool = False,
    pose: bool = False,
    overwrite: bool = False,
) -> list[Path]:
    """Write an array for each track, whose row n is frame n of the video, and a table of them.

    Features are zero, and landmarks NaN, wherever the person is not seen.
    With `pose`, the landmarks go in .pose files.
    """
    check_output_folder(folder)
    suffix = ".pose" if pose else ".landmarks.npy" if landmarks else ".npy"
    names, rows, landmarks = set(), [], landmarks or pose
    snapshot, tracks = store.snapshot(), {}
    for video in videos:
        if landmarks:
            require_landmarks(video, "this export")
        stem, copy = video.path.stem, 1
        while fold_filename(stem) in names:
            copy += 1
            stem = f"{video.path.stem}-{copy}"
        names.add(fold_filename(stem))
        for track in snapshot.tracks_of[video.id]:
            tracks[folder / f"{stem}.track{track.number}{suffix}"] = track
    check_outputs([folder / _LISTING, *tracks], overwrite=overwrite, inputs=corpus_files(store))
    folder.mkdir(parents=True, exist_ok=True)
    for path, track in tracks.items():
        values = store.landmarks(track.id) if landmarks else store.raw_features(track.id)
        video = track.video
        after = max(round(video.duration * FPS) - track.first_frame - track.frames, 0)
        padding = [(track.first_frame, after)] + [(0, 0)] * (values.ndim - 1)
        whole = np.pad(values, padding, constant_values=np.nan if landmarks else 0)
        if pose:
            write_pose(path, whole, *_size(video, values))
        else:
            np.save(path, whole)
        rows.append(
            (path.name, video.path, video.recording, track.number, track.signer, len(whole), FPS)
        )
    with (folder / _LISTING).open("w", encoding="utf-8", newline="") as listing:
        write_csv(listing, _COLUMNS, rows)
    return list(tracks)


def _size(video: VideoRecord, points: np.ndarray) -> tuple[int, int]:
    """Find the picture's width and height or, if its file has gone, one that holds the points."""
    if size := picture_size(video.path):
        return size
    return round(1080 * float(np.clip(np.nanmax(points[..., 0], initial=0), 16 / 9, 8))), 1080
