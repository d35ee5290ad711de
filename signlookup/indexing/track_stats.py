"""This module measures what the catalog keeps of a track: its tracklets and its lost hands."""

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
from signlookup.tracking.boxes import body_positions, has_body
from signlookup.tracking.tracklets import find_tracklets
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import NewVideo, TrackRecord
from signlookup_index.writer import Writer

_OFTEN_LOST = 0.3
"""A raised hand that is lost for this share of the time is reported. See
benchmarks/lost_hands.py."""
_RAISED, _FEWEST_RAISED = 0.8, 2 * FPS
"""A wrist is raised if it is under so many shoulder widths below the shoulders, and a share needs
so many frames of raised wrists."""


def with_stats(video: NewVideo) -> NewVideo:
    """Give a video with the tracklets and the hand loss of each track filled in."""
    if video.tracker < 0:
        return video
    tracks = []
    for new in video.tracks:
        track = Track(new.landmarks, new.first_frame, new.box)
        tracklets = find_tracklets(track, video.file.path, video.crop)
        tracks.append(replace(new, tracklets=tracklets, hands_lost=hands_lost(track.points)))
    return replace(video, tracks=tracks)


def backfill_stats(writer: Writer, tracks: Sequence[TrackRecord], progress: OnProgress) -> None:
    """Measure tracklets and hand loss for tracks that an earlier release stored without them."""
    found = {}
    wanted = [track for track in tracks if track.hands_lost is None and track.video.tracked]
    for record in counted("measuring tracks", wanted, progress):
        with suppress(DamagedIndexError):
            track, video = Track.stored(writer.store, record), record.video
            path = None if has_changed(video) else video.path
            found[record.id] = find_tracklets(track, path, video.crop), hands_lost(track.points)
    if found:
        writer.set_measures(found)


def hands_lost(points: np.ndarray) -> float:
    """Compute the share of the raised wrists in the picture for which no hand was found."""
    seen, (_, shoulders, widths) = has_body(points), body_positions(points).T
    wrists = points[:, [LEFT_WRIST, RIGHT_WRIST], 1][seen]
    raised = (wrists < (shoulders + _RAISED * widths)[:, None]) & (wrists < 1)
    lost = np.isnan(points[:, [LEFT_HAND.start, RIGHT_HAND.start], 0][seen])
    return round(float(lost[raised].mean()), 3) if raised.sum() >= _FEWEST_RAISED else 0.0


def often_lost(tracks: Sequence[TrackRecord]) -> TrackRecord | None:
    """Find the track whose hands were lost most, if that was often. Passers-by do not count."""
    longest = max(map(seconds_seen, tracks), default=0)
    main = (track for track in tracks if 10 * seconds_seen(track) >= longest)
    bad = (track for track in main if (track.hands_lost or 0) >= _OFTEN_LOST)
    return max(bad, key=lambda track: track.hands_lost or 0, default=None)
