"""This module runs a 3D convolution and its ReLU on a CPU, in floating point or in 8 bits.

It calls oneDNN through the operators that `torch.compile` uses. `F.conv3d` reorders the weights at
each call, and gives a single small input to a kernel that is several times slower.
"""

from functools import cache, lru_cache

import torch
from torch import Tensor, nn
from torch.nn import functional as F

_NO_DILATION = (1, 1, 1)
_KEPT_LAYOUTS = 3
"""Weights are packed for each shape of input. In another layout, they are repacked each call."""

_Sizes = tuple[int, ...]


def has_onednn() -> bool:
    """Tell whether oneDNN has the fast kernels that this module asks for, as it does on x86."""
    x86 = torch.backends.cpu.get_cpu_capability() in ("AVX2", "AVX512")
    return x86 and torch.backends.mkldnn.is_available()


def has_bfloat16() -> bool:
    """Tell whether the CPU multiplies in bfloat16. Emulating that is slower than float32."""
    allowed = has_onednn() and torch.ops.mkldnn._is_mkldnn_bf16_supported()
    return bool(allowed and torch.cpu._is_avx512_bf16_supported())


@cache
def has_int8() -> bool:
    """Tell whether the CPU multiplies bytes exactly. Without VNNI, it adds them in only 16 bits."""
    if not has_onednn():
        return False
    mean = Int8Convolution(torch.full((16, 16, 1, 1, 1), 1 / 16), torch.zeros(16))
    return bool(mean(torch.full((1, 16, 1, 1, 1), 255, dtype=torch.uint8)).min() == 255)


class _PackedConvolution(nn.Module):
    """This convolution keeps its weights in the layout that oneDNN wants for each input."""

    def __init__(self, stride: int, padding: int) -> None:
        super().__init__()
        self.stride, self.padding = (stride,) * 3, padding
        self._packed = lru_cache(_KEPT_LAYOUTS)(self._pack)

    def forward(self, x: Tensor, padded: bool = True) -> Tensor:
        """Apply the convolution. `padded` says whether time is padded too."""
        x = x.contiguous(memory_format=torch.channels_last_3d)
        return self._run(x, (self.padding * padded, self.padding, self.padding))

    def _pack(self, shape: _Sizes, padding: _Sizes) -> Tensor:
        raise NotImplementedError

    def _run(self, x: Tensor, padding: _Sizes) -> Tensor:
        raise NotImplementedError


class Convolution(_PackedConvolution):
    """This is a convolution and a ReLU in the floating-point type `dtype`, for inference only."""

    def __init__(
        self, weight: Tensor, bias: Tensor, dtype: torch.dtype, stride: int = 1, padding: int = 0
    ) -> None:
        super().__init__(stride, padding)
        self.weight, self.bias = weight.to(dtype), bias.to(dtype)

    def _pack(self, shape: _Sizes, padding: _Sizes) -> Tensor:
        geometry = padding, self.stride, _NO_DILATION, 1
        return torch.ops.mkldnn._reorder_convolution_weight(self.weight, *geometry, shape)

    def _run(self, x: Tensor, padding: _Sizes) -> Tensor:
        x = x.to(self.weight.dtype)
        if not has_onednn():
            return F.conv3d(x, self.weight, self.bias, self.stride, padding).relu_()
        weights = self._packed(x.shape, padding), self.bias
        geometry = padding, self.stride, _NO_DILATION, 1
        return torch.ops.mkldnn._convolution_pointwise(x, *weights, *geometry, "relu", [], "")


class Int8Convolution(_PackedConvolution):
    """This is a convolution from bytes to bytes, with weights of 8 bits, for inference only.

    The weights apply to the input minus `zero_point`, which must be 0 if there is padding. The
    output is rounded and clipped to between 0 and 255, which is also the ReLU.
    """

    def __init__(
        self, weight: Tensor, bias: Tensor, stride: int = 1, padding: int = 0, zero_point: float = 0
    ) -> None:
        super().__init__(stride, padding)
        self.scale = weight.abs().flatten(1).amax(1).clamp(min=1e-20) / 127
        rounded = _round_kernels(weight / self.scale.view(-1, 1, 1, 1, 1))
        self.weight = rounded.clamp(-127, 127).to(torch.int8).contiguous()
        self.bias = bias - zero_point * self.scale * self.weight.flatten(1).sum(1)
        self._zeros = torch.zeros(len(weight), dtype=torch.long)

    def _pack(self, shape: _Sizes, padding: _Sizes) -> Tensor:
        geometry = self.stride, padding, _NO_DILATION, 1
        return torch.ops.onednn.qconv_prepack(self.weight, self.scale, 1.0, 0, *geometry, shape)

    def _run(self, x: Tensor, padding: _Sizes) -> Tensor:
        weights = self._packed(x.shape, padding), self.scale, self._zeros, self.bias
        geometry = self.stride, padding, _NO_DILATION, 1
        return torch.ops.onednn.qconv_pointwise(
            x, 1.0, 0, *weights, *geometry, 1.0, 0, None, "none", [], ""
        )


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
