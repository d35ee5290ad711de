"""This module decides which tracks go into which FAISS segment, and writes the segments.

New tracks are searched exactly until there are enough to be worth compressing. They then join the
last segment, and a full segment is left alone, so that no addition costs more than one segment.
"""

import logging
import uuid
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signlookup_index import ivf
from signlookup_index.files import checksum, save_array
from signlookup_index.folder import features_path, segment_paths
from signlookup_index.records import Encoding, Segment, TrackRecord
from signlookup_index.snapshot import Snapshot

log = logging.getLogger(__name__)

EXACT_WINDOWS = 50_000
"""Up to so many windows are searched exactly. An hour of unbroken signing has 22,500."""
SEGMENT_WINDOWS = 2_500_000
"""A segment with so many windows is full."""
_RETRAIN_GROWTH = 3
"""A segment is trained afresh once it has grown by this factor."""


@dataclass(frozen=True, eq=False)
class SegmentContents:
    """This lists a segment's tracks in the order of their window ids. Some may be gone by now."""

    segment: Segment
    path: Path
    track_ids: np.ndarray
    frames: np.ndarray

    def bitmap(self, chosen: np.ndarray) -> np.ndarray:
        """Make FAISS's bitmap of the window ids of the tracks in the (tracks,) mask `chosen`."""
        return np.packbits(np.repeat(chosen, self.frames), bitorder="little")

    def locate(self, ids: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Turn window ids into track ids and rows of those tracks' features."""
        starts = np.cumsum(self.frames) - self.frames
        position = np.searchsorted(starts, ids, side="right") - 1
        return self.track_ids[position], ids - starts[position]


def read_contents(
    folder: Path, segment: Segment, *, verify: bool = False
) -> SegmentContents | None:
    """Read a segment's list of tracks, or give None if the segment is missing or damaged.

    `verify` checks the whole FAISS file against its checksum too.
    """
    path, listing = segment_paths(folder, segment.key)
    try:
        table = np.load(listing, allow_pickle=False)
        sound = path.stat().st_size == segment.size and checksum(table) == segment.tracks_crc
        if sound and verify:
            sound = checksum(np.memmap(path, np.uint8, "r")) == segment.crc
    except (FileNotFoundError, ValueError, EOFError):
        return None
    return SegmentContents(segment, path, table[0], table[1]) if sound else None


def update_segments(folder: Path, snapshot: Snapshot, *, verify: bool = False) -> list[Segment]:
    """Write any segments that are due, and list all that the catalog should now have."""
    tracks, encoding = snapshot.tracks, snapshot.encoding
    if encoding is None or _total_windows(list(tracks.values())) <= EXACT_WINDOWS:
        return []

    def live(contents: SegmentContents) -> list[TrackRecord]:
        return [tracks[i] for i in contents.track_ids.tolist() if i in tracks]

    kept = []
    for segment in snapshot.segments:
        contents = read_contents(folder, segment, verify=verify)
        if contents is None or not (members := live(contents)):
            continue
        if _total_windows(members) < segment.windows:
            if _total_windows(members) <= EXACT_WINDOWS:
                continue
            contents = _write(folder, encoding, contents, members, [])
        kept.append(contents)

    covered = {track.id for contents in kept for track in live(contents)}
    waiting = [track for track in tracks.values() if track.windows and track.id not in covered]
    while _total_windows(waiting) > EXACT_WINDOWS:
        base = kept.pop() if kept and kept[-1].segment.windows < SEGMENT_WINDOWS else None
        members = live(base) if base else []
        room = SEGMENT_WINDOWS - _total_windows(members)
        count = int(np.searchsorted(np.cumsum([track.windows for track in waiting]), room)) + 1
        kept.append(_write(folder, encoding, base, members, waiting[:count]))
        waiting = waiting[count:]
    return [contents.segment for contents in kept]


def _total_windows(tracks: Sequence[TrackRecord]) -> int:
    return sum(track.windows for track in tracks)


def _write(
    folder: Path,
    encoding: Encoding,
    base: SegmentContents | None,
    members: list[TrackRecord],
    new: list[TrackRecord],
) -> SegmentContents:
    """Write a segment of the `members` of `base` and the `new` tracks, retraining if need be."""
    windows = _total_windows(members + new)
    if base is not None:
        outgrown = windows > _RETRAIN_GROWTH * base.segment.trained_on
        # Removed tracks keep their ids, so a segment that is mostly gaps starts again as well.
        hollow = 2 * sum(track.frames for track in members) < base.frames.sum()
        if outgrown or hollow or not read_contents(folder, base.segment, verify=True):
            base, new = None, members + new
    table = np.array([(track.id, track.frames) for track in new], np.int64).reshape(-1, 2).T
    keep = None
    if base is None:
        log.info("training the search index on %d windows", windows)
    else:
        table = np.hstack([[base.track_ids, base.frames], table])
        if _total_windows(members) < base.segment.windows:
            keep = base.bitmap(np.isin(base.track_ids, [track.id for track in members]))
    starts = (np.cumsum(table[1]) - table[1])[table.shape[1] - len(new) :]
    sources = [
        ivf.WindowSource(features_path(folder, encoding, track.key), track.frames, int(start))
        for track, start in zip(new, starts, strict=True)
    ]
    key = uuid.uuid4().hex
    path, listing = segment_paths(folder, key)
    size, crc = ivf.run(ivf.build, path, base and base.path, keep, sources, encoding.dim, windows)
    trained_on = base.segment.trained_on if base else windows
    segment = Segment(key, windows, trained_on, size, crc, save_array(listing, table, "<i8"))
    return SegmentContents(segment, path, table[0], table[1])
