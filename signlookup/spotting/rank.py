"""This module scores stretches of features against a query. Nothing here needs an index."""

import logging
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from itertools import accumulate, islice, pairwise
from pathlib import Path
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, uniform_filter1d
from scipy.special import expit, logit

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import SCALE_STEPS, Example, Extractor, ExtractorSpec
from signlookup.core.occurrences import Match
from signlookup.core.spans import to_seconds
from signlookup.core.threads import map_in_threads
from signlookup.features.normalised import NormalisedExtractor, normaliser_in
from signlookup.models import dtw
from signlookup.models.layers import Network, to_numpy
from signlookup.models.similarity_features import Pairs
from signlookup.models.transformer import SpotterConfig, logits
from signlookup.spotting.queries import Query
from signlookup.spotting.windows import MARGIN, STRIDE, WINDOW, as_floats, window, window_count
from signlookup.weight_files import (
    GENERIC,
    SHIPPED,
    ModelPart,
    checking_tensors,
    is_model_file,
    read_part,
)
from signlookup_index.records import TrackRecord
from signlookup_index.whitening import Normaliser, has_signing

log = logging.getLogger(__name__)

_POOL = 11
"""The cosine scorer averages over this many frames."""

_SMOOTHING = 2.5
"""Probabilities are smoothed over this many frames: a spike of a frame or two is no sign."""

SILENT = -1.0
"""A frame in which nobody signs has this score, which is below any real one."""

_SHORTEST, _REACH = 3, 40
"""A spot is at least so many frames long, and reaches at most so many from its peak."""

SCORERS = ("transformer", "dtw", "cosine")
_PAIRS = 44
"""A batch has so many pairs of an example and a window, which fit the processor's cache."""
_Batch = list[tuple[Query, list[np.ndarray]]]
_PLATEAU = 0.9999
"""This is the `extent` for DTW and cosine, whose curves are flat over the matching stretch."""
_PER_COSINE, _FOUND = 14.0, logit(0.25)
"""An uncalibrated score gains these log-odds per unit, and has these at its threshold."""


def _similarities(frames: np.ndarray, windows: np.ndarray) -> np.ndarray:
    """Compare each frame of a query with each frame of some windows.

    `frames` is (views, query frames, dim), `windows` is (N, T, dim), and the result is (views, N,
    query frames, T).
    """
    flat = frames.reshape(-1, frames.shape[-1]) @ windows.reshape(-1, windows.shape[-1]).T
    return flat.reshape(*frames.shape[:2], *windows.shape[:2]).transpose(0, 2, 1, 3)


def _dtw_curves(example: Example, windows: np.ndarray) -> np.ndarray:
    """Score each frame by the best warping path through it, of the query or its mirror image."""
    frames = dtw.subsample(example.frames, min(example.frames.shape[1], dtw.QUERY_FRAMES))
    return np.asarray(dtw.frame_scores(*dtw.align(_similarities(frames, windows))).max(0))


def _cosine_curves(example: Example, windows: np.ndarray) -> np.ndarray:
    """Score each frame by the best cosine of the query's mean with a half second around it."""
    mean = example.frames.mean(1)
    mean /= np.maximum(np.linalg.norm(mean, axis=-1, keepdims=True), 1e-6)
    pooled = uniform_filter1d(windows, _POOL, axis=1, mode="constant")
    # The floor keeps a lone frame beside a rest from counting as much as a whole sign.
    cosine = (pooled @ mean.T).max(-1) / np.maximum(np.linalg.norm(pooled, axis=-1), 0.6)
    return np.asarray(maximum_filter1d(cosine, _POOL, axis=1))


