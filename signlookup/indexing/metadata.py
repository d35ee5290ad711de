"""What a user's table says about videos and the people in them."""

import logging
import re
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import count
from pathlib import Path

from signlookup.core.errors import BadFileError
from signlookup.core.text import normalize_name
from signlookup.formats.tables import Row, read_table
from signlookup.formats.times import MILLISECONDS, SECONDS, parse_time
from signlookup.formats.video_names import VideoNames
from signlookup.placement.track_resolver import successors
from signlookup_index.matching import absolute, fold
from signlookup_index.records import Description, Person, TrackMapping, TrackRecord, VideoRecord

log = logging.getLogger(__name__)

_OFFSETS = ("offset", "time offset", "offset time", "sync offset")
ALIASES = {
    "video": ("file", "file name", "path", "video file", "video name", "video path"),
    "recording": (),
    "offset": [f"{word} {unit}" for word in _OFFSETS for unit in ("", *SECONDS)],
    "offset ms": [f"{word} {unit}" for word in _OFFSETS for unit in ("msec", *MILLISECONDS)],
    "track": (),
    "signer": ("signer id", "participant", "participant id"),
}


@dataclass
class Cells:
    """A video's rows. An empty cell is kept, and clears what the index had in that column."""

    video: dict[str, str] = field(default_factory=dict)
    tracks: dict[int, dict[str, str]] = field(default_factory=dict)


def read_metadata(table: Path, videos: Iterable[Path]) -> dict[Path, Cells]:
    names = VideoNames((path, path) for path in videos)
    rows: dict[Path, list[Row]] = defaultdict(list)
    unmatched = []
    listed = read_table(table, ["video"], ALIASES)
    for column, heading in listed[0].headings.items() if listed else ():
        if column not in ALIASES and re.sub(r"[\W_]+", " ", column).startswith(_OFFSETS):
            advice = "keep one offset column, headed offset (seconds) or offset (ms)"
            raise BadFileError(table, f"cannot use {heading!r} as the offset; {advice}")
    for row in listed:
        name = row["video"]
        if not name:
            raise BadFileError(table, f"line {row.line}: names no video")
        video, literal = names.find(name, table), table.parent / name
        if video is None or (literal.is_file() and not _same_file(literal, video)):
            unmatched.append(name)
        else:
            rows[video].append(row)
    if unmatched:
        more = f" and {len(unmatched) - 1} more" if len(unmatched) > 1 else ""
        log.warning("%s: no such video in the index: %s%s", table, unmatched[0], more)
    return {video: _cells(table, _closest(video, own)) for video, own in rows.items()}


def _same_file(named: Path, video: Path) -> bool:
    """A table may name the video beside a .pose file, or a copy of one on an unplugged drive."""
    if absolute(named) == video or named.suffix != video.suffix or not video.exists():
        return True
    return named.stat().st_size == video.stat().st_size


def _closest(video: Path, rows: list[Row]) -> list[Row]:
    """A row for day2/front.mp4 is not about day1/front.mp4 if that has rows of its own."""
    folders = [re.split(r"[\\/]", row["video"])[-2:-1] for row in rows]
    fits = [not folder or fold(folder[0]) == fold(video.parent.name) for folder in folders]
    return [row for row, fit in zip(rows, fits, strict=True) if fit] or rows


def _cells(table: Path, rows: list[Row]) -> Cells:
    entry = Cells()
    for row in rows:
        # Control characters would garble a terminal, and PostgreSQL cannot store a NUL.
        cells = {key: re.sub(r"[\x00-\x1f]+", " ", cell).strip() for key, cell in row.items()}
        name, track = cells.pop("video"), cells.pop("track", "")
        try:
            if "offset" in cells or "offset ms" in cells:
                cells["offset"] = _offset(cells.get("offset", ""), cells.pop("offset ms", ""))
            number = _track_number(track) if track else None
        except ValueError as error:
            raise BadFileError(table, f"line {row.line}: {error}") from None
        for column, value in cells.items():
            whole = number is None or column in ("recording", "offset")
            target = entry.video if whole else entry.tracks.setdefault(number or 0, {})
            if value and target.get(column, "") not in ("", value):
                advice = "; for several people, add a track column" if number is None else ""
                reason = f"{name} has both {target[column]!r} and {value!r} as {column}{advice}"
                raise BadFileError(table, f"line {row.line}: {reason}")
            target[column] = value or target.get(column, "")
    return entry


