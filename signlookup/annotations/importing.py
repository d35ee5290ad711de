"""Storing the glosses and the text of a user's files, in place of what they gave before."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from fnmatch import fnmatchcase
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.annotations.earlier import Earlier
from signlookup.annotations.layers import filled
from signlookup.errors import BadFileError, NoSigningError, SignlookupError
from signlookup.footage_files import has_changed
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import check_within
from signlookup.formats.annotations import annotation_files
from signlookup.formats.contents import Choice as Choice
from signlookup.formats.contents import Contents, read_contents
from signlookup.formats.files import WrongKindError
from signlookup.formats.subtitles import NoSubtitlesError, is_video
from signlookup.formats.tiers import listed, named_tiers
from signlookup.names import gloss_key, tidy
from signlookup.occurrences import Occurrence
from signlookup.placing.footage import Footage
from signlookup.placing.marks import share_out, within
from signlookup.placing.people import View
from signlookup.progress import OnProgress, counted, silent
from signlookup.spans import Span, shifted
from signlookup.spotting.queries import sign_at
from signlookup.timeline import to_seconds
from signlookup_index.layers import Kind, LayerRecord, MarkRecord, NewLayer
from signlookup_index.records import VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

CAPTION_LAG = 1.0
CLIP_SECONDS = 30.0
"""A video up to this long may be glossed as a whole, with no times."""
_NAMED, _LONGEST_KEY = 3, 600
_TORN = 0.2

Cameras = list[tuple[VideoRecord, float]]


@dataclass
class FileReport:
    """What was stored from a file, from which tiers or languages, and what was left out and why."""

    path: Path
    glosses: int = 0
    placeholders: int = 0
    text: int = 0
    tiers: list[str] = field(default_factory=list)
    unplaced: list[tuple[Annotation, str]] = field(default_factory=list)
    languages: list[str] = field(default_factory=list)


@dataclass
class Report:
    files: list[FileReport] = field(default_factory=list)
    skipped: list[SignlookupError] = field(default_factory=list)


def import_files(
    store: "Store",
    paths: Iterable[str | PathLike[str]],
    choice: Choice,
    skip: Sequence[str] = (),
    progress: OnProgress = silent,
    *,
    glosses_only: bool = False,
) -> Report:
    """Each file is stored whole or not at all. Glosses that match `skip` are placeholders.

    With `glosses_only`, the text and the placeholders that the files gave before stay as they are.
    """
    with store.writing():
        run = _Run(store, choice, skip, glosses_only)
        files = run.files([Path(path).expanduser() for path in paths])
        # A tier that no file has is a slip, which must not empty what the files gave before.
        waiting = [
            p for p in counted("importing", list(files), progress) if not run.take(p, files[p])
        ]
        for path in waiting:
            run.take(path, files[path], last=True)
        run.check_folders()
    return run.report


def forget(store: "Store", paths: Iterable[str | PathLike[str]]) -> list[str]:
    """Drops what came from these files or folders, which need not exist. Returns the files."""
    with store.writing():
        layers, under = store.layers.all(), defaultdict(set)
        for source in {layer.source for layer in layers}:
            for place in (Path(source), *Path(source).parents):
                under[place].add(source)
        sources: set[str] = set()
        for path in paths:
            given = Path(path).expanduser()
            if not (found := under.get(_absolute(given)) or under.get(given.resolve())):
                raise BadFileError(path, "nothing was imported from it")
            sources |= found
        store.layers.replace([layer.id for layer in layers if layer.source in sources], [])
    return sorted(sources)


class _Run:
    def __init__(
        self, store: "Store", choice: Choice, skip: Sequence[str], glosses_only: bool
    ) -> None:
        self.store, self.choice, self.glosses_only = store, choice, glosses_only
        self.skip = [gloss_key(pattern) for pattern in skip]
        self.footage, self.earlier, self.report = Footage(store), Earlier(store), Report()
        self.unmatched = {*choice.tiers, *choice.text_tiers}
        self.folders: dict[Path, set[Path]] = {}
        self.unsubtitled: set[Path] = set()

    def fail(self, error: SignlookupError) -> None:
        log.warning("skipping %s", error)
        self.report.skipped.append(error)

    def files(self, paths: Sequence[Path]) -> dict[Path, bool]:
        """Each file, and whether it was asked for by name."""
        files: dict[Path, bool] = {}
        for path in paths:
            try:
                if path.is_dir():
                    found = annotation_files(path, videos=not self.glosses_only)
                    self.folders[path] = set(map(_absolute, found))
                    files |= {file: files.get(file, False) for file in map(_absolute, found)}
                else:
                    files[_absolute(path)] = True
            except BadFileError as error:
                self.fail(error)
            except OSError as error:
                self.fail(BadFileError(path, error.strerror or str(error)))
        return files

    def take(self, path: Path, asked: bool, *, last: bool = False) -> bool:
        """False if it must wait, to see whether another file has the tiers that were named."""
        try:
            contents = self._read(path)
            self.unmatched = {p for p in self.unmatched if not named_tiers(contents.tiers, [p])}
            if self.unmatched and contents.tiers:
                if not last:
                    return False
                reason = f"no tier {min(self.unmatched)!r}; the tiers are: {listed(contents.tiers)}"
                raise BadFileError(path, reason)
            self.report.files.append(self._store(path, contents))
        except WrongKindError as error:
            if asked or self.earlier.of(path):
                self.fail(error)
            elif isinstance(error, NoSubtitlesError):
                self.unsubtitled.add(path)
            else:
                log.warning("skipping %s", error)
        except BadFileError as error:
            self.fail(error)
        except OSError as error:
            self.fail(BadFileError(path, error.strerror or str(error)))
        return True

    def check_folders(self) -> None:
        """Count a folder as bad if all that it offered was videos without subtitles."""
        for folder, files in self.folders.items():
            if files <= self.unsubtitled:
                self.fail(BadFileError(folder, "holds no ELAN files, tables or subtitles"))

    def _read(self, path: Path) -> Contents:
        if str(path).encode(errors="replace").decode() != str(path):
            raise BadFileError(tidy(str(path)), "its name is not UTF-8; rename it")
        contents = read_contents(path, self.choice)
        if is_video(path) and (video := self.footage.find(str(path))) and has_changed(video):
            raise BadFileError(path, "has changed since it was indexed; index it again first")
        if not self.glosses_only:
            return contents
        kinds = {layer.kind for layer in self.earlier.of(path)}
        cues = [] if contents.tiers or contents.glosses else contents.text
        single = 2 * sum(" " not in cue.gloss for cue in cues) > len(cues)
        glossed = "glosses" in kinds or (single and not kinds)
        return Contents(contents.glosses or (cues if glossed else []), [], contents.tiers)

    def _store(self, path: Path, contents: Contents) -> FileReport:
        groups: dict[object, Contents] = defaultdict(Contents)
        for gloss in contents.glosses:
            groups[gloss.video, gloss.cameras].glosses.append(gloss)
        for piece in contents.text:
            groups[piece.video, piece.cameras].text.append(piece)
        sources = {str(path)} | (set() if groups else self.earlier.emptied_as(path))
        found = []
        for group in groups.values():
            annotations = group.glosses + group.text
            cameras = self.footage.cameras(annotations[0])
            sources |= self.earlier.moved_to(path, annotations, (video for video, _ in cameras))
            found.append((group, cameras))
        old = [layer for source in sources for layer in self.earlier.of(Path(source))]
        file = _File(self, path, old)
        new = [layer for group, cameras in found for layer in file.layers(group, cameras)]
        if file.report.unplaced and not new:
            first, why = file.report.unplaced[0]
            raise BadFileError(path, f"nothing in it can be placed; {_described(first)}: {why}")
        gone = {layer.id for layer in old if not (self.glosses_only and layer.kind == "text")}
        self.store.layers.replace(gone - file.waiting, new)
        self.earlier.replaced(sources)
        for source in sorted(sources - {str(path)}):
            log.warning("%s takes the place of %s, which has gone", path, source)
        _name_unplaced(file.report)
        return file.report


class _File:
    """The layers of one file, which were `old`. Those `waiting` for their video stay."""

    def __init__(self, run: _Run, path: Path, old: Sequence[LayerRecord]) -> None:
        self.run, self.store, self.report = run, run.store, FileReport(path)
        self.old: dict[object, list[LayerRecord]] = defaultdict(list)
        self.keys: dict[str, str | None] = {}
        self.waiting: set[int] = set()
        self.tiers: set[str] = set()
        for layer in old:
            self.old[layer.named].append(layer)
            if track := run.earlier.tracks.get(layer.track_key or ""):
                self.old[track.video.id].append(layer)
            if run.glosses_only and layer.kind == "glosses":
                marks = self.store.layers.marks(layer)
                self.keys |= {mark.value: None for mark in marks if not mark.gloss_key}

    def layers(self, group: Contents, cameras: Cameras) -> Iterator[NewLayer]:
        annotations = group.glosses + group.text
        cameras, followed = self._as_before(annotations, cameras)
        named, tracks = annotations[0].video, self.run.footage.tracks
        views = [View(track, shift) for video, shift in cameras for track in tracks[video.id]]
        if not views:
            why = f"nobody was found in {named}" if cameras else f"{named} is not in the index"
            self.report.unplaced += [(annotation, why) for annotation in annotations]
            # Only these can find the video again if it comes back edited.
            old = self.old.get(tidy(named), ())
            self.waiting |= {o.id for o in old if self.run.earlier.unchanged(o, annotations)}
            return
        if not followed:
            check_within(annotations, max(video.duration - shift for video, shift in cameras))
        shares = share_out(self.store, group.glosses, group.text, views, self.run.footage.signers)
        shown = {id(annotation) for share in shares.values() for annotation in share}
        unseen = (annotation for annotation in annotations if id(annotation) not in shown)
        self.report.unplaced += [(a, "no indexed video shows its signer") for a in unseen]
        for (view, kind, everyone), share in shares.items():
            sole = kind == "glosses" and len(group.glosses) == 1
            if marks := [m for a in share if (m := self._mark(a, view, kind, sole=sole))]:
                layer = LayerRecord(
                    str(self.report.path), kind, None, "", "", 0, view.track.box, [], [], 0.0,
                    everyone, CAPTION_LAG if kind == "text" and not share[0].tier else 0.0,
                    named=tidy(named), shift=view.shift, followed=view.track.video.id in followed,
                )  # fmt: skip
                self._count(kind, marks)
                yield filled(self.store, layer, view.track, marks, tracks[view.track.video.id])

    def _as_before(
        self, annotations: Sequence[Annotation], cameras: Cameras
    ) -> tuple[Cameras, set[int]]:
        """The cameras, with those into which the file's layers have followed their signing."""
        earlier, path = self.run.earlier, self.report.path
        keys = [tidy(annotations[0].video), *(video.id for video, _ in cameras)]
        shifts = {video.id: (video, shift) for video, shift in cameras}
        followed: dict[int, tuple[VideoRecord, float]] = {}
        doubted, placed, torn = False, False, False
        for layer in {old.id: old for key in keys for old in self.old.get(key, ())}.values():
            track = earlier.tracks.get(layer.track_key or "")
            placed |= bool(track and track.video.id in shifts)
            if track is None:
                doubted |= bool(cameras) and earlier.same_clock(layer, annotations, share=0.95)
            elif cameras and track.video.id not in shifts:
                continue
            elif layer.followed and earlier.same_clock(layer, annotations):
                # A cut between two people's turns has moved their layers apart.
                torn |= abs(followed.get(track.video.id, (0, layer.shift))[1] - layer.shift) > _TORN
                followed[track.video.id] = track.video, layer.shift
            elif not cameras:
                shifts[track.video.id] = track.video, 0.0 if layer.followed else layer.shift
        if torn or (doubted and not placed):
            advice = "correct them or, if they are right, `import --forget` it first"
            raise BadFileError(path, f"its video has changed, but its times have not: {advice}")
        for video, shift in followed.values():
            if abs(by := shift - shifts.get(video.id, (video, 0.0))[1]) > 0.1:
                advice = "as before, its times are moved by %+g s to fit"
                log.warning(
                    f"%s: %s has been edited; {advice}", path, video.path.name, round(by, 2)
                )
        return list((shifts | followed).values()), set(followed)

    def _mark(self, said: Annotation, view: View, kind: Kind, *, sole: bool) -> MarkRecord | None:
        span, why = self._span(said, view, kind, sole=sole)
        if span is None:
            self.report.unplaced.append((said, why))
            return None
        tier, signer = (name and tidy(name) for name in (said.tier, said.signer))
        key = self._key(said.gloss) if kind == "glosses" else None
        if said.language and said.language not in self.report.languages:
            self.report.languages.append(said.language)
        self.tiers.update(tidy(name) for name in (said.tier, *said.pair) if name)
        return MarkRecord(
            *span, said.gloss, key, tier, said.hand, signer, said.vocabulary_id, said.added
        )

    def _span(
        self, said: Annotation, view: View, kind: Kind, *, sole: bool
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

    def _key(self, gloss: str) -> str | None:
        if gloss not in self.keys:
            key = gloss_key(gloss)
            skipped = any(key == glob or fnmatchcase(key, glob) for glob in self.run.skip)
            self.keys[gloss] = None if skipped else key[:_LONGEST_KEY]
        return self.keys[gloss]

    def _count(self, kind: Kind, marks: Sequence[MarkRecord]) -> None:
        report, glosses = self.report, sum(mark.gloss_key is not None for mark in marks)
        report.glosses += glosses
        report.placeholders += len(marks) - glosses if kind == "glosses" else 0
        report.text += len(marks) if kind == "text" else 0
        report.tiers = sorted(filter(None, self.tiers))


def _absolute(path: Path) -> Path:
    """A link keeps its own name, which may be what names its video."""
    return path.parent.resolve() / path.name


def _described(annotation: Annotation) -> str:
    when = f" at {annotation.start:g}-{annotation.end:g} s" if annotation.timed else ""
    return f"{annotation.gloss[:40]!r}{when}"


def _name_unplaced(report: FileReport) -> None:
    report.unplaced.sort(key=lambda pair: pair[0].start)
    for annotation, why in report.unplaced[:_NAMED]:
        log.warning("%s: left out %s: %s", report.path, _described(annotation), why)
    if len(report.unplaced) > _NAMED:
        log.warning("%s: %d annotations are left out in all", report.path, len(report.unplaced))
