"""The first stage of training fits the pose or I3D extractor as a classifier of signs."""

from collections.abc import Callable, Iterator, Sequence
from copy import deepcopy
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.core.extractor import Extractor
from signlookup.core.landmarks import hands_of, normalise
from signlookup.features import pose
from signlookup.features.i3d.checkpoints import network_part
from signlookup.features.i3d.extractor import I3DExtractor, read_pictures
from signlookup.features.i3d.recipes import WINDOW
from signlookup.tracking.tracklets import main_box
from signlookup.training.dataset import LabelledClip
from signlookup.training.modules import Encoder, Member
from signlookup.training.optimiser import Optimiser, schedule, training_step
from signlookup.training.splicing import LabelledSign, SignBank, Stream, pack, splice
from signlookup.training.stages import Trainer
from signlookup.weight_files import ModelPart

PHASES = 3
SCALE = 16
_DECAY = 1.5


def pool_phases(features: Tensor, start: np.ndarray, end: np.ndarray) -> Tensor:
    """(signs, PHASES, dim): the unit mean feature of the beginning, middle and end of each sign."""
    offsets = np.arange((end - start).max())
    phase = (offsets + 0.5) / (end - start)[:, None]
    centres = (np.arange(PHASES) + 0.5) / PHASES
    weights = np.exp(-(((phase[:, None] - centres[:, None]) / 0.2) ** 2)) * (phase < 1)[:, None]
    rows = torch.from_numpy(np.minimum(start[:, None] + offsets, len(features) - 1))
    frames = features.index_select(0, rows.flatten().to(features.device)).unflatten(0, rows.shape)
    return F.normalize(torch.from_numpy(weights).to(features) @ frames, dim=-1)


def encode_stream(encoder: Encoder | Member, stream: Stream) -> Tensor:
    """(T, dim)."""
    device = encoder.out.weight.device
    return encoder(stream.hands[None].to(device), stream.use[None].to(device))[0]


@torch.no_grad()
def embed_signs(encoder: Encoder | Member, bank: SignBank) -> Tensor:
    """(signs, PHASES, dim), each sign on its own and as it was recorded."""
    rng = np.random.default_rng(0)
    batches = np.array_split(np.arange(len(bank)), len(bank) // 128 + 1)
    streams = (splice(bank, chosen, rng, isolated=1, strength=0) for chosen in batches)
    return torch.cat([pool_phases(encode_stream(encoder, s), s.start, s.end) for s in streams])


class EncoderFit:
    """Each gloss has a prototype for each phase, so that frames keep their order within a sign."""

    def __init__(
        self,
        encoder: Encoder | Member,
        bank: SignBank,
        *,
        steps: int,
        batch: int,
        rate: float,
        seed: int = 0,
    ) -> None:
        self.encoder, self.bank = encoder, bank
        self.steps, self.batch, self.rate, self.seed = steps, batch, rate, seed
        self.prototypes = nn.Parameter(self._class_means() * 2)
        self.optimiser = Optimiser(encoder, [self.prototypes], decay=_DECAY)

    def _class_means(self) -> Tensor:
        """Prototypes start where the encoder puts each gloss, so a trained one loses nothing."""
        signs = embed_signs(self.encoder.eval(), self.bank)
        sums = signs.new_zeros(len(self.bank.glosses), *signs.shape[1:])
        sums.index_add_(0, torch.from_numpy(self.bank.label).to(signs.device), signs)
        return F.normalize(sums, dim=-1)

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]:
        """Train, yielding each finished step and its loss."""
        for step in range(first_step, self.steps):
            with training_step(self.encoder, self.seed, step) as rng:
                loss = self._loss(rng)
                self.optimiser.step(loss, self.rate * schedule(step, self.steps))
            yield step + 1, loss.item()

    def _loss(self, rng: np.random.Generator) -> Tensor:
        chosen = rng.choice(len(self.bank), self.batch, replace=self.batch > len(self.bank))
        stream = splice(self.bank, chosen, rng, isolated=0.25)
        pooled = pool_phases(encode_stream(self.encoder, stream), stream.start, stream.end)
        cosines = torch.einsum("bpd,cpd->pbc", pooled, F.normalize(self.prototypes, dim=-1))
        labels = torch.from_numpy(self.bank.label[chosen]).to(cosines.device)
        margin = 0.1 * F.one_hot(labels, len(self.prototypes))
        whole = F.cross_entropy(SCALE * (cosines.mean(0) - margin), labels, label_smoothing=0.1)
        return whole + F.cross_entropy(SCALE * cosines.flatten(0, 1), labels.repeat(PHASES)) / 2


BATCH = 8
RATE = 1e-4


class I3DFit:
    """Trains `extractor.network` in place, on windows that it sees as it will see a query's.

    The classifier compares by cosine, as search does. Batch norm keeps its statistics: a batch is
    too small to estimate them.
    """

    def __init__(
        self, extractor: I3DExtractor, samples: Sequence[LabelledClip], *, steps: int, seed: int = 0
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

    def _window(self, sample: LabelledClip, rng: np.random.Generator) -> Tensor:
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


PASSES = 10
"""How often each sign is seen, unless the number of steps is given."""

ENCODER_BATCH, ENCODER_RATE = 96, 1e-3


@dataclass(frozen=True, eq=False)
class TrainableExtractor:
    """`fit(steps, seed)` trains `network`. `extractor` and `parts` give it as it now is."""

    network: nn.Module
    fit: Callable[[int | None, int], Trainer]
    extractor: Callable[[], Extractor]
    parts: Callable[[], dict[str, ModelPart]]


def trainee(extractor: Extractor, samples: Sequence[LabelledClip]) -> TrainableExtractor:
    if isinstance(extractor, I3DExtractor):
        return _i3d(extractor, samples)
    assert isinstance(extractor, pose.PoseExtractor)
    return _pose(extractor, samples)


def _pose(original: pose.PoseExtractor, samples: Sequence[LabelledClip]) -> TrainableExtractor:
    encoder = Encoder.copy_of(original)

    def fit(steps: int | None, seed: int) -> Trainer:
        bank = pack(LabelledSign(s.gloss, hands_of(normalise(s.track.points))) for s in samples)
        steps = steps or min(max(PASSES * len(bank) // ENCODER_BATCH, 60), 10_000)
        return EncoderFit(
            encoder, bank, steps=steps, batch=ENCODER_BATCH, rate=ENCODER_RATE, seed=seed
        )

    return TrainableExtractor(encoder, fit, encoder.extractor, lambda: {"encoder": encoder.part()})


def _i3d(original: I3DExtractor, samples: Sequence[LabelledClip]) -> TrainableExtractor:
    network, recipe, settings = deepcopy(original.network), original.recipe, original.settings

    def extractor() -> I3DExtractor:
        return I3DExtractor(recipe, network, settings, original.device)

    def fit(steps: int | None, seed: int) -> Trainer:
        steps = steps or min(max(PASSES * len(samples) // BATCH, 60), 100_000)
        return I3DFit(extractor(), samples, steps=steps, seed=seed)

    return TrainableExtractor(
        network, fit, extractor, lambda: {"i3d": network_part(network, recipe, settings)}
    )
