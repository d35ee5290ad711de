"""This module measures the share of each gloss's tokens that search finds, by cross-validation.

What is glossed in full is cut into a few folds. Each is hidden in turn, and its tokens are sought
with what is left. The folds are contiguous, because a token is much easier to find from an example
in the next sentence than from one in another recording.
"""

from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import replace
from typing import TypeVar

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import FPS, iou
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.lexicon.transcripts import person_key
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pipeline import RankingPipeline
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.priors.held_out import hidden_in
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.trained_spans import TrainedSpans
from signlookup.spotting.windows import STRIDE, feature_rows, window_count
from signlookup_index import Store

T = TypeVar("T")

FOLDS = 5
_PER_FOLD = 10
"""At most this many tokens of one gloss are sought in each fold."""
_POOLED_GLOSSES = 200
"""This many glosses, of all frequencies, show what recall is usual."""
_RIGHT_IOU, _LOWEST_SCORE = 0.25, 0.005
_USUAL_WEIGHT = 4.0
"""The usual recall counts for as much as this many of a gloss's own tokens."""
_MOST_WEIGHT = 15.0
"""A gloss's own tokens count for at most this many, since other footage differs from theirs."""


class HeldOutScores:
    """These are the scores that search gave to held-out tokens, by the key of their gloss.

    `pooled` are the glosses that stand for all. `tokens` counts each gloss's glossed tokens.
    """

    def __init__(
        self, scores: dict[str, list[float]], pooled: Iterable[str], tokens: dict[str, int]
    ) -> None:
        self.scores, self._tokens = scores, tokens
        bands = defaultdict[int, list[float]](list)
        for key in pooled:
            bands[self._band(key)] += scores.get(key, [])
        self._bands = {band: np.array(some) for band, some in bands.items()}
        self._all = np.array([score for some in bands.values() for score in some])

    def _band(self, key: str) -> int:
        """Put glosses of like frequency together, since one with more tokens is found better."""
        return max(self._tokens.get(key, 0), 2).bit_length()

    def recall(self, key: str, score: float) -> tuple[float, float]:
        """Give the beta distribution of the share of a gloss's tokens that reach a score.

        Its two parameters are the weights of found and of missed tokens. Where the gloss has few
        held-out tokens, it is near the recall of other glosses that are as frequent.
        """
        score = max(score, _LOWEST_SCORE)
        usual = ((self._all >= score).sum() + 0.5) / (len(self._all) + 1)
        band, own = self._bands.get(self._band(key), np.zeros(0)), self.scores.get(key, [])
        usual = ((band >= score).sum() + _USUAL_WEIGHT * usual) / (len(band) + _USUAL_WEIGHT)
        weight = min(len(own), _MOST_WEIGHT)
        found = weight * sum(one >= score for one in own) / max(len(own), 1)
        return found + _USUAL_WEIGHT * usual, weight - found + _USUAL_WEIGHT * (1 - usual)


def score_held_out(
    index: OpenIndex, tokens: Sequence[Token], keys: Collection[str], progress: OnProgress = silent
) -> HeldOutScores:
    """Seek the tokens of some glosses, each with a query that knows nothing of its fold.

    `tokens` are all that are glossed in full, by person, recording and time. A token is left out if
    its gloss has no example outside the fold, since the real search has one. So is a token that
    the index's model was trained on, which it finds more easily than any other.
    """
    priors, ranker, trained = index.prepare(progress), index.ranker(), TrainedSpans(index.weights)
    if all(token in trained for token in tokens):
        raise SignlookupError(
            "the index's model was trained on all the glossed tokens, so none can show what it "
            "misses: finish some random stretches in the glossing view of `corpus.serve()`"
        )
    counts = Counter(token.key for token in tokens)
    # The same glosses are pooled whichever are asked for, so that each gets the same estimate.
    entries = Dictionary(index).entries
    repeated = [key for key, count in counts.items() if count > 1 or key in entries]
    pooled = _evenly(sorted(repeated, key=lambda key: (counts[key], key)), _POOLED_GLOSSES)
    wanted, scores = {*pooled, *keys}, defaultdict[str, list[float]](list)
    folds = _folds(tokens)
    for number, fold in enumerate(folds, 1):
        by_gloss = defaultdict(list)
        for token in (token for token in fold if token.key in wanted and token not in trained):
            by_gloss[token.key].append(token)
        held_out = _HeldOutIndex(index, priors, _regions(fold))
        stage = f"measuring recall, part {number} of {len(folds)}"
        for key, own in counted(stage, list(by_gloss.items()), progress):
            if query := held_out.query(own[0].gloss, key, ranker):
                sought = _evenly(own, _PER_FOLD)
                scores[key] += (_score(index.store, ranker, query, token) for token in sought)
    return HeldOutScores(dict(scores), pooled, dict(counts))


