"""Turned squares of a picture: what each model looks at."""

import math
from dataclasses import dataclass

import numpy as np
from PIL import Image

Picture = Image.Image


@dataclass(frozen=True)
class Region:
    """A square by its centre and side in pixels, turned clockwise by `angle` radians."""

    x: float
    y: float
    size: float
    angle: float = 0.0

    def raised(self, share: float) -> "Region":
        """Moved towards its own top edge by a share of its side."""
        step = share * self.size
        x, y = self.x + step * math.sin(self.angle), self.y - step * math.cos(self.angle)
        return Region(x, y, self.size, self.angle)

    def scaled(self, factor: float) -> "Region":
        return Region(self.x, self.y, self.size * factor, self.angle)

    def towards(self, other: "Region", share: float) -> "Region":
        return Region(
            self.x + share * (other.x - self.x),
            self.y + share * (other.y - self.y),
            self.size + share * (other.size - self.size),
            self.angle + share * self.turn(other),
        )

    def turn(self, other: "Region") -> float:
        """The shorter way round to the other's angle."""
        return math.remainder(other.angle - self.angle, math.tau)

    def offset(self, other: "Region") -> float:
        """How far apart the centres are, in sides of this one."""
        return math.hypot(other.x - self.x, other.y - self.y) / self.size

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """(N, 2 or 3) in fractions of this square, to pixels."""
        placed = points * self.size
        placed[:, :2] = (placed[:, :2] - self.size / 2) @ axes(self.angle) + (self.x, self.y)
        return placed


def axes(angle: float) -> np.ndarray:
    """(2, 2): the directions in the picture of a turned square's rows and columns."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def upward(bottom: np.ndarray, top: np.ndarray) -> float:
    """The angle of a square in which `top` lies straight above `bottom`."""
    return math.atan2(top[0] - bottom[0], bottom[1] - top[1])


def around(centre: np.ndarray, top: np.ndarray) -> Region:
    """The square with this centre whose top edge has its middle at `top`."""
    size = max(2 * math.dist(centre[:2], top[:2]), 4.0)
    return Region(float(centre[0]), float(centre[1]), size, upward(centre, top))


def cut(picture: Picture, region: Region, side: int, *, smooth: bool = True) -> Picture:
    """The region upright at `side` pixels, black where it leaves the picture."""
    cos, sin = math.cos(region.angle), math.sin(region.angle)
    x, y, step_x = region.x, region.y, region.size / side
    step_y = step_x
    if smooth:
        # Pillow scales smoothly and turns roughly much faster than it does both in one step.
        reach = region.size * (abs(cos) + abs(sin)) / 2
        left, top = max(x - reach, 0), max(y - reach, 0)
        wide, high = min(x + reach, picture.width) - left, min(y + reach, picture.height) - top
        if wide < step_x or high < step_x:
            return Image.new(picture.mode, (side, side))
        size = round(wide / step_x), round(high / step_x)
        box = left, top, min(left + wide, picture.width), min(top + high, picture.height)
        if step_x > 3 or wide * high > 256**2:
            # Four samples for each pixel cost a fraction of averaging all of a large region.
            picture = picture.resize((2 * size[0], 2 * size[1]), Image.Resampling.NEAREST, box)
            picture = picture.reduce(2)
        else:
            picture = picture.resize(size, Image.Resampling.BILINEAR, box)
        x, y = (x - left) * size[0] / wide, (y - top) * size[1] / high
        step_x, step_y = step_x * size[0] / wide, step_y * size[1] / high
    a, b, d, e = cos * step_x, -sin * step_x, sin * step_y, cos * step_y
    matrix = a, b, x - (a + b) * side / 2, d, e, y - (d + e) * side / 2
    return picture.transform((side, side), Image.Transform.AFFINE, matrix)
