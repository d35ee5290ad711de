"""Finding footage, and knowing a file again by its content."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path

from signlookup.core.errors import BadFileError
from signlookup.tracking import POSE_SUFFIX
from signlookup.video import VIDEO_SUFFIXES
from signlookup_index.matching import absolute
from signlookup_index.records import VideoFile, VideoRecord

FOOTAGE_SUFFIXES = frozenset({*VIDEO_SUFFIXES, POSE_SUFFIX})
# Deleted files and thumbnails that Windows and network drives keep beside the real ones.
_SYSTEM_FOLDERS = {"$recycle.bin", "system volume information", "@eadir", "#recycle", "__macosx"}


def find_footage(
    paths: Iterable[str | PathLike[str]], skip: Callable[[BadFileError], None]
) -> list[Path]:
    """Each file named, and the videos and .pose files under each folder, once each."""
    found: dict[Path, None] = {}
    for given in paths:
        path = absolute(Path(given))
        files = list(walk(path, skip)) if path.is_dir() else [path]
        if not files:
            skip(BadFileError(path, "holds no videos or .pose files"))
        found.update(dict.fromkeys(files))
    usable = []
    for path in found:
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises without permission)
            skip(
                BadFileError(path, "is not a file" if os.access(path, os.F_OK) else "no such file")
            )
        elif any("\ud800" <= letter <= "\udfff" for letter in str(path)):
            shown = str(path).encode("utf-8", "replace").decode()
            skip(BadFileError(shown, "its name is not valid Unicode; rename it"))
        else:
            usable.append(path)
    return usable


def walk(folder: Path, skip: Callable[[BadFileError], None]) -> Iterator[Path]:
    """Footage at any depth, in order of name. Links are followed and hidden files left out."""

    def unreadable(error: OSError) -> None:
        skip(BadFileError(error.filename, error.strerror or "cannot be read"))

    seen = set()
    for name, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(name).resolve()
        if here in seen:
            folders.clear()
            continue
        seen.add(here)
        folders[:] = sorted(f for f in folders if f[0] != "." and f.lower() not in _SYSTEM_FOLDERS)
        for file in sorted(files):
            if file[0] != "." and Path(file).suffix.lower() in FOOTAGE_SUFFIXES:
                yield here / file


def file_hash(path: Path) -> str:
    """SHA-256 of the whole file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadFileError(path, error.strerror or "cannot be read") from None


def stamp(path: Path) -> tuple[int, int]:
    """Size and time of last change: while both stay the same, the content is taken to."""
    try:
        status = path.stat()
    except OSError as error:
        raise BadFileError(path, error.strerror or "cannot be read") from None
    return status.st_size, status.st_mtime_ns


def identify(path: Path) -> VideoFile:
    size, modified_ns = stamp(path)
    return VideoFile(path, file_hash(path), size, modified_ns)


def has_changed(video: VideoRecord) -> bool:
    """Whether the file at a video's path holds something else now. An absent one does not."""
    try:
        size, modified_ns = stamp(video.path)
        if size != video.size or modified_ns == video.modified_ns:
            return size != video.size
        return file_hash(video.path) != video.hash
    except BadFileError:
        return False
