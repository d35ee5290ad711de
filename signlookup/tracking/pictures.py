"""A picture as the decoder gives it. Only the regions that are cut out are converted to RGB."""

import math
import threading
from typing import cast

import av
import numpy as np
from av.video.plane import VideoPlane
from PIL import Image

from signlookup.tracking.regions import Region
from signlookup.tracks import WHOLE_PICTURE
from signlookup.video import VideoInfo
from signlookup.video.display import Display

PLANES = "yuv420p|yuv422p|yuv444p"
BLACK = 16, 128, 128
_GREY = 3
_TINT = np.interp(np.arange(256), [16, 150, 235], [0, 18, 8])
_SKIN = np.round([128 - 0.75 * _TINT, 128 + _TINT]).astype(np.uint8)
"""Cb and Cr for each Y of a grey picture: hands are found more often in the colour of skin."""
_converters = threading.local()  # A filter graph cannot serve two threads.


class Picture:
    """A frame in one of `PLANES`, stretched to `width` and `height`. Black lies all around it."""

    def __init__(self, frame: av.VideoFrame, width: int, height: int) -> None:
        self.width, self.height = width, height
        self._frame = frame
        if frame.planes[0].line_size < 0:  # Flipped in place, which Pillow cannot follow.
            frame = frame.reformat(
                format="yuv444p" if frame.format.name == "yuv420p" else "yuv420p"
            )
        self._planes = [_image(plane) for plane in frame.planes]

    def brightness(self, region: Region, side: int) -> np.ndarray:
        """(side, side) samples."""
        return self._cut(0, region, side, smooth=False)

    def colours(self, region: Region, side: int) -> np.ndarray:
        """(side, side, 3) samples of Y, Cb and Cr."""
        return np.stack([self._cut(plane, region, side, smooth=False) for plane in range(3)], -1)

    def rgb(self, region: Region, side: int, *, smooth: bool = True) -> np.ndarray:
        """(side, side, 3): the region upright."""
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
