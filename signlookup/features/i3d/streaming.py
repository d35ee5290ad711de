"""Window features of a stream of pictures, in memory that does not grow with its length.

A stream is an iterator of tensors (batch, channels, time, rows, columns) that follow one another
in time.
"""

from collections.abc import Iterable, Iterator
from itertools import chain, pairwise
from math import prod

import torch
from torch import Tensor

from signlookup.features.i3d.network import Network, Stage

CUDA_WINDOWS = 16


def shared_windows(
    network: Network, stream: Iterable[Tensor], length: int, hop: int
) -> Iterator[Tensor]:
    """(batch, windows, dim) for windows of `length` pictures every `hop`, the stages run once."""
    stages = network.stages()
    step = prod(stage.stride for stage in stages)
    for windows in _windows(_along_time(stages, stream), length // step, hop // step):
        yield network.tail(_as_batch(windows)).unflatten(0, windows.shape[:2])


def exact_windows(
    network: Network, stream: Iterable[Tensor], length: int, hop: int
) -> Iterator[Tensor]:
    """As `shared_windows`, but the network sees each window by itself, as in the paper."""
    for windows in _windows(stream, length, hop):
        for group in windows.split(CUDA_WINDOWS if windows.is_cuda else 1, dim=1):
            yield network(_as_batch(group)).unflatten(0, group.shape[:2])


def _along_time(stages: list[Stage], stream: Iterable[Tensor]) -> Iterator[Tensor]:
    """The stages' output, each step computed once however the stream is cut into pieces.

    At the stream's ends each stage repeats its end step, as if the picture stood still there. Zero
    padding would dim a short query, which is all ends, against the middle of a long video.
    """
    held: list[Tensor | None] = [None] * len(stages)
    for x, following in pairwise(chain(stream, [None])):
        assert x is not None
        for number, stage in enumerate(stages):
            padding, before = stage.kernel - stage.stride, held[number]
            parts = [*([x[:, :, :1]] * (padding // 2) if before is None else [before]), x]
            if following is None:
                parts += [x[:, :, -1:]] * (padding - padding // 2)
            x = _joined(parts)
            outputs = max((x.shape[2] - stage.kernel) // stage.stride + 1, 0)
            held[number] = x[:, :, outputs * stage.stride :].clone()
            if not outputs:
                break
            x = stage.run(x)
        else:
            yield x


def _joined(parts: list[Tensor]) -> Tensor:
    # The result must be channels-last, and torch.cat cannot tell that from parts of one step.
    parts = [part.permute(0, 2, 3, 4, 1) for part in parts if part.shape[2]]
    return (torch.cat(parts, 1) if len(parts) > 1 else parts[0]).permute(0, 4, 1, 2, 3)


def _windows(stream: Iterable[Tensor], length: int, hop: int) -> Iterator[Tensor]:
    """Views (batch, windows, channels, length, rows, columns). `hop` is at most `length`."""
    held = None
    for piece in stream:
        held = piece if held is None else torch.cat([held, piece], 2)
        if held.shape[2] >= length:
            windows = held.unfold(2, length, hop).permute(0, 2, 1, 5, 3, 4)
            yield windows
            held = held[:, :, windows.shape[1] * hop :]


def _as_batch(windows: Tensor) -> Tensor:
    return windows.flatten(0, 1).contiguous(memory_format=torch.channels_last_3d)
