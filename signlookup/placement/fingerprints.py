"""This module makes motion fingerprints, by which the very same footage is recognised again.

A fingerprint follows seven points of one person for four seconds. It is in shoulder widths, so it
outlives re-encoding, resizing and cropping. It holds no handshapes and no face.
"""

import base64
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from scipy.ndimage import minimum_filter1d

from signlookup.core.landmarks import hands_of, normalise
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_ELBOW, LEFT_SHOULDER, NOSE, RIGHT_ELBOW, Track

_REACH, _STEP = 48, 3
"""A fingerprint reaches so many frames to each side of its middle, in steps of so many."""
_OFFSETS = np.arange(-_REACH, _REACH + 1, _STEP)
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
"""A point that is further off than so many shoulder widths is simply wrong, and counts no more."""
_NOISE, _PER_TRAVEL, _PER_SPREAD = 0.008, 0.011, 0.55
"""The mean error allowed grows with how far the hands travel: anybody's lone sign looks much like
another's, and four seconds of running signing like nothing else. See benchmarks/traces.py."""
_WORST_HAND, _CORE_LEEWAY = 0.19, 5
_WORST_MOMENT = 0.12
"""Footage that is encoded and tracked again stays nearer than this, and other signing does not."""

_BLOCK, _CELLS, _CANDIDATES = 5 * 60 * FPS, 2**23, 4


def motion(track: Track) -> np.ndarray:
    """Reduce a track to (frames, 7, 2): both palms, fingertips and elbows, and the nose.

    A frame in which the person is not seen is NaN.
    """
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
    """A fingerprint's (33, 7, 2) `points` are `motion` at every third frame around a middle."""

    points: np.ndarray

    @classmethod
    def of(cls, track: Track, middle: int) -> "Fingerprint":
        """Take the fingerprint of a track around a frame of its video."""
        part = _context(track, middle)
        return cls(_around(motion(part), np.array(middle - part.first_frame)))

    @classmethod
    def parse(cls, text: str) -> "Fingerprint":
        """Read what `text()` wrote, and raise ValueError for anything else."""
        values = np.frombuffer(base64.urlsafe_b64decode(text.removeprefix(_PREFIX)), np.int8)
        points = np.where(values == _ABSENT, np.nan, values / _PER_WIDTH).astype(np.float32)
        return cls(points.reshape(len(_OFFSETS), _POINTS, 2))

    def text(self) -> str:
        """Write the fingerprint as a word that starts with a letter, which spreadsheets keep."""
        values = np.nan_to_num(np.round(self.points * _PER_WIDTH), nan=_ABSENT).astype(np.int8)
        return _PREFIX + base64.urlsafe_b64encode(values.tobytes()).decode()


class Place(NamedTuple):
    """A place is where a fingerprint's middle was found, with an `error` of at most 1.

    `track` is a position among the tracks that were searched, and `frame` is a frame of its video.
    """

    error: float
    track: int
    frame: int


def _context(track: Track, middle: int) -> Track:
    """Cut out what a fingerprint needs, with room for the filters that steady the shoulders."""
    return track.cut(middle - _REACH - 2 * FPS, middle + _REACH + 2 * FPS)


def _around(points: np.ndarray, middles: np.ndarray) -> np.ndarray:
    """Sample (..., 33, 7, 2) points around some rows of `motion`, with NaN beyond its ends."""
    padded = np.concatenate([points, np.full((1, _POINTS, 2), np.nan, np.float32)])
    rows = middles[..., None] + _OFFSETS
    return np.asarray(padded[np.where((rows >= 0) & (rows < len(points)), rows, -1)])


