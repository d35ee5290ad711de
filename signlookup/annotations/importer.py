"""This module keeps the index in step with the annotation files and folders that were imported."""

import hashlib
import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field, replace
from os import PathLike
from pathlib import Path
from typing import Any

from signlookup.annotations.file_import import FileImport, FileReport
from signlookup.annotations.gloss_names import join_by_signbank_id
from signlookup.annotations.sources import ImportOptions, PreviousImport, has_changed
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.text import tidy
from signlookup.formats import footage_files
from signlookup.formats.annotations import FileContents, annotation_files, read_contents
from signlookup.formats.files import WrongKindError
from signlookup.formats.subtitles import NoSubtitlesError, is_video
from signlookup.formats.tiers import listed, named_tiers
from signlookup.placement.cameras import Cameras
from signlookup_index import Store
from signlookup_index.selection import absolute
from signlookup_index.sources import SourceRecord, exists

log = logging.getLogger(__name__)

Paths = Iterable[str | PathLike[str]]


@dataclass
class ImportReport:
    """This says what an import did.

    `deleted` maps each file that no longer exists to the number of annotations that went with it.
    """

    files: list[FileReport] = field(default_factory=list)
    skipped: list[SignlookupError] = field(default_factory=list)
    deleted: dict[Path, int] = field(default_factory=dict)


def import_files(
    store: Store,
    paths: Paths | None,
    options: ImportOptions,
    progress: OnProgress = silent,
    *,
    for_dictionary: bool = False,
) -> ImportReport:
    """Import files and folders or, with None, bring all that was imported before up to date.

    The annotations of a file that has been deleted are dropped. `for_dictionary` reads no videos,
    takes new subtitles of single words for glosses, and adds tiers to those that were chosen
    before.
    """
    with store.locked():
        store.sources.save_paths()
        run = _Importer(store, options, for_dictionary)
        files = run.remembered() if paths is None else run.named([absolute(Path(p)) for p in paths])
        # A tier that no file has is a typing error, and must not erase what was imported before.
        each = counted("importing", list(files), progress)
        waiting = [path for path in each if not run.import_file(path, files[path])]
        for path in waiting:
            run.import_file(path, files[path], last=True)
        run.finish()
        join_by_signbank_id(store)
    return run.report


def forget(store: Store, paths: Paths) -> list[Path]:
    """Drop what came from these files or folders, which need not exist. Return the files."""
    with store.locked():
        store.sources.save_paths()
        stored, under = store.sources.all().values(), defaultdict(set)
        for source in (source for source in stored if not source.forgotten):
            for place in (source.path, *source.path.parents):
                under[place].add(source)
        chosen: set[SourceRecord] = set()
        for path in paths:
            given = Path(path).expanduser()
            found = under.get(file := absolute(given)) or under.get(given.resolve())
            if not found and file.is_file() and any(s.path in file.parents for s in stored):
                found = {s for s in stored if s.path == file} or {SourceRecord(file)}
            if not found:
                raise BadFileError(path, "nothing was imported from it")
            chosen |= found
        files = [source for source in chosen if not source.is_folder]
        store.sources.remove(source.id for source in chosen)
        folders = {source.path for source in stored if source.is_folder and source not in chosen}
        # Without this record, the next import of their folder would bring them back.
        for source in files:
            if exists(source.path) and not folders.isdisjoint(source.path.parents):
                store.sources.save(SourceRecord(source.path, source.options, forgotten=True))
    return sorted(source.path for source in files)


