"""This module follows one person's two hands from one key frame to the next.

The body model says at each key frame which hand is which. Between key frames each hand is sought
where it last was, and only in frames where its pixels have changed.
"""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from signlookup.core.tracks import LEFT_SHOULDER, LEFT_WRIST, RIGHT_SHOULDER
from signlookup.tracking.mediapipe_models import LEFT, RIGHT, Body, Hand, find_hand, recrop_hand
from signlookup.tracking.motion_gate import MotionGate
from signlookup.tracking.pictures import Picture, Region

HandsByFrame = dict[int, Hand]
"""This maps frame numbers to what was found of one hand."""

_MIN_SCORE = 0.25
"""A hand seen edge-on often scores no more than this. With no hand, the score is near 0."""
_STILL, _MOVED = 0.02, 0.2  # shares of a hand's region that changed
_MAX_DRIFT = 0.4  # shoulder widths between a followed hand and the body's wrist
_RESTING = 1.45  # shoulder widths below the shoulders


class HandTracker:
    """A hand tracker writes what it finds into `seen`, for the left hand and the right.

    If `careful`, it runs the models on every frame in which a hand has moved.
    """

    def __init__(
        self,
        pictures: Mapping[int, Picture],
        seen: tuple[HandsByFrame, HandsByFrame],
        *,
        careful: bool,
    ) -> None:
        self._pictures, self._seen, self._careful = pictures, seen, careful
        self._spacing = 1 if careful else 2
        self._gates: dict[int, MotionGate] = {}

    def begin(self, frame: int, body: Body) -> None:
        """Find the hands with nothing to go on but the body, unless that has been done."""
        for side in (LEFT, RIGHT):
            hand = self._seen[side].get(frame) or self._find_at_wrist(frame, body, side)
            if hand is not None:
                self._seen[side][frame] = hand
        self._drop_duplicate(frame, body)
        self._update_gates(frame)

    def follow(self, frames: Sequence[int], before: Body, body: Body) -> None:
        """Track from `frames[0]`, which is done, to the key frame `frames[-1]`.

        The frames may run either way in time. `before` and `body` are the bodies at the two ends.
        """
        key = frames[-1]
        for side in (LEFT, RIGHT):
            if frames[0] in self._seen[side]:
                self._track_forwards(side, frames, before, body)
        # The same body means that nothing has moved, so there is nothing new to find.
        sides = () if body is before else (LEFT, RIGHT)
        found_anew = [side for side in sides if self._redetect(side, key, body)]
        self._drop_duplicate(key, body)
        for side in found_anew:
            if key in self._seen[side]:
                self._track_backwards(side, frames, before)
        for side in sides:
            if frames[0] not in self._seen[side]:
                self._search_between(side, frames, before, body)
        for frame in frames[1:-1]:
            self._drop_duplicate(frame, None)
        self._update_gates(key)

    def _track_forwards(self, side: int, frames: Sequence[int], before: Body, body: Body) -> None:
        """Follow a hand from the first frame until it is lost, running the model when due."""
        seen, last, end = self._seen[side], 0, len(frames) - 1
        hand = seen[frames[0]]
        resting = _rests(before, side) and _rests(body, side)
        spacing = self._spacing + (not self._careful and _is_idler(before, body, side))
        for step in range(1, end + 1):
            picture = self._pictures[frames[step]]
            change = self._gates[side].change(picture)
            if change < _STILL:
                seen[frames[step]], last = hand, step
                continue
            due = min(step - last, end - step) >= spacing and not resting
            if step < end and not (due and change > (_STILL if self._careful else _MOVED)):
                continue
            prior = self._predict(body.hand_region(side), hand.region, (step - last) / (end - last))
            found = self._find_near(picture, prior)
            if found is None:
                return
            hand, last = found, step
            seen[frames[step]] = hand
            self._gates[side] = _gate(picture, hand)

    def _redetect(self, side: int, key: int, body: Body) -> bool:
        """Seek a lost or drifting hand at the body's wrist. Say whether that found another."""
        followed = self._seen[side].get(key)
        # For a lost hand, NaN makes every comparison below false.
        misfit = math.nan if followed is None else _misfit(followed, body, side)
        if misfit < _MAX_DRIFT and self._duplicate_side(key, body) != side:
            return False
        found = self._find_at_wrist(key, body, side)
        if found is None:
            if misfit > 2 * _MAX_DRIFT:
                del self._seen[side][key]
            return False
        if misfit <= _misfit(found, body, side) and self._duplicate_side(key, body) != side:
            return False
        self._seen[side][key] = found
        self._gates.pop(side, None)
        return followed is None or not _same_hand(followed, found)

    def _track_backwards(self, side: int, frames: Sequence[int], before: Body) -> None:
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
                prior = self._predict(before.hand_region(side), prior, share)
            elif earlier < step:
                prior = prior.blend(seen[frames[earlier]].region, share)
            found = self._find_near(self._pictures[frames[step]], prior)
            if found is not None:
                for frame in frames[step : step + self._spacing]:
                    seen.pop(frame, None)
                seen[frames[step]] = hand = found
            elif earlier is None:
                return

    def _search_between(self, side: int, frames: Sequence[int], before: Body, body: Body) -> None:
        """Seek a hand that the key frames did not show, where the arm says that it went."""
        seen, middle = self._seen[side], len(frames) // 2 // self._spacing * self._spacing
        if not middle or any(frame in seen for frame in frames[: middle + 2]):
            return
        if not all(_is_up(one, side) for one in (before, body)):
            return
        prior = before.hand_region(side).blend(body.hand_region(side), middle / (len(frames) - 1))
        for frame in frames[middle : -1 : self._spacing]:
            picture, rough = self._pictures[frame], frame == frames[middle]
            if frame in seen or (found := self._find_near(picture, prior, rough=rough)) is None:
                return
            seen[frame], prior = found, found.region

    def _predict(self, goal: Region, hand: Region, share: float) -> Region:
        """Predict a hand's region after a share of the time its wrist takes to reach `goal`."""
        if hand.offset(goal) < 0.25:
            return hand
        # From one frame to the next, a hand's own place says as much as the body's rough wrist.
        share = share / 2 if self._careful else share
        return hand.blend(Region(goal.x, goal.y, hand.size, goal.angle), share)

    def _find_near(self, picture: Picture, prior: Region, *, rough: bool = False) -> Hand | None:
        """Find a hand near `prior`, which has its last size unless it is a `rough` guess."""
        if not _in_picture(picture, prior):
            return None
        framed = recrop_hand(picture, prior.scaled(1.4))
        if not (self._careful or rough):
            # With few second runs to mend it, the framing model's size is evened with the last.
            framed = framed.scaled(math.sqrt(prior.size / framed.size))
        return self._fit(picture, framed)

    def _find_at_wrist(self, frame: int, body: Body, side: int) -> Hand | None:
        picture, rough = self._pictures[frame], body.hand_region(side)
        if body.visibility[LEFT_WRIST + side] < 0.1 or not _in_picture(picture, rough):
            return None
        hand = self._fit(picture, recrop_hand(picture, rough))
        if hand is None and _is_up(body, side):
            # Framing goes wrong for a hand that points at the camera or touches the other.
            return self._fit(picture, Region(rough.x, rough.y, 0.7 * body.width, rough.angle))
        return hand

    def _fit(self, picture: Picture, region: Region) -> Hand | None:
        """Find the hand in a region, running the model again if it was framed badly."""
        hand = find_hand(picture, region)
        fitted = hand.region
        error = max(
            region.offset(fitted) / 0.15,
            abs(region.angle_to(fitted)) / 0.6,
            abs(math.log(fitted.size / region.size)) / 0.35,
        )
        unsure = 0.05 < hand.score < _MIN_SCORE
        if unsure or (hand.score >= _MIN_SCORE and error > (0.5 if self._careful else 2)):
            again = find_hand(picture, fitted)
            if again.score > min(hand.score, 0.8):
                hand = again
        return hand if hand.score >= _MIN_SCORE else None

    def _drop_duplicate(self, frame: int, body: Body | None) -> None:
        """Leave a hand that both sides have found to the side that it fits better."""
        side = self._duplicate_side(frame, body)
        if side is not None:
            del self._seen[side][frame]

    def _duplicate_side(self, frame: int, body: Body | None) -> int | None:
        """Give the side that has found the other side's hand, if either has."""
        left, right = (seen.get(frame) for seen in self._seen)
        if left is None or right is None or not _same_hand(left, right):
            return None
        return LEFT if _misfit(right, body, RIGHT) < _misfit(left, body, LEFT) else RIGHT

    def _update_gates(self, frame: int) -> None:
        for side, seen in enumerate(self._seen):
            if frame not in seen:
                self._gates.pop(side, None)
            elif side not in self._gates:
                self._gates[side] = _gate(self._pictures[frame], seen[frame])


