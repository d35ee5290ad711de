"""Stage two as the paper does it: balanced pairs, and SGD whose rate drops on a plateau."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from torch import Tensor

from signlookup.training.modules import Spotter
from signlookup.training.pairs import Lesson, draw_pairs
from signlookup.training.spotter_fit import pair_loss

BATCH = 8


class PlateauSGD:
    """Rate 0.01, cut tenfold when 20 rounds of `period` steps bring no lower mean loss."""

    def __init__(self, spotter: Spotter, period: int) -> None:
        self.sgd = torch.optim.SGD(spotter.parameters(), lr=1e-2)
        self.plateau = torch.optim.lr_scheduler.ReduceLROnPlateau(self.sgd, factor=0.1, patience=20)
        self.period = period
        self.losses: list[float] = []

    def step(self, loss: Tensor) -> None:
        loss.backward()
        self.sgd.step()
        self.sgd.zero_grad()
        self.losses.append(loss.item())
        if len(self.losses) == self.period:
            self.plateau.step(sum(self.losses) / self.period)
            self.losses = []

    def state_dict(self) -> dict[str, Any]:
        plateau = self.plateau.state_dict()
        return {"sgd": self.sgd.state_dict(), "plateau": plateau, "losses": self.losses}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.sgd.load_state_dict(state["sgd"])
        self.plateau.load_state_dict(state["plateau"])
        self.losses = state["losses"]


class PaperFit:
    """Each query of a batch comes with one window that holds its sign and one drawn at random."""

    def __init__(
        self, spotter: Spotter, lessons: Sequence[Lesson], *, steps: int, seed: int = 0
    ) -> None:
        self.spotter, self.lessons, self.steps, self.seed = spotter, lessons, steps, seed
        self.optimiser = PlateauSGD(spotter, max(steps // 200, 10))

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]:
        """Train, yielding each finished step and its loss. A step depends only on its number."""
        for step in range(first_step, self.steps):
            rng = np.random.default_rng([self.seed, step])
            pairs = draw_pairs(self.lessons, BATCH // 2, 2, rng, balanced=True)
            loss = pair_loss(self.spotter, *pairs)
            self.optimiser.step(loss)
            yield step + 1, loss.item()