@dataclass(frozen=True, eq=False)
class TransformerScorer:
    """This scorer runs the Transformer in the `part` of a model file."""

    part: ModelPart
    network: Network

    @classmethod
    def of(cls, part: ModelPart, device: str | None = None) -> Self:
        """Load the network of a model file's part onto a device."""
        return cls(part, Network.of_part(part, device))

    @property
    def config(self) -> SpotterConfig:
        settings = self.part.config["network"]
        return SpotterConfig(**{**settings, "groups": tuple(settings["groups"])})

    @property
    def hash(self) -> str:
        """Hash everything that decides the scores."""
        return replace(self.part, config={"network": self.config.settings(), "features": None}).hash

    def __call__(self, example: Example, windows: np.ndarray) -> np.ndarray:
        """Give the (N, 64) probabilities of the sign in (N, 64, dim) windows."""
        return self.score_pairs(Pairs([example], [slice(0, len(windows))]), windows)

    def score_pairs(self, pairs: Pairs, windows: np.ndarray) -> np.ndarray:
        """Give (P, 64) probabilities for many examples at once, which is quicker."""
        found = logits(self.network, self.config, pairs, self.network.as_input(windows))
        probabilities = expit(to_numpy(found))
        smooth = gaussian_filter1d(probabilities, _SMOOTHING, axis=1).clip(1e-9, 1 - 1e-6)
        slope, offset = self.network.tensor("calibration").tolist()
        return np.asarray(expit(logit(smooth) * slope + offset))


def read_transformer(
    path: Path, device: str | None = None
) -> tuple[TransformerScorer, ExtractorSpec | None] | None:
    """Read a model file's Transformer, if it has one, and which features it is for, if not any."""
    part = read_part(path, "spotter")
    if part is None:
        return None
    with checking_tensors(path):
        scorer, made_for = TransformerScorer.of(part), part.config["features"]
        features = ExtractorSpec(**made_for) if made_for or scorer.config.groups else None
        windows = np.zeros((1, WINDOW, scorer.config.dim or 2), np.float32)
        example = Example(windows, windows[:, : len(SCALE_STEPS)])
        scorer.network.check_tensors(
            lambda network: TransformerScorer(part, network)(example, windows),
            {"query_in": scorer.config.width, "head.first": scorer.config.head_width},
        )
    return scorer if device is None else TransformerScorer.of(part, device), features


@dataclass(frozen=True)
class Spot:
    """A spot is a candidate occurrence in rows `start` up to `end` of a track's features."""

    start: int
    end: int
    score: float


def rounded(score: float) -> float:
    """Round a score to four digits, since the last ones depend on the batch."""
    return float(f"{score:.4g}")


def to_match(track: TrackRecord, spot: Spot, query: str) -> Match:
    """Make a match of a spot, with its score rounded."""
    start, end = (to_seconds(track.first_frame + row) for row in (spot.start, spot.end))
    return Match(track, start, end, query, rounded(spot.score))


def find_spots(curve: np.ndarray, extent: float, limit: int | None = None) -> list[Spot]:
    """Find the peaks of a curve, best first, each with the frames above `extent` of its height.

    A peak that does not dip that far before a better one is part of the better one.

    >>> find_spots(np.array([0, 0.5, 0.8, 0.6, 0.1, 0.3, 0.3, 0.3, 0]), 0.5)
    [Spot(start=1, end=4, score=0.8), Spot(start=5, end=8, score=0.3)]
    """
    padded = np.concatenate([[SILENT], curve, [SILENT]])
    peaks = np.flatnonzero((curve > padded[:-2]) & (curve >= padded[2:]) & (curve > 0))
    scores = padded.tolist()
    taken = np.zeros(len(padded), bool)
    spots: list[Spot] = []
    for peak in (peaks[np.argsort(-curve[peaks], kind="stable")] + 1).tolist():
        if taken[peak]:
            continue
        floor, start, end = scores[peak] * extent, peak, peak + 1
        while scores[start - 1] >= floor and peak - start < _REACH and not taken[start - 1]:
            start -= 1
        while scores[end] >= floor and end - peak < _REACH and not taken[end]:
            end += 1
        shoulder = any(taken[side] and scores[side] >= floor for side in (start - 1, end))
        taken[start:end] = True
        if end - start >= _SHORTEST and not shoulder:
            spots.append(Spot(start - 1, end - 1, scores[peak]))
            if len(spots) == limit:
                break
    return spots


