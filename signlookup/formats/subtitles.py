"""This module reads subtitle files and subtitle streams with FFmpeg's demuxers.

They drop the sign of a negative time, read 1.5 s as 1.005 s, stretch a reversed cue to the next
one, and take a mistyped timing for text. The WebVTT demuxer stops for good at the first block that
is not a cue. SBV is rewritten as SRT, because its own demuxer drops lines that start with "[".
"""

import html
import io
import logging
import re
from collections.abc import Iterable, Iterator, Sequence
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple, TextIO

import av
from av.container import InputContainer
from av.subtitles.stream import SubtitleStream

from signlookup.core.errors import BadFileError
from signlookup.core.text import normalize_name, tidy
from signlookup.formats.annotation import Annotation
from signlookup.formats.files import WrongKindError, check_size
from signlookup.formats.times import format_time, parse_time
from signlookup.video.container import VIDEO_SUFFIXES, open_video, origin, seconds

log = logging.getLogger(__name__)

_DEMUXERS = {".srt": "srt", ".vtt": "webvtt", ".ass": "ass", ".ssa": "ass", ".sbv": "srt"}
SUBTITLE_SUFFIXES = frozenset(_DEMUXERS)

# These work on bytes, and leave the encoding to FFmpeg. UTF-16 has a zero byte beside each digit.
_LINE = rb"(?:^|[\r\n])[ \t\0\xef\xbb\xbf\xfe\xff]{0,20}+"
_TIME = rb"((?:-\0?)?\w(?:[:,]\0? |[\w:.,;\0]){0,60}+)"
_FIELD = rb"([^,\r\n]{0,60})"
_DIRECTION_MARK = rb"(?:\xe2\x80[\x8e\x8f])?"
_DIALOGUE = r"\0?".join("Dialogue:").encode()
_ARROW = rb"(%s)%s%s[^\w\r\n]{1,30}?%s" % (_LINE, _DIRECTION_MARK, _TIME, _TIME), "{} --> {}"
_ASS = rb"(%s%s[^,\r\n]{0,60},\0?)%s,%s,\0?" % (_LINE, _DIALOGUE, _FIELD, _FIELD), "{:.11},{:.11},"
_SBV = rb"(%s)%s,%s" % (_LINE, _FIELD, _FIELD), "0\n{} --> {}"
_TIMINGS = {".srt": _ARROW, ".vtt": _ARROW, ".ass": _ASS, ".ssa": _ASS, ".sbv": _SBV}
"""Each format has a pattern for what may be a cue's timing, and a way to write it for FFmpeg."""
_IS_TIMING = re.compile(r"\d[:.,].*-->.*\d[:.,]|\d:\w+[:.]\d.*[>,].*\d:")
"""This pattern tells a timing from text such as "1 --> 2" or "10:30 -> 11:00"."""

_CUE_START = r"^[ \t]*(?=[\d:.]{12,16} --> )"
_NOT_CUE_TEXT = re.compile(
    rf"\n\n(?:NOTE|STYLE|REGION)(?=\s).*(?:\n(?!{_CUE_START}).+)*"
    rf"|\n(?:[ \t]*\n(?!{_CUE_START}).+|\d+ *)(?=\n{_CUE_START})",
    re.M,
)
"""This pattern matches a WebVTT file's comments and styles, and the identifiers of its cues."""

_TEXT_CODECS = frozenset({"srt", "subrip", "webvtt", "ass", "ssa", "mov_text", "text"})
# Only the formats' own tags are styling: a gloss may be written <laugh>.
_STYLING = re.compile(
    r"</?(?:[biusvc]|font|lang|ruby|rt)(?:[ .][^<>]{0,200})?>"
    r"|<\d[\d:.]{4,16}>|\{\\[^{}]{0,200}\}",
    re.I,
)
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,80})? ([^<>]{1,200})>")
_ASS_STYLING = re.compile(r"\{[^{}]*\\p[1-9][^{}]*\}[^{]*|\{[^{}]*\}")
"""This pattern matches a drawing with its commands, or any other block in braces."""
_OTHER_COLUMNS = re.compile(
    rb"\[Events]\s*Format:(?![^,]*, *Start, *End,[^,]*, *(Name|Actor),([^,\n]*,){4} *Text)", re.I
)
"""This pattern matches the Format line of an ASS file whose columns are not the usual ten."""
_FLASH_SECONDS = 0.05
_NOT_UTF8 = "these subtitles are not UTF-8; save them as UTF-8 in a text or subtitle editor"


class NoSubtitlesError(WrongKindError):
    """A video has no subtitle stream."""


class _Line(NamedTuple):
    """This is one line of a cue, without styling."""

    speaker: str | None
    text: str


