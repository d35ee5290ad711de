"""This module decides which tracklets are one person, and which of those people sign."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import groupby, pairwise
from typing import cast

import numpy as np

from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND, RIGHT_HAND, Track
from signlookup.tracking.appearance import dissimilarity, median_appearance, relit_dissimilarity
from signlookup.tracking.boxes import SAME_PLACE, body_positions, distance, has_body

_BRIEF_FRAMES, _SHARED_HAND_SHARE, _SAME_APPEARANCE = 30, 0.2, 1.15
_SAME_HAND = 0.12
"""Two hands are one if their points are within this many shoulder widths, on average."""

_IN_PLACE, _IN_PLACE_BRIEFLY = 1.15, 3.5
_ELSEWHERE, _ELSEWHERE_BRIEFLY = 0.75, 1.7
"""Two appearances are one person's up to these dissimilarities, in one place or elsewhere.

The second number of each pair is added, divided by the root of the frames in which the briefer of
the two is seen.
"""
_CLEAR_MARGIN = 0.4
"""A match is clearly better than another if its dissimilarity is this much lower."""
_MOST_ROWS_AWAY, _AWAY_PER_FRAME = 4 * 3600 * FPS, 3
"""A track has rows for its time away. A video may have so many, or so many for each one seen."""
_RECENT = 64
_OUTLINE, _STEP = [0, 7, 8, 9, 10, 11, 12], 0.07
"""These points, the head and shoulders, may move so many shoulder widths from frame to frame."""


def deduplicate(tracklets: Sequence[Track]) -> list[Track]:
    """Deduplicate tracklets: the longer of two keeps the frames in which both are on one person."""
    kept: list[Track] = []
    for tracklet in sorted(tracklets, key=lambda tracklet: -len(tracklet.points)):
        for other in kept:
            first = max(tracklet.first_frame, other.first_frame)
            end = min(tracklet.end_frame, other.end_frame)
            if first < end and _on_one_person(tracklet.cut(first, end), other.cut(first, end)):
                before = tracklet.cut(tracklet.first_frame, first)
                after = tracklet.cut(end, tracklet.end_frame)
                tracklet = max(before, after, key=lambda part: len(part.points))
        if len(tracklet.points):
            kept.append(tracklet)
    return kept


def _on_one_person(one: Track, other: Track) -> bool:
    """Say whether two simultaneous tracklets in one place share a hand, or briefly look alike."""
    if not (both := has_body(one.points) & has_body(other.points)).any():
        return False
    first, second = (body_positions(track.points[both]) for track in (one, other))
    widths = np.maximum(first[:, 2], second[:, 2])
    if np.median(np.linalg.norm(first[:, :2] - second[:, :2], axis=1) / widths) > SAME_PLACE:
        return False
    hands = [t.points[both, LEFT_HAND.start :, :2].reshape(-1, 2, 21, 2) for t in (one, other)]
    apart = np.linalg.norm(hands[0][:, :, None] - hands[1][:, None], axis=-1).mean(-1)
    if (apart < _SAME_HAND * widths[:, None, None]).any((1, 2)).mean() > _SHARED_HAND_SHARE:
        return True
    if both.sum() > _BRIEF_FRAMES or one.appearance is None or other.appearance is None:
        return False
    return bool(dissimilarity(one.appearance, other.appearance) < _SAME_APPEARANCE)


def join(pieces: Sequence[Sequence[Track]]) -> list[Track]:
    """Join the pieces of one video into one track for each person, with NaN where they are away.

    Those who are the first in their place come from left to right, and then those who take a place
    over. Where somebody signs, those who never do (a listener, a portrait) are left out.
    """
    people = _link_by_appearance(_link_in_place(pieces))
    return _ordered_tracks(
        _split_at_absences([person for person in people if _is_signing(person)] or people)
    )


def link_tracklets(tracks: Sequence[Track]) -> list[Track]:
    """Join tracklets of one appearance that follow one another at the same place and size."""
    return _ordered_tracks(_link_in_place([tracks]))


@dataclass(frozen=True, eq=False)
class _Tracklet:
    """This is a tracklet, with the frames in which it has a body and its position at either end."""

    track: Track
    piece: int
    frames: np.ndarray
    entrance: np.ndarray
    exit: np.ndarray

    @classmethod
    def of(cls, track: Track, piece: int) -> "_Tracklet":
        positions, frames = body_positions(track.points), np.flatnonzero(has_body(track.points))
        ends = np.median(positions[:FPS], axis=0), np.median(positions[-FPS:], axis=0)
        return cls(track, piece, frames + track.first_frame, *ends)

    def continues(self, other: "_Tracklet") -> bool:
        """Say whether only the end of a piece parts two tracklets, whatever their appearance."""
        if self.piece == other.piece or self.frames[0] != other.frames[-1] + 1:
            return False
        now = self.track.points[self.frames[0] - self.track.first_frame, _OUTLINE, :2]
        before = other.track.points[other.frames[-1] - other.track.first_frame, _OUTLINE, :2]
        return bool(np.linalg.norm(now - before, axis=1).mean() < _STEP * self.entrance[2])

    def coincides(self, other: "_Tracklet") -> bool:
        """Say whether two tracklets have a body in the same frame."""
        if self.frames[0] > other.frames[-1] or other.frames[0] > self.frames[-1]:
            return False
        return bool(np.isin(self.frames, other.frames).any())


def _first_frame(tracklet: _Tracklet) -> int:
    return tracklet.frames[0]


@dataclass(frozen=True, eq=False)
class _Person:
    """A person is the tracklets linked so far, in the order of their first frames."""

    tracklets: tuple[_Tracklet, ...]

    def __add__(self, other: "_Person") -> "_Person":
        return _Person(tuple(sorted(self.tracklets + other.tracklets, key=_first_frame)))

    @cached_property
    def seen(self) -> int:
        return sum(len(tracklet.frames) for tracklet in self.tracklets)

    @cached_property
    def latest(self) -> _Tracklet:
        return max(self.tracklets[-_RECENT:], key=lambda tracklet: tracklet.frames[-1])

    @cached_property
    def appearance(self) -> np.ndarray | None:
        known = [t for t in self.tracklets[-_RECENT:] if t.track.appearance is not None]
        appearances = [cast(np.ndarray, t.track.appearance) for t in known]
        return median_appearance(appearances, [len(t.frames) for t in known]) if known else None

    def coincides(self, other: "_Person") -> bool:
        """Say whether two people are ever seen in the same frame."""
        current: list[_Tracklet] = []
        others = set(other.tracklets)
        for new in (self + other).tracklets:
            current = [old for old in current if old.frames[-1] >= new.frames[0]]
            if any((old in others) != (new in others) and old.coincides(new) for old in current):
                return True
            current.append(new)
        return False


def _link_in_place(pieces: Sequence[Sequence[Track]]) -> list[_Person]:
    """Give each tracklet to whoever was last in its place and has the same appearance."""
    tracklets = [
        _Tracklet.of(track, number)
        for number, piece in enumerate(pieces)
        for track in piece
        if has_body(track.points).any()
    ]
    people: list[_Person] = []
    for _, together in groupby(sorted(tracklets, key=_first_frame), key=_first_frame):
        newcomers = [_Person((tracklet,)) for tracklet in together]
        pairs = [(*fit, n) for n, new in enumerate(newcomers) for fit in _candidates(people, new)]
        taken: dict[int, int] = {}
        for _, old, new in sorted(pairs):
            if new not in taken and old not in taken.values():
                people[old], taken[new] = people[old] + newcomers[new], old
        people += [new for number, new in enumerate(newcomers) if number not in taken]
    return people


def _candidates(people: Sequence[_Person], new: _Person) -> list[tuple[float, int]]:
    """List the people who may be a newcomer, as (cost, position in `people`)."""
    (tracklet,) = new.tracklets
    free = [n for n, old in enumerate(people) if _is_free(old, tracklet)]
    candidates = []
    for number in free:
        old = people[number]
        if (moved := distance(old.latest.exit, tracklet.entrance)) >= SAME_PLACE:
            continue
        cost = 0.0
        seamless = tracklet.continues(old.latest)
        if new.appearance is not None and old.appearance is not None and not seamless:
            # The light may have drifted since the person was first seen.
            earlier = old.appearance, old.latest.track.appearance
            cost = min(relit_dissimilarity(e, new.appearance) for e in earlier if e is not None)
            if cost > _IN_PLACE + _IN_PLACE_BRIEFLY / math.sqrt(min(old.seen, new.seen)):
                continue
            others = [people[n] for n in free]
            if cost > _ELSEWHERE and any(u < cost / 2 for u, _ in _lookalikes(new, others)):
                continue
        candidates.append((moved + cost, number))
    return candidates


def _is_free(person: _Person, tracklet: _Tracklet) -> bool:
    if person.latest.frames[-1] < tracklet.frames[0]:
        return True
    return not any(map(tracklet.coincides, person.tracklets[-_RECENT:]))


def _lookalikes(person: _Person, people: Sequence[_Person]) -> list[tuple[float, int]]:
    """List those who resemble a person enough to be them in another place, best first.

    Each is given as (dissimilarity, position in `people`).
    """
    known = {n: other.appearance for n, other in enumerate(people) if other.appearance is not None}
    if person.appearance is None or not known:
        return []
    cost = dissimilarity(person.appearance, np.stack([*known.values()]))
    briefer = np.minimum([people[n].seen for n in known], person.seen)
    close = cost <= _ELSEWHERE + _ELSEWHERE_BRIEFLY / np.sqrt(briefer)
    return sorted(zip(cost[close].tolist(), np.array([*known])[close].tolist(), strict=True))


def _link_by_appearance(linked: Sequence[_Person]) -> list[_Person]:
    """Join people of one appearance who are never seen together, unless the match is ambiguous."""
    people: list[_Person] = []
    # Whoever is seen longest has the surest appearance, so the others are compared with it.
    for new in sorted(linked, key=lambda person: -person.seen):
        fits = [(cost, n) for cost, n in _lookalikes(new, people) if not people[n].coincides(new)]
        if fits and not _is_ambiguous(new, people[fits[0][1]], fits[0][0], linked):
            people[fits[0][1]] += new
        else:
            people.append(new)
    return people


def _is_ambiguous(new: _Person, old: _Person, cost: float, everyone: Sequence[_Person]) -> bool:
    """Say whether somebody who is seen beside one of the two resembles the other as much."""
    return any(
        rival < cost + _CLEAR_MARGIN
        and everyone[number].tracklets[0] not in (*new.tracklets, *old.tracklets)
        and everyone[number].coincides(beside)
        for one, beside in ((new, old), (old, new))
        for rival, number in _lookalikes(one, everyone)
    )


def _split_at_absences(people: Sequence[_Person]) -> list[_Person]:
    """Limit the rows spent on absences, by splitting the people who are seen least.

    This matters only where very many come and go.
    """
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
        for person, cuts in zip(people, breaks, strict=True)
        for first, end in pairwise(sorted(cuts))
    ]


def _ordered_tracks(people: Sequence[_Person]) -> list[Track]:
    """Make tracks: those who are first in their place from left to right, then their successors."""
    firsts: list[_Person] = []
    successors: list[_Person] = []
    for person in sorted(people, key=lambda person: person.tracklets[0].frames[0]):
        first = person.tracklets[0]
        taken = any(
            distance(earlier.entrance, first.entrance) < SAME_PLACE and not earlier.coincides(first)
            for earlier in (other.tracklets[0] for other in firsts)
        )
        (successors if taken else firsts).append(person)
    firsts.sort(key=lambda person: person.tracklets[0].entrance[0])
    return [_merged_track(person) for person in firsts + successors]


def _merged_track(person: _Person) -> Track:
    """Lay a person's tracklets end to end in one track, with NaN between them."""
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
    boxes = np.array([t.track.box for t in person.tracklets if 10 * len(t.frames) >= longest])
    left, top = boxes[:, :2].min(axis=0).tolist()
    right, bottom = boxes[:, 2:].max(axis=0).tolist()
    return Track(points, first, (left, top, right, bottom), person.appearance)


def _is_signing(person: _Person) -> bool:
    """Say whether a hand is raised for a third of a second in all, and not always in one place."""
    for hand in (LEFT_HAND, RIGHT_HAND):
        tips = np.concatenate([_fingertips(t.track.points, hand) for t in person.tracklets])
        raised = tips[tips[:, :, 1].mean(axis=1) < 1.2]
        if len(raised) >= FPS // 3 and np.ptp(raised, axis=0).max() > 0.2:
            return True
    return False


def _fingertips(points: np.ndarray, hand: slice) -> np.ndarray:
    """Give a hand's (frames with a body, 5, 2) tips, in shoulder widths from mid-shoulders."""
    positions = body_positions(points)[:, None]
    tips = points[has_body(points), hand.start + 4 : hand.stop : 4, :2]
    return (tips - positions[..., :2]) / positions[..., 2:]
