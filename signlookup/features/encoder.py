"""The landmark encoder: a few small temporal networks that treat the two hands alike."""

from dataclasses import dataclass
from typing import cast

import torch
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.features.geometry import MEASURES, measure

STRIDE = 2
CONTEXT = 16
"""No frame further away than this changes a frame's output."""


@dataclass(frozen=True)
class EncoderConfig:
    members: int = 4
    hand_width: int = 128
    width: int = 192
    dim: int = 128


class _Block(nn.Module):
    def __init__(self, width: int, kernel: int) -> None:
        super().__init__()
        self.along_time = nn.Conv2d(width, width, (1, kernel), padding="same", groups=width)
        self.norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, 2 * width)
        self.narrow = nn.Linear(2 * width, width)
        nn.init.zeros_(self.narrow.weight)

    def forward(self, x: Tensor, mask: Tensor) -> Tensor:
        """(B, T, width). Masked steps act as the ends of a clip do."""
        # As a channels-last picture, which is several times as fast on a CPU as Conv1d.
        mixed = self.along_time((x * mask)[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
        return x + self.narrow(F.relu(self.widen(self.norm(x + mixed))))


class Member(nn.Module):
    """Each hand passes through the same layers before the two are pooled.

    A sign and its mirror image therefore get the same output, with nothing spent on learning so.
    """

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        hand, width = config.hand_width, config.width
        self.frame = nn.Linear(MEASURES, hand)
        self.step = nn.Linear(STRIDE * hand, hand)
        self.hand_blocks = nn.ModuleList([_Block(hand, 5), _Block(hand, 3)])
        self.hand_norm = nn.LayerNorm(hand)
        self.lead = nn.Linear(hand, 1)
        self.join = nn.Linear(2 * hand, width)
        self.blocks = nn.ModuleList([_Block(width, 3), _Block(width, 3)])
        self.norm = nn.LayerNorm(width)
        self.dropout = nn.Dropout(0.2)
        self.out = nn.Linear(width, config.dim)

    def forward(self, hands: Tensor, use: Tensor) -> Tensor:
        return self.of_measures(measure(hands, use), use)

    def of_measures(self, measures: Tensor, use: Tensor) -> Tensor:
        batch, frames = use.shape[:2]
        extra = -frames % STRIDE
        x = F.pad(measures, (0, 0, 0, 0, 0, extra)).transpose(1, 2)
        mask = F.max_pool1d(F.pad(use.amax(-1), (0, extra)), STRIDE)[..., None].gt(0).to(x)
        x = self.step(F.relu(self.frame(x)).reshape(2 * batch, mask.shape[1], -1))
        for block in self.hand_blocks:
            x = block(x, mask.repeat_interleave(2, 0))
        x = self.hand_norm(x).unflatten(0, (batch, 2))
        lead = self.lead(x).softmax(1)
        x = self.join(torch.cat([(x * lead).sum(1), (x * (1 - lead)).sum(1)], -1))
        for block in self.blocks:
            x = block(x, mask)
        x = (self.out(self.dropout(self.norm(x))) * mask).transpose(1, 2)
        x = F.interpolate(x, scale_factor=STRIDE, mode="linear").transpose(1, 2)
        return F.normalize(x[:, :frames], dim=-1)


class Encoder(nn.Module):
    """Members trained apart, and a projection of their outputs that evens out the directions.

    With five clips of a word, one network soon learns its vocabulary by heart and then does worse
    on other languages. Several that are stopped early do better than one that is larger.
    """

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.members = nn.ModuleList(Member(config) for _ in range(config.members))
        self.out = nn.Linear(config.members * config.dim, config.dim)

    def side_by_side(self, hands: Tensor, use: Tensor) -> Tensor:
        measures = measure(hands, use)
        members = cast(list[Member], self.members)
        return torch.cat([member.of_measures(measures, use) for member in members], -1)

    def forward(self, hands: Tensor, use: Tensor) -> Tensor:
        """(B, T, dim) unit vectors from (B, T, 2, 21, 3) hands and their (B, T, 2) use."""
        return F.normalize(self.out(self.side_by_side(hands, use)), dim=-1)
