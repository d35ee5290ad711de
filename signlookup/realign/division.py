"""This module divides an annotation set among the people who were on its track."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import TYPE_CHECKING

from signlookup.formats.annotation import Annotation
from signlookup.formats.tiers import person_of
from signlookup.names import gloss_key
from signlookup.placing.anchors import Anchor, former_track
from signlookup.placing.people import View
from signlookup.placing.shares import share_out, within
from signlookup.placing.track_resolver import mappings_of, relieving, resolve_track, same_place
from signlookup.spans import Span, shifted
from signlookup.stays import box_at, is_there
from signlookup_index.annotations import AnnotationRecord, AnnotationSet
from signlookup_index.catalog import Snapshot
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store


def last_track(own: AnnotationSet) -> TrackRecord:
    """Give all that a set recalls of the track on which it last lay."""
    return former_track(own.video, own.video_hash, own.track, own.box, signer=own.signer)


class Division:
    """This holds the sets that one file gave for one video, before any of them is moved."""

    def __init__(self, store: "Store", snapshot: Snapshot, sets: Sequence[AnnotationSet]) -> None:
        self.store, self.snapshot, self.sets = store, snapshot, sets
        self.annotations = {own.id: store.annotations.of_set(own) for own in sets}
        self._by_person: dict[tuple[int, float], dict[int, TrackRecord]] = {}

    def shares(
        self, own: AnnotationSet, found: Sequence[Anchor], shift: float
    ) -> dict[TrackRecord | None, list[AnnotationRecord]]:
        """Move a set's annotations, and sort them by track. Those under None stay as they were.

        `found` are its anchors, in one video.
        """
        tracks = self.snapshot.tracks_of[found[0].track.video.id]
        annotations = self.annotations[own.id]
        spans = [shifted(annotation[:2], shift) for annotation in annotations]
        holders = [_holder(own, tracks, found, span) for span in spans]
        # Where two have swapped places, one person's tier has lain on both.
        people = set(filter(None, holders))
        named = self._of_person(tracks, shift) if len(people) > 1 else {}
        shares: dict[TrackRecord | None, list[AnnotationRecord]] = defaultdict(list)
        for annotation, span, track in zip(annotations, spans, holders, strict=True):
            theirs = named.get(annotation.id)
            if theirs and theirs in people and within(theirs, "glosses", span):
                track = theirs
            if track and (kept := within(track, own.kind, span)):
                shares[track].append(annotation._replace(start=kept[0], end=kept[1]))
            else:
                shares[None].append(annotation)
        return shares

    def _of_person(self, tracks: Sequence[TrackRecord], shift: float) -> dict[int, TrackRecord]:
        """Map the id of each annotation that names a person to where an import would put it."""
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
        source = self.store.sources.all()[self.sets[0].source_id].path
        for own in (own for own in self.sets if not own.everyone):
            for a in self.annotations[own.id]:
                one = Annotation(own.video, *a[:3], a.tier, a.signer, source=source)
                if person_of(one):
                    said[own.kind][a.id] = one
        return said


def _holder(
    own: AnnotationSet, tracks: Sequence[TrackRecord], found: Sequence[Anchor], span: Span
) -> TrackRecord | None:
    """Find who was on a set's track during a span. Text about everyone stays together."""
    if own.everyone:
        return found[0].track
    old, video = last_track(own), tracks[0].video
    exact = video.hash == own.video_hash and mappings_of(video, old)
    # Text may well run on beyond its signer's last frame.
    if exact and ((track := resolve_track(tracks, old, span)) or own.kind == "glosses"):
        return track
    if len(tracks) == 1:
        return tracks[0]
    nearest = sorted(found, key=lambda anchor: abs(anchor.start - span[0]))
    near = list(dict.fromkeys(anchor.track for anchor in nearest))
    if there := [track for track in near if is_there(track, span)]:
        return there[same_place([box_at(track, span) for track in there], own.box) or 0]
    # Somebody who is known to have had a track of their own did not relieve anyone on this one.
    known = {mapping.successor for mapping in video.mappings if mapping.number != own.track}
    return relieving((t for t in tracks if t.number not in known), near[0], span) or near[0]
