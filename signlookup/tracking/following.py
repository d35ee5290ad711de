"""Following one person for as long as they stay in one shot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

from signlookup.tracking.change import Glance
from signlookup.tracking.hands import Hands, Seen
from signlookup.tracking.models import Body, find_body
from signlookup.tracking.regions import Picture, Region

_STILL, _CUT = 0.003, 0.4  # shares of the signing space that changed


@dataclass(eq=False)
class Sightings:
    """What the models saw of one person, by frame number. Most frames have nothing."""

    bodies: dict[int, Body] = field(default_factory=dict)
    hands: tuple[Seen, Seen] = field(default_factory=lambda: ({}, {}))


class Follower:
    """Adds to `sightings`, moving away from `frame` in one direction of time."""

    def __init__(
        self, pictures: Mapping[int, Picture], sightings: Sightings, frame: int, *, careful: bool
    ) -> None:
        self.sightings, self.frame, self.body = sightings, frame, sightings.bodies[frame]
        self._pictures = pictures
        self._glance = Glance(pictures[frame], self.body.signing_space, 64)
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
            if found is None or apart(found, body) > 1:
                return False
            body, self._glance = found, Glance(picture, found.signing_space, 64)
        self._hands.follow(frames, self.body, body)
        self.frame, self.body = frames[-1], body
        self.sightings.bodies[self.frame] = body
        return self.frame == key

    def _until_cut(self, frames: Sequence[int]) -> Sequence[int]:
        if self._glance.change(self._pictures[frames[-1]]) < _CUT:
            return frames
        for count, (frame, following) in enumerate(pairwise(frames), 1):
            glance = Glance(self._pictures[frame], self.body.signing_space, 32)
            if glance.change(self._pictures[following]) > _CUT:
                return frames[:count]
        return frames


def settle_body(picture: Picture, region: Region) -> Body | None:
    """The body in a region, looked at twice if the region turns out to have fitted badly."""
    body = find_body(picture, region)
    if body is None:
        return None
    resized = abs(math.log(body.region.size / region.size))
    if resized > 0.2 or region.offset(body.region) > 0.08:
        return find_body(picture, body.region)
    return body


def apart(one: Body, other: Body) -> float:
    """From nose to nose, in shoulder widths."""
    return math.dist(one.points[0, :2], other.points[0, :2]) / max(one.width, other.width)
