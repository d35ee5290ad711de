"""This module defines the I3D networks: Inception (Carreira and Zisserman, 2017) and ResNet-50."""

import re
import warnings
from collections.abc import Callable, Mapping, Sequence
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from itertools import pairwise
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_eval

# Each Inception block has these channels in, and then out of the units
# b0, b1a, b1b, b2a, b2b and b3b.
INCEPTION_BLOCKS = {
    "Mixed_3b": (192, 64, 96, 128, 16, 32, 32),
    "Mixed_3c": (256, 128, 128, 192, 32, 96, 64),
    "Mixed_4b": (480, 192, 96, 208, 16, 48, 64),
    "Mixed_4c": (512, 160, 112, 224, 24, 64, 64),
    "Mixed_4d": (512, 128, 128, 256, 24, 64, 64),
    "Mixed_4e": (512, 112, 144, 288, 32, 64, 64),
    "Mixed_4f": (528, 256, 160, 320, 32, 128, 128),
    "Mixed_5b": (832, 256, 160, 320, 32, 128, 128),
    "Mixed_5c": (832, 384, 192, 384, 48, 128, 128),
}
_LEAK = 0.2

# These ResNet blocks stand for an image network's layer1 to layer4. Block 2 is a pool in time.
_RESNET_BLOCKS = {"1": 1, "2": 3, "3": 4, "4": 5}
_RESNET_PARTS = {
    "downsample.0": "branch1_conv",
    "downsample.1": "branch1_norm",
    **{f"conv{number}": f"branch2.conv_{letter}" for number, letter in enumerate("abc", 1)},
    **{f"bn{number}": f"branch2.norm_{letter}" for number, letter in enumerate("abc", 1)},
}


@dataclass(frozen=True)
class Stage:
    """A stage is a few layers on (batch, channels, time, rows, columns) that do not pad time.

    Each output step comes from `kernel` input steps, and the next one lies `stride` further on.
    """

    run: Callable[[Tensor], Tensor]
    kernel: int
    stride: int = 1


class I3DNetwork(nn.Module):
    """An I3D network maps (windows, 3, time, rows, columns) to (windows, dim) features.

    Calling it runs it as it was trained. `stages` and then `tail` are the same layers, arranged to
    run along a stream.
    """

    dim: int

    def prepare(self, pictures: Tensor) -> Tensor:
        """Convert normalised pictures to the form that the first layer reads."""
        return pictures

    def stages(self) -> list[Stage]:
        """List the layers whose outputs overlapping windows can share."""
        raise NotImplementedError

    def tail(self, steps: Tensor) -> Tensor:
        """Compute (windows, dim) from each window's stretch of the last stage's output."""
        raise NotImplementedError


def _convolve(conv: Any, x: Tensor) -> Tensor:
    """Apply a `Conv3d` without its padding in time."""
    return F.conv3d(x, conv.weight, conv.bias, conv.stride, (0, *conv.padding[1:]))


def for_inference(network: I3DNetwork, device: torch.device) -> I3DNetwork:
    """Make a channels-last copy with each batch norm folded into the convolution before it."""
    network = deepcopy(network).eval()
    for module in list(network.modules()):
        for (first, conv), (second, norm) in pairwise(list(module.named_children())):
            if isinstance(conv, nn.Conv3d) and isinstance(norm, nn.BatchNorm3d):
                setattr(module, first, fuse_conv_bn_eval(conv, norm))
                setattr(module, second, nn.Identity())
    network.to(device, memory_format=torch.channels_last_3d)  # type: ignore[call-overload]
    return network.requires_grad_(False)


def concatenate(parts: list[Tensor]) -> Tensor:
    """Join tensors of (batch, channels, time, rows, columns) along time."""
    # The result must be channels-last, and torch.cat cannot tell that from parts of one step.
    parts = [part.permute(0, 2, 3, 4, 1) for part in parts if part.shape[2]]
    return (torch.cat(parts, 1) if len(parts) > 1 else parts[0]).permute(0, 4, 1, 2, 3)


def same_padding(length: int, kernel: int, stride: int) -> tuple[int, int]:
    """Count the zeros that TensorFlow's "same" puts before and after, the odd one at the end."""
    total = max(kernel - (length % stride or stride), 0)
    return total // 2, total - total // 2


