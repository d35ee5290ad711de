"""Annotations in a table with named columns, and the times in any table's rows."""

import math
import re
from collections.abc import Sequence
from pathlib import Path
from statistics import median

from signlookup.errors import BadFileError
from signlookup.formats.annotation import Annotation
from signlookup.formats.elan_text import read_elan_text
from signlookup.formats.tables import Aliases, MissingColumnsError, Row, read_table
from signlookup.formats.tiers import ACCEPTED, REJECTED
from signlookup.formats.times import parse_time

_UNITS = ("", "s", "sec", "seconds")


def _headings(words: Sequence[str], units: Sequence[str]) -> list[str]:
    return [f"{word} {time} {unit}" for unit in units for word in words for time in ("", "time")]


_TIME_WORDS = {
    "start": ("start", "begin", "onset", "from"),
    "end": ("end", "stop", "offset", "to"),
    "duration": ("duration",),
}
COLUMNS: Aliases = {
    "gloss": ("id gloss", "annotation id gloss", "annotation", "label", "value", "sign", "word"),
    "video": ("video file", "video name", "video path", "video id", "media", "file", "file name"),
    "signer": ("signer id", "participant", "speaker"),
    "track": (),
    "tier": ("tier name", "tier id"),
    **{name: _headings(words, _UNITS) for name, words in _TIME_WORDS.items()},
    **{
        f"{name} ms": _headings(words, ("ms", "milliseconds"))
        for name, words in _TIME_WORDS.items()
    },
}
# No sign lasts this long, so whole numbers this far apart are milliseconds or frames.
_LONGEST_SIGN = 60


def read_annotation_table(path: Path) -> list[Annotation]:
    """A table with a gloss column, or else ELAN's tab-delimited export."""
    try:
        rows = read_table(path, ["gloss"], COLUMNS)
    except MissingColumnsError:
        if (exported := read_elan_text(path)) is None:
            raise
        return exported
    if not rows:
        return []
    if not {"start", "start ms"} & rows[0].keys():
        if (exported := read_elan_text(path)) is not None:
            return exported
        _check_untimed(path, rows[0])
    if "score" in rows[0] and "verdict" not in rows[0]:
        raise MissingColumnsError(path, "has a score column: it holds proposals, not annotations")
    annotations = []
    for row, (start, end) in zip(rows, read_spans(path, rows), strict=True):
        if not (video := row.get("video", path.stem)):
            raise BadFileError(path, f"line {row.line}: no video")
        tier, signer = row.get("tier") or None, row.get("signer") or None
        if verdict := row.get("verdict", "").lower():
            tier = ACCEPTED if verdict == ACCEPTED else REJECTED
        number = row.get("track", "")
        track = int(number) if re.fullmatch(r"\d{1,4}", number) else None
        annotations.append(
            Annotation(video, start, end, row["gloss"], tier, signer, source=path, track=track)
        )
    return annotations


def _check_untimed(path: Path, row: Row) -> None:
    """Times under headings that are not known here must not pass for no times."""
    for column, cell in row.items():
        timelike = re.search(r"start|begin|end\b|time|frame", column) or re.fullmatch(
            r"\d+([.,:]\d+)+", cell
        )
        if timelike and column not in ("gloss", "video", "signer"):
            raise BadFileError(path, f"has {column!r} but no columns start and end, in seconds")
    if "video" not in row:
        raise MissingColumnsError(path, "no columns named video, start and end")


def read_spans(path: Path, rows: Sequence[Row]) -> list[tuple[float, float]]:
    """Each row's start and end in seconds, or 0 and infinity. Rows are read with `COLUMNS`."""
    spans = []
    for row in rows:
        try:
            spans.append(_span(row))
        except ValueError as error:
            raise BadFileError(path, f"line {row.line}: {error}") from None
    lengths = [end - start for start, end in spans if math.isfinite(end)]
    cells = [row[name] for row in rows for name in _TIME_WORDS if row.get(name)]
    if cells and all(map(str.isdigit, cells)) and median(lengths or [0]) >= _LONGEST_SIGN:
        reason = "times look too long for seconds; if milliseconds, head them start_ms and end_ms"
        raise BadFileError(path, reason)
    return spans


def _span(row: Row) -> tuple[float, float]:
    start, end, duration = (_time(row, name) for name in _TIME_WORDS)
    if start is None and end is None:
        return 0.0, math.inf
    if start is not None and end is None and duration is not None:
        end = round(start + duration, 6)
    if start is None or end is None:
        raise ValueError("needs both a start and an end, or neither")
    if end < start:
        raise ValueError(f"ends at {end:g} s, before its start at {start:g} s")
    return start, end


def _time(row: Row, name: str) -> float | None:
    if cell := row.get(name):
        return parse_time(cell)
    cell = row.get(f"{name} ms")
    return parse_time(cell, milliseconds=True) if cell else None
