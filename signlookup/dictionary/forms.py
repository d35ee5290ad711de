"""Every entry and imported gloss as one vector, to compare them with each other and with signs."""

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
from signlookup.spotting.pooling import PHASES, Space
from signlookup.spotting.priors.corpus_priors import Priors

log = logging.getLogger(__name__)


@dataclass(frozen=True, eq=False)
class Forms:
    """Row n of the (G, width) `totals` sums `counts[n]` clips and tokens of `entries[n]`."""

    space: Space
    entries: Sequence[DictionaryEntry]
    totals: np.ndarray
    counts: np.ndarray

    @classmethod
    def of(cls, dictionary: Dictionary, priors: Priors, progress: OnProgress = silent) -> "Forms":
        """A gloss that has only accepted hits is among them."""
        signs, background = priors.signs, priors.learn(progress).background
        known = {key: DictionaryEntry(sign.gloss, ()) for key, sign in signs.items()}
        entries = [entry for _, entry in sorted((known | dictionary.entries).items())]
        clips = {
            entry.key: list(_examples(dictionary, entry, pooled=entry.key in signs))
            for entry in counted("reading entries", entries, progress)
        }
        entries = [entry for entry in entries if clips[entry.key] or entry.key in signs]
        space, frames = background.space, [e.frames[0] for own in clips.values() for e in own]
        if frames and not len(background.stretches):
            space = Space.fit(np.concatenate(frames))
        totals, counts = np.zeros((len(entries), space.width), np.float32), np.zeros(len(entries))
        for row, entry in enumerate(entries):
            if sign := signs.get(entry.key):
                totals[row], counts[row] = sign.total, sign.count
            for example in clips[entry.key]:
                views = space.whole(example.frames)
                totals[row] += views[np.argmax(views @ totals[row])]
                counts[row] += 1
        return cls(space, entries, totals, counts)

    @property
    def vectors(self) -> np.ndarray:
        return unit(self.totals)

    def unwhitened(self) -> "Forms":
        """In the same directions, each at the size that the features give it."""
        scales = np.linalg.norm(self.space.matrix, axis=0)
        space = Space(self.space.mean, self.space.matrix / scales)
        return replace(self, space=space, totals=self.totals / np.tile(scales, PHASES))


def look_alikes(index: OpenIndex, gloss: str, top: int = 10) -> list[tuple[str, float]]:
    """The other glosses that look most like it, with their cosines."""
    dictionary = Dictionary(index)
    keys = set(map(normalize_name, dictionary.entry(gloss).glosses))
    forms = Forms.of(dictionary, index.priors())
    vectors, own = forms.vectors, np.array([entry.key in keys for entry in forms.entries], bool)
    if not own.any():
        raise BadFileError(gloss, "has no example that can be read")
    likeness = (vectors @ vectors[own].T).max(1)
    rows = [row for row in np.argsort(-likeness, kind="stable") if not own[row]][:top]
    return [(forms.entries[row].gloss, round(float(likeness[row]), 4)) for row in rows]


def _examples(dictionary: Dictionary, entry: DictionaryEntry, pooled: bool) -> Iterator[Example]:
    """Those taken from the corpus are among its tokens already, if these are `pooled`."""
    for example in entry.examples:
        if not (pooled and example.in_corpus):
            try:
                yield dictionary.encoded(example)
            except BadFileError as error:
                log.warning("skipping an example of %s: %s", entry.gloss, error)
