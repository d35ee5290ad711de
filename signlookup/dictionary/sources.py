"""This module reads which clip shows which gloss from a folder, a table or a Signbank export."""

import logging
import math
import re
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path
from typing import Literal
from urllib.parse import unquote

from signlookup.core.errors import BadFileError
from signlookup.core.spans import Span
from signlookup.core.text import normalize_name, tidy
from signlookup.dictionary.signbank import (
    ecv_fields,
    main_videos,
    named_videos,
    recognised_videos,
    unquoted,
)
from signlookup.formats.annotation_tables import COLUMNS, read_spans
from signlookup.formats.eaf import parse_xml
from signlookup.formats.files import HIDDEN
from signlookup.formats.footage_files import FOOTAGE_SUFFIXES, walk_footage
from signlookup.formats.tables import (
    TABLE_SUFFIXES,
    MissingColumnsError,
    Row,
    read_sheets,
    read_table,
)
from signlookup.formats.video_names import VideoNames
from signlookup.formats.workbooks import WORKBOOK_SUFFIXES

log = logging.getLogger(__name__)

Numbered = Literal["examples", "glosses"]
"""This says what HOUSE_1.mp4 and HOUSE_2.mp4 are: examples of HOUSE, or two glosses."""

_ANOTHER_EXAMPLE = re.compile(r"(.+?)(?:_(\d{1,3})| \(\d{1,3}\))")
_MISSING_TAKES = 3
_PROSE = re.compile(r"read.?me|licen[cs]e|copying|notes|terms|citation", re.I)
_TIMES = ("start", "end", "duration", "start ms", "end ms", "duration ms")
_COLUMNS = {
    "gloss": ["id gloss", "sign", "word", "lemma", "label"],
    "file": ["query", "clip", "video", "path", "file name", "video file"],
    "variant": [],
    "signbank id": [],
    **{name: COLUMNS[name] for name in _TIMES},
}


@dataclass(frozen=True)
class DictionaryClip:
    """A dictionary clip is a file that shows one gloss, as the folder or list `origin` gives it.

    `span` takes only part of the file. `fields` are the other columns of its list, if it is in one.
    """

    gloss: str
    path: Path
    variant: str | None = None
    signbank_id: str | None = None
    span: Span | None = None
    origin: str | None = field(default=None, compare=False)
    fields: dict[str, str] | None = field(default=None, compare=False)


def read_dictionary(
    path: str | Path, videos: Path | None = None, numbered: Numbered | None = None
) -> list[DictionaryClip]:
    """List the clips of a folder, a table of gloss and file, a Signbank CSV or ECV, or one clip.

    `videos` is where a list's clips are, if not in or under the folder of the list. With no
    `numbered`, file names that could be read either way are refused.
    """
    path = Path(path)
    if not path.exists():
        raise BadFileError(path, "no such file or folder")
    if path.is_dir():
        sources = _from_folder(path.resolve(), numbered)
    elif path.suffix.lower() in FOOTAGE_SUFFIXES:
        sources = _by_name([path], numbered, _relatives(path))
    else:
        sources = _from_list(path, videos or path.parent)
    if not sources:
        raise BadFileError(path, "holds no clips")
    origin = str(path.resolve())
    return disambiguated([replace(source, origin=origin) for source in dict.fromkeys(sources)])


