"""This module compares all entries with each window at once, to find the few that may be signed.

It takes two steps. A few stretches of a window are compared with every prototype. All its stretches
are then compared with the best prototype of each entry that did well.
"""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import NamedTuple

import numpy as np

from signlookup.core.threads import map_in_threads
from signlookup.spotting.context import Context
from signlookup.spotting.pooling import CENTRES, INNER, LENGTHS, Prototypes, peak_mask
from signlookup.spotting.retrieve import read_windows
from signlookup.spotting.windows import Features, Window, as_floats, window_count
from signlookup_index import TrackRecord
from signlookup_index.whitening import has_signing

CONTENDERS = 6
"""At most this many entries are ranked in one window, which holds two or three signs."""
_SHORTLIST = 24
"""This many entries go on to the second step, each with its best prototype."""
_LEEWAY, _LEEWAY_WITH_TOKENS = 2.0, 1.5
"""Boundaries and the ranker may add this many log-odds to those of pooled form."""
_NEVER = -1000.0
_BATCH = 32


class TextGains(NamedTuple):
    """The text adds the log-odds `gains` to some `entries` in some `windows`, given by position."""

    windows: np.ndarray
    entries: np.ndarray
    gains: np.ndarray

    @classmethod
    def of(cls, contexts: Sequence[Context], tracks: Mapping[int, TrackRecord]) -> "TextGains":
        """Find the gains of the entries with these contexts, in `all_windows` of some tracks."""
        counts = (window_count(track.frames) for track in tracks.values())
        firsts = dict(zip(tracks, accumulate(counts, initial=0), strict=False))
        columns = [(np.empty(0, int), np.empty(0, int), np.empty(0))]
        for entry, context in enumerate(contexts):
            if context.mentions and context.mentions.count:
                windows, gains = context.mentions.within(tracks).windows(tracks)
                places = np.array([firsts[track] + n for track, n in windows.tolist()], int)
                columns.append((places, np.full(len(places), entry), gains))
        return cls(*map(np.concatenate, zip(*columns, strict=True)))

    def part(self, first: int, end: int) -> "TextGains":
        """Take the gains in a range of the windows, and count positions from its start."""
        kept = (self.windows >= first) & (self.windows < end)
        return TextGains(self.windows[kept] - first, self.entries[kept], self.gains[kept])


class Contenders(NamedTuple):
    """Each of `entries` may win in the matching one of `windows`. Both are given by position.

    `beaten`, (E,), has each entry's best log-odds in the windows where others were likelier.
    """

    windows: np.ndarray
    entries: np.ndarray
    beaten: np.ndarray


