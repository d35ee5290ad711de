"""The ranking pipeline turns one query into ranked matches. Every job ranks through it.

It has six steps: retrieve candidate windows, score their frames with the ranker, pick the peaks,
set their boundaries, rerank them with the query's context, and keep one for each sign. A query with
no context has no reranker, and keeps the ranker's scores.

A gloss that has tokens is found by its likeness to them, and the ranker adds little to that. It is
also the slowest step, so for such a gloss it comes last, and scores only the signs that may count.
"""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import chain, groupby, islice, repeat
from typing import NamedTuple

import numpy as np

from signlookup.core.occurrences import Match, best_first, one_per_occurrence
from signlookup.spotting.boundaries import ExpectedSign, one_per_sign, set_boundaries
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import SILENT, Ranker, Spot, rounded, to_match
from signlookup.spotting.rerank import Peak, Reranker
from signlookup.spotting.retrieve import (
    Candidates,
    all_windows,
    nearest_windows,
    query_vectors,
    read_windows,
)
from signlookup.spotting.windows import STRIDE, Features, Window, window_count
from signlookup_index import TrackRecord

RANKING_VERSION = 2
"""Raise this when the same query and model would give other hits: links are then made anew."""

DEPTH = 160
"""At least this many windows are candidates before a list is trusted."""

_RANKED_SHARE, _UNRANKED = 0.6, 0.2
"""The reranker keeps this share of the candidates, less the second share of `DEPTH`."""
_GROWTH = 3
_RERANK_BATCH = 24
_RANKER_GAIN, _SPARE_SHARE, _SPARE = 0.9, 0.4, 8
"""These say which signs of a gloss with tokens may count once the ranker has scored them.

It seldom adds more than `_RANKER_GAIN` log-odds. The best `top` are nearly always among the best
`top`, a `_SPARE_SHARE` of that and `_SPARE` more.
"""
_SURE = 4.6
"""A sign of a gloss with tokens skips the ranker if it has these log-odds, which are 99%."""


