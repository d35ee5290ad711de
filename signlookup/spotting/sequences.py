"""This module searches for several signs in a row."""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from signlookup.core.occurrences import Match, best_first, one_per_occurrence
from signlookup.core.spans import same_stretch, to_frame
from signlookup.spotting.pipeline import RankingPipeline
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import rounded
from signlookup.spotting.windows import STRIDE, Window, window_count
from signlookup_index import Store

_MAX_GAP = 0.6
"""Two signs of a sequence are at most this many seconds apart."""
_SIGN_SECONDS = 1.0
_LEADS = 3
"""This many hits of each sign are followed up, for each sequence that is wanted."""
_MIN_SIGN_SCORE = 0.001


@dataclass(frozen=True, eq=False)
class SequenceQuery(Query):
    """A sequence query asks for several `signs` in a row. It has no examples of its own."""

    signs: tuple[Query, ...] = ()


def search_sequence(
    store: Store,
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
    reach, windows = _MAX_GAP + _SIGN_SECONDS, set[Window]()
    for before, sign in enumerate(signs):
        after = len(signs) - 1 - before
        for lead in sign.run(store.candidates, top and _LEADS * top, min_score, exhaustive):
            windows.update(_windows_around(lead, before * reach, after * reach))
    if not windows:
        return []
    for sign in signs:
        sign.add(sorted(windows), None, _MIN_SIGN_SCORE)
    found = _chains([sign.matches(_MIN_SIGN_SCORE) for sign in signs], name)
    return one_per_occurrence([match for match in found if match.score >= (min_score or 0)])[:top]


def _windows_around(at: Match, before: float, after: float) -> Iterator[Window]:
    """Give the windows from `before` seconds before a match to `after` seconds after it."""
    times = at.start - before, at.end + after
    first, last = ((to_frame(time) - at.track.first_frame) // STRIDE for time in times)
    for number in range(max(first, 0), min(last + 1, window_count(at.track.frames))):
        yield at.track.id, number


def _chains(signs: Sequence[Sequence[Match]], name: str) -> list[Match]:
    """Chain the matches of consecutive signs into matches of the sequence, best first.

    Each match of the last sign keeps only the best path that leads to it.
    """
    paths = [(match, match.start, match.score) for match in signs[0]]
    for matches in signs[1:]:
        on_track = defaultdict(list)
        for path in sorted(paths, key=lambda path: path[0].end):
            on_track[path[0].track.id].append(path)
        paths = []
        for match in matches:
            earlier = on_track[match.track.id]
            times = match.start - _MAX_GAP, match.end
            first, end = (bisect_left(earlier, t, key=lambda path: path[0].end) for t in times)
            leading = [
                (score, start)
                for last, start, score in earlier[first:end]
                if last.start < match.start and not same_stretch(last.span, match.span)
            ]
            if leading:
                score, start = max(leading)
                paths.append((match, start, score * match.score))
    found = (
        Match(last.track, start, last.end, name, rounded(math.pow(score, 1 / len(signs))))
        for last, start, score in paths
    )
    return sorted(found, key=best_first)
