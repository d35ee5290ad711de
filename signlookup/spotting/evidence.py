"""What the decoder is told about each target frame: how it compares with the query.

These numbers mean the same for any vocabulary, which is what lets a Transformer trained on one
sign language work on another.
"""

import numpy as np
import torch
from torch import Tensor

from signlookup.features.protocol import SCALE_STEPS, Example
from signlookup.spotting import dtw

SCALES = len(SCALE_STEPS)
TOKENS = SCALES + dtw.QUERY_FRAMES


def query_tokens(example: Example) -> Tensor:
    """(views, TOKENS, dim): the four scales, then the frames."""
    frames = dtw.thin(example.frames, dtw.QUERY_FRAMES)
    return torch.from_numpy(np.concatenate([example.scales, frames], 1)).float()


def channels(groups: int) -> int:
    return groups * TOKENS + 4


def compare(tokens: Tensor, windows: Tensor, groups: tuple[int, ...]) -> tuple[Tensor, Tensor]:
    """(N, T, channels) evidence, and which view of the query, (N,), fits each window better.

    `tokens` is (views, TOKENS, dim) and `windows` is (N, T, dim).
    """
    count, frames, _ = windows.shape
    pairs = zip(
        tokens.flatten(0, 1).split(groups, -1), windows.flatten(0, 1).split(groups, -1), strict=True
    )
    # (groups, views, TOKENS, N, T)
    parts = torch.stack([q @ x.T for q, x in pairs]).view(len(groups), -1, TOKENS, count, frames)
    whole = parts[:, :, SCALES:].sum(0).transpose(1, 2).cpu().numpy()
    score, first = dtw.align(whole)
    rows = np.arange(count)
    view = score.max(-1).argmax(0)
    score, first = score[view, rows], first[view, rows]
    length = (np.arange(frames) - first).astype(np.float32) / dtw.QUERY_FRAMES - 1
    paths = np.stack([dtw.cover(score, first) * 8 - 3, score * 4 - 1, length], -1)

    # Each group on the scale of a cosine, whatever its share of the feature.
    share = torch.stack([q.square().sum(-1).mean() for q in tokens.split(groups, -1)])
    chosen = torch.from_numpy(view).to(windows.device)
    likeness = parts.permute(1, 3, 4, 0, 2)[chosen, torch.arange(count)]
    likeness = (likeness * (2 / share.clamp(min=0.01))[:, None] - 0.6).flatten(2)
    active = windows.abs().amax(-1, keepdim=True).gt(0).to(windows)
    return torch.cat([likeness, torch.from_numpy(paths).to(windows), active], -1), chosen
