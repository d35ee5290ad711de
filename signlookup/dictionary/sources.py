"""Which clip shows which gloss, in a folder, a table or a Signbank export."""

import logging
import re
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from urllib.parse import unquote

from signlookup.errors import BadFileError
from signlookup.formats.annotation_tables import COLUMNS, read_spans
from signlookup.formats.eaf import parse_xml
from signlookup.formats.glosses import gloss_key
from signlookup.formats.tables import TABLE_SUFFIXES, MissingColumnsError, Row, read_table
from signlookup.formats.video_names import VideoNames
from signlookup.indexing.files import FOOTAGE_SUFFIXES, walk

log = logging.getLogger(__name__)

_ANOTHER_EXAMPLE = re.compile(r"(.+?)(?:_\d{1,3}| \(\d{1,3}\))")
_SIGNBANK_VIDEO = re.compile(r"(.+)-(\d+)(_left|_right|_center|(?:\.\w+)?\.bak\d*)?")
_TIMES = ("start", "end", "start ms", "end ms")
_COLUMNS = {
    "gloss": ["id gloss", "sign", "word", "lemma", "label"],
    "file": ["query", "clip", "video", "path", "file name", "video file"],
    "variant": [],
    "signbank id": [],
    **{name: COLUMNS[name] for name in _TIMES},
}


@dataclass(frozen=True)
class Source:
    """A clip of one gloss. With `span`, only those seconds of the file."""

    gloss: str
    path: Path
    variant: str | None = None
    signbank_id: str | None = None
    span: tuple[float, float] | None = None


def read_dictionary(path: str | Path, videos: Path | None = None) -> list[Source]:
    """The clips of a folder, a table of gloss and file, a Signbank CSV or ECV, or one clip.

    `videos` is where a list's clips are, if not in or under the folder of the list.
    """
    path = Path(path)
    if not path.exists():
        raise BadFileError(path, "no such file or folder")
    if path.is_dir():
        sources = _from_folder(path.resolve())
    elif path.suffix.lower() in FOOTAGE_SUFFIXES:
        sources = [Source(gloss_of_file(path.stem), path)]
    else:
        sources = _from_list(path, videos or path.parent)
    if not sources:
        raise BadFileError(path, "holds no clips")
    return list(dict.fromkeys(sources))


def _clips(folder: Path) -> list[Path]:
    return list(walk(folder, lambda error: log.warning("skipping %s", error)))


def tidy(name: str) -> str:
    r"""A name on one line, with the accents that macOS keeps apart joined to their letters.

    >>> tidy(" MAN\u0303ANA\n\x00B") == "MAÑANA B"
    True
    """
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", name.encode(errors="replace").decode())
    return " ".join(unicodedata.normalize("NFC", printable).split())


def gloss_of_file(stem: str) -> str:
    """The gloss of a file. A hyphen stays, because ID glosses tell signs apart with it.

    >>> [gloss_of_file(stem) for stem in ("HOUSE", "HOUSE_2", "HOUSE (3)", "HOUSE-B", "COVID-19")]
    ['HOUSE', 'HOUSE', 'HOUSE', 'HOUSE-B', 'COVID-19']
    """
    another = _ANOTHER_EXAMPLE.fullmatch(stem)
    return tidy(another[1] if another else stem)


def _from_folder(folder: Path) -> list[Source]:
    lists = [
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in TABLE_SUFFIXES | {".ecv"}
        and not path.name.startswith(".")
        and _is_list(path)
    ]
    # A Signbank export may come as both, and they say the same.
    lists = [path for path in lists if path.suffix.lower() != ".ecv"] or lists
    if len(lists) > 1:
        names = ", ".join(path.name for path in lists)
        raise BadFileError(folder, f"holds several lists of glosses ({names}); name one")
    if lists:
        return _from_list(lists[0], folder)
    clips = _clips(folder)
    inner = [clip for clip in clips if clip.parent != folder]
    if not _by_initials(inner):
        return [_in_folder(clip, folder) for clip in clips]
    names_in_signbank = [_SIGNBANK_VIDEO.fullmatch(unquote(clip.stem)) for clip in clips]
    if not all(names_in_signbank):
        return [Source(gloss_of_file(clip.stem), clip) for clip in clips]
    return [
        Source(tidy(name[1]), clip, None, name[2])
        for clip, name in zip(clips, names_in_signbank, strict=True)
        if name and not name[3]
    ]


