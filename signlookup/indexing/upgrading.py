"""Which videos of an earlier tracker are worth redoing, and how long that will take."""

import logging
from collections.abc import Sequence
from contextlib import suppress

import numpy as np

from signlookup import tracking, workers
from signlookup.errors import BadFileError
from signlookup.formats.times import length
from signlookup.indexing import tasks
from signlookup.indexing.pipeline import ENCODING_SHARE, TRACK_FRAMES, Pipeline
from signlookup.indexing.plan import Job
from signlookup.progress import OnProgress, Progress
from signlookup.timeline import FPS
from signlookup.tracking.pose_files import is_pose_file
from signlookup.tracks import BODY, Track
from signlookup.workers import WorkerError
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import VideoRecord
from signlookup_index.writer import Writer

log = logging.getLogger(__name__)

_TIMED_VIDEOS = 3


class Upgrade:
    """Of `jobs` that each replace a video which differs in nothing but its tracker."""

    def __init__(self, writer: Writer, pipeline: Pipeline, jobs: Sequence[Job]) -> None:
        self._writer, self._pipeline, self._pace = writer, pipeline, 0.0
        self._videos = {job: job.replaces for job in jobs if job.replaces}

    def announce(self) -> None:
        if filmed := [job for job in self._videos if not is_pose_file(job.path)]:
            self._pace = self._timed(filmed)
            log.warning(
                "%s had an earlier tracker. Only those that gain from the new one are redone,"
                " which takes up to %s. Their tracks are searched until then, and you can stop"
                " at any time",
                *self._cost(filmed),
            )

    def worth_redoing(self, progress: OnProgress) -> list[Job]:
        """The others are marked as up to date, each as soon as it has been looked at."""
        redone, done = [], 0.0
        total = sum(video.duration for video in self._videos.values())
        gains = self._pipeline.trackers.threads.map(self._gains, self._videos)
        for job, video in self._videos.items():
            progress(Progress("checking earlier tracks", done, total, seconds=True))
            if next(gains):
                redone.append(job)
            else:
                self._writer.set_tracker(video.id, tracking.VERSION)
            done += video.duration
        if redone:
            log.warning("redoing %s will take about %s", *self._cost(redone))
        return redone

    def _gains(self, job: Job) -> bool:
        if is_pose_file(job.path):
            return False
        video = self._videos[job]
        try:
            return self._pipeline.trackers.call(
                tracking.would_gain, job.path, self._bodies(video), job.crop,
                timeout=workers.TIMEOUT + video.duration,
            )  # fmt: skip
        except (BadFileError, DamagedIndexError, WorkerError):
            return True  # Redoing it mends the index, or says what is wrong with the file.

    def _bodies(self, video: VideoRecord) -> list[Track]:
        store = self._writer.store
        tracks = (Track.stored(store, record) for record in store.snapshot().tracks_of[video.id])
        return [Track(np.array(track.points[:, BODY]), track.first_frame) for track in tracks]

    def _timed(self, jobs: Sequence[Job]) -> float:
        """Seconds of one core for a second of footage, at moments spread evenly over all of it."""
        ends = np.cumsum([self._videos[job].duration for job in jobs])
        moments = (np.arange(_TIMED_VIDEOS) + 0.5) / _TIMED_VIDEOS * ends[-1]

        def pace(moment: float) -> float:
            job = jobs[number := int(np.searchsorted(ends, moment))]
            with suppress(BadFileError, WorkerError):
                start = moment - ends[number] + self._videos[job].duration
                return self._pipeline.trackers.call(tasks.pace, job.path, start, job.crop)
            return 1.0

        tracked = float(np.mean(list(self._pipeline.trackers.threads.map(pace, moments))))
        return tracked / (1 - ENCODING_SHARE) if self._pipeline.extractor.needs_video else tracked

    def _cost(self, jobs: Sequence[Job]) -> tuple[str, str]:
        seconds = sum(self._videos[job].duration for job in jobs)
        cores = min(self._pipeline.trackers.cores, max(len(jobs), seconds * FPS / TRACK_FRAMES))
        videos = f"{len(jobs):,} video{'s' * (len(jobs) > 1)} ({length(seconds)})"
        return videos, length(max(seconds * self._pace / cores, 1))
