"""This module finds where signs begin and end, by a rule or by a trained random forest."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import combinations, pairwise
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d, maximum_filter1d, minimum_filter1d, uniform_filter1d
from scipy.signal import wiener
from scipy.special import logit

from signlookup.annotate.descriptors import (
    ARM_PAIRS,
    FINGER_PAIRS,
    handshapes,
    joint_angles,
    shifted,
    velocity,
    wrists,
)
from signlookup.annotate.forests import Forest, fit_forest
from signlookup.annotate.stretches import LabelledSpan, Stretch, spans_of
from signlookup.core.spans import FPS
from signlookup.spotting.pooling import USUAL_LENGTH
from signlookup.weight_files import ModelPart, read_part

SHIPPED_SEGMENTER = Path(__file__).parent / "segmenter.safetensors"
PART = "annotator"
"""This names the part of a model file that holds an annotation model."""

SHORTEST, LONGEST = 4, 100
"""A sign lasts between these numbers of frames."""

_TYPICAL, _SPREAD = 15, 0.5
_LIFT_FRAMES = 7
_TRACKING_NOISE = 0.02
"""A still wrist seems to move by this many shoulder widths a frame."""

# Many corpora let one sign end where the next begins. With only "sign" and "no sign" to learn,
# a whole sentence would be one segment, so the frames at such a join are a class of their own.
_OUTSIDE, _INSIDE, _JOIN = range(3)
_JOIN_FRAMES = 2
_RISE_FRAMES = 10
_KERNEL_OFFSETS = (-10, -6, -3, -1, 1, 3, 6, 10)
_CONTEXT_OFFSETS = (-10, -7, -4, -2, 0, 2, 4, 7, 10)
_MOST_FRAMES_A_TREE = 20_000


def cut(
    run: LabelledSpan, evidence: np.ndarray, typical: float, spread: float
) -> list[LabelledSpan]:
    """Divide a `run` into signs, with the most evidence at the cuts and the likeliest lengths.

    `evidence` is a log-odds for every frame of the stretch. Lengths are log-normal about `typical`
    frames, with `spread` as the deviation of their logarithm.

    >>> evidence = np.full(30, -3.0)
    >>> evidence[[12, 14]] = 2, 1
    >>> [span[:2] for span in cut(LabelledSpan(0, 30), evidence, typical=15, spread=0.5)]
    [(0, 12), (12, 30)]
    """
    frames = run.end - run.first
    if frames < 2 * SHORTEST:
        return [run]
    lengths = np.arange(SHORTEST, LONGEST + 1)
    cost = np.log(lengths / typical) ** 2 / (2 * spread**2)
    gain = np.append(evidence[run.first : run.end], 0)
    best = np.full(frames + 1, -np.inf)
    best[0] = 0
    previous = np.zeros(frames + 1, int)
    for end in range(SHORTEST, frames + 1):
        starts = end - lengths[: end - SHORTEST + 1]
        scores = best[starts] - cost[: len(starts)]
        choice = scores.argmax()
        best[end], previous[end] = scores[choice] + gain[end], starts[choice]
    cuts = [frames]
    while cuts[-1]:
        cuts.append(int(previous[cuts[-1]]))
    return [
        LabelledSpan(run.first + first, run.first + end) for first, end in pairwise(reversed(cuts))
    ]


def wrist_speed(stretch: Stretch) -> np.ndarray:
    """Measure the (T,) Wiener-filtered speed of both wrists. A hand at rest counts for little."""
    speed = np.nan_to_num(np.linalg.norm(velocity(wrists(stretch)), axis=-1))
    total = (speed * np.maximum(stretch.use, 0.3)).sum(1)
    # The filter divides by the local variance, which is zero while nobody is in the picture.
    with np.errstate(divide="ignore", invalid="ignore"):
        return gaussian_filter1d(np.nan_to_num(wiener(total, 5, _TRACKING_NOISE**2)), 0.8)


def _handshape_change(stretch: Stretch) -> np.ndarray:
    """Measure, as (T,), how far the handshapes just after each frame are from those just before."""
    shapes = uniform_filter1d(handshapes(stretch), 5, axis=0)
    return np.linalg.norm(shifted(shapes, 3) - shifted(shapes, -3), axis=-1).mean(1)


def boundary_evidence(stretch: Stretch) -> np.ndarray:
    """Give (T, 2) logarithms of speed and handshape change, relative to the second around them."""
    both = np.log([wrist_speed(stretch) + _TRACKING_NOISE, _handshape_change(stretch) + 0.1]).T
    return both - uniform_filter1d(both, FPS, axis=0)


def segment_by_rule(stretch: Stretch) -> list[LabelledSpan]:
    """Find signs with no trained model: one starts where the wrists are fastest.

    If the handshape stays as it was, the movement is a repetition within one sign.
    """
    evidence = boundary_evidence(stretch) @ (0.5, 2.0) - 0.3
    # Raising and lowering the hands is fast and changes their shape, yet is no sign of its own.
    evidence[~minimum_filter1d(stretch.active, 2 * _LIFT_FRAMES + 1)] -= 3
    signing = spans_of(stretch.active, shortest=SHORTEST)
    return [span for run in signing for span in cut(run, evidence, _TYPICAL, _SPREAD)]


@dataclass(frozen=True, eq=False)
class Segmenter:
    """A segmenter finds signs with a random forest that classifies each frame.

    `typical` and `spread` describe the training signs' lengths, and `joins` is the share of their
    frames that lie at the join of two signs.
    """

    forest: Forest
    typical: float
    spread: float
    joins: float

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "Segmenter":
        rows = np.concatenate([_features(stretch) for stretch in stretches])
        classes = np.concatenate([_classes(stretch) for stretch in stretches])
        forest = fit_forest(
            rows,
            classes,
            3,
            n_estimators=48,
            min_samples_leaf=int(np.clip(len(rows) // 2000, 1, 12)),
            max_samples=min(len(rows), _MOST_FRAMES_A_TREE),
        )
        lengths = np.log([s.end - s.first for stretch in stretches for s in stretch.spans])
        joins = (classes == _JOIN).sum() / (classes != _OUTSIDE).sum()
        typical, spread = float(np.exp(lengths.mean())), max(float(lengths.std()), 0.4)
        return cls(forest, typical, spread, float(joins))

    def segment(self, stretch: Stretch) -> list[LabelledSpan]:
        """Find the signs in a stretch."""
        confidence = gaussian_filter1d(self.forest.probabilities(_features(stretch)), 1.0, axis=0)
        boundary = np.clip(1 - confidence[:, _INSIDE], 0.01, 0.6)
        # Where signs never touch, only the forest's "outside" should part them.
        base_rate = self.joins if self.joins > 0.02 else 0.5
        evidence = logit(boundary) - logit(base_rate) - 0.5
        # A corpus may have shown the forest no rest at all.
        near_signing = maximum_filter1d(stretch.active, 2 * _RISE_FRAMES + 1)
        # Hands that rest in signing space have not risen to it.
        near_signing &= stretch.active | ~stretch.use.any(1)
        runs = spans_of(near_signing & (confidence[:, _OUTSIDE] < 0.5), shortest=SHORTEST)
        return [span for run in runs for span in cut(run, evidence, self.typical, self.spread)]

    def part(self) -> ModelPart:
        config = {"typical": self.typical, "spread": self.spread, "joins": self.joins}
        return ModelPart(self.forest.arrays("forest"), config)

    @classmethod
    def restore(cls, part: ModelPart, path: Path) -> "Segmenter":
        numbers = (float(part.config[name]) for name in ("typical", "spread", "joins"))
        return cls(Forest.restore(part.tensors, "forest"), *numbers)


def shipped_segmenter() -> Segmenter:
    """Load the segmenter that comes with signlookup."""
    part = read_part(SHIPPED_SEGMENTER, PART)
    assert part is not None
    return Segmenter.restore(part, SHIPPED_SEGMENTER)


def segment_evenly(features: np.ndarray) -> list[LabelledSpan]:
    """Cut the signing in (T, dim) features into signs of the usual length, with no landmarks."""
    runs = spans_of(np.asarray(features.any(1)), shortest=SHORTEST)
    nothing = np.zeros(len(features))
    return [span for run in runs for span in cut(run, nothing, USUAL_LENGTH, _SPREAD)]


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
    """Compute the forest's (T, n) features.

    They are joint angles and their displacement, a Laplacian kernel among the frames around, and
    the course of the movement.
    """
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
