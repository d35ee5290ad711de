"""This module sums up the scores of queries, by gloss and by whether the signer is the same."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import reduce
from operator import add
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from signlookup.core.errors import SignlookupError
from signlookup.core.tables import make_table
from signlookup.core.text import normalize_name
from signlookup.evaluation.search_metrics import DetectionCounts

if TYPE_CHECKING:
    import pandas as pd

_NOT_FRACTIONS: dict[str, type] = {"task": str, "gloss": str} | dict.fromkeys(
    ("glosses", "queries", "occurrences", "accepted", "rejected"), int
)

ALL, OTHER_SIGNER, SAME_SIGNER = TASKS = ("all", "other-signer", "same-signer")


@dataclass(frozen=True)
class Score:
    """A score says how one query did on one task.

    `ranking` has the ranking figures. `windows` and `whole` count detections in balanced windows
    and in all scored footage, and are None if there are no times or no threshold.
    """

    occurrences: int
    ranking: dict[str, float]
    windows: DetectionCounts | None = None
    whole: DetectionCounts | None = None


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds how well each query found its gloss, by task and by gloss.

    The tasks are "all", "other-signer" and "same-signer". `refused` counts the queries that showed
    no sign, which score as finding nothing. Unless `signers_known`, some tracks have no signer's
    name, and each was taken for a different person. `verdicts` is the precision of judged hits.
    """

    scores: dict[str, dict[str, list[Score]]]
    scored_seconds: float
    signers_known: bool
    refused: int = 0
    scorer: str | None = None
    threshold: float | None = None
    verdicts: dict[str, Any] | None = None

    def figures(self, task: str = ALL, gloss: str | None = None) -> dict[str, Any]:
        """Give mAP and the other ranking figures of a task, for all glosses or for one.

        They are averaged within a gloss and then over glosses. Acc and F1@10/25/50 pool their
        counts, and are under the keys "windows" and "whole".
        """
        if task not in self.scores:
            known = ", ".join(self.scores) or "none, as nothing is glossed in full"
            raise SignlookupError(f"nothing was scored for {task!r}; the tasks are {known}")
        scored = self.scores[task]
        if gloss and gloss not in scored:
            gloss = next((g for g in scored if normalize_name(g) == normalize_name(gloss)), gloss)
        if gloss and gloss not in scored:
            raise SignlookupError(f"{gloss!r} was not scored for {task!r}")
        glosses = [scored[gloss]] if gloss else list(scored.values())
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
        """Give every figure, as `signlookup evaluate` does in JSON."""
        judged = {"verdicts": self.verdicts} if self.verdicts else {}
        if not self.scores:
            return judged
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
            **judged,
        }

    def to_dataframe(self, *, per_gloss: bool = False) -> "pd.DataFrame":
        """Make a row of figures for each task, or for each gloss of each task.

        The precision of judged hits is in rows of the task "verdicts".
        """
        rows = []
        for task, glosses in self.scores.items():
            for gloss in [*glosses] if per_gloss else [None]:
                figures = self.figures(task, gloss)
                for part in ("windows", "whole"):
                    figures |= {f"{part}_{k}": v for k, v in (figures.pop(part) or {}).items()}
                rows.append({"task": task, "gloss": gloss, **figures})
        if judged := dict(self.verdicts or {}):
            by_gloss = judged.pop("per_gloss")
            chosen = by_gloss.items() if per_gloss else [(None, judged)]
            rows += [{"task": "verdicts", "gloss": gloss, **counts} for gloss, counts in chosen]
        names = dict.fromkeys(name for row in rows for name in row if per_gloss or name != "gloss")
        types = {name: _NOT_FRACTIONS.get(name, float) for name in names}
        return make_table(types, ([row.get(name) for name in names] for row in rows))


def _pooled(detections: Sequence[DetectionCounts | None]) -> dict[str, float] | None:
    counted = [detection for detection in detections if detection and detection.accuracy.whole]
    return reduce(add, counted).figures() if counted else None
