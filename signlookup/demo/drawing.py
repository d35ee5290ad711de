"""This module draws a signer, shaded just enough for landmark models trained on photographs."""

from collections.abc import Iterator, Sequence
from itertools import pairwise

import numpy as np
from numpy.typing import ArrayLike
from PIL import Image, ImageDraw, ImageFilter

from signlookup.core.tracks import LEFT_HAND, LEFT_SHOULDER, RIGHT_HAND, RIGHT_SHOULDER
from signlookup.demo.performance import HEIGHT, WIDTH, Colour, Signer, TimedGloss, perform
from signlookup.demo.signs import FINGERS

# Pillow does not smooth edges, so everything is drawn larger and then reduced.
_OVERSAMPLE = 2
_SIZE = (WIDTH * _OVERSAMPLE, HEIGHT * _OVERSAMPLE)
_FINGER_RADII = np.outer([1.15, 1, 1.02, 0.97, 0.86], [0.03, 0.028, 0.025, 0.022])
_FINGER_RADII[0, 0] = 0.05


class _Pen:
    """A pen draws on an image, in shoulder widths from the middle of the signer's shoulders."""

    def __init__(self, image: Image.Image, signer: Signer) -> None:
        self.draw = ImageDraw.Draw(image)
        self.scale = signer.shoulders * _SIZE[1]
        self.origin = np.array(signer.centre) * _SIZE[1]

    def _pixels(self, points: ArrayLike) -> list[float]:
        return (np.asarray(points)[..., :2] * self.scale + self.origin).ravel().tolist()

    def oval(self, x: float, y: float, width: float, height: float, colour: Colour) -> None:
        self.draw.ellipse(self._pixels([(x - width, y - height), (x + width, y + height)]), colour)

    def polygon(self, points: ArrayLike, colour: Colour) -> None:
        self.draw.polygon(self._pixels(points), colour)

    def blob(self, points: ArrayLike, colour: Colour) -> None:
        """Draw a polygon with its corners cut until it is smooth."""
        outline = np.asarray(points, dtype=float)
        for _ in range(3):
            following = np.roll(outline, -1, axis=0)
            outline = np.hstack([3 * outline + following, outline + 3 * following]) / 4
            outline = outline.reshape(-1, 2)
        self.polygon(outline, colour)

    def stroke(self, points: ArrayLike, radii: ArrayLike, colour: Colour) -> None:
        """Draw a round-ended line whose thickness changes from point to point."""
        centres = np.asarray(points)[:, :2]
        discs = list(zip(centres, np.broadcast_to(radii, len(centres)), strict=True))
        for (x, y), radius in discs:
            self.oval(x, y, radius, radius, colour)
        for (a, first), (b, second) in pairwise(discs):
            side = (b - a)[::-1] * (1, -1) / (np.hypot(*(b - a)) + 1e-9)
            corners = [a + side * first, b + side * second, b - side * second, a - side * first]
            self.polygon(corners, colour)

    def limb(self, points: np.ndarray, radii: np.ndarray, colour: Colour) -> None:
        """Draw a stroke that looks round: dark at the edge, light along the middle."""
        for share, light in ((1.0, 0.66), (0.88, 0.88), (0.68, 0.97), (0.4, 1.03)):
            self.stroke(points, radii * share, _shade(colour, light))


def draw_frames(
    glosses: Sequence[str], signer: Signer
) -> tuple[Iterator[np.ndarray], list[TimedGloss]]:
    """Draw a performance as (HEIGHT, WIDTH, 3) RGB frames at 25 fps, and time its glosses.

    Each frame is drawn only when it is asked for.
    """
    points, timed = perform(glosses, signer)
    body = _draw_body(signer)
    skeletons = (points - (*signer.centre, 0)) / signer.shoulders
    return (_draw_frame(body, skeleton, signer) for skeleton in skeletons), timed


def _shade(colour: Colour, light: float) -> Colour:
    """Lighten or darken a colour. Shadows keep more red than blue, as those of skin do."""
    red, green, blue = (
        min(round(value * light**power), 255)
        for value, power in zip(colour, (0.85, 1.05, 1.15), strict=True)
    )
    return red, green, blue


def _mirrored(half: list[tuple[float, float]]) -> list[tuple[float, float]]:
    return half + [(-x, y) for x, y in reversed(half)]


