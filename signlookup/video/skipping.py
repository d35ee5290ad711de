"""Marks the pictures that a decoder may leave out, because the timeline passes over them."""

import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from itertools import chain, repeat

import av
from av.video.stream import VideoStream

_LOOKAHEAD = 8
_WINDOW = 32
# HEVC's video parameter set, with the byte that holds its number of temporal layers.
_PARAMETER_SET = re.compile(rb"\x40\x01.(.)\xff\xff", re.DOTALL)
# A start code and the header of a slice, with the byte that holds its temporal layer.
_SLICE = re.compile(rb"\x00\x00\x01[\x00-\x3f](.)", re.DOTALL)


def mark_skippable(
    packets: Iterable[av.Packet], stream: VideoStream, frame_of: Callable[[int], int]
) -> Iterator[tuple[av.Packet, bool]]:
    """Yield each packet, and whether to skip its picture if it is marked as no reference.

    `frame_of` gives the first frame of the timeline that can show the picture with a time stamp.
    A picture is skippable if a later one is due by that frame. Only the stamps of nearby packets
    tell that: in Matroska and MPEG streams, a packet's duration hides a gap that follows it.
    """
    waiting: deque[av.Packet] = deque()
    nearby: deque[tuple[int, int] | None] = deque(maxlen=_WINDOW)
    for ahead in chain(packets, repeat(None, _LOOKAHEAD)):
        if ahead is not None:
            waiting.append(ahead)
            if ahead.size and not ahead.is_discard:
                nearby.append(None if ahead.pts is None else (frame_of(ahead.pts), ahead.pts))
        if len(waiting) > (0 if ahead is None else _LOOKAHEAD):
            packet = waiting.popleft()
            # A picture without a stamp is timed by those before it, which must then all be decoded.
            if packet.pts is None or None in nearby:
                yield packet, False
                continue
            own = frame_of(packet.pts)
            replaced = any(n == own and pts > packet.pts for n, pts in filter(None, nearby))
            yield packet, replaced and _is_in_top_layer(packet, stream)


def _is_in_top_layer(packet: av.Packet, stream: VideoStream) -> bool:
    """Say whether no temporal layer lies above a picture's own.

    In HEVC, higher layers may depend on a picture that is marked as no reference.
    """
    if stream.codec_context.name != "hevc":
        return True
    header = stream.codec_context.extradata or b""
    parameters = _PARAMETER_SET.search(header)
    if parameters is None:
        return False
    top = parameters[1][0] >> 1 & 7
    return top == 0 or _temporal_layer(bytes(packet), header) == top


def _temporal_layer(data: bytes, header: bytes) -> int | None:
    """Read the temporal layer of an HEVC packet from its first slice."""
    if header[0] == 0:  # Units follow start codes, as in MPEG streams. Else each states its length.
        found = _SLICE.search(data)
        return (found[1][0] & 7) - 1 if found else None
    place, digits = 0, (header[21] & 3) + 1
    while (unit := place + digits) + 2 <= len(data):
        if data[unit] < 0x40:
            return (data[unit + 1] & 7) - 1
        place = unit + int.from_bytes(data[place:unit])
    return None
