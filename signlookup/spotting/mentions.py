"""What it says about a moment that a word is in the text nearby, or is not.

Half of a sign's tokens are taken to follow a mention of its word, and half to lie anywhere. So a
rare word counts for much, a missing one costs little, and one that never occurs costs nothing.
"""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import ndtr

from signlookup.spotting.windows import STRIDE, Window, window_count
from signlookup.timeline import FPS
from signlookup_index.records import TrackRecord

_SPREAD, _AT_WORD, _FOLLOWING = 1.0 * FPS, 0.7, 0.5
_UNSPOKEN = 600 * FPS
"""Any sign also comes once in this many frames with no word for it, which bounds the gain."""
_LEAST_WEIGHT = 0.25
_REACH = 4 * _SPREAD


@dataclass(frozen=True, eq=False)
class Mentions:
    """There are `count` in `frames` of footage that has text, in the pieces `annotation_ids`.

    `read` gives a track's as (M, 3) rows of its features: where the signing of the text starts and
    ends, and where that of the word lies. With them comes the trust in that text, or None if the
    track has no text. Only the tracks `track_ids` can have any.
    """

    count: int
    frames: float
    annotation_ids: frozenset[int]
    track_ids: frozenset[int]
    read: Callable[[TrackRecord], tuple[np.ndarray, float | None]]
    _read: dict[int, tuple[np.ndarray, float | None]] = field(default_factory=dict)

    def on(self, track: TrackRecord) -> tuple[np.ndarray, float | None]:
        if track.id not in self._read:
            self._read[track.id] = self.read(track)
        return self._read[track.id]

    def log_odds(self, track: TrackRecord, rows: np.ndarray) -> np.ndarray:
        """(N,) for signs whose middles lie at these rows."""
        found, trust = self.on(track)
        if trust is None or not self.count:
            return np.zeros(len(rows))
        expected = np.zeros(len(rows))
        for first in range(0, len(rows) if len(found) else 0, 256):
            some = rows[first : first + 256]
            near = (found[:, 1] > some.min() - _REACH) & (found[:, 0] < some.max() + _REACH)
            expected[first : first + 256] = density(found[near], some[:, None]).sum(1)
        return self._weighed(expected, trust)

    def _weighed(self, expected: np.ndarray, trust: float | np.ndarray) -> np.ndarray:
        rate = self.count / self.frames
        ratio = expected / (rate + 1 / _UNSPOKEN)
        spoken = rate / (rate + 1 / _UNSPOKEN)
        weight = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * trust
        return np.asarray(weight * np.log(1 + _FOLLOWING * (ratio - spoken)))

    def windows(self, tracks: Iterable[TrackRecord]) -> dict[Window, float]:
        """Those under a mention, with about the most that one adds there."""
        found = [(track, *self.on(track)) for track in tracks if track.id in self.track_ids]
        found = [(track, rows, trust) for track, rows, trust in found if len(rows)]
        if not found:
            return {}
        owners = np.repeat(
            [(track.id, window_count(track.frames), trust) for track, _, trust in found],
            [len(rows) for _, rows, _ in found],
            axis=0,
        )
        mentions = np.concatenate([rows for _, rows, _ in found])
        numbers = mentions[:, 2] // STRIDE + np.arange(-2, 3)[:, None]
        nearest = mentions[:, 2].clip(numbers * STRIDE, numbers * STRIDE + STRIDE)
        gains = self._weighed(density(mentions, nearest), owners[:, 2])
        kept = (gains > 0) & (numbers >= 0) & (numbers < owners[:, 1])
        order = np.argsort(gains[kept], kind="stable")
        ids = np.broadcast_to(owners[:, 0], numbers.shape)
        places = zip(
            *(side[kept][order].astype(int).tolist() for side in (ids, numbers)), strict=True
        )
        return dict(zip(places, gains[kept][order].tolist(), strict=True))


def density(mentions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """For (M, 3) mentions and (..., M) or (..., 1) rows: the chance that the sign is at each."""
    start, end, word = mentions.T
    at_word = np.exp(-0.5 * ((rows - word) / _SPREAD) ** 2) / (_SPREAD * np.sqrt(2 * np.pi))
    under = (ndtr((rows - start) / _SPREAD) - ndtr((rows - end - 1) / _SPREAD)) / (end - start + 1)
    return np.asarray(_AT_WORD * at_word + (1 - _AT_WORD) * under)
