"""What a search returns."""

from collections.abc import Iterable
from dataclasses import asdict, dataclass, fields
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Hit:
    """One occurrence of a sign, timed in seconds of `video`. A higher score is better.

    `track` numbers the people in the video from 1, and `box` is where that person is: left, top,
    right and bottom, as fractions of the picture. `glossed` and `text` are what has been imported
    for that moment, and `word` is whether that text has a word of the query.
    """

    query: str
    rank: int
    video: str
    start: float
    end: float
    score: float
    track: int = 1
    signer: str | None = None
    recording: str | None = None
    box: tuple[float, float, float, float] = (0.0, 0.0, 1.0, 1.0)
    glossed: str | None = None
    text: str | None = None
    word: bool | None = None


def to_dataframe(hits: Iterable[Hit]) -> "pd.DataFrame":
    """One row per hit and one column per field."""
    import pandas as pd

    return pd.DataFrame([asdict(hit) for hit in hits], columns=[f.name for f in fields(Hit)])
