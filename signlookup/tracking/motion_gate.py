"""This module tests whether a region has changed, at a hundredth of the cost of running a model."""

import numpy as np

from signlookup.tracking.pictures import Picture, Region


class MotionGate:
    """A motion gate keeps `side` x `side` samples of a region, to compare later pictures with."""

    def __init__(self, picture: Picture, region: Region, side: int) -> None:
        self._region, self._side = region, side
        self._pixels = self._sample(picture)
        # Above sensor noise, but lower where skin and clothes differ little.
        self._threshold = min(max(0.35 * float(self._pixels.std()), 7.0), 17.0)

    def changed(self, picture: Picture) -> np.ndarray:
        """Find which of the (side, side) samples are different in another picture."""
        return abs(self._sample(picture) - self._pixels) > self._threshold

    def change(self, picture: Picture) -> float:
        """Measure the share of the region that is different in another picture."""
        return np.count_nonzero(self.changed(picture)) / self._side**2

    def _sample(self, picture: Picture) -> np.ndarray:
        return picture.brightness(self._region, self._side).astype(np.int16)


def edge_similarity(one: Picture, other: Picture, region: Region) -> float:
    """Compare a region's edges in two pictures: near 1 for the same thing, in whatever light."""

    def edges(picture: Picture) -> np.ndarray:
        cells = picture.brightness(region, 32).reshape(16, 2, 16, 2).mean((1, 3))
        steps = np.concatenate([np.diff(cells, axis=axis).ravel() for axis in (0, 1)])
        steps = np.sign(steps) * np.sqrt(abs(steps))
        return np.asarray(steps / max(np.linalg.norm(steps), 1e-6))

    return float(edges(one) @ edges(other))
