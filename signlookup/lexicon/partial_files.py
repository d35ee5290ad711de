"""This module notices a file that glosses only some signs, but was imported as glossed in full.

Its rates would be many times too high, since the signs between its glosses are in no total.
"""

from collections import Counter, defaultdict
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signlookup.annotations.annotation_sets import PAUSE
from signlookup.annotations.token_columns import TokenColumns
from signlookup.core.occurrences import span_of
from signlookup.spotting.windows import feature_rows
from signlookup_index import Store, TrackRecord

_MOST_IN_A_ROW, _FEWEST_TOKENS = 2, 5
_AROUND = 1.5 * PAUSE
"""Hands that stay up for so many seconds beside a gloss are making other signs."""


class _Run(NamedTuple):
    """A run is a series of `tokens` on one track that no pause breaks."""

    track: TrackRecord
    start: float
    end: float
    tokens: int


class PartialFiles:
    """This finds the files in which most glosses stand alone or in pairs, amid unglossed signing.

    A list of signs with rests between them is glossed in full, and is not among them.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._tokens = store, Counter[Path]()
        self._alone = defaultdict[Path, list[_Run]](list)

    def add(self, tokens: TokenColumns) -> None:
        """Take all the tokens and placeholders of some tracks."""
        tokens = tokens[tokens.in_full]
        tracks = tokens.spread([origin.track.id for origin in tokens.origins])
        for track in np.unique(tracks):
            own = np.flatnonzero(tracks == track)
            self._add_runs(tokens[own[np.argsort(tokens.start[own], kind="stable")]])

    def _add_runs(self, tokens: TokenColumns) -> None:
        """Take the tokens of one track, in order of time."""
        ends = np.maximum.accumulate(tokens.end)
        firsts = np.flatnonzero(np.append(True, tokens.start[1:] > ends[:-1] + PAUSE))
        sizes = np.diff(firsts, append=len(tokens))
        columns = tokens.origin[firsts], tokens.start[firsts], ends[firsts + sizes - 1], sizes
        for number, start, end, size in zip(*(column.tolist() for column in columns), strict=True):
            if source := (origin := tokens.origins[number]).source:
                self._tokens[source] += size
                if size <= _MOST_IN_A_ROW:
                    self._alone[source].append(_Run(origin.track, start, end, size))

    def complaint(self) -> str | None:
        """Name the first such file and say what to do, or give None if there is none."""
        for source, runs in sorted(self._alone.items()):
            most = max(self._tokens[source] // 2 + 1, _FEWEST_TOKENS)
            alone = sum(run.tokens for run in runs)
            if alone >= most and sum(map(self._amid_signing, runs)) >= most:
                return (
                    f"{source} glosses only some signs, so it gives no rates or estimates that are "
                    "right; import it again with `partial=True`"
                )
        return None

    def _amid_signing(self, run: _Run) -> int:
        """Give the length of a run of tokens if signing goes on before or after it, or else 0."""
        track, start, end, size = run
        features, whole = self._store.features(track.id), span_of(track)
        sides = (start - _AROUND, start), (end, end + _AROUND)
        tracked = (side for side in sides if whole[0] <= side[0] and side[1] <= whole[1])
        return size * any(features[feature_rows(track, side)].any(1).all() for side in tracked)