class EntryTable:
    """This table stacks the P prototypes of E entries, which are given by their contexts."""

    def __init__(self, contexts: Sequence[Context]) -> None:
        self._space, self._length = contexts[0].space, contexts[0].weights.length
        self._prototypes = Prototypes(
            np.concatenate([context.prototypes.vectors for context in contexts]),
            np.concatenate([context.prototypes.log_lengths for context in contexts]),
        )
        counts = [len(context.prototypes.vectors) for context in contexts]
        self._entries, self._owners = len(contexts), np.repeat(np.arange(len(contexts)), counts)
        self._firsts = np.cumsum(counts) - counts
        lines = np.array([c.log_odds(np.arange(2.0), None, 0) for c in contexts], np.float32)
        self._offsets, self._slopes = lines[self._owners, 0], np.diff(lines)[self._owners, 0]
        self._has_tokens = np.array([bool(context.tokens) for context in contexts])[self._owners]

    def contenders(
        self, features: Features, windows: Sequence[Window], text: TextGains, least: float
    ) -> Contenders:
        """Choose, in each window, the entries that may win it and reach the log-odds `least`."""

        def in_batch(first: int) -> tuple[np.ndarray, np.ndarray]:
            frames = as_floats(list(read_windows(features, windows[first : first + _BATCH])))
            return self._choose(frames, text.part(first, first + _BATCH), least)

        chosen, lost = zip(*map_in_threads(in_batch, range(0, len(windows), _BATCH)), strict=True)
        places, entries = np.concatenate(chosen).nonzero()
        return Contenders(places, entries, np.max(lost, 0))

    def _choose(
        self, windows: np.ndarray, text: TextGains, least: float
    ) -> tuple[np.ndarray, np.ndarray]:
        """Make an (N, E) mask of the contenders in (N, 64, dim) windows.

        Also give each entry's best log-odds in the windows where it is none.
        """
        gains = np.zeros((len(windows), self._entries), np.float32)
        gains[text.windows, text.entries] = text.gains
        stretches = self._space.pool_windows(windows, self._length)
        signing = has_signing(windows)[:, CENTRES]
        alone, against_rivals = self._roughly(stretches, signing)
        best, prototypes = self._best_prototypes(against_rivals)
        entries = _highest(best + gains, _SHORTLIST)
        shortlist = np.take_along_axis(prototypes, entries, 1)
        odds = self._closely(stretches, signing, shortlist) + np.take_along_axis(gains, entries, 1)
        # A gloss with tokens is among its own rivals here, which keeps its log-odds below 0.
        needed = np.where(
            self._has_tokens[shortlist], min(least, 0) - _LEEWAY_WITH_TOKENS, least - _LEEWAY
        )
        few = _highest(np.where(odds >= needed, odds, _NEVER), CONTENDERS)
        chosen, rows = np.zeros(gains.shape, bool), np.arange(len(windows))[:, None]
        chosen[rows, entries[rows, few]] = (odds >= needed)[rows, few]
        alone = np.maximum.reduceat(alone, self._firsts, 1) + gains
        return chosen, np.where(chosen, _NEVER, alone).max(0)

    def _best_prototypes(self, odds: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each entry's best of (N, P) log-odds, and the prototype that has it, as (N, E)."""
        best = np.maximum.reduceat(odds, self._firsts, 1)
        numbers = (odds == best[:, self._owners]) * np.arange(len(self._owners), dtype=np.int32)
        return best, np.maximum.reduceat(numbers, self._firsts, 1)

    def _roughly(self, stretches: np.ndarray, signing: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Give each prototype's best log-odds in each window before and after rivals, (N, P)."""
        few = stretches[:, INNER][:, ::2, len(LENGTHS) // 2]
        odds = (few.reshape(-1, few.shape[-1]) @ self._prototypes.vectors.T) * self._slopes
        odds = odds.reshape(*few.shape[:2], -1) + self._offsets
        odds[~signing[:, INNER][:, ::2]] = _NEVER
        return odds.max(1), _less_rivals(odds, self._has_tokens).max(1)

    def _closely(
        self, stretches: np.ndarray, signing: np.ndarray, shortlist: np.ndarray
    ) -> np.ndarray:
        """Give the best log-odds after rivals of the (N, K) shortlisted prototypes."""
        count, vectors = len(stretches), self._prototypes.vectors[shortlist]
        cosines = stretches.reshape(count, -1, vectors.shape[-1]) @ vectors.swapaxes(1, 2)
        costs = self._prototypes.length_costs[:, shortlist].swapaxes(0, 1)[:, None]
        similarity = (cosines.reshape(*stretches.shape[:3], -1) - costs).max(2)
        odds = similarity * self._slopes[shortlist][:, None] + self._offsets[shortlist][:, None]
        odds[~signing] = _NEVER
        has_tokens = self._has_tokens[shortlist][:, None]
        # A gloss with tokens is found only at its peaks, and one may lie in the next window.
        at_peaks = peak_mask(odds) | ~has_tokens
        odds = np.where(at_peaks, _less_rivals(odds[:, INNER], has_tokens), _NEVER)
        return np.asarray(odds.max(1))


def _highest(values: np.ndarray, count: int) -> np.ndarray:
    """Find the columns of the `count` highest values in each row, in no order."""
    count = min(count, values.shape[1])
    return np.argpartition(-values, count - 1)[:, :count]


def _less_rivals(odds: np.ndarray, is_rival: np.ndarray) -> np.ndarray:
    """Lower (..., P) log-odds by those of the likeliest rival at the same stretch."""
    best = odds.max(-1, keepdims=True, where=is_rival, initial=_NEVER)
    return np.asarray(odds - np.logaddexp(0, best))
