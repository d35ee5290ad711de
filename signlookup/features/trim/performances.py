"""This module finds one performance of the sign in a dictionary clip, without rests or repeats."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

import numpy as np
from scipy.ndimage import minimum_filter1d

from signlookup.core.errors import NoSigningError
from signlookup.core.landmarks import REST_HEIGHT, effort, hand_use, hands_of, normalise
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import FPS, to_frame
from signlookup.core.tracks import LEFT_SHOULDER, Track
from signlookup.features.trim.postures import CHEST, Postures, Rows, stretches
from signlookup.features.trim.rests import sign_between
from signlookup.features.trim.stills import DEPARTS, LONG, STILL, Still, clip_rests, leap

if TYPE_CHECKING:
    from signlookup_index import Store


_SHORTEST_SHOWING, _MOST_ROWS, _SAMPLES = 6, 80, 12
_PAUSE, _LONGEST_GAP = 10, 30
SLOWER = 1.35
_REPLAY_COST = 0.56
"""The most by which two showings differ in step, as a share of what they do out of step."""
_JUMP = 0.08


def first_showing(postures: Postures) -> Rows:
    """The rows of one showing, at natural speed; all of them if the sign is shown once.

    Many signs repeat their movement, so likeness is not enough. The other showing must also be
    slowed down, or follow a cut or a pause.
    """
    stride = len(postures) // _MOST_ROWS + 1
    thinned = postures[::stride]
    count, shortest = len(thinned), max(_SHORTEST_SHOWING // stride, 3)
    ends, starts = np.triu_indices(count - shortest + 1)
    lengths = count - starts
    possible = (ends >= shortest) & (lengths > ends / 4.5) & (lengths < 4.5 * ends)
    possible &= starts - ends <= _LONGEST_GAP // stride
    ends, starts, lengths = ends[possible], starts[possible], lengths[possible]
    if not len(ends):
        return 0, len(postures)
    among, share = thinned.among(), np.linspace(0, 1, _SAMPLES)
    one = np.outer(ends - 1, share).round().astype(int)
    other = starts[:, None] + np.outer(lengths - 1, share).round().astype(int)
    near = (minimum_filter1d(among, 3, axis=1) + among) / 2
    unlike = near[one, other].mean(1)
    chance = among[one[:, :, None], other[:, None]].mean((1, 2))
    cost = (unlike + 0.005) / (chance + 0.005) + 0.5 * (starts - ends) / count
    best = int(cost.argmin())
    end, start, ratio = int(ends[best]), int(starts[best]), lengths[best] / ends[best]
    steps = thinned.steps()
    join = steps[max(end - 2, 0) : start + 1].max()
    usual = np.percentile(np.r_[steps[: end - 2], steps[start + 1 :]], 75)
    paused = postures.still(_PAUSE, _JUMP / 2)[end * stride - 1 : start * stride + 1].all(1).any()
    edited = ratio > SLOWER or join > max(_JUMP, 1.7 * usual) or paused
    if cost[best] > _REPLAY_COST or not edited:
        return 0, len(postures)
    return (start * stride, len(postures)) if ratio < 1 / SLOWER else (0, end * stride)


def stroke(hands: np.ndarray, hold: int = 2 * FPS) -> tuple[int, int] | None:
    """The rows of (T, 2, 21, 3) hands less the rest, rise and fall at either end.

    A clip may open or close on raised hands that keep still for `hold` frames: that is the sign.
    """
    use = hand_use(hands)
    if not use.any():
        return None
    up = np.flatnonzero(use.max(1) >= min(0.5, use.max() / 2))
    first, end = int(up[0]), int(up[-1]) + 1
    lead = _approach(hands[first:end], use[first:end], hold, from_rest=first > 0)
    tail = _approach(hands[first:end][::-1], use[first:end][::-1], hold, from_rest=end < len(hands))
    if end - first - lead - tail < 4:
        return first, end
    return first + lead, end - tail


def _approach(hands: np.ndarray, use: np.ndarray, hold: int, *, from_rest: bool) -> int:
    """How many opening frames only wait, or lift the hands to where the sign begins."""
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


_AS_MUCH = 0.5

VERSION = 1
"""Raise this when other rows are chosen: what was made from stored examples is then made anew."""

_SHORTEST, _LONGEST_WAY, _PLAIN = 4, 12, 12
_ALIKE = 0.1
_LONG_HOLD = 20
"""A longer hold before or after the movement would crowd it out, so only a little stays."""
_TOKEN = 30
"""A named span of up to so many frames has no room for rests: it is the sign."""


def signing_span(points: np.ndarray, *, named: bool = False) -> Rows | None:
    """The rows of a clip that hold one performance of its sign, or None if no hand is raised.

    If a person has `named` this span, nothing goes but rest at its ends.
    """
    if not len(points):
        return None
    normalised = normalise(points)
    hands, postures = hands_of(normalised), Postures.of(normalised)
    if not (used := hand_use(hands).max(1) > 0).any() or (named and len(points) <= _TOKEN):
        return stroke(hands)
    absent = np.isnan(points[:, LEFT_SHOULDER, 0])
    rests = clip_rests(postures, absent)
    if not named and not any(rest.first - absent.argmin() < _SHORTEST for rest in rests):
        # First, since a hold in slow motion would pass for a rest.
        first, end = first_showing(postures)
        if end - first < len(points) and (rows := signing_span(points[first:end])):
            return first + rows[0], first + rows[1]
    while not (parts := _parts(postures, rests, absent, used)):
        # Nothing but stillness: the sign is held, and in the highest posture.
        if not (up := [rest for rest in rests if not rest.hangs]):
            return stroke(hands)
        highest = min(up, key=lambda rest: rest.height)
        rests = [rest for rest in rests if rest.hangs or not rest.like(highest)]
    rows = (parts[0][0], parts[-1][1]) if named else _clearest(postures, parts)
    first, end = _less_the_ways(hands, postures, rows, rests)
    shown = (0, end - first) if named else first_showing(postures[first:end])
    return first + shown[0], first + shown[1]


def narrowed(points: np.ndarray, *, named: bool = False) -> Rows:
    """The sign in rows that were trimmed before, perhaps only to where the hands were raised."""
    normalised, whole = normalise(points), (0, len(points))
    found, postures = signing_span(points, named=named), Postures.of(normalised)
    # Each trimming of the rise and fall would take a little more of the sign.
    if not found or found == stroke(hands_of(normalised)):
        return whole
    if found[1] - found[0] < _PLAIN and len(points) - (found[1] - found[0]) < LONG:
        return whole
    # With the hanging hands gone, a sign's own holds would pass for rests: only plain ones count.
    top = postures[slice(*found)].heights().min()
    for rest in clip_rests(postures, np.isnan(points[:, LEFT_SHOULDER, 0])):
        plain = rest.posture.settled() and len(rest) >= _PLAIN and top < rest.height - DEPARTS
        if (
            plain
            or rest.hangs
            or (rest.posture.at_ease() and len(rest) >= LONG and rest.first == 0)
        ):
            return found
    return found if first_showing(postures) != whole else whole


def _parts(
    postures: Postures, rests: list[Still], absent: np.ndarray, used: np.ndarray
) -> list[Rows]:
    """What lies between the rests and the frames that show nobody, if it departs from rest."""
    between, departs = np.ones(len(postures), bool), used.copy()
    for first, end in stretches(absent):
        between[first:end] = end - first < _SHORTEST
    for rest in rests:
        between[rest.first : rest.end] = False
        departs &= postures.distance(rest.posture) > DEPARTS
    return [rows for rows in stretches(between) if departs[slice(*rows)].sum() >= _SHORTEST]


def _clearest(postures: Postures, parts: list[Rows]) -> Rows:
    """The first part that is more than a fidget, unless it is the slow one of two."""
    heights = postures.heights().min(1)
    floor = heights.max() + 0.3

    def weight(first: int, end: int) -> float:
        lift = floor - np.percentile(heights[first:end], 25)
        # The clip may open or close on a reach for the keyboard.
        whole = first > 0 and end < len(postures)
        return float(lift * min((end - first) / 8, 1) * (1 if whole else 0.55))

    weights = [weight(*rows) for rows in parts]
    chosen = next(p for p, own in zip(parts, weights, strict=True) if own >= 0.7 * max(weights))
    showings = [rows for rows in parts if rows == chosen or _alike(postures, rows, chosen)]
    quickest = min(end - first for first, end in showings)
    return next((first, end) for first, end in showings if end - first < SLOWER * quickest)


def _alike(postures: Postures, one: Rows, other: Rows) -> bool:
    """Whether each passes through the other's postures, at whatever pace."""
    rows = [np.linspace(first, end - 1, 24).round().astype(int) for first, end in (one, other)]
    among = postures[rows[0][:, None]].distance(postures[rows[1]])
    return bool(max(np.percentile(among.min(axis), 75) for axis in (0, 1)) < _ALIKE)


