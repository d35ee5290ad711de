"""This module combines a sign's form with nearby text, rival glosses and frequency in one score.

Half of a sign's tokens are taken to follow a mention of its word, and half to lie anywhere. So a
rare word counts for much, a missing one costs little, and one that never occurs costs nothing.

The score is a sum of log-odds. See docs/context.md for the reasons.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from scipy.special import ndtr

from signlookup.core.spans import FPS
from signlookup.spotting.pooling import Signs, Space
from signlookup.spotting.windows import STRIDE, Window, window_count
from signlookup_index.records import TrackRecord

_SPREAD, _AT_WORD, _FOLLOWING = 1.0 * FPS, 0.7, 0.5
_UNSPOKEN = 600 * FPS
"""Any sign also comes once in this many frames with no word for it, which bounds the gain."""
_LEAST_WEIGHT = 0.25
_REACH = 4 * _SPREAD


@dataclass(frozen=True, eq=False)
class Mentions:
    """There are `count` in `frames` of footage that has text, in the pieces `annotation_ids`.

    `read` gives a track's as (M, 3) rows of its features: where the signing of the text starts and
    ends, and where that of the word lies. With them comes the trust in that text, or None if the
    track has no text. Only the tracks `track_ids` can have any.
    """

    count: int
    frames: float
    annotation_ids: frozenset[int]
    track_ids: frozenset[int]
    read: Callable[[TrackRecord], tuple[np.ndarray, float | None]]
    _read: dict[int, tuple[np.ndarray, float | None]] = field(default_factory=dict)

    def on(self, track: TrackRecord) -> tuple[np.ndarray, float | None]:
        if track.id not in self._read:
            self._read[track.id] = self.read(track)
        return self._read[track.id]

    def log_odds(self, track: TrackRecord, rows: np.ndarray) -> np.ndarray:
        """(N,) for signs whose middles lie at these rows."""
        found, trust = self.on(track)
        if trust is None or not self.count:
            return np.zeros(len(rows))
        expected = np.zeros(len(rows))
        for first in range(0, len(rows) if len(found) else 0, 256):
            some = rows[first : first + 256]
            near = (found[:, 1] > some.min() - _REACH) & (found[:, 0] < some.max() + _REACH)
            expected[first : first + 256] = density(found[near], some[:, None]).sum(1)
        return self._weighed(expected, trust)

    def _weighed(self, expected: np.ndarray, trust: float | np.ndarray) -> np.ndarray:
        rate = self.count / self.frames
        ratio = expected / (rate + 1 / _UNSPOKEN)
        spoken = rate / (rate + 1 / _UNSPOKEN)
        weight = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * trust
        return np.asarray(weight * np.log(1 + _FOLLOWING * (ratio - spoken)))

    def windows(self, tracks: Iterable[TrackRecord]) -> dict[Window, float]:
        """Those under a mention, with about the most that one adds there."""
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
        gains = self._weighed(density(mentions, nearest), owners[:, 2])
        kept = (gains > 0) & (numbers >= 0) & (numbers < owners[:, 1])
        order = np.argsort(gains[kept], kind="stable")
        ids = np.broadcast_to(owners[:, 0], numbers.shape)
        places = zip(
            *(side[kept][order].astype(int).tolist() for side in (ids, numbers)), strict=True
        )
        return dict(zip(places, gains[kept][order].tolist(), strict=True))


def density(mentions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For (M, 3) mentions and (..., M) or (..., 1) rows: the chance that the sign is at each."""
    start, end, word = mentions.T
    at_word = np.exp(-0.5 * ((rows - word) / _SPREAD) ** 2) / (_SPREAD * np.sqrt(2 * np.pi))
    under = (ndtr((rows - start) / _SPREAD) - ndtr((rows - end - 1) / _SPREAD)) / (end - start + 1)
    return np.asarray(_AT_WORD * at_word + (1 - _AT_WORD) * under)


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
