"""Which of a file's annotations are glosses, and which are text."""

import logging
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Literal

from signlookup.errors import BadFileError
from signlookup.formats import tiers as naming
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import read_text_table
from signlookup.formats.annotations import check_format, read_document, with_added
from signlookup.formats.eaf import Document
from signlookup.formats.files import check_size
from signlookup.formats.subtitles import gives_subtitles, is_video, read_subtitles
from signlookup.formats.tables import MissingColumnsError
from signlookup.names import tidy

log = logging.getLogger(__name__)

_BLANK_BYTES = 64


@dataclass(frozen=True)
class Choice:
    """What the user says the files hold. Tiers are names or globs. What is not said is guessed.

    `languages` choose among the subtitle streams inside videos.
    """

    kind: Literal["glosses", "text"] | None = None
    tiers: Sequence[str] = ()
    text_tiers: Sequence[str] = ()
    languages: Sequence[str] = ()


@dataclass(frozen=True)
class Contents:
    """`tiers` are all that the file has, taken or not."""

    glosses: list[Annotation] = field(default_factory=list)
    text: list[Annotation] = field(default_factory=list)
    tiers: list[str] = field(default_factory=list)


def read_contents(path: Path, choice: Choice) -> Contents:
    """Without empty annotations, and with one for a two-handed sign."""
    check_format(path)
    table = path.suffix.lower() != ".eaf"
    if not is_video(path) and _is_blank(path):
        raise BadFileError(path, "is empty")
    if gives_subtitles(path):
        cues = read_subtitles(path, choice.languages)
        return Contents(glosses=cues) if choice.kind == "glosses" else Contents(text=cues)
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
    return Contents(naming.merge_hands(map(_with_hand, glosses)), text, names)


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
    path: Path, filled: Sequence[str], document: Document, choice: Choice
) -> tuple[set[str], set[str]]:
    """The tiers of glosses, and those of text. Ours are taken only by their exact names."""
    proposed = _proposals(filled, document)
    theirs = [name for name in filled if not (naming.is_ours(name) or name in proposed)]
    if proposed and not choice.tiers:
        advice = "once you have checked them, choose it with --tier"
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
