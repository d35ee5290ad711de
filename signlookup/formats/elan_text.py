"""ELAN's tab-delimited export.

Its headings are absent or in the language of ELAN's interface, so columns are known by what they
hold: a tier and perhaps a participant; begin, end and perhaps duration, each in up to four
spellings; then the value, or under a header one column for each tier; then perhaps the file.
"""

import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath
from statistics import median

from signlookup.errors import BadFileError
from signlookup.formats.annotation import Annotation
from signlookup.formats.tables import SEPARATORS, TITLE_LINES, Record, read_sheets, split_lines
from signlookup.formats.times import doubt_seconds, parse_time
from signlookup.formats.workbooks import only_sheet

_TIME = re.compile(r"\d{1,9}(?::\d\d){0,3}(?:[.,]\d+(?:[eE][+-]?\d+)?)?")
_TIME_CODE = re.compile(r"\d+(?::\d\d){3}")
_NOT_ELAN = re.compile(r"frame|\b(?:score|rank)\b", re.I)
_NOT_GLOSSES = re.compile(r"signer|participant|speaker|track|tier|hand", re.I)
_FILE_NAME = re.compile(r".+\.(?:mp4|m4v|mov|mpe?g|avi|mkv|webm|mts|wmv|pose)", re.I)
_SAMPLE_ROWS = 200
_TOLERANCE = 0.016
"""Seconds by which three times rounded to hundredths can disagree."""


@dataclass(frozen=True)
class _Layout:
    """The column numbers of the first time, the times to read and the first value."""

    first: int
    begin: int
    end: int
    value: int
    milliseconds: bool


def read_elan_text(path: Path) -> list[Annotation] | None:
    """None if the file is not such an export."""
    sheets = {name: _read(path, lines) for name, lines in read_sheets(path).items()}
    exports = {name: found for name, found in sheets.items() if found is not None}
    return only_sheet(path, exports) if exports else None


def _read(path: Path, lines: list[str]) -> list[Annotation] | None:
    for separator in SEPARATORS:
        try:
            records = split_lines(path, lines, separator)
        except BadFileError:
            continue
        timed = (n for n, (_, cells) in enumerate(records[:TITLE_LINES]) if _has_times(cells))
        if (top := next(timed, None)) is None:
            continue
        sample = [cells for _, cells in records[top : top + _SAMPLE_ROWS] if _has_times(cells)]
        if layout := _layout(_usual(sample)):
            if top and any(map(_TIME.fullmatch, records[top - 1][1][layout.begin : layout.value])):
                top -= 1  # a first row with a bad time, not a header
            above = records[top - 1][1] if top else []
            header = above if len(above) > layout.value and above[layout.begin] else []
            if _NOT_ELAN.search(" ".join(header[: layout.value + 1])):
                return None
            if layout.first and header and _is_own_table(header[layout.value :]):
                return None
            return _annotations(path, records[top:], header, layout)
    return None


def _is_own_table(headings: list[str]) -> bool:
    """Whether the headings after the times show that reading by position would be wrong."""
    judged = not {"verdict", "score"}.isdisjoint(map(str.lower, headings))
    return judged or bool(_NOT_GLOSSES.fullmatch(headings[0]))


def _has_times(cells: list[str]) -> bool:
    return sum(bool(_TIME.fullmatch(cell)) for cell in cells) >= 2


def _usual(rows: list[list[str]]) -> list[list[str]]:
    """The rows that have times where most do, so that a bad one is reported and decides nothing."""
    shapes = [tuple(n for n, cell in enumerate(row) if _TIME.fullmatch(cell)) for row in rows]
    usual = set(Counter(shapes).most_common(1)[0][0])
    return [row for row, shape in zip(rows, shapes, strict=True) if usual <= set(shape)]


def _layout(rows: list[list[str]]) -> _Layout | None:
    """The layout with the most time columns that the rows bear out."""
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
    """None for time codes, whose frame rate the file does not give."""
    if _TIME_CODE.fullmatch(column[0]):
        return None
    whole = all(map(str.isdigit, column))
    try:
        return [parse_time(cell, milliseconds=whole) for cell in column]
    except ValueError:
        return None


def _agreed(spellings: list[list[float] | None]) -> list[float]:
    """The times that several columns spell alike, or none."""
    known = [column for column in spellings if column]
    alike = all(max(row) - min(row) < _TOLERANCE for row in zip(*known, strict=True))
    return known[0] if known and alike else []


def _consistent(times: list[list[float]]) -> bool:
    return all(
        begin <= end and all(abs(end - begin - length) < _TOLERANCE for length in duration)
        for begin, end, *duration in zip(*times, strict=True)
    )


def _annotations(
    path: Path, records: list[Record], header: list[str], layout: _Layout
) -> list[Annotation]:
    annotations: list[Annotation] = []
    times: list[str] = []
    for line, cells in records:
        if cells == header or (cells[0].startswith("#") and not _has_times(cells)):
            continue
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
        times += cells[layout.begin], cells[layout.end]
        values = cells[layout.value :]
        files = [cell for cell in values[1:] if cell.lower().endswith(".eaf")]
        video = PureWindowsPath(files[0]).stem if files else path.stem
        tier, signer, *_ = [*cells[: layout.first], "", ""]
        if _FILE_NAME.fullmatch(tier) or (layout.first and header and "video" in header[0].lower()):
            video, tier = tier, ""  # somebody's own table, in the same order
        if layout.first or not header:
            tiers = [(tier, values[0])]
        else:
            pairs = zip(header[layout.value :], values, strict=False)
            tiers = [(tier, value) for tier, value in pairs if value and value not in files]
        annotations += [
            Annotation(video, start, end, value, tier or None, signer or None, source=path)
            for tier, value in tiers
        ]
    lengths = [a.end - a.start for a in annotations]
    if layout.milliseconds and median(lengths or [1]) < 0.04:
        reason = "times look too short for milliseconds; add the header start, end, gloss"
        raise BadFileError(path, reason)
    if not layout.milliseconds and (doubt := doubt_seconds(times, lengths)):
        raise BadFileError(path, f"{doubt}; add the header start_ms (or start_s), end_ms, gloss")
    return annotations
