"""This module runs an I3D network on the overlapping windows of a stream of pictures.

A stream is an iterator of tensors (batch, channels, time, rows, columns) that follow one another
in time.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from math import prod

import torch
from torch import Tensor

from signlookup.models.i3d import I3DNetwork, Stage, concatenate
from signlookup.models.i3d_cpu import CpuInception

CUDA_WINDOWS = 16
"""A GPU takes this many exact windows at once."""


def shared_windows(
    network: I3DNetwork, stream: Iterable[Tensor], length: int, hop: int
) -> Iterator[Tensor]:
    """Yield (batch, windows, dim) features for windows of `length` pictures every `hop`.

    The stages run once along the stream, and overlapping windows share their output.
    """
    stages = network.stages()
    step = prod(stage.stride for stage in stages)
    for windows in _windows(_run_stages(stages, stream), length // step, hop // step):
        yield network.tail(_as_batch(windows)).unflatten(0, windows.shape[:2])


def exact_windows(
    network: I3DNetwork, stream: Iterable[Tensor], length: int, hop: int
) -> Iterator[Tensor]:
    """Yield what `shared_windows` does, but from each window by itself, as in the paper."""
    if isinstance(network, CpuInception):
        each = (window for group in _windows(stream, length, hop) for window in group.unbind(1))
        yield from (features[:, None] for features in network.overlapping(each, hop))
        return
    for windows in _windows(stream, length, hop):
        for group in windows.split(CUDA_WINDOWS if windows.is_cuda else 1, dim=1):
            yield network(_as_batch(group)).unflatten(0, group.shape[:2])


def _run_stages(stages: list[Stage], stream: Iterable[Tensor]) -> Iterator[Tensor]:
    """Run the stages along a stream, computing each step once however it is cut into pieces.

    At the stream's ends each stage repeats its end step, as if the picture stood still there. Zero
    padding would dim a short query, which is all ends, against the middle of a long video.
    """
    carried: list[Tensor | None] = [None] * len(stages)
    for x, following in pairwise(chain(stream, [None])):
        assert x is not None
        for number, stage in enumerate(stages):
            padding, before = stage.kernel - stage.stride, carried[number]
            parts = [*([x[:, :, :1]] * (padding // 2) if before is None else [before]), x]
            if following is None:
                parts += [x[:, :, -1:]] * (padding - padding // 2)
            x = concatenate(parts)
            outputs = max((x.shape[2] - stage.kernel) // stage.stride + 1, 0)
            carried[number] = x[:, :, outputs * stage.stride :].clone()
            if not outputs:
                break
            x = stage.run(x)
        else:
            yield x


def _windows(stream: Iterable[Tensor], length: int, hop: int) -> Iterator[Tensor]:
    """Yield views (batch, windows, channels, length, rows, columns). `hop` is at most `length`."""
    carried = None
    for piece in stream:
        carried = piece if carried is None else concatenate([carried, piece])
        if carried.shape[2] >= length:
            windows = carried.unfold(2, length, hop).permute(0, 2, 1, 5, 3, 4)
            yield windows
            carried = carried[:, :, windows.shape[1] * hop :]


def _as_batch(windows: Tensor) -> Tensor:
    return windows.flatten(0, 1).contiguous(memory_format=torch.channels_last_3d)
