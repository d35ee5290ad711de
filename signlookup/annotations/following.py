"""Keeping imported layers on their signing. A layer moves as a whole, or is unplaced."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from statistics import median_low
from typing import TYPE_CHECKING

from signlookup.annotations.layers import filled, lying_on
from signlookup.placing.anchors import Anchor, find_again, former_track
from signlookup.placing.marks import within
from signlookup.progress import OnProgress
from signlookup.spans import shifted
from signlookup.timeline import FPS
from signlookup_index.catalog import Snapshot
from signlookup_index.layers import LayerRecord
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

_AGREE = 3.5 / FPS
"""Seconds by which the anchors of a layer may differ in how far they have moved."""
_NAMED = 3


def follow_layers(
    store: "Store",
    layers: Sequence[LayerRecord],
    tracks: Sequence[TrackRecord],
    progress: OnProgress,
    before: Snapshot | None,
) -> None:
    """Places layers that are on no track, wherever `find_again` finds their anchors."""
    anchors = [_anchors(layer, before) for layer in layers]
    found = iter(find_again(store, [a for own in anchors for a in own], tracks, progress, before))
    unplaced, moved, cut = [], set(), 0
    for layer, old in zip(layers, anchors, strict=True):
        new = list(islice(found, len(old)))
        if (agreed := _agreed(old, new)) is None:
            unplaced += [(replace(layer, track_key=None), 0.0)] * bool(layer.track_key)
            continue
        cut += _move(store, layer, *agreed, new)
        moved |= {layer.source} if abs(agreed[1]) > 2 / FPS else set()
    store.layers.move(unplaced)
    if moved:
        log.warning("imported files whose annotations moved with their signing: %s", _some(moved))
    if cut:
        log.warning("imported annotations left out, since their signing was cut away: %d", cut)


def _anchors(layer: LayerRecord, before: Snapshot | None) -> list[Anchor]:
    known = before.by_key.get(layer.track_key or "") if before else None
    track = known or former_track(layer.video, layer.video_hash, layer.track, layer.box)
    return [Anchor(track, *anchor) for anchor in layer.anchors]


def _agreed(
    old: Sequence[Anchor], new: Sequence[Anchor | None]
) -> tuple[TrackRecord, float] | None:
    """The one track and shift of the anchors that were found."""
    moves = [(to.track, to.end - at.end) for at, to in zip(old, new, strict=True) if to]
    shifts = [shift for _, shift in moves]
    if len({track.id for track, _ in moves}) != 1 or max(shifts) - min(shifts) > _AGREE:
        return None
    track, shift = moves[0][0], round(median_low(shifts), 3)
    # Another programme may share its opening with this one, and nothing else.
    missed = sum(not to and bool(at.on(track, shift)) for at, to in zip(old, new, strict=True))
    return (track, shift) if missed <= len(moves) else None


def _move(
    store: "Store",
    layer: LayerRecord,
    track: TrackRecord,
    shift: float,
    anchors: Sequence[Anchor | None],
) -> int:
    """Gives the number of marks that the track does not hold."""
    old = store.layers.marks(layer)
    spans = (within(track, layer.kind, shifted(mark[:2], shift)) for mark in old)
    marks = [m._replace(start=s[0], end=s[1]) for m, s in zip(old, spans, strict=True) if s]
    layer = replace(
        layer,
        shift=round(layer.shift + shift, 3),
        followed=layer.followed or track.video.hash != layer.video_hash,
    )
    # Anchors that were found keep their traces from other cameras.
    kept = [(*anchor.span, anchor.traces) for anchor in anchors if anchor]
    if marks == old and len(kept) == len(anchors):
        store.layers.move([(replace(lying_on(layer, track), anchors=kept), 0.0)])
    elif marks:
        layer, ordered, terms = filled(store, layer, track, marks)
        layer = replace(layer, anchors=kept) if len(kept) == len(anchors) else layer
        store.layers.replace([layer.id], [(layer, ordered, terms)])
    else:
        store.layers.replace([layer.id], [])
    return len(old) - len(marks)


def unplaced_layers(store: "Store") -> list[dict[str, object]]:
    """Each layer whose signing is not in the index, as it last lay."""
    return [
        {
            "kind": layer.kind,
            "gloss": None,
            "annotator": None,
            "video": layer.video,
            "start": spans[0][0],
            "end": spans[-1][1],
            "source": layer.source,
        }
        for layer in store.layers.adrift()
        for spans in [layer.covered or [mark[:2] for mark in store.layers.marks(layer)]]
    ]


def report_unplaced(store: "Store", known: Collection[int]) -> None:
    """Names the files of the layers that are unplaced, but for those with `known` ids."""
    if sources := {layer.source for layer in store.layers.adrift() if layer.id not in known}:
        log.warning(
            "imported files whose video has gone or was cut within: %s. Their annotations are"
            " kept unplaced until the signing is indexed again, or you import them again",
            _some(sources),
        )


def _some(sources: Collection[str]) -> str:
    more = f" and {len(sources) - _NAMED} more" if len(sources) > _NAMED else ""
    return ", ".join(sorted(sources)[:_NAMED]) + more
