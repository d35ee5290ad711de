"""This module imports verdicts from tables and ELAN files."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from pathlib import Path

from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.errors import BadFileError
from signlookup.core.progress import OnProgress, silent
from signlookup.core.text import normalize_name, tidy
from signlookup.formats.eaf_media import elan_files_at
from signlookup.formats.video_names import parse_clip
from signlookup.placement.cameras import Cameras
from signlookup.realign.work import realign_work
from signlookup.verdict_files.export import warn_of_verdicts
from signlookup.verdict_files.locate import IncomingVerdict, Locator, VerdictFile
from signlookup.verdict_files.merge import Merge
from signlookup.verdict_files.tables import read_verdict_table
from signlookup.verdict_files.tiers import read_verdict_tiers
from signlookup_index import Store


def import_verdicts(
    store: Store,
    paths: Sequence[Path],
    annotator: str | None = None,
    gloss: str | None = None,
    progress: OnProgress = silent,
) -> int:
    """Merge tables, ELAN files and folders of them. Return the number of verdicts that were new.

    `annotator` is for files that name none, and `gloss` for the hits of a clip or a span.
    """
    files = list(_read(Cameras(store), paths))
    realign_work(store)
    verdicts = Verdicts(store)
    version, history = store.verdicts.version(), verdicts.history()
    locator = Locator(store, history)
    names = _NameResolver(store, locator.by_uid, annotator, gloss)
    files = [replace(f, rows=[names.resolve(f, row) for row in f.rows]) for f in files]
    files = locator.locate(files, progress)
    with store.verdicts.adding() as add:
        merge = Merge(history if store.verdicts.version() == version else verdicts.history())
        for file in files:
            merge.add(file)
        add([(verdict.to_record(), replaced) for verdict, replaced in merge.new])

    new = [verdict for verdict, _ in merge.new]
    edited = [
        v for v in new if v.former and v.former[-1].video_hash not in ("", v.track.video.hash)
    ]
    kept = [v for file in files for v in file.deleted if not v.uid or merge.stands(v.uid)]
    fates = {
        "kept unplaced, as their footage is not indexed": [v for v in new if not v.placed],
        "left out, as their annotators have judged them again since": merge.outdated,
        "placed by their signing, since their video has been edited": edited,
        "deleted in ELAN but kept here; to overturn one, move it to or from `rejected`": kept,
    }
    for fate, affected in fates.items():
        warn_of_verdicts(", ".join(map(str, paths[:3])), fate, affected)
    return len(new)


def _read(footage: Cameras, paths: Sequence[Path]) -> Iterator[VerdictFile]:
    """Read each file, and each ELAN file in a folder. Refuse a path that holds no verdicts."""
    for given in paths:
        files = [
            read_verdict_tiers(footage, path)
            if path.suffix.lower() == ".eaf"
            else read_verdict_table(path)
            for path in elan_files_at(given)
        ]
        if not any(file.rows or file.deleted for file in files):
            raise BadFileError(given, 'holds no verdicts, or no tier "accepted" or "rejected"')
        yield from files


class _NameResolver:
    """This translates the annotators and glosses in a file to the names that this index uses."""

    def __init__(
        self,
        store: Store,
        stored: Mapping[str, Verdict],
        annotator: str | None,
        gloss: str | None,
    ) -> None:
        self.stored, self.annotator, self.gloss = stored, tidy(annotator or ""), tidy(gloss or "")
        self.annotators, self.names = Verdicts(store).spellings(), GlossNames(store)
        examples = store.examples.all()
        self.entries = {normalize_name(example.gloss): example.gloss for example in examples}
        self.clips = {e.path: e.gloss for e in examples if e.span is None}
        self.footage = cache(_footage_named)
        self.unnamed: set[str] = set()

    def resolve(self, file: VerdictFile, row: IncomingVerdict) -> IncomingVerdict:
        """Give a row the index's names for its annotator and its gloss."""
        verdict, original = row.verdict, self.stored.get(row.verdict.uid)
        if not (annotator := verdict.annotator or self.annotator):
            reason = "does not say whose verdicts these are: give `annotator=`"
            raise BadFileError(file.path, reason)
        annotator = self.annotators.setdefault(normalize_name(annotator), annotator)
        name = verdict.gloss if verdict.fingerprints else self._gloss(file.path, verdict.gloss)
        gloss = self.names.current_name(name, verdict.made)
        # A row that nobody has edited may have the name that a colleague has given its gloss.
        if original and (not row.edited or original.key in map(normalize_name, (name, gloss))):
            gloss = original.gloss
        elif original:  # It was corrected in the file.
            gloss = self.names.current_name(name, file.saved)
        verdict = replace(verdict, gloss=gloss, given_gloss=name, annotator=annotator)
        return replace(row, verdict=verdict)

    def _gloss(self, path: Path, query: str) -> str:
        """Find the gloss of a query, which in a list of hits may be a clip or a span."""
        known_gloss = normalize_name(query) in self.entries or self.names.is_former(query)
        if known_gloss or not (named := self.footage(query)):
            return query
        clip, whole = named
        if whole and not self.gloss:
            known = self.clips.get(clip.resolve()) or self.entries.get(normalize_name(clip.stem))
            if known:
                return known
        self.unnamed.add(query)
        if not self.gloss:
            raise BadFileError(path, f"which gloss is the query {query!r}? Give it with `gloss=`")
        if len(self.unnamed) > 1:
            advice = "write each one's gloss in the query column"
            raise BadFileError(path, f"`gloss=` names one query, but there are several; {advice}")
        return self.gloss


def _footage_named(query: str) -> tuple[Path, bool] | None:
    """Give the file that a query names, and whether all of it is meant. A gloss names none."""
    clip = parse_clip(query) if "." in query else None
    return (clip.path, clip.start is None) if clip else None
