"""This module sums up the scores of queries, by gloss and by whether the signer is the same."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import reduce
from itertools import chain
from operator import add
from statistics import fmean, stdev
from typing import TYPE_CHECKING, Any

from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Match
from signlookup.core.tables import make_table
from signlookup.core.text import normalize_name
from signlookup.evaluation.plot import plot_curves
from signlookup.evaluation.precision_recall import PrecisionRecall
from signlookup.evaluation.search_metrics import DetectionCounts, JudgedHits
from signlookup.formats.files import Name

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_NOT_FRACTIONS: dict[str, type] = dict.fromkeys(("method", "scorer", "task", "gloss"), str) | (
    dict.fromkeys(("glosses", "queries", "occurrences", "accepted", "rejected"), int)
)
_HIT_COLUMNS = {
    "method": str, "task": str, "query": str, "gloss": str, "rank": int, "video": str,
    "track": int, "start": float, "end": float, "score": float, "right": bool,
}  # fmt: skip

ALL, OTHER_SIGNER, SAME_SIGNER = TASKS = ("all", "other-signer", "same-signer")


@dataclass(frozen=True)
class Score:
    """A score says how one query did on one task.

    `ranking` has the ranking figures, and `judged` the best hits. `windows` and `whole` count
    detections in balanced windows and in all scored footage, and are None if there are no times.
    """

    occurrences: int
    ranking: dict[str, float]
    judged: JudgedHits = field(repr=False)
    windows: DetectionCounts | None = None
    whole: DetectionCounts | None = None


@dataclass(frozen=True)
class Evaluation:
    """An evaluation holds how well each query found its gloss, by task and by gloss.

    The tasks are "all", "other-signer" and "same-signer". `refused` counts the queries that showed
    no sign, which score as finding nothing. Unless `signers_known`, some tracks have no signer's
    name, and each was taken for a different person. `verdicts` is the precision of judged hits.
    `absent` has the searches of a task in which the gloss does not occur, so that any hit is wrong.
    In a large corpus, the scorer has seen the retrieved `candidates_only`, and not every window.
    """

    scores: dict[str, dict[str, list[Score]]]
    scored_seconds: float
    signers_known: bool
    refused: int = 0
    scorer: str | None = None
    threshold: float | None = None
    verdicts: dict[str, Any] | None = None
    absent: dict[str, dict[str, list[Score]]] = field(default_factory=dict, repr=False)
    candidates_only: bool = False

    @property
    def main_tasks(self) -> list[str]:
        """List the tasks that part the hits between them: by signer, or else "all" alone."""
        by_signer = [task for task in (OTHER_SIGNER, SAME_SIGNER) if task in self.scores]
        return by_signer or list(self.scores)

    def figures(self, task: str = ALL, gloss: str | None = None) -> dict[str, Any]:
        """Give mAP, F1 and the other figures of a task, for all glosses or for one.

        Ranking figures are averaged within a gloss and then over glosses. `precision`, `recall` and
        `F1` pool the hits that reach the threshold, and `best_F1` those that reach
        `best_threshold`. Acc and F1@10/25/50 are under the keys "windows" and "whole".
        """
        scored = self._scored(task)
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
        checked, tokens = figures.pop("checked"), figures.pop("found")
        figures = {"checked_per_token": checked / tokens if tokens else None} | figures
        if len(glosses) > 1:
            figures["se"] = stdev(means["mAP"]) / math.sqrt(len(glosses))
        curve = self.curve(task, gloss)
        found = curve.at(self.threshold)
        return figures | {
            "glosses": len(glosses),
            "queries": len(scores),
            "occurrences": sum(max(score.occurrences for score in row) for row in glosses),
            "windows": _pooled([score.windows for score in scores]),
            "whole": _pooled([score.whole for score in scores]),
            "precision": found.precision,
            "recall": found.recall,
            "F1": found.f1,
            "best_F1": curve.at(curve.best_threshold).f1,
            "best_threshold": curve.best_threshold,
        }

    def _scored(self, task: str) -> dict[str, list[Score]]:
        if task not in self.scores:
            known = ", ".join(self.scores) or "none, as nothing is glossed in full"
            raise SignlookupError(f"nothing was scored for {task!r}; the tasks are {known}")
        return self.scores[task]

    def searches(self, task: str = ALL, gloss: str | None = None) -> dict[str, list[JudgedHits]]:
        """Give each query's scored `hits` on a task, and whether they are `right`, by gloss."""
        scored, absent = self._scored(task), self.absent.get(task, {})
        return {
            name: [score.judged for score in (*scored.get(name, ()), *absent.get(name, ()))]
            for name in ([gloss] if gloss else sorted({*scored, *absent}))
        }

    def curve(self, task: str = ALL, gloss: str | None = None) -> PrecisionRecall:
        """Give a task's precision-recall curve: the arrays `thresholds`, `precision`, `recall`."""
        return PrecisionRecall.of(chain.from_iterable(self.searches(task, gloss).values()))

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
            "candidates_only": self.candidates_only,
            **{task: self.figures(task) for task in self.scores},
            "per_gloss": per_gloss,
            **judged,
        }

    def rows(self, *, per_gloss: bool = False) -> list[dict[str, Any]]:
        """List the figures of each task, or of each gloss of each task, as flat dictionaries."""
        rows = []
        for task, glosses in self.scores.items():
            for gloss in [*glosses] if per_gloss else [None]:
                row = {"task": task} | ({"gloss": gloss} if per_gloss else {})
                for name, value in self.figures(task, gloss).items():
                    if name in ("windows", "whole"):
                        row |= {f"{name}_{key}": figure for key, figure in (value or {}).items()}
                    else:
                        row[name] = value
                rows.append(row)
        return rows

    def to_dataframe(self, *, per_gloss: bool = False, verdicts: bool = True) -> "pd.DataFrame":
        """Make a row of figures for each task, or for each gloss of each task.

        With `verdicts`, the precision of judged hits is in rows of the task "verdicts".
        """
        rows = self.rows(per_gloss=per_gloss)
        if verdicts and (judged := dict(self.verdicts or {})):
            by_gloss = [{"gloss": gloss} | row for gloss, row in judged.pop("per_gloss").items()]
            rows += [{"task": "verdicts"} | row for row in (by_gloss if per_gloss else [judged])]
        return figures_table(rows)

    def scored_hits(self) -> "pd.DataFrame":
        """List every scored hit with its query and its rank, and say whether it is right."""
        return hits_table({"": self}).drop(columns="method")

    def plot(self, output: Name | None = None, *, overwrite: bool = False) -> "Figure":
        """Draw the precision-recall curves, and write them to a .png, .pdf or .svg."""
        return plot_curves({self.scorer or "hits": self}, output, overwrite)


