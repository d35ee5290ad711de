"""Making a hit's score the chance that the hit is right."""

from collections.abc import Sequence

import numpy as np
from scipy.optimize import minimize
from scipy.special import expit, logit

from signlookup.evaluation.ranking import MIN_IOU
from signlookup.spans import iou
from signlookup.spotting.rank import Ranker
from signlookup.training.modules import Spotter
from signlookup.training.pairs import Lesson

_HITS_PER_QUERY = 10
_CAUTION = 3.0
"""How strongly a fit on few hits stays near the calibration that it started from."""


def judged_hits(
    ranker: Ranker, lesson: Lesson, queries: int, rng: np.random.Generator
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
    spotter: Spotter, lessons: Sequence[Lesson], queries: int = 100, seed: int = 0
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
