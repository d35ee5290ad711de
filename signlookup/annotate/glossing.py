"""This module lays out the work of glossing sign by sign: what is left, and which signs lie there.

What an annotator decides is stored as verdicts. The proposed signs are never stored.
"""

import math
import random
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from signlookup.annotate.segmenter import SHORTEST, Segmenter, segment_evenly, shipped_segmenter
from signlookup.annotate.stretches import Stretch, spans_of
from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.annotations.verdicts import Verdict
from signlookup.core.occurrences import Occurrence, same_person, span_of
from signlookup.core.spans import (
    FPS,
    Span,
    merge_spans,
    overlap_length,
    shifted,
    subtract_spans,
    to_seconds,
)
from signlookup.spotting.retrieve import feature_rows
from signlookup_index import Store, TrackRecord, ivf

SHORTEST_STRETCH, LONGEST_STRETCH = 8.0, 14.0
"""A stretch is cut between these seconds after its start, unless the unglossed signing ends."""
_LEAST_LEFT = 0.6
"""Less unglossed signing than these seconds is the edge of a glossed sign, and no work."""
_LEAD = 0.4
"""A stretch has these seconds before and after the signing, in which the hands rise and fall."""
_SAMPLING, _CONTEXT_FRAMES = 5, 3 * FPS
_PIECE = 4.0
"""A finished stretch is stored in pieces that are no longer than a motion fingerprint.

If the video is edited, each piece then follows its own signing, and claims nothing beyond it.
"""


@dataclass(frozen=True)
class TrackProgress:
    """This says which share of a person's signing is `done`, and how many seconds are `left`."""

    track: TrackRecord
    done: float
    left: float


class GlossedSign(NamedTuple):
    """This is a token or, if it is `disputed`, a claim on which annotators disagree."""

    token: Token
    disputed: bool


