"""This module tells people apart within one video by the colours of their clothes, not by faces.

An appearance is (8, 3): Y, Cb and Cr of the chest, belly, collar, shoulders, upper arms and
forearms, and of the background on either side. A part that is hidden or outside the picture is NaN.
"""

from collections.abc import Sequence

import numpy as np

from signlookup.core.tracks import LEFT_ELBOW, LEFT_SHOULDER, LEFT_WRIST
from signlookup.tracking.mediapipe_models import Body
from signlookup.tracking.pictures import BLACK, Picture, Region

_PERSON, _BACKGROUND = slice(0, 6), slice(6, 8)
_NOISE = np.array([8, 8, 18, 8, 12, 12])
"""Each part of one person differs by this much from moment to moment, seldom more."""
_SIDE, _SPAN = 96, 3.6  # the sampled square, in samples and in shoulder widths
_REACH = 1.2  # shoulder widths to either side at which a caption is sought
_SAME_COLOUR = 12
_CLEAR = 0.24
"""A forearm or a hand may hide the clothes within this many shoulder widths of it."""


def _grid(across: float, top: float, bottom: float, count: int) -> np.ndarray:
    x, y = np.meshgrid(np.linspace(-across, across, count), np.linspace(top, bottom, count))
    return np.column_stack([x.ravel(), y.ravel()])


# In shoulder widths from between the shoulders.
_TRUNK = _grid(0.36, 0.16, 0.5, 8), _grid(0.3, 0.55, 0.9, 6), _grid(0.1, -0.05, 0.1, 4)
_BACKGROUND_SPOTS = tuple(_grid(0.15, -0.6, -0.3, 4) + np.array([x, 0]) for x in (-0.8, 0.8))
_SPOT = _grid(0.03, -0.03, 0.03, 2)


def appearance_of(picture: Picture, body: Body) -> np.ndarray:
    """Sample the (8, 3) appearance of a body in a picture."""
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
        *((samples, arms) for samples in _BACKGROUND_SPOTS),
    ]
    x, y = middle.tolist()
    colours = picture.colours(Region(x, y, _SPAN * width), _SIDE).astype(np.float32)
    caption = _caption_colours(colours, x / width - 0.05, (picture.width - x) / width - 0.05)
    appearance = np.full((len(parts), 3), np.nan, np.float32)
    for number, (samples, covers) in enumerate(parts):
        pixels = samples * width + middle
        in_picture = (pixels > 0) & (pixels < (picture.width, picture.height))
        seen = (in_picture & (abs(samples) < _SPAN / 2)).all(1)
        seen &= (np.square(samples[:, None] - covers).sum(-1) > _CLEAR**2).all(1)
        if 4 * seen.sum() >= len(samples):
            columns, rows = ((samples[seen] / _SPAN + 0.5) * _SIDE).astype(int).T
            sampled = colours[rows, columns]
            if number >= _BACKGROUND.start or not _is_under_caption(sampled, caption[rows]):
                appearance[number] = sampled.mean(0)
    return appearance


def _caption_colours(colours: np.ndarray, left: float, right: float) -> np.ndarray:
    """Sample the (rows, 2, 3) colours on either side of a person, with NaN for mere background.

    `left` and `right` are the room to the picture's edges, in shoulder widths.
    """
    across = np.array([-np.clip(left, 0, _REACH), np.clip(right, 0, _REACH)])
    beside = colours[:, ((across / _SPAN + 0.5) * _SIDE).astype(int)]
    unlike = np.linalg.norm(beside - beside[_SIDE // 2 - 4], axis=-1) > 2 * _SAME_COLOUR
    return np.where((unlike & (abs(across) > 0.9))[..., None], beside, np.nan)


def _is_under_caption(sampled: np.ndarray, caption: np.ndarray) -> bool:
    """Say whether a part has the colour of something that reaches past the body, like a caption."""
    hidden = (np.linalg.norm(sampled[:, None] - caption, axis=-1) < _SAME_COLOUR).any(1)
    return bool(hidden.mean() > 0.15)


def _along(starts: np.ndarray, ends: np.ndarray, first: float, last: float) -> np.ndarray:
    """Space four points on each line, between the shares `first` and `last` of its length."""
    shares = first + (last - first) / 3 * np.arange(4)[:, None, None]
    return np.asarray((starts + shares * (ends - starts)).reshape(-1, 2))


def _spots(centres: np.ndarray) -> np.ndarray:
    return np.asarray((centres[:, None] + _SPOT).reshape(-1, 2))


def median_appearance(
    appearances: Sequence[np.ndarray], weights: Sequence[int] | None = None
) -> np.ndarray:
    """Take the weighted median of each part, over the appearances that show it."""
    stacked = np.stack(appearances)
    order = np.argsort(stacked, axis=0)
    ordered = np.take_along_axis(stacked, order, 0)
    running = np.cumsum(
        np.array(weights or [1] * len(appearances))[order] * ~np.isnan(ordered), axis=0
    )
    middle = (2 * running >= running[-1]).argmax(0)
    return np.take_along_axis(ordered, middle[None], 0)[0]


def dissimilarity(one: np.ndarray, others: np.ndarray) -> np.ndarray:
    """Compare an appearance with (..., 8, 3) others, giving (...,) distances.

    A distance is under 1 for one person, and over 2 for most pairs of people. It is NaN where too
    little is seen of both to tell.
    """
    apart = np.linalg.norm(_perceptual(one) - _perceptual(others), axis=-1)[..., _PERSON] / _NOISE
    shown = (~np.isnan(apart)).sum(-1)
    # One part may lie on the end of a sleeve, or on the background.
    squares = np.sort(np.nan_to_num(np.minimum(apart, 5) ** 2), axis=-1)[..., :-1]
    return np.asarray(np.sqrt(squares.sum(-1) / np.where(shown > 2, shown - 1, np.nan)))


def relit_dissimilarity(one: np.ndarray, other: np.ndarray) -> float:
    """Compare two appearances in one place, allowing for a change of light. Give 0 if unknown.

    The background, which they share, shows how the light has changed.
    """
    plain = float(np.nan_to_num(dissimilarity(one, other)))
    before, after = (
        appearance[_BACKGROUND, 0].clip(BLACK[0]) - BLACK[0] + 1 for appearance in (one, other)
    )
    gains = (after / before)[~np.isnan(before + after)]
    if not len(gains) or gains.max() > 1.25 * gains.min():
        return plain
    relit = (one - BLACK) * gains.mean() + BLACK
    return min(plain, float(np.nan_to_num(dissimilarity(relit, other))))


def _perceptual(appearance: np.ndarray) -> np.ndarray:
    """Convert to units in which a fold or a shadow changes dark and light cloth about as much."""
    light = appearance[..., :1].clip(0)
    return np.concatenate(
        [60 * np.log(light + 10), (appearance[..., 1:] - 128) * 220 / (light + 65)], -1
    )
