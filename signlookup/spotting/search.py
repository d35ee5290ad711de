"""Searching an index: FAISS proposes windows, a ranker scores them, and peaks are matches."""

from collections.abc import Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from signlookup.errors import SignlookupError
from signlookup.occurrences import Match, Timeline
from signlookup.spotting.peaks import SILENT, Spot
from signlookup.spotting.queries import Query
from signlookup.spotting.retrieve import Window, nearest_windows
from signlookup.spotting.windows import STRIDE, window, window_count
from signlookup.timeline import to_seconds
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup.spotting.rank import Ranker
    from signlookup_index import Store

DEPTH = 160
"""The fewest windows that are scored before a list is trusted."""

_GROWTH = 3


def search(
    store: "Store",
    ranker: "Ranker",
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
    records = {record.id: record for record in tracks}
    restricted = records.keys() != store.snapshot().tracks.keys()
    total = sum(window_count(record.frames) for record in records.values())
    curves = _Curves(store, ranker, query, records)
    depth = total if exhaustive or (top is None and min_score is None) else DEPTH + 2 * (top or 0)
    while True:
        # Choosing among so few would save little.
        if everything := 2 * depth >= total:
            places = [(r.id, n) for r in records.values() for n in range(window_count(r.frames))]
        else:
            places = nearest_windows(store, query, depth, list(records) if restricted else None)
        scores = curves.add([place for place in places if place[0] in records], top, min_score)
        found = _one_per_occurrence(curves.matches(min_score or 0.0))[:top]
        if everything or len(found) == top:
            break
        # The list is complete once the least promising candidates bring nothing more.
        if min_score is not None and not (scores[len(scores) * 2 // 3 :] >= min_score).any():
            break
        depth *= _GROWTH
    return found


def tracks_to_search(
    store: "Store", within: str | None = None, where: Mapping[str, str] | None = None
) -> list[TrackRecord]:
    """An empty choice is an error, since an empty list would say that the sign is absent."""
    if tracks := store.tracks(within, where):
        return tracks
    if not store.tracks():
        raise SignlookupError(f"{store.path} holds no signing; run `signlookup index` first")
    asked = [f"matches {within}"] if within is not None else []
    asked += [f"has {field}={value}" for field, value in (where or {}).items()]
    raise SignlookupError(f"no indexed video with a signer {' and '.join(asked)}")


class _Curves:
    """The windows scored so far for one query."""

    def __init__(
        self, store: "Store", ranker: "Ranker", query: Query, records: Mapping[int, TrackRecord]
    ) -> None:
        self.store, self.ranker, self.query, self.records = store, ranker, query, records
        self.scored: dict[Window, np.ndarray] = {}

    def add(self, places: list[Window], top: int | None, min_score: float | None) -> np.ndarray:
        """Score these windows, and those into which a peak runs on. Returns the best of each."""
        self._score(places)
        best = np.array([self.scored[place].max() for place in places])
        needed = max(min_score or 0, np.sort(best)[-top] if top and top <= len(best) else 0)
        self._score([beside for place in places for beside in self._unfinished(place, needed)])
        return best

    def _unfinished(self, place: Window, needed: float) -> Iterator[Window]:
        (track, number), curve = place, self.scored[place]
        floor = max(curve.max(), needed, 1e-9) * self.ranker.extent
        if number > 0 and curve[0] >= floor:
            yield track, number - 1
        if curve[-1] >= floor and number + 1 < window_count(self.records[track].frames):
            yield track, number + 1

    def _score(self, places: list[Window]) -> None:
        new = sorted(set(places) - self.scored.keys())
        curves = self.ranker.score_windows(self.query, self._windows(new))
        self.scored.update(zip(new, curves, strict=True))

    def _windows(self, places: list[Window]) -> Iterator[np.ndarray]:
        for track, group in groupby(places, key=lambda place: place[0]):
            features = self.store.features(track)
            yield from (window(features, number) for _, number in group)

    def matches(self, min_score: float) -> list[Match]:
        found: list[Match] = []
        places = enumerate(sorted(self.scored))
        for (track, _), group in groupby(places, key=lambda at: (at[1][0], at[1][1] - at[0])):
            run = [place for _, place in group]
            curve = np.concatenate([self.scored[place] for place in run])
            if curve.max(initial=SILENT) < min_score:
                continue
            first = run[0][1] * STRIDE
            found += [
                to_match(self.records[track], first, spot, self.query.name)
                for spot in self.ranker.spots(curve)
                if spot.score >= min_score
            ]
        return sorted(found, key=best_first)


def best_first(match: Match) -> tuple[float, str, str, int, float]:
    return -match.score, match.query, str(match.track.video.path), match.track.number, match.start


def _one_per_occurrence(matches: list[Match]) -> list[Match]:
    """Drop a match that another camera of the recording has already given."""
    seen: Timeline[Match] = Timeline()
    kept = []
    for match in matches:
        if not seen.same(match):
            seen.add(match, match)
            kept.append(match)
    return kept


def to_match(track: TrackRecord, first_row: int, spot: Spot, query: str) -> Match:
    """Rounded, since a score's last digits depend on what else was in its batch."""
    start, end = (to_seconds(track.first_frame + first_row + row) for row in (spot.start, spot.end))
    return Match(track, start, end, query, float(f"{spot.score:.4g}"))
