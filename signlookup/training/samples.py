"""This module encodes a dataset with one extractor, to train the Transformer and to evaluate."""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Sequence
from functools import cache
from itertools import chain

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.progress import OnProgress, Progress, counted
from signlookup.core.spans import FPS, merge_spans, to_frame
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Track
from signlookup.evaluation.reference import scored_regions
from signlookup.features.trim.postures import Rows
from signlookup.spotting.queries import Query
from signlookup.spotting.windows import MARGIN, STRIDE, Features
from signlookup.training.dataset import Dataset, LabelledClip, by_gloss, choose_queries
from signlookup.training.pairs import QuerySample, Target
from signlookup_index import Store, TrackRecord

QUERIES_PER_GLOSS, MAX_QUERIES = 6, 4000
VERDICT_SHARE = 0.25
"""This share of the training pairs is drawn from verdicts and links, if there are any."""

NO_PAIRS = "no gloss occurs twice in the training signs; annotate more, or give `dictionary=`"
_CONTEXT = 32
"""So many frames are encoded around a stretch, so that its features are nearly a whole track's."""


class EncodedCorpus:
    """This computes a corpus's features and queries with `extractor`.

    If that is the index's own extractor (`is_indexed`), features are read from the index.
    """

    def __init__(self, store: Store, extractor: Extractor, progress: OnProgress) -> None:
        self.store, self.extractor, self.progress = store, extractor, progress
        stored = store.encoding and store.encoding.weights_hash
        self.is_indexed = extractor.spec.weights_hash == stored
        self._examples: dict[LabelledClip, Example] = {}

    def query(self, clip: LabelledClip) -> Query:
        """Make a query of a labelled clip."""
        if clip not in self._examples:
            self._examples[clip] = self.extractor.example(clip.track, clip.video)
        return Query(clip.gloss, (self._examples[clip],), source=clip.token)

    def _features(self, track: TrackRecord, start: int, end: int) -> np.ndarray:
        """Read or compute the features of these rows of a track."""
        if self.is_indexed:
            return np.array(self.store.features(track.id)[start:end])
        first = max(start - _CONTEXT, 0)
        frames = track.first_frame + first, track.first_frame + end + _CONTEXT
        cut = Track.stored(self.store, track).cut(*frames)
        return self.extractor.encode(cut, track.video.path)[start - first : end - first]

    def features_at(self, tokens: Sequence[Token]) -> Features:
        """Make a function that gives a track's features around these tokens, and zero elsewhere."""
        tracks = {token.track.id: token.track for token in tokens}
        stretches = _stretches(tokens, MARGIN)

        @cache
        def features(track_id: int) -> np.ndarray:
            rows = np.zeros((tracks[track_id].frames, self.extractor.dim), np.float16)
            for start, end in stretches[track_id]:
                rows[start:end] = self._features(tracks[track_id], start, end)
            return rows

        return features

    def samples(self, dataset: Dataset, seed: int) -> list[QuerySample]:
        """Make the Transformer's training samples from the annotations, verdicts and links.

        Pairs are drawn from each sample equally often, so that of the annotations may be repeated.
        """
        tokens = dataset.split.train
        spotted = [*dataset.accepted, *(link.token for link in dataset.links if link.token)]
        glosses = [token.gloss for token in (*tokens, *spotted, *dataset.rejected)]
        clips = choose_queries(dataset.clips, glosses, QUERIES_PER_GLOSS, MAX_QUERIES, seed)
        counts = Counter(normalize_name(token.gloss) for token in (*tokens, *spotted))
        queries = defaultdict(list)
        for clip in counted("encoding queries", clips, self.progress):
            if counts[clip.gloss] > (clip.token is not None):
                queries[clip.gloss].append(self.query(clip))
        annotated = self.sample(tokens, list(chain.from_iterable(queries.values())))
        if not annotated.queries:
            raise SignlookupError(NO_PAIRS)

        # A verdict or a link says nothing of other glosses, so each gloss has a separate sample.
        from_verdicts = []
        glossed, accepted, rejected = map(by_gloss, (tokens, spotted, dataset.rejected))
        for gloss in sorted({*accepted, *rejected}):
            found = accepted[gloss] + glossed[gloss][:4]
            if (sample := self.sample(found, queries[gloss], rejected[gloss], MARGIN)).queries:
                from_verdicts.append(sample)
        repeats = max(round(len(from_verdicts) * (1 / VERDICT_SHARE - 1)), 1)
        return [annotated] * repeats + from_verdicts

    def sample(
        self,
        tokens: Sequence[Token],
        queries: Sequence[Query],
        negatives: Sequence[Token] = (),
        margin: int = 0,
    ) -> QuerySample:
        """Make one sample of the stretches of `tokens` and of `negatives`, laid end to end.

        Only `tokens` become signs to find. Each stretch is widened by `margin` frames.
        """
        everything = [*tokens, *negatives]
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

        targets = []
        for token in tokens:
            start, end = _rows(token.track, token.start, token.end)
            if start < end:
                track_shifts = shifts[token.track.id]
                shift = track_shifts[bisect(track_shifts, start, key=lambda pair: pair[0]) - 1][1]
                if features[start + shift : end + shift].any():
                    gloss = normalize_name(token.gloss)
                    targets.append(Target(gloss, start + shift, end + shift, token))
        return QuerySample(features, targets, queries)


def _rows(track: TrackRecord, start: float, end: float, margin: int = 0) -> Rows:
    """Convert a span in seconds, widened by `margin` frames, to rows of a track."""
    first, last = to_frame(start) - margin, to_frame(end) + margin
    return max(first - track.first_frame, 0), min(last - track.first_frame, track.frames)


def _stretches(tokens: Sequence[Token], margin: int) -> dict[int, list[Rows]]:
    """Find, by track, the rows that the tokens and the pauses between them cover."""
    tracks = {token.track.id: token.track for token in tokens}
    stretches = {}
    for track_id, spans in scored_regions(tokens).items():
        rows = merge_spans(_rows(tracks[track_id], *span, margin) for span in spans)
        stretches[track_id] = [(int(start), int(end)) for start, end in rows if start < end]
    return stretches
