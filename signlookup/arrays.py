"""Operations on NumPy's arrays and torch's tensors alike, so that a network is written once.

Training and CUDA need torch. A search on the processor does not, and would spend half of its time
importing it.
"""

import sys
from typing import Any

import numpy as np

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
