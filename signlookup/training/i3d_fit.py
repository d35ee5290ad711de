"""Stage one for the I3D extractor: fine-tune the network as a sign classifier."""

from collections.abc import Iterator, Sequence

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.features.i3d.extractor import I3DExtractor
from signlookup.features.i3d.pictures import read_pictures
from signlookup.features.i3d.settings import WINDOW
from signlookup.tracking.moves import main_box
from signlookup.training.material import Sample
from signlookup.training.optimiser import Optimiser, schedule

BATCH = 8
RATE = 1e-4


class I3DFit:
    """Trains `extractor.network` in place, on windows that it sees as it will see a query's.

    The classifier compares by cosine, as search does. Batch norm keeps its statistics: a batch is
    too small to estimate them.
    """

    def __init__(
        self, extractor: I3DExtractor, samples: Sequence[Sample], *, steps: int, seed: int = 0
    ) -> None:
        self.extractor, self.samples, self.steps, self.seed = extractor, samples, steps, seed
        glosses, self.labels = np.unique([sample.gloss for sample in samples], return_inverse=True)
        chances = np.bincount(self.labels)[self.labels] ** -0.5
        self.chances = chances / chances.sum()
        extractor.network.to(extractor.device).eval().requires_grad_(True)
        # Small, so that a rate that is gentle on the network turns them quickly.
        noise = np.random.default_rng(seed).normal(0, 1e-3, (len(glosses), extractor.dim))
        self.prototypes = nn.Parameter(torch.from_numpy(noise).float().to(extractor.device))
        self.optimiser = Optimiser(extractor.network, [self.prototypes], decay=0.0)

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]:
        """Train, yielding each finished step and its loss. A step depends only on its number."""
        # A window's activations take over a gigabyte at full size, so a CPU takes one at a time.
        parts = 2 if self.extractor.device.type == "cuda" else BATCH
        for step in range(first_step, self.steps):
            rng = np.random.default_rng([self.seed, step])
            *earlier, last = np.split(rng.choice(len(self.samples), BATCH, p=self.chances), parts)
            total = 0.0
            for chosen in earlier:
                loss = self._loss(chosen, rng)
                loss.backward()
                total += loss.item()
            loss = self._loss(last, rng)
            self.optimiser.step(loss, RATE * schedule(step, self.steps))
            yield step + 1, total + loss.item()

    def _loss(self, chosen: np.ndarray, rng: np.random.Generator) -> Tensor:
        clips = torch.stack([self._window(self.samples[number], rng) for number in chosen])
        features = self.extractor.describe(self.extractor.network, clips)
        logits = 16 * features @ F.normalize(self.prototypes, dim=-1).T
        labels = torch.from_numpy(self.labels[chosen]).to(logits.device)
        return F.cross_entropy(logits, labels, label_smoothing=0.1, reduction="sum") / BATCH

    def _window(self, sample: Sample, rng: np.random.Generator) -> Tensor:
        """(time, size, size, 3) bytes, varied in place, pace, framing, light and handedness."""
        settings, count = self.extractor.settings, len(sample.track.points)
        pace = np.exp(rng.uniform(-0.3, 0.3 + np.log(max(count / WINDOW, 1))))
        offsets = np.arange(-WINDOW // 2, WINDOW // 2, settings.skip) * pace
        rows = np.clip(count * rng.uniform(0.3, 0.7) + offsets, 0, count - 1).astype(int)
        box = np.array(main_box(sample.track, sample.video))
        box += np.tile(box[2:] - box[:2], 2) * (1, 1, -1, -1) * rng.uniform(-0.06, 0.06, 4)
        left, top, right, bottom = box.clip(0, 1).tolist()
        frames = sample.track.first_frame + rows
        pieces = read_pictures(sample.video, (left, top, right, bottom), frames, settings.size)
        light = torch.from_numpy(rng.uniform(0.8, 1.2) * rng.uniform(0.92, 1.08, 3)).float()
        clip = (torch.cat(list(pieces)) * light).clamp(max=255).to(torch.uint8)
        return clip.flip(2) if rng.random() < 0.5 else clip
