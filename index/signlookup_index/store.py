"""This module opens an index. Any number of readers, in any process, may run beside one writer."""

import weakref
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path

import numpy as np

from signlookup_index import folder
from signlookup_index.annotations import AnnotationTable
from signlookup_index.candidates import Retriever
from signlookup_index.database import check_catalog, check_unused, connect, migrate
from signlookup_index.errors import BusyIndexError, DamagedIndexError, StoreError
from signlookup_index.examples import ExampleTable
from signlookup_index.glosses import GlossTable
from signlookup_index.links import LinkTable
from signlookup_index.records import Candidate, Encoding, TrackRecord, VideoRecord
from signlookup_index.selection import Where, filter_tracks, match_videos
from signlookup_index.snapshot import Snapshot, read_snapshot
from signlookup_index.sources import SourceTable
from signlookup_index.verdicts import VerdictTable

LOCK_WAIT_SECONDS = 3.0


class Store:
    """A store is the index in a folder, with its catalog there or in the PostgreSQL `database`.

    With `create`, an absent or empty folder becomes a new index. Threads may share a store. Videos
    are changed through `writer.writing`, and all else through the tables that are its attributes.
    """

    def __init__(
        self, path: str | PathLike[str], database: str | None = None, *, create: bool = False
    ) -> None:
        self.path = Path(path).expanduser().resolve()
        self.engine = connect(self.path, database)
        weakref.finalize(self, self.engine.dispose)
        self._snapshot: Snapshot | None = None
        self._retriever: Retriever | None = None
        catalog = "sqlite" if database is None else "postgresql"
        if create and not folder.is_index(self.path):
            folder.check_vacant(self.path)
            if database is not None:
                check_unused(self.engine)
            self.path.mkdir(parents=True, exist_ok=True)
            with self.locked():
                if not folder.is_index(self.path):
                    folder.write_marker(self.path, catalog)
        marker = folder.read_marker(self.path)
        if marker.catalog != catalog:
            raise StoreError(
                f"{self.path} keeps its catalog in PostgreSQL: give its URL as `database=`"
                if database is None
                else f"{self.path} has its own catalog: drop `database=` or SIGNLOOKUP_DATABASE"
            )
        migrate(self.engine, self.path, marker)
        self.catalog = catalog
        self.examples = ExampleTable(self.engine)
        self.glosses = GlossTable(self.engine)
        self.sources = SourceTable(self.engine, self.path)
        self.annotations = AnnotationTable(self.engine, self.sources)
        self.links = LinkTable(self.engine)
        self.verdicts = VerdictTable(self.engine)

    def close(self) -> None:
        """Close the database connections, and let go of the windows that are held in memory."""
        self.engine.dispose()
        self._snapshot = self._retriever = None

    def snapshot(self) -> Snapshot:
        """Read the videos and tracks as of now. This is one small query if nothing has changed."""
        with self.engine.connect() as connection:
            self._snapshot = snapshot = read_snapshot(connection, self.path, self._snapshot)
        return snapshot

    @property
    def encoding(self) -> Encoding | None:
        """Give what made the features, or None until something is indexed."""
        return self.snapshot().encoding

    def videos(self) -> list[VideoRecord]:
        """List the videos in order of path."""
        return list(self.snapshot().videos)

    def footage_paths(self) -> list[Path]:
        """List the paths of the videos and of the dictionary's clips."""
        return [v.path for v in self.snapshot().videos] + [e.path for e in self.examples.all()]

    def tracks(self, within: str | None = None, where: Where | None = None) -> list[TrackRecord]:
        """List the tracks `within` a name, stem, path, folder or glob that meet all of `where`."""
        snapshot = self.snapshot()
        tracks = list(snapshot.tracks.values())
        if within is not None:
            videos = match_videos(snapshot.videos, str(within))
            tracks = [track for video in videos for track in snapshot.tracks_of[video.id]]
        return filter_tracks(tracks, where, snapshot.tracks.values()) if where else tracks

    def track(self, track_id: int) -> TrackRecord:
        """Look up a track in the last snapshot, with no query, since every candidate needs this."""
        return self._snapshot_with(track_id).tracks[track_id]

    def features(self, track_id: int, *, raw: bool = False) -> np.ndarray:
        """Map a track's (frames, dim) float16 features, read-only. Row 0 is its first frame."""
        snapshot = self._snapshot_with(track_id)
        assert snapshot.encoding
        encoding = snapshot.encoding.raw if raw else snapshot.encoding
        try:
            return folder.read_features(self.path, encoding, snapshot.tracks[track_id])
        except DamagedIndexError:
            if self.snapshot() is snapshot:
                raise
            return self.features(track_id, raw=raw)

    def raw_features(self, track_id: int) -> np.ndarray:
        """Map a track's features as the extractor made them, before any normaliser."""
        return self.features(track_id, raw=True)

    def landmarks(self, track_id: int) -> np.ndarray:
        """Map a track's (frames, 75, 3) float32 landmarks, read-only."""
        return folder.read_landmarks(self.path, self.track(track_id))

    def _snapshot_with(self, track_id: int) -> Snapshot:
        snapshot = self._snapshot
        if snapshot is None or track_id not in snapshot.tracks:
            snapshot = self.snapshot()
        if track_id not in snapshot.tracks:
            raise StoreError("a video has just been changed or removed from the index: try again")
        return snapshot

    def candidates(
        self,
        vectors: np.ndarray,
        k: int,
        track_ids: Iterable[int] | None = None,
        *,
        exact: bool = False,
    ) -> list[Candidate]:
        """Find up to k windows like any of the (N, dim) vectors, best first, spread over signers.

        `exact` compares with every window, however many there are.
        """
        track_ids = None if track_ids is None else list(track_ids)
        while True:
            retriever = self.retriever()
            try:
                return retriever.find(vectors, k, track_ids, exact)
            except DamagedIndexError:
                # A writer may have replaced the file since the snapshot was taken.
                if self.snapshot() is retriever.snapshot:
                    raise

    def retriever(self) -> Retriever:
        """Give the retriever for the videos as of now."""
        snapshot, retriever = self.snapshot(), self._retriever
        if retriever is None or retriever.snapshot is not snapshot:
            self._retriever = retriever = Retriever(self.path, snapshot)
        return retriever

    def check_catalog(self) -> None:
        """Raise `DamagedIndexError` unless all of the catalog can be read."""
        check_catalog(self.engine, self.path)

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Hold the lock of the one writer, or raise `BusyIndexError`."""
        from filelock import FileLock, Timeout

        # The system frees the lock when its holder dies. One thread may take it again and again.
        lock = FileLock(self.path / folder.LOCK, is_singleton=True)
        try:
            lock.acquire(timeout=LOCK_WAIT_SECONDS)
        except Timeout:
            raise BusyIndexError(
                f"another command is writing to {self.path}: try again when it has finished"
            ) from None
        try:
            yield
        finally:
            lock.release()