class _Cue(NamedTuple):
    """A cue holds the lines that are on screen between two times, in seconds."""

    start: float
    end: float
    lines: list[_Line]


def is_video(path: Path) -> bool:
    """Tell whether a path has the suffix of a video."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def is_subtitle_source(path: Path) -> bool:
    """Tell whether the annotations from a file are subtitles."""
    return path.suffix.lower() in SUBTITLE_SUFFIXES or is_video(path)


def read_subtitles(path: Path, languages: Sequence[str] = ()) -> list[Annotation]:
    """Read a subtitle file or a video's text subtitles, as one annotation per cue and speaker.

    Of a video's streams, those in `languages` are read, or all if it is empty. A subtitle file is
    about the video that it is named for.
    """
    try:
        streams = _read_video(path, languages) if is_video(path) else [(None, _read_file(path))]
    except UnicodeDecodeError:
        raise BadFileError(path, _NOT_UTF8) from None
    return [a for language, cues in streams for a in _annotations(path, cues, language)]


def _annotations(path: Path, cues: list[_Cue], language: str | None) -> Iterator[Annotation]:
    """Make one annotation for each speaker in each cue."""
    video = str(path.absolute()) if is_video(path) else path.stem
    for start, end, lines in _without_repeats(cues):
        for who in dict.fromkeys(line.speaker for line in lines):
            text = " ".join(line.text for line in lines if line.speaker == who)
            if end > start:
                yield Annotation(video, start, end, text, None, who, source=path, language=language)
            else:
                why = "it does not end after it starts"
                log.warning("%s: left out %r at %s: %s", path, text[:40], format_time(start), why)


def subtitle_languages(video: Path) -> list[str]:
    """List the language of each stream of text subtitles in a video; "und" is an unnamed one."""
    with open_video(video) as (container, _):
        return [_language(stream) for stream in _text_streams(container)]


def _text_streams(container: InputContainer) -> list[SubtitleStream]:
    return [stream for stream in container.streams.subtitles if _codec(stream) in _TEXT_CODECS]


def _codec(stream: av.stream.Stream) -> str:
    return stream.codec_context.name if stream.codec_context else "unknown"


def _language(stream: SubtitleStream) -> str:
    return tidy(stream.language or "") or "und"


def _read_video(path: Path, languages: Sequence[str]) -> Sequence[tuple[str | None, list[_Cue]]]:
    """Read the chosen streams, and give each one's language and cues."""
    with open_video(path) as (container, _):
        if not (streams := _text_streams(container)):
            if others := container.streams.subtitles:
                reason = f"its subtitles are {_codec(others[0])}, which is not read"
                raise WrongKindError(path, f"{reason}; convert them to SRT in a subtitle editor")
            advice = "for speech, import the SRT file that a speech recogniser writes"
            raise NoSubtitlesError(path, f"has no subtitles; {advice}")
        wanted = set(map(normalize_name, languages))
        chosen = [s for s in streams if not wanted or normalize_name(_language(s)) in wanted]
        if not chosen:
            known = ", ".join(dict.fromkeys(map(_language, streams)))
            reason = f"has no subtitles in {' or '.join(languages)}; its languages are: {known}"
            raise WrongKindError(path, reason)
        return list(zip(map(_language, chosen), _demux(container, chosen), strict=True))


def _read_file(path: Path) -> list[_Cue]:
    """Read the cues of a subtitle file."""
    check_size(path)
    demuxer, data = _DEMUXERS[path.suffix.lower()], path.read_bytes()
    try:
        with av.open(io.BytesIO(_repair(path, data)), "r", format=demuxer) as container:
            (stream,) = container.streams.subtitles
            if _OTHER_COLUMNS.search(stream.codec_context.extradata or b""):
                reason = "its Format line does not have the usual ten columns"
                raise BadFileError(path, f"{reason}; convert it to SRT in a subtitle editor")
            (cues,) = _demux(container, [stream])
    except av.FFmpegError as error:
        raise BadFileError(path, f"cannot be read as subtitles: {error.strerror}") from None
    # WebVTT may be a header alone.
    if not cues and (b"->" in data or b"WEBVTT" not in data[:20]):
        reason = f"no subtitles: it has no cue with times and text as in {path.suffix[1:].upper()}"
        raise BadFileError(path, _NOT_UTF8 if b"\0" in data else reason)
    return cues


