"""This module holds a recogniser for few examples: a deep forest on frames, which then vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from signlookup.annotate.descriptors import joint_angles, non_manuals, velocity
from signlookup.annotate.forests import Forest, fit_forest
from signlookup.annotate.stretches import LabelledSpan, Stretch, labels_of, with_labels
from signlookup.weight_files import ModelPart

_FRAMES, _FOLDS, _MOST_LAYERS = 8, 3, 3
_AT_RANDOM = (False, False, True, True)
_TREES, _MOST_LEAVES = 10, 2048

_Layer = Sequence[Sequence[Forest]]
"""A layer has four forests for each fold."""


@dataclass(frozen=True, eq=False)
class CascadeRecogniser:
    """This recogniser is a cascade of forests. Each layer also reads the outputs of the last."""

    labels: Sequence[str]
    layers: Sequence[_Layer]

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "CascadeRecogniser":
        """Train, adding layers while they help on signs that their forests have not seen."""
        labels = labels_of(stretches)
        sampled = [_sample(stretch, stretch.spans) for stretch in stretches if stretch.spans]
        rows, confidence = (np.concatenate(column) for column in zip(*sampled, strict=True))
        classes = np.array([labels.index(span.label) for s in stretches for span in s.spans])
        # Folds hold whole signs: a frame's neighbour in the training set would give it away.
        folds = np.argsort(np.argsort(classes, kind="stable")) % _FOLDS
        layers: list[_Layer] = []
        inputs, best = rows, -1.0
        while len(layers) < _MOST_LAYERS:
            layer = [
                _grow_fold(inputs[folds != fold], classes[folds != fold], len(labels))
                for fold in range(_FOLDS)
            ]
            outputs = np.zeros((*rows.shape[:2], len(_AT_RANDOM), len(labels)), np.float32)
            for fold, forests in enumerate(layer):
                outputs[folds == fold] = _predict(forests, inputs[folds == fold])
            accuracy = float((_vote(outputs, confidence) == classes).mean())
            if accuracy <= best:
                break
            layers.append(layer)
            inputs, best = _next_inputs(rows, outputs), accuracy
        return cls(labels, layers)

    def label(self, stretch: Stretch, signs: Sequence[LabelledSpan]) -> list[LabelledSpan]:
        """Give each sign a gloss. Leave out those that are outside the vocabulary."""
        if not signs:
            return []
        rows, confidence = _sample(stretch, signs)
        inputs = rows
        for layer in self.layers:
            outputs = np.mean([_predict(forests, inputs) for forests in layer], axis=0)
            inputs = _next_inputs(rows, outputs)
        return with_labels(signs, (self.labels[vote] for vote in _vote(outputs, confidence)))

    def part(self) -> ModelPart:
        tensors: dict[str, np.ndarray] = {}
        for n, fold, kind in product(*map(range, (len(self.layers), _FOLDS, len(_AT_RANDOM)))):
            tensors |= self.layers[n][fold][kind].arrays(f"{n}.{fold}.{kind}")
        return ModelPart(tensors, {"labels": self.labels, "layers": len(self.layers)})

    @classmethod
    def restore(cls, part: ModelPart, path: Path) -> "CascadeRecogniser":
        def fold(prefix: str) -> list[Forest]:
            return [Forest.restore(part.tensors, f"{prefix}.{n}") for n in range(len(_AT_RANDOM))]

        layers = [[fold(f"{n}.{k}") for k in range(_FOLDS)] for n in range(part.config["layers"])]
        return cls(part.config["labels"], layers)


def _sample(stretch: Stretch, signs: Sequence[LabelledSpan]) -> tuple[np.ndarray, np.ndarray]:
    """Sample the signs as (signs, frames, features), with a (signs, frames) confidence.

    The confidence is how much of the hands is seen.
    """
    stretch = stretch.right_handed()
    angles = joint_angles(stretch).reshape(len(stretch), -1)
    frames = np.hstack([angles, velocity(angles), np.nan_to_num(non_manuals(stretch))])
    phase = (np.arange(_FRAMES) + 0.5) / _FRAMES
    times = np.array([sign.first + phase * (sign.end - sign.first) for sign in signs], dtype=int)
    rows = np.dstack([frames[times], np.broadcast_to(phase, times.shape)])
    return rows.astype(np.float32), stretch.use.mean(1)[times] + 0.01


def _grow_fold(inputs: np.ndarray, classes: np.ndarray, count: int) -> list[Forest]:
    rows, labels = inputs.reshape(-1, inputs.shape[-1]), classes.repeat(_FRAMES)
    options = {"n_estimators": _TREES, "max_leaf_nodes": _MOST_LEAVES, "class_weight": "balanced"}
    return [
        fit_forest(rows, labels, count, at_random=at_random, random_state=seed, **options)
        for seed, at_random in enumerate(_AT_RANDOM)
    ]


def _predict(forests: Sequence[Forest], inputs: np.ndarray) -> np.ndarray:
    """Give each forest's class probabilities, as (signs, frames, forests, classes)."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    outputs = np.stack([forest.probabilities(rows) for forest in forests], axis=1)
    return outputs.reshape(*inputs.shape[:2], *outputs.shape[1:])


def _next_inputs(rows: np.ndarray, outputs: np.ndarray) -> np.ndarray:
    return np.dstack([rows, outputs.mean(2)])


def _vote(outputs: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    return (outputs.mean(2) * confidence[..., None]).sum(1).argmax(1)
