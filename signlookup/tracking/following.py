"""Following one person for as long as they stay in one shot."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from signlookup.tracking.change import Glance
from signlookup.tracking.hands import Hands, Seen
from signlookup.tracking.looks import look_of, unlikeness_in_place, usual
from signlookup.tracking.models import Body, find_body
from signlookup.tracking.pictures import Picture
from signlookup.tracking.regions import Region

_STILL, _JUMP, _CUT = 0.003, 0.1, 0.4  # shares of the signing space that changed
SOMEBODY_ELSE, _SURELY, _DOUBTS = 1.45, 2.5, 3
"""A stay ends when the look is this unlike, at once after a jump and else at so many key frames in
a row. `identity` joins two stays again if that was a false alarm."""


@dataclass(eq=False)
class Sightings:
    """What the models saw of one person, by frame number. Most frames have nothing."""

    bodies: dict[int, Body] = field(default_factory=dict)
    hands: tuple[Seen, Seen] = field(default_factory=lambda: ({}, {}))
    looks: list[np.ndarray] = field(default_factory=list)


class Follower:
    """Adds to `sightings`, moving away from `frame` in one direction of time."""

    def __init__(
        self, pictures: Mapping[int, Picture], sightings: Sightings, frame: int, *, careful: bool
    ) -> None:
        self.sightings, self.frame, self.body = sightings, frame, sightings.bodies[frame]
        self._pictures, self._doubts = pictures, 0
        self._glance = Glance(pictures[frame], self.body.signing_space, 64)
        if not sightings.looks:
            sightings.looks.append(look_of(pictures[frame], self.body.points))
        self._hands = Hands(pictures, sightings.hands, careful=careful)
        self._hands.begin(frame, self.body)

    def advance(self, key: int) -> bool:
        """Follow up to the next key frame. False if the shot ends or the person is gone."""
        if key == self.frame:
            return True
        direction = 1 if key > self.frame else -1
        frames = self._until_cut(range(self.frame, key + direction, direction))
        if len(frames) < 2:
            return False
        picture, body = self._pictures[frames[-1]], self.body
        if self._glance.change(picture) > _STILL:
            found = settle_body(picture, body.region)
            found = found if found and apart(found, body) <= 1 else None
            look = None if found is None else look_of(picture, found.points)
            unlikeness = math.inf if look is None else self._unlikeness(look)
            unlike = unlikeness > SOMEBODY_ELSE
            if unlike and (before := self._until_jump(frames, sure=unlikeness > _SURELY)):
                self.advance(before[-1])
                return False
            self._doubts = self._doubts + 1 if unlike else 0
            if found is None or look is None or self._doubts == _DOUBTS:
                return False
            self.sightings.looks.append(look)
            body, self._glance = found, Glance(picture, found.signing_space, 64)
        self._hands.follow(frames, self.body, body)
        self.frame, self.body = frames[-1], body
        self.sightings.bodies[self.frame] = body
        return self.frame == key

    def _unlikeness(self, look: np.ndarray) -> float:
        looks = self.sightings.looks
        return unlikeness_in_place(usual(looks[:: len(looks) // 16 + 1]), look)

    def _until_jump(self, frames: Sequence[int], *, sure: bool) -> Sequence[int]:
        """Up to a change that stands out, or nothing. A cut between like shots changes little."""
        changes = list(self._changes(frames))
        *others, greatest = sorted(changes)
        abrupt = greatest > _JUMP and (sure or greatest > 1.5 * max(others, default=0))
        return frames[: changes.index(greatest) + 1] if abrupt else []

    def _until_cut(self, frames: Sequence[int]) -> Sequence[int]:
        if self._glance.change(self._pictures[frames[-1]]) < _CUT:
            return frames
        cuts = (count for count, change in enumerate(self._changes(frames), 1) if change > _CUT)
        return frames[: next(cuts, None)]

    def _changes(self, frames: Sequence[int]) -> Iterator[float]:
        """Of the signing space, from each frame to the next."""
        for frame, following in pairwise(frames):
            glance = Glance(self._pictures[frame], self.body.signing_space, 32)
            yield glance.change(self._pictures[following])


def settle_body(picture: Picture, region: Region) -> Body | None:
    """The body in a region, looked at twice if the region turns out to have fitted badly."""
    body = find_body(picture, region)
    return body if body is None or fits(region, body) else find_body(picture, body.region)


def fits(region: Region, body: Body) -> bool:
    resized = abs(math.log(body.region.size / region.size))
    return resized <= 0.2 and region.offset(body.region) <= 0.08


def apart(one: Body, other: Body) -> float:
    """In shoulder widths, by the noses or the chests: either may be hidden and only guessed at."""
    noses = math.dist(one.points[0, :2], other.points[0, :2])
    chests = one.signing_space.offset(other.signing_space) * one.signing_space.size
    return min(noses, chests) / max(one.width, other.width)
