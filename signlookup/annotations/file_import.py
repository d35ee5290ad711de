"""This module stores one file's glosses and text on their tracks, replacing its last import."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from signlookup.annotations.annotation_sets import build_set, with_track
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.sources import ImportOptions, PreviousImport, file_name
from signlookup.core.errors import BadFileError, NoSigningError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import Span, same_stretch, shifted, to_seconds
from signlookup.core.text import normalize_name, tidy
from signlookup.features.trim.readings import sign_at
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import check_within
from signlookup.formats.annotations import FileContents
from signlookup.indexing.track_matching import JITTER
from signlookup.placement.cameras import Cameras
from signlookup.placement.track_assignment import CameraView, assign_to_tracks, clip_to_track
from signlookup_index.annotations import AnnotationRecord, AnnotationSet, Kind, NewSet
from signlookup_index.dates import file_stamp
from signlookup_index.records import VideoRecord
from signlookup_index.sources import SourceRecord

log = logging.getLogger(__name__)

_CAPTION_LAG = 1.0
"""Signing is taken to follow text that is on no tier, such as subtitles, by this many seconds."""
_CLIP_SECONDS = 30.0
"""A video up to this long may be glossed as a whole, with no times."""
_MAX_LISTED = 3
_MAX_SHIFT_GAP = 0.2
"""Two sets of one video whose shifts differ by more seconds than this were split by a cut."""
_IGNORED_FIELDS: dict[str, Any] = {"start": 0, "end": 0, "gloss": None, "set_id": 0, "id": 0}
"""These fields are blanked when annotations are compared with those of the last import."""

_Offsets = list[tuple[VideoRecord, float]]
"""These are videos, each with the seconds to add to the file's times."""


@dataclass
class FileReport:
    """This says what was stored from a file, and what was left out and why.

    `added` and `removed` count the annotations by which it differs from its last import, if it was
    imported before and so is not `new`.
    """

    path: Path
    glosses: int = 0
    placeholders: int = 0
    text: int = 0
    tiers: list[str] = field(default_factory=list)
    unplaced: list[tuple[Annotation, str]] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)
    new: bool = True
    added: int = 0
    removed: int = 0


