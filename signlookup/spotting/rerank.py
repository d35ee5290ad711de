"""Reranking weighs the ranker's scores with a gloss's tokens, nearby text and rival glosses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from signlookup.spotting.pooling import CENTRES, LENGTHS, OWN, STEP, peaks
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.retrieve import Features, query_vectors, read_windows
from signlookup.spotting.windows import MARGIN, STRIDE, Window, as_floats
from signlookup_index.records import TrackRecord

_BATCH = 64
_SCREENED, _POOLED, _RANKED = 8, 1, 0.6
"""These are multiples of a search's depth. Of the windows under a word of the query, the first
number are screened and the second are pooled. Of all that are pooled, the ranker gets the third."""
_ROWS = CENTRES[OWN] - MARGIN

Scored = Mapping[Window, np.ndarray]
"""This holds the ranker's score for each of the 32 frames of some windows."""


class Peak(NamedTuple):
    """A peak is a candidate sign in rows `start` to `end` of a track, with the ranker's `score`.

    `likeness` is the cosine of the signing at its `middle` row with the query, if that is known.
    """

    track: TrackRecord
    start: int
    end: int
    middle: int
    score: float
    likeness: float | None = None


class _Pooled(NamedTuple):
    """For each centre in a window, this holds how like the query the signing around it is."""

    likeness: np.ndarray
    best_length: np.ndarray
    is_peak: np.ndarray


