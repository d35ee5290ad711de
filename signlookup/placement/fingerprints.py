"""A few seconds of someone's motion, by which that very footage is known again.

A trace follows seven points for four seconds. It is in shoulder widths, so it outlives
re-encoding, resizing and cropping. It holds no handshapes and no face.
"""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy.ndimage import minimum_filter1d

from signlookup.core.landmarks import hands_of, normalise
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_ELBOW, LEFT_SHOULDER, NOSE, RIGHT_ELBOW, Track

REACH, _STEP = 48, 3
_OFFSETS = np.arange(-REACH, REACH + 1, _STEP)
_MIDDLE = abs(_OFFSETS) <= 18
_SIDES = np.stack([_OFFSETS <= 12, _OFFSETS >= -12])
_CORE = abs(_OFFSETS) <= 6
_NEARBY, _FEWEST_ROWS = np.arange(-2, 3), 4

_PALM, _TIPS = [0, 5, 9, 13, 17], [8, 12]
_HANDS, _POINTS = slice(0, 4), 7
_LOW, _FADE = 1.3, 0.3
_RESTING = np.array([(0.5, _LOW), (-0.5, _LOW)] * 2, np.float32)
_PREFIX, _PER_WIDTH, _ABSENT = "t1", 60, -128

_FAR = 0.25
"""Shoulder widths. A point that is further off is simply wrong, and counts no more."""
_NOISE, _PER_TRAVEL, _PER_SPREAD = 0.008, 0.011, 0.55
"""The mean error allowed grows with how far the hands travel: anybody's lone sign looks much like
another's, and four seconds of running signing like nothing else. See benchmarks/traces.py."""
_WORST_HAND, _CORE_LEEWAY = 0.19, 5

_BLOCK, _CELLS, _CANDIDATES = 5 * 60 * FPS, 2**23, 4


def motion(track: Track) -> np.ndarray:
    """(frames, 7, 2): palms, fingertips, elbows and nose; NaN where the person is not seen."""
    if not len(track.points):
        return np.empty((0, _POINTS, 2), np.float32)
    points = normalise(track.points)
    hands = hands_of(points)[..., :2]
    both = np.concatenate([hands[:, :, _PALM].mean(2), hands[:, :, _TIPS].mean(2)], 1)
    # Trackers disagree most about a hand at rest, so every such hand is put in one place.
    up = np.nan_to_num(np.clip((_LOW - both[..., 1:]) / _FADE, 0, 1))
    body = points[:, [LEFT_ELBOW, RIGHT_ELBOW, NOSE], :2]
    found = np.concatenate([np.nan_to_num(both) * up + _RESTING * (1 - up), np.nan_to_num(body)], 1)
    found[np.isnan(points[:, LEFT_SHOULDER, 0])] = np.nan
    return np.asarray(found.clip(-2, 2))


@dataclass(frozen=True, eq=False)
class Fingerprint:
    """`points` is `motion` at every third frame around a middle one."""

    points: np.ndarray

    @classmethod
    def of(cls, track: Track, middle: int) -> "Fingerprint":
        part = _part(track, middle)
        return cls(_around(motion(part), np.array(middle - part.first_frame)))

    @classmethod
    def parse(cls, text: str) -> "Fingerprint":
        """Raises ValueError for what `text()` did not give."""
        values = np.frombuffer(base64.urlsafe_b64decode(text.removeprefix(_PREFIX)), np.int8)
        points = np.where(values == _ABSENT, np.nan, values / _PER_WIDTH).astype(np.float32)
        return cls(points.reshape(len(_OFFSETS), _POINTS, 2))

    def text(self) -> str:
        """One word that starts with a letter, which a spreadsheet leaves alone."""
        values = np.nan_to_num(np.round(self.points * _PER_WIDTH), nan=_ABSENT).astype(np.int8)
        return _PREFIX + base64.urlsafe_b64encode(values.tobytes()).decode()


class Place(NamedTuple):
    """Where a trace's middle lies: in which of the tracks, and at which frame of its video."""

    doubt: float
    track: int
    frame: int


def _part(track: Track, middle: int) -> Track:
    """With room for the filters that steady the shoulders."""
    return track.cut(middle - REACH - 2 * FPS, middle + REACH + 2 * FPS)


