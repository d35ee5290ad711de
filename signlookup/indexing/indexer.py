"""This module runs `signlookup index`: it finds what is new, tracks it and stores it."""

import logging
from collections.abc import Callable, Generator, Iterable, Sequence
from contextlib import ExitStack, closing, suppress
from dataclasses import dataclass, field
from functools import cache, partial
from os import PathLike
from pathlib import Path

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, OnSkip
from signlookup.core.tracks import WHOLE_PICTURE, Box
from signlookup.features.files import FileExtractor
from signlookup.features.plugin import PluginExtractor
from signlookup.formats.footage_files import find_footage, identify
from signlookup.formats.subtitles import is_video, subtitle_languages
from signlookup.formats.times import format_duration
from signlookup.indexing import pieces
from signlookup.indexing.metadata import (
    VideoCells,
    describe,
    description_of,
    read_metadata,
    unique_recording_name,
)
from signlookup.indexing.normalise import update_normaliser
from signlookup.indexing.pipeline import Pipeline, open_pipeline, tracker_version
from signlookup.indexing.plan import Job, make_plan
from signlookup.indexing.track_mapping import carry_over, warn_of_renaming
from signlookup.indexing.track_stats import backfill_stats, often_lost, with_stats
from signlookup.tracking.pose_files import is_pose_file
from signlookup_index.errors import DamagedIndexError
from signlookup_index.folder import kept_weights, read_features, read_landmarks
from signlookup_index.records import Description, NewTrack, NewVideo, VideoRecord
from signlookup_index.selection import fold_filename
from signlookup_index.snapshot import Snapshot
from signlookup_index.store import Store
from signlookup_index.writer import Writer

log = logging.getLogger(__name__)


@dataclass
class IndexReport:
    """This reports what became of each file that was to be indexed.

    `empty` lists again those in which nobody was found. `hands_lost` has those in which a raised
    hand was often not found, with the share of the time. `seconds` is the footage that this run
    stored, and `total_videos` and `total_seconds` are what the index holds afterwards.
    """

    added: list[Path] = field(default_factory=list)
    changed: list[Path] = field(default_factory=list)
    moved: list[Path] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)
    skipped: list[BadFileError] = field(default_factory=list)
    seconds: float = 0.0
    hands_lost: dict[Path, float] = field(default_factory=dict)
    total_videos: int = 0
    total_seconds: float = 0.0


