"""This module finds where the verdicts of a file lie in the index as it is now.

A verdict is placed by its id, or else by a location at which a stored verdict once lay, or else by
the hash and the motion fingerprint of its footage. A file that only names a video may be about an
earlier version of it.
"""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path, PurePath

from signlookup.annotations.verdicts import Verdict
from signlookup.core.progress import OnProgress
from signlookup.core.spans import shifted
from signlookup.core.text import normalize_name
from signlookup.core.tracks import box_iou
from signlookup.placement.anchors import Anchor, former_track, make_anchor, relocate_anchors
from signlookup.placement.cameras import Cameras
from signlookup.placement.track_resolver import NO_BOX
from signlookup_index import Store
from signlookup_index.records import VideoRecord
from signlookup_index.verdicts import VerdictLocation


@dataclass(frozen=True, eq=False)
class IncomingVerdict:
    """This is a verdict as a file gives it. One with no date was made when the file was saved.

    It is `exported` if it has its id or its exact date, and `edited` if the file shows that it was
    changed since. It is `identified` if it has the hash or the motion fingerprint of its footage,
    and `by_hand` if the cell for that was left empty, to put it on the video that has its name now.
    """

    verdict: Verdict
    exported: bool = False
    edited: bool = False
    identified: bool = False
    by_hand: bool = False


@dataclass(frozen=True)
class VerdictFile:
    """This holds a file's verdicts, and those that were exported to it but have been `deleted`."""

    path: Path
    saved: str
    rows: list[IncomingVerdict]
    deleted: list[Verdict] = field(default_factory=list)


