"""Following one person's two hands from one key frame to the next.

The body model says at each key frame which hand is which. Between key frames each hand is looked
for where it last was, and only in frames where it looks different.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from signlookup.core.tracks import LEFT_SHOULDER, LEFT_WRIST, RIGHT_SHOULDER
from signlookup.tracking.mediapipe_models import LEFT, RIGHT, Body, Hand, find_hand, frame_hand
from signlookup.tracking.motion_gate import MotionGate
from signlookup.tracking.pictures import Picture, Region

Seen = dict[int, Hand]
"""One hand by frame number."""

_SURE = 0.25
"""A hand seen edge-on often scores no more, and where there is no hand the score is near 0."""
_STILL, _MOVED = 0.02, 0.2  # shares of a hand's region that changed
_ASTRAY = 0.4  # shoulder widths between a followed hand and the body's wrist
_RESTING = 1.45  # shoulder widths below the shoulders


class HandTracker:
    """Writes what it finds into `seen`, the left hand's and the right's."""

    def __init__(
        self, pictures: Mapping[int, Picture], seen: tuple[Seen, Seen], *, careful: bool
    ) -> None:
        self._pictures, self._seen, self._careful = pictures, seen, careful
        self._spacing = 1 if careful else 2
        self._glances: dict[int, MotionGate] = {}

    def begin(self, frame: int, body: Body) -> None:
        """Find the hands with nothing to go on but the body, unless that has been done."""
        for side in (LEFT, RIGHT):
            hand = self._seen[side].get(frame) or self._from_body(frame, body, side)
            if hand is not None:
                self._seen[side][frame] = hand
        self._settle(frame, body)
        self._remember(frame)

    def follow(self, frames: Sequence[int], before: Body, body: Body) -> None:
        """From `frames[0]`, which is done, to the key frame `frames[-1]`; either way in time."""
        key = frames[-1]
        for side in (LEFT, RIGHT):
            if frames[0] in self._seen[side]:
                self._onwards(side, frames, before, body)
        # The same body means that nothing has moved, so there is nothing new to find.
        sides = () if body is before else (LEFT, RIGHT)
        found_anew = [side for side in sides if self._check(side, key, body)]
        self._settle(key, body)
        for side in found_anew:
            if key in self._seen[side]:
                self._backwards(side, frames, before)
        for side in sides:
            if frames[0] not in self._seen[side]:
                self._between(side, frames, before, body)
        for frame in frames[1:-1]:
            self._settle(frame, None)
        self._remember(key)

    def _onwards(self, side: int, frames: Sequence[int], before: Body, body: Body) -> None:
        seen, last, end = self._seen[side], 0, len(frames) - 1
        hand = seen[frames[0]]
        resting = _rests(before, side) and _rests(body, side)
        spacing = self._spacing + (not self._careful and _matters_less(before, body, side))
        for step in range(1, end + 1):
            picture = self._pictures[frames[step]]
            change = self._glances[side].change(picture)
            if change < _STILL:
                seen[frames[step]], last = hand, step
                continue
            due = min(step - last, end - step) >= spacing and not resting
            if step < end and not (due and change > (_STILL if self._careful else _MOVED)):
                continue
            prior = self._heading_for(
                body.hand_region(side), hand.region, (step - last) / (end - last)
            )
            found = self._near(picture, prior, side)
            if found is None:
                return
            hand, last = found, step
            seen[frames[step]] = hand
            self._glances[side] = _glance(picture, hand)

    def _check(self, side: int, key: int, body: Body) -> bool:
        """Look again from the body if the hand is lost or astray; say if that did better."""
        followed = self._seen[side].get(key)
        near = followed is not None and _doubt(followed, body, side) < _ASTRAY
        if near and self._usurper(key, body) != side:
            return False
        found = self._from_body(key, body, side)
        if found is None:
            if followed is not None and _doubt(followed, body, side) > 2 * _ASTRAY:
                del self._seen[side][key]
            return False
        kept = followed is not None and _doubt(followed, body, side) <= _doubt(found, body, side)
        if kept and self._usurper(key, body) != side:
            return False
        self._seen[side][key] = found
        self._glances.pop(side, None)
        return followed is None or not _same(followed, found)

    def _backwards(self, side: int, frames: Sequence[int], before: Body) -> None:
        """Redo the frames before a key frame at which the hand was found anew."""
        seen = self._seen[side]
        hand = seen[frames[-1]]
        for step in range(len(frames) - 1 - self._spacing, 0, -self._spacing):
            earlier = next((n for n in range(step, -1, -1) if frames[n] in seen), None)
            prior = hand.region
            if earlier == step and prior.offset(seen[frames[step]].region) < 0.3:
                return
            share = self._spacing / (step + self._spacing - (earlier or 0))
            if earlier is None:
                prior = self._heading_for(before.hand_region(side), prior, share)
            elif earlier < step:
                prior = prior.towards(seen[frames[earlier]].region, share)
            found = self._near(self._pictures[frames[step]], prior, side)
            if found is not None:
                for frame in frames[step : step + self._spacing]:
                    seen.pop(frame, None)
                seen[frames[step]] = hand = found
            elif earlier is None:
                return

    def _between(self, side: int, frames: Sequence[int], before: Body, body: Body) -> None:
        """Seek a hand that the key frames did not show, where the arm says that it went."""
        seen, middle = self._seen[side], len(frames) // 2 // self._spacing * self._spacing
        if not middle or any(frame in seen for frame in frames[: middle + 2]):
            return
        if not all(_is_up(one, side) for one in (before, body)):
            return
        prior = before.hand_region(side).towards(body.hand_region(side), middle / (len(frames) - 1))
        for frame in frames[middle : -1 : self._spacing]:
            picture, rough = self._pictures[frame], frame == frames[middle]
            if frame in seen or (found := self._near(picture, prior, side, rough=rough)) is None:
                return
            seen[frame], prior = found, found.region

    def _heading_for(self, goal: Region, hand: Region, share: float) -> Region:
        """Where to expect a hand after a share of the time in which its wrist gets to `goal`."""
        if hand.offset(goal) < 0.25:
            return hand
        # From one frame to the next, a hand's own place says as much as the body's rough wrist.
        share = share / 2 if self._careful else share
        return hand.towards(Region(goal.x, goal.y, hand.size, goal.angle), share)

    def _near(
        self, picture: Picture, prior: Region, side: int, *, rough: bool = False
    ) -> Hand | None:
        """`prior` has the hand's last size, unless it is a `rough` one from the body."""
        if not _in_picture(picture, prior):
            return None
        framed = frame_hand(picture, prior.scaled(1.4))
        if not (self._careful or rough):
            # With few second looks to mend it, the framing model's size is evened with the last.
            framed = framed.scaled(math.sqrt(prior.size / framed.size))
        return self._look(picture, framed, side)

    def _from_body(self, frame: int, body: Body, side: int) -> Hand | None:
        picture, rough = self._pictures[frame], body.hand_region(side)
        if body.visibility[LEFT_WRIST + side] < 0.1 or not _in_picture(picture, rough):
            return None
        hand = self._look(picture, frame_hand(picture, rough), side)
        if hand is None and _is_up(body, side):
            # Framing goes wrong for a hand that points at the camera or touches the other.
            return self._look(
                picture, Region(rough.x, rough.y, 0.7 * body.width, rough.angle), side
            )
        return hand

    def _look(self, picture: Picture, region: Region, side: int) -> Hand | None:
        """The hand in a region, looked at twice if it turns out to have been framed badly."""
        hand = find_hand(picture, region)
        own = hand.region
        misfit = max(
            region.offset(own) / 0.15,
            abs(region.turn(own)) / 0.6,
            abs(math.log(own.size / region.size)) / 0.35,
        )
        unsure = 0.05 < hand.score < _SURE
        if unsure or (hand.score >= _SURE and misfit > (0.5 if self._careful else 2)):
            again = find_hand(picture, own)
            if again.score > min(hand.score, 0.8):
                hand = again
        return hand if hand.score >= _SURE else None

    def _settle(self, frame: int, body: Body | None) -> None:
        """Where both sides have found the same hand, leave it to one."""
        side = self._usurper(frame, body)
        if side is not None:
            del self._seen[side][frame]

    def _usurper(self, frame: int, body: Body | None) -> int | None:
        """The side that has found the other side's hand, if either has."""
        left, right = (seen.get(frame) for seen in self._seen)
        if left is None or right is None or not _same(left, right):
            return None
        return LEFT if _doubt(right, body, RIGHT) < _doubt(left, body, LEFT) else RIGHT

    def _remember(self, frame: int) -> None:
        for side, seen in enumerate(self._seen):
            if frame not in seen:
                self._glances.pop(side, None)
            elif side not in self._glances:
                self._glances[side] = _glance(self._pictures[frame], seen[frame])