class Indexer:
    """An indexer finds the footage under some paths, and then adds it to an index.

    It is made before a `fresh` index is, so that a mistake in the arguments leaves none behind.
    `table` is a file of metadata. With `upgrade`, videos that an earlier tracker did are redone.
    """

    def __init__(
        self,
        paths: Iterable[str | PathLike[str]],
        table: Path | None = None,
        crop: Box | None = None,
        on_skip: OnSkip | None = None,
        *,
        fresh: bool,
        upgrade: bool = True,
    ) -> None:
        self._upgrade = upgrade
        self.report, self._on_skip, self._crop = IndexReport(), on_skip, _valid_crop(crop)
        self.files = find_footage(paths, self._skip)
        self._table = None if fresh else table
        self._cells = read_metadata(table, self.files) if table and fresh and self.files else {}

    def _skip(self, error: BadFileError) -> None:
        self.report.skipped.append(error)
        if self._on_skip:
            self._on_skip(error)
        else:
            log.warning("skipping %s", error)

    def add(
        self,
        writer: Writer,
        extractor: Extractor,
        device: str | None,
        workers: int | None,
        ray: str | None,
        progress: OnProgress,
        on_added: Callable[[], None],
    ) -> None:
        """Index the new and changed files, and apply the metadata table to all videos.

        `on_added` is called after each video is stored. What happened is then in `report`.
        """
        store, report, cells = writer.store, self.report, self._cells
        writer.save_paths()
        paths = self.files
        if isinstance(extractor, FileExtractor):
            if self._crop not in (None, WHOLE_PICTURE):
                raise SignlookupError("`crop=` cannot change features that are read from files")
            paths = extractor.with_own_files(paths, store.footage_paths(), self._skip)
        version_of = partial(tracker_version, extractor)
        plan = make_plan(paths, store.videos(), self._crop, self._skip, version_of)
        if isinstance(extractor, PluginExtractor) and (plan.jobs or plan.upgrades):
            extractor.required()
        report.unchanged, report.moved = plan.unchanged, plan.moved
        if plan.relocated:
            writer.relocate(plan.relocated, plan.displaced)
        snapshot = store.snapshot()
        if self._table:
            cells = read_metadata(self._table, {*self.files, *(v.path for v in snapshot.videos)})
        upgrades = plan.upgrades if self._upgrade else []
        # Rows for people who have no track yet wait until it is known whether they get one.
        waiting = [job for job in upgrades if _names_new_track(snapshot, job, cells.get(job.path))]
        _apply_metadata(writer, snapshot, cells, [*plan.jobs, *waiting])
        writer.refresh()
        recordings = _name_recordings(snapshot, plan.jobs, cells)

        def store_all(jobs: Sequence[Job]) -> None:
            with closing(_make_videos(store, jobs, pipeline, progress)) as videos:
                for job, video in videos:
                    if isinstance(video, BadFileError):
                        self._skip(video)
                        continue
                    recording = recordings.get(job.path, "")
                    self._store(writer, snapshot, job, video, cells.get(job.path), recording)
                    on_added()
                    update_normaliser(store)
                    writer.refresh_if_due()
            writer.refresh()

        with ExitStack() as stack:
            weights = kept_weights(store.path, snapshot.encoding)
            opening = open_pipeline(store.path, extractor, weights, device, count=workers, ray=ray)
            pipeline = cache(lambda: stack.enter_context(opening))
            old = [job.replaces for job in upgrades if job.replaces and not is_pose_file(job.path)]
            if old:
                log.warning(
                    "videos that an earlier tracker did: %d (%s). Redoing them takes about %s,"
                    " after any new ones. Their old tracks are searched until then, and you can"
                    " stop at any time",
                    len(old), format_duration(sum(video.duration for video in old)),
                    format_duration(pipeline().estimate_seconds(old)),
                )  # fmt: skip
            # What is not searchable at all comes first.
            store_all(plan.jobs)
            if upgrades:
                store_all(upgrades)
                changed = set(report.changed)
                report.unchanged = [path for path in report.unchanged if path not in changed]
        update_normaliser(store, if_changed=True)
        pieces.drop_abandoned_pieces(store.path)
        asked = set(self.files)
        backfill_stats(writer, [t for t in store.tracks() if t.video.path in asked], progress)
        _store_subtitle_languages(writer, [v for v in store.videos() if v.path in asked])
        self._report_problems(store.snapshot(), asked)
        if subtitled := [video for video in unimported_subtitles(store) if video.path in asked]:
            more = f" and {len(subtitled) - 1} more" if subtitled[1:] else ""
            advice = "to use them, give the videos to `corpus.import_annotations()`"
            first = subtitled[0].path
            log.warning("subtitles inside %s%s are not imported: %s", first, more, advice)

    def _store(
        self,
        writer: Writer,
        before: Snapshot,
        job: Job,
        video: NewVideo,
        entry: VideoCells | None,
        recording: str,
    ) -> None:
        if old := job.replaces:
            listed = entry.tracks if entry else ()
            video, known = carry_over(writer.store, old, before.tracks_of[old.id], video, listed)
        else:
            video, known = with_stats(video), Description(recording)
        description = describe(job.path, known, entry, video.numbers, video.mappings)
        warn_of_renaming(job.path, known, description)
        writer.add(video, description, old.id if old else None)
        (self.report.changed if old else self.report.added).append(job.path)
        self.report.seconds += video.duration

    def _report_problems(self, snapshot: Snapshot, asked: set[Path]) -> None:
        """Warn of the videos in which nobody signs, or whose hands were often lost."""
        for video in (video for video in snapshot.videos if video.path in asked):
            tracks = snapshot.tracks_of[video.id]
            if not any(track.windows for track in tracks):
                self.report.empty.append(video.path)
                found = "nobody signs in" if tracks else "nobody was found in"
                log.warning("%s %s", found, video.path)
            if worst := often_lost(tracks):
                self.report.hands_lost[video.path] = share = worst.hands_lost or 0.0
                whose = f" of track {worst.number}" if len(tracks) > 1 else ""
                log.warning(
                    "%s: the hands%s were lost %.0f%% of the time, so signs will be missed;"
                    " index a sharper, brighter or larger copy if you have one",
                    video.path, whose, 100 * share,
                )  # fmt: skip
        self.report.added.sort()
        self.report.changed.sort()


