"""This module defines the feature extractor's protocol, used by search, training and evaluation."""

from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Protocol

import numpy as np

from signlookup.core.tracks import Track

SCALE_STEPS = (1, 2, 4, 8)
SCALE_FRAMES = 16
"""A query is sampled at four time scales: this many frames, at each stride of `SCALE_STEPS`."""
QUERY_FRAMES = 24
"""A longer query is sped up to this, since running signs are quicker than citation forms."""
_CHUNK = 8192


@dataclass(frozen=True)
class ExtractorSpec:
    """A spec says what made some features. They are comparable only if their specs are equal."""

    name: str
    weights_hash: str
    settings: Mapping[str, int | float | str] = field(default_factory=dict)

    def has_network_of(self, other: "ExtractorSpec") -> bool:
        """Say whether two specs differ at most in the recipe, which follows "-" in the hash."""
        a, b = (replace(s, weights_hash=s.weights_hash.partition("-")[0]) for s in (self, other))
        return a == b


@dataclass(frozen=True, eq=False)
class Example:
    """An example is the features of one performance of a sign, ready to be searched for.

    `frames` is (views, frames, dim) and `scales` is (views, 4, dim). View 0 is the sign as
    performed and view 1 is its mirror image. `background` holds (frames, dim) features of the
    corpus's ordinary signing, for a Transformer that has none of its own. `raw` is the example as
    it was before the corpus's normaliser, which may yet change.
    """

    frames: np.ndarray
    scales: np.ndarray
    background: np.ndarray | None = None
    raw: "Example | None" = None

    @classmethod
    def of_frames(cls, frames: np.ndarray, background: np.ndarray | None = None) -> "Example":
        """Make an example whose scales are the means of some of its (views, frames, dim) frames."""
        frames = frames[:, query_rows(frames.shape[1])].astype(np.float32)
        return cls(frames, _unit(frames[:, scale_frames(frames.shape[1])].mean(2)), background)


class Extractor(Protocol):
    """An extractor turns a track into one feature vector for each frame."""

    @property
    def spec(self) -> ExtractorSpec: ...

    @property
    def dim(self) -> int: ...

    @property
    def needs_video(self) -> bool:
        """Say whether encoding reads the pictures, and not only the landmarks."""

    def encode(self, track: Track, video: Path) -> np.ndarray:
        """Compute a track's (frames, dim) float16 features.

        Rows have unit length, or are zero where the person is absent or resting.
        """

    def example(self, track: Track, video: Path) -> Example:
        """Make a query from a track that is already trimmed to the sign."""


def interpolate_rows(rows: np.ndarray, places: np.ndarray) -> np.ndarray:
    """Blend (N, dim) rows at some fractional row numbers, into float16 rows of length 1 or 0.

    >>> interpolate_rows(np.array([[3.0, 0], [0, 5]]), np.array([-1, 0.5, 1])).tolist()[::2]
    [[1.0, 0.0], [0.0, 1.0]]
    """
    blended = np.empty((len(places), rows.shape[1]), np.float16)
    for first in range(0, len(places), _CHUNK):
        at = places[first : first + _CHUNK].clip(0, len(rows) - 1)
        before, share = at.astype(int), (at % 1).astype(np.float32)[:, None]
        early, late = _unit(rows[before]), _unit(rows[np.ceil(at).astype(int)])
        blended[first : first + _CHUNK] = _unit(early + share * (late - early))
    return blended


def _unit(rows: np.ndarray) -> np.ndarray:
    return np.asarray(rows / np.linalg.norm(rows, axis=-1, keepdims=True).clip(min=1e-20))


def query_rows(frames: int) -> np.ndarray:
    """Pick the rows of a sign that its example keeps, which are at most `QUERY_FRAMES`."""
    return np.linspace(0, frames - 1, min(frames, QUERY_FRAMES)).round().astype(int)


def scale_frames(frames: int) -> np.ndarray:
    """Pick (4, 16) frame numbers around a clip's middle, repeating its end frames as needed.

    >>> scale_frames(20)[1].tolist()
    [0, 0, 0, 0, 2, 4, 6, 8, 10, 12, 14, 16, 18, 19, 19, 19]
    """
    offsets = np.outer(SCALE_STEPS, np.arange(SCALE_FRAMES) - SCALE_FRAMES // 2)
    return np.clip(frames // 2 + offsets, 0, frames - 1)
