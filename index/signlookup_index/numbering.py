"""This module numbers values, so that a long column of them can be an array of integers."""

from collections.abc import Hashable, Iterable
from typing import TypeVar

import numpy as np

K = TypeVar("K", bound=Hashable)


class Numbering(dict[K, int]):
    """This gives each value that is looked up a number, from 0, and lists them `in_order`.

    >>> Numbering().of("abab").tolist()
    [0, 1, 0, 1]
    """

    def __init__(self) -> None:
        self.in_order: list[K] = []

    def __missing__(self, value: K) -> int:
        self.in_order.append(value)
        return self.setdefault(value, len(self))

    def of(self, values: Iterable[K]) -> np.ndarray:
        """Give the number of each value."""
        return np.fromiter(map(self.__getitem__, values), np.int32)
