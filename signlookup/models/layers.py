"""This module lets a network be written once, and run by NumPy or by torch.

A network's module holds a table of its layers, from which training builds a torch module, and a
forward pass, which applies those layers by name through a `Network`.

Training and CUDA need torch. A search on the CPU does not, and would spend half of its time
importing it.
"""

import sys
from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Any, Generic, Literal, Self, TypeAlias, TypeVar

import numpy as np

from signlookup.weight_files import ModelPart

if TYPE_CHECKING:
    from torch import Tensor, nn

Array = TypeVar("Array", np.ndarray, "Tensor")
"""The arrays of one call are all NumPy arrays or all torch tensors, of 32-bit floats."""

_SAFE_EXPONENT = 70
"""This is the largest logit, of either sign, that softmax can take in 32 bits without a shift."""


@dataclass(frozen=True)
class Linear:
    """This declares a fully connected layer. `init` overrides how torch initialises its weight."""

    inputs: int
    outputs: int
    init: Literal["zeros", "xavier"] | None = None


@dataclass(frozen=True)
class LayerNorm:
    """This declares a layer normalisation."""

    width: int


@dataclass(frozen=True)
class TimeConv:
    """This declares a depthwise convolution over `kernel` time steps."""

    width: int
    kernel: int


Layer: TypeAlias = "Linear | LayerNorm | TimeConv | list[Layer] | LayerTable"
LayerTable: TypeAlias = "dict[str, Layer | np.ndarray]"
"""A layer table declares a network's layers under their names in model files.

Nested names are joined by dots, and a list's items are numbered. An array is the first value of a
buffer, which gradients do not change. The order decides which values a random seed gives.
"""


def library(x: Array) -> Any:
    """Return `numpy` or `torch`, whichever `x` belongs to.

    Pass axes to its functions by position: the two name them differently.
    """
    return np if isinstance(x, np.ndarray) else sys.modules["torch"]


def like(values: object, other: Array) -> Array:
    """Convert `values` to 32-bit floats in the library and on the device of `other`."""
    array = np.asarray(values, np.float32)
    return array if isinstance(other, np.ndarray) else other.new_tensor(array)


def to_numpy(x: Array) -> np.ndarray:
    """Convert a tensor on any device to a NumPy array, and return an array as it is."""
    return x if isinstance(x, np.ndarray) else x.detach().cpu().numpy()


def padded(x: Array, axis: int, before: int, after: int) -> Array:
    """Pad both ends of an axis with zeros.

    >>> padded(np.ones((1, 2)), -1, 1, 2)
    array([[0., 1., 1., 0., 0.]])
    """

    def zeros(count: int) -> Array:
        shape = list(x.shape)
        shape[axis] = count
        return library(x).zeros(shape, dtype=x.dtype, device=x.device)

    return library(x).concatenate([zeros(before), x, zeros(after)], axis)


def dot(x: Array, matrix: Array) -> Array:
    """Multiply (..., n) by (n, m) in one product, where NumPy would make one per leading row."""
    return (x.reshape(-1, x.shape[-1]) @ matrix).reshape(*x.shape[:-1], matrix.shape[1])


def mean_of_rows(x: Array) -> Array:
    """Average each row, as (..., 1). A product does this far quicker than NumPy's `mean`."""
    return dot(x, like(np.full((x.shape[-1], 1), 1 / x.shape[-1]), x))


def row_products(a: Array, b: Array) -> Array:
    """Compute the dot product of each row of one (..., n) array with that of another."""
    return np.vecdot(a, b) if isinstance(a, np.ndarray) else (a * b).sum(-1)


def squared_norm(x: Array) -> Array:
    """Compute the squared length of each row, as (..., 1)."""
    return row_products(x, x)[..., None]


def unit(x: Array) -> Array:
    """Scale each row to length 1. A row of zeros stays zero."""
    return x / squared_norm(x).clip(min=1e-12) ** 0.5


def relu(x: Array, leak: float = 0) -> Array:
    """Apply a ReLU, with the slope `leak` below zero."""
    if isinstance(x, np.ndarray):
        return np.maximum(x, leak * x if leak else np.zeros(x.shape[-1], x.dtype))
    return library(x).nn.functional.leaky_relu(x, leak)


def sigmoid(x: Array) -> Array:
    return library(x).tanh(x / 2) / 2 + 0.5


def attend(query: Array, key: Array, value: Array) -> Array:
    """Compute scaled dot-product attention on (..., steps, width) arrays."""
    if not isinstance(query, np.ndarray):
        return library(query).nn.functional.scaled_dot_product_attention(query, key, value)
    # Keys down the columns: NumPy is slow to reduce along short rows.
    weights = key @ (query * query.shape[-1] ** -0.5).swapaxes(-1, -2)
    if not -_SAFE_EXPONENT < weights.min() <= weights.max() < _SAFE_EXPONENT:
        weights -= weights.max(-2, keepdims=True)
    weights = np.exp(weights, out=weights).swapaxes(-1, -2)
    attended = weights @ value
    attended /= weights @ np.ones((key.shape[-2], 1), weights.dtype)
    return attended


