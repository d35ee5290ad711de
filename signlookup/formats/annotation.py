"""One annotation, whatever file it came from."""

import math
from dataclasses import dataclass, field
from pathlib import Path


@dataclass(frozen=True)
class Annotation:
    """A gloss between two times, in seconds of the file that `video` names.

    A gloss that is only known to be somewhere in the video runs from 0 to infinity. `video` is as
    `source` gives it: a name or a path. `cameras` holds the other files that show the same moment,
    each with the seconds to add to these times. `track` numbers the people in the picture.
    `hand` is left, right, both, dominant or other, where its tiers say. It is `added` if its file
    marks it as written there from an accepted hit. `pair` are the tiers of a two-handed sign.
    `language` is that of the subtitle stream which it comes from.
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
        return math.isfinite(self.end)
