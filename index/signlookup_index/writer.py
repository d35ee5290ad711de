"""This module changes an index. Files are written first, and one transaction then adds them."""

import re
import shutil
import uuid
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

import numpy as np
from sqlalchemy import Connection, delete, select, update

from signlookup_index import folder, segments
from signlookup_index.errors import DamagedIndexError
from signlookup_index.files import atomic_write, checksum, discard, save_array
from signlookup_index.ivf import count_windows
from signlookup_index.records import (
    Description,
    Encoding,
    NewVideo,
    Person,
    Tracklet,
    TrackRecord,
    VideoFile,
)
from signlookup_index.schema import (
    RecordingRow,
    StateRow,
    TrackRow,
    VideoRow,
    changing,
    delete_rows,
    insert_row,
    update_row,
)
from signlookup_index.store import Store
from signlookup_index.whitening import Normaliser

_OUR_FILE_NAME = re.compile(r"[0-9a-f]{32}")


@contextmanager
def writing(store: Store) -> Iterator["Writer"]:
    """Become the only writer of an index, or raise `BusyIndexError`."""
    with store.locked():
        yield Writer(store)


class Writer:
    """A writer adds, changes and removes videos. Get one from `writing`, which holds the lock."""

    def __init__(self, store: Store) -> None:
        self.store, self.path, self._engine = store, store.path, store.engine
        self._added_windows = 0

    def add(self, video: NewVideo, description: Description, replaces: int | None = None) -> None:
        """Add a whole video, in place of the one with the id `replaces`."""
        with self._engine.connect() as connection:
            encoding = Encoding(**connection.execute(select(StateRow.encoding)).scalar_one() or {})
        tracks = []
        for number, track in zip(video.numbers, video.tracks, strict=True):
            key, frames = uuid.uuid4().hex, len(track.landmarks)
            if track.landmarks.shape[1:] != folder.LANDMARK_SHAPE or not frames:
                raise ValueError(f"landmarks of shape {track.landmarks.shape}")
            path, crc = folder.landmarks_path(self.path, key), 0
            if video.tracker >= 0:
                crc = save_array(path, track.landmarks, folder.LANDMARK_TYPE)
            tracks.append(
                {
                    "number": number,
                    "first_frame": int(track.first_frame),
                    "frames": frames,
                    "box": [float(edge) for edge in track.box],
                    "fields": {},
                    "tracklets": track.tracklets,
                    "hands_lost": track.hands_lost,
                    "key": key,
                    "landmarks_crc": crc,
                    **self._save_raw_features(encoding, key, frames, track.features),
                }
            )
        with changing(self._engine) as connection:
            former = connection.scalar(select(VideoRow.former_paths).filter_by(id=replaces))
            if replaces is not None:
                delete_rows(connection, VideoRow, [replaces])
            values = {
                **self._file_columns(video.file),
                **_description_columns(connection, description),
                "duration": float(video.duration),
                "crop": video.crop,
                "tracker": video.tracker,
                "mappings": video.mappings,
                "former_paths": former or [],
            }
            video_id = insert_row(connection, VideoRow, values)
            for columns in tracks:
                person = _person_columns(description, columns["number"])
                insert_row(connection, TrackRow, columns | person | {"video_id": video_id})
        self._added_windows += sum(columns["windows"] for columns in tracks)

    def _save_raw_features(
        self, encoding: Encoding, key: str, frames: int, raw: np.ndarray
    ) -> dict[str, Any]:
        """Save an extractor's features and, if there is a normaliser, those that are searched."""
        columns = self._save_features(encoding.raw, key, frames, raw)
        if normaliser := folder.read_normaliser(self.path, encoding):
            features = normaliser.normalise(raw.astype(folder.FEATURE_TYPE, copy=False))
            return self._save_features(encoding, key, frames, features)
        return columns

    def _save_features(
        self, encoding: Encoding, key: str, frames: int, features: np.ndarray
    ) -> dict[str, Any]:
        if features.shape != (frames, encoding.dim):
            raise ValueError(f"features of shape {features.shape}, not {(frames, encoding.dim)}")
        features = np.ascontiguousarray(features, folder.FEATURE_TYPE)
        path = folder.features_path(self.path, encoding, key)
        crc = save_array(path, features, folder.FEATURE_TYPE)
        return {"features_crc": crc, "windows": count_windows(features)}

    def _file_columns(self, file: VideoFile) -> dict[str, Any]:
        return asdict(file) | folder.path_columns(self.path, file.path)

    def save_paths(self) -> None:
        """Store where the videos and sources have been found, if the index was moved or copied."""
        self.store.sources.save_paths()
        with self._engine.connect() as connection:
            rows = connection.execute(select(VideoRow.id, VideoRow.path))
            recorded = {row.id: Path(row.path) for row in rows}
        if moved := [video for video in self.store.videos() if video.path != recorded[video.id]]:
            with changing(self._engine) as connection:
                for video in moved:
                    columns = folder.path_columns(self.path, video.path)
                    update_row(connection, VideoRow, video.id, columns)

    def relocate(self, files: Mapping[int, VideoFile], displaced: Iterable[int] = ()) -> None:
        """Point videos, by id, at where their files are now, and drop those they overwrote."""
        videos = {video.id: video for video in self.store.videos()}
        with changing(self._engine) as connection:
            delete_rows(connection, VideoRow, displaced)
            for video_id, file in files.items():
                paths = *videos[video_id].former_paths, videos[video_id].path
                former = [path.as_posix() for path in paths if path.name != file.path.name]
                columns = self._file_columns(file) | {"former_paths": former}
                update_row(connection, VideoRow, video_id, columns)

    def describe(self, descriptions: Mapping[int, Description]) -> None:
        """Replace the descriptions of videos, by id."""
        with changing(self._engine) as connection:
            for video_id, description in descriptions.items():
                columns = _description_columns(connection, description)
                update_row(connection, VideoRow, video_id, columns)
                tracks = select(TrackRow.id, TrackRow.number).filter_by(video_id=video_id)
                for track_id, number in connection.execute(tracks).all():
                    update_row(connection, TrackRow, track_id, _person_columns(description, number))

    def set_measures(self, measures: Mapping[int, tuple[tuple[Tracklet, ...], float]]) -> None:
        """Store the tracklets and the share of lost hands of tracks, by id."""
        with changing(self._engine) as connection:
            for track_id, (tracklets, hands_lost) in measures.items():
                columns = {"tracklets": tracklets, "hands_lost": hands_lost}
                update_row(connection, TrackRow, track_id, columns)

    def set_subtitles(self, languages: Mapping[int, list[str]]) -> None:
        """Store the languages of the subtitle streams of videos, by id."""
        with changing(self._engine) as connection:
            for video_id, subtitles in languages.items():
                update_row(connection, VideoRow, video_id, {"subtitles": subtitles})

    def remove(self, video_ids: Iterable[int]) -> None:
        """Delete videos and their tracks from the catalog. `refresh` then deletes their files."""
        with changing(self._engine) as connection:
            delete_rows(connection, VideoRow, video_ids)

    def drop_copies(self) -> None:
        """Delete the caches and catalog backups, which may still hold data of a removed video."""
        backups = self.path.glob(folder.backup_path(self.path, "[0-9]" * 4).name)
        for path in (self.path / folder.LEARNED, self.path / folder.GROUPS, *backups):
            path.unlink(missing_ok=True)
        shutil.rmtree(self.path / folder.PIECES, ignore_errors=True)

    def keep_weights(self, source: Path, name: str) -> None:
        """Copy a user's weights in, so that the index does not depend on where they were."""
        with source.open("rb") as original, atomic_write(self.path / "weights" / name) as copy:
            shutil.copyfileobj(original, copy)

    def set_encoding(self, encoding: Encoding, encode: Callable[[TrackRecord], np.ndarray]) -> None:
        """Make every track's features anew beside the old ones, then switch in one step.

        A track that an interrupted run has already done is not encoded again.
        """
        snapshot = self.store.snapshot()
        same = snapshot.encoding is not None and snapshot.encoding.key == encoding.key
        redone = {}
        for track in [] if same else snapshot.tracks.values():
            try:
                features = folder.read_features(self.path, encoding, track)
                columns = {"features_crc": checksum(features), "windows": count_windows(features)}
            except DamagedIndexError:
                columns = self._save_features(encoding, track.key, track.frames, encode(track))
            redone[track.id] = columns
        with changing(self._engine) as connection:
            connection.execute(update(StateRow).values(encoding=asdict(encoding)))
            if not same:
                connection.execute(update(StateRow).values(segments=[]))
            for track_id, columns in redone.items():
                update_row(connection, TrackRow, track_id, columns)

    def set_normaliser(self, normaliser: Normaliser | None, fitted_on: str) -> None:
        """Make the features that are searched anew from the raw ones, with another normaliser."""
        known = self.store.encoding
        assert known
        raw, encoding = known.raw, replace(known.raw, fitted_on=fitted_on)
        if normaliser:
            with atomic_write(folder.normaliser_path(self.path, normaliser.key)) as file:
                np.savez(file, allow_pickle=False, **normaliser.arrays)
            encoding = replace(
                encoding, normaliser=normaliser.key, dim=normaliser.dim, raw_dim=raw.dim
            )

        def encode(track: TrackRecord) -> np.ndarray:
            features = folder.read_features(self.path, raw, track)
            return normaliser.normalise(features) if normaliser else features

        self.set_encoding(encoding, encode)

    def replace_features(self, track: TrackRecord, features: np.ndarray) -> None:
        """Write a track's raw features again, in place of damaged ones."""
        encoding = self.store.encoding
        assert encoding
        columns = self._save_raw_features(encoding, track.key, track.frames, features)
        with changing(self._engine) as connection:
            update_row(connection, TrackRow, track.id, columns)

    def refresh_if_due(self) -> None:
        """Refresh once enough has been added, which keeps searches fast during a long run."""
        if self._added_windows > segments.EXACT_WINDOWS:
            self.refresh()

    def refresh(self, *, verify: bool = False) -> None:
        """Bring the FAISS segments up to date, and delete whatever the catalog does not name."""
        self._added_windows = 0
        # First as well, so that a full disk is relieved before more is written.
        self._delete_orphans()
        snapshot = self.store.snapshot()
        wanted = segments.update_segments(self.path, snapshot, verify=verify)
        if wanted != snapshot.segments:
            with changing(self._engine) as connection:
                connection.execute(update(StateRow).values(segments=[asdict(s) for s in wanted]))
            self._delete_orphans()

    def _delete_orphans(self) -> None:
        """Delete the recordings and the files to which the catalog no longer refers."""
        with self._engine.begin() as connection:
            used = select(VideoRow.recording_id)
            connection.execute(delete(RecordingRow).where(RecordingRow.id.not_in(used)))
        snapshot = self.store.snapshot()
        encoding = snapshot.encoding
        tracks = {f"{track.key}.npy" for track in snapshot.tracks.values()}
        _keep_only(self.path / "landmarks", tracks)
        in_use = (encoding.key, encoding.raw.key) if encoding else ()
        for features in (self.path / "features").glob("*"):
            _keep_only(features, tracks if features.name in in_use else set())
        pairs = [folder.segment_paths(self.path, segment.key) for segment in snapshot.segments]
        _keep_only(self.path / "search", {path.name for pair in pairs for path in pair})
        weights = {encoding.weights_file or "", f"{encoding.normaliser}.npz"} if encoding else set()
        _keep_only(self.path / "weights", weights - {"", ".npz"})


def _keep_only(directory: Path, names: set[str]) -> None:
    """Delete a folder's files that are named like ours but not in `names`. A user's files stay."""
    for path in directory.glob("*"):
        if path.name not in names and _OUR_FILE_NAME.match(path.name):
            discard(path)
    if not names:
        with suppress(OSError):
            directory.rmdir()


def _description_columns(connection: Connection, description: Description) -> dict[str, Any]:
    name = description.recording
    recording_id = connection.scalar(select(RecordingRow.id).where(RecordingRow.name == name))
    if recording_id is None:
        recording_id = insert_row(connection, RecordingRow, {"name": name})
    return {
        "recording_id": recording_id,
        "time_offset": description.offset,
        "fields": dict(description.metadata),
    }


def _person_columns(description: Description, number: int) -> dict[str, Any]:
    person = description.people.get(number, Person())
    return {"signer": person.signer, "fields": dict(person.metadata)}
