"""This module adds clips to the dictionary, and updates them when their source renames them."""

import logging
from collections import defaultdict
from collections.abc import Callable, Collection, Generator, Iterable, Iterator, Mapping, Sequence
from contextlib import closing
from dataclasses import dataclass, field, replace
from functools import cache
from pathlib import Path

from signlookup import tracking
from signlookup.annotations.gloss_names import GlossNames, join_by_signbank_id
from signlookup.annotations.importer import ImportReport
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.progress import OnProgress, OnSkip, counted, silent
from signlookup.core.text import normalize_name
from signlookup.core.tracks import WHOLE_PICTURE, Track
from signlookup.core.workers import Workers
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import DictionaryClip, disambiguated
from signlookup.features.files import FileExtractor
from signlookup.features.plugin import PluginExtractor
from signlookup.features.trim.readings import to_arrays, warn_if_motionless
from signlookup.formats.footage_files import file_hash, find_footage
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.queries import try_signing_track
from signlookup_index import Store
from signlookup_index.dates import now
from signlookup_index.examples import ExampleRecord

log = logging.getLogger(__name__)

_MERGE = "if they are one entry, `corpus.dictionary.rename(merge=True)` joins them"


def follow_sources(
    store: Store,
    examples: Iterable[ExampleRecord],
    given: Mapping[int, str],
    still_given: Collection[str] = (),
) -> None:
    """Move examples to the glosses that their sources have now `given` them, by example id.

    An entry is renamed, with its verdicts, if all its examples move to one gloss. If its clips have
    moved, its examples from the corpus need not. No entry whose key is `still_given` is renamed.
    """
    entries, names = defaultdict(list), GlossNames(store)
    for example in examples:
        entries[normalize_name(example.gloss)].append(example)
    meant = {number: names.current_name(gloss, anew=True) for number, gloss in given.items()}
    glosses = {}
    for key, members in entries.items():
        new = {normalize_name(meant[e.id]): meant[e.id] for e in members if e.id in given}
        if not new or new.keys() == {key}:
            continue
        by_clips = any(e.id in given and not e.in_corpus for e in members)
        left = [e for e in members if e.id not in given and not (by_clips and e.in_corpus)]
        listed = ", ".join(new.values())
        # To correct a gloss's last annotation to another entry is not to rename the gloss.
        corrected = not by_clips and not entries.keys().isdisjoint(new)
        if len(new) == 1 and not (left or corrected or key in still_given):
            glosses[key] = listed
            log.warning("%s is now %s", members[0].gloss, listed)
        else:
            advice = "its verdicts stay with it, and `corpus.dictionary.rename()` moves them"
            log.warning("examples of %s are now %s; %s", members[0].gloss, listed, advice)
    # Clips that take the name of another gloss were mislabelled, and the annotations were right.
    for key in [key for key, new in glosses.items() if store.glosses.uses(new).name is None]:
        store.glosses.rename(key, glosses.pop(key), now())
    moved = []
    for example in store.examples.all():
        if example.id in given:
            moved.append(replace(example, gloss=meant[example.id], given_gloss=given[example.id]))
        elif gloss := glosses.get(normalize_name(example.gloss)):
            moved.append(replace(example, gloss=gloss))
    if moved:
        store.glosses.move_verdicts(glosses, moved)


@dataclass
class AddReport:
    """This lists the gloss of each example that is `new` or `unchanged`, and the `skipped` files.

    `imported` says what came from the annotation files, if some were imported first.
    """

    new: list[str] = field(default_factory=list)
    unchanged: list[str] = field(default_factory=list)
    skipped: list[SignlookupError] = field(default_factory=list)
    imported: ImportReport = field(default_factory=ImportReport)


def add_clips(
    index: OpenIndex,
    sources: Sequence[DictionaryClip],
    *,
    workers: int | None = None,
    progress: OnProgress = silent,
) -> AddReport:
    """Track the new or changed clips on all cores, and store each as soon as it is done."""
    store, report = index.store if index.exists else index.create(), AddReport()
    table = store.examples

    def skip(error: SignlookupError) -> None:
        report.skipped.append(error)
        log.warning("skipping %s", error)

    examples = table.all()
    sources = disambiguated(sources, ((e.given_gloss, e.signbank_id) for e in examples))
    hashed = cache(file_hash)
    clips = list(_untracked_records(sources, hashed, skip))
    if files := FileExtractor.of(store.encoding):
        own = files.with_own_files([clip.path for clip in clips], store.footage_paths(), skip)
        versions = {path: files.version(path) for path in own}
        clips = [replace(c, tracker=versions[c.path]) for c in clips if c.path in versions]
    follow_sources(store, examples, _StoredClips(store).renamed(clips))
    stored, waiting, updated = _StoredClips(store), [], []
    listed = {source.gloss for source in sources if source.fields is not None}
    for clip in clips:
        known = stored.same(clip)
        if known is None or (files and known.tracker != clip.tracker):
            waiting.append(clip)
            continue
        current = replace(
            known,
            gloss=stored.gloss_for(clip),
            given_gloss=clip.given_gloss,
            origin=clip.origin,
            path=known.path if _file_unchanged(known, hashed) else clip.path,
            variant=clip.variant or known.variant,
            signbank_id=clip.signbank_id or known.signbank_id,
            fields=clip.fields if clip.gloss in listed else known.fields,
        )
        if current != known:
            updated.append(current)
        report.unchanged.append(current.gloss)
    table.update(updated)
    if waiting and isinstance(index.raw_extractor, PluginExtractor):
        index.raw_extractor.required()
    stored = _StoredClips(store)
    waiting = [replace(clip, gloss=stored.gloss_for(clip)) for clip in waiting]
    with closing(_tracked(waiting, files, workers)) as tracks:
        for clip, track in zip(counted("tracking clips", waiting, progress), tracks, strict=True):
            if isinstance(track, SignlookupError):
                named = isinstance(track, BadFileError)
                skip(track if named else BadFileError(clip.path, str(track)))
            else:
                first, frames = int(track.first_frame), len(track.points)
                tracked = replace(clip, first_frame=first, frames=frames, box=track.box)
                warn_if_motionless(clip.path, track)
                table.add([(tracked, to_arrays(track))], stored.outdated_by(clip))
                report.new.append(clip.gloss)
    join_by_signbank_id(store)
    Dictionary(index).encode_clips(progress)
    return report


