"""SRT and WebVTT."""

import html
import re
from collections.abc import Iterable
from pathlib import Path
from typing import TextIO

from signlookup.errors import BadFileError
from signlookup.formats.annotation import Annotation
from signlookup.formats.files import read_text
from signlookup.formats.times import format_time, parse_time

SUBTITLE_SUFFIXES = frozenset({".srt", ".vtt"})

# Only the formats' own tags: a gloss may be written <laugh>.
_MARKUP = re.compile(
    r"</?(?:[biuvc]|font|lang|ruby|rt)(?:[ .][^<>]{0,200})?>|<\d[\d:.]{4,16}>|\{\\an?\d+\}", re.I
)
_VOICE = re.compile(r"<v(?:\.[\w.-]{1,80})? ([^<>]{1,200})>")


def read_subtitles(path: Path) -> list[Annotation]:
    """One annotation for each cue, in the video that the file is named for."""
    lines = [line.strip() for line in read_text(path).split("\n")]
    timings = [n for n, line in enumerate(lines) if "-->" in line and line[:1].isdigit()]
    if not timings and not lines[0].startswith("WEBVTT"):
        raise BadFileError(path, "no subtitles: no line like 00:00:01.000 --> 00:00:02.000")
    annotations = []
    for number, following in zip(timings, [*timings[1:], len(lines)], strict=False):
        left, _, right = lines[number].partition("-->")
        try:
            start, end = parse_time(left), parse_time(right.strip().split(" ")[0].split("\t")[0])
        except ValueError as error:
            raise BadFileError(path, f"line {number + 1}: {error}") from None
        if end < start:
            raise BadFileError(path, f"line {number + 1}: the cue ends before it starts")
        text = _cue_text(lines[number + 1 : following], last=following == len(lines))
        voice = _VOICE.search(text)
        gloss = " ".join(html.unescape(_MARKUP.sub("", text)).split())
        signer = html.unescape(voice[1]).strip() if voice else None
        annotations.append(Annotation(path.stem, start, end, gloss, signer=signer, source=path))
    return annotations


def _cue_text(lines: list[str], *, last: bool) -> str:
    if "" in lines:
        return " ".join(lines[: lines.index("")])
    # With no empty line between cues, the next one's number follows at once.
    return " ".join(lines[:-1] if not last and lines[1:] and lines[-1].isdigit() else lines)


def write_vtt(file: TextIO, cues: Iterable[tuple[float, float, str]]) -> None:
    """Cues are (start, end, text) of one video, in any order. Text is never read as markup."""
    file.write("WEBVTT\n")
    for start, end, text in sorted(cues):
        line = html.escape(" ".join(text.split()), quote=False)
        file.write(f"\n{format_time(start)} --> {format_time(end)}\n{line}\n")
