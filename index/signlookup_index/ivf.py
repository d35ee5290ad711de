"""This module keeps short windows of features in FAISS, in a quantised inverted-file index.

A window's id is its frame number with the segment's tracks laid end to end. Ids live in the
inverted lists themselves: there is no IDMap, whose numbering goes wrong after `remove_ids`. Files
are opened by Python, because FAISS cannot open a path that is not ASCII on Windows.
"""

import math
import sys
import threading
import zlib
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numpy as np

from signlookup_index.child import Child, ChildDiedError
from signlookup_index.errors import StoreError
from signlookup_index.files import atomic_write, damaged, map_array
from signlookup_index.folder import FEATURE_TYPE

T = TypeVar("T")

WINDOW, STRIDE = 8, 4
"""A window is the mean of `WINDOW` frames of features, and one starts every `STRIDE` frames."""
_PROBES = 96
"""An unfiltered search visits at least so many inverted lists."""
_POINTS_PER_LIST = 40
EXACT_NEIGHBOURS, _NEIGHBOUR_PROBES = 4000, 6
"""`neighbours` is exact up to so many vectors, and beyond that visits so many lists."""
# On macOS and Windows the wheels of FAISS and PyTorch each bring an OpenMP runtime, and a process
# that loads both aborts or crashes. There FAISS gets a process to itself.
SEPARATE_PROCESS = sys.platform != "linux"

_child: Child | None = None
_starting = threading.Lock()
_loaded: dict[Path, tuple[Any, np.ndarray]] = {}


