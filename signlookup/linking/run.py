"""This module searches for each entry in the tracks where it has not been searched for yet.

Tracks are taken in waves of about an hour, and each entry notes the last wave that it has had.
"""

import logging
from collections import defaultdict
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.occurrences import Match
from signlookup.core.progress import OnProgress, Progress, counted, silent
from signlookup.core.spans import FPS
from signlookup.dictionary.entries import Dictionary
from signlookup.linking.contenders import CONTENDERS, Contenders, EntryTable, TextGains
from signlookup.linking.stamps import entry_stamps
from signlookup.spotting.context import Context
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pipeline import RankingPipeline, match_together
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.retrieve import all_windows
from signlookup.spotting.scope import select
from signlookup.spotting.tasks import Hardware, TaskRunner, task_runner
from signlookup.spotting.windows import Features, Window, window_count
from signlookup_index.candidates import Retriever
from signlookup_index.folder import FeatureFiles
from signlookup_index.links import LinkedEntry, LinkRecord
from signlookup_index.records import TrackRecord

log = logging.getLogger(__name__)

WAVE_FRAMES = 3600 * FPS
"""A wave holds this many frames of footage. Progress is saved after each."""
_SEARCH_WINDOWS, _FEW_WINDOWS = 300, 10_000
"""Scanning 300 windows costs about one search, and ranking 10,000 takes a few seconds."""

_WINDOWS_PER_TASK, _ENTRIES_PER_TASK = 512, 64

_Batch = dict[LinkedEntry, list[LinkRecord]]


@dataclass(frozen=True)
class LinkReport:
    """A link report says that `searched` of the linked `glosses` had work left.

    Those that `failed` could not be read. `contenders` are the glosses that would reach `min_score`
    somewhere if they had no rivals.
    """

    model: str
    min_score: float
    searched: int
    glosses: list[str]
    failed: list[str] = field(default_factory=list)
    contenders: frozenset[str] = frozenset()


def update_links(
    index: OpenIndex,
    *,
    min_score: float | None = None,
    ranker: Ranker | None = None,
    form_only: bool = False,
    exhaustive: bool = False,
    from_scratch: bool = False,
    hardware: Hardware | None = None,
    progress: OnProgress = silent,
) -> LinkReport:
    """Bring the stored links of every entry and imported gloss up to date.

    An entry is linked from scratch when the model has changed, or anything that `entry_stamps`
    hashes, or when `min_score` has gone down. Its old links stay until new ones are saved.
    """
    store = index.store
    with store.locked():
        priors = index.prepare(progress)
        dictionary = Dictionary(index)
        if not (entries := dictionary.searchable):
            raise SignlookupError("the dictionary is empty: `corpus.dictionary.add()` fills it")
        dictionary.encode_clips(progress)
        tracks, ranker = select(store).tracks, ranker or index.ranker()
        floor = ranker.threshold if min_score is None else min_score
        if floor <= 0:
            raise SignlookupError("the lowest score of a link must be above 0")
        assert store.encoding
        model = f"{ranker.model} on {index.extractor.spec.name} {store.encoding.key[:12]}"
        stamps = entry_stamps(
            dictionary, priors, ranker, form_only=form_only, exhaustive=exhaustive
        )
        wanted = {key: LinkedEntry(key, stamp, model, floor) for key, stamp in stamps.items()}
        stored = store.links.entries()
        valid = {} if from_scratch else _still_valid(stored, wanted)
        states, outdated = (wanted | valid).values(), stored.keys() - valid.keys()
        waves = store.links.waves({track.id: track.frames for track in tracks}, WAVE_FRAMES)
        waiting = {state.gloss: state for state in states if state.wave < max(waves.values())}
        first = min((state.wave for state in waiting.values()), default=max(waves.values()))
        windows = sum(window_count(track.frames) for track in tracks if waves[track.id] > first)
        one_by_one = exhaustive or _prefers_search(len(waiting), windows)
        work = len(waiting) * min(windows, _SEARCH_WINDOWS) if one_by_one else CONTENDERS * windows
        with task_runner(hardware or Hardware(), [ranker], work) as runner:
            run = _Linker(dictionary, priors, ranker, form_only, tracks, waves, runner, progress)
            for done in run.search(waiting, exhaustive) if one_by_one else run.scan(waiting):
                store.links.add(done, replacing=(replaced := outdated & {e.gloss for e in done}))
                outdated -= replaced
        store.links.forget(outdated)
        near = {entries[key].gloss for key, e in store.links.entries().items() if e.best >= floor}
    failed = [entries[key].gloss for key in run.failed if key in waiting]
    glosses = [entry.gloss for entry in entries.values() if entry.gloss not in failed]
    return LinkReport(model, floor, len(waiting) - len(failed), glosses, failed, frozenset(near))


