"""This module keeps annotation sets on their signing. A set moves by one shift, or is unplaced."""

import logging
from collections import defaultdict
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, islice
from pathlib import Path
from statistics import median_low

from signlookup.annotations.annotation_sets import build_set, build_untracked_set, with_track
from signlookup.core.progress import OnProgress
from signlookup.core.spans import FPS, Span, shifted
from signlookup.core.text import normalize_name
from signlookup.core.tracks import box_at, is_visible
from signlookup.formats.annotation import Annotation
from signlookup.formats.tiers import person_of
from signlookup.placement.anchors import Anchor, former_track, relocate_anchors
from signlookup.placement.track_assignment import CameraView, assign_to_tracks, clip_to_track
from signlookup.placement.track_resolver import (
    best_overlap,
    mappings_of,
    replacement_for,
    resolve_track,
)
from signlookup_index import Store
from signlookup_index.annotations import AnnotationRecord, AnnotationSet
from signlookup_index.records import TrackRecord
from signlookup_index.snapshot import Snapshot

log = logging.getLogger(__name__)

_AGREE = 3.5 / FPS
"""The anchors of a set may differ by so many seconds in how far they have moved."""
_LISTED = 3
"""A warning names at most so many files."""


def _last_track(stored: AnnotationSet) -> TrackRecord:
    """Make a stand-in for the track on which a set last lay."""
    return former_track(
        stored.video, stored.video_hash, stored.track, stored.box, signer=stored.signer
    )


class _SetSplitter:
    """This splits the sets that one file gave for one video among that video's new tracks.

    It reads all their annotations before any of them is moved.
    """

    def __init__(self, store: Store, snapshot: Snapshot, sets: Sequence[AnnotationSet]) -> None:
        self.store, self.snapshot, self.sets = store, snapshot, sets
        self.annotations = {s.id: store.annotations.of_set(s) for s in sets}
        self._by_person: dict[tuple[int, float], dict[int, TrackRecord]] = {}

    def split(
        self, stored: AnnotationSet, found: Sequence[Anchor], shift: float
    ) -> dict[TrackRecord | None, list[AnnotationRecord]]:
        """Shift a set's annotations, and group them by track. Those under None are not moved.

        `found` are its anchors, in one video.
        """
        tracks = self.snapshot.tracks_of[found[0].track.video.id]
        annotations = self.annotations[stored.id]
        spans = [shifted(annotation[:2], shift) for annotation in annotations]
        holders = [_track_at(stored, tracks, found, span) for span in spans]
        # Where two have swapped places, one person's tier has lain on both.
        people = set(filter(None, holders))
        named = self._by_import(tracks, shift) if len(people) > 1 else {}
        shares: dict[TrackRecord | None, list[AnnotationRecord]] = defaultdict(list)
        for annotation, span, track in zip(annotations, spans, holders, strict=True):
            imported = named.get(annotation.id)
            if imported and imported in people and clip_to_track(imported, "glosses", span):
                track = imported
            if track and (kept := clip_to_track(track, stored.kind, span)):
                shares[track].append(annotation._replace(start=kept[0], end=kept[1]))
            else:
                shares[None].append(annotation)
        return shares

    def _by_import(self, tracks: Sequence[TrackRecord], shift: float) -> dict[int, TrackRecord]:
        """Map the id of each annotation that names a person to where an import would put it."""
        key = tracks[0].video.id, shift
        if key not in self._by_person:
            ids = {id(a): n for kind in self._personal.values() for n, a in kind.items()}
            glosses, text = (list(self._personal[kind].values()) for kind in ("glosses", "text"))
            signers = {normalize_name(t.signer or "") for t in self.snapshot.tracks.values()}
            views = [CameraView(track, shift) for track in tracks]
            shares = assign_to_tracks(self.store, glosses, text, views, signers)
            self._by_person[key] = {
                ids[id(a)]: view.track for (view, *_), share in shares.items() for a in share
            }
        return self._by_person[key]

    @cached_property
    def _personal(self) -> Mapping[str, dict[int, Annotation]]:
        """Rebuild the annotations that name a person as their file gave them, by kind and id."""
        found: dict[str, dict[int, Annotation]] = {"glosses": {}, "text": {}}
        source = self.store.sources.all()[self.sets[0].source_id].path
        for stored in (s for s in self.sets if not s.everyone):
            for a in self.annotations[stored.id]:
                annotation = Annotation(stored.video, *a[:3], a.tier, a.signer, source=source)
                if person_of(annotation):
                    found[stored.kind][a.id] = annotation
        return found