def _pad(x: Tensor, kernel: Sequence[int], stride: Sequence[int], in_time: bool) -> Tensor:
    sides: list[int] = []
    for length, size, step in zip(x.shape[2:], kernel, stride, strict=True):
        sides[:0] = same_padding(length, size, step)
    return F.pad(x, sides if in_time else sides[:4])


def _pool(x: Tensor, kernel: Sequence[int], stride: Sequence[int], padded: bool = True) -> Tensor:
    """Max-pool the output of a ReLU."""
    # One axis at a time: max_pool3d also finds each maximum's place, and is slower on a CPU.
    dtype = x.dtype
    if x.is_floating_point() and not x.requires_grad:
        # Floats that are not negative sort as their bits do, and integers are compared faster.
        x = x.view({2: torch.int16, 4: torch.int32, 8: torch.int64}[x.element_size()])
    x = _pad(x, kernel, stride, padded)
    for axis, size, step in zip((2, 3, 4), kernel, stride, strict=True):
        x, *others = x.unfold(axis, size, step).unbind(-1)
        for other in others:
            x = torch.maximum(x, other)
    return x if x.dtype == dtype else x.view(dtype)


_halve = partial(_pool, kernel=(1, 3, 3), stride=(1, 2, 2))


class _Unit(nn.Module):
    """A unit is a convolution, a batch norm and a ReLU."""

    def __init__(self, inputs: int, outputs: int, kernel: int = 1, stride: int = 1) -> None:
        super().__init__()
        padding = kernel // 2 if stride == 1 else 0
        self.conv3d = nn.Conv3d(inputs, outputs, kernel, stride, padding, bias=False)
        self.bn = nn.BatchNorm3d(outputs, eps=1e-3)

    def forward(self, x: Tensor, padded: bool = True) -> Tensor:
        """Apply the unit. Here and below, `padded` says whether time is padded too."""
        if self.conv3d.stride[0] > 1:
            x = _pad(x, self.conv3d.kernel_size, self.conv3d.stride, padded)
        x = self.conv3d(x) if padded else _convolve(self.conv3d, x)
        return F.relu(self.bn(x), inplace=True)


class _Mixed(nn.Module):
    """This is an Inception block, which concatenates four branches."""

    def __init__(self, inputs: int, *widths: int) -> None:
        super().__init__()
        b0, b1a, b1b, b2a, b2b, b3b = widths
        self.b0 = _Unit(inputs, b0)
        self.b1a, self.b1b = _Unit(inputs, b1a), _Unit(b1a, b1b, 3)
        self.b2a, self.b2b = _Unit(inputs, b2a), _Unit(b2a, b2b, 3)
        self.b3b = _Unit(inputs, b3b)

    def forward(self, x: Tensor, padded: bool = True) -> Tensor:
        branches = [
            self.b0(x if padded else x[:, :, 1:-1]),
            self.b1b(self.b1a(x), padded),
            self.b2b(self.b2a(x), padded),
            self.b3b(_pool(x, (3, 3, 3), (1, 1, 1), padded)),
        ]
        return torch.cat(branches, 1)


class _Head(nn.Module):
    """This is Watch-Read-Lookup's embedding head, from 1024 numbers to 256 of unit length."""

    def __init__(self) -> None:
        super().__init__()
        self.res = nn.Sequential(nn.Linear(1024, 1024), nn.LeakyReLU(_LEAK))
        self.adaptor = nn.Sequential(
            nn.Linear(1024, 512), nn.LeakyReLU(_LEAK), nn.Linear(512, 256), nn.LeakyReLU(_LEAK)
        )

    def forward(self, x: Tensor) -> Tensor:
        return F.normalize(self.adaptor(x + self.res(x)), dim=-1)