def _offset(seconds: str, milliseconds: str) -> str:
    if not (text := seconds or milliseconds):
        return ""
    size = parse_time(text.lstrip("-\u2212"), milliseconds=not seconds)
    return str(-size if text[0] in "-\u2212" else size)


def _track_number(text: str) -> int:
    if not (number := re.fullmatch(r"0*([1-9]\d{0,3})(?:[.,]0*)?", text)):
        raise ValueError(f"the track is a number from 1, as `info` lists it, not {text!r}")
    return int(number[1])


def description_of(video: VideoRecord, tracks: Sequence[TrackRecord]) -> Description:
    people = {track.number: Person(track.signer, track.metadata) for track in tracks}
    return Description(video.recording, video.offset, video.metadata, people)


def describe(
    path: Path,
    known: Description,
    entry: Cells | None,
    numbers: Sequence[int],
    mappings: Sequence[TrackMapping] = (),
) -> Description:
    """`known` with a table's cells written over it, for a video whose tracks have these numbers.

    A row for a number that has been given up is about its successor, unless they have a row.
    """
    if entry is None:
        return known
    cells = dict(entry.video)
    recording = cells.pop("recording", "") or known.recording
    offset = float(cells.pop("offset", known.offset) or 0)
    own = _by_number(path, entry.tracks, numbers, successors(mappings))
    signer, people = cells.pop("signer", None), dict(known.people)
    if len(numbers) == 1 and signer is not None:
        first = own.setdefault(numbers[0], {})
        first["signer"] = first.get("signer") or signer
    elif len(numbers) > 1 and signer:
        theirs = [
            n
            for n, one in people.items()
            if normalize_name(one.signer or "") == normalize_name(signer)
        ]
        aim = f"track {theirs[0]} is {signer}; to name the others" if theirs else None
        advice = "add a track column (`corpus.info(picture=)` shows the numbers)"
        aim = aim or f"to say which is {signer}"
        log.warning("%s shows %d people: %s, %s", path, len(numbers), aim, advice)
    for number, columns in own.items():
        person = people.get(number, Person())
        signer = columns.pop("signer", person.signer) or None
        people[number] = Person(signer, _filled({**person.metadata, **columns}))
    metadata = _filled({**known.metadata, **cells})
    return replace(known, recording=recording, offset=offset, metadata=metadata, people=people)


def _by_number(
    path: Path,
    rows: Mapping[int, dict[str, str]],
    numbers: Sequence[int],
    successor: Mapping[int, int],
) -> dict[int, dict[str, str]]:
    own = {number: dict(columns) for number, columns in rows.items() if number in numbers}
    for number in sorted(rows.keys() - set(numbers)):
        if number not in successor:
            listed = ", ".join(map(str, sorted(numbers))) or "none"
            log.warning("%s has no track %d: its tracks are %s", path, number, listed)
            continue
        old, now = rows[number], own.get(successor[number], {})
        if len({normalize_name(name) for row in (old, now) if (name := row.get("signer"))}) > 1:
            said = "%s: the row for track %d is left out, since that is now track %d, %s"
            log.warning(said, path, number, successor[number], now["signer"])
        else:
            own[successor[number]] = now | old | _filled(now)
    return own


def _filled(cells: dict[str, str]) -> dict[str, str]:
    return {column: value for column, value in cells.items() if value}


def own_recording(path: Path, taken: set[str]) -> str:
    """The file's stem, made longer if a recording has that name already. Adds it to `taken`."""
    name = path.stem
    if fold(name) in taken:
        name = f"{path.parent.name}-{path.stem}"
    if fold(name) in taken:
        # By halving, since counting up for each of many namesakes would take their square.
        def free(number: int) -> bool:
            return fold(f"{name}-{number}") not in taken

        last = next(2**power for power in count(1) if free(2**power))
        name = f"{name}-{bisect_left(range(last), True, 2, key=free)}"
    taken.add(fold(name))
    return name
