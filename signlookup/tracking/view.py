"""The part of a video that is tracked, and how its pixels map to picture heights."""

import math
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from signlookup.tracking.pictures import PLANES, Picture
from signlookup.tracks import WHOLE_PICTURE, Box
from signlookup.video import probe
from signlookup.video.decoding import shown_frames
from signlookup.video.display import Display

_MOST_PIXELS = 1920 * 1088


class View:
    """A point in picture heights is one in pixels times `unit`, plus `corner`."""

    def __init__(self, path: str | Path, crop: Box | None) -> None:
        info = probe(path)
        self.box = left, top, right, bottom = crop or WHOLE_PICTURE
        self.aspect = info.width / info.height
        wide, high = (right - left) * self.aspect, bottom - top
        # Full size up to HD: an inset needs every pixel, and scaling costs more than it saves.
        tallest = round(math.sqrt(_MOST_PIXELS * high / wide)) if wide > 0 and high > 0 else None
        self._path, self._display = path, Display(info, self.box, tallest, PLANES, enlarge=False)
        self.size = columns, rows = self._display.size
        self.unit = np.array([wide / columns, high / rows, high / rows], np.float32)
        self.corner = np.array([left * self.aspect, top, 0], np.float32)

    def pictures(self, start: int, end: int | None) -> Iterator[Picture]:
        for frame in shown_frames(self._path, start, end, quick=True):
            yield Picture(self._display(frame), *self.size)
