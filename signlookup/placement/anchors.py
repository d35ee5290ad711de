"""Finding the signing that a piece of work was about, after its video has changed.

The evidence is the content of files and the motion in them. A file's name counts only among files
that show the same motion, and for work that has nothing else to go by.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Occurrence, same_person
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import shifted, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Box, Track, seen_for
from signlookup.placement.cameras import Cameras
from signlookup.placement.fingerprints import Fingerprint, best_places, misfit
from signlookup.placement.track_resolver import NO_BOX, mapped, resolve_track
from signlookup_index.catalog import Snapshot
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import TrackRecord, VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store

_SLACK = 0.05
"""Seconds by which a sign at the very edge of a video may be found to lie beyond it."""


@dataclass(frozen=True)
class Anchor(Occurrence):
    """An anchor is an occurrence with motion `fingerprints`, one for each camera it was on."""

    fingerprints: str = ""

    @property
    def middle(self) -> int:
        return to_frame((self.start + self.end) / 2)

    def on(self, track: TrackRecord, shift: float = 0.0) -> "Anchor | None":
        """None unless the person is there then, and the video holds all of the span."""
        start, end = shifted(self.span, max(shift, -self.start))
        beyond = max(-self.start - shift, end - track.video.duration if shift else 0)
        there = beyond <= _SLACK and seen_for(track, (start, end))
        return Anchor(track, start, end, self.fingerprints) if there else None


def former_track(
    video: str,
    video_hash: str | None,
    number: int,
    box: Box | None,
    recording: str = "",
    offset: float = 0.0,
    signer: str | None = None,
) -> TrackRecord:
    """All that work recalls of a track that is not in the index. What lies on it is unplaced."""
    file = VideoRecord(0, Path(video), video_hash or "", 0.0, recording, offset)
    return TrackRecord(-number, file, number, 0, 0, box or NO_BOX, signer)


def anchored(store: "Store", at: Occurrence, fingerprints: str = "") -> Anchor:
    """With a trace from its track, after the `fingerprints` that it has."""
    anchor = Anchor(at.track, *at.span)
    with suppress(DamagedIndexError):
        fingerprints += " " + Fingerprint.of(Track.stored(store, at.track), anchor.middle).text()
    return Anchor(at.track, *at.span, fingerprints.strip())


def by_content(snapshot: Snapshot, anchor: Anchor) -> Anchor | None:
    """Place work that has no trace on the same file, or on what an edit has made of that file.

    It reads no landmarks.
    """
    if anchor.fingerprints:
        return None
    if found := _person_among(_copies(snapshot.by_hash, anchor), anchor):
        return found
    moved = mapped(_copies(snapshot.by_former_hash, anchor), anchor.span, anchor.track)
    return anchor.on(*moved) if moved else None


def _may_hold(track: TrackRecord, signer: str | None) -> bool:
    """Tell whether a track of another video is named for nobody, or else for this signer."""
    return not track.signer or normalize_name(signer or "") == normalize_name(track.signer)


def _copies(by_hash: Mapping[str, list[TrackRecord]], anchor: Anchor) -> list[TrackRecord]:
    """List the tracks under an anchor's hash, with those of its own file first."""
    video, signer = anchor.track.video, anchor.track.signer
    tracks = by_hash.get(video.hash, ())
    return sorted(
        (t for t in tracks if t.video.path == video.path or not signer or _may_hold(t, signer)),
        key=lambda t: (t.video.path != video.path, t.video.path.name != video.path.name),
    )


def _person_among(
    tracks: Sequence[TrackRecord], anchor: Anchor, least: float = 0.2
) -> Anchor | None:
    track = resolve_track(tracks, anchor.track, anchor.span, least)
    return Anchor(track, *shifted(anchor.span, 0), anchor.fingerprints) if track else None


def find_again(
    store: "Store",
    anchors: Sequence[Anchor],
    tracks: Sequence[TrackRecord],
    progress: OnProgress,
    before: Snapshot | None = None,
) -> list[Anchor | None]:
    """Each anchor on a track of today's index, if there is one that shows its signing.

    Files of the same bytes are tried first, then the motion in the file that now has its path, then
    that in all `tracks`, and then, for an anchor on a track of the index as it was `before`, the
    other cameras that its recording had then. No anchor moves to another video's track that is
    named for another signer.
    """
    if not anchors:
        return []
    snapshot, footage = store.snapshot(), Cameras(store)
    each = counted("placing work", anchors, progress)
    found = [_in_own_file(store, snapshot, footage, anchor) for anchor in each]
    lost = [n for n, anchor in enumerate(anchors) if anchor.fingerprints and not found[n]]
    for n, anchor in zip(lost, _in_edited(store, [anchors[n] for n in lost], tracks), strict=True):
        found[n] = anchor
    by_signer = defaultdict(list)
    for n in (n for n in lost if not found[n]):
        by_signer[anchors[n].track.signer].append(n)
    for signer, numbers in by_signer.items():
        allowed = [track for track in tracks if _may_hold(track, signer)]
        moved = _by_motion(store, [anchors[n] for n in numbers], allowed, progress)
        for n, anchor in zip(numbers, moved, strict=True):
            copies = _copies(snapshot.by_hash, anchors[n])
            found[n] = anchor or _person_among(copies, anchors[n], least=0.5)
    cameras = defaultdict(list)
    for track in before.tracks.values() if before else ():
        if track.id in snapshot.tracks:
            cameras[normalize_name(track.video.recording)].append(track)
    return [
        new or _on_another_camera(store, old, cameras[normalize_name(old.track.video.recording)])
        for old, new in zip(anchors, found, strict=True)
    ]


