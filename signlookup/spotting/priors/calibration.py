"""This module fits the reranking weights to a corpus's own glosses.

Each block of glossed signing is scored with prototypes from which its own tokens are left out.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from signlookup.annotations.tokens import Token
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import FPS, iou
from signlookup.spotting.context import Weights
from signlookup.spotting.pooling import (
    CENTRES,
    INNER,
    LENGTHS,
    STEP,
    PoolingSpace,
    peak_mask,
    pool_occurrences,
)
from signlookup.spotting.priors.prototypes import (
    MAX_TOKENS,
    GlossStats,
    as_prototypes,
    log_shares,
)
from signlookup.spotting.retrieve import read_windows
from signlookup.spotting.windows import STRIDE, Features, feature_rows

_RIGHT_IOU, _LEAST_ODDS, _RIVALS, _LIKELIEST = 0.25, 0.01, 24, 8
_FEWEST_TOKENS = 50
"""Fewer tokens than this hold no rare sign, so a fit would take unknown signs for known ones."""
_PRIOR_SPREAD = np.array([3.0, 1.0, 0.25])
"""These are the prior's standard deviations for the slope, offset and frequency weights.

The prior keeps a few glosses from moving the weights far.
"""
COUNTED = 0.05
"""A hit goes into its gloss's record from this score up."""

Records = dict[str, list[float]]
"""This maps a gloss's key to the number of its right hits, and the number that was promised."""


@dataclass(frozen=True, eq=False)
class Block:
    """A block holds fully glossed stretches of one track, and the tokens in them."""

    stretches: Sequence[Occurrence]
    tokens: Sequence[Token]


def calibrate(
    features: Features,
    space: PoolingSpace,
    blocks: Sequence[Block],
    stats: Mapping[str, GlossStats],
    total: float,
    weights: Weights,
) -> tuple[Weights, Records]:
    """Fit the weights by logistic regression on the similarity peaks in some blocks.

    Also give each gloss's record on those peaks. `stats` is by gloss key, `total` is the number of
    signs glossed, and `weights` is the prior.
    """
    if sum(len(block.tokens) for block in blocks) < _FEWEST_TOKENS:
        return weights, {}
    peaks = (_labelled_peaks(features, space, block, stats, total, weights) for block in blocks)
    if not (found := [row for rows in peaks for row in rows]):
        return weights, {}
    keys, similarity, shares, right = (np.array(column) for column in zip(*found, strict=True))
    terms = np.stack([similarity - 0.5, np.ones_like(similarity), shares], axis=-1)
    fit = prior = np.array([weights.slope, weights.offset, weights.frequency])
    precision = np.diag(_PRIOR_SPREAD**-2)
    for _ in range(12):
        rivals = np.exp(terms[:, 1:] @ fit)
        against = 1 + rivals.sum(1)
        probability = expit(terms[:, 0] @ fit - np.log(against))
        # A weight raises the rivals' odds too. A step that ignored this could run on for ever.
        design = terms[:, 0] - np.einsum("nr,nrw->nw", rivals / against[:, None], terms[:, 1:])
        curvature = (design.T * (probability * (1 - probability))) @ design + precision
        gradient = design.T @ (right - probability) - precision @ (fit - prior)
        step = np.linalg.solve(curvature, gradient)
        fit = fit + step / max(1, abs(step / _PRIOR_SPREAD).max())
    slope, offset, frequency = fit.tolist()
    if slope <= 0:
        return Weights(length=weights.length), {}
    likely = probability >= COUNTED
    names, numbers = np.unique(keys[likely], return_inverse=True)
    sums = np.stack([np.bincount(numbers, column[likely]) for column in (right, probability)], 1)
    records = dict(zip(names.tolist(), sums.tolist(), strict=True))
    return Weights(slope, offset, frequency, weights.length), records


def _labelled_peaks(
    features: Features,
    space: PoolingSpace,
    block: Block,
    stats: Mapping[str, GlossStats],
    total: float,
    weights: Weights,
) -> Iterator[tuple[str, np.ndarray, np.ndarray, bool]]:
    """Give one training row for each peak of each gloss in a block.

    A row holds the gloss's key, similarities, log frequencies, and whether the peak is right. Both
    arrays have the peak's own gloss first, and then its chief rivals.
    """
    others, truth = _leave_out(features, space, block.tokens, stats), defaultdict(list)
    if not others:
        return
    for token in block.tokens:
        truth[token.key].append(token.span)
    keys = list(others)
    prototypes = as_prototypes(list(others.values()), weights.length, space.width)
    glossed = np.array([sign.glossed for sign in others.values()])
    shares = log_shares(glossed, max(total - len(block.tokens), 0))
    track = block.stretches[0].track
    inside = np.zeros(track.frames + STRIDE, bool)
    for stretch in block.stretches:
        inside[feature_rows(track, stretch.span)] = True
    numbers = np.unique(np.flatnonzero(inside[: track.frames]) // STRIDE)
    found = []
    windows = read_windows(features, ((track.id, n) for n in numbers))
    for number, window in zip(numbers, windows, strict=True):
        by_length = prototypes.by_length(space.pool_windows(window[None], weights.length))
        similarity, rows = by_length.max(-2), number * STRIDE + STEP * np.arange(STRIDE // STEP)
        odds = weights.log_odds(similarity[0, INNER], shares)
        # The likeliest few count however weak they are. In a corpus of few signs, they alone show
        # that a weak peak is wrong.
        least = np.minimum(np.sort(odds)[:, -_LIKELIEST:][:, :1], np.log(_LEAST_ODDS))
        wanted = (inside[rows] & window[CENTRES[INNER]].any(-1))[:, None] & (odds >= least)
        for centre, gloss in np.argwhere(peak_mask(similarity)[0] & wanted):
            rivals = np.argsort(-odds[centre])[: _RIVALS + 1]
            columns = [gloss, *rivals[rivals != gloss][:_RIVALS]]
            padding = (0, _RIVALS + 1 - len(columns))
            half = LENGTHS[by_length[0, INNER][centre, :, gloss].argmax()] * weights.length / 2
            span = [(track.first_frame + rows[centre] + side * half) / FPS for side in (-1, 1)]
            cosines = np.pad(similarity[0, INNER][centre, columns], padding, constant_values=-9)
            frequencies = np.pad(shares[columns], padding)
            found.append((-odds[centre, gloss], keys[gloss], span, cosines, frequencies))
    for _, key, span, cosines, frequencies in sorted(found, key=lambda peak: peak[0]):
        right = next((free for free in truth[key] if iou(free, span) >= _RIGHT_IOU), None)
        if right:
            truth[key].remove(right)
        yield key, cosines, frequencies, right is not None


def _leave_out(
    features: Features,
    space: PoolingSpace,
    tokens: Sequence[Token],
    stats: Mapping[str, GlossStats],
) -> dict[str, GlossStats]:
    """Subtract some tokens from the statistics of their glosses."""
    rest = dict(stats)
    for token, vector in zip(tokens, pool_occurrences(features, space, tokens), strict=True):
        # One token hardly moves a mean that is full, and may not be in it.
        if (sign := rest.get(key := token.key)) and vector.any() and sign.count < MAX_TOKENS:
            log_frames = sign.log_frames * (1 - 1 / max(sign.count, 1))
            rest[key] = replace(
                sign, total=sign.total - vector, count=sign.count - 1, log_frames=log_frames,
                glossed=max(sign.glossed - 1, 0),
            )  # fmt: skip
    return {key: sign for key, sign in rest.items() if sign.count > 0}
