"""Queries' scores, summed up by gloss and by whether the signer is the query's own."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from statistics import fmean, stdev
from typing import Any

from signlookup.evaluation.search_metrics import DetectionCounts

ALL, OTHER_SIGNER, SAME_SIGNER = TASKS = ("all", "other-signer", "same-signer")


@dataclass(frozen=True)
class Score:
    """How one query did on one task. With no times or no threshold there is no detection."""

    occurrences: int
    ranking: dict[str, float]
    windows: DetectionCounts | None = None
    whole: DetectionCounts | None = None


@dataclass(frozen=True)
class Evaluation:
    """`scores[task][gloss]` has a score for each query of the gloss.

    `refused` counts the queries that showed no sign, which score as finding nothing. Unless
    `signers_known`, some tracks have no signer's name and each was taken for a different person.
    """

    scores: dict[str, dict[str, list[Score]]]
    scored_seconds: float
    signers_known: bool
    refused: int = 0
    scorer: str | None = None
    threshold: float | None = None

    def figures(self, task: str = ALL, gloss: str | None = None) -> dict[str, Any]:
        """checked_per_token, mAP and more; under "windows" and "whole", Acc and F1@10/25/50.

        Ranking figures are averaged within a gloss and then over glosses. The rest pool counts.
        """
        glosses = [self.scores[task][gloss]] if gloss else list(self.scores[task].values())
        scores = [score for of_gloss in glosses for score in of_gloss]
        means = {
            name: [fmean(score.ranking[name] for score in of_gloss) for of_gloss in glosses]
            for name in scores[0].ranking
        }
        figures: dict[str, Any] = {name: fmean(values) for name, values in means.items()}
        checked, found = figures.pop("checked"), figures.pop("found")
        figures = {"checked_per_token": checked / found if found else None} | figures
        if len(glosses) > 1:
            figures["se"] = stdev(means["mAP"]) / math.sqrt(len(glosses))
        return figures | {
            "glosses": len(glosses),
            "queries": len(scores),
            "occurrences": sum(max(score.occurrences for score in row) for row in glosses),
            "windows": _pooled([score.windows for score in scores]),
            "whole": _pooled([score.whole for score in scores]),
        }

    def as_dict(self) -> dict[str, Any]:
        """Everything, as `signlookup evaluate --format json` prints it."""
        per_gloss: dict[str, dict[str, Any]] = {}
        for task, glosses in self.scores.items():
            for gloss in glosses:
                per_gloss.setdefault(gloss, {})[task] = self.figures(task, gloss)
        return {
            "scorer": self.scorer,
            "threshold": self.threshold,
            "scored_seconds": self.scored_seconds,
            "signers_known": self.signers_known,
            "refused_queries": self.refused,
            **{task: self.figures(task) for task in self.scores},
            "per_gloss": per_gloss,
        }


def _pooled(detections: Sequence[DetectionCounts | None]) -> dict[str, float] | None:
    counted = [detection for detection in detections if detection and detection.accuracy.whole]
    return reduce(add, counted).figures() if counted else None
