"""What both I3D networks share: stages that can run along time, and a tail for each window."""

from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from itertools import pairwise

import torch
from torch import Tensor, nn
from torch.nn.utils.fusion import fuse_conv_bn_eval


@dataclass(frozen=True)
class Stage:
    """Layers from (batch, channels, time, rows, columns) to the same, `stride` times shorter.

    An output depends on no input more than `reach` steps beyond its own. `reach` is a multiple of
    `stride`.
    """

    run: Callable[[Tensor], Tensor]
    stride: int = 1
    reach: int = 0


class Network(nn.Module):
    dim: int

    def stages(self) -> list[Stage]:
        raise NotImplementedError

    def tail(self, steps: Tensor) -> Tensor:
        """(windows, dim), from each window's stretch of the last stage's output."""
        raise NotImplementedError

    def forward(self, windows: Tensor) -> Tensor:
        """(windows, 3, time, rows, columns) to (windows, dim), each window by itself."""
        for stage in self.stages():
            windows = stage.run(windows)
        return self.tail(windows)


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