@dataclass(frozen=True, eq=False)
class Network(Generic[Array]):
    """A network holds tensors under the names that torch gives them, and applies them as layers.

    `network["a"]` is the part of it whose names begin with "a.". In `training`, `dropout_share` is
    what `dropout` drops unless it is given a share.
    """

    tensors: Mapping[str, Array]
    training: bool = False
    prefix: str = ""
    dropout_share: float = 0.0

    @staticmethod
    def of_part(part: ModelPart, device: str | None = None) -> "Network[Any]":
        """Load a model file's part: as NumPy arrays for the CPU, or else as tensors on `device`."""
        tensors: dict[str, Any] = {n: t.astype(np.float32) for n, t in part.tensors.items()}
        if device not in (None, "cpu"):
            import torch

            from signlookup.models.torch_files import choose_device

            place = choose_device(device)
            tensors = {name: torch.from_numpy(t).to(place) for name, t in tensors.items()}
        return Network(tensors)

    @staticmethod
    def of_module(module: "nn.Module") -> "Network[Tensor]":
        """Wrap a torch module's own tensors, so that gradients reach its parameters."""
        return Network(module.state_dict(keep_vars=True), module.training)

    def __getitem__(self, name: str) -> Self:
        return replace(self, prefix=f"{self.prefix}{name}.")

    def tensor(self, name: str) -> Array:
        """Look up one tensor, such as a buffer."""
        return self.tensors[self.prefix + name]

    def as_input(self, values: object) -> Array:
        """Convert `values` to an input for this network, in its library and on its device."""
        return like(values, next(iter(self.tensors.values())))

    def check_tensors(self, run: Callable[[Self], object], widths: Mapping[str, int]) -> None:
        """Check that the tensors fit a forward pass, and raise an error if they do not.

        The layers named in `widths` must have so many outputs, and `run` must read every tensor.
        """
        if any(len(self._layer(name)[0]) != width for name, width in widths.items()):
            raise ValueError("a layer has another width")
        run(replace(self, tensors=(tensors := _ReadTracker(self.tensors))))
        if tensors.read != tensors.keys():
            raise ValueError("a tensor is left over")

    def linear(self, name: str, x: Array) -> Array:
        """Apply the `Linear` layer of this name."""
        weight, bias = self._layer(name)
        if not isinstance(x, np.ndarray):
            return library(x).nn.functional.linear(x, weight, bias)
        x = dot(x, weight.T)
        x += bias
        return x

    def norm(self, name: str, x: Array) -> Array:
        """Apply the `LayerNorm` layer of this name."""
        weight, bias = self._layer(name)
        if not isinstance(x, np.ndarray):
            return library(x).nn.functional.layer_norm(x, weight.shape, weight, bias)
        x = x - mean_of_rows(x)
        x *= (squared_norm(x) / len(weight) + 1e-5) ** -0.5
        x *= weight
        x += bias
        return x

    def time_conv(self, name: str, x: Array) -> Array:
        """Apply the `TimeConv` layer of this name to (B, T, channels), with zeros past the ends."""
        weight, bias = self._layer(name)
        channels, _, _, kernel = weight.shape
        if not isinstance(x, np.ndarray):
            # As a channels-last image, which is several times as fast on a CPU as Conv1d.
            image, convolve = x[:, None].permute(0, 3, 1, 2), library(x).nn.functional.conv2d
            mixed = convolve(image, weight, bias, padding="same", groups=channels)
            return mixed.permute(0, 2, 3, 1)[:, 0]
        x = padded(x, 1, kernel // 2, kernel // 2)
        near = np.lib.stride_tricks.sliding_window_view(x, kernel, 1)
        return np.einsum("btck,kc->btc", near, weight[:, 0, 0].T.copy()) + bias

    def dropout(self, x: Array, share: float | None = None) -> Array:
        """Drop out a share of `x` during training, and nothing otherwise."""
        share = self.dropout_share if share is None else share
        return library(x).nn.functional.dropout(x, share) if self.training and share else x

    def _layer(self, name: str) -> tuple[Array, Array]:
        return self.tensor(f"{name}.weight"), self.tensor(f"{name}.bias")


class _ReadTracker(dict[str, Any]):
    """This dictionary records which of its keys have been read."""

    def __init__(self, tensors: Mapping[str, Any]) -> None:
        super().__init__(tensors)
        self.read: set[str] = set()

    def __getitem__(self, name: str) -> Any:
        self.read.add(name)
        return super().__getitem__(name)
