"""Finished pieces of an unfinished video, kept on disk so that a kill costs only the rest."""

import hashlib
import shutil
import time
import zipfile
from collections.abc import Callable
from pathlib import Path

import numpy as np

from signlookup.core.tracks import Track
from signlookup_index.files import replacing
from signlookup_index.folder import PIECES

Arrays = dict[str, np.ndarray]
ABANDONED_SECONDS = 30 * 24 * 3600


def digest(*identity: object) -> str:
    return hashlib.sha256(repr(identity).encode()).hexdigest()[:32]


def piece_folder(index: Path, *identity: object) -> Path:
    return index / PIECES / digest(*identity)


def cached(path: Path | None, make: Callable[[], Arrays]) -> tuple[Arrays, bool]:
    """The arrays, and whether an earlier run had made them. With no `path`, nothing is kept."""
    if path is None:
        return make(), False
    try:
        with path.open("rb") as file, np.load(file, allow_pickle=False) as saved:
            return dict(saved), True
    except (FileNotFoundError, ValueError, EOFError, zipfile.BadZipFile):
        arrays = make()
    with replacing(path) as output:
        np.savez(output, allow_pickle=False, **arrays)
    return arrays, False


def pack(tracks: list[Track]) -> Arrays:
    return {
        "first_frames": np.array([track.first_frame for track in tracks], np.int64),
        "boxes": np.array([track.box for track in tracks], np.float64),
        **{f"points{number}": track.points for number, track in enumerate(tracks)},
        **{
            f"look{n}": track.appearance
            for n, track in enumerate(tracks)
            if track.appearance is not None
        },
    }


def unpack(arrays: Arrays) -> list[Track]:
    places = zip(arrays["first_frames"].tolist(), arrays["boxes"].tolist(), strict=True)
    return [
        Track(arrays[f"points{number}"], first_frame, tuple(box), arrays.get(f"look{number}"))
        for number, (first_frame, box) in enumerate(places)
    ]


def drop_pieces(folder: Path) -> None:
    shutil.rmtree(folder, ignore_errors=True)


def drop_abandoned_pieces(index: Path) -> None:
    for folder in index.glob(f"{PIECES}/" + "[0-9a-f]" * 32):
        if time.time() - folder.stat().st_mtime > ABANDONED_SECONDS:
            drop_pieces(folder)
