"""A recogniser for few examples: layers of forests name each frame, and the frames vote."""

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path

import numpy as np

from signlookup.annotate.descriptors import joint_angles, non_manuals, velocity
from signlookup.annotate.forests import Forest, grow
from signlookup.annotate.stretches import Labelled, Stretch, labels_of, named
from signlookup.weight_files import ModelPart

_FRAMES, _FOLDS, _MOST_LAYERS = 8, 3, 3
_AT_RANDOM = (False, False, True, True)
_TREES, _MOST_LEAVES = 10, 2048

Layer = Sequence[Sequence[Forest]]
"""Four forests for each fold."""


@dataclass(frozen=True, eq=False)
class CascadeRecogniser:
    labels: Sequence[str]
    layers: Sequence[Layer]

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "CascadeRecogniser":
        """Layers are added while they help on signs that their forests have not seen."""
        labels = labels_of(stretches)
        sampled = [_sample(stretch, stretch.spans) for stretch in stretches if stretch.spans]
        rows, confidence = (np.concatenate(column) for column in zip(*sampled, strict=True))
        classes = np.array([labels.index(span.label) for s in stretches for span in s.spans])
        # Folds hold whole signs: a frame's neighbour in the training set would give it away.
        folds = np.argsort(np.argsort(classes, kind="stable")) % _FOLDS
        layers: list[Layer] = []
        inputs, best = rows, -1.0
        while len(layers) < _MOST_LAYERS:
            layer = [
                _grow_fold(inputs[folds != fold], classes[folds != fold], len(labels))
                for fold in range(_FOLDS)
            ]
            opinions = np.zeros((*rows.shape[:2], len(_AT_RANDOM), len(labels)), np.float32)
            for fold, forests in enumerate(layer):
                opinions[folds == fold] = _opinions(forests, inputs[folds == fold])
            accuracy = float((_vote(opinions, confidence) == classes).mean())
            if accuracy <= best:
                break
            layers.append(layer)
            inputs, best = _passed_on(rows, opinions), accuracy
        return cls(labels, layers)

    def label(self, stretch: Stretch, signs: Sequence[Labelled]) -> list[Labelled]:
        if not signs:
            return []
        rows, confidence = _sample(stretch, signs)
        inputs = rows
        for layer in self.layers:
            opinions = np.mean([_opinions(forests, inputs) for forests in layer], axis=0)
            inputs = _passed_on(rows, opinions)
        return named(signs, (self.labels[vote] for vote in _vote(opinions, confidence)))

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


def _sample(stretch: Stretch, signs: Sequence[Labelled]) -> tuple[np.ndarray, np.ndarray]:
    """(signs, frames, features), and (signs, frames) confidence: how much of the hands is seen."""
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
        grow(rows, labels, count, at_random=at_random, random_state=seed, **options)
        for seed, at_random in enumerate(_AT_RANDOM)
    ]


def _opinions(forests: Sequence[Forest], inputs: np.ndarray) -> np.ndarray:
    """(signs, frames, forests, classes)."""
    rows = inputs.reshape(-1, inputs.shape[-1])
    opinions = np.stack([forest.probabilities(rows) for forest in forests], axis=1)
    return opinions.reshape(*inputs.shape[:2], *opinions.shape[1:])


def _passed_on(rows: np.ndarray, opinions: np.ndarray) -> np.ndarray:
    return np.dstack([rows, opinions.mean(2)])


def _vote(opinions: np.ndarray, confidence: np.ndarray) -> np.ndarray:
    return (opinions.mean(2) * confidence[..., None]).sum(1).argmax(1)
