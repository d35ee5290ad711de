"""Looking for each entry in the tracks in which it has not been looked for yet."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary, DictionaryEntry
from signlookup.errors import BadFileError, SignlookupError
from signlookup.features import performances
from signlookup.knowledge import Knowledge
from signlookup.knowledge.background import digest
from signlookup.linking.scan import contenders
from signlookup.occurrences import Match
from signlookup.progress import OnProgress, Progress, counted, silent
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.search import find, tracks_to_search
from signlookup.spotting.weighed_curves import curves_for
from signlookup.spotting.windows import window_count
from signlookup.timeline import FPS
from signlookup_index.links import LinkedEntry, LinkRecord, LinkTable
from signlookup_index.records import TrackRecord

log = logging.getLogger(__name__)

WAVE_FRAMES = 3600 * FPS
"""Footage is taken, and progress saved, this much at a time."""
_SEARCH_WINDOWS, _FEW_WINDOWS = 300, 10_000
"""Scanning this many windows costs about one search; and ranking this many, a few seconds."""

Done = dict[LinkedEntry, list[LinkRecord]]


@dataclass(frozen=True)
class Linked:
    """`searched` counts the entries that had work left. `failed` could not be read.

    `contenders` are the glosses that would reach `min_score` somewhere, had they no rivals.
    """

    model: str
    min_score: float
    searched: int
    failed: list[str] = field(default_factory=list)
    contenders: frozenset[str] = frozenset()


def link(
    corpus: Corpus,
    *,
    min_score: float | None = None,
    ranker: Ranker | None = None,
    form_only: bool = False,
    exhaustive: bool = False,
    progress: OnProgress = silent,
) -> Linked:
    """Brings the stored links of every entry and imported gloss up to date.

    One is done afresh when the model, the imports or its own examples or verdicts have changed, or
    `min_score` has gone down.
    """
    store = corpus.store
    with store.writing():
        corpus.reencode(progress)
        knowledge = corpus.knowledge(progress)
        dictionary = Dictionary(corpus)
        if not (entries := dictionary.searchable):
            raise SignlookupError("the dictionary is empty: `signlookup dictionary add` fills it")
        dictionary.encode_clips(progress)
        tracks, ranker = tracks_to_search(store), ranker or corpus.ranker()
        floor = ranker.threshold if min_score is None else min_score
        if floor <= 0:
            raise SignlookupError("the lowest score of a link must be above 0")
        assert store.encoding
        model = f"{ranker.model} on {corpus.extractor.spec.name} {store.encoding.key[:12]}"
        wanted = {
            key: LinkedEntry(
                key, _fingerprint(entry, knowledge, form_only, exhaustive), model, floor
            )
            for key, entry in entries.items()
        }
        states = _resume(store.links, wanted)
        waves = store.links.waves({track.id: track.frames for track in tracks}, WAVE_FRAMES)
        waiting = {state.gloss: state for state in states if state.wave < max(waves.values())}
        run = _Run(dictionary, knowledge, ranker, form_only, tracks, waves, progress)
        for done in (
            run.search(waiting, exhaustive) if exhaustive or run.few(waiting) else run.scan(waiting)
        ):
            store.links.add(done)
        near = {entries[key].gloss for key, e in store.links.entries().items() if e.best >= floor}
    failed = [entries[key].gloss for key in run.failed if key in waiting]
    return Linked(model, floor, len(waiting) - len(failed), failed, frozenset(near))


@dataclass(eq=False)
class _Run:
    dictionary: Dictionary
    knowledge: Knowledge
    ranker: Ranker
    form_only: bool
    tracks: Sequence[TrackRecord]
    waves: Mapping[int, int]
    progress: OnProgress
    failed: list[str] = field(default_factory=list)

    def few(self, waiting: Mapping[str, LinkedEntry]) -> bool:
        """Whether to search for each entry is quicker, or no great work and so the surer."""
        first = min((state.wave for state in waiting.values()), default=0)
        windows = sum(window_count(t.frames) for t in self.tracks if self.waves[t.id] > first)
        return len(waiting) * _SEARCH_WINDOWS <= windows or len(waiting) * windows <= _FEW_WINDOWS

    def _query(self, key: str) -> Query | None:
        entry = self.dictionary.searchable[key]
        try:
            return self.dictionary.query_of(entry)
        except BadFileError as error:
            self.failed.append(key)
            log.warning("skipping %s: %s", entry.gloss, error)
            return None

    def search(self, waiting: Mapping[str, LinkedEntry], exhaustive: bool) -> Iterator[Done]:
        store, last = self.knowledge.store, max(self.waves.values())
        for state in counted("linking entries", list(waiting.values()), self.progress):
            if query := self._query(state.gloss):
                query = query if self.form_only else self.knowledge.inform(query)
                new = {t.id: t for t in self.tracks if self.waves[t.id] > state.wave}
                curves = curves_for(store.features, self.ranker, query, new)
                matches = find(store, curves, None, state.min_score, exhaustive)
                yield dict([_done(state, last, curves.best, matches)])

    def scan(self, waiting: Mapping[str, LinkedEntry]) -> Iterator[Done]:
        """Entries that are done take part too, so that the order of adding changes nothing."""
        keys = counted("reading entries", list(self.dictionary.searchable), self.progress)
        read = [(key, query) for key in keys if (query := self._query(key))]
        if not self.form_only:
            read = [(key, self.knowledge.inform(query)) for key, query in read]
        if not (states := {key: waiting[key] for key, _ in read if key in waiting}):
            return
        contexts = [q.context or self.knowledge.bare_context(q) for _, q in read]
        first, features = min(s.wave for s in states.values()), self.knowledge.store.features
        least = self.ranker.from_score(min(state.min_score for state in states.values()))
        waves: dict[int, dict[int, TrackRecord]] = defaultdict(dict)
        for track in self.tracks:
            if self.waves[track.id] > first:
                waves[self.waves[track.id]][track.id] = track
        seconds = {wave: sum(t.frames for t in own.values()) / FPS for wave, own in waves.items()}
        finished, total = 0.0, sum(seconds.values())
        for wave, tracks in sorted(waves.items()):
            chosen, beaten = contenders(features, list(tracks.values()), contexts, least)
            done: Done = {}
            for number, (key, query) in enumerate(read):
                share = seconds[wave] * number / len(read)
                self.progress(Progress("linking", finished + share, total, seconds=True))
                if key in states and (state := states[key]).wave < wave:
                    curves = curves_for(features, self.ranker, query, tracks)
                    curves.add(chosen[number], None, state.min_score)
                    matches = curves.matches(state.min_score)
                    best = max(curves.best, float(self.ranker.to_score(np.array(beaten[number]))))
                    states[key], links = _done(state, wave, best, matches)
                    done[states[key]] = links
            finished += seconds[wave]
            yield done


def _done(
    state: LinkedEntry, wave: int, best: float, matches: Sequence[Match]
) -> tuple[LinkedEntry, list[LinkRecord]]:
    links = [LinkRecord(state.gloss, m.track.id, *m.span, m.score) for m in matches]
    return replace(state, wave=wave, best=max(state.best, float(best))), links


def _fingerprint(
    entry: DictionaryEntry, knowledge: Knowledge, form_only: bool, exhaustive: bool
) -> str:
    examples = sorted((e.hash, e.first_frame, e.frames, e.tracker, e.box) for e in entry.examples)
    known = knowledge.stamp(entry.glosses, entry.words)
    return digest(examples, performances.VERSION, known, form_only, exhaustive)


def _resume(table: LinkTable, wanted: dict[str, LinkedEntry]) -> list[LinkedEntry]:
    """Where each entry stands, once links that no longer hold are forgotten."""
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
