"""This module reads ELAN's tab-delimited export.

Its headings are absent or in the language of ELAN's interface, so columns are known by what they
hold: a tier and perhaps a participant; begin, end and perhaps duration, each in up to four
spellings; then the value, or under a header one column for each tier; then perhaps the file.
Lines that start with # name the ELAN file of the rows below them, or its media with their offsets.
"""

import logging
import re
from collections import Counter
from dataclasses import dataclass, field, replace
from pathlib import Path, PureWindowsPath
from statistics import median

from signlookup.core.errors import BadFileError
from signlookup.core.spans import shifted
from signlookup.formats.annotation import Annotation
from signlookup.formats.eaf import cameras_of, video_name
from signlookup.formats.tables import SEPARATORS, TITLE_LINES, Record, read_sheets, split_lines
from signlookup.formats.times import parse_time, why_not_seconds
from signlookup.formats.workbooks import only_sheet

log = logging.getLogger(__name__)

_TIME = re.compile(r"\d{1,9}(?::\d\d){0,3}(?:[.,]\d+(?:[eE][+-]?\d+)?)?")
_TIME_CODE = re.compile(r"\d+(?::\d\d){3}")
_NOT_ELAN = re.compile(r"frame|\b(?:score|rank)\b", re.I)
_NOT_GLOSSES = re.compile(r"signer|participant|speaker|track|tier|hand", re.I)
_FILE_NAME = re.compile(r".+\.(?:mp4|m4v|mov|mpe?g|avi|mkv|webm|mts|wmv|pose)", re.I)
_MEDIA_LINE = re.compile(r"#\s*(.+?) -- offset: ?(-?\d{1,15})\b.*")
_FILE_LINE = re.compile(r"#\s*(.+?\.eaf)(?:\s.*)?", re.I)
_SAMPLE_ROWS = 200
_TOLERANCE = 0.016
"""Three times that are rounded to hundredths can disagree by this many seconds."""


@dataclass(frozen=True)
class _Layout:
    """A layout gives the columns of the first time, the times to read and the first value."""

    first: int
    begin: int
    end: int
    value: int
    milliseconds: bool


@dataclass
class _Section:
    """A section holds the rows after some # lines, and the ELAN file and videos that those name.

    Each video has its offset in seconds: media time = a row's time + offset.
    """

    eaf: str | None = None
    videos: list[tuple[str, float]] = field(default_factory=list)
    rows: list[Record] = field(default_factory=list)


def read_elan_text(path: Path) -> list[Annotation] | None:
    """Read ELAN's tab-delimited export, or return None if the file is not one."""
    sheets = {name: _read_sheet(path, lines) for name, lines in read_sheets(path).items()}
    exports = {name: found for name, found in sheets.items() if found is not None}
    return only_sheet(path, exports) if exports else None


def _read_sheet(path: Path, lines: list[str]) -> list[Annotation] | None:
    """Read the lines of one sheet, or return None if no separator gives ELAN's layout."""
    for separator in SEPARATORS:
        try:
            records = split_lines(path, lines, separator)
        except BadFileError:
            continue
        timed = (n for n, (_, cells) in enumerate(records[:TITLE_LINES]) if has_times(cells))
        if (top := next(timed, None)) is None:
            continue
        sample = [cells for _, cells in records[top : top + _SAMPLE_ROWS] if has_times(cells)]
        if layout := _find_layout(_typical_rows(sample)):
            if top and any(map(_TIME.fullmatch, records[top - 1][1][layout.begin : layout.value])):
                top -= 1  # a first row with a bad time, not a header
            above = records[top - 1][1] if top else []
            header = above if len(above) > layout.value and above[layout.begin] else []
            if _NOT_ELAN.search(" ".join(header[: layout.value + 1])):
                return None
            if layout.first and header and _is_user_table(header[layout.value :]):
                return None
            return _annotations(path, _sections(path, records, top), header, layout)
    return None


def _is_user_table(headings: list[str]) -> bool:
    """Tell whether the headings after the times are a user's, which cannot be read by position."""
    judged = not {"verdict", "score"}.isdisjoint(map(str.lower, headings))
    return judged or bool(_NOT_GLOSSES.fullmatch(headings[0]))


def has_times(cells: list[str]) -> bool:
    """Tell whether a row has two times, and is no header such as start, end, gloss, 2019, 2020."""
    named = {"start", "end", "duration"} & {cell.removesuffix(" ms") for cell in cells}
    return len(named) < 2 and sum(bool(_TIME.fullmatch(cell)) for cell in cells) >= 2


def _typical_rows(rows: list[list[str]]) -> list[list[str]]:
    """Keep the rows that have times where most do, so that a bad row cannot decide the layout."""
    shapes = [tuple(n for n, cell in enumerate(row) if _TIME.fullmatch(cell)) for row in rows]
    usual = set(Counter(shapes).most_common(1)[0][0])
    return [row for row, shape in zip(rows, shapes, strict=True) if usual <= set(shape)]


def _find_layout(rows: list[list[str]]) -> _Layout | None:
    """Find the layout with the most time columns that fits all the rows."""
    width = min(max(map(len, rows)), 20)
    columns = [[row[n] if n < len(row) else "" for row in rows] for n in range(width)]
    timed = [all(map(_TIME.fullmatch, column)) for column in columns]
    seconds = [_seconds(column) if ok else None for column, ok in zip(columns, timed, strict=True)]
    for spellings, groups in ((s, g) for s in (4, 3, 2, 1) for g in (3, 2)):
        for first in (2, 1, 0, 3):
            value = first + spellings * groups
            if value >= width or not all(timed[first:value]):
                continue
            if timed[value] and not all(map(str.isdigit, columns[value])):
                continue  # a gloss may be 3, but 1.29 is one more time
            times = [_agreed(seconds[n : n + spellings]) for n in range(first, value, spellings)]
            if all(times) and _consistent(times):
                begin = next(n for n in range(first, value) if seconds[n])
                whole = all(map(str.isdigit, columns[begin] + columns[begin + spellings]))
                return _Layout(first, begin, begin + spellings, value, whole)
    return None


