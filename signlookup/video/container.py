"""This module opens a video file, and measures what it holds without trusting its header."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, replace
from functools import lru_cache
from itertools import islice
from pathlib import Path
from typing import Any

import av
from av.container import InputContainer
from av.video.stream import VideoStream

from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError
from signlookup.core.spans import FPS, Span, to_frame
from signlookup.video import colour, file_structure

VIDEO_SUFFIXES = frozenset(
    {".3gp", ".avi", ".dv", ".flv", ".gif", ".m2ts", ".m4v", ".mkv", ".mod", ".mov", ".mp4"}
    | {".mpeg", ".mpg", ".mts", ".mxf", ".ogv", ".ts", ".vob", ".webm", ".wmv"}
)
"""These suffixes count as video. They are in lower case: compare with `path.suffix.lower()`."""

# FFmpeg goes by content, and would follow a playlist named like a video to other files or hosts.
_FORMATS = "asf,avi,dv,flv,gif,matroska,mov,mpeg,mpegts,mpegvideo,mxf,ogg"
# Tags are often not UTF-8. PyAV 19 takes them as they come, and has no option for it.
_ANY_TAGS: dict[str, Any] = (
    {"metadata_errors": "replace"} if int(av.__version__.partition(".")[0]) < 19 else {}
)
_PACKETS_WITHOUT_PICTURE = 1000
_SLACK_SECONDS = 2.0
_SAMPLES, _SAMPLE_SECONDS = 4, 5.0


@dataclass(frozen=True)
class JoinedPart:
    """A part is one of the recordings that were concatenated into a file. Most files have one."""

    start: float = 0.0
    """The part begins at this many seconds on the timeline."""
    first_byte: int = 0
    end_byte: int = 0
    """Zero stands for the end of the file."""


WHOLE_FILE = JoinedPart()


@dataclass(frozen=True)
class VideoInfo:
    """This is a video's length and size as a player shows it, after rotation and pixel aspect."""

    duration: float
    width: int
    height: int
    last_picture: float = 0.0
    """The last picture comes on screen at this many seconds."""
    parts: tuple[JoinedPart, ...] = (WHOLE_FILE,)
    hdr: bool = False

    @property
    def frames(self) -> int:
        """Give the length in frames of the timeline."""
        return max(1, to_frame(self.duration))


def probe(path: str | Path) -> VideoInfo:
    """Measure a video from its first picture and last packets. Refuse one that is cut short."""
    return _probe(Path(path), _file_version(path))


def bit_rate(path: str | Path, part: JoinedPart = WHOLE_FILE) -> float:
    """Find the bits per second of a part's pictures alone, without sound or padding."""
    return _bit_rate(Path(path), part, _file_version(path))


def _file_version(path: str | Path) -> tuple[int, int, int]:
    """Identify a file's present content, as a key for what is cached about it."""
    try:
        status = Path(path).stat()
    except OSError as error:
        raise BadFileError(path, (error.strerror or "cannot be read").lower()) from error
    if status.st_size == 0:
        raise BadFileError(path, "the file is empty")
    return status.st_ino, status.st_size, status.st_mtime_ns


@contextmanager
def open_video(
    path: str | Path, part: JoinedPart = WHOLE_FILE, **settings: str
) -> Iterator[tuple[InputContainer, VideoStream]]:
    """Open a part's container and picture stream. FFmpeg's errors become `BadFileError`."""
    address, options = f"file:{path}", {"format_whitelist": _FORMATS, **settings}
    if part != WHOLE_FILE:
        address = f"subfile,,start,{part.first_byte},end,{part.end_byte},,:{address}"
    try:
        with av.open(address, "r", container_options=options, **_ANY_TAGS) as container:
            yield container, _picture_stream(path, container)
    except OSError as error:
        raise BadFileError(path, (error.strerror or "cannot be read").lower()) from error
    except av.FFmpegError as error:
        raise BadFileError(path, "not a video, or a truncated or damaged one") from error


def origin(container: InputContainer) -> float:
    """Give the time stamp, in seconds, that a player shows as zero."""
    return (container.start_time or 0) / av.time_base


def _duration(container: InputContainer) -> float:
    return (container.duration or 0) / av.time_base


def seconds(stamp: int | None, stream: av.stream.Stream) -> float:
    """Convert a stream's time stamp to seconds. A missing one counts as zero."""
    return float((stamp or 0) * (stream.time_base or 0))


def is_avi(container: InputContainer) -> bool:
    """Say whether this is AVI, which has no presentation times.

    Its pictures are due in order, at their packets' times.
    """
    return container.format.name == "avi"


def quarter_turns(frame: av.VideoFrame) -> int:
    """Count the anticlockwise quarter turns that make a picture stand upright."""
    return round(frame.rotation / 90) % 4


def check_size(path: str | Path, width: int, height: int) -> None:
    """Raise `LimitError` for pictures with too many pixels."""
    if width * height > limits.MAX_FRAME_PIXELS:
        limit = f"{limits.MAX_FRAME_PIXELS:,} pixels"
        raise LimitError(path, f"its pictures are {width} x {height}, over the limit of {limit}")


