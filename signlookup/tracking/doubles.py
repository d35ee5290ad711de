"""Stays that follow somebody who is followed already, as when people pass each other."""

from collections.abc import Sequence

import numpy as np

from signlookup.tracking.looks import unlikeness
from signlookup.tracking.places import SAME_PLACE, has_body, places
from signlookup.tracks import LEFT_HAND, Track

_PASSING, _SHARED, _ALIKE = 30, 0.2, 1.15
_SAME_HAND = 0.12
"""Shoulder widths between the points of two hands, on average."""


def without_doubles(stays: Sequence[Track]) -> list[Track]:
    """The longer of two keeps the frames in which both are on one person."""
    kept: list[Track] = []
    for stay in sorted(stays, key=lambda stay: -len(stay.points)):
        for other in kept:
            first = max(stay.first_frame, other.first_frame)
            end = min(stay.end_frame, other.end_frame)
            if first < end and _on_one_person(stay.cut(first, end), other.cut(first, end)):
                before, after = stay.cut(stay.first_frame, first), stay.cut(end, stay.end_frame)
                stay = max(before, after, key=lambda part: len(part.points))
        if len(stay.points):
            kept.append(stay)
    return kept


def _on_one_person(one: Track, other: Track) -> bool:
    if not (both := has_body(one.points) & has_body(other.points)).any():
        return False
    ours, theirs = (places(track.points[both]) for track in (one, other))
    widths = np.maximum(ours[:, 2], theirs[:, 2])
    if np.median(np.linalg.norm(ours[:, :2] - theirs[:, :2], axis=1) / widths) > SAME_PLACE:
        return False
    hands = [t.points[both, LEFT_HAND.start :, :2].reshape(-1, 2, 21, 2) for t in (one, other)]
    apart = np.linalg.norm(hands[0][:, :, None] - hands[1][:, None], axis=-1).mean(-1)
    if (apart < _SAME_HAND * widths[:, None, None]).any((1, 2)).mean() > _SHARED:
        return True
    if both.sum() > _PASSING or one.look is None or other.look is None:
        return False
    return bool(unlikeness(one.look, other.look) < _ALIKE)
