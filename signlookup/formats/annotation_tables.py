"""This module reads annotations from tables with named columns, and the times in any table."""

import math
import re
from collections.abc import Sequence
from dataclasses import replace
from operator import attrgetter
from pathlib import Path

from signlookup.core.errors import BadFileError
from signlookup.core.spans import Span
from signlookup.core.text import normalize_name
from signlookup.formats.annotation import Annotation
from signlookup.formats.elan_text import has_times, read_elan_text
from signlookup.formats.tables import TABLE_SUFFIXES, Aliases, MissingColumnsError, Row, read_table
from signlookup.formats.tiers import ACCEPTED, REJECTED, hand_of, names_glosses
from signlookup.formats.times import MILLISECONDS, SECONDS, parse_time, why_not_seconds


def _headings(words: Sequence[str], units: Sequence[str]) -> list[str]:
    """List every heading that combines one of the words for a time with one of the units."""
    kinds = "", "time", "realigned"  # How2Sign has START_REALIGNED.
    return [f"{word} {kind} {unit}" for unit in units for word in words for kind in kinds]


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
    "verdict": (),
    "hand": ("hands",),
    **{name: _headings(words, ("", *SECONDS)) for name, words in _TIME_WORDS.items()},
    **{f"{name} ms": _headings(words, MILLISECONDS) for name, words in _TIME_WORDS.items()},
}
"""This maps each column of an annotation table to the other headings that it may have."""
_TEXT_HEADINGS = (
    "translation", "free translation", "sentence", "caption", "subtitle", "transcript",
    "traducción", "traduction", "tradução", "übersetzung", "vertaling", "texto",
)  # fmt: skip
_SIGNS_IN_TEXT = 8
"""A row of text may last as long as this many signs before its unit of time is doubted."""
_VERDICTS = {
    **dict.fromkeys((ACCEPTED, "accept", "yes", "y", "true", "1", "1.0"), True),
    **dict.fromkeys((REJECTED, "reject", "no", "n", "false", "0", "0.0"), False),
}
# Hits and verdicts that signlookup wrote are in seconds, however long they are.
_OUR_COLUMNS = frozenset({"rank", "video_hash"})
_UNIT_ADVICE = "give seconds, or name the unit in the headings: start_ms, end_ms or start_s, end_s"


def parse_verdict(cell: str) -> bool:
    """Tell whether the word in a verdict column means accepted, or raise ValueError.

    >>> [parse_verdict(word) for word in ("accepted", "Yes", "FALSE", "0")]
    [True, True, False, False]
    """
    if (accepted := _VERDICTS.get(normalize_name(cell))) is None:
        raise ValueError(f"the verdict is {cell[:40]!r}, not accepted or rejected (yes or no)")
    return accepted


def read_annotation_table(path: Path) -> list[Annotation]:
    """Read a table that has a gloss column, or else ELAN's tab-delimited export."""
    try:
        rows = read_table(path, ["gloss"], COLUMNS, has_times)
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
    return _annotations(path, rows, "gloss")


def read_text_table(path: Path) -> tuple[list[Annotation], bool]:
    """Read a table's text column, and tell whether the table also has a gloss column.

    Rows that repeat a sentence beside each of its glosses become one annotation.
    """
    columns = {**COLUMNS, "text": _TEXT_HEADINGS}
    try:
        rows = read_table(path, ["text", "start"], columns, has_times)
    except MissingColumnsError:
        rows = read_table(path, ["text", "start ms"], columns, has_times)
    glossed = bool(rows) and "gloss" in rows[0]
    if rows and not glossed and any(map(names_glosses, rows[0])):
        raise MissingColumnsError(path, "has a column for each tier")
    pieces: list[Annotation] = []
    sentence = attrgetter("video", "signer", "track", "gloss")
    for piece in _annotations(path, rows, "text") if rows else ():
        last = pieces[-1] if pieces and glossed else None
        if last and sentence(last) == sentence(piece) and last.start <= piece.start <= last.end + 1:
            pieces[-1] = replace(last, end=max(last.end, piece.end))
        else:
            pieces.append(piece)
    return pieces, glossed