def _picture_stream(path: str | Path, container: InputContainer) -> VideoStream:
    cover_art = av.stream.Disposition.attached_pic
    streams = [stream for stream in container.streams.video if cover_art not in stream.disposition]
    if not streams:
        raise BadFileError(path, "sound only, no video" if container.streams.audio else "no video")
    stream = streams[0]
    if stream.codec_context is None:
        raise BadFileError(path, "its video codec is not supported")
    check_size(path, stream.codec_context.width, stream.codec_context.height)
    # Callers run one decoder on each core.
    stream.codec_context.thread_count = 1
    return stream


@lru_cache(maxsize=64)
def _probe(path: Path, _file_version: tuple[int, int, int]) -> VideoInfo:
    byte_ranges = list(_split_at_joins(path))
    with open_video(path, byte_ranges[0]) as (container, stream):
        frame = _first_picture(path, container, stream)
        width = max(1, round(frame.width * (stream.sample_aspect_ratio or 1)))
        height = frame.height
        check_size(path, width, height)
        if quarter_turns(frame) % 2:
            width, height = height, width
    parts, last_picture, duration = [], 0.0, 0.0
    for byte_range in byte_ranges:
        part = replace(byte_range, start=duration)
        ending = _measure(path, part, from_the_end=True) or _measure(path, part, from_the_end=False)
        if ending is None:
            raise BadFileError(path, "its pictures have no time stamps")
        last_picture, duration = ending
        parts.append(part)
    if duration > limits.MAX_VIDEO_SECONDS:
        hours = limits.MAX_VIDEO_SECONDS / 3600
        raise LimitError(path, f"lasts {duration / 3600:.0f} hours, over the limit of {hours:.0f}")
    return VideoInfo(duration, width, height, last_picture, tuple(parts), colour.is_hdr(frame))


@lru_cache(maxsize=64)
def _bit_rate(path: Path, part: JoinedPart, _file_version: tuple[int, int, int]) -> float:
    with open_video(path, part) as (container, stream):
        # MP4's rate comes from its table of packets. Others state none, or the encoder's target.
        if container.format.name.startswith("mov") and stream.bit_rate:
            return stream.bit_rate
        duration = _duration(container)
        bits, covered = 0, 0.0
        for sample in range(_SAMPLES):
            first, length = None, 0.0
            with suppress(av.FFmpegError):
                if sample:
                    place = origin(container) + duration * sample / _SAMPLES
                    container.seek(round(place * av.time_base))
                for packet in container.demux(stream):
                    if packet.dts is not None:
                        first = packet.dts if first is None else first
                        length = seconds(packet.dts - first, stream)
                    if length >= _SAMPLE_SECONDS:
                        break
                    bits += 8 * packet.size
            covered += length
        return bits / covered if covered > 0 else 0.0


def _split_at_joins(path: Path) -> Iterator[JoinedPart]:
    """Yield the byte range of each recording in a file. Their `start` is not yet set."""
    first = 0
    while file_structure.may_be_joined(path):
        rest = JoinedPart(first_byte=first)
        # Unparsed, because the codec can change at a join.
        with open_video(path, rest, fflags="noparse") as (container, stream):
            kind, join = container.format.name, file_structure.next_join(container, stream)
        if not join:
            break
        end = first + join
        if kind == "mpegts":
            end = max(file_structure.include_tables(path, end), first + 1)
        yield JoinedPart(first_byte=first, end_byte=end)
        first = end
    yield JoinedPart(first_byte=first)


def _first_picture(path: Path, container: InputContainer, stream: VideoStream) -> av.VideoFrame:
    # A broadcast capture begins anywhere, so its first packets may not decode.
    for packet in islice(container.demux(stream), _PACKETS_WITHOUT_PICTURE):
        try:
            for frame in packet.decode():
                return frame
        except av.InvalidDataError:
            continue
    raise BadFileError(path, "truncated or damaged: no picture can be decoded")


def _measure(path: Path, part: JoinedPart, *, from_the_end: bool) -> Span | None:
    """Find when a part's last picture begins and ends, or None if the packets read hold none."""
    with open_video(path, part) as (container, stream):
        zero = origin(container) - part.start
        if from_the_end:
            near_end = origin(container) + _duration(container) - 3
            try:
                if near_end > origin(container):
                    container.seek(round(near_end * av.time_base))
            except av.FFmpegError:
                return None
        stamps: list[Span] = []
        any_end, corrupt = 0.0, False
        for packet in container.demux():
            stamp = packet.dts if packet.pts is None or is_avi(container) else packet.pts
            if stamp is None or packet.size == 0:
                continue
            time, length = seconds(stamp, packet.stream), seconds(packet.duration, packet.stream)
            any_end, corrupt = max(any_end, time + length), packet.is_corrupt
            if packet.stream is stream and not packet.is_discard:
                stamps = sorted([*stamps, (time, length)])[-2:]
        # An unfinished download can have its full size, with zeros where the rest should be.
        stated = container.format.name.startswith("matroska") and stream.duration is None
        zero_filled = stated and _duration(container) > any_end + _SLACK_SECONDS
        if not stamps or (zero_filled and from_the_end):
            return None
        last, length = stamps[-1]
        truncated = not part.end_byte and file_structure.is_truncated(path, container.format.name)
        if zero_filled or (corrupt if truncated is None else truncated):
            raise BadFileError(path, f"truncated: it breaks off at {last - zero:.1f} seconds")
        if length < 0.002:  # Unstated, or taken from a header that claims 1000 frames a second.
            length = min(last - stamps[0][0], 0.2) or 1 / FPS
        return last - zero, max(last + length - zero, part.start)
