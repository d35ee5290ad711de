"""This module rebuilds Inception-I3D for inference on a CPU, with its early layers in 8 bits.

The range of each 8-bit channel comes from its batch norm, and never from the video. So a window's
feature does not depend on what else is encoded.
"""

from collections.abc import Callable, Iterable, Iterator
from copy import deepcopy
from functools import cache, partial
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.nn.utils.fusion import fuse_conv_bn_weights

from signlookup.models.i3d import INCEPTION_BLOCKS, Inception, concatenate, same_padding
from signlookup.models.i3d_convolutions import Convolution, Int8Convolution

INT8_LAYERS = ("Conv3d_1a_7x7", "Conv3d_2b_1x1", "Conv3d_2c_3x3", "Mixed_3b", "Mixed_3c")
"""These layers are four fifths of the work. Later ones have channels that answer a signer with up
to 30 standard deviations, which 8 bits cannot hold beside the rest."""

DEVIATIONS = 10
"""An 8-bit channel is clipped so many standard deviations above its mean."""

MAX_INT8_ERROR = 0.1
"""8 bits are not used above this `int8_error`, where the features' centred cosine nears 0.99.
The Kinetics weights have 0.05."""

_GREY = 127.5


class CpuInception(Inception):
    """This is a copy of an Inception network that computes the same features faster on a CPU.

    It computes in `dtype`. If `pixel_step` is given, the early layers use 8 bits instead. The input
    must then be bytes that were centred on grey and multiplied by `pixel_step`.
    """

    def __init__(self, network: Inception, dtype: torch.dtype, pixel_step: float | None) -> None:
        with torch.device("meta"):
            super().__init__()
        self.mlp, self.dim = deepcopy(network.mlp).cpu().requires_grad_(False), network.dim
        self.dtype, self.pixel_step = dtype, pixel_step

        # A scale says, for each channel, what one step of its stored value stands for.
        self.scales: dict[str, Tensor] = {}
        scale = torch.full((3,), pixel_step or 1.0)
        for name in (*INT8_LAYERS[:3], *INCEPTION_BLOCKS):
            convert = self._convert_block if name in INCEPTION_BLOCKS else self._convert_unit
            int8 = pixel_step is not None and name in INT8_LAYERS
            layer, scale = convert(network.get_submodule(name), scale, int8)
            self.set_submodule(name, layer)
            self.scales[name] = scale

    def _convert_block(self, block: Any, scale: Tensor, int8: bool) -> tuple[nn.Module, Tensor]:
        with torch.device("meta"):
            converted = type(block)(*[1] * 7)  # Each of its units is replaced below.
        scales: dict[str, Tensor] = {}
        for name, unit in block.named_children():
            before = scales.get(name[:2] + "a", scale)  # b1b follows b1a, and b2b follows b2a.
            layer, scales[name] = self._convert_unit(unit, before, int8)
            converted.set_submodule(name, layer)
        return converted, torch.cat([scales[name] for name in ("b0", "b1b", "b2b", "b3b")])

    @torch.no_grad()
    def _convert_unit(self, unit: Any, scale: Tensor, int8: bool) -> tuple[nn.Module, Tensor]:
        """Fold the batch norm and both scales into a unit's convolution, and give its own scale."""
        conv, norm = unit.conv3d, unit.bn
        statistics = norm.running_mean, norm.running_var, norm.eps, norm.weight, norm.bias
        weight, bias = (t.data.cpu() for t in fuse_conv_bn_weights(conv.weight, None, *statistics))
        own = _byte_scale(norm).cpu() if int8 else torch.ones_like(bias)
        weight, bias = weight * (scale / own[:, None])[..., None, None, None], bias / own

        make: Any = Int8Convolution if int8 else partial(Convolution, dtype=self.dtype)
        if conv.stride[0] == 1:
            return make(weight, bias, padding=conv.padding[0]), own
        offset = {"zero_point": _GREY} if int8 else {}
        return _Stem(lambda taps: make(weight[:, :, taps], bias, stride=2, **offset)), own

    def prepare(self, pictures: Tensor) -> Tensor:
        """Convert pictures to the stem's type and pad their sides, once for all windows."""
        x = pictures.permute(0, 2, 3, 4, 1)  # With the colours last, whole rows are copied.
        rows, columns = (same_padding(side, _Stem.KERNEL, 2) for side in x.shape[2:4])
        if self.pixel_step is None:
            x = F.pad(x.to(self.dtype), (0, 0, *columns, *rows))
        else:
            x = (x / self.pixel_step).add_(_GREY + 0.5).clamp_(0, 255).to(torch.uint8)
            x = F.pad(x, (0, 0, *columns, *rows), value=round(_GREY))
        return x.permute(0, 4, 1, 2, 3)

    def forward(self, windows: Tensor) -> Tensor:
        return next(self.overlapping([windows], windows.shape[2]))

    def overlapping(self, windows: Iterable[Tensor], hop: int) -> Iterator[Tensor]:
        """Yield the (batch, dim) features of windows that begin `hop` pictures after one another.

        Each is the feature of its window alone. But a step of the stem that reads the same pictures
        as in the window before is not computed again.
        """
        known: dict[tuple[int, int, int], Tensor] = {}
        stem: Any = self.Conv3d_1a_7x7
        later = self.stages(padded=True)[1:]
        for number, window in enumerate(windows):
            steps = {}
            for first, start, end in _Stem.reaches(window.shape[2]):
                key = (first + number * hop, start - first, end - first)
                if (step := known.get(key)) is None:
                    step = self.after_stem(stem.convolution(*key[1:])(window[:, :, start:end]))
                steps[key] = step
            known, x = steps, concatenate(list(steps.values()))
            for stage in later:
                x = stage.run(x)
            yield self.tail(x)