def disambiguated(
    sources: Sequence[DictionaryClip], stored: Iterable[tuple[str, str | None]] = ()
) -> list[DictionaryClip]:
    """Add their ids to Signbank entries that share a gloss: HOUSE#12, HOUSE#13.

    `stored` is the gloss and id of each example in the dictionary. An entry there keeps its gloss,
    since verdicts go by it.
    """

    def plain(gloss: str, number: str | None) -> str:
        return gloss.removesuffix(f"#{number}")

    given = {(normalize_name(plain(s.gloss, s.signbank_id)), s.signbank_id) for s in sources}
    given_ids = {number for _, number in given}
    holders: dict[str, set[str | None]] = defaultdict(set)
    rivals: dict[str, set[str | None]] = defaultdict(set)
    for key, number in given:
        rivals[key].add(number)
    for gloss, number in stored:
        key = normalize_name(plain(gloss, number))
        renamed = number in given_ids and (key, number) not in given
        if number and not renamed:
            holders[normalize_name(gloss)].add(number)
            rivals[key].add(number)

    def distinct(source: DictionaryClip) -> DictionaryClip:
        number, gloss = source.signbank_id, plain(source.gloss, source.signbank_id)
        key, marked = normalize_name(gloss), f"{gloss}#{number}"
        if not number or holders[key] == {number}:
            return replace(source, gloss=gloss)
        if number in holders[normalize_name(marked)] or rivals[key] - {number, None}:
            return replace(source, gloss=marked)
        return source

    return [distinct(source) for source in sources]


def _clips(folder: Path) -> list[Path]:
    return list(walk_footage(folder, lambda error: log.warning("skipping %s", error)))


def gloss_of_file(stem: str) -> str:
    """Strip an example's number from a file name. A hyphen is kept, as ID glosses have them.

    >>> [gloss_of_file(stem) for stem in ("HOUSE", "HOUSE_2", "HOUSE (3)", "HOUSE-B", "COVID-19")]
    ['HOUSE', 'HOUSE', 'HOUSE', 'HOUSE-B', 'COVID-19']
    """
    another = _ANOTHER_EXAMPLE.fullmatch(stem)
    return tidy(another[1] if another else stem)


def _from_folder(folder: Path, numbered: Numbered | None) -> list[DictionaryClip]:
    """Read a folder by the list in it, by Signbank's naming, or by its file and folder names."""
    clips = _clips(folder)
    lists = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLE_SUFFIXES | WORKBOOK_SUFFIXES | {".ecv"}
        and not path.name.startswith(HIDDEN)
        and _is_list(path, clips)
    ]
    # A Signbank export may come as both, and they say the same.
    lists = [path for path in lists if path.suffix.lower() != ".ecv"] or lists
    if len(lists) > 1:
        names = ", ".join(path.name for path in lists)
        raise BadFileError(folder, f"holds several lists of glosses ({names}); name one")
    if lists:
        return _from_list(lists[0], folder)
    if signbank := recognised_videos(clips):
        recognised = {video.path for video in signbank}
        entries = [DictionaryClip(tidy(v.lemma), v.path, None, v.id) for v in main_videos(signbank)]
        strays = [clip for clip in clips if clip not in recognised]
        return entries + _by_name(strays, numbered)
    inner = [clip for clip in clips if clip.parent != folder]
    if _by_initials(inner):
        return _by_name(clips, numbered)
    sources = [_in_folder(clip, folder) for clip in inner]
    loose = [clip for clip in clips if clip.parent == folder]
    return _by_name(loose, numbered, [source.gloss for source in sources]) + sources


def _relatives(clip: Path) -> list[str]:
    """List the file names beside a clip that can tell what its number means."""
    if not ((name := _ANOTHER_EXAMPLE.fullmatch(clip.stem)) and name[2]):
        return []
    # Asked for one by one: listing the folder for each of `clips/*.mp4` would take their square.
    digits = len(name[2]) if name[2].startswith("0") else 1
    stems = [f"{name[1]}_{n:0{digits}}" for n in range(int(name[2]) + 2 + _MISSING_TAKES)]
    return [stem for stem in (name[1], *stems) if clip.with_stem(stem).exists()]