def _in_folder(clip: Path, folder: Path) -> Source:
    # A linked folder leads elsewhere.
    parts = clip.relative_to(folder).parts if clip.is_relative_to(folder) else clip.parts[-2:]
    if len(parts) == 1:
        return Source(gloss_of_file(clip.stem), clip)
    return Source(tidy(parts[0]), clip, tidy(parts[1]) if len(parts) > 2 else None)


def _by_initials(clips: Sequence[Path]) -> bool:
    """Whether the folders sort the clips alphabetically (A/APPLE.mp4) and so are no glosses."""
    pairs = [(gloss_key(unquote(c.parent.name)), gloss_key(unquote(c.stem))) for c in clips]
    return all(len(folder) <= 2 for folder, _ in pairs) and any(
        stem.startswith(folder) and stem[len(folder) : len(folder) + 1].isalpha()
        for folder, stem in pairs
    )


def _is_list(path: Path) -> bool:
    if path.suffix.lower() == ".ecv":
        return True
    try:
        _rows(path)
    except MissingColumnsError:
        return False
    except BadFileError:
        # A read-me in another encoding is no reason to refuse the clips beside it.
        if path.suffix.lower() != ".txt":
            raise
        return False
    return True


def _rows(path: Path) -> list[Row]:
    try:
        return read_table(path, ["gloss", "file"], _COLUMNS)
    except MissingColumnsError as error:
        try:
            return read_table(path, ["signbank id"])
        except MissingColumnsError:
            raise error from None


def _from_list(path: Path, videos: Path) -> list[Source]:
    if path.suffix.lower() == ".ecv":
        entries = parse_xml(path, "CV_RESOURCE").iterfind("CONTROLLED_VOCABULARY/CV_ENTRY_ML")
        glosses = {e.get("CVE_ID", ""): (e.findtext("CVE_VALUE") or "").strip() for e in entries}
        return _from_signbank(path, glosses, videos)
    rows = _rows(path)
    if rows and not {"gloss", "file"} <= rows[0].keys():
        return _from_signbank(path, dict(_signbank_entry(path, row) for row in rows), videos)
    return _from_table(path, rows, videos)


def _from_table(path: Path, rows: Sequence[Row], videos: Path) -> list[Source]:
    under = cache(lambda: VideoNames((clip.resolve(), clip) for clip in _clips(videos)))
    sources = []
    for row in rows:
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
        sources.append(Source(tidy(row["gloss"]), clip, variant, number, _span(path, row)))
    return sources


def _span(path: Path, row: Row) -> tuple[float, float] | None:
    # Beside both a clip and a video, the times say where in the video the clip was cut.
    if "video" in row or not any(row.get(name) for name in _TIMES):
        return None
    return read_spans(path, [row])[0]


def _number(cell: str) -> str:
    """An id as Signbank has it, though a spreadsheet wrote 1,234 or 1234.0."""
    whole = re.fullmatch(r"(\d+|\d{1,3}(?:[,.'\u2019\s]\d{3})+)(?:[.,]0{1,2})?", cell)
    return str(int(re.sub(r"\D", "", whole[1]))) if whole and len(cell) < 20 else cell


def _signbank_entry(path: Path, row: Row) -> tuple[str, str]:
    columns = [name for name in row if re.match(r"annotation.?id.?gloss", name)]
    if not columns:
        raise MissingColumnsError(path, 'no column named "Annotation ID Gloss (LANGUAGE)"')
    gloss = next((row[name] for name in columns if row[name] not in ("", "-")), "")
    return _number(row["signbank id"]), gloss


def _from_signbank(path: Path, glosses: dict[str, str], videos: Path) -> list[Source]:
    """Joined on the id, since a gloss may have been renamed after its video was."""
    sources = []
    for clip in _clips(videos):
        name = _SIGNBANK_VIDEO.fullmatch(unquote(clip.stem))
        if name and not name[3] and glosses.get(name[2]):
            sources.append(Source(tidy(glosses[name[2]]), clip, None, name[2]))
    if glosses and not sources:
        reason = f"no video named GLOSS-ID is under {videos}; give their folder with --videos"
        raise BadFileError(path, reason)
    filmed = {source.signbank_id for source in sources}
    if missing := [gloss or number for number, gloss in glosses.items() if number not in filmed]:
        log.warning("%s: no video for %d entries, such as %s", path, len(missing), missing[0])
    return sources
