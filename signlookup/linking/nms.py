"""This module does non-maximum suppression: it decides which entry gets a contested stretch.

This is done when links are read, so that the order in which videos and entries came in makes no
difference, and a rejected winner gives way to the runner-up.
"""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import groupby
from math import floor

from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Resolution
from signlookup.annotations.verdicts import Verdict
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match, best_first, overlapping, same_person
from signlookup.core.spans import ROUNDING, Span, same_stretch, shifted
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.corpus_priors import to_hit
from signlookup.spotting.scope import Where, select

_Taken = tuple[float, float, Match]
"""This is a winner, after its span in seconds of the recording."""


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
        judged = [*resolved.rejections, *(v for token in tokens for v in token.verdicts)]
        proposed = [
            Match(store.track(link.track_id), link.start, link.end, entry.gloss, link.score)
            for link in store.links.on_tracks((track.id for track in tracks), min_score)
            if (entry := entries.get(link.gloss))
        ]
        won += winners(split_by_verdict(proposed, judged)[1], accepted)
    if scope:
        won = [seen for match in won if (seen := scope.seen(match))]
    won = [match for match in won if not (unglossed and priors.imported.is_glossed(match))]
    keys = [normalize_name(match.query) for match in won]
    order = sorted(range(len(won)), key=lambda n: (keys[n], best_first(won[n])))
    ranks = {n: r for _, own in groupby(order, keys.__getitem__) for r, n in enumerate(own, 1)}
    mentions = {key: priors.mentions(entries[key].words) for key in set(keys)}
    # They are still in order of recording, so each set of annotations is read once.
    table = TokenTable(store, priors.imported.reading_whole_sets())
    hits = [to_hit(table, match, ranks[n], mentions[keys[n]]) for n, match in enumerate(won)]
    return [hits[n] for n in order]


def split_by_verdict(
    proposed: Sequence[Match], verdicts: Sequence[Verdict]
) -> tuple[list[Match], list[Match]]:
    """Split matches into those that have a verdict and those that have none."""
    reaches = [verdict.reach for verdict in verdicts]
    keys = [*(v.key for v in verdicts), *(normalize_name(match.query) for match in proposed)]
    near = overlapping([*reaches, *proposed], keys, ROUNDING) if verdicts else {}
    answered: list[Match] = []
    unjudged: list[Match] = []
    for number, match in enumerate(proposed, len(verdicts)):
        others = near.get(number)
        judged = others and any(verdicts[n].answers(match) for n in others if n < len(verdicts))
        (answered if judged else unjudged).append(match)
    return answered, unjudged


def winners(proposed: Iterable[Match], accepted: Iterable[Match] = ()) -> list[Match]:
    """List all the accepted matches of one recording, and then the proposals that survive.

    A proposal is cut to what better matches leave of it, and survives if that is at least half.
    """
    ranked = sorted(proposed, key=best_first)
    longest = max((match.end - match.start for match in ranked), default=0.0) + ROUNDING
    won, in_way = list[Match](), defaultdict[int, list[_Taken]](list)

    def take(match: Match) -> None:
        """List a winner under each second in which a proposal that overlaps it may start."""
        start, end = match.moment
        for second in range(floor(start - longest), floor(end) + 1):
            in_way[second].append((start, end, match))
        won.append(match)

    for match in accepted:
        take(match)
    for match in ranked:
        moment = shifted((match.start, match.end), -match.track.video.offset)
        if kept := _remainder(match, moment, in_way[floor(moment[0])]):
            take(kept)
    return won


def _remainder(match: Match, moment: Span, better: Iterable[_Taken]) -> Match | None:
    """Cut a match, which is at some `moment`, to what `better` ones leave."""
    (start, end), track = moment, match.track
    for first, last, other in better:
        if last <= start or end <= first or end <= start:
            continue
        if track is not other.track and not same_person(
            track, other.track, same_sign=match.query == other.query
        ):
            continue
        if same_stretch(moment, (first, last)):
            return None
        start, end = (last, end) if first <= start else (start, first)
    if end - start < (match.end - match.start) / 2:
        return None
    return Match(track, *shifted((start, end), track.video.offset), match.query, match.score)
