"""This module keeps annotation sets on their signing. A set moves by one shift, or is unplaced."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import islice
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING

from signlookup.annotations.annotation_sets import filled, lying_on, untracked
from signlookup.core.progress import OnProgress
from signlookup.core.spans import FPS, Span, shifted
from signlookup.core.text import normalize_name
from signlookup.core.tracks import box_at, is_there
from signlookup.formats.annotation import Annotation
from signlookup.formats.tiers import person_of
from signlookup.placement.anchors import Anchor, find_again, former_track
from signlookup.placement.track_assignment import CameraView, share_out, within
from signlookup.placement.track_resolver import mappings_of, relieving, resolve_track, same_place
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
            signers = {
                normalize_name(track.signer or "") for track in self.snapshot.tracks.values()
            }
            shares = share_out(
                self.store, glosses, text, [CameraView(t, shift) for t in tracks], signers
            )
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


log = logging.getLogger(__name__)

_AGREE = 3.5 / FPS
"""The anchors of a set may differ by so many seconds in how far they have moved."""
_NAMED = 3


def follow_sets(
    store: "Store",
    sets: Sequence[AnnotationSet],
    tracks: Sequence[TrackRecord],
    progress: OnProgress,
    before: Snapshot | None,
) -> None:
    """Place sets that are on no track, wherever `find_again` finds their anchors."""
    known = before.by_key if before else {}
    last = {own.id: known.get(own.track_key or "") or last_track(own) for own in sets}
    anchors = {own.id: [Anchor(last[own.id], *anchor) for anchor in own.anchors] for own in sets}
    sought = [anchor for own in anchors.values() for anchor in own]
    found = iter(find_again(store, sought, tracks, progress, before))
    files: dict[object, list[tuple[AnnotationSet, list[Anchor | None], float]]] = defaultdict(list)
    unplaced, moved, cut, snapshot = [], set(), 0, store.snapshot()
    reached: dict[Path, set[int]] = defaultdict(set)
    for own in sets:
        old = anchors[own.id]
        new = _in_own_video(old, list(islice(found, len(old))))
        if (shift := _agreed(snapshot, own, old, new)) is None:
            if own.track_key:
                unplaced.append(replace(lying_on(own, last[own.id]), track_key=None))
            continue
        files[own.source_id, own.video_hash].append((own, new, shift))
        if abs(shift) > 2 / FPS:
            moved.add(own.source_id)
        if (path := next(filter(None, new)).track.video.path) != last[own.id].video.path:
            reached[path].add(own.source_id)
    for moves in files.values():
        division = Division(store, snapshot, [own for own, *_ in moves])
        cut += sum(_move(division, *move) for move in moves)
    store.annotations.update(unplaced)
    if moved:
        said = "imported files whose annotations moved with their signing: %s"
        log.warning(said, _named(store, moved))
    for path, sources in reached.items():
        said = "imported files whose annotations went to the same signing in %s: %s"
        log.warning(said, path, _named(store, sources))
    if cut:
        log.warning("imported annotations left out, since their signing was cut away: %d", cut)


def _in_own_video(old: Sequence[Anchor], new: list[Anchor | None]) -> list[Anchor | None]:
    """Keep only the anchors that are still at their path, if any are. The rest are in a copy."""
    pairs = zip(old, new, strict=True)
    own = [to if to and to.track.video.path == at.track.video.path else None for at, to in pairs]
    return own if any(own) else new


def _agreed(
    snapshot: Snapshot, own: AnnotationSet, old: Sequence[Anchor], new: Sequence[Anchor | None]
) -> float | None:
    """Give the one shift of the anchors that were found, if they are in one video."""
    moves = [(to.track, to.end - at.end) for at, to in zip(old, new, strict=True) if to]
    shifts, tracks = [shift for _, shift in moves], {track for track, _ in moves}
    if len({track.video.id for track in tracks}) != 1 or max(shifts) - min(shifts) > _AGREE:
        return None
    shift = round(median_low(shifts), 3)
    # Another programme may share its opening with this one, and nothing else.
    video = moves[0][0].video
    people = tracks if video.hash == own.video_hash else snapshot.tracks_of[video.id]
    lost = (at for at, to in zip(old, new, strict=True) if not to)
    missed = sum(any(at.on(track, shift) for track in people) for at in lost)
    return shift if missed <= len(moves) else None


def _move(
    division: Division, own: AnnotationSet, anchors: Sequence[Anchor | None], shift: float
) -> int:
    """Move a set to its anchors, and count the annotations that the video no longer holds."""
    store, found = division.store, [anchor for anchor in anchors if anchor]
    shares = division.shares(own, found, shift)
    left, same = shares.pop(None, []), found[0].track.video.hash == own.video_hash
    moved = replace(own, shift=round(own.shift + shift, 3), followed=own.followed or not same)
    if found[0].track.video.path == Path(own.video):
        moved = replace(moved, drift=round(own.drift + shift, 3))
    whole = len(found) == len(anchors) and len(shares) == 1
    # Anchors that were found keep their traces from other cameras.
    kept = [(*anchor.span, anchor.fingerprints) for anchor in found]
    if whole and list(shares.values()) == [division.annotations[own.id]]:
        store.annotations.update(
            [replace(lying_on(moved, next(filter(None, shares))), anchors=kept)]
        )
        return 0
    new = [filled(store, moved, track, share) for track, share in shares.items() if track]
    if whole:
        new = [new[0]._replace(annotation_set=replace(new[0].annotation_set, anchors=kept))]
    # In the same file the signing is still there, and another crop or tracker may see it again.
    new += [untracked(own, left)] if left and same else []
    store.annotations.replace([own.id], new)
    return 0 if same else len(left)


def unplaced_sets(store: "Store") -> list[dict[str, object]]:
    """Describe each set whose signing is not in the index, as it last lay."""
    sources = store.sources.all()
    return [
        {
            "kind": own.kind,
            "gloss": None,
            "annotator": None,
            "video": own.video,
            "start": spans[0][0],
            "end": spans[-1][1],
            "source": str(sources[own.source_id].path),
        }
        for own in store.annotations.unplaced_sets()
        for spans in [own.covered or [said[:2] for said in store.annotations.of_set(own)]]
    ]


def report_unplaced(store: "Store", known: Collection[int]) -> None:
    """Name the files of the sets that are unplaced, but for the sets with `known` ids."""
    if ids := {own.source_id for own in store.annotations.unplaced_sets() if own.id not in known}:
        log.warning(
            "imported files whose video or signer has gone, or whose video was cut within: %s."
            " Those annotations are kept unplaced until the signing is indexed again, or you"
            " import them again",
            _named(store, ids),
        )


def _named(store: "Store", source_ids: Collection[int]) -> str:
    sources = store.sources.all()
    more = f" and {len(source_ids) - _NAMED} more" if len(source_ids) > _NAMED else ""
    return ", ".join(sorted(str(sources[number].path) for number in source_ids)[:_NAMED]) + more
