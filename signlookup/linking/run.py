"""Looking for each entry in the tracks in which it has not been looked for yet."""

import hashlib
import json
import logging
import time
from dataclasses import dataclass, field, replace

from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary, DictionaryEntry
from signlookup.errors import BadFileError, SignlookupError
from signlookup.progress import OnProgress, counted, silent
from signlookup.spotting.rank import Ranker
from signlookup.spotting.search import search, tracks_to_search
from signlookup_index.links import LinkedEntry, LinkRecord, LinkTable

log = logging.getLogger(__name__)

_SAVE_SECONDS = 5.0


@dataclass(frozen=True)
class Linked:
    """`searched` counts the entries that had work left. `failed` could not be read."""

    model: str
    min_score: float
    searched: int
    failed: list[str] = field(default_factory=list)


def link(
    corpus: Corpus,
    *,
    min_score: float | None = None,
    ranker: Ranker | None = None,
    exhaustive: bool = False,
    progress: OnProgress = silent,
) -> Linked:
    """Brings the stored links up to date.

    An entry is done afresh when its examples or the model changed, or `min_score` went down.
    """
    with corpus.store.writing():
        dictionary, table = Dictionary(corpus), corpus.store.links
        if not dictionary.entries:
            raise SignlookupError("the dictionary is empty: `signlookup dictionary add` fills it")
        corpus.reencode(progress)
        tracks, ranker = tracks_to_search(corpus.store), ranker or corpus.ranker()
        floor = ranker.threshold if min_score is None else min_score
        if floor <= 0:
            raise SignlookupError("the lowest score of a link must be above 0")
        assert corpus.store.encoding
        model = f"{ranker.model} on {corpus.extractor.spec.name} {corpus.store.encoding.key[:12]}"
        wanted = {
            key: LinkedEntry(key, _fingerprint(entry, exhaustive), model, floor)
            for key, entry in dictionary.entries.items()
        }
        states = _resume(table, wanted)
        waves = table.waves(track.id for track in tracks)
        last = max(waves.values())
        waiting = [state for state in states if state.wave < last]
        batch: dict[LinkedEntry, list[LinkRecord]] = {}
        failed, saved = [], time.monotonic()
        try:
            for state in counted("linking entries", waiting, progress):
                try:
                    query = dictionary.query(state.gloss)
                except BadFileError as error:
                    failed.append(dictionary.entries[state.gloss].gloss)
                    log.warning("skipping %s: %s", failed[-1], error)
                    continue
                new = [track for track in tracks if waves[track.id] > state.wave]
                matches = search(
                    corpus.store, ranker, query, new,
                    top=None, min_score=state.min_score, exhaustive=exhaustive,
                )  # fmt: skip
                batch[replace(state, wave=last)] = [
                    LinkRecord(state.gloss, match.track.id, *match.span, match.score)
                    for match in matches
                ]
                if time.monotonic() - saved > _SAVE_SECONDS:
                    full, batch, saved = batch, {}, time.monotonic()
                    table.add(full)
        finally:
            table.add(batch)
    return Linked(model, floor, len(waiting) - len(failed), failed)


def _fingerprint(entry: DictionaryEntry, exhaustive: bool) -> str:
    examples = sorted((e.hash, e.first_frame, e.frames, e.tracker, e.box) for e in entry.examples)
    return hashlib.sha256(json.dumps([examples, exhaustive]).encode()).hexdigest()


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
