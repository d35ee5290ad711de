"""Which stretches of tracking are one person, and who of them signs."""

import math
from collections.abc import Iterable, Sequence

import numpy as np

from signlookup.timeline import FPS
from signlookup.tracks import (
    LEFT_HAND,
    LEFT_SHOULDER,
    NOSE,
    RIGHT_HAND,
    RIGHT_SHOULDER,
    WHOLE_PICTURE,
    Box,
    Track,
)

_SAME_PLACE = 1.2  # shoulder widths of movement, plus the logarithm of the change in size


def join(pieces: Sequence[Sequence[Track]]) -> list[Track]:
    """One track for each person from pieces of one video, left to right, NaN where they are away.

    Where somebody signs, those who never do (a listener, a portrait on the wall) are left out.
    """
    people = _people(track for piece in pieces for track in piece)
    return _left_to_right([parts for parts in people if _signs(parts)] or people)


def connect(tracks: Iterable[Track]) -> list[Track]:
    """Tracks that follow one another at the same place and size, made one."""
    return _left_to_right(_people(tracks))


def _left_to_right(people: list[list[Track]]) -> list[Track]:
    return sorted(map(_end_to_end, people), key=lambda track: track.box[0] + track.box[2])


def _people(tracks: Iterable[Track]) -> list[list[Track]]:
    people: list[list[Track]] = []
    places: list[np.ndarray] = []
    for track in sorted(tracks, key=lambda track: track.first_frame):
        own = _places(track.points)
        if not len(own):
            continue
        entrance, exit_ = np.median(own[:FPS], axis=0), np.median(own[-FPS:], axis=0)
        distances = [
            _distance(place, entrance) if person[-1].end_frame <= track.first_frame else math.inf
            for person, place in zip(people, places, strict=True)
        ]
        if min(distances, default=math.inf) < _SAME_PLACE:
            nearest = int(np.argmin(distances))
            people[nearest].append(track)
            places[nearest] = exit_
        else:
            people.append([track])
            places.append(exit_)
    return people


def signing_box(points: np.ndarray, aspect: float, within: Box = WHOLE_PICTURE) -> Box:
    """The head, the trunk and nearly everywhere that the hands go. `aspect` is width by height."""
    x, y, width = _places(points).T
    corners = [
        np.percentile([x - 1.1 * width, y - 1.15 * width], 2, axis=1),
        np.percentile([x + 1.1 * width, y + 1.4 * width], 98, axis=1),
    ]
    hands = points[:: 1 + len(points) // 5000, LEFT_HAND.start :, :2].reshape(-1, 2)
    hands = hands[~np.isnan(hands[:, 0])]
    if len(hands):
        margin = 0.1 * np.median(width)
        corners += [np.percentile(hands, 0.5, 0) - margin, np.percentile(hands, 99.5, 0) + margin]
    ends = np.array([np.min(corners, axis=0), np.max(corners, axis=0)]) / (aspect, 1)
    left, top, right, bottom = ends.clip(within[:2], within[2:]).round(4).ravel().tolist()
    return (left, top, right, bottom) if left < right and top < bottom else within


def has_body(points: np.ndarray) -> np.ndarray:
    """(frames,) whether both shoulders are there, and apart."""
    return np.linalg.norm(points[:, LEFT_SHOULDER, :2] - points[:, RIGHT_SHOULDER, :2], axis=1) > 0


def _places(points: np.ndarray) -> np.ndarray:
    """(frames with a body, 3): x and y between the shoulders, and their width."""
    seen = has_body(points)
    left, right, nose = (
        points[seen, point, :2].astype(float) for point in (LEFT_SHOULDER, RIGHT_SHOULDER, NOSE)
    )
    middle = (left + right) / 2
    width = np.fmax(np.linalg.norm(left - right, axis=1), np.linalg.norm(nose - middle, axis=1))
    return np.column_stack([middle, width])


def _distance(one: np.ndarray, other: np.ndarray) -> float:
    return math.dist(one[:2], other[:2]) / max(one[2], other[2]) + abs(math.log(one[2] / other[2]))


def _end_to_end(parts: list[Track]) -> Track:
    if len(parts) == 1:
        return parts[0]
    first = parts[0].first_frame
    points = np.full((parts[-1].end_frame - first, *parts[0].points.shape[1:]), np.nan, np.float32)
    for part in parts:
        points[part.first_frame - first : part.end_frame - first] = part.points
    # A brief stray part must not blow up the box of a person who stays put.
    longest = max(len(part.points) for part in parts)
    boxes = np.array([part.box for part in parts if 10 * len(part.points) >= longest])
    left, top = boxes[:, :2].min(axis=0).tolist()
    right, bottom = boxes[:, 2:].max(axis=0).tolist()
    return Track(points, first, (left, top, right, bottom))


def _signs(parts: list[Track]) -> bool:
    """Whether a hand is raised for a third of a second in all, and is not always in one place."""
    for hand in (LEFT_HAND, RIGHT_HAND):
        tips = np.concatenate([_fingertips(part.points, hand) for part in parts])
        raised = tips[tips[:, :, 1].mean(axis=1) < 1.2]
        if len(raised) >= FPS // 3 and np.ptp(raised, axis=0).max() > 0.2:
            return True
    return False


def _fingertips(points: np.ndarray, hand: slice) -> np.ndarray:
    """(frames with a body, 5, 2) in shoulder widths from between the shoulders."""
    places = _places(points)[:, None]
    tips = points[has_body(points), hand.start + 4 : hand.stop : 4, :2]
    return (tips - places[..., :2]) / places[..., 2:]
