"""This module compares the evaluations of several methods on the same queries, in pairs."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np

from signlookup.core.errors import SignlookupError
from signlookup.evaluation.plot import plot_curves
from signlookup.evaluation.precision_recall import PrecisionRecall
from signlookup.evaluation.report import ALL, Evaluation, figures_table, hits_table
from signlookup.formats.files import Name

if TYPE_CHECKING:
    import pandas as pd
    from matplotlib.figure import Figure

_Fractions = dict[str, tuple[float, float]]
"""This maps each gloss to its parts of the numerator and of the denominator of a figure."""


@dataclass(frozen=True)
class Comparison:
    """A comparison holds the `evaluations` of several methods on the same queries, by name.

    The first method is the baseline. `comparison["dtw"]` gives one evaluation.

    Example:
        comparison = corpus.evaluate("elan/", scorer=["cosine", "dtw", "transformer"])
        comparison.difference("transformer", "dtw", "other-signer")["mAP"]
    """

    evaluations: Mapping[str, Evaluation]

    def __getitem__(self, method: str) -> Evaluation:
        if method not in self.evaluations:
            known = ", ".join(self.evaluations)
            raise SignlookupError(f"no method is called {method!r}; the methods are {known}")
        return self.evaluations[method]

    def __iter__(self) -> Iterator[str]:
        return iter(self.evaluations)

    @property
    def baseline(self) -> str:
        """Give the name of the first method, with which the table compares the others."""
        return next(iter(self))

    def difference(
        self, method: str, baseline: str | None = None, task: str = ALL
    ) -> dict[str, float | None]:
        """Give how much higher one method's `mAP`, `F1` and `best_F1` are than another's.

        Each has a paired standard error over the glosses, such as `mAP_se`. It is None if there is
        only one gloss.
        """
        ours, theirs = (
            _fractions(self[name], task) for name in (method, baseline or self.baseline)
        )
        found: dict[str, float | None] = {}
        for figure in ours:
            found[figure], found[f"{figure}_se"] = _paired(ours[figure], theirs[figure])
        return found

    def as_dict(self) -> dict[str, Any]:
        """Give every figure of every method, and its differences from the baseline."""
        others = list(self)[1:]
        return {
            "baseline": self.baseline,
            "methods": {name: self[name].as_dict() for name in self},
            "differences": {
                name: {task: self.difference(name, task=task) for task in self._paired_tasks(name)}
                for name in others
            },
        }

    def to_dataframe(self, *, per_gloss: bool = False) -> "pd.DataFrame":
        """Make a row of figures for each method and task, or for each gloss of those.

        A column such as `diff_mAP` holds the difference from the baseline, and `diff_mAP_se` its
        paired standard error.
        """
        return figures_table(self.rows(per_gloss=per_gloss))

    def rows(self, *, per_gloss: bool = False) -> list[dict[str, Any]]:
        """List the rows of `to_dataframe` as dictionaries."""
        rows = []
        for name, evaluation in self.evaluations.items():
            about = {"method": name, "scorer": evaluation.scorer, "threshold": evaluation.threshold}
            for row in evaluation.rows(per_gloss=per_gloss):
                paired = not per_gloss and row["task"] in self._paired_tasks(name)
                found = self.difference(name, task=row["task"]) if paired else {}
                rows.append(about | row | {f"diff_{k}": value for k, value in found.items()})
        return rows

    def scored_hits(self) -> "pd.DataFrame":
        """List every scored hit of every method, and say whether it is right."""
        return hits_table(self.evaluations)

    def plot(self, output: Name | None = None, *, overwrite: bool = False) -> "Figure":
        """Draw each method's precision-recall curves, and write them to a .png, .pdf or .svg."""
        return plot_curves(self.evaluations, output, overwrite)

    def _paired_tasks(self, method: str) -> list[str]:
        """List the tasks on which a method can be compared with the baseline."""
        if method == self.baseline:
            return []
        return [task for task in self[method].scores if task in self[self.baseline].scores]


def _fractions(evaluation: Evaluation, task: str) -> dict[str, _Fractions]:
    """Split mAP and each F1 by gloss, so that each figure is a ratio of two sums over glosses."""
    searches = evaluation.searches(task)
    curves = {gloss: PrecisionRecall.of(found) for gloss, found in searches.items()}

    def f1(threshold: float | None) -> _Fractions:
        counts = {gloss: curve.at(threshold) for gloss, curve in curves.items()}
        return {gloss: (2 * c.right, c.proposed + c.wanted) for gloss, c in counts.items()}

    return {
        "mAP": {
            gloss: (fmean(score.ranking["mAP"] for score in scores), 1)
            for gloss, scores in evaluation.scores[task].items()
        },
        "F1": f1(evaluation.threshold),
        "best_F1": f1(evaluation.curve(task).best_threshold),
    }


def _paired(ours: _Fractions, theirs: _Fractions) -> tuple[float, float | None]:
    """Give the difference of two ratios, and its standard error by the jackknife over glosses.

    For a mean, that is the usual standard error of the paired differences.

    >>> _paired({"a": (1.0, 1), "b": (0.5, 1)}, {"a": (0.5, 1), "b": (0.5, 1)})
    (0.25, 0.25)
    """
    glosses = sorted({*ours, *theirs})
    parts = np.array([[side.get(gloss, (0, 0)) for side in (ours, theirs)] for gloss in glosses])

    def difference(sums: np.ndarray) -> np.ndarray:
        ratios = sums[..., 0] / np.maximum(sums[..., 1], 1)
        return np.asarray(ratios[..., 0] - ratios[..., 1])

    total = parts.sum(0)
    error = float(difference(total - parts).std() * (len(glosses) - 1) ** 0.5)
    return float(difference(total)), error if len(glosses) > 1 else None
