"""This module sets the start and end of each hit, for every kind of search.

Many spans around a hit are weighed by how much the signing changes at their ends, by how like the
query they are, and by their length. The hit gets their weighted mean.
"""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cache
from itertools import compress

import numpy as np
from scipy.special import softmax

from signlookup.core.occurrences import Match, Timeline
from signlookup.core.spans import FPS, to_frame, to_seconds
from signlookup.core.threads import map_in_threads
from signlookup.models.layers import squared_norm, unit
from signlookup.spotting.pooling import (
    USUAL_LENGTH,
    PoolingSpace,
    WindowSpans,
    phase_weights,
    pool_occurrences,
)
from signlookup.spotting.queries import Query
from signlookup.spotting.windows import WINDOW, Features, as_floats, cut, feature_rows
from signlookup_index.whitening import has_signing

_OFFSETS = np.array([1, 3, 5, 7, 9, 11, 13, 16, 19, 23, 28])
"""A span starts and ends one of these numbers of frames from the middle of the hit."""
_MIDDLE = WINDOW // 2
_STARTS, _ENDS = (grid.ravel() for grid in np.meshgrid(_MIDDLE - _OFFSETS, _MIDDLE + _OFFSETS))
_SIDE = 4
"""The change at a boundary compares this many frames before it with as many after it."""

_SIMILARITY, _CHANGE, _RESTING, _FOUND_LENGTH, _OFF_CENTRE = 15.0, 1.0, 0.1, 0.7, 0.5
"""These weigh the evidence for a span. They were chosen on glossed sentences.

The last two keep the span near the length and the middle of the hit as it was found.
"""
_USUAL, _EXAMPLES, _TOKENS = 0.7, 0.7, 2.0
"""These draw a span's length to that of a usual sign, of the examples, or of a gloss's tokens."""

_SHORTEST, _GAP = 3, 2
"""A hit has at least so many frames, and two hits of one query have so many between them."""
_NEW_SIGN = 0.5
"""Two hits that touch are two signs if the `_change` where they meet is at least this."""
_BATCH = 24


@dataclass(frozen=True, eq=False)
class ExpectedSign:
    """This is what a query says about the sign whose boundaries are sought.

    It looks like one of the (N, width) `forms`, which are pooled in `space`. It
    should last about `frames` frames, and `weight` says how sure that is.
    """

    space: PoolingSpace
    forms: np.ndarray
    frames: float = USUAL_LENGTH
    weight: float = _USUAL

    @classmethod
    def of(cls, query: Query) -> "ExpectedSign":
        """Describe a query's sign by its gloss's tokens, or else by its examples."""
        context = query.context
        if context and context.tokens:
            return cls(context.space, context.prototypes.vectors, context.frames, _TOKENS)
        views = [example.frames for example in query.examples]
        space = context.space if context else PoolingSpace.identity(views[0].shape[-1])
        usual = np.log(context.frames if context else USUAL_LENGTH)
        shown = np.log([frames.shape[1] for frames in views]).mean()
        frames = np.exp(np.average([usual, shown], weights=[_USUAL, _EXAMPLES]))
        forms = np.concatenate(list(map(space.pool_sign, views)))
        return cls(space, forms, float(frames), _USUAL + _EXAMPLES)


def set_boundaries(
    features: Features, matches: Sequence[Match], sign: ExpectedSign
) -> tuple[list[Match], np.ndarray]:
    """Move the start and end of each match to where its sign most likely begins and ends.

    Also give what lies between them, pooled in the sign's space, as (N, width).
    """
    batches = (matches[first : first + _BATCH] for first in range(0, len(matches), _BATCH))
    moved = map_in_threads(lambda batch: _moved(features, batch, sign), batches)
    pooled = [np.empty((0, sign.space.width), np.float32), *(vectors for _, vectors in moved)]
    return [match for batch, _ in moved for match in batch], np.concatenate(pooled)


