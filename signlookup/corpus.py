"""An index of footage, and the front through which it is filled and searched."""

import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import nullcontext
from dataclasses import replace
from functools import cache
from os import PathLike
from pathlib import Path
from typing import Any

from signlookup.annotations import mirror
from signlookup.annotations.sources import ImportOptions
from signlookup.core.errors import SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match
from signlookup.core.progress import OnProgress, OnSkip, silent
from signlookup.core.tracks import Box
from signlookup.dictionary import Dictionary
from signlookup.dictionary.saved_examples import drop_unused_clips
from signlookup.dictionary.sequences import gloss_query
from signlookup.formats.video_names import parse_clip, select_videos
from signlookup.indexing import indexer, reencode
from signlookup.indexing.check import CheckReport, check
from signlookup.realign.erasure import EraseReport, erase
from signlookup.realign.work import keeping_work, settle
from signlookup.spotting.prefetch import Prefetched, prefetch_tracks
from signlookup.spotting.priors.corpus_priors import Priors, version_of
from signlookup.spotting.priors.text import hear_text
from signlookup.spotting.queries import Query, read_clip, sign_among
from signlookup.spotting.rank import Ranker, load_ranker
from signlookup.spotting.scope import Scope, Where, select
from signlookup.spotting.search import search
from signlookup.spotting.sequences import SequenceQuery, search_sequence
from signlookup_index import Store, TrackRecord, VideoRecord
from signlookup_index.annotations import Kind
from signlookup_index.folder import check_vacant, is_index
from signlookup_index.records import Encoding
from signlookup_index.writer import writing

Name = str | PathLike[str]
DEFAULT_WEIGHTS = "default"


