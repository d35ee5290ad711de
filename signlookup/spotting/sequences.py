"""Searching for several signs, one straight after the other."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from signlookup.core.occurrences import Match, best_first, one_per_occurrence
from signlookup.core.spans import same_stretch, to_frame
from signlookup.spotting.pipeline import RankingPipeline
from signlookup.spotting.queries import Query
from signlookup.spotting.windows import STRIDE, Window, window_count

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
    signs: Sequence[RankingPipeline],
    name: str,
    top: int | None,
    min_score: float | None,
    exhaustive: bool,
) -> list[Match]:
    """Find the signs one after the other. A match scores the geometric mean of their scores.

    The best hits of two common signs are seldom neighbours, so each sign is also sought beside the
    hits of the others.
    """
    reach, places = GAP + _SIGN, set[Window]()
    for before, sign in enumerate(signs):
        after = len(signs) - 1 - before
        for lead in sign.run(store, top and _LEADS * top, min_score, exhaustive):
            places.update(_windows(lead, before * reach, after * reach))
    if not places:
        return []
    for sign in signs:
        sign.add(sorted(places), None, _FAINTEST)
    found = chains([sign.matches(_FAINTEST) for sign in signs], name)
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
