"""This module finds videos and `.pose` files, and recognises a file by its content."""

import hashlib
import os
from collections.abc import Callable, Iterable, Iterator
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.core.errors import BadFileError
from signlookup.core.hits import Hit
from signlookup.tracking import POSE_SUFFIX
from signlookup.video import VIDEO_SUFFIXES
from signlookup_index.records import VideoFile, VideoRecord
from signlookup_index.selection import absolute

if TYPE_CHECKING:
    from signlookup_index import Store

FOOTAGE_SUFFIXES = frozenset({*VIDEO_SUFFIXES, POSE_SUFFIX})
SITE_MANIFEST = "signlookup-site.txt"
"""This file marks the folder of a published site, whose clips are copies and not footage."""
OUTDATED = "has changed or left the index since these hits were found; search again"
# Deleted files and thumbnails that Windows and network drives keep beside the real ones.
_SYSTEM_FOLDERS = {"$recycle.bin", "system volume information", "@eadir", "#recycle", "__macosx"}


def find_footage(
    paths: Iterable[str | PathLike[str]], skip: Callable[[BadFileError], None]
) -> list[Path]:
    """List each named file and the footage under each folder, once. Report bad paths to `skip`."""
    found: dict[Path, None] = {}
    for given in paths:
        path = absolute(Path(given))
        files = list(walk_footage(path, skip)) if path.is_dir() else [path]
        if not files:
            reason = "holds no videos or .pose files"
            if (path / SITE_MANIFEST).is_file():
                reason = "is a published site, whose clips are only copies"
            skip(BadFileError(path, reason))
        found.update(dict.fromkeys(files))
    usable = []
    for path in found:
        if not os.path.isfile(path):  # noqa: PTH113 (Path.is_file raises without permission)
            reason = "is not a file" if os.access(path, os.F_OK) else "no such file"
            skip(BadFileError(path, reason))
        elif any("\ud800" <= letter <= "\udfff" for letter in str(path)):
            shown = str(path).encode("utf-8", "replace").decode()
            skip(BadFileError(shown, "its name is not valid Unicode; rename it"))
        else:
            usable.append(path)
    return usable


def walk_footage(folder: Path, skip: Callable[[BadFileError], None]) -> Iterator[Path]:
    """Yield the footage at any depth, by name.

    Links are followed. Hidden files and published sites are left out.
    """

    def unreadable(error: OSError) -> None:
        skip(BadFileError(error.filename, error.strerror or "cannot be read"))

    seen = set()
    for name, folders, files in os.walk(folder, onerror=unreadable, followlinks=True):
        here = Path(name).resolve()
        if here in seen or SITE_MANIFEST in files:
            folders.clear()
            continue
        seen.add(here)
        folders[:] = sorted(f for f in folders if f[0] != "." and f.lower() not in _SYSTEM_FOLDERS)
        for file in sorted(files):
            if file[0] != "." and Path(file).suffix.lower() in FOOTAGE_SUFFIXES:
                yield here / file


def file_hash(path: Path) -> str:
    """Compute the SHA-256 of a whole file."""
    try:
        with path.open("rb") as file:
            return hashlib.file_digest(file, "sha256").hexdigest()
    except OSError as error:
        raise BadFileError(path, error.strerror or "cannot be read") from None


def size_and_mtime(path: Path) -> tuple[int, int]:
    """Give a file's size and modification time. While both hold, it counts as unchanged."""
    try:
        status = path.stat()
    except OSError as error:
        raise BadFileError(path, error.strerror or "cannot be read") from None
    return status.st_size, status.st_mtime_ns


def identify(path: Path) -> VideoFile:
    """Describe a file by its path, hash, size and modification time."""
    size, modified_ns = size_and_mtime(path)
    return VideoFile(path, file_hash(path), size, modified_ns)


def has_changed(video: VideoRecord) -> bool:
    """Tell whether the file at a video's path has other content now. A missing file has not."""
    try:
        size, modified_ns = size_and_mtime(video.path)
        if size != video.size or modified_ns == video.modified_ns:
            return size != video.size
        return file_hash(video.path) != video.hash
    except BadFileError:
        return False


def outdated_videos(store: "Store", hits: Iterable[Hit]) -> list[str]:
    """List the videos that the index no longer holds as they were when these hits were found."""
    indexed = {str(video.path): video.hash for video in store.videos()}
    return sorted({h.video for h in hits if h.video_hash and h.video_hash != indexed.get(h.video)})
