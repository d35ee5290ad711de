"""This module decides which tracklets are one person, and which of those people sign."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise

import numpy as np

from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND, RIGHT_HAND, Track
from signlookup.tracking.appearance import unlikeness, unlikeness_in_place, usual
from signlookup.tracking.boxes import SAME_PLACE, distance, has_body, places

_PASSING, _SHARED, _ALIKE = 30, 0.2, 1.15
_SAME_HAND = 0.12
"""Shoulder widths between the points of two hands, on average."""


def without_doubles(tracklets: Sequence[Track]) -> list[Track]:
    """The longer of two keeps the frames in which both are on one person."""
    kept: list[Track] = []
    for tracklet in sorted(tracklets, key=lambda tracklet: -len(tracklet.points)):
        for other in kept:
            first = max(tracklet.first_frame, other.first_frame)
            end = min(tracklet.end_frame, other.end_frame)
            if first < end and _on_one_person(tracklet.cut(first, end), other.cut(first, end)):
                before, after = (
                    tracklet.cut(tracklet.first_frame, first),
                    tracklet.cut(end, tracklet.end_frame),
                )
                tracklet = max(before, after, key=lambda part: len(part.points))
        if len(tracklet.points):
            kept.append(tracklet)
    return kept


def _on_one_person(one: Track, other: Track) -> bool:
    if not (both := has_body(one.points) & has_body(other.points)).any():
        return False
    ours, theirs = (places(track.points[both]) for track in (one, other))
    widths = np.maximum(ours[:, 2], theirs[:, 2])
    if np.median(np.linalg.norm(ours[:, :2] - theirs[:, :2], axis=1) / widths) > SAME_PLACE:
        return False
    hands = [t.points[both, LEFT_HAND.start :, :2].reshape(-1, 2, 21, 2) for t in (one, other)]
    apart = np.linalg.norm(hands[0][:, :, None] - hands[1][:, None], axis=-1).mean(-1)
    if (apart < _SAME_HAND * widths[:, None, None]).any((1, 2)).mean() > _SHARED:
        return True
    if both.sum() > _PASSING or one.appearance is None or other.appearance is None:
        return False
    return bool(unlikeness(one.appearance, other.appearance) < _ALIKE)


_IN_PLACE, _IN_PLACE_BRIEFLY = 1.15, 3.5
_ELSEWHERE, _ELSEWHERE_BRIEFLY = 0.75, 1.7
"""The unlikeness up to which two looks are one person's. The second number of each pair is added,
divided by the root of the frames in which the briefer of them is seen."""
_CLEARLY = 0.4
"""A match is clearly better than another if its unlikeness is this much lower."""
_MOST_ROWS_AWAY, _AWAY_PER_FRAME = 4 * 3600 * FPS, 3
"""A track has rows for its time away. A video may have so many, or so many for each one seen."""
_REMEMBERED = 64
_OUTLINE, _STEP = [0, 7, 8, 9, 10, 11, 12], 0.07
"""The head and the shoulders, and the shoulder widths that they may move from frame to frame."""


def join(pieces: Sequence[Sequence[Track]]) -> list[Track]:
    """One track for each person from pieces of one video, NaN where they are away.

    Those who are the first in their place come from left to right, and then those who take a place
    over. Where somebody signs, those who never do (a listener, a portrait) are left out.
    """
    people = _moved(_staying(pieces))
    return _in_order(_affordable([person for person in people if _signs(person)] or people))


def connect(tracks: Sequence[Track]) -> list[Track]:
    """Tracks of one look that follow one another at the same place and size, made one."""
    return _in_order(_staying([tracks]))


@dataclass(frozen=True, eq=False)
class _Tracklet:
    """A track, with the frames in which it has a body and its place at either end."""

    track: Track
    piece: int
    frames: np.ndarray
    entrance: np.ndarray
    exit: np.ndarray

    @classmethod
    def of(cls, track: Track, piece: int) -> "_Tracklet":
        own, frames = places(track.points), np.flatnonzero(has_body(track.points))
        ends = np.median(own[:FPS], axis=0), np.median(own[-FPS:], axis=0)
        return cls(track, piece, frames + track.first_frame, *ends)

    def continues(self, other: "_Tracklet") -> bool:
        """Whether only the end of a piece parts the two, whatever has become of the look."""
        if self.piece == other.piece or self.frames[0] != other.frames[-1] + 1:
            return False
        now = self.track.points[self.frames[0] - self.track.first_frame, _OUTLINE, :2]
        before = other.track.points[other.frames[-1] - other.track.first_frame, _OUTLINE, :2]
        return bool(np.linalg.norm(now - before, axis=1).mean() < _STEP * self.entrance[2])

    def meets(self, other: "_Tracklet") -> bool:
        if self.frames[0] > other.frames[-1] or other.frames[0] > self.frames[-1]:
            return False
        return bool(np.isin(self.frames, other.frames).any())


@dataclass(frozen=True, eq=False)
class _Person:
    """`tracklets` are in the order of their first frames."""

    tracklets: tuple[_Tracklet, ...]

    def __add__(self, other: "_Person") -> "_Person":
        return _Person(
            tuple(sorted(self.tracklets + other.tracklets, key=lambda tracklet: tracklet.frames[0]))
        )

    @cached_property
    def seen(self) -> int:
        return sum(len(tracklet.frames) for tracklet in self.tracklets)

    @cached_property
    def latest(self) -> _Tracklet:
        return max(self.tracklets[-_REMEMBERED:], key=lambda tracklet: tracklet.frames[-1])

    @cached_property
    def appearance(self) -> np.ndarray | None:
        recent = self.tracklets[-_REMEMBERED:]
        known = [
            (s.track.appearance, len(s.frames)) for s in recent if s.track.appearance is not None
        ]
        return (
            usual([appearance for appearance, _ in known], [n for _, n in known]) if known else None
        )

    def meets(self, other: "_Person") -> bool:
        current: list[_Tracklet] = []
        theirs = set(other.tracklets)
        for tracklet in (self + other).tracklets:
            current = [old for old in current if old.frames[-1] >= tracklet.frames[0]]
            if any(
                (old in theirs) != (tracklet in theirs) and old.meets(tracklet) for old in current
            ):
                return True
            current.append(tracklet)
        return False


def _staying(pieces: Sequence[Sequence[Track]]) -> list[_Person]:
    """Each stay goes to whoever was last in its place and looks the same."""
    tracklets = [
        _Tracklet.of(track, number)
        for number, piece in enumerate(pieces)
        for track in piece
        if has_body(track.points).any()
    ]
    tracklets.sort(key=lambda tracklet: tracklet.frames[0])
    people: list[_Person] = []
    for _, together in groupby(tracklets, key=lambda tracklet: tracklet.frames[0]):
        newcomers = [_Person((tracklet,)) for tracklet in together]
        claims = [(*claim, n) for n, new in enumerate(newcomers) for claim in _claims(people, new)]
        taken: dict[int, int] = {}
        for _, old, new in sorted(claims):
            if new not in taken and old not in taken.values():
                people[old], taken[new] = people[old] + newcomers[new], old
        people += [new for number, new in enumerate(newcomers) if number not in taken]
    return people


def _claims(people: Sequence[_Person], new: _Person) -> list[tuple[float, int]]:
    """The people who may be the newcomer, each with how poorly they fit."""
    (tracklet,) = new.tracklets
    free = [n for n, old in enumerate(people) if _is_free(old, tracklet)]
    claims = []
    for number in free:
        old = people[number]
        if (moved := distance(old.latest.exit, tracklet.entrance)) >= SAME_PLACE:
            continue
        unlike = 0.0
        if (
            new.appearance is not None
            and old.appearance is not None
            and not tracklet.continues(old.latest)
        ):
            # The light may have drifted since the person was first seen.
            earlier = (
                appearance
                for appearance in (old.appearance, old.latest.track.appearance)
                if appearance is not None
            )
            unlike = min(unlikeness_in_place(appearance, new.appearance) for appearance in earlier)
            if unlike > _IN_PLACE + _IN_PLACE_BRIEFLY / math.sqrt(min(old.seen, new.seen)):
                continue
            others = [people[n] for n in free]
            if unlike > _ELSEWHERE and any(u < unlike / 2 for u, _ in _lookalikes(new, others)):
                continue
        claims.append((moved + unlike, number))
    return claims


def _is_free(person: _Person, tracklet: _Tracklet) -> bool:
    if person.latest.frames[-1] < tracklet.frames[0]:
        return True
    return not any(map(tracklet.meets, person.tracklets[-_REMEMBERED:]))


def _lookalikes(person: _Person, people: Sequence[_Person]) -> list[tuple[float, int]]:
    """Those of `people` who look enough like this one to be them in another place, best first."""
    known = {n: other.appearance for n, other in enumerate(people) if other.appearance is not None}
    if person.appearance is None or not known:
        return []
    unlike = unlikeness(person.appearance, np.stack([*known.values()]))
    briefer = np.minimum([people[n].seen for n in known], person.seen)
    close = unlike <= _ELSEWHERE + _ELSEWHERE_BRIEFLY / np.sqrt(briefer)
    return sorted(zip(unlike[close].tolist(), np.array([*known])[close].tolist(), strict=True))


def _moved(staying: Sequence[_Person]) -> list[_Person]:
    """Joins those of one look who are never seen together, unless it could as well be another."""
    people: list[_Person] = []
    # Whoever is seen longest has the surest look, so the others are held against it.
    for new in sorted(staying, key=lambda person: -person.seen):
        fits = [
            (unlike, number)
            for unlike, number in _lookalikes(new, people)
            if not people[number].meets(new)
        ]
        if fits and not _has_double(new, people[fits[0][1]], fits[0][0], staying):
            people[fits[0][1]] += new
        else:
            people.append(new)
    return people


def _has_double(new: _Person, old: _Person, unlike: float, everyone: Sequence[_Person]) -> bool:
    """Whether somebody who is seen beside one of the two looks as much like the other."""
    return any(
        rival < unlike + _CLEARLY
        and everyone[number].tracklets[0] not in (*new.tracklets, *old.tracklets)
        and everyone[number].meets(beside)
        for one, beside in ((new, old), (old, new))
        for rival, number in _lookalikes(one, everyone)
    )


def _affordable(people: Sequence[_Person]) -> list[_Person]:
    """Where very many come and go, those who are seen least are taken for new after an absence."""
    absences = []
    for number, person in enumerate(people):
        ends = np.maximum.accumulate([tracklet.frames[-1] + 1 for tracklet in person.tracklets])
        for at, tracklet in enumerate(person.tracklets[1:], 1):
            if (away := int(tracklet.frames[0] - ends[at - 1])) > 0:
                absences.append((away / person.seen, away, number, at))
    allowed = max(_MOST_ROWS_AWAY, _AWAY_PER_FRAME * sum(person.seen for person in people))
    breaks = [[0, len(person.tracklets)] for person in people]
    for _, away, number, at in sorted(absences):
        if (allowed := allowed - away) < 0:
            breaks[number].append(at)
    return [
        _Person(person.tracklets[first:end])
        for person, own in zip(people, breaks, strict=True)
        for first, end in pairwise(sorted(own))
    ]


def _in_order(people: Sequence[_Person]) -> list[Track]:
    holders: list[_Person] = []
    successors: list[_Person] = []
    for person in sorted(people, key=lambda person: person.tracklets[0].frames[0]):
        first = person.tracklets[0]
        taken = any(
            distance(held.entrance, first.entrance) < SAME_PLACE and not held.meets(first)
            for held in (holder.tracklets[0] for holder in holders)
        )
        (successors if taken else holders).append(person)
    holders.sort(key=lambda person: person.tracklets[0].entrance[0])
    return [_end_to_end(person) for person in holders + successors]


def _end_to_end(person: _Person) -> Track:
    parts = [tracklet.track for tracklet in person.tracklets]
    if len(parts) == 1:
        return parts[0]
    first, end = min(part.first_frame for part in parts), max(part.end_frame for part in parts)
    points = np.full((end - first, *parts[0].points.shape[1:]), np.nan, np.float32)
    for part in parts:
        rows = np.flatnonzero(~np.isnan(part.points[..., 0]).all(1))
        points[rows + part.first_frame - first] = part.points[rows]
    # A brief stray part must not blow up the box of a person who stays put.
    longest = max(len(tracklet.frames) for tracklet in person.tracklets)
    boxes = np.array([s.track.box for s in person.tracklets if 10 * len(s.frames) >= longest])
    left, top = boxes[:, :2].min(axis=0).tolist()
    right, bottom = boxes[:, 2:].max(axis=0).tolist()
    return Track(points, first, (left, top, right, bottom), person.appearance)


def _signs(person: _Person) -> bool:
    """Whether a hand is raised for a third of a second in all, and is not always in one place."""
    for hand in (LEFT_HAND, RIGHT_HAND):
        tips = np.concatenate(
            [_fingertips(tracklet.track.points, hand) for tracklet in person.tracklets]
        )
        raised = tips[tips[:, :, 1].mean(axis=1) < 1.2]
        if len(raised) >= FPS // 3 and np.ptp(raised, axis=0).max() > 0.2:
            return True
    return False


def _fingertips(points: np.ndarray, hand: slice) -> np.ndarray:
    """(frames with a body, 5, 2) in shoulder widths from between the shoulders."""
    own = places(points)[:, None]
    tips = points[has_body(points), hand.start + 4 : hand.stop : 4, :2]
    return (tips - own[..., :2]) / own[..., 2:]
