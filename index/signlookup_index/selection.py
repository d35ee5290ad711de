"""This module chooses videos by name, path or glob, and tracks by their metadata."""

import math
import operator
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from contextlib import suppress
from fnmatch import fnmatchcase
from pathlib import Path
from shlex import quote
from typing import NamedTuple

from signlookup_index.dates import is_local_date, parse_dates
from signlookup_index.errors import StoreError
from signlookup_index.records import TrackRecord, VideoRecord

_Spell = Callable[[str], str]
_Same = Callable[[str, str], bool]
_Magnitude = tuple[float, ...]
"""A magnitude is a number alone, or a year and month with perhaps a day and its time."""

_ISO_DATE = re.compile(
    r"(\d{4})-(0[1-9]|1[0-2])(?:-(\d\d)(?:[ t](?:(\d\d?):(\d\d)(?::(\d\d))?)?.*)?)?"
)
_AMBIGUOUS_NUMBER = re.compile(r"[+-]?[1-9]\d{0,2},\d{3}")
_NUMBER = rf"(?!{_AMBIGUOUS_NUMBER.pattern}$)[+-]?(?:\d+[.,]?\d*|\.\d+)"
# Any other unit is left unread: "6 months" among ages in years is not 6.
_YEARS = re.compile(
    r"^((?:[\d.,<>=+\u2013 -]|to)*[\d+]) ?"
    r"(?:(?:years?|yrs?|y)(?: old)?|y[./]?o|años|anos|ans|anni|jahre|jaar|år)\.?$"
)
_CONDITION = re.compile(r"\s*(.*?)\s*([!<>]=|[=<>])\s*(.*?)\s*", re.S)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}
_UNCLEAR_DATE = "is not clearly one date, as 2020-12-31 is"


def fold_filename(text: str) -> str:
    """Fold the letter case of a file name, and undo macOS's way of spelling accents."""
    return unicodedata.normalize("NFC", text).casefold()


def absolute(path: str | Path) -> Path:
    """Make a path absolute and canonical. A link keeps its own name, which users know it by."""
    path = Path(path).expanduser()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def match_videos(
    videos: Sequence[VideoRecord], pattern: str, *, loose: bool = True
) -> list[VideoRecord]:
    """Find the videos that a name, stem, path, folder or glob stands for.

    The most literal reading that matches anything wins, so `take[1].mp4` is first a name and only
    then a glob. With `loose`, a bare word or glob may last of all be any folder above a video.
    """
    typed = Path(pattern).parts
    if not typed:
        typed = Path.cwd().parts if pattern else ("",)
    bare = len(typed) == 1 and not pattern.startswith(("./", ".\\"))
    anchored = absolute(pattern).parts if pattern else typed
    readings = [(typed, False), (anchored, True)] if bare else [(anchored, True), (typed, False)]
    for parts, folders in readings:
        if found := _first_match(videos, pattern, parts, folders):
            return found
    found = _first_match(videos, pattern, typed, True) if loose else []
    # `*ana*` is meant to choose some videos, not all of those under /home/ana.
    return [] if bare and "*" in pattern and len(found) == len(videos) else found


def _first_match(
    videos: Sequence[VideoRecord], pattern: str, parts: Sequence[str], folders: bool
) -> list[VideoRecord]:
    for spell, same in _comparisons(pattern):
        wanted = [spell(part) for part in parts]
        if found := [
            video for video in videos if _path_matches(video.path, wanted, spell, same, folders)
        ]:
            return found
    return []


def _comparisons(pattern: str) -> Iterable[tuple[_Spell, _Same]]:
    """Yield the ways to compare a name with a pattern, from the most literal to a full glob."""
    yield str, str.__eq__
    yield fold_filename, str.__eq__
    if re.search(r"[*?]", pattern):
        yield fold_filename, lambda name, glob: fnmatchcase(name, glob.replace("[", "[[]"))
    if "[" in pattern:
        yield fold_filename, fnmatchcase


def _path_matches(path: Path, wanted: list[str], spell: _Spell, same: _Same, folders: bool) -> bool:
    """Tell whether a path ends in the parts `wanted`, with or without its suffix.

    With `folders`, the path of any folder above it may end so instead.
    """

    def ends(parts: Sequence[str], left: int, remaining: int) -> bool:
        if remaining == 0:
            return True
        if wanted[remaining - 1] == "**":
            return any(ends(parts, kept, remaining - 1) for kept in range(left + 1))
        return (
            left > 0
            and same(spell(parts[left - 1]), wanted[remaining - 1])
            and ends(parts, left - 1, remaining - 1)
        )

    parts = path.parts
    if ends((*parts[:-1], path.stem), len(parts), len(wanted)):
        return True
    lengths = range(len(parts), 0, -1) if folders else [len(parts)]
    return any(ends(parts, length, len(wanted)) for length in lengths)


