"""What the catalog keeps of a track's landmarks: when and where it is, and its lost hands."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np

from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import FPS
from signlookup.core.tracks import (
    LEFT_HAND,
    LEFT_WRIST,
    RIGHT_HAND,
    RIGHT_WRIST,
    Track,
    seconds_seen,
)
from signlookup.formats.footage_files import has_changed
from signlookup.tracking.boxes import has_body, places
from signlookup.tracking.tracklets import find_tracklets
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import NewVideo, TrackRecord
from signlookup_index.writer import Writer

OFTEN_LOST = 0.3
"""Of the time for which a hand is raised. See benchmarks/lost_hands.py."""
_RAISED, _FEWEST_RAISED = 0.8, 2 * FPS
"""Shoulder widths below the shoulders; and the frames of such hands that a share needs."""


def measured(video: NewVideo) -> NewVideo:
    tracks = []
    for new in video.tracks:
        track = Track(new.landmarks, new.first_frame, new.box)
        tracklets = find_tracklets(track, video.file.path, video.crop)
        tracks.append(replace(new, tracklets=tracklets, hands_lost=hands_lost(track.points)))
    return replace(video, tracks=tracks)


def measure_stored(writer: Writer, tracks: Sequence[TrackRecord], progress: OnProgress) -> None:
    """Those that an earlier release stored."""
    found = {}
    wanted = [track for track in tracks if track.hands_lost is None]
    for record in counted("measuring tracks", wanted, progress) if wanted else ():
        with suppress(DamagedIndexError):
            track, video = Track.stored(writer.store, record), record.video
            tracklets = find_tracklets(
                track, None if has_changed(video) else video.path, video.crop
            )
            found[record.id] = tracklets, hands_lost(track.points)
    if found:
        writer.set_measures(found)


def hands_lost(points: np.ndarray) -> float:
    """Of the wrists that are raised and in the picture, the share that have no hand."""
    seen, (_, shoulders, widths) = has_body(points), places(points).T
    wrists = points[:, [LEFT_WRIST, RIGHT_WRIST], 1][seen]
    raised = (wrists < (shoulders + _RAISED * widths)[:, None]) & (wrists < 1)
    lost = np.isnan(points[:, [LEFT_HAND.start, RIGHT_HAND.start], 0][seen])
    return round(float(lost[raised].mean()), 3) if raised.sum() >= _FEWEST_RAISED else 0.0


def often_lost(tracks: Sequence[TrackRecord]) -> TrackRecord | None:
    """The one of a video's tracks whose hands were lost most, if often. Passers-by do not count."""
    longest = max(map(seconds_seen, tracks), default=0)
    bad = [
        t for t in tracks if (t.hands_lost or 0) >= OFTEN_LOST and 10 * seconds_seen(t) >= longest
    ]
    return max(bad, key=lambda track: track.hands_lost or 0, default=None)
