"""This module finds one performance of the sign in a dictionary clip, without rests or repeats."""

import numpy as np
from scipy.ndimage import minimum_filter1d

from signlookup.core.landmarks import REST_HEIGHT, hand_use, hands_of, normalise
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_SHOULDER
from signlookup.features.trim.postures import CHEST, Postures, Rows, stretches
from signlookup.features.trim.stills import DEPARTS, LONG, STILL, Still, clip_rests, cut_frame

VERSION = 1
"""Raise this when other rows are chosen: what was made from stored examples is then made anew."""

# These are numbers of frames.
_MIN_FRAMES, _MAX_TRANSITION, _CLEAR_REST = 4, 12, 12
_MIN_PERFORMANCE, _PAUSE, _MAX_REPLAY_GAP = 6, 10, 30
_MAX_COMPARED, _SAMPLES = 80, 12

_LONG_HOLD = 20
"""A longer hold before or after the movement would crowd it out, so only a little stays."""

LONGEST_TOKEN = 30
"""A named span of up to so many frames has no room for rests: it is the sign."""

_SLOW_MOTION = 1.35
"""A performance that takes this many times as long as another is a slowed replay."""

_REPLAY_COST = 0.56
"""Two performances differ in step by at most this share of what they differ out of step."""

_JUMP, _ALIKE = 0.08, 0.1
"""In shoulder widths, a longer step may be a video cut, and closer postures are alike."""


