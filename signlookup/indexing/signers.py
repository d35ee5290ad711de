"""Keeping what the user said of each person when their video is tracked anew."""

import logging
from collections.abc import Collection, Sequence
from dataclasses import replace
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING

from signlookup.indexing import numbering
from signlookup.indexing.measuring import measured
from signlookup.indexing.metadata import description_of
from signlookup.indexing.numbering import Parts, Successors
from signlookup.indexing.recognising import JITTER, by_frames, by_motion
from signlookup.placing.track_resolver import same_place
from signlookup.stays import beside
from signlookup.timeline import to_seconds
from signlookup_index.dates import file_stamp
from signlookup_index.records import Description, NewVideo, Person, TrackRecord, VideoRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)


def carried_over(
    store: "Store",
    old: VideoRecord,
    tracks: Sequence[TrackRecord],
    new: NewVideo,
    tabled: Collection[int] = (),
) -> tuple[NewVideo, Description]:
    """`new`, measured and with its people's numbers, and the description of `old` under those.

    `tabled` are the track numbers that the metadata of this run gives for it.
    """
    known, new = description_of(old, tracks), measured(new)
    if old.hash == new.file.hash:
        new, parts, successors = _in_same_file(store, tracks, new)
        turns = parts
    else:
        parts = {track: by_motion(store, track, new.tracks) for track in tracks}
        turns, successors = dict.fromkeys(tracks, ()), _in_other_file(old, parts, new)
        if sum(video.recording == old.recording for video in store.videos()) > 1:
            shifts = [part.shift for own in parts.values() for part in own]
            known = replace(known, offset=_offset(old, shifts))
    numbers = numbering.kept_numbers(new.tracks, turns, successors)
    afresh = list(range(1, len(numbers) + 1))
    everybody = len(tracks) == len(set(successors.values())) == len(numbers)
    same_people = bool(successors) and (old.crop == new.crop or everybody)
    if not (same_people and (numbers == afresh or not _counted_anew(old, tracks, new, tabled))):
        numbers, same_people = afresh, False
    mappings = []
    for mapping in numbering.continued(
        old.mappings, numbering.mappings(parts, successors, numbers)
    ):
        same_file = mapping.video_hash in ("", new.file.hash)
        until = "" if same_file else mapping.until or file_stamp(new.file.modified_ns)
        if not same_people:
            # The old numbers may now be other people's, so the old tracks are known by box alone.
            mapping = mapping._replace(number=0 if same_file else mapping.number, successor=None)
        mappings.append(mapping._replace(until=until))
    new = replace(new, tracks=numbering.numbered_as(new.tracks, numbers), mappings=tuple(mappings))
    _tell(old, parts, successors, numbers)
    return new, replace(known, people=_people(old, tracks, successors, numbers))


def _in_same_file(
    store: "Store", tracks: Sequence[TrackRecord], new: NewVideo
) -> tuple[NewVideo, Parts, Successors]:
    parts = {track: by_frames(store, track, new.tracks) for track in tracks}
    apart = numbering.kept_apart(new.tracks, parts, numbering.find_successors(parts))
    if apart != new.tracks:
        new = measured(replace(new, tracks=apart))
        parts = {track: by_frames(store, track, new.tracks) for track in tracks}
    return new, parts, numbering.find_successors(parts)


def _in_other_file(old: VideoRecord, parts: Parts, new: NewVideo) -> Successors:
    successors, boxes = numbering.find_successors(parts), [track.box for track in new.tracks]
    places = {track: same_place(boxes, track.box) for track in parts}
    placed = {track: place for track, place in places.items() if place is not None}
    if successors:
        # A place that people took turns in says nothing of who is there now.
        own = (t for t in placed if all(beside(t, other) for other in parts if other is not t))
        return successors | {
            t: placed[t]
            for t in own
            if t not in successors and placed[t] not in successors.values()
        }
    if old.crop != new.crop or len(parts) != len(boxes):
        return {}
    # Other footage under the name that the user's table describes.
    distinct = len(set(placed.values())) == len(boxes)
    return placed if distinct else {track: place for place, track in enumerate(parts)}


def _counted_anew(
    old: VideoRecord, tracks: Sequence[TrackRecord], new: NewVideo, tabled: Collection[int]
) -> bool:
    """A table with a row for somebody who was missed counts the people as a new index does."""
    had = numbering.numbers_used(old, tracks)
    everybody = set(tabled) == set(range(1, len(new.tracks) + 1))
    return everybody and not had.issuperset(tabled)


def _people(
    old: VideoRecord, tracks: Sequence[TrackRecord], successors: Successors, numbers: Sequence[int]
) -> dict[int, Person]:
    people: dict[int, Person] = {}
    for track in (track for track in tracks if track.signer or track.metadata):
        if track not in successors:
            who = track.signer or f"person {track.number}"
            said = (
                "%s no longer shows %s, or too briefly to tell; if it does, give --metadata with"
                " the track number that `info --picture` shows"
            )
            log.warning(said, old.path, who)
            continue
        number = numbers[successors[track]]
        first = people.get(number, Person())
        if numbering.differ(first, track):
            said = "%s: %s and %s look like one person, track %d, who keeps the first name"
            log.warning(said, old.path, first.signer, track.signer, number)
            continue
        people[number] = Person(first.signer or track.signer, {**track.metadata, **first.metadata})
    return people


def _tell(old: VideoRecord, parts: Parts, successors: Successors, numbers: Sequence[int]) -> None:
    """One line, if a track is not simply what it was."""
    changes = []
    for track in (track for track in parts if track in successors):
        successor, held = numbers[successors[track]], numbering.holders(track, parts[track])
        name = f"track {track.number}" + f" ({track.signer})" * bool(track.signer)
        if len(held) > 1:
            now = " and ".join(str(numbers[place]) for place in held)
            kept = f", of whom {successor} is taken to be {track.signer}" * bool(track.signer)
            changes.append(f"track {track.number} held {len(held)} people, now {now}{kept}")
        elif successor != track.number:
            changes.append(f"{name} is now track {successor}")
    known = {*successors.values(), *(n for t in parts for n in numbering.holders(t, parts[t]))}
    changes += [
        f"track {n} is new" for at, n in enumerate(numbers) if successors and at not in known
    ]
    if changes and old.metadata and len(numbers) > len(parts) == 1:
        changes.append(f"the video's fields ({', '.join(old.metadata)}) now apply to all of them")
    if changes:
        log.warning("%s: %s; `info --picture` shows who is who", old.path, "; ".join(changes))


def warn_of_renaming(path: Path, before: Description, after: Description) -> None:
    """A table may count the people of a video otherwise than its new tracks do."""
    for number, person in before.people.items():
        if numbering.differ(person, now := after.people.get(number, Person())):
            said = "%s: the table makes track %d %s, who was %s; check it with `info --picture`"
            log.warning(said, path, number, now.signer, person.signer)


def _offset(old: VideoRecord, shifts: Sequence[int]) -> float:
    """Keeps a camera in step with the others when its signing has moved by so many frames."""
    if all(abs(shift) <= JITTER for shift in shifts):
        return old.offset
    if max(shifts) - min(shifts) > 2 * JITTER:
        log.warning("%s was cut within: no one offset fits it to the other cameras", old.path)
        return old.offset
    offset = round(old.offset + to_seconds(median_low(shifts)), 3)
    log.warning("%s now has the offset %g s: put that in your metadata", old.path, offset)
    return offset
