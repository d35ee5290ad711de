"""This module stores one file's glosses and text on their tracks, in place of what it gave."""

import logging
from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any

from signlookup.annotations.annotation_sets import filled, lying_on
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.sources import Earlier, ImportOptions, file_name
from signlookup.core.errors import BadFileError, NoSigningError
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import Span, same_stretch, shifted, to_seconds
from signlookup.core.text import normalize_name, tidy
from signlookup.features.trim.performances import sign_at
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import check_within
from signlookup.formats.annotations import FileContents
from signlookup.indexing.track_matching import JITTER
from signlookup.placement.cameras import Cameras
from signlookup.placement.track_assignment import CameraView, share_out, within
from signlookup_index.annotations import AnnotationRecord, AnnotationSet, Kind, NewSet
from signlookup_index.dates import file_stamp
from signlookup_index.records import VideoRecord
from signlookup_index.sources import SourceRecord

log = logging.getLogger(__name__)

CAPTION_LAG = 1.0
CLIP_SECONDS = 30.0
"""A video up to this long may be glossed as a whole, with no times."""
_NAMED = 3
_TORN = 0.2
_NOT_SAID: dict[str, Any] = {"start": 0, "end": 0, "gloss": None, "set_id": 0, "id": 0}

_Offsets = list[tuple[VideoRecord, float]]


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
    """This imports the file that `source` describes, whole or not at all."""

    def __init__(
        self, earlier: Earlier, footage: Cameras, source: SourceRecord, options: ImportOptions
    ) -> None:
        self.earlier, self.footage, self.store = earlier, footage, earlier.store
        self.source, self.options, self.report = source, options, FileReport(source.path)
        self.names, self.skip = GlossNames(self.store), list(map(normalize_name, options.skip))
        self.old: dict[object, list[AnnotationSet]] = defaultdict(list)
        self.waiting: set[int] = set()
        self.tiers: set[str] = set()

    def run(self, contents: FileContents) -> FileReport:
        """Store the contents. The file takes the place of any whose new name it is."""
        path, earlier = self.source.path, self.earlier
        groups: dict[object, FileContents] = defaultdict(FileContents)
        for gloss in contents.glosses:
            groups[gloss.video, gloss.cameras].glosses.append(gloss)
        for piece in contents.text:
            groups[piece.video, piece.cameras].text.append(piece)
        sources, found = [earlier.sources[path]] if path in earlier.sources else [], []
        for group in groups.values():
            annotations = group.glosses + group.text
            cameras = self.footage.cameras(annotations[0])
            moved = earlier.moved_to(path, annotations, (video for video, _ in cameras))
            sources += [source for source in moved if source not in sources]
            found.append((group, cameras))
        old = [own for source in sources for own in earlier.sets_of(source)]
        self._recall(old, [(group.glosses + group.text)[0].video for group, _ in found])
        new = [made for group, cameras in found for made in self._sets(group, cameras)]
        if self.report.unplaced and not new:
            first, why = self.report.unplaced[0]
            raise BadFileError(path, f"nothing in it can be placed; {_described(first)}: {why}")
        self._store(sources, old, new)
        _name_unplaced(self.report)
        return self.report

    def _recall(self, old: Sequence[AnnotationSet], videos: Sequence[str]) -> None:
        """Sort the old sets by their videos, and by the names that the file now has for those.

        An ELAN file's other link is used once its video has gone, so only the last part may match.
        """
        exact, by_name = set(map(tidy, videos)), defaultdict(list)
        for video in exact:
            by_name[file_name(video)].append(video)
        for own in old:
            alike = by_name[file_name(own.named)]
            self.old[alike[0] if len(alike) == 1 else own.named].append(own)
            if track := self.earlier.tracks.get(own.track_key or ""):
                self.old[track.video.id].append(own)

    def _store(
        self, sources: Sequence[SourceRecord], old: Sequence[AnnotationSet], new: Sequence[NewSet]
    ) -> None:
        """Write only the sets that differ, so that what was learned and linked stays valid."""
        source = replace(self.source, id=sources[0].id if sources else 0)
        before, after, stored = Counter[object](), Counter[object](), dict[object, int]()
        for own in (own for own in old if own.id not in self.waiting):
            said = _said(own, self.store.annotations.of_set(own))
            before += said if own.track_key in self.earlier.tracks else Counter()
            stored[own.source_id, _place(own), frozenset(said.items())] = own.id
        kept, changed = set(self.waiting), []
        for own, annotations, _ in new:
            after += (said := _said(own, annotations))
            if same := stored.pop((source.id, _place(own), frozenset(said.items())), None):
                kept.add(same)
            else:
                track = self.earlier.tracks[own.track_key or ""]
                changed.append(filled(self.store, own, track, self._glossed(own, annotations)))
        if (
            sources
            and all(own.id in kept for own in old if own.kind == "glosses")
            and not any(made.annotation_set.kind == "glosses" for made in changed)
        ):
            # To be saved again with the same glosses does not make a file outrank others.
            source = replace(source, modified_ns=sources[0].modified_ns or source.modified_ns)
        self.store.annotations.replace(
            [own.id for own in old if own.id not in kept], changed, source
        )
        self.store.sources.remove(other.id for other in sources[1:])
        for other in (other for other in sources if other.path != source.path):
            log.warning("%s takes the place of %s, which has gone", source.path, other.path)
            del self.earlier.gone[other.id]
        self.report.new = not old
        self.report.added, self.report.removed = (after - before).total(), (before - after).total()

    def _sets(self, group: FileContents, cameras: _Offsets) -> Iterator[NewSet]:
        """Share out what the file says about one video. Sets that wait for that video stay."""
        annotations = group.glosses + group.text
        cameras, followed = self._as_before(annotations, cameras)
        named, tracks = annotations[0].video, self.footage.tracks
        views = [CameraView(track, shift) for video, shift in cameras for track in tracks[video.id]]
        if not views:
            why = f"nobody was found in {named}" if cameras else f"{named} is not in the index"
            self.report.unplaced += [(annotation, why) for annotation in annotations]
            # Only these can find the video again if it comes back edited.
            old = self.old.get(tidy(named), ())
            self.waiting |= {own.id for own in old if self.earlier.unchanged(own, annotations)}
            return
        if not followed:
            check_within(annotations, max(video.duration - shift for video, shift in cameras))
        shares = share_out(self.store, group.glosses, group.text, views, self.footage.signers)
        shown = {id(annotation) for share in shares.values() for annotation in share}
        unseen = (annotation for annotation in annotations if id(annotation) not in shown)
        self.report.unplaced += [(a, "no indexed video shows its signer") for a in unseen]
        for (view, kind, everyone), share in shares.items():
            sole = kind == "glosses" and len(group.glosses) == 1
            if records := [r for a in share if (r := self._record(a, view, kind, sole=sole))]:
                own = AnnotationSet(
                    0, kind, everyone=everyone, named=tidy(named), shift=view.shift,
                    lag=CAPTION_LAG if kind == "text" and not share[0].tier else 0.0,
                    followed=view.track.video.id in followed,
                    drift=followed.get(view.track.video.id, 0.0),
                )  # fmt: skip
                self._count(kind, records)
                yield NewSet(lying_on(own, view.track), records)

    def _as_before(
        self, annotations: Sequence[Annotation], cameras: _Offsets
    ) -> tuple[_Offsets, dict[int, float]]:
        """Add the cameras that the file's sets are on now. Map the edited ones to their drift."""
        earlier, path = self.earlier, self.report.path
        keys = [tidy(annotations[0].video), *(video.id for video, _ in cameras)]
        shifts = {video.id: (video, shift) for video, shift in cameras}
        followed: dict[int, tuple[VideoRecord, float]] = {}
        doubted, placed, torn = False, False, False
        for own in {old.id: old for key in keys for old in self.old.get(key, ())}.values():
            track = earlier.tracks.get(own.track_key or "")
            placed |= bool(track and track.video.id in shifts)
            if track is None:
                doubted |= bool(cameras) and earlier.same_clock(own, annotations, share=0.95)
            elif cameras and track.video.id not in shifts:
                continue
            elif own.followed and earlier.same_clock(own, annotations):
                # A cut between two people's turns has moved their sets apart.
                torn |= abs(followed.get(track.video.id, (0, own.shift))[1] - own.shift) > _TORN
                followed[track.video.id] = track.video, own.shift
            elif not cameras:
                shifts[track.video.id] = track.video, 0.0 if own.followed else own.shift
        if torn or (doubted and not placed):
            advice = "correct them or, if they are right, first use `corpus.forget_annotations()`"
            raise BadFileError(path, f"its video has changed, but its times have not: {advice}")
        drifts = {
            n: round(shift - shifts.get(n, (0, 0.0))[1], 3) for n, (_, shift) in followed.items()
        }
        for video, _ in followed.values():
            if abs(by := drifts[video.id]) > 0.1:
                advice = "as before, its times are moved by %+g s to fit"
                log.warning(
                    f"%s: %s has been edited; {advice}", path, video.path.name, round(by, 2)
                )
        for video, _ in () if placed or followed else cameras:
            self._warn_if_saved_before_edit(video)
        return list((shifts | followed).values()), drifts

    def _warn_if_saved_before_edit(self, video: VideoRecord) -> None:
        saved = file_stamp(self.source.modified_ns)
        if any(
            abs(part.shift) > JITTER for m in video.mappings if saved < m.until for part in m.frames
        ):
            said = "%s was saved before %s was edited: check that its times fit the video as it is"
            log.warning(said, self.source.path, video.path.name)

    def _record(
        self, said: Annotation, view: CameraView, kind: Kind, *, sole: bool
    ) -> AnnotationRecord | None:
        span, why = self._span(said, view, kind, sole=sole)
        if span is None:
            self.report.unplaced.append((said, why))
            return None
        tier, signer = (name and tidy(name) for name in (said.tier, said.signer))
        if said.language and said.language not in self.report.languages:
            self.report.languages.append(said.language)
        self.tiers.update(tidy(name) for name in (said.tier, *said.pair) if name)
        gloss = said.gloss if kind == "glosses" and not self._is_placeholder(said.gloss) else None
        partial = kind == "glosses" and (said.added or bool(self.options.partial))
        return AnnotationRecord(
            *span, said.gloss, gloss, tier, said.hand, signer, said.vocabulary_id, partial
        )

    def _is_placeholder(self, gloss: str) -> bool:
        key = normalize_name(gloss)
        return any(key == glob or fnmatchcase(key, glob) for glob in self.skip)

    def _span(
        self, said: Annotation, view: CameraView, kind: Kind, *, sole: bool
    ) -> tuple[Span | None, str]:
        track = view.track
        if not said.timed:
            if sole and track.video.duration <= CLIP_SECONDS:
                with suppress(NoSigningError):
                    sign = sign_at(self.store, Occurrence(track, *view.span(said)))
                    return (to_seconds(sign.first_frame), to_seconds(sign.end_frame)), ""
            return None, "it has no times"
        if said.end <= said.start:
            return None, "it has no length"
        span = shifted((said.start, said.end), view.shift)
        if span[1] <= 0 or span[0] >= track.video.duration:
            return None, f"it lies outside {track.video.path.name}"
        if kept := within(track, kind, span):
            return kept, ""
        return None, "its signer is not seen then"

    def _glossed(
        self, annotation_set: AnnotationSet, annotations: Sequence[AnnotationRecord]
    ) -> list[AnnotationRecord]:
        """Give each annotation that uses a former name the gloss that it means.

        The name may be another gloss's by now. It keeps its meaning while any annotation with it
        stays where it was, and otherwise means what it did when the file was saved.
        """
        uses = defaultdict(list)
        for said in annotations:
            if said.gloss and self.names.is_former(said.value):
                uses[_spelling(said)].append(said)
        sets = self.earlier.sets_on(annotation_set.track_key or "")
        sets = sorted(sets, key=lambda other: other.source_id != self.source.id)
        saved, meant = file_stamp(self.source.modified_ns), {}
        for spelling, own in uses.items():
            stayed = (
                old.gloss
                for other in sets
                for said in own
                for old in self.store.annotations.between(other, said.start, said.end)
                if old.gloss and _spelling(old) == spelling and same_stretch(old[:2], said[:2])
            )
            name, known = own[0].value, next(stayed, None)
            meant[spelling] = known or self.names.meant(name, saved)
            if not known and normalize_name(meant[spelling]) == normalize_name(name):
                message = "%s: %s is taken for the gloss that has this name now, not for %s"
                if normalize_name(former := self.names.first_holder(name)) != normalize_name(name):
                    log.warning(message, self.source.path, name, former)
        return [a._replace(gloss=a.gloss and meant.get(_spelling(a), a.gloss)) for a in annotations]

    def _count(self, kind: Kind, annotations: Sequence[AnnotationRecord]) -> None:
        report, glosses = self.report, sum(a.gloss is not None for a in annotations)
        report.glosses += glosses
        report.placeholders += len(annotations) - glosses if kind == "glosses" else 0
        report.text += len(annotations) if kind == "text" else 0
        report.tiers = sorted(filter(None, self.tiers))


def _spelling(annotation: AnnotationRecord) -> object:
    return normalize_name(annotation.value), annotation.vocabulary_id


def _place(own: AnnotationSet) -> object:
    return own.track_key, own.kind, own.everyone, own.named, round(own.shift, 3), own.drift


def _said(own: AnnotationSet, annotations: Sequence[AnnotationRecord]) -> Counter[object]:
    """Count annotations by all that their file says, and so not by their glosses' present names."""
    return Counter(
        (own.track_key, own.kind, shifted(a[:2], 0), a.gloss is None, a._replace(**_NOT_SAID))
        for a in annotations
    )


def _described(annotation: Annotation) -> str:
    when = f" at {annotation.start:g}-{annotation.end:g} s" if annotation.timed else ""
    return f"{annotation.gloss[:40]!r}{when}"


def _name_unplaced(report: FileReport) -> None:
    report.unplaced.sort(key=lambda pair: pair[0].start)
    for annotation, why in report.unplaced[:_NAMED]:
        log.warning("%s: left out %s: %s", report.path, _described(annotation), why)
    if len(report.unplaced) > _NAMED:
        log.warning("%s: %d annotations are left out in all", report.path, len(report.unplaced))
