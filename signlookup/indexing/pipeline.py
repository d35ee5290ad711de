"""This module runs videos through the workers: it tracks them in pieces, joins and encodes."""

import math
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from concurrent.futures import FIRST_COMPLETED, Future, ThreadPoolExecutor, wait
from contextlib import ExitStack, contextmanager, suppress
from functools import partial
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from signlookup import tracking
from signlookup.core import workers
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, Progress, silent
from signlookup.core.spans import FPS
from signlookup.core.threads import one_blas_thread
from signlookup.core.tracks import Track
from signlookup.core.workers import WorkerError, Workers
from signlookup.features.files import FileExtractor
from signlookup.features.plugin import PluginExtractor
from signlookup.formats.footage_files import file_hash, size_and_mtime
from signlookup.indexing import pieces, tasks
from signlookup.indexing.cluster import cluster_workers
from signlookup.indexing.pieces import Arrays
from signlookup.indexing.plan import Job
from signlookup.tracking.pose_files import is_pose_file
from signlookup_index.records import NewTrack, NewVideo, VideoFile, VideoRecord

TRACK_FRAMES = 40 * FPS
"""A piece is about this long however many workers there are, so that the hits are the same."""
ENCODE_FRAMES, ENCODE_MARGIN = 1440, 48
"""Pictures are encoded so many frames at a time, with a margin of context on each side."""
_SLOWEST_ENCODED_FRAME = 5.0
"""Each frame adds so many seconds to the time after which an encoder counts as hung."""
_ENCODING_SHARE = 0.8
"""Encoding takes this share of the progress bar, when the extractor reads the picture."""


def tracker_version(extractor: Extractor, video: Path) -> int:
    """Give the version of what would make a video's tracks now: the tracker, or its own file."""
    return extractor.version(video) if isinstance(extractor, FileExtractor) else tracking.VERSION


