"""This module reads the videos and tracks of the catalog into a snapshot that readers cache."""

from collections import defaultdict
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any, TypeVar

from sqlalchemy import Connection, select

from signlookup_index.folder import resolve_relative
from signlookup_index.names import normalize_name
from signlookup_index.records import (
    Encoding,
    MappedFrames,
    Segment,
    Tracklet,
    TrackMapping,
    TrackRecord,
    VideoRecord,
)
from signlookup_index.schema import RecordingRow, StateRow, TrackRow, VideoRow

K = TypeVar("K")
_CHANGES = select(StateRow.__table__.c.changes)


@dataclass(frozen=True, eq=False)
class Snapshot:
    """A snapshot holds the videos and tracks (by id) of an index at one moment.

    `changes` and `renames` are the counters of `StateRow` at that moment.
    """

    changes: int
    encoding: Encoding | None
    segments: list[Segment]
    videos: list[VideoRecord]
    tracks: dict[int, TrackRecord]
    renames: int = 0

    @cached_property
    def tracks_of(self) -> dict[int, list[TrackRecord]]:
        """Map each video's id to its tracks."""
        grouped = self._group_tracks(lambda video: video.id)
        return {video.id: grouped.get(video.id, []) for video in self.videos}

    @cached_property
    def recordings(self) -> dict[str, list[TrackRecord]]:
        """Map each recording's normalized name to its tracks."""
        return self._group_tracks(lambda video: normalize_name(video.recording))

    @cached_property
    def by_key(self) -> dict[str, TrackRecord]:
        """Map each track's `key` to the track."""
        return {track.key: track for track in self.tracks.values()}

    @cached_property
    def by_hash(self) -> dict[str, list[TrackRecord]]:
        """Map the hash of each file to its tracks, in all the indexed copies of it."""
        return self._group_tracks(lambda video: video.hash)

    @cached_property
    def by_former_hash(self) -> dict[str, list[TrackRecord]]:
        """Map the hash of each file that a video once was to the tracks that it has now."""
        grouped: dict[str, list[TrackRecord]] = defaultdict(list)
        for video in self.videos:
            for former in {mapping.video_hash for mapping in video.mappings} - {video.hash, ""}:
                grouped[former] += self.tracks_of[video.id]
        return dict(grouped)

    def _group_tracks(self, key: Callable[[VideoRecord], K]) -> dict[K, list[TrackRecord]]:
        grouped: dict[K, list[TrackRecord]] = defaultdict(list)
        for track in self.tracks.values():
            grouped[key(track.video)].append(track)
        return dict(grouped)


def read_snapshot(connection: Connection, folder: Path, known: Snapshot | None) -> Snapshot:
    """Read a snapshot, or return `known` if it is still current.

    Videos are in order of path, and tracks in the order of their videos.
    """
    while known is None or known.changes != connection.scalar(_CHANGES):
        state = connection.execute(select(StateRow.__table__)).one()
        named = select(VideoRow.__table__, RecordingRow.name).join(RecordingRow)
        rows = connection.execute(named).all()
        paths = _locate(rows, folder)
        videos = {row.id: _video(row, paths.get(row.id) or Path(row.path), folder) for row in rows}
        tracks = [
            _track(row, videos[row.video_id])
            for row in connection.execute(select(TrackRow.__table__))
            # Else a writer got in between, and the loop goes round again.
            if row.video_id in videos
        ]
        tracks.sort(key=lambda track: (str(track.video.path), track.number))
        known = Snapshot(
            state.changes,
            _encoding(state.encoding, folder) if state.encoding else None,
            [Segment(**fields) for fields in state.segments],
            sorted(videos.values(), key=lambda video: str(video.path)),
            {track.id: track for track in tracks},
            state.renames,
        )
    return known


def _encoding(stored: dict[str, Any], folder: Path) -> Encoding:
    """Read an encoding. Files of features that were moved or copied with the index are followed."""
    relative = stored.get("relative_folder")
    if relative and (beside := resolve_relative(folder, relative)).is_dir():
        stored = stored | {"folder": str(beside)}
    return Encoding(**stored)


def _video(row: Any, path: Path, folder: Path) -> VideoRecord:
    mappings = tuple(
        TrackMapping(n, tuple(box), signer, successor, tuple(map(MappedFrames._make, runs)), *file)
        for n, box, signer, successor, runs, *file in row.mappings
    )
    return VideoRecord(
        row.id,
        path,
        row.hash,
        row.duration,
        row.name,
        row.time_offset,
        row.fields,
        row.size,
        row.modified_ns,
        tuple(row.crop) if row.crop else None,
        row.tracker,
        mappings,
        None if row.subtitles is None else tuple(row.subtitles),
        tuple(map(Path, row.former_paths)),
        path != resolve_relative(folder, row.relative_path),
    )


def _locate(rows: Sequence[Any], folder: Path) -> dict[int, Path]:
    """Find the videos that were moved or copied with the index, and map their ids to new paths.

    One may have been edited since. A file of another size is taken for a namesake only if the
    video is still where it was, and the other videos suggest that the index came alone.
    """
    places = ((row, resolve_relative(folder, row.relative_path)) for row in rows)
    elsewhere = [(row, path) for row, path in places if path != Path(row.path)]
    found = [(row, path, size) for row, path in elsewhere if (size := _size(path)) is not None]
    together = len(found) == len(elsewhere) or any(size == row.size for row, _, size in found)
    return {row.id: path for row, path, _ in found if together or _size(Path(row.path)) is None}


def _size(path: Path) -> int | None:
    with suppress(OSError):
        return path.stat().st_size
    return None


def _track(row: Any, video: VideoRecord) -> TrackRecord:
    return TrackRecord(
        row.id,
        video,
        row.number,
        row.first_frame,
        row.frames,
        tuple(row.box),
        row.signer,
        row.fields,
        row.key,
        row.windows,
        row.landmarks_crc,
        row.features_crc,
        tuple(Tracklet(first, end, tuple(box)) for first, end, box in row.tracklets),
        row.hands_lost,
    )
