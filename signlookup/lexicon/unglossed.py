"""This module estimates how many signs lie outside the parts that are glossed in full."""

import logging
from collections import defaultdict
from collections.abc import Iterator, Sequence

import numpy as np

from signlookup.annotations.annotation_sets import PAUSE
from signlookup.annotations.token_table import TokenTable
from signlookup.core.occurrences import same_person
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import FPS, Span, merge_spans
from signlookup.lexicon.transcripts import Transcripts
from signlookup.spotting.scope import Scope
from signlookup_index import TrackRecord

log = logging.getLogger(__name__)

_STEP = 5
"""The time of signing is measured at every so many frames."""


def unglossed_signs(
    table: TokenTable, transcripts: Transcripts, glossed: int, progress: OnProgress
) -> list[tuple[TrackRecord, float]]:
    """Estimate each chosen track's signs outside the glossed parts, at the `glossed` ones' pace."""
    scope = transcripts.scope
    begun = Scope([t for t in transcripts.tracks if table.imported.glossed_in_full(t)])
    pace = glossed / max(sum(done for _, done, _ in _signing_seconds(table, begun, progress)), 1)
    unclear = [
        tracks[0].video.recording
        for tracks in scope.recordings.values()
        if len({track.video.id for track in tracks}) > 1 and not all(t.signer for t in tracks)
    ]
    if unclear:
        log.warning(
            "the estimate takes each unnamed track for another person, though %s has several "
            "cameras; name the signers with `corpus.add(metadata=)`", unclear[0],
        )  # fmt: skip
    return [(track, pace * left) for track, _, left in _signing_seconds(table, scope, progress)]


def within(spans: Sequence[Span], times: np.ndarray | float) -> np.ndarray:
    """Tell which times lie in some spans, which are sorted and do not overlap."""
    return np.asarray(np.searchsorted(np.ravel(spans), times) % 2 == 1)


def _signing_seconds(
    table: TokenTable, scope: Scope, progress: OnProgress
) -> Iterator[tuple[TrackRecord, float, float]]:
    """Give each track with its seconds of signing that are glossed in full, and that are not.

    Rests are left out, and so is what an earlier track shows of the same person. Of the copies
    of a video, only one has signing that is not glossed: that which no copy has glossed.
    """
    copies = defaultdict[tuple[str, int], list[TrackRecord]](list)
    for track in scope.tracks:
        copies[track.video.hash, track.number].append(track)
    for tracks in counted("measuring the signing", list(scope.recordings.values()), progress):
        taken: list[tuple[TrackRecord, np.ndarray]] = []
        for track in {track.id: track for track in tracks}.values():
            # The steps are those of the recording, so that all its cameras agree on them.
            first = track.first_frame - round(track.video.offset * FPS)
            rows = np.arange(-first % _STEP, track.frames, _STEP)
            rows = rows[table.store.features(track.id)[-first % _STEP :: _STEP].any(1)]
            times = (rows + track.first_frame + 0.5) / FPS
            new = within([scope.span or (0, np.inf)], times)
            for other, moments in taken:
                if same_person(other, track, same_sign=False):
                    new &= ~np.isin(rows + first, moments)
            taken.append((track, (rows + first)[new]))
            glossed = _glossed(table.imported.glossed_in_full(track), times)[new]
            twins, left = copies[track.video.hash, track.number], ~glossed
            if len(twins) > 1:
                spans = merge_spans(s for t in twins for s in table.imported.glossed_in_full(t))
                left = ~_glossed(spans, times)[new] & (track.id == min(t.id for t in twins))
            yield track, glossed.sum() * _STEP / FPS, left.sum() * _STEP / FPS


def _glossed(spans: Sequence[Span], times: np.ndarray) -> np.ndarray:
    """Tell which times of signing belong to some glossed spans.

    The hands rise before the first gloss and fall after the last. So signing outside the spans
    belongs to them too, if it stops within a short pause of them.
    """
    inside = within(spans, times)
    near = within(merge_spans((start - PAUSE, end + PAUSE) for start, end in spans), times)
    runs = np.cumsum(inside | (np.diff(times, prepend=0) > 1.5 * _STEP / FPS))
    return np.asarray(inside | ~np.isin(runs, runs[~near]))
