"""This module keeps people's numbers, names and metadata when their video is tracked again.

Users' tables and files name people by number, so a number at a given time must go on meaning the
same person. People keep their numbers, and newcomers get unused ones. A number is given up
if its successor is seen while it stood for somebody else, as when two swap places.
"""

import logging
from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import count
from pathlib import Path
from statistics import median_low

import numpy as np

from signlookup.core.spans import FPS, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Track, seconds_seen, seen_together
from signlookup.features.array_files import is_array_file
from signlookup.indexing.metadata import description_of
from signlookup.indexing.track_matching import JITTER, TrackPart, match_by_motion, match_by_position
from signlookup.indexing.track_stats import with_stats
from signlookup.placement.track_resolver import best_overlap
from signlookup.tracking.boxes import has_body
from signlookup_index import Store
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

log = logging.getLogger(__name__)

Parts = Mapping[TrackRecord, Sequence[TrackPart]]
"""This maps each old track to the parts of it that were matched with new tracks."""
Successors = dict[TrackRecord, int]
"""This maps an old track to its successor: the position of the new track that its number and signer
meant."""

_HEAD_START = 2
"""The first person on a track counts so many times, since users name whom they see when they open a
video, unless another is there far longer."""


def carry_over(
    store: Store,
    old: VideoRecord,
    tracks: Sequence[TrackRecord],
    new: NewVideo,
    listed: Collection[int] = (),
) -> tuple[NewVideo, Description]:
    """Carry the track numbers, names and metadata of a video over to its `new` tracks.

    This returns `new` with its statistics, numbers and track mappings, and the description of `old`
    under those numbers. `listed` are the track numbers that this run's metadata gives for it.
    """
    known, new = description_of(old, tracks), with_stats(new)
    if not old.tracked:
        return replace(new, mappings=_untracked_mappings(old, tracks[0], new)), known
    if old.hash == new.file.hash:
        new, parts, successors = _match_in_same_file(store, tracks, new)
        frame_parts = parts
    else:
        parts = {track: match_by_motion(store, track, new.tracks) for track in tracks}
        successors = _successors_in_other_file(old, parts, new)
        frame_parts = dict.fromkeys(tracks, ())
        if sum(video.recording == old.recording for video in store.videos()) > 1:
            shifts = [part.shift for track_parts in parts.values() for part in track_parts]
            known = replace(known, offset=_shifted_offset(old, shifts))
    numbers = _assign_numbers(new.tracks, frame_parts, successors)
    afresh = list(range(1, len(numbers) + 1))
    everybody = len(tracks) == len(set(successors.values())) == len(numbers)
    same_people = bool(successors) and (old.crop == new.crop or everybody)
    if not same_people or (numbers != afresh and _table_renumbers(old, tracks, new, listed)):
        numbers, same_people = afresh, False
    mappings = []
    for mapping in _chain_mappings(old.mappings, _new_mappings(parts, successors, numbers)):
        same_file = mapping.video_hash in ("", new.file.hash)
        until = "" if same_file else mapping.until or file_stamp(new.file.modified_ns)
        if not same_people:
            # The old numbers may now be other people's, so the old tracks are known by box alone.
            mapping = mapping._replace(number=0 if same_file else mapping.number, successor=None)
        mappings.append(mapping._replace(until=until))
    numbered = [replace(track, number=n) for track, n in zip(new.tracks, numbers, strict=True)]
    new = replace(new, tracks=numbered, mappings=tuple(mappings))
    _warn_of_changes(old, parts, successors, numbers)
    return new, replace(known, people=_carry_people(old, tracks, successors, numbers))


def _untracked_mappings(
    old: VideoRecord, track: TrackRecord, new: NewVideo
) -> tuple[TrackMapping, ...]:
    """Map the one track of a video that has no landmarks, if its times are known to hold.

    They do in the same video, and in an array that stands for a video and has kept its length.
    """
    if old.hash == new.file.hash:
        return old.mappings
    if not (is_array_file(old.path) and track.frames == len(new.tracks[0].landmarks)):
        return ()
    whole = _new_mappings({track: [TrackPart(0, track.frames, 0, track.frames)]}, {track: 0}, [1])
    until = file_stamp(new.file.modified_ns)
    return (*(m._replace(until=m.until or until) for m in _chain_mappings(old.mappings, whole)),)


def warn_of_renaming(path: Path, before: Description, after: Description) -> None:
    """Warn if a table renames a signer, since it may number the people differently."""
    for number, person in before.people.items():
        if _named_differently(person, now := after.people.get(number, Person())):
            change = f"the table makes track {number} {now.signer}, who was {person.signer}"
            log.warning("%s: %s; check it with `corpus.info(picture=)`", path, change)


