"""This module reads the user's metadata table, and applies it to videos and their people."""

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
from signlookup.placement.track_resolver import successor_numbers
from signlookup_index.records import Description, Person, TrackMapping, TrackRecord, VideoRecord
from signlookup_index.selection import absolute, fold_filename

log = logging.getLogger(__name__)

_OFFSETS = ("offset", "time offset", "offset time", "sync offset")
_ALIASES = {
    "video": ("file", "file name", "path", "video file", "video name", "video path"),
    "recording": (),
    "offset": [f"{word} {unit}" for word in _OFFSETS for unit in ("", *SECONDS)],
    "offset ms": [f"{word} {unit}" for word in _OFFSETS for unit in ("msec", *MILLISECONDS)],
    "track": (),
    "signer": ("signer id", "participant", "participant id"),
}


@dataclass
class VideoCells:
    """These are the table's cells for one video: for the whole of it, and by track number.

    An empty cell is kept, and clears what the index had in that column.
    """

    video: dict[str, str] = field(default_factory=dict)
    tracks: dict[int, dict[str, str]] = field(default_factory=dict)


def read_metadata(table: Path, videos: Iterable[Path]) -> dict[Path, VideoCells]:
    """Read a metadata table, and map each of the `videos` that it names to its cells."""
    names = VideoNames((path, path) for path in videos)
    rows: dict[Path, list[Row]] = defaultdict(list)
    unmatched = []
    listed = read_table(table, ["video"], _ALIASES)
    for column, heading in listed[0].headings.items() if listed else ():
        if column not in _ALIASES and re.sub(r"[\W_]+", " ", column).startswith(_OFFSETS):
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
    return {video: _parse_rows(table, _rows_for_folder(video, rows[video])) for video in rows}


def _same_file(named: Path, video: Path) -> bool:
    """Tell whether an existing file that the table names stands for an indexed video.

    A table may name the video beside a .pose file, or a copy of one on an unplugged drive.
    """
    if absolute(named) == video or named.suffix != video.suffix or not video.exists():
        return True
    return named.stat().st_size == video.stat().st_size


def _rows_for_folder(video: Path, rows: list[Row]) -> list[Row]:
    """Drop the rows for namesakes in other folders, unless the video has no other rows.

    A row for day2/front.mp4 is not about day1/front.mp4 if that has rows of its own.
    """
    folders = [re.split(r"[\\/]", row["video"])[-2:-1] for row in rows]
    fits = [
        not folder or fold_filename(folder[0]) == fold_filename(video.parent.name)
        for folder in folders
    ]
    return [row for row, fit in zip(rows, fits, strict=True) if fit] or rows


def _parse_rows(table: Path, rows: list[Row]) -> VideoCells:
    entry = VideoCells()
    for row in rows:
        # Control characters would garble a terminal, and PostgreSQL cannot store a NUL.
        cells = {key: re.sub(r"[\x00-\x1f]+", " ", cell).strip() for key, cell in row.items()}
        name, track = cells.pop("video"), cells.pop("track", "")
        try:
            if "offset" in cells or "offset ms" in cells:
                cells["offset"] = _parse_offset(cells.get("offset", ""), cells.pop("offset ms", ""))
            number = _parse_track_number(track) if track else None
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


def _parse_offset(seconds: str, milliseconds: str) -> str:
    if not (text := seconds or milliseconds):
        return ""
    size = parse_time(text.lstrip("-\u2212"), milliseconds=not seconds)
    return str(-size if text[0] in "-\u2212" else size)


def _parse_track_number(text: str) -> int:
    if not (number := re.fullmatch(r"0*([1-9]\d{0,3})(?:[.,]0*)?", text)):
        raise ValueError(f"the track is a number from 1, as in `corpus.info()`, not {text!r}")
    return int(number[1])


def description_of(video: VideoRecord, tracks: Sequence[TrackRecord]) -> Description:
    """Collect what the index holds about a video and its people."""
    people = {track.number: Person(track.signer, track.metadata) for track in tracks}
    return Description(video.recording, video.offset, video.metadata, people)


def describe(
    path: Path,
    known: Description,
    entry: VideoCells | None,
    numbers: Sequence[int],
    mappings: Sequence[TrackMapping] = (),
) -> Description:
    """Write a table's cells over `known`, for a video whose tracks have these numbers.

    A row for a number that has been given up is about its successor, unless they have a row.
    """
    if entry is None:
        return known
    cells = dict(entry.video)
    recording = cells.pop("recording", "") or known.recording
    offset = float(cells.pop("offset", known.offset) or 0)
    rows = _rows_by_track(path, entry.tracks, numbers, successor_numbers(mappings))
    signer, people = cells.pop("signer", None), dict(known.people)
    if len(numbers) == 1 and signer is not None:
        first = rows.setdefault(numbers[0], {})
        first["signer"] = first.get("signer") or signer
    elif len(numbers) > 1 and signer:
        key = normalize_name(signer)
        named = [n for n, person in people.items() if normalize_name(person.signer or "") == key]
        aim = f"to say which is {signer}"
        if named:
            aim = f"track {named[0]} is {signer}; to name the others"
        advice = "add a track column (`corpus.info(picture=)` shows the numbers)"
        log.warning("%s shows %d people: %s, %s", path, len(numbers), aim, advice)
    for number, columns in rows.items():
        person = people.get(number, Person())
        signer = columns.pop("signer", person.signer) or None
        people[number] = Person(signer, _non_empty({**person.metadata, **columns}))
    metadata = _non_empty({**known.metadata, **cells})
    return replace(known, recording=recording, offset=offset, metadata=metadata, people=people)


def _rows_by_track(
    path: Path,
    rows: Mapping[int, dict[str, str]],
    numbers: Sequence[int],
    successors: Mapping[int, int],
) -> dict[int, dict[str, str]]:
    """Key the rows by the tracks' present numbers, and warn of rows that fit no track."""
    current = {number: dict(columns) for number, columns in rows.items() if number in numbers}
    for number in sorted(rows.keys() - set(numbers)):
        if number not in successors:
            listed = ", ".join(map(str, sorted(numbers))) or "none"
            log.warning("%s has no track %d: its tracks are %s", path, number, listed)
            continue
        old, new = rows[number], current.get(successors[number], {})
        if len({normalize_name(name) for row in (old, new) if (name := row.get("signer"))}) > 1:
            message = "%s: the row for track %d is left out, since that is now track %d, %s"
            log.warning(message, path, number, successors[number], new["signer"])
        else:
            current[successors[number]] = new | old | _non_empty(new)
    return current


def _non_empty(cells: dict[str, str]) -> dict[str, str]:
    return {column: value for column, value in cells.items() if value}


def unique_recording_name(path: Path, taken: set[str]) -> str:
    """Name a video's recording after its stem, made longer if it is `taken`, and add it there."""
    name = path.stem
    if fold_filename(name) in taken:
        name = f"{path.parent.name}-{path.stem}"
    if fold_filename(name) in taken:
        # By halving, since counting up for each of many namesakes would take their square.
        def free(number: int) -> bool:
            return fold_filename(f"{name}-{number}") not in taken

        last = next(2**power for power in count(1) if free(2**power))
        name = f"{name}-{bisect_left(range(last), True, 2, key=free)}"
    taken.add(fold_filename(name))
    return name