def _prefers_search(entries: int, windows: int) -> bool:
    """Tell whether a search for each entry beats a scan: it is quicker, or cheap and surer."""
    return entries * _SEARCH_WINDOWS <= windows or entries * windows <= _FEW_WINDOWS


@dataclass(eq=False)
class _Linker:
    """A linker finds the links of waiting entries, by one search each or by one scan for all."""

    dictionary: Dictionary
    priors: Priors
    ranker: Ranker
    form_only: bool
    tracks: Sequence[TrackRecord]
    waves: Mapping[int, int]
    runner: TaskRunner
    progress: OnProgress
    failed: list[str] = field(default_factory=list)

    def _query(self, key: str) -> Query | None:
        entry = self.dictionary.searchable[key]
        try:
            query = self.dictionary.query_of(entry, self.priors)
        except BadFileError as error:
            self.failed.append(key)
            log.warning("skipping %s: %s", entry.gloss, error)
            return None
        return self.priors.with_context(query, self.ranker, form_only=self.form_only)

    def search(self, waiting: Mapping[str, LinkedEntry], exhaustive: bool) -> Iterator[_Batch]:
        """Search for each waiting entry in turn, and give its links."""
        retriever, last = self.priors.store.retriever(), max(self.waves.values())

        def tasks() -> Iterator[Callable[[], _Batch]]:
            for state in counted("linking entries", list(waiting.values()), self.progress):
                if query := self._query(state.gloss):
                    new = [track.id for track in self.tracks if self.waves[track.id] > state.wave]
                    done = replace(state, wave=last)
                    yield partial(_search, retriever, self.ranker, query, new, done, exhaustive)

        return self.runner.run(tasks())

    def scan(self, waiting: Mapping[str, LinkedEntry]) -> Iterator[_Batch]:
        """Scan each wave for all entries at once, and give its links.

        Entries that are done compete too, so that the order in which they were added changes
        nothing. Later waves are scanned while the contenders of this one are ranked.
        """
        keys = counted("reading entries", list(self.dictionary.searchable), self.progress)
        read = {key: query for key in keys if (query := self._query(key))}
        if not (states := {key: waiting[key] for key in read if key in waiting}):
            return
        contexts = list(map(self.priors.context_of, read.values()))
        table, first = EntryTable(contexts), min(state.wave for state in states.values())
        least = self.ranker.from_score(min(state.min_score for state in states.values()))
        waves = self._waves_after(first)
        scanned = self.runner.run(
            task for wave in waves for task in wave.scanning(table, contexts, least)
        )
        entries = [(query, states.get(key)) for key, query in read.items()]
        ranked = self.runner.run(
            task for wave in waves for task in wave.ranking(self.ranker, entries, scanned)
        )
        finished, total = 0.0, sum(wave.seconds for wave in waves)
        for wave in waves:
            self.progress(Progress("linking", finished, total, seconds=True))
            due, done = sum(state.wave < wave.number for state in states.values()), _Batch()
            while len(done) < due:
                for state, links in next(ranked).items():
                    best = max(state.best, states[state.gloss].best)
                    states[state.gloss] = replace(state, best=best)
                    done[states[state.gloss]] = links
                share = wave.seconds * len(done) / due
                self.progress(Progress("linking", finished + share, total, seconds=True))
            finished += wave.seconds
            yield done

    def _waves_after(self, first: int) -> list["_Wave"]:
        store, waves = self.priors.store, defaultdict[int, dict[int, TrackRecord]](dict)
        for track in self.tracks:
            if self.waves[track.id] > first:
                waves[self.waves[track.id]][track.id] = track
        encoding = store.encoding
        assert encoding
        return [
            _Wave(number, tracks, partial(FeatureFiles, store.path, encoding, tracks))
            for number, tracks in sorted(waves.items())
        ]


