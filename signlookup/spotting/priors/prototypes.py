"""This module describes ordinary signing in a corpus, and each gloss's tokens as one vector."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from statistics import median

import numpy as np

from signlookup.annotations.tokens import Token
from signlookup.core.extractor import Example
from signlookup.core.occurrences import round_robin
from signlookup.core.spans import FPS, Span
from signlookup.indexing.normalise import FEW_FRAMES, even_sample, sample_version
from signlookup.models.layers import unit
from signlookup.spotting.pooling import USUAL_LENGTH, PoolingSpace, Prototypes, pool_occurrences
from signlookup.spotting.windows import Features
from signlookup_index import Store
from signlookup_index.snapshot import Snapshot

_STRETCHES, _PER_MEAN = 2000, 4
"""The background keeps so many stretches, and the mean of one in every so many."""

MAX_TOKENS = 256
"""The mean of this many tokens, taken evenly, is as good as that of all."""
MAX_EXAMPLES, MAX_REJECTED = 3, 32
"""A gloss keeps so many tokens as examples for the ranker, and so many rejected hits."""
MAX_TOKEN_SECONDS = 5.0


def digest(*facts: object) -> str:
    """Hash the `repr` of some values, to detect when they change."""
    return hashlib.sha256(repr(facts).encode()).hexdigest()[:32]


def has_enough_signing(snapshot: Snapshot) -> bool:
    """Tell whether a corpus is large enough to show what its ordinary signing is."""
    return sum(track.frames for track in snapshot.tracks.values()) >= FEW_FRAMES


def background_stamp(snapshot: Snapshot) -> str:
    """Hash what the background depends on."""
    return digest(snapshot.encoding and snapshot.encoding.key, sample_version(snapshot))


@dataclass(frozen=True, eq=False)
class Background:
    """The background describes ordinary signing: a whitening, and a sample of stretches.

    `stretches`, (B, width), are taken evenly from all the signing. `means`, (M, dim), are the unit
    means of the features of some of them, which are not whitened.
    """

    stamp: str
    space: PoolingSpace
    stretches: np.ndarray
    means: np.ndarray

    @classmethod
    def of(cls, store: Store) -> "Background":
        """Sample the background of an index."""
        snapshot = store.snapshot()
        dim = snapshot.encoding.dim if snapshot.encoding else 1
        frames = even_sample(snapshot, store.features, dim)
        return cls.of_frames(background_stamp(snapshot), frames)

    @classmethod
    def of_frames(cls, stamp: str, frames: np.ndarray) -> "Background":
        """Make a background of (T, dim) features, which are pieces of signing laid end to end."""
        space, signing = PoolingSpace.fit(frames), np.flatnonzero(frames.any(1))
        centres = signing[:: len(signing) // _STRETCHES + 1]
        around = centres[::_PER_MEAN, None] + np.arange(int(USUAL_LENGTH)) - int(USUAL_LENGTH) // 2
        means = unit(frames.take(around, axis=0, mode="clip").mean(1, dtype=np.float32))
        stretches = space.pool_spans(frames, centres, USUAL_LENGTH)
        return cls(stamp, space, stretches, means)

    def commonness(self, examples: Sequence[Example]) -> float:
        """Measure how much more some examples resemble ordinary signing than most signs do.

        It is a difference of cosines, so it is 0 for a typical sign of this corpus.
        """
        views = unit(np.stack([example.frames.mean(1) for example in examples]))
        return float(self._closest((views @ self.means.T).max(1)) - self._typical)

    @cached_property
    def _typical(self) -> float:
        return self._closest(self.means[::_PER_MEAN] @ self.means.T)

    @staticmethod
    def _closest(cosines: np.ndarray) -> float:
        """Average the highest tenth of each row."""
        return float(np.sort(cosines)[:, -(cosines.shape[1] // 10 + 1) :].mean())


@dataclass(frozen=True, eq=False)
class GlossStats:
    """These are the statistics of one gloss's tokens, from which its prototype is made.

    `total` sums the vectors of `count` tokens, and `log_frames` the logarithms of their lengths.
    It has `tokens` in all, and `glossed` of them are in fully glossed stretches.
    `examples` are a few tokens for the ranker, and `rejected` its latest rejected hits, each as a
    track id and a span. `rivals` are the keys of the glosses with which it is in conflict over a
    sign. `record` is the number of its judged hits that were right, and the number that their
    scores promised. The first half of `stamp` changes with its annotations, and the second with its
    verdicts. `places` is a hash of where its tokens lie and who signs them, which stays the same
    when a file is saved with a change to another gloss.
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
    record: Sequence[float] = (0.0, 0.0)
    tokens: int = 0
    places: str = ""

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


def pool(features: Features, space: PoolingSpace, tokens: Sequence[Token]) -> GlossStats:
    """Pool the tokens of one gloss into statistics, which as yet lack its name and counts."""
    tokens = [token for token in tokens if token.end - token.start <= MAX_TOKEN_SECONDS]
    spread = np.linspace(0, len(tokens) - 1, min(len(tokens), MAX_TOKENS)).astype(int)
    vectors = pool_occurrences(features, space, tokens := [tokens[n] for n in spread])
    tokens = [token for token, vector in zip(tokens, vectors, strict=True) if vector.any()]
    lengths = [token.end - token.start for token in tokens]
    usual = median(lengths or [0])
    tokens.sort(key=lambda token: abs(token.end - token.start - usual))
    examples = round_robin(tokens, lambda token: token.signer or token.track.id)[:MAX_EXAMPLES]
    log_frames = float(np.log(np.array(lengths) * FPS).sum())
    picks = [(token.track.id, token.span) for token in examples]
    return GlossStats("", "", vectors.sum(0), len(tokens), log_frames, 0, picks)


def log_shares(glossed: np.ndarray, total: float) -> np.ndarray:
    """Give the log of each gloss's share of all `total` signs, relative to one in 300.

    The shares are smoothed, so that with nothing glossed every sign has one in 300.
    """
    return np.asarray(np.log(300 * (glossed + 0.5) / (total + 150)))