class Inception(I3DNetwork):
    """This is Inception-I3D, with Watch-Read-Lookup's embedding head if `mlp` is set."""

    def __init__(self, *, mlp: bool = False) -> None:
        super().__init__()
        self.Conv3d_1a_7x7 = _Unit(3, 64, 7, stride=2)
        self.Conv3d_2b_1x1 = _Unit(64, 64)
        self.Conv3d_2c_3x3 = _Unit(64, 192, 3)
        for name, widths in INCEPTION_BLOCKS.items():
            self.add_module(name, _Mixed(*widths))
        self.mlp = _Head() if mlp else nn.Identity()
        self.dim = 256 if mlp else 1024

    def forward(self, windows: Tensor) -> Tensor:
        for stage in self.stages(padded=True):
            windows = stage.run(windows)
        return self.tail(windows)

    def stages(self, padded: bool = False) -> list[Stage]:
        blocks = [
            Stage(partial(self.get_submodule(name), padded=padded), 3) for name in INCEPTION_BLOCKS
        ]
        return [
            Stage(lambda x: self.after_stem(self.Conv3d_1a_7x7(x, padded)), 7, 2),
            Stage(lambda x: _halve(self.Conv3d_2c_3x3(x, padded)), 3),
            *blocks[:2],
            Stage(lambda x: _pool(x, (3, 3, 3), (2, 2, 2), padded), 3, 2),
            *blocks[2:7],
        ]

    def after_stem(self, steps: Tensor) -> Tensor:
        """Apply the rest of the first stage, which does not look along time."""
        return self.Conv3d_2b_1x1(_halve(steps))

    def tail(self, steps: Tensor) -> Tensor:
        # These blocks are 2% of the work. Repeating them for each window gives a feature every 4
        # pictures, where the whole network run along time would give one every 8.
        x = _pool(steps, (2, 2, 2), (2, 2, 2))
        x = self.get_submodule("Mixed_5c")(self.get_submodule("Mixed_5b")(x))
        return self.mlp(x.mean((2, 3, 4), dtype=torch.float32))


class ResNet(I3DNetwork):
    """This is pytorchvideo's I3D ResNet-50, without its classifier."""

    dim = 2048

    def __init__(self) -> None:
        super().__init__()
        # Its import warns that torch.jit is deprecated, which no user can act on.
        with warnings.catch_warnings(action="ignore", category=FutureWarning):
            from pytorchvideo.models.hub import i3d_r50

        self.blocks = i3d_r50(head=None).blocks

    def forward(self, windows: Tensor) -> Tensor:
        for block in self.blocks:
            windows = block(windows)
        return self.tail(windows)

    def stages(self) -> list[Stage]:
        stem, first, pool, *later = self.blocks
        return [
            Stage(partial(_resnet_stem, stem), stem.conv.kernel_size[0]),
            *map(_resnet_stage, first.res_blocks),
            Stage(pool, 2, 2),
            *(_resnet_stage(block) for layer in later for block in layer.res_blocks),
        ]

    def tail(self, steps: Tensor) -> Tensor:
        return steps.mean((2, 3, 4))


def _resnet_stem(stem: Any, x: Tensor) -> Tensor:
    return stem.pool(stem.norm(_convolve(stem.conv, x)).relu_())


def _resnet_stage(block: Any) -> Stage:
    branch = block.branch2
    kernel = branch.conv_a.kernel_size[0]  # no other layer of a block looks along time

    def run(x: Tensor) -> Tensor:
        y = branch.norm_a(_convolve(branch.conv_a, x)).relu_()
        y = branch.norm_c(branch.conv_c(branch.norm_b(branch.conv_b(y)).relu_()))
        x = x.narrow(2, kernel // 2, y.shape[2])
        if block.branch1_conv is not None:
            x = block.branch1_norm(block.branch1_conv(x))
        return y.add_(x).relu_()

    return Stage(run, kernel)


def inflate(image: Mapping[str, Tensor], video: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """Rename and reshape an image ResNet-50's tensors to those of the network `video`.

    Each filter takes the middle of its span of time, with zeros on either side for training to
    fill. Spreading it evenly, as the I3D paper does, blurs a sign into its neighbours until then.
    """
    inflated = {}
    for name, tensor in image.items():
        target = _video_name(name)
        if target in video and tensor.ndim == 4:
            side = video[target].shape[2] // 2
            tensor = F.pad(tensor.unsqueeze(2), (0, 0, 0, 0, side, side))
        inflated[target] = tensor
    return inflated


def _video_name(name: str) -> str:
    """Translate the name of an image ResNet's tensor into pytorchvideo's."""
    part, _, kind = name.rpartition(".")
    if part in ("conv1", "bn1"):
        return f"blocks.0.{'conv' if part == 'conv1' else 'norm'}.{kind}"
    if (found := re.fullmatch(r"layer([1-4])\.(\d+)\.(.+)", part)) and found[3] in _RESNET_PARTS:
        block, layer = _RESNET_BLOCKS[found[1]], _RESNET_PARTS[found[3]]
        return f"blocks.{block}.res_blocks.{found[2]}.{layer}.{kind}"
    return name
