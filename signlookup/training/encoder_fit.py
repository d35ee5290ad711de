"""Stage one for the pose extractor: fit the landmark encoder as a sign classifier."""

from collections.abc import Iterator

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.features.encoder import Encoder
from signlookup.training.optimiser import Optimiser, schedule
from signlookup.training.signs import SignBank
from signlookup.training.splicing import Stream, splice

PHASES = 3


def pool_phases(features: Tensor, start: np.ndarray, end: np.ndarray) -> Tensor:
    """(signs, PHASES, dim): the unit mean feature of the beginning, middle and end of each sign."""
    offsets = np.arange((end - start).max())
    phase = (offsets + 0.5) / (end - start)[:, None]
    centres = (np.arange(PHASES) + 0.5) / PHASES
    weights = np.exp(-(((phase[:, None] - centres[:, None]) / 0.2) ** 2)) * (phase < 1)[:, None]
    rows = torch.from_numpy(np.minimum(start[:, None] + offsets, len(features) - 1))
    frames = features.index_select(0, rows.flatten().to(features.device)).unflatten(0, rows.shape)
    return F.normalize(torch.from_numpy(weights).to(features) @ frames, dim=-1)


def encode_stream(encoder: Encoder, stream: Stream) -> Tensor:
    """(T, dim)."""
    device = encoder.out.weight.device
    return encoder(stream.hands[None].to(device), stream.use[None].to(device))[0]


class EncoderFit:
    """Each gloss has a prototype for each phase, so that frames keep their order within a sign."""

    def __init__(
        self,
        encoder: Encoder,
        bank: SignBank,
        *,
        steps: int,
        batch: int = 256,
        rate: float = 6e-3,
        decay: float = 0.1,
        seed: int = 0,
    ) -> None:
        self.encoder, self.bank = encoder, bank
        self.steps, self.batch, self.rate, self.seed = steps, batch, rate, seed
        self.prototypes = nn.Parameter(self._class_means() * 2)
        self.optimiser = Optimiser(encoder, [self.prototypes], decay=decay)

    @torch.no_grad()
    def _class_means(self) -> Tensor:
        """Prototypes start where the encoder puts each gloss, so a trained one loses nothing."""
        rng = np.random.default_rng(self.seed)
        weight = self.encoder.out.weight
        sums = weight.new_zeros(len(self.bank.glosses), PHASES, self.encoder.config.dim)
        for chosen in np.array_split(rng.permutation(len(self.bank)), len(self.bank) // 128 + 1):
            stream = splice(self.bank, chosen, rng, strength=0.3)
            pooled = pool_phases(encode_stream(self.encoder, stream), stream.start, stream.end)
            sums.index_add_(0, torch.from_numpy(self.bank.label[chosen]).to(weight.device), pooled)
        return F.normalize(sums, dim=-1)

    def run(self, first_step: int = 0) -> Iterator[tuple[int, float]]:
        """Train, yielding each finished step and its loss. A step depends only on its number."""
        for step in range(first_step, self.steps):
            rng = np.random.default_rng([self.seed, step])
            chosen = rng.choice(len(self.bank), self.batch, replace=self.batch > len(self.bank))
            stream = splice(self.bank, chosen, rng, isolated=0.25)
            pooled = pool_phases(encode_stream(self.encoder, stream), stream.start, stream.end)
            prototypes = F.normalize(self.prototypes, dim=-1).flatten(1)
            cosines = pooled.flatten(1) @ prototypes.T / PHASES
            labels = torch.from_numpy(self.bank.label[chosen]).to(cosines.device)
            margin = 0.1 * F.one_hot(labels, len(prototypes))
            loss = F.cross_entropy(16 * (cosines - margin), labels, label_smoothing=0.1)
            self.optimiser.step(loss, self.rate * schedule(step, self.steps))
            yield step + 1, loss.item()