def _in_own_file(
    store: "Store", snapshot: Snapshot, footage: Cameras, anchor: Anchor
) -> Anchor | None:
    if anchor.fingerprints:
        copies = _copies(snapshot.by_hash, anchor)
        if moved := mapped(copies, anchor.span, anchor.track):
            return anchor.on(moved[0])
        return _borne_out(store, anchor, [(track, 0.0) for track in copies])
    found = by_content(snapshot, anchor)
    if not anchor.track.video.hash:
        with suppress(BadFileError):
            video = footage.find(str(anchor.track.video.path), strict=True)
            found = _person_among(snapshot.tracks_of[video.id] if video else [], anchor)
    return found and anchored(store, found)


def _in_edited(
    store: "Store", anchors: Sequence[Anchor], tracks: Sequence[TrackRecord]
) -> list[Anchor | None]:
    """By motion, each in the video at its own path: a copy elsewhere might fit a little better."""
    numbers, at_path, namesakes = defaultdict(list), defaultdict(list), defaultdict(list)
    for n, anchor in enumerate(anchors):
        numbers[anchor.track.video.path].append(n)
    for track in tracks:
        at_path[track.video.path].append(track)
        namesakes[track.video.path.name].append(track)
    found: dict[int, Anchor | None] = {}
    for path, own in numbers.items():
        # Work that names no signer may be from another index, where this video lay elsewhere.
        unnamed = not any(anchors[n].track.signer for n in own)
        there = at_path[path] or (namesakes[path.name] if unnamed else [])
        moved = _by_motion(store, [anchors[n] for n in own], there, silent)
        found.update(zip(own, moved, strict=True))
    return [found[n] for n in range(len(anchors))]


def _borne_out(
    store: "Store", anchor: Anchor, guesses: Sequence[tuple[TrackRecord, float]]
) -> Anchor | None:
    """The best of some tracks and shifts, unless the motion there says otherwise."""
    fits = []
    for record, shift in guesses:
        with suppress(DamagedIndexError):
            if moved := anchor.on(record, shift):
                track = Track.stored(store, record)
                fits += [(misfit(t, track, moved.middle), moved) for t in _fingerprints(anchor)]
    doubt, best = min(fits, key=lambda fit: fit[0], default=(0.0, None))
    return best if doubt <= 1 else None


def _fingerprints(anchor: Anchor) -> list[Fingerprint]:
    return [Fingerprint.parse(text) for text in anchor.fingerprints.split()]


def _by_motion(
    store: "Store", anchors: Sequence[Anchor], records: Sequence[TrackRecord], progress: OnProgress
) -> list[Anchor | None]:
    if not records:
        return [None] * len(anchors)
    read: list[TrackRecord] = []

    def tracks() -> Iterator[Track]:
        for record in counted("seeking unplaced work", records, progress):
            with suppress(DamagedIndexError):
                track = Track.stored(store, record)
                read.append(record)
                yield track

    fingerprints = [
        (n, fingerprint)
        for n, anchor in enumerate(anchors)
        for fingerprint in _fingerprints(anchor)
    ]
    places = best_places([fingerprint for _, fingerprint in fingerprints], tracks())
    found: list[Anchor | None] = [None] * len(anchors)
    moves: dict[object, list[tuple[float, TrackRecord, float]]] = defaultdict(list)
    for (n, _), place in zip(fingerprints, places, strict=True):
        if place and not found[n]:
            old, track = anchors[n], read[place.track]
            shift = to_seconds(place.frame - old.middle)
            found[n] = old.on(track, shift)
            moves[old.track.video.hash, old.track.number].append((old.start, track, shift))
    # Work whose own trace says too little goes where its neighbours in time have gone.
    for n, old in enumerate(anchors):
        if not found[n] and (others := moves.get((old.track.video.hash, old.track.number))):
            nearest = sorted(others, key=lambda move: abs(move[0] - old.start))[:3]
            found[n] = _borne_out(store, old, [move[1:] for move in nearest])
    return found


def _on_another_camera(
    store: "Store", anchor: Anchor, cameras: Sequence[TrackRecord]
) -> Anchor | None:
    old = anchor.track
    for track in cameras if anchor.placed else ():
        moved = anchor.on(track, track.video.offset - old.video.offset)
        if moved and same_person(old, track, same_sign=False):
            return anchored(store, moved, anchor.fingerprints)
    return None
