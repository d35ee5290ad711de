"""This module tracks everyone in a stream of pictures, and gives landmarks for every frame."""

from collections.abc import Iterable, Iterator, Mapping

import numpy as np

from signlookup.core.tracks import BODY, LEFT_HAND, LEFT_WRIST, POINTS, RIGHT_HAND
from signlookup.tracking.body_tracker import BodyTracker, Observations, body_distance, is_clear_of
from signlookup.tracking.detector import PersonDetector
from signlookup.tracking.mediapipe_models import Body
from signlookup.tracking.pictures import Picture

_LONGEST_STEP = 6
_ON_THE_BODY = [0, 17, 5, 2]  # the body's wrist, little finger, index and thumb, as hand points

_KEY_EVERY, _CAREFUL_KEY_EVERY = 6, 3
_SEARCH_EVERY = 24  # Also how many pictures are kept, to follow a newcomer back to their entrance.
_MOST_PEOPLE = 8


def track_people(
    pictures: Iterable[Picture], start: int, *, careful: bool
) -> Iterator[Observations]:
    """Yield the observations of each tracklet, one person in one shot, as it ends.

    The first picture is frame `start`.
    """
    recent: dict[int, Picture] = {}
    step = _CAREFUL_KEY_EVERY if careful else _KEY_EVERY
    trackers: list[BodyTracker] = []
    gone: list[tuple[int, Body]] = []
    detector, searched = None, start - _SEARCH_EVERY
    for key, is_last in _key_frames(pictures, recent, start, step):
        kept: list[BodyTracker] = []
        lost: list[Body] = []
        for tracker in trackers:
            # Two trackers can end up on one person when people pass each other.
            if tracker.advance(key) and is_clear_of(tracker.body, (t.body for t in kept), 0.3):
                kept.append(tracker)
            else:
                lost.append(tracker.body)
                gone.append((tracker.frame, tracker.body))
                yield tracker.observations
        trackers = kept
        gone = [(frame, body) for frame, body in gone if frame in recent]
        eager = is_last or (not trackers and (careful or bool(gone)))
        if not (lost or eager or key - searched >= _SEARCH_EVERY):
            continue
        detector = detector or PersonDetector(recent[key].width, recent[key].height)
        searched = key
        known = [tracker.body for tracker in trackers]
        missed = [body for _, body in gone if is_clear_of(body, known, 0.5)]
        for body in detector.find(recent[key], known, missed[-_MOST_PEOPLE:]):
            if len(trackers) == _MOST_PEOPLE:
                break
            observations = Observations({key: body})
            trackers.append(BodyTracker(recent, observations, key, careful=careful))
            # Follow the newcomer back, but not into frames in which their place was taken.
            taken = [frame + 1 for frame, other in gone if body_distance(body, other) < 1]
            if (first := max([min(recent), *taken])) < key:
                back = BodyTracker(recent, observations, key, careful=careful)
                while back.frame > first and back.advance(max(back.frame - step, first)):
                    pass
    yield from (tracker.observations for tracker in trackers)


def _key_frames(
    pictures: Iterable[Picture], recent: dict[int, Picture], start: int, step: int
) -> Iterator[tuple[int, bool]]:
    """Yield every `step`th frame with False, then the last one, perhaps again, with True.

    The latest pictures are kept in `recent` meanwhile.
    """
    frame = start
    for frame, picture in enumerate(pictures, start):
        recent[frame] = picture
        recent.pop(frame - _SEARCH_EVERY - 1, None)
        if (frame - start) % step == 0:
            yield frame, False
    if frame > start:
        yield frame, True


def interpolate_landmarks(observations: Observations) -> tuple[int, np.ndarray]:
    """Give a tracklet's first frame, and its (frames, 75, 3) landmarks in pixels from there on."""
    first, last = min(observations.bodies), max(observations.bodies)
    points = np.full((last + 1 - first, POINTS, 3), np.nan, np.float32)
    _interpolate(points[:, BODY], {n - first: b.points for n, b in observations.bodies.items()})
    for side, part in enumerate((LEFT_HAND, RIGHT_HAND)):
        hand = points[:, part]
        _interpolate(hand, {n - first: h.points for n, h in observations.hands[side].items()})
        # The hand is seen more often than the body, and more closely.
        arm = points[:, LEFT_WRIST + side : LEFT_WRIST + 8 : 2, :2]
        samples = {frame - first: arm[frame - first].copy() for frame in observations.bodies}
        seen = np.flatnonzero(~np.isnan(hand[:, 0, 0]))
        _interpolate(arm, samples | {row: hand[row, _ON_THE_BODY, :2] for row in seen.tolist()})
    return first, points


def _interpolate(out: np.ndarray, samples: Mapping[int, np.ndarray]) -> None:
    """Write samples into their rows, with a smooth curve through those that are close in time."""
    if not samples:
        return
    rows = np.array(sorted(samples))
    values = np.stack([samples[row] for row in rows]).astype(np.float32)
    out[rows] = values
    steps = np.diff(rows)
    close = steps <= _LONGEST_STEP
    slopes = np.diff(values, axis=0) / steps[:, None, None].astype(np.float32)
    # Harmonic means of neighbouring slopes: the curve never overshoots a hold or a turn.
    product, total = slopes[:-1] * slopes[1:], slopes[:-1] + slopes[1:]
    through = np.divide(2 * product, total, out=np.zeros_like(total), where=product > 0)
    leaving, arriving = slopes.copy(), slopes.copy()
    joined = close[:-1] & close[1:]
    leaving[1:][joined] = arriving[:-1][joined] = through[joined]
    for offset in range(1, _LONGEST_STEP):
        at = np.flatnonzero(close & (steps > offset))
        t = (offset / steps[at])[:, None, None]
        bend = (leaving[at] - slopes[at]) * (1 - t) - (arriving[at] - slopes[at]) * t
        out[rows[at] + offset] = values[at] + offset * (slopes[at] + (1 - t) * bend)
