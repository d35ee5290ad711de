"""This module combines a sign's form with nearby text, rival glosses and frequency in one score.

Half of a sign's tokens are taken to follow a mention of its word, and half to lie anywhere. So a
rare word counts for much, a missing one costs little, and one that never occurs costs nothing.

The score is a sum of log-odds. See docs/reference/ranking.md for the reasons.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr

from signlookup.core.spans import FPS
from signlookup.spotting.pooling import USUAL_LENGTH, PoolingSpace, Prototypes
from signlookup.spotting.windows import STRIDE, Window, window_count
from signlookup_index.records import TrackRecord

_SPREAD, _AT_WORD, _FOLLOWING = 1.0 * FPS, 0.7, 0.5
"""These are the spread of a sign around its word in frames, and two shares of its tokens.

Of the tokens that follow a mention, `_AT_WORD` lie at the word, and the rest anywhere in its piece
of text. `_FOLLOWING` of all tokens follow a mention.
"""
_UNMENTIONED = 600 * FPS
"""Any sign also occurs once in this many frames with no word for it, which bounds the gain."""
_LEAST_WEIGHT = 0.25
"""Text that is not trusted at all still has this weight."""
_REACH = 4 * _SPREAD

RANKER_SHARE, RANKER_SHARE_FOR_CLIPS = 0.3, 0.65
"""The ranker has these shares of the log-odds of form, for a gloss with tokens and for clips.

The rest comes from the likeness to the prototypes.
"""
_OUTDONE = 0.7
"""Rivals that fit better than the sign count this much more, since only the sign gets the text."""


@dataclass(frozen=True, eq=False)
class Mentions:
    """These are the places where the imported text has a query's words.

    There are `count` mentions in `frames` frames of footage with text. They lie in the pieces of
    text `annotation_ids`, and only the tracks `track_ids` can have any. `read` is what `on` caches.
    """

    count: int
    frames: float
    annotation_ids: frozenset[int]
    track_ids: frozenset[int]
    read: Callable[[TrackRecord], tuple[np.ndarray, float | None]]
    _read: dict[int, tuple[np.ndarray, float | None]] = field(default_factory=dict)

    def on(self, track: TrackRecord) -> tuple[np.ndarray, float | None]:
        """Give a track's mentions, and the trust in its text, which is None if it has no text.

        The mentions are (M, 3) rows of the track's features: where the signing of the piece of text
        starts, where it ends, and where the signing of the word lies.
        """
        if track.id not in self._read:
            self._read[track.id] = self.read(track)
        return self._read[track.id]

    def log_odds(self, track: TrackRecord, rows: np.ndarray) -> np.ndarray:
        """Give the (N,) log-odds that the text adds for signs centred on these rows."""
        found, trust = self.on(track)
        if trust is None or not self.count:
            return np.zeros(len(rows))
        expected = np.zeros(len(rows))
        for first in range(0, len(rows) if len(found) else 0, 256):
            some = rows[first : first + 256]
            near = (found[:, 1] > some.min() - _REACH) & (found[:, 0] < some.max() + _REACH)
            expected[first : first + 256] = density(found[near], some[:, None]).sum(1)
        return self._gain(expected, trust)

    def _gain(self, expected: np.ndarray, trust: float | np.ndarray) -> np.ndarray:
        rate = self.count / self.frames
        ratio = expected / (rate + 1 / _UNMENTIONED)
        mentioned = rate / (rate + 1 / _UNMENTIONED)
        weight = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * trust
        return np.asarray(weight * np.log(1 + _FOLLOWING * (ratio - mentioned)))

    def windows(self, tracks: Iterable[TrackRecord]) -> dict[Window, float]:
        """Map each window near a mention to about the most log-odds that it gains, least first."""
        found = [(track, *self.on(track)) for track in tracks if track.id in self.track_ids]
        found = [(track, rows, trust) for track, rows, trust in found if len(rows)]
        if not found:
            return {}
        owners = np.repeat(
            [(track.id, window_count(track.frames), trust) for track, _, trust in found],
            [len(rows) for _, rows, _ in found],
            axis=0,
        )
        mentions = np.concatenate([rows for _, rows, _ in found])
        numbers = mentions[:, 2] // STRIDE + np.arange(-2, 3)[:, None]
        nearest = mentions[:, 2].clip(numbers * STRIDE, numbers * STRIDE + STRIDE)
        gains = self._gain(density(mentions, nearest), owners[:, 2])
        kept = (gains > 0) & (numbers >= 0) & (numbers < owners[:, 1])
        order = np.argsort(gains[kept], kind="stable")
        ids = np.broadcast_to(owners[:, 0], numbers.shape)
        columns = (column[kept][order].astype(int).tolist() for column in (ids, numbers))
        return dict(zip(zip(*columns, strict=True), gains[kept][order].tolist(), strict=True))


def density(mentions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give the probability that the sign for each mention lies at each row.

    `mentions` is (M, 3), and `rows` is (..., M) or (..., 1).
    """
    start, end, word = mentions.T
    at_word = np.exp(-0.5 * ((rows - word) / _SPREAD) ** 2) / (_SPREAD * np.sqrt(2 * np.pi))
    under = (ndtr((rows - start) / _SPREAD) - ndtr((rows - end - 1) / _SPREAD)) / (end - start + 1)
    return np.asarray(_AT_WORD * at_word + (1 - _AT_WORD) * under)


