"""This module holds two small networks: a BLSTM that tags signs, and a CNN that recognises them."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.annotate import descriptors
from signlookup.annotate.stretches import (
    Labelled,
    Stretch,
    frame_classes,
    labels_of,
    named,
    spans_of,
)
from signlookup.models.torch_files import from_part, to_part
from signlookup.training.optimiser import schedule
from signlookup.weight_files import ModelPart


def fit_network(
    build: Callable[[], nn.Module],
    batch: Callable[[], tuple[np.ndarray, np.ndarray]],
    steps: int,
    class_weights: np.ndarray | None = None,
) -> nn.Module:
    """`batch` gives inputs and classes. The result is repeatable."""
    weights = None if class_weights is None else torch.tensor(class_weights, dtype=torch.float32)
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        network = build()
        optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05, fused=True)
        for step in range(steps):
            inputs, classes = map(torch.from_numpy, batch())
            loss = F.cross_entropy(network(inputs).flatten(0, -2), classes.flatten(), weights)
            optimiser.param_groups[0]["lr"] = 3e-3 * schedule(step, steps)
            optimiser.zero_grad()
            loss.backward()
            optimiser.step()
    return network.eval()


@torch.inference_mode()
def probabilities(network: nn.Module, inputs: np.ndarray) -> np.ndarray:
    return network(torch.from_numpy(inputs)).softmax(-1).numpy()


_WINDOW, _TAGGER_BATCH, _TAGGER_EPOCHS = 48, 32, 20
_TAGGER_FRAMES_IN_MEMORY = 200_000


class _Blstm(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(features, 96, 3, padding=1)
        self.lstm = nn.LSTM(96, 50, batch_first=True, bidirectional=True)
        self.out = nn.Linear(100, classes)
        self.drop = nn.Dropout(0.5)

    def forward(self, rows: Tensor) -> Tensor:
        """(N, T, features) to (N, T, classes)."""
        hidden = self.convolution(rows.transpose(1, 2)).relu().transpose(1, 2)
        return self.out(self.drop(self.lstm(self.drop(hidden))[0]))


@dataclass(frozen=True, eq=False)
class BlstmTagger:
    """`scaling` standardises the face and head, whose units vary."""

    labels: Sequence[str]
    scaling: np.ndarray
    network: nn.Module

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "BlstmTagger":
        chance, labels = np.random.default_rng(0), labels_of(stretches)
        stretches = [stretch.right_handed() for stretch in stretches]
        scaling = descriptors.standardiser(np.vstack([*map(descriptors.non_manuals, stretches)]))
        frames = sum(map(len, stretches))
        copies = np.clip(_TAGGER_FRAMES_IN_MEMORY // frames, 1, 8)
        varied = [descriptors.distorted(s, chance) for _ in range(copies - 1) for s in stretches]
        rows = np.vstack([_features(stretch, scaling) for stretch in (*stretches, *varied)])
        classes = np.concatenate([frame_classes(s.spans, labels, len(s)) for s in stretches])
        counts = np.bincount(classes, minlength=len(labels) + 1)
        classes = np.tile(classes, copies)

        def batch() -> tuple[np.ndarray, np.ndarray]:
            picks = (
                chance.integers(len(rows), size=(_TAGGER_BATCH, 1)) + np.arange(_WINDOW)
            ) % len(rows)
            # Whole measures go missing, so that none that is peculiar to one signer decides.
            kept = chance.random((_TAGGER_BATCH, 1, rows.shape[1])) > 0.2
            return rows[picks] * kept / np.float32(0.8), classes[picks]

        steps = int(np.clip(_TAGGER_EPOCHS * frames // (_TAGGER_BATCH * _WINDOW), 60, 5000))
        weights = counts.max() / np.maximum(counts, 1)
        network = fit_network(lambda: _Blstm(rows.shape[1], len(counts)), batch, steps, weights)
        return cls(labels, scaling, network)

    def label(self, stretch: Stretch, signs: Sequence[Labelled]) -> list[Labelled]:
        """The network finds its own boundaries, so `signs` go unused."""
        rows = _features(stretch.right_handed(), self.scaling)
        curves = gaussian_filter1d(probabilities(self.network, rows[None])[0], 1.0, axis=0)
        return spans_of(curves.argmax(1) * stretch.active, self.labels, shortest=3)

    def part(self) -> ModelPart:
        features = self.network.get_parameter("convolution.weight").shape[1]
        config = {"labels": self.labels, "scaling": self.scaling.tolist(), "features": features}
        return to_part(self.network, config)

    @classmethod
    def restore(cls, part: ModelPart, path: Path) -> "BlstmTagger":
        network = from_part(lambda c: _Blstm(c["features"], len(c["labels"]) + 1), part, path)
        return cls(part.config["labels"], np.array(part.config["scaling"], np.float32), network)


def _features(stretch: Stretch, scaling: np.ndarray) -> np.ndarray:
    """(T, n): the weak hand, the strong hand, the arms, and the face and head."""
    arms = descriptors.joint_angles(stretch)[:, descriptors.ARM_PAIRS].reshape(len(stretch), -1)
    face = descriptors.standardised(descriptors.non_manuals(stretch), scaling)
    columns = [descriptors.hand_measures(stretch), arms, 5 * descriptors.velocity(arms), face / 2]
    return np.hstack(columns, dtype=np.float32)


_COLUMNS, _CNN_BATCH, _CNN_EPOCHS = 16, 32, 30
_CNN_FRAMES_IN_MEMORY = 400_000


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
        copies = np.clip(_CNN_FRAMES_IN_MEMORY // sum(map(len, stretches)), 1, 6)
        frames = [
            [_frames(descriptors.distorted(s, chance) if n else s, scaling) for n in range(copies)]
            for s in stretches
        ]

        def batch() -> tuple[np.ndarray, np.ndarray]:
            picks = chance.choice(len(signs), _CNN_BATCH, p=shares / shares.sum())
            maps = []
            for number, span in (signs[pick] for pick in picks):
                # A segmenter's boundaries will not be the annotator's.
                ends = span[:2] + chance.normal(0, 0.12 * (span.end - span.first), 2)
                maps.append(_map(frames[number][chance.integers(copies)], *ends))
            return np.stack(maps), classes[picks]

        steps = int(np.clip(_CNN_EPOCHS * len(signs) // _CNN_BATCH, 100, 20_000))
        rows = frames[0][0].shape[1]
        return cls(labels, scaling, fit_network(lambda: _network(rows, len(labels)), batch, steps))

    def label(self, stretch: Stretch, signs: Sequence[Labelled]) -> list[Labelled]:
        frames = _frames(stretch.right_handed(), self.scaling)
        maps = (_map(frames, sign.first, sign.end)[None] for sign in signs)
        return named(
            signs, (self.labels[int(probabilities(self.network, m).argmax())] for m in maps)
        )

    def part(self) -> ModelPart:
        rows = descriptors.PAIR_COUNT + self.scaling.shape[1]
        config = {"labels": self.labels, "scaling": self.scaling.tolist(), "rows": rows}
        return to_part(self.network, config)

    @classmethod
    def restore(cls, part: ModelPart, path: Path) -> "CnnRecogniser":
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
