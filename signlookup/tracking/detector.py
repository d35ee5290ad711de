"""Finding people who are not being followed yet, down to an interpreter in an inset."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from signlookup.tracking.body_tracker import apart, fits, settle_body
from signlookup.tracking.hand_tracker import shows_a_hand
from signlookup.tracking.mediapipe_models import (
    Body,
    Detection,
    detect_faces,
    detect_people,
    find_body,
)
from signlookup.tracking.motion_gate import MotionGate
from signlookup.tracking.pictures import Picture, Region

_SMALLEST_TILE = 192  # The face detector's input: a smaller tile would show it nothing new.
_TILES_AT_A_TIME = 5
_GUESSES_AT_A_TIME, _LOOKS = 3, 4
_CLEAR_FACE = 1.5
_SIDE = 32


class PersonDetector:
    """Searches the whole picture for people and tiles of it for small faces.

    A region is searched again only after something in it has changed outside the signing space of
    the people who are known, so an empty or still background costs nothing. Where no face is clear,
    the detector's guesses are tried, and a body counts only if it has a hand.
    """

    def __init__(self, width: int, height: int) -> None:
        self._whole = Region(width / 2, height / 2, max(width, height))
        self._tiles = _tiles(width, height)  # The one that has waited longest comes first.
        self._searched: dict[Region, MotionGate] = {}
        self._turn = 0

    def find(self, picture: Picture, known: Sequence[Body], lost: Sequence[Body]) -> Iterator[Body]:
        """New people. `lost` are those who were followed until a moment ago."""
        known, guesses = list(known), []

        def newcomer(body: Body | None) -> Iterator[Body]:
            if body is not None and all(apart(body, other) > 0.5 for other in known):
                known.append(body)
                yield body

        for seen in self._detections(picture, known, lost):
            if seen.logit < _CLEAR_FACE:
                guesses.append(seen)
            elif not _is_known(seen.face, known):
                yield from newcomer(_with_face(picture, seen))
        for before in lost:
            if not _within(before.signing_space, known):
                yield from newcomer(_without_face(picture, before.region))
        allowed = _GUESSES_AT_A_TIME
        for seen in sorted(guesses, key=lambda seen: -seen.logit):
            if seen.logit > 0 and not _is_known(seen.face, known):
                body = None if _within(seen.face, known) else _without_face(picture, seen.region)
                if body is None and not _within(seen.face, [*known, *lost]):
                    body = _with_face(picture, seen)
                yield from newcomer(body)
            elif allowed and abs(seen.region.angle) < 1 and not _within(seen.face, known):
                allowed -= 1
                yield from newcomer(_without_face(picture, seen.region))

    def _detections(
        self, picture: Picture, known: list[Body], lost: Sequence[Body]
    ) -> Iterator[Detection]:
        """`known` grows while this runs."""
        first = not self._searched
        for body in lost:
            yield from detect_people(picture, body.signing_space)
        if self._due(self._whole, picture, known):
            yield from detect_people(picture, self._whole)
        allowed = len(self._tiles) if first or not known else _TILES_AT_A_TIME
        stirring = []
        for tile in list(self._tiles):
            if allowed and (place := self._due(tile, picture, known)):
                allowed -= 1
                self._tiles.remove(tile)
                self._tiles.append(tile)
                stirring += [place] * (not first)
                for face in detect_faces(picture, tile):
                    if not _is_known(face, known):
                        torso = Region(face.x, face.y + 1.5 * face.size, 6 * face.size)
                        yield from detect_people(picture, torso)
        # Somebody small whose face is hidden shows only by moving.
        stirring = [place for place in stirring if not _within(place, known)]
        if stirring:
            self._turn += 1
            yield from detect_people(picture, stirring[self._turn % len(stirring)].scaled(1.3))

    def _due(self, region: Region, picture: Picture, known: Sequence[Body]) -> Region | None:
        """The region moved to the middle of what has changed in it, or None if nothing has."""
        due = region
        if region in self._searched:
            changed = self._searched[region].changed(picture)
            offsets = ((np.arange(_SIDE) + 0.5) / _SIDE - 0.5) * region.size
            for space in (body.signing_space for body in known):
                columns = abs(region.x + offsets - space.x) < space.size / 2
                rows = abs(region.y + offsets - space.y) < space.size / 2
                changed[np.ix_(rows, columns)] = False
            if np.count_nonzero(changed) < 4:
                return None
            down, across = offsets[np.argwhere(changed)].mean(0).tolist()
            due = Region(region.x + across, region.y + down, region.size)
        self._searched[region] = MotionGate(picture, region, _SIDE)
        return due


def _with_face(picture: Picture, seen: Detection) -> Body | None:
    body = settle_body(picture, seen.region)
    if body is None or math.dist(body.points[0, :2], (seen.face.x, seen.face.y)) > seen.face.size:
        return None
    return body


def _without_face(picture: Picture, region: Region) -> Body | None:
    """A body on which the model comes to rest, sitting upright and with a hand at a wrist."""
    for _ in range(_LOOKS):
        region = Region(region.x, region.y, region.size)
        if (body := find_body(picture, region)) is None:
            return None
        settled = fits(region, body)
        region = body.region
        if settled:
            sound = abs(region.angle) < 0.4 and 4.5 < region.size / body.width < 10
            return body if sound and shows_a_hand(picture, body) else None
    return None


def _is_known(face: Region, known: Sequence[Body]) -> bool:
    return any(math.dist((face.x, face.y), body.points[0, :2]) < body.width / 2 for body in known)


def _within(place: Region, known: Sequence[Body]) -> bool:
    """Whether its middle is on somebody who is followed: a hand is often guessed to be a head."""
    return any(
        abs(place.x - space.x) < 0.25 * space.size and abs(place.y - space.y) < 0.5 * space.size
        for space in (body.signing_space for body in known)
    )


def _tiles(width: int, height: int) -> list[Region]:
    """Squares of half the shorter side, which overlap by more than a small face."""
    side = max(min(width, height) / 2, _SMALLEST_TILE)
    if max(width, height) < 1.5 * side:
        return []

    def centres(length: int) -> np.ndarray:
        count = max(1, math.ceil((length - side) / (0.85 * side)) + 1)
        return np.linspace(side / 2, length - side / 2, count)

    return [Region(float(x), float(y), side) for y in centres(height) for x in centres(width)]
