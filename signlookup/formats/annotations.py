"""The glosses in a user's annotation files, whichever format they are in."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path

from signlookup.errors import BadFileError
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import read_annotation_table
from signlookup.formats.eaf import Document, read_eaf
from signlookup.formats.files import HIDDEN
from signlookup.formats.subtitles import SUBTITLE_SUFFIXES, read_subtitles
from signlookup.formats.tables import TABLE_SUFFIXES, MissingColumnsError
from signlookup.formats.tiers import gloss_tiers, listed, merge_hands, named_tiers

__all__ = ["ANNOTATION_SUFFIXES", "Annotation", "read_annotations"]

ANNOTATION_SUFFIXES = frozenset({".eaf"}) | TABLE_SUFFIXES | SUBTITLE_SUFFIXES
_NO_TIER = ""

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
        chosen.add(_NO_TIER)
        annotations += merge_hands(a for name in kept if name in chosen for a in kept[name])
    for pattern in tiers or ():
        if names and not named_tiers(names, [pattern]):
            place = ", ".join(map(str, paths[:3]))
            raise BadFileError(place, f"no tier {pattern!r}; the tiers are: {listed(names)}")
    return annotations


def _documents(paths: Sequence[Path]) -> Iterator[tuple[Path, Document]]:
    for given in dict.fromkeys(paths):
        if not given.is_dir():
            yield given, read_document(given)
            continue
        for path in annotation_files(given):
            try:
                yield path, read_document(path)
            except MissingColumnsError as error:
                log.warning("skipping %s", error)


def annotation_files(folder: Path) -> list[Path]:
    files = [
        path
        for path in sorted(folder.rglob("*"))
        if path.suffix.lower() in ANNOTATION_SUFFIXES
        and not any(part.startswith(HIDDEN) for part in path.relative_to(folder).parts)
        and path.is_file()
    ]
    if not files:
        raise BadFileError(folder, "holds no ELAN files, tables or subtitles")
    return files


def read_document(path: Path) -> Document:
    """What is on no tier comes under the name ""."""
    suffix = path.suffix.lower()
    if suffix == ".eaf":
        return read_eaf(path)
    reader = read_subtitles if suffix in SUBTITLE_SUFFIXES else read_annotation_table
    tiers: dict[str, list[Annotation]] = {}
    for annotation in reader(path):
        tiers.setdefault(annotation.tier or _NO_TIER, []).append(annotation)
    return Document(tiers, {})
