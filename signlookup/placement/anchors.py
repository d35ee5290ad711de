"""This module finds the signing of a verdict, example or annotation after its video changed.

The evidence is the content of files and the motion in them. A file's name counts only among files
that show the same motion, and for work that has nothing else to go by.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from signlookup.core.errors import BadFileError
from signlookup.core.occurrences import Occurrence, same_person
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import shifted, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Box, Track, seen_for
from signlookup.placement.cameras import Cameras
from signlookup.placement.fingerprints import Fingerprint, best_places, fit_error, fits_throughout
from signlookup.placement.track_resolver import NO_BOX, follow_mapping, resolve_track
from signlookup_index import Store
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import TrackRecord, VideoRecord
from signlookup_index.snapshot import Snapshot

_SLACK = 0.05
"""A sign at the very edge of a video may be found to lie so many seconds beyond it."""


@dataclass(frozen=True)
class Anchor(Occurrence):
    """An anchor is an occurrence with motion `fingerprints`, one for each camera it was on.

    One that is `whole` says something of all its span, so it is placed only where all of it fits.
    """

    fingerprints: str = ""
    whole: bool = False

    @property
    def middle(self) -> int:
        """Give the frame at the middle of the span."""
        return to_frame((self.start + self.end) / 2)

    def on(self, track: TrackRecord, shift: float = 0.0) -> "Anchor | None":
        """Move the anchor to a track, later by `shift` seconds.

        This gives None unless the person is there then, and the video holds all of the span.
        """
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
    """Make a stand-in for a track that is not in the index. Work that lies on it is unplaced."""
    file = VideoRecord(0, Path(video), video_hash or "", 0.0, recording, offset)
    return TrackRecord(-number, file, number, 0, 0, box or NO_BOX, signer)


def make_anchor(store: Store, at: Occurrence, fingerprints: str = "") -> Anchor:
    """Make an anchor of an occurrence, and append its track's fingerprint to `fingerprints`."""
    middle = Anchor(at.track, *at.span).middle
    with suppress(DamagedIndexError):
        if (track := Track.stored(store, at.track)).tracked:
            fingerprints += " " + Fingerprint.of(track, middle).text()
    return Anchor(at.track, *at.span, fingerprints.strip())


def place_by_hash(snapshot: Snapshot, anchor: Anchor) -> Anchor | None:
    """Place an anchor with no fingerprint on the same file, or on what an edit has made of it.

    This reads no landmarks. An anchor that has a fingerprint gives None.
    """
    if anchor.fingerprints:
        return None
    if found := _person_among(_copies(snapshot.by_hash, anchor), anchor):
        return found
    moved = follow_mapping(_copies(snapshot.by_former_hash, anchor), anchor.span, anchor.track)
    return anchor.on(*moved) if moved else None


def _may_show(track: TrackRecord, signer: str | None) -> bool:
    """Tell whether a track of another video is named for nobody, or else for this signer."""
    return not track.signer or normalize_name(signer or "") == normalize_name(track.signer)


def _copies(by_hash: Mapping[str, list[TrackRecord]], anchor: Anchor) -> list[TrackRecord]:
    """List the tracks under an anchor's hash, with those of its own file first."""
    video, signer = anchor.track.video, anchor.track.signer
    tracks = by_hash.get(video.hash, ())
    return sorted(
        (t for t in tracks if t.video.path == video.path or not signer or _may_show(t, signer)),
        key=lambda t: (t.video.path != video.path, t.video.path.name != video.path.name),
    )


def _person_among(
    tracks: Sequence[TrackRecord], anchor: Anchor, least: float = 0.2
) -> Anchor | None:
    """Move an anchor to the track that shows its person, among those of the same bytes."""
    track = resolve_track(tracks, anchor.track, anchor.span, least)
    return Anchor(track, *shifted(anchor.span, 0), anchor.fingerprints) if track else None


def relocate_anchors(
    store: Store,
    anchors: Sequence[Anchor],
    tracks: Sequence[TrackRecord],
    progress: OnProgress,
    before: Snapshot | None = None,
) -> list[Anchor | None]:
    """Move each anchor to a present track that shows its signing, or give None for it.

    Files of the same bytes are tried first, then the motion in the file that now has its path, then
    that in all `tracks`, and then, for an anchor on a track of the index as it was `before`, the
    other cameras that its recording had then. No anchor moves to another video's track that is
    named for another signer.
    """
    if not anchors:
        return []
    snapshot, names = store.snapshot(), Cameras(store)
    each = counted("placing work", anchors, progress)
    found = [_in_own_file(store, snapshot, names, anchor) for anchor in each]
    lost = [n for n, anchor in enumerate(anchors) if anchor.fingerprints and not found[n]]
    moved = _in_edited_file(store, [anchors[n] for n in lost], tracks)
    for n, anchor in zip(lost, moved, strict=True):
        found[n] = anchor
    by_signer = defaultdict(list)
    for n in (n for n in lost if not found[n]):
        by_signer[anchors[n].track.signer].append(n)
    for signer, positions in by_signer.items():
        allowed = [track for track in tracks if _may_show(track, signer)]
        moved = _by_motion(store, [anchors[n] for n in positions], allowed, progress)
        for n, anchor in zip(positions, moved, strict=True):
            copies = _copies(snapshot.by_hash, anchors[n])
            found[n] = anchor or _person_among(copies, anchors[n], least=0.5)
    for n, (old, new) in enumerate(zip(anchors, found, strict=True)):
        if new and old.whole and _is_edited(store, old, new):
            found[n] = None
    cameras = defaultdict(list)
    for track in before.tracks.values() if before else ():
        if track.id in snapshot.tracks:
            cameras[normalize_name(track.video.recording)].append(track)
    return [
        new or _on_another_camera(store, old, cameras[normalize_name(old.track.video.recording)])
        for old, new in zip(anchors, found, strict=True)
    ]


