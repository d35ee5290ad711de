"""What indexing tells its caller, while it runs and afterwards."""

from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path

from signlookup.errors import BadFileError


@dataclass(frozen=True)
class Progress:
    """Seconds of footage. `resumed` is the part of `done` that an earlier run had finished."""

    done: float
    total: float
    resumed: float = 0.0
    stage: str = "indexing"


OnProgress = Callable[[Progress], None]
OnSkip = Callable[[BadFileError], None]


@dataclass
class Report:
    """`empty` lists again those of the other files in which nobody was found."""

    added: list[Path] = field(default_factory=list)
    changed: list[Path] = field(default_factory=list)
    moved: list[Path] = field(default_factory=list)
    unchanged: list[Path] = field(default_factory=list)
    empty: list[Path] = field(default_factory=list)
    skipped: list[BadFileError] = field(default_factory=list)
    seconds: float = 0.0
