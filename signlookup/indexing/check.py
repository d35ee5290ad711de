"""This module finds damage in an index, and rebuilds whatever can be rebuilt."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, Progress
from signlookup.formats.footage_files import has_changed
from signlookup.indexing.normalise import update_normaliser
from signlookup.indexing.pipeline import Pipeline, open_pipeline
from signlookup.indexing.plan import Job
from signlookup.indexing.reencode import (
    encode_stored,
    is_intact,
    set_extractor,
)
from signlookup.indexing.track_mapping import carry_over
from signlookup_index.errors import DamagedIndexError
from signlookup_index.files import checksum
from signlookup_index.folder import kept_weights, read_features, read_landmarks, read_normaliser
from signlookup_index.records import Encoding, TrackRecord, VideoRecord
from signlookup_index.segments import read_contents
from signlookup_index.snapshot import Snapshot
from signlookup_index.writer import Writer


@dataclass
class CheckReport:
    """This reports what `check` repaired, what it could not, and which work is unplaced.

    `absent` and `changed` videos are no damage: they are still searched as they were indexed.
    """

    repaired: list[str] = field(default_factory=list)
    unrepaired: list[str] = field(default_factory=list)
    absent: list[Path] = field(default_factory=list)
    changed: list[Path] = field(default_factory=list)
    unplaced: list[dict[str, Any]] = field(default_factory=list)


def check(
    writer: Writer, load: Callable[[], Extractor], device: str | None, progress: OnProgress
) -> CheckReport:
    """Verify every file of the index against its checksum, and repair what can be repaired.

    `load` gives the index's raw extractor.
    """
    store, report = writer.store, CheckReport()
    store.check_catalog()
    _check_normaliser(writer, report)
    snapshot = store.snapshot()
    bad_landmarks, bad_features = _inspect(store.path, snapshot, report, progress)
    weights = kept_weights(store.path, snapshot.encoding)
    if weights and not is_intact(weights):
        report.unrepaired.append(f"{weights} is damaged: index with it as `weights=` again")
    elif bad_landmarks or bad_features:
        extractor = load()
        with open_pipeline(store.path, extractor, weights, device) as pipeline:
            _rebuild(writer, pipeline, bad_landmarks, bad_features, report, progress)
        if not report.unrepaired:
            set_extractor(store, extractor, weights, device, progress)
    if not report.unrepaired:
        update_normaliser(store)
    if not all(read_contents(store.path, part, verify=True) for part in store.snapshot().segments):
        report.repaired.append("the search index")
    try:
        writer.refresh(verify=True)
    except DamagedIndexError:
        report.unrepaired.append("the search index cannot be built until the rest is repaired")
    return report


def _check_normaliser(writer: Writer, report: CheckReport) -> None:
    """Drop a damaged normaliser, so that it is fitted again once the raw features are checked."""
    if encoding := writer.store.encoding:
        try:
            read_normaliser(writer.path, encoding)
        except DamagedIndexError:
            writer.set_normaliser(None, "")
            report.repaired.append("the whitening")


def _inspect(
    folder: Path, snapshot: Snapshot, report: CheckReport, progress: OnProgress
) -> tuple[list[VideoRecord], list[TrackRecord]]:
    """Find the videos with damaged landmarks, and the other tracks with damaged features."""
    bad_landmarks, bad_features = [], []
    done, total = 0.0, sum(video.duration for video in snapshot.videos)
    for video in snapshot.videos:
        if not video.path.is_file():
            report.absent.append(video.path)
        elif has_changed(video):
            report.changed.append(video.path)
        tracks = snapshot.tracks_of[video.id]
        stored = tracks if video.tracked else []
        if all(_has_checksum(t.landmarks_crc, read_landmarks, folder, t) for t in stored):
            for t in tracks:
                intact = _has_checksum(t.features_crc, read_features, folder, snapshot.encoding, t)
                if not (intact and _has_raw_features(folder, snapshot.encoding, t)):
                    bad_features.append(t)
        else:
            bad_landmarks.append(video)
        done += video.duration
        progress(Progress("checking", done, total, seconds=True))
    return bad_landmarks, bad_features


def _has_checksum(crc: int, read: Callable[..., np.ndarray], *arguments: object) -> bool:
    try:
        return checksum(read(*arguments)) == crc
    except DamagedIndexError:
        return False


def _has_raw_features(folder: Path, encoding: Encoding | None, track: TrackRecord) -> bool:
    """Tell whether a track's raw features, which have no checksum, still give its features."""
    if not (encoding and (normaliser := read_normaliser(folder, encoding))):
        return True
    try:
        with np.errstate(all="ignore"):
            again = normaliser.normalise(read_features(folder, encoding.raw, track))
        # Another processor may round otherwise, and then the checksum differs.
        return checksum(again) == track.features_crc or np.allclose(
            again, read_features(folder, encoding, track), rtol=0, atol=2e-3
        )
    except DamagedIndexError:
        return False


def _rebuild(
    writer: Writer,
    pipeline: Pipeline,
    bad_landmarks: list[VideoRecord],
    bad_features: list[TrackRecord],
    report: CheckReport,
    progress: OnProgress,
) -> None:
    """Encode the damaged features again, and track the videos with damaged landmarks again."""
    snapshot, absent, jobs = writer.store.snapshot(), set(report.absent), []
    for video in bad_landmarks:
        if video.path in absent:
            report.unrepaired.append(
                f"the landmarks of {video.path}, which is not there to be tracked again: "
                "put it back, or use `corpus.remove()`"
            )
        else:
            jobs.append(Job(video.path, video.crop, video))
    # After an upgrade, features in the new weights cannot join the old. The landmarks are what
    # matters then, since all of them are encoded anew next.
    assert snapshot.encoding
    current = snapshot.encoding.weights_hash == pipeline.extractor.spec.weights_hash
    for track in bad_features:
        try:
            if snapshot.encoding.normaliser and _has_raw_features(
                writer.path, snapshot.encoding, track
            ):
                writer.replace_features(track, np.array(writer.store.raw_features(track.id)))
            elif current:
                writer.replace_features(track, encode_stored(pipeline, track))
            report.repaired.append(f"the features of {track.video.path}")
        except BadFileError as error:
            report.unrepaired.append(f"the features of {error}")
    for job, new in pipeline.run(jobs, progress):
        assert job.replaces
        if isinstance(new, BadFileError):
            report.unrepaired.append(f"the landmarks of {new}")
            continue
        if not current:
            dim = snapshot.encoding.raw.dim
            blank = [replace(t, features=np.zeros((len(t.landmarks), dim))) for t in new.tracks]
            new = replace(new, tracks=blank)
        old = job.replaces
        writer.add(*carry_over(writer.store, old, snapshot.tracks_of[old.id], new), old.id)
        report.repaired.append(f"the landmarks of {job.path}")
