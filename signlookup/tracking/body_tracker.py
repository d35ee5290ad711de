"""Following one person for as long as they stay in one shot."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from signlookup.tracking.appearance import appearance_of, unlikeness, unlikeness_in_place, usual
from signlookup.tracking.hand_tracker import HandTracker, Seen
from signlookup.tracking.mediapipe_models import Body, find_body
from signlookup.tracking.motion_gate import MotionGate, edge_likeness
from signlookup.tracking.pictures import Picture, Region

_STILL, _CUT = 0.003, 0.4  # shares of the signing space that changed
_SUDDEN = 1.0  # unlikeness from one frame to the next
_SAME_HEAD = 0.55
"""Two people's heads, laid over each other, are under 0.5; one that moves is mostly over 0.7."""
SOMEBODY_ELSE, _DOUBTS = 1.45, 3
"""A stay ends when the look is this unlike, at once after a cut and else at so many key frames in
a row. `identity` joins two stays again if that was a false alarm."""


@dataclass(eq=False)
class Sightings:
    """What the models saw of one person, by frame number. Most frames have nothing."""

    bodies: dict[int, Body] = field(default_factory=dict)
    hands: tuple[Seen, Seen] = field(default_factory=lambda: ({}, {}))
    appearances: list[np.ndarray] = field(default_factory=list)


class BodyTracker:
    """Adds to `sightings`, moving away from `frame` in one direction of time."""

    def __init__(
        self, pictures: Mapping[int, Picture], sightings: Sightings, frame: int, *, careful: bool
    ) -> None:
        self.sightings, self.frame, self.body = sightings, frame, sightings.bodies[frame]
        self._pictures, self._doubts, self._since = pictures, 0, 0
        self._glance = MotionGate(pictures[frame], self.body.signing_space, 64)
        if not sightings.appearances:
            sightings.appearances.append(appearance_of(pictures[frame], self.body))
        self._hands = HandTracker(pictures, sightings.hands, careful=careful)
        self._hands.begin(frame, self.body)

    def advance(self, key: int) -> bool:
        """Follow up to the next key frame. False if the shot ends or the person is gone."""
        if key == self.frame:
            return True
        direction = 1 if key > self.frame else -1
        frames = self._until_cut(range(self.frame, key + direction, direction))
        if len(frames) < 2:
            return False
        moved = self._glance.change(self._pictures[frames[-1]]) > _STILL
        if (body := self._body_after(frames) if moved else self.body) is None:
            return False
        self._hands.follow(frames, self.body, body)
        self.frame, self.body = frames[-1], body
        self.sightings.bodies[self.frame] = body
        return self.frame == key

    def _body_after(self, frames: Sequence[int]) -> Body | None:
        """In the last frame. None if it is nobody's or another's; a cut is followed up to."""
        picture = self._pictures[frames[-1]]
        found = settle_body(picture, self.body.region)
        found = found if found and apart(found, self.body) <= 1 else None
        appearance = None if found is None else appearance_of(picture, found)
        unlike = appearance is None or self._unlikeness(appearance) > SOMEBODY_ELSE
        if unlike:
            heads = [self._head_likeness(*pair) for pair in pairwise(frames)]
            if min(heads) < _SAME_HEAD:
                self.advance(frames[heads.index(min(heads))])
                return None
            if appearance is not None and self._changes_at_once(frames):
                # Not the head, so a caption or the light has. This look is the new measure.
                unlike, self._since = False, len(self.sightings.appearances)
        self._doubts = self._doubts + 1 if unlike else 0
        if found is None or appearance is None or self._doubts == _DOUBTS:
            return None
        self.sightings.appearances.append(appearance)
        self._glance = MotionGate(picture, found.signing_space, 64)
        return found

    def _unlikeness(self, appearance: np.ndarray) -> float:
        appearances = self.sightings.appearances[self._since :]
        return unlikeness_in_place(usual(appearances[:: len(appearances) // 16 + 1]), appearance)

    def _changes_at_once(self, frames: Sequence[int]) -> bool:
        """Whether the look does, and not little by little as in a dissolve to somebody else."""
        appearances = np.stack(
            [appearance_of(self._pictures[frame], self.body) for frame in frames]
        )
        *others, greatest = sorted(np.nan_to_num(unlikeness(appearances[:-1], appearances[1:])))
        return bool(greatest > max(_SUDDEN, 1.5 * max(others, default=0)))

    def _head_likeness(self, frame: int, following: int) -> float:
        x, y = self.body.points[0, :2].tolist()
        head = Region(x, y, 0.8 * self.body.width)
        return edge_likeness(self._pictures[frame], self._pictures[following], head)

    def _until_cut(self, frames: Sequence[int]) -> Sequence[int]:
        if self._glance.change(self._pictures[frames[-1]]) < _CUT:
            return frames
        for count, pair in enumerate(pairwise(frames), 1):
            glance = MotionGate(self._pictures[pair[0]], self.body.signing_space, 32)
            jumps = glance.change(self._pictures[pair[1]]) > _CUT
            if jumps and self._head_likeness(*pair) < _SAME_HEAD:
                return frames[:count]
        return frames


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