def _seconds(column: list[str]) -> list[float] | None:
    """Parse a column of times. Time codes give None, since the file lacks their frame rate."""
    if _TIME_CODE.fullmatch(column[0]):
        return None
    whole = all(map(str.isdigit, column))
    try:
        return [parse_time(cell, milliseconds=whole) for cell in column]
    except ValueError:
        return None


def _agreed(spellings: list[list[float] | None]) -> list[float]:
    """Give the times on which several columns agree, or an empty list if they differ."""
    known = [column for column in spellings if column]
    alike = all(max(row) - min(row) < _TOLERANCE for row in zip(*known, strict=True))
    return known[0] if known and alike else []


def _consistent(times: list[list[float]]) -> bool:
    """Tell whether the columns can be begin, end and perhaps duration."""
    return all(
        begin <= end and all(abs(end - begin - length) < _TOLERANCE for length in duration)
        for begin, end, *duration in zip(*times, strict=True)
    )


def _sections(path: Path, records: list[Record], top: int) -> list[_Section]:
    """Divide the rows, which start at records[top], among the files that # lines name."""
    sections = [_Section()]
    for place, (line, cells) in enumerate(records):
        if has_times(cells) or not cells[0].startswith("#"):
            if place >= top:
                sections[-1].rows.append((line, cells))
            continue
        media, file = _MEDIA_LINE.fullmatch(cells[0]), _FILE_LINE.fullmatch(cells[0])
        if (media or file) and sections[-1].rows:
            sections.append(_Section())
        if media and (name := video_name(path, [media[1]])):
            sections[-1].videos.append((name, int(media[2]) / 1000))
        elif file:
            # Another ELAN file before this one had no rows, and its media are not this one's.
            if sections[-1].eaf not in (None, stem := PureWindowsPath(file[1]).stem):
                sections.append(_Section())
            sections[-1].eaf = stem
    return sections


def _annotations(
    path: Path, sections: list[_Section], header: list[str], layout: _Layout
) -> list[Annotation]:
    """Read the annotations of all sections, and refuse times that seem to be in another unit."""
    annotations: list[Annotation] = []
    times: list[str] = []
    for section in sections:
        rows = [(line, cells) for line, cells in section.rows if cells != header]
        found = [a for row in rows for a in _read_row(path, row, header, layout, section.eaf)]
        annotations += _on_videos(path, found, section.videos)
        times += (cells[n] for _, cells in rows for n in (layout.begin, layout.end))
    lengths = [a.end - a.start for a in annotations]
    if layout.milliseconds and median(lengths or [1]) < 0.04:
        reason = "times look too short for milliseconds; add the header start, end, gloss"
        raise BadFileError(path, reason)
    if not layout.milliseconds and (doubt := why_not_seconds(times, lengths)):
        raise BadFileError(path, f"{doubt}; add the header start_ms (or start_s), end_ms, gloss")
    return annotations


def _read_row(
    path: Path, row: Record, header: list[str], layout: _Layout, eaf: str | None
) -> list[Annotation]:
    """Read a row's annotations. Their video is named for their ELAN file, or else for `path`."""
    line, cells = row
    cells = cells + [""] * (layout.value + 1 - len(cells))
    try:
        start, end = (
            parse_time(cells[n], milliseconds=layout.milliseconds)
            for n in (layout.begin, layout.end)
        )
    except ValueError as error:
        raise BadFileError(path, f"line {line}: {error}") from None
    if end < start:
        raise BadFileError(path, f"line {line}: ends before it starts")
    values = cells[layout.value :]
    files = [cell for cell in values[1:] if cell.lower().endswith(".eaf")]
    video = PureWindowsPath(files[0]).stem if files else eaf or path.stem
    tier, signer, *_ = [*cells[: layout.first], "", ""]
    if _FILE_NAME.fullmatch(tier) or (layout.first and header and "video" in header[0].lower()):
        video, tier = tier, ""  # somebody's own table, in the same order
    if layout.first or not header:
        tiers = [(tier, values[0])]
    else:
        pairs = zip(header[layout.value :], values, strict=False)
        tiers = [(tier, value) for tier, value in pairs if value and value not in files]
    return [
        Annotation(video, start, end, value, tier or None, signer or None, source=path)
        for tier, value in tiers
    ]


def _on_videos(
    path: Path, annotations: list[Annotation], videos: list[tuple[str, float]]
) -> list[Annotation]:
    """Put a section's annotations on the videos that it names, with their offsets added."""
    files: dict[str, list[Annotation]] = {}
    for annotation in annotations:
        files.setdefault(annotation.video, []).append(annotation)
    moved = []
    for name, group in files.items():
        # Where the rows come from several ELAN files, only its name tells whose a video is.
        links = [v for v in videos if len(files) == 1 or PureWindowsPath(v[0]).stem == name]
        video, offset, cameras = cameras_of(links or [(name, 0.0)])
        if 0 < offset <= min(annotation.start for annotation in group):
            advice = "if ELAN has added it already, export again without that option"
            log.warning("%s: the offset of %g s is added to its times; %s", path, offset, advice)
        for annotation in group:
            start, end = shifted((annotation.start, annotation.end), offset)
            moved.append(replace(annotation, video=video, start=start, end=end, cameras=cameras))
    return moved