def _frames_by_holder(old: TrackRecord, parts: Sequence[TrackPart]) -> dict[int, int]:
    """Count the frames of each new track that held an old one for more than a moment.

    The keys are in order of entrance.
    """
    frames = Counter[int]()
    for part in parts:
        frames[part.track] += part.seen
    least = FPS * min(1, seconds_seen(old) / 2)
    return {track: seen for track, seen in frames.items() if seen >= least}


def _find_successors(parts: Parts) -> Successors:
    """Choose each old track's successor. Two signers share one only for lack of another."""
    claims = [
        (seen * (1 if order else _HEAD_START), -order, -old.number, track, old)
        for old, track_parts in parts.items()
        for order, (track, seen) in enumerate(_frames_by_holder(old, track_parts).items())
    ]
    claims.sort(key=lambda claim: claim[:4], reverse=True)
    successors: Successors = {}
    for sharing in (False, True):
        for *_, track, old in claims:
            conflicts = (_named_differently(old, t) for t in successors if successors[t] == track)
            if old not in successors and (sharing or not any(conflicts)):
                successors[old] = track
    return successors


def _named_differently(a: Person | TrackRecord, b: Person | TrackRecord) -> bool:
    """Tell whether the user has given two people different names."""
    return bool(a.signer and b.signer and normalize_name(a.signer) != normalize_name(b.signer))


def _split_by_signer(
    found: Sequence[NewTrack], parts: Parts, successors: Successors
) -> list[NewTrack]:
    """Split each new track that joins people whom the user has named differently."""
    tracks = []
    for position, new in enumerate(found):
        olds = [old for old in successors if successors[old] == position and old.signer]
        people = {normalize_name(old.signer or ""): old for old in olds}
        starts = sorted(
            (part.first_frame, normalize_name(old.signer or ""))
            for old in olds
            for part in parts[old]
            if part.track == position
        )
        if len(people) < 2:
            tracks.append(new)
            continue
        frames = new.first_frame + np.arange(len(new.landmarks))
        latest = np.searchsorted([frame for frame, _ in starts], frames, side="right") - 1
        names = np.array([name for _, name in starts])[np.maximum(latest, 0)]
        for name, old in people.items():
            if (mask := (names == name) & has_body(new.landmarks)).any():
                first, last = np.flatnonzero(mask)[[0, -1]].tolist()
                points = np.where(mask[:, None, None], new.landmarks, np.nan)[first : last + 1]
                features = np.where(mask[:, None], new.features, 0)[first : last + 1]
                tracks.append(NewTrack(new.first_frame + first, old.box, points, features))
    return tracks


def _assign_numbers(found: Sequence[NewTrack], parts: Parts, successors: Successors) -> list[int]:
    """Give each new track the number of the old track that it succeeds, or else an unused one.

    `parts` has all the old tracks, with what is known of them by frame.
    """
    numbers: dict[int, int] = {}
    for old in sorted(successors, key=lambda old: old.number):
        successor = found[successors[old]]
        track = Track(successor.landmarks, successor.first_frame)
        others = (part for part in parts[old] if part.track != successors[old])
        if sum(has_body(track.cut(*part[:2]).points).sum() for part in others) <= FPS:
            numbers.setdefault(successors[old], old.number)
    had = (max(_numbers_used(old.video, [old])) for old in parts)
    free = count(max(had, default=0) + 1)
    return [numbers.get(place) or next(free) for place in range(len(found))]


def _numbers_used(video: VideoRecord, tracks: Sequence[TrackRecord]) -> set[int]:
    """Collect the numbers of some tracks, and those that may still mean somebody in their video."""
    earlier = (m.number for m in video.mappings if m.successor or m.video_hash in ("", video.hash))
    return {track.number for track in tracks}.union(earlier)


def _new_mappings(
    parts: Parts, successors: Successors, numbers: Sequence[int]
) -> list[TrackMapping]:
    """Map each old track to the new ones, which have these `numbers`."""
    return [
        TrackMapping(
            old.number,
            old.box,
            old.signer,
            numbers[successors[old]] if old in successors else None,
            tuple(MappedFrames(*p[:2], numbers[p.track], p.shift) for p in track_parts),
            old.video.hash,
        )
        for old, track_parts in parts.items()
    ]


def _chain_mappings(
    earlier: Sequence[TrackMapping], latest: Sequence[TrackMapping]
) -> list[TrackMapping]:
    """Compose the earlier mappings with the latest, and append the latest."""
    by_number, chained = {mapping.number: mapping for mapping in latest}, []
    for mapping in earlier:
        frames = tuple(
            MappedFrames(start, stop, then.number, shift + then.shift)
            for first, end, number, shift in mapping.frames
            for then in by_number[number].frames
            if (start := max(first, then.first_frame - shift))
            < (stop := min(end, then.end_frame - shift))
        )
        successor = mapping.successor and by_number[mapping.successor].successor
        chained.append(mapping._replace(successor=successor, frames=frames))
    return list(dict.fromkeys([*chained, *latest]))


