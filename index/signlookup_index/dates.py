"""This module writes timestamps, and reads dates back from the forms that spreadsheets save.

A timestamp is ISO 8601 in UTC to the millisecond, so that text order is time order.
"""

import re
from collections.abc import Sequence
from contextlib import suppress
from datetime import UTC, datetime

_LOCAL = re.compile(
    r"(\d{1,4})[./-] ?(\d{1,2})[./-] ?(\d{1,4})\.?"
    r"(?:,? +(\d{1,2})[:.](\d\d)(?:[:.](\d\d)(?:[.,]\d+)?)?\s*([ap]m)?)?",
    re.I,
)
_ADVICE = "write dates as 2026-12-31 17:49"


def _timestamp(moment: datetime) -> str:
    """Write a moment as a timestamp. One with no time zone is taken to be in UTC."""
    utc = moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    return utc.isoformat(timespec="milliseconds")


def now() -> str:
    """Give the timestamp of this moment."""
    return _timestamp(datetime.now(UTC))


def file_stamp(modified_ns: int) -> str:
    """Give the timestamp of when a file was saved, which is never in the future."""
    return min(_timestamp(datetime.fromtimestamp(modified_ns / 1e9, UTC)), now())


def parse_dates(cells: Sequence[str]) -> list[tuple[str, bool]]:
    """Parse a column of dates into pairs of a timestamp and whether the cell gave a time zone.

    An empty cell gives "". Whether the day or the month comes first is decided for the whole
    column. If that is unclear, or a cell is no date, this raises ValueError.

    >>> [date[:16] for date, _ in parse_dates(["31/12/2026 17:49", "1/2/26 5:00 PM", ""])]
    ['2026-12-31T17:49', '2026-02-01T17:00', '']
    """
    readings = [[_parse_date(cell, day_first) for cell in cells] for day_first in (True, False)]
    whole = [reading for reading in readings if None not in reading]
    if not whole:
        wrong = min(readings, key=lambda reading: reading.count(None)).index(None)
        raise ValueError(f"{cells[wrong][:40]!r} is not a date; {_ADVICE}")
    for cell, first, last in zip(cells, whole[0], whole[-1], strict=True):
        if first != last:
            raise ValueError(f"{cell!r} could have the day or the month first; {_ADVICE}")
    return [date for date in whole[0] if date]


def is_local_date(cell: str) -> bool:
    """Tell whether a cell has the shape of a spreadsheet's own dates, such as 31/12/26."""
    return bool(_LOCAL.fullmatch(cell)) and not re.match(r"\d{4}-\d\d-\d\d", cell)


def _parse_date(cell: str, day_first: bool) -> tuple[str, bool] | None:
    if not cell:
        return "", False
    with suppress(ValueError, OverflowError):
        if not (local := _LOCAL.fullmatch(cell)):
            moment = datetime.fromisoformat(cell)
            return _timestamp(moment), moment.tzinfo is not None
        day, month, year, hour, minute, second = (int(part or 0) for part in local.groups()[:6])
        if len(local[1]) == 4:
            year, day = day, year
        elif not (day_first or "." in cell[:3]):  # Nobody puts the month first with full stops.
            day, month = month, day
        if local[7]:
            hour = hour % 12 + 12 * (local[7].lower() == "pm")
        if year < 100:
            year += 2000
        return _timestamp(datetime(year, month, day, hour, minute, second)), False
    return None