class Condition(NamedTuple):
    """A condition compares a metadata field with a value, as in age>50."""

    field: str
    relation: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


Where = Mapping[str, object] | str | Sequence[str | Condition]
"""A filter is conditions such as "age>50", or maps each field to a value, a list or ">50"."""


def parse_conditions(where: Where | None) -> list[Condition]:
    """Parse a filter into its conditions.

    >>> [*map(str, parse_conditions({"age": ">50", "region": ["north", "south"]}))]
    ['age>50', 'region=north', 'region=south']
    """
    if not isinstance(where, Mapping):
        return [
            _parse_condition(text) for text in ([where] if isinstance(where, str) else where or ())
        ]
    found = []
    for name, given in where.items():
        several = given if isinstance(given, Iterable) and not isinstance(given, str) else [given]
        if not (values := [str(value) for value in several]):
            raise StoreError(f"where gives no value for {name}")
        for value in values:
            parts = _CONDITION.fullmatch(value)
            relation, value = (parts[2], parts[3]) if parts and not parts[1] else ("=", value)
            found.append(Condition(name, relation, value))
    return found


def _parse_condition(text: str | Condition) -> Condition:
    if isinstance(text, Condition):
        return text
    if not ((parts := _CONDITION.fullmatch(text)) and parts[1]):
        raise StoreError(
            f"{text!r} is no condition: write FIELD=VALUE, as in region=north or age>50"
        )
    return Condition(*parts.groups())


def metadata_of(track: TrackRecord) -> dict[str, str]:
    """Give the user's fields for a track, which override those for its video."""
    return {**track.video.metadata, **track.metadata}


def fields_of(track: TrackRecord) -> dict[str, str]:
    """Give all the fields that `where` can ask about: the user's, recording, track and signer."""
    return {
        **metadata_of(track),
        "recording": track.video.recording,
        "track": str(track.number),
        "signer": track.signer or "",
    }


def field_named(name: str, everyone: Iterable[TrackRecord], besides: Iterable[str] = ()) -> str:
    """Find the index's spelling of a field's name, among the tracks' fields and `besides`.

    A name that none of `everyone` has is taken for a typing error, and raises `StoreError`.
    """
    known = sorted({"recording", "track", "signer", *besides}.union(*map(metadata_of, everyone)))
    if not (found := [field for field in known if _field_key(field) == _field_key(name)]):
        raise StoreError(f"the index has no field {name!r}; it has {', '.join(known)}")
    return name if name in found else found[0]


def filter_tracks(
    tracks: Iterable[TrackRecord], where: Where, everyone: Iterable[TrackRecord]
) -> list[TrackRecord]:
    """Keep the tracks that meet every condition. Of several values for a field, any will do.

    `everyone` is all the tracks of the index. A value that cannot be compared is an error, unless
    another condition leaves its track out.
    """
    everyone = list(everyone)
    allowed: dict[object, tuple[str, set[str]]] = {}
    doubts: list[tuple[Condition, str, dict[str, str]]] = []
    for condition in parse_conditions(where):
        name = field_named(condition.field, everyone)
        values, unsure = _matching_values(condition, {_value(track, name) for track in everyone})
        group = name if condition.relation == "=" else condition
        allowed.setdefault(group, (name, set()))[1].update(values, unsure)
        doubts.append((condition, name, unsure))
    chosen = [t for t in tracks if all(_value(t, name) in ok for name, ok in allowed.values())]
    for condition, name, unsure in doubts:
        for track in chosen if unsure else ():
            if reason := unsure.get(_value(track, name)):
                value = fields_of(track)[name]
                raise StoreError(
                    f"{condition}: {track.video.path.name} has {value!r}, which {reason}; correct "
                    f"the metadata, or leave it out with `where=` {quote(f'{name}!={value}')}"
                )
    return chosen


def _value(track: TrackRecord, name: str) -> str:
    return value_key(fields_of(track).get(name, ""))


def _matching_values(condition: Condition, present: set[str]) -> tuple[set[str], dict[str, str]]:
    """Find the values that meet a condition, and those that may, each with the reason for doubt.

    Commas separate alternatives, unless a value is spelt with them.
    """
    relation, value = condition.relation, value_key(condition.value)
    spellings = _standard_spellings(present)
    if relation in _ORDERS:
        return _compare_values(condition, spellings)
    named = {value} if value in present else {*filter(None, map(value_key, value.split(",")))}
    meant = {_standard_spellings([wanted])[wanted] for wanted in named}
    same = {v for v in present if v in named or spellings[v] in meant}
    same |= {v for v in present for period in meant if _is_during(spellings[v], period)}
    unsure = {}
    if any(map(_ISO_DATE.fullmatch, meant)):
        unsure = {v: _UNCLEAR_DATE for v in present - same if is_local_date(spellings[v])}
    return same if relation == "=" else present - same, unsure


