"""This module builds a track's annotation set, with anchors that find it again after an edit."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import Span, intersect_spans, merge_spans, to_frame, to_seconds
from signlookup.core.text import terms
from signlookup.core.tracks import seen_for, visible_spans
from signlookup.placement.anchors import make_anchor
from signlookup_index import Store
from signlookup_index.annotations import AnnotationRecord, AnnotationSet, NewSet
from signlookup_index.records import TrackRecord

_MAX_ANCHORS = 8
"""An annotation set has at most this many anchors."""
PAUSE = 1.0
"""A pause of up to this many seconds between two annotations still counts as covered."""


def with_track(annotation_set: AnnotationSet, track: TrackRecord) -> AnnotationSet:
    """Copy a track's key, video, number, box and signer into an annotation set."""
    video = track.video
    return replace(
        annotation_set, track_key=track.key, video=str(video.path), video_hash=video.hash,
        track=track.number, box=track.box, signer=track.signer or annotation_set.signer,
    )  # fmt: skip


def build_set(
    store: Store,
    annotation_set: AnnotationSet,
    track: TrackRecord,
    annotations: Sequence[AnnotationRecord],
) -> NewSet:
    """Put a set on a track, and compute its anchors, covered spans and search terms."""
    covered = merge_spans((annotation[:2] for annotation in annotations), PAUSE)
    # Text about everyone runs on through the turns of others, where a cut must be noticed too.
    others = store.snapshot().tracks_of[track.video.id] if annotation_set.everyone else []
    people = [track, *others]
    turns = [turn for person in people for turn in visible_spans(person)]
    anchors = []
    for start, end, _ in _spread_anchors(intersect_spans(covered, turns) or merge_spans(turns)):
        record = next((person for person in people if seen_for(person, (start, end))), track)
        anchors.append(
            (start, end, make_anchor(store, Occurrence(record, start, end)).fingerprints)
        )
    return _with_annotations(
        replace(with_track(annotation_set, track), anchors=anchors), annotations
    )


def build_untracked_set(
    annotation_set: AnnotationSet, annotations: Sequence[AnnotationRecord]
) -> NewSet:
    """Build a set for annotations at which nobody is tracked.

    Its anchors have no motion fingerprints, so it can return only to the same file.
    """
    anchors = _spread_anchors(merge_spans(annotation[:2] for annotation in annotations))
    return _with_annotations(replace(annotation_set, track_key=None, anchors=anchors), annotations)


def _with_annotations(
    annotation_set: AnnotationSet, annotations: Sequence[AnnotationRecord]
) -> NewSet:
    """Pair a set with its sorted annotations, and compute its covered spans and search terms."""
    annotations = sorted(annotations, key=lambda annotation: annotation[:2])
    measured = replace(
        annotation_set,
        covered=merge_spans((a[:2] for a in annotations if not a.partial), PAUSE),
        longest=max(annotation.end - annotation.start for annotation in annotations),
    )
    words = [list(terms(a.value)) for a in annotations if annotation_set.kind == "text"]
    return NewSet(measured, annotations, words)


def _spread_anchors(spans: Sequence[Span]) -> list[tuple[float, float, str]]:
    """Spread anchors with no fingerprints evenly over spans, so that any cut falls between two."""
    total = sum(end - start for start, end in spans)
    count = min(max(int(total), 1), _MAX_ANCHORS)
    edge = min(total / 2, 0.5)
    wanted = np.linspace(total - edge, edge, count).tolist()
    middles, passed = [], 0.0
    for start, end in spans:
        while wanted and wanted[-1] <= passed + end - start:
            middles.append(to_frame(start + wanted.pop() - passed))
        passed += end - start
    return [(to_seconds(max(at - 1, 0)), to_seconds(at + 1), "") for at in middles]
