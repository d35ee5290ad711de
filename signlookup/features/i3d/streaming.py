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
    """What the stages would return for the whole stream at once.

    Each keeps only the end of its input, so a piece's large early activations are soon freed.
    """
    held: list[Tensor | None] = [None] * len(stages)
    answered = [0] * len(stages)  # leading steps of `held` that are there only as context
    for x, following in pairwise(chain(stream, [None])):
        assert x is not None
        for number, stage in enumerate(stages):
            if (before := held[number]) is not None:
                x = torch.cat([before, x], 2)
            start, end = answered[number], x.shape[2]
            if following is not None:
                # The last steps wait for what comes after them. A ragged end would move the padding.
                end = end - end % stage.stride - stage.reach
                if end <= start:
                    held[number] = x
                    break
                answered[number] = min(stage.reach, end)
                held[number] = x[:, :, end - answered[number] :].clone()
                x = x[:, :, : end + stage.reach]
            x = stage.run(_channels_last(x))[:, :, start // stage.stride : end // stage.stride]
        else:
            yield x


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
    return _channels_last(windows.flatten(0, 1))


def _channels_last(x: Tensor) -> Tensor:
    return x.contiguous(memory_format=torch.channels_last_3d)
