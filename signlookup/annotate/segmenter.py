"""A frame-wise random forest that finds where signs begin and end."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d
from scipy.special import logit

from signlookup.annotate.cutting import SHORTEST, cut
from signlookup.annotate.descriptors import ARM_PAIRS, FINGER_PAIRS, joint_angles, shifted, velocity
from signlookup.annotate.forests import Forest, grow
from signlookup.annotate.rule import boundary_evidence
from signlookup.annotate.stretches import Labelled, Stretch, spans_of
from signlookup.weight_files import Part

# Many corpora let one sign end where the next begins. With only "sign" and "no sign" to learn,
# a whole sentence would be one segment, so the frames at such a join are a class of their own.
_OUTSIDE, _INSIDE, _JOIN = range(3)
_JOIN_FRAMES = 2
_RISE_FRAMES = 10
_KERNEL_OFFSETS = (-10, -6, -3, -1, 1, 3, 6, 10)
_CONTEXT_OFFSETS = (-10, -7, -4, -2, 0, 2, 4, 7, 10)
_MOST_FRAMES_A_TREE = 20_000


@dataclass(frozen=True, eq=False)
class Segmenter:
    """`typical` and `spread` describe the training signs' lengths, and `joins` is the share of
    their frames that lie at a join."""

    forest: Forest
    typical: float
    spread: float
    joins: float

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "Segmenter":
        rows = np.concatenate([_features(stretch) for stretch in stretches])
        classes = np.concatenate([_classes(stretch) for stretch in stretches])
        forest = grow(
            rows,
            classes,
            3,
            n_estimators=48,
            min_samples_leaf=int(np.clip(len(rows) // 2000, 1, 12)),
            max_samples=min(len(rows), _MOST_FRAMES_A_TREE),
        )
        lengths = np.log([s.end - s.first for stretch in stretches for s in stretch.spans])
        joins = (classes == _JOIN).sum() / (classes != _OUTSIDE).sum()
        return cls(
            forest, float(np.exp(lengths.mean())), max(float(lengths.std()), 0.4), float(joins)
        )

    def confidence(self, stretch: Stretch) -> np.ndarray:
        """(T, 3) smoothed: outside a sign, inside one, and at the join of two."""
        return gaussian_filter1d(self.forest.probabilities(_features(stretch)), 1.0, axis=0)

    def segment(self, stretch: Stretch) -> list[Labelled]:
        confidence = self.confidence(stretch)
        doubt = np.clip(1 - confidence[:, _INSIDE], 0.01, 0.6)
        # Where signs never touch, only the forest's "outside" should part them.
        chance = self.joins if self.joins > 0.02 else 0.5
        evidence = logit(doubt) - logit(chance) - 0.5
        # A corpus may have shown the forest no rest at all.
        near_signing = maximum_filter1d(stretch.active, 2 * _RISE_FRAMES + 1)
        # Hands that rest in signing space have not risen to it.
        near_signing &= stretch.active | ~stretch.use.any(1)
        runs = spans_of(near_signing & (confidence[:, _OUTSIDE] < 0.5), shortest=SHORTEST)
        return [span for run in runs for span in cut(run, evidence, self.typical, self.spread)]

    def part(self) -> Part:
        config = {"typical": self.typical, "spread": self.spread, "joins": self.joins}
        return Part(self.forest.arrays("forest"), config)

    @classmethod
    def restore(cls, part: Part, path: Path) -> "Segmenter":
        numbers = (float(part.config[name]) for name in ("typical", "spread", "joins"))
        return cls(Forest.restore(part.tensors, "forest"), *numbers)


def _classes(stretch: Stretch) -> np.ndarray:
    classes = np.full(len(stretch), _OUTSIDE)
    for span in stretch.spans:
        classes[span.first : span.end] = _INSIDE
    for before, after in pairwise(sorted(stretch.spans)):
        if after.first - before.end <= _JOIN_FRAMES:
            join = (min(before.end, after.first) + after.first) // 2
            classes[max(join - 1, 0) : join + 2] = _JOIN
    return classes


def _features(stretch: Stretch) -> np.ndarray:
    """(T, n): joint angles and their displacement, a Laplacian kernel among the frames around,
    and the course of the movement."""
    stretch = stretch.right_handed()
    angles = joint_angles(stretch)
    moved = np.linalg.norm(velocity(angles), axis=-1)
    columns = [angles[:, ARM_PAIRS], velocity(angles[:, ARM_PAIRS]), moved]
    course = [boundary_evidence(stretch), stretch.use]
    for pairs in (*FINGER_PAIRS, ARM_PAIRS):
        around = [shifted(angles[:, pairs], offset) for offset in _KERNEL_OFFSETS]
        columns += [np.exp(-abs(a - b).mean((1, 2))) for a, b in combinations(around, 2)]
        course.append(moved[:, pairs].mean(1, keepdims=True))
    columns += [shifted(np.hstack(course), offset) for offset in _CONTEXT_OFFSETS]
    return np.hstack([column.reshape(len(stretch), -1) for column in columns], dtype=np.float32)