def _track_at(
    stored: AnnotationSet, tracks: Sequence[TrackRecord], found: Sequence[Anchor], span: Span
) -> TrackRecord | None:
    """Find who was on a set's track during a span. Text about everyone stays together."""
    if stored.everyone:
        return found[0].track
    old, video = _last_track(stored), tracks[0].video
    exact = video.hash == stored.video_hash and mappings_of(video, old)
    # Text may well run on beyond its signer's last frame.
    if exact and ((track := resolve_track(tracks, old, span)) or stored.kind == "glosses"):
        return track
    if len(tracks) == 1:
        return tracks[0]
    nearest = sorted(found, key=lambda anchor: abs(anchor.start - span[0]))
    near = list(dict.fromkeys(anchor.track for anchor in nearest))
    if there := [track for track in near if is_visible(track, span)]:
        return there[best_overlap([box_at(track, span) for track in there], stored.box) or 0]
    # Somebody who is known to have had a track of their own did not replace anyone on this one.
    known = {mapping.successor for mapping in video.mappings if mapping.number != stored.track}
    return replacement_for((t for t in tracks if t.number not in known), near[0], span) or near[0]


def realign_sets(
    store: Store,
    sets: Sequence[AnnotationSet],
    tracks: Sequence[TrackRecord],
    progress: OnProgress,
    before: Snapshot | None,
) -> None:
    """Place sets that are on no track, wherever `relocate_anchors` finds their anchors."""
    known = before.by_key if before else {}
    last = {s.id: known.get(s.track_key or "") or _last_track(s) for s in sets}
    anchors = {s.id: [Anchor(last[s.id], *anchor) for anchor in s.anchors] for s in sets}
    sought = list(chain.from_iterable(anchors.values()))
    found = iter(relocate_anchors(store, sought, tracks, progress, before))
    files: dict[object, list[tuple[AnnotationSet, list[Anchor | None], float]]] = defaultdict(list)
    unplaced, moved, cut, snapshot = [], set(), 0, store.snapshot()
    reached: dict[Path, set[int]] = defaultdict(set)
    for stored in sets:
        old = anchors[stored.id]
        new = _in_own_video(old, list(islice(found, len(old))))
        if (shift := _common_shift(snapshot, stored, old, new)) is None:
            if stored.track_key:
                unplaced.append(replace(with_track(stored, last[stored.id]), track_key=None))
            continue
        files[stored.source_id, stored.video_hash].append((stored, new, shift))
        if abs(shift) > 2 / FPS:
            moved.add(stored.source_id)
        if (path := next(filter(None, new)).track.video.path) != last[stored.id].video.path:
            reached[path].add(stored.source_id)
    for moves in files.values():
        splitter = _SetSplitter(store, snapshot, [stored for stored, *_ in moves])
        cut += sum(_move_set(splitter, *move) for move in moves)
    store.annotations.update(unplaced)
    if moved:
        message = "imported files whose annotations moved with their signing: %s"
        log.warning(message, _list_files(store, moved))
    for path, sources in reached.items():
        message = "imported files whose annotations went to the same signing in %s: %s"
        log.warning(message, path, _list_files(store, sources))
    if cut:
        log.warning("imported annotations left out, since their signing was cut away: %d", cut)


