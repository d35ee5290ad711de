"""This module computes precision and recall at every threshold, from the hits of all queries."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from signlookup.evaluation.metrics import Counts
from signlookup.evaluation.search_metrics import JudgedHits


@dataclass(frozen=True, eq=False)
class PrecisionRecall:
    """A precision-recall curve has a point for each distinct score, from the highest down.

    At each of `thresholds`, `proposed` hits reach it, and `right` of them find one of the `wanted`
    tokens.
    """

    thresholds: np.ndarray
    right: np.ndarray
    proposed: np.ndarray
    wanted: int

    @classmethod
    def of(cls, searches: Iterable[JudgedHits]) -> Self:
        """Pool the hits of some searches."""
        searches = list(searches)
        scores, right = np.concatenate([np.empty((0, 2)), *(s.points for s in searches)]).T
        order = np.argsort(-scores, kind="stable")
        # No threshold can part hits with equal scores.
        last = np.flatnonzero(np.diff(scores[order], append=-np.inf))
        wanted = sum(search.wanted for search in searches)
        return cls(scores[order][last], np.cumsum(right[order], dtype=int)[last], last + 1, wanted)

    @property
    def precision(self) -> np.ndarray:
        return np.asarray(self.right / self.proposed)

    @property
    def recall(self) -> np.ndarray:
        return np.asarray(self.right / self.wanted)

    @property
    def best_threshold(self) -> float | None:
        """Give the threshold with the highest F1, or None if no hit is right."""
        if not self.right.any():
            return None
        return float(self.thresholds[np.argmax(self.right / (self.proposed + self.wanted))])

    def at(self, threshold: float | None) -> Counts:
        """Count the hits that reach a threshold. With None, all hits count."""
        points = len(self.right) if threshold is None else (self.thresholds >= threshold).sum()
        right, proposed = (int(n[points - 1]) if points else 0 for n in (self.right, self.proposed))
        return Counts(right, proposed, right, self.wanted)
