"""This module holds tokens as arrays, for the jobs that read all the tokens of a corpus."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from operator import attrgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup_index.numbering import Numbering
from signlookup_index.records import TrackRecord


class Origin(NamedTuple):
    """An origin holds the fields of a `Token` that many tokens share."""

    track: TrackRecord
    signer: str | None
    source: Path | None
    imported: bool
    in_full: bool
    placeholder: bool

    @classmethod
    def of(cls, token: Token) -> "Origin":
        """Give a token's origin."""
        return cls._make(_SHARED(token))


_SHARED = attrgetter(*Origin._fields)


@dataclass(frozen=True, eq=False)
class TokenColumns:
    """These are some tokens, with an array for each field. Times are seconds of their videos.

    `gloss` has each token's number in `glosses`, and `origin` its position in `origins`.
    `annotation` has the id of its stored annotation, or 0. `token` has the `Token` itself, or None
    if none has been made: `TokenTable.tokens` makes the rest.
    """

    start: np.ndarray
    end: np.ndarray
    gloss: np.ndarray
    origin: np.ndarray
    annotation: np.ndarray
    token: np.ndarray
    glosses: Numbering[str]
    origins: Sequence[Origin]

    @classmethod
    def of(cls, tokens: Sequence[Token], glosses: Numbering[str] | None = None) -> "TokenColumns":
        """Put tokens into columns."""
        glosses = Numbering() if glosses is None else glosses
        # A track is slow to hash, and so is known here by its id.
        kinds = Numbering[object]().of((t.track.id, *_SHARED(t)[1:]) for t in tokens)
        return cls(
            np.array([token.start for token in tokens], float),
            np.array([token.end for token in tokens], float),
            glosses.of(token.gloss for token in tokens),
            kinds,
            np.array([getattr(token.annotation, "id", 0) for token in tokens], int),
            np.fromiter(tokens, object),
            glosses,
            [Origin.of(tokens[n]) for n in np.unique(kinds, return_index=True)[1]],
        )

    def __len__(self) -> int:
        return len(self.start)

    def __getitem__(self, rows: np.ndarray) -> "TokenColumns":
        """Choose tokens by their positions or by a mask."""
        return replace(self, **{name: getattr(self, name)[rows] for name in _ARRAYS})

    @staticmethod
    def join(parts: Sequence["TokenColumns"]) -> "TokenColumns":
        """Put one or more sets of columns that share their `glosses` one after another."""
        if len(parts) == 1:
            return parts[0]
        origins = list[Origin]()
        arrays = {name: [getattr(part, name) for part in parts] for name in _ARRAYS}
        for number, part in enumerate(parts):
            arrays["origin"][number] = part.origin + len(origins)
            origins += part.origins
        joined = {name: np.concatenate(pieces) for name, pieces in arrays.items()}
        return TokenColumns(**joined, glosses=parts[0].glosses, origins=origins)

    def spread(self, values: Sequence[object], kind: type = int) -> np.ndarray:
        """Turn a value for each of the `origins` into one for each token."""
        return np.asarray(np.array(values, kind)[self.origin])

    @property
    def in_full(self) -> np.ndarray:
        """Tell for each token whether every sign around it is glossed too."""
        return self.spread([origin.in_full for origin in self.origins], bool)

    @property
    def moments(self) -> tuple[np.ndarray, np.ndarray]:
        """Give the starts and the ends in seconds of the recording."""
        offsets = self.spread([origin.track.video.offset for origin in self.origins], float)
        return self.start - offsets, self.end - offsets


_ARRAYS = "start", "end", "gloss", "origin", "annotation", "token"
