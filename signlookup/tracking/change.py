"""Whether a region has changed, at a hundredth of the cost of asking a model."""

import numpy as np

from signlookup.tracking.pictures import Picture
from signlookup.tracking.regions import Region


class Glance:
    """A coarse memory of how a region looked in one picture."""

    def __init__(self, picture: Picture, region: Region, side: int) -> None:
        self._region, self._side = region, side
        self._pixels = self._look(picture)
        # Above sensor noise, but lower where skin and clothes differ little.
        self._threshold = min(max(0.35 * float(self._pixels.std()), 7.0), 17.0)

    def changed(self, picture: Picture) -> np.ndarray:
        """(side, side): which samples look different in another picture."""
        return abs(self._look(picture) - self._pixels) > self._threshold

    def change(self, picture: Picture) -> float:
        """The share of the region that looks different."""
        return np.count_nonzero(self.changed(picture)) / self._side**2

    def _look(self, picture: Picture) -> np.ndarray:
        return picture.brightness(self._region, self._side).astype(np.int16)
