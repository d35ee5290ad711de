"""This module searches for each entry in the tracks where it has not been searched for yet.

Tracks are taken in waves of about an hour, and each entry notes the last wave that it has had.
"""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import islice

import numpy as np

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.occurrences import Match
from signlookup.core.progress import OnProgress, Progress, counted, silent
from signlookup.core.spans import FPS
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.features.trim import performances
from signlookup.spotting.context import Context, ContextBatch
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pipeline import RANKING_VERSION, RankingPipeline
from signlookup.spotting.pooling import CENTRES, INNER
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.priors.prototypes import digest
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.retrieve import all_windows, read_windows
from signlookup.spotting.scope import select
from signlookup.spotting.windows import Features, Window, as_floats, window_count
from signlookup_index.links import LinkedEntry, LinkRecord, LinkTable
from signlookup_index.records import TrackRecord

log = logging.getLogger(__name__)

CONTENDERS = 6
"""This many entries are ranked in one window, which holds two or three signs."""
_LEEWAY = 2.0
"""The ranker may add this many log-odds to those of pooled form."""
_CELLS = 2**23
"""A batch of windows yields at most this many similarities, which bounds the memory."""

WAVE_FRAMES = 3600 * FPS
"""A wave holds this many frames of footage. Progress is saved after each."""
_SEARCH_WINDOWS, _FEW_WINDOWS = 300, 10_000
"""Scanning 300 windows costs about one search, and ranking 10,000 takes a few seconds."""

_Batch = dict[LinkedEntry, list[LinkRecord]]


