"""This module draws the Transformer's training pairs: a query, windows, and their frame labels."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor

from signlookup.core.extractor import Example
from signlookup.spotting.queries import Query
from signlookup.spotting.windows import MARGIN, STRIDE, WINDOW, cut
from signlookup_index.ivf import window_vectors

_POOL_SIZE = 96
"""A query is trained on this many of the places that are most like it."""

_POSITIVE_BOOST = 3.0
"""A place in the pool is this much likelier to be drawn if it holds the sign."""

_RANDOM_SHARE = 0.12
"""This share of the windows is drawn from anywhere, not from the pool."""


@dataclass(frozen=True)
class Target:
    """A target is a sign to be found, in rows `start` up to `end` of a sample's features.

    `source` identifies the sign, so that a query that was cut from it does not count it as a find.
    """

    gloss: str
    start: int
    end: int
    source: object = None


@dataclass(eq=False)
class QuerySample:
    """A sample is glossed signing as (T, dim) features, with queries named for their glosses.

    Rows that nobody has glossed must be zero or left out, since they count as "not this sign".
    Queries with nothing to find are dropped, and `chances` says how often to draw each of the rest.
    """

    features: np.ndarray
    signs: Sequence[Target]
    queries: Sequence[Query]

    def __post_init__(self) -> None:
        self.by_gloss: dict[str, list[Target]] = defaultdict(list)
        for target in self.signs:
            self.by_gloss[target.gloss].append(target)
        self.queries = [query for query in self.queries if self.targets(query)]
        self._rows, self._vectors = window_vectors(self.features)
        self._pools: dict[Query, tuple[np.ndarray, np.ndarray]] = {}
        counts = Counter(query.name for query in self.queries)
        # Frequent glosses would otherwise be most of what is learned.
        chances = np.array([counts[query.name] ** -0.5 for query in self.queries])
        self.chances = chances / max(chances.sum(), 1e-9)

    def targets(self, query: Query) -> list[Target]:
        """List the signs that a query should find, which leaves out its own source."""
        return [sign for sign in self.by_gloss[query.name] if not _is_source(query, sign)]

    def likely_row(self, query: Query, rng: np.random.Generator) -> int:
        """Draw one of the places that search would propose: the sign itself, or a hard negative.

        Both come from one pool, chosen by similarity alone. Setting any occurrence against only the
        hardest negatives would teach that a close match is a wrong one.
        """
        if query not in self._pools:
            similarity = (query.examples[0].frames.mean(1) @ self._vectors.T).max(0)
            rows = self._rows[np.argsort(-similarity)[:_POOL_SIZE]]
            weights = 1 / (np.arange(len(rows)) + _POOL_SIZE / 6)
            for sign in self.by_gloss[query.name]:
                boost = 0.01 if _is_source(query, sign) else _POSITIVE_BOOST
                weights[(rows >= sign.start) & (rows < sign.end)] *= boost
            self._pools[query] = rows, np.cumsum(weights) / weights.sum()
        rows, shares = self._pools[query]
        return int(rows[np.searchsorted(shares[:-1], rng.random())])

    def any_row(self, rng: np.random.Generator) -> int:
        """Draw any place at which somebody signs."""
        return int(rng.choice(self._rows))

    def truth(self, query: Query, first: int) -> np.ndarray:
        """Label the 64 rows from `first`: 1 in the sign, 0 outside, -1 in the query's source."""
        truth = np.zeros(WINDOW, np.float32)
        for sign in self.by_gloss[query.name]:
            if sign.end > first and sign.start < first + WINDOW:
                truth[max(sign.start - first, 0) : sign.end - first] = (
                    -1 if _is_source(query, sign) else 1
                )
        return truth


def _is_source(query: Query, target: Target) -> bool:
    return query.source is not None and query.source == target.source


def draw_pairs(
    samples: Sequence[QuerySample],
    queries: int,
    windows: int,
    rng: np.random.Generator,
    *,
    balanced: bool = False,
) -> tuple[list[Example], Tensor, Tensor]:
    """Draw Q queries, (Q, N, 64, dim) windows for them, and the windows' (Q, N, 64) labels.

    `balanced` is the paper's way: every other window holds the sign and the rest are any.
    """
    examples, targets, truths = [], [], []
    for _ in range(queries):
        sample = samples[int(rng.integers(len(samples)))]
        query = sample.queries[rng.choice(len(sample.queries), p=sample.chances)]
        wanted = sample.targets(query)
        examples.append(query.examples[0])
        for number in range(windows):
            if balanced and number % 2 == 0:
                target = wanted[rng.integers(len(wanted))]
                row = (target.start + target.end) // 2
            elif not balanced and rng.random() > _RANDOM_SHARE:
                row = sample.likely_row(query, rng)
            else:
                row = sample.any_row(rng)
            first = row - int(rng.integers(MARGIN - 6, MARGIN + STRIDE + 6))
            targets.append(cut(sample.features, first))
            truths.append(sample.truth(query, first))
    shape = (queries, windows, WINDOW)
    features = torch.from_numpy(np.stack(targets)).float().view(*shape, -1)
    return examples, features, torch.from_numpy(np.stack(truths)).view(shape)