def _draw_frame(body: Image.Image, skeleton: np.ndarray, signer: Signer) -> np.ndarray:
    image = Image.new("RGB", _SIZE, signer.wall)
    pen = _Pen(image, signer)
    sway = skeleton[[LEFT_SHOULDER, RIGHT_SHOULDER], 0].mean()
    image.paste(body, (round(sway * pen.scale), 0))
    for shoulder in (LEFT_SHOULDER, RIGHT_SHOULDER):
        _draw_sleeve(pen, skeleton[shoulder : shoulder + 5 : 2], signer)
    for hand, side in ((LEFT_HAND, -1), (RIGHT_HAND, 1)):
        _draw_hand(pen, skeleton[hand], side, signer)
    return np.asarray(image.reduce(_OVERSAMPLE))


def _draw_body(signer: Signer) -> Image.Image:
    """Draw the wall, trunk and head. They only sway, so one drawing serves every frame."""
    image = Image.new("RGB", _SIZE, signer.wall)
    pen = _Pen(image, signer)
    skin = signer.skin
    if signer.hairstyle == "long":
        pen.blob(_mirrored([(0.17, -1), (0.32, -0.75), (0.36, -0.2), (0.3, 0.1)]), signer.hair)
    elif signer.hairstyle == "bun":
        pen.oval(0, -0.99, 0.13, 0.11, _shade(signer.hair, 0.85))
    trunk = [(0.12, -0.19), (0.36, -0.1), (0.57, -0.05), (0.48, 0.5), (0.42, 1.0), (0.5, 1.9)]
    pen.blob(_mirrored(trunk), signer.shirt)
    pen.oval(0, -0.12, 0.19, 0.15, _shade(signer.shirt, 0.72))
    pen.oval(0, -0.14, 0.155, 0.135, _shade(skin, 0.92))
    pen.stroke([(0, -0.4), (0, -0.15)], [0.115, 0.13], _shade(skin, 0.92))
    pen.oval(0, -0.33, 0.115, 0.11, _shade(skin, 0.76))
    pen.oval(0, -0.72, 0.25, 0.26, signer.hair)
    _draw_face(pen, signer)
    fringe = [(-0.26, -0.58), (-0.25, -0.92), (0, -1.0), (0.25, -0.92), (0.26, -0.58)]
    parting = {"short": -0.16, "long": 0.08, "bun": 0.0}[signer.hairstyle]
    pen.blob([*fringe, (0.19, -0.77), (parting, -0.86), (-0.2, -0.76)], signer.hair)
    return image.filter(ImageFilter.GaussianBlur(1.2))


def _draw_face(pen: _Pen, signer: Signer) -> None:
    skin, dark = signer.skin, _shade(signer.hair, 0.6)
    for side in (-1, 1):
        pen.oval(side * 0.222, -0.59, 0.035, 0.062, _shade(skin, 0.88))
    outline = np.array(_mirrored([(0.2, -0.92), (0.235, -0.6), (0.19, -0.38), (0.06, -0.27)]))
    for step in np.linspace(0, 1, 12):
        inset = (outline - (0, -0.6)) * (1 - 0.45 * step**2) + (0, -0.6)
        pen.blob(inset, _shade(skin, 0.88 + 0.15 * step))
    for side in (-1, 1):
        x = side * 0.095
        pen.oval(x, -0.652, 0.058, 0.036, _shade(skin, 0.9))
        pen.oval(x, -0.651, 0.046, 0.023, dark)
        pen.oval(x, -0.645, 0.042, 0.02, (244, 240, 236))
        pen.oval(x, -0.648, 0.021, 0.022, (70, 46, 32))
        pen.oval(x, -0.648, 0.01, 0.01, (16, 12, 12))
        pen.oval(x - 0.007, -0.656, 0.005, 0.005, (255, 255, 255))
        brow = [(side * 0.048, -0.72), (side * 0.1, -0.729), (side * 0.155, -0.708)]
        pen.stroke(brow, [0.009, 0.009, 0.005], dark)
    pen.stroke([(0.012, -0.62), (0.018, -0.52)], [0.014, 0.026], _shade(skin, 0.92))
    pen.oval(0, -0.507, 0.047, 0.021, _shade(skin, 0.8))
    pen.stroke([(0, -0.62), (0, -0.525)], [0.013, 0.026], _shade(skin, 1.04))
    lips = (round(skin[0] * 0.86), round(skin[1] * 0.6), round(skin[2] * 0.7))
    pen.blob(_mirrored([(0.025, -0.444), (0.095, -0.436), (0.045, -0.378)]), lips)
    smile = [(x, -0.416 - 3 * x * x) for x in np.linspace(-0.078, 0.078, 7)]
    pen.stroke(smile, 0.0045, _shade(lips, 0.55))


