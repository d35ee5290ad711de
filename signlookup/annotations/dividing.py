"""Sharing out a layer's marks among the people who were on its track."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.formats.annotation import Annotation
from signlookup.formats.tiers import person_of
from signlookup.names import gloss_key
from signlookup.placing.anchors import Anchor, former_track
from signlookup.placing.marks import share_out, within
from signlookup.placing.people import View
from signlookup.placing.whom import meant, recalled, relieving, same_place
from signlookup.spans import Span, shifted
from signlookup.stays import box_at, is_there
from signlookup_index.catalog import Snapshot
from signlookup_index.layers import LayerRecord, MarkRecord
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store


class Division:
    """Of the layers that one file gave for one video, before any of them is moved."""

    def __init__(self, store: "Store", snapshot: Snapshot, layers: Sequence[LayerRecord]) -> None:
        self.store, self.snapshot, self.layers = store, snapshot, layers
        self.marks = {layer.id: store.layers.marks(layer) for layer in layers}
        self._by_person: dict[tuple[int, float], dict[int, TrackRecord]] = {}

    def shares(
        self, layer: LayerRecord, found: Sequence[Anchor], shift: float
    ) -> dict[TrackRecord | None, list[MarkRecord]]:
        """Its marks, moved, by the track that holds them. Those under None are as they were.

        `found` are its anchors, in one video.
        """
        tracks = self.snapshot.tracks_of[found[0].track.video.id]
        marks = self.marks[layer.id]
        spans = [shifted(mark[:2], shift) for mark in marks]
        holders = [_holder(layer, tracks, found, span) for span in spans]
        # Where two have swapped places, one person's tier has lain on both.
        people = set(filter(None, holders))
        own = self._of_person(tracks, shift) if len(people) > 1 else {}
        shares: dict[TrackRecord | None, list[MarkRecord]] = defaultdict(list)
        for mark, span, track in zip(marks, spans, holders, strict=True):
            if (
                (theirs := own.get(mark.id)) in people
                and theirs
                and within(theirs, "glosses", span)
            ):
                track = theirs
            if track and (kept := within(track, layer.kind, span)):
                shares[track].append(mark._replace(start=kept[0], end=kept[1]))
            else:
                shares[None].append(mark)
        return shares

    def _of_person(self, tracks: Sequence[TrackRecord], shift: float) -> dict[int, TrackRecord]:
        """By the id of each mark that names a person: where importing its file would put it."""
        key = tracks[0].video.id, shift
        if key not in self._by_person:
            ids = {id(said): n for kind in self._said.values() for n, said in kind.items()}
            glosses, text = (list(self._said[kind].values()) for kind in ("glosses", "text"))
            signers = {gloss_key(track.signer or "") for track in self.snapshot.tracks.values()}
            shares = share_out(self.store, glosses, text, [View(t, shift) for t in tracks], signers)
            self._by_person[key] = {
                ids[id(said)]: view.track for (view, *_), share in shares.items() for said in share
            }
        return self._by_person[key]

    @cached_property
    def _said(self) -> Mapping[str, dict[int, Annotation]]:
        said: dict[str, dict[int, Annotation]] = {"glosses": {}, "text": {}}
        for layer in (layer for layer in self.layers if not layer.everyone):
            for m in self.marks[layer.id]:
                one = Annotation(layer.video, *m[:3], m.tier, m.signer, source=Path(layer.source))
                if person_of(one):
                    said[layer.kind][m.id] = one
        return said


def _holder(
    layer: LayerRecord, tracks: Sequence[TrackRecord], found: Sequence[Anchor], span: Span
) -> TrackRecord | None:
    """Who was on the layer's track then, if they are found. Text about everyone stays together."""
    if layer.everyone:
        return found[0].track
    old, video = (
        former_track(layer.video, layer.video_hash, layer.track, layer.box),
        tracks[0].video,
    )
    exact = video.hash == layer.video_hash and recalled(video, old)
    # Text may well run on beyond its signer's last frame.
    if exact and ((track := meant(tracks, old, span)) or layer.kind == "glosses"):
        return track
    if len(tracks) == 1:
        return tracks[0]
    nearest = sorted(found, key=lambda anchor: abs(anchor.start - span[0]))
    near = list(dict.fromkeys(anchor.track for anchor in nearest))
    if there := [track for track in near if is_there(track, span)]:
        return there[same_place([box_at(track, span) for track in there], layer.box) or 0]
    # Somebody who is known to have had a track of their own did not relieve anyone on this one.
    known = {line.heir for line in video.successions if line.number != layer.track}
    return relieving((t for t in tracks if t.number not in known), near[0], span) or near[0]
