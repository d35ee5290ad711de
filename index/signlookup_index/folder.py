"""This module lays out an index's folder: its marker file, and the paths of all other files."""

import json
import os
import re
import uuid
import zipfile
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np

from signlookup_index.errors import DamagedIndexError, NewerIndexError, NoIndexError
from signlookup_index.files import atomic_write, damaged, map_array
from signlookup_index.records import Encoding, TrackRecord
from signlookup_index.whitening import Normaliser

FORMAT = 1
_MARKER = "signlookup-index.json"
CATALOG = "catalog.sqlite"
LOCK = "signlookup-index.lock"
LEARNED, GROUPS, PIECES = "learned.npz", "groups.json", "pieces"
LANDMARK_SHAPE, LANDMARK_TYPE, FEATURE_TYPE = (75, 3), "<f4", "<f2"
_OPEN_FILES = 12
# What an interrupted creation or a file browser leaves in a folder that is otherwise empty.
_LITTER = {LOCK, ".DS_Store", "Thumbs.db", "desktop.ini", "lost+found"}


@dataclass(frozen=True)
class Marker:
    """The marker file claims a folder as an index.

    `id` is also in the index's catalog, and `catalog` is "sqlite" or "postgresql".
    """

    format: int
    id: str
    catalog: str


def is_index(folder: Path) -> bool:
    """Tell whether a folder has the marker of an index."""
    return (folder / _MARKER).is_file()


def check_vacant(folder: Path) -> None:
    """Refuse a place for a new index unless it is absent or empty."""
    taken = folder.exists() and (
        not folder.is_dir() or not all(_is_litter(path.name) for path in folder.iterdir())
    )
    if taken and not is_index(folder):
        raise NoIndexError(f"{folder} is not an index and is not empty: choose a new folder")


def _is_litter(name: str) -> bool:
    return name in _LITTER or bool(re.fullmatch(r"[0-9a-f]{32}\.part", name))


def write_marker(folder: Path, catalog: str) -> None:
    """Claim a folder as a new index, with a new id."""
    with atomic_write(folder / _MARKER) as file:
        file.write(json.dumps(asdict(Marker(FORMAT, uuid.uuid4().hex, catalog))).encode() + b"\n")


def read_marker(folder: Path) -> Marker:
    """Read a folder's marker, and raise an error if it is missing, damaged or too new."""
    if not is_index(folder):
        raise NoIndexError(f"no index in {folder}: make one from videos with `corpus.add()`")
    try:
        fields = json.loads((folder / _MARKER).read_bytes())
        if fields["format"] > FORMAT:
            raise newer_index_error(folder)
        return Marker(fields["format"], fields["id"], fields["catalog"])
    except (ValueError, KeyError, TypeError):
        raise DamagedIndexError(f"{folder / _MARKER} is damaged: restore it from a copy") from None


def newer_index_error(folder: Path) -> NewerIndexError:
    """Make the error for an index that a later release wrote."""
    return NewerIndexError(f"{folder} was written by a newer signlookup: upgrade to open it")


def path_columns(folder: Path, path: Path) -> dict[str, str]:
    """Spell a user's file both in full and relative to the index, which may be moved with it."""
    try:
        relative = Path(os.path.relpath(path, folder))
    except ValueError:  # It is on another drive, on Windows.
        relative = path
    return {"path": path.as_posix(), "relative_path": relative.as_posix()}


def resolve_relative(folder: Path, relative_path: str) -> Path:
    """Give the path that a stored relative path leads to from the index."""
    return Path(os.path.normpath(folder / relative_path))


def backup_path(folder: Path, revision: str) -> Path:
    """Give the path of the catalog's copy from before it was migrated from a revision."""
    return folder / f"catalog-{revision}.sqlite"


def landmarks_path(folder: Path, key: str) -> Path:
    """Give the path of the landmarks of the track with this key."""
    return folder / f"landmarks/{key}.npy"


def features_path(folder: Path, encoding: Encoding, key: str) -> Path:
    """Give the path of the features of the track with this key."""
    return folder / f"features/{encoding.key}/{key}.npy"


def kept_weights(folder: Path, encoding: Encoding | None) -> Path | None:
    """Give the path of the index's copy of a user's weights, or None if it has none."""
    name = encoding.weights_file if encoding else None
    return folder / "weights" / Path(name).name if name else None


def normaliser_path(folder: Path, key: str) -> Path:
    """Give the path of the normaliser with this key."""
    return folder / "weights" / f"{Path(key).name}.npz"


def read_normaliser(folder: Path, encoding: Encoding) -> Normaliser | None:
    """Read the normaliser of an encoding, if it has one."""
    if not encoding.normaliser:
        return None
    path = normaliser_path(folder, encoding.normaliser)
    damage = OSError, ValueError, TypeError, EOFError, zipfile.BadZipFile
    with suppress(*damage), path.open("rb") as file, np.load(file) as arrays:
        return Normaliser.from_arrays(**arrays)
    raise damaged(path, "is missing or damaged")


def segment_paths(folder: Path, key: str) -> tuple[Path, Path]:
    """Give the paths of a segment's FAISS file and of the list of its tracks."""
    return folder / f"search/{key}.faiss", folder / f"search/{key}.npy"


def read_landmarks(folder: Path, track: TrackRecord) -> np.ndarray:
    """Map a track's (frames, 75, 3) float32 landmarks, read-only. They are NaN if it has none."""
    shape = (track.frames, *LANDMARK_SHAPE)
    if not track.video.tracked:
        return np.broadcast_to(np.float32(np.nan), shape)
    return map_array(landmarks_path(folder, track.key), shape, LANDMARK_TYPE)


class FeatureFiles:
    """This function maps the features of some `tracks` by id, with no need of the catalog.

    It can be sent to another process. It keeps the last few files open.
    """

    def __init__(self, folder: Path, encoding: Encoding, tracks: Mapping[int, TrackRecord]) -> None:
        self._arguments = folder, encoding, tracks
        self._read = lru_cache(_OPEN_FILES)(lambda n: read_features(folder, encoding, tracks[n]))

    def __call__(self, track_id: int) -> np.ndarray:
        return self._read(track_id)

    def __reduce__(self) -> tuple[type, tuple[object, ...]]:
        return FeatureFiles, self._arguments


def read_features(folder: Path, encoding: Encoding, track: TrackRecord) -> np.ndarray:
    """Map a track's (frames, dim) float16 features, read-only."""
    shape = (track.frames, encoding.dim)
    return map_array(features_path(folder, encoding, track.key), shape, FEATURE_TYPE)
