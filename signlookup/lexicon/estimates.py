"""This module estimates how many tokens of a gloss there are, with those that nobody has found.

The gloss's share of what is glossed in full gives a prior for its tokens in the rest of the
signing. The accepted hits there are a binomial sample of those tokens, at the recall that held-out
tokens show for the score down to which people have checked.
"""

from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from scipy import special, stats

from signlookup.annotations.token_columns import TokenColumns
from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError
from signlookup.core.hits import Hit
from signlookup.core.progress import OnProgress
from signlookup.lexicon.checks import Checks, Depth, GroupOf
from signlookup.lexicon.partial_files import PartialFiles
from signlookup.lexicon.rates import TAILS, ClusterSample, Place
from signlookup.lexicon.recall import score_held_out, share_of_new_signers
from signlookup.lexicon.transcripts import Transcripts, person_key
from signlookup.lexicon.unglossed import unglossed_signs
from signlookup.spotting.open_index import OpenIndex

_PRIOR_TOKENS = 0.5
"""This is added to a gloss's glossed tokens, so that one with none may still occur."""
_BORROWED = 4.0
"""The rest of the corpus tells a group's rate as much as this many tokens of its own would."""
_TOPIC_VARIANCE = 0.25
"""This is the squared relative spread of a gloss's rate between parts that have other topics."""
_LEAST_DISPERSION = 3.0
"""Tokens come in bursts of about this many, which a rare gloss's own tokens cannot show."""
_LOW_RECALL = 0.25
_FEWEST_HELD_OUT = 4
"""A gloss needs this many held-out tokens, or its recall is mostly that of other glosses."""
_SHARES = (np.arange(24) + 0.5) / 24
"""The uncertain recall is integrated out at these quantiles."""
_KEPT = _SHARES[(np.arange(24) * 7 + 3) % 24]
"""A new signer's recall is any share of a glossed signer's. These are mixed, to vary apart."""

UNCOUNTABLE = "search cannot count it: gloss random stretches"
UNCHECKED = "its links are not all checked"
UNLINKED = "some videos are not searched for it: run link"
BORROWED_RECALL = "its recall is that of other glosses"


class Estimate(NamedTuple):
    """An estimate is the median of a gloss's total in a group, with the ends of its interval.

    `recall` is the share of its tokens that search finds, and `recall_checked` the share that the
    hits checked so far hold, or None if all is glossed. `held_out` of its own tokens were sought to
    measure these.
    """

    estimate: int
    estimate_low: int
    estimate_high: int
    recall: float
    recall_checked: float | None
    held_out: int
    note: str | None


def missed_tokens(
    mean: np.ndarray, shape: np.ndarray, recalls: np.ndarray, found: np.ndarray, known: np.ndarray
) -> np.ndarray:
    """Give, for N groups, the (N, 3) median and interval of the tokens that search has missed.

    The prior of all tokens is negative binomial, with this `mean` and `shape`. Search has `found`
    some, at one of the (N, S) equally likely `recalls`. So many missed tokens are `known` anyway.
    """
    mean, shape, found = np.maximum(mean, 1e-9)[:, None], shape[:, None], found[:, None]
    seen = recalls * mean
    likelihood = special.xlogy(found, seen) - (shape + found) * np.log(shape + seen)
    weights = special.softmax(likelihood, axis=1)
    means = (shape + found) * (mean - seen) / (shape + seen)
    # One negative binomial with the same mean and variance stands in for the mixture.
    first = np.maximum((weights * means).sum(1), 1e-9)
    second = (weights * means**2 * (1 + 1 / (shape + found))).sum(1)
    size = first**2 / np.maximum(second - first**2, 1e-6 * first**2)
    missed = stats.nbinom(size[:, None], (size / (size + first))[:, None])
    possible = missed.sf(known[:, None] - 1)
    ends = missed.isf(possible * (1 - np.array([0.5, *TAILS])))
    return np.maximum(np.nan_to_num(ends, posinf=0), known[:, None]).astype(int)


