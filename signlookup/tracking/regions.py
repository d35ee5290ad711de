"""Turned squares of a picture: what each model looks at."""

import math
from dataclasses import dataclass

import numpy as np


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