def _pose_distances(fingerprints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Compute (..., 33) mean distances between (..., 33, 7, 2) points, NaN where unknown."""
    return np.asarray(np.minimum(np.linalg.norm(fingerprints - seen, axis=-1), _FAR).mean(-1))


def _mean(values: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Average the last axis over the mask `rows`."""
    return np.asarray(np.where(rows, values, 0).sum(-1) / np.maximum(rows.sum(-1), 1))


def _spread(fingerprints: np.ndarray, rows: np.ndarray) -> np.ndarray:
    """Measure how far a fingerprint is from its mean pose: about what other signing would score."""
    pose = _mean(np.moveaxis(fingerprints, -3, -1), rows[..., None, None, :])
    return _mean(_pose_distances(fingerprints, pose[..., None, :, :]), rows)


def _relative_errors(
    fingerprints: np.ndarray, seen: np.ndarray, rows: np.ndarray, allowed: np.ndarray
) -> np.ndarray:
    """Compute the mean error as a share of what is allowed, or infinity if a hand does not fit.

    A sign that was cut out leaves its surroundings, so the middle must fit about as they do.
    """
    apart = np.linalg.norm(fingerprints - seen, axis=-1)
    hand = np.minimum((apart[..., :2] + apart[..., 2:4]).max(-1) / 2, 2 * _WORST_HAND)
    count, ordered = rows.sum(-1), np.sort(np.where(rows, hand, np.inf), axis=-1)
    noise = _NOISE + _mean(ordered, np.arange(len(_OFFSETS)) < count[..., None] / 2)
    fits = (_mean(hand, rows) <= _WORST_HAND) & (_mean(hand, rows & _CORE) <= _CORE_LEEWAY * noise)
    known = (count >= _FEWEST_ROWS) & (rows & _CORE).any(-1)
    error = _mean(_pose_distances(fingerprints, seen), rows)
    return np.where(known & fits, error / allowed, np.inf)


def _known(fingerprints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    return ~np.isnan(fingerprints[..., 0, 0] + seen[..., 0, 0])


def _search_errors(fingerprints: np.ndarray, seen: np.ndarray) -> np.ndarray:
    """Compute the relative errors of places that no other evidence points to."""
    rows = _known(fingerprints, seen)
    steps = np.minimum(np.linalg.norm(np.diff(fingerprints[..., :2, :], axis=-3), axis=-1), _FAR)
    travel = np.nansum(steps.sum(-1) * rows[..., 1:], -1)
    allowed = _NOISE + np.minimum(_PER_TRAVEL * travel, _PER_SPREAD * _spread(fingerprints, rows))
    return _relative_errors(fingerprints, seen, rows, allowed)


def fit_error(fingerprint: Fingerprint, track: Track, middle: int) -> float:
    """Measure a fingerprint's error at a frame that other evidence points to. Up to 1 is a fit.

    The middle and either side of it are enough, since an edit may have cut the other away.
    """
    part = _context(track, middle)
    seen = _around(motion(part), middle - part.first_frame + _NEARBY)
    rows = _known(fingerprint.points, seen) & _SIDES[:, None]
    allowed = 2 * _NOISE + _PER_SPREAD * _spread(fingerprint.points, rows)
    return float(_relative_errors(fingerprint.points, seen, rows, allowed).min())


def fits_throughout(fingerprint: Fingerprint, track: Track, middle: int, frames: int) -> bool:
    """Tell whether the pose fits in every half second of so many frames around a middle."""
    part = _context(track, middle)
    seen = _around(motion(part), middle - part.first_frame + _NEARBY)
    apart = np.nan_to_num(_pose_distances(fingerprint.points, seen))[:, abs(_OFFSETS) <= frames / 2]
    windows = sliding_window_view(apart, min(_FEWEST_ROWS, apart.shape[1]), axis=1)
    return bool(windows.mean(2).max(1).min() <= _WORST_MOMENT)


def best_places(fingerprints: Sequence[Fingerprint], tracks: Iterable[Track]) -> list[Place | None]:
    """Find each fingerprint in some tracks, by its motion alone.

    One that is not found, or that one track shows twice, gives None.
    """
    if not fingerprints:
        return []
    points = np.stack([fingerprint.points for fingerprint in fingerprints])
    found: list[list[Place]] = [[] for _ in fingerprints]
    for motions, owners, frames in _blocks(tracks):
        for number, row, error in _matches(points, motions):
            found[number].append(Place(error, int(owners[row]), int(frames[row])))
    return [_unambiguous(places) for places in found]


def _unambiguous(places: list[Place]) -> Place | None:
    """Choose the best place, unless another moment of the same track fits nearly as well."""
    best = min(places, default=None)
    ambiguous = best and any(
        other.track == best.track
        and abs(other.frame - best.frame) > FPS // 2
        and other.error < 1.5 * best.error
        for other in places
    )
    return None if ambiguous else best


def _blocks(tracks: Iterable[Track]) -> Iterator[tuple[np.ndarray, ...]]:
    """Yield the motion of short tracks end to end, with the track and the frame of each row."""
    block, gap = [], np.full((_REACH, _POINTS, 2), np.nan, np.float32)
    for number, track in enumerate(tracks):
        rows = np.arange(len(track.points) + _REACH)
        points = np.concatenate([motion(track), gap])
        block.append((points, np.full_like(rows, number), track.first_frame + rows))
        if sum(len(frames) for *_, frames in block) >= _BLOCK:
            yield tuple(map(np.concatenate, zip(*block, strict=True)))
            block = []
    if block:
        yield tuple(map(np.concatenate, zip(*block, strict=True)))


def _matches(fingerprints: np.ndarray, motions: np.ndarray) -> Iterator[tuple[int, int, float]]:
    """Yield (fingerprint, row, error) wherever a fingerprint fits a block of motion.

    The hands around the middle pick a few rows for each fingerprint, and there all of it must fit.
    """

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
        errors = _search_errors(some[:, None], _around(motions, tried))
        for number, place in np.argwhere((errors <= 1) & np.isfinite(sizes[tried])).tolist():
            yield first + number, int(tried[number, place]), float(errors[number, place])