class Locator:
    """This places incoming verdicts, with the help of the ids and past locations of stored ones."""

    def __init__(self, store: Store, history: Sequence[Verdict]) -> None:
        self.store, self.footage, self.snapshot = store, Cameras(store), store.snapshot()
        self.by_uid = {verdict.uid: verdict for verdict in history}
        self._indexed = {video.path for video in self.snapshot.videos}
        self._at: dict[object, list[tuple[VerdictLocation, Verdict]]] = defaultdict(list)
        for verdict in history:
            for at in dict.fromkeys((verdict.location, *verdict.former)):
                span = shifted((at.start, at.end), 0)
                self._at[verdict.who, at.track, span].append((at, verdict))

    def locate(self, files: Sequence[VerdictFile], progress: OnProgress) -> list[VerdictFile]:
        """Return the files with each verdict on a track of the index, or else unplaced."""
        read = {row: verdict for file in files for row, verdict in self._with_footage(file)}
        found = {row: self._known(row, verdict) for row, verdict in read.items()}
        sought = [row for row, verdict in found.items() if verdict is None]
        anchors = [self._anchor(read[row]) for row in sought]
        moved = relocate_anchors(self.store, anchors, self.store.tracks(), progress)
        for row, anchor in zip(sought, moved, strict=True):
            found[row] = read[row].moved_to(anchor) if anchor else None
        return [
            replace(file, rows=[replace(r, verdict=found[r] or read[r]) for r in file.rows])
            for file in files
        ]

    def _locations(self, verdict: Verdict) -> list[tuple[VerdictLocation, Verdict]]:
        """List the stored verdicts that ever had this one's annotator, track number and span."""
        return self._at.get((verdict.who, verdict.track.number, shifted(verdict.span, 0)), [])

    def _known(self, row: IncomingVerdict, verdict: Verdict) -> Verdict | None:
        """Place a verdict without a search, if it is stored or is on a track already."""
        stored, video, box = self.by_uid.get(verdict.uid), verdict.track.video, verdict.track.box
        # A verdict that had no hash when it was exported has not been emptied of one by hand.
        exported = (str(row.verdict.track.video.path), "")
        if stored and (not row.by_hand or any(at[:2] == exported for at in stored.former)):
            return verdict.moved_to(stored.anchor)
        options = [
            old
            for at, old in self._locations(verdict)
            if at.video_hash == video.hash and (box == NO_BOX or box_iou(at.box, box) > 0.7)
            # An index may hold one file twice.
            if video.path in (Path(at.video), old.track.video.path)
            or (video.hash and video.path not in self._indexed)
        ]
        if old := max(options, key=lambda old: _likeness(old, verdict), default=None):
            proposed = shifted(old.proposed, verdict.start - old.start)
            return replace(verdict, proposed=proposed).moved_to(old.anchor)
        return verdict.moved_to(make_anchor(self.store, verdict.anchor)) if verdict.placed else None

    def _anchor(self, verdict: Verdict) -> Anchor:
        """Make the anchor to seek. A colleague may have the same file, and other signer names."""
        track, video = verdict.track, verdict.track.video
        if normalize_name(track.signer or "") not in self.footage.signers:
            copies = (other.video.path for other in self.snapshot.by_hash.get(video.hash, ()))
            path = next((path for path in copies if path.name == video.path.name), video.path)
            track = replace(track, video=replace(video, path=path))
        return replace(verdict.anchor, track=track)

    def _with_footage(self, file: VerdictFile) -> Iterator[tuple[IncomingVerdict, Verdict]]:
        """Give each row with its verdict, adding the hash of its video where it has none."""
        named = defaultdict(list)
        for row in file.rows:
            if row.identified:
                yield row, row.verdict
            else:
                named[row.verdict.track.video.path, row.by_hand].append(row)
        for (name, by_hand), rows in named.items():
            first = rows[0].verdict
            video = first.track.video if first.placed else None
            video = video or self.footage.find(str(name), file.path, strict=True)
            if by_hand:
                known, version = [], video.hash if video else ""
            else:
                known = [self._repeated(row.verdict, video) for row in rows]
                version = _version(file, name, video, known)
            # People are numbered afresh after a crop. The known rows show whom a number meant.
            boxes = {
                at.track: at.box
                for places in known
                for at in places
                if at.video_hash == version and at.box != NO_BOX
            }
            for row in rows:
                track = row.verdict.track
                box, last = boxes.get(track.number, track.box), video or track.video
                if version != track.video.hash or box != track.box:
                    box = boxes.get(track.number, NO_BOX)
                    path, about = str(last.path), (last.recording, last.offset, track.signer)
                    track = former_track(path, version, track.number, box, *about)
                yield row, replace(row.verdict, track=track)

    def _repeated(self, verdict: Verdict, video: VideoRecord | None) -> list[VerdictLocation]:
        """List the locations of the stored verdicts that a row repeats, if it has no hash."""
        stem, found = normalize_name(verdict.track.video.path.stem), []
        for at, old in self._locations(verdict):
            paths = PurePath(at.video), old.track.video.path
            same = video.path in paths if video else normalize_name(paths[0].stem) == stem
            if same and _likeness(old, verdict)[0]:
                found.append((_likeness(old, verdict), at))
        return [at for fit, at in found if fit == max(fit for fit, _ in found)]


def _likeness(old: Verdict, new: Verdict) -> tuple[bool, bool]:
    """Tell whether two verdicts have the same gloss, and whether they have the same answer."""
    return new.key in (old.key, normalize_name(old.given_gloss)), old.accepted == new.accepted


def _version(
    file: VerdictFile,
    name: Path,
    video: VideoRecord | None,
    known: Sequence[Sequence[VerdictLocation]],
) -> str:
    """Choose the hash of the file that `name` stood for when a file of verdicts was written.

    Its exported and its `known` verdicts tell. Without any, the time at which it was saved does.
    """
    exported = [*(row.verdict for row in file.rows if row.identified), *file.deleted]
    votes = Counter(v.track.video.hash for v in exported if v.track.video.path.stem == name.stem)
    votes.update(version for places in known for version in {at.video_hash for at in places})
    del votes[""]
    if votes:
        present = video.hash if video else None
        return max(votes, key=lambda version: (votes[version], version == present))
    if video is None:
        return ""
    later = [(m.until, m.video_hash) for m in video.mappings if file.saved < m.until]
    return min(later)[1] if later else video.hash
