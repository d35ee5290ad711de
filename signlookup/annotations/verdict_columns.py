"""This module reads very many verdicts, and makes objects only of those that bear on a token."""

from collections.abc import Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from signlookup.annotations.tokens import NEARBY
from signlookup.annotations.verdicts import Verdict, Verdicts, from_outline, standing
from signlookup.core.occurrences import overlaps_another
from signlookup.core.text import normalize_name
from signlookup_index import Store, TrackRecord
from signlookup_index.numbering import Numbering


class Rejections(NamedTuple):
    """These are rejected hits, each with its `track`'s id and its number among some keys."""

    track: np.ndarray
    key: np.ndarray
    start: np.ndarray
    end: np.ndarray

    def chosen(self, rows: np.ndarray) -> "Rejections":
        """Choose some by their positions or by a mask."""
        return Rejections(*(column[rows] for column in self))

    def moments(self, tracks: Sequence[TrackRecord]) -> tuple[np.ndarray, np.ndarray]:
        """Give the starts and the ends in seconds of the recording."""
        offsets = offsets_of(self.track, tracks)
        return self.start - offsets, self.end - offsets

    def verdicts(self, tracks: Mapping[int, TrackRecord], keys: Sequence[str]) -> list[Verdict]:
        """Make a verdict of each that says only where it lies and what it rejects."""
        rejection = partial(Verdict, accepted=False, annotator="", made="")
        return [
            rejection(tracks[n], start, end, keys[key], proposed=(start, end))
            for n, key, start, end in zip(*(column.tolist() for column in self), strict=True)
        ]


def offsets_of(ids: np.ndarray, tracks: Sequence[TrackRecord]) -> np.ndarray:
    """Give the offset of the video of each track that is named by its id."""
    offsets = np.zeros(len(ids))
    for track in tracks:
        offsets[ids == track.id] = track.video.offset
    return offsets


class VerdictColumns:
    """This holds the verdicts on some `tracks`, and numbers the `keys` of their glosses."""

    def __init__(self, store: Store, tracks: Sequence[TrackRecord]) -> None:
        self._store, glosses, self.keys = store, Numbering[str](), Numbering[str]()
        # Reading all the rows in their order is twice as quick as seeking each.
        most = 2 * len(tracks) > len(store.snapshot().tracks)
        self._read = store.verdicts.columns(None if most else [t.key for t in tracks], glosses)
        self._key = self.keys.of(map(normalize_name, glosses))[self._read.gloss]

    def split(self, tracks: Sequence[TrackRecord]) -> tuple[list[Verdict], Rejections]:
        """Split the standing verdicts on all the tracks of a recording in two.

        The second part has rejected hits that are near no other verdict on their gloss. `resolve`
        gives the same tokens without them, unless a stretch is finished, and so then it is empty.
        """
        read, by_key = self._read, {track.key: track for track in tracks}
        own = [read.rows_of.get(track.key, np.zeros(0, int)) for track in tracks]
        rows, ids = np.concatenate(own), np.repeat([t.id for t in tracks], [*map(len, own)])
        every = Rejections(ids, self._key[rows], read.start[rows], read.end[rows])
        starts, ends = every.moments(tracks)
        alone = read.rejects_hit[rows] & ~overlaps_another(starts, ends + NEARBY, every.key)
        old = Verdicts(self._store).of_first_release(by_key)
        if old or read.is_finished[rows].any():
            alone[:] = False
        outlines = self._store.verdicts.summaries_by_id(read.id[rows[~alone]].tolist())
        others = [from_outline(by_key[o.track_key], o) for o in outlines if o.track_key in by_key]
        return standing(others + old), every.chosen(alone)
