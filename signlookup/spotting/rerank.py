"""Reranking weighs the ranker's scores with a gloss's tokens, nearby text and rival glosses."""

from collections.abc import Collection, Container, Iterable, Iterator, Mapping, Sequence
from itertools import chain
from typing import NamedTuple

import numpy as np

from signlookup.core.threads import map_in_threads
from signlookup.spotting.pooling import CENTRES, INNER, LENGTHS, STEP, peak_mask
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.retrieve import query_vectors, read_windows
from signlookup.spotting.windows import MARGIN, STRIDE, Features, Window, as_floats
from signlookup_index.records import TrackRecord
from signlookup_index.whitening import has_signing

_BATCH = 56
_SCREENED, _POOLED = 8, 0.6
"""These multiples of a search's depth limit the windows near a mention of the query's words.

So many are screened, and so many of those are pooled.
"""
_LEEWAY = 0.5
"""Setting a peak's boundaries may raise its log-odds by this much."""
_ROWS = CENTRES[INNER] - MARGIN

Scored = Mapping[Window, np.ndarray]
"""This holds the ranker's score for each of the 32 frames of some windows."""


class Peak(NamedTuple):
    """A peak is a candidate sign in rows `start` to `end` of a track.

    A peak of the ranker's curve has its `score`. A peak of the likeness to a gloss's tokens has the
    `similarity` of the signing at its `middle` row instead.
    """

    track: TrackRecord
    start: int
    end: int
    middle: int
    score: float | None
    similarity: float | None = None

    @property
    def window(self) -> Window:
        return self.track.id, self.middle // STRIDE


class _Pooled(NamedTuple):
    """This holds the query's similarity to the signing at each centre of one window."""

    similarity: np.ndarray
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

    def candidates(
        self, nearest: list[Window], depth: int, allowed: Container[Window] | None
    ) -> list[Window]:
        """Sort the `nearest` windows and those near a word of the query, the likeliest first."""
        windows = list(dict.fromkeys(nearest + self._mentioned(depth, allowed)))
        order = np.argsort(-self.best_log_odds(windows), kind="stable")
        return [windows[n] for n in order]

    def _mentioned(self, depth: int, allowed: Container[Window] | None) -> list[Window]:
        """Choose the most promising of the `allowed` windows near a word of the query."""
        if not self.context.mentions:
            return []
        windows, gains = self.context.mentions.windows(self.tracks)
        if allowed is not None:
            kept = [(track, number) in allowed for track, number in windows.tolist()]
            windows, gains = windows[kept], gains[kept]
        best = np.sort(np.argsort(-gains, kind="stable")[: _SCREENED * depth])
        if len(best) > (pooled := round(_POOLED * depth)):
            form = self.context.weights.log_odds(self._screen(windows[best]))
            best = best[np.argsort(-(form + gains[best]), kind="stable")[:pooled]]
        return [(track, number) for track, number in windows[best].tolist()]

    def best_log_odds(self, windows: Sequence[Window], scored: Scored | None = None) -> np.ndarray:
        """Give the best log-odds in each window, before rivals. `scored` adds the ranker's view."""
        self._pool(windows)
        similarity = np.array([self._pooled[w].similarity for w in windows]).reshape(-1, len(_ROWS))
        rows = np.array([number for _, number in windows])[:, None] * STRIDE + _ROWS
        form = None
        if scored is not None:
            curves = np.array([scored[window] for window in windows]).reshape(-1, STRIDE)
            form = self.ranker.log_odds(curves[:, _ROWS])
        text = self.context.text_log_odds([track for track, _ in windows], rows)
        return np.asarray(self.context.log_odds(similarity, form, text).max(1))

    def prototype_peaks(self, windows: Collection[Window]) -> Iterator[Peak]:
        """Find the places in some windows that are most like the gloss's prototype."""
        self._pool(windows)
        halves = (LENGTHS * self.context.weights.length / 2).tolist()
        for window in sorted(windows):
            track, pooled = self.tracks[window[0]], self._pooled[window]
            for centre in pooled.is_peak.nonzero()[0].tolist():
                half, row = halves[pooled.best_length[centre]], window[1] * STRIDE + centre * STEP
                start, end = max(round(row - half), 0), min(round(row + half), track.frames)
                yield Peak(track, start, end, row, None, float(pooled.similarity[centre]))

    def ceilings(self, found: Sequence[Peak]) -> np.ndarray:
        """Give the most log-odds that each peak can have, before its boundaries are set."""
        self._pool(peak.window for peak in found)
        return self._log_odds(found, np.array([self._similarity(peak) for peak in found])) + _LEEWAY

    def log_odds(
        self, found: Sequence[Peak], pooled: np.ndarray, ceilings: np.ndarray
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the log-odds and the similarity of some peaks, from their `pooled` signs."""
        similarity = (pooled @ self.context.prototypes.vectors.T).max(1)
        own = np.minimum(self._log_odds(found, similarity), ceilings)
        return own - self.context.penalty(pooled), similarity

    def _log_odds(self, found: Sequence[Peak], similarity: np.ndarray) -> np.ndarray:
        """Give each peak's log-odds from form, text and frequency, before rivals."""
        rows, scores = np.array([peak.middle for peak in found], int), [p.score for p in found]
        return self.context.log_odds(
            similarity,
            None if None in scores else self.ranker.log_odds(np.array(scores)),
            self.context.text_log_odds([peak.track.id for peak in found], rows),
        )

    def _similarity(self, peak: Peak) -> float:
        """Give a peak's own similarity, or else the best at the centres beside its middle."""
        if peak.similarity is not None:
            return peak.similarity
        number, row = divmod(peak.middle, STRIDE)
        similarity = self._pooled[peak.track.id, number].similarity
        return similarity[max(row // STEP - 1, 0) : row // STEP + 2].max()

    def _pool(self, windows: Iterable[Window]) -> None:
        """Compare the stretches of these windows with the query, unless that has been done."""
        if new := sorted({window for window in windows if window not in self._pooled}):
            batches = (new[first : first + _BATCH] for first in range(0, len(new), _BATCH))
            self._pooled.update(
                zip(new, chain(*map_in_threads(self._compare, batches)), strict=True)
            )

    def _compare(self, windows: list[Window]) -> list[_Pooled]:
        features, context = as_floats(list(read_windows(self.features, windows))), self.context
        length = context.weights.length
        by_length = context.prototypes.in_windows(context.space, features, length).max(-1)
        similarity = np.where(has_signing(features)[:, CENTRES], by_length.max(-1), -1)
        is_peak = peak_mask(similarity) & (similarity[:, INNER] > -1)
        return list(map(_Pooled, similarity[:, INNER], by_length.argmax(-1)[:, INNER], is_peak))

    def _screen(self, windows: np.ndarray) -> np.ndarray:
        """Score (W, 2) sorted windows cheaply, by the best cosine of a quarter with the query."""
        vectors = query_vectors(self.query)

        def cosines(some: np.ndarray) -> np.ndarray:
            by_track = np.split(some, np.flatnonzero(np.diff(some[:, 0])) + 1)
            rows = [
                self.features(int(own[0, 0])).take(own[:, 1:] * STRIDE + _ROWS[::2], 0, mode="clip")
                for own in by_track
            ]
            frames = as_floats([np.concatenate(rows)]).reshape(-1, vectors.shape[1]) @ vectors.T
            return np.asarray(frames.reshape(len(some), 4, -1, len(vectors)).mean(2).max((1, 2)))

        batches = np.array_split(windows, len(windows) // (8 * _BATCH) + 1)
        return np.concatenate(map_in_threads(cosines, batches))
