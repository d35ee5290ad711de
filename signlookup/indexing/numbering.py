"""The numbers of the people in a video that has been tracked anew.

Users' tables and files name people by number, so a number at a given time must go on meaning the
same person. People keep theirs, and newcomers get numbers that nobody has had. A number is given up
if its successor is seen while it stood for somebody else, as when two swap places.
"""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from itertools import count

import numpy as np

from signlookup.indexing.recognising import Part
from signlookup.names import gloss_key
from signlookup.stays import seconds_seen
from signlookup.timeline import FPS
from signlookup.tracking.places import has_body
from signlookup.tracks import Track
from signlookup_index.records import (
    MappedFrames,
    NewTrack,
    Person,
    TrackMapping,
    TrackRecord,
    VideoRecord,
)

Parts = Mapping[TrackRecord, Sequence[Part]]
Successors = dict[TrackRecord, int]
"""For old tracks, the place among the new of whom each one's number and signer meant."""

_HEAD_START = 2
"""Users name whom they see when they open a video, unless another is there far longer."""


def holders(old: TrackRecord, parts: Sequence[Part]) -> dict[int, int]:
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
    return bool(a.signer and b.signer and gloss_key(a.signer) != gloss_key(b.signer))


def kept_apart(found: Sequence[NewTrack], parts: Parts, successors: Successors) -> list[NewTrack]:
    """The tracks, with any that joins people whom the user has named differently cut in pieces."""
    tracks = []
    for place, new in enumerate(found):
        olds = [old for old, successor in successors.items() if successor == place and old.signer]
        people = {gloss_key(old.signer or ""): old for old in olds}
        starts = sorted(
            (part.first_frame, gloss_key(old.signer or ""))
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


def mappings(parts: Parts, successors: Successors, numbers: Sequence[int]) -> list[TrackMapping]:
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
