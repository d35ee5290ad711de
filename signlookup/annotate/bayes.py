"""This module holds a tagger for few annotations: naive Bayes on frames, which then vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signlookup.annotate.articulators import hand_centres, hand_to_head
from signlookup.annotate.descriptors import fit_scaling, head_angles, standardised
from signlookup.annotate.stretches import LIPS, LabelledSpan, Stretch, frame_classes, labels_of
from signlookup.core.tracks import RIGHT_HAND
from signlookup.weight_files import ModelPart

_ARRAYS = ("scaling", "means", "variances")


@dataclass(frozen=True, eq=False)
class BayesTagger:
    """This tagger is Gaussian naive Bayes. `means` and `variances` are (classes, measures).

    Class 0 is signing with no label.
    """

    labels: Sequence[str]
    scaling: np.ndarray
    means: np.ndarray
    variances: np.ndarray

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "BayesTagger":
        labels = labels_of(stretches)
        signing = np.concatenate([stretch.active for stretch in stretches])
        measures = np.vstack([_measures(stretch) for stretch in stretches])[signing]
        classes = np.concatenate([frame_classes(s.spans, labels, len(s)) for s in stretches])
        scaling = fit_scaling(measures)
        rows = np.ma.masked_array(standardised(measures, scaling), np.isnan(measures))
        groups = [rows[classes[signing] == number] for number in range(len(labels) + 1)]
        # A class that no frame shows is put where no frame will be near it.
        means = np.stack([group.mean(0).filled(0 if len(group) else 100) for group in groups])
        variances = np.stack([group.var(0).filled(1) + 0.05 for group in groups])
        return cls(labels, scaling, means, variances)

    def label(self, stretch: Stretch, signs: Sequence[LabelledSpan]) -> list[LabelledSpan]:
        """Label each sign by the vote of its frames. Leave out those that get no label."""
        measures = _measures(stretch)
        deviations = standardised(measures, self.scaling)[:, None] - self.means
        cost = (deviations**2 / self.variances + np.log(self.variances)) / 2
        known = np.isfinite(measures) & (self.scaling[1] > 0)
        # Classes count as equally likely: by its true share, a rare one would never win a vote.
        classes = (cost * known[:, None]).sum(-1).argmin(1)
        votes = ((sign, np.bincount(classes[sign.first : sign.end]).argmax()) for sign in signs)
        return [sign._replace(label=self.labels[int(vote) - 1]) for sign, vote in votes if vote]

    def part(self) -> ModelPart:
        return ModelPart({name: getattr(self, name) for name in _ARRAYS}, {"labels": self.labels})

    @classmethod
    def restore(cls, part: ModelPart, path: Path) -> "BayesTagger":
        return cls(part.config["labels"], *(part.tensors[name] for name in _ARRAYS))


def _measures(stretch: Stretch) -> np.ndarray:
    """Compute the (T, n) features of a stretch.

    They are mouthing, head direction, place, hand-to-head distance, how far each finger of the
    strong hand reaches, and whether the weak hand is in use.
    """
    stretch = stretch.right_handed()
    hand = stretch.points[:, RIGHT_HAND]
    reach = np.linalg.norm(hand - hand[:, :1], axis=-1)
    fingers = reach[:, 4::4] / (reach[:, 5::4].mean(1, keepdims=True) + 1e-6)
    return np.column_stack(
        [
            stretch.face[:, LIPS],
            head_angles(stretch),
            hand_centres(stretch)[:, 1],
            hand_to_head(stretch),
            fingers,
            stretch.use[:, 0],
        ]
    )
