"""This module reads a video file's own structure, to see whether it is cut short or joined.

FFmpeg plays a truncated file up to the cut without complaint, and often adjusts the duration to
fit.

Camcorder parts and DVD titles each count time from their own start. When they are concatenated,
nothing but the jump in the time stamps shows the join.
"""

import re
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import BinaryIO

import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

_JOINABLE_FORMATS = ("mpeg", "mpegts")
# Seconds by which time may step from one picture to the next within a recording.
_BACK, _FORWARD = -0.5, 10.0
# Fewer packets out of step than this are damage.
_MIN_JOIN_PACKETS = 3
_READ_WHOLE_BYTES = 2**24
_TABLE_BYTES = 1024


def is_truncated(path: Path, format_name: str) -> bool | None:
    """Say whether a file is shorter than its stated size, or None if its format states none."""
    stated_size = _STATED_SIZE.get(format_name.partition(",")[0])
    if stated_size is None:
        return None
    size = path.stat().st_size
    with path.open("rb") as file:
        return stated_size(file, size) > size


def _read(file: BinaryIO, place: int, count: int) -> bytes:
    file.seek(max(place, 0))
    return file.read(count)


def _mp4_size(file: BinaryIO, size: int) -> int:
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


def _matroska_size(file: BinaryIO, _size: int) -> int:
    head = _read(file, 0, 256)
    place = head.find(b"\x18\x53\x80\x67") + 4  # the segment, followed by its length
    if not 4 <= place < len(head):
        return 0
    digits = 9 - head[place].bit_length()
    unknown = (1 << 7 * digits) - 1  # as written by a live recording
    length = int.from_bytes(head[place : place + digits]) & unknown
    return 0 if length == unknown else place + digits + length


def _avi_size(file: BinaryIO, size: int) -> int:
    place = 0
    while place < size and (head := _read(file, place, 8)).startswith(b"RIFF"):
        length = int.from_bytes(head[4:], "little")
        if length == 2**32 - 1:
            break
        place += 8 + length
    return place


def _wmv_size(file: BinaryIO, _size: int) -> int:
    head = _read(file, 0, 2**16)
    place = head.find(bytes.fromhex("a1dcab8c47a9cf118ee400c00c205365"))  # the file's properties
    is_live = place < 0 or _read(file, place + 88, 1) != b"\x02"
    return 0 if is_live else int.from_bytes(head[place + 40 : place + 48], "little")


def _program_stream_size(file: BinaryIO, size: int) -> int:
    tail = _read(file, size - 2**17, 2**17)
    place = max(tail.rfind(b"\0\0\1\xba"), 0)  # the last pack
    while packet := re.compile(rb"\0\0\x01[\xbb-\xff](..)", re.DOTALL).search(tail, place):
        place = packet.end() + int.from_bytes(packet[1])
    return size - len(tail) + place


def _transport_stream_size(_file: BinaryIO, size: int) -> int:
    return min(size + -size % packet for packet in (188, 192, 204))


def _gif_size(file: BinaryIO, size: int) -> int:
    return size + (not _read(file, size - 64, 64).rstrip(b"\0\r\n ").endswith(b";"))


_STATED_SIZE = {
    "mov": _mp4_size,
    "matroska": _matroska_size,
    "avi": _avi_size,
    "asf": _wmv_size,
    "mpeg": _program_stream_size,
    "mpegts": _transport_stream_size,
    "gif": _gif_size,
}


def may_be_joined(path: Path) -> bool:
    """Say whether a file may hold several recordings.

    MP4 and Matroska do not, which spares opening most files once more.
    """
    try:
        with path.open("rb") as file:
            head = file.read(8)
    except OSError:
        return False  # Opening it as a video says why.
    return head[4:] != b"ftyp" and head[:4] != b"\x1a\x45\xdf\xa3"


def next_join(container: InputContainer, stream: VideoStream) -> int | None:
    """Find the byte of the second recording's first picture, or None if there is only one."""
    if container.format.name not in _JOINABLE_FORMATS:
        return None
    if (container.size or 0) > _READ_WHOLE_BYTES and _runs_steadily(container, stream):
        return None
    last, last_place, kept = 0.0, 0, 0
    strays: list[int] = []
    first_places: dict[int, int] = {}
    for number, place, time in _stamps(container, container.streams.video, 0):
        if number != stream.index:
            first_places.setdefault(number, place)
        elif kept < _MIN_JOIN_PACKETS or _BACK < time - last < _FORWARD:
            last, last_place, kept, strays = time, place, kept + 1, []
        else:
            strays.append(place)
            if len(strays) == _MIN_JOIN_PACKETS:
                break
    else:
        strays = []
    # Another camera may put its pictures in another stream, which begins when this one has ended.
    successors = [place for place in first_places.values() if kept and place > last_place]
    return min(strays + successors, default=None)


def include_tables(path: Path, join: int) -> int:
    """Move a join back over the tables in which a transport stream names its codecs."""
    with path.open("rb") as file:
        start = file.seek(max(join - _TABLE_BYTES, 0))
        found = file.read(join - start).rfind(b"\x47\x40\x00")
    return start + found if found > 0 else join


def _runs_steadily(container: InputContainer, stream: VideoStream) -> bool:
    """Say whether time grows with the bytes at some 130 places, to spare reading gigabytes."""
    # Closer together near the start, or a short first recording would fall between two of them.
    end = (container.size or 0) - _READ_WHOLE_BYTES // 16
    places = np.union1d(np.geomspace(2**14, end, 64), np.linspace(0, end, 64)).astype(int)
    *early, last = (_stamps(container, [stream], place) for place in places.tolist())
    found = set()
    for stamps in early:
        if (stamp := next(stamps, None)) is None:
            return False
        found.add(stamp)
    _, sizes, steps = np.diff(sorted({*found, *last}), axis=0).T
    usual = sizes * steps.sum() / max(sizes.sum(), 1)
    return bool(np.all((steps > usual / 4 + _BACK) & (steps < usual * 4 + _FORWARD)))


def _stamps(
    container: InputContainer, streams: Sequence[VideoStream], place: int
) -> Iterator[tuple[int, int, float]]:
    """Yield the stream, byte and decoding time of each picture that states them, from a byte on."""
    container.seek(place, unsupported_byte_offset=True)
    for packet in container.demux(*streams):
        if packet.pos is not None and packet.dts is not None:
            yield packet.stream.index, packet.pos, float(packet.dts * (packet.time_base or 0))
