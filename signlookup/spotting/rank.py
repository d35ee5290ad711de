"""Scoring stretches of features against a query. Nothing here needs an index."""

import logging
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import numpy as np
from scipy.special import expit, logit

from signlookup.errors import BadFileError, SignlookupError
from signlookup.features.protocol import Example, Extractor
from signlookup.spotting import baselines
from signlookup.spotting.peaks import SILENT, Spot, find_spots
from signlookup.spotting.queries import Query
from signlookup.spotting.scoring import TransformerScorer, read_spotter
from signlookup.spotting.windows import MARGIN, STRIDE, as_floats, window, window_count
from signlookup.weight_files import SHIPPED, is_model_file

__all__ = ["SCORERS", "Ranker", "load_ranker", "transformer_ranker"]

log = logging.getLogger(__name__)

SCORERS = ("transformer", "dtw", "cosine")
_BATCH = 128
# A baseline's curve is flat over the stretch that earned the score.
_PLATEAU = 0.9999
_PER_COSINE, _FOUND = 14.0, logit(0.25)


@dataclass(frozen=True, eq=False)
class Ranker:
    """`scorer` gives (N, 64) scores for an example and (N, 64, dim) windows.

    Scores from `threshold` up count as found, and a hit extends over the frames that reach
    `extent` of its peak. `model` changes whenever scores would.
    """

    name: str
    scorer: Callable[[Example, np.ndarray], np.ndarray]
    threshold: float
    extent: float
    model: str

    @property
    def calibrated(self) -> bool:
        """Whether scores are probabilities."""
        return self.name == "transformer"

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """Its own scores as log-odds, so that other evidence can be added."""
        if self.calibrated:
            return np.asarray(logit(np.clip(scores, 1e-4, 1 - 1e-4)))
        return np.asarray(_PER_COSINE * (np.maximum(scores, 0) - self.threshold) + _FOUND)

    def to_score(self, log_odds: np.ndarray) -> np.ndarray:
        """The chance, unless it is not calibrated: then `threshold` still means found."""
        return np.asarray(expit(log_odds + self._shift))

    def from_score(self, score: float) -> float:
        return float(logit(min(score, 1 - 1e-6)) - self._shift)

    @property
    def _shift(self) -> float:
        return 0.0 if self.calibrated else float(logit(self.threshold) - _FOUND)

    def score_windows(self, query: Query, windows: Iterable[np.ndarray]) -> np.ndarray:
        """(N, 32): a score for each of the frames that each window answers for."""
        curves = [np.empty((0, STRIDE), np.float32)]
        pending = iter(windows)
        while batch := list(islice(pending, _BATCH)):
            curves.append(self._score(query, as_floats(batch))[:, MARGIN:-MARGIN])
        return np.concatenate(curves)

    def curve(self, query: Query, features: np.ndarray) -> np.ndarray:
        """(T,) scores for (T, dim) features; 0 where nobody signs."""
        numbers = range(window_count(len(features)))
        curves = self.score_windows(query, (window(features, number) for number in numbers))
        return np.maximum(curves.ravel()[: len(features)], 0)

    def spot(self, query: Query, features: np.ndarray) -> list[Spot]:
        """Every candidate occurrence, best first."""
        return self.spots(self.curve(query, features))

    def spots(self, curve: np.ndarray, limit: int | None = None) -> list[Spot]:
        return find_spots(curve, self.extent, limit)

    def compare(self, queries: Sequence[Query], features: np.ndarray) -> np.ndarray:
        """Each query's best score in one short stretch."""
        return np.array([self.curve(query, features).max(initial=0) for query in queries])

    def _score(self, query: Query, windows: np.ndarray) -> np.ndarray:
        curves = np.stack([self.scorer(example, windows) for example in query.examples])
        # Examples may be different variants, so the best one leads; agreement adds to it.
        score = (curves.max(0) + curves.mean(0)) / 2
        if query.negatives:
            against = np.mean([self.scorer(example, windows) for example in query.negatives], 0)
            support = np.maximum(curves.max(0), 1e-9)
            score = score * (support / np.maximum(against, support)) ** 0.5
        return np.where(windows.any(-1), score, SILENT)


def transformer_ranker(scorer: TransformerScorer) -> Ranker:
    return Ranker("transformer", scorer, scorer.config.threshold, 0.4, f"transformer-{scorer.hash}")


def load_ranker(
    extractor: Extractor,
    scorer: str | None = None,
    *,
    weights: Path | None = None,
    device: str | None = None,
) -> Ranker:
    """By default the Transformer made for these features, or DTW where there is none."""
    if scorer not in (None, *SCORERS):
        raise SignlookupError(f"unknown scorer {scorer!r}; use one of {', '.join(SCORERS)}")
    if scorer == "cosine":
        return Ranker("cosine", baselines.cosine_curves, 0.7, _PLATEAU, "cosine")
    if scorer != "dtw":
        spotter = _find_spotter(extractor, weights, device)
        if spotter is not None:
            return transformer_ranker(spotter)
        advice = f"no Transformer is trained for these {extractor.spec.name} features"
        if scorer == "transformer":
            raise SignlookupError(f"{advice}; `signlookup train` makes one")
        log.warning("%s, so DTW ranks the hits and scores are not probabilities", advice)
    return Ranker("dtw", baselines.dtw_curves, 0.6, _PLATEAU, "dtw")


def _find_spotter(
    extractor: Extractor, weights: Path | None, device: str | None
) -> TransformerScorer | None:
    path = weights or SHIPPED
    if extractor.needs_video and path.is_file() and not is_model_file(path):
        return None  # somebody's I3D checkpoint
    found = read_spotter(path, device)
    if found is None:
        return None
    spotter, made_for = found
    if made_for.has_network_of(extractor.spec):
        return spotter
    if weights is None:
        return None
    raise BadFileError(
        path,
        "its Transformer is for other features than this index's; "
        "pass it to `signlookup index --weights`",
    )
