"""This module writes files atomically, and saves and maps arrays without pickling anything."""

import math
import mmap
import os
import sys
import uuid
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path
from typing import BinaryIO

import numpy as np

from signlookup_index.errors import DamagedIndexError

_SMALLEST_MAPPED = 2**18
"""A file of fewer bytes is read whole: a map holds a descriptor, and macOS allows only 256."""
_MOST_OPEN = 256


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """Write a file that takes its name only once all of it is on the disk."""
    path.parent.mkdir(parents=True, exist_ok=True)
    part = path.with_name(f"{uuid.uuid4().hex}.part")
    try:
        with part.open("wb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        part.replace(path)
    except OSError as error:
        # A full disk is reported with no file name, which leaves the user guessing which disk.
        name = path if error.filename in (None, str(part)) else error.filename
        raise OSError(error.errno, error.strerror, str(name)) from None
    finally:
        discard(part)
    # Makes the new name survive a power cut. Windows and some network drives cannot do it.
    with suppress(OSError):
        folder = os.open(path.parent, os.O_RDONLY)
        try:
            os.fsync(folder)
        finally:
            os.close(folder)


def discard(path: Path) -> None:
    """Delete a file if possible.

    Windows cannot delete one that a search has mapped, so the next writer tries again.
    """
    with suppress(OSError):
        path.unlink()


def checksum(array: np.ndarray) -> int:
    """Compute the CRC-32 of an array's values."""
    return zlib.crc32(np.ascontiguousarray(array).data)


def save_array(path: Path, array: np.ndarray, dtype: str) -> int:
    """Write a .npy file, and return the checksum of its values."""
    array = np.ascontiguousarray(array, dtype)
    with atomic_write(path) as file:
        # Not np.save, which reports a full disk without its cause.
        np.lib.format.write_array_header_1_0(file, np.lib.format.header_data_from_array_1_0(array))
        file.write(array.data)
    return checksum(array)


def map_array(path: Path, shape: tuple[int, ...], dtype: str) -> np.ndarray:
    """Map a .npy file read-only. The catalog knows the shape, so no header is parsed."""
    expected = math.prod(shape) * np.dtype(dtype).itemsize
    try:
        with path.open("rb", buffering=0) as file:
            size = os.fstat(file.fileno()).st_size
            data: bytes | mmap.mmap = (
                file.read()
                if size < _SMALLEST_MAPPED
                else mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)
            )
    except FileNotFoundError:
        raise damaged(path, "is missing") from None
    start = 10 + int.from_bytes(data[8:10], "little")
    if data[:7] != b"\x93NUMPY\x01" or size != start + expected:
        raise damaged(path, "is damaged")
    return np.frombuffer(data, dtype, offset=start).reshape(shape)


def keeping_open(read: Callable[[int], np.ndarray]) -> Callable[[int], np.ndarray]:
    """Make a function that maps files keep the latest maps, for as long as it is itself kept.

    A search reads a file several times. Each map holds a descriptor, so it takes only a share.
    """
    most = _MOST_OPEN
    if sys.platform != "win32":
        import resource

        allowed = resource.getrlimit(resource.RLIMIT_NOFILE)[0]
        most = most if allowed < 0 else min(most, allowed // 8)
    return lru_cache(most)(read)


def damaged(path: Path, fault: str) -> DamagedIndexError:
    """Make the error for a file of the index that has a `fault`, such as "is missing"."""
    return DamagedIndexError(f"{path} {fault}: run `corpus.check()` to repair the index")
