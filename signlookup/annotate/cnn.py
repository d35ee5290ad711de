"""A recogniser of a closed vocabulary: a CNN over each sign's map of joint angles."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from torch import nn

from signlookup.annotate import descriptors
from signlookup.annotate.fitting import fit_network, probabilities
from signlookup.annotate.stretches import Labelled, Stretch, labels_of, named
from signlookup.torch_networks import from_part, to_part
from signlookup.weight_files import Part

_COLUMNS, _BATCH, _EPOCHS = 16, 32, 30
_FRAMES_IN_MEMORY = 400_000


def _network(rows: int, classes: int) -> nn.Module:
    """Pooled along time only: neighbouring rows are different joints."""
    return nn.Sequential(
        nn.Conv2d(3, 16, (3, 5), padding="same"),
        nn.MaxPool2d((1, 2)),
        nn.ReLU(),
        nn.Conv2d(16, 24, (1, 5), padding="same"),
        nn.MaxPool2d((1, 2)),
        nn.ReLU(),
        nn.Flatten(),
        nn.Linear(24 * rows * _COLUMNS // 4, 192),
        nn.LayerNorm(192),
        nn.ReLU(),
        nn.Dropout(0.4),
        nn.Linear(192, classes),
    )


@dataclass(frozen=True, eq=False)
class CnnRecogniser:
    labels: Sequence[str]
    scaling: np.ndarray
    network: nn.Module

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "CnnRecogniser":
        chance, labels = np.random.default_rng(0), labels_of(stretches)
        stretches = [stretch.right_handed() for stretch in stretches]
        scaling = descriptors.standardiser(np.vstack([*map(descriptors.non_manuals, stretches)]))
        signs = [(n, span) for n, stretch in enumerate(stretches) for span in stretch.spans]
        classes = np.array([labels.index(span.label) for _, span in signs])
        # Rare glosses are drawn more often than they occur, but not as often as common ones.
        shares = np.bincount(classes)[classes] ** -0.4
        copies = np.clip(_FRAMES_IN_MEMORY // sum(map(len, stretches)), 1, 6)
        frames = [
            [_frames(descriptors.distorted(s, chance) if n else s, scaling) for n in range(copies)]
            for s in stretches
        ]

        def batch() -> tuple[np.ndarray, np.ndarray]:
            picks = chance.choice(len(signs), _BATCH, p=shares / shares.sum())
            maps = []
            for number, span in (signs[pick] for pick in picks):
                # A segmenter's boundaries will not be the annotator's.
                ends = span[:2] + chance.normal(0, 0.12 * (span.end - span.first), 2)
                maps.append(_map(frames[number][chance.integers(copies)], *ends))
            return np.stack(maps), classes[picks]

        steps = int(np.clip(_EPOCHS * len(signs) // _BATCH, 100, 20_000))
        rows = frames[0][0].shape[1]
        return cls(labels, scaling, fit_network(lambda: _network(rows, len(labels)), batch, steps))

    def label(self, stretch: Stretch, signs: Sequence[Labelled]) -> list[Labelled]:
        frames = _frames(stretch.right_handed(), self.scaling)
        maps = (_map(frames, sign.first, sign.end)[None] for sign in signs)
        return named(
            signs, (self.labels[int(probabilities(self.network, m).argmax())] for m in maps)
        )

    def part(self) -> Part:
        rows = descriptors.PAIR_COUNT + self.scaling.shape[1]
        config = {"labels": self.labels, "scaling": self.scaling.tolist(), "rows": rows}
        return to_part(self.network, config)

    @classmethod
    def restore(cls, part: Part, path: Path) -> "CnnRecogniser":
        network = from_part(lambda c: _network(c["rows"], len(c["labels"])), part, path)
        return cls(part.config["labels"], np.array(part.config["scaling"], np.float32), network)


def _frames(stretch: Stretch, scaling: np.ndarray) -> np.ndarray:
    """(T, rows, 3): a row for each pair of joints, then those that carry non-manual marks."""
    face = descriptors.standardised(descriptors.non_manuals(stretch), scaling) / 4
    marks = np.stack([face, descriptors.velocity(face), np.zeros_like(face)], axis=-1)
    return np.concatenate([descriptors.joint_angles(stretch), marks], axis=1, dtype=np.float32)


def _map(frames: np.ndarray, first: float, end: float) -> np.ndarray:
    """(3, rows, columns): a sign of any length as a picture of one size."""
    times = np.linspace(first, end - 1, _COLUMNS).round().astype(int)
    return frames.take(times, axis=0, mode="clip").transpose(2, 1, 0)
