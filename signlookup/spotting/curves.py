"""This module chooses the windows to score for a query, and finds the matches in their scores."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from signlookup.core.occurrences import Match, Timeline
from signlookup.core.spans import shared, to_seconds
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import SILENT, Ranker, Spot
from signlookup.spotting.windows import STRIDE, Window, window, window_count
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store


_NEIGHBOURS_PER_WINDOW = 3


def query_vectors(query: Query) -> np.ndarray:
    """(N, dim) unit vectors: the middle and both halves of each example, plain and mirrored."""
    vectors = []
    for example in query.examples:
        frames = example.frames.shape[1]
        for start, end in ((0.1, 0.9), (0.0, 0.5), (0.5, 1.0)):
            first = int(start * frames)
            vectors.append(example.frames[:, first : max(round(end * frames), first + 1)].mean(1))
    stacked = np.concatenate(vectors).astype(np.float32)
    return np.asarray(stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-6))


def nearest_windows(
    store: "Store", query: Query, count: int, track_ids: Sequence[int] | None = None
) -> list[Window]:
    """Up to `count` windows, the most promising first."""
    candidates = store.candidates(query_vectors(query), count * _NEIGHBOURS_PER_WINDOW, track_ids)
    return list(dict.fromkeys((c.track_id, c.row // STRIDE) for c in candidates))[:count]


Features = Callable[[int], np.ndarray]
"""A track's (frames, dim) features by its id, such as `corpus.store.features`."""


def read_windows(features: Features, places: Iterable[Window]) -> Iterator[np.ndarray]:
    for track, group in groupby(places, key=lambda place: place[0]):
        rows = features(track)
        yield from (window(rows, number) for _, number in group)


class Curves:
    """By form alone. `best` is the highest score that `matches` has met."""

    choosy = False
    """Whether `candidates` is a surer guide than the nearest windows are."""

    def __init__(
        self, features: Features, ranker: Ranker, query: Query, records: Mapping[int, TrackRecord]
    ) -> None:
        self.features, self.ranker, self.query, self.records = features, ranker, query, records
        self.scored: dict[Window, np.ndarray] = {}
        self.best = 0.0

    def candidates(self, nearest: list[Window], depth: int) -> list[Window]:
        """Which to score, the most promising first, given those most like the query."""
        return nearest

    def score(self, places: Iterable[Window]) -> None:
        new = sorted(set(places) - self.scored.keys())
        curves = self.ranker.score_windows(self.query, read_windows(self.features, new))
        self.scored.update(zip(new, curves, strict=True))

    def add(self, places: list[Window], top: int | None, min_score: float | None) -> np.ndarray:
        """Score these windows, and those into which a peak runs on. Returns the best of each."""
        self.score(places)
        best = np.array([self.scored[place].max() for place in places])
        needed = needed_score(best, None if self.query.unwanted else top, min_score)
        self.score([beside for place in places for beside in self.unfinished(place, needed)])
        return best

    def unfinished(self, place: Window, needed: float) -> Iterator[Window]:
        (track, number), curve = place, self.scored[place]
        floor = max(curve.max(), needed, 1e-9) * self.ranker.extent
        if number > 0 and curve[0] >= floor:
            yield track, number - 1
        if curve[-1] >= floor and number + 1 < window_count(self.records[track].frames):
            yield track, number + 1

    def spots(self, min_score: float) -> Iterator[tuple[TrackRecord, Spot]]:
        places = enumerate(sorted(self.scored))
        for (track, _), group in groupby(places, key=lambda at: (at[1][0], at[1][1] - at[0])):
            run = [place for _, place in group]
            curve, first = np.concatenate([self.scored[p] for p in run]), run[0][1] * STRIDE
            for spot in self.ranker.spots(curve) if curve.max(initial=SILENT) >= min_score else ():
                if spot.score >= min_score:
                    yield (
                        self.records[track],
                        Spot(first + spot.start, first + spot.end, spot.score),
                    )

    def matches(self, min_score: float, top: int | None = None) -> list[Match]:
        """Best first, and at least the best `top`. Two cameras may each give an occurrence."""
        found = [to_match(*found, self.query.name) for found in self.spots(min_score)]
        unwanted = self.query.unwanted
        found = [match for match in found if not (unwanted and unwanted(match))]
        self.best = max((match.score for match in found), default=0.0)
        return sorted(found, key=best_first)


def needed_score(best: np.ndarray, top: int | None, min_score: float | None) -> float:
    """What a window must reach to matter, given the `best` of each."""
    return float(max(min_score or 0, np.sort(best)[-top] if top and top <= len(best) else 0))


def to_match(track: TrackRecord, spot: Spot, query: str) -> Match:
    """Rounded, since a score's last digits depend on what else was in its batch."""
    start, end = (to_seconds(track.first_frame + row) for row in (spot.start, spot.end))
    return Match(track, start, end, query, float(f"{spot.score:.4g}"))


def best_first(match: Match) -> tuple[float, str, str, int, float]:
    return -match.score, match.query, str(match.track.video.path), match.track.number, match.start


def one_per_occurrence(matches: Sequence[Match]) -> list[Match]:
    """Drop a match that another camera of the recording has already given."""
    seen: Timeline[Match] = Timeline()
    kept = []
    for match in matches:
        if not seen.same(match):
            seen.add(match, match)
            kept.append(match)
    return kept


def apart(matches: Sequence[Match]) -> list[Match]:
    """Of matches in order of merit, those that overlap no better one on their track."""
    seen: Timeline[None] = Timeline()
    kept = []
    for match in matches:
        near = (other for other, _ in seen.near(match) if other.track.id == match.track.id)
        if not any(shared(other.span, match.span) for other in near):
            seen.add(match, None)
            kept.append(match)
    return kept