def _is_edited(store: Store, old: Anchor, new: Anchor) -> bool:
    """Tell whether some part of an anchor's span shows other motion in its new place."""
    if not old.fingerprints or old.track.video.hash == new.track.video.hash:
        return False
    with suppress(DamagedIndexError):
        track, frames = Track.stored(store, new.track), to_frame(new.end - new.start)
        return not any(fits_throughout(f, track, new.middle, frames) for f in _fingerprints(old))
    return True


def _in_own_file(store: Store, snapshot: Snapshot, names: Cameras, anchor: Anchor) -> Anchor | None:
    """Seek an anchor in the files with its hash or, if it has none, in the file with its name."""
    if anchor.fingerprints:
        copies = _copies(snapshot.by_hash, anchor)
        if moved := follow_mapping(copies, anchor.span, anchor.track):
            return anchor.on(moved[0])
        return _best_verified(store, anchor, [(track, 0.0) for track in copies])
    found = place_by_hash(snapshot, anchor)
    if not anchor.track.video.hash:
        with suppress(BadFileError):
            video = names.find(str(anchor.track.video.path), strict=True)
            found = _person_among(snapshot.tracks_of[video.id] if video else [], anchor)
    return found and make_anchor(store, found)


def _in_edited_file(
    store: Store, anchors: Sequence[Anchor], tracks: Sequence[TrackRecord]
) -> list[Anchor | None]:
    """Seek anchors by motion in the video at their own path, though a copy might fit better."""
    by_path, at_path, namesakes = defaultdict(list), defaultdict(list), defaultdict(list)
    for n, anchor in enumerate(anchors):
        by_path[anchor.track.video.path].append(n)
    for track in tracks:
        at_path[track.video.path].append(track)
        namesakes[track.video.path.name].append(track)
    found: dict[int, Anchor | None] = {}
    for path, positions in by_path.items():
        # Work that names no signer may be from another index, where this video lay elsewhere.
        unnamed = not any(anchors[n].track.signer for n in positions)
        there = at_path[path] or (namesakes[path.name] if unnamed else [])
        moved = _by_motion(store, [anchors[n] for n in positions], there, silent)
        found.update(zip(positions, moved, strict=True))
    return [found[n] for n in range(len(anchors))]


def _best_verified(
    store: Store, anchor: Anchor, guesses: Sequence[tuple[TrackRecord, float]]
) -> Anchor | None:
    """Choose the (track, shift) whose motion best fits an anchor's fingerprints, if any fits."""
    fits = []
    for record, shift in guesses:
        with suppress(DamagedIndexError):
            if moved := anchor.on(record, shift):
                track = Track.stored(store, record)
                fits += [(fit_error(t, track, moved.middle), moved) for t in _fingerprints(anchor)]
    error, best = min(fits, key=lambda fit: fit[0], default=(0.0, None))
    return best if error <= 1 else None


def _fingerprints(anchor: Anchor) -> list[Fingerprint]:
    return [Fingerprint.parse(text) for text in anchor.fingerprints.split()]


def _by_motion(
    store: Store, anchors: Sequence[Anchor], records: Sequence[TrackRecord], progress: OnProgress
) -> list[Anchor | None]:
    """Seek the fingerprints of anchors anywhere in some tracks."""
    if not records:
        return [None] * len(anchors)
    read: list[TrackRecord] = []

    def tracks() -> Iterator[Track]:
        for record in counted("seeking unplaced work", records, progress):
            with suppress(DamagedIndexError):
                track = Track.stored(store, record)
                read.append(record)
                yield track

    sought = [(n, one) for n, anchor in enumerate(anchors) for one in _fingerprints(anchor)]
    places = best_places([fingerprint for _, fingerprint in sought], tracks())
    found: list[Anchor | None] = [None] * len(anchors)
    moves: dict[object, list[tuple[float, TrackRecord, float]]] = defaultdict(list)
    for (n, _), place in zip(sought, places, strict=True):
        if place and not found[n]:
            old, track = anchors[n], read[place.track]
            shift = to_seconds(place.frame - old.middle)
            found[n] = old.on(track, shift)
            moves[old.track.video.hash, old.track.number].append((old.start, track, shift))
    # Work whose own fingerprint says too little goes where its neighbours in time have gone.
    for n, old in enumerate(anchors):
        if not found[n] and (others := moves.get((old.track.video.hash, old.track.number))):
            nearest = sorted(others, key=lambda move: abs(move[0] - old.start))[:3]
            found[n] = _best_verified(store, old, [move[1:] for move in nearest])
    return found


def _on_another_camera(
    store: Store, anchor: Anchor, cameras: Sequence[TrackRecord]
) -> Anchor | None:
    """Move an anchor to the same person and moment in another camera of its recording."""
    old = anchor.track
    for track in cameras if anchor.placed else ():
        moved = anchor.on(track, track.video.offset - old.video.offset)
        if moved and same_person(old, track, same_sign=False):
            return make_anchor(store, moved, anchor.fingerprints)
    return None