def contenders(
    features: Features, tracks: Sequence[TrackRecord], contexts: Sequence[Context], least: float
) -> tuple[list[list[Window]], np.ndarray]:
    """Choose, for each context, the windows in which it may win and reach the log-odds `least`.

    Also give each context's best log-odds in the windows where others were likelier.
    """
    stacked = ContextBatch(contexts)
    text_gains: dict[Window, list[tuple[int, float]]] = defaultdict(list)
    for number, context in enumerate(contexts):
        for place, gain in context.mentions.windows(tracks).items() if context.mentions else ():
            text_gains[place].append((number, gain))
    chosen: list[list[Window]] = [[] for _ in contexts]
    beaten = np.full(len(contexts), -np.inf)
    places = iter(all_windows(tracks))
    size = min(max(_CELLS // (48 * len(stacked.prototypes.vectors)), 1), 64)
    while batch := list(islice(places, size)):
        windows = as_floats(list(read_windows(features, batch)))
        stretches = stacked.space.pool_windows(windows, stacked.length)[:, INNER]
        similarity = stacked.prototypes.similarity(stretches)
        similarity[~windows[:, CENTRES[INNER]].any(-1)] = -9
        by_window = stacked.log_odds(stacked.best(similarity.max(1)))
        for place, odds in zip(batch, by_window, strict=True):
            for number, gain in text_gains.get(place, ()):
                odds[number] += gain
            best = np.argsort(-odds)[:CONTENDERS]
            for number in best[odds[best] >= least - _LEEWAY].tolist():
                chosen[number].append(place)
            odds[best] = -np.inf
            np.maximum(beaten, odds, out=beaten)
    return chosen, beaten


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
    progress: OnProgress = silent,
) -> LinkReport:
    """Bring the stored links of every entry and imported gloss up to date.

    An entry is linked from scratch when the model, the imports or its own examples or verdicts have
    changed, or `min_score` has gone down.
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
        wanted = {
            key: LinkedEntry(
                key, _fingerprint(entry, priors, ranker, form_only, exhaustive), model, floor
            )
            for key, entry in entries.items()
        }
        states = _resume(store.links, wanted)
        waves = store.links.waves({track.id: track.frames for track in tracks}, WAVE_FRAMES)
        waiting = {state.gloss: state for state in states if state.wave < max(waves.values())}
        run = _Linker(dictionary, priors, ranker, form_only, tracks, waves, progress)
        one_by_one = exhaustive or run.prefers_search(waiting)
        for done in run.search(waiting, exhaustive) if one_by_one else run.scan(waiting):
            store.links.add(done)
        near = {entries[key].gloss for key, e in store.links.entries().items() if e.best >= floor}
    failed = [entries[key].gloss for key in run.failed if key in waiting]
    glosses = [entry.gloss for entry in entries.values() if entry.gloss not in failed]
    return LinkReport(model, floor, len(waiting) - len(failed), glosses, failed, frozenset(near))


@dataclass(eq=False)
class _Linker:
    """A linker finds the links of waiting entries, by one search each or by one scan for all."""

    dictionary: Dictionary
    priors: Priors
    ranker: Ranker
    form_only: bool
    tracks: Sequence[TrackRecord]
    waves: Mapping[int, int]
    progress: OnProgress
    failed: list[str] = field(default_factory=list)

    def prefers_search(self, waiting: Mapping[str, LinkedEntry]) -> bool:
        """Tell whether a search for each entry beats a scan: it is quicker, or cheap and surer."""
        first = min((state.wave for state in waiting.values()), default=0)
        windows = sum(window_count(t.frames) for t in self.tracks if self.waves[t.id] > first)
        return len(waiting) * _SEARCH_WINDOWS <= windows or len(waiting) * windows <= _FEW_WINDOWS

    def _query(self, key: str) -> Query | None:
        entry = self.dictionary.searchable[key]
        try:
            query = self.dictionary.query_of(entry)
        except BadFileError as error:
            self.failed.append(key)
            log.warning("skipping %s: %s", entry.gloss, error)
            return None
        return self.priors.with_context(query, self.ranker, form_only=self.form_only)

    def search(self, waiting: Mapping[str, LinkedEntry], exhaustive: bool) -> Iterator[_Batch]:
        """Search for each waiting entry in turn, and give its links."""
        store, last = self.priors.store, max(self.waves.values())
        for state in counted("linking entries", list(waiting.values()), self.progress):
            if query := self._query(state.gloss):
                new = {t.id: t for t in self.tracks if self.waves[t.id] > state.wave}
                pipeline = RankingPipeline(store.features, self.ranker, query, new)
                matches = pipeline.run(store, None, state.min_score, exhaustive)
                yield dict([_result(state, last, pipeline.best, matches)])

    def scan(self, waiting: Mapping[str, LinkedEntry]) -> Iterator[_Batch]:
        """Scan each wave for all entries at once, and give its links.

        Entries that are done compete too, so that the order in which they were added changes
        nothing.
        """
        keys = counted("reading entries", list(self.dictionary.searchable), self.progress)
        read = [(key, query) for key in keys if (query := self._query(key))]
        if not (states := {key: waiting[key] for key, _ in read if key in waiting}):
            return
        contexts = [self.priors.context_of(query) for _, query in read]
        first, features = min(s.wave for s in states.values()), self.priors.store.features
        least = self.ranker.from_score(min(state.min_score for state in states.values()))
        waves: dict[int, dict[int, TrackRecord]] = defaultdict(dict)
        for track in self.tracks:
            if self.waves[track.id] > first:
                waves[self.waves[track.id]][track.id] = track
        seconds = {wave: sum(t.frames for t in ts.values()) / FPS for wave, ts in waves.items()}
        finished, total = 0.0, sum(seconds.values())
        for wave, tracks in sorted(waves.items()):
            chosen, beaten = contenders(features, list(tracks.values()), contexts, least)
            done: _Batch = {}
            for number, (key, query) in enumerate(read):
                share = seconds[wave] * number / len(read)
                self.progress(Progress("linking", finished + share, total, seconds=True))
                if key in states and (state := states[key]).wave < wave:
                    pipeline = RankingPipeline(features, self.ranker, query, tracks)
                    pipeline.add(chosen[number], None, state.min_score)
                    matches = pipeline.matches(state.min_score)
                    best = max(pipeline.best, float(self.ranker.to_score(np.array(beaten[number]))))
                    states[key], links = _result(state, wave, best, matches)
                    done[states[key]] = links
            finished += seconds[wave]
            yield done


def _result(
    state: LinkedEntry, wave: int, best: float, matches: Sequence[Match]
) -> tuple[LinkedEntry, list[LinkRecord]]:
    """Give an entry's state after a wave, and its new links."""
    links = [LinkRecord(state.gloss, m.track.id, *m.span, m.score) for m in matches]
    return replace(state, wave=wave, best=max(state.best, float(best))), links


def _fingerprint(entry: DictionaryEntry, priors: Priors, ranker: Ranker, *options: bool) -> str:
    """Hash everything but the model on which an entry's links depend."""
    examples = sorted((e.hash, e.first_frame, e.frames, e.tracker, e.box) for e in entry.examples)
    known = priors.stamp(entry.glosses, entry.words, ranker)
    return digest(examples, performances.VERSION, RANKING_VERSION, known, options)


def _resume(table: LinkTable, wanted: dict[str, LinkedEntry]) -> list[LinkedEntry]:
    """Forget the links that no longer hold, and give the state from which each entry goes on."""
    stored = table.entries()
    valid = {
        key: old
        for key, old in stored.items()
        if (new := wanted.get(key))
        and (old.fingerprint, old.model) == (new.fingerprint, new.model)
        and old.min_score <= new.min_score
    }
    table.forget(stored.keys() - valid.keys())
    return list((wanted | valid).values())
