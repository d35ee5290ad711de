"""This module trains an encoder to match two performances frame by frame, as search does."""

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from signlookup.models.dtw import STALL_COST
from signlookup.training.extractor_fit import SCALE, embed_signs, encode_stream
from signlookup.training.modules import Member
from signlookup.training.optimiser import Trainer, muon_trainer
from signlookup.training.splicing import SignBank, splice

SAME_FORM = 0.3
"""Clips of one word that an earlier encoder finds less alike than this are different signs."""

_COMPARED = 32
"""A sign is compared with at most so many of its gloss, so that the cost stays linear."""

_PAIRS, _RATE, _DECAY = 128, 6e-3, 0.7


def same_form(member: Member, bank: SignBank) -> list[np.ndarray]:
    """List, for each sign, others of its gloss in which a trained member sees the same form."""
    mates = [np.zeros(0, np.int32)] * len(bank)
    order = np.argsort(bank.label, kind="stable").astype(np.int32)
    for of_gloss in np.split(order, np.flatnonzero(np.diff(bank.label[order])) + 1):
        groups = -(-len(of_gloss) // _COMPARED)
        for group in (of_gloss[first::groups] for first in range(groups)):
            vectors = F.normalize(embed_signs(member, bank, group).flatten(1), dim=-1).cpu().numpy()
            for sign, cosines in zip(group, vectors @ vectors.T, strict=True):
                mates[sign] = group[(cosines > SAME_FORM) & (group != sign)]
    return mates


def pair_trainer(
    member: Member, bank: SignBank, mates: list[np.ndarray], *, steps: int, seed: int
) -> Trainer:
    """Make a trainer that matches each sign with one of its `mates`, or else with itself."""

    def loss(rng: np.random.Generator) -> Tensor:
        first = rng.choice(len(bank), min(_PAIRS, len(bank)), replace=False)
        second = [rng.choice(mates[sign]) if len(mates[sign]) else sign for sign in first]
        return _loss(member, bank, np.concatenate([first, second]), rng)

    return muon_trainer(member, loss, steps=steps, rate=_RATE, decay=_DECAY, seed=seed)


def _loss(member: Member, bank: SignBank, signs: np.ndarray, rng: np.random.Generator) -> Tensor:
    """Compute a contrastive loss on DTW scores. The two halves of `signs` pair up in order."""
    order = rng.permutation(len(signs))
    stream = splice(bank, signs[order], rng, isolated=0.25)
    start, end = stream.start[order.argsort()], stream.end[order.argsort()]
    features = encode_stream(member, stream)

    def frames(count: int) -> Tensor:
        rows = np.linspace(start, end - 1, count).round().astype(int).clip(0, len(features) - 1)
        return features.index_select(0, torch.from_numpy(rows).flatten().to(features.device))

    products = (frames(6) @ frames(7).T).view(6, len(signs), 7, len(signs)).unbind(0)
    total = products[0]
    for row in products[1:]:
        behind = F.pad(total, (0, 0, 2, 0), value=-9)
        total = row + (total - STALL_COST).maximum(behind[:, 1:-1]).maximum(behind[:, :-2])
    partner = torch.arange(len(signs), device=total.device).roll(len(signs) // 2)
    labels = torch.from_numpy(bank.label[signs]).to(partner)
    neither = (labels[:, None] == labels) & ~F.one_hot(partner).bool()
    logits = (SCALE * total.amax(1) / len(products)).masked_fill(neither, -99)
    return (F.cross_entropy(logits, partner) + F.cross_entropy(logits.T, partner)) / 2