@dataclass(frozen=True, eq=False)
class Ranker:
    """A ranker scores signing against a query, by form alone.

    `scorer` gives (N, 64) scores for an example and (N, 64, dim) windows. Scores from `threshold`
    up count as found, and a hit extends over the frames that reach `extent` of its peak. `model` is
    an identifier that changes whenever scores would. `calibrated` scores are probabilities. If
    it is `refined`, a search also compares its hits with the corpus's ordinary signing, and sets
    their boundaries, even where there are no priors.
    """

    name: str
    scorer: Callable[[Example, np.ndarray], np.ndarray]
    threshold: float
    extent: float
    model: str
    calibrated: bool = False
    refined: bool = False

    def log_odds(self, scores: np.ndarray) -> np.ndarray:
        """Convert this ranker's scores to log-odds, so that other evidence can be added."""
        if self.calibrated:
            return np.asarray(logit(np.clip(scores, 1e-4, 1 - 1e-4)))
        return np.asarray(_PER_COSINE * (np.maximum(scores, 0) - self.threshold) + _FOUND)

    def to_score(self, log_odds: np.ndarray) -> np.ndarray:
        """Convert log-odds to a probability, shifted if need be to keep `threshold` valid."""
        return np.asarray(expit(log_odds + self._shift))

    def from_score(self, score: float) -> float:
        """Convert a final score back to log-odds. This inverts `to_score`."""
        return float(logit(min(score, 1 - 1e-6)) - self._shift)

    @property
    def _shift(self) -> float:
        return 0.0 if self.calibrated else float(logit(self.threshold) - _FOUND)

    @property
    def parallel(self) -> bool:
        """Tell whether threads and processes may share the scoring.

        A user's own scorer may not allow that, and a GPU gains nothing from it.
        """
        if isinstance(self.scorer, TransformerScorer):
            return isinstance(self.scorer.network.tensor("calibration"), np.ndarray)
        return self.scorer in (_dtw_curves, _cosine_curves)

    def score_windows(self, query: Query, windows: Iterable[np.ndarray]) -> np.ndarray:
        """Score the middle 32 frames of each of N windows, as (N, 32)."""
        return self.score_queries([(query, windows)])

    def score_queries(self, asked: Iterable[tuple[Query, Iterable[np.ndarray]]]) -> np.ndarray:
        """Do `score_windows` for several queries, each with its own windows, in shared batches."""
        run = map_in_threads if self.parallel else map
        curves = run(self._score, _batches(asked))
        return np.concatenate([np.empty((0, STRIDE), np.float32), *curves])

    def curve(self, query: Query, features: np.ndarray) -> np.ndarray:
        """Score each frame of (T, dim) features. A frame in which nobody signs scores 0."""
        numbers = range(window_count(len(features)))
        curves = self.score_windows(query, (window(features, number) for number in numbers))
        return np.maximum(curves.ravel()[: len(features)], 0)

    def spot(self, query: Query, features: np.ndarray) -> list[Spot]:
        """Find every candidate occurrence of a query in (T, dim) features, best first."""
        return self.spots(self.curve(query, features))

    def spots(self, curve: np.ndarray, limit: int | None = None) -> list[Spot]:
        """Find up to `limit` candidate occurrences in a curve of scores, best first."""
        return find_spots(curve, self.extent, limit)

    def _score(self, batch: _Batch) -> np.ndarray:
        windows = as_floats([window for _, own in batch for window in own])
        ends = pairwise(accumulate((len(own) for _, own in batch), initial=0))
        parts = [(query, slice(*at)) for (query, _), at in zip(batch, ends, strict=True)]
        pairs = [(e, part) for q, part in parts for e in (*q.examples, *q.negatives)]
        if isinstance(self.scorer, TransformerScorer):
            rows = self.scorer.score_pairs(Pairs(*zip(*pairs, strict=True)), windows)
            each = iter(np.split(rows, np.cumsum([at.stop - at.start for _, at in pairs])))
        else:
            each = (self.scorer(example, windows[part]) for example, part in pairs)
        scores = []
        for query, _ in batch:
            curves = np.stack([next(each) for _ in query.examples])
            # Examples may be different variants, so the best one leads; agreement adds to it.
            score = (curves.max(0) + curves.mean(0)) / 2
            if query.negatives:
                against = np.mean([next(each) for _ in query.negatives], 0)
                support = np.maximum(curves.max(0), 1e-9)
                score = score * (support / np.maximum(against, support)) ** 0.5
            scores.append(score[:, MARGIN:-MARGIN])
        return np.where(has_signing(windows[:, MARGIN:-MARGIN]), np.concatenate(scores), SILENT)


