"""Picking frames by presentation time."""

import math
from collections.abc import Iterator, Sequence
from itertools import dropwhile, repeat
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer

from signlookup.errors import BadFileError
from signlookup.timeline import FPS
from signlookup.tracks import WHOLE_PICTURE, Box
from signlookup.video.container import (
    Part,
    bit_rate,
    check_size,
    is_avi,
    open_video,
    origin,
    probe,
    seconds,
)
from signlookup.video.display import Display
from signlookup.video.skipping import mark_skippable

# Players pass over a glitch. More than this many bad packets is a damaged file.
_BAD_PACKETS = 25
_HIGH_BIT_RATE = 3_000_000
_HIGH_FRAME_RATE = 45

_Timed = Iterator[tuple[float, av.VideoFrame]]


def frames(
    path: str | Path,
    start: int = 0,
    end: int | None = None,
    *,
    height: int | None = None,
    crop: Box | None = None,
) -> Iterator[np.ndarray]:
    """(height, width, 3) RGB uint8 for frames `start` up to `end` of the timeline.

    `crop` is cut out first, and the result scaled down to at most `height`. A picture that stays
    on screen for several frames is yielded as the same array: copy it before drawing on it.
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
    """The decoded picture on screen in the middle of each frame of the timeline.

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
    """The first frame whose middle comes after `time`, which may be rounded to milliseconds."""
    return math.floor(time * FPS + 0.52)


def _decode_parts(path: str | Path, parts: Sequence[Part], time: float, quick: bool) -> _Timed:
    """Timed pictures, from the one on screen at `time` or an earlier one."""
    current = sum(part.start <= time for part in parts) - 1
    yield from _decode_from(path, parts[current], time, quick)
    for part in parts[current + 1 :]:
        for number, (due, frame) in enumerate(_decode(path, part, 0.0, time, quick)):
            # As after a seek to there, a part's first picture is a still until it is due.
            yield due if number else part.start, frame


def _decode_from(path: str | Path, part: Part, time: float, quick: bool) -> _Timed:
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


def _decode(path: str | Path, part: Part, seek: float, needed: float, quick: bool) -> _Timed:
    """A `seek` of 0 reads the part from its start."""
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
        marked: Iterator[tuple[av.Packet, bool]] = zip(packets, repeat(False))
        if not by_packet and (stream.average_rate or 0) > _HIGH_FRAME_RATE:
            tick = seconds(1, stream)
            marked = mark_skippable(
                packets, stream, lambda stamp: _first_frame(max(stamp * tick - zero, needed))
            )
        packet_times: list[float] = []
        time, bad, may_skip = None, 0, False
        for packet, skippable in marked:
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


def _has_high_bit_rate(path: str | Path, part: Part, container: InputContainer) -> bool:
    # The container's rate counts the sound too, so it is only a bound that spares measuring.
    return (container.bit_rate or 0) > _HIGH_BIT_RATE and bit_rate(path, part) > _HIGH_BIT_RATE