def _annotations(path: Path, rows: Sequence[Row], column: str) -> list[Annotation]:
    """Make an annotation of each row, with its value from `column`."""
    judged = any(row.get("verdict") for row in rows)
    if "score" in rows[0] and not judged:
        raise MissingColumnsError(path, "has a score column: it holds proposals, not annotations")
    annotations, signs = [], _SIGNS_IN_TEXT if column == "text" else 1
    for row, (start, end) in zip(rows, read_spans(path, rows, signs), strict=True):
        if not (video := row.get("video", path.stem)):
            raise BadFileError(path, f"line {row.line}: no video")
        tier, signer = row.get("tier") or None, row.get("signer") or None
        if judged:
            if not row["verdict"]:
                continue
            tier = _judged_tier(path, row)
        number = row.get("track", "")
        track = int(number) if re.fullmatch(r"\d{1,4}", number) else None
        fields = video, start, end, row[column], tier, signer
        hand = hand_of(row.get("hand", ""))
        annotations.append(Annotation(*fields, source=path, track=track, hand=hand))
    return annotations


def _judged_tier(path: Path, row: Row) -> str | None:
    """Choose the tier for a row that has a verdict.

    Exported verdicts and judged hits go on a verdict tier. The user's own gloss with a "yes" beside
    it remains a gloss.
    """
    try:
        if not parse_verdict(row["verdict"]):
            return REJECTED
    except ValueError as error:
        raise BadFileError(path, f"line {row.line}: {error}") from None
    proposed = "score" in row or normalize_name(row["verdict"]) == ACCEPTED
    return ACCEPTED if proposed else row.get("tier") or None


def _check_untimed(path: Path, row: Row) -> None:
    """Refuse a table that seems to have times under unknown headings, or that names no video."""
    for column, cell in row.items():
        time_heading = re.search(r"start|begin|end\b|time|frame", column)
        timelike = time_heading or re.fullmatch(r"\d+([.,:]\d+)+", cell)
        if timelike and column not in ("gloss", "video", "signer"):
            raise BadFileError(path, f"has {column!r} but no columns start and end, in seconds")
    if "video" not in row:
        raise MissingColumnsError(path, "no columns named video, start and end")


def read_spans(path: Path, rows: Sequence[Row], signs: int = 1) -> list[Span]:
    """Read each row's start and end in seconds, or 0 and infinity if it has neither.

    The rows must have been read with `COLUMNS`. A table is refused if its rows are too long for
    that number of `signs`, since its times are then probably frames or milliseconds.
    """
    spans = []
    for row in rows:
        try:
            spans.append(_span(row))
        except ValueError as error:
            raise BadFileError(path, f"line {row.line}: {error}") from None
    lengths = [(end - start) / signs for start, end in spans if math.isfinite(end)]
    cells = [row[name] for row in rows for name in _TIME_WORDS if row.get(name)]
    if cells and not _in_seconds(rows[0]) and (doubt := why_not_seconds(cells, lengths)):
        raise BadFileError(path, f"{doubt}; {_UNIT_ADVICE}")
    return spans


def _in_seconds(row: Row) -> bool:
    """Tell whether a table's headings show that its times are seconds."""
    heading = re.sub(r"[\W_]+", "", normalize_name(row.headings.get("start", "")))
    return heading.endswith(SECONDS) or not _OUR_COLUMNS.isdisjoint(row)


def check_within(annotations: Sequence[Annotation], seconds: float) -> None:
    """Refuse a table's rows for one video if most start after its end, at `seconds`."""
    source, video = annotations[0].source, annotations[0].video
    starts = [annotation.start for annotation in annotations if annotation.timed]
    late = [start for start in starts if start > seconds]
    # One late row is a slip, or a query cut from a part that is not indexed.
    if source and source.suffix.lower() in TABLE_SUFFIXES and len(late) > max(1, len(starts) / 2):
        reason = (
            f"{video} ends at {seconds:g} s, but {len(late)} of its {len(starts)} rows start later "
            f"(up to {max(late):g} s); if these are frames or milliseconds, convert them to seconds"
        )
        raise BadFileError(source, reason)


def _span(row: Row) -> Span:
    """Read a row's start and end, or raise ValueError."""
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
    """Read the time in the column `name`, or in its twin for milliseconds."""
    if cell := row.get(name):
        return parse_time(cell)
    cell = row.get(f"{name} ms")
    return parse_time(cell, milliseconds=True) if cell else None
