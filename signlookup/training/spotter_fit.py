"""Stage two: fit the Sign-Lookup Transformer on frozen features."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from signlookup.features.protocol import Example
from signlookup.training.modules import Spotter
from signlookup.training.optimiser import Optimiser, schedule, training_step
from signlookup.training.pairs import Lesson, draw_pairs

RANKING = 0.3
WINDOWS = 8


def pair_loss(
    spotter: Spotter, queries: Sequence[Example], windows: Tensor, truth: Tensor, ranking: float = 0
) -> Tensor:
    """Binary cross-entropy over the frames at which somebody signs; see `draw_pairs`.

    `ranking` adds a loss for each window without the sign that peaks above one that has it.
    """
    device = spotter.calibration.device
    windows, truth = windows.to(device), truth.to(device)
    logits = spotter(queries, windows)
    losses = F.binary_cross_entropy_with_logits(logits, truth.clamp(min=0), reduction="none")
    counted = (truth >= 0) & windows.any(-1)
    loss = (losses * counted).sum() / counted.sum().clamp(min=1)
    if not ranking:
        return loss
    inside = counted & (truth == 1)
    right, wrong = inside.sum(-1) >= 4, ~truth.bool().any(-1) & counted.any(-1)
    peaks = logits.masked_fill(~torch.where(right[..., None], inside, counted), -30).amax(-1)
    pairs = right[:, :, None] & wrong[:, None]
    inversions = F.softplus(peaks[:, None] - peaks[:, :, None]) * pairs
    return loss + ranking * inversions.sum() / pairs.sum().clamp(min=1)


def _ordinary_frames(lessons: Sequence[Lesson], count: int, seed: int) -> Tensor:
    """(count, dim): the centres of clusters of the lessons' frames."""
    rng = np.random.default_rng(seed)
    drawn = (lessons[n] for n in rng.integers(len(lessons), size=40 * count))
    frames = torch.from_numpy(np.stack([x.features[x.any_row(rng) - 1] for x in drawn])).float()
    centres = frames[:count]
    for _ in range(4):
        nearest = (frames @ centres.T).argmax(1)
        centres = F.normalize(centres.index_add(0, nearest, frames), dim=-1)
    return centres


class SpotterFit:
    """Each step takes `queries` queries with WINDOWS windows each from one of the lessons."""

    def __init__(
        self,
        spotter: Spotter,
        lessons: Sequence[Lesson],
        *,
        steps: int,
        queries: int = 12,
        rate: float = 4e-3,
        seed: int = 0,
    ) -> None:
        self.spotter, self.lessons = spotter, lessons
        self.steps, self.queries, self.rate, self.seed = steps, queries, rate, seed
        self.optimiser = Optimiser(spotter)
        if spotter.config.similarities and not spotter.background.any():
            spotter.background.copy_(_ordinary_frames(lessons, len(spotter.background), seed))

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]:
        """Train, yielding each finished step and its loss. A step depends only on its number."""
        for step in range(first_step, self.steps):
            with training_step(self.spotter, self.seed, step) as rng:
                batch = draw_pairs(self.lessons, self.queries, WINDOWS, rng)
                loss = pair_loss(self.spotter, *batch, RANKING)
                self.optimiser.step(loss, self.rate * schedule(step, self.steps))
            yield step + 1, loss.item()
