"""What a search may know in an evaluation: anything but the answers."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from signlookup.annotations.tokens import Token
from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary, DictionaryEntry
from signlookup.evaluation.probes import Probe
from signlookup.evaluation.regions import Regions
from signlookup.knowledge import Knowledge
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence, Timeline, same_person
from signlookup.progress import OnProgress, silent
from signlookup.spans import shared
from signlookup.spotting.queries import Query

_TOUCHING = 0.02


def informer(
    corpus: Corpus, tokens: Sequence[Token], regions: Regions, progress: OnProgress = silent
) -> Callable[[Probe, Query], Query]:
    """Gives a query the text, and the glosses and verdicts that lie outside the scored regions.

    One that lies in them is hidden, whichever camera or copy of the video it is on.
    """
    tracks = {token.track.id: token.track for token in tokens}
    scored = Timeline(
        (Occurrence(tracks[track_id], *span), None)
        for track_id, spans in regions.items()
        if track_id in tracks
        for span in spans
    )
    copies = corpus.store.snapshot().by_hash

    def hidden(at: Occurrence) -> bool:
        twins = (t for t in copies[at.track.video.hash] if t.number == at.track.number)
        return any(
            same_person(region.track, twin.track) and shared(region.moment, twin.moment) > _TOUCHING
            for twin in (Occurrence(track, *at.span) for track in twins)
            for region, _ in scored.near(twin)
        )

    knowledge, entries = (
        Knowledge(corpus.store, corpus.knowledge(), hidden),
        Dictionary(corpus).entries,
    )
    if not knowledge.empty:
        knowledge.learn(progress)

    def inform(probe: Probe, query: Query) -> Query:
        entry = entries.get(gloss_key(probe.gloss)) or DictionaryEntry(probe.gloss, ())
        return knowledge.inform(replace(query, glosses=entry.glosses, words=entry.words))

    return inform
