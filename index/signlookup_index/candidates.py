"""This module retrieves the windows worth rescoring: exactly in a small corpus, else by FAISS."""

import logging
import pickle
from collections.abc import Iterable, Iterator
from functools import cached_property, lru_cache
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signlookup_index import ivf, segments
from signlookup_index.folder import FeatureFiles
from signlookup_index.records import Candidate
from signlookup_index.snapshot import Snapshot

log = logging.getLogger(__name__)

_CROWDED_ROUNDS = 2
"""FAISS is asked again up to so many times, without the signers who filled its last answer."""


class _Pool(NamedTuple):
    """A pool holds scored windows as (N,) arrays. `tracks` are positions in `Retriever.ids`."""

    tracks: np.ndarray
    rows: np.ndarray
    similarities: np.ndarray


class Retriever:
    """A retriever finds the windows nearest to a query, in one snapshot of the catalog.

    It reads only files, so it can be sent to another process.
    """

    def __init__(self, folder: Path, snapshot: Snapshot) -> None:
        self.folder, self.snapshot = folder, snapshot
        # In order of path, so that ties do not depend on which video was indexed first.
        self.records = list(snapshot.tracks.values())
        self.ids = np.array([track.id for track in self.records], np.int64)
        self._by_id = np.argsort(self.ids)
        self.windows = np.array([track.windows for track in self.records], np.int64)
        # Where the signer is not known, each track counts as another person.
        people: dict[object, int] = {}
        self.people = np.array(
            [people.setdefault(t.signer or t.id, len(people)) for t in self.records], np.int64
        )
        read = [segments.read_contents(folder, segment) for segment in snapshot.segments]
        self.segments = [contents for contents in read if contents]
        if len(self.segments) < len(read):
            log.warning("the search index is damaged, so this is slow: run `corpus.check()`")
        self.compressed = np.zeros(len(self.ids), bool)
        for contents in self.segments:
            self.compressed |= np.isin(self.ids, contents.track_ids)
        self._recent: list[tuple[np.ndarray, _Pool]] = []

    def __reduce__(self) -> tuple[object, ...]:
        return _received, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        return pickle.dumps((self.folder, self.snapshot))

    def features(self) -> FeatureFiles:
        """Make the function that maps the features of the snapshot's tracks."""
        assert self.snapshot.encoding
        return FeatureFiles(self.folder, self.snapshot.encoding, self.snapshot.tracks)

    def find(
        self, vectors: np.ndarray, k: int, track_ids: Iterable[int] | None, exact: bool = False
    ) -> list[Candidate]:
        """Find up to k windows, as `Store.candidates` describes."""
        chosen = self.windows > 0
        if track_ids is not None:
            chosen &= np.isin(self.ids, list(track_ids))
        if k <= 0 or not len(vectors) or not chosen.any():
            return []
        vectors = np.ascontiguousarray(vectors, np.float32)
        if exact or self.windows[chosen].sum() <= segments.EXACT_WINDOWS:
            pools = list(self._exact(vectors, chosen))
        else:
            pools = [
                *self._exact(vectors, chosen & ~self.compressed),
                *self._approximate(vectors, k, chosen & self.compressed),
            ]
        pool = _merge(pools)
        picked = _spread_over_signers(self.people[pool.tracks], k)
        columns = self.ids[pool.tracks[picked]], pool.rows[picked], pool.similarities[picked]
        return list(map(Candidate._make, zip(*(c.tolist() for c in columns), strict=True)))

    def _exact(self, vectors: np.ndarray, chosen: np.ndarray) -> Iterator[_Pool]:
        """Score every window of the chosen tracks, reading them in blocks of bounded size."""
        uncompressed = self.windows * ~self.compressed
        # Searches for most of those tracks share one reading, whichever few they leave out.
        if 2 * uncompressed[chosen].sum() > uncompressed.sum() and (known := self._uncompressed):
            kept, scores = chosen[known.tracks], (vectors @ known.similarities.T).max(axis=0)
            yield _Pool(known.tracks[kept], known.rows[kept], scores[kept])
            chosen = chosen & self.compressed
        positions = np.flatnonzero(chosen)
        block = (np.cumsum(self.windows[positions]) - 1) // max(2 * segments.EXACT_WINDOWS, 1)
        for number in np.unique(block):
            tracks, rows, windows = self._block(positions[block == number])
            yield _Pool(tracks, rows, (vectors @ windows.T).max(axis=0))

    @cached_property
    def _uncompressed(self) -> _Pool | None:
        """Read the tracks that FAISS lacks, unless damage has made them too many to keep."""
        positions = np.flatnonzero(~self.compressed & (self.windows > 0))
        is_few = self.windows[positions].sum() <= segments.EXACT_WINDOWS
        return self._read(positions) if is_few else None

    def _block(self, positions: np.ndarray) -> _Pool:
        """Do `_read`, and cache the last two blocks."""
        for known, pool in self._recent:
            if np.array_equal(known, positions):
                return pool
        pool = self._read(positions)
        self._recent = [(positions, pool), *self._recent[:1]]
        return pool

    def _read(self, positions: np.ndarray) -> _Pool:
        """Read some tracks into a pool that has window vectors in place of similarities."""
        features = map(self.features(), self.ids[positions].tolist())
        rows, vectors = zip(*map(ivf.window_vectors, features), strict=True)
        tracks = np.repeat(positions, [len(part) for part in rows])
        return _Pool(tracks, np.concatenate(rows), np.concatenate(vectors))

    def _approximate(self, vectors: np.ndarray, k: int, chosen: np.ndarray) -> Iterator[_Pool]:
        """Search FAISS, and search again without any signer who has over a third of the best k."""
        for _ in range(1 + _CROWDED_ROUNDS):
            if self.windows[chosen].sum() <= segments.EXACT_WINDOWS:
                yield from self._exact(vectors, chosen)
                return
            pool = _merge(list(self._nearest(vectors, k, chosen)))
            yield pool
            best = self.people[pool.tracks[:k]]
            crowding = np.flatnonzero(np.bincount(best) > len(best) / 3)
            if not len(crowding):
                return
            chosen = chosen & ~np.isin(self.people, crowding)

    def _nearest(self, vectors: np.ndarray, k: int, chosen: np.ndarray) -> Iterator[_Pool]:
        """Search each FAISS segment for the nearest windows of the chosen tracks."""
        for contents in self.segments:
            windows = int(self.windows[chosen & np.isin(self.ids, contents.track_ids)].sum())
            if not windows:
                continue
            allowed = None
            if windows < contents.segment.windows:
                allowed = contents.bitmap(np.isin(contents.track_ids, self.ids[chosen]))
            ids, similarities = ivf.run(ivf.search, contents.path, vectors, k, allowed, windows)
            track_ids, rows = contents.locate(ids)
            tracks = self._by_id[np.searchsorted(self.ids, track_ids, sorter=self._by_id)]
            yield _Pool(tracks, rows, similarities)


