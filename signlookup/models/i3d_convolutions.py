"""This module runs a 3D convolution and its ReLU on a CPU, in floating point or in 8 bits.

It calls oneDNN through the operators that `torch.compile` uses. `F.conv3d` reorders the weights at
each call, and on one thread it gives a small batch to a kernel that is several times slower.
"""

from functools import cache
from typing import Any

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_NO_DILATION = [1, 1, 1]


def has_onednn() -> bool:
    """Tell whether oneDNN has the fast kernels that this module asks for, as it does on x86."""
    x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return x86 and torch.backends.mkldnn.is_available()


def has_bfloat16() -> bool:
    """Tell whether the CPU multiplies in bfloat16. Emulating that is slower than float32."""
    allowed = has_onednn() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return bool(allowed and torch.cpu._is_avx512_bf16_supported())


class Convolution(nn.Module):
    """This is a convolution and a ReLU in the floating-point type `dtype`, for inference only."""

    def __init__(
        self, weight: Tensor, bias: Tensor, dtype: torch.dtype, stride: int = 1, padding: int = 0
    ) -> None:
        super().__init__()
        self.weight, self.bias = weight.to(dtype), bias.to(dtype)
        self.stride, self.padding = [stride] * 3, padding
        self._packed: Any = None

    def forward(self, x: Tensor, padded: bool = True) -> Tensor:
        """Apply the convolution. `padded` says whether time is padded too."""
        x = x.to(self.weight.dtype).contiguous(memory_format=torch.channels_last_3d)
        return self._run(x, [self.padding * padded, self.padding, self.padding])

    def _run(self, x: Tensor, padding: list[int]) -> Tensor:
        if not has_onednn():
            return F.conv3d(x, self.weight, self.bias, self.stride, padding).relu_()
        geometry = padding, self.stride, _NO_DILATION, 1
        if self._packed is None:  # The best layout depends on the input's shape.
            reorder = torch.ops.mkldnn._reorder_convolution_weight
            self._packed = reorder(self.weight, *geometry, x.shape)
        return torch.ops.mkldnn._convolution_pointwise(
            x, self._packed, self.bias, *geometry, "relu", [], ""
        )


class Int8Convolution(nn.Module):
    """This is a convolution from bytes to bytes, with weights of 8 bits, for inference only.

    The weights apply to the input minus `zero_point`, which must be 0 if there is padding. The
    output is rounded and clipped to between 0 and 255, which is also the ReLU.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor, stride: int = 1, padding: int = 0, zero_point: float = 0
    ) -> None:
        super().__init__()
        self.scale = weight.abs().flatten(1).amax(1).clamp(min=1e-20) / _largest_weight()
        rounded = _round_kernels(weight / self.scale.view(-1, 1, 1, 1, 1))
        self.weight = rounded.clamp(-_largest_weight(), _largest_weight()).to(torch.int8)
        self.bias = bias - zero_point * self.scale * self.weight.flatten(1).sum(1)
        self.stride, self.padding = [stride] * 3, padding
        self._packed: Any = None

    def forward(self, x: Tensor, padded: bool = True) -> Tensor:
        """Apply the convolution. `padded` says whether time is padded too."""
        x = x.contiguous(memory_format=torch.channels_last_3d)
        padding = [self.padding * padded, self.padding, self.padding]
        if self._packed is None:
            self._packed = _pack_int8(self.weight, self.scale, x, self.stride, padding)
        return _run_int8(x, self._packed, self.scale, self.bias, self.stride, padding)


def _pack_int8(
    weight: Tensor, scale: Tensor, x: Tensor, stride: list[int], padding: list[int]
) -> Tensor:
    geometry = stride, padding, _NO_DILATION, 1
    return torch.ops.onednn.qconv_prepack(weight.contiguous(), scale, 1.0, 0, *geometry, x.shape)


def _run_int8(
    x: Tensor, packed: Tensor, scale: Tensor, bias: Tensor, stride: list[int], padding: list[int]
) -> Tensor:
    weights = packed, scale, torch.zeros(len(scale), dtype=torch.long), bias
    geometry = stride, padding, _NO_DILATION, 1
    return torch.ops.onednn.qconv_pointwise(
        x, 1.0, 0, *weights, *geometry, 1.0, 0, None, "none", [], ""
    )


@cache
def _largest_weight() -> int:
    """Return 127, or 63 on a CPU without VNNI, which adds pairs of products in only 16 bits."""
    x = torch.full((1, 16, 1, 1, 1), 255, dtype=torch.uint8)
    weight = torch.full((16, 16, 1, 1, 1), 127, dtype=torch.int8)
    scale, geometry = torch.full((16,), 1 / (16 * 127)), ([1, 1, 1], [0, 0, 0])
    mean = _run_int8(x, _pack_int8(weight, scale, x, *geometry), scale, torch.zeros(16), *geometry)
    return 127 if mean.min() == 255 else 63


def _round_kernels(weight: Tensor) -> Tensor:
    """Round weights to whole numbers so that each kernel's sum is rounded too.

    Neighbouring inputs are alike, so errors that add up to zero mostly cancel.
    """
    kernels = weight.flatten(2)
    rounded = kernels.round()
    errors = kernels - rounded
    missing = errors.sum(-1, keepdim=True).round()
    rank = (errors * missing.sign()).argsort(dim=-1, descending=True, stable=True).argsort()
    return (rounded + missing.sign() * (rank < missing.abs())).view(weight.shape)
