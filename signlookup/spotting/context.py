"""This module combines a sign's form with nearby text, rival glosses and frequency in one score.

The score is a sum of log-odds. See docs/reference/ranking.md for the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from signlookup.spotting.mentions import Mentions
from signlookup.spotting.pooling import USUAL_LENGTH, PoolingSpace, Prototypes

RANKER_SHARE, RANKER_SHARE_FOR_CLIPS = 0.3, 0.65
"""The ranker has these shares of the log-odds of form, for a gloss with tokens and for clips.

The rest comes from the likeness to the prototypes.
"""
_OUTDONE = 0.7
"""Rivals that fit better than the sign count this much more, since only the sign gets the text."""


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

    def text_log_odds(self, track_ids: Sequence[int], rows: np.ndarray) -> np.ndarray:
        """Give the log-odds that the text adds at (N, ...) rows of N tracks, or 0 with no text."""
        return self.mentions.log_odds(track_ids, rows) if self.mentions else np.zeros(rows.shape)

    def log_odds(self, similarity: np.ndarray, ranked: np.ndarray | None, text: Any) -> np.ndarray:
        """Give the sign's log-odds before rivals. `ranked` is the ranker's, if it has run."""
        pooled = self.weights.log_odds(similarity, self.log_share) + self.bias + text
        return np.asarray(pooled if ranked is None else pooled + self.gain(similarity, ranked))

    def gain(self, similarity: np.ndarray, ranked: np.ndarray) -> np.ndarray:
        """Give what the ranker's log-odds, `ranked`, add to those of pooled form."""
        # This is relative to the default weights, so that those fitted without the ranker hold.
        return np.asarray(self.ranker_share * (ranked - Weights().log_odds(similarity)))

    def penalty(self, signs: np.ndarray) -> np.ndarray:
        """Give the (N,) log-odds that (N, width) pooled signs lose to the rivals."""
        odds = self.rivals.odds(signs)
        others = odds.sum(1, dtype=float) - odds[:, self.own_rivals].sum(1, dtype=float)
        rejected_odds = np.exp(self.weights.log_odds(signs @ self.rejected.T)).sum(1)
        against = np.maximum(others, 0) + rejected_odds
        similarity = (signs @ self.prototypes.vectors.T).max(1)
        own = np.exp(self.weights.log_odds(similarity, self.log_share))
        return np.asarray(np.log1p(against) + _OUTDONE * np.log1p(against / (1 + own)))
