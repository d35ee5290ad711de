"""This module makes the landmark encoder and the Transformer trainable, as torch modules.

Their layers and forward passes are in `models.encoder` and `models.transformer`.
"""

from collections.abc import Sequence
from dataclasses import asdict, replace
from typing import Self, TypeVar

import numpy as np
import torch
from torch import Tensor, nn

from signlookup.core.extractor import Example, ExtractorSpec
from signlookup.features import pose
from signlookup.models.encoder import EncoderConfig, encode, encoder_layers, measure, run_member
from signlookup.models.layers import Layer, LayerNorm, LayerTable, Linear, Network, TimeConv
from signlookup.models.similarity_features import Pairs
from signlookup.models.torch_files import to_part
from signlookup.models.transformer import HEAD_LAYERS, SpotterConfig, logits, spotter_layers
from signlookup.spotting.rank import Ranker, TransformerScorer, transformer_ranker
from signlookup.weight_files import ModelPart

_Module = TypeVar("_Module", bound=nn.Module)
_INITIALISERS = {"zeros": nn.init.zeros_, "xavier": nn.init.xavier_uniform_}


def _add_layers(root: nn.Module, table: LayerTable) -> None:
    """Give a module the layers and buffers that a table declares."""
    overrides: list[tuple[str, Tensor]] = []

    def build(layer: Layer) -> nn.Module:
        if isinstance(layer, Linear):
            linear = nn.Linear(layer.inputs, layer.outputs)
            if layer.init:
                overrides.append((layer.init, linear.weight))
            return linear
        if isinstance(layer, LayerNorm):
            return nn.LayerNorm(layer.width)
        if isinstance(layer, TimeConv):
            return nn.Conv2d(layer.width, layer.width, (1, layer.kernel), groups=layer.width)
        if isinstance(layer, list):
            return nn.ModuleList(map(build, layer))
        return fill(nn.Module(), layer)

    def fill(module: nn.Module, layers: LayerTable) -> nn.Module:
        for name, layer in layers.items():
            if isinstance(layer, np.ndarray):
                module.register_buffer(name, torch.tensor(layer))
            else:
                module.add_module(name, build(layer))
        return module

    fill(root, table)
    # These draw their random numbers last. In another order, a seed would give another network.
    for init, weight in overrides:
        _INITIALISERS[init](weight)


def _load_copy(module: _Module, network: Network) -> _Module:
    """Load a copy of the network's tensors into the module, which moves to their device."""
    tensors = {name: torch.as_tensor(network.tensor(name)).clone() for name in module.state_dict()}
    module.load_state_dict(tensors, assign=True)
    return module.eval()


class Member(nn.Module):
    """This runs one of `Encoder.members` by itself, so that it can be trained alone."""

    def __init__(self, layers: nn.Module) -> None:
        super().__init__()
        self.layers = layers

    def forward(self, hands: Tensor, use: Tensor) -> Tensor:
        return run_member(Network.of_module(self.layers), measure(hands, use), use)


class Encoder(nn.Module):
    """This is the landmark encoder as a torch module."""

    members: nn.ModuleList
    out: nn.Linear

    def __init__(self, config: EncoderConfig) -> None:
        super().__init__()
        self.config = config
        _add_layers(self, encoder_layers(config))

    @classmethod
    def copy_of(cls, extractor: pose.PoseExtractor) -> Self:
        """Make a trainable copy of an extractor's encoder."""
        return _load_copy(cls(extractor.config), extractor.network)

    def forward(self, hands: Tensor, use: Tensor) -> Tensor:
        return encode(Network.of_module(self), self.config, hands, use)

    def part(self) -> ModelPart:
        """Convert the encoder to a part of a model file."""
        return to_part(self, asdict(self.config))

    def extractor(self) -> pose.PoseExtractor:
        """Make the extractor that a model file would give if it were saved now."""
        return pose.from_encoder(self.part(), str(self.out.weight.device))


class Spotter(nn.Module):
    """This is the Sign-Lookup Transformer as a torch module.

    In training, the share `dropout` of each attention's and feed-forward step's output is dropped.
    """

    calibration: Tensor
    background: Tensor
    dropout = 0.0

    def __init__(self, config: SpotterConfig) -> None:
        super().__init__()
        self.config = config
        _add_layers(self, spotter_layers(config))

    @classmethod
    def copy_of(cls, scorer: TransformerScorer) -> Self:
        """Make a trainable copy of a scorer's Transformer."""
        return _load_copy(cls(scorer.config), scorer.network)

    def forward(self, queries: Sequence[Example], windows: Tensor) -> Tensor:
        """Compute (Q, N, 64) logits for Q queries, each with its own (N, 64, dim) windows."""
        network = replace(Network.of_module(self), dropout_share=self.dropout)
        count = windows.shape[1]
        pairs = Pairs(queries, [slice(n * count, (n + 1) * count) for n in range(len(queries))])
        return logits(network, self.config, pairs, windows.flatten(0, 1)).view(windows.shape[:3])

    @torch.no_grad()
    def scale_correction(self, share: float) -> None:
        """Keep only this share of the correction that it has learned to add to the DTW score."""
        for parameter in self.get_submodule(f"head.rest.{HEAD_LAYERS - 1}").parameters():
            parameter.mul_(share)

    def part(self, features: ExtractorSpec | None) -> ModelPart:
        """Convert it to a part of a model file, which is refused for any but these `features`."""
        made_for = features and {**asdict(features), "settings": dict(features.settings)}
        return to_part(self, {"network": self.config.settings(), "features": made_for})

    def ranker(self) -> Ranker:
        """Make the ranker that a model file would give if it were saved now."""
        scorer = TransformerScorer.of(self.part(None), str(self.calibration.device))
        return transformer_ranker(scorer)