class Glossing:
    """This finds the stretches of an index that are left to gloss, and proposes their signs."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self._signing = lru_cache(None)(self._read_signing)
        self._imported: tuple[int, ImportedAnnotations] | None = None

    def table(self) -> TokenTable:
        """Give the tokens as they are now, without the time that the priors take to learn."""
        changes, kept = self.store.snapshot().changes, self._imported
        if kept and kept[0] == changes:
            imported = kept[1].renewed()
        else:
            imported = ImportedAnnotations(self.store)
        self._imported = changes, imported
        return TokenTable(self.store, imported)

    def _read_signing(self, track: TrackRecord) -> list[Span]:
        """Find the spans in which a person signs, from a sample of their features."""
        runs = spans_of(np.asarray(self.store.features(track.id)[::_SAMPLING].any(1)))
        frames = ((a * _SAMPLING, min(b * _SAMPLING, track.frames)) for a, b, _ in runs)
        return [
            (to_seconds(track.first_frame + a), to_seconds(track.first_frame + b))
            for a, b in frames
        ]

    def _left(self, track: TrackRecord, glossed: Sequence[Span]) -> list[Span]:
        """List the spans in which a person signs, outside the `glossed` ones."""
        left = subtract_spans(self._signing(track), glossed)
        return [(start, end) for start, end in left if end - start >= _LEAST_LEFT - 1e-6]

    def progress(self) -> list[TrackProgress]:
        """Measure how far each person who signs is glossed in full, by video and track number."""
        imported, rows = self.table().imported, []
        for track in sorted(self.store.tracks(), key=lambda t: (t.video.path, t.number)):
            if glossed := imported.glossed_in_full(track):
                left, whole = _seconds(self._left(track, glossed)), _seconds(self._signing(track))
                rows.append(TrackProgress(track, 1 - left / whole if whole else 1.0, left))
            elif track.windows:
                # Reading the features of a large corpus would take long, so this is an estimate.
                seconds = to_seconds(min(track.windows * ivf.STRIDE, track.frames))
                rows.append(TrackProgress(track, 0.0, seconds))
        return rows

    def next_stretch(
        self, track: TrackRecord | None = None, after: float = 0.0
    ) -> Occurrence | None:
        """Find a person's first unglossed stretch from some time on, or else from their start.

        With no `track`, it is that of the first person who has been begun, or else of the first.
        """
        begun_first = () if track else sorted(self.progress(), key=lambda row: not row.done)
        imported = self.table().imported
        for person in [track] if track else (row.track for row in begun_first if row.left):
            if left := self._left(person, glossed := imported.glossed_in_full(person)):
                later = (max(start, after) for start, end in left if end - after >= _LEAST_LEFT)
                return self._unglossed_from(person, next(later, left[0][0]), left, glossed, after)
        return None

    def random_stretch(self, chance: random.Random) -> Occurrence | None:
        """Choose an unglossed stretch, with each second of unglossed signing equally likely."""
        rows, imported = [row for row in self.progress() if row.left], self.table().imported
        while rows:
            (row,) = chance.choices(rows, [row.left for row in rows])
            rows.remove(row)
            if left := self._left(row.track, glossed := imported.glossed_in_full(row.track)):
                ((first, last),) = chance.choices(left, [end - start for start, end in left])
                time = chance.uniform(first, last)
                near = max(first, time - SHORTEST_STRETCH), min(time + 1, last)
                start = first if near[0] == first else self._cut(row.track, near)
                return self._unglossed_from(
                    row.track, start, left, glossed, start * (start > first)
                )
        return None

    def _unglossed_from(
        self,
        track: TrackRecord,
        start: float,
        left: Sequence[Span],
        glossed: Sequence[Span],
        after: float,
    ) -> Occurrence:
        """Make the stretch whose signing begins at `start`, reaching back at most to `after`."""
        passed = (end for _, end in glossed if end <= start + 1e-6)
        earliest = max(start - _LEAD, *passed, span_of(track)[0], after * (after <= start))
        ahead = [span for span in left if start < span[1] and span[0] < start + SHORTEST_STRETCH]
        last = ahead[-1][1]
        following = (first for first, _ in (*glossed, *left) if first >= last - 1e-6)
        end = min(last + _LEAD, *following, span_of(track)[1])
        if end > start + LONGEST_STRETCH:
            end = self._cut(track, (start + SHORTEST_STRETCH, start + LONGEST_STRETCH))
        return Occurrence(track, *shifted((earliest, end), 0))

    def stretch_before(self, track: TrackRecord, end: float) -> Occurrence | None:
        """Find the stretch of a person's signing before some time, whether or not it is glossed."""
        earlier = [span for span in self._signing(track) if span[0] < end - _LEAST_LEFT]
        if not earlier:
            return None
        end = min(end, earlier[-1][1] + _LEAD)
        start = max(earlier[0][0] - _LEAD, span_of(track)[0])
        if end - start > LONGEST_STRETCH:
            start = self._cut(track, (end - LONGEST_STRETCH, end - SHORTEST_STRETCH))
        return Occurrence(track, *shifted((start, end), 0))

    def stretch_after(self, track: TrackRecord, start: float) -> Occurrence | None:
        """Find the stretch of a person's signing after some time, whether or not it is glossed."""
        signing = self._signing(track)
        first = next((max(a, start) for a, b in signing if b - start >= _LEAST_LEFT), None)
        return None if first is None else self._unglossed_from(track, first, signing, [], start)

    def _cut(self, track: TrackRecord, within: Span) -> float:
        """Choose a time between two signs within a span: in the longest pause, or else the last."""
        around = Occurrence(track, max(within[0] - 2, 0), within[1] + 2)
        signs = [token.span for token, _ in self.signs(around)] + self.proposals(around)
        ends = [(end, following) for (_, end), (following, _) in pairwise(sorted(signs))]
        inside = [(max(b - a, 0), a) for a, b in ends if within[0] <= a <= within[1]]
        if not inside:
            return round(within[1], 2)
        pause, end = max((round(pause, 1), end) for pause, end in inside)
        return round(end + min(pause / 2, _LEAD), 3)

    def signs(self, stretch: Occurrence) -> list[GlossedSign]:
        """List the person's glossed signs in a stretch, in order and in its camera's seconds."""
        return _signs(self.table(), stretch)

    def proposals(self, stretch: Occurrence) -> list[Span]:
        """Propose the signs of a stretch that are neither glossed nor dropped, in order.

        Features that came without landmarks are cut into signs of the usual length.
        """
        track, rows = stretch.track, feature_rows(stretch.track, stretch.span)
        around = slice(max(rows.start - _CONTEXT_FRAMES, 0), rows.stop + _CONTEXT_FRAMES)
        if track.video.tracked:
            found = self._segmenter.segment(Stretch.of(self.store.landmarks(track.id)[around]))
        else:
            around = rows
            found = segment_evenly(self.store.features(track.id)[rows])
        first = track.first_frame + around.start
        spans = ((to_seconds(first + sign.first), to_seconds(first + sign.end)) for sign in found)
        outside = [(-math.inf, stretch.start), (stretch.end, math.inf)]
        return unglossed_signs(self.table(), track, trimmed(spans, outside))

    @cached_property
    def _segmenter(self) -> Segmenter:
        return shipped_segmenter()

    def finishing(self, stretch: Occurrence, annotator: str) -> list[Verdict]:
        """Make the verdicts which say that every sign in a stretch has a token."""
        done, pieces = self.table().imported.glossed_in_full(stretch.track), []
        for start, end in subtract_spans([stretch.span], done):
            times = np.linspace(start, end, math.ceil((end - start) / _PIECE) + 1).round(3)
            pieces += [span for span in pairwise(times.tolist()) if span[1] > span[0]]
        return [
            Verdict(
                stretch.track, *span, "",
                accepted=True, annotator=annotator, made="", proposed=span, kind="finished",
            )
            for span in pieces
        ]  # fmt: skip


