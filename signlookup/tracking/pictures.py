"""This module cuts regions out of decoded pictures, as input for the landmark models."""

import math
import threading
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import cast

import av
import numpy as np
from av.video.plane import VideoPlane
from PIL import Image

from signlookup.core.tracks import WHOLE_PICTURE, Box
from signlookup.video import VideoInfo, probe
from signlookup.video.decoding import shown_frames
from signlookup.video.display import Display

_PIXEL_FORMATS = "yuv420p|yuv422p|yuv444p"
BLACK = 16, 128, 128
_GREY = 3
_TINT = np.interp(np.arange(256), [16, 150, 235], [0, 18, 8])
_SKIN = np.round([128 - 0.75 * _TINT, 128 + _TINT]).astype(np.uint8)
"""This is Cb and Cr for each Y of a grey picture: hands are found more often in skin colour."""
_converters = threading.local()  # A filter graph cannot serve two threads.

_MOST_PIXELS = 1920 * 1088


@dataclass(frozen=True)
class Region:
    """A region is a square in pixels, turned clockwise about its centre by `angle` radians."""

    x: float
    y: float
    size: float
    angle: float = 0.0

    def moved_up(self, share: float) -> "Region":
        """Move the region towards its own top edge by a share of its side."""
        step = share * self.size
        x, y = self.x + step * math.sin(self.angle), self.y - step * math.cos(self.angle)
        return Region(x, y, self.size, self.angle)

    def scaled(self, factor: float) -> "Region":
        return Region(self.x, self.y, self.size * factor, self.angle)

    def blend(self, other: "Region", share: float) -> "Region":
        """Interpolate a `share` of the way to another region."""
        return Region(
            self.x + share * (other.x - self.x),
            self.y + share * (other.y - self.y),
            self.size + share * (other.size - self.size),
            self.angle + share * self.angle_to(other),
        )

    def angle_to(self, other: "Region") -> float:
        """Give the shorter turn to another region's angle."""
        return math.remainder(other.angle - self.angle, math.tau)

    def offset(self, other: "Region") -> float:
        """Measure how far apart two centres are, in sides of this region."""
        return math.hypot(other.x - self.x, other.y - self.y) / self.size

    def to_picture(self, points: np.ndarray) -> np.ndarray:
        """Convert (N, 2 or 3) points from fractions of this square to the picture's pixels."""
        placed = points * self.size
        placed[:, :2] = (placed[:, :2] - self.size / 2) @ rotation(self.angle) + (self.x, self.y)
        return placed


def rotation(angle: float) -> np.ndarray:
    """Give the (2, 2) directions in the picture of a turned square's rows and columns."""
    cos, sin = math.cos(angle), math.sin(angle)
    return np.array([[cos, sin], [-sin, cos]])


def upright_angle(bottom: np.ndarray, top: np.ndarray) -> float:
    """Give the angle of a square in which `top` lies straight above `bottom`."""
    return math.atan2(top[0] - bottom[0], bottom[1] - top[1])


def square_around(centre: np.ndarray, top: np.ndarray) -> Region:
    """Make the square with this centre whose top edge has its middle at `top`."""
    size = max(2 * math.dist(centre[:2], top[:2]), 4.0)
    return Region(float(centre[0]), float(centre[1]), size, upright_angle(centre, top))