def _compare_values(
    condition: Condition, spellings: dict[str, str]
) -> tuple[set[str], dict[str, str]]:
    """Do `_matching_values` for <, <=, > and >=. A range must lie wholly on one side."""
    value = value_key(condition.value)
    if (bound := _parse_magnitude(_standard_spellings([value])[value])) is None:
        wanted = f"{condition.relation} needs a number such as 1200, or a date such as 2020-12-31"
        raise StoreError(f"{condition}: {wanted}")
    if not any(spellings):
        raise StoreError(f"{condition}: cannot compare, since {condition.field} has no values")
    dated = any(_ISO_DATE.fullmatch(v) or is_local_date(v) for v in spellings.values())
    small = any(end < (1000,) for v in spellings.values() for end in _extremes(v, bound))
    if dated and bound < (1000,) and not small:
        raise StoreError(f"{condition}: {condition.field} holds dates; give a year or a date")
    matches, unsure = set(), {}
    for stored in filter(None, spellings):
        ends = _extremes(spellings[stored], bound)
        answers = {_ORDERS[condition.relation](end, bound) for end in ends}
        if answers == {True}:
            matches.add(stored)
        elif len(answers) > 1:
            unsure[stored] = f"could be on either side of {condition.value}"
        elif _AMBIGUOUS_NUMBER.fullmatch(spellings[stored]):
            unsure[stored] = "is ambiguous, since its comma could mark thousands or decimals"
        elif not answers:
            unreadable = f"cannot be compared with {condition.value}"
            unsure[stored] = _UNCLEAR_DATE if is_local_date(spellings[stored]) else unreadable
    return matches, unsure


def value_key(value: str) -> str:
    """Normalize a value for comparison. Spreadsheets and pandas write the age 34 as 34.0."""
    value = " ".join(fold_filename(unicodedata.normalize("NFKC", value)).split())
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", value)


def _field_key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", fold_filename(name)).strip()


def _standard_spellings(values: Collection[str]) -> dict[str, str]:
    """Spell each of a field's case-folded values without "years", and its dates as 2021-12-31.

    Whether the day or the month comes first must be clear from a date itself, or from all the
    field's dates together. Otherwise, or if its year has two digits, a date stays as it is.

    >>> [*_standard_spellings(["71 years", "31/12/2021", "1/2/2020 9:30", "31/12/55"]).values()]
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


def _parse_magnitude(value: str) -> _Magnitude | None:
    """Read a number or a date in its standard spelling. Anything else gives None."""
    if date := _ISO_DATE.fullmatch(value):
        return tuple(float(part) for part in date.groups() if part)
    return (float(value.replace(",", ".")),) if re.fullmatch(_NUMBER, value) else None


def _extremes(value: str, bound: _Magnitude) -> list[_Magnitude]:
    """Give the least and the most that a value can mean, as precisely as `bound` is given.

    The list is empty if the two cannot be compared. A date can be compared with a year.

    >>> _extremes("18-30", (50,)), _extremes("65+", (50,))
    ([(18.0,), (30.0,)], [(65.0,), (inf,)])
    >>> _extremes("2020", (2020, 6)), _extremes("34", (2020, 6)), _extremes("old", (50,))
    ([(2020.0, 1), (2020.0, 12)], [], [])
    """
    if not (ends := _parse_range(value)):
        return []
    low, high = ends
    if len(low) == len(high) == len(bound) == 1:
        return [low, high]
    if not all(1000 <= end[0] <= 9999 for end in (low, high, bound)):
        return []
    first = (*low, *(1, 1, 0, 0, 0)[len(low) - 1 :])
    last = (*high, *(12, 31, 23, 59, 59)[len(high) - 1 :])
    return [first[: len(bound)], last[: len(bound)]]


def _is_during(value: str, period: str) -> bool:
    """Tell whether a value is a date within a year, a month, a day or a minute."""
    bound = _parse_magnitude(period)
    return bool(bound and _ISO_DATE.fullmatch(value) and _extremes(value, bound) == [bound, bound])


def _parse_range(value: str) -> tuple[_Magnitude, _Magnitude] | None:
    """Read one value, or a group such as 18-30, 65+ or <18."""
    if exact := _parse_magnitude(value):
        return exact, exact
    if between := re.fullmatch(r"(\d+) ?(?:[-\u2013]|to) ?(\d+)", value):
        low, high = map(float, between.groups())
        return ((low,), (high,)) if low <= high else None
    if beyond := re.fullmatch(r"([<>])(=?) ?(\d+)", re.sub(r"^(\d+) ?\+$", r">=\1", value)):
        far = math.inf if beyond[1] == ">" else -math.inf
        near = float(beyond[3]) if beyond[2] else math.nextafter(float(beyond[3]), far)
        return (min(near, far),), (max(near, far),)
    return None
