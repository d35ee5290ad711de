"""This module crops other people out of a signer's clip.

People are given as (frames, 75, 3) landmarks, in picture heights.
"""

from collections.abc import Iterable, Iterator
from pathlib import Path

import numpy as np

from signlookup.core.spans import FPS, Span, overlap_length, to_frame
from signlookup.core.tracks import (
    BODY,
    LEFT_HAND,
    LEFT_WRIST,
    NOSE,
    POINTS,
    RIGHT_SHOULDER,
    RIGHT_WRIST,
    Box,
)
from signlookup.tracking.boxes import body_positions, has_body
from signlookup.tracking.detector import PersonDetector
from signlookup.tracking.pictures import Crop

_BESIDE, _ABOVE, _BELOW = 0.3, 0.6, 1.5
"""A body reaches this many shoulder widths beyond its landmarks, and below its shoulders."""
_HAND = 0.6
"""A hand is at most this many shoulder widths long."""
_DETECT_EVERY = 2 * FPS


def crop_to_signer(
    box: Box, signer: np.ndarray, others: Iterable[np.ndarray], aspect: float
) -> Box | None:
    """Narrow a box until no other person is in it, or give None if that cuts the signer.

    The signer's face, shoulders and hands must stay. With no landmarks, the whole box must.
    """
    kept, narrowed = box, box
    if has_body(signer).any():
        face_and_hands = np.delete(signer, np.s_[RIGHT_SHOULDER + 1 : LEFT_HAND.start], axis=1)
        kept = _as_box(_corners(face_and_hands), aspect, box)
    for points in (points for points in others if has_body(points).any()):
        if not (part := crop_away(narrowed, _as_box(_body_corners(points), aspect, box), kept)):
            return None
        narrowed = part
    return narrowed


def without_bystanders(path: Path, span: Span, box: Box, signer: np.ndarray) -> Box | None:
    """Do `crop_to_signer` for the people that a detector finds in a span of a video.

    An index has no track of a listener who never signs, nor of anybody else in a dictionary clip.
    """
    view = Crop(path, None)
    middle, reach = (np.add(box[:2], box[2:]) / 2) * (view.aspect, 1), np.inf
    if has_body(signer).any():
        position = np.median(body_positions(signer), axis=0)
        # The detector may miss the signer. Whoever is over a shoulder width away is somebody else.
        middle, reach = position[:2], position[2]

    def gap(points: np.ndarray) -> float:
        return float(np.linalg.norm(body_positions(points)[0, :2] - middle))

    others = []
    for people in _detected(view, span):
        people.sort(key=gap)
        in_box = people and box[0] <= people[0][0, NOSE, 0] / view.aspect <= box[2]
        if in_box and gap(people[0]) <= reach:
            others += [points for points in people[1:] if not _is_a_hand_of(people[0], points)]
        else:
            others += people
    return crop_to_signer(box, signer, others, view.aspect)


def _is_a_hand_of(signer: np.ndarray, found: np.ndarray) -> bool:
    """Tell whether the detector has taken a signer's hand for a small person."""
    width, wrists = body_positions(signer)[0, 2], signer[0, [LEFT_WRIST, RIGHT_WRIST], :2]
    gap = np.linalg.norm(wrists - found[0, NOSE, :2], axis=1).min()
    return bool(body_positions(found)[0, 2] < width / 2 and gap < _HAND * width)


def _detected(view: Crop, span: Span) -> Iterator[list[np.ndarray]]:
    """Yield the people in some of a span's pictures, the first and the last among them."""
    first, end = to_frame(span[0]), to_frame(span[1])
    frames = np.linspace(first, end - 1, 2 + (end - first) // _DETECT_EVERY).round()
    for frame, picture in enumerate(view.pictures(first, end), first):
        if frame in frames:
            bodies = list(PersonDetector(picture.width, picture.height).find(picture, [], []))
            people = np.full((len(bodies), 1, POINTS, 3), np.nan)
            for points, body in zip(people, bodies, strict=True):
                points[0, BODY] = body.points * view.unit + view.corner
            yield [points for points in people if has_body(points).any()]


def crop_away(box: Box, unwanted: Box, kept: Box) -> Box | None:
    """Give the largest part of a box that has all of `kept` and none of `unwanted`, if any.

    >>> crop_away((0, 0, 0.6, 1), (0.5, 0.2, 0.9, 1), kept=(0.1, 0.1, 0.4, 0.8))
    (0, 0, 0.5, 1)
    """
    if not (overlap_length(box[::2], unwanted[::2]) and overlap_length(box[1::2], unwanted[1::2])):
        return box
    left, top, right, bottom = box
    parts = [
        (left, top, unwanted[0], bottom),
        (unwanted[2], top, right, bottom),
        (left, top, right, unwanted[1]),
        (left, unwanted[3], right, bottom),
    ]
    holding = (p for p in parts if all(p[n] <= kept[n] < kept[n + 2] <= p[n + 2] for n in (0, 1)))
    return max(holding, key=lambda p: (p[2] - p[0]) * (p[3] - p[1]), default=None)


def _corners(points: np.ndarray) -> np.ndarray:
    """Give the (2, 2) top left and bottom right corners around (frames, points, 3) landmarks."""
    flat = points[..., :2].reshape(-1, 2).astype(float)
    return np.array([np.nanmin(flat, axis=0), np.nanmax(flat, axis=0)])


def _body_corners(points: np.ndarray) -> np.ndarray:
    """Give the corners around all that a person's hair, trunk, arms and hands cover."""
    _, shoulders, widths = body_positions(points).T
    corners = _corners(np.delete(points, np.s_[RIGHT_WRIST + 1 : LEFT_HAND.start], axis=1))
    corners += np.median(widths) * np.array([[-_BESIDE, -_ABOVE], [_BESIDE, _BESIDE]])
    corners[1, 1] = max(corners[1, 1], shoulders.max() + _BELOW * np.median(widths))
    return corners


def _as_box(corners: np.ndarray, aspect: float, within: Box) -> Box:
    """Turn corners in picture heights into a box, and cut it to another."""
    ends = (corners / (aspect, 1)).round(4).clip(within[:2], within[2:])
    left, top, right, bottom = ends.ravel().tolist()
    return left, top, right, bottom
