"""The short windows by which candidates are found."""

import numpy as np

WINDOW = 8
STRIDE = 4


def window_vectors(features: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """Centre rows (N,) and unit means (N, dim) of 8 frames every 4, where there is signing.

    The last window may be short, so that every frame is in one.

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
    """How many windows (frames, dim) float16 features have, without the cost of making them."""
    active = np.flatnonzero((features.view(np.uint16) & 0x7FFF).any(axis=1)) // STRIDE
    last = max(-(-len(features) // STRIDE) - 2, 0)
    return len(np.unique(np.clip([active - 1, active], 0, last)))
