"""Choosing videos by name, path or glob, and tracks by their metadata."""

import operator
import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import NamedTuple

from signlookup_index.errors import StoreError
from signlookup_index.records import TrackRecord, VideoRecord


def fold(text: str) -> str:
    """Text without letter case, and without macOS's way of spelling accents."""
    return unicodedata.normalize("NFC", text).casefold()


def absolute(path: str | Path) -> Path:
    """The one spelling of a file's path. A link keeps its own name, which is the one users know."""
    path = Path(path).expanduser()
    return path.resolve() if path.is_dir() else path.parent.resolve() / path.name


def matching(
    videos: Sequence[VideoRecord], pattern: str, *, loose: bool = True
) -> list[VideoRecord]:
    """The videos that a name, stem, path, folder or glob stands for.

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
        if found := [video for video in videos if _fits(video.path, wanted, spell, same, folders)]:
            return found
    return []


_Spell = Callable[[str], str]
_Same = Callable[[str, str], bool]


def _comparisons(pattern: str) -> Iterable[tuple[_Spell, _Same]]:
    yield str, str.__eq__
    yield fold, str.__eq__
    if re.search(r"[*?]", pattern):
        yield fold, lambda name, glob: fnmatchcase(name, glob.replace("[", "[[]"))
    if "[" in pattern:
        yield fold, fnmatchcase


def _fits(path: Path, wanted: list[str], spell: _Spell, same: _Same, folders: bool) -> bool:
    """Whether `wanted` is the end of the path, with or without its suffix, or of a folder in it."""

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
    field: str
    relation: str
    value: str

    def __str__(self) -> str:
        return "".join(self)


Where = Mapping[str, object] | str | Sequence[str | Condition]
"""Conditions such as "age>50", or what each field must be: a value, a list of them, or ">50"."""

_CONDITION = re.compile(r"\s*(.*?)\s*([!<>]=|[=<>])\s*(.*?)\s*", re.S)
_ORDERS = {"<": operator.lt, "<=": operator.le, ">": operator.gt, ">=": operator.ge}


def conditions(where: Where | None) -> list[Condition]:
    """
    >>> [*map(str, conditions({"age": ">50", "region": ["north", "south"]}))]
    ['age>50', 'region=north', 'region=south']
    """
    if not isinstance(where, Mapping):
        return [_condition(one) for one in ([where] if isinstance(where, str) else where or ())]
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


def _condition(text: str | Condition) -> Condition:
    if isinstance(text, Condition):
        return text
    if not ((parts := _CONDITION.fullmatch(text)) and parts[1]):
        raise StoreError(
            f"{text!r} is no condition: write FIELD=VALUE, as in region=north or age>50"
        )
    return Condition(*parts.groups())


def metadata_of(track: TrackRecord) -> dict[str, str]:
    """The user's own fields."""
    return {**track.video.metadata, **track.metadata}


def fields_of(track: TrackRecord) -> dict[str, str]:
    """All that `where` can ask about."""
    return {
        **metadata_of(track),
        "recording": track.video.recording,
        "track": str(track.number),
        "signer": track.signer or "",
    }


def field_named(name: str, everyone: Iterable[TrackRecord], besides: Iterable[str] = ()) -> str:
    """The index's spelling of it. A field that none of `everyone` has is a typing error."""
    known = sorted({"recording", "track", "signer", *besides}.union(*map(metadata_of, everyone)))
    if not (found := [field for field in known if _field_key(field) == _field_key(name)]):
        raise StoreError(f"the index has no field {name!r}; it has {', '.join(known)}")
    return name if name in found else found[0]


def having(
    tracks: Iterable[TrackRecord], where: Where, everyone: Iterable[TrackRecord]
) -> list[TrackRecord]:
    """The tracks that meet every condition. Of several values for a field, any will do."""
    everyone = list(everyone)
    allowed: dict[object, tuple[str, set[str]]] = {}
    for condition in conditions(where):
        name = field_named(condition.field, everyone)
        values = _meeting(condition, {value_key(fields_of(t).get(name, "")) for t in everyone})
        group = name if condition.relation == "=" else condition
        allowed.setdefault(group, (name, set()))[1].update(values)
    return [
        track
        for track in tracks
        if all(value_key(fields_of(track).get(name, "")) in own for name, own in allowed.values())
    ]


def _meeting(condition: Condition, present: set[str]) -> set[str]:
    """Those of a field's values that meet it. Commas part values unless one is spelt with them."""
    relation, value = condition.relation, value_key(condition.value)
    if relation not in _ORDERS:
        named = {value} if value in present else {*filter(None, map(value_key, value.split(",")))}
        return named if relation == "=" else present - named
    # An age group may be called ">65".
    literal = {own for own in present if own.replace(" ", "") == relation + value}
    if (bound := _magnitude(value)) is None and not literal:
        raise StoreError(f"{condition}: {relation} needs a number, or a date such as 2020-12-31")
    sizes = {own: size for own in present if bound and (size := _magnitude(own))}
    sizes = {own: size for own, size in sizes.items() if bound and len(size) >= len(bound)}
    if not (sizes or literal):
        some = ", ".join(sorted(filter(None, present))[:3]) or "no values"
        raise StoreError(f"{condition}: cannot compare, since {condition.field} has {some}")
    bound = bound or ()
    return literal | {own for own, n in sizes.items() if _ORDERS[relation](n[: len(bound)], bound)}


def _magnitude(value: str) -> tuple[float, ...] | None:
    """A number, or a year, month and day, so that a date can be compared with a year too."""
    if date := re.fullmatch(r"(\d{4})-(\d\d)-(\d\d)(?:[ t].*)?", value):
        return tuple(map(float, date.groups()))
    number = re.fullmatch(r"[+-]?(?:\d+[.,]?\d*|\.\d+)", value)
    return (float(value.replace(",", ".")),) if number else None


def value_key(value: str) -> str:
    """Spreadsheets and pandas write the age 34 as 34.0."""
    value = " ".join(fold(unicodedata.normalize("NFKC", value)).split())
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", value)


def _field_key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", fold(name)).strip()
