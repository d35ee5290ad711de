"""This module trains a new landmark encoder: half its members classify, half match pairs."""

from functools import partial

import numpy as np
import torch

from signlookup.core.progress import OnProgress
from signlookup.models.encoder import EncoderConfig, member_outputs
from signlookup.models.layers import Network
from signlookup.training.encoder_pairs import pair_trainer, same_form
from signlookup.training.extractor_fit import encoder_trainer
from signlookup.training.modules import Encoder, Member
from signlookup.training.optimiser import Trainer
from signlookup.training.splicing import SignBank, splice
from signlookup.training.stages import Checkpoint, run_steps

_PASSES, _FEWEST_STEPS = 13, 60
"""Each member sees each sign this often. Longer training does worse on other sign languages."""

_BATCH, _RATE = 256, 6e-3
_SHRINK = 2.0
"""Whitening adds this many mean variances to each, so that faint directions stay faint."""


def train_encoder(
    bank: SignBank,
    config: EncoderConfig,
    checkpoint: Checkpoint,
    *,
    steps: int | None = None,
    seed: int = 0,
    device: torch.device | None = None,
    progress: OnProgress,
) -> Encoder:
    """Train each member in turn for `steps` steps, and then whiten their joined outputs."""
    steps = steps or max(_PASSES * len(bank) // _BATCH, _FEWEST_STEPS)
    with torch.random.fork_rng([]):
        torch.manual_seed(seed)
        encoder = Encoder(config).to(device).eval()
    members = [Member(layers).eval() for layers in encoder.members]

    def trainer(number: int) -> Trainer:
        member, own_seed = members[number], seed * len(members) + number
        if number % 2:
            mates = same_form(members[number - 1], bank)
            return pair_trainer(member, bank, mates, steps=steps, seed=own_seed)
        return encoder_trainer(member, bank, steps=steps, batch=_BATCH, rate=_RATE, seed=own_seed)

    for number, member in enumerate(members):
        name = f"network {number + 1} of {len(members)}"
        run_steps(name, member, partial(trainer, number), checkpoint=checkpoint, progress=progress)
    _whiten(encoder, bank)
    return encoder


@torch.no_grad()
def _whiten(encoder: Encoder, bank: SignBank) -> None:
    """Set the projection to the members' main directions, the commonest scaled down."""
    rng = np.random.default_rng(0)
    streams = (
        splice(bank, rng.integers(len(bank), size=200), rng, strength=0.5) for _ in range(12)
    )
    network, device, signing = Network.of_module(encoder), encoder.out.weight.device, []
    for stream in streams:
        hands, use = stream.hands[None].to(device), stream.use[None].to(device)
        signing.append(member_outputs(network, encoder.config, hands, use)[use.any(-1)])
    frames = torch.cat(signing)
    variances, directions = torch.linalg.eigh(frames.T.cov())
    variances, directions = variances[-encoder.config.dim :], directions[:, -encoder.config.dim :]
    weight = (directions / (variances / variances.mean() + _SHRINK).sqrt()).T
    encoder.out.weight.copy_(weight)
    encoder.out.bias.copy_(-weight @ frames.mean(0))
