"""This module searches the scored regions of a corpus for one query of an evaluation.

In a small corpus it scores every window. In a large one it retrieves candidates, as a search does.
The query's own signer and the others are then searched apart, since each gives a list of its own.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np

from signlookup.core.occurrences import Match, Occurrence, best_first
from signlookup.spotting.pipeline import RankingPipeline
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.windows import STRIDE, Features, Window, feature_rows
from signlookup_index import TrackRecord
from signlookup_index.candidates import Retriever

EVERY_WINDOW = 2000
"""Up to so many windows, which are 43 minutes, all are scored."""
UNSCORED = -1
_TOLERANCE = 0.02
"""About this share of the hits over the threshold may be missed: the last few cost the most."""


@dataclass(frozen=True, eq=False)
class _Windows(Collection[Window]):
    """This set of windows has a mask over the windows of each track, by id."""

    masks: Mapping[int, np.ndarray]

    def __contains__(self, window: object) -> bool:
        assert isinstance(window, tuple)
        return bool(self.masks[window[0]][window[1]])

    def __iter__(self) -> Iterator[Window]:
        for track, mask in self.masks.items():
            yield from ((track, number) for number in np.flatnonzero(mask).tolist())

    def __len__(self) -> int:
        return sum(map(np.count_nonzero, self.masks.values()))

    def lacks(self, at: Occurrence) -> bool:
        """Tell whether the middle of a hit lies outside these windows."""
        rows, mask = feature_rows(at.track, at.span), self.masks[at.track.id]
        return not mask[min((rows.start + rows.stop) // 2 // STRIDE, len(mask) - 1)]


@dataclass(frozen=True, eq=False)
class RegionSearch:
    """This searches some `tracks`, by id. `signers` numbers who signs in each of their windows.

    A window that is neither in nor beside a scored region is `UNSCORED`.
    """

    tracks: Mapping[int, TrackRecord]
    signers: Mapping[int, np.ndarray]

    def __len__(self) -> int:
        return len(self._scored)

    @property
    def _scored(self) -> _Windows:
        return _Windows({track: signers != UNSCORED for track, signers in self.signers.items()})

    def everywhere(self, features: Features, ranker: Ranker, query: Query) -> list[Match]:
        """Score every window, and give all the matches, best first."""
        pipeline = RankingPipeline(features, ranker, query, self.tracks)
        pipeline.score(self._scored)
        return pipeline.matches(0.0)

    def retrieving(
        self,
        retriever: Retriever,
        ranker: Ranker,
        query: Query,
        signer: int,
        tops: tuple[int, int],
        threshold: float,
    ) -> list[Match]:
        """Give the matches from `threshold` up, and at least the best `tops`, best first.

        The first of `tops` is for the other signers, and the second for the query's `signer`.
        """
        found, features = [], retriever.features()
        for same, top in zip((False, True), tops, strict=True):
            masks = {
                track: mask
                for track, signers in self.signers.items()
                if (mask := (signers != UNSCORED) & ((signers == signer) == same)).any()
            }
            windows, tracks = _Windows(masks), {track: self.tracks[track] for track in masks}
            if not tracks:
                continue
            within = replace(query, unwanted=windows.lacks)
            pipeline = RankingPipeline(features, ranker, within, tracks)
            best = pipeline.run(retriever.find, top, None, among=windows)
            if best and best[-1].score >= threshold:
                pipeline.run(retriever.find, None, threshold, among=windows, tolerance=_TOLERANCE)
                found += pipeline.matches(threshold)
            else:
                found += pipeline.matches(0.0, top)
        return sorted(found, key=best_first)