class Estimator:
    """An estimator gives the totals of some glosses, by key, in the groups of some transcripts.

    `group_of` numbers the group of a track from 0. `links` are the winning links outside the
    glossed parts, from which it learns what is left to check.
    """

    def __init__(
        self,
        index: OpenIndex,
        transcripts: Transcripts,
        group_of: GroupOf,
        keys: Sequence[str],
        links: Iterable[Hit],
        progress: OnProgress,
    ) -> None:
        table = index.prepare(progress).table
        signs = [token for token in table.annotated(placeholders=True) if token.in_full]
        partial = PartialFiles(index.store)
        partial.add(TokenColumns.of(signs))
        if complaint := partial.complaint():
            raise SignlookupError(complaint)
        named = (replace(t, track=transcripts.person(t)) for t in signs if not t.placeholder)
        tokens = sorted(named, key=_order)
        if not tokens:
            raise SignlookupError(
                "an estimate needs parts in which every sign is glossed: import some, or finish "
                "random stretches in the glossing view of `corpus.serve()`"
            )
        self._glossed, self._total = Counter(token.key for token in tokens), len(tokens)
        sample = ClusterSample.of(
            keys, ((t.key, Place.of(0, t.track, t.moment[0])) for t in tokens)
        )
        self._dispersion = dict(zip(keys, sample.dispersion(), strict=True))
        people = {person_key(token.track) for token in tokens}
        self._people, self._new_in_folds = len(people), share_of_new_signers(tokens)
        self._unglossed = defaultdict[int, float](float)
        self._by_new_signers = defaultdict[int, float](float)
        unglossed = unglossed_signs(table, transcripts, len(tokens), progress)
        begun = {token.track.id for token in tokens}
        for track, some in unglossed:
            is_new = person_key(track) not in people and track.id not in begun
            self._unglossed[group_of(track)] += some
            self._by_new_signers[group_of(track)] += some * is_new
        self._checks = Checks(table, transcripts.scope, group_of, links, unglossed)
        self._threshold = index.ranker().threshold
        self._scores = score_held_out(index, tokens, keys, progress)

    def estimates(
        self, key: str, glossed: np.ndarray, out_of: np.ndarray, others: Mapping[int, list[Token]]
    ) -> Iterator[Estimate]:
        """Estimate one gloss in each group.

        A group has `glossed` tokens of it `out_of` all that are glossed in full, and `others`.
        """
        groups = range(len(glossed))
        depths = [self._checks.depth(key, group) for group in groups]
        known = np.array([len(others.get(group, ())) for group in groups])
        found = np.array([self._checks.found(depths[g], others.get(g, ())) for g in groups])
        unglossed = np.array([self._unglossed[group] for group in groups], float)
        recall = cache(lambda score: self._recalls(key, score))
        new = np.array([self._by_new_signers[group] for group in groups]) / unglossed.clip(1e-9)
        # Search finds less of a signer with nothing glossed, as far as the folds did not show that.
        kept = 1 - (new - self._new_in_folds).clip(min=0)[:, None] * (1 - _KEPT)
        recalls = np.array([recall(depth.score) * depth.share for depth in depths]) * kept
        mean, shape = self._prior(key, glossed, out_of, unglossed, new)
        missed = missed_tokens(mean, shape, recalls, found, known - found)
        totals, held_out = (glossed + found)[:, None] + missed, self._scores.scores.get(key, [])
        for group, depth in enumerate(depths):
            reach = recall(min(depth.score or 1, self._threshold)) * kept[group]
            checked, note = None, None
            if unglossed[group] >= 1:
                checked = round(float(recalls[group].mean()), 3)
                note = _note(depth, unglossed[group], reach, len(held_out))
            middle, low, high = totals[group].tolist()
            shares = round(float(reach.mean()), 3), checked
            yield Estimate(middle, low, high, *shares, len(held_out), note)

    def _recalls(self, key: str, score: float | None) -> np.ndarray:
        """Give equally likely values of the share of a gloss's tokens that reach a score."""
        if score is None:
            return np.zeros(len(_SHARES))
        recalls = special.betaincinv(*self._scores.recall(key, score), _SHARES)
        return np.asarray(recalls.clip(1e-6, 1))

    def _prior(
        self,
        key: str,
        glossed: np.ndarray,
        out_of: np.ndarray,
        unglossed: np.ndarray,
        new: np.ndarray,
    ) -> tuple[np.ndarray, np.ndarray]:
        """Give the mean and shape of a gloss's tokens among each group's `unglossed` tokens.

        A share of those is by `new` signers, of whom nothing is glossed in full.
        """
        dispersion = max(self._dispersion[key], _LEAST_DISPERSION)
        elsewhere = np.maximum(self._glossed[key] - glossed, 0)
        rest = np.maximum(self._total - out_of, 0)
        # A regional sign must not be thinned out by all the signing of the regions that lack it.
        at_own_rate = glossed / np.maximum(out_of, 1) * rest
        weight = _BORROWED / np.maximum(elsewhere, at_own_rate).clip(min=_BORROWED)
        count, among = glossed + weight * elsewhere, out_of + weight * rest
        mean = (count + _PRIOR_TOKENS) / among * unglossed
        # These are the doubt about the rate, the clustering of what is not glossed, and the topics.
        variance = 1 / (count / dispersion + _PRIOR_TOKENS)
        variance += (dispersion - 1) / np.maximum(mean, 1) + _TOPIC_VARIANCE
        # A few signers cannot show how much the rate differs from one signer to the next.
        return mean, 1 / (variance + new / self._people)


def _note(depth: Depth, unglossed: float, recalls: np.ndarray, held_out: int) -> str | None:
    """Say what would most improve an estimate, given the equally likely `recalls` of its gloss."""
    # People stop checking a gloss for this note, so a few unlucky tokens must not give it.
    if held_out and np.quantile(recalls, TAILS[1]) < _LOW_RECALL:
        return UNCOUNTABLE
    if not depth.complete:
        return UNCHECKED
    if (1 - depth.share) * unglossed >= 1:
        return UNLINKED
    return BORROWED_RECALL if held_out < _FEWEST_HELD_OUT else None


def _order(token: Token) -> tuple[str, str, float]:
    """Sort by person first, so that a fold holds whole signers where there are many."""
    return str(person_key(token.track)), token.track.video.recording, token.moment[0]
