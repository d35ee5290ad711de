"""This module keeps the finished pieces of a video on disk, so that a killed run can resume."""

import hashlib
import shutil
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from signlookup.core.tracks import Track
from signlookup_index.files import atomic_write
from signlookup_index.folder import PIECES

Arrays = dict[str, np.ndarray]
_ABANDONED_SECONDS = 30 * 24 * 3600


def digest(*identity: object) -> str:
    """Hash the `repr` of some values into a file name."""
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


def piece_folder(index: Path, *identity: object) -> Path:
    """Give the folder for the pieces of the work that some values identify."""
    return index / PIECES / digest(*identity)


def cached(path: Path | None, make: Callable[[], Arrays]) -> tuple[Arrays, bool]:
    """Load arrays from `path`, or make and save them, and tell whether they were loaded.

    With no `path`, nothing is saved.
    """
    if path is None:
        return make(), False
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            return dict(saved), True
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile):
        arrays = make()
    with atomic_write(path) as output:
        np.savez(output, allow_pickle=False, **arrays)
    return arrays, False


def pack(tracks: list[Track]) -> Arrays:
    """Turn tracks into arrays for an .npz file, in which "look" is the key of an appearance."""
    arrays: Arrays = {
        "first_frames": np.array([track.first_frame for track in tracks], np.int64),
        "boxes": np.array([track.box for track in tracks], np.float64),
    }
    for number, track in enumerate(tracks):
        arrays[f"points{number}"] = track.points
        if track.appearance is not None:
            arrays[f"look{number}"] = track.appearance
    return arrays


def unpack(arrays: Arrays) -> list[Track]:
    """Turn the arrays of `pack` back into tracks."""
    places = zip(arrays["first_frames"].tolist(), arrays["boxes"].tolist(), strict=True)
    return [
        Track(arrays[f"points{number}"], first_frame, tuple(box), arrays.get(f"look{number}"))
        for number, (first_frame, box) in enumerate(places)
    ]


def drop_pieces(folder: Path) -> None:
    """Delete a folder of pieces, if it is there."""
    shutil.rmtree(folder, ignore_errors=True)


def drop_abandoned_pieces(index: Path) -> None:
    """Delete the folders of pieces that no run has added to for 30 days."""
    for folder in index.glob(f"{PIECES}/" + "[0-9a-f]" * 32):
        if time.time() - folder.stat().st_mtime > _ABANDONED_SECONDS:
            drop_pieces(folder)
