"""This module turns a list of glosses into the moving skeleton of a drawn signer."""

import zlib
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Literal

import numpy as np
from scipy.interpolate import PchipInterpolator

from signlookup.core.spans import FPS, to_seconds
from signlookup.core.tracks import LEFT_HAND, POINTS, RIGHT_HAND
from signlookup.demo.signs import AT_REST, HANDSHAPES, REST, SIGNS, KeyPose, hand_points

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 560, 448

# These are the frames spent still at either end, raising or lowering the hands, between two
# signs, and resting.
_STILL, _LIFT, _TRANSITION, _PAUSE = 4, 7, 6, 10

_MIRROR = np.array([-1.0, 1.0, 1.0])
_UPPER_ARM, _FOREARM = 0.78, 0.7

# Nose, the left eye's inner corner, middle and outer corner, the right eye's, ears, mouth corners.
_FACE = np.array(
    [
        (0, -0.53, -0.3),
        *[(side * x, -0.65, -0.24) for side in (1, -1) for x in (0.05, 0.095, 0.14)],
        (0.23, -0.6, 0),
        (-0.23, -0.6, 0),
        (0.07, -0.42, -0.24),
        (-0.07, -0.42, -0.24),
    ]
)
# Hip, knee, ankle, heel and toes, on the left.
_LEG = np.array(
    [(0.32, 1.45, 0), (0.3, 2.6, 0), (0.3, 3.7, 0), (0.3, 3.85, 0.1), (0.3, 3.9, -0.4)], dtype=float
)

_KeyPostures = list[tuple[float, np.ndarray]]


@dataclass(frozen=True)
class Signer:
    """A signer is the looks, build and manner of one drawn person.

    `centre` (between the shoulders) and `shoulders` (their width) are in picture heights. `hand`,
    `reach` and `speed` scale those of an average signer.
    """

    name: str
    skin: Colour
    hair: Colour
    hairstyle: Literal["short", "long", "bun"]
    shirt: Colour
    wall: Colour
    centre: tuple[float, float]
    shoulders: float
    hand: float = 1.0
    reach: float = 1.0
    speed: float = 1.0
    left_handed: bool = False


DICTIONARY_SIGNER = Signer(
    "drawn-dictionary",
    skin=(238, 192, 162),
    hair=(120, 66, 40),
    hairstyle="long",
    shirt=(44, 52, 72),
    wall=(168, 200, 224),
    centre=(0.625, 0.52),
    shoulders=0.38,
    reach=1.05,
    speed=0.8,
)
RIGHT_HANDED = Signer(
    "drawn-a",
    skin=(176, 122, 88),
    hair=(34, 28, 28),
    hairstyle="short",
    shirt=(22, 78, 92),
    wall=(222, 228, 222),
    centre=(0.6, 0.53),
    shoulders=0.39,
    hand=1.05,
    reach=0.92,
    speed=1.1,
)
LEFT_HANDED = Signer(
    "drawn-b",
    skin=(222, 168, 128),
    hair=(52, 38, 34),
    hairstyle="bun",
    shirt=(84, 42, 84),
    wall=(176, 208, 192),
    centre=(0.66, 0.54),
    shoulders=0.36,
    hand=1.02,
    left_handed=True,
)


@dataclass(frozen=True)
class TimedGloss:
    """A timed gloss is one sign of a performance, with its start and end in seconds."""

    gloss: str
    start: float
    end: float


def landmarks(glosses: Sequence[str], signer: Signer) -> tuple[np.ndarray, list[TimedGloss]]:
    """Simulate the (frames, 75, 3) landmarks that a tracker would give, and time the glosses.

    They are a little noisy, and NaN for a hand that has left the picture.
    """
    points, timed = perform(glosses, signer)
    points += _seeded_rng(glosses, signer).normal(0, 0.4 / HEIGHT, points.shape)
    for hand in (LEFT_HAND, RIGHT_HAND):
        points[:, hand, 2] -= points[:, hand, 2][:, :1].copy()
        points[points[:, hand, 1].mean(axis=1) > 1, hand] = np.nan
    return points.astype(np.float32), timed


