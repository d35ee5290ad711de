"""Choosing videos by name, path or glob, and tracks by their metadata."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Mapping, Sequence
from fnmatch import fnmatchcase
from pathlib import Path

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


def fields_of(track: TrackRecord) -> dict[str, str]:
    """All that `where` can ask about."""
    return {
        **track.video.metadata,
        **track.metadata,
        "recording": track.video.recording,
        "track": str(track.number),
        "signer": track.signer or "",
    }


def having(
    tracks: Iterable[TrackRecord], where: Mapping[str, str], everyone: Iterable[TrackRecord]
) -> list[TrackRecord]:
    """The tracks with all these values. A field that none of `everyone` has is a typing error."""
    known = {"recording", "track", "signer"}.union(*(fields_of(track) for track in everyone))
    names = {_field_key(name): name for name in known}
    for name in where:
        if _field_key(name) not in names:
            raise StoreError(f"the index has no field {name!r}; it has {', '.join(sorted(known))}")
    wanted = [(names[_field_key(name)], _value_key(str(value))) for name, value in where.items()]
    return [
        track
        for track in tracks
        if all(_value_key(fields_of(track).get(name, "")) == value for name, value in wanted)
    ]


def _value_key(value: str) -> str:
    """Spreadsheets and pandas write the age 34 as 34.0."""
    value = " ".join(fold(unicodedata.normalize("NFKC", value)).split())
    return re.sub(r"^(-?\d+)[.,]0$", r"\1", value)


def _field_key(name: str) -> str:
    return re.sub(r"[\s_-]+", " ", fold(name)).strip()
