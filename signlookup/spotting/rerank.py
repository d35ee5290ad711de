"""Reranking weighs the ranker's scores with a gloss's tokens, nearby text and rival glosses."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import groupby, islice
from typing import NamedTuple

import numpy as np

from signlookup.core.occurrences import Occurrence
from signlookup.spotting.pooling import CENTRES, INNER, LENGTHS, STEP, peak_mask, pool_occurrences
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.retrieve import query_vectors, read_windows
from signlookup.spotting.windows import MARGIN, STRIDE, Features, Window, as_floats
from signlookup_index.records import TrackRecord

_BATCH = 64
_SCREENED, _POOLED, _RANKED = 8, 1, 0.6
"""These multiples of a search's depth limit the windows at each step of `candidates`.

Of the windows near a mention of the query's words, `_SCREENED` are screened and `_POOLED` are
pooled. Of all windows that are pooled, the ranker scores `_RANKED`.
"""
_LEEWAY = 0.5
"""Setting a peak's boundaries may raise its log-odds by this much."""
_ROWS = CENTRES[INNER] - MARGIN

Scored = Mapping[Window, np.ndarray]
"""This holds the ranker's score for each of the 32 frames of some windows."""


class Peak(NamedTuple):
    """A peak is a candidate sign in rows `start` to `end` of a track, with the ranker's `score`.

    `similarity` is the cosine of the signing at its `middle` row with the query, if that is known.
    """

    track: TrackRecord
    start: int
    end: int
    middle: int
    score: float
    similarity: float | None = None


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

    def candidates(self, nearest: list[Window], depth: int) -> list[Window]:
        """Choose the windows to score, from the `nearest` and those near a word of the query."""
        mentions = self.context.mentions
        gains = mentions.windows(self.tracks.values()) if mentions else {}
        mentioned = sorted(list(gains)[-_SCREENED * depth :])
        if len(mentioned) > _POOLED * depth:
            form = self.context.weights.log_odds(self._screen(mentioned))
            order = np.argsort(-(form + [gains[w] for w in mentioned]), kind="stable")
            mentioned = [mentioned[n] for n in order[: _POOLED * depth]]
        windows = list(dict.fromkeys(nearest + mentioned))
        order = np.argsort(-self.best_log_odds(windows), kind="stable")
        return [windows[n] for n in order[: round(_RANKED * depth)]]

    def best_log_odds(self, windows: Sequence[Window], scored: Scored | None = None) -> np.ndarray:
        """Give the best log-odds in each window, before rivals. `scored` adds the ranker's view."""
        ordered = sorted(windows)
        self._pool(ordered)
        similarity = np.array([self._pooled[p].similarity for p in ordered]).reshape(-1, len(_ROWS))
        rows = np.array([n * STRIDE + _ROWS for _, n in ordered]).reshape(similarity.shape)
        form = None
        if scored is not None:
            curves = np.array([scored[window] for window in ordered]).reshape(-1, STRIDE)
            form = self.ranker.log_odds(curves[:, _ROWS])
        text = self._text([track_id for track_id, _ in ordered], rows)
        best = self.context.log_odds(similarity, form, text).max(1)
        by_window = dict(zip(ordered, best.tolist(), strict=True))
        return np.array([by_window[window] for window in windows])

    def prototype_peaks(self, scored: Scored) -> Iterator[Peak]:
        """Find the places in the scored windows that are most like the gloss's prototype."""
        self._pool(scored)
        for window in sorted(scored):
            track, pooled = self.tracks[window[0]], self._pooled[window]
            for centre in np.flatnonzero(pooled.is_peak).tolist():
                half = LENGTHS[pooled.best_length[centre]] * self.context.weights.length / 2
                row, score = window[1] * STRIDE + centre * STEP, scored[window][centre * STEP]
                start, end = max(round(row - half), 0), min(round(row + half), track.frames)
                yield Peak(track, start, end, row, score, pooled.similarity[centre])

    def ceilings(self, found: Sequence[Peak]) -> np.ndarray:
        """Give the most log-odds that each peak can have, before its boundaries are set."""
        self._pool((peak.track.id, peak.middle // STRIDE) for peak in found)
        return self._log_odds(found, np.array([self._similarity(peak) for peak in found])) + _LEEWAY

    def log_odds(
        self, found: Sequence[Peak], signs: Sequence[Occurrence], ceilings: np.ndarray
    ) -> np.ndarray:
        """Give the final log-odds of some peaks, whose boundaries have been set to `signs`."""
        pooled = pool_occurrences(self.features, self.context.space, signs)
        similarity = (pooled @ self.context.prototypes.vectors.T).max(1)
        own = np.minimum(self._log_odds(found, similarity), ceilings)
        return np.asarray(own - self.context.penalty(pooled))

    def _log_odds(self, found: Sequence[Peak], similarity: np.ndarray) -> np.ndarray:
        """Give each peak's log-odds from form, text and frequency, before rivals."""
        rows = np.array([peak.middle for peak in found], int)
        return self.context.log_odds(
            similarity,
            self.ranker.log_odds(np.array([peak.score for peak in found])),
            self._text([peak.track.id for peak in found], rows),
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
        new = sorted(set(windows) - self._pooled.keys())
        found: list[_Pooled] = []
        context, unread = self.context, read_windows(self.features, new)
        while batch := list(islice(unread, _BATCH)):
            features, length = as_floats(batch), context.weights.length
            by_length = context.prototypes.in_windows(context.space, features, length).max(-1)
            similarity = np.where(features[:, CENTRES].any(-1), by_length.max(-1), -1)
            is_peak = peak_mask(similarity) & (similarity[:, INNER] > -1)
            found += map(_Pooled, similarity[:, INNER], by_length.argmax(-1)[:, INNER], is_peak)
        self._pooled.update(zip(new, found, strict=True))

    def _text(self, track_ids: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """Give the log-odds that the text adds at (N, ...) rows. A track's rows lie together."""
        text, first = np.zeros(rows.shape), 0
        for track, group in groupby(track_ids) if self.context.mentions else ():
            part = slice(first, first := first + len(list(group)))
            found = self.context.text_log_odds(self.tracks[track], rows[part].ravel())
            text[part] = found.reshape(rows[part].shape)
        return text

    def _screen(self, windows: Sequence[Window]) -> np.ndarray:
        """Score sorted windows cheaply, by the best cosine of a quarter of each with the query."""
        vectors, cosines = query_vectors(self.query), []
        for track, group in groupby(windows, key=lambda window: window[0]):
            features, firsts = self.features(track), np.array([n * STRIDE for _, n in group])
            rows = features.take(firsts[:, None] + _ROWS, axis=0, mode="clip")
            quarters = as_floats([rows]).reshape(len(rows), 4, -1, rows.shape[-1]).mean(2)
            cosines.append((quarters @ vectors.T).max((1, 2)))
        return np.concatenate(cosines)
