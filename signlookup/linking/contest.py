"""Which entry gets a stretch of signing that several claim.

This is settled when links are read, so that the order in which videos and entries came in makes no
difference, and a rejected winner gives way to the runner-up.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from signlookup.annotations.verdicts import Judged, Verdicts
from signlookup.corpus import Corpus
from signlookup.dictionary import Dictionary
from signlookup.hits import Hit
from signlookup.names import gloss_key
from signlookup.occurrences import Match, Timeline, same_person
from signlookup.scope import Where, select
from signlookup.spans import same_stretch, shared, shifted
from signlookup.spotting.curves import best_first


def links(
    corpus: Corpus,
    min_score: float = 0.0,
    *,
    unglossed: bool = False,
    within: str | None = None,
    where: Where | None = None,
) -> list[Hit]:
    """The winners, by gloss and then score. Accepted hits score 1 and rejected ones are out."""
    store, entries, knowledge = corpus.store, Dictionary(corpus).searchable, corpus.knowledge()
    verdicts = [v for v in Verdicts(store).agreed() if v.placed and gloss_key(v.gloss) in entries]
    judged, recordings = Judged(verdicts), defaultdict(list)
    accepted: dict[str, list[Match]] = defaultdict(list)
    for v in verdicts:
        if v.accepted:
            match = Match(v.track, *v.span, entries[gloss_key(v.gloss)].gloss, 1.0)
            accepted[gloss_key(v.track.video.recording)].append(match)
    scope = select(store, within, where) if within is not None or where else None
    for track in store.tracks():
        recordings[gloss_key(track.video.recording)].append(track.id)
    won: list[Match] = []
    for recording, tracks in recordings.items():
        proposed = (
            Match(store.track(link.track_id), link.start, link.end, entry.gloss, link.score)
            for link in store.links.on_tracks(tracks, min_score)
            if (entry := entries.get(link.gloss))
        )
        unjudged = [match for match in proposed if not judged.about(match.query, match)]
        won += winners(unjudged, accepted[recording])
    if scope:
        won = [seen for match in won if (seen := scope.seen(match))]
    found = defaultdict(list)
    for match in sorted(won, key=best_first):
        if not (unglossed and knowledge.glossed(match)):
            found[gloss_key(match.query)].append(match)
    return [
        hit
        for key, matches in sorted(found.items())
        for hit in knowledge.hits(matches, knowledge.mentions(entries[key].words))
    ]


def winners(proposed: Iterable[Match], accepted: Iterable[Match] = ()) -> Iterator[Match]:
    """All the accepted, and the proposed that keep half of their stretch, cut to what they keep."""
    taken: Timeline[Match] = Timeline()
    for match in accepted:
        taken.add(match, match)
        yield match
    for match in sorted(proposed, key=best_first):
        if kept := _remainder(match, (better for _, better in taken.near(match))):
            taken.add(kept, kept)
            yield kept


def _remainder(match: Match, better: Iterable[Match]) -> Match | None:
    start, end = match.moment
    for other in better:
        rivals = same_person(match.track, other.track, same_sign=match.query == other.query)
        if not (rivals and shared((start, end), other.moment)):
            continue
        if same_stretch(match.moment, other.moment):
            return None
        first, last = other.moment
        start, end = (last, end) if first <= start else (start, first)
    if end - start < (match.end - match.start) / 2:
        return None
    start, end = shifted((start, end), match.track.video.offset)
    return replace(match, start=start, end=end)
