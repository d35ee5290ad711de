"""Finding people who are not being followed yet, down to an interpreter in an inset."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from signlookup.tracking.change import Glance
from signlookup.tracking.following import apart, settle_body
from signlookup.tracking.models import Body, detect_faces, detect_people
from signlookup.tracking.regions import Picture, Region

_SMALLEST_TILE = 192  # The face detector's input: a smaller tile would show it nothing new.
_TILES_AT_A_TIME = 5
_SIDE = 32


class Finder:
    """Searches the whole picture for people and tiles of it for small faces.

    A region is searched again only after something in it has changed outside the signing space of
    the people who are known, so an empty or still background costs nothing.
    """

    def __init__(self, width: int, height: int) -> None:
        self._whole = Region(width / 2, height / 2, max(width, height))
        self._tiles = _tiles(width, height)  # The one that has waited longest comes first.
        self._searched: dict[Region, Glance] = {}

    def find(self, picture: Picture, known: Sequence[Body], lost: Sequence[Body]) -> Iterator[Body]:
        """New people. `lost` are those who were followed until a moment ago."""
        known = list(known)
        for face, region in self._candidates(picture, known, lost):
            body = None if _is_known(face, known) else settle_body(picture, region)
            if body is None or math.dist(body.points[0, :2], (face.x, face.y)) > face.size:
                continue
            if all(apart(body, other) > 0.5 for other in known):
                known.append(body)
                yield body

    def _candidates(
        self, picture: Picture, known: list[Body], lost: Sequence[Body]
    ) -> Iterator[tuple[Region, Region]]:
        """Faces with their bodies' regions. `known` grows while this runs."""
        first = not self._searched
        for body in lost:
            yield from detect_people(picture, body.signing_space)
        if self._is_due(self._whole, picture, known):
            yield from detect_people(picture, self._whole)
        allowed = len(self._tiles) if first or not known else _TILES_AT_A_TIME
        for tile in list(self._tiles):
            if allowed and self._is_due(tile, picture, known):
                allowed -= 1
                self._tiles.remove(tile)
                self._tiles.append(tile)
                for face in detect_faces(picture, tile):
                    if not _is_known(face, known):
                        torso = Region(face.x, face.y + 1.5 * face.size, 6 * face.size)
                        yield from detect_people(picture, torso)

    def _is_due(self, region: Region, picture: Picture, known: Sequence[Body]) -> bool:
        if region in self._searched:
            changed = self._searched[region].changed(picture)
            offsets = ((np.arange(_SIDE) + 0.5) / _SIDE - 0.5) * region.size
            for space in (body.signing_space for body in known):
                columns = abs(region.x + offsets - space.x) < space.size / 2
                rows = abs(region.y + offsets - space.y) < space.size / 2
                changed[np.ix_(rows, columns)] = False
            if np.count_nonzero(changed) < 4:
                return False
        self._searched[region] = Glance(picture, region, _SIDE)
        return True


def _is_known(face: Region, known: Sequence[Body]) -> bool:
    return any(math.dist((face.x, face.y), body.points[0, :2]) < body.width / 2 for body in known)


def _tiles(width: int, height: int) -> list[Region]:
    """Squares of half the shorter side, which overlap by more than a small face."""
    side = max(min(width, height) / 2, _SMALLEST_TILE)
    if max(width, height) < 1.5 * side:
        return []

    def centres(length: int) -> np.ndarray:
        count = max(1, math.ceil((length - side) / (0.85 * side)) + 1)
        return np.linspace(side / 2, length - side / 2, count)

    return [Region(float(x), float(y), side) for y in centres(height) for x in centres(width)]
