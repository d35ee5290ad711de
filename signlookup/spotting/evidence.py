"""What the decoder is told about each target frame: how it compares with the query.

These numbers mean the same for any vocabulary, which is what lets a Transformer trained on one
sign language work on another.
"""

import math

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from signlookup.features.protocol import SCALE_STEPS, Example
from signlookup.spotting import dtw

SCALES = len(SCALE_STEPS)
TOKENS = SCALES + dtw.QUERY_FRAMES
BEST_PATH = -1
"""The channel that holds the best warping path through each frame."""

BACKGROUND = 256

_LAGS = (-6, -3, 3, 6)


def query_tokens(example: Example) -> np.ndarray:
    """(views, TOKENS, dim): the four scales, then the frames."""
    return np.concatenate([example.scales, dtw.thin(example.frames, dtw.QUERY_FRAMES)], 1)


def channels(groups: int) -> int:
    return groups * TOKENS + len(_LAGS) + 10


def compare(
    example: Example, windows: Tensor, groups: tuple[int, ...], background: Tensor
) -> tuple[Tensor, Tensor]:
    """(N, T, channels) evidence for (N, T, dim) windows, and the view, (N,), that fits each."""
    count, frames, _ = windows.shape
    length = example.frames.shape[1]
    tokens = torch.from_numpy(query_tokens(example)).to(windows)
    of_query, of_target = (x.flatten(0, 1).split(groups, -1) for x in (tokens, windows))
    parts = torch.stack([q @ x.T for q, x in zip(of_query, of_target, strict=True)])
    parts = parts.view(len(groups), len(tokens), TOKENS, count, frames)

    # A short query's tokens repeat frames, and a path should take each only once.
    distinct = np.unique(dtw.thin(np.arange(length)[:, None], dtw.QUERY_FRAMES), return_index=True)
    whole = parts[:, :, SCALES:].sum(0).cpu().numpy()[:, distinct[1]].swapaxes(1, 2)
    score, first = dtw.align(whole)
    view, rows = score.max(-1).argmax(0), np.arange(count)
    score, first = score[view, rows], first[view, rows]
    slow = dtw.cover(*dtw.align(whole[view, rows, :, ::2])).repeat(2, -1)[:, :frames]
    paths = [
        np.full_like(score, 2 * math.log(length / dtw.QUERY_FRAMES)),
        np.full_like(score, 8 * np.square(example.frames[0].mean(0)).sum() - 6),
        (np.arange(frames) - first) / dtw.QUERY_FRAMES - 1,
        score * 4 - 1,
        slow * 8 - 4,
        dtw.cover(score, first) * 8 - 4,
    ]

    # Each group on the scale of a cosine, whatever its share of the feature.
    share = torch.stack([q.square().sum(-1).mean() for q in of_query])
    chosen = torch.from_numpy(view).to(windows.device)
    likeness = parts.permute(1, 3, 4, 0, 2)[chosen, torch.arange(count)]
    likeness = (likeness * (2 / share.clamp(min=0.01))[:, None] - 0.6).flatten(2)
    told = torch.from_numpy(np.stack(paths, -1)).to(windows)
    target, query = _commonness(windows, background), _commonness(tokens, background).mean()
    around = F.avg_pool1d(target[:, None], 9, 1, 4)[:, 0]
    common = torch.stack([target, around, query.expand_as(target)], -1)
    return torch.cat([likeness, _steadiness(windows), common, told], -1), chosen


def _commonness(frames: Tensor, background: Tensor) -> Tensor:
    """How like ordinary signing each frame is. One that resembles every query proves little."""
    return (frames @ (background.T * 8)).exp_().mean(-1).log_() * 1.5 - 3


def _steadiness(windows: Tensor) -> Tensor:
    """(N, T, 5): each frame's likeness to itself and its neighbours, which dips between signs."""
    reach = max(_LAGS)
    products = F.pad(windows @ windows.transpose(1, 2), (reach, reach))
    lags = [products.diagonal(reach + lag, 1, 2)[:, : windows.shape[1]] for lag in (0, *_LAGS)]
    return torch.stack(lags, -1) * 3 - 2
