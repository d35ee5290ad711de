"""The grid of target windows.

Window `n` answers for rows `32 n` to `32 n + 32` of a track and sees 16 more on either side. With
one grid, a stretch scores the same whether FAISS proposed it or every window was tried.
"""

import numpy as np

WINDOW, STRIDE = 64, 32
MARGIN = (WINDOW - STRIDE) // 2

Window = tuple[int, int]
"""A track's id and the number of a window on its grid."""


def window_count(frames: int) -> int:
    return -(-frames // STRIDE)


def cut(features: np.ndarray, first: int) -> np.ndarray:
    """(WINDOW, ...) from row `first` on, with zeros beyond either end of the track."""
    rows = features[max(first, 0) : max(first + WINDOW, 0)]
    if len(rows) == WINDOW:
        # A view would keep the track's file open.
        return rows.copy()
    window = np.zeros((WINDOW, *features.shape[1:]), features.dtype)
    window[max(-first, 0) :][: len(rows)] = rows
    return window


def window(features: np.ndarray, number: int) -> np.ndarray:
    return cut(features, number * STRIDE - MARGIN)


def as_floats(windows: list[np.ndarray]) -> np.ndarray:
    # NumPy widens half precision one number at a time; torch does it ten times as fast.
    import torch

    return torch.from_numpy(np.stack(windows)).float().numpy()