def _repair(path: Path, data: bytes) -> bytes:
    """Rewrite a subtitle file's times and blocks as its demuxer expects them.

    A cue whose times cannot be read loses its text, with a warning.
    """
    suffix = path.suffix.lower()
    pattern, form = _TIMINGS[suffix]
    found = re.finditer(pattern, data)
    timings = [t for t in found if pattern == _ASS[0] or _IS_TIMING.search(_plain(t[0]))]
    starts = [*(timing.start() for timing in timings), len(data)]
    pieces, faults = [data[: starts[0]]], []
    for timing, until in zip(timings, starts[1:], strict=True):
        times, text = map(_plain, timing.groups()[1:]), data[timing.end() : until]
        try:
            start, end = (0.0 if time.startswith("-") else parse_time(time) for time in times)
        except ValueError as error:
            start, end, text = 0.0, 0.0, b""
            faults.append(str(error))
        zero = "\0" if b"\0" in timing[2] + timing[3] else ""
        line = zero.join(form.format(format_time(start), format_time(max(start, end)))) + zero
        pieces += timing[1], line.encode(), text if zero else text.replace(b"\0", b"")
    if faults and len(faults) == len(timings):
        raise BadFileError(path, faults[0])
    for fault in faults:
        log.warning("%s: left out a cue: %s", path, fault)
    data = b"".join(pieces)
    return _cue_blocks(data.decode("utf-8-sig")).encode() if suffix == ".vtt" else data


def _plain(timing: bytes) -> str:
    """Decode a timing without its spaces and the zero bytes of UTF-16."""
    return timing.translate(None, b"\0 ").decode(errors="replace")


def _cue_blocks(text: str) -> str:
    """Rewrite WebVTT as one block for each cue, and nothing else."""
    text = _NOT_CUE_TEXT.sub("\n", re.sub(r"\r{0,2}\n|\r", "\n", text))
    _, *cues = re.split(_CUE_START, re.sub(r"\n+", "\n", text), flags=re.M)
    return "\n".join(["WEBVTT\n", *cues])


def _demux(container: InputContainer, streams: Sequence[SubtitleStream]) -> list[list[_Cue]]:
    """Read each stream's cues in one pass, with times on the video's timeline."""
    cues: dict[int, list[_Cue]] = {stream.index: [] for stream in streams}
    zero = origin(container)
    for packet in container.demux(list(streams)):
        if packet.size and packet.pts is not None:
            stream = packet.stream
            start = seconds(packet.pts, stream) - zero
            end = start + seconds(packet.duration, stream)
            lines = [line for line in _lines(_codec(stream), bytes(packet)) if line.text]
            cues[stream.index].append(_Cue(round(max(start, 0.0), 3), round(end, 3), lines))
    return list(cues.values())


def _lines(codec: str, data: bytes) -> Iterator[_Line]:
    """Give a cue's lines. FFmpeg's decoders are not used, since they drop the speakers."""
    if codec == "mov_text":  # The text has its length before it, and its styling after it.
        data = data[2 : 2 + int.from_bytes(data[:2])]
    text, speaker = data.decode(), None
    if codec in ("ass", "ssa"):
        *fields, text = text.split(",", 8)
        speaker = tidy("".join(fields[3:4])) or None
        text = re.sub(r"\\[Nn]", "\n", _ASS_STYLING.sub("", text)).replace("\\h", " ")
    for line in text.replace("[br]", "\n").splitlines():
        # Splitting leaves each voice's name between the text before it and its own.
        for place, part in enumerate(_VOICE.split(line)):
            plain = tidy(html.unescape(_STYLING.sub("", part)))
            if place % 2:
                speaker = plain or None
            else:
                yield _Line(speaker, plain)


def _without_repeats(cues: list[_Cue]) -> list[_Cue]:
    """Give each line of rolling captions once, in the cue that first shows it.

    Captions roll if most cues repeat the end of the one before, above a new line or for a flash.
    In other files, the same words in two cues were said twice.
    """
    repeats = [0, *(_repeated(before.lines, cue.lines) for before, cue in pairwise(cues))]
    pairs = list(zip(cues, repeats, strict=False))
    rolled = sum(
        bool(count) and (count < len(cue.lines) or cue.end - cue.start < _FLASH_SECONDS)
        for cue, count in pairs
    )
    if 2 * rolled < sum(bool(cue.lines) for cue in cues):
        return cues
    return [cue._replace(lines=cue.lines[count:]) for cue, count in pairs]


def _repeated(before: list[_Line], lines: list[_Line]) -> int:
    """Count the first lines of a cue that were the last of the one before."""
    return next((n for n in (3, 2, 1) if len(lines) >= n and lines[:n] == before[-n:]), 0)


def write_vtt(file: TextIO, cues: Iterable[tuple[float, float, str]]) -> None:
    """Write one video's cues, each (start, end, text), as WebVTT. Text never becomes markup."""
    file.write("WEBVTT\n")
    for start, end, text in sorted(cues):
        line = html.escape(" ".join(text.split()), quote=False)
        file.write(f"\n{format_time(start)} --> {format_time(end)}\n{line}\n")
