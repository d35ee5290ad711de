"""A user's material as one extractor sees it: lessons to learn from, and held-out figures."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.progress import OnProgress, Progress, counted
from signlookup.core.spans import FPS, merge_spans, to_frame
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Track
from signlookup.evaluation.queries import EvalQuery
from signlookup.evaluation.reference import scored_regions
from signlookup.evaluation.report import Evaluation
from signlookup.evaluation.run import run_queries
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.windows import MARGIN, STRIDE
from signlookup.training.dataset import Dataset, LabelledClip, choose_queries
from signlookup.training.pairs import QuerySample, Target
from signlookup_index import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

QUERIES_PER_GLOSS, MAX_QUERIES = 6, 4000
VERDICT_SHARE = 0.25
NO_PAIRS = "no gloss occurs twice in the training signs; annotate more, or give `dictionary=`"
_CONTEXT = 32
"""Frames encoded on either side of a stretch, so that its features are nearly a whole track's."""

Rows = tuple[int, int]


class Encoded:
    """Features and queries by `extractor`, each made once. The index's own are read from it."""

    def __init__(self, store: "Store", extractor: Extractor, progress: OnProgress) -> None:
        self.store, self.extractor, self.progress = store, extractor, progress
        stored = store.encoding and store.encoding.weights_hash
        self.is_indexed = extractor.spec.weights_hash == stored
        self._examples: dict[LabelledClip, Example] = {}
        self._stretches: dict[tuple[int, Rows], np.ndarray] = {}

    def query(self, sample: LabelledClip) -> Query:
        if sample not in self._examples:
            self._examples[sample] = self.extractor.example(sample.track, sample.video)
        return Query(sample.gloss, (self._examples[sample],), source=sample.token)

    def _features(self, track: TrackRecord, start: int, end: int) -> np.ndarray:
        if self.is_indexed:
            return np.array(self.store.features(track.id)[start:end])
        first = max(start - _CONTEXT, 0)
        frames = track.first_frame + first, track.first_frame + end + _CONTEXT
        features = self.extractor.encode(
            Track.stored(self.store, track).cut(*frames), track.video.path
        )
        return features[start - first : end - first]

    def report(
        self, tokens: Sequence[Token], queries: Sequence[LabelledClip], ranker: Ranker
    ) -> Evaluation:
        """How well the queries find these held-out tokens."""
        tracks = {token.track.id: token.track for token in tokens}
        stretches = _stretches(tokens, MARGIN)

        def features(track_id: int) -> np.ndarray:
            rows = np.zeros((tracks[track_id].frames, self.extractor.dim), np.float16)
            for stretch in stretches[track_id]:
                if (track_id, stretch) not in self._stretches:
                    self._stretches[track_id, stretch] = self._features(tracks[track_id], *stretch)
                rows[slice(*stretch)] = self._stretches[track_id, stretch]
            return rows

        probes = [
            EvalQuery(sample.gloss, partial(self.query, sample), sample.token) for sample in queries
        ]
        return run_queries(tokens, probes, ranker, features, progress=self.progress)

    def lessons(self, dataset: Dataset, seed: int) -> list[QuerySample]:
        """Pairs are drawn from each equally often, so the annotations' lesson may be repeated."""
        tokens = dataset.split.train
        glosses = [token.gloss for token in (*tokens, *dataset.accepted, *dataset.rejected)]
        samples = choose_queries(dataset.samples, glosses, QUERIES_PER_GLOSS, MAX_QUERIES, seed)
        counts = Counter(normalize_name(token.gloss) for token in (*tokens, *dataset.accepted))
        queries = defaultdict(list)
        for sample in counted("encoding queries", samples, self.progress):
            if counts[sample.gloss] > (sample.token is not None):
                queries[sample.gloss].append(self.query(sample))
        annotated = self.lesson(tokens, [query for ps in queries.values() for query in ps])
        if not annotated.queries:
            raise SignlookupError(NO_PAIRS)

        # A verdict says nothing of other glosses, so each gloss's verdicts are a lesson apart.
        judged = []
        for gloss, found, refused in _verdicts_by_gloss(dataset):
            found += [token for token in tokens if normalize_name(token.gloss) == gloss][:4]
            if (lesson := self.lesson(found, queries[gloss], refused, MARGIN)).queries:
                judged.append(lesson)
        return [annotated] * max(round(len(judged) * (1 / VERDICT_SHARE - 1)), 1) + judged

    def lesson(
        self,
        tokens: Sequence[Token],
        queries: Sequence[Query],
        without: Sequence[Token] = (),
        margin: int = 0,
    ) -> QuerySample:
        """The stretches of `tokens` and of `without`, which hold no sign, end to end."""
        everything = [*tokens, *without]
        tracks = {token.track.id: token.track for token in everything}
        stretches = [
            (t, rows) for t, found in _stretches(everything, margin).items() for rows in found
        ]
        total = sum(end - start + STRIDE for _, (start, end) in stretches)
        features = np.zeros((total, self.extractor.dim), np.float16)
        shifts, at = defaultdict(list), 0
        for track_id, (start, end) in stretches:
            self.progress(Progress("encoding footage", at / FPS, total / FPS, seconds=True))
            features[at : at + end - start] = self._features(tracks[track_id], start, end)
            shifts[track_id].append((start, at - start))
            at += end - start + STRIDE

        occurrences = []
        for token in tokens:
            start, end = _rows(token.track, token.start, token.end)
            if start < end:
                own = shifts[token.track.id]
                shift = own[bisect(own, start, key=lambda pair: pair[0]) - 1][1]
                if features[start + shift : end + shift].any():
                    gloss = normalize_name(token.gloss)
                    occurrences.append(Target(gloss, start + shift, end + shift, token))
        return QuerySample(features, occurrences, queries)


def _verdicts_by_gloss(dataset: Dataset) -> list[tuple[str, list[Token], list[Token]]]:
    groups: dict[str, tuple[list[Token], list[Token]]] = defaultdict(lambda: ([], []))
    for side, tokens in enumerate((dataset.accepted, dataset.rejected)):
        for token in tokens:
            groups[normalize_name(token.gloss)][side].append(token)
    return [(gloss, *sides) for gloss, sides in sorted(groups.items())]


def _rows(track: TrackRecord, start: float, end: float, margin: int = 0) -> Rows:
    first, last = to_frame(start) - margin, to_frame(end) + margin
    return max(first - track.first_frame, 0), min(last - track.first_frame, track.frames)


def _stretches(tokens: Sequence[Token], margin: int) -> dict[int, list[Rows]]:
    """By track, the rows that the tokens and the pauses between them cover."""
    tracks = {token.track.id: token.track for token in tokens}
    stretches = {}
    for track_id, spans in scored_regions(tokens).items():
        rows = merge_spans(_rows(tracks[track_id], *span, margin) for span in spans)
        stretches[track_id] = [(int(start), int(end)) for start, end in rows if start < end]
    return stretches
