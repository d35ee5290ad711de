"""This module describes ordinary signing in a corpus, and each gloss's tokens as one vector."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median
from typing import TYPE_CHECKING

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.occurrences import Occurrence, in_turns
from signlookup.core.spans import FPS, Span, to_frame
from signlookup.models.layers import unit
from signlookup.spotting.context import Weights
from signlookup.spotting.pooling import Signs, Space
from signlookup.spotting.retrieve import Features
from signlookup_index.catalog import Snapshot

if TYPE_CHECKING:
    from signlookup_index import Store


_PIECE, _PIECES, _STRETCHES = 100, 500, 2000
_SMALL = 3600 * FPS


def digest(*facts: object) -> str:
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def background_stamp(snapshot: Snapshot) -> str:
    """A large corpus is sampled anew only when it has doubled, since all else rests on this."""
    tracks = snapshot.tracks.values()
    frames = sum(track.frames for track in tracks)
    size = sorted(track.key for track in tracks) if frames < _SMALL else frames.bit_length()
    return digest(snapshot.encoding and snapshot.encoding.key, size)


@dataclass(frozen=True, eq=False)
class Background:
    """`stretches` is (B, width), taken evenly from all the signing."""

    stamp: str
    space: Space
    stretches: np.ndarray

    @classmethod
    def of(cls, store: "Store") -> "Background":
        snapshot = store.snapshot()
        pieces = [
            (track.id, first)
            for track in snapshot.tracks.values()
            if track.windows
            for first in range(0, track.frames, _PIECE)
        ]
        chosen = pieces[:: len(pieces) // _PIECES + 1]
        dim = snapshot.encoding.dim if snapshot.encoding else 1
        sample = [np.array(store.features(track)[first:][:_PIECE]) for track, first in chosen]
        frames = np.concatenate([np.zeros((1, dim), np.float16), *sample])
        space, signing = Space.fit(frames), np.flatnonzero(frames.any(1))
        centres = signing[:: len(signing) // _STRETCHES + 1]
        return cls(background_stamp(snapshot), space, space.spans(frames, centres, Weights.length))


MOST = 256
"""The mean of this many tokens, taken evenly, is as good as that of all."""
EXAMPLES, REJECTED = 3, 32
_LONGEST = 5.0


@dataclass(frozen=True, eq=False)
class Pooled:
    """`total` sums the vectors of `count` tokens, and `log_frames` the logarithms of their lengths.

    `glossed` counts its tokens in stretches that are glossed in full. `examples` are a few, by
    track id, for the ranker, and `rejected` the latest hits that are not the gloss. `rivals` are
    the keys of the glosses with which it is in conflict over a sign. The first half of `stamp`
    changes with its annotations, and the second with its verdicts.
    """

    stamp: str
    gloss: str
    total: np.ndarray
    count: int
    log_frames: float
    glossed: int
    examples: Sequence[tuple[int, Span]]
    rejected: Sequence[tuple[int, Span]] = ()
    rivals: Sequence[str] = ()

    @property
    def imported(self) -> bool:
        """Whether any file has it, if only as an added gloss."""
        return bool(self.stamp.partition(" ")[0])

    def log_length(self, usual: float) -> float:
        """Against the usual length, towards which few tokens are drawn."""
        return float((self.log_frames - self.count * np.log(usual)) / (self.count + 1))


def as_signs(pooled: Sequence[Pooled], usual: float, width: int) -> Signs:
    totals = np.array([sign.total for sign in pooled], np.float32).reshape(-1, width)
    return Signs(unit(totals), np.array([sign.log_length(usual) for sign in pooled]))


def pool(
    features: Features, space: Space, stamp: str, gloss: str, tokens: Sequence[Token], glossed: int
) -> Pooled:
    tokens = [token for token in tokens if token.end - token.start <= _LONGEST]
    spread = np.linspace(0, len(tokens) - 1, min(len(tokens), MOST)).astype(int)
    vectors = vectors_of(features, space, tokens := [tokens[n] for n in spread])
    tokens = [token for token, vector in zip(tokens, vectors, strict=True) if vector.any()]
    lengths = [token.end - token.start for token in tokens]
    usual = median(lengths or [0])
    tokens.sort(key=lambda token: abs(token.end - token.start - usual))
    examples = in_turns(tokens, lambda token: token.signer or token.track.id)[:EXAMPLES]
    log_frames = float(np.log(np.array(lengths) * FPS).sum())
    picks = [(token.track.id, token.span) for token in examples]
    return Pooled(stamp, gloss, vectors.sum(0), len(tokens), log_frames, glossed, picks)


def vectors_of(features: Features, space: Space, signs: Sequence[Occurrence]) -> np.ndarray:
    """(N, width); zero where nobody signs."""
    vectors, track_id = np.zeros((len(signs), space.width), np.float32), None
    for number, sign in sorted(enumerate(signs), key=lambda item: item[1].track.id):
        if sign.track.id != track_id:
            track_id, rows = sign.track.id, features(sign.track.id)
        start, end = (max(to_frame(time) - sign.track.first_frame, 0) for time in sign.span)
        if len(own := rows[start : max(end, start + 1)]):
            vectors[number] = space.whole(own)
    return vectors


def log_shares(glossed: np.ndarray, total: float) -> np.ndarray:
    """Of all signs, against one in 300. With nothing glossed, every sign is that."""
    return np.asarray(np.log(300 * (glossed + 0.5) / (total + 150)))
