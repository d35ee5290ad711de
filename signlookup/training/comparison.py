"""This module compares a trained model with the current one, by a paired test over glosses."""

from dataclasses import asdict, dataclass
from functools import cached_property
from pathlib import Path
from statistics import fmean
from typing import Any, Literal

import numpy as np
import pandas as pd
from scipy import stats

from signlookup.core.tables import make_table
from signlookup.evaluation.comparison import Fractions, jackknife
from signlookup.evaluation.report import ALL, OTHER_SIGNER, Evaluation
from signlookup.evaluation.search_metrics import F1_PERCENTS
from signlookup.training.stages import Outcome

CONFIDENCE = 0.95
FEWEST_GLOSSES = 5
"""Fewer glosses than this may all move one way by chance, so they show no difference."""

MAP, F1 = "mAP", "F1@25, whole stretches"
BY_CLIP = ", by clip"
Conclusion = Literal["better", "better by clip", "mixed", "no gain", "worse"]


@dataclass(frozen=True)
class Difference:
    """A difference is a figure of the trained model less that of the current one.

    `se` is its paired standard error, and `margin` is half the width of its 95% confidence
    interval. Both are None if too few glosses were tested.
    """

    value: float
    se: float | None = None
    margin: float | None = None

    @property
    def sign(self) -> int:
        """Give 1 for a clear gain, -1 for a clear loss, and 0 for what may be chance."""
        clear = self.margin is not None and abs(self.value) > self.margin + 1e-9
        return int(np.sign(self.value)) if clear else 0


def paired_difference(before: Evaluation, after: Evaluation, figure: str) -> Difference:
    """Measure the change in `MAP` or `F1` over the same glosses. For mAP, this is a t-test."""
    value, se = jackknife(_fractions(after, figure), _fractions(before, figure))
    if se is None or (glosses := len(before.scores[ALL])) < FEWEST_GLOSSES:
        return Difference(value)
    return Difference(value, se, se * float(stats.t.ppf((1 + CONFIDENCE) / 2, glosses - 1)))


def _fractions(evaluation: Evaluation, figure: str) -> Fractions:
    """Split mAP or F1 by gloss, so that it is a ratio of two sums over glosses."""
    fractions: Fractions = {}
    for gloss, scores in evaluation.scores[ALL].items():
        if figure == MAP:
            fractions[gloss] = fmean(score.ranking[MAP] for score in scores), 1
        else:
            counts = [s.whole.at_iou[F1_PERCENTS.index(25)] for s in scores if s.whole]
            right = sum(count.right for count in counts)
            fractions[gloss] = 2 * right, sum(count.proposed + count.wanted for count in counts)
    return fractions


def _main_figures(evaluation: Evaluation) -> dict[str, float]:
    """Name the figures that are shown. Clips with no times have no Acc or F1."""
    figures = evaluation.figures()
    shown = {name: figures[name] for name in (MAP, "top5")}
    for part, where in (("windows", "balanced windows"), ("whole", "whole stretches")):
        if figures[part]:
            shown |= {f"{name}, {where}": figures[part][name] for name in ("Acc", "F1@25", "F1@50")}
    return shown


@dataclass(frozen=True)
class TrainingResult:
    """This holds the test signs' scores `before` training and `after` it, with the new `model`.

    Those are for searches by gloss, with all priors. `by_clip` has the same pair for searches with
    one clip, by form alone. A new encoder is tested only by clip, and has that pair in both.
    """

    model: Path
    before: Evaluation
    after: Evaluation
    extractor: Outcome | None
    transformer: Outcome | None
    by_clip: tuple[Evaluation, Evaluation]

    def _pairs(self) -> dict[str, tuple[Evaluation, Evaluation]]:
        """Map the suffix of the names of some figures to the evaluations that they are from."""
        second = {} if self.by_clip[0] is self.before else {BY_CLIP: self.by_clip}
        return {"": (self.before, self.after), **second}

    @cached_property
    def differences(self) -> dict[str, Difference]:
        """Give the paired differences in mAP and F1, by the names that they have in the table."""
        return {
            name + suffix: paired_difference(*pair, name)
            for suffix, pair in self._pairs().items()
            for name in (MAP, F1)
            if name in _main_figures(pair[0])
        }

    @property
    def conclusion(self) -> Conclusion:
        """Say "better", "better by clip", "mixed", "no gain" or "worse", by the paired tests.

        A model is better if its mAP is clearly higher, and no mAP or F1 is clearly lower.
        """
        signs = {name: difference.sign for name, difference in self.differences.items()}
        gains = signs[MAP] > 0, signs.get(MAP + BY_CLIP, 0) > 0
        if min(signs.values()) < 0:
            return "mixed" if any(gains) else "worse"
        return "better" if gains[0] else "better by clip" if gains[1] else "no gain"

    def as_dict(self) -> dict[str, Any]:
        """Give every figure, as `signlookup train` does in JSON."""

        def sides(before: Evaluation, after: Evaluation) -> dict[str, Any]:
            return {"current": before.as_dict(), "trained": after.as_dict()}

        return sides(self.before, self.after) | {
            "by_clip": sides(*self.by_clip),
            "differences": {name: asdict(found) for name, found in self.differences.items()},
            "conclusion": self.conclusion,
        }

    def to_dataframe(self) -> pd.DataFrame:
        """Make a row for each main figure, with both models and any paired difference."""
        values: dict[str, tuple[float, float]] = {}
        for suffix, pair in self._pairs().items():
            before, after = map(_main_figures, pair)
            shown = (name for name in before if not suffix or name in (MAP, F1))
            values |= {name + suffix: (before[name], after[name]) for name in shown}
        if len(self.by_clip[0].scores) > 2:
            current, trained = (side.figures(OTHER_SIGNER)[MAP] for side in self.by_clip)
            values["mAP, other signer"] = current, trained
        rows = []
        for name, sides in values.items():
            tested = self.differences.get(name)
            rows.append((name, *sides, tested and tested.value, tested and tested.se))
        numbers = dict.fromkeys(("current", "trained", "difference", "se"), float)
        return make_table({"figure": str, **numbers}, rows)
