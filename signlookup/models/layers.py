"""This module lets a network be written once, and run by NumPy or by torch.

Training and CUDA need torch. A search on the processor does not, and would spend half of its time
importing it.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from signlookup.weight_files import ModelPart

if TYPE_CHECKING:
    from torch import nn


Array = Any
"""A NumPy array or a torch tensor, of 32-bit floats."""


def library(x: Array) -> Any:
    """`numpy` or `torch`. Pass axes to its functions by position: the two name them differently."""
    return np if isinstance(x, np.ndarray) else sys.modules["torch"]


def like(values: object, other: Array) -> Array:
    """In the library and on the device of `other`."""
    array = np.asarray(values, np.float32)
    return array if library(other) is np else other.new_tensor(array)


def to_numpy(x: Array) -> np.ndarray:
    return np.asarray(x if library(x) is np else x.detach().cpu().numpy())


def padded(x: Array, axis: int, before: int, after: int) -> Array:
    """With zeros at the ends of an axis.

    >>> padded(np.ones((1, 2)), -1, 1, 2)
    array([[0., 1., 1., 0., 0.]])
    """

    def zeros(count: int) -> Array:
        shape = list(x.shape)
        shape[axis] = count
        return library(x).zeros(shape, dtype=x.dtype, device=x.device)

    return library(x).concatenate([zeros(before), x, zeros(after)], axis)


def dot(x: Array, matrix: Array) -> Array:
    """(..., n) times (n, m) in one product, where NumPy would make one for each leading row."""
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], matrix.shape[1])


def squares(x: Array) -> Array:
    """(..., 1): the squared length of each row."""
    return (np.vecdot(x, x) if library(x) is np else x.square().sum(-1))[..., None]


def unit(x: Array) -> Array:
    """Rows of length 1. A row of zeros stays one."""
    return x / squares(x).clip(min=1e-12) ** 0.5


def relu(x: Array, leak: float = 0) -> Array:
    if library(x) is np:
        return np.maximum(x, leak * x if leak else np.zeros(x.shape[-1], x.dtype))
    return library(x).nn.functional.leaky_relu(x, leak)


def sigmoid(x: Array) -> Array:
    return library(x).tanh(x / 2) / 2 + 0.5


def attend(query: Array, key: Array, value: Array) -> Array:
    """Scaled dot-product attention on (..., steps, width)."""
    if library(query) is not np:
        return library(query).nn.functional.scaled_dot_product_attention(query, key, value)
    # Keys down the columns: NumPy is slow to reduce along short rows.
    weights = key @ (query * query.shape[-1] ** -0.5).swapaxes(-1, -2)
    weights -= weights.max(-2, keepdims=True)
    np.exp(weights, out=weights)
    weights /= weights.sum(-2, keepdims=True)
    return weights.swapaxes(-1, -2) @ value


@dataclass(frozen=True, eq=False)
class Network:
    """Tensors under the names that torch gives them. `network["a"]` holds those within `a`."""

    tensors: Mapping[str, Array]
    training: bool = False
    prefix: str = ""

    @classmethod
    def of_part(cls, part: ModelPart, device: str | None = None) -> Self:
        tensors: dict[str, Array] = {n: t.astype(np.float32) for n, t in part.tensors.items()}
        if device not in (None, "cpu"):
            import torch

            from signlookup.models.torch_files import choose_device

            place = choose_device(device)
            tensors = {name: torch.from_numpy(t).to(place) for name, t in tensors.items()}
        return cls(tensors)

    @classmethod
    def of_module(cls, module: "nn.Module") -> Self:
        """Gradients reach the module's parameters."""
        return cls(module.state_dict(keep_vars=True), module.training)

    def __getitem__(self, name: str) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def tensor(self, name: str) -> Array:
        return self.tensors[self.prefix + name]

    def given(self, values: object) -> Array:
        """As an input for this network."""
        return like(values, next(iter(self.tensors.values())))

    def try_out(self, run: Callable[[Self], object], widths: Mapping[str, int]) -> None:
        """Raises unless these layers have so many outputs, and `run` reads every tensor."""
        if any(len(self._layer(name)[0]) != width for name, width in widths.items()):
            raise ValueError("a layer has another width")
        run(replace(self, tensors=(tensors := _Noting(self.tensors))))
        if tensors.read != tensors.keys():
            raise ValueError("a tensor is left over")

    def linear(self, name: str, x: Array) -> Array:
        weight, bias = self._layer(name)
        if library(x) is not np:
            return library(x).nn.functional.linear(x, weight, bias)
        x = dot(x, weight.T)
        x += bias
        return x

    def norm(self, name: str, x: Array) -> Array:
        """Layer normalisation."""
        weight, bias = self._layer(name)
        if library(x) is not np:
            return library(x).nn.functional.layer_norm(x, weight.shape, weight, bias)
        x = x - dot(x, np.full((len(weight), 1), 1 / len(weight), x.dtype))
        x *= (squares(x) / len(weight) + 1e-5) ** -0.5
        x *= weight
        x += bias
        return x

    def along_time(self, name: str, x: Array) -> Array:
        """A convolution of each channel of (B, T, channels) by itself."""
        weight, bias = self._layer(name)
        channels, _, _, kernel = weight.shape
        if library(x) is not np:
            # As a channels-last picture, which is several times as fast on a CPU as Conv1d.
            picture, convolve = x[:, None].permute(0, 3, 1, 2), library(x).nn.functional.conv2d
            mixed = convolve(picture, weight, bias, padding="same", groups=channels)
            return mixed.permute(0, 2, 3, 1)[:, 0]
        x = padded(x, 1, kernel // 2, kernel // 2)
        near = np.lib.stride_tricks.sliding_window_view(x, kernel, 1)
        return np.einsum("btck,kc->btc", near, weight[:, 0, 0].T.copy()) + bias

    def dropout(self, x: Array, share: float) -> Array:
        return library(x).nn.functional.dropout(x, share) if self.training else x

    def _layer(self, name: str) -> tuple[Array, Array]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")


class _Noting(dict[str, Array]):
    def __init__(self, tensors: Mapping[str, Array]) -> None:
        super().__init__(tensors)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Array:
        self.read.add(name)
        return super().__getitem__(name)
