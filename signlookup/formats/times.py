"""This module parses and formats times as people and programs write them."""

import re
from collections.abc import Sequence
from statistics import median

from signlookup.core.text import normalize_name

_CLOCK = re.compile(r"(?:(\d{1,6}):)?(\d{1,9}):([0-5]?\d(?:[.,]\d*)?)")
_NUMBER = re.compile(r"\+?([\d.,'\u2019\s]{1,40}(?:e[+-]?\d{1,2})?)(ms|msec|s|sec|secs|seconds)?")
_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\u2019 ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?")

SECONDS = ("s", "sec", "secs", "second", "seconds", "in seconds")
MILLISECONDS = ("ms", "millis", "millisecond", "milliseconds", "in ms", "in milliseconds")
"""Headings name these two units in these ways."""

# A usual sign takes half a second: over 5 frames, and far over 60 milliseconds.
_LONG_IF_WHOLE, _LONG = 5, 60


def parse_time(text: str, *, milliseconds: bool = False) -> float:
    """Parse a time into seconds, or raise ValueError.

    A number with no unit counts as seconds, unless `milliseconds` is set.

    >>> [parse_time(t) for t in ("62.5", "62,5", "1:02.5", "00:01:02,500", "62500 ms")]
    [62.5, 62.5, 62.5, 62.5, 62.5]
    >>> parse_time("62,500", milliseconds=True)
    62.5
    """
    spelling = normalize_name(text[:100])
    if clock := _CLOCK.fullmatch(spelling):
        hours, minutes, seconds = clock.groups()
        if not hours or int(minutes) < 60:
            whole = int(hours or 0) * 3600 + int(minutes) * 60
            return round(whole + float(seconds.replace(",", ".")), 6)
    elif number := _NUMBER.fullmatch(spelling):
        digits, unit = number.groups()
        if unit:
            milliseconds = unit.startswith("m")
        digits = _ungrouped(digits.strip(), whole=milliseconds)
        if _PLAIN.fullmatch(digits):
            return float(digits) / 1000 if milliseconds else float(digits)
    raise ValueError(f"{text[:40]!r} is not a time; write seconds (62.5) or h:mm:ss (0:01:02.5)")


def parse_span(text: str) -> tuple[float, float]:
    """Read the START-END that follows a video's name and "@", in seconds, or raise ValueError.

    >>> parse_span("1:02.5-1:03"), parse_span("1s - 8500 ms")
    ((62.5, 63.0), (1.0, 8.5))
    """
    times = re.split(r"[-\u2013\u2014]", text)
    if len(times) != 2 or not all(map(str.strip, times)):
        raise ValueError("write a span as VIDEO@START-END, such as talk.mp4@1:02.5-1:03.1")
    start, end = map(parse_time, times)
    if end <= start:
        raise ValueError("the span must end after it starts")
    return start, end


def _ungrouped(digits: str, *, whole: bool) -> str:
    """Remove the thousands separators from a number, and make its decimal mark a point.

    A single point or comma before three digits is a decimal mark, unless the number must be
    `whole`.
    """
    grouped = _GROUPED.fullmatch(digits)
    if not grouped or (not whole and re.fullmatch(r"\d+[.,]\d+", digits)):
        return digits.replace(",", ".")
    return digits.replace(grouped[1], "").replace(",", ".")


def why_not_seconds(cells: Sequence[str], lengths: Sequence[float]) -> str | None:
    """Say why bare numbers that give signs of these `lengths` may not be seconds, if they may not.

    >>> why_not_seconds(["100", "115"], [15])
    'signs would last about 15 s, so the times look like frames or milliseconds'
    >>> why_not_seconds(["1", "2"], [1]), why_not_seconds(["1:40", "1:55"], [15])
    (None, None)
    """
    if not lengths or any(re.search(r"[:sS]", cell) for cell in cells):
        return None
    usual, whole = median(lengths), all(parse_time(cell).is_integer() for cell in cells)
    if usual < (_LONG_IF_WHOLE if whole else _LONG):
        return None
    return f"signs would last about {usual:g} s, so the times look like frames or milliseconds"


def format_time(seconds: float) -> str:
    """Format a time as ELAN and WebVTT show it.

    >>> format_time(3662.5)
    '01:01:02.500'
    """
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"


def short_time(seconds: float) -> str:
    """Format a time for the screen: to a hundredth, and with hours only if there are any.

    >>> short_time(62.5), short_time(3662.5)
    ('01:02.50', '01:01:02.50')
    """
    return format_time(seconds).removeprefix("00:")[:-1]


def format_duration(seconds: float) -> str:
    """Format a duration roughly, in the unit that suits it.

    >>> format_duration(42), format_duration(5400)
    ('42 s', '1.5 h')
    """
    if seconds >= 3600:
        return f"{seconds / 3600:.1f} h"
    return f"{seconds / 60:.1f} min" if seconds >= 60 else f"{seconds:.0f} s"


def format_spans(turns: Sequence[tuple[float, float]], most: int = 4) -> str:
    """Format the first few of the spans in which a person is seen.

    >>> format_spans([(0, 4), (8, 62.5), (70, 80)], most=2)
    '00:00.00-00:04.00, 00:08.00-01:02.50 and 1 more'
    """
    listed = ", ".join(f"{short_time(start)}-{short_time(end)}" for start, end in turns[:most])
    return f"{listed} and {len(turns) - most} more" if len(turns) > most else listed
