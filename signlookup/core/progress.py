"""This module defines how long work reports its progress to the caller."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import TypeVar

from signlookup.core.errors import SignlookupError

T = TypeVar("T")


@dataclass(frozen=True)
class Progress:
    """A progress report says how much of a stage's `total` is `done`.

    It counts items, or with `seconds`, seconds of footage. An earlier run had done `resumed` of
    `done`.
    """

    stage: str
    done: float
    total: float
    seconds: bool = False
    resumed: float = 0.0


OnProgress = Callable[[Progress], None]
OnSkip = Callable[[SignlookupError], None]


def silent(_: object) -> None:
    """Ignore a report. This is the callback of a caller that shows nothing."""


def counted(stage: str, items: Sequence[T], progress: OnProgress) -> Iterator[T]:
    """Yield the items, and report progress before the first and after each."""
    for done, item in enumerate(items):
        progress(Progress(stage, done, len(items)))
        yield item
    if items:
        progress(Progress(stage, len(items), len(items)))
