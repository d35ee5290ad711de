"""This module follows one person's body for as long as they are in one shot."""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from signlookup.tracking.appearance import (
    appearance_of,
    dissimilarity,
    median_appearance,
    relit_dissimilarity,
)
from signlookup.tracking.hand_tracker import HandsByFrame, HandTracker
from signlookup.tracking.mediapipe_models import Body, find_body
from signlookup.tracking.motion_gate import MotionGate, edge_similarity
from signlookup.tracking.pictures import Picture, Region

_STILL, _CUT = 0.003, 0.4  # shares of the signing space that changed
_SUDDEN = 1.0  # dissimilarity from one frame to the next
_SAME_HEAD = 0.55
"""Two people's heads have an edge similarity under 0.5. One that moves is mostly over 0.7."""
_OTHER_PERSON, _MAX_MISMATCHES = 1.45, 3
"""A tracklet ends when the appearance is this dissimilar at so many key frames in a row.

After a cut it ends at once. `identity` joins the two tracklets again if that was a false alarm.
"""


@dataclass(eq=False)
class Observations:
    """These are what the models found of one person, by frame number. Most frames have nothing."""

    bodies: dict[int, Body] = field(default_factory=dict)
    hands: tuple[HandsByFrame, HandsByFrame] = field(default_factory=lambda: ({}, {}))
    appearances: list[np.ndarray] = field(default_factory=list)


class BodyTracker:
    """A body tracker follows one person from `frame` on, forwards or backwards in time.

    It adds what it finds to `observations`. `careful` trades speed for accuracy of the hands.
    """

    def __init__(
        self,
        pictures: Mapping[int, Picture],
        observations: Observations,
        frame: int,
        *,
        careful: bool,
    ) -> None:
        self.observations, self.frame, self.body = observations, frame, observations.bodies[frame]
        self._pictures, self._mismatches, self._since = pictures, 0, 0
        self._gate = MotionGate(pictures[frame], self.body.signing_space, 64)
        if not observations.appearances:
            observations.appearances.append(appearance_of(pictures[frame], self.body))
        self._hands = HandTracker(pictures, observations.hands, careful=careful)
        self._hands.begin(frame, self.body)

    def advance(self, key: int) -> bool:
        """Follow up to the next key frame. Return False if the shot ends or the person is gone."""
        if key == self.frame:
            return True
        direction = 1 if key > self.frame else -1
        frames = self._until_cut(range(self.frame, key + direction, direction))
        if len(frames) < 2:
            return False
        moved = self._gate.change(self._pictures[frames[-1]]) > _STILL
        if (body := self._body_after(frames) if moved else self.body) is None:
            return False
        self._hands.follow(frames, self.body, body)
        self.frame, self.body = frames[-1], body
        self.observations.bodies[self.frame] = body
        return self.frame == key

    def _body_after(self, frames: Sequence[int]) -> Body | None:
        """Find this person's body in the last of the frames, or None if it is not there.

        If a cut lies between, follow the person up to it first.
        """
        picture = self._pictures[frames[-1]]
        found = fit_body(picture, self.body.region)
        found = found if found and body_distance(found, self.body) <= 1 else None
        appearance = None if found is None else appearance_of(picture, found)
        differs = appearance is None or self._dissimilarity(appearance) > _OTHER_PERSON
        if differs:
            heads = [self._head_similarity(*pair) for pair in pairwise(frames)]
            if min(heads) < _SAME_HEAD:
                self.advance(frames[heads.index(min(heads))])
                return None
            if appearance is not None and self._changes_at_once(frames):
                # Not the head, so a caption or the light has. Compare with this from now on.
                differs, self._since = False, len(self.observations.appearances)
        self._mismatches = self._mismatches + 1 if differs else 0
        if found is None or appearance is None or self._mismatches == _MAX_MISMATCHES:
            return None
        self.observations.appearances.append(appearance)
        self._gate = MotionGate(picture, found.signing_space, 64)
        return found

    def _dissimilarity(self, appearance: np.ndarray) -> float:
        appearances = self.observations.appearances[self._since :]
        return relit_dissimilarity(
            median_appearance(appearances[:: len(appearances) // 16 + 1]), appearance
        )

    def _changes_at_once(self, frames: Sequence[int]) -> bool:
        """Say whether the appearance jumps, and does not drift as in a dissolve to another."""
        appearances = np.stack([appearance_of(self._pictures[n], self.body) for n in frames])
        *others, greatest = sorted(np.nan_to_num(dissimilarity(appearances[:-1], appearances[1:])))
        return bool(greatest > max(_SUDDEN, 1.5 * max(others, default=0)))

    def _head_similarity(self, frame: int, following: int) -> float:
        x, y = self.body.points[0, :2].tolist()
        head = Region(x, y, 0.8 * self.body.width)
        return edge_similarity(self._pictures[frame], self._pictures[following], head)

    def _until_cut(self, frames: Sequence[int]) -> Sequence[int]:
        """Keep the frames that come before the first shot change, if there is one."""
        if self._gate.change(self._pictures[frames[-1]]) < _CUT:
            return frames
        for count, pair in enumerate(pairwise(frames), 1):
            gate = MotionGate(self._pictures[pair[0]], self.body.signing_space, 32)
            jumps = gate.change(self._pictures[pair[1]]) > _CUT
            if jumps and self._head_similarity(*pair) < _SAME_HEAD:
                return frames[:count]
        return frames


def fit_body(picture: Picture, region: Region) -> Body | None:
    """Find the body in a region, running the model again if the region fitted it badly."""
    body = find_body(picture, region)
    return body if body is None or fits_region(region, body) else find_body(picture, body.region)


def fits_region(region: Region, body: Body) -> bool:
    """Say whether a body has about the place and size of the region in which it was found."""
    resized = abs(math.log(body.region.size / region.size))
    return resized <= 0.2 and region.offset(body.region) <= 0.08


def body_distance(one: Body, other: Body) -> float:
    """Measure how far apart two bodies are, in shoulder widths.

    It is the nearer of the noses and the chests, since either may be hidden and only guessed at.
    """
    noses = math.dist(one.points[0, :2], other.points[0, :2])
    chests = one.signing_space.offset(other.signing_space) * one.signing_space.size
    return min(noses, chests) / max(one.width, other.width)


def is_clear_of(body: Body, others: Iterable[Body], margin: float) -> bool:
    """Say whether a body is over `margin` shoulder widths from each of the others."""
    return all(body_distance(body, other) > margin for other in others)
