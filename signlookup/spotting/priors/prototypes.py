"""This module describes ordinary signing in a corpus, and each gloss's tokens as one vector."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from statistics import median

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.occurrences import Occurrence, round_robin
from signlookup.core.spans import FPS, Span
from signlookup.models.layers import unit
from signlookup.spotting.context import Weights
from signlookup.spotting.pooling import PoolingSpace, Prototypes
from signlookup.spotting.retrieve import Features, feature_rows
from signlookup_index import Store
from signlookup_index.snapshot import Snapshot

_PIECE, _PIECES, _STRETCHES = 100, 500, 2000
"""The background is sampled from up to 500 pieces of 100 frames, and keeps 2,000 stretches."""
_SMALL_CORPUS_FRAMES = 3600 * FPS

MAX_TOKENS = 256
"""The mean of this many tokens, taken evenly, is as good as that of all."""
MAX_EXAMPLES, MAX_REJECTED = 3, 32
"""A gloss keeps so many tokens as examples for the ranker, and so many rejected hits."""
_MAX_TOKEN_SECONDS = 5.0


def digest(*facts: object) -> str:
    """Hash the `repr` of some values, to detect when they change."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def background_stamp(snapshot: Snapshot) -> str:
    """Hash what the background depends on.

    A large corpus is sampled again only when it has doubled, since all else depends on the sample.
    """
    tracks = snapshot.tracks.values()
    frames = sum(track.frames for track in tracks)
    small = frames < _SMALL_CORPUS_FRAMES
    size = sorted(track.key for track in tracks) if small else frames.bit_length()
    return digest(snapshot.encoding and snapshot.encoding.key, size)


@dataclass(frozen=True, eq=False)
class Background:
    """The background describes ordinary signing: a whitening, and a sample of stretches.

    `stretches`, (B, width), are taken evenly from all the signing.
    """

    stamp: str
    space: PoolingSpace
    stretches: np.ndarray

    @classmethod
    def of(cls, store: Store) -> "Background":
        """Sample the background of an index."""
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
        space, signing = PoolingSpace.fit(frames), np.flatnonzero(frames.any(1))
        centres = signing[:: len(signing) // _STRETCHES + 1]
        return cls(
            background_stamp(snapshot), space, space.pool_spans(frames, centres, Weights.length)
        )


@dataclass(frozen=True, eq=False)
class GlossStats:
    """These are the statistics of one gloss's tokens, from which its prototype is made.

    `total` sums the vectors of `count` tokens, and `log_frames` the logarithms of their lengths.
    `glossed` counts its tokens in fully glossed stretches. `examples` are a few tokens for the
    ranker, and `rejected` its latest rejected hits, each as a track id and a span. `rivals` are the
    keys of the glosses with which it is in conflict over a sign. The first half of `stamp` changes
    with its annotations, and the second with its verdicts.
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
        """Tell whether any imported file has the gloss, if only as an added gloss."""
        return bool(self.stamp.partition(" ")[0])

    def log_length(self, usual: float) -> float:
        """Give the log of the mean length relative to the `usual`, shrunk for few tokens."""
        return float((self.log_frames - self.count * np.log(usual)) / (self.count + 1))


def as_prototypes(pooled: Sequence[GlossStats], usual: float, width: int) -> Prototypes:
    """Stack the prototypes of some glosses. `usual` is the usual length of a sign in frames."""
    totals = np.array([sign.total for sign in pooled], np.float32).reshape(-1, width)
    return Prototypes(unit(totals), np.array([sign.log_length(usual) for sign in pooled]))


def pool(
    features: Features,
    space: PoolingSpace,
    stamp: str,
    gloss: str,
    tokens: Sequence[Token],
    glossed: int,
) -> GlossStats:
    """Pool the tokens of one gloss into its statistics."""
    tokens = [token for token in tokens if token.end - token.start <= _MAX_TOKEN_SECONDS]
    spread = np.linspace(0, len(tokens) - 1, min(len(tokens), MAX_TOKENS)).astype(int)
    vectors = pool_occurrences(features, space, tokens := [tokens[n] for n in spread])
    tokens = [token for token, vector in zip(tokens, vectors, strict=True) if vector.any()]
    lengths = [token.end - token.start for token in tokens]
    usual = median(lengths or [0])
    tokens.sort(key=lambda token: abs(token.end - token.start - usual))
    examples = round_robin(tokens, lambda token: token.signer or token.track.id)[:MAX_EXAMPLES]
    log_frames = float(np.log(np.array(lengths) * FPS).sum())
    picks = [(token.track.id, token.span) for token in examples]
    return GlossStats(stamp, gloss, vectors.sum(0), len(tokens), log_frames, glossed, picks)


def pool_occurrences(
    features: Features, space: PoolingSpace, signs: Sequence[Occurrence]
) -> np.ndarray:
    """Pool each of N occurrences, as (N, width). A vector is zero where nobody signs."""
    vectors, track_id = np.zeros((len(signs), space.width), np.float32), None
    for number, sign in sorted(enumerate(signs), key=lambda item: item[1].track.id):
        if sign.track.id != track_id:
            track_id, rows = sign.track.id, features(sign.track.id)
        at = feature_rows(sign.track, sign.span)
        if len(frames := rows[at.start : max(at.stop, at.start + 1)]):
            vectors[number] = space.pool_sign(frames)
    return vectors


def log_shares(glossed: np.ndarray, total: float) -> np.ndarray:
    """Give the log of each gloss's share of all `total` signs, relative to one in 300.

    The shares are smoothed, so that with nothing glossed every sign has one in 300.
    """
    return np.asarray(np.log(300 * (glossed + 0.5) / (total + 150)))
