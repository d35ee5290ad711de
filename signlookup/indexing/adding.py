"""One run of `signlookup index`."""

import logging
from collections.abc import Generator, Iterable, Sequence
from contextlib import closing
from os import PathLike
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.errors import BadFileError, SignlookupError
from signlookup.indexing import pieces
from signlookup.indexing.files import find_footage, identify
from signlookup.indexing.metadata import (
    Entry,
    describe,
    description_of,
    own_recording,
    read_metadata,
)
from signlookup.indexing.pipeline import open_pipeline
from signlookup.indexing.plan import Job, Plan, make_plan
from signlookup.indexing.report import OnProgress, OnSkip, Report
from signlookup.tracks import Box
from signlookup_index.catalog import Snapshot
from signlookup_index.errors import DamagedIndexError
from signlookup_index.folder import read_features, read_landmarks
from signlookup_index.matching import fold
from signlookup_index.records import Description, NewTrack, NewVideo
from signlookup_index.store import Store

if TYPE_CHECKING:
    from signlookup.corpus import Corpus

log = logging.getLogger(__name__)


def add(
    corpus: "Corpus",
    paths: Iterable[str | PathLike[str]],
    *,
    metadata: Path | None,
    crop: Box | None,
    workers: int | None,
    ray: str | None,
    progress: OnProgress | None,
    on_skip: OnSkip | None,
) -> Report:
    report = Report()

    def skip(error: BadFileError) -> None:
        report.skipped.append(error)
        on_skip(error) if on_skip else log.warning("skipping %s", error)

    crop = _checked(crop)
    files = find_footage(paths, skip)
    if not corpus.exists and report.skipped and not files:
        return report
    fresh = not corpus.exists
    # Read before a new index is made, so that a mistake in the table leaves none behind.
    entries = read_metadata(metadata, files) if metadata and fresh else {}
    store = corpus.create(progress)

    with store.writing() as writer:
        before = store.snapshot()
        plan = make_plan(files, before.videos, crop, skip)
        report.unchanged, report.moved = plan.unchanged, plan.moved
        if plan.relocated:
            writer.relocate(plan.relocated, plan.displaced)
        now = store.snapshot()
        if metadata and not fresh:
            entries = read_metadata(metadata, {*files, *(video.path for video in now.videos)})
        if changes := _redescribed(now, plan, entries):
            writer.describe(changes)
        writer.refresh()

        known = _descriptions(now, plan.jobs, entries)
        with closing(_videos(corpus, plan.jobs, workers, ray, progress)) as videos:
            for job, video in videos:
                if isinstance(video, BadFileError):
                    skip(video)
                    continue
                entry, people = entries.get(job.path), len(video.tracks)
                description = describe(job.path, known[job.path], entry, people)
                writer.add(video, description, job.replaces.id if job.replaces else None)
                writer.refresh_if_due()
                (report.changed if job.replaces else report.added).append(job.path)
                report.seconds += video.duration
        writer.refresh()
        pieces.drop_abandoned(store.path)

    now, asked = store.snapshot(), set(files)
    for record in now.videos:
        if record.path in asked and not any(track.windows for track in now.tracks_of[record.id]):
            report.empty.append(record.path)
            found = "nobody signs in" if now.tracks_of[record.id] else "nobody was found in"
            log.warning("%s %s", found, record.path)
    report.added.sort()
    report.changed.sort()
    return report


def _checked(crop: Box | None) -> Box | None:
    if crop is None:
        return None
    left, top, right, bottom = map(float, crop)
    if not (0 <= left < right <= 1 and 0 <= top < bottom <= 1):
        raise SignlookupError(
            "a crop is left, top, right and bottom as fractions of the picture: "
            "0.5,0,1,1 is the right half"
        )
    return left, top, right, bottom


def _redescribed(now: Snapshot, plan: Plan, entries: dict[Path, Entry]) -> dict[int, Description]:
    """What the table changes about the videos that stay as they are."""
    redone = {job.path for job in plan.jobs}
    changes = {}
    for video in now.videos:
        if video.path in entries and video.path not in redone:
            tracks = now.tracks_of[video.id]
            known = description_of(video, tracks)
            new = describe(video.path, known, entries[video.path], len(tracks))
            if new != known:
                changes[video.id] = new
    return changes


def _descriptions(
    now: Snapshot, jobs: Sequence[Job], entries: dict[Path, Entry]
) -> dict[Path, Description]:
    """Where each video starts from. Settled in advance, since videos finish in any order."""
    named = {entry.video.get("recording", "") for entry in entries.values()}
    taken = {fold(name) for name in named | {video.recording for video in now.videos}}
    known = {}
    for job in jobs:
        if old := job.replaces:
            # With another crop, track 1 may be somebody else.
            same_people = now.tracks_of[old.id] if job.crop == old.crop else []
            known[job.path] = description_of(old, same_people)
        else:
            given = entries.get(job.path, Entry()).video.get("recording")
            known[job.path] = Description(given or own_recording(job.path, taken))
    return known


def _videos(
    corpus: "Corpus",
    jobs: Sequence[Job],
    workers: int | None,
    ray: str | None,
    progress: OnProgress | None,
) -> Generator[tuple[Job, NewVideo | BadFileError], None, None]:
    store, snapshot = corpus.store, corpus.store.snapshot()
    tracked = []
    for job in jobs:
        try:
            copy = _copy(store, snapshot, job)
        except (DamagedIndexError, BadFileError):
            copy = None
        if copy:
            yield job, copy
        else:
            tracked.append(job)
    if tracked:
        extractor = corpus.extractor
        with open_pipeline(
            store.path, extractor, corpus.recipe, count=workers, ray=ray
        ) as pipeline:
            yield from pipeline.run(tracked, progress)


def _copy(store: Store, snapshot: Snapshot, job: Job) -> NewVideo | None:
    twin = job.twin
    if twin is None or twin.id not in snapshot.tracks_of or snapshot.encoding is None:
        return None
    tracks = [
        NewTrack(
            track.first_frame,
            track.box,
            read_landmarks(store.path, track),
            read_features(store.path, snapshot.encoding, track),
        )
        for track in snapshot.tracks_of[twin.id]
    ]
    file = identify(job.path)
    return (
        NewVideo(file, twin.duration, tracks, job.crop, twin.tracker)
        if file.hash == twin.hash
        else None
    )