def _store_subtitle_languages(writer: Writer, videos: Iterable[VideoRecord]) -> None:
    """Store the subtitle languages of the videos that have not been checked for subtitles."""
    found = {}
    for video in (video for video in videos if video.subtitles is None):
        with suppress(BadFileError):
            found[video.id] = subtitle_languages(video.path) if is_video(video.path) else []
    if found:
        writer.set_subtitles(found)


def unimported_subtitles(store: Store) -> list[VideoRecord]:
    """List the videos that have text subtitles of which none is imported."""
    snapshot, sources = store.snapshot(), store.sources.all()
    imported = {
        track.video.id
        for annotation_set in store.annotations.sets()
        if (track := snapshot.by_key.get(annotation_set.track_key or ""))
        and is_video((source := sources[annotation_set.source_id]).path)
        and source.hash in ("", track.video.hash)
    }
    return [video for video in snapshot.videos if video.subtitles and video.id not in imported]


def _valid_crop(crop: Box | None) -> Box | None:
    if crop is None:
        return None
    left, top, right, bottom = map(float, crop)
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise SignlookupError(
            "a crop is left, top, right and bottom as fractions of the picture: "
            "0.5,0,1,1 is the right half"
        )
    return left, top, right, bottom


def _apply_metadata(
    writer: Writer, snapshot: Snapshot, entries: dict[Path, VideoCells], jobs: Sequence[Job]
) -> None:
    """Store what the metadata table changes about the videos that no job replaces."""
    redone = {job.path for job in jobs}
    changes = {}
    for video in snapshot.videos:
        if video.path in entries and video.path not in redone:
            tracks = snapshot.tracks_of[video.id]
            known = description_of(video, tracks)
            numbers = [track.number for track in tracks]
            new = describe(video.path, known, entries[video.path], numbers, video.mappings)
            if new != known:
                changes[video.id] = new
    if changes:
        writer.describe(changes)


def _names_new_track(snapshot: Snapshot, job: Job, entry: VideoCells | None) -> bool:
    """Tell whether the table has a row for a track number that a job's video does not have yet."""
    tracks = snapshot.tracks_of[job.replaces.id] if job.replaces else []
    return entry is not None and not {track.number for track in tracks}.issuperset(entry.tracks)


def _name_recordings(
    snapshot: Snapshot, jobs: Sequence[Job], entries: dict[Path, VideoCells]
) -> dict[Path, str]:
    """Name the recording of each new video in advance, since videos finish in any order."""
    named = {entry.video.get("recording", "") for entry in entries.values()}
    taken = {fold_filename(name) for name in named | {video.recording for video in snapshot.videos}}
    given = {j.path: entries.get(j.path, VideoCells()).video for j in jobs if not j.replaces}
    return {
        path: row.get("recording") or unique_recording_name(path, taken)
        for path, row in given.items()
    }


def _make_videos(
    store: Store,
    jobs: Sequence[Job],
    pipeline: Callable[[], Pipeline],
    progress: OnProgress,
) -> Generator[tuple[Job, NewVideo | BadFileError], None, None]:
    """Yield each job's video or error, copied from an indexed duplicate or else tracked."""
    snapshot = store.snapshot()
    tracked = []
    for job in jobs:
        try:
            copy = _copy_duplicate(store, snapshot, job)
        except (DamagedIndexError, BadFileError):
            copy = None
        if copy:
            yield job, copy
        else:
            tracked.append(job)
    if tracked:
        yield from pipeline().run(tracked, progress)


def _copy_duplicate(store: Store, snapshot: Snapshot, job: Job) -> NewVideo | None:
    """Make a video from the stored tracks of a file with the same bytes, if there is one."""
    original = job.duplicate
    if original is None or original.id not in snapshot.tracks_of or snapshot.encoding is None:
        return None
    tracks = [
        NewTrack(
            track.first_frame,
            track.box,
            read_landmarks(store.path, track),
            read_features(store.path, snapshot.encoding.raw, track),
            track.number,
        )
        for track in snapshot.tracks_of[original.id]
    ]
    file = identify(job.path)
    if file.hash != original.hash:
        return None
    return NewVideo(file, original.duration, tracks, job.crop, original.tracker, original.mappings)
