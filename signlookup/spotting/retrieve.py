"""Which windows of the corpus are worth scoring for a query."""

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np

from signlookup.spotting.queries import Query
from signlookup.spotting.windows import STRIDE, Window

if TYPE_CHECKING:
    from signlookup_index import Store

_NEIGHBOURS_PER_WINDOW = 3


def query_vectors(query: Query) -> np.ndarray:
    """(N, dim) unit vectors: the middle and both halves of each example, plain and mirrored."""
    vectors = []
    for example in query.examples:
        frames = example.frames.shape[1]
        for start, end in ((0.1, 0.9), (0.0, 0.5), (0.5, 1.0)):
            first = int(start * frames)
            vectors.append(example.frames[:, first : max(round(end * frames), first + 1)].mean(1))
    stacked = np.concatenate(vectors).astype(np.float32)
    return np.asarray(stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-6))


def nearest_windows(
    store: "Store", query: Query, count: int, track_ids: Sequence[int] | None = None
) -> list[Window]:
    """Up to `count` windows, the most promising first."""
    candidates = store.candidates(query_vectors(query), count * _NEIGHBOURS_PER_WINDOW, track_ids)
    return list(dict.fromkeys((c.track_id, c.row // STRIDE) for c in candidates))[:count]
