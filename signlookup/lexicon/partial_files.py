"""This module notices a file that glosses only some signs, but was imported as glossed in full.

Its rates would be many times too high, since the signs between its glosses are in no total.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator
from math import inf
from pathlib import Path

from signlookup.annotations.annotation_sets import PAUSE
from signlookup.annotations.tokens import Token
from signlookup.core.occurrences import span_of
from signlookup.spotting.windows import feature_rows
from signlookup_index import Store

_MOST_IN_A_ROW, _FEWEST_TOKENS = 2, 5
_AROUND = 1.5 * PAUSE
"""Hands that stay up for so many seconds beside a gloss are making other signs."""


class PartialFiles:
    """This finds the files in which most glosses stand alone or in pairs, amid unglossed signing.

    A list of signs with rests between them is glossed in full, and is not among them.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._tokens = store, Counter[Path]()
        self._alone = defaultdict[Path, list[list[Token]]](list)

    def add(self, tokens: Iterable[Token]) -> None:
        """Take all the tokens and placeholders of some tracks."""
        for run in _runs(token for token in tokens if token.in_full):
            if source := run[0].source:
                self._tokens[source] += len(run)
                if len(run) <= _MOST_IN_A_ROW:
                    self._alone[source].append(run)

    def complaint(self) -> str | None:
        """Name the first such file and say what to do, or give None if there is none."""
        for source, runs in sorted(self._alone.items()):
            most = max(self._tokens[source] // 2 + 1, _FEWEST_TOKENS)
            if sum(map(len, runs)) >= most and sum(map(self._amid_signing, runs)) >= most:
                return (
                    f"{source} glosses only some signs, so it gives no rates or estimates that are "
                    "right; import it again with `partial=True`"
                )
        return None

    def _amid_signing(self, run: list[Token]) -> int:
        """Give the length of a run of tokens if signing goes on before or after it, or else 0."""
        track, start, end = run[0].track, run[0].start, max(token.end for token in run)
        features, whole = self._store.features(track.id), span_of(track)
        sides = (start - _AROUND, start), (end, end + _AROUND)
        tracked = (side for side in sides if whole[0] <= side[0] and side[1] <= whole[1])
        return len(run) * any(features[feature_rows(track, side)].any(1).all() for side in tracked)


def _runs(tokens: Iterable[Token]) -> Iterator[list[Token]]:
    """Give each series of tokens on one track that no pause breaks."""
    run, end = list[Token](), -inf
    for token in sorted(tokens, key=lambda token: (token.track.id, token.start)):
        if run and (token.track.id != run[0].track.id or token.start > end + PAUSE):
            yield run
            run, end = [], -inf
        run.append(token)
        end = max(end, token.end)
    if run:
        yield run
