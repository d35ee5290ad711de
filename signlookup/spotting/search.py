"""Searching an index: FAISS proposes windows, a ranker scores them, and peaks are matches."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Match
from signlookup.spotting.curves import Curves, nearest_windows, one_per_occurrence
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.rerank import curves_for
from signlookup.spotting.scope import Where, select
from signlookup.spotting.windows import window_count
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

DEPTH = 160
"""The fewest windows that are scored before a list is trusted."""

_GROWTH = 3


def search(
    store: "Store",
    ranker: Ranker,
    query: Query,
    tracks: Sequence[TrackRecord],
    *,
    top: int | None = 20,
    min_score: float | None = None,
    exhaustive: bool = False,
) -> list[Match]:
    """The best `top` matches in `tracks` that reach `min_score`; with `top=None`, all that do."""
    if top is not None and top < 1:
        raise SignlookupError(f"top must be at least 1, not {top}")
    curves = curves_for(store.features, ranker, query, {track.id: track for track in tracks})
    return find(store, curves, top, min_score, exhaustive)


def find(
    store: "Store", curves: Curves, top: int | None, min_score: float | None, exhaustive: bool
) -> list[Match]:
    """Scores ever more windows until the list is full, or complete."""
    records = curves.records
    restricted = list(records) if records.keys() != store.snapshot().tracks.keys() else None
    total = sum(window_count(record.frames) for record in records.values())
    depth = total if exhaustive or (top is None and min_score is None) else DEPTH + 2 * (top or 0)
    while True:
        # Choosing among so few would save little.
        if 2 * depth >= total:
            places = [(r.id, n) for r in records.values() for n in range(window_count(r.frames))]
            places = curves.candidates(places, depth) if curves.choosy and depth < total else places
        else:
            nearest = nearest_windows(store, curves.query, depth, restricted)
            places = curves.candidates([place for place in nearest if place[0] in records], depth)
        scores = curves.add(places, top, min_score)
        found = one_per_occurrence(curves.matches(min_score or 0.0, top))[:top]
        if len(places) == total or len(found) == top:
            return found
        # The list is complete once the least promising candidates bring nothing more.
        if min_score is not None and not (scores[len(scores) * 2 // 3 :] >= min_score).any():
            return found
        depth *= _GROWTH


def tracks_to_search(
    store: "Store", within: str | None = None, where: Where | None = None
) -> list[TrackRecord]:
    """Whole tracks, even where `within` has a span. An empty choice is an error."""
    return select(store, within, where).tracks
