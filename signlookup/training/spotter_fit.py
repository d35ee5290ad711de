"""Stage two: fit the Sign-Lookup Transformer on frozen features."""

from collections.abc import Iterator, Sequence

import numpy as np
from torch import Tensor
from torch.nn import functional as F

from signlookup.spotting.transformer import Spotter
from signlookup.training.optimiser import Optimiser, schedule
from signlookup.training.pairs import Lesson, draw_pairs


def pair_loss(spotter: Spotter, queries: Tensor, windows: Tensor, truth: Tensor) -> Tensor:
    """Binary cross-entropy over the frames at which somebody signs; see `draw_pairs`."""
    device = spotter.calibration.device
    windows, truth = windows.to(device), truth.to(device)
    logits = spotter(queries.to(device), windows)
    losses = F.binary_cross_entropy_with_logits(logits, truth.clamp(min=0), reduction="none")
    counted = (truth >= 0) & windows.any(-1)
    return (losses * counted).sum() / counted.sum().clamp(min=1)


class SpotterFit:
    """Each step takes `queries` queries with `windows` windows each from one of the lessons."""

    def __init__(
        self,
        spotter: Spotter,
        lessons: Sequence[Lesson],
        *,
        steps: int,
        queries: int = 16,
        windows: int = 6,
        rate: float = 4e-3,
        seed: int = 0,
    ) -> None:
        self.spotter, self.lessons = spotter, lessons
        self.steps, self.queries, self.windows = steps, queries, windows
        self.rate, self.seed = rate, seed
        self.optimiser = Optimiser(spotter)

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]:
        """Train, yielding each finished step and its loss. A step depends only on its number."""
        for step in range(first_step, self.steps):
            rng = np.random.default_rng([self.seed, step])
            batch = draw_pairs(self.lessons, self.queries, self.windows, rng)
            loss = pair_loss(self.spotter, *batch)
            self.optimiser.step(loss, self.rate * schedule(step, self.steps))
            yield step + 1, loss.item()
