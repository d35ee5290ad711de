"""This module keeps people's numbers, names and metadata when their video is tracked again.

Users' tables and files name people by number, so a number at a given time must go on meaning the
same person. People keep theirs, and newcomers get numbers that nobody has had. A number is given up
if its successor is seen while it stood for somebody else, as when two swap places.
"""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import median_low
from typing import TYPE_CHECKING

import numpy as np

from signlookup.core.spans import FPS, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Track, beside, seconds_seen
from signlookup.indexing.metadata import description_of
from signlookup.indexing.track_matching import JITTER, TrackPart, by_frames, by_motion
from signlookup.indexing.track_stats import measured
from signlookup.placement.track_resolver import same_place
from signlookup.tracking.boxes import has_body
from signlookup_index.dates import file_stamp
from signlookup_index.records import (
    Description,
    MappedFrames,
    NewTrack,
    NewVideo,
    Person,
    TrackMapping,
    TrackRecord,
    VideoRecord,
)

if TYPE_CHECKING:
    from signlookup_index import Store


Parts = Mapping[TrackRecord, Sequence[TrackPart]]
Successors = dict[TrackRecord, int]
"""For old tracks, the place among the new of whom each one's number and signer meant."""

_HEAD_START = 2
"""Users name whom they see when they open a video, unless another is there far longer."""


def holders(old: TrackRecord, parts: Sequence[TrackPart]) -> dict[int, int]:
    """The frames of each who held an old track for more than a moment, in order of entrance."""
    frames = Counter[int]()
    for part in parts:
        frames[part.track] += part.seen
    least = FPS * min(1, seconds_seen(old) / 2)
    return {track: seen for track, seen in frames.items() if seen >= least}


def find_successors(parts: Parts) -> Successors:
    """Choose each old track's successor. Two signers share one only for lack of another."""
    claims = [
        (seen * (_HEAD_START if not entrance else 1), -entrance, -old.number, track, old)
        for old, own in parts.items()
        for entrance, (track, seen) in enumerate(holders(old, own).items())
    ]
    claims.sort(key=lambda claim: claim[:4], reverse=True)
    successors: Successors = {}
    for sharing in (False, True):
        for *_, track, old in claims:
            rivals = (other for other, successor in successors.items() if successor == track)
            if old not in successors and (
                sharing or not any(differ(old, other) for other in rivals)
            ):
                successors[old] = track
    return successors


def differ(a: Person | TrackRecord, b: Person | TrackRecord) -> bool:
    """Whether the user has said that they are different people."""
    return bool(a.signer and b.signer and normalize_name(a.signer) != normalize_name(b.signer))


def kept_apart(found: Sequence[NewTrack], parts: Parts, successors: Successors) -> list[NewTrack]:
    """The tracks, with any that joins people whom the user has named differently cut in pieces."""
    tracks = []
    for place, new in enumerate(found):
        olds = [old for old, successor in successors.items() if successor == place and old.signer]
        people = {normalize_name(old.signer or ""): old for old in olds}
        starts = sorted(
            (part.first_frame, normalize_name(old.signer or ""))
            for old in olds
            for part in parts[old]
            if part.track == place
        )
        if len(people) < 2:
            tracks.append(new)
            continue
        frames = new.first_frame + np.arange(len(new.landmarks))
        latest = np.searchsorted([frame for frame, _ in starts], frames, side="right") - 1
        whose = np.array([name for _, name in starts])[np.maximum(latest, 0)]
        for name, old in people.items():
            if (own := (whose == name) & has_body(new.landmarks)).any():
                first, last = np.flatnonzero(own)[[0, -1]].tolist()
                points = np.where(own[:, None, None], new.landmarks, np.nan)[first : last + 1]
                features = np.where(own[:, None], new.features, 0)[first : last + 1]
                tracks.append(NewTrack(new.first_frame + first, old.box, points, features))
    return tracks


def kept_numbers(found: Sequence[NewTrack], parts: Parts, successors: Successors) -> list[int]:
    """For each new track. `parts` has all the old ones, with what is known of them by frame."""
    numbers: dict[int, int] = {}
    for old in sorted(successors, key=lambda old: old.number):
        successor = found[successors[old]]
        track = Track(successor.landmarks, successor.first_frame)
        others = (part for part in parts[old] if part.track != successors[old])
        if sum(has_body(track.cut(*part[:2]).points).sum() for part in others) <= FPS:
            numbers.setdefault(successors[old], old.number)
    had = (max(numbers_used(old.video, [old])) for old in parts)
    free = count(max(had, default=0) + 1)
    return [numbers.get(place) or next(free) for place in range(len(found))]


def numbers_used(video: VideoRecord, tracks: Sequence[TrackRecord]) -> set[int]:
    """Collect the numbers of some tracks, and those that may still mean somebody in their video."""
    earlier = (m.number for m in video.mappings if m.successor or m.video_hash in ("", video.hash))
    return {track.number for track in tracks}.union(earlier)


