"""The landmark encoder and the Transformer as torch modules: their layers, and how they start.

What the layers do is in `features.encoder` and `spotting.transformer`.
"""

from collections.abc import Sequence
from dataclasses import asdict
from typing import Self

import torch
from torch import Tensor, nn

from signlookup.core.extractor import Example, ExtractorSpec
from signlookup.features import pose
from signlookup.models import encoder, transformer
from signlookup.models.encoder import MEASURES, EncoderConfig, measure
from signlookup.models.layers import Network
from signlookup.models.torch_files import to_part
from signlookup.models.transformer import BACKGROUND, HEAD_LAYERS, SpotterConfig, channels
from signlookup.spotting.rank import Ranker, TransformerScorer, transformer_ranker
from signlookup.weight_files import ModelPart


class Member(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        hand, width = config.hand_width, config.width
        self.frame = nn.Linear(MEASURES, hand)
        self.step = nn.Linear(encoder.STRIDE * hand, hand)
        self.hand_blocks = nn.ModuleList([_block(hand, 5), _block(hand, 3)])
        self.hand_norm = nn.LayerNorm(hand)
        self.lead = nn.Linear(hand, 1)
        self.join = nn.Linear(2 * hand, width)
        self.blocks = nn.ModuleList([_block(width, 3), _block(width, 3)])
        self.norm = nn.LayerNorm(width)
        self.out = nn.Linear(width, config.dim)

    def forward(self, hands: Tensor, use: Tensor) -> Tensor:
        return encoder.member(Network.of_module(self), measure(hands, use), use)


class Encoder(nn.Module):
    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        self.members = nn.ModuleList(Member(config) for _ in range(config.members))
        self.out = nn.Linear(config.members * config.dim, config.dim)

    @classmethod
    def copy_of(cls, extractor: pose.PoseExtractor) -> Self:
        module = cls(extractor.config)
        _take(module, extractor.network)
        return module

    def forward(self, hands: Tensor, use: Tensor) -> Tensor:
        return encoder.encode(Network.of_module(self), self.config, hands, use)

    def part(self) -> ModelPart:
        return to_part(self, asdict(self.config))

    def extractor(self) -> pose.PoseExtractor:
        """As it would be if it were saved now."""
        return pose.from_encoder(self.part(), str(self.out.weight.device))


class Spotter(nn.Module):
    """`calibration` is the slope and offset that turn its logits into those of probabilities."""

    calibration: Tensor
    background: Tensor

    def __init__(self, config: SpotterConfig) -> None:
        super().__init__()
        self.config = config
        width = config.width
        self.query_in = nn.Linear(config.dim, width)
        self.target_in = nn.Linear(config.dim, width)
        self.encoder = nn.ModuleList(_layer(width, "own") for _ in range(config.layers))
        self.memory_norm = nn.LayerNorm(width)
        self.decoder = nn.ModuleList(_layer(width, "own", "mutual") for _ in range(config.layers))
        self.head = _Head(width, config.head_width)
        if config.similarities:
            self.evidence_in = nn.Linear(channels(len(config.groups)), width)
            self.register_buffer("background", torch.zeros(BACKGROUND, config.dim))
            self.nearby = _along_time(width, 9)
        for parameter in self.parameters():
            if parameter.ndim == 2:
                nn.init.xavier_uniform_(parameter)
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))

    @classmethod
    def copy_of(cls, scorer: TransformerScorer) -> Self:
        module = cls(scorer.config)
        _take(module, scorer.network)
        return module

    def forward(self, queries: Sequence[Example], windows: Tensor) -> Tensor:
        return transformer.logits(Network.of_module(self), self.config, queries, windows)

    @torch.no_grad()
    def temper(self, share: float) -> None:
        """Keep this share of what it has learned to add to DTW."""
        for parameter in self.head.rest[-1].parameters():
            parameter.mul_(share)

    def part(self, features: ExtractorSpec | None) -> ModelPart:
        """`features` is what it was trained on, and it is refused for any others."""
        made_for = features and {**asdict(features), "settings": dict(features.settings)}
        return to_part(self, {"network": asdict(self.config), "features": made_for})

    def ranker(self) -> Ranker:
        """As it would be if it were saved now."""
        scorer = TransformerScorer.of(self.part(None), str(self.calibration.device))
        return transformer_ranker(scorer)


class _Head(nn.Module):
    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        if head_width != width:
            self.widen = nn.Linear(width, head_width)
        self.first = nn.Linear(head_width, head_width)
        widths = [head_width, *(max(head_width >> n, 16) for n in range(1, HEAD_LAYERS)), 2]
        self.rest = nn.ModuleList(map(nn.Linear, widths[:-1], widths[1:]))


def _along_time(width: int, kernel: int) -> nn.Module:
    return nn.Conv2d(width, width, (1, kernel), groups=width)


def _block(width: int, kernel: int) -> nn.Module:
    along_time = _along_time(width, kernel)
    widen, narrow = nn.Linear(width, 2 * width), nn.Linear(2 * width, width)
    nn.init.zeros_(narrow.weight)
    return _named(along_time=along_time, norm=nn.LayerNorm(width), widen=widen, narrow=narrow)


def _layer(width: int, *attentions: str) -> nn.Module:
    layers = {
        name: _named(
            norm=nn.LayerNorm(width),
            query=nn.Linear(width, width),
            key_value=nn.Linear(width, 2 * width),
            out=nn.Linear(width, width),
        )
        for name in attentions
    }
    # Model files have these under the numbers 0, 1 and 3.
    feed = nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
    return _named(**layers, feed=nn.ModuleList(feed))


def _named(**layers: nn.Module) -> nn.Module:
    return nn.ModuleDict(layers)


def _take(module: nn.Module, network: Network) -> None:
    """The network's tensors, copied, and its device."""
    tensors = {name: torch.as_tensor(network.tensor(name)).clone() for name in module.state_dict()}
    module.load_state_dict(tensors, assign=True)
    module.eval()
