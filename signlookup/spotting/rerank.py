"""Scored windows for a query that comes with what the corpus knows."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice

import numpy as np

from signlookup.core.occurrences import Match
from signlookup.spotting.context import Context
from signlookup.spotting.curves import (
    Curves,
    Features,
    apart,
    best_first,
    needed_score,
    one_per_occurrence,
    query_vectors,
    read_windows,
    to_match,
)
from signlookup.spotting.pooling import CENTRES, LENGTHS, OWN, STEP, peaks
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker, Spot
from signlookup.spotting.windows import MARGIN, STRIDE, Window, as_floats
from signlookup_index.records import TrackRecord

_BATCH = 64
_GLANCED, _POOLED, _RANKED = 8, 1, 0.6
"""Windows, as multiples of a search's depth: of those under text, how many are glanced at and how
many of these pooled; and of all that are pooled, how many the ranker gets."""
_ROWS = CENTRES[OWN] - MARGIN


def curves_for(
    features: Features, ranker: Ranker, query: Query, records: Mapping[int, TrackRecord]
) -> Curves:
    return (RerankedCurves if query.context else Curves)(features, ranker, query, records)


class RerankedCurves(Curves):
    """`best` leaves rivals out of account."""

    def __init__(
        self, features: Features, ranker: Ranker, query: Query, records: Mapping[int, TrackRecord]
    ) -> None:
        super().__init__(features, ranker, query, records)
        assert query.context
        self.context: Context = query.context
        self.choosy = self.context.by_tokens
        # For each of a window's centres: the likeness, the best length, and whether it is a peak.
        self._pooled: dict[Window, tuple[np.ndarray, np.ndarray, np.ndarray]] = {}

    def _stretches(self, places: Sequence[Window]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        windows = read_windows(self.features, places)
        while batch := list(islice(windows, _BATCH)):
            floats = as_floats(batch)
            yield floats, self.context.space.stretches(floats, self.context.weights.length)

    def _pool(self, places: Iterable[Window]) -> None:
        new = sorted(set(places) - self._pooled.keys())
        found: list[tuple[np.ndarray, np.ndarray, np.ndarray]] = []
        for windows, stretches in self._stretches(new):
            by_length = self.context.signs.by_length(stretches).max(-1)
            likeness = np.where(windows[:, CENTRES].any(-1), by_length.max(-1), -1)
            is_peak = peaks(likeness) & (likeness[:, OWN] > -1)
            found += zip(likeness[:, OWN], by_length.argmax(-1)[:, OWN], is_peak, strict=True)
        self._pooled.update(zip(new, found, strict=True))

    def _text(self, track_ids: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """For (N, ...) rows, each in its track. Rows of one track should lie together."""
        text, first = np.zeros(rows.shape), 0
        for track, group in groupby(track_ids) if self.context.mentions else ():
            own = slice(first, first := first + len(list(group)))
            found = self.context.text(self.records[track], rows[own].ravel())
            text[own] = found.reshape(rows[own].shape)
        return text

    def _promise(self, places: Sequence[Window], *, ranked: bool) -> np.ndarray:
        """The best log-odds in each window, rivals aside."""
        ordered = sorted(places)
        self._pool(ordered)
        likeness = np.array([self._pooled[place][0] for place in ordered]).reshape(-1, len(_ROWS))
        rows = np.array([number * STRIDE + _ROWS for _, number in ordered]).reshape(likeness.shape)
        form = None
        if ranked:
            curves = np.array([self.scored[place] for place in ordered]).reshape(-1, STRIDE)
            form = self.ranker.log_odds(curves[:, _ROWS])
        best = self.context.alone(likeness, form, self._text([t for t, _ in ordered], rows)).max(1)
        promise = dict(zip(ordered, best.tolist(), strict=True))
        return np.array([promise[place] for place in places])

    def _glance(self, places: Sequence[Window]) -> np.ndarray:
        """For windows in order: the best cosine of a quarter of each with the query."""
        vectors, glances = query_vectors(self.query), []
        for track, group in groupby(places, key=lambda place: place[0]):
            features, firsts = self.features(track), np.array([n * STRIDE for _, n in group])
            rows = features.take(firsts[:, None] + _ROWS, axis=0, mode="clip")
            quarters = as_floats([rows]).reshape(len(rows), 4, -1, rows.shape[-1]).mean(2)
            glances.append((quarters @ vectors.T).max((1, 2)))
        return np.concatenate(glances)

    def candidates(self, nearest: list[Window], depth: int) -> list[Window]:
        mentions = self.context.mentions
        gains = mentions.windows(self.records.values()) if mentions else {}
        under = sorted(list(gains)[-_GLANCED * depth :])
        if len(under) > _POOLED * depth:
            merit = self.context.weights.log_odds(self._glance(under)) + [gains[w] for w in under]
            under = [under[n] for n in np.argsort(-merit, kind="stable")[: _POOLED * depth]]
        places = list(dict.fromkeys(nearest + under))
        order = np.argsort(-self._promise(places, ranked=False), kind="stable")
        return [places[n] for n in order[: round(_RANKED * depth)]]

    def add(self, places: list[Window], top: int | None, min_score: float | None) -> np.ndarray:
        self.score(places)
        best = self.ranker.to_score(self._promise(places, ranked=True))
        if not self.context.by_tokens:
            needed = needed_score(best, top and 2 * top, min_score) * self.ranker.extent
            worthy = (place for place, score in zip(places, best, strict=True) if score >= needed)
            self.score([beside for place in worthy for beside in self.unfinished(place, 0)])
        return best

    def _pooled_peaks(self) -> Iterator[tuple[TrackRecord, Spot, int, float]]:
        """Each with the row of its middle and its likeness. The spot's score is the ranker's."""
        for place in sorted(self.scored):
            track, (likeness, lengths, is_peak) = self.records[place[0]], self._pooled[place]
            for centre in np.flatnonzero(is_peak).tolist():
                half = LENGTHS[lengths[centre]] * self.context.weights.length / 2
                row = place[1] * STRIDE + centre * STEP
                start, end = max(round(row - half), 0), min(round(row + half), track.frames)
                yield (
                    track,
                    Spot(start, end, self.scored[place][centre * STEP]),
                    row,
                    likeness[centre],
                )

    def _ranker_peaks(self) -> Iterator[tuple[TrackRecord, Spot, int, float]]:
        for track, spot in self.spots(0.0):
            number, row = divmod(middle := (spot.start + spot.end) // 2, STRIDE)
            likeness = self._pooled[track.id, number][0][max(row // STEP - 1, 0) : row // STEP + 2]
            yield track, spot, middle, likeness.max()

    def matches(self, min_score: float, top: int | None = None) -> list[Match]:
        self._pool(self.scored)
        found = list(self._pooled_peaks() if self.context.by_tokens else self._ranker_peaks())
        rows = np.array([row for _, _, row, _ in found], int)
        alone = self.context.alone(
            np.array([likeness for *_, likeness in found]),
            self.ranker.log_odds(np.array([spot.score for _, spot, *_ in found])),
            self._text([track.id for track, *_ in found], rows),
        )
        ceilings, unwanted = self.ranker.to_score(alone), self.query.unwanted
        waiting = (
            n
            for n in np.argsort(-alone, kind="stable").tolist()
            if ceilings[n] >= min_score
            and not (unwanted and unwanted(to_match(found[n][0], found[n][1], self.query.name)))
        )
        matches: list[Match] = []
        # Rivals only ever lower a score, so they are worked out for the best until the rest lose.
        while batch := list(islice(waiting, max(2 * (top or 0), 2 * _BATCH))):
            self.best = max(self.best, ceilings[batch[0]])
            places = [(found[n][0].id, int(rows[n])) for n in batch]
            scores = self.ranker.to_score(alone[batch] - self._against(places))
            for n, score in zip(batch, scores.tolist(), strict=True):
                track, spot, *_ = found[n]
                if score >= min_score:
                    matches.append(
                        to_match(track, Spot(spot.start, spot.end, score), self.query.name)
                    )
            if top and self._settled(matches, top, ceilings[batch[-1]]):
                break
        return apart(sorted(matches, key=best_first))

    def _settled(self, matches: Sequence[Match], top: int, ceiling: float) -> bool:
        safe = sorted((match for match in matches if match.score > ceiling), key=best_first)
        return len(one_per_occurrence(apart(safe))) >= top

    def _against(self, places: Sequence[tuple[int, int]]) -> np.ndarray:
        """For tracks' ids and rows."""
        if not (len(self.context.rivals.log_shares) or len(self.context.rejected)):
            return np.zeros(len(places))
        windows = sorted({(track, row // STRIDE) for track, row in places})
        own = np.concatenate([stretches[:, OWN] for _, stretches in self._stretches(windows)])
        numbers = {window: number for number, window in enumerate(windows)}
        at = [(numbers[track, row // STRIDE], row % STRIDE // STEP) for track, row in places]
        return self.context.against(own[tuple(np.array(at).T)])
