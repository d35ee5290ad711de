"""This module defines the annotation that every file reader returns."""

import math
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Annotation:
    """An annotation is a gloss or a text between two times, in seconds of the file `video`.

    A gloss that is only known to be somewhere in the video runs from 0 to infinity. `video` is a
    name or a path, as the file `source` gives it. `cameras` holds the other files that show the
    same moment, each with the seconds to add to these times. `track` numbers the people in the
    picture. `hand` is left, right, both, dominant or other, if its tiers say. `added` means that
    signlookup wrote it into the file from an accepted hit. `pair` holds the two tiers of a
    two-handed sign. `language` is that of the subtitle stream which it comes from.
    """

    video: str
    start: float
    end: float
    gloss: str
    tier: str | None = None
    signer: str | None = None
    cameras: tuple[tuple[str, float], ...] = ()
    vocabulary_id: str | None = None
    source: Path | None = field(default=None, compare=False)
    track: int | None = None
    hand: str | None = None
    added: bool = False
    pair: tuple[str | None, ...] = field(default=(), compare=False)
    language: str | None = None

    @property
    def timed(self) -> bool:
        """Tell whether the annotation has a start and an end."""
        return math.isfinite(self.end)