def _file_unchanged(example: ExampleRecord, hashed: Callable[[Path], str]) -> bool:
    """Tell whether an example's file is still there, and not another clip of that name."""
    try:
        return example.path.is_file() and hashed(example.path) == example.hash
    except BadFileError:
        return False


def _untracked_records(
    sources: Iterable[DictionaryClip], hashed: Callable[[Path], str], skip: OnSkip
) -> Iterator[ExampleRecord]:
    """Hash each clip and make its record, with no frames yet. Copies of one clip count once."""
    seen = set()
    for source in sources:
        for path in find_footage([source.path], skip):
            try:
                identity = normalize_name(source.gloss), hashed(path), source.span
            except BadFileError as error:
                skip(error)
                continue
            if identity not in seen:
                seen.add(identity)
                about = source.gloss, source.variant, source.signbank_id
                yield ExampleRecord(
                    *about, path, *identity[1:], 0, 0, WHOLE_PICTURE, tracking.VERSION,
                    given_gloss=source.gloss, origin=source.origin, fields=source.fields or {},
                )  # fmt: skip


def _tracked(
    examples: Sequence[ExampleRecord], files: FileExtractor | None, workers: int | None
) -> Generator[Track | SignlookupError, None, None]:
    """Give each clip's sign, or the error that it raised, in order."""
    clips = [(example.path, example.span) for example in examples]
    if files or all(path.suffix.lower() == ".pose" for path, _ in clips):
        # Reading these is quicker than starting a process.
        yield from (try_signing_track(clip, files) for clip in clips)
        return
    with Workers(workers) as pool:
        yield from pool.map(try_signing_track, clips)


class _StoredClips:
    """This finds the dictionary's stored clips by content, by path and by Signbank id."""

    def __init__(self, store: Store) -> None:
        clips = [example for example in store.examples.all() if not example.in_corpus]
        self._names = GlossNames(store)
        self._glosses = {(c.origin, normalize_name(c.given_gloss)): c.gloss for c in clips}
        self.by_key: dict[object, list[ExampleRecord]] = defaultdict(list)
        for clip in clips:
            self.by_key[clip.hash, clip.span].append(clip)
            self.by_key[clip.path, clip.span].append(clip)
            if clip.signbank_id:
                self.by_key[clip.signbank_id].append(clip)

    def same(self, clip: ExampleRecord) -> ExampleRecord | None:
        """Find the stored clip with the same content, span and given gloss."""
        return next(
            (old for old in self.by_key[clip.hash, clip.span] if _same_given_gloss(old, clip)), None
        )

    def gloss_for(self, clip: ExampleRecord) -> str:
        """Choose a clip's entry, allowing for renamings of which its source does not know.

        That is the entry of the source's other clips with this name, or else what the name means.
        """
        known = self.same(clip)
        if known and normalize_name(known.gloss) != normalize_name(known.given_gloss):
            return known.gloss
        key = normalize_name(clip.gloss)
        gloss = self._glosses.get((clip.origin, key)) or self._names.current_name(
            clip.gloss, anew=True
        )
        return clip.gloss if normalize_name(gloss) == key else gloss

    def renamed(self, clips: Sequence[ExampleRecord]) -> dict[int, str]:
        """Map the id of each clip whose file, row or Signbank entry is renamed to its gloss."""
        kept = {known.id for clip in clips if (known := self.same(clip))}
        given: dict[int, str] = {}
        for clip in clips:
            is_new = not self.same(clip)
            # Ids are unique within one Signbank only.
            by_id = [old for old in self.by_key[clip.signbank_id] if old.origin == clip.origin]
            for old in (*self.by_key[clip.hash, clip.span], *by_id):
                if old.id in kept or _same_given_gloss(old, clip):
                    continue
                # A clip that has had both glosses all along is no sign that they are one entry.
                if _same_id(old, clip) or (is_new and _replaces(clip, old)):
                    given.setdefault(old.id, clip.gloss)
                elif is_new:
                    log.warning("%s has the same clip as %s: %s", clip.gloss, old.gloss, _MERGE)
        return given

    def outdated_by(self, new: ExampleRecord) -> set[int]:
        """Give the ids of the versions of a clip from before it was edited."""
        return {
            old.id
            for old in (*self.by_key[new.hash, new.span], *self.by_key[new.path, new.span])
            if _same_given_gloss(old, new) or _same_id(old, new)
        }


def _same_given_gloss(a: ExampleRecord, b: ExampleRecord) -> bool:
    return normalize_name(a.given_gloss) == normalize_name(b.given_gloss)


def _same_id(a: ExampleRecord, b: ExampleRecord) -> bool:
    return bool(a.signbank_id) and a.signbank_id == b.signbank_id


def _replaces(new: ExampleRecord, old: ExampleRecord) -> bool:
    """Tell whether a known clip's new gloss replaces its old one, or is a second gloss."""
    if not old.path.exists():
        return True
    if new.origin is None or old.origin in (None, new.origin):
        return new.origin is not None
    return not Path(old.origin or "").exists()
