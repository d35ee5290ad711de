"""This module cuts a track's features into the overlapping windows that a ranker scores.

Window `n` scores rows `32 n` to `32 n + 32` of a track and sees 16 more on either side. With one
fixed grid, a stretch scores the same whether FAISS proposed it or every window was tried.
"""

from collections.abc import Callable

import numpy as np

from signlookup.core.spans import Span, to_frame
from signlookup_index.records import TrackRecord

WINDOW, STRIDE = 64, 32
MARGIN = (WINDOW - STRIDE) // 2

Window = tuple[int, int]
"""A window is named by its track's id and its number in that track."""

Features = Callable[[int], np.ndarray]
"""This function gives a track's (frames, dim) features by its id, as `Store.features` does."""


def window_count(frames: int) -> int:
    """Count the windows that cover a track of so many frames."""
    return -(-frames // STRIDE)


def feature_rows(track: TrackRecord, span: Span) -> slice:
    """Give the rows of a track's features that lie in a span of its video."""
    return slice(*(max(to_frame(time) - track.first_frame, 0) for time in span))


def cut(features: np.ndarray, first: int) -> np.ndarray:
    """Copy `WINDOW` rows from row `first` on, with zeros beyond either end of the track."""
    rows = features[max(first, 0) : max(first + WINDOW, 0)]
    if len(rows) == WINDOW:
        # A view would keep the track's file open.
        return rows.copy()
    window = np.zeros((WINDOW, *features.shape[1:]), features.dtype)
    window[max(-first, 0) :][: len(rows)] = rows
    return window


def window(features: np.ndarray, number: int) -> np.ndarray:
    """Copy the rows of one window of a track, with its margins."""
    return cut(features, number * STRIDE - MARGIN)


def as_floats(windows: list[np.ndarray]) -> np.ndarray:
    """Stack windows into one array of single precision.

    >>> as_floats([np.array([-0.5, 0, 2**-20], np.float16)]).tolist() == [[-0.5, 0, 2**-20]]
    True
    """
    stacked = np.stack(windows)
    if stacked.dtype != np.float16:
        return stacked.astype(np.float32, copy=False)
    # NumPy widens half precision one number at a time. Moving the bits is several times as fast.
    bits = stacked.view(np.int16).astype(np.int32)
    bits <<= 13
    bits &= ~0x7000_0000
    floats = bits.view(np.float32)
    floats *= 2.0**112
    return floats
