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
    LabelledSpan,
    Stretch,
    frame_classes,
    labels_of,
    spans_of,
    with_labels,
)
from signlookup.models.torch_files import from_part, to_part
from signlookup.training.optimiser import schedule
from signlookup.weight_files import ModelPart

_WINDOW, _TAGGER_BATCH, _TAGGER_EPOCHS = 48, 32, 20
_TAGGER_FRAMES_IN_MEMORY = 200_000

_COLUMNS, _CNN_BATCH, _CNN_EPOCHS = 16, 32, 30
_CNN_FRAMES_IN_MEMORY = 400_000


def _fit_network(
    build: Callable[[], nn.Module],
    batch: Callable[[], tuple[np.ndarray, np.ndarray]],
    steps: int,
    class_weights: np.ndarray | None = None,
) -> nn.Module:
    """Train a classifier repeatably. Each call of `batch` gives inputs and their classes."""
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
def _probabilities(network: nn.Module, inputs: np.ndarray) -> np.ndarray:
    return network(torch.from_numpy(inputs)).softmax(-1).numpy()


class _Blstm(nn.Module):
    def __init__(self, features: int, classes: int) -> None:
        super().__init__()
        self.convolution = nn.Conv1d(features, 96, 3, padding=1)
        self.lstm = nn.LSTM(96, 50, batch_first=True, bidirectional=True)
        self.out = nn.Linear(100, classes)
        self.drop = nn.Dropout(0.5)

    def forward(self, rows: Tensor) -> Tensor:
        """Map (N, T, features) to (N, T, classes) logits."""
        hidden = self.convolution(rows.transpose(1, 2)).relu().transpose(1, 2)
        return self.out(self.drop(self.lstm(self.drop(hidden))[0]))