def window_vectors(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Compute the centre rows (N,) and unit mean vectors (N, dim) of a track's windows.

    Windows with no signing are left out. The last may be short, so that every frame is in one.

    >>> features = np.zeros((20, 2))
    >>> features[13:] = (0, 1)
    >>> rows, vectors = window_vectors(features)
    >>> rows.tolist(), vectors.tolist()
    ([12, 16], [[0.0, 1.0], [0.0, 1.0]])
    """
    frames, dim = features.shape
    halves = np.zeros((max(-(-frames // STRIDE), 2), dim), np.float32)
    for phase in range(STRIDE):
        part = features[phase::STRIDE]
        halves[: len(part)] += part
    sums = halves[:-1] + halves[1:]
    norms = np.sqrt(np.einsum("ij,ij->i", sums, sums))
    kept = np.flatnonzero(norms > 1e-6)
    vectors = sums[kept]
    vectors /= norms[kept, None]
    starts = kept * STRIDE
    return (starts + np.minimum(starts + WINDOW, frames)) // 2, vectors


def count_windows(features: np.ndarray) -> int:
    """Count the windows of (frames, dim) float16 features, without the cost of making them."""
    active = np.flatnonzero((features.view(np.uint16) & 0x7FFF).any(axis=1)) // STRIDE
    last = max(-(-len(features) // STRIDE) - 2, 0)
    return len(np.unique(np.clip([active - 1, active], 0, last)))


class WindowSource(NamedTuple):
    """A window source is a track's feature file, with the id of its first frame in a segment."""

    path: Path
    frames: int
    first_id: int


def run(function: Callable[..., T], *arguments: object) -> T:
    """Call one of this module's functions wherever FAISS can safely be loaded."""
    global _child
    if not SEPARATE_PROCESS:
        return function(*arguments)
    with _starting:
        if _child is None or not _child.alive:
            _child = Child()
        child = _child
    try:
        return child.call(function, *arguments)
    except ChildDiedError as error:
        raise StoreError(f"FAISS crashed ({error}): run `corpus.check()`") from None


def _faiss() -> Any:
    """Import FAISS late, and untyped because its stubs lack much of what it has."""
    import faiss

    return faiss


def build(
    target: Path,
    base: Path | None,
    keep: np.ndarray | None,
    sources: Sequence[WindowSource],
    dim: int,
    windows: int,
) -> tuple[int, int]:
    """Write a FAISS index to `target`, and return the file's size and CRC.

    It holds the ids of the index `base` that are in the bitmap `keep`, and the windows of
    `sources`. With no `base`, a new index is trained for that many `windows`.
    """
    faiss = _faiss()
    if base is None:
        index = _train(sources, dim, windows)
    else:
        with base.open("rb") as file:
            index = faiss.read_index(faiss.PyCallbackIOReader(file.read))
    if keep is not None:
        kept = faiss.IDSelectorBitmap(keep)
        index.remove_ids(faiss.IDSelectorNot(kept))
    for ids, vectors in _batches(sources, dim):
        index.add_with_ids(vectors, ids)
    data = faiss.serialize_index(index)
    with atomic_write(target) as output:
        output.write(data.data)
    return len(data), zlib.crc32(data.data)


def _train(sources: Sequence[WindowSource], dim: int, windows: int) -> Any:
    faiss = _faiss()
    sample = _sample(sources, dim, round(1.5 * math.sqrt(windows)) * _POINTS_PER_LIST, windows)
    lists = max(len(sample) // _POINTS_PER_LIST, 1)
    index = faiss.index_factory(dim, f"IVF{lists},SQ8", faiss.METRIC_INNER_PRODUCT)
    index.cp.min_points_per_centroid = 1
    index.train(sample)
    return index


def _sample(sources: Sequence[WindowSource], dim: int, wanted: int, windows: int) -> np.ndarray:
    """Draw about `wanted` of all the `windows` at random, without reading the rest."""
    random = np.random.default_rng(0)
    sample = []
    for source in sources:
        features = map_array(source.path, (source.frames, dim), FEATURE_TYPE)
        starts = np.arange(0, max(source.frames - STRIDE, 1), STRIDE)
        starts = starts[random.random(len(starts)) < wanted / windows]
        rows = np.minimum(starts[:, None] + np.arange(WINDOW), source.frames - 1)
        sums = features[rows].sum(axis=1, dtype=np.float32)
        norms = np.linalg.norm(sums, axis=1, keepdims=True)
        signing = norms[:, 0] > 1e-6
        sample.append(sums[signing] / norms[signing])
    return np.concatenate(sample)


def _batches(sources: Sequence[WindowSource], dim: int) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield ids and vectors, with short clips gathered, since each FAISS call has a fixed cost."""
    ids, vectors, count = [], [], 0
    for source in sources:
        rows, found = window_vectors(map_array(source.path, (source.frames, dim), FEATURE_TYPE))
        ids.append(rows + source.first_id)
        vectors.append(found)
        count += len(rows)
        if count > 10_000 or source is sources[-1]:
            yield np.concatenate(ids), np.concatenate(vectors)
            ids, vectors, count = [], [], 0


def search(
    path: Path, vectors: np.ndarray, k: int, allowed: np.ndarray | None, windows: int
) -> tuple[np.ndarray, np.ndarray]:
    """Find the ids and similarities of each vector's k nearest windows, in flat arrays.

    Only the ids in the bitmap `allowed` count, and `windows` says how many those are. The fewer are
    allowed, the more lists are probed, so a filtered search is as full and as good.
    """
    faiss = _faiss()
    index, _mapped = _load(path)
    k = min(k, windows)
    selector = None if allowed is None else faiss.IDSelectorBitmap(allowed)
    probes = max(_PROBES * index.ntotal, 8 * k * index.nlist) / windows
    while True:
        settings = faiss.SearchParametersIVF(
            nprobe=min(math.ceil(probes), index.nlist), sel=selector
        )
        similarities, ids = index.search(vectors, k, params=settings)
        # FAISS pads a short list with the id -1.
        found = ids >= 0
        if found.all() or probes >= index.nlist:
            return ids[found], similarities[found]
        probes *= 4


def neighbours(vectors: np.ndarray, k: int) -> tuple[np.ndarray, np.ndarray]:
    """Find the k nearest among (N, dim) vectors to each of them, itself included.

    The rows and similarities are (N, k), best first, and padded with row -1. Nothing is stored.
    """
    faiss, (count, dim) = _faiss(), vectors.shape
    if count <= EXACT_NEIGHBOURS:
        index = faiss.IndexFlatIP(dim)
    else:
        lists = round(3 * math.sqrt(count))
        index = faiss.index_factory(dim, f"IVF{lists},Flat", faiss.METRIC_INNER_PRODUCT)
        index.cp.min_points_per_centroid, index.cp.max_points_per_centroid = 1, _POINTS_PER_LIST
        index.cp.niter, index.nprobe = 5, _NEIGHBOUR_PROBES
        index.train(vectors)
    index.add(vectors)
    similarities, rows = index.search(vectors, k)
    return rows, similarities


def _load(path: Path) -> tuple[Any, np.ndarray]:
    """Open and cache an index, with the mapped file that it reads from and must not outlive."""
    faiss = _faiss()
    if loaded := _loaded.get(path):
        return loaded
    for other in list(_loaded):
        if not other.exists():
            _loaded.pop(other, None)
    try:
        data = np.memmap(path, np.uint8, "r")
        index = faiss.read_index(faiss.ZeroCopyIOReader(faiss.swig_ptr(data), len(data)))
    except (FileNotFoundError, RuntimeError, ValueError, MemoryError):
        raise damaged(path, "is damaged") from None
    _loaded[path] = index, data
    return index, data
