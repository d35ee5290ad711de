"""The Sign-Lookup Transformer: for each frame of a target window, is the query signed here?"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.features.protocol import Example
from signlookup.spotting.evidence import (
    BACKGROUND,
    BEST_PATH,
    SCALES,
    TOKENS,
    channels,
    compare,
    query_tokens,
)
from signlookup.spotting.windows import WINDOW


@dataclass(frozen=True)
class SpotterConfig:
    """`groups` are the widths of the parts of a feature, which are compared one by one.

    With `similarities` the decoder is told how like each query frame each target frame is, and the
    encoder sees the query's frames as well as its scales. Without, it is the paper's model.
    """

    groups: tuple[int, ...]
    width: int = 48
    heads: int = 2
    layers: int = 2
    head_width: int = 48
    similarities: bool = True
    threshold: float = 0.25

    @property
    def dim(self) -> int:
        return sum(self.groups)


def paper_config(dim: int) -> SpotterConfig:
    return SpotterConfig((dim,), 512, 4, 8, 2048, similarities=False, threshold=0.5)


def sinusoids(count: int, width: int) -> Tensor:
    angles = torch.arange(count)[:, None] * torch.exp(
        torch.arange(0, width, 2) * (-math.log(10_000) / width)
    )
    return torch.stack([angles.sin(), angles.cos()], -1).flatten(1)


class _Attention(nn.Module):
    def __init__(self, width: int, heads: int) -> None:
        super().__init__()
        self.heads = heads
        self.norm = nn.LayerNorm(width)
        self.query = nn.Linear(width, width)
        self.key_value = nn.Linear(width, 2 * width)
        self.out = nn.Linear(width, width)

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        normed = self.norm(x)
        key, value = self.key_value(normed if memory is None else memory).chunk(2, -1)
        q, k, v = (
            t.unflatten(-1, (self.heads, -1)).transpose(1, 2)
            for t in (self.query(normed), key, value)
        )
        return x + self.out(F.scaled_dot_product_attention(q, k, v).transpose(1, 2).flatten(2))


class _Layer(nn.Module):
    """Self-attention, mutual attention if it is a decoder's, and a feed-forward step."""

    def __init__(self, width: int, heads: int, *, mutual: bool) -> None:
        super().__init__()
        self.own = _Attention(width, heads)
        self.mutual = _Attention(width, heads) if mutual else None
        self.feed = nn.Sequential(
            nn.LayerNorm(width), nn.Linear(width, 2 * width), nn.ReLU(), nn.Linear(2 * width, width)
        )

    def forward(self, x: Tensor, memory: Tensor | None = None) -> Tensor:
        x = self.own(x)
        if self.mutual is not None:
            x = self.mutual(x, memory)
        return x + self.feed(x)


class _Head(nn.Module):
    """Five linear layers, the first of them residual."""

    def __init__(self, width: int, head_width: int) -> None:
        super().__init__()
        self.norm = nn.LayerNorm(width)
        self.widen = nn.Linear(width, head_width) if head_width != width else nn.Identity()
        self.first = nn.Linear(head_width, head_width)
        widths = [head_width, *(max(head_width >> halvings, 16) for halvings in (1, 2, 3)), 2]
        self.rest = nn.ModuleList(map(nn.Linear, widths[:-1], widths[1:]))

    def forward(self, x: Tensor) -> Tensor:
        x = self.widen(self.norm(x))
        x = x + self.first(x)
        for layer in self.rest:
            x = layer(F.leaky_relu(x, 0.2))
        return x[..., 1] - x[..., 0]


class Spotter(nn.Module):
    """`calibration` is the slope and offset that turn its logits into those of probabilities."""

    calibration: Tensor
    background: Tensor
    positions: Tensor

    def __init__(self, config: SpotterConfig) -> None:
        super().__init__()
        self.config = config
        width, heads = config.width, config.heads
        self.query_in = nn.Linear(config.dim, width)
        self.target_in = nn.Linear(config.dim, width)
        self.encoder = nn.ModuleList(
            _Layer(width, heads, mutual=False) for _ in range(config.layers)
        )
        self.memory_norm = nn.LayerNorm(width)
        self.decoder = nn.ModuleList(
            _Layer(width, heads, mutual=True) for _ in range(config.layers)
        )
        self.head = _Head(width, config.head_width)
        if config.similarities:
            self.evidence_in = nn.Linear(channels(len(config.groups)), width)
            self.register_buffer("background", torch.zeros(BACKGROUND, config.dim))
            self.nearby = nn.Conv2d(width, width, (1, 9), padding="same", groups=width)
        for parameter in self.parameters():
            if parameter.ndim == 2:
                nn.init.xavier_uniform_(parameter)
        self.register_buffer("calibration", torch.tensor([1.0, 0.0]))
        self.register_buffer("positions", sinusoids(WINDOW, width), persistent=False)

    @torch.no_grad()
    def temper(self, share: float) -> None:
        """Keep this share of what it has learned to add to DTW."""
        for parameter in self.head.rest[-1].parameters():
            parameter.mul_(share)

    def encode(self, tokens: Tensor) -> Tensor:
        """(B, tokens, width) from (B, TOKENS, dim) queries."""
        if self.config.similarities:
            # Dropout, lest it learn the training vocabulary by heart.
            x = self.query_in(F.dropout(tokens, 0.7, self.training)) + self.positions[:TOKENS]
        else:
            x = self.query_in(tokens[:, :SCALES]) * self.config.dim**0.5
        for layer in self.encoder:
            x = layer(x)
        return self.memory_norm(x)

    def decode(self, memory: Tensor, windows: Tensor, evidence: Tensor | None) -> Tensor:
        """(N, 64) logits from each window's encoded query, features and evidence."""
        x = self.target_in(windows)
        if evidence is None:
            # Features have unit length, which the positions would drown.
            x = x * self.config.dim**0.5 + self.positions
        else:
            told = self.evidence_in(evidence)
            nearby = self.nearby(told[:, None].permute(0, 3, 1, 2)).permute(0, 2, 3, 1)[:, 0]
            x = x + told + F.relu(nearby) + self.positions / 2
        for layer in self.decoder:
            x = layer(x, memory)
        # It starts out as DTW, and has only to learn where that goes wrong.
        return self.head(x) if evidence is None else self.head(x) + evidence[..., BEST_PATH]

    def forward(self, queries: Sequence[Example], windows: Tensor) -> Tensor:
        """(Q, N, 64) logits for Q queries, each with its own (N, 64, dim) windows."""
        tokens = torch.from_numpy(np.stack([query_tokens(query) for query in queries])).to(windows)
        memory = self.encode(tokens.flatten(0, 1)).unflatten(0, tokens.shape[:2])
        flat, count = windows.flatten(0, 1), windows.shape[1]
        if self.config.similarities:
            pairs = zip(queries, windows, strict=True)
            evidence, views = zip(
                *(compare(q, x, self.config.groups, self.background) for q, x in pairs), strict=True
            )
            chosen = torch.cat([m[view] for m, view in zip(memory, views, strict=True)])
            logits = self.decode(chosen, flat, torch.cat(evidence))
        else:
            each_view = [m.repeat_interleave(count, 0) for m in memory.unbind(1)]
            logits = torch.stack([self.decode(m, flat, None) for m in each_view]).amax(0)
        return logits.unflatten(0, windows.shape[:2])
