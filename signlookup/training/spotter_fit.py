"""The second stage of training fits and calibrates the Transformer on frozen features."""

from collections.abc import Sequence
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
from signlookup.training.optimiser import Trainer, muon_trainer
from signlookup.training.pairs import QuerySample, draw_pairs

RATE = 4e-3
"""A new Transformer learns at this rate."""

_RANKING_WEIGHT = 0.3
_WINDOWS_PER_QUERY = 8
_PAPER_BATCH = 8
_HITS_PER_QUERY = 10
_CALIBRATION_PRIOR = 3.0
"""This weight keeps a calibration on few hits near the one that it started from."""


def _pair_loss(
    spotter: Spotter, queries: Sequence[Example], windows: Tensor, truth: Tensor, ranking: float = 0
) -> Tensor:
    """Compute binary cross-entropy over the frames at which somebody signs; see `draw_pairs`.

    `ranking` weighs a further loss for each window without the sign that peaks above one that has
    it.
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


def _background_frames(samples: Sequence[QuerySample], count: int, seed: int) -> Tensor:
    """Cluster the samples' frames by k-means, and return the (count, dim) centres."""
    rng = np.random.default_rng(seed)
    drawn = (samples[n] for n in rng.integers(len(samples), size=40 * count))
    frames = torch.from_numpy(np.stack([x.features[x.any_row(rng) - 1] for x in drawn])).float()
    centres = frames[:count]
    for _ in range(4):
        nearest = (frames @ centres.T).argmax(1)
        centres = F.normalize(centres.index_add(0, nearest, frames), dim=-1)
    return centres


def spotter_trainer(
    spotter: Spotter,
    samples: Sequence[QuerySample],
    *,
    steps: int,
    queries: int = 12,
    rate: float = RATE,
    seed: int = 0,
) -> Trainer:
    """Make the Transformer's trainer. Each step draws `queries` queries, with windows for each.

    A Transformer whose background frames are all zero is first given some from the samples.
    """
    if hasattr(spotter, "background") and not spotter.background.any():
        spotter.background.copy_(_background_frames(samples, len(spotter.background), seed))

    def loss(rng: np.random.Generator) -> Tensor:
        pairs = draw_pairs(samples, queries, _WINDOWS_PER_QUERY, rng)
        return _pair_loss(spotter, *pairs, _RANKING_WEIGHT)

    return muon_trainer(spotter, loss, steps=steps, rate=rate, decay=0.05, seed=seed)


class _PlateauSGD:
    """This is the paper's optimiser, SGD at a rate of 0.01 that falls on a plateau.

    The rate is cut tenfold when 20 rounds of `period` steps bring no lower mean loss.
    """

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


def paper_trainer(
    spotter: Spotter, samples: Sequence[QuerySample], steps: int, seed: int
) -> Trainer:
    """Make the paper's trainer: each query has one window with its sign and one drawn at random."""
    optimiser = _PlateauSGD(spotter, max(steps // 200, 10))

    def update(rng: np.random.Generator, _: float) -> float:
        loss = _pair_loss(spotter, *draw_pairs(samples, _PAPER_BATCH // 2, 2, rng, balanced=True))
        optimiser.step(loss)
        return loss.item()

    return Trainer(update, optimiser, steps, seed)


def labelled_hits(
    ranker: Ranker, sample: QuerySample, queries: int, rng: np.random.Generator
) -> list[tuple[float, bool, float]]:
    """Search a sample with some of its queries, and check their best hits against its signs.

    Each hit gives its score, whether it is right, and its gloss's share of the sample's signs.
    """
    hits = []
    count = min(queries, len(sample.queries))
    for number in rng.choice(len(sample.queries), count, replace=False, p=sample.chances):
        query = sample.queries[number]
        unmatched = sample.targets(query)
        share = len(unmatched) / len(sample.signs)
        sources = [t for t in sample.by_gloss[query.name] if t not in unmatched]
        curve = ranker.curve(query, sample.features)
        for spot in ranker.spots(curve, _HITS_PER_QUERY):
            if any(spot.start < t.end and t.start < spot.end for t in sources):
                continue
            found = [
                t for t in unmatched if iou((t.start, t.end), (spot.start, spot.end)) >= MIN_IOU
            ]
            unmatched = [t for t in unmatched if t not in found[:1]]
            hits.append((spot.score, bool(found), share))
    return hits


def calibrate(spotter: Spotter, sample: QuerySample, queries: int = 100, seed: int = 0) -> None:
    """Calibrate the scores on the hits of `queries` queries in a sample that was not trained on."""
    hits = labelled_hits(spotter.ranker(), sample, queries, np.random.default_rng(seed))
    if hits:
        scores, right, _ = np.array(hits).T
        fit_calibration(spotter, scores, right, np.ones_like(scores))


def fit_calibration(
    spotter: Spotter, scores: np.ndarray, right: np.ndarray, weights: np.ndarray
) -> None:
    """Move the slope and offset so that hits with these scores are right as often as they say."""
    logits = logit(scores.clip(1e-6, 1 - 1e-6))

    def cost(change: np.ndarray) -> float:
        chance = expit(np.exp(change[0]) * logits + change[1]).clip(1e-9, 1 - 1e-9)
        return float(
            _CALIBRATION_PRIOR * change @ change
            - weights @ np.log(np.where(right, chance, 1 - chance))
        )

    stretch, shift = minimize(cost, np.zeros(2), method="Nelder-Mead").x
    spotter.calibration.mul_(np.exp(stretch)).add_(spotter.calibration.new_tensor([0, shift]))
