"""A mention is a place where the imported text has a query's word, and so perhaps its sign.

Half of a sign's tokens are taken to follow a mention of its word, and half to lie anywhere. So a
rare word counts for much, a missing one costs little, and one that never occurs costs nothing.
"""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from scipy.special import ndtr

from signlookup.core.spans import FPS
from signlookup.spotting.windows import STRIDE, window_count
from signlookup_index.records import TrackRecord

_SPREAD, _AT_WORD, _FOLLOWING = 1.0 * FPS, 0.7, 0.5
"""These are the spread of a sign around its word in frames, and two shares of its tokens.

Of the tokens that follow a mention, `_AT_WORD` lie at the word, and the rest anywhere in its piece
of text. `_FOLLOWING` of all tokens follow a mention.
"""
_UNMENTIONED = 600 * FPS
"""Any sign also occurs once in this many frames with no word for it, which bounds the gain."""
_LEAST_WEIGHT = 0.25
"""Text that is not trusted at all still has this weight."""
_REACH = 4 * _SPREAD
_APART = 2.0**28
"""Tracks are laid this many frames apart on one axis, so that all are searched in one step."""


@dataclass(frozen=True, eq=False)
class Mentions:
    """These are the places where the imported text has a query's words.

    There are `count` mentions in `frames` frames of footage with text, and they lie in the pieces
    of text `annotation_ids`. Each is seen on one track or more: on `track_ids`, (M,), at `rows`,
    (M, 3). Those are the rows of the track's features where the signing of the piece of text
    starts, where it ends, and where the signing of the word lies. `trust` maps the id of each track
    that has any text to the trust in that text.
    """

    count: int
    frames: float
    annotation_ids: frozenset[int]
    track_ids: np.ndarray
    rows: np.ndarray
    trust: Mapping[int, float]

    def on(self, track: TrackRecord) -> np.ndarray:
        """Give the `rows` of one track's mentions."""
        return np.asarray(self.rows[self.track_ids == track.id])

    def within(self, track_ids: Iterable[int]) -> "Mentions":
        """Keep just what it takes to score some tracks, which is less to send to a worker."""
        trust = {track: self.trust[track] for track in track_ids if track in self.trust}
        kept = np.isin(self.track_ids, list(trust))
        return replace(
            self, annotation_ids=frozenset(), track_ids=self.track_ids[kept], rows=self.rows[kept],
            trust=trust,
        )  # fmt: skip

    def log_odds(self, track_ids: Iterable[int], rows: np.ndarray) -> np.ndarray:
        """Give the log-odds that the text adds for signs centred on (N, ...) rows of N tracks."""
        if not (self.count and rows.size):
            return np.zeros(rows.shape)
        ids, (mentions, latest) = list(track_ids), self._on_one_axis
        places = (rows.reshape(len(ids), -1) + np.array(ids)[:, None] * _APART).ravel()
        owners, near = in_ranges(
            latest.searchsorted(places - _REACH), mentions[:, 0].searchsorted(places + _REACH)
        )
        expected = np.bincount(owners, density(mentions[near], places[owners]), len(places))
        trust = np.array([self.trust.get(track, np.nan) for track in ids])[:, None]
        gains = self._gain(expected.reshape(len(ids), -1), trust)
        return np.where(np.isnan(trust), 0.0, gains).reshape(rows.shape)

    @cached_property
    def _on_one_axis(self) -> tuple[np.ndarray, np.ndarray]:
        """Sort all mentions by their start on one axis, and give the latest end up to each."""
        mentions = self.rows + self.track_ids[:, None] * _APART
        mentions = mentions[np.argsort(mentions[:, 0], kind="stable")]
        return mentions, np.maximum.accumulate(mentions[:, 1])

    def _gain(self, expected: np.ndarray, trust: float | np.ndarray) -> np.ndarray:
        rate = self.count / self.frames
        ratio = expected / (rate + 1 / _UNMENTIONED)
        mentioned = rate / (rate + 1 / _UNMENTIONED)
        weight = _LEAST_WEIGHT + (1 - _LEAST_WEIGHT) * trust
        return np.asarray(weight * np.log(1 + _FOLLOWING * (ratio - mentioned)))

    def windows(self, tracks: Mapping[int, TrackRecord]) -> tuple[np.ndarray, np.ndarray]:
        """List the (W, 2) windows near a mention, and about the most log-odds that each gains.

        `tracks` are given by id. The windows are sorted.
        """
        ids, owners = np.unique(self.track_ids, return_inverse=True)
        ends = np.array(
            [window_count(tracks[n].frames) if n in tracks else 0 for n in ids.tolist()]
        )
        trust = np.array([self.trust[n] for n in ids.tolist()])
        words = self.rows[:, 2]
        numbers = words // STRIDE + np.arange(-2, 3)[:, None]
        nearest = words.clip(numbers * STRIDE, numbers * STRIDE + STRIDE)
        gains = self._gain(density(self.rows, nearest), trust[owners])
        kept = (gains > 0) & (numbers >= 0) & (numbers < ends[owners])
        order = np.argsort(-gains[kept], kind="stable")
        places = (self.track_ids * _APART + numbers)[kept][order]
        places, best = np.unique(places, return_index=True)
        return np.stack(np.divmod(places, _APART), 1).astype(int), gains[kept][order][best]


def density(mentions: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Give the probability that the sign for each mention lies at each row.

    `mentions` is (M, 3), and `rows` is (..., M) or (..., 1).
    """
    start, end, word = mentions.T
    at_word = np.exp(-0.5 * ((rows - word) / _SPREAD) ** 2) / (_SPREAD * np.sqrt(2 * np.pi))
    under = (ndtr((rows - start) / _SPREAD) - ndtr((rows - end - 1) / _SPREAD)) / (end - start + 1)
    return np.asarray(_AT_WORD * at_word + (1 - _AT_WORD) * under)


def in_ranges(firsts: np.ndarray, ends: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """List the numbers in N ranges, each after the position of its range.

    >>> [part.tolist() for part in in_ranges(np.array([4, 9, 1]), np.array([6, 9, 2]))]
    [[0, 0, 2], [4, 5, 1]]
    """
    counts = np.maximum(ends - firsts, 0)
    owners = np.repeat(np.arange(len(counts)), counts)
    return owners, np.arange(len(owners)) + (firsts + counts - np.cumsum(counts))[owners]
