"""Keeping imported layers on their signing. A layer moves by one shift, or is unplaced."""

import logging
from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import replace
from itertools import islice
from statistics import median_low
from typing import TYPE_CHECKING

from signlookup.annotations.dividing import Division
from signlookup.annotations.layers import filled, lying_on, untracked
from signlookup.placing.anchors import Anchor, find_again, former_track
from signlookup.progress import OnProgress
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
    anchors = {layer.id: _anchors(layer, before) for layer in layers}
    sought = [anchor for own in anchors.values() for anchor in own]
    found = iter(find_again(store, sought, tracks, progress, before))
    files: dict[object, list[tuple[LayerRecord, list[Anchor | None], float]]] = defaultdict(list)
    unplaced, moved, cut, snapshot = [], set(), 0, store.snapshot()
    for layer in layers:
        old = anchors[layer.id]
        new = _in_own_video(old, list(islice(found, len(old))))
        if (shift := _agreed(snapshot, layer, old, new)) is None:
            unplaced += [(replace(layer, track_key=None), 0.0)] * bool(layer.track_key)
        else:
            files[layer.source, layer.video_hash].append((layer, new, shift))
            moved |= {layer.source} if abs(shift) > 2 / FPS else set()
    for own in files.values():
        division = Division(store, snapshot, [layer for layer, *_ in own])
        cut += sum(_move(division, *move) for move in own)
    store.layers.move(unplaced)
    if moved:
        log.warning("imported files whose annotations moved with their signing: %s", _some(moved))
    if cut:
        log.warning("imported annotations left out, since their signing was cut away: %d", cut)


def _anchors(layer: LayerRecord, before: Snapshot | None) -> list[Anchor]:
    known = before.by_key.get(layer.track_key or "") if before else None
    track = known or former_track(layer.video, layer.video_hash, layer.track, layer.box)
    return [Anchor(track, *anchor) for anchor in layer.anchors]


def _in_own_video(old: Sequence[Anchor], new: list[Anchor | None]) -> list[Anchor | None]:
    """If any are still at their path, only those: what was cut there may turn up in a copy."""
    pairs = zip(old, new, strict=True)
    own = [to if to and to.track.video.path == at.track.video.path else None for at, to in pairs]
    return own if any(own) else new


def _agreed(
    snapshot: Snapshot, layer: LayerRecord, old: Sequence[Anchor], new: Sequence[Anchor | None]
) -> float | None:
    """The one shift of the anchors that were found, if they are in one video."""
    moves = [(to.track, to.end - at.end) for at, to in zip(old, new, strict=True) if to]
    shifts, tracks = [shift for _, shift in moves], {track for track, _ in moves}
    if len({track.video.id for track in tracks}) != 1 or max(shifts) - min(shifts) > _AGREE:
        return None
    shift = round(median_low(shifts), 3)
    # Another programme may share its opening with this one, and nothing else.
    video = moves[0][0].video
    people = tracks if video.hash == layer.video_hash else snapshot.tracks_of[video.id]
    lost = (at for at, to in zip(old, new, strict=True) if not to)
    missed = sum(any(at.on(track, shift) for track in people) for at in lost)
    return shift if missed <= len(moves) else None


def _move(
    division: Division, layer: LayerRecord, anchors: Sequence[Anchor | None], shift: float
) -> int:
    """Gives the number of marks that the video no longer holds."""
    store, found = division.store, [anchor for anchor in anchors if anchor]
    shares = division.shares(layer, found, shift)
    left, same = shares.pop(None, []), found[0].track.video.hash == layer.video_hash
    moved = replace(layer, shift=round(layer.shift + shift, 3), followed=layer.followed or not same)
    whole = len(found) == len(anchors) and len(shares) == 1
    # Anchors that were found keep their traces from other cameras.
    kept = [(*anchor.span, anchor.traces) for anchor in found]
    if whole and list(shares.values()) == [division.marks[layer.id]]:
        store.layers.move([(replace(lying_on(moved, next(filter(None, shares))), anchors=kept), 0)])
        return 0
    company = division.snapshot.tracks_of[found[0].track.video.id]
    new = [filled(store, moved, track, marks, company) for track, marks in shares.items() if track]
    if whole:
        new = [(replace(own, anchors=kept), marks, terms) for own, marks, terms in new]
    # In the same file the signing is still there, and another crop or tracker may see it again.
    new += [untracked(layer, left)] if left and same else []
    store.layers.replace([layer.id], new)
    return 0 if same else len(left)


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
            "imported files whose video or signer has gone, or whose video was cut within: %s."
            " Those annotations are kept unplaced until the signing is indexed again, or you"
            " import them again",
            _some(sources),
        )


def _some(sources: Collection[str]) -> str:
    more = f" and {len(sources) - _NAMED} more" if len(sources) > _NAMED else ""
    return ", ".join(sorted(sources)[:_NAMED]) + more