class _Importer:
    """This runs one import: it finds the files, their options, and the files that were deleted.

    `unmatched` holds the given tier patterns that no file has matched yet, and `deferred` the files
    that were read while there were any. `asked` holds the paths that the user named.
    """

    def __init__(self, store: Store, given: ImportOptions, for_dictionary: bool) -> None:
        self.store, self.given, self.for_dictionary = store, given, for_dictionary
        self.footage, self.previous = Cameras(store), PreviousImport(store)
        self.sources, self.report = self.previous.sources, ImportReport()
        self.unmatched = {*given.tiers, *given.text_tiers}
        self.asked: set[Path] = set()
        self.folders: dict[Path, set[Path]] = {}
        self.passed_over: set[Path] = set()
        self.deferred: dict[Path, tuple[SourceRecord, FileContents]] = {}
        self.inherited: dict[Path, dict[str, Any]] = {}
        self.refreshing = False
        people = [(t.key, t.signer, t.video.recording, t.video.offset) for t in store.tracks()]
        names = [video.path.name for video in store.videos()]
        self.footage_digest = hashlib.sha256(repr((people, names)).encode()).hexdigest()

    def fail(self, error: SignlookupError) -> None:
        """Warn of an error, and add it to the report."""
        log.warning("skipping %s", error)
        self.report.skipped.append(error)

    def named(self, paths: Sequence[Path]) -> dict[Path, bool]:
        """Map each file at these paths to whether it was asked for by name."""
        known = {place for path in self.sources for place in (path, *path.parents)}
        files: dict[Path, bool] = {}
        for path in paths:
            if not (exists(path) or path in known) and self.given.given():
                # It may be an option's second value, without which annotations would be dropped.
                reason = "no such file; an option takes one value and may be repeated"
                raise BadFileError(path, reason)
        for path in paths:
            self.asked.add(path)
            if exists(path) and path.is_dir():
                files = dict.fromkeys(self._files_in(path), False) | files
            elif exists(path) or path not in known:
                files[path] = True
        return files

    def remembered(self) -> dict[Path, bool]:
        """Find the files that are new or changed, or whose footage changed, as `named` does."""
        if self.given.given():
            raise SignlookupError("name the files or folders that these options are for")
        if not self.sources:
            raise SignlookupError("nothing has been imported yet: name some files or folders")
        self.refreshing = True
        files = self.named([path for path, source in self.sources.items() if not source.forgotten])

        def is_due(source: SourceRecord | None) -> bool:
            if source is None or source.forgotten:
                return source is None
            return source.footage != self.footage_digest or has_changed(source)

        return {path: asked for path, asked in files.items() if is_due(self.sources.get(path))}

    def _files_in(self, folder: Path) -> list[Path]:
        """List a folder's annotation files, and its videos if their subtitles are wanted."""
        videos = not self.for_dictionary and self._options(folder).kind != "glosses"
        try:
            files = list(map(absolute, annotation_files(folder, videos=videos)))
        except BadFileError:
            files = []
        except OSError as error:
            self.fail(BadFileError(folder, error.strerror or str(error)))
            return []
        self.folders[folder] = set(files)
        return files

    def _options(self, path: Path) -> ImportOptions:
        """Complete the given options with those stored for the file, its old name or its folder."""
        known = self.sources.get(path)
        if not known and (known := self.previous.renamed_from(path)):
            new_folders = (p for p in path.parents if p not in known.path.parents)
            self.inherited |= dict.fromkeys(new_folders, known.options)
        known = known or next(filter(None, map(self.sources.get, path.parents)), None)
        remembered, given = ImportOptions(**known.options) if known else ImportOptions(), self.given
        if self.for_dictionary:
            given = replace(given, tiers=list(dict.fromkeys([*remembered.tiers, *given.tiers])))
        return given.over(remembered.given())

    def import_file(self, path: Path, asked: bool, *, last: bool = False) -> bool:
        """Import a file. Return False if it is deferred until some file has the given tiers."""
        known = self.sources.get(path)
        try:
            source, contents = self.deferred.pop(path) if last else self._read(path)
            self.unmatched = {p for p in self.unmatched if not named_tiers(contents.tiers, [p])}
            if self.unmatched and contents.tiers and not last:
                self.deferred[path] = source, contents
                return False
            options = ImportOptions(**source.options)
            self._check_tiers(path, options, contents)
            file_import = FileImport(self.previous, self.footage, source, options)
            self.report.files.append(file_import.run(contents))
        except BadFileError as error:
            self._skip(path, error, asked, known)
        except OSError as error:
            self._skip(path, BadFileError(path, error.strerror or str(error)), asked, known)
        return True

    def _skip(
        self, path: Path, error: BadFileError, asked: bool, known: SourceRecord | None
    ) -> None:
        """Report a file that cannot be imported: as a failure, as a warning, or not at all."""
        optional = not (asked or known) and (isinstance(error, WrongKindError) or is_video(path))
        if not (optional or (self.refreshing and known and known.hash and not has_changed(known))):
            self.fail(error)
        elif isinstance(error, NoSubtitlesError):
            self.passed_over.add(path)
        else:
            log.warning("skipping %s", error)

    def _check_tiers(self, path: Path, options: ImportOptions, contents: FileContents) -> None:
        """Refuse a file if a tier was mistyped, or if it has lost the tiers that were chosen."""
        missing = set(self.unmatched)
        for kind, name in (("glosses", "tiers"), ("text", "text_tiers")):
            chosen = () if getattr(self.given, name) else getattr(options, name)
            if lost := [tier for tier in chosen if not named_tiers(contents.tiers, [tier])]:
                sets = (s for s in self.previous.sets_of(self.sources.get(path)) if s.kind == kind)
                had = {a.tier or "" for s in sets for a in self.store.annotations.of_set(s)}
                missing.update(tier for tier in lost if named_tiers(had, [tier]))
        if missing and contents.tiers:
            reason = f"no tier {min(missing)!r}; the tiers are: {listed(contents.tiers)}"
            raise BadFileError(path, reason)

    def _read(self, path: Path) -> tuple[SourceRecord, FileContents]:
        """Read a file, and describe it by the size and time that it had just before."""
        if str(path).encode(errors="replace").decode() != str(path):
            raise BadFileError(tidy(str(path)), "its name is not UTF-8; rename it")
        options, known = self._options(path), self.sources.get(path)
        size, modified_ns = footage_files.size_and_mtime(path) if exists(path) else (0, 0)
        try:
            contents = read_contents(path, options)
        except NoSubtitlesError:
            if not known:
                raise
            contents = FileContents()
        video = self.footage.find(str(path)) if is_video(path) else None
        if video and footage_files.has_changed(video):
            raise BadFileError(path, "has changed since it was indexed; index it again first")
        cues = [] if contents.tiers or contents.glosses or known else contents.text
        if self.for_dictionary and 2 * sum(" " not in cue.gloss for cue in cues) > len(cues):
            options, contents = replace(options, kind="glosses"), FileContents(cues)
        digest = video.hash if video else "" if is_video(path) else footage_files.file_hash(path)
        source = SourceRecord(
            path, options.given(), size=size, modified_ns=modified_ns, hash=digest,
            footage=self.footage_digest, id=known.id if known else 0,
        )  # fmt: skip
        return source, contents

    def finish(self) -> None:
        """Drop the files that have been deleted, and remember the folders."""
        self._drop_deleted()
        given = [file.path for file in self.report.files] + list(self.report.deleted)
        used = {folder for path in given for folder in path.parents}
        for folder in [*self.folders, *(p for p, s in self.sources.items() if s.is_folder)]:
            known = self.sources.get(folder)
            if not self.refreshing and folder in used and not self._is_outside(folder):
                options = self.inherited.get(folder, {}) | self._options(folder).given()
                record = replace(known or SourceRecord(folder, is_folder=True), options=options)
                self.sources[folder] = replace(record, id=self.store.sources.save(record))
        for folder, files in () if self.refreshing else self.folders.items():
            if files <= self.passed_over and folder not in used:
                self.fail(BadFileError(folder, "holds no ELAN files, tables or subtitles"))
        has_languages = any(file.languages for file in self.report.files)
        if self.given.languages and not (self.report.skipped or has_languages):
            languages = ", ".join(self.given.languages)
            self.fail(BadFileError(min(self.asked), f"no video there has subtitles in {languages}"))

    def _is_outside(self, path: Path) -> bool:
        """Tell whether a path is neither named by the user nor in a folder that is."""
        return self.asked.isdisjoint((path, *path.parents))

    def _drop_deleted(self) -> None:
        """Drop the annotations of deleted files, unless their whole folder cannot be found."""
        indexed, unreached = {video.path for video in self.store.videos()}, set()
        for source in self.previous.gone.values():
            # A video that is missing is still searched, and so are its subtitles.
            if self._is_outside(source.path) or source.path in indexed:
                continue
            folders = (folder for folder in reversed(source.path.parents) if folder in self.sources)
            top = next(folders, source.path.parent)
            if not exists(top):
                unreached.add(top)
                continue
            stored = sum(
                map(len, map(self.store.annotations.of_set, self.previous.sets_of(source)))
            )
            self.store.sources.remove([source.id])
            if not source.forgotten:
                self.report.deleted[source.path] = stored
        for folder in sorted(unreached):
            advice = "what it gave stays until you import its new place"
            advice += ", or use `corpus.forget_annotations()`"
            self.fail(BadFileError(folder, f"cannot be found; {advice}"))