@dataclass(frozen=True)
class _Wave:
    """A wave has a `number` and some `tracks`. It makes the tasks that link them."""

    number: int
    tracks: dict[int, TrackRecord]
    open_features: Callable[[], Features]

    @property
    def seconds(self) -> float:
        return sum(track.frames for track in self.tracks.values()) / FPS

    def scanning(
        self, table: EntryTable, contexts: Sequence[Context], least: float
    ) -> Iterator[Callable[[], Contenders]]:
        """Make the tasks that find the contenders in each window."""
        windows, features = all_windows(self.tracks.values()), self.open_features()
        text = TextGains.of(contexts, self.tracks)
        for first in range(0, len(windows), _WINDOWS_PER_TASK):
            end = first + _WINDOWS_PER_TASK
            yield partial(
                table.contenders, features, windows[first:end], text.part(first, end), least
            )

    def ranking(
        self,
        ranker: Ranker,
        entries: Sequence[tuple[Query, LinkedEntry | None]],
        scanned: Iterator[Contenders],
    ) -> Iterator[Callable[[], _Batch]]:
        """Take the results of the `scanning` tasks, and make those that rank the contenders."""
        windows, beaten = all_windows(self.tracks.values()), np.full(len(entries), -np.inf)
        chosen: list[list[Window]] = [[] for _ in entries]
        for first in range(0, len(windows), _WINDOWS_PER_TASK):
            found = next(scanned)
            beaten = np.maximum(beaten, found.beaten)
            for place, entry in zip(found.windows.tolist(), found.entries.tolist(), strict=True):
                chosen[entry].append(windows[first + place])
        due = [
            (query, own, replace(state, wave=self.number, best=max(state.best, best)))
            for (query, state), own, best in zip(
                entries, chosen, ranker.to_score(beaten).tolist(), strict=True
            )
            if state and state.wave < self.number
        ]
        features, contending = self.open_features(), [entry for entry in due if entry[1]]
        count = -(-len(contending) // _ENTRIES_PER_TASK)
        for number in range(count):
            some = [(self._narrowed(q), own, state) for q, own, state in contending[number::count]]
            yield partial(_rank, features, ranker, self.tracks, some)
        if idle := {state: list[LinkRecord]() for _, own, state in due if not own}:
            yield idle.copy

    def _narrowed(self, query: Query) -> Query:
        """Drop a query's mentions in other waves."""
        if not (query.context and (mentions := query.context.mentions)):
            return query
        return replace(query, context=replace(query.context, mentions=mentions.within(self.tracks)))


def _search(
    retriever: Retriever,
    ranker: Ranker,
    query: Query,
    track_ids: Sequence[int],
    state: LinkedEntry,
    exhaustive: bool,
) -> _Batch:
    """Search some tracks for one entry. This is a task."""
    tracks = {number: retriever.snapshot.tracks[number] for number in track_ids}
    pipeline = RankingPipeline(retriever.features(), ranker, query, tracks)
    matches = pipeline.run(retriever.find, None, state.min_score, exhaustive)
    return dict([_result(state, pipeline.best, matches)])


def _rank(
    features: Features,
    ranker: Ranker,
    tracks: Mapping[int, TrackRecord],
    entries: Sequence[tuple[Query, list[Window], LinkedEntry]],
) -> _Batch:
    """Rank some entries, each in the windows where it contends. This is a task."""
    queries, windows, states = zip(*entries, strict=True)
    pipelines = [RankingPipeline(features, ranker, query, tracks) for query in queries]
    found = match_together(pipelines, windows, [state.min_score for state in states])
    return dict(map(_result, states, (pipeline.best for pipeline in pipelines), found))


def _result(
    state: LinkedEntry, best: float, matches: Sequence[Match]
) -> tuple[LinkedEntry, list[LinkRecord]]:
    """Give an entry's state after some matches were found, and its new links."""
    links = [LinkRecord(state.gloss, m.track.id, *m.span, m.score) for m in matches]
    return replace(state, best=max(state.best, float(best))), links


def _still_valid(
    stored: Mapping[str, LinkedEntry], wanted: Mapping[str, LinkedEntry]
) -> dict[str, LinkedEntry]:
    """Keep the stored entries whose links are still those that are wanted."""
    return {
        key: old
        for key, old in stored.items()
        if (new := wanted.get(key))
        and (old.fingerprint, old.model) == (new.fingerprint, new.model)
        and old.min_score <= new.min_score
    }
