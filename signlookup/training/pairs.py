"""Pairs of a query and target windows, with the truth for each frame."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
import torch
from torch import Tensor

from signlookup.core.extractor import Example
from signlookup.spotting.queries import Query
from signlookup.spotting.windows import MARGIN, STRIDE, WINDOW, cut
from signlookup_index.ivf import window_vectors

_POOL = 96
"""How many of the places most like a query it is taught on."""

BOOST = 3.0
"""How much likelier a place in the pool is to be drawn if it holds the sign."""

_ANYWHERE = 0.12


@dataclass(frozen=True)
class Target:
    """A sign to be found, in rows `start` up to `end` of a lesson's features."""

    gloss: str
    start: int
    end: int
    source: object = None


@dataclass(eq=False)
class QuerySample:
    """Glossed signing as (T, dim) features, and queries, each named for its gloss.

    Rows that nobody has glossed must be zero or left out, since they count as "not this sign".
    """

    features: np.ndarray
    signs: Sequence[Target]
    queries: Sequence[Query]
    by_gloss: dict[str, list[Target]] = field(init=False)

    def __post_init__(self) -> None:
        self.by_gloss = defaultdict(list)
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
        return [o for o in self.by_gloss[query.name] if not _is_itself(query, o)]

    def likely_row(self, query: Query, rng: np.random.Generator) -> int:
        """One of the places that search would propose: the sign itself, or a hard negative.

        Both come from one pool, chosen by likeness alone. Setting any occurrence against only the
        hardest negatives would teach that a close match is a wrong one.
        """
        if query not in self._pools:
            likeness = (query.examples[0].frames.mean(1) @ self._vectors.T).max(0)
            rows = self._rows[np.argsort(-likeness)[:_POOL]]
            weights = 1 / (np.arange(len(rows)) + _POOL / 6)
            for o in self.by_gloss[query.name]:
                weights[(rows >= o.start) & (rows < o.end)] *= (
                    0.01 if _is_itself(query, o) else BOOST
                )
            self._pools[query] = rows, np.cumsum(weights) / weights.sum()
        rows, shares = self._pools[query]
        return int(rows[np.searchsorted(shares[:-1], rng.random())])

    def any_row(self, rng: np.random.Generator) -> int:
        return int(rng.choice(self._rows))

    def truth(self, query: Query, first: int) -> np.ndarray:
        """(64,) from row `first`: 1 in the sign, 0 outside, and -1 in the query's own source."""
        truth = np.zeros(WINDOW, np.float32)
        for o in self.by_gloss[query.name]:
            if o.end > first and o.start < first + WINDOW:
                truth[max(o.start - first, 0) : o.end - first] = -1 if _is_itself(query, o) else 1
        return truth


def _is_itself(query: Query, target: Target) -> bool:
    return query.source is not None and query.source == target.source


def draw_pairs(
    lessons: Sequence[QuerySample],
    queries: int,
    windows: int,
    rng: np.random.Generator,
    *,
    balanced: bool = False,
) -> tuple[list[Example], Tensor, Tensor]:
    """Q queries, (Q, N, 64, dim) windows and their (Q, N, 64) truth.

    `balanced` is the paper's way: every other window holds the sign and the rest are any.
    """
    examples, targets, truths = [], [], []
    for _ in range(queries):
        lesson = lessons[int(rng.integers(len(lessons)))]
        query = lesson.queries[rng.choice(len(lesson.queries), p=lesson.chances)]
        wanted = lesson.targets(query)
        examples.append(query.examples[0])
        for number in range(windows):
            if balanced and number % 2 == 0:
                target = wanted[rng.integers(len(wanted))]
                row = (target.start + target.end) // 2
            elif not balanced and rng.random() > _ANYWHERE:
                row = lesson.likely_row(query, rng)
            else:
                row = lesson.any_row(rng)
            first = row - int(rng.integers(MARGIN - 6, MARGIN + STRIDE + 6))
            targets.append(cut(lesson.features, first))
            truths.append(lesson.truth(query, first))
    shape = (queries, windows, WINDOW)
    features = torch.from_numpy(np.stack(targets)).float().view(*shape, -1)
    return examples, features, torch.from_numpy(np.stack(truths)).view(shape)
