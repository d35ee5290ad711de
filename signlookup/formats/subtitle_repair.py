"""Repairs to SRT and WebVTT files that FFmpeg's demuxers would misread without a word.

They drop the sign of a negative time, read 1.5 s as 1.005 s, and stretch a reversed cue to the
next one. The WebVTT demuxer also stops for good at the first block that is not a cue.
"""

import re
from pathlib import Path

from signlookup.errors import BadFileError
from signlookup.formats.times import format_time, parse_time

# These work on bytes, and leave the encoding to FFmpeg. UTF-16 has a zero byte beside each digit.
_TIME = rb"(?:-\0?)?\d[\d:.,\0]{0,40}(?<!\0)"
_LINE_START = rb"(?:^|[\r\n])[ \t\0\xef\xbb\xbf\xfe\xff]{0,20}"
_TIMING = re.compile(
    rb"(%s)(%s)[ \t\0]{0,20}-\0?-\0?>[ \t\0]{0,20}(%s)" % (_LINE_START, _TIME, _TIME)
)
_CUE_START = r"^[ \t]*(?=[\d:.]{12,16} --> )"
_NOT_CUE_TEXT = re.compile(
    rf"\n\n(?:NOTE|STYLE|REGION)(?=\s).*(?:\n(?!{_CUE_START}).+)*"
    rf"|\n\n(?!{_CUE_START}).+(?=\n{_CUE_START})",
    re.M,
)
"""Matches a WebVTT file's comments and styles, and the identifiers of its cues."""


def repaired(path: Path, demuxer: str) -> bytes:
    """Read a subtitle file, with its times and blocks written as its demuxer expects them."""

    def regular(timing: re.Match[bytes]) -> bytes:
        times = [time.replace(b"\0", b"").decode() for time in timing.groups()[1:]]
        if not all(":" in time for time in times):
            return timing[0]  # It is text, such as 1 --> 2.
        try:
            start, end = (0.0 if time[0] == "-" else parse_time(time) for time in times)
        except ValueError as error:
            line = timing.string.count(b"\n", 0, timing.end()) + 1
            raise BadFileError(path, f"line {line}: {error}") from None
        between = "\0" if b"\0" in timing[2] else ""
        times_line = f"{format_time(start)} --> {format_time(max(start, end))}"
        return timing[1] + between.join(times_line).encode()

    data = path.read_bytes()
    if demuxer in ("srt", "webvtt"):
        data = _TIMING.sub(regular, data)
    return _cue_blocks(path, data.decode("utf-8-sig")).encode() if demuxer == "webvtt" else data


def _cue_blocks(path: Path, text: str) -> str:
    """Rewrite WebVTT as one block for each cue, and nothing else."""
    text = _NOT_CUE_TEXT.sub("\n", re.sub(r"\r{0,2}\n|\r", "\n", text))
    header, *cues = re.split(_CUE_START, re.sub(r"\n+", "\n", text), flags=re.M)
    if not (cues or header.lstrip().startswith("WEBVTT")):
        raise BadFileError(path, "no subtitles: no line like 00:00:01.000 --> 00:00:02.000")
    return "\n".join(["WEBVTT\n", *cues])