class FileImport:
    """This imports the file that `source` describes, whole or not at all.

    `old` holds the sets of its last import, by video id and by the file's name for the video.
    `waiting` has the ids of old sets that are kept until their video is indexed again.
    """

    def __init__(
        self,
        previous: PreviousImport,
        footage: Cameras,
        source: SourceRecord,
        options: ImportOptions,
    ) -> None:
        self.previous, self.footage, self.store = previous, footage, previous.store
        self.source, self.options, self.report = source, options, FileReport(source.path)
        self.names, self.skip = GlossNames(self.store), list(map(normalize_name, options.skip))
        self.old: dict[object, list[AnnotationSet]] = defaultdict(list)
        self.waiting: set[int] = set()
        self.tiers: set[str] = set()

    def run(self, contents: FileContents) -> FileReport:
        """Store the contents. A renamed file replaces the import under its old name."""
        path, previous = self.source.path, self.previous
        groups: dict[object, FileContents] = defaultdict(FileContents)
        for gloss in contents.glosses:
            groups[gloss.video, gloss.cameras].glosses.append(gloss)
        for piece in contents.text:
            groups[piece.video, piece.cameras].text.append(piece)
        sources, found = [previous.sources[path]] if path in previous.sources else [], []
        for group in groups.values():
            annotations = group.glosses + group.text
            cameras = self.footage.cameras(annotations[0])
            moved = previous.moved_to(path, annotations, (video for video, _ in cameras))
            sources += [source for source in moved if source not in sources]
            found.append((group, cameras))
        old = [stored for source in sources for stored in previous.sets_of(source)]
        self._group_old_sets(old, [(group.glosses + group.text)[0].video for group, _ in found])
        new = [new_set for group, cameras in found for new_set in self._new_sets(group, cameras)]
        if self.report.unplaced and not new:
            first, why = self.report.unplaced[0]
            raise BadFileError(path, f"nothing in it can be placed; {_described(first)}: {why}")
        self._store(sources, old, new)
        _warn_of_unplaced(self.report)
        return self.report

    def _group_old_sets(self, old: Sequence[AnnotationSet], videos: Sequence[str]) -> None:
        """Group the old sets by their videos, and by the names that the file now has for those.

        An ELAN file's other link is used once its video has gone, so only the last part may match.
        """
        exact, by_name = set(map(tidy, videos)), defaultdict(list)
        for video in exact:
            by_name[file_name(video)].append(video)
        for stored in old:
            alike = by_name[file_name(stored.named)]
            self.old[alike[0] if len(alike) == 1 else stored.named].append(stored)
            if track := self.previous.tracks.get(stored.track_key or ""):
                self.old[track.video.id].append(stored)

    def _store(
        self, sources: Sequence[SourceRecord], old: Sequence[AnnotationSet], new: Sequence[NewSet]
    ) -> None:
        """Write only the sets that differ, so that what was learned and linked stays valid."""
        source = replace(self.source, id=sources[0].id if sources else 0)
        before, after, old_ids = Counter[object](), Counter[object](), dict[object, int]()
        for stored in (stored for stored in old if stored.id not in self.waiting):
            content = _content(stored, self.store.annotations.of_set(stored))
            before += content if stored.track_key in self.previous.tracks else Counter()
            old_ids[stored.source_id, _placement(stored), frozenset(content.items())] = stored.id
        kept, changed = set(self.waiting), []
        for new_set, records, _ in new:
            after += (content := _content(new_set, records))
            key = source.id, _placement(new_set), frozenset(content.items())
            if same := old_ids.pop(key, None):
                kept.add(same)
            else:
                track = self.previous.tracks[new_set.track_key or ""]
                resolved = self._resolve_glosses(new_set, records)
                changed.append(build_set(self.store, new_set, track, resolved))
        dropped = [stored for stored in old if stored.id not in kept]
        differing = [*dropped, *(made.annotation_set for made in changed)]
        if sources and not any(stored.kind == "glosses" for stored in differing):
            # Saving a file again with the same glosses does not make it outrank other files.
            source = replace(source, modified_ns=sources[0].modified_ns or source.modified_ns)
        self.store.annotations.replace([stored.id for stored in dropped], changed, source)
        self.store.sources.remove(other.id for other in sources[1:])
        for other in (other for other in sources if other.path != source.path):
            log.warning("%s takes the place of %s, which has gone", source.path, other.path)
            del self.previous.gone[other.id]
        self.report.new = not old
        self.report.added, self.report.removed = (after - before).total(), (before - after).total()

    def _new_sets(self, group: FileContents, cameras: _Offsets) -> Iterator[NewSet]:
        """Divide the annotations of one video among its tracks, as annotation sets.

        If the video is not indexed, its unchanged old sets are kept.
        """
        annotations = group.glosses + group.text
        cameras, followed = self._follow_edits(annotations, cameras)
        named, tracks = annotations[0].video, self.footage.tracks
        views = [CameraView(track, shift) for video, shift in cameras for track in tracks[video.id]]
        if not views:
            why = f"nobody was found in {named}" if cameras else f"{named} is not in the index"
            self.report.unplaced += [(annotation, why) for annotation in annotations]
            # Only the old sets have anchors that can find the video if it comes back edited.
            old = self.old.get(tidy(named), ())
            self.waiting |= {s.id for s in old if self.previous.unchanged(s, annotations)}
            return
        if not followed:
            check_within(annotations, max(video.duration - shift for video, shift in cameras))
        shares = assign_to_tracks(
            self.store, group.glosses, group.text, views, self.footage.signers
        )
        shown = {id(annotation) for share in shares.values() for annotation in share}
        unseen = (annotation for annotation in annotations if id(annotation) not in shown)
        self.report.unplaced += [(a, "no indexed video shows its signer") for a in unseen]
        for (view, kind, everyone), share in shares.items():
            sole = kind == "glosses" and len(group.glosses) == 1
            if records := [r for a in share if (r := self._record(a, view, kind, sole=sole))]:
                new_set = AnnotationSet(
                    0, kind, everyone=everyone, named=tidy(named), shift=view.shift,
                    lag=_CAPTION_LAG if kind == "text" and not share[0].tier else 0.0,
                    followed=view.track.video.id in followed,
                    drift=followed.get(view.track.video.id, 0.0),
                )  # fmt: skip
                self._count(kind, records)
                yield NewSet(with_track(new_set, view.track), records)

    def _follow_edits(
        self, annotations: Sequence[Annotation], cameras: _Offsets
    ) -> tuple[_Offsets, dict[int, float]]:
        """Correct the cameras and their shifts by where the file's old sets lie now.

        The second result maps the id of each edited video to its drift: the seconds by which the
        edit moved the signing away from the file's times.
        """
        previous, path = self.previous, self.report.path
        keys = [tidy(annotations[0].video), *(video.id for video, _ in cameras)]
        shifts = {video.id: (video, shift) for video, shift in cameras}
        followed: dict[int, tuple[VideoRecord, float]] = {}
        stale, placed, split = False, False, False
        for old_set in {old.id: old for key in keys for old in self.old.get(key, ())}.values():
            track = previous.tracks.get(old_set.track_key or "")
            placed |= bool(track and track.video.id in shifts)
            if track is None:
                stale |= bool(cameras) and previous.same_timeline(old_set, annotations, share=0.95)
            elif cameras and track.video.id not in shifts:
                continue
            elif old_set.followed and previous.same_timeline(old_set, annotations):
                # A cut between two people's turns has moved their sets apart.
                if other := followed.get(track.video.id):
                    split |= abs(other[1] - old_set.shift) > _MAX_SHIFT_GAP
                followed[track.video.id] = track.video, old_set.shift
            elif not cameras:
                shifts[track.video.id] = track.video, 0.0 if old_set.followed else old_set.shift
        if split or (stale and not placed):
            advice = "correct them or, if they are right, first use `corpus.forget_annotations()`"
            raise BadFileError(path, f"its video has changed, but its times have not: {advice}")
        drifts = {
            n: round(shift - shifts.get(n, (0, 0.0))[1], 3) for n, (_, shift) in followed.items()
        }
        for video, _ in followed.values():
            if abs(by := drifts[video.id]) > 0.1:
                message = "%s: %s has been edited; as before, its times are moved by %+g s to fit"
                log.warning(message, path, video.path.name, round(by, 2))
        for video, _ in () if placed or followed else cameras:
            self._warn_if_saved_before_edit(video)
        return list((shifts | followed).values()), drifts

    def _warn_if_saved_before_edit(self, video: VideoRecord) -> None:
        """Warn if an edit moved the video's frames after the file was saved."""
        saved = file_stamp(self.source.modified_ns)
        moves = (part.shift for m in video.mappings if saved < m.until for part in m.frames)
        if any(abs(move) > JITTER for move in moves):
            text = "%s was saved before %s was edited: check that its times fit the video as it is"
            log.warning(text, self.source.path, video.path.name)

    def _record(
        self, a: Annotation, view: CameraView, kind: Kind, *, sole: bool
    ) -> AnnotationRecord | None:
        """Convert an annotation for storing on a track, or report it as unplaced."""
        span, why = self._span(a, view, kind, sole=sole)
        if span is None:
            self.report.unplaced.append((a, why))
            return None
        tier, signer = (name and tidy(name) for name in (a.tier, a.signer))
        if a.language and a.language not in self.report.languages:
            self.report.languages.append(a.language)
        self.tiers.update(tidy(name) for name in (a.tier, *a.pair) if name)
        gloss = a.gloss if kind == "glosses" and not self._is_placeholder(a.gloss) else None
        partial = kind == "glosses" and (a.added or bool(self.options.partial))
        return AnnotationRecord(
            *span, a.gloss, gloss, tier, a.hand, signer, a.vocabulary_id, partial
        )

    def _is_placeholder(self, gloss: str) -> bool:
        key = normalize_name(gloss)
        return any(key == glob or fnmatchcase(key, glob) for glob in self.skip)

    def _span(
        self, annotation: Annotation, view: CameraView, kind: Kind, *, sole: bool
    ) -> tuple[Span | None, str]:
        """Find an annotation's span on a track, or else the reason why it has none.

        The `sole` gloss of a short video needs no times, and gets those of the sign there.
        """
        track = view.track
        if not annotation.timed:
            if sole and track.video.duration <= _CLIP_SECONDS:
                with suppress(NoSigningError):
                    sign = sign_at(self.store, Occurrence(track, *view.span(annotation)))
                    return (to_seconds(sign.first_frame), to_seconds(sign.end_frame)), ""
            return None, "it has no times"
        if annotation.end <= annotation.start:
            return None, "it has no length"
        span = shifted((annotation.start, annotation.end), view.shift)
        if span[1] <= 0 or span[0] >= track.video.duration:
            return None, f"it lies outside {track.video.path.name}"
        if kept := clip_to_track(track, kind, span):
            return kept, ""
        return None, "its signer is not seen then"

    def _resolve_glosses(
        self, annotation_set: AnnotationSet, annotations: Sequence[AnnotationRecord]
    ) -> list[AnnotationRecord]:
        """Give each annotation that uses a gloss's former name the gloss that it means.

        The name may be another gloss's by now. It keeps its meaning while any annotation with it
        remains where it was, and otherwise means what it did when the file was saved.
        """
        uses = defaultdict(list)
        for record in annotations:
            if record.gloss and self.names.is_former(record.value):
                uses[_spelling(record)].append(record)
        sets = self.previous.sets_on(annotation_set.track_key or "")
        sets = sorted(sets, key=lambda other: other.source_id != self.source.id)
        saved, meant = file_stamp(self.source.modified_ns), {}
        for spelling, group in uses.items():
            unmoved = (
                old.gloss
                for other in sets
                for record in group
                for old in self.store.annotations.between(other, record.start, record.end)
                if old.gloss and _spelling(old) == spelling and same_stretch(old[:2], record[:2])
            )
            name, known = group[0].value, next(unmoved, None)
            meant[spelling] = known or self.names.current_name(name, saved)
            if not known and normalize_name(meant[spelling]) == normalize_name(name):
                message = "%s: %s is taken for the gloss that has this name now, not for %s"
                if normalize_name(former := self.names.first_holder(name)) != normalize_name(name):
                    log.warning(message, self.source.path, name, former)
        return [a._replace(gloss=a.gloss and meant.get(_spelling(a), a.gloss)) for a in annotations]

    def _count(self, kind: Kind, annotations: Sequence[AnnotationRecord]) -> None:
        """Add the annotations of a set to the report."""
        report, glosses = self.report, sum(a.gloss is not None for a in annotations)
        report.glosses += glosses
        if kind == "glosses":
            report.placeholders += len(annotations) - glosses
        else:
            report.text += len(annotations)
        report.tiers = sorted(filter(None, self.tiers))