def _first_performance(postures: Postures) -> Rows:
    """Find the rows of one performance at natural speed, or all rows if there is no replay.

    Many signs repeat their movement, so similarity is not enough. The other performance must also
    be slowed down, or follow a cut or a pause.
    """
    stride = len(postures) // _MAX_COMPARED + 1
    thinned = postures[::stride]
    count, shortest = len(thinned), max(_MIN_PERFORMANCE // stride, 3)
    ends, starts = np.triu_indices(count - shortest + 1)
    lengths = count - starts
    possible = (ends >= shortest) & (lengths > ends / 4.5) & (lengths < 4.5 * ends)
    possible &= starts - ends <= _MAX_REPLAY_GAP // stride
    ends, starts, lengths = ends[possible], starts[possible], lengths[possible]
    if not len(ends):
        return 0, len(postures)
    distances, share = thinned.pairwise_distances(), np.linspace(0, 1, _SAMPLES)
    one = np.outer(ends - 1, share).round().astype(int)
    other = starts[:, None] + np.outer(lengths - 1, share).round().astype(int)
    near = (minimum_filter1d(distances, 3, axis=1) + distances) / 2
    in_step = near[one, other].mean(1)
    out_of_step = distances[one[:, :, None], other[:, None]].mean((1, 2))
    cost = (in_step + 0.005) / (out_of_step + 0.005) + 0.5 * (starts - ends) / count
    best = int(cost.argmin())
    end, start, ratio = int(ends[best]), int(starts[best]), lengths[best] / ends[best]
    steps = thinned.steps()
    join = steps[max(end - 2, 0) : start + 1].max()
    usual = np.percentile(np.r_[steps[: end - 2], steps[start + 1 :]], 75)
    paused = postures.still(_PAUSE, _JUMP / 2)[end * stride - 1 : start * stride + 1].all(1).any()
    edited = ratio > _SLOW_MOTION or join > max(_JUMP, 1.7 * usual) or paused
    if cost[best] > _REPLAY_COST or not edited:
        return 0, len(postures)
    return (start * stride, len(postures)) if ratio < 1 / _SLOW_MOTION else (0, end * stride)


def stroke(hands: np.ndarray, hold: int = 2 * FPS) -> tuple[int, int] | None:
    """Find the rows of (T, 2, 21, 3) hands without the rest, rise and fall at either end.

    A clip may open or close on raised hands that keep still for `hold` frames: that is the sign.
    Returns None if no hand is raised.
    """
    use = hand_use(hands)
    if not use.any():
        return None
    up = np.flatnonzero(use.max(1) >= min(0.5, use.max() / 2))
    first, end = int(up[0]), int(up[-1]) + 1
    lead = _lead_in(hands[first:end], use[first:end], hold, from_rest=first > 0)
    tail = _lead_in(hands[first:end][::-1], use[first:end][::-1], hold, from_rest=end < len(hands))
    if end - first - lead - tail < 4:
        return first, end
    return first + lead, end - tail


def _lead_in(hands: np.ndarray, use: np.ndarray, hold: int, *, from_rest: bool) -> int:
    """Count the opening frames that only wait, or lift the hands to where the sign begins."""
    if len(hands) < 8:
        return 0
    step = np.nan_to_num(np.diff(hands[..., :2], axis=0))
    moving = (np.linalg.norm(step, axis=-1).mean(-1) * use[1:]).max(1) > 0.012
    waited = int(moving.argmax())
    start = waited - 3 if waited > 6 else 0
    height = np.where(use > 0, hands[..., 1].mean(-1), REST_HEIGHT).min(1)
    if not (from_rest or height[start] > 0.75):
        return start if waited > hold else 0
    rise = -np.diff(height[max(start, waited) :])
    limit = len(rise) // 3
    if limit < 1 or rise[: min(limit, 4)].max() < 0.03:
        return start
    peak = int(rise[: min(limit, 6)].argmax())
    slowed = np.flatnonzero(rise[peak:limit] < max(0.03, 0.35 * rise[peak]))
    return max(start, waited) + (peak + int(slowed[0]) if len(slowed) else limit)


def signing_span(points: np.ndarray, *, named: bool = False) -> Rows | None:
    """Find the rows of a clip that hold one performance of its sign, or None if no hand is raised.

    If a person has `named` this span, only the rests at its ends are trimmed.
    """
    if not len(points):
        return None
    normalised = normalise(points)
    hands, postures = hands_of(normalised), Postures.of(normalised)
    used = hand_use(hands).max(1) > 0
    if not used.any() or (named and len(points) <= LONGEST_TOKEN):
        return stroke(hands)
    absent = np.isnan(points[:, LEFT_SHOULDER, 0])
    rests = clip_rests(postures, absent)
    if not named and not any(rest.first - absent.argmin() < _MIN_FRAMES for rest in rests):
        # First, since a hold in slow motion would pass for a rest.
        first, end = _first_performance(postures)
        if end - first < len(points) and (rows := signing_span(points[first:end])):
            return first + rows[0], first + rows[1]
    while not (parts := _moving_parts(postures, rests, absent, used)):
        # Nothing but stillness: the sign is held, and in the highest posture.
        if not (up := [rest for rest in rests if not rest.hangs]):
            return stroke(hands)
        highest = min(up, key=lambda rest: rest.height)
        rests = [rest for rest in rests if rest.hangs or not rest.resembles(highest)]
    rows = (parts[0][0], parts[-1][1]) if named else _main_part(postures, parts)
    first, end = _trim_transitions(hands, postures, rows, rests)
    shown = (0, end - first) if named else _first_performance(postures[first:end])
    return first + shown[0], first + shown[1]


def widest_span(points: np.ndarray, sign: Rows) -> Rows:
    """Find the rows around a clip's trimmed `sign` up to the rests that are beyond doubt.

    Such a rest hangs, is parted from the sign by a video cut, or is at ease and lies both before
    and after the sign. Of a doubtful one at either end, only as much stays as a hold would last.
    """
    normalised, absent = normalise(points), np.isnan(points[:, LEFT_SHOULDER, 0])
    hands, postures, middle = hands_of(normalised), Postures.of(normalised), sum(sign) // 2
    rests = clip_rests(postures, absent)

    def is_sure(rest: Still) -> bool:
        before = rest.first < middle
        onward = postures[rest.end - 1 :] if before else postures[: rest.first + 1][::-1]
        twins = (other for other in rests if (other.first < middle) != before)
        returns = rest.posture.at_ease() and any(map(rest.resembles, twins))
        return bool(rest.hangs or returns or (rest.height > CHEST and cut_frame(onward)))

    sure = list(filter(is_sure, rests))
    parts = _moving_parts(postures, sure, absent, hand_use(hands).max(1) > 0)
    if not (part := next((rows for rows in parts if rows[0] <= middle < rows[1]), None)):
        return sign
    first, end = _trim_transitions(hands, postures, part, sure)
    for rest in rests:
        if rest.first - _PAUSE <= first < rest.end <= middle:
            first = max(first, rest.end - _PAUSE)
        if middle <= rest.first < end <= rest.end + _PAUSE:
            end = min(end, rest.first + _PAUSE)
    return first, end


def retrim(points: np.ndarray, *, named: bool = False) -> Rows:
    """Find the sign in rows that were trimmed before, perhaps only to where the hands were up."""
    normalised, whole = normalise(points), (0, len(points))
    found, postures = signing_span(points, named=named), Postures.of(normalised)
    # Each trimming of the rise and fall would take a little more of the sign.
    if not found or found == stroke(hands_of(normalised)):
        return whole
    if found[1] - found[0] < _CLEAR_REST and len(points) - (found[1] - found[0]) < LONG:
        return whole
    # With the hanging hands gone, a sign's own holds would pass for rests: only clear ones count.
    top = postures[slice(*found)].heights().min()
    for rest in clip_rests(postures, np.isnan(points[:, LEFT_SHOULDER, 0])):
        clear = rest.posture.settled() and len(rest) >= _CLEAR_REST and top < rest.height - DEPARTS
        long_opening = rest.first == 0 and len(rest) >= LONG and rest.posture.at_ease()
        if clear or rest.hangs or long_opening:
            return found
    return found if _first_performance(postures) != whole else whole


def _moving_parts(
    postures: Postures, rests: list[Still], absent: np.ndarray, used: np.ndarray
) -> list[Rows]:
    """Find what lies between the rests and the frames that show nobody, if it departs from rest."""
    between, departs = np.ones(len(postures), bool), used.copy()
    for first, end in stretches(absent):
        between[first:end] = end - first < _MIN_FRAMES
    for rest in rests:
        between[rest.first : rest.end] = False
        departs &= postures.distance(rest.posture) > DEPARTS
    return [rows for rows in stretches(between) if departs[slice(*rows)].sum() >= _MIN_FRAMES]


def _main_part(postures: Postures, parts: list[Rows]) -> Rows:
    """Pick the first part that is more than a fidget, unless it is the slow one of two."""
    heights = postures.heights().min(1)
    floor = heights.max() + 0.3

    def weight(first: int, end: int) -> float:
        lift = floor - np.percentile(heights[first:end], 25)
        # The clip may open or close on a reach for the keyboard.
        whole = first > 0 and end < len(postures)
        return float(lift * min((end - first) / 8, 1) * (1 if whole else 0.55))

    weights = [weight(*rows) for rows in parts]
    chosen = next(p for p, w in zip(parts, weights, strict=True) if w >= 0.7 * max(weights))
    performances = [rows for rows in parts if rows == chosen or _alike(postures, rows, chosen)]
    quickest = min(end - first for first, end in performances)
    return next(rows for rows in performances if rows[1] - rows[0] < _SLOW_MOTION * quickest)


def _alike(postures: Postures, one: Rows, other: Rows) -> bool:
    """Tell whether each of two parts passes through the other's postures, at whatever pace."""
    rows = [np.linspace(first, end - 1, 24).round().astype(int) for first, end in (one, other)]
    distances = postures[rows[0][:, None]].distance(postures[rows[1]])
    return bool(max(np.percentile(distances.min(axis), 75) for axis in (0, 1)) < _ALIKE)


def _trim_transitions(
    hands: np.ndarray, postures: Postures, rows: Rows, rests: list[Still]
) -> Rows:
    """Trim from a part the transitions from the rest before it and to the rest after it."""
    first, end = rows
    before = next((rest for rest in rests if rest.end == first), None)
    after = next((rest for rest in rests if rest.first == end), None)
    lead = _transition_length(postures[first - 1 : end], before) if before else None
    tail = _transition_length(postures[first : end + 1][::-1], after) if after else None
    # `stroke` trims the other ends, and must see the hands hang if they do.
    start = first - (before is not None) if lead is None else first + lead
    stop = end + (after is not None) if tail is None else end - tail
    if stop - start < _MIN_FRAMES or not (inner := stroke(hands[start:stop])):
        return rows
    without_holds = stroke(hands[start:stop], _LONG_HOLD) or inner
    if (kept := postures[start:stop][slice(*without_holds)]).distance(kept[0]).max() > DEPARTS:
        inner = without_holds
    return start + inner[0] if lead is None else start, start + inner[1] if tail is None else stop


def _transition_length(postures: Postures, rest: Still) -> int | None:
    """Count the frames that only take the hands from a rest to the sign.

    The first of `postures` is the rest's last, and is not counted. Returns None if the hands rise
    from hanging.
    """
    if landing := cut_frame(postures):
        return landing - 1
    if rest.hangs:
        return None
    if rest.height < CHEST and len(rest) < LONG:
        return -min(_MIN_FRAMES, len(rest))  # It may be the sign's own hold, so a little stays.
    away = postures.distance(rest.posture)
    start = max(int((away > 2 * STILL).argmax()), 1) - 1
    # The transition ends where the hands stop gaining on the rest, whether they slow down or turn.
    gain = np.diff(away)[start:]
    limit = int(np.clip(len(gain) * 2 // 5, 1, _MAX_TRANSITION))
    peak = int(gain[: min(limit, _MAX_TRANSITION // 2)].argmax())
    slowed = np.flatnonzero(gain[peak:limit] < 0.4 * gain[peak])
    return start + (peak + int(slowed[0]) if len(slowed) else min(limit - 1, peak + 3))
