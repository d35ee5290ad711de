"""This module reads annotation files of any format, and tells their glosses from their text."""

import logging
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from signlookup.core.errors import BadFileError
from signlookup.core.text import tidy
from signlookup.formats import tiers as naming
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import read_annotation_table, read_text_table
from signlookup.formats.eaf import AUDIO_SUFFIXES, Document, read_eaf
from signlookup.formats.eaf_glosses import ADDED
from signlookup.formats.files import HIDDEN, WrongKindError, check_size
from signlookup.formats.subtitles import (
    SUBTITLE_SUFFIXES,
    gives_subtitles,
    is_video,
    read_subtitles,
)
from signlookup.formats.tables import TABLE_SUFFIXES, MissingColumnsError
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


_BLANK_BYTES = 64


@dataclass(frozen=True)
class TierChoice:
    """What the user says the files hold. Tiers are names or globs. What is not said is guessed.

    `languages` choose among the subtitle streams inside videos.
    """

    kind: Literal["glosses", "text"] | None = None
    tiers: Sequence[str] = ()
    text_tiers: Sequence[str] = ()
    languages: Sequence[str] = ()


@dataclass(frozen=True)
class FileContents:
    """`tiers` are all that the file has, taken or not."""

    glosses: list[Annotation] = field(default_factory=list)
    text: list[Annotation] = field(default_factory=list)
    tiers: list[str] = field(default_factory=list)


def read_contents(path: Path, choice: TierChoice) -> FileContents:
    """Without empty annotations, and with one for a two-handed sign."""
    check_format(path)
    table = path.suffix.lower() != ".eaf"
    if not is_video(path) and _is_blank(path):
        raise BadFileError(path, "is empty")
    if gives_subtitles(path):
        cues = read_subtitles(path, choice.languages)
        return FileContents(glosses=cues) if choice.kind == "glosses" else FileContents(text=cues)
    document, text = _read_table(path) if table else (read_document(path), [])
    names = [name for name in document.tiers if name]
    if table and any(map(naming.verdict_of, [*names, *(piece.tier for piece in text)])):
        theirs = [name for name in document.tiers if not naming.is_ours(name)]
        if not theirs:
            raise MissingColumnsError(path, "holds verdicts: `verdicts import` reads those")
    text = _filled(piece for piece in text if not naming.is_ours(piece.tier or ""))
    filled = {name: kept for name, tier in document.tiers.items() if (kept := _filled(tier))}
    glosses = filled.pop("", [])
    gloss_tiers, text_tiers = _tiers(path, list(filled), document, choice)
    glosses += [a for name in filled if name in gloss_tiers for a in filled[name]]
    text += [a for name in filled if name in text_tiers for a in filled[name]]
    if choice.kind != "text":
        taken = gloss_tiers | text_tiers | _proposals(filled, document)
        naming.warn_of_unread_glosses(path, filled, taken, document.parents)
    if choice.kind == "glosses":
        glosses, text = glosses or (text if not (choice.tiers and names) else []), []
    elif choice.kind == "text":
        glosses, text = [], text or (glosses if not (choice.text_tiers and names) else [])
    glosses = with_added(glosses, document)
    return FileContents(naming.merge_hands(map(_with_hand, glosses)), text, names)


def _is_blank(path: Path) -> bool:
    check_size(path)
    small = path.stat().st_size < _BLANK_BYTES
    return small and not path.read_bytes().strip(b"\xef\xbb\xbf \t\r\n")


def _read_table(path: Path) -> tuple[Document, list[Annotation]]:
    """Its column of glosses and its column of text, of which it may lack one."""
    try:
        text, has_glosses = read_text_table(path)
    except MissingColumnsError:
        return read_document(path), []
    return read_document(path) if has_glosses else Document({}, {}), text


def _filled(annotations: Iterable[Annotation]) -> list[Annotation]:
    """On one line, and without the characters that a database refuses."""
    kept = []
    for annotation in annotations:
        if value := tidy(annotation.gloss):
            kept.append(
                annotation if value == annotation.gloss else replace(annotation, gloss=value)
            )
    return kept


def _with_hand(annotation: Annotation) -> Annotation:
    hand = None if annotation.hand else naming.hand_of(annotation.tier or "")
    return replace(annotation, hand=hand) if hand else annotation


def _proposals(filled: Collection[str], document: Document) -> set[str]:
    """Find the tiers that `annotate` wrote. They have plain names, but scores beneath."""
    theirs = (name for name in filled if not naming.is_ours(name))
    if not (scored := [name for name in theirs if document.parents.get(f"{name} score") == name]):
        return set()
    rivals = (name for name in filled if name.startswith("other glosses"))
    return {*scored, *(f"{name} score" for name in scored), *rivals}


def _tiers(
    path: Path, filled: Sequence[str], document: Document, choice: TierChoice
) -> tuple[set[str], set[str]]:
    """The tiers of glosses, and those of text. Ours are taken only by their exact names."""
    proposed = _proposals(filled, document)
    theirs = [name for name in filled if not (naming.is_ours(name) or name in proposed)]
    if proposed and not choice.tiers:
        advice = "once you have checked them, choose it with `tiers=`"
        first = next(name for name in filled if name in proposed)
        log.warning("%s: the tier %r holds proposals; %s", path, first, advice)

    def named(patterns: Sequence[str]) -> set[str]:
        return naming.named_tiers(theirs, patterns) | set(filled).intersection(patterns)

    glosses, text = named(choice.tiers), named(choice.text_tiers)
    if choice.kind == "text" and choice.tiers:
        return set(), text | glosses
    if not choice.text_tiers:
        text = set(filter(naming.names_text, theirs)) - glosses
    if not choice.tiers and not (choice.kind == "text" and text):
        rest = [n for n in theirs if not (n in text or naming.names_text(n))]
        rest = [name for name in rest if not naming.names_no_glosses(name)]
        # Beside a translation, a tier holds glosses only if its name or the user says so.
        alone = not proposed and (not text or choice.kind == "glosses")
        if alone or naming.likely_glosses(rest):
            glosses = naming.gloss_tiers(path, rest, document.parents)
    return glosses - text, text