def _spelling(annotation: AnnotationRecord) -> object:
    """Give a key for how a file writes an annotation's gloss."""
    return normalize_name(annotation.value), annotation.vocabulary_id


def _placement(s: AnnotationSet) -> object:
    """Give a key for where a set lies, to compare it with the sets of the last import."""
    return s.track_key, s.kind, s.everyone, s.named, round(s.shift, 3), s.drift


def _content(
    annotation_set: AnnotationSet, annotations: Sequence[AnnotationRecord]
) -> Counter[object]:
    """Count annotations by all that their file says, and so not by their glosses' present names."""
    place = annotation_set.track_key, annotation_set.kind
    return Counter(
        (*place, shifted(a[:2], 0), a.gloss is None, a._replace(**_IGNORED_FIELDS))
        for a in annotations
    )


def _described(annotation: Annotation) -> str:
    when = f" at {annotation.start:g}-{annotation.end:g} s" if annotation.timed else ""
    return f"{annotation.gloss[:40]!r}{when}"


def _warn_of_unplaced(report: FileReport) -> None:
    """Warn of the first few annotations that were left out."""
    report.unplaced.sort(key=lambda pair: pair[0].start)
    for annotation, why in report.unplaced[:_MAX_LISTED]:
        log.warning("%s: left out %s: %s", report.path, _described(annotation), why)
    if len(report.unplaced) > _MAX_LISTED:
        log.warning("%s: %d annotations are left out in all", report.path, len(report.unplaced))
