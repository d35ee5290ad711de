"""Fitting the weights to a corpus's own glosses, a block at a time, each unseen by the rest."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import expit

from signlookup.annotations.tokens import Token
from signlookup.core.occurrences import Occurrence
from signlookup.core.spans import FPS, iou, to_frame
from signlookup.core.text import normalize_name
from signlookup.spotting.context import Weights
from signlookup.spotting.pooling import CENTRES, LENGTHS, OWN, STEP, Space, peaks
from signlookup.spotting.priors.prototypes import MOST, Pooled, as_signs, log_shares, vectors_of
from signlookup.spotting.retrieve import Features, read_windows
from signlookup.spotting.windows import STRIDE

_RIGHT_IOU, _LEAST_ODDS, _RIVALS, _LIKELIEST = 0.25, 0.01, 24, 8
_FEWEST_TOKENS = 50
"""Fewer hold no rare sign, so a fit to them would take every unknown sign for a known one."""
_PRIOR_SPREAD = np.array([3.0, 1.0, 0.25])
"""Of the slope, the offset and the weight of frequency. Few glosses move them little."""


@dataclass(frozen=True, eq=False)
class Block:
    """Stretches of one track in which every sign is glossed, and the tokens in them."""

    stretches: Sequence[Occurrence]
    tokens: Sequence[Token]


def calibrate(
    features: Features,
    space: Space,
    blocks: Sequence[Block],
    pooled: Mapping[str, Pooled],
    total: float,
    weights: Weights,
) -> Weights:
    """Logistic regression on the peaks in the blocks. `total` is the number of signs glossed."""
    if sum(len(block.tokens) for block in blocks) < _FEWEST_TOKENS:
        return weights
    found = [row for b in blocks for row in _peaks(features, space, b, pooled, total, weights)]
    if not found:
        return weights
    likeness, shares, right = (np.array(column) for column in zip(*found, strict=True))
    terms = np.stack([likeness - 0.5, np.ones_like(likeness), shares], axis=-1)
    fit = prior = np.array([weights.slope, weights.offset, weights.frequency])
    precision = np.diag(_PRIOR_SPREAD**-2)
    for _ in range(12):
        rivals = np.exp(terms[:, 1:] @ fit)
        against = 1 + rivals.sum(1)
        chance = expit(terms[:, 0] @ fit - np.log(against))
        # A weight raises the rivals' odds too. A step that ignored this could run on for ever.
        design = terms[:, 0] - np.einsum("nr,nrw->nw", rivals / against[:, None], terms[:, 1:])
        curvature = (design.T * (chance * (1 - chance))) @ design + precision
        step = np.linalg.solve(curvature, design.T @ (right - chance) - precision @ (fit - prior))
        fit = fit + step / max(1, abs(step / _PRIOR_SPREAD).max())
    slope, offset, frequency = fit.tolist()
    fitted = Weights(slope, offset, frequency, weights.length)
    return fitted if slope > 0 else Weights(length=weights.length)


def _peaks(
    features: Features,
    space: Space,
    block: Block,
    pooled: Mapping[str, Pooled],
    total: float,
    weights: Weights,
) -> Iterator[tuple[np.ndarray, np.ndarray, bool]]:
    """Each peak's likeness and share, then those of its chief rivals; and whether it is right."""
    others, truth = _without(features, space, block.tokens, pooled), defaultdict(list)
    if not others:
        return
    for token in block.tokens:
        truth[normalize_name(token.gloss)].append(token.span)
    keys, signs = list(others), as_signs(list(others.values()), weights.length, space.width)
    glossed = np.array([sign.glossed for sign in others.values()])
    shares = log_shares(glossed, max(total - len(block.tokens), 0))
    track = block.stretches[0].track
    inside = np.zeros(track.frames + STRIDE, bool)
    for stretch in block.stretches:
        inside[slice(*(max(to_frame(time) - track.first_frame, 0) for time in stretch.span))] = True
    numbers = np.unique(np.flatnonzero(inside[: track.frames]) // STRIDE)
    found = []
    for number, window in zip(
        numbers, read_windows(features, ((track.id, n) for n in numbers)), strict=True
    ):
        by_length = signs.by_length(space.stretches(window[None], weights.length))
        likeness, rows = by_length.max(-2), number * STRIDE + STEP * np.arange(STRIDE // STEP)
        odds = weights.log_odds(likeness[0, OWN], shares)
        # The likeliest few count however weak they are. In a corpus of few signs, they alone show
        # that a weak peak is wrong.
        least = np.minimum(np.sort(odds)[:, -_LIKELIEST:][:, :1], np.log(_LEAST_ODDS))
        wanted = (inside[rows] & window[CENTRES[OWN]].any(-1))[:, None] & (odds >= least)
        for centre, gloss in np.argwhere(peaks(likeness)[0] & wanted):
            rivals = np.argsort(-odds[centre])[: _RIVALS + 1]
            cast = [gloss, *rivals[rivals != gloss][:_RIVALS]]
            padding = (0, _RIVALS + 1 - len(cast))
            half = LENGTHS[by_length[0, OWN][centre, :, gloss].argmax()] * weights.length / 2
            span = [(track.first_frame + rows[centre] + side * half) / FPS for side in (-1, 1)]
            alike = np.pad(likeness[0, OWN][centre, cast], padding, constant_values=-9)
            found.append(
                (-odds[centre, gloss], keys[gloss], span, alike, np.pad(shares[cast], padding))
            )
    for _, key, span, alike, theirs in sorted(found, key=lambda peak: peak[0]):
        right = next((free for free in truth[key] if iou(free, span) >= _RIGHT_IOU), None)
        if right:
            truth[key].remove(right)
        yield alike, theirs, right is not None


def _without(
    features: Features, space: Space, tokens: Sequence[Token], pooled: Mapping[str, Pooled]
) -> dict[str, Pooled]:
    rest = dict(pooled)
    for token, vector in zip(tokens, vectors_of(features, space, tokens), strict=True):
        # One token hardly moves a mean that is full, and may not be in it.
        if (
            (sign := rest.get(key := normalize_name(token.gloss)))
            and vector.any()
            and sign.count < MOST
        ):
            log_frames = sign.log_frames * (1 - 1 / max(sign.count, 1))
            rest[key] = replace(
                sign, total=sign.total - vector, count=sign.count - 1, log_frames=log_frames,
                glossed=max(sign.glossed - 1, 0),
            )  # fmt: skip
    return {key: sign for key, sign in rest.items() if sign.count > 0}