@dataclass(frozen=True)
class Weights:
    """These weights turn a similarity into log-odds. They are fitted to a corpus's glosses.

    `length` is that of the corpus's usual sign, in frames.
    """

    slope: float = 10.0
    offset: float = -1.4
    frequency: float = 1.0
    length: float = USUAL_LENGTH

    def log_odds(self, similarity: np.ndarray, log_share: Any = 0.0) -> np.ndarray:
        """Turn similarity into log-odds. `log_share` is the sign's frequency, from `log_shares`."""
        return np.asarray(
            self.slope * (similarity - 0.5) + self.offset + self.frequency * log_share
        )


@dataclass(frozen=True, eq=False)
class Rivals:
    """The rivals are all glosses that have tokens. A stretch of signing is at most one of them."""

    prototypes: Prototypes
    log_shares: np.ndarray
    weights: Weights

    def odds(self, signs: np.ndarray) -> np.ndarray:
        """Give the (N, G) odds of each gloss for (N, width) pooled signs."""
        return np.exp(self.weights.log_odds(signs @ self.prototypes.vectors.T, self.log_shares))


@dataclass(frozen=True, eq=False)
class Context:
    """A context holds the priors that bear on one query.

    A stretch may resemble any of the `prototypes`. These are pooled from the sign's `tokens` if it
    has any, and otherwise from the query's examples. The sign usually lasts `frames` frames, and
    its own record adds the log-odds `bias`. `own_rivals` are the rows of `rivals` that are this
    sign itself. `rejected`, (K, width), are its rejected hits, which are rivals of this sign alone.
    """

    space: PoolingSpace
    prototypes: Prototypes
    weights: Weights
    ranker_share: float
    tokens: int
    frames: float
    log_share: float
    bias: float
    rivals: Rivals
    own_rivals: Sequence[int]
    rejected: np.ndarray
    mentions: Mentions | None = None

    def text_log_odds(self, track: TrackRecord | None, rows: np.ndarray) -> np.ndarray:
        """Give the log-odds that the text adds at these rows, which are 0 where there is none."""
        if self.mentions and track:
            return self.mentions.log_odds(track, rows)
        return np.zeros(len(rows))

    def log_odds(self, similarity: np.ndarray, ranked: np.ndarray | None, text: Any) -> np.ndarray:
        """Give the sign's log-odds before rivals. `ranked` is the ranker's, if it has run."""
        pooled = self.weights.log_odds(similarity, self.log_share) + self.bias + text
        if ranked is None:
            return np.asarray(pooled)
        # This is relative to the default weights, so that those fitted without the ranker hold.
        return np.asarray(pooled + self.ranker_share * (ranked - Weights().log_odds(similarity)))

    def penalty(self, signs: np.ndarray, rival_odds: np.ndarray | None = None) -> np.ndarray:
        """Give the (N,) log-odds that (N, width) pooled signs lose to the rivals.

        A caller that has their `rivals.odds` already can pass those as `rival_odds`.
        """
        odds = self.rivals.odds(signs) if rival_odds is None else rival_odds
        others = odds.sum(1, dtype=float) - odds[:, self.own_rivals].sum(1, dtype=float)
        rejected_odds = np.exp(self.weights.log_odds(signs @ self.rejected.T)).sum(1)
        against = np.maximum(others, 0) + rejected_odds
        similarity = (signs @ self.prototypes.vectors.T).max(1)
        own = np.exp(self.weights.log_odds(similarity, self.log_share))
        return np.asarray(np.log1p(against) + _OUTDONE * np.log1p(against / (1 + own)))


class ContextBatch:
    """A batch stacks the contexts of many queries, to compare them all with a stretch at once."""

    def __init__(self, contexts: Sequence[Context]) -> None:
        self.space, self.length = contexts[0].space, contexts[0].weights.length
        self.prototypes = Prototypes(
            np.concatenate([context.prototypes.vectors for context in contexts]),
            np.concatenate([context.prototypes.log_lengths for context in contexts]),
        )
        self._firsts = np.cumsum([0, *(len(c.prototypes.vectors) for c in contexts[:-1])])
        lines = np.array([context.log_odds(np.arange(2.0), None, 0) for context in contexts])
        self._offsets, self._slopes = lines[:, 0], lines[:, 1] - lines[:, 0]

    def best(self, similarity: np.ndarray) -> np.ndarray:
        """Reduce the (..., G) similarity to `prototypes` to each query's best, (..., queries)."""
        return np.asarray(np.maximum.reduceat(similarity, self._firsts, axis=-1))

    def log_odds(self, best: np.ndarray) -> np.ndarray:
        """Turn the result of `best` into log-odds, by pooled form and frequency alone."""
        return np.asarray(best * self._slopes + self._offsets)