def _batches(asked: Iterable[tuple[Query, Iterable[np.ndarray]]]) -> Iterator[_Batch]:
    """Group queries and their windows into batches of about `_PAIRS` pairs."""
    batch: _Batch = []
    room = _PAIRS
    for query, windows in asked:
        pending, examples = iter(windows), len(query.examples) + len(query.negatives)
        while own := list(islice(pending, -(-room // examples))):
            batch.append((query, own))
            if (room := room - examples * len(own)) <= 0:
                yield batch
                batch, room = [], _PAIRS
    if batch:
        yield batch


def transformer_ranker(scorer: TransformerScorer) -> Ranker:
    """Make the ranker that scores with a Transformer."""
    return Ranker(
        "transformer",
        scorer,
        scorer.config.threshold,
        0.4,
        f"transformer-{scorer.hash}",
        calibrated=True,
        refined=True,
    )


def load_ranker(
    extractor: Extractor,
    scorer: str | None = None,
    *,
    weights: Path | None = None,
    device: str | None = None,
) -> Ranker:
    """Load a ranker: by default the Transformer for these features, or DTW if there is none."""
    if scorer not in (None, *SCORERS):
        raise SignlookupError(f"unknown scorer {scorer!r}; use one of {', '.join(SCORERS)}")
    # Whitening takes away what all frames share, and so lowers every cosine.
    whitened = (
        isinstance(extractor, NormalisedExtractor) and extractor.normaliser.whitening.mean.any()
    )
    if scorer == "cosine":
        return Ranker("cosine", _cosine_curves, 0.3 if whitened else 0.7, _PLATEAU, "cosine")
    if scorer != "dtw":
        spotter = _find_spotter(extractor, weights, device)
        if spotter is not None:
            return transformer_ranker(spotter)
        advice = f"no Transformer is trained for these {extractor.spec.name} features"
        if scorer == "transformer":
            raise SignlookupError(f"{advice}; `corpus.train()` makes one")
        log.warning("%s, so DTW ranks the hits and scores are not probabilities", advice)
    return Ranker("dtw", _dtw_curves, 0.25 if whitened else 0.6, _PLATEAU, "dtw")


def _find_spotter(
    extractor: Extractor, weights: Path | None, device: str | None
) -> TransformerScorer | None:
    """Read the Transformer in a user's `weights`, or else the shipped one for these features."""
    is_pose = extractor.spec.name == "pose"
    is_checkpoint = (
        weights and extractor.needs_video and weights.is_file() and not is_model_file(weights)
    )
    if weights and not is_checkpoint and (found := read_transformer(weights, device)):
        if _fits(*found, normaliser_in(weights), extractor):
            return found[0]
        if (made_for := found[1]) and made_for.name != extractor.spec.name:
            reason = f"is for {made_for.name} features, and this index holds {extractor.spec.name}"
            raise BadFileError(weights, reason)
        raise BadFileError(
            weights,
            "its Transformer is for other features than this index's; "
            "make it the index's own with `weights=`, when you index",
        )
    if weights and is_pose:
        return None
    found = read_transformer(SHIPPED if is_pose else GENERIC, device)
    return found[0] if found and _fits(*found, None, extractor) else None


def _fits(
    spotter: TransformerScorer,
    made_for: ExtractorSpec | None,
    normaliser: Normaliser | None,
    extractor: Extractor,
) -> bool:
    """Tell whether a Transformer, stored with this normaliser, can read an extractor's features."""
    if not spotter.config.groups:
        return isinstance(extractor, NormalisedExtractor)  # It has the background.
    own = extractor.normaliser.key if isinstance(extractor, NormalisedExtractor) else None
    same = own == (normaliser and normaliser.key) and spotter.config.dim == extractor.dim
    return same and made_for is not None and made_for.has_network_of(extractor.spec)
