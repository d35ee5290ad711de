"""This module defines the hit that a search returns, and makes tables of hits."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, fields
from typing import TYPE_CHECKING

from signlookup.core.tables import Columns, headings, make_table
from signlookup_index.dates import now

if TYPE_CHECKING:
    import pandas as pd


@dataclass(frozen=True)
class Hit:
    """A hit is one occurrence of a sign, timed in seconds of `video`. A higher score is better.

    `track` numbers the people in the video from 1, and `box` is where that person is then: left,
    top, right and bottom, as fractions of the picture. `glossed` and `text` are what has been
    imported for that moment, and `word` is whether that text has a word of the query. `metadata`
    holds the user's fields for that video and person. `video_hash` is the SHA-256 of the video, by
    which a judged hit is placed after the video has been edited. `found` is when the search ran,
    which says what gloss `query` meant if glosses have been renamed since. `clip` is the file
    that `Hits.write_clips` has cut of it, if any.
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
    metadata: Mapping[str, str] = field(default_factory=dict, hash=False)
    video_hash: str | None = None
    found: str = field(default_factory=now, compare=False, repr=False)
    clip: str | None = field(default=None, compare=False, repr=False)


_NOT_COLUMNS = "metadata", "video_hash", "found", "clip"
COLUMNS = tuple(c.name for c in fields(Hit) if c.name not in _NOT_COLUMNS)
_NOT_TEXT: dict[str, type] = {
    "rank": int, "start": float, "end": float, "score": float, "track": int, "box": tuple,
    "word": bool,
}  # fmt: skip


def to_rows(
    hits: Sequence[Hit],
    columns: Sequence[str] = COLUMNS,
    names: Iterable[str] = (),
    reserved: Iterable[str] = (),
    last: Sequence[str] = ("video_hash",),
) -> tuple[list[str], list[list[object]]]:
    """Turn hits into a header and rows: the `columns`, then the metadata, then the `last` columns.

    The metadata's fields are `names` and all that the hits have. None of them gets a heading that
    is `reserved`. If clips have been cut, a column at the very end names them.
    """
    last = (*last, "clip") if any(hit.clip for hit in hits) else last
    names = sorted({*names}.union(*(hit.metadata for hit in hits)))
    more = headings(names, [*COLUMNS, *reserved, *last])
    rows = [
        [
            *(getattr(hit, c) for c in columns),
            *map(hit.metadata.get, more),
            *(getattr(hit, c) for c in last),
        ]
        for hit in hits
    ]
    return [*columns, *more.values(), *last], rows


def hit_columns(header: Iterable[str]) -> Columns:
    """Give the type of each column in a header from `to_rows`."""
    types = dict.fromkeys((*COLUMNS, "video_hash", "clip"), str) | _NOT_TEXT
    return {name: types.get(name) for name in header}


def to_dataframe(hits: Iterable[Hit]) -> "pd.DataFrame":
    """Make a table with a row for each hit, and a column for each field and its metadata.

    Example:
        to_dataframe(corpus.search("HOUSE")).groupby("signer").score.max()
    """
    header, rows = to_rows(list(hits))
    return make_table(hit_columns(header), rows)