class Corpus:
    """The index in the folder `path`, which the first `add` creates.

    `features` and `settings` choose the extractor of a new index. `weights` become the index's own
    at the next `reencode`, and "default" goes back to the extractor's own weights.
    """

    def __init__(
        self,
        path: Name,
        *,
        features: str | None = None,
        weights: Name | None = None,
        settings: Mapping[str, int | float | str] | None = None,
        database: str | None = None,
        device: str | None = None,
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self.device = device
        self._features, self._settings, self._database = features, settings, database
        self._new_weights = weights
        self._lock = threading.RLock()
        self._store: Store | None = None
        self._extractor: Extractor | None = None
        self._encoding: Encoding | None = None
        self._reencoded = False
        self._priors: Priors | None = None
        self._rankers: dict[tuple[str | None, Path | None], Ranker] = {}

    @property
    def exists(self) -> bool:
        return self._store is not None or is_index(self.path)

    @property
    def store(self) -> Store:
        """Raises `NoIndexError`, and creates nothing, where there is no index."""
        if self._store is None:
            self._store = Store(self.path, self._database)
        return self._store

    @property
    def weights(self) -> Path | None:
        """A user's weights, of which the index keeps a copy; None for the extractor's own."""
        if self._new_weights is None:
            return reencode.kept_weights(self.path, self.store.encoding) if self.exists else None
        if self._new_weights == DEFAULT_WEIGHTS:
            return None
        return Path(self._new_weights).expanduser().resolve()

    @property
    def extractor(self) -> Extractor:
        """What encodes queries. Loading it changes nothing in the index."""
        with self._lock:
            known = self.store.encoding if self.exists else None
            if self._extractor is None or known != self._encoding:
                choices = self._features, self.weights, self._settings, self.device
                self._extractor, self._encoding = reencode.load(known, *choices), known
                self._reencoded = False
                self._rankers.clear()
            return self._extractor

    def reencode(self, progress: OnProgress = silent) -> None:
        """Makes the stored features anew if the extractor's weights are not those that made them.

        Whatever compares a query with the features does this first.
        """
        with self._lock:
            store, extractor = self.store, self.extractor
            if not self._reencoded:
                self._encoding = reencode.adopt(
                    store, extractor, self.weights, self.device, progress
                )
                self._reencoded, self._new_weights = True, None

    def create(self, progress: OnProgress = silent) -> Store:
        """The store, made if need be, with its features up to date."""
        with self._lock:
            if not self.exists:
                check_vacant(self.path)
                _ = self.extractor  # First, so that a mistyped recipe leaves no empty index.
                self._store = Store(self.path, self._database, create=True)
            self.reencode(progress)
            return self.store

    def add(
        self,
        paths: Name | Iterable[Name],
        *,
        metadata: Name | None = None,
        crop: Box | None = None,
        workers: int | None = None,
        ray: str | None = None,
        upgrade: bool = True,
        progress: OnProgress = silent,
        on_skip: OnSkip | None = None,
    ) -> indexer.IndexReport:
        """Index what is new or changed among these videos, .pose files and folders.

        A bad file does not stop the rest: it is logged, or passed to `on_skip`, and reported.
        Without `upgrade`, videos that an earlier tracker did stay as they are.
        """
        table = None if metadata is None else Path(metadata).expanduser()
        run = indexer.Indexer(
            _several(paths), table, crop, on_skip, fresh=not self.exists, upgrade=upgrade
        )
        if self.exists or run.files or not run.report.skipped:
            store = self.create(progress)
            with writing(store) as writer, keeping_work(store, progress) as follow:
                run.add(writer, self.extractor, self.device, workers, ray, progress, follow)
        return run.report

    def import_annotations(
        self,
        paths: Name | Iterable[Name] | None = None,
        kind: Kind | None = None,
        tiers: Sequence[str] | None = None,
        text_tiers: Sequence[str] | None = None,
        skip: Sequence[str] = (),
        progress: OnProgress = silent,
        *,
        languages: Sequence[str] = (),
        partial: bool | None = None,
    ) -> mirror.ImportReport:
        """Store the glosses and text of these files and folders, in place of what they gave before.

        With no `paths`, all that was imported before is brought up to date. An option that is not
        given stays as it was last given. `languages` choose among the subtitles inside videos, and
        `partial` files gloss only some of the signs. A bad file does not stop the rest: it is
        logged, and reported.
        """
        options = ImportOptions(kind, tiers or (), text_tiers or (), languages, skip, partial)
        return self.import_with(None if paths is None else _several(paths), options, progress)

    def import_with(
        self,
        paths: Sequence[Name] | None,
        options: ImportOptions,
        progress: OnProgress = silent,
        *,
        for_dictionary: bool = False,
    ) -> mirror.ImportReport:
        """Do what `importing.import_files` does, and then learn from what is new."""
        newest = max((own.id for own in self.store.annotations.sets()), default=0)
        report = mirror.import_files(
            self.store, paths, options, progress, for_dictionary=for_dictionary
        )
        if not (priors := self.priors(progress)).empty:
            hear_text(priors.imported, priors.learn().background.space, newest, progress)
        return report

    def remove(self, names: Name | Iterable[Name]) -> list[VideoRecord]:
        """Forget videos by name, path, folder or glob. The files themselves are not touched."""
        with writing(self.store) as writer, keeping_work(self.store):
            videos = select_videos(self.store, _several(names))
            writer.remove(video.id for video in videos)
            writer.refresh()
        return videos

    def erase(self, names: Name | Iterable[Name]) -> EraseReport:
        """Remove videos, and delete their verdicts, annotations and examples for good.

        The backups of the catalog are deleted too. The user's own files are not touched.
        """
        with writing(self.store) as writer:
            erased = erase(writer, _several(names))
        drop_unused_clips(self.store)
        self._priors = None
        return erased

    def check(self, progress: OnProgress = silent) -> CheckReport:
        """Rebuilds what is damaged, and seeks unplaced work in all of the footage."""
        with writing(self.store) as writer:
            with keeping_work(self.store, progress):
                findings = check(writer, self.device, progress)
            settle(self.store, self.store.tracks(), progress=progress)
        return findings

    def ranker(self, scorer: str | None = None, model: Name | None = None) -> Ranker:
        """`model` is a file whose Transformer ranks in place of the index's own."""
        with self._lock:
            if self.exists:
                self.reencode()
            extractor, key = self.extractor, (scorer, None if model is None else Path(model))
            if key not in self._rankers:
                weights = key[1] or self.weights
                self._rankers[key] = load_ranker(
                    extractor, scorer, weights=weights, device=self.device
                )
            return self._rankers[key]

    def query(self, asked: str | Path | Query) -> Query:
        """From a clip, a span such as "talk.mp4@1:02-1:03" or a gloss."""
        if isinstance(asked, Query):
            return asked
        if (clip := parse_clip(asked)) is None:
            return Dictionary(self).query(str(asked))
        sign = read_clip(self.store, clip)
        return Query(str(asked), (self.extractor.example(*sign),))

    def queries(
        self, asked: Sequence[str], ahead: Prefetched | None = None
    ) -> Iterator[Query | SignlookupError]:
        """Each query in order, or why it cannot be used. Many clips are tracked on all cores."""
        dictionary = cache(lambda: Dictionary(self))
        with prefetch_tracks(asked) if ahead is None else nullcontext(ahead) as tracked:
            for text in asked:
                try:
                    if text in tracked and (tracks := tracked[text].result()) is not None:
                        sign = sign_among(Path(text), tracks)
                        yield Query(text, (self.extractor.example(sign, Path(text)),))
                    else:
                        yield (
                            self.query(text)
                            if parse_clip(text)
                            else gloss_query(dictionary(), text)
                        )
                except SignlookupError as error:
                    yield error

    def priors(self, progress: OnProgress = silent) -> Priors:
        """What the glosses, verdicts and text teach as they now stand."""
        with self._lock:
            known = self._priors
            if known is None or known.version != version_of(self.store):
                self._priors = known = Priors(self.store, known)
            if not known.empty:
                known.learn(progress)
            return known

    def find(
        self,
        query: str | Path | Query | None,
        top: int | None = 20,
        *,
        words: str | Sequence[str] = (),
        unglossed: bool = False,
        form_only: bool = False,
        within: str | None = None,
        where: Where | None = None,
        tracks: Sequence[TrackRecord] | None = None,
        scorer: str | None = None,
        ranker: Ranker | None = None,
        min_score: float | None = None,
        exhaustive: bool = False,
    ) -> tuple[list[Match], list[Hit]]:
        """The matches of a `search`, and each as a hit.

        `words` are sought in the imported text, and with no query they are the query. `form_only`
        ranks without text, rivals and frequency. `within` (a glob or a span), `where` (metadata)
        and `tracks` all restrict the candidates. Glosses with spaces between are a sequence.
        """
        self.reencode()
        if tracks is None:
            scope = select(self.store, within, where)
        elif within is None and not where:
            scope = Scope(list(tracks))
        else:
            scope = select(self.store, within, where).among(tracks)
        tracks = scope.tracks
        if isinstance(query, str) and not parse_clip(query):
            query = gloss_query(Dictionary(self), query)
        priors, words = self.priors(), [words] if isinstance(words, str) else words or ()
        asked = Query(", ".join(words), ()) if query is None else self.query(query)
        unwanted = scope.unwanted(priors.glossed if unglossed else None)
        asked = replace(asked, words=(*asked.words, *words), unwanted=unwanted)
        if isinstance(asked, SequenceQuery):
            with_priors = None if form_only else priors.with_priors
            matches = search_sequence(
                self.store, ranker or self.ranker(scorer), asked, tracks, with_priors,
                top=top, min_score=min_score, exhaustive=exhaustive,
            )  # fmt: skip
        elif asked.examples:
            asked = asked if form_only else priors.with_priors(asked)
            matches = search(
                self.store, ranker or self.ranker(scorer), asked, tracks,
                top=top, min_score=min_score, exhaustive=exhaustive,
            )  # fmt: skip
        elif form_only or not asked.words:
            raise SignlookupError(
                "give a clip, a span or a gloss" + ", or a word" * (not form_only)
            )
        else:
            found = priors.by_word(asked, tracks)
            matches = [match for match in found if match.score >= (min_score or 0)][:top]
        mentions = asked.context.mentions if asked.context else priors.mentions(asked.words)
        return matches, priors.hits(matches, mentions)

    def search(
        self, query: str | Path | Query | None, top: int | None = 20, **options: Any
    ) -> list[Hit]:
        """Hits for a clip, a span, a gloss or words, best first, with the options of `find`."""
        return self.find(query, top, **options)[1]


def _several(names: Name | Iterable[Name]) -> list[Name]:
    return [names] if isinstance(names, str | PathLike) else list(names)
