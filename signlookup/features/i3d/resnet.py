"""pytorchvideo's I3D-ResNet-50, and its inflation from an ImageNet ResNet-50."""

import re
import warnings
from collections.abc import Mapping
from functools import partial
from typing import Any

from torch import Tensor
from torch.nn import functional as F

from signlookup.features.i3d.network import Network, Stage, convolve

# The blocks that stand for an image network's layer1 to layer4. Block 2 is a pool in time.
LAYER_BLOCKS = {"1": 1, "2": 3, "3": 4, "4": 5}
PARTS = {
    "downsample.0": "branch1_conv",
    "downsample.1": "branch1_norm",
    **{f"conv{number}": f"branch2.conv_{letter}" for number, letter in enumerate("abc", 1)},
    **{f"bn{number}": f"branch2.norm_{letter}" for number, letter in enumerate("abc", 1)},
}


class ResNet(Network):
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
            Stage(partial(_stem, stem), stem.conv.kernel_size[0]),
            *map(_stage, first.res_blocks),
            Stage(pool, 2, 2),
            *(_stage(block) for layer in later for block in layer.res_blocks),
        ]

    def tail(self, steps: Tensor) -> Tensor:
        return steps.mean((2, 3, 4))


def _stem(stem: Any, x: Tensor) -> Tensor:
    return stem.pool(stem.norm(convolve(stem.conv, x)).relu_())


def _stage(block: Any) -> Stage:
    branch = block.branch2
    kernel = branch.conv_a.kernel_size[0]  # no other layer of a block looks along time

    def run(x: Tensor) -> Tensor:
        y = branch.norm_a(convolve(branch.conv_a, x)).relu_()
        y = branch.norm_c(branch.conv_c(branch.norm_b(branch.conv_b(y)).relu_()))
        x = x.narrow(2, kernel // 2, y.shape[2])
        if block.branch1_conv is not None:
            x = block.branch1_norm(block.branch1_conv(x))
        return y.add_(x).relu_()

    return Stage(run, kernel)


def inflate(image: Mapping[str, Tensor], video: Mapping[str, Tensor]) -> dict[str, Tensor]:
    """An image ResNet-50's tensors, named and shaped as in `video`.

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
    part, _, kind = name.rpartition(".")
    if part in ("conv1", "bn1"):
        return f"blocks.0.{'conv' if part == 'conv1' else 'norm'}.{kind}"
    if (found := re.fullmatch(r"layer([1-4])\.(\d+)\.(.+)", part)) and found[3] in PARTS:
        return f"blocks.{LAYER_BLOCKS[found[1]]}.res_blocks.{found[2]}.{PARTS[found[3]]}.{kind}"
    return name