def figures_table(rows: Sequence[Mapping[str, Any]]) -> "pd.DataFrame":
    """Make a table of rows of figures, with a column for each figure that any row has."""
    types = {name: _NOT_FRACTIONS.get(name, float) for row in rows for name in row}
    return make_table(types, ([row.get(name) for name in types] for row in rows))


def hits_table(evaluations: Mapping[str, Evaluation]) -> "pd.DataFrame":
    """Make a table of the scored hits of some named evaluations. Each hit is in it once."""
    rows = (
        (method, task, search.query, gloss, rank, *_cells(hit), right)
        for method, evaluation in evaluations.items()
        for task in evaluation.main_tasks
        for gloss, searches in evaluation.searches(task).items()
        for search in searches
        for rank, (hit, right) in enumerate(zip(search.hits, search.right, strict=True), 1)
    )
    return make_table(_HIT_COLUMNS, rows)


def _cells(hit: Match) -> tuple[str, int, float, float, float]:
    video = str(hit.track.video.path)
    return video, hit.track.number, round(hit.start, 3), round(hit.end, 3), hit.score


def _pooled(detections: Sequence[DetectionCounts | None]) -> dict[str, float] | None:
    counted = [detection for detection in detections if detection and detection.accuracy.whole]
    return reduce(add, counted).figures() if counted else None