def perform(glosses: Sequence[str], signer: Signer) -> tuple[np.ndarray, list[TimedGloss]]:
    """Compute exact (frames, 75, 3) joints in picture heights, and time the glosses.

    The performance starts and ends at rest.
    """
    rng = _seeded_rng(glosses, signer)
    strong, weak, timed = _key_postures(glosses, signer, rng)
    right, left = (weak, strong) if signer.left_handed else (strong, weak)
    frames = np.arange(round(strong[-1][0]) + 1)

    points = np.zeros((len(frames), POINTS, 3))
    points[:, :11] = _FACE
    points[:, 23:33:2], points[:, 24:33:2] = _LEG, _LEG * _MIRROR
    for keys, hand, shoulder, flip in ((left, LEFT_HAND, 11, _MIRROR), (right, RIGHT_HAND, 12, 1)):
        joints = _hand_path(keys, frames, signer.hand)
        points[:, hand] = joints * flip
        points[:, shoulder:23:2] = _arm(joints) * flip

    sway = np.sin(frames / FPS * 1.7 + rng.uniform(0, 6))
    points[:, :, 0] += 0.012 * sway[:, None]
    points[:, :11, 0] += 0.012 * sway[:, None]
    return points * signer.shoulders + (*signer.centre, 0), timed


def _seeded_rng(glosses: Sequence[str], signer: Signer) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(" ".join([signer.name, *glosses]).encode()))


def _key_postures(
    glosses: Sequence[str], signer: Signer, rng: np.random.Generator
) -> tuple[_KeyPostures, _KeyPostures, list[TimedGloss]]:
    """Time the postures of the strong and the weak hand. No two tokens are quite alike."""
    rest = _posture(AT_REST)
    strong: _KeyPostures = [(0, rest), (_STILL, rest)]
    weak = list(strong)
    timed = []
    now, resting = _STILL, True
    for gloss in glosses:
        if gloss == REST:
            for step in (_LIFT, _PAUSE):
                now += step
                strong.append((now, rest))
                weak.append((now, rest))
            resting = True
            continue
        sign = SIGNS[gloss]
        start = now + (_LIFT if resting else _TRANSITION)
        now = start + round(sign.seconds * FPS / signer.speed * rng.uniform(0.92, 1.08))
        resting = False
        timed.append(TimedGloss(gloss, to_seconds(start), to_seconds(now)))
        for path, keys in ((strong, sign.strong), (weak, sign.weak or (AT_REST, AT_REST))):
            postures = np.stack([_posture(key) for key in keys])
            if keys[0] is not AT_REST:
                postures[:, :2] = postures[:, :2] * signer.reach + rng.normal(0, 0.02, 2)
                postures[:, 3] += rng.normal(0, 0.05)
            path.extend(zip(np.linspace(start, now, len(keys)), postures, strict=True))
    for path in (strong, weak):
        path.extend([(now + _LIFT, rest), (now + _LIFT + _STILL, rest)])
    return strong, weak, timed


def _posture(key: KeyPose) -> np.ndarray:
    """Encode a key pose as (22,) numbers: wrist, lean, turn about the fingers' axis, handshape."""
    turn = np.arctan2(key.palm[0], -key.palm[2])
    return np.array([*key.wrist, key.depth, np.radians(key.lean), turn, *HANDSHAPES[key.shape]])


def _hand_path(keys: _KeyPostures, frames: np.ndarray, size: float) -> np.ndarray:
    """Interpolate postures to the (frames, 21, 3) joints of a right hand.

    The interpolation never overshoots, so joints stay within their range.
    """
    times, postures = zip(*keys, strict=True)
    path = PchipInterpolator(times, np.stack(postures))(frames)
    wrist, lean, turn = path[:, :3], path[:, 3], path[:, 4, None]
    along = np.stack([np.sin(lean), -np.cos(lean), np.zeros_like(lean)], axis=-1)
    outward = np.array([0.0, 0.0, -1.0])
    palm = np.cos(turn) * outward + np.sin(turn) * np.cross(along, outward)
    axes = np.stack([np.cross(along, palm), along, palm], axis=1)
    return wrist[:, None] + size * hand_points(path[:, 5:]) @ axes


def _arm(hand: np.ndarray) -> np.ndarray:
    """Place a right arm's (frames, 6, 3) shoulder, elbow, wrist, little finger, index and thumb."""
    shoulder = np.array([-0.5, 0.0, 0.0])
    reach = hand[:, 0] - shoulder
    distance = np.linalg.norm(reach, axis=-1, keepdims=True)
    direction = reach / distance
    along = (distance**2 + _UPPER_ARM**2 - _FOREARM**2) / (2 * distance)
    hang = np.array([-0.35, 1.0, 0.45])
    aside = hang - direction * (direction @ hang)[:, None]
    aside /= np.linalg.norm(aside, axis=-1, keepdims=True)
    elbow = shoulder + direction * along + aside * np.sqrt(np.maximum(_UPPER_ARM**2 - along**2, 0))
    upper = np.stack([np.broadcast_to(shoulder, elbow.shape), elbow], axis=1)
    return np.concatenate([upper, hand[:, [0, 17, 5, 2]]], axis=1)
