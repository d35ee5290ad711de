"""This module lays out the work of glossing sign by sign: what is left, and which signs lie there.

What an annotator decides is stored as verdicts. The proposed signs are never stored.
"""

import math
import random
import time
from bisect import bisect_left
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from signlookup.annotate.segmenter import SHORTEST, Segmenter, segment_evenly, shipped_segmenter
from signlookup.annotate.stretches import Stretch, spans_of
from signlookup.annotations.finished import SignSpan, format_signs, unmatched, without_lone_hands
from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Resolution, Token
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.core.occurrences import Occurrence, recording_key, span_of
from signlookup.core.spans import (
    FPS,
    Span,
    merge_spans,
    overlap_length,
    shifted,
    subtract_spans,
    to_seconds,
)
from signlookup.core.text import normalize_name
from signlookup.spotting.windows import feature_rows
from signlookup_index import Store, TrackRecord, ivf
from signlookup_index.dates import file_stamp

SHORTEST_STRETCH, LONGEST_STRETCH = 8.0, 14.0
"""A stretch is cut between these seconds after its start, unless the unglossed signing ends."""
_LEAST_LEFT = 0.6
"""Less unglossed signing than these seconds is the edge of a glossed sign, and no work."""
_LEAD = 0.4
"""A stretch has these seconds before and after the signing, in which the hands rise and fall."""
_SAMPLING, _CONTEXT_FRAMES = 5, 3 * FPS
_AT_WORK = 1800
"""An annotator is taken to be at work in a stretch for these seconds after a verdict there."""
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
        """List the spans in which a person signs, outside the `glossed` ones.

        A sign that has lost its token is among them, however short it is.
        """
        left = subtract_spans(self._signing(track), glossed)
        missing = self.table().imported.finished_by(track).missing
        lost = subtract_spans((shifted(s.span, track.video.offset) for s in missing), glossed)
        return merge_spans([*lost, *((a, b) for a, b in left if b - a >= _LEAST_LEFT - 1e-6)])

    def progress(self) -> list[TrackProgress]:
        """Measure how far each person who signs is glossed in full, by video and track number."""
        imported, rows = self.table().imported, []
        for track in sorted(self.store.tracks(), key=lambda t: (t.video.path, t.number)):
            if glossed := imported.glossed_in_full(track):
                left, whole = _seconds(self._left(track, glossed)), _seconds(self._signing(track))
                rows.append(
                    TrackProgress(track, max(1 - left / whole, 0.0) if whole else 1.0, left)
                )
            elif track.windows:
                # Reading the features of a large corpus would take long, so this is an estimate.
                seconds = to_seconds(min(track.windows * ivf.STRIDE, track.frames))
                rows.append(TrackProgress(track, 0.0, seconds))
        return rows

    def next_stretch(
        self, track: TrackRecord | None = None, after: float = 0.0, annotator: str | None = None
    ) -> Occurrence | None:
        """Find a person's first unglossed stretch from some time on, or else from their start.

        With no `track`, it is that of the first person who has been begun, or else of the first.
        An `annotator` gets one in which somebody else is at work only if there is no other.
        """
        first = None
        for stretch in self._unglossed_stretches(track, after):
            if not (annotator and self._is_taken(stretch, annotator)):
                return stretch
            first = first or stretch
        return first

    def _unglossed_stretches(self, track: TrackRecord | None, after: float) -> Iterator[Occurrence]:
        """Yield the unglossed stretches in the order in which `next_stretch` prefers them."""
        begun_first = () if track else sorted(self.progress(), key=lambda row: not row.done)
        imported = self.table().imported
        for person in [track] if track else (row.track for row in begun_first if row.left):
            left = self._left(person, glossed := imported.glossed_in_full(person))
            for since, until in ((after, math.inf), (0.0, after)):
                while starts := [
                    max(start, since)
                    for start, end in left
                    if start < until and (start >= since or end - since >= _LEAST_LEFT)
                ]:
                    yield (found := self._unglossed_from(person, starts[0], left, glossed, since))
                    since = max(found.end, starts[0] + 1 / FPS)

    def _is_taken(self, stretch: Occurrence, annotator: str) -> bool:
        """Tell whether the last sign in a stretch was glossed by somebody else, and recently."""
        own = (v for v in self._verdicts_in(stretch) if v.kind not in ("hit", "finished"))
        last = max(own, key=lambda verdict: verdict.made, default=None)
        recent = file_stamp(time.time_ns() - _AT_WORK * 10**9)
        return bool(last and last.who != normalize_name(annotator) and last.made > recent)

    def _verdicts_in(self, stretch: Occurrence) -> list[Verdict]:
        """List the verdicts on a stretch's person that reach over a frame into it."""
        track, moment = stretch.track, stretch.moment
        near = Verdicts(self.store).in_recording(recording_key(track.video), [moment])
        return [v for v in near if v.is_by(track) and overlap_length(v.moment, moment) > 1 / FPS]

    def random_stretch(self, chance: random.Random) -> Occurrence | None:
        """Choose an unglossed stretch, with each second of unglossed signing equally likely."""
        rows, imported = [row for row in self.progress() if row.left], self.table().imported
        while rows:
            (row,) = chance.choices(rows, [row.left for row in rows])
            rows.remove(row)
            if left := self._left(row.track, glossed := imported.glossed_in_full(row.track)):
                ((first, last),) = chance.choices(left, [end - start for start, end in left])
                chosen = chance.uniform(first, last)
                near = max(first, chosen - SHORTEST_STRETCH), min(chosen + 1, last)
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
        return glossed_signs(self.table().around(stretch), stretch)

    def proposals(self, stretch: Occurrence) -> list[Span]:
        """Propose the signs of a stretch that are neither glossed nor dropped, in order."""
        return [sign.span for sign in self.signs_to_gloss(stretch, self.table().around(stretch))]

    def signs_to_gloss(
        self,
        stretch: Occurrence,
        found: Resolution,
        proposed: Sequence[SignSpan] | None = None,
        known: Sequence[SignSpan] = (),
        known_drops: Sequence[SignSpan] = (),
    ) -> list[SignSpan]:
        """Bring some `proposed` signs, or else the segmenter's, up to date with what is `found`.

        They give way to tokens and to newly dropped signs. A sign that has lost its token is
        proposed again, if it is in a finished stretch or was among the `known` tokens. So is one
        of the `known_drops` that has been taken back.
        """
        track, offset = stretch.track, stretch.track.video.offset
        tokens = [t.sign_span.shifted(offset) for t, _ in glossed_signs(found, stretch)]
        dropped = dropped_signs(found, stretch)
        missing = (sign.shifted(offset) for sign in found.finished_by(track).missing)
        signs = list(proposed or ())
        before = [*missing, *without_lone_hands(known), *known_drops]
        for sign in unmatched(before, [*tokens, *dropped, *signs]):
            if 2 * overlap_length(sign.span, stretch.span) >= min(sign.end - sign.start, 1):
                signs += _beside(sign, signs)
        if proposed is None:
            left = unglossed_signs(self.table(), track, self._segments(stretch), found)
            signs += [SignSpan(*span) for span in trimmed(left, (sign.span for sign in signs))]
        # An annotator who has seen a drop may add a sign in its place.
        news = [drop for drop in dropped if drop not in known_drops]
        free = (
            part
            for sign in signs
            for part in _beside(sign, [*tokens, *(d for d in news if d.hand in (None, sign.hand))])
        )
        return sorted(free, key=lambda sign: sign.span)

    def _segments(self, stretch: Occurrence) -> list[Span]:
        """Cut a stretch into signs. Features that came without landmarks get the usual length."""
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
        return trimmed(spans, outside)

    @cached_property
    def _segmenter(self) -> Segmenter:
        return shipped_segmenter()

    def finishing(self, stretch: Occurrence, annotator: str) -> list[Verdict]:
        """Make the verdicts which say that a stretch has no other signs than those it has now."""
        table, track, pieces = self.table(), stretch.track, []
        found, offset = table.around(stretch), track.video.offset
        claimed = (shifted(span, offset) for span in found.finished_by(track).claimed)
        done = [*table.imported.glossed_in_full(track, found), *claimed]
        signs = [token.sign_span.shifted(offset) for token, _ in glossed_signs(found, stretch)]
        signs = without_lone_hands(signs)
        for start, end in subtract_spans([stretch.span], done):
            times = np.linspace(start, end, math.ceil((end - start) / _PIECE) + 1).round(3)
            for span in (span for span in pairwise(times.tolist()) if span[1] > span[0]):
                seen = [sign.shifted(-span[0]) for sign in signs if overlap_length(sign.span, span)]
                piece = Verdict(
                    track, *span, "", accepted=True, annotator=annotator, made="",
                    proposed=span, kind="finished", signs=format_signs(seen),
                )  # fmt: skip
                pieces.append(piece)
        return pieces

    def reopening(self, stretch: Occurrence, annotator: str) -> list[Verdict]:
        """Make the verdicts which take back the finishing of a stretch, whoever finished it."""
        pieces = (v for v in self._verdicts_in(stretch) if v.kind == "finished" and v.accepted)
        return [
            replace(piece, accepted=False, annotator=annotator, signs="", uid="", id=0)
            for piece in pieces
        ]


