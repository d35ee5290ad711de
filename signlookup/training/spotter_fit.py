"""The second stage of training fits and calibrates the Transformer on frozen features."""

from collections.abc import Iterator, Sequence
from typing import Any

import numpy as np
import torch
from scipy.optimize import minimize
from scipy.special import expit, logit
from torch import Tensor
from torch.nn import functional as F

from signlookup.core.extractor import Example
from signlookup.core.spans import iou
from signlookup.evaluation.search_metrics import MIN_IOU
from signlookup.spotting.rank import Ranker
from signlookup.training.modules import Spotter
from signlookup.training.optimiser import Optimiser, schedule, training_step
from signlookup.training.pairs import QuerySample, draw_pairs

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


def _ordinary_frames(lessons: Sequence[QuerySample], count: int, seed: int) -> Tensor:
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
        lessons: Sequence[QuerySample],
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
        self, spotter: Spotter, lessons: Sequence[QuerySample], *, steps: int, seed: int = 0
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


_HITS_PER_QUERY = 10
_CAUTION = 3.0
"""How strongly a fit on few hits stays near the calibration that it started from."""


def judged_hits(
    ranker: Ranker, lesson: QuerySample, queries: int, rng: np.random.Generator
) -> list[tuple[float, bool, float]]:
    """The best hits of some queries: the score, if it is right, and its sign's share of signs."""
    judged = []
    count = min(queries, len(lesson.queries))
    for number in rng.choice(len(lesson.queries), count, replace=False, p=lesson.chances):
        query = lesson.queries[number]
        free = lesson.targets(query)
        share = len(free) / len(lesson.signs)
        own = [o for o in lesson.by_gloss[query.name] if o not in free]
        curve = ranker.curve(query, lesson.features)
        for spot in ranker.spots(curve, _HITS_PER_QUERY):
            if any(spot.start < o.end and o.start < spot.end for o in own):
                continue
            found = [o for o in free if iou((o.start, o.end), (spot.start, spot.end)) >= MIN_IOU]
            free = [o for o in free if o not in found[:1]]
            judged.append((spot.score, bool(found), share))
    return judged


def calibrate(
    spotter: Spotter, lessons: Sequence[QuerySample], queries: int = 100, seed: int = 0
) -> None:
    """Refit the slope and offset on lessons that it was not trained on, `queries` from each."""
    rng, ranker = np.random.default_rng(seed), spotter.ranker()
    judged = [hit for lesson in lessons for hit in judged_hits(ranker, lesson, queries, rng)]
    if judged:
        scores, right, _ = np.array(judged).T
        refit(spotter, scores, right, np.ones_like(scores))


def refit(spotter: Spotter, scores: np.ndarray, right: np.ndarray, weights: np.ndarray) -> None:
    """Move the slope and offset so that hits with these scores are right as often as they say."""
    logits = logit(scores.clip(1e-6, 1 - 1e-6))

    def cost(change: np.ndarray) -> float:
        chance = expit(np.exp(change[0]) * logits + change[1]).clip(1e-9, 1 - 1e-9)
        return float(
            _CAUTION * change @ change - weights @ np.log(np.where(right, chance, 1 - chance))
        )

    stretch, shift = minimize(cost, np.zeros(2), method="Nelder-Mead").x
    spotter.calibration.mul_(np.exp(stretch)).add_(spotter.calibration.new_tensor([0, shift]))
