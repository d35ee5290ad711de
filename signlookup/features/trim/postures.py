"""This module describes how the hands are held in each frame, and for how long they stay so."""

from dataclasses import dataclass

import numpy as np
from scipy.ndimage import binary_closing, maximum_filter1d

from signlookup.core.landmarks import FADE, REST_HEIGHT, hand_use, hands_of
from signlookup.core.tracks import LEFT_WRIST, RIGHT_WRIST

Rows = tuple[int, int]
"""A range of rows is given by its first row and the row after its last."""

CHEST, _BELLY, _LOW = 0.15, 0.5, 0.75
"""These are heights of a hand, in shoulder widths below the shoulders."""

TOUCHING = 0.12
"""Hands that are closer than this, in shoulder widths, touch."""

_GLITCH = 2
"""The tracker may misplace a hand that has not moved for this many frames."""


@dataclass(frozen=True, eq=False)
class Postures:
    """Postures are the positions of both hands, in one frame or in many.

    `tips` (..., 2, 6, 2) are each hand's wrist and fingertips, NaN where it is unseen. The arms'
    `wrists` (..., 2, 2) then stand in, since folded hands hide each other. `up` (..., 2) falls to 0
    as a hand leaves signing space. Distances are in shoulder widths.
    """

    tips: np.ndarray
    wrists: np.ndarray
    up: np.ndarray

    @classmethod
    def of(cls, normalised: np.ndarray) -> "Postures":
        """Take the postures from (T, 75, 3) normalised landmarks."""
        hands, wrists = hands_of(normalised), normalised[:, [LEFT_WRIST, RIGHT_WRIST], :2]
        arm_up = np.nan_to_num(np.clip((REST_HEIGHT - FADE - wrists[..., 1]) / FADE, 0, 1))
        up = np.where(np.isnan(hands[:, :, 0, 0]), arm_up, hand_use(hands))
        return cls(hands[:, :, ::4, :2], wrists, up)

    def __len__(self) -> int:
        return len(self.up)

    def __getitem__(self, rows: int | slice | np.ndarray) -> "Postures":
        return Postures(self.tips[rows], self.wrists[rows], self.up[rows])

    def hand_distances(self, other: "Postures") -> np.ndarray:
        """Measure how far each hand is from that of `other`, as (..., 2).

        Two hands that hang down are alike wherever they are.
        """
        by_hand = np.linalg.norm(self.tips - other.tips, axis=-1).mean(-1)
        # Halved, since the arm is placed less exactly than the hand.
        by_arm = np.nan_to_num(np.linalg.norm(self.wrists - other.wrists, axis=-1), nan=2) / 2
        return np.asarray(
            np.where(np.isnan(by_hand), by_arm, by_hand) * np.maximum(self.up, other.up)
        )

    def distance(self, other: "Postures") -> np.ndarray:
        """Measure the distance to `other` by the hand that differs more."""
        return np.asarray(self.hand_distances(other).max(-1))

    def swapped(self) -> "Postures":
        """Exchange the left and the right hand."""
        return Postures(self.tips[..., ::-1, :, :], self.wrists[..., ::-1, :], self.up[..., ::-1])

    def steps(self) -> np.ndarray:
        """Measure the distance from each frame to the next, as (T - 1,)."""
        return self[1:].distance(self[:-1])

    def heights(self) -> np.ndarray:
        """Measure how far each hand is below the shoulders, as (..., 2), to REST_HEIGHT at most."""
        hands = self.tips[..., 1].mean(-1)
        heights = np.where(np.isnan(hands), self.wrists[..., 1], hands)
        return np.asarray(np.fmin(heights, REST_HEIGHT))

    def gap(self) -> np.ndarray:
        """Measure the gap between the hands, or if one is unseen between the arms, less a hand."""
        between = self.tips[..., 0, :, None, :] - self.tips[..., 1, None, :, :]
        hands = np.linalg.norm(between, axis=-1).min((-1, -2))
        arms = np.linalg.norm(self.wrists[..., 0, :] - self.wrists[..., 1, :], axis=-1) - 0.4
        return np.asarray(np.nan_to_num(np.where(np.isnan(hands), arms, hands), nan=np.inf))

    def at_ease(self) -> np.ndarray:
        """Tell whether the hands are as people rest them: low, or together below the shoulders."""
        return self._lower_than(_BELLY, together=CHEST)

    def settled(self) -> np.ndarray:
        """Tell whether the hands are where few signs are held: low, or folded at the belly."""
        return self._lower_than(_LOW, together=_BELLY)

    def _lower_than(self, apart: float, together: float) -> np.ndarray:
        return np.asarray(self.heights().min(-1) > np.where(self.gap() < TOUCHING, together, apart))

    def medoid(self) -> "Postures":
        """Pick the frame that is most like the others, of those that show the most hands."""
        some = self[:: len(self) // 32 + 1]
        unseen = np.isnan(some.tips[:, :, 0, 0]).sum(1)
        return some[int((some.pairwise_distances().mean(1) + 0.03 * unseen).argmin())]

    def pairwise_distances(self) -> np.ndarray:
        """Measure the distance from each frame to each, as (T, T)."""
        return self[np.arange(len(self))[:, None]].distance(self)

    def still(self, frames: int, within: float) -> np.ndarray:
        """Flag, as (T, 2), each hand that stays `within` a distance for a run of `frames`."""
        count = len(self) - frames + 1
        if count < 1:
            return np.zeros(self.up.shape, bool)
        middle = self[frames // 2 :][:count]
        offsets = np.unique(np.linspace(0, frames - 1, 7).round().astype(int))
        strays = np.max([self[offset:][:count].hand_distances(middle) for offset in offsets], 0)
        starts = np.pad(strays < within, ((0, frames - 1), (0, 0)))
        still = maximum_filter1d(starts, frames, 0, mode="constant", origin=(frames - 1) // 2)
        return np.asarray(still | binary_closing(still, np.ones((_GLITCH + 1, 1), bool)))


def stretches(chosen: np.ndarray) -> list[Rows]:
    """Find the runs of true rows.

    >>> stretches(np.array([True, True, False, True]))
    [(0, 2), (3, 4)]
    """
    edges = np.flatnonzero(np.diff(chosen, prepend=False, append=False)).tolist()
    return list(zip(edges[::2], edges[1::2], strict=True))