def _less_the_ways(hands: np.ndarray, postures: Postures, rows: Rows, rests: list[Still]) -> Rows:
    """A part without the way from the rest before it and to the rest after it."""
    first, end = rows
    before = next((rest for rest in rests if rest.end == first), None)
    after = next((rest for rest in rests if rest.first == end), None)
    lead = _way(postures[first - 1 : end], before) if before else None
    tail = _way(postures[first : end + 1][::-1], after) if after else None
    # `stroke` trims the other ends, and must see the hands hang if they do.
    start = first - (before is not None) if lead is None else first + lead
    stop = end + (after is not None) if tail is None else end - tail
    if stop - start < _SHORTEST or not (inner := stroke(hands[start:stop])):
        return rows
    brisk = stroke(hands[start:stop], _LONG_HOLD) or inner
    if (own := postures[start:stop][slice(*brisk)]).distance(own[0]).max() > DEPARTS:
        inner = brisk
    return start + inner[0] if lead is None else start, start + inner[1] if tail is None else stop


def _way(postures: Postures, rest: Still) -> int | None:
    """How many frames after the first, which is the rest's last, only take the hands to the sign.

    None if they rise from hanging.
    """
    if landing := leap(postures):
        return landing - 1
    if rest.hangs:
        return None
    if rest.height < CHEST and len(rest) < LONG:
        return -min(_SHORTEST, len(rest))  # It may be the sign's own hold, so a little stays.
    away = postures.distance(rest.posture)
    start = max(int((away > 2 * STILL).argmax()), 1) - 1
    # The way ends where the hands stop gaining on the rest, whether they slow down or turn.
    gain = np.diff(away)[start:]
    limit = int(np.clip(len(gain) * 2 // 5, 1, _LONGEST_WAY))
    peak = int(gain[: min(limit, _LONGEST_WAY // 2)].argmax())
    slowed = np.flatnonzero(gain[peak:limit] < 0.4 * gain[peak])
    return start + (peak + int(slowed[0]) if len(slowed) else min(limit - 1, peak + 3))


def pick_sign(
    path: Path, tracks: Sequence[Track], named: tuple[int, int] | None = None
) -> tuple[Track, Track]:
    """The signer and their sign, in all of the tracks or in the frames that a person has named."""
    found = []
    for track in tracks:
        cut = track.cut(*named) if named else track
        if rows := signing_span(cut.points, named=named is not None):
            sign = sign_between(track, cut.first_frame + rows[0], cut.first_frame + rows[1])
            found.append((effort(normalise(sign.points)), track, sign))
    if not found:
        reason = "no hand is raised" if tracks else "no person was found"
        raise NoSigningError(path, f"nobody signs in this query ({reason})")
    most, signer, sign = max(found, key=lambda one: one[0])
    # A replay after a cut may be a track of its own, and in slow motion it gathers more jitter.
    for work, track, other in found:
        if work >= _AS_MUCH * most and track.end_frame <= signer.first_frame:
            signer, sign = track, other
    return signer, sign


def sign_at(store: "Store", occurrence: Occurrence) -> Track:
    """The sign in a span of a stored track. Raises `NoSigningError` if there is none."""
    record, first = occurrence.track, to_frame(occurrence.start)
    tracks = [Track.stored(store, record)] if record.frames else []
    return pick_sign(record.video.path, tracks, (first, max(to_frame(occurrence.end), first + 1)))[
        1
    ]
