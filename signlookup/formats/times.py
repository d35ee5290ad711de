"""Times as people and programs spell them."""

import re

from signlookup.formats.glosses import gloss_key

_CLOCK = re.compile(r"(?:(\d{1,6}):)?(\d{1,9}):([0-5]?\d(?:[.,]\d*)?)")
_NUMBER = re.compile(r"\+?([\d.,'\u2019\s]{1,40}(?:e[+-]?\d{1,2})?)(ms|msec|s|sec|secs|seconds)?")
_PLAIN = re.compile(r"(\d+\.?\d*|\.\d+)(e[+-]?\d+)?")
_GROUPED = re.compile(r"[1-9]\d{0,2}([.,'\u2019 ])\d{3}(?:\1\d{3})*(?:(?!\1)[.,](\d+))?")


def parse_time(text: str, *, milliseconds: bool = False) -> float:
    """Seconds, or ValueError. `milliseconds` is the unit of a number that names none.

    >>> [parse_time(t) for t in ("62.5", "62,5", "1:02.5", "00:01:02,500", "62500 ms")]
    [62.5, 62.5, 62.5, 62.5, 62.5]
    >>> parse_time("62,500", milliseconds=True)
    62.5
    """
    spelling = gloss_key(text[:100])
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


def _ungrouped(digits: str, *, whole: bool) -> str:
    """One mark before three digits is a decimal mark in seconds, and groups `whole` numbers."""
    grouped = _GROUPED.fullmatch(digits)
    if not grouped or (not whole and re.fullmatch(r"\d+[.,]\d+", digits)):
        return digits.replace(",", ".")
    return digits.replace(grouped[1], "").replace(",", ".")


def format_time(seconds: float) -> str:
    """As ELAN and WebVTT show a time.

    >>> format_time(3662.5)
    '01:01:02.500'
    """
    minutes, milliseconds = divmod(round(seconds * 1000), 60_000)
    return f"{minutes // 60:02}:{minutes % 60:02}:{milliseconds / 1000:06.3f}"