def _signs(table: TokenTable, stretch: Occurrence) -> list[GlossedSign]:
    found, track, signs = table.around(stretch), stretch.track, []
    sides = (side for c in found.conflicts if not c.counted for side in c[:2] if side.verdicts)
    for disputed, tokens in ((False, found.tokens), (True, {id(t): t for t in sides}.values())):
        for token in tokens:
            start, end = shifted(token.moment, track.video.offset)
            own = same_person(token.track, track, same_sign=False)
            if own and overlap_length((start, end), stretch.span):
                moved = replace(token, track=track, start=max(start, 0.0), end=end)
                signs.append(GlossedSign(moved, disputed))
    return sorted(signs, key=lambda sign: sign.token.span)


def unglossed_signs(table: TokenTable, track: TrackRecord, signs: Sequence[Span]) -> list[Span]:
    """Keep what is left of some proposed signs beside a person's tokens and glossed stretches."""
    if not signs:
        return []
    tokens = _signs(table, Occurrence(track, signs[0][0], signs[-1][1]))
    return trimmed(signs, [*table.imported.glossed_in_full(track), *(t.span for t, _ in tokens)])


def without_edges(signs: Sequence[Span], glossed: Sequence[Span]) -> list[Span]:
    """Drop the short runs of signs in which the hands only rise to, or fall from, `glossed` spans.

    >>> without_edges([(0.6, 1.0), (2.0, 2.4), (2.4, 3.0), (5.0, 5.4)], [(1.0, 2.0)])
    [(2.0, 2.4), (2.4, 3.0), (5.0, 5.4)]
    """
    bordering = merge_spans((start - _LEAD, end + _LEAD) for start, end in glossed)
    short = [run for run in merge_spans(signs) if run[1] - run[0] < _LEAST_LEFT]
    apart = set(subtract_spans(short, bordering))
    return trimmed(signs, (run for run in short if run not in apart))


def trimmed(signs: Iterable[Span], taken: Iterable[Span]) -> list[Span]:
    """Cut some proposed signs back to where nothing is `taken`, and drop those that are mostly so.

    >>> trimmed([(0.0, 0.5), (0.5, 1.0), (1.0, 1.6)], [(0.4, 1.2)])
    [(0.0, 0.4), (1.2, 1.6)]
    """
    holes, kept = merge_spans(taken), []
    for sign in signs:
        near = holes[max(bisect_left(holes, sign[:1]) - 1, 0) : bisect_left(holes, sign[1:])]
        least = max(min((sign[1] - sign[0]) / 2, _LEAST_LEFT), SHORTEST / FPS) - 1e-6
        parts = subtract_spans([sign], near)
        kept += [part for part in parts if part == sign or part[1] - part[0] >= least]
    return kept


def _seconds(spans: Iterable[Span]) -> float:
    return sum(end - start for start, end in spans)
