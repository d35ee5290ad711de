"""Whether a region has changed, at a hundredth of the cost of asking a model."""

import numpy as np

from signlookup.tracking.pictures import Picture, Region


class MotionGate:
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


def edge_likeness(one: Picture, other: Picture, region: Region) -> float:
    """Near 1 if a region shows the same thing in two successive pictures, in whatever light."""

    def edges(picture: Picture) -> np.ndarray:
        cells = picture.brightness(region, 32).reshape(16, 2, 16, 2).mean((1, 3))
        steps = np.concatenate([np.diff(cells, axis=axis).ravel() for axis in (0, 1)])
        steps = np.sign(steps) * np.sqrt(abs(steps))
        return np.asarray(steps / max(np.linalg.norm(steps), 1e-6))

    return float(edges(one) @ edges(other))
