"""Whether a video that the first tracker did would gain from today's, told from a few pictures.

That tracker knew people by place alone, missed those without faces, and saw grey pictures as such.
"""

from collections.abc import Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from signlookup.tracking.finding import Finder
from signlookup.tracking.following import SOMEBODY_ELSE, apart
from signlookup.tracking.hands import shows_a_hand
from signlookup.tracking.looks import look_of, unlikeness, unlikeness_in_place, usual
from signlookup.tracking.models import Body
from signlookup.tracking.places import has_body
from signlookup.tracking.view import View
from signlookup.tracks import LEFT_SHOULDER, LEFT_WRIST, Box, Track

_ALIKE = 1.2
"""Looser than what joins two tracks: a video that is redone for nothing only costs time."""
_SIGHTINGS, _ON_ONE_PERSON = 2, 0.6

_Looks = dict[int, np.ndarray]


def would_gain(path: Path, tracks: Sequence[Track], crop: Box | None) -> bool:
    """Only the body's points of the stored `tracks` are read."""
    view, missed = View(path, crop), 0
    finder = Finder(*view.size)
    looks: list[_Looks] = [{} for _ in tracks]
    for frame, picture in view.samples():
        known = []
        for track, own in zip(tracks, looks, strict=True):
            if has_body(points := track.cut(frame, frame + 1).points).any():
                known.append(body := Body.of((points[0] - view.corner) / view.unit))
                own[frame] = look_of(picture, body)
                if picture.is_grey(body.signing_space):
                    return True
        if any(apart(*pair) < _ON_ONE_PERSON for pair in combinations(known, 2)):
            return True
        found = list(finder.find(picture, known, []))
        missed += any(_has_a_hand_up(body) and shows_a_hand(picture, body) for body in found)
        if missed == _SIGHTINGS:
            return True
    seen = [own for own in looks if own]
    return any(map(_holds_two, seen)) or any(_are_one(*pair) for pair in combinations(seen, 2))


def _has_a_hand_up(body: Body) -> bool:
    """Somebody who only listens has no track with either tracker."""
    wrists, shoulders = (body.points[first : first + 2, 1] for first in (LEFT_WRIST, LEFT_SHOULDER))
    return bool(wrists.min() < shoulders.mean() + 0.7 * body.width)


def _holds_two(own: _Looks) -> bool:
    known = usual([*own.values()])
    unlike = np.array([unlikeness_in_place(known, look) for look in own.values()])
    return bool((np.minimum(unlike[1:], unlike[:-1]) > SOMEBODY_ELSE).any())


def _are_one(one: _Looks, other: _Looks) -> bool:
    in_turn = not one.keys() & other.keys()
    return in_turn and bool(unlikeness(usual([*one.values()]), usual([*other.values()])) < _ALIKE)
