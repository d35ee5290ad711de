"""Making a layer of marks on a track."""

from collections.abc import Sequence
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from signlookup.occurrences import Occurrence
from signlookup.placing.anchors import anchored
from signlookup.spans import Span, in_both, merge_spans
from signlookup.stays import seen_for, turns_of
from signlookup.timeline import to_frame, to_seconds
from signlookup.words import terms
from signlookup_index.layers import LayerRecord, MarkRecord, NewLayer
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

ANCHORS = 8
PAUSE = 1.0
"""Seconds between two marks that still count as covered."""


def lying_on(layer: LayerRecord, track: TrackRecord) -> LayerRecord:
    video = track.video
    return replace(
        layer, track_key=track.key, video=str(video.path), video_hash=video.hash,
        track=track.number, box=track.box,
    )  # fmt: skip


def filled(
    store: "Store",
    layer: LayerRecord,
    track: TrackRecord,
    marks: Sequence[MarkRecord],
    company: Sequence[TrackRecord],
) -> NewLayer:
    """The layer on `track`, with all that follows from its marks. `company` share its video."""
    covered = merge_spans((mark[:2] for mark in marks), PAUSE)
    # Text about everyone runs on through the turns of others, where a cut must be noticed too.
    people = [track, *company] if layer.everyone else [track]
    turns = [turn for person in people for turn in turns_of(person)]
    anchors = []
    for start, end, _ in _spread(in_both(covered, turns) or merge_spans(turns)):
        record = next((person for person in people if seen_for(person, (start, end))), track)
        anchors.append((start, end, anchored(store, Occurrence(record, start, end)).traces))
    return _holding(replace(lying_on(layer, track), anchors=anchors), marks)


def untracked(layer: LayerRecord, marks: Sequence[MarkRecord]) -> NewLayer:
    """Marks at which nobody is tracked. They can return only to a file of the same bytes."""
    anchors = _spread(merge_spans(mark[:2] for mark in marks))
    return _holding(replace(layer, track_key=None, anchors=anchors), marks)


def _holding(layer: LayerRecord, marks: Sequence[MarkRecord]) -> NewLayer:
    marks = sorted(marks, key=lambda mark: mark[:2])
    layer = replace(
        layer,
        covered=merge_spans((mark[:2] for mark in marks if not mark.added), PAUSE),
        longest=max(mark.end - mark.start for mark in marks),
    )
    return layer, marks, [list(terms(mark.value)) for mark in marks if layer.kind == "text"]


def _spread(spans: Sequence[Span]) -> list[tuple[float, float, str]]:
    """Anchors with no traces yet, from end to end, so that a cut within falls between two."""
    total = sum(end - start for start, end in spans)
    count = min(max(int(total), 1), ANCHORS)
    edge = min(total / 2, 0.5)
    wanted = np.linspace(total - edge, edge, count).tolist()
    middles, passed = [], 0.0
    for start, end in spans:
        while wanted and wanted[-1] <= passed + end - start:
            middles.append(to_frame(start + wanted.pop() - passed))
        passed += end - start
    return [(to_seconds(max(at - 1, 0)), to_seconds(at + 1), "") for at in middles]
