"""The glosses in a user's annotation files, whichever format they are in."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import Path

from signlookup.errors import BadFileError
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import read_annotation_table
from signlookup.formats.eaf import AUDIO_SUFFIXES, Document, read_eaf
from signlookup.formats.eaf_glosses import ADDED
from signlookup.formats.files import HIDDEN, WrongKindError
from signlookup.formats.subtitles import (
    SUBTITLE_SUFFIXES,
    gives_subtitles,
    is_video,
    read_subtitles,
)
from signlookup.formats.tables import TABLE_SUFFIXES
from signlookup.formats.tiers import (
    gloss_tiers,
    listed,
    merge_hands,
    named_tiers,
    verdict_of,
    warn_of_unread_glosses,
)

__all__ = ["ANNOTATION_SUFFIXES", "Annotation", "read_annotations"]

ANNOTATION_SUFFIXES = frozenset({".eaf"}) | TABLE_SUFFIXES | SUBTITLE_SUFFIXES
_NO_TIER = ""
_TO_SRT = "convert it to SRT in a subtitle editor"
_TO_EAF = "import it into ELAN, and save it as .eaf"
_TO_TABLE = "save it as SRT, or as a table with the columns start, end and gloss or text"
_UNREAD = {
    suffix: f"{name} is not read; {advice}"
    for name, suffixes, advice in (
        ("TTML", ".ttml .dfxp .itt", _TO_SRT),
        ("SAMI", ".smi .sami", _TO_SRT),
        ("EBU STL", ".stl", _TO_SRT),
        ("Scenarist SCC", ".scc", _TO_SRT),
        ("MicroDVD or VobSub", ".sub", _TO_SRT),
        ("Blu-ray PGS", ".sup", _TO_SRT),
        ("YouTube's own format", ".srv1 .srv2 .srv3 .json3", "download it as WebVTT"),
        ("Praat's TextGrid", ".textgrid", _TO_EAF),
        ("CHAT", ".cha", _TO_EAF),
        ("iLex XML", ".ilex", "export it as an ELAN file"),
        ("JSON", ".json .jsonl", _TO_TABLE),
        ("XML other than ELAN's .eaf", ".xml", _TO_TABLE),
        ("this kind of workbook", ".xls .xlsm .xlsb .ods .numbers", "save it as .xlsx or CSV"),
    )
    for suffix in suffixes.split()
}
"""Says, by suffix, why a format that may hold annotations is refused, and what to do."""

log = logging.getLogger(__name__)


def read_annotations(
    paths: str | Path | Iterable[str | Path],
    *,
    tiers: Sequence[str] | None = None,
    besides: Sequence[str] | None = None,
    keep_empty: bool = False,
) -> list[Annotation]:
    """Glosses from ELAN files, tables, subtitles and folders of them. A two-handed sign is one.

    `tiers` are names or globs; with none, gloss tiers are known by their names. Tiers in `besides`
    are never taken, and files that have no tiers are read whole. Annotations with no text are left
    out unless `keep_empty`.
    """
    paths = [Path(paths)] if isinstance(paths, str | Path) else [Path(path) for path in paths]
    annotations: list[Annotation] = []
    names: dict[str, None] = {}
    for path, document in _documents(paths):
        kept = {
            name: [a for a in tier if a.end > a.start and (a.gloss or keep_empty)]
            for name, tier in document.tiers.items()
        }
        named = [name for name in kept if name != _NO_TIER]
        names |= dict.fromkeys(named)
        named = [name for name in named if not named_tiers([name], besides or ())]
        if tiers:
            chosen = named_tiers(named, tiers)
        else:
            chosen = gloss_tiers(path, [name for name in named if kept[name]], document.parents)
        filled = {name: kept[name] for name in named if kept[name]}
        if not tiers:
            warn_of_unread_glosses(path, filled, chosen, document.parents)
        glosses = [a for name in kept if name in chosen or name == _NO_TIER for a in kept[name]]
        annotations += merge_hands(with_added(glosses, document))
    for pattern in tiers or ():
        if names and not named_tiers(names, [pattern]):
            place = ", ".join(map(str, paths[:3]))
            raise BadFileError(place, f"no tier {pattern!r}; the tiers are: {listed(names)}")
    return annotations


def with_added(glosses: Iterable[Annotation], document: Document) -> list[Annotation]:
    """Mark the glosses that signlookup wrote from accepted hits.

    They are on a tier of verdicts, or have a note beneath them. In a table, only the times tell.
    """
    notes = {
        (document.parents.get(name), note.video, note.start, note.end)
        for name, tier in document.tiers.items()
        if name.startswith(ADDED)
        for note in tier
        if note.gloss.strip()
    }

    def is_added(a: Annotation) -> bool:
        noted = notes and any((tier, a.video, a.start, a.end) in notes for tier in (a.tier, None))
        return bool(noted or verdict_of(a.tier))

    return [replace(gloss, added=True) if is_added(gloss) else gloss for gloss in glosses]


def _documents(paths: Sequence[Path]) -> Iterator[tuple[Path, Document]]:
    for given in dict.fromkeys(paths):
        if not given.is_dir():
            yield given, read_document(given)
            continue
        for path in annotation_files(given):
            try:
                yield path, read_document(path)
            except WrongKindError as error:
                log.warning("skipping %s", error)


def annotation_files(folder: Path, *, videos: bool = False) -> list[Path]:
    """List the annotation files in and below a folder and, if asked, its videos.

    Each format there that is not read gets one warning.
    """
    files, unread = [], defaultdict(list)
    for path in sorted(folder.rglob("*")):
        suffix = path.suffix.lower()
        if any(part.startswith(HIDDEN) for part in path.relative_to(folder).parts):
            continue
        if (suffix in ANNOTATION_SUFFIXES or (videos and is_video(path))) and path.is_file():
            files.append(path)
        elif suffix in _UNREAD and path.is_file():
            unread[_UNREAD[suffix]].append(path)
    for reason, (first, *others) in unread.items():
        log.warning(
            "skipping %s%s: %s", first, f" and {len(others)} more" if others else "", reason
        )
    if not files:
        raise BadFileError(folder, "holds no ELAN files, tables or subtitles")
    return files


def check_format(path: Path) -> None:
    """Refuse a file whose suffix names a format that is not read."""
    suffix = path.suffix.lower()
    if suffix in _UNREAD:
        raise BadFileError(path, _UNREAD[suffix])
    if suffix in AUDIO_SUFFIXES:
        raise BadFileError(path, "sound is not read; import the SRT file of a speech recogniser")
    if suffix in (".doc", ".docx", ".odt", ".rtf", ".pdf", ".html", ".pose", ".ecv", ".etf"):
        raise BadFileError(path, f"a {suffix} file is no ELAN document, table or subtitle file")


def read_document(path: Path) -> Document:
    """Read a file's annotations by tier. What is on no tier comes under the name ""."""
    check_format(path)
    if path.suffix.lower() == ".eaf":
        return read_eaf(path)
    reader = read_subtitles if gives_subtitles(path) else read_annotation_table
    tiers: dict[str, list[Annotation]] = {}
    for annotation in reader(path):
        tiers.setdefault(annotation.tier or _NO_TIER, []).append(annotation)
    return Document(tiers, {})