class Picture:
    """A picture is a planar YUV frame, stretched to `width` and `height`, with black all round."""

    def __init__(self, frame: av.VideoFrame, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._frame = frame
        if frame.planes[0].line_size < 0:  # Flipped in place, which Pillow cannot follow.
            frame = frame.reformat(
                format="yuv444p" if frame.format.name == "yuv420p" else "yuv420p"
            )
        self._planes = [_image(plane) for plane in frame.planes]

    def brightness(self, region: Region, side: int) -> np.ndarray:
        """Sample a region's Y as (side, side)."""
        return self._cut(0, region, side, smooth=False)

    def colours(self, region: Region, side: int) -> np.ndarray:
        """Sample a region's Y, Cb and Cr as (side, side, 3)."""
        return np.stack([self._cut(plane, region, side, smooth=False) for plane in range(3)], -1)

    def rgb(self, region: Region, side: int, *, smooth: bool = True) -> np.ndarray:
        """Cut out a region upright, as (side, side, 3) RGB. A grey one is tinted like skin."""
        planes = [self._cut(0, region, side, smooth=smooth)]
        planes += [self._cut(number, region, side // 2, smooth=False) for number in (1, 2)]
        if all(map(_is_neutral, planes[1:])):
            planes[1:] = _SKIN[:, planes[0][::2, ::2]]
        return _to_rgb(planes, self._frame)

    def _cut(self, number: int, region: Region, side: int, *, smooth: bool) -> np.ndarray:
        plane = self._planes[number]
        across, down = plane.width / self.width, plane.height / self.height
        cos, sin = math.cos(region.angle), math.sin(region.angle)
        x, y = region.x * across, region.y * down
        step_x, step_y = region.size / side * across, region.size / side * down
        if smooth and not 1 <= min(step_x, step_y) < 2.5:
            # Near its own size, a region is as good without. Pillow scales smoothly and turns
            # roughly much faster than it does both in one step.
            reach = side * (abs(cos) + abs(sin)) / 2
            left, top = max(x - reach * step_x, 0), max(y - reach * step_y, 0)
            right = min(x + reach * step_x, plane.width)
            bottom = min(y + reach * step_y, plane.height)
            wide, high = right - left, bottom - top
            if wide < step_x or high < step_y:
                return np.full((side, side), BLACK[number], np.uint8)
            size, box = (round(wide / step_x), round(high / step_y)), (left, top, right, bottom)
            if min(step_x, step_y) > 1:
                # Four samples for each pixel cost a fraction of averaging all of a large region.
                plane = plane.resize((2 * size[0], 2 * size[1]), Image.Resampling.NEAREST, box)
                plane = plane.reduce(2)
            else:
                plane = plane.resize(size, Image.Resampling.BILINEAR, box)
            x, y = (x - left) * size[0] / wide, (y - top) * size[1] / high
            step_x, step_y = step_x * size[0] / wide, step_y * size[1] / high
        a, b, d, e = cos * step_x, -sin * step_x, sin * step_y, cos * step_y
        matrix = a, b, x - (a + b) * side / 2, d, e, y - (d + e) * side / 2
        cut = plane.transform((side, side), Image.Transform.AFFINE, matrix, fillcolor=BLACK[number])
        return np.frombuffer(cut.tobytes(), np.uint8).reshape(side, side)


def _is_neutral(chroma: np.ndarray) -> bool:
    return bool(BLACK[1] - _GREY <= chroma.min() and chroma.max() <= BLACK[1] + _GREY)


def _image(plane: VideoPlane) -> Image.Image:
    pixels = cast(bytes, plane)  # No copy: Pillow reads FFmpeg's memory.
    return Image.frombuffer(
        "L", (plane.width, plane.height), pixels, "raw", "L", plane.line_size, 1
    )


def _to_rgb(planes: list[np.ndarray], source: av.VideoFrame) -> np.ndarray:
    side, converters = len(planes[0]), vars(_converters).setdefault("by_side", {})
    if side not in converters:
        converters[side] = Display(VideoInfo(0, side, side), WHOLE_PICTURE, None)
    pixels = np.concatenate([plane.ravel() for plane in planes]).reshape(-1, side)
    frame = av.VideoFrame.from_numpy_buffer(pixels, "yuv420p")
    frame.colorspace, frame.color_range = source.colorspace, source.color_range
    return np.asarray(converters[side](frame).to_ndarray())


class Crop:
    """A crop is the part of a video that is tracked, decoded at no more than HD size.

    A point in picture heights is one in the crop's pixels times `unit`, plus `corner`.
    """

    def __init__(self, path: str | Path, crop: Box | None) -> None:
        info = probe(path)
        self.box = left, top, right, bottom = crop or WHOLE_PICTURE
        self.aspect = info.width / info.height
        wide, high = (right - left) * self.aspect, bottom - top
        # Full size up to HD: an inset needs every pixel, and scaling costs more than it saves.
        tallest = round(math.sqrt(_MOST_PIXELS * high / wide)) if wide > 0 and high > 0 else None
        self._path, self._display = (
            path,
            Display(info, self.box, tallest, _PIXEL_FORMATS, enlarge=False),
        )
        self.size = columns, rows = self._display.size
        self.unit = np.array([wide / columns, high / rows, high / rows], np.float32)
        self.corner = np.array([left * self.aspect, top, 0], np.float32)

    def pictures(self, start: int, end: int | None) -> Iterator[Picture]:
        """Yield the cropped pictures for frames `start` up to `end` of the timeline."""
        for frame in shown_frames(self._path, start, end, quick=True):
            yield Picture(self._display(frame), *self.size)
