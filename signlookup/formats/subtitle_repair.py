"""Repairs the subtitle files that FFmpeg's demuxers would misread without a word.

They drop the sign of a negative time, read 1.5 s as 1.005 s, stretch a reversed cue to the next
one, and take a mistyped timing for text. The WebVTT demuxer stops for good at the first block that
is not a cue. SBV is rewritten as SRT, because its own demuxer drops lines that start with "[".
"""

import logging
import re
from pathlib import Path

from signlookup.errors import BadFileError
from signlookup.formats.times import format_time, parse_time

log = logging.getLogger(__name__)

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
"""Tells a timing from text such as "1 --> 2" or "10:30 -> 11:00"."""

_CUE_START = r"^[ \t]*(?=[\d:.]{12,16} --> )"
_NOT_CUE_TEXT = re.compile(
    rf"\n\n(?:NOTE|STYLE|REGION)(?=\s).*(?:\n(?!{_CUE_START}).+)*"
    rf"|\n(?:[ \t]*\n(?!{_CUE_START}).+|\d+ *)(?=\n{_CUE_START})",
    re.M,
)
"""Matches a WebVTT file's comments and styles, and the identifiers of its cues."""


def repaired(path: Path, data: bytes) -> bytes:
    """Write a subtitle file's times and blocks as its demuxer expects them.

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
    return timing.translate(None, b"\0 ").decode(errors="replace")


def _cue_blocks(text: str) -> str:
    """Rewrite WebVTT as one block for each cue, and nothing else."""
    text = _NOT_CUE_TEXT.sub("\n", re.sub(r"\r{0,2}\n|\r", "\n", text))
    _, *cues = re.split(_CUE_START, re.sub(r"\n+", "\n", text), flags=re.M)
    return "\n".join(["WEBVTT\n", *cues])
