"""This module detects people who are not being tracked yet, down to an interpreter in an inset."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from signlookup.tracking.body_tracker import fit_body, fits_region, is_clear_of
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
_GUESSES_AT_A_TIME, _MAX_REFITS = 3, 4
_CLEAR_FACE = 1.5
_SIDE = 32


class PersonDetector:
    """A person detector searches the whole picture for people, and tiles of it for small faces.

    A region is searched again only after something in it has changed outside the signing space of
    the people who are known, so an empty or still background costs nothing. Where no face is clear,
    the model's guesses are tried, and a body counts only if it has a hand.
    """

    def __init__(self, width: int, height: int) -> None:
        self._whole = Region(width / 2, height / 2, max(width, height))
        self._tiles = _tiles(width, height)  # The one that has waited longest comes first.
        self._searched: dict[Region, MotionGate] = {}
        self._turn = 0

    def find(self, picture: Picture, known: Sequence[Body], lost: Sequence[Body]) -> Iterator[Body]:
        """Yield the people who are not `known`. The `lost` were tracked until a moment ago."""
        known, guesses = list(known), []

        def newcomer(body: Body | None) -> Iterator[Body]:
            if body is not None and is_clear_of(body, known, 0.5):
                known.append(body)
                yield body

        for found in self._detections(picture, known, lost):
            if found.logit < _CLEAR_FACE:
                guesses.append(found)
            elif not _is_known_face(found.face, known):
                yield from newcomer(_body_at_face(picture, found))
        for before in lost:
            if not _is_on_body(before.signing_space, known):
                yield from newcomer(_faceless_body(picture, before.region))
        allowed = _GUESSES_AT_A_TIME
        for found in sorted(guesses, key=lambda found: -found.logit):
            if found.logit > 0 and not _is_known_face(found.face, known):
                body = (
                    None
                    if _is_on_body(found.face, known)
                    else _faceless_body(picture, found.region)
                )
                if body is None and not _is_on_body(found.face, [*known, *lost]):
                    body = _body_at_face(picture, found)
                yield from newcomer(body)
            elif allowed and abs(found.region.angle) < 1 and not _is_on_body(found.face, known):
                allowed -= 1
                yield from newcomer(_faceless_body(picture, found.region))

    def _detections(
        self, picture: Picture, known: list[Body], lost: Sequence[Body]
    ) -> Iterator[Detection]:
        """Run the models on the regions that are due. The caller adds to `known` meanwhile."""
        first = not self._searched
        for body in lost:
            yield from detect_people(picture, body.signing_space)
        if self._changed_region(self._whole, picture, known):
            yield from detect_people(picture, self._whole)
        allowed = len(self._tiles) if first or not known else _TILES_AT_A_TIME
        moving = []
        for tile in list(self._tiles):
            if allowed and (place := self._changed_region(tile, picture, known)):
                allowed -= 1
                self._tiles.remove(tile)
                self._tiles.append(tile)
                moving += [place] * (not first)
                for face in detect_faces(picture, tile):
                    if not _is_known_face(face, known):
                        torso = Region(face.x, face.y + 1.5 * face.size, 6 * face.size)
                        yield from detect_people(picture, torso)
        # Somebody small whose face is hidden shows only by moving.
        moving = [place for place in moving if not _is_on_body(place, known)]
        if moving:
            self._turn += 1
            yield from detect_people(picture, moving[self._turn % len(moving)].scaled(1.3))

    def _changed_region(
        self, region: Region, picture: Picture, known: Sequence[Body]
    ) -> Region | None:
        """Centre a region on what has changed since its last search, or give None if nothing."""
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


def _body_at_face(picture: Picture, found: Detection) -> Body | None:
    """Fit a body to a detection, and keep it if its nose lies on the detected face."""
    body = fit_body(picture, found.region)
    if (
        body is None
        or math.dist(body.points[0, :2], (found.face.x, found.face.y)) > found.face.size
    ):
        return None
    return body


def _faceless_body(picture: Picture, region: Region) -> Body | None:
    """Refit a body until it converges, and keep it if it is upright with a hand at a wrist."""
    for _ in range(_MAX_REFITS):
        region = Region(region.x, region.y, region.size)
        if (body := find_body(picture, region)) is None:
            return None
        settled = fits_region(region, body)
        region = body.region
        if settled:
            plausible = abs(region.angle) < 0.4 and 4.5 < region.size / body.width < 10
            return body if plausible and shows_a_hand(picture, body) else None
    return None


def _is_known_face(face: Region, known: Sequence[Body]) -> bool:
    return any(math.dist((face.x, face.y), body.points[0, :2]) < body.width / 2 for body in known)


def _is_on_body(place: Region, known: Sequence[Body]) -> bool:
    """Say whether a region's centre is on a known body: a hand is often mistaken for a head."""
    return any(
        abs(place.x - space.x) < 0.25 * space.size and abs(place.y - space.y) < 0.5 * space.size
        for space in (body.signing_space for body in known)
    )


def _tiles(width: int, height: int) -> list[Region]:
    """Tile a picture with squares of half its shorter side, overlapping by over a small face."""
    side = max(min(width, height) / 2, _SMALLEST_TILE)
    if max(width, height) < 1.5 * side:
        return []

    def centres(length: int) -> np.ndarray:
        count = max(1, math.ceil((length - side) / (0.85 * side)) + 1)
        return np.linspace(side / 2, length - side / 2, count)

    return [Region(float(x), float(y), side) for y in centres(height) for x in centres(width)]