def shows_a_hand(picture: Picture, body: Body) -> bool:
    """Whether the hand model is sure of a hand of the right size at either wrist."""
    for side in (LEFT, RIGHT):
        if _in_picture(picture, rough := body.hand_region(side)):
            hand = find_hand(picture, frame_hand(picture, rough))
            suits = (
                _doubt(hand, body, side) < 2 * _ASTRAY
                and 0.25 < hand.region.size / body.width < 1.3
            )
            if hand.score > 0.8 and suits:
                return True
    return False


def _glance(picture: Picture, hand: Hand) -> MotionGate:
    return MotionGate(picture, hand.region.scaled(0.9), 24)


def _in_picture(picture: Picture, region: Region) -> bool:
    margin = 0.1 * region.size
    return (
        -margin < region.x < picture.width + margin and -margin < region.y < picture.height + margin
    )


def _rests(body: Body, side: int) -> bool:
    shoulders = body.points[[LEFT_SHOULDER, RIGHT_SHOULDER], 1].mean()
    return body.hand_region(side).y - shoulders > _RESTING * body.width


def _matters_less(before: Body, body: Body, side: int) -> bool:
    """Whether a hand is the lower and the slower of the two, taken together."""

    def idleness(side: int) -> float:
        one, other = before.hand_region(side), body.hand_region(side)
        return (one.y + other.y) / 2 - one.offset(other) * one.size

    return idleness(side) - idleness(1 - side) > 0.3 * body.width


def _is_up(body: Body, side: int) -> bool:
    return body.visibility[LEFT_WRIST + side] > 0.7 and not _rests(body, side)


def _same(one: Hand, other: Hand) -> bool:
    apart = np.linalg.norm(one.points[:, :2] - other.points[:, :2], axis=1).mean()
    return apart < 0.12 * max(one.region.size, other.region.size)


def _doubt(hand: Hand, body: Body | None, side: int) -> float:
    """How little a hand suits this side's arm, counted in shoulder widths from its wrist."""
    doubt = 0.25 * abs(hand.rightness - side)
    if body is not None:
        doubt += math.dist(hand.points[0, :2], body.points[LEFT_WRIST + side, :2]) / body.width
        doubt += 0.25 * max(abs(hand.region.turn(body.hand_region(side))) - 1, 0)
    return doubt