def _in_own_video(old: Sequence[Anchor], new: list[Anchor | None]) -> list[Anchor | None]:
    """Keep only the anchors that are still at their path, if any are. The rest are in a copy."""
    pairs = zip(old, new, strict=True)
    kept = [to if to and to.track.video.path == at.track.video.path else None for at, to in pairs]
    return kept if any(kept) else new


def _common_shift(
    snapshot: Snapshot, stored: AnnotationSet, old: Sequence[Anchor], new: Sequence[Anchor | None]
) -> float | None:
    """Give the one shift of the anchors that were found, if they are in one video."""
    moves = [(to.track, to.end - at.end) for at, to in zip(old, new, strict=True) if to]
    shifts, tracks = [shift for _, shift in moves], {track for track, _ in moves}
    if len({track.video.id for track in tracks}) != 1 or max(shifts) - min(shifts) > _AGREE:
        return None
    shift = round(median_low(shifts), 3)
    # Another programme may share its opening with this one, and nothing else.
    video = moves[0][0].video
    people = tracks if video.hash == stored.video_hash else snapshot.tracks_of[video.id]
    lost = (at for at, to in zip(old, new, strict=True) if not to)
    missed = sum(any(at.on(track, shift) for track in people) for at in lost)
    return shift if missed <= len(moves) else None


def _move_set(
    splitter: _SetSplitter, stored: AnnotationSet, anchors: Sequence[Anchor | None], shift: float
) -> int:
    """Move a set to its anchors, and count the annotations that the video no longer holds."""
    store, found = splitter.store, [anchor for anchor in anchors if anchor]
    shares = splitter.split(stored, found, shift)
    left, same = shares.pop(None, []), found[0].track.video.hash == stored.video_hash
    followed = stored.followed or not same
    moved = replace(stored, shift=round(stored.shift + shift, 3), followed=followed)
    if found[0].track.video.path == Path(stored.video):
        moved = replace(moved, drift=round(stored.drift + shift, 3))
    whole = len(found) == len(anchors) and len(shares) == 1
    # Anchors that were found keep their fingerprints from other cameras.
    kept = [(*anchor.span, anchor.fingerprints) for anchor in found]
    if whole and list(shares.values()) == [splitter.annotations[stored.id]]:
        placed = with_track(moved, next(filter(None, shares)))
        store.annotations.update([replace(placed, anchors=kept)])
        return 0
    new = [build_set(store, moved, track, share) for track, share in shares.items() if track]
    if whole:
        new = [new[0]._replace(annotation_set=replace(new[0].annotation_set, anchors=kept))]
    # In the same file the signing is still there, and another crop or tracker may see it again.
    new += [build_untracked_set(stored, left)] if left and same else []
    store.annotations.replace([stored.id], new)
    return 0 if same else len(left)


def unplaced_sets(store: Store) -> list[dict[str, object]]:
    """Describe each set whose signing is not in the index, as it last lay."""
    sources = store.sources.all()
    return [
        {
            "kind": stored.kind,
            "gloss": None,
            "annotator": None,
            "video": stored.video,
            "start": spans[0][0],
            "end": spans[-1][1],
            "source": str(sources[stored.source_id].path),
        }
        for stored in store.annotations.unplaced_sets()
        for spans in [stored.covered or [a[:2] for a in store.annotations.of_set(stored)]]
    ]


def report_unplaced(store: Store, known: Collection[int]) -> None:
    """Name the files of the sets that are unplaced, but for the sets with `known` ids."""
    if ids := {s.source_id for s in store.annotations.unplaced_sets() if s.id not in known}:
        log.warning(
            "imported files whose video or signer has gone, or whose video was cut within: %s."
            " Those annotations are kept unplaced until the signing is indexed again, or you"
            " import them again",
            _list_files(store, ids),
        )


def _list_files(store: Store, source_ids: Collection[int]) -> str:
    sources = store.sources.all()
    more = f" and {len(source_ids) - _LISTED} more" if len(source_ids) > _LISTED else ""
    return ", ".join(sorted(str(sources[number].path) for number in source_ids)[:_LISTED]) + more