@dataclass(frozen=True, eq=False)
class BlstmTagger:
    """This tagger labels each frame with a BLSTM. `scaling` standardises the face and head."""

    labels: Sequence[str]
    scaling: np.ndarray
    network: nn.Module

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "BlstmTagger":
        rng, labels = np.random.default_rng(0), labels_of(stretches)
        stretches = [stretch.right_handed() for stretch in stretches]
        scaling = descriptors.fit_scaling(np.vstack([*map(descriptors.non_manuals, stretches)]))
        frames = sum(map(len, stretches))
        copies = np.clip(_TAGGER_FRAMES_IN_MEMORY // frames, 1, 8)
        varied = [descriptors.augmented(s, rng) for _ in range(copies - 1) for s in stretches]
        rows = np.vstack([_tagger_features(stretch, scaling) for stretch in (*stretches, *varied)])
        classes = np.concatenate([frame_classes(s.spans, labels, len(s)) for s in stretches])
        counts = np.bincount(classes, minlength=len(labels) + 1)
        classes = np.tile(classes, copies)

        def batch() -> tuple[np.ndarray, np.ndarray]:
            starts = rng.integers(len(rows), size=(_TAGGER_BATCH, 1))
            picks = (starts + np.arange(_WINDOW)) % len(rows)
            # Whole measures go missing, so that none that is peculiar to one signer decides.
            kept = rng.random((_TAGGER_BATCH, 1, rows.shape[1])) > 0.2
            return rows[picks] * kept / np.float32(0.8), classes[picks]

        steps = int(np.clip(_TAGGER_EPOCHS * frames // (_TAGGER_BATCH * _WINDOW), 60, 5000))
        weights = counts.max() / np.maximum(counts, 1)
        network = _fit_network(lambda: _Blstm(rows.shape[1], len(counts)), batch, steps, weights)
        return cls(labels, scaling, network)

    def label(self, stretch: Stretch, signs: Sequence[LabelledSpan]) -> list[LabelledSpan]:
        """Find labelled spans. The network sets its own boundaries, so `signs` go unused."""
        rows = _tagger_features(stretch.right_handed(), self.scaling)
        curves = gaussian_filter1d(_probabilities(self.network, rows[None])[0], 1.0, axis=0)
        return spans_of(curves.argmax(1) * stretch.active, self.labels, shortest=3)

    def part(self) -> ModelPart:
        features = self.network.get_parameter("convolution.weight").shape[1]
        config = {"labels": self.labels, "scaling": self.scaling.tolist(), "features": features}
        return to_part(self.network, config)

    @classmethod
    def restore(cls, part: ModelPart, path: Path) -> "BlstmTagger":
        network = from_part(lambda c: _Blstm(c["features"], len(c["labels"]) + 1), part, path)
        return cls(part.config["labels"], np.array(part.config["scaling"], np.float32), network)


def _tagger_features(stretch: Stretch, scaling: np.ndarray) -> np.ndarray:
    """Compute (T, n) features of the weak hand, the strong hand, the arms, the face and head."""
    arms = descriptors.joint_angles(stretch)[:, descriptors.ARM_PAIRS].reshape(len(stretch), -1)
    face = descriptors.standardised(descriptors.non_manuals(stretch), scaling)
    columns = [descriptors.hand_measures(stretch), arms, 5 * descriptors.velocity(arms), face / 2]
    return np.hstack(columns, dtype=np.float32)


def _cnn(rows: int, classes: int) -> nn.Module:
    """Build the recogniser's CNN. It pools along time only, as each row is a different joint."""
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
    """This recogniser classifies an image of each sign's joint angles over time with a CNN."""

    labels: Sequence[str]
    scaling: np.ndarray
    network: nn.Module

    @classmethod
    def fit(cls, stretches: Sequence[Stretch]) -> "CnnRecogniser":
        rng, labels = np.random.default_rng(0), labels_of(stretches)
        stretches = [stretch.right_handed() for stretch in stretches]
        scaling = descriptors.fit_scaling(np.vstack([*map(descriptors.non_manuals, stretches)]))
        signs = [(n, span) for n, stretch in enumerate(stretches) for span in stretch.spans]
        classes = np.array([labels.index(span.label) for _, span in signs])
        # Rare glosses are drawn more often than they occur, but not as often as common ones.
        shares = np.bincount(classes)[classes] ** -0.4
        copies = np.clip(_CNN_FRAMES_IN_MEMORY // sum(map(len, stretches)), 1, 6)
        frames = [
            [
                _cnn_features(descriptors.augmented(s, rng) if n else s, scaling)
                for n in range(copies)
            ]
            for s in stretches
        ]

        def batch() -> tuple[np.ndarray, np.ndarray]:
            picks = rng.choice(len(signs), _CNN_BATCH, p=shares / shares.sum())
            images = []
            for number, span in (signs[pick] for pick in picks):
                # A segmenter's boundaries will not be the annotator's.
                ends = span[:2] + rng.normal(0, 0.12 * (span.end - span.first), 2)
                images.append(_sign_image(frames[number][rng.integers(copies)], *ends))
            return np.stack(images), classes[picks]

        steps = int(np.clip(_CNN_EPOCHS * len(signs) // _CNN_BATCH, 100, 20_000))
        rows = frames[0][0].shape[1]
        return cls(labels, scaling, _fit_network(lambda: _cnn(rows, len(labels)), batch, steps))

    def label(self, stretch: Stretch, signs: Sequence[LabelledSpan]) -> list[LabelledSpan]:
        """Give each sign a gloss. Leave out those that are outside the vocabulary."""
        frames = _cnn_features(stretch.right_handed(), self.scaling)
        images = (_sign_image(frames, sign.first, sign.end)[None] for sign in signs)
        best = (int(_probabilities(self.network, image).argmax()) for image in images)
        return with_labels(signs, (self.labels[number] for number in best))

    def part(self) -> ModelPart:
        rows = descriptors.PAIR_COUNT + self.scaling.shape[1]
        config = {"labels": self.labels, "scaling": self.scaling.tolist(), "rows": rows}
        return to_part(self.network, config)

    @classmethod
    def restore(cls, part: ModelPart, path: Path) -> "CnnRecogniser":
        network = from_part(lambda c: _cnn(c["rows"], len(c["labels"])), part, path)
        return cls(part.config["labels"], np.array(part.config["scaling"], np.float32), network)


def _cnn_features(stretch: Stretch, scaling: np.ndarray) -> np.ndarray:
    """Compute (T, rows, 3) features: a row for each pair of joints, then the non-manual rows."""
    face = descriptors.standardised(descriptors.non_manuals(stretch), scaling) / 4
    face_rows = np.stack([face, descriptors.velocity(face), np.zeros_like(face)], axis=-1)
    return np.concatenate([descriptors.joint_angles(stretch), face_rows], axis=1, dtype=np.float32)


def _sign_image(frames: np.ndarray, first: float, end: float) -> np.ndarray:
    """Resample a sign of any length to a (3, rows, columns) image of one size."""
    times = np.linspace(first, end - 1, _COLUMNS).round().astype(int)
    return frames.take(times, axis=0, mode="clip").transpose(2, 1, 0)
