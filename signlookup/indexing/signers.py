"""Keeping what the user said of each person when their video is tracked anew."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from statistics import median_low
from typing import TYPE_CHECKING

from signlookup.indexing.metadata import description_of
from signlookup.placing.anchors import same_place
from signlookup.placing.traces import Trace, best_places
from signlookup.timeline import FPS, to_seconds
from signlookup.tracks import Track
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import Description, NewVideo, Person, TrackRecord, VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

_SAMPLES, _JITTER = 8, 2


def carried_over(
    store: "Store", old: VideoRecord, tracks: Sequence[TrackRecord], new: NewVideo
) -> Description:
    """The description of `old`, with each person under their number in `new`, and its offset."""
    known = description_of(old, tracks)
    described = [track for track in tracks if known.people[track.number] != Person()]
    found = [Track(track.landmarks, track.first_frame, track.box) for track in new.tracks]
    cameras = sum(video.recording == old.recording for video in store.videos())
    moves = {t.number: _by_motion(store, t, found) for t in (tracks if cameras > 1 else described)}
    numbers = {track.number: {number for number, _ in moves[track.number]} for track in described}
    if cameras > 1:
        shifts = [shift for own in moves.values() for _, shift in own]
        known = replace(known, offset=_offset(old, shifts))
    same_view = old.crop == new.crop and len(tracks) == len(found)
    unseen = not any(numbers.values())
    people: dict[int, Person] = {}
    for track in described:
        own = numbers[track.number]
        if not own and (old.hash == new.file.hash or not unseen):
            place = same_place([other.box for other in found], track.box)
            own = set() if place is None else {place + 1} - set().union(*numbers.values())
        elif not own and same_view:
            own = {track.number}  # Other footage under the name that the user's table describes.
        people |= dict.fromkeys(own, known.people[track.number])
        if not own:
            who = track.signer or f"person {track.number}"
            log.warning("%s no longer shows %s: give --metadata again if it does", old.path, who)
    return replace(known, people=people)


def _offset(old: VideoRecord, shifts: Sequence[int]) -> float:
    """Keeps a camera in step with the others when its signing has moved by so many frames."""
    if all(abs(shift) <= _JITTER for shift in shifts):
        return old.offset
    if max(shifts) - min(shifts) > 2 * _JITTER:
        log.warning("%s was cut within: no one offset fits it to the other cameras", old.path)
        return old.offset
    offset = round(old.offset + to_seconds(median_low(shifts)), 3)
    log.warning("%s now has the offset %g s: put that in your metadata", old.path, offset)
    return offset


def _by_motion(store: "Store", old: TrackRecord, found: Sequence[Track]) -> list[tuple[int, int]]:
    """For samples of the old track's signing: the track that holds it, and the frames it moved."""
    with suppress(DamagedIndexError):
        track, step = Track.stored(store, old), max(old.frames // _SAMPLES, 2 * FPS)
        middles = range(track.first_frame + min(step, old.frames) // 2, track.end_frame, step)
        places = best_places([Trace.of(track, middle) for middle in middles], found)
        return [(p.track + 1, p.frame - n) for n, p in zip(middles, places, strict=True) if p]
    return []
