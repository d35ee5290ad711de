"""This module finds the windows of a corpus that are worth scoring for a query, and reads them."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from itertools import groupby

import numpy as np

from signlookup.spotting.queries import Query
from signlookup.spotting.windows import STRIDE, Features, Window, window, window_count
from signlookup_index import TrackRecord
from signlookup_index.records import Candidate

_NEIGHBOURS_PER_WINDOW = 3

Candidates = Callable[[np.ndarray, int, Sequence[int] | None], list[Candidate]]
"""This function finds the stretches nearest to some vectors, as `Store.candidates` does."""


def query_vectors(query: Query) -> np.ndarray:
    """Pool the middle and both halves of each example, plain and mirrored, to unit vectors."""
    vectors = []
    for example in query.examples:
        frames = example.frames.shape[1]
        for start, end in ((0.1, 0.9), (0.0, 0.5), (0.5, 1.0)):
            first = int(start * frames)
            vectors.append(example.frames[:, first : max(round(end * frames), first + 1)].mean(1))
    stacked = np.concatenate(vectors).astype(np.float32)
    return np.asarray(stacked / np.maximum(np.linalg.norm(stacked, axis=1, keepdims=True), 1e-6))


def nearest_windows(
    candidates: Candidates, vectors: np.ndarray, count: int, track_ids: Sequence[int]
) -> list[Window]:
    """Find up to `count` windows whose features are nearest to any of `vectors`, nearest first."""
    found = candidates(vectors, count * _NEIGHBOURS_PER_WINDOW, track_ids)
    return list(dict.fromkeys((c.track_id, c.row // STRIDE) for c in found))[:count]


def read_windows(features: Features, windows: Iterable[Window]) -> Iterator[np.ndarray]:
    """Read the (64, dim) features of each window, in order."""
    for track, group in groupby(windows, key=lambda at: at[0]):
        rows = features(track)
        yield from (window(rows, number) for _, number in group)


def all_windows(tracks: Iterable[TrackRecord]) -> list[Window]:
    """List every window of some tracks."""
    return [(track.id, n) for track in tracks for n in range(window_count(track.frames))]
