"""Form, text, rivals and frequency as one score. Whatever ranks signs does it through `Context`.

The score is a sum of log-odds. See docs/context.md for the reasons.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from signlookup.spotting.mentions import Mentions
from signlookup.spotting.pooling import Signs, Space
from signlookup_index.records import TrackRecord

RANKER_SHARE = 0.4
"""Of the form's log-odds, where the corpus has something to pool."""


@dataclass(frozen=True)
class Weights:
    """All that is fitted to a corpus's glosses. `length` is that of its usual sign, in frames."""

    slope: float = 10.0
    offset: float = -1.4
    frequency: float = 1.0
    length: float = 12.5

    def log_odds(self, likeness: np.ndarray, log_share: Any = 0.0) -> np.ndarray:
        """`log_share` is a sign's share of all signs, against one in 300."""
        return np.asarray(self.slope * (likeness - 0.5) + self.offset + self.frequency * log_share)


@dataclass(frozen=True, eq=False)
class Rivals:
    """Every gloss that has tokens. A stretch is at most one of them."""

    signs: Signs
    log_shares: np.ndarray
    weights: Weights

    def odds(self, stretches: np.ndarray) -> np.ndarray:
        """(N, G) for (N, lengths, width)."""
        return np.exp(self.weights.log_odds(self.signs.likeness(stretches), self.log_shares))


@dataclass(frozen=True, eq=False)
class Context:
    """What a corpus knows that bears on one query.

    A stretch may be like any of `signs`, which are pooled from the sign's tokens if `by_tokens`,
    and else from the query's examples. `own` are the rivals that are this sign itself, and the
    (K, width) `rejected` are rivals of it alone.
    """

    space: Space
    signs: Signs
    weights: Weights
    ranker_share: float
    by_tokens: bool
    log_share: float
    rivals: Rivals
    own: Sequence[int]
    rejected: np.ndarray
    mentions: Mentions | None = None

    def text(self, track: TrackRecord | None, rows: np.ndarray) -> np.ndarray:
        return (
            self.mentions.log_odds(track, rows) if self.mentions and track else np.zeros(len(rows))
        )

    def alone(self, likeness: np.ndarray, ranked: np.ndarray | None, text: Any) -> np.ndarray:
        """The log-odds of the sign, had it no rivals. `ranked` is the ranker's log-odds, if run."""
        pooled = self.weights.log_odds(likeness, self.log_share) + text
        if ranked is None:
            return np.asarray(pooled)
        # Against the default line, so that weights fitted without the ranker still hold with it.
        return np.asarray(pooled + self.ranker_share * (ranked - Weights().log_odds(likeness)))

    def against(self, stretches: np.ndarray, rival_odds: np.ndarray | None = None) -> np.ndarray:
        """(N,) to subtract for (N, lengths, width), whose `rivals.odds` may be at hand."""
        odds = self.rivals.odds(stretches) if rival_odds is None else rival_odds
        others = odds.sum(1, dtype=float) - odds[:, self.own].sum(1, dtype=float)
        refused = np.exp(self.weights.log_odds((stretches @ self.rejected.T).max(1))).sum(1)
        return np.asarray(np.log1p(np.maximum(others, 0) + refused))


class Panel:
    """Many queries' contexts, to compare all of them with a stretch at once."""

    def __init__(self, contexts: Sequence[Context]) -> None:
        self.space, self.length = contexts[0].space, contexts[0].weights.length
        self.signs = Signs(
            np.concatenate([context.signs.vectors for context in contexts]),
            np.concatenate([context.signs.log_lengths for context in contexts]),
        )
        self._firsts = np.cumsum([0, *(len(context.signs.vectors) for context in contexts[:-1])])
        lines = np.array([context.alone(np.arange(2.0), None, 0) for context in contexts])
        self._offsets, self._slopes = lines[:, 0], lines[:, 1] - lines[:, 0]

    def best(self, likeness: np.ndarray) -> np.ndarray:
        """(..., queries) from the (..., G) likeness to `signs`."""
        return np.asarray(np.maximum.reduceat(likeness, self._firsts, axis=-1))

    def log_odds(self, best: np.ndarray) -> np.ndarray:
        """By pooled form and frequency alone."""
        return np.asarray(best * self._slopes + self._offsets)
