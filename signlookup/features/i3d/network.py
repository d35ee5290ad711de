"""What both I3D networks share: stages that can run along time, and a tail for each window."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval


@dataclass(frozen=True)
class Stage:
    """Layers on (batch, channels, time, rows, columns) that pad the picture but not the time.

    Each output step comes from `kernel` input steps, and the next one lies `stride` further on.
    """

    run: Callable[[Tensor], Tensor]
    kernel: int
    stride: int = 1


class Network(nn.Module):
    """Called on (windows, 3, time, rows, columns), it gives (windows, dim) as it was trained to.

    `stages` and then `tail` are the same layers, arranged to run along a stream.
    """

    dim: int

    def stages(self) -> list[Stage]:
        raise NotImplementedError

    def tail(self, steps: Tensor) -> Tensor:
        """(windows, dim), from each window's stretch of the last stage's output."""
        raise NotImplementedError


def convolve(conv: Any, x: Tensor) -> Tensor:
    """A `Conv3d` without its padding in time."""
    return F.conv3d(x, conv.weight, conv.bias, conv.stride, (0, *conv.padding[1:]))


def for_inference(network: Network, device: torch.device) -> Network:
    """A channels-last copy with each batch norm folded into the convolution before it."""
    network = deepcopy(network).eval()
    for module in list(network.modules()):
        for (first, conv), (second, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv3d) and isinstance(norm, nn.BatchNorm3d):
                setattr(module, first, fuse_conv_bn_eval(conv, norm))
                setattr(module, second, nn.Identity())
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    return network.requires_grad_(False)
