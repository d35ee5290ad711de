"""What ordinary signing is like in this corpus."""

import hashlib
from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from signlookup.spotting.pooling import Space
from signlookup.spotting.weighing import Weights
from signlookup.timeline import FPS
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
