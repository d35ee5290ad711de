"""This module pools each entry and imported gloss into one vector, to compare their forms."""

import logging
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

import numpy as np

from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Example
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.models.layers import unit
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pooling import PHASES, PoolingSpace
from signlookup.spotting.priors.corpus_priors import Priors

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class GlossVectors:
    """These are the pooled vectors of all glosses, from both their clips and their tokens.

    Row n of `totals`, (G, width), sums `counts[n]` clips and tokens of `entries[n]`.
    """

    space: PoolingSpace
    entries: Sequence[DictionaryEntry]
    totals: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(
        cls, dictionary: Dictionary, priors: Priors, progress: OnProgress = silent
    ) -> "GlossVectors":
        """Pool every entry and every gloss with tokens, even one that has only accepted hits."""
        signs, background = priors.signs, priors.learn(progress).background
        known = {key: DictionaryEntry(sign.gloss, ()) for key, sign in signs.items()}
        entries = [entry for _, entry in sorted((known | dictionary.entries).items())]
        clips = {
            entry.key: list(_examples(dictionary, entry, pooled=entry.key in signs))
            for entry in counted("reading entries", entries, progress)
        }
        entries = [entry for entry in entries if clips[entry.key] or entry.key in signs]
        space, frames = background.space, [e.frames[0] for some in clips.values() for e in some]
        if frames and not len(background.stretches):
            space = PoolingSpace.fit(np.concatenate(frames))
        totals, counts = np.zeros((len(entries), space.width), np.float32), np.zeros(len(entries))
        for row, entry in enumerate(entries):
            if sign := signs.get(entry.key):
                totals[row], counts[row] = sign.total, sign.count
            for example in clips[entry.key]:
                views = space.pool_sign(example.frames)
                totals[row] += views[np.argmax(views @ totals[row])]
                counts[row] += 1
        return cls(space, entries, totals, counts)

    @property
    def vectors(self) -> np.ndarray:
        """Give the (G, width) unit vector of each gloss."""
        return unit(self.totals)

    def unwhitened(self) -> "GlossVectors":
        """Undo the whitening's scaling of each direction, and keep its rotation."""
        scales = np.linalg.norm(self.space.matrix, axis=0)
        space = PoolingSpace(self.space.mean, self.space.matrix / scales)
        return replace(self, space=space, totals=self.totals / np.tile(scales, PHASES))


def look_alikes(index: OpenIndex, gloss: str, top: int = 10) -> list[tuple[str, float]]:
    """List the other glosses that look most like a gloss, with their cosines."""
    dictionary = Dictionary(index)
    keys = set(map(normalize_name, dictionary.entry(gloss).glosses))
    known = GlossVectors.of(dictionary, index.priors())
    vectors, is_asked = known.vectors, np.array([e.key in keys for e in known.entries], bool)
    if not is_asked.any():
        raise BadFileError(gloss, "has no example that can be read")
    similarity = (vectors @ vectors[is_asked].T).max(1)
    rows = [row for row in np.argsort(-similarity, kind="stable") if not is_asked[row]][:top]
    return [(known.entries[row].gloss, round(float(similarity[row]), 4)) for row in rows]


def _examples(dictionary: Dictionary, entry: DictionaryEntry, pooled: bool) -> Iterator[Example]:
    """Encode an entry's examples, but for those from the corpus if its tokens are `pooled`."""
    for example in entry.examples:
        if not (pooled and example.in_corpus):
            try:
                yield dictionary.encoded(example)[0]
            except BadFileError as error:
                log.warning("skipping an example of %s: %s", entry.gloss, error)
