"""Stage one for the pose extractor: fit the landmark encoder as a sign classifier."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.training.modules import Encoder, Member
from signlookup.training.optimiser import Optimiser, schedule, training_step
from signlookup.training.signs import SignBank
from signlookup.training.splicing import Stream, splice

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
