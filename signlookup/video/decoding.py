"""This module decodes a video and picks its frames by presentation time."""

import math
import re
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import chain, dropwhile, repeat
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from av.video.stream import VideoStream

from signlookup.core.errors import BadFileError
from signlookup.core.spans import FPS
from signlookup.core.tracks import WHOLE_PICTURE, Box
from signlookup.video.container import (
    JoinedPart,
    bit_rate,
    check_size,
    is_avi,
    open_video,
    origin,
    probe,
    seconds,
)
from signlookup.video.display import Display

_LOOKAHEAD = 8
_WINDOW = 32
# HEVC's video parameter set, with the byte that holds its number of temporal layers.
_PARAMETER_SET = re.compile(rb"\x40\x01.(.)\xff\xff", re.DOTALL)
# A start code and the header of a slice, with the byte that holds its temporal layer.
_SLICE = re.compile(rb"\x00\x00\x01[\x00-\x3f](.)", re.DOTALL)

# Players pass over a glitch. More than this many bad packets is a damaged file.
_BAD_PACKETS = 25
_HIGH_BIT_RATE = 3_000_000
_HIGH_FRAME_RATE = 45

_TimedPictures = Iterator[tuple[float, av.VideoFrame]]


def frames(
    path: str | Path,
    start: int = 0,
    end: int | None = None,
    *,
    height: int | None = None,
    crop: Box | None = None,
) -> Iterator[np.ndarray]:
    """Yield frames `start` up to `end` of the timeline, as (height, width, 3) RGB uint8 arrays.

    `crop` is cut out first, and the result scaled down to at most `height`. A picture that stays on
    screen for several frames is yielded as the same array: copy it before drawing on it.
    """
    display = Display(probe(path), crop or WHOLE_PICTURE, height)
    previous, picture = None, np.empty(0)
    for frame in shown_frames(path, start, end):
        if frame is not previous:
            previous, picture = frame, np.ascontiguousarray(display(frame).to_ndarray())
        yield picture


def shown_frames(
    path: str | Path, start: int, end: int | None, *, quick: bool = False
) -> Iterator[av.VideoFrame]:
    """Yield the decoded picture that is on screen in the middle of each frame of the timeline.

    `quick` leaves out deblocking where the pictures' bit rate is so high that no blocks show.
    """
    info = probe(path)
    end = info.frames if end is None else min(end, info.frames)
    number = max(start, 0)
    if number >= end:
        return
    shown, shown_at = None, 0.0
    for time, frame in _decode_parts(path, info.parts, number / FPS, quick):
        # Until the first picture is due, a player shows it as a still.
        shown = shown or frame
        while number < min(_first_frame(time), end):
            yield shown
            number += 1
        if number == end:
            return
        shown, shown_at = frame, time
    if shown is None or shown_at < info.last_picture - 1:
        raise BadFileError(path, f"truncated or damaged after {shown_at:.1f} seconds")
    for _ in range(number, end):
        yield shown


def _first_frame(time: float) -> int:
    """Find the first frame whose middle comes after `time`, which may be rounded to 1 ms."""
    return math.floor(time * FPS + 0.52)


def _decode_parts(
    path: str | Path, parts: Sequence[JoinedPart], time: float, quick: bool
) -> _TimedPictures:
    """Yield pictures with their times, from the one on screen at `time` or an earlier one."""
    current = sum(part.start <= time for part in parts) - 1
    yield from _decode_from(path, parts[current], time, quick)
    for part in parts[current + 1 :]:
        for number, (due, frame) in enumerate(_decode(path, part, 0.0, time, quick)):
            # As after a seek to there, a part's first picture is a still until it is due.
            yield due if number else part.start, frame


def _decode_from(path: str | Path, part: JoinedPart, time: float, quick: bool) -> _TimedPictures:
    """Decode a part from `time` or before, seeking further back until that succeeds."""
    # MPEG streams have no index, and a seek can land after the key frame that is needed.
    margin = 0.0
    while time - margin > part.start:
        pictures = _decode(path, part, time - margin, time, quick)
        first = next(pictures, None)
        if first is not None and first[0] <= time + 1e-3:
            yield first
            yield from pictures
            return
        margin = 4 * margin + 1
    yield from _decode(path, part, 0.0, time, quick)


def _decode(
    path: str | Path, part: JoinedPart, seek: float, needed: float, quick: bool
) -> _TimedPictures:
    """Yield a part's pictures with their times, after a `seek`. A seek of 0 reads all of it.

    Pictures that no frame from the time `needed` onwards shows may be skipped.
    """
    with open_video(path, part) as (container, stream):
        zero = origin(container) - part.start
        up_to_hd = stream.codec_context.width * stream.codec_context.height <= 1920 * 1088
        if quick and up_to_hd and _has_high_bit_rate(path, part, container):
            stream.codec_context.options = {"skip_loop_filter": "all"}
        if seek > 0:
            try:
                container.seek(round((zero + seek) / seconds(1, stream)), stream=stream)
            except av.FFmpegError:
                return
        packets: Iterator[av.Packet] = container.demux(stream)
        if seek > 0 and container.format.name == "mpeg":
            # A seek lands inside a picture, which shifts the time stamps until the next pack.
            next(packets, None)
            packets = dropwhile(lambda packet: packet.pos is None, packets)
        by_packet = is_avi(container)
        flagged: Iterator[tuple[av.Packet, bool]] = zip(packets, repeat(False))
        if not by_packet and (stream.average_rate or 0) > _HIGH_FRAME_RATE:
            tick = seconds(1, stream)
            flagged = _flag_skippable(
                packets, stream, lambda stamp: _first_frame(max(stamp * tick - zero, needed))
            )
        packet_times: list[float] = []
        time, bad, may_skip = None, 0, False
        for packet, skippable in flagged:
            if by_packet and packet.dts is not None:
                packet_times.append(seconds(packet.dts, stream) - zero)
            stream.codec_context.skip_frame = "NONREF" if may_skip and skippable else "DEFAULT"
            try:
                decoded = packet.decode()
            except av.InvalidDataError:
                bad += time is not None
                if bad > _BAD_PACKETS:
                    raise BadFileError(path, f"damaged at {time:.1f} seconds") from None
                continue
            for frame in decoded:
                check_size(path, frame.width, frame.height)
                # Not before the first picture, since the AV1 decoder keeps the setting that it is
                # opened with. Nor if interlaced, since a packet may then be half of a picture.
                may_skip = not frame.interlaced_frame
                if packet_times:
                    # Packets older than those that the decoder holds back gave no picture.
                    del packet_times[: -1 - stream.codec_context.reorder_depth]
                    time = packet_times.pop(0)
                elif frame.pts is not None and not by_packet:
                    time = seconds(frame.pts, stream) - zero
                elif time is not None:
                    time += seconds(frame.duration, stream) or 1 / FPS
                elif seek > 0:
                    continue
                else:
                    time = part.start
                yield time, frame


def _has_high_bit_rate(path: str | Path, part: JoinedPart, container: InputContainer) -> bool:
    # The container's rate counts the sound too, so it is only a bound that spares measuring.
    return (container.bit_rate or 0) > _HIGH_BIT_RATE and bit_rate(path, part) > _HIGH_BIT_RATE


def _flag_skippable(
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
            due = frame_of(packet.pts)
            replaced = any(n == due and pts > packet.pts for n, pts in filter(None, nearby))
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