class _Stem(nn.Module):
    """This is the first convolution, for input whose sides are padded already."""

    KERNEL = 7

    def __init__(self, make: Callable[[slice], nn.Module]) -> None:
        super().__init__()
        # Leaving out the part of the kernel that lies outside a window is padding with zeros.
        self.convolution = cache(lambda start, end: make(slice(start, end)))

    @classmethod
    def reaches(cls, length: int) -> Iterator[tuple[int, int, int]]:
        """Yield the first picture of the kernel at each step, and the range that it covers."""
        before, after = same_padding(length, cls.KERNEL, 2)
        for first in range(-before, length + after - cls.KERNEL + 1, 2):
            yield first, max(first, 0), min(first + cls.KERNEL, length)

    def forward(self, x: Tensor, padded: bool) -> Tensor:
        assert not padded, "`overlapping` runs windows step by step"
        return self.convolution(0, self.KERNEL)(x)


def _byte_scale(norm: Any) -> Tensor:
    """Choose what one of 255 steps stands for, in each channel that a batch norm puts out."""
    deviation = norm.weight.abs() * (norm.running_var / (norm.running_var + norm.eps)).sqrt()
    return torch.maximum(norm.bias + DEVIATIONS * deviation, deviation).clamp(min=1e-6) / 255


@torch.no_grad()
def int8_error(network: CpuInception, original: Inception) -> float:
    """Measure the error of a network's 8-bit layers on a small clip of moving blotches.

    It is relative to how much their output changes with time. It is large if the batch norms do not
    describe the channels, as can happen after training that froze them.
    """
    assert network.pixel_step is not None
    generator = torch.Generator().manual_seed(0)
    layers = [torch.randn(1, 3, 7, side, side, generator=generator) for side in (3, 8, 24)]
    clip = torch.stack([F.interpolate(x, (28, 48, 48), mode="trilinear") for x in layers]).sum(0)
    x = y = ((40 * clip + _GREY).clamp(0, 255).round() - _GREY) * network.pixel_step
    x = network.prepare(x)
    for fast, exact in zip(network.stages()[:4], original.stages()[:4], strict=True):
        x, y = fast.run(x), exact.run(y)
    error = x * network.scales[INT8_LAYERS[-1]].view(-1, 1, 1, 1) - y
    return float(error.norm() / (y - y.mean(2, keepdim=True)).norm())