def track_mappings(
    parts: Parts, successors: Successors, numbers: Sequence[int]
) -> list[TrackMapping]:
    """Map each old track to the new ones, which have these `numbers`."""
    return [
        TrackMapping(
            old.number,
            old.box,
            old.signer,
            numbers[successors[old]] if old in successors else None,
            tuple(MappedFrames(*part[:2], numbers[part.track], part.shift) for part in own),
            old.video.hash,
        )
        for old, own in parts.items()
    ]


def continued(
    earlier: Sequence[TrackMapping], latest: Sequence[TrackMapping]
) -> list[TrackMapping]:
    """Lead the earlier mappings on through the latest, and add those."""
    by_number, led = {mapping.number: mapping for mapping in latest}, []
    for mapping in earlier:
        frames = tuple(
            MappedFrames(start, stop, then.number, shift + then.shift)
            for first, end, number, shift in mapping.frames
            for then in by_number[number].frames
            if (start := max(first, then.first_frame - shift))
            < (stop := min(end, then.end_frame - shift))
        )
        successor = mapping.successor and by_number[mapping.successor].successor
        led.append(mapping._replace(successor=successor, frames=frames))
    return list(dict.fromkeys([*led, *latest]))


def numbered_as(found: Sequence[NewTrack], numbers: Sequence[int]) -> list[NewTrack]:
    return [replace(track, number=number) for track, number in zip(found, numbers, strict=True)]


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
    numbers = kept_numbers(new.tracks, turns, successors)
    afresh = list(range(1, len(numbers) + 1))
    everybody = len(tracks) == len(set(successors.values())) == len(numbers)
    same_people = bool(successors) and (old.crop == new.crop or everybody)
    if not (same_people and (numbers == afresh or not _counted_anew(old, tracks, new, tabled))):
        numbers, same_people = afresh, False
    mappings = []
    for mapping in continued(old.mappings, track_mappings(parts, successors, numbers)):
        same_file = mapping.video_hash in ("", new.file.hash)
        until = "" if same_file else mapping.until or file_stamp(new.file.modified_ns)
        if not same_people:
            # The old numbers may now be other people's, so the old tracks are known by box alone.
            mapping = mapping._replace(number=0 if same_file else mapping.number, successor=None)
        mappings.append(mapping._replace(until=until))
    new = replace(new, tracks=numbered_as(new.tracks, numbers), mappings=tuple(mappings))
    _tell(old, parts, successors, numbers)
    return new, replace(known, people=_people(old, tracks, successors, numbers))


def _in_same_file(
    store: "Store", tracks: Sequence[TrackRecord], new: NewVideo
) -> tuple[NewVideo, Parts, Successors]:
    parts = {track: by_frames(store, track, new.tracks) for track in tracks}
    apart = kept_apart(new.tracks, parts, find_successors(parts))
    if apart != new.tracks:
        new = measured(replace(new, tracks=apart))
        parts = {track: by_frames(store, track, new.tracks) for track in tracks}
    return new, parts, find_successors(parts)


def _in_other_file(old: VideoRecord, parts: Parts, new: NewVideo) -> Successors:
    successors, boxes = find_successors(parts), [track.box for track in new.tracks]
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
    had = numbers_used(old, tracks)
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
                "%s no longer shows %s, or too briefly to tell; if it does, give `metadata=` with"
                " the track number that `corpus.info(picture=)` shows"
            )
            log.warning(said, old.path, who)
            continue
        number = numbers[successors[track]]
        first = people.get(number, Person())
        if differ(first, track):
            said = "%s: %s and %s look like one person, track %d, who keeps the first name"
            log.warning(said, old.path, first.signer, track.signer, number)
            continue
        people[number] = Person(first.signer or track.signer, {**track.metadata, **first.metadata})
    return people


def _tell(old: VideoRecord, parts: Parts, successors: Successors, numbers: Sequence[int]) -> None:
    """One line, if a track is not simply what it was."""
    changes = []
    for track in (track for track in parts if track in successors):
        successor, held = numbers[successors[track]], holders(track, parts[track])
        name = f"track {track.number}" + f" ({track.signer})" * bool(track.signer)
        if len(held) > 1:
            now = " and ".join(str(numbers[place]) for place in held)
            kept = f", of whom {successor} is taken to be {track.signer}" * bool(track.signer)
            changes.append(f"track {track.number} held {len(held)} people, now {now}{kept}")
        elif successor != track.number:
            changes.append(f"{name} is now track {successor}")
    known = {*successors.values(), *(n for t in parts for n in holders(t, parts[t]))}
    changes += [
        f"track {n} is new" for at, n in enumerate(numbers) if successors and at not in known
    ]
    if changes and old.metadata and len(numbers) > len(parts) == 1:
        changes.append(f"the video's fields ({', '.join(old.metadata)}) now apply to all of them")
    if changes:
        log.warning(
            "%s: %s; `corpus.info(picture=)` shows who is who", old.path, "; ".join(changes)
        )


def warn_of_renaming(path: Path, before: Description, after: Description) -> None:
    """A table may count the people of a video otherwise than its new tracks do."""
    for number, person in before.people.items():
        if differ(person, now := after.people.get(number, Person())):
            said = (
                "%s: the table makes track %d %s, who was %s; check it with `corpus.info(picture=)`"
            )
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
