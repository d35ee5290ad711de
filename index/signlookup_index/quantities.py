"""Reads the metadata's values as numbers, ranges and dates, so that `--where` can compare them."""

import math
import re
from collections.abc import Collection
from contextlib import suppress

from signlookup_index.dates import is_local_date, parse_dates

Magnitude = tuple[float, ...]
"""A magnitude is a number alone, or a year and month with perhaps a day and its time."""

ISO_DATE = re.compile(
    r"(\d{4})-(0[1-9]|1[0-2])(?:-(\d\d)(?:[ t](?:(\d\d?):(\d\d)(?::(\d\d))?)?.*)?)?"
)
AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NUMBER = rf"(?!{AMBIGUOUS_NUMBER.pattern}$)[+-]?(?:\d+[.,]?\d*|\.\d+)"
# Any other unit is left unread: "6 months" among ages in years is not 6.
_YEARS = re.compile(
    r"^((?:[\d.,<>=+\u2013 -]|to)*[\d+]) ?"
    r"(?:(?:years?|yrs?|y)(?: old)?|y[./]?o|años|anos|ans|anni|jahre|jaar|år)\.?$"
)


def standard_spellings(values: Collection[str]) -> dict[str, str]:
    """Spell each of a field's case-folded values without "years", and its dates as 2021-12-31.

    Whether the day or the month comes first must be clear from a date itself, or from all the
    field's dates together. Otherwise, or if its year has two digits, a date stays as it is.

    >>> list(standard_spellings(["71 years", "31/12/2021", "1/2/2020 9:30", "31/12/55"]).values())
    ['71', '2021-12-31', '2020-02-01t09:30', '31/12/55']
    """
    spellings = {value: _YEARS.sub(r"\1", value) for value in values}
    dates = [v for v in values if is_local_date(v.replace("-", "/")) and re.search(r"\d{4}", v)]
    for together in (*([date] for date in dates), dates):
        with suppress(ValueError):
            for date, (stamp, _) in zip(together, parse_dates(together), strict=True):
                given = min(len(re.findall(r"\d+", date)), 6)  # from the year to the second
                spellings[date] = stamp[: 1 + 3 * given].lower()
    return spellings


def magnitude(value: str) -> Magnitude | None:
    """Read a number or a date in its standard spelling. Anything else gives None."""
    if date := ISO_DATE.fullmatch(value):
        return tuple(float(part) for part in date.groups() if part)
    return (float(value.replace(",", ".")),) if re.fullmatch(_NUMBER, value) else None


def extremes(value: str, bound: Magnitude) -> list[Magnitude]:
    """Give the least and the most that a value can mean, as precisely as `bound` is given.

    The list is empty if the two cannot be compared. A date can be compared with a year.

    >>> extremes("18-30", (50,)), extremes("65+", (50,))
    ([(18.0,), (30.0,)], [(65.0,), (inf,)])
    >>> extremes("2020", (2020, 6)), extremes("34", (2020, 6)), extremes("old", (50,))
    ([(2020.0, 1), (2020.0, 12)], [], [])
    """
    if not (ends := _ends(value)):
        return []
    low, high = ends
    if len(low) == len(high) == len(bound) == 1:
        return [low, high]
    if not all(1000 <= end[0] <= 9999 for end in (low, high, bound)):
        return []
    first = (*low, *(1, 1, 0, 0, 0)[len(low) - 1 :])
    last = (*high, *(12, 31, 23, 59, 59)[len(high) - 1 :])
    return [first[: len(bound)], last[: len(bound)]]


def during(value: str, period: str) -> bool:
    """Tell whether a value is a date within a year, a month, a day or a minute."""
    bound = magnitude(period)
    return bool(bound and ISO_DATE.fullmatch(value) and extremes(value, bound) == [bound, bound])


def _ends(value: str) -> tuple[Magnitude, Magnitude] | None:
    """Read one value, or a group such as 18-30, 65+ or <18."""
    if exact := magnitude(value):
        return exact, exact
    if between := re.fullmatch(r"(\d+) ?(?:[-\u2013]|to) ?(\d+)", value):
        low, high = map(float, between.groups())
        return ((low,), (high,)) if low <= high else None
    if beyond := re.fullmatch(r"([<>])(=?) ?(\d+)", re.sub(r"^(\d+) ?\+$", r">=\1", value)):
        far = math.inf if beyond[1] == ">" else -math.inf
        near = float(beyond[3]) if beyond[2] else math.nextafter(float(beyond[3]), far)
        return (min(near, far),), (max(near, far),)
    return None
