"""Whether a file is shorter than its own structure says.

FFmpeg plays such a file up to the cut without complaint, and often adjusts the duration to fit.
"""

import re
from pathlib import Path
from typing import BinaryIO


def is_truncated(path: Path, format_name: str) -> bool | None:
    """None for a format whose bytes do not tell."""
    stated_size = _STATED_SIZE.get(format_name.partition(",")[0])
    if stated_size is None:
        return None
    size = path.stat().st_size
    with path.open("rb") as file:
        return stated_size(file, size) > size


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(max(place, 0))
    return file.read(count)


def _mp4(file: BinaryIO, size: int) -> int:
    place = 0
    while place + 8 <= size:
        head = _read(file, place, 16)
        length = int.from_bytes(head[:4])
        length = int.from_bytes(head[8:]) if length == 1 else length
        # Phones append data of their own after the last box.
        if length < 8 or (place + length > size and head[4:8] not in (b"mdat", b"moov", b"moof")):
            break
        place += length
    return place


def _matroska(file: BinaryIO, _size: int) -> int:
    head = _read(file, 0, 256)
    place = head.find(b"\x18\x53\x80\x67") + 4  # the segment, followed by its length
    if not 4 <= place < len(head):
        return 0
    digits = 9 - head[place].bit_length()
    unknown = (1 << 7 * digits) - 1  # as written by a live recording
    length = int.from_bytes(head[place : place + digits]) & unknown
    return 0 if length == unknown else place + digits + length


def _avi(file: BinaryIO, size: int) -> int:
    place = 0
    while place < size and (head := _read(file, place, 8)).startswith(b"RIFF"):
        length = int.from_bytes(head[4:], "little")
        if length == 2**32 - 1:
            break
        place += 8 + length
    return place


def _wmv(file: BinaryIO, _size: int) -> int:
    head = _read(file, 0, 2**16)
    place = head.find(bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"))  # the file's properties
    is_live = place < 0 or _read(file, place + 88, 1) != b"\x02"
    return 0 if is_live else int.from_bytes(head[place + 40 : place + 48], "little")


def _program_stream(file: BinaryIO, size: int) -> int:
    tail = _read(file, size - 2**17, 2**17)
    place = max(tail.rfind(b"\0\0\1\xba"), 0)  # the last pack
    while packet := re.compile(rb"\0\0\x01[\xbb-\xff](..)", re.DOTALL).search(tail, place):
        place = packet.end() + int.from_bytes(packet[1])
    return size - len(tail) + place


def _transport_stream(_file: BinaryIO, size: int) -> int:
    return min(size + -size % packet for packet in (188, 192, 204))


def _gif(file: BinaryIO, size: int) -> int:
    return size + (not _read(file, size - 64, 64).rstrip(b"\0\r\n ").endswith(b";"))


_STATED_SIZE = {
    "mov": _mp4,
    "matroska": _matroska,
    "avi": _avi,
    "asf": _wmv,
    "mpeg": _program_stream,
    "mpegts": _transport_stream,
    "gif": _gif,
}
