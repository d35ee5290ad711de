"""This module makes tokens of annotations that are read from files but are not imported."""

import logging
from collections import defaultdict
from collections.abc import Iterable

from signlookup.annotations.tokens import Token, resolve
from signlookup.core.occurrences import span_of
from signlookup.core.spans import to_frame
from signlookup.core.tracks import WHOLE_PICTURE, seen_for
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import check_within
from signlookup.placement.cameras import Cameras
from signlookup.placement.track_assignment import CameraView, assign
from signlookup_index import Store
from signlookup_index.records import TrackRecord

log = logging.getLogger(__name__)


def place(
    store: Store, annotations: Iterable[Annotation], *, keep_unseen: bool = False
) -> list[Token]:
    """Make a token of each annotated sign, on the one track that shows its signer best.

    Tokens are cut to their tracks, and those at which the signer was not tracked are left out. With
    `keep_unseen` they are kept whole, to count as misses, if need be on a track of no frames.
    """
    footage = Cameras(store)
    groups: dict[object, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        groups[annotation.source, annotation.video, annotation.cameras].append(annotation)
    tokens: list[Token] = []
    unindexed, lost = [], 0
    for group in groups.values():
        if not (cameras := footage.cameras(group[0])):
            unindexed.append(group[0].video)
            continue
        check_within(group, max(video.duration - shift for video, shift in cameras))
        views = [CameraView(t, shift) for video, shift in cameras for t in footage.tracks[video.id]]
        if not views:
            video, shift = cameras[0]
            views = [CameraView(TrackRecord(-video.id, video, 1, 0, 0, WHOLE_PICTURE), shift)]
        assigned = assign(store, group, views, footage.signers)
        placed = [_token(annotation, view, keep_unseen) for annotation, view in assigned]
        tokens += filter(None, placed)
        lost += len(group) - len(placed) + placed.count(None)
    if unindexed:
        names = ", ".join(unindexed[:3]) + (", ..." if len(unindexed) > 3 else "")
        log.warning("%d annotated videos are not in the index: %s", len(unindexed), names)
    if lost:
        log.warning("%d annotations are left out: no indexed video shows their signer then", lost)
    return sorted(resolve(tokens).tokens, key=lambda token: (token.track.id, *token.span))


def _token(annotation: Annotation, view: CameraView, keep_unseen: bool) -> Token | None:
    """Make the token of an annotation in one camera's view, or None if it is not seen there."""
    track = view.track
    start, end = view.span(annotation)
    if keep_unseen:
        # A last gloss often ends a moment after the last frame.
        slack = 1.0 if annotation.timed and start < track.video.duration else 0.0
        first, last = 0.0, track.video.duration + slack
    else:
        first, last = span_of(track)
    start, end = max(start, first), min(end, last)
    seen = to_frame(end) > to_frame(start) and seen_for(track, (start, end))
    if end <= start or not (keep_unseen or seen):
        return None
    return Token(
        track, start, end, annotation.gloss, track.signer or annotation.signer, annotation.timed,
        annotation, annotation.source, in_full=not annotation.added,
    )  # fmt: skip
