"""Searching for several signs, one straight after the other."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Match
from signlookup.core.spans import same_stretch, to_frame
from signlookup.spotting.curves import best_first, one_per_occurrence
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.rerank import curves_for
from signlookup.spotting.search import find
from signlookup.spotting.windows import STRIDE, Window, window_count
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

GAP = 0.6
"""The most seconds between two signs of a sequence."""
_SIGN = 1.0
_LEADS = 3
"""Hits of each sign that are followed up, for each sequence that is wanted."""
_FAINTEST = 0.001


@dataclass(frozen=True, eq=False)
class SequenceQuery(Query):
    """It has no examples but those of its `signs`."""

    signs: tuple[Query, ...] = ()


def search_sequence(
    store: "Store",
    ranker: Ranker,
    query: SequenceQuery,
    tracks: Sequence[TrackRecord],
    with_priors: Callable[[Query], Query] | None = None,
    *,
    top: int | None = 20,
    min_score: float | None = None,
    exhaustive: bool = False,
) -> list[Match]:
    """Like `search`. A match scores the geometric mean of its signs' scores.

    The best hits of two common signs are seldom neighbours, so each sign is also sought beside the
    hits of the others.
    """
    if top is not None and top < 1:
        raise SignlookupError(f"top must be at least 1, not {top}")
    records = {track.id: track for track in tracks}
    signs = [replace(s, words=s.words + query.words, unwanted=query.unwanted) for s in query.signs]
    curves = [
        curves_for(store.features, ranker, with_priors(s) if with_priors else s, records)
        for s in signs
    ]
    reach, places = GAP + _SIGN, set[Window]()
    for before, own in enumerate(curves):
        after = len(signs) - 1 - before
        for lead in find(store, own, top and _LEADS * top, min_score, exhaustive):
            places.update(_windows(lead, before * reach, after * reach))
    if not places:
        return []
    for own in curves:
        own.add(sorted(places), None, _FAINTEST)
    found = chains([own.matches(_FAINTEST) for own in curves], query.name)
    return one_per_occurrence([match for match in found if match.score >= (min_score or 0)])[:top]


def _windows(at: Match, before: float, after: float) -> Iterator[Window]:
    times = at.start - before, at.end + after
    first, last = ((to_frame(time) - at.track.first_frame) // STRIDE for time in times)
    for number in range(max(first, 0), min(last + 1, window_count(at.track.frames))):
        yield at.track.id, number


def chains(signs: Sequence[Sequence[Match]], name: str) -> list[Match]:
    """Best first: for each match of the last sign, the best way to it through the others."""
    ways = [(match, match.start, match.score) for match in signs[0]]
    for matches in signs[1:]:
        on_track = defaultdict(list)
        for way in sorted(ways, key=lambda way: way[0].end):
            on_track[way[0].track.id].append(way)
        ways = []
        for match in matches:
            own = on_track[match.track.id]
            times = match.start - GAP, match.end
            first, end = (bisect_left(own, time, key=lambda way: way[0].end) for time in times)
            leading = [
                (score, start)
                for last, start, score in own[first:end]
                if last.start < match.start and not same_stretch(last.span, match.span)
            ]
            if leading:
                score, start = max(leading)
                ways.append((match, start, score * match.score))
    found = (
        Match(last.track, start, last.end, name, float(f"{math.pow(score, 1 / len(signs)):.4g}"))
        for last, start, score in ways
    )
    return sorted(found, key=best_first)
