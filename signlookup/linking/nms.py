"""This module does non-maximum suppression: it decides which entry gets a contested stretch.

This is done when links are read, so that the order in which videos and entries came in makes no
difference, and a rejected winner gives way to the runner-up.
"""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace

from signlookup.annotations.tokens import Resolution
from signlookup.annotations.verdicts import VerdictLookup
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match, Timeline, best_first, same_person
from signlookup.core.spans import Span, same_stretch, shifted
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.scope import Where, select


def winning_links(
    index: OpenIndex,
    min_score: float = 0.0,
    *,
    unglossed: bool = False,
    within: str | None = None,
    where: Where | None = None,
) -> list[Hit]:
    """List the links that survive suppression, by gloss and then score.

    Accepted hits score 1, and rejected ones are left out.
    """
    store, entries, priors = index.store, Dictionary(index).searchable, index.priors()
    scope = select(store, within, where) if within is not None or where else None
    won: list[Match] = []
    for recording, tracks in store.snapshot().recordings.items():
        has_verdicts = priors.table.verdicts_in(recording)
        resolved = priors.table.in_recording(recording) if has_verdicts else Resolution()
        tokens = [token for token in resolved.tokens if token.verdicts and token.key in entries]
        accepted = [Match(t.track, *t.span, entries[t.key].gloss, 1.0) for t in tokens]
        judged = VerdictLookup(
            [*resolved.rejections, *(v for token in tokens for v in token.verdicts)]
        )
        proposed = (
            Match(store.track(link.track_id), link.start, link.end, entry.gloss, link.score)
            for link in store.links.on_tracks((track.id for track in tracks), min_score)
            if (entry := entries.get(link.gloss))
        )
        won += winners(split_by_verdict(proposed, judged)[1], accepted)
    if scope:
        won = [seen for match in won if (seen := scope.seen(match))]
    found = defaultdict(list)
    for match in sorted(won, key=best_first):
        if not (unglossed and priors.imported.is_glossed(match)):
            found[normalize_name(match.query)].append(match)
    return [
        hit
        for key, matches in sorted(found.items())
        for hit in priors.hits(matches, priors.mentions(entries[key].words))
    ]


def split_by_verdict(
    proposed: Iterable[Match], judged: VerdictLookup
) -> tuple[list[Match], list[Match]]:
    """Split matches into those that have a verdict and those that have none."""
    answered: list[Match] = []
    unjudged: list[Match] = []
    for match in proposed:
        (answered if judged.about(match.query, match) else unjudged).append(match)
    return answered, unjudged


def winners(proposed: Iterable[Match], accepted: Iterable[Match] = ()) -> Iterator[Match]:
    """Give all accepted matches, and then the proposed ones that survive suppression.

    A proposal is cut to what better matches leave of it, and survives if that is at least half.
    """
    taken: Timeline[tuple[Match, Span]] = Timeline()
    for match in accepted:
        taken.add(match, (match, match.moment))
        yield match
    for match in sorted(proposed, key=best_first):
        if kept := _remainder(match, (better for _, better in taken.near(match))):
            taken.add(kept, (kept, kept.moment))
            yield kept


def _remainder(match: Match, better: Iterable[tuple[Match, Span]]) -> Match | None:
    """Cut a match to what `better` ones leave, each of which is given with its `moment`."""
    start, end = moment = match.moment
    for other, (first, last) in better:
        if last <= start or end <= first or end <= start:
            continue
        if not same_person(match.track, other.track, same_sign=match.query == other.query):
            continue
        if same_stretch(moment, (first, last)):
            return None
        start, end = (last, end) if first <= start else (start, first)
    if end - start < (match.end - match.start) / 2:
        return None
    start, end = shifted((start, end), match.track.video.offset)
    return replace(match, start=start, end=end)
