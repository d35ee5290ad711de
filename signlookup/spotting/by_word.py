"""A word alone as the query: the sign that recurs where the word does, and seldom elsewhere."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signlookup.core.occurrences import Match, best_first, suppress_overlaps
from signlookup.core.spans import FPS
from signlookup.core.text import normalize_name
from signlookup.spotting.context import Mentions, density
from signlookup.spotting.pooling import Space
from signlookup.spotting.rank import Spot, to_match
from signlookup.spotting.retrieve import Features
from signlookup_index.records import TrackRecord

_STEP, _PER_MENTION, _NEAR = 3, 50, 20
_WITNESSES, _SEARCHED = 40, 160
"""The most mentions that are taken as evidence, and under which hits are sought."""
_SHARPNESS = 8


@dataclass(frozen=True, eq=False)
class _Under:
    """N stretches under M mentions. `expected`, (N, M), is the chance that each is its sign."""

    tracks: list[TrackRecord]
    rows: np.ndarray
    vectors: np.ndarray
    expected: np.ndarray

    def moments(self, recordings: dict[str, int]) -> np.ndarray:
        """In frames, alike for all cameras. `recordings` numbers those, which lie far apart."""
        firsts = [
            recordings.setdefault(normalize_name(track.video.recording), len(recordings)) * 2**32
            + track.first_frame
            - track.video.offset * FPS
            for track in self.tracks
        ]
        return np.asarray(firsts + self.rows)


def word_matches(
    features: Features,
    space: Space,
    background: np.ndarray,
    length: float,
    mentions: Mentions,
    name: str,
    everywhere: Sequence[TrackRecord],
    tracks: Sequence[TrackRecord],
) -> list[Match]:
    """Best first, in `tracks`, on the evidence of `everywhere`. Scores rank but are no chances.

    `background` is (B, width): ordinary signing, against which a likeness is judged.
    """
    sought = _under(features, space, length, mentions, tracks, _SEARCHED)
    witnesses = _under(features, space, length, mentions, everywhere, _WITNESSES)
    if not sought.tracks:
        return []
    usual = np.exp(_SHARPNESS * sought.vectors @ background.T).mean(1, keepdims=True)
    likeness = np.exp(_SHARPNESS * sought.vectors @ witnesses.vectors.T) / usual
    recordings: dict[str, int] = {}
    likeness[abs(sought.moments(recordings)[:, None] - witnesses.moments(recordings)) < _NEAR] = 0
    # Each mention is signed, and then in this way, with an even chance.
    evidence = (
        np.log(1 + likeness @ witnesses.expected).sum(1) - np.log(2) * witnesses.expected.shape[1]
    )
    odds = evidence + np.log(sought.expected.sum(1) + 1e-12)
    scores = 0.5 + 0.5 * odds / (abs(odds) + 10)
    starts, ends = ((sought.rows + side * length / 2).round().astype(int) for side in (-1, 1))
    matches = [
        to_match(track, Spot(max(start, 0), min(end, track.frames), score), name)
        for track, start, end, score in zip(
            sought.tracks, starts.tolist(), ends.tolist(), scores.tolist(), strict=True
        )
    ]
    return suppress_overlaps(sorted(matches, key=best_first))


def _under(
    features: Features,
    space: Space,
    length: float,
    mentions: Mentions,
    tracks: Sequence[TrackRecord],
    most: int,
) -> _Under:
    """Of more mentions than `most`, an even spread."""
    tracks = [track for track in tracks if track.id in mentions.track_ids]
    found = [(track, mention) for track in tracks for mention in mentions.on(track)[0]]
    found = [found[n] for n in np.linspace(0, len(found) - 1, min(len(found), most)).astype(int)]
    owners: list[TrackRecord] = []
    rows, vectors = [np.empty(0, int)], [np.empty((0, space.width), np.float32)]
    expected = [np.empty((0, len(found)), np.float32)]
    for track in {track.id: track for track, _ in found}.values():
        own = [n for n, (other, _) in enumerate(found) if other.id == track.id]
        spoken, frames = np.array([found[n][1] for n in own]), features(track.id)
        around = np.arange(-_PER_MENTION // 2, _PER_MENTION // 2)
        centres = np.unique(spoken[:, 2:].astype(int) // _STEP + around) * _STEP
        centres = centres[(centres >= 0) & (centres < track.frames)]
        centres = centres[frames[centres].any(1)]
        owners += [track] * len(centres)
        rows.append(centres)
        vectors.append(space.spans(frames, centres, length))
        expected.append(np.zeros((len(centres), len(found)), np.float32))
        expected[-1][:, own] = _STEP * density(spoken, centres[:, None])
    return _Under(owners, np.concatenate(rows), np.concatenate(vectors), np.concatenate(expected))