def _around(points: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """(..., 33, 7, 2) around rows of `motion`, NaN beyond its ends."""
    padded = np.concatenate([points, np.full((1, _POINTS, 2), np.nan, np.float32)])
    rows = middles[..., None] + _OFFSETS
    return np.asarray(padded[np.where((rows >= 0) & (rows < len(points)), rows, -1)])


def _errors(fingerprints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """(..., 33) for (..., 33, 7, 2) pairs; NaN where either is unknown."""
    return np.asarray(np.minimum(np.linalg.norm(fingerprints - seen, axis=-1), _FAR).mean(-1))


def _mean(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    return np.asarray(np.where(rows, values, 0).sum(-1) / np.maximum(rows.sum(-1), 1))


def _spread(fingerprints: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """How far a trace is from its own mean pose: about what other signing would score."""
    pose = _mean(np.moveaxis(fingerprints, -3, -1), rows[..., None, None, :])
    return _mean(_errors(fingerprints, pose[..., None, :, :]), rows)


def _doubts(
    fingerprints: np.ndarray, seen: np.ndarray, rows: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """The mean error as a share of what is allowed, or infinity if either hand tells against it.

    A sign that was cut out leaves its surroundings, so the middle must fit about as they do.
    """
    apart = np.linalg.norm(fingerprints - seen, axis=-1)
    hand = np.minimum((apart[..., :2] + apart[..., 2:4]).max(-1) / 2, 2 * _WORST_HAND)
    count, ordered = rows.sum(-1), np.sort(np.where(rows, hand, np.inf), axis=-1)
    noise = _NOISE + _mean(ordered, np.arange(len(_OFFSETS)) < count[..., None] / 2)
    fits = (_mean(hand, rows) <= _WORST_HAND) & (_mean(hand, rows & _CORE) <= _CORE_LEEWAY * noise)
    known = (count >= _FEWEST_ROWS) & (rows & _CORE).any(-1)
    return np.where(known & fits, _mean(_errors(fingerprints, seen), rows) / allowed, np.inf)


def _known(fingerprints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return ~np.isnan(fingerprints[..., 0, 0] + seen[..., 0, 0])


def _doubts_alone(fingerprints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    rows = _known(fingerprints, seen)
    steps = np.minimum(np.linalg.norm(np.diff(fingerprints[..., :2, :], axis=-3), axis=-1), _FAR)
    travel = np.nansum(steps.sum(-1) * rows[..., 1:], -1)
    allowed = _NOISE + np.minimum(_PER_TRAVEL * travel, _PER_SPREAD * _spread(fingerprints, rows))
    return _doubts(fingerprints, seen, rows, allowed)


def misfit(fingerprint: Fingerprint, track: Track, middle: int) -> float:
    """For a place that other evidence points to: up to 1 if the motion there bears it out.

    The middle and either side of it are enough, since an edit may have cut the other away.
    """
    part = _part(track, middle)
    seen = _around(motion(part), middle - part.first_frame + _NEARBY)
    rows = _known(fingerprint.points, seen) & _SIDES[:, None]
    allowed = 2 * _NOISE + _PER_SPREAD * _spread(fingerprint.points, rows)
    return float(_doubts(fingerprint.points, seen, rows, allowed).min())


def best_places(fingerprints: Sequence[Fingerprint], tracks: Iterable[Track]) -> list[Place | None]:
    """Where each trace is, on its own evidence. None also if one track shows it twice."""
    if not fingerprints:
        return []
    points = np.stack([fingerprint.points for fingerprint in fingerprints])
    found: list[list[Place]] = [[] for _ in fingerprints]
    for motions, owners, frames in _blocks(tracks):
        for number, row, doubt in _matches(points, motions):
            found[number].append(Place(doubt, int(owners[row]), int(frames[row])))
    return [_undisputed(places) for places in found]


def _undisputed(places: list[Place]) -> Place | None:
    best = min(places, default=None)
    disputed = best and any(
        other.track == best.track
        and abs(other.frame - best.frame) > FPS // 2
        and other.doubt < 1.5 * best.doubt
        for other in places
    )
    return None if disputed else best


def _blocks(tracks: Iterable[Track]) -> Iterator[tuple[np.ndarray, ...]]:
    """The motion of short tracks end to end, with the track and the frame of each row."""
    block, gap = [], np.full((REACH, _POINTS, 2), np.nan, np.float32)
    for number, track in enumerate(tracks):
        rows = np.arange(len(track.points) + REACH)
        points = np.concatenate([motion(track), gap])
        block.append((points, np.full_like(rows, number), track.first_frame + rows))
        if sum(len(frames) for *_, frames in block) >= _BLOCK:
            yield tuple(map(np.concatenate, zip(*block, strict=True)))
            block = []
    if block:
        yield tuple(map(np.concatenate, zip(*block, strict=True)))


def _matches(fingerprints: np.ndarray, motions: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """The hands around the middle pick a few rows for each trace, and there all of it must fit."""

    def hands(points: np.ndarray) -> np.ndarray:
        return np.where(np.isnan(points[..., _HANDS, :]), _RESTING, points[..., _HANDS, :])

    rows = np.arange(len(motions))[:, None] + _OFFSETS[_MIDDLE]
    windows = hands(motions)[rows.clip(0, len(motions) - 1)].reshape(len(motions), -1)
    sizes = np.where(np.isnan(motions[:, 0, 0]), np.inf, np.square(windows).sum(1))
    batch = min(max(_CELLS // len(motions), 1), 256)
    for first in range(0, len(fingerprints), batch):
        some = fingerprints[first : first + batch]
        distances = sizes - 2 * hands(some[:, _MIDDLE]).reshape(len(some), -1) @ windows.T
        distances[distances > minimum_filter1d(distances, FPS, axis=1)] = np.inf
        nearest = np.argpartition(distances, _CANDIDATES, axis=1)[:, :_CANDIDATES]
        tried = (nearest[..., None] + _NEARBY).reshape(len(some), -1).clip(0, len(motions) - 1)
        doubts = _doubts_alone(some[:, None], _around(motions, tried))
        for number, place in np.argwhere((doubts <= 1) & np.isfinite(sizes[tried])).tolist():
            yield first + number, int(tried[number, place]), float(doubts[number, place])