class Pipeline:
    """A pipeline tracks and encodes videos. Each has a thread, which waits for its pieces."""

    def __init__(
        self,
        index: Path,
        extractor: Extractor,
        choice: tasks.ExtractorChoice,
        trackers: Workers,
        encoders: Workers,
    ) -> None:
        self.index, self.extractor, self.choice = index, extractor, choice
        self.trackers, self.encoders = trackers, encoders
        self._lock, self._encoding = threading.Lock(), threading.Lock()
        self._done: dict[Path, float] = {}
        self._finished = self._total = self._resumed = 0.0

    def estimate_seconds(self, videos: Sequence[VideoRecord]) -> float:
        """Estimate how long it takes to redo these videos, by timing moments of the longest."""
        longest = max(videos, key=lambda video: video.duration)
        pace = 1.0
        with suppress(BadFileError, WorkerError):
            pace = self.trackers.call(
                tasks.time_tracking, longest.path, longest.duration / 2, longest.crop
            )
        if self.extractor.needs_video:
            pace /= 1 - _ENCODING_SHARE
        seconds = sum(video.duration for video in videos)
        cores = min(self.trackers.cores, max(len(videos), seconds * FPS / TRACK_FRAMES))
        return max(seconds * pace / cores, 1)

    def run(
        self, jobs: Sequence[Job], progress: OnProgress = silent
    ) -> Iterator[tuple[Job, NewVideo | BadFileError]]:
        """Yield each job with its video or its error, as soon as it is finished.

        A video's pieces are deleted when the next is asked for, by when the caller has stored it.
        """
        self._finished = self._total = self._resumed = 0.0
        submit = self.trackers.threads.submit
        durations = {job.path: submit(self._read_duration, job.path) for job in jobs}
        at_once = self.trackers.count + 2
        waiting = iter(jobs)
        running: dict[Future[tuple[NewVideo, Path]], Job] = {}
        threads = ThreadPoolExecutor(at_once)
        try:
            while True:
                for job in islice(waiting, at_once - len(running)):
                    running[threads.submit(self._process, job, durations[job.path])] = job
                with self._lock:
                    done = min(self._finished + sum(self._done.values()), self._total)
                progress(Progress("indexing", done, self._total, True, self._resumed))
                if not running:
                    return
                for future in wait(running, 0.25, FIRST_COMPLETED).done:
                    job = running.pop(future)
                    self._count_finished(job.path, durations.pop(job.path))
                    try:
                        video, folder = future.result()
                    except BadFileError as error:
                        yield job, error
                    except WorkerError as error:
                        yield job, BadFileError(job.path, str(error))
                    except (SignlookupError, OSError, ImportError):
                        # A full disk or a broken set-up would fail every other file too.
                        raise
                    except Exception as error:
                        yield job, BadFileError(job.path, str(workers.as_worker_error(error)))
                    else:
                        yield job, video
                        pieces.drop_pieces(folder)
        finally:
            if running:
                self.trackers.close()
                self.encoders.close()
            threads.shutdown(cancel_futures=True)

    def _read_duration(self, path: Path) -> float:
        if isinstance(self.extractor, FileExtractor):
            duration = self.extractor.duration(path)
        elif is_pose_file(path):  # It needs no decoder and no tracker, and so no worker.
            duration = tracking.duration(path)
        else:
            duration = self.trackers.call(tracking.duration, path)
        with self._lock:
            self._total += duration
        return duration

    def _process(self, job: Job, measured: Future[float]) -> tuple[NewVideo, Path]:
        """Track and encode one video, and give it with the folder of its pieces."""
        path, before, duration = job.path, size_and_mtime(job.path), measured.result()
        if is_pose_file(path) and self.extractor.needs_video:
            raise BadFileError(path, f"has no picture, which {self.extractor.spec.name} needs")
        version = tracker_version(self.extractor, path)
        folder = pieces.piece_folder(self.index, path, before, job.crop, version)
        tracks = self._track(job, duration, folder)
        made = []
        for track in tracks:
            features = self.encode(track, path, folder, duration / len(tracks))
            made.append(NewTrack(track.first_frame, track.box, track.points, features))
        file = VideoFile(path, file_hash(path), *before)
        if size_and_mtime(path) != before or tracker_version(self.extractor, path) != version:
            pieces.drop_pieces(folder)
            raise BadFileError(path, "changed while it was being indexed")
        return NewVideo(file, duration, made, job.crop, version), folder

    def _track(self, job: Job, duration: float, folder: Path) -> list[Track]:
        if isinstance(self.extractor, FileExtractor):
            return [Track.untracked(duration)]
        if is_pose_file(job.path):
            return tracking.track(job.path, crop=job.crop)
        frames = max(math.ceil(duration * FPS), 1)
        count = max(round(frames / TRACK_FRAMES), 1)
        edges = [frames * number // count for number in range(count + 1)]

        def track(start: int, end: int) -> Arrays:
            arguments = job.path, start, end, job.crop, tracking.VERSION
            return pieces.pack(self.trackers.call(tasks.track_piece, *arguments))

        work = {
            folder / f"track-{start}-{end}.npz": partial(track, start, end)
            for start, end in pairwise(edges)
        }
        share = 1 - _ENCODING_SHARE if self.extractor.needs_video else 1
        found = self._run_pieces(self.trackers, work, job.path, share * duration)
        return tracking.join([pieces.unpack(arrays) for arrays in found])

    def encode(self, track: Track, video: Path, folder: Path, seconds: float = 0.0) -> np.ndarray:
        """Compute a track's features, which counts as `seconds` of footage for the progress.

        Landmarks are quickly encoded here. Pictures go to the workers, in pieces kept in `folder`.
        """
        if not self.extractor.needs_video:
            # More threads would not finish sooner, and would take the trackers' cores.
            with self._encoding, one_blas_thread():
                return self.extractor.encode(track, video)

        def encode(start: int) -> Arrays:
            part = track.cut(start - ENCODE_MARGIN, start + ENCODE_FRAMES + ENCODE_MARGIN)
            if isinstance(self.extractor, PluginExtractor):  # No worker could load a user's object.
                with self._encoding:
                    features = self.extractor.encode(part, video)
            else:
                timeout = workers.TIMEOUT + _SLOWEST_ENCODED_FRAME * len(part.points)
                arguments = self.choice, part, video
                features = self.encoders.call(tasks.encode_piece, *arguments, timeout=timeout)
            return {"features": features[start - part.first_frame :][:ENCODE_FRAMES]}

        made_by = pieces.digest(self.choice.spec, track.first_frame, track.end_frame, track.box)
        work = {
            folder / f"features-{made_by}-{start}.npz": partial(encode, start)
            for start in range(track.first_frame, track.end_frame, ENCODE_FRAMES)
        }
        found = self._run_pieces(self.encoders, work, video, _ENCODING_SHARE * seconds)
        return np.concatenate([arrays["features"] for arrays in found])

    def _run_pieces(
        self, pool: Workers, work: Mapping[Path, Callable[[], Arrays]], video: Path, seconds: float
    ) -> list[Arrays]:
        """Make the pieces that are not yet at their paths, in parallel, and list all in order."""

        def do(path: Path) -> Arrays:
            arrays, resumed = pieces.cached(path if len(work) > 1 else None, work[path])
            with self._lock:
                self._done[video] = self._done.get(video, 0.0) + seconds / len(work)
                if resumed:
                    self._resumed += seconds / len(work)
            return arrays

        # When one piece fails, `map` cancels those that have not begun.
        return list(pool.threads.map(do, work))

    def _count_finished(self, path: Path, measured: Future[Any]) -> None:
        seconds = 0.0 if measured.exception() else measured.result()
        with self._lock:
            self._done.pop(path, None)
            self._finished += seconds


@contextmanager
def open_pipeline(
    index: Path,
    extractor: Extractor,
    weights: Path | None,
    device: str | None,
    *,
    count: int | None = None,
    ray: str | None = None,
) -> Iterator[Pipeline]:
    """Start a pipeline with `count` local workers, or on the Ray cluster at `ray`."""
    with ExitStack() as stack:
        if ray is None:
            # One encoder with every core or the GPU: a network per core would not fit in memory.
            pools = stack.enter_context(Workers(count)), stack.enter_context(Workers(1, {}))
        else:
            pools = stack.enter_context(cluster_workers(ray, device))
        choice = tasks.ExtractorChoice(extractor.spec, weights, device)
        yield Pipeline(index, extractor, choice, *pools)