def shows_a_hand(picture: Picture, body: Body) -> bool:
    """Say whether the hand model is sure of a hand of the right size at either wrist."""
    for side in (LEFT, RIGHT):
        if _in_picture(picture, rough := body.hand_region(side)):
            hand = find_hand(picture, recrop_hand(picture, rough))
            at_wrist = _misfit(hand, body, side) < 2 * _MAX_DRIFT
            if hand.score > 0.8 and at_wrist and 0.25 < hand.region.size / body.width < 1.3:
                return True
    return False


def _gate(picture: Picture, hand: Hand) -> MotionGate:
    return MotionGate(picture, hand.region.scaled(0.9), 24)


def _in_picture(picture: Picture, region: Region) -> bool:
    margin = 0.1 * region.size
    return (
        -margin < region.x < picture.width + margin and -margin < region.y < picture.height + margin
    )


def _rests(body: Body, side: int) -> bool:
    shoulders = body.points[[LEFT_SHOULDER, RIGHT_SHOULDER], 1].mean()
    return body.hand_region(side).y - shoulders > _RESTING * body.width


def _is_idler(before: Body, body: Body, side: int) -> bool:
    """Say whether a hand is the lower and the slower of the two, taken together."""

    def idleness(side: int) -> float:
        one, other = before.hand_region(side), body.hand_region(side)
        return (one.y + other.y) / 2 - one.offset(other) * one.size

    return idleness(side) - idleness(1 - side) > 0.3 * body.width


def _is_up(body: Body, side: int) -> bool:
    return body.visibility[LEFT_WRIST + side] > 0.7 and not _rests(body, side)


def _same_hand(one: Hand, other: Hand) -> bool:
    apart = np.linalg.norm(one.points[:, :2] - other.points[:, :2], axis=1).mean()
    return apart < 0.12 * max(one.region.size, other.region.size)


def _misfit(hand: Hand, body: Body | None, side: int) -> float:
    """Measure how badly a hand fits this side's arm, counted in shoulder widths from its wrist."""
    doubt = 0.25 * abs(hand.rightness - side)
    if body is not None:
        doubt += math.dist(hand.points[0, :2], body.points[LEFT_WRIST + side, :2]) / body.width
        doubt += 0.25 * max(abs(hand.region.angle_to(body.hand_region(side))) - 1, 0)
    return doubt
