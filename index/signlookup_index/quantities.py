"""Reads the metadata's values as numbers, ranges and dates, so that `--where` can compare them."""

import math
import re
from collections.abc import Collection
from contextlib import suppress

from signlookup_index.dates import is_local_date, parse_dates

Magnitude = tuple[float, ...]
"""A number alone, or a year and month with perhaps a day."""

ISO_DATE = re.compile(r"(\d{4})-(0[1-9]|1[0-2])(?:-(\d\d)(?:[ t].*)?)?")
_NUMBER = r"[+-]?(?:\d+[.,]?\d*|\.\d+)"
# Any other unit is left unread: "6 months" among ages in years is not 6.
_YEARS = re.compile(
    r"(?<=[\d+]) ?(?:(?:years?|yrs?|y)(?: old)?|y[./]?o|años|anos|ans|anni|jahre|jaar|år)\.?$"
)


def standard_spellings(values: Collection[str]) -> dict[str, str]:
    """Spell each of a field's case-folded values without "years", and its dates as 2021-12-31.

    Whether the day or the month comes first must be clear from a date itself, or from all the
    field's dates together. Otherwise, or if its year has two digits, a date stays as it is.

    >>> list(standard_spellings(["71 years", "31/12/2021", "1/2/2020", "31/12/55"]).values())
    ['71', '2021-12-31', '2020-02-01', '31/12/55']
    """
    spellings = {value: _YEARS.sub("", value) for value in values}
    dates = [value for value in values if is_local_date(value) and re.search(r"\d{4}", value)]
    for together in (*([date] for date in dates), dates):
        with suppress(ValueError):
            for date, (stamp, _) in zip(together, parse_dates(together), strict=True):
                spellings[date] = stamp[:10]
    return spellings


def magnitude(value: str) -> Magnitude | None:
    """Read a number or a date in its standard spelling. Anything else gives None."""
    if date := ISO_DATE.fullmatch(value):
        return tuple(float(part) for part in date.groups() if part)
    return (float(value.replace(",", ".")),) if re.fullmatch(_NUMBER, value) else None


def extremes(value: str, bound: Magnitude) -> list[Magnitude]:
    """The least and the most that a value can mean, as precisely as `bound` is given.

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
    first, last = (*low, 1, 1), (*high, *(12, 31)[len(high) - 1 :])
    return [first[: len(bound)], last[: len(bound)]]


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