def _draw_sleeve(pen: _Pen, arm: np.ndarray, signer: Signer) -> None:
    """Draw an arm from its (3, 3) shoulder, elbow and wrist."""
    shoulder, elbow, wrist = arm
    cuff = elbow + 0.72 * (wrist - elbow)
    upper = np.array([shoulder * (0.9, 1, 1) + (0, 0.07, 0), elbow])
    pen.stroke(upper, [0.14, 0.112], signer.shirt)
    pen.stroke([0.9 * elbow + 0.1 * cuff, cuff], [0.114, 0.1], _shade(signer.shirt, 0.85))
    pen.stroke([elbow, cuff], [0.11, 0.092], _shade(signer.shirt, 1.08))
    pen.limb(np.array([cuff, wrist]), np.array([0.076, 0.066]), signer.skin)


def _draw_hand(pen: _Pen, joints: np.ndarray, side: int, signer: Signer) -> None:
    """Draw the palm and fingers from far to near. `side` is 1 for a right hand, else -1."""
    radii = _FINGER_RADII * signer.hand
    normal = side * np.cross(joints[5] - joints[0], joints[17] - joints[0])
    palm_shows = normal[2] < 0
    curled = [
        bool(joints[finger[-1], 2] > joints[finger[0], 2] + 0.03) and not palm_shows
        for finger in FINGERS
    ]
    order = sorted(range(5), key=lambda n: -joints[FINGERS[n][-1], 2])
    for n in order:
        pen.limb(joints[FINGERS[n]], radii[n], _shade(signer.skin, 0.92 if curled[n] else 1))
    _draw_palm(pen, joints, palm_shows, signer)
    for n in order:
        bones = joints[FINGERS[n]]
        if palm_shows and bones[-1, 2] < bones[0, 2] - 0.045:
            pen.limb(bones[1:], radii[n, 1:], _shade(signer.skin, 1.02))
            _draw_nail(pen, bones, signer)
        elif not palm_shows and not curled[n]:
            _draw_nail(pen, bones, signer)


def _draw_palm(pen: _Pen, joints: np.ndarray, palm_shows: bool, signer: Signer) -> None:
    wrist, across = joints[0], joints[5] - joints[17]
    heel = wrist + 0.3 * (joints[17] - wrist) - 0.3 * across
    thenar = (joints[1] + joints[2]) / 2
    outline = np.array([wrist - 0.2 * across, heel, *joints[[17, 13, 9, 5]], thenar, joints[1]])
    middle = outline.mean(axis=0)
    pen.stroke(outline[1:3], 0.031 * signer.hand, _shade(signer.skin, 0.7))
    for share, light in ((1.0, 0.9), (0.88, 0.96), (0.7, 1.0), (0.45, 1.03 - 0.06 * palm_shows)):
        ring = middle + (outline - middle) * share
        pen.polygon(ring, _shade(signer.skin, light))
        pen.stroke([*ring, ring[0]], 0.027 * signer.hand, _shade(signer.skin, light))
    if palm_shows:
        crease = _shade(signer.skin, 0.8)
        knuckles = joints[[17, 13, 9]]
        pen.stroke(knuckles + (wrist - knuckles) * [[0.22], [0.22], [0.13]], 0.003, crease)
        life = [0.75 * joints[5] + 0.25 * thenar, middle, 0.7 * wrist + 0.3 * middle]
        pen.stroke(life, 0.003, crease)


def _draw_nail(pen: _Pen, bones: np.ndarray, signer: Signer) -> None:
    bed = [0.3 * bones[2] + 0.7 * bones[3], bones[3]]
    pen.stroke(bed, 0.013 * signer.hand, _shade(signer.skin, 1.14))