def _by_name(
    clips: Sequence[Path], numbered: Numbered | None, beside: Iterable[str] = ()
) -> list[DictionaryClip]:
    """Take each clip's gloss from its file name. `beside` are other names in the same place."""
    numbers: dict[str, set[int]] = defaultdict(set)
    bare = set()
    for stem in (*(clip.stem for clip in clips), *beside):
        if (name := _ANOTHER_EXAMPLE.fullmatch(stem)) and name[2]:
            numbers[normalize_name(name[1])].add(int(name[2]))
        else:
            bare.add(normalize_name(gloss_of_file(stem)))

    def is_example(clip: Path) -> bool:
        name = _ANOTHER_EXAMPLE.fullmatch(clip.stem)
        if numbered or not (name and name[2]):
            return numbered != "glosses"
        key = normalize_name(name[1])
        # Takes count up from the first, as COVID_19 beside COVID does not.
        if key in bare and max(numbers[key]) <= len(numbers[key]) + 1 + _MISSING_TAKES:
            return True
        if key not in bare and len(numbers[key]) == 1:
            return False
        raise BadFileError(
            clip,
            f"is this an example of {name[1]}, or the gloss {clip.stem}? Add the clips with "
            "`numbered='examples'` or `numbered='glosses'`, "
            "or list the clips in a table (gloss, file)",
        )

    return [
        DictionaryClip(gloss_of_file(c.stem) if is_example(c) else tidy(c.stem), c) for c in clips
    ]


def _in_folder(clip: Path, folder: Path) -> DictionaryClip:
    """Take a clip's gloss from its first subfolder, and its variant from the second."""
    # A linked folder leads elsewhere.
    parts = clip.relative_to(folder).parts if clip.is_relative_to(folder) else clip.parts[-2:]
    return DictionaryClip(tidy(parts[0]), clip, tidy(parts[1]) if len(parts) > 2 else None)


def _by_initials(clips: Sequence[Path]) -> bool:
    """Tell whether the folders sort the clips by initial (A/APPLE.mp4), and so are no glosses."""
    pairs = [
        (normalize_name(unquote(c.parent.name)), normalize_name(unquote(c.stem))) for c in clips
    ]
    rests = [stem[len(f) :] for f, stem in pairs if len(f) <= 2 and stem.startswith(f)]
    return 2 * len(rests) > len(clips) and any(rest[:1].isalpha() for rest in rests)


def _is_list(path: Path, clips: Sequence[Path]) -> bool:
    """Tell whether a table lists the clips' glosses. Raise if it seems to, but cannot be read."""
    if path.suffix.lower() == ".ecv":
        return True
    if path.suffix.lower() == ".txt" and _PROSE.search(path.stem):
        return False
    try:
        _rows(path)
    except MissingColumnsError as error:
        if _is_about(path, clips):
            advice = "head its columns gloss and file, or move it out of the folder"
            raise BadFileError(path, f"{error.reason}; {advice}") from None
        return False
    return True


def _is_about(path: Path, clips: Sequence[Path]) -> bool:
    """Tell whether a row of several cells names one of the clips, or heads a column of glosses."""
    names = {normalize_name(name) for clip in clips for name in (clip.name, clip.stem)}
    for lines in read_sheets(path).values():
        for line in lines:
            cells = [normalize_name(cell.strip('" \n')) for cell in re.split(r"[\t,;|]", line)]
            if len(cells) > 1 and any(
                re.split(r"[/\\]", cell)[-1] in names or re.fullmatch(r"(\w+ ){0,2}glos\w*", cell)
                for cell in cells
            ):
                return True
    return False


def _rows(path: Path) -> list[Row]:
    """Read a table of gloss and file, or else a Signbank export."""
    try:
        return read_table(path, ["gloss", "file"], _COLUMNS)
    except MissingColumnsError as error:
        try:
            return read_table(path, ["signbank id"])
        except MissingColumnsError:
            raise error from None


def _from_list(path: Path, videos: Path) -> list[DictionaryClip]:
    if path.suffix.lower() == ".ecv":
        entries = parse_xml(path, "CV_RESOURCE").findall("CONTROLLED_VOCABULARY/CV_ENTRY_ML")
        glosses = {e.get("CVE_ID", ""): (e.findtext("CVE_VALUE") or "").strip() for e in entries}
        fields = {entry.get("CVE_ID", ""): ecv_fields(entry) for entry in entries}
        return _from_signbank(path, glosses, fields, videos)
    rows = _rows(path)
    if rows and not {"gloss", "file"} <= rows[0].keys():
        glosses = dict(_signbank_entry(path, row) for row in rows)
        fields = {_number(row["signbank id"]): unquoted(_fields(row)) for row in rows}
        return _from_signbank(path, glosses, fields, videos)
    return _from_table(path, rows, videos)


