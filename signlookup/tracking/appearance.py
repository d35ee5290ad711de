"""The colours of what a person wears, which tell people apart within one video. No face is read.

A look is (8, 3): Y, Cb and Cr of the chest, belly, collar, shoulders, upper arms and forearms, and
of the background on either side. A part that is hidden or outside the picture is NaN.
"""

from collections.abc import Sequence

import numpy as np

from signlookup.core.tracks import LEFT_ELBOW, LEFT_SHOULDER, LEFT_WRIST
from signlookup.tracking.mediapipe_models import Body
from signlookup.tracking.pictures import BLACK, Picture, Region

_PERSON, _BACKGROUND = slice(0, 6), slice(6, 8)
_NOISE = np.array([8, 8, 18, 8, 12, 12])
"""How much each part of one person differs from moment to moment, seldom more."""
_SIDE, _SPAN, _REACH = 96, 3.6, 1.2
_SAME_COLOUR = 12
_CLEAR = 0.24
"""Shoulder widths from a forearm or a hand within which it may hide the clothes."""


def _grid(across: float, top: float, bottom: float, count: int) -> np.ndarray:
    x, y = np.meshgrid(np.linspace(-across, across, count), np.linspace(top, bottom, count))
    return np.column_stack([x.ravel(), y.ravel()])


# In shoulder widths from between the shoulders.
_TRUNK = _grid(0.36, 0.16, 0.5, 8), _grid(0.3, 0.55, 0.9, 6), _grid(0.1, -0.05, 0.1, 4)
_BESIDE = tuple(_grid(0.15, -0.6, -0.3, 4) + np.array([x, 0]) for x in (-0.8, 0.8))
_SPOT = _grid(0.03, -0.03, 0.03, 2)


def appearance_of(picture: Picture, body: Body) -> np.ndarray:
    middle, width = body.points[LEFT_SHOULDER : LEFT_SHOULDER + 2, :2].mean(0), body.width
    points = (body.points[:, :2] - middle) / width
    shoulders, elbows, wrists = (points[n : n + 2] for n in (LEFT_SHOULDER, LEFT_ELBOW, LEFT_WRIST))
    hands = _along(wrists, 2 * points[LEFT_WRIST + 4 : LEFT_WRIST + 6] - wrists, 0, 1)
    arms = np.concatenate([_along(elbows, wrists, 0.2, 0.8), hands])
    inside = shoulders * 0.85 + (0, 0.06)
    parts = [
        *((samples, arms) for samples in _TRUNK),
        (_spots(_along(inside, elbows, 0, 0.3)), arms),
        (_spots(_along(inside, elbows, 0.6, 0.9)), hands),
        (_spots(_along(elbows, wrists, 0.15, 0.5)), hands),
        *((samples, arms) for samples in _BESIDE),
    ]
    x, y = middle.tolist()
    colours = picture.colours(Region(x, y, _SPAN * width), _SIDE).astype(np.float32)
    banner = _banner(colours, x / width - 0.05, (picture.width - x) / width - 0.05)
    appearance = np.full((len(parts), 3), np.nan, np.float32)
    for number, (samples, covers) in enumerate(parts):
        pixels = samples * width + middle
        in_picture = (pixels > 0) & (pixels < (picture.width, picture.height))
        seen = (in_picture & (abs(samples) < _SPAN / 2)).all(1)
        seen &= (np.square(samples[:, None] - covers).sum(-1) > _CLEAR**2).all(1)
        if 4 * seen.sum() >= len(samples):
            columns, rows = ((samples[seen] / _SPAN + 0.5) * _SIDE).astype(int).T
            own = colours[rows, columns]
            if number >= _BACKGROUND.start or not _is_behind(own, banner[rows]):
                appearance[number] = own.mean(0)
    return appearance


def _banner(colours: np.ndarray, left: float, right: float) -> np.ndarray:
    """(rows, 2, 3) beside somebody who has so much room on either side; NaN for mere background."""
    across = np.array([-np.clip(left, 0, _REACH), np.clip(right, 0, _REACH)])
    beside = colours[:, ((across / _SPAN + 0.5) * _SIDE).astype(int)]
    unlike = np.linalg.norm(beside - beside[_SIDE // 2 - 4], axis=-1) > 2 * _SAME_COLOUR
    return np.where((unlike & (abs(across) > 0.9))[..., None], beside, np.nan)


def _is_behind(own: np.ndarray, banner: np.ndarray) -> bool:
    """Whether a part has the colour of something that reaches past the body, as a caption does."""
    hidden = (np.linalg.norm(own[:, None] - banner, axis=-1) < _SAME_COLOUR).any(1)
    return bool(hidden.mean() > 0.15)


def _along(starts: np.ndarray, ends: np.ndarray, first: float, last: float) -> np.ndarray:
    shares = first + (last - first) / 3 * np.arange(4)[:, None, None]
    return np.asarray((starts + shares * (ends - starts)).reshape(-1, 2))


def _spots(centres: np.ndarray) -> np.ndarray:
    return np.asarray((centres[:, None] + _SPOT).reshape(-1, 2))


def usual(appearances: Sequence[np.ndarray], weights: Sequence[int] | None = None) -> np.ndarray:
    """The median of each part, over the looks that show it."""
    stacked = np.stack(appearances)
    order = np.argsort(stacked, axis=0)
    ordered = np.take_along_axis(stacked, order, 0)
    running = np.cumsum(
        np.array(weights or [1] * len(appearances))[order] * ~np.isnan(ordered), axis=0
    )
    middle = (2 * running >= running[-1]).argmax(0)
    return np.take_along_axis(ordered, middle[None], 0)[0]


def unlikeness(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """(...,) for (..., 8, 3): under 1 for one person, and over 2 for most pairs of people.

    NaN where too little is seen of both to tell.
    """
    apart = np.linalg.norm(_perceived(one) - _perceived(others), axis=-1)[..., _PERSON] / _NOISE
    shown = (~np.isnan(apart)).sum(-1)
    # One part may lie on the end of a sleeve, or on the background.
    squares = np.sort(np.nan_to_num(np.minimum(apart, 5) ** 2), axis=-1)[..., :-1]
    return np.asarray(np.sqrt(squares.sum(-1) / np.where(shown > 2, shown - 1, np.nan)))


def unlikeness_in_place(one: np.ndarray, other: np.ndarray) -> float:
    """Before one background, which shows when it is the light that has changed. 0 if unknown."""
    plain = float(np.nan_to_num(unlikeness(one, other)))
    ours, theirs = (
        appearance[_BACKGROUND, 0].clip(BLACK[0]) - BLACK[0] + 1 for appearance in (one, other)
    )
    gains = (theirs / ours)[~np.isnan(ours + theirs)]
    if not len(gains) or gains.max() > 1.25 * gains.min():
        return plain
    relit = (one - BLACK) * gains.mean() + BLACK
    return min(plain, float(np.nan_to_num(unlikeness(relit, other))))


def _perceived(appearance: np.ndarray) -> np.ndarray:
    """In units in which a fold or a shadow changes dark and light cloth about as much."""
    light = appearance[..., :1].clip(0)
    return np.concatenate(
        [60 * np.log(light + 10), (appearance[..., 1:] - 128) * 220 / (light + 65)], -1
    )
