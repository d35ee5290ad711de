"""Where one recording ends and the next begins, in MPEG streams that were joined end to end.

Camcorder parts and DVD titles each count time from their own start, and nothing but the jump in
the time stamps marks the join.
"""

from collections.abc import Iterator, Sequence
from pathlib import Path

import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

FORMATS = ("mpeg", "mpegts")
# Seconds by which time may step from one picture to the next within a recording.
_BACK, _FORWARD = -0.5, 10.0
# Fewer packets out of step than this are damage.
_LASTING = 3
_READ_WHOLE_BYTES = 2**24
_TABLE_BYTES = 1024


def may_be_joined(path: Path) -> bool:
    """False for MP4 and Matroska, which spares opening most files once more."""
    try:
        with path.open("rb") as file:
            head = file.read(8)
    except OSError:
        return False  # Opening it as a video says why.
    return head[4:] != b"ftyp" and head[:4] != b"\x1a\x45\xdf\xa3"


def next_join(container: InputContainer, stream: VideoStream) -> int | None:
    """The byte of the second recording's first picture, if there is one."""
    if (container.size or 0) > _READ_WHOLE_BYTES and _runs_steadily(container, stream):
        return None
    last, last_place, kept = 0.0, 0, 0
    strays: list[int] = []
    first_places: dict[int, int] = {}
    for number, place, time in _stamps(container, container.streams.video, 0):
        if number != stream.index:
            first_places.setdefault(number, place)
        elif kept < _LASTING or _BACK < time - last < _FORWARD:
            last, last_place, kept, strays = time, place, kept + 1, []
        else:
            strays.append(place)
            if len(strays) == _LASTING:
                break
    else:
        strays = []
    # Another camera may put its pictures in another stream, which begins when this one has ended.
    successors = [place for place in first_places.values() if kept and place > last_place]
    return min(strays + successors, default=None)


def with_tables(path: Path, join: int) -> int:
    """A join moved back over the tables in which a transport stream names its codecs."""
    with path.open("rb") as file:
        start = file.seek(max(join - _TABLE_BYTES, 0))
        found = file.read(join - start).rfind(b"\x47\x40\x00")
    return start + found if found > 0 else join


def _runs_steadily(container: InputContainer, stream: VideoStream) -> bool:
    """Whether time grows with the bytes at some 130 places, which spares reading gigabytes."""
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
    """The stream, byte and decoding time of each picture that states them, from a byte onwards."""
    container.seek(place, unsupported_byte_offset=True)
    for packet in container.demux(*streams):
        if packet.pos is not None and packet.dts is not None:
            yield packet.stream.index, packet.pos, float(packet.dts * (packet.time_base or 0))
