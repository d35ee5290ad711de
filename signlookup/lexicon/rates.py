"""This module treats what is glossed in full as a cluster sample, and gives rates their intervals.

Signs cluster by signer, recording and topic, so a thousand tokens say less than a thousand
independent draws would. The design effect is how many times less.
"""

from collections.abc import Hashable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from scipy import sparse, special

from signlookup.core.occurrences import recording_key
from signlookup.core.tables import distinct
from signlookup.lexicon.transcripts import person_key
from signlookup_index import TrackRecord
from signlookup_index.numbering import Numbering

LEVEL = 0.9
"""Each interval is meant to hold the true value this often."""
TAILS = (1 - LEVEL) / 2, (1 + LEVEL) / 2
_PRIOR_CLUSTERS = 4
"""This is the weight, in clusters, with which `dispersion` is drawn towards no clustering."""


class Place(NamedTuple):
    """A place says which group a token is counted in, and which clusters it belongs to."""

    group: int
    person: Hashable
    recording: str
    minute: int

    @classmethod
    def of(cls, group: int, track: TrackRecord, seconds: float) -> "Place":
        """Give the place of a sign that starts at this second of its track's recording."""
        return cls(group, person_key(track), recording_key(track.video), int(seconds // 60))


@dataclass(frozen=True, eq=False)
class ClusterSample:
    """This counts the tokens at each of some `places`: all in `sizes`, and some in `counts`.

    `counts` has a row for each key and a column for each place.
    """

    places: Sequence[Place]
    sizes: np.ndarray
    counts: sparse.csr_array

    @classmethod
    def of(
        cls, keys: Sequence[Hashable], tokens: Iterable[tuple[Hashable, Place]]
    ) -> "ClusterSample":
        """Count some keys, given the key and the place of every token."""
        rows, places = {key: n for n, key in enumerate(keys)}, Numbering[Place]()
        cells = [(rows.get(key, -1), places[place]) for key, place in tokens]
        row, column = np.array(cells, int).reshape(-1, 2).T
        counts = tally(row[row >= 0], column[row >= 0], (len(keys), len(places)))
        return cls(places.in_order, np.bincount(column), counts)

    def intervals(self, groups: int) -> np.ndarray:
        """Give the (keys, groups, 2) ends of the interval of each key's share of a group's tokens.

        It is Korn and Graubard's interval: a Clopper-Pearson interval for the effective sample
        size. That size is the smallest that any kind of cluster gives. An empty group has NaN.
        """
        share, size, kinds = self._design_effects(groups)
        effective = np.broadcast_to(size, share.shape)
        for effect, freedom in kinds:
            # With few clusters, the design effect is itself uncertain.
            student = special.stdtrit(np.maximum([size - 1, freedom], 1), TAILS[1])
            own = size / np.maximum(effect, 1) * (student[0] / student[1]) ** 2
            effective = np.where(freedom > 0, np.minimum(effective, own), effective)
        # Most glosses are rare, so many have the same counts, and an interval is slow to find.
        pairs, which = distinct(share * effective + 1j * ((1 - share) * effective))
        found, others = pairs.real, pairs.imag
        low = np.where(found > 0, special.betaincinv(found, others + 1, TAILS[0]), 0)
        high = np.where(others > 0, special.betaincinv(found + 1, others, TAILS[1]), 1)
        return np.where(size[:, None] > 0, np.stack([low, high], -1)[which], np.nan)

    def dispersion(self) -> np.ndarray:
        """Give each key's design effect in group 0, shrunk towards 1 where clusters are few."""
        largest = np.ones(self.counts.shape[0])
        for effect, freedom in self._design_effects(1)[2]:
            shrunk = (freedom * effect + _PRIOR_CLUSTERS) / (freedom + _PRIOR_CLUSTERS)
            largest = np.maximum(largest, shrunk[:, 0])
        return largest

    def _design_effects(
        self, groups: int
    ) -> tuple[np.ndarray, np.ndarray, Iterator[tuple[np.ndarray, np.ndarray]]]:
        """Give the (keys, groups) shares and the sizes of the groups.

        Also give, for each kind of cluster, the (keys, groups) design effects and each group's
        degrees of freedom.
        """
        places, sizes, counts = self.places, self.sizes.astype(float), self.counts
        in_group = membership([place.group for place in places], groups)
        size = sizes @ in_group
        share = (counts @ in_group).toarray() / np.maximum(size, 1)

        def effects(labels: Sequence[Hashable]) -> tuple[np.ndarray, np.ndarray]:
            numbers: dict[tuple[int, Hashable], int] = {}
            pairs = zip(places, labels, strict=True)
            own = [numbers.setdefault((place.group, label), len(numbers)) for place, label in pairs]
            in_cluster = membership(own, len(numbers))
            of_group = membership([group for group, _ in numbers], groups)
            found, among = counts @ in_cluster, sizes @ in_cluster
            clusters = np.ones(len(numbers)) @ of_group
            # This is the sum over clusters of (found - share * among)², kept sparse.
            squares = ((found * found) @ of_group).toarray() + share**2 * (among**2 @ of_group)
            squares -= 2 * share * ((found * among) @ of_group).toarray()
            freedom, binomial = np.maximum(clusters - 1, 0), size * share * (1 - share)
            effect = clusters / np.maximum(freedom, 1) * squares / np.maximum(binomial, 1e-9)
            return np.where(binomial > 0, effect, 1), freedom

        people, recordings = [p.person for p in places], [p.recording for p in places]
        kinds: list[Sequence[Hashable]] = [people, recordings, places]
        return share, size, map(effects, kinds)


def tally(rows: np.ndarray, columns: np.ndarray, shape: tuple[int, int]) -> sparse.csr_array:
    """Make a matrix that counts how often each pair of a row and a column is named."""
    return sparse.csr_array((np.ones(len(rows)), (rows, columns)), shape)


def membership(numbers: Sequence[int] | np.ndarray, columns: int) -> sparse.csr_array:
    """Make a matrix that has, in each row, a 1 in the column that `numbers` names."""
    return tally(np.arange(len(numbers)), np.array(numbers, int), (len(numbers), columns))
