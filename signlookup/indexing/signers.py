"""Keeping what the user said of each person when their video is tracked anew."""

import logging
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from signlookup.indexing.metadata import description_of
from signlookup.placing.anchors import same_place
from signlookup.placing.traces import Trace, best_places
from signlookup.timeline import FPS
from signlookup.tracks import Track
from signlookup_index.errors import DamagedIndexError
from signlookup_index.records import Description, NewVideo, Person, TrackRecord, VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)

_SAMPLES = 8


def carried_over(
    store: "Store", old: VideoRecord, tracks: Sequence[TrackRecord], new: NewVideo
) -> Description:
    """The description of `old`, with each person under their number in `new`."""
    known = description_of(old, tracks)
    described = [track for track in tracks if known.people[track.number] != Person()]
    found = [Track(track.landmarks, track.first_frame, track.box) for track in new.tracks]
    numbers = {track.number: _by_motion(store, track, found) for track in described}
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


def _by_motion(store: "Store", old: TrackRecord, found: Sequence[Track]) -> set[int]:
    """The numbers of the tracks that hold some of the old one's signing."""
    with suppress(DamagedIndexError):
        track, step = Track.stored(store, old), max(old.frames // _SAMPLES, 2 * FPS)
        middles = range(track.first_frame + min(step, old.frames) // 2, track.end_frame, step)
        traces = [Trace.of(track, middle) for middle in middles]
        return {place.track + 1 for place in best_places(traces, found) if place}
    return set()