def _from_table(path: Path, rows: Sequence[Row], videos: Path) -> list[DictionaryClip]:
    under = cache(lambda: VideoNames((clip.resolve(), clip) for clip in _clips(videos)))
    sources = []
    for row, span in zip(rows, _spans(path, rows), strict=True):
        if not (row["gloss"] and row["file"]):
            empty = "file" if row["gloss"] else "gloss"
            log.warning("%s: skipping line %d, which has no %s", path, row.line, empty)
            continue
        clip = videos / row["file"].replace("\\", "/")
        # Looking at //host/share would make Windows log in to whichever host the table names.
        if clip.as_posix().startswith("//") and not videos.as_posix().startswith("//"):
            clip = videos / clip.name
        if not clip.is_file():
            clip = under().find(row["file"], path) or clip
        variant, number = row.get("variant") or None, _number(row.get("signbank id", "")) or None
        sources.append(
            DictionaryClip(tidy(row["gloss"]), clip, variant, number, span, fields=_fields(row))
        )
    return sources


def _fields(row: Row) -> dict[str, str]:
    """Give a row's other filled cells by their headings. Signbank writes - for an empty choice."""
    return {
        tidy(row.headings[name]): cell.replace("\0", "")
        for name, cell in row.items()
        if name not in _COLUMNS and cell not in ("", "-")
    }


def _spans(path: Path, rows: Sequence[Row]) -> list[Span | None]:
    """Give the part of its clip that each row names, or None for all of it."""
    # Beside both a clip and a video, the times say where in the video the clip was cut.
    if not rows or "video" in rows[0]:
        return [None] * len(rows)
    if rows[0].keys().isdisjoint({"start", "start ms"}):
        for heading in rows[0].headings.values():
            if re.search(r"(?<![a-z])(start|begin|onset)", heading, re.I):
                reason = f"has {heading!r} but no columns start and end, in seconds"
                raise BadFileError(path, reason)
        return [None] * len(rows)
    return [span if math.isfinite(span[1]) else None for span in read_spans(path, rows)]


def _number(cell: str) -> str:
    """Restore a Signbank id that a spreadsheet has written as 1,234 or 1234.0."""
    whole = re.fullmatch(r"(\d+|\d{1,3}(?:[,.'\u2019\s]\d{3})+)(?:[.,]0{1,2})?", cell)
    return str(int(re.sub(r"\D", "", whole[1]))) if whole and len(cell) < 20 else cell


def _signbank_entry(path: Path, row: Row) -> tuple[str, str]:
    columns = [name for name in row if re.match(r"annotation.?id.?gloss|gloss$", name)]
    if not columns:
        raise MissingColumnsError(path, 'no column named "Annotation ID Gloss (LANGUAGE)"')
    gloss = next((row[name] for name in columns if row[name] not in ("", "-")), "")
    return _number(row["signbank id"]), gloss


def _from_signbank(
    path: Path, glosses: dict[str, str], fields: dict[str, dict[str, str]], videos: Path
) -> list[DictionaryClip]:
    """Join entries to videos by id, since a gloss may have been renamed after its video was."""
    sources = [
        DictionaryClip(tidy(glosses[video.id]), video.path, None, video.id, fields=fields[video.id])
        for video in main_videos(named_videos(_clips(videos)))
        if glosses.get(video.id)
    ]
    if glosses and not sources:
        reason = f"no video named GLOSS-ID is under {videos}; give their folder with `videos=`"
        raise BadFileError(path, reason)
    filmed = {source.signbank_id for source in sources}
    if missing := [gloss or number for number, gloss in glosses.items() if number not in filmed]:
        log.warning("%s: no video for %d entries, such as %s", path, len(missing), missing[0])
    return sources
