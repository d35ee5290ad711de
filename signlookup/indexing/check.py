"""Finding damage in an index, and rebuilding whatever can be."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import numpy as np

from signlookup.core.errors import BadFileError
from signlookup.core.progress import OnProgress, Progress
from signlookup.formats.footage_files import has_changed
from signlookup.indexing.pipeline import Pipeline, open_pipeline
from signlookup.indexing.plan import Job
from signlookup.indexing.reencode import adopt, encode_stored, is_intact, kept_weights, load
from signlookup.indexing.track_mapping import carried_over
from signlookup_index.catalog import Snapshot
from signlookup_index.errors import DamagedIndexError
from signlookup_index.files import checksum
from signlookup_index.folder import read_features, read_landmarks
from signlookup_index.records import TrackRecord, VideoRecord
from signlookup_index.segments import read_contents
from signlookup_index.writer import Writer


@dataclass
class CheckReport:
    """`absent` and `changed` videos are no damage: they are still searched as they were indexed."""

    repaired: list[str] = field(default_factory=list)
    unrepaired: list[str] = field(default_factory=list)
    absent: list[Path] = field(default_factory=list)
    changed: list[Path] = field(default_factory=list)
    unplaced: list[dict[str, Any]] = field(default_factory=list)


def check(writer: Writer, device: str | None, progress: OnProgress) -> CheckReport:
    """Read every file of the index against its checksum."""
    store, findings = writer.store, CheckReport()
    store.check_catalog()
    snapshot = store.snapshot()
    untracked, unencoded = _inspect(store.path, snapshot, findings, progress)
    weights = kept_weights(store.path, snapshot.encoding)
    if weights and not is_intact(weights):
        findings.unrepaired.append(f"{weights} is damaged: index with it as `weights=` again")
    elif untracked or unencoded:
        extractor = load(snapshot.encoding, None, weights, None, device)
        with open_pipeline(store.path, extractor, weights, device) as pipeline:
            _rebuild(writer, pipeline, untracked, unencoded, findings, progress)
        if not findings.unrepaired:
            adopt(store, extractor, weights, device, progress)
    if not all(read_contents(store.path, part, verify=True) for part in snapshot.segments):
        findings.repaired.append("the search index")
    try:
        writer.refresh(verify=True)
    except DamagedIndexError:
        findings.unrepaired.append("the search index cannot be built until the rest is repaired")
    return findings


def _inspect(
    folder: Path, snapshot: Snapshot, findings: CheckReport, progress: OnProgress
) -> tuple[list[VideoRecord], list[TrackRecord]]:
    """The videos with damaged landmarks, and the other tracks with damaged features."""
    untracked, unencoded = [], []
    done, total = 0.0, sum(video.duration for video in snapshot.videos)
    for video in snapshot.videos:
        if not video.path.is_file():
            findings.absent.append(video.path)
        elif has_changed(video):
            findings.changed.append(video.path)
        tracks, encoding = snapshot.tracks_of[video.id], snapshot.encoding
        if all(_sound(t.landmarks_crc, read_landmarks, folder, t) for t in tracks):
            unencoded += [
                t for t in tracks if not _sound(t.features_crc, read_features, folder, encoding, t)
            ]
        else:
            untracked.append(video)
        done += video.duration
        progress(Progress("checking", done, total, seconds=True))
    return untracked, unencoded


def _sound(crc: int, read: Callable[..., np.ndarray], *arguments: object) -> bool:
    try:
        return checksum(read(*arguments)) == crc
    except DamagedIndexError:
        return False


def _rebuild(
    writer: Writer,
    pipeline: Pipeline,
    untracked: list[VideoRecord],
    unencoded: list[TrackRecord],
    findings: CheckReport,
    progress: OnProgress,
) -> None:
    snapshot, away = writer.store.snapshot(), set(findings.absent)
    jobs = [Job(video.path, video.crop, video) for video in untracked if video.path not in away]
    for video in untracked:
        if video.path in away:
            findings.unrepaired.append(
                f"the landmarks of {video.path}, which is not there to be tracked again: "
                "put it back, or `signlookup remove` it"
            )
    # After an upgrade, features in the new weights cannot join the old. The landmarks are what
    # matters then, since all of them are encoded anew next.
    assert snapshot.encoding
    current = snapshot.encoding.weights_hash == pipeline.extractor.spec.weights_hash
    for track in unencoded:
        try:
            if current:
                writer.replace_features(track, encode_stored(pipeline, track))
            findings.repaired.append(f"the features of {track.video.path}")
        except BadFileError as error:
            findings.unrepaired.append(f"the features of {error}")
    for job, made in pipeline.run(jobs, progress):
        assert job.replaces
        if isinstance(made, BadFileError):
            findings.unrepaired.append(f"the landmarks of {made}")
            continue
        if not current:
            dim = snapshot.encoding.dim
            blank = [replace(t, features=np.zeros((len(t.landmarks), dim))) for t in made.tracks]
            made = replace(made, tracks=blank)
        old = job.replaces
        writer.add(*carried_over(writer.store, old, snapshot.tracks_of[old.id], made), old.id)
        findings.repaired.append(f"the landmarks of {job.path}")