def share_of_new_signers(tokens: Sequence[Token]) -> float:
    """Give the share of the tokens that are held out together with all others of their signer."""
    folds = [Counter(person_key(token.track) for token in fold) for fold in _folds(tokens)]
    spread = Counter(person for fold in folds for person in fold)
    return sum(n for f in folds for person, n in f.items() if spread[person] == 1) / len(tokens)


def _folds(tokens: Sequence[Token]) -> list[Sequence[Token]]:
    size = max(-(-len(tokens) // FOLDS), 1)
    return [tokens[first : first + size] for first in range(0, len(tokens), size)]


def _evenly(items: Sequence[T], most: int) -> list[T]:
    """Take at most so many items, evenly from the first to the last."""
    return [items[n] for n in np.linspace(0, len(items) - 1, min(len(items), most)).astype(int)]


def _regions(fold: Sequence[Token]) -> Iterator[Occurrence]:
    """Give, for each track, the span from a fold's first token on it to its last."""
    by_track = defaultdict(list)
    for token in fold:
        by_track[token.track.id].append(token)
    for own in by_track.values():
        yield Occurrence(own[0].track, min(t.start for t in own), max(t.end for t in own))


class _HeldOutIndex(OpenIndex):
    """This is an index without the tokens, verdicts and examples that lie in some regions."""

    def __init__(self, index: OpenIndex, priors: Priors, regions: Iterable[Occurrence]) -> None:
        super().__init__(index.path)
        self._whole, self._store = index, index.store
        self._hidden = hidden_in(index.store, regions)
        self._held_out = Priors(index.store, priors, self._hidden)
        self._dictionary = Dictionary(self)

    @property
    def extractor(self) -> Extractor:
        return self._whole.extractor

    def priors(self, progress: OnProgress = silent) -> Priors:
        return self._held_out

    def query(self, gloss: str, key: str, ranker: Ranker) -> Query | None:
        """Make the query that `link` would make for a gloss, or None if it has no example."""
        dictionary = self._dictionary
        entry = dictionary.entries.get(key) or DictionaryEntry(gloss, ())
        examples = tuple(
            example
            for example in entry.examples
            for track, first in [(dictionary.person(example), example.first_frame)]
            if not (
                track
                and self._hidden(Occurrence(track, first / FPS, (first + example.frames) / FPS))
            )
        )
        try:
            query = dictionary.query_of(replace(entry, examples=examples))
        except BadFileError:
            return None
        return self._held_out.with_context(replace(query, words=entry.words), ranker)


def _score(store: Store, ranker: Ranker, query: Query, token: Token) -> float:
    """Give the score of a query's best hit on a token, or 0 if there is none."""
    track, rows = token.track, feature_rows(token.track, token.span)
    numbers = range(rows.start // STRIDE, min(rows.stop // STRIDE + 1, window_count(track.frames)))
    if not numbers:
        return 0.0
    pipeline = RankingPipeline(store.features, ranker, query, {track.id: track})
    pipeline.add([(track.id, number) for number in numbers], None, _LOWEST_SCORE)
    right = (m for m in pipeline.matches(_LOWEST_SCORE) if iou(m.span, token.span) >= _RIGHT_IOU)
    return max((match.score for match in right), default=0.0)