@lru_cache(maxsize=2)
def _received(pickled: bytes) -> Retriever:
    """Make a worker's retriever once, so that what it has read serves the next task too."""
    return Retriever(*pickle.loads(pickled))


def _merge(pools: list[_Pool]) -> _Pool:
    """Merge pools into one that is sorted best first, and has each window once, at its best."""
    tracks, rows, similarities = map(np.concatenate, zip(*pools, strict=True))
    # The bits of floats sort as the floats do, once those of the negative ones are turned round.
    bits = (-similarities).astype(np.float32).view(np.int32)
    order = _stable_order(np.where(bits < 0, bits ^ 0x7FFF_FFFF, bits))
    places = ((tracks << 32) | rows)[order]
    # Sorting the values alone is quick, and shows that an exact search has no repeats.
    if not np.diff(np.sort(places)).all():
        order = order[np.sort(np.unique(places, return_index=True)[1])]
    return _Pool(tracks[order], rows[order], similarities[order])


def _stable_order(keys: np.ndarray) -> np.ndarray:
    """Do a stable `argsort` of whole numbers of 32 bits, several times as fast as NumPy.

    >>> _stable_order(np.array([5, 2, 5, -1])).tolist()
    [3, 1, 0, 2]
    """
    return np.sort((keys.astype(np.int64) << 32) | np.arange(len(keys))) & 0xFFFF_FFFF


def _spread_over_signers(people: np.ndarray, k: int) -> np.ndarray:
    """Choose k positions of a best-first list: half by rank, and half from each person in turn.

    >>> _spread_over_signers(np.array([7, 7, 7, 7, 7, 8, 7, 9, 8]), 4).tolist()
    [0, 1, 5, 7]
    """
    grouped = _stable_order(people)
    turn = np.empty(len(people), np.int64)
    turn[grouped] = np.arange(len(people)) - np.searchsorted(people[grouped], people[grouped])
    turn[: (k + 1) // 2] = -1
    return np.sort(_stable_order(turn)[:k])
