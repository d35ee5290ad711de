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
    is_subtitle_source,
    is_video,
    read_subtitles,
)
from signlookup.formats.tables import TABLE_SUFFIXES, MissingColumnsError

log = logging.getLogger(__name__)

_ANNOTATION_SUFFIXES = frozenset({".eaf"}) | TABLE_SUFFIXES | SUBTITLE_SUFFIXES
_NO_TIER = ""
_BLANK_BYTES = 64
_TO_SRT = "convert it to SRT in a subtitle editor"
_TO_EAF = "import it into ELAN, and save it as .eaf"
_TO_TABLE = "save it as SRT, or as a table with the columns start, end and gloss or text"
_UNSUPPORTED = {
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
"""This maps the suffix of each unsupported annotation format to a reason and advice."""


def read_annotations(
    paths: str | Path | Iterable[str | Path],
    *,
    tiers: Sequence[str] | None = None,
    besides: Sequence[str] | None = None,
    keep_empty: bool = False,
) -> list[Annotation]:
    """Read the glosses from ELAN files, tables, subtitles and folders of them.

    `tiers` are names or globs; with none, gloss tiers are recognised by their names. Tiers in
    `besides` are never read, and files that have no tiers are read whole. A two-handed sign becomes
    one annotation. Annotations with no text are left out unless `keep_empty`.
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
        named = [name for name in named if not naming.named_tiers([name], besides or ())]
        if tiers:
            chosen = naming.named_tiers(named, tiers)
        else:
            filled = {name: kept[name] for name in named if kept[name]}
            chosen = naming.gloss_tiers(path, list(filled), document.parents)
            naming.warn_of_unread_glosses(path, filled, chosen, document.parents)
        glosses = [a for name in kept if name in chosen or name == _NO_TIER for a in kept[name]]
        annotations += naming.merge_hands(_flag_added(glosses, document))
    for pattern in tiers or ():
        if names and not naming.named_tiers(names, [pattern]):
            place = ", ".join(map(str, paths[:3]))
            raise BadFileError(place, f"no tier {pattern!r}; the tiers are: {naming.listed(names)}")
    return annotations


def _flag_added(glosses: Iterable[Annotation], document: Document) -> list[Annotation]:
    """Set `added` on the glosses that signlookup wrote from accepted hits.

    They are on a verdict tier, or have a note on a tier beneath them. A table names no parent
    tiers, so there only the times link a note to its gloss.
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
        return bool(noted or naming.verdict_of(a.tier))

    return [replace(gloss, added=True) if is_added(gloss) else gloss for gloss in glosses]


def _documents(paths: Sequence[Path]) -> Iterator[tuple[Path, Document]]:
    """Read each file, and each annotation file in a folder. In a folder, skip other tables."""
    for given in dict.fromkeys(paths):
        if not given.is_dir():
            yield given, _read_document(given)
            continue
        for path in annotation_files(given):
            try:
                yield path, _read_document(path)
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
        if (suffix in _ANNOTATION_SUFFIXES or (videos and is_video(path))) and path.is_file():
            files.append(path)
        elif suffix in _UNSUPPORTED and path.is_file():
            unread[_UNSUPPORTED[suffix]].append(path)
    for reason, (first, *others) in unread.items():
        more = f" and {len(others)} more" if others else ""
        log.warning("skipping %s%s: %s", first, more, reason)
    if not files:
        raise BadFileError(folder, "holds no ELAN files, tables or subtitles")
    return files


def _check_format(path: Path) -> None:
    """Refuse a file whose suffix names a format that is not read."""
    suffix = path.suffix.lower()
    if suffix in _UNSUPPORTED:
        raise BadFileError(path, _UNSUPPORTED[suffix])
    if suffix in AUDIO_SUFFIXES:
        raise BadFileError(path, "sound is not read; import the SRT file of a speech recogniser")
    if suffix in (".doc", ".docx", ".odt", ".rtf", ".pdf", ".html", ".pose", ".ecv", ".etf"):
        raise BadFileError(path, f"a {suffix} file is no ELAN document, table or subtitle file")


def _read_document(path: Path) -> Document:
    """Read a file's annotations by tier. What is on no tier comes under the name ""."""
    _check_format(path)
    if path.suffix.lower() == ".eaf":
        return read_eaf(path)
    reader = read_subtitles if is_subtitle_source(path) else read_annotation_table
    tiers: dict[str, list[Annotation]] = {}
    for annotation in reader(path):
        tiers.setdefault(annotation.tier or _NO_TIER, []).append(annotation)
    return Document(tiers, {})


@dataclass(frozen=True)
class TierChoice:
    """A tier choice is what the user says that the files hold. The rest is guessed.

    Tiers are names or globs. `languages` choose among the subtitle streams inside videos.
    """

    kind: Literal["glosses", "text"] | None = None
    tiers: Sequence[str] = ()
    text_tiers: Sequence[str] = ()
    languages: Sequence[str] = ()


@dataclass(frozen=True)
class FileContents:
    """This holds the glosses and text read from a file, and the names of all its tiers."""

    glosses: list[Annotation] = field(default_factory=list)
    text: list[Annotation] = field(default_factory=list)
    tiers: list[str] = field(default_factory=list)


def read_contents(path: Path, choice: TierChoice) -> FileContents:
    """Read a file's glosses and text for an import.

    Empty annotations are left out, and a two-handed sign becomes one annotation.
    """
    _check_format(path)
    is_table = path.suffix.lower() != ".eaf"
    if not is_video(path) and _is_blank(path):
        raise BadFileError(path, "is empty")
    if is_subtitle_source(path):
        cues = read_subtitles(path, choice.languages)
        return FileContents(glosses=cues) if choice.kind == "glosses" else FileContents(text=cues)
    document, text = _read_table(path) if is_table else (_read_document(path), [])
    names = [name for name in document.tiers if name]
    has_verdicts = any(map(naming.verdict_of, [*names, *(piece.tier for piece in text)]))
    if is_table and has_verdicts and all(map(naming.is_ours, document.tiers)):
        raise MissingColumnsError(path, "holds verdicts: use `corpus.verdicts.import_files()`")
    text = _tidied(piece for piece in text if not naming.is_ours(piece.tier or ""))
    filled = {name: kept for name, tier in document.tiers.items() if (kept := _tidied(tier))}
    glosses = filled.pop(_NO_TIER, [])
    with_glosses, with_text = _choose_tiers(path, list(filled), document, choice)
    glosses += [a for name in filled if name in with_glosses for a in filled[name]]
    text += [a for name in filled if name in with_text for a in filled[name]]
    if choice.kind != "text":
        taken = with_glosses | with_text | _proposal_tiers(filled, document)
        naming.warn_of_unread_glosses(path, filled, taken, document.parents)
    if choice.kind == "glosses":
        glosses, text = glosses or (text if not (choice.tiers and names) else []), []
    elif choice.kind == "text":
        glosses, text = [], text or (glosses if not (choice.text_tiers and names) else [])
    glosses = _flag_added(glosses, document)
    return FileContents(naming.merge_hands(map(_with_hand, glosses)), text, names)


def _is_blank(path: Path) -> bool:
    """Tell whether a file holds only white space and a byte order mark."""
    check_size(path)
    small = path.stat().st_size < _BLANK_BYTES
    return small and not path.read_bytes().strip(b"\xef\xbb\xbf \t\r\n")


def _read_table(path: Path) -> tuple[Document, list[Annotation]]:
    """Read a table's gloss column and its text column. It may lack either."""
    try:
        text, has_glosses = read_text_table(path)
    except MissingColumnsError:
        return _read_document(path), []
    return _read_document(path) if has_glosses else Document({}, {}), text


def _tidied(annotations: Iterable[Annotation]) -> list[Annotation]:
    """Put each value on one line, without characters that a database refuses. Drop empty ones."""
    tidied = ((a, tidy(a.gloss)) for a in annotations)
    return [a if value == a.gloss else replace(a, gloss=value) for a, value in tidied if value]


def _with_hand(annotation: Annotation) -> Annotation:
    """Take an annotation's hand from the name of its tier, if it has none."""
    hand = None if annotation.hand else naming.hand_of(annotation.tier or "")
    return replace(annotation, hand=hand) if hand else annotation


def _proposal_tiers(filled: Collection[str], document: Document) -> set[str]:
    """Find the tiers that `annotate` wrote. They have plain names, but scores beneath."""
    parents = document.parents
    scored = [n for n in filled if parents.get(f"{n} score") == n and not naming.is_ours(n)]
    if not scored:
        return set()
    rivals = (name for name in filled if name.startswith("other glosses"))
    return {*scored, *(f"{name} score" for name in scored), *rivals}


def _choose_tiers(
    path: Path, filled: Sequence[str], document: Document, choice: TierChoice
) -> tuple[set[str], set[str]]:
    """Choose the gloss tiers and the text tiers.

    A tier that signlookup wrote is chosen only by its exact name.
    """
    proposed = _proposal_tiers(filled, document)
    user_tiers = [name for name in filled if not (naming.is_ours(name) or name in proposed)]
    if proposed and not choice.tiers:
        advice = "once you have checked them, choose it with `tiers=`"
        first = next(name for name in filled if name in proposed)
        log.warning("%s: the tier %r holds proposals; %s", path, first, advice)

    def named(patterns: Sequence[str]) -> set[str]:
        return naming.named_tiers(user_tiers, patterns) | set(filled).intersection(patterns)

    glosses, text = named(choice.tiers), named(choice.text_tiers)
    if choice.kind == "text" and choice.tiers:
        return set(), text | glosses
    if not choice.text_tiers:
        text = set(filter(naming.names_text, user_tiers)) - glosses
    if not choice.tiers and not (choice.kind == "text" and text):
        rest = [n for n in user_tiers if not (n in text or naming.names_text(n))]
        rest = [name for name in rest if not naming.names_no_glosses(name)]
        # Beside a translation, a tier holds glosses only if its name or the user says so.
        alone = not proposed and (not text or choice.kind == "glosses")
        if alone or naming.likely_glosses(rest):
            glosses = naming.gloss_tiers(path, rest, document.parents)
    return glosses - text, text