class Reranker:
    """This applies the context of one query to windows and peaks of some `tracks`, given by id."""

    def __init__(
        self, features: Features, ranker: Ranker, query: Query, tracks: Mapping[int, TrackRecord]
    ) -> None:
        assert query.context
        self.features, self.ranker, self.query, self.tracks = features, ranker, query, tracks
        self.context = query.context
        self._pooled: dict[Window, _Pooled] = {}

    def candidates(self, nearest: list[Window], depth: int) -> list[Window]:
        """Choose the windows to score, from the `nearest` and those under a word of the query."""
        mentions = self.context.mentions
        gains = mentions.windows(self.tracks.values()) if mentions else {}
        under = sorted(list(gains)[-_SCREENED * depth :])
        if len(under) > _POOLED * depth:
            merit = self.context.weights.log_odds(self._screen(under)) + [gains[w] for w in under]
            under = [under[n] for n in np.argsort(-merit, kind="stable")[: _POOLED * depth]]
        places = list(dict.fromkeys(nearest + under))
        order = np.argsort(-self.best_log_odds(places), kind="stable")
        return [places[n] for n in order[: round(_RANKED * depth)]]

    def best_log_odds(self, places: Sequence[Window], scored: Scored | None = None) -> np.ndarray:
        """Give the best log-odds in each window, before rivals. `scored` adds the ranker's view."""
        ordered = sorted(places)
        self._pool(ordered)
        likeness = np.array([self._pooled[p].likeness for p in ordered]).reshape(-1, len(_ROWS))
        rows = np.array([number * STRIDE + _ROWS for _, number in ordered]).reshape(likeness.shape)
        form = None
        if scored is not None:
            curves = np.array([scored[place] for place in ordered]).reshape(-1, STRIDE)
            form = self.ranker.log_odds(curves[:, _ROWS])
        best = self.context.alone(likeness, form, self._text([t for t, _ in ordered], rows)).max(1)
        by_place = dict(zip(ordered, best.tolist(), strict=True))
        return np.array([by_place[place] for place in places])

    def likeness_peaks(self, scored: Scored) -> Iterator[Peak]:
        """Find the places in the scored windows that are most like the gloss's pooled tokens."""
        self._pool(scored)
        for place in sorted(scored):
            track, pooled = self.tracks[place[0]], self._pooled[place]
            for centre in np.flatnonzero(pooled.is_peak).tolist():
                half = LENGTHS[pooled.best_length[centre]] * self.context.weights.length / 2
                row, score = place[1] * STRIDE + centre * STEP, scored[place][centre * STEP]
                start, end = max(round(row - half), 0), min(round(row + half), track.frames)
                yield Peak(track, start, end, row, score, pooled.likeness[centre])

    def log_odds(self, found: Sequence[Peak]) -> np.ndarray:
        """Give each peak's log-odds from form, text and frequency, before rivals."""
        self._pool((peak.track.id, peak.middle // STRIDE) for peak in found)
        rows = np.array([peak.middle for peak in found], int)
        return self.context.alone(
            np.array([self._likeness(peak) for peak in found]),
            self.ranker.log_odds(np.array([peak.score for peak in found])),
            self._text([peak.track.id for peak in found], rows),
        )

    def penalties(self, found: Sequence[Peak]) -> np.ndarray:
        """Give the log-odds that each peak loses to rival glosses and to rejected hits."""
        if not (len(self.context.rivals.log_shares) or len(self.context.rejected)):
            return np.zeros(len(found))
        windows = sorted({(peak.track.id, peak.middle // STRIDE) for peak in found})
        own = np.concatenate([stretches[:, OWN] for _, stretches in self._stretches(windows)])
        numbers = {window: number for number, window in enumerate(windows)}
        at = [(numbers[p.track.id, p.middle // STRIDE], p.middle % STRIDE // STEP) for p in found]
        return self.context.against(own[tuple(np.array(at).T)])

    def _likeness(self, peak: Peak) -> float:
        """Give a peak's own likeness, or else the best at the centres beside its middle."""
        if peak.likeness is not None:
            return peak.likeness
        number, row = divmod(peak.middle, STRIDE)
        likeness = self._pooled[peak.track.id, number].likeness
        return likeness[max(row // STEP - 1, 0) : row // STEP + 2].max()

    def _stretches(self, places: Sequence[Window]) -> Iterator[tuple[np.ndarray, np.ndarray]]:
        """Read windows in batches, each with the pooled vectors of the stretches in it."""
        windows = read_windows(self.features, places)
        while batch := list(islice(windows, _BATCH)):
            floats = as_floats(batch)
            yield floats, self.context.space.stretches(floats, self.context.weights.length)

    def _pool(self, places: Iterable[Window]) -> None:
        """Compare the stretches of these windows with the query, unless that has been done."""
        new = sorted(set(places) - self._pooled.keys())
        found: list[_Pooled] = []
        for windows, stretches in self._stretches(new):
            by_length = self.context.signs.by_length(stretches).max(-1)
            likeness = np.where(windows[:, CENTRES].any(-1), by_length.max(-1), -1)
            is_peak = peaks(likeness) & (likeness[:, OWN] > -1)
            found += map(_Pooled, likeness[:, OWN], by_length.argmax(-1)[:, OWN], is_peak)
        self._pooled.update(zip(new, found, strict=True))

    def _text(self, track_ids: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """Give the log-odds that the text adds at (N, ...) rows. A track's rows lie together."""
        text, first = np.zeros(rows.shape), 0
        for track, group in groupby(track_ids) if self.context.mentions else ():
            own = slice(first, first := first + len(list(group)))
            found = self.context.text(self.tracks[track], rows[own].ravel())
            text[own] = found.reshape(rows[own].shape)
        return text

    def _screen(self, places: Sequence[Window]) -> np.ndarray:
        """Score sorted windows cheaply, by the best cosine of a quarter of each with the query."""
        vectors, cosines = query_vectors(self.query), []
        for track, group in groupby(places, key=lambda place: place[0]):
            features, firsts = self.features(track), np.array([n * STRIDE for _, n in group])
            rows = features.take(firsts[:, None] + _ROWS, axis=0, mode="clip")
            quarters = as_floats([rows]).reshape(len(rows), 4, -1, rows.shape[-1]).mean(2)
            cosines.append((quarters @ vectors.T).max((1, 2)))
        return np.concatenate(cosines)