def _match_in_same_file(
    store: Store, tracks: Sequence[TrackRecord], new: NewVideo
) -> tuple[NewVideo, Parts, Successors]:
    """Match old and new tracks of the same bytes, and split any that joins two signers."""
    parts = {track: match_by_position(store, track, new.tracks) for track in tracks}
    apart = _split_by_signer(new.tracks, parts, _find_successors(parts))
    if apart != new.tracks:
        new = with_stats(replace(new, tracks=apart))
        parts = {track: match_by_position(store, track, new.tracks) for track in tracks}
    return new, parts, _find_successors(parts)


def _successors_in_other_file(old: VideoRecord, parts: Parts, new: NewVideo) -> Successors:
    """Choose successors in an edited or replaced file: by motion, and else by position."""
    successors, boxes = _find_successors(parts), [track.box for track in new.tracks]
    places = {track: best_overlap(boxes, track.box) for track in parts}
    placed = {track: place for track, place in places.items() if place is not None}
    if successors:
        # A place that people took turns in says nothing of who is there now.
        fixed = (
            t for t in placed if all(seen_together(t, other) for other in parts if other is not t)
        )
        taken = set(successors.values())
        return successors | {
            t: placed[t] for t in fixed if t not in successors and placed[t] not in taken
        }
    if old.crop != new.crop or len(parts) != len(boxes):
        return {}
    # Other footage under the name that the user's table describes.
    distinct = len(set(placed.values())) == len(boxes)
    return placed if distinct else {track: place for place, track in enumerate(parts)}


def _table_renumbers(
    old: VideoRecord, tracks: Sequence[TrackRecord], new: NewVideo, listed: Collection[int]
) -> bool:
    """Tell whether a table numbers the people as a new index would, with one who was missed."""
    had = _numbers_used(old, tracks)
    everybody = set(listed) == set(range(1, len(new.tracks) + 1))
    return everybody and not had.issuperset(listed)


def _carry_people(
    old: VideoRecord, tracks: Sequence[TrackRecord], successors: Successors, numbers: Sequence[int]
) -> dict[int, Person]:
    """Give each old track's signer and metadata to its successor, and warn where that fails."""
    people: dict[int, Person] = {}
    for track in (track for track in tracks if track.signer or track.metadata):
        if track not in successors:
            who = track.signer or f"person {track.number}"
            message = (
                "%s no longer shows %s, or too briefly to tell; if it does, give `metadata=` with"
                " the track number that `corpus.info(picture=)` shows"
            )
            log.warning(message, old.path, who)
            continue
        number = numbers[successors[track]]
        first = people.get(number, Person())
        if _named_differently(first, track):
            message = "%s: %s and %s look like one person, track %d, who keeps the first name"
            log.warning(message, old.path, first.signer, track.signer, number)
            continue
        people[number] = Person(first.signer or track.signer, {**track.metadata, **first.metadata})
    return people


def _warn_of_changes(
    old: VideoRecord, parts: Parts, successors: Successors, numbers: Sequence[int]
) -> None:
    """Log one line about the tracks that were split, renumbered or added."""
    changes = []
    for track in (track for track in parts if track in successors):
        successor, held = numbers[successors[track]], _frames_by_holder(track, parts[track])
        name = f"track {track.number} ({track.signer})" if track.signer else f"track {track.number}"
        if len(held) > 1:
            now = " and ".join(str(numbers[place]) for place in held)
            kept = f", of whom {successor} is taken to be {track.signer}" if track.signer else ""
            changes.append(f"track {track.number} held {len(held)} people, now {now}{kept}")
        elif successor != track.number:
            changes.append(f"{name} is now track {successor}")
    known = {*successors.values(), *(n for t in parts for n in _frames_by_holder(t, parts[t]))}
    changes += [
        f"track {n} is new" for at, n in enumerate(numbers) if successors and at not in known
    ]
    if changes and old.metadata and len(numbers) > len(parts) == 1:
        changes.append(f"the video's fields ({', '.join(old.metadata)}) now apply to all of them")
    if changes:
        message = "%s: %s; `corpus.info(picture=)` shows who is who"
        log.warning(message, old.path, "; ".join(changes))


def _shifted_offset(old: VideoRecord, shifts: Sequence[int]) -> float:
    """Give the offset that keeps a camera in step after its signing moved by `shifts` frames."""
    if all(abs(shift) <= JITTER for shift in shifts):
        return old.offset
    if max(shifts) - min(shifts) > 2 * JITTER:
        log.warning("%s was cut within: no one offset fits it to the other cameras", old.path)
        return old.offset
    offset = round(old.offset + to_seconds(median_low(shifts)), 3)
    log.warning("%s now has the offset %g s: put that in your metadata", old.path, offset)
    return offset