class _Sign(NamedTuple):
    """A sign is a `peak` whose boundaries are set, with its final `log_odds` and `similarity`."""

    peak: Peak
    match: Match
    log_odds: float = 0.0
    similarity: float = 0.0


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
        self._by_tokens = self._reranker if query.context and query.context.tokens else None
        self._expected = ExpectedSign.of(query) if query.context or ranker.refined else None
        self._added: set[Window] = set()
        self._signs: dict[tuple[object, ...], _Sign] = {}

    def run(
        self,
        candidates: Candidates,
        top: int | None,
        min_score: float | None,
        exhaustive: bool = False,
        among: Collection[Window] | None = None,
        tolerance: float = 0.0,
    ) -> list[Match]:
        """Score ever more windows, until there are `top` matches or no more reach `min_score`.

        Only the windows `among` those given are candidates. With a `tolerance`, it stops once the
        last third of the candidates has at most that share of all that reach `min_score`.
        """
        whole = sum(window_count(track.frames) for track in self.tracks.values())
        total = whole if among is None else len(among)
        everything = exhaustive or (top is None and min_score is None)
        depth = total if everything else DEPTH + 2 * (top or 0)
        cut = None if exhaustive and self._by_tokens else top  # Then no sign is left out.
        while True:
            if 2 * depth >= total:  # Retrieval would save little among so few.
                windows = all_windows(self.tracks.values()) if among is None else sorted(among)
                reranker = self._by_tokens if depth < total else None
            else:
                nearest = self._nearest(candidates, depth * whole // total)
                windows = [window for window in nearest if among is None or window in among]
                reranker = self._reranker
            if reranker:
                kept = round(_RANKED_SHARE * depth - _UNRANKED * DEPTH)
                windows = reranker.candidates(windows, depth, among)[:kept]
            scores = self.add(windows, top, min_score)
            found = one_per_occurrence(self.matches(min_score or 0.0, cut))[:top]
            if len(windows) == total or len(found) == top:
                return found
            # The list is complete once the least promising candidates bring nothing more.
            if min_score is not None:
                good = scores >= min_score
                if good[len(good) * 2 // 3 :].sum() <= tolerance * good.sum():
                    return found
            depth *= _GROWTH

    def _nearest(self, candidates: Candidates, count: int) -> list[Window]:
        """Retrieve `count` windows like the query's examples, and more like its gloss's tokens."""
        ids, context = list(self.tracks), self.query.context
        nearest = nearest_windows(candidates, query_vectors(self.query), count, ids)
        if context and context.tokens:
            directions = context.space.directions(context.prototypes.vectors)
            nearest += nearest_windows(candidates, directions, count // 2, ids)
        return nearest

    def score(self, windows: Iterable[Window]) -> None:
        """Have the ranker score the frames of these windows, unless it has done so already."""
        _score_together([(self, windows)])

    def add(self, windows: list[Window], top: int | None, min_score: float | None) -> np.ndarray:
        """Take in these windows, and the neighbours into which a good peak may extend.

        Return about the best score in each of `windows`.
        """
        if self._by_tokens:
            self._added.update(windows)
            return self.ranker.to_score(self._by_tokens.best_log_odds(windows))
        self.score(windows)
        if self._reranker is None:
            best = np.array([self.scored[window].max() for window in windows])
            needed = _needed_score(best, None if self.query.unwanted else top, min_score)
            self.score([near for window in windows for near in self._neighbours(window, needed)])
            return best
        best = self.ranker.to_score(self._reranker.best_log_odds(windows, self.scored))
        # A window may hold only the foot of a peak that reaches `min_score` in the next one.
        needed = _needed_score(best, top and 2 * top, (min_score or 0) * self.ranker.extent)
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
        """Give at least the best `top` matches in the windows so far, best first.

        Two cameras may each give a match for one occurrence.
        """
        return self._ranked(self._shortlist(min_score, top), min_score)

    def _shortlist(self, min_score: float, top: int | None) -> list[_Sign]:
        """List the signs that may be among the best `top` that reach `min_score`."""
        if not self._by_tokens:
            return self._best(
                list(self._peaks(0.0 if self._reranker else min_score)), min_score, top
            )
        peaks = list(self._by_tokens.prototype_peaks(self._added | self.scored.keys()))
        least = self.ranker.from_score(min_score) - _RANKER_GAIN
        top = top and round(top * (1 + _SPARE_SHARE)) + _SPARE
        signs = self._best(peaks, float(self.ranker.to_score(np.array(least))), top)
        if top and (last := self._distinct(sign.match for sign in signs)[top:]):
            return [sign for sign in signs if sign.match.score >= last[0].score]
        return signs

    def _best(self, peaks: Sequence[Peak], min_score: float, top: int | None) -> list[_Sign]:
        """Make signs of the most promising peaks, until the rest must lose."""
        reranker, unwanted = self._reranker, self.query.unwanted
        priority = reranker.ceilings(peaks) if reranker else np.array([p.score for p in peaks])
        ceilings = self.ranker.to_score(priority) if reranker else priority
        waiting = (
            n
            for n in np.argsort(-priority, kind="stable").tolist()
            if ceilings[n] >= min_score and not (unwanted and unwanted(self._match(peaks[n])))
        )
        signs: list[_Sign] = []
        step = max(top // 2, _RERANK_BATCH) if top else 16 * _RERANK_BATCH
        sizes = chain([2 * step], repeat(step))
        while batch := list(islice(waiting, next(sizes))):
            self.best = max(self.best, ceilings[batch[0]])
            signs += (
                sign
                for sign in self._finish([peaks[n] for n in batch], priority[batch])
                if sign.match.score >= min_score and not (unwanted and unwanted(sign.match))
            )
            # No score exceeds its ceiling, so these cannot be beaten.
            final = [sign.match for sign in signs if sign.match.score > ceilings[batch[-1]]]
            if top and len(final) >= top and len(self._distinct(final)) >= top:
                break
        return signs

    def _finish(self, peaks: Sequence[Peak], ceilings: np.ndarray) -> list[_Sign]:
        """Set the boundaries of some peaks, and score each sign up to its ceiling in log-odds."""
        keys = [(peak.track.id, *peak[1:]) for peak in peaks]
        if new := [n for n, key in enumerate(keys) if key not in self._signs]:
            fresh = [peaks[n] for n in new]
            matches = list(map(self._match, fresh))
            if self._expected:
                matches, pooled = set_boundaries(self.features, matches, self._expected)
            signs = list(map(_Sign, fresh, matches))
            if self._reranker:
                log_odds, similarity = self._reranker.log_odds(fresh, pooled, ceilings[new])
                scored = self._scored(matches, log_odds)
                signs = list(map(_Sign, fresh, scored, log_odds.tolist(), similarity.tolist()))
            self._signs.update(zip((keys[n] for n in new), signs, strict=True))
        return [self._signs[key] for key in keys]

    def _ranked(self, signs: Sequence[_Sign], min_score: float) -> list[Match]:
        """Turn a shortlist into the final matches, with the ranker's scores if they lack them."""
        unsure = self._unsure(signs)
        matches = [sign.match for sign in signs if not (unsure and sign.log_odds < _SURE)]
        if self._by_tokens and unsure:
            self.score(sign.peak.window for sign in unsure)
            peaks, found, log_odds, similarity = zip(*unsure, strict=True)
            scores = np.array([self.scored[peak.window][peak.middle % STRIDE] for peak in peaks])
            gains = self._by_tokens.context.gain(np.array(similarity), self.ranker.log_odds(scores))
            matches += self._scored(found, log_odds + gains)
        return self._suppressed(match for match in matches if match.score >= min_score)

    def _unsure(self, signs: Iterable[_Sign]) -> list[_Sign]:
        """List the signs that the ranker has yet to score."""
        return [sign for sign in signs if sign.log_odds < _SURE] if self._by_tokens else []

    def _scored(self, matches: Sequence[Match], log_odds: np.ndarray) -> list[Match]:
        scores = self.ranker.to_score(log_odds).tolist()
        return [replace(m, score=rounded(s)) for m, s in zip(matches, scores, strict=True)]

    def _match(self, peak: Peak) -> Match:
        return to_match(peak.track, Spot(peak.start, peak.end, peak.score or 0.0), self.query.name)

    def _suppressed(self, matches: Iterable[Match]) -> list[Match]:
        """Sort matches, and keep one for each sign. The ranker's own peaks never overlap."""
        ordered = sorted(matches, key=best_first)
        return one_per_sign(self.features, ordered) if self._expected else ordered

    def _distinct(self, matches: Iterable[Match]) -> list[Match]:
        return one_per_occurrence(self._suppressed(matches))


def match_together(
    pipelines: Sequence[RankingPipeline],
    windows: Sequence[list[Window]],
    min_scores: Sequence[float],
) -> list[list[Match]]:
    """Give the matches of several pipelines in their own windows, each from its `min_score` up.

    They have one ranker, which scores for all at once, since each of its calls has a fixed cost.
    """
    asked = list(zip(pipelines, windows, min_scores, strict=True))
    _score_together([(pipeline, own) for pipeline, own, _ in asked if not pipeline._by_tokens])
    shortlists = []
    for pipeline, own, min_score in asked:
        pipeline.add(own, None, min_score)
        shortlists.append((pipeline, pipeline._shortlist(min_score, None), min_score))
    _score_together([(p, [s.peak.window for s in p._unsure(signs)]) for p, signs, _ in shortlists])
    return [pipeline._ranked(signs, min_score) for pipeline, signs, min_score in shortlists]


def _score_together(asked: Sequence[tuple[RankingPipeline, Iterable[Window]]]) -> None:
    """Have the one ranker of some pipelines score the windows that each of them lacks."""
    lacking = [(p, sorted({w for w in windows if w not in p.scored})) for p, windows in asked]
    if lacking := [(pipeline, new) for pipeline, new in lacking if new]:
        read = ((p.query, read_windows(p.features, new)) for p, new in lacking)
        curves = iter(lacking[0][0].ranker.score_queries(read))
        for pipeline, new in lacking:
            pipeline.scored.update(zip(new, islice(curves, len(new)), strict=True))


def _needed_score(best: np.ndarray, top: int | None, min_score: float | None) -> float:
    """Give the score that a window must reach to matter, from the `best` score of each."""
    return float(max(min_score or 0, np.sort(best)[-top] if top and top <= len(best) else 0))
