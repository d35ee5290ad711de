"""This module hashes what an entry's links depend on, to tell when they must be made again."""

from collections.abc import Iterator

import numpy as np

from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.gloss_vectors import GlossVectors
from signlookup.features.trim import performances
from signlookup.spotting.pipeline import RANKING_VERSION
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.priors.learned import size_class
from signlookup.spotting.priors.prototypes import digest
from signlookup.spotting.rank import Ranker

_ALIKE = 0.25
"""A rival can take an entry's links if their forms have this cosine. 95% of links have as much."""
_BATCH = 512


def entry_stamps(
    dictionary: Dictionary, priors: Priors, ranker: Ranker, *, form_only: bool, exhaustive: bool
) -> dict[str, str]:
    """Map each searchable entry's key to a hash of all but the model that its links depend on."""
    rivals, stamps = {} if form_only else dict(_close_rivals(dictionary, priors)), {}
    for key, entry in dictionary.searchable.items():
        clips = sorted((e.hash, e.first_frame, e.frames, e.tracker, e.box) for e in entry.examples)
        known = priors.stamp(entry.glosses, entry.words, ranker), rivals.get(key, [])
        versions = performances.VERSION, RANKING_VERSION
        stamps[key] = digest(clips, versions, known, form_only, exhaustive)
    return stamps


def _close_rivals(
    dictionary: Dictionary, priors: Priors
) -> Iterator[tuple[str, list[tuple[str, int]]]]:
    """Give each entry's key with the rivals that look like it, and about how many tokens they have.

    One token more or less matters to a rare rival, and hardly to a frequent one.
    """
    if not (signs := priors.signs):
        return
    known = GlossVectors.of(dictionary, priors)
    keys, vectors = [entry.key for entry in known.entries], known.vectors
    rivals = priors.rivals.prototypes.vectors
    sizes = [(key, size_class(sign.tokens)) for key, sign in signs.items()]
    for first in range(0, len(keys), _BATCH):
        alike = vectors[first : first + _BATCH] @ rivals.T >= _ALIKE
        for key, row in zip(keys[first:], alike, strict=False):
            yield key, [sizes[n] for n in np.flatnonzero(row).tolist() if sizes[n][0] != key]