def _moved(
    features: Features, matches: Sequence[Match], sign: ExpectedSign
) -> tuple[list[Match], np.ndarray]:
    """Do `set_boundaries` for one batch."""
    rows = [feature_rows(match.track, match.span) for match in matches]
    corners = np.array([(row.start + row.stop) // 2 - _MIDDLE for row in rows])
    pairs = zip(matches, corners.tolist(), strict=True)
    windows = as_floats([cut(features(match.track.id), corner) for match, corner in pairs])
    white, signing = sign.space.whiten(windows), has_signing(windows)
    scores = _span_scores(
        windows, signing, np.array([max(r.stop - r.start, 1) for r in rows]), sign
    )
    scores += _SIMILARITY * _spans().cosines(white, sign.forms).max(-1)
    rough = (softmax(scores, axis=1) @ np.stack([_STARTS, _ENDS], 1)).round().astype(int)
    frames = np.array([match.track.frames for match in matches])
    starts, ends = _without_rests(signing, *rough.T).clip(-corners, frames - corners)
    fits, moved = ends - starts >= _SHORTEST, list(matches)
    for n in np.flatnonzero(fits).tolist():
        track, first = matches[n].track, matches[n].track.first_frame + int(corners[n])
        span = to_seconds(first + int(starts[n])), to_seconds(first + int(ends[n]))
        moved[n] = Match(track, *span, matches[n].query, matches[n].score)
    weights = phase_weights(starts, np.maximum(ends, starts + 1), WINDOW)
    pooled = unit((weights.reshape(len(matches), -1, WINDOW) @ white).reshape(len(matches), -1))
    if not fits.all():
        pooled[~fits] = pool_occurrences(features, sign.space, list(compress(matches, ~fits)))
    return moved, pooled


def _without_rests(signing: np.ndarray, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
    """Shorten a span of each of N windows so that it reaches at most a little into a rest.

    `signing` is (N, 64), and the result is (2, N).
    """
    rows = np.arange(WINDOW)
    inside = signing & (starts[:, None] <= rows) & (rows < ends[:, None])
    first, end = inside.argmax(1), WINDOW - inside[:, ::-1].argmax(1)
    shortened = [np.maximum(starts, first - _GAP), np.minimum(ends, end + _GAP)]
    return np.where(inside.any(1), shortened, starts)


def _span_scores(
    windows: np.ndarray, signing: np.ndarray, lengths: np.ndarray, sign: ExpectedSign
) -> np.ndarray:
    """Score every span of (N, 64, dim) windows by all but its form.

    Each window is centred on a hit, of one of `lengths`.
    """
    logs, found = np.log(_ENDS - _STARTS), lengths[:, None]
    resting = np.zeros((len(windows), WINDOW + 1))
    resting[:, 1:] = np.cumsum(~signing, 1)
    changes = np.log(0.05 + _change(windows, (*(_MIDDLE - _OFFSETS), *(_MIDDLE + _OFFSETS))))
    at_start, at_end = np.split(changes, 2, 1)
    return np.asarray(
        _CHANGE * (at_start[:, None] + at_end[:, :, None]).reshape(len(windows), -1)
        - _RESTING * (resting[:, _ENDS] - resting[:, _STARTS])
        - _OFF_CENTRE * (((_STARTS + _ENDS) / 2 - _MIDDLE) / found) ** 2
        - _FOUND_LENGTH * (logs - np.log(found)) ** 2
        - sign.weight * (logs - np.log(sign.frames)) ** 2
    )


def _change(windows: np.ndarray, rows: tuple[int, ...]) -> np.ndarray:
    """Measure how unlike the signing is before and after each of R rows, as (N, R) from 0 to 2."""
    before, after = np.split(_sides(rows) @ windows, 2, 1)
    lengths = np.sqrt(squared_norm(before).clip(min=1e-12) * squared_norm(after).clip(min=1e-12))
    return np.asarray(1 - np.vecdot(before, after) / lengths[..., 0])


@cache
def _sides(rows: tuple[int, ...]) -> np.ndarray:
    """Make the (2 R, 64) masks of the frames before each of R rows, and then of those after."""
    distances = np.arange(WINDOW) + 0.5 - np.array(rows)[:, None]
    masks = [abs(distances - side * _SIDE / 2) < _SIDE / 2 for side in (-1, 1)]
    return np.concatenate(masks, dtype=np.float32)


@cache
def _spans() -> WindowSpans:
    return WindowSpans(phase_weights(_STARTS, _ENDS, WINDOW))


def one_per_sign(features: Features, matches: Iterable[Match]) -> list[Match]:
    """Drop each match that is a part of the same sign as a better one. They must come best first.

    Two that touch or overlap are one sign, unless the signing changes where they meet. The weaker
    one is then cut back, so that a gap parts them.
    """
    taken: Timeline[None] = Timeline()
    kept, gap = [], _GAP / FPS
    for match in matches:
        near = taken.near(replace(match, start=match.start - gap, end=match.end + gap))
        first, last = start, end = to_frame(match.start), to_frame(match.end)
        joins = []
        for other in (other for other, _ in near if other.track.id == match.track.id):
            before, after = to_frame(other.start), to_frame(other.end)
            if before - _GAP < last and first < after + _GAP:
                if before + after < first + last:
                    start = max(start, after + _GAP)
                    joins.append(after)
                else:
                    end = min(end, before - _GAP)
                    joins.append(before)
        if end - start < max(_SHORTEST, (last - first) / 2):
            continue
        if all(_starts_anew(features, match, frame) for frame in joins):
            kept.append(replace(match, start=to_seconds(start), end=to_seconds(end)))
            taken.add(kept[-1], None)
    return kept


def _starts_anew(features: Features, match: Match, frame: int) -> bool:
    """Tell whether the signing changes near a frame as much as it does between two signs."""
    window = cut(features(match.track.id), frame - match.track.first_frame - _MIDDLE)
    rows = tuple(range(_MIDDLE - _GAP, _MIDDLE + _GAP + 1))
    return bool(_change(as_floats([window]), rows).max() >= _NEW_SIGN)
