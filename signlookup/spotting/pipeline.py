"""The ranking pipeline turns one query into ranked matches. Every job ranks through it.

It has six steps: retrieve candidate windows, score their frames with the ranker, pick the peaks,
set their boundaries, rerank them with the query's context, and keep one for each sign. A query with
no context has no reranker, and keeps the ranker's scores.
"""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import groupby, islice

import numpy as np

from signlookup.core.occurrences import Match, best_first, one_per_occurrence
from signlookup.spotting.boundaries import ExpectedSign, one_per_sign, set_boundaries
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import SILENT, Ranker, Spot, rounded, to_match
from signlookup.spotting.rerank import Peak, Reranker
from signlookup.spotting.retrieve import (
    all_windows,
    nearest_windows,
    query_vectors,
    read_windows,
)
from signlookup.spotting.windows import STRIDE, Features, Window, window_count
from signlookup_index import Store, TrackRecord

RANKING_VERSION = 1
"""Raise this when the same query and model would give other hits: links are then made anew."""

DEPTH = 160
"""At least this many windows are scored before a list is trusted."""

_GROWTH = 3
_RERANK_BATCH = 48


class RankingPipeline:
    """This ranks the signing of some `tracks`, given by id, against one query.

    `run` does all steps. A job that chooses its own windows calls `add` or `score`, and then
    `matches`. `best` is the highest score that `matches` has met, before rivals lowered it.
    """

    def __init__(
        self, features: Features, ranker: Ranker, query: Query, tracks: Mapping[int, TrackRecord]
    ) -> None:
        self.features, self.ranker, self.query, self.tracks = features, ranker, query, tracks
        self.scored: dict[Window, np.ndarray] = {}
        self.best = 0.0
        self._reranker = Reranker(features, ranker, query, tracks) if query.context else None
        # A gloss that has tokens is found by its similarity to them, not by the ranker's peaks.
        self._by_tokens = self._reranker if query.context and query.context.tokens else None
        self._sign = ExpectedSign.of(query) if query.context or ranker.refined else None

    def run(
        self, store: Store, top: int | None, min_score: float | None, exhaustive: bool = False
    ) -> list[Match]:
        """Score ever more windows, until there are `top` matches or no more reach `min_score`."""
        total = sum(window_count(track.frames) for track in self.tracks.values())
        everything = exhaustive or (top is None and min_score is None)
        depth = total if everything else DEPTH + 2 * (top or 0)
        while True:
            windows = self._candidates(store, depth, total)
            scores = self.add(windows, top, min_score)
            found = one_per_occurrence(self.matches(min_score or 0.0, top))[:top]
            if len(windows) == total or len(found) == top:
                return found
            # The list is complete once the least promising candidates bring nothing more.
            if min_score is not None and not (scores[len(scores) * 2 // 3 :] >= min_score).any():
                return found
            depth *= _GROWTH

    def _candidates(self, store: Store, depth: int, total: int) -> list[Window]:
        """Choose about `depth` of the `total` windows, the most promising first."""
        if 2 * depth >= total:  # Retrieval would save little among so few.
            windows = all_windows(self.tracks.values())
            reranker = self._by_tokens if depth < total else None
        else:
            is_all = self.tracks.keys() == store.snapshot().tracks.keys()
            ids, context = None if is_all else [*self.tracks], self.query.context
            nearest = nearest_windows(store, query_vectors(self.query), depth, ids)
            if context and context.tokens:
                directions = context.space.directions(context.prototypes.vectors)
                nearest += nearest_windows(store, directions, depth // 2, ids)
            windows, reranker = [w for w in nearest if w[0] in self.tracks], self._reranker
        return reranker.candidates(windows, depth) if reranker else windows

    def score(self, windows: Iterable[Window]) -> None:
        """Have the ranker score the frames of these windows, unless it has done so already."""
        new = sorted(set(windows) - self.scored.keys())
        curves = self.ranker.score_windows(self.query, read_windows(self.features, new))
        self.scored.update(zip(new, curves, strict=True))

    def add(self, windows: list[Window], top: int | None, min_score: float | None) -> np.ndarray:
        """Score these windows, and the neighbours into which a good peak may extend.

        Return the best score in each of `windows`.
        """
        self.score(windows)
        if self._reranker is None:
            best = np.array([self.scored[window].max() for window in windows])
            needed = _needed_score(best, None if self.query.unwanted else top, min_score)
            self.score([near for window in windows for near in self._neighbours(window, needed)])
            return best
        best = self.ranker.to_score(self._reranker.best_log_odds(windows, self.scored))
        if not self._by_tokens:
            needed = _needed_score(best, top and 2 * top, min_score) * self.ranker.extent
            worthy = (w for w, score in zip(windows, best, strict=True) if score >= needed)
            self.score([near for window in worthy for near in self._neighbours(window, 0)])
        return best

    def _neighbours(self, window: Window, needed: float) -> Iterator[Window]:
        """Give the neighbours of a window into which a peak of at least `needed` may extend."""
        (track, number), curve = window, self.scored[window]
        floor = max(curve.max(), needed, 1e-9) * self.ranker.extent
        if number > 0 and curve[0] >= floor:
            yield track, number - 1
        if curve[-1] >= floor and number + 1 < window_count(self.tracks[track].frames):
            yield track, number + 1

    def _peaks(self, min_score: float) -> Iterator[Peak]:
        """Find the peaks of the ranker's scores in each unbroken run of scored windows."""
        windows = enumerate(sorted(self.scored))
        for (track, _), group in groupby(windows, key=lambda at: (at[1][0], at[1][1] - at[0])):
            run = [window for _, window in group]
            curve, first = np.concatenate([self.scored[w] for w in run]), run[0][1] * STRIDE
            for spot in self.ranker.spots(curve) if curve.max(initial=SILENT) >= min_score else ():
                start, end = first + spot.start, first + spot.end
                yield Peak(self.tracks[track], start, end, (start + end) // 2, spot.score)

    def matches(self, min_score: float, top: int | None = None) -> list[Match]:
        """Give at least the best `top` matches in the scored windows, best first.

        Two cameras may each give a match for one occurrence.
        """
        reranker, unwanted = self._reranker, self.query.unwanted
        if self._by_tokens:
            peaks = list(self._by_tokens.prototype_peaks(self.scored))
        else:
            peaks = list(self._peaks(0.0 if reranker else min_score))
        priority = reranker.ceilings(peaks) if reranker else np.array([p.score for p in peaks])
        ceilings = self.ranker.to_score(priority) if reranker else priority
        waiting = (
            n
            for n in np.argsort(-priority, kind="stable").tolist()
            if ceilings[n] >= min_score and not (unwanted and unwanted(self._match(peaks[n])))
        )
        matches: list[Match] = []
        # No score exceeds its ceiling, so the best peaks are finished until the rest must lose.
        while batch := list(islice(waiting, max(2 * (top or 0), _RERANK_BATCH))):
            self.best = max(self.best, ceilings[batch[0]])
            finished = self._finish([peaks[n] for n in batch], priority[batch])
            matches += (
                m for m in finished if m.score >= min_score and not (unwanted and unwanted(m))
            )
            final = (match for match in matches if match.score > ceilings[batch[-1]])
            if top and len(one_per_occurrence(self._suppressed(final))) >= top:
                break
        return self._suppressed(matches)

    def _finish(self, peaks: Sequence[Peak], ceilings: np.ndarray) -> list[Match]:
        """Set the boundaries of some peaks, and score each sign up to its ceiling in log-odds."""
        matches = list(map(self._match, peaks))
        if self._sign:
            matches = set_boundaries(self.features, matches, self._sign)
        if self._reranker is None:
            return matches
        scores = self.ranker.to_score(self._reranker.log_odds(peaks, matches, ceilings)).tolist()
        return [replace(m, score=rounded(s)) for m, s in zip(matches, scores, strict=True)]

    def _match(self, peak: Peak) -> Match:
        return to_match(peak.track, Spot(peak.start, peak.end, peak.score), self.query.name)

    def _suppressed(self, matches: Iterable[Match]) -> list[Match]:
        """Sort matches, and keep one for each sign. The ranker's own peaks never overlap."""
        ordered = sorted(matches, key=best_first)
        return one_per_sign(self.features, ordered) if self._sign else ordered


def _needed_score(best: np.ndarray, top: int | None, min_score: float | None) -> float:
    """Give the score that a window must reach to matter, from the `best` score of each."""
    return float(max(min_score or 0, np.sort(best)[-top] if top and top <= len(best) else 0))
