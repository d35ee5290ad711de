"""This module finds a sign from a written word alone, with no example of the sign.

It looks for the signing that recurs where the text has the word, and seldom elsewhere.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from signlookup.core.occurrences import Match, best_first, suppress_overlaps
from signlookup.core.spans import FPS
from signlookup.core.text import normalize_name
from signlookup.spotting.boundaries import ExpectedSign, one_per_sign, set_boundaries
from signlookup.spotting.mentions import Mentions, density
from signlookup.spotting.pooling import PoolingSpace, pool_occurrences
from signlookup.spotting.rank import Spot, to_match
from signlookup.spotting.windows import Features
from signlookup_index.records import TrackRecord

_STEP, _PER_MENTION = 3, 50
"""Candidate spans are this many frames apart, and this many lie around each mention."""
_SAME_MOMENT = 20
"""Spans closer than this many frames show the same signing, which is no recurrence."""
_EVIDENCE_MENTIONS, _SEARCHED_MENTIONS = 40, 160
"""At most so many mentions are taken as evidence, and so many are searched for hits."""
_SHARPNESS, _FORMS = 8, 3


@dataclass(frozen=True, eq=False)
class _Spans:
    """These are N pooled spans of signing around M mentions of a word.

    `expected`, (N, M), is the probability that each span is the sign for each mention.
    """

    tracks: list[TrackRecord]
    rows: np.ndarray
    vectors: np.ndarray
    expected: np.ndarray

    def moments(self, recordings: dict[str, int]) -> np.ndarray:
        """Place the spans on one axis of frames, on which all cameras of a recording agree.

        `recordings` numbers the recordings met so far. They lie far apart on the axis.
        """
        firsts = [
            recordings.setdefault(normalize_name(track.video.recording), len(recordings)) * 2**32
            + track.first_frame
            - track.video.offset * FPS
            for track in self.tracks
        ]
        return np.asarray(firsts + self.rows)


def word_matches(
    features: Features,
    space: PoolingSpace,
    background: np.ndarray,
    length: float,
    mentions: Mentions,
    name: str,
    everywhere: Sequence[TrackRecord],
    tracks: Sequence[TrackRecord],
) -> list[Match]:
    """Find a word's sign in `tracks`, best first, from its mentions in the tracks `everywhere`.

    `background`, (B, width), is ordinary signing, against which a similarity is judged. The scores
    rank the matches, but are not probabilities.
    """
    searched = _spans_near_mentions(features, space, length, mentions, tracks, _SEARCHED_MENTIONS)
    known = _spans_near_mentions(features, space, length, mentions, everywhere, _EVIDENCE_MENTIONS)
    if not searched.tracks:
        return []
    baseline = np.exp(_SHARPNESS * searched.vectors @ background.T).mean(1, keepdims=True)
    similarity = np.exp(_SHARPNESS * searched.vectors @ known.vectors.T) / baseline
    recordings: dict[str, int] = {}
    distance = abs(searched.moments(recordings)[:, None] - known.moments(recordings))
    similarity[distance < _SAME_MOMENT] = 0
    # Each mention has an even chance of being signed in this way.
    evidence = np.log(1 + similarity @ known.expected).sum(1) - np.log(2) * known.expected.shape[1]
    odds = evidence + np.log(searched.expected.sum(1) + 1e-12)
    scores = 0.5 + 0.5 * odds / (abs(odds) + 10)
    starts, ends = ((searched.rows + side * length / 2).round().astype(int) for side in (-1, 1))
    matches = [
        to_match(track, Spot(max(start, 0), min(end, track.frames), score), name)
        for track, start, end, score in zip(
            searched.tracks, starts.tolist(), ends.tolist(), scores.tolist(), strict=True
        )
    ]
    best = suppress_overlaps(sorted(matches, key=best_first))
    # The best matches show what the sign looks like.
    sign = ExpectedSign(space, pool_occurrences(features, space, best[:_FORMS]), length)
    return one_per_sign(features, set_boundaries(features, best, sign)[0])


def _spans_near_mentions(
    features: Features,
    space: PoolingSpace,
    length: float,
    mentions: Mentions,
    tracks: Sequence[TrackRecord],
    most: int,
) -> _Spans:
    """Pool the spans around the mentions in some tracks, or around `most` spread evenly."""
    having = set(mentions.track_ids.tolist())
    found = [(track, at) for track in tracks if track.id in having for at in mentions.on(track)]
    found = [found[n] for n in np.linspace(0, len(found) - 1, min(len(found), most)).astype(int)]
    owners: list[TrackRecord] = []
    rows, vectors = [np.empty(0, int)], [np.empty((0, space.width), np.float32)]
    expected = [np.empty((0, len(found)), np.float32)]
    for track in {track.id: track for track, _ in found}.values():
        columns = [n for n, (other, _) in enumerate(found) if other.id == track.id]
        on_track, frames = np.array([found[n][1] for n in columns]), features(track.id)
        around = np.arange(-_PER_MENTION // 2, _PER_MENTION // 2)
        centres = np.unique(on_track[:, 2:].astype(int) // _STEP + around) * _STEP
        centres = centres[(centres >= 0) & (centres < track.frames)]
        centres = centres[frames[centres].any(1)]
        owners += [track] * len(centres)
        rows.append(centres)
        vectors.append(space.pool_spans(frames, centres, length))
        expected.append(np.zeros((len(centres), len(found)), np.float32))
        expected[-1][:, columns] = _STEP * density(on_track, centres[:, None])
    return _Spans(owners, np.concatenate(rows), np.concatenate(vectors), np.concatenate(expected))