def glossed_signs(found: Resolution, stretch: Occurrence) -> list[GlossedSign]:
    """List a person's signs among those `found`, in order and in the seconds of their camera."""
    track, signs = stretch.track, []
    for disputed, tokens in ((False, found.tokens), (True, found.disputed)):
        for token in (token for token in tokens if token.is_by(track)):
            start, end = shifted(token.moment, track.video.offset)
            if overlap_length((start, end), stretch.span):
                moved = replace(token, track=track, start=max(start, 0.0), end=end)
                signs.append(GlossedSign(moved, disputed))
    return sorted(signs, key=lambda sign: sign.token.span)


def dropped_signs(found: Resolution, stretch: Occurrence) -> list[SignSpan]:
    """List a stretch's dropped signs among those `found`, in the seconds of its camera."""
    track = stretch.track
    own = (v.sign_span.shifted(track.video.offset) for v in found.dropped if v.is_by(track))
    inside = (sign for sign in own if overlap_length(sign.span, stretch.span))
    return [sign._replace(start=max(sign.start, 0.0)) for sign in inside]


def unglossed_signs(
    table: TokenTable, track: TrackRecord, signs: Sequence[Span], found: Resolution | None = None
) -> list[Span]:
    """Keep what is left of some proposed signs beside a person's tokens, drops and glossed time.

    `found` is the resolution around them, if that is at hand.
    """
    if not signs:
        return []
    extent = Occurrence(track, signs[0][0], signs[-1][1])
    found = found or table.around(extent)
    taken = [token.span for token, _ in glossed_signs(found, extent)]
    # If only one hand's sign was dropped, the other's is still to be glossed.
    taken += [drop.span for drop in dropped_signs(found, extent) if not drop.hand]
    return trimmed(signs, [*table.imported.glossed_in_full(track, found), *taken])


def _beside(sign: SignSpan, others: Iterable[SignSpan]) -> list[SignSpan]:
    """Cut a proposed sign back to where its hands make none of the `others`."""
    taken = (other.span for other in others if other.shares_hands(sign))
    return [SignSpan(*span, sign.hand) for span in trimmed([sign.span], taken)]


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
