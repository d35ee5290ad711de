"""Making a layer of marks on a track."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

import numpy as np

from signlookup.occurrences import span_of
from signlookup.placing.traces import Trace
from signlookup.spans import Span, merge_spans
from signlookup.timeline import to_frame, to_seconds
from signlookup.tracks import Track
from signlookup.words import terms
from signlookup_index.errors import DamagedIndexError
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
    store: "Store", layer: LayerRecord, track: TrackRecord, marks: Sequence[MarkRecord]
) -> NewLayer:
    """The layer on `track`, with all that follows from its marks."""
    marks = sorted(marks, key=lambda mark: mark[:2])
    layer = replace(
        lying_on(layer, track),
        anchors=_anchors(store, track, merge_spans((mark[:2] for mark in marks), PAUSE)),
        covered=merge_spans((mark[:2] for mark in marks if not mark.added), PAUSE),
        longest=max(mark.end - mark.start for mark in marks),
    )
    return layer, marks, [list(terms(mark.value)) for mark in marks if layer.kind == "text"]


def _anchors(
    store: "Store", record: TrackRecord, covered: Sequence[Span]
) -> list[tuple[float, float, str]]:
    """Spread over the covered time from end to end, so that a cut within falls between two."""
    first, last = span_of(record)
    spans = [(max(a, first), min(b, last)) for a, b in covered if a < last and b > first]
    spans = spans or [(first, last)]
    total = sum(end - start for start, end in spans)
    count = min(max(int(total), 1), ANCHORS)
    edge = min(total / 2, 0.5)
    wanted = np.linspace(total - edge, edge, count).tolist()
    middles, passed = [], 0.0
    for start, end in spans:
        while wanted and wanted[-1] <= passed + end - start:
            middles.append(to_frame(start + wanted.pop() - passed))
        passed += end - start
    traces = [""] * len(middles)
    with suppress(DamagedIndexError):
        track = Track.stored(store, record)
        traces = [Trace.of(track, middle).text() for middle in middles]
    pairs = zip(middles, traces, strict=True)
    return [(to_seconds(max(at - 1, 0)), to_seconds(at + 1), trace) for at, trace in pairs]
