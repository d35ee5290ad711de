"""A tagger of sign types: temporal convolution and a bidirectional LSTM over every frame."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from scipy.ndimage import gaussian_filter1d
from torch import Tensor, nn

from signlookup.annotate import descriptors
from signlookup.annotate.fitting import fit_network, probabilities
from signlookup.annotate.stretches import Labelled, Stretch, frame_classes, labels_of, spans_of
from signlookup.torch_networks import from_part, to_part
from signlookup.weight_files import Part

_WINDOW, _BATCH, _EPOCHS = 48, 32, 20
_FRAMES_IN_MEMORY = 200_000


class _Network(nn.Module):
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
        copies = np.clip(_FRAMES_IN_MEMORY // frames, 1, 8)
        varied = [descriptors.distorted(s, chance) for _ in range(copies - 1) for s in stretches]
        rows = np.vstack([_features(stretch, scaling) for stretch in (*stretches, *varied)])
        classes = np.concatenate([frame_classes(s.spans, labels, len(s)) for s in stretches])
        counts = np.bincount(classes, minlength=len(labels) + 1)
        classes = np.tile(classes, copies)

        def batch() -> tuple[np.ndarray, np.ndarray]:
            picks = (chance.integers(len(rows), size=(_BATCH, 1)) + np.arange(_WINDOW)) % len(rows)
            # Whole measures go missing, so that none that is peculiar to one signer decides.
            kept = chance.random((_BATCH, 1, rows.shape[1])) > 0.2
            return rows[picks] * kept / np.float32(0.8), classes[picks]

        steps = int(np.clip(_EPOCHS * frames // (_BATCH * _WINDOW), 60, 5000))
        weights = counts.max() / np.maximum(counts, 1)
        network = fit_network(lambda: _Network(rows.shape[1], len(counts)), batch, steps, weights)
        return cls(labels, scaling, network)

    def label(self, stretch: Stretch, signs: Sequence[Labelled]) -> list[Labelled]:
        """The network finds its own boundaries, so `signs` go unused."""
        rows = _features(stretch.right_handed(), self.scaling)
        curves = gaussian_filter1d(probabilities(self.network, rows[None])[0], 1.0, axis=0)
        return spans_of(curves.argmax(1) * stretch.active, self.labels, shortest=3)

    def part(self) -> Part:
        features = self.network.get_parameter("convolution.weight").shape[1]
        config = {"labels": self.labels, "scaling": self.scaling.tolist(), "features": features}
        return to_part(self.network, config)

    @classmethod
    def restore(cls, part: Part, path: Path) -> "BlstmTagger":
        network = from_part(lambda c: _Network(c["features"], len(c["labels"]) + 1), part, path)
        return cls(part.config["labels"], np.array(part.config["scaling"], np.float32), network)


def _features(stretch: Stretch, scaling: np.ndarray) -> np.ndarray:
    """(T, n): the weak hand, the strong hand, the arms, and the face and head."""
    arms = descriptors.joint_angles(stretch)[:, descriptors.ARM_PAIRS].reshape(len(stretch), -1)
    face = descriptors.standardised(descriptors.non_manuals(stretch), scaling)
    columns = [descriptors.hand_measures(stretch), arms, 5 * descriptors.velocity(arms), face / 2]
    return np.hstack(columns, dtype=np.float32)
