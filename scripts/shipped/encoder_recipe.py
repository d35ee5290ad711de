"""This module trains a new landmark encoder: half its members classify, half match pairs."""

from collections.abc import Callable
from functools import partial

import numpy as np
import torch

from scripts.shipped.encoder_pairs import pair_trainer, same_form
from signlookup.models.encoder import EncoderConfig, member_outputs
from signlookup.models.layers import Network
from signlookup.training.extractor_fit import embed_signs, encoder_trainer
from signlookup.training.modules import Encoder, Member
from signlookup.training.splicing import SignBank, splice

STEPS = 450
_BATCH, _RATE = 256, 6e-3
_SHRINK = 2.0
"""Whitening adds this many mean variances to each, so that faint directions stay faint."""


def train_encoder(
    bank: SignBank,
    config: EncoderConfig,
    *,
    steps: int = STEPS,
    progress: Callable[[str, int, float], None],
) -> Encoder:
    """Train each member in turn, and then whiten their joined outputs.

    `progress` is called with the member's name, the step and its loss.
    """
    with torch.random.fork_rng([]):
        torch.manual_seed(0)
        encoder = Encoder(config).eval()
    members = [Member(layers) for layers in encoder.members]
    for number, member in enumerate(members):
        if number % 2 == 0:
            trainer = encoder_trainer(
                member, bank, steps=steps, batch=_BATCH, rate=_RATE, seed=number
            )
        else:
            mates = same_form(bank, embed_signs(members[number - 1], bank))
            trainer = pair_trainer(member, bank, mates, steps=steps, seed=number)
        for step, loss in trainer.run():
            progress(f"member {number + 1}", step, loss)
    _whiten(encoder, bank)
    return encoder


@torch.no_grad()
def _whiten(encoder: Encoder, bank: SignBank) -> None:
    """Set the projection to the members' main directions, the commonest scaled down."""
    rng = np.random.default_rng(0)
    streams = (
        splice(bank, rng.integers(len(bank), size=200), rng, strength=0.5) for _ in range(12)
    )
    members = partial(member_outputs, Network.of_module(encoder), encoder.config)
    frames = torch.cat([members(s.hands[None], s.use[None])[0, s.use.any(-1)] for s in streams])
    variances, directions = torch.linalg.eigh(frames.T.cov())
    variances, directions = variances[-encoder.config.dim :], directions[:, -encoder.config.dim :]
    weight = (directions / (variances / variances.mean() + _SHRINK).sqrt()).T
    encoder.out.weight.copy_(weight)
    encoder.out.bias.copy_(-weight @ frames.mean(0))
