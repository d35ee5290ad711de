"""The dictionary entries that each sign is most like."""

from collections.abc import Iterator, Sequence

import numpy as np

from signlookup.annotate.stretches import Labelled
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker

BEST = 3
_SHORTLIST = 12


def best_glosses(
    ranker: Ranker, queries: Sequence[Query], features: np.ndarray, signs: Sequence[Labelled]
) -> Iterator[list[tuple[str, float]]]:
    """Each sign's best glosses and their scores.

    Mean features pick a shortlist first, so that the ranker's work does not grow with the
    dictionary.
    """
    means = [np.vstack([example.frames.mean(1) for example in q.examples]) for q in queries]
    firsts = np.cumsum([0, *map(len, means[:-1])])
    vectors = np.vstack(means, dtype=np.float32)
    vectors /= np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-6)
    for sign in signs:
        rows = features[sign.first : sign.end]
        likeness = np.maximum.reduceat(vectors @ rows.mean(0, dtype=np.float32), firsts)
        shortlist = [queries[n] for n in np.argsort(-likeness, kind="stable")[:_SHORTLIST]]
        scores = ranker.compare(shortlist, rows)
        best = np.argsort(-scores, kind="stable")[:BEST]
        yield [(shortlist[n].name, float(scores[n])) for n in best if scores[n] > 0]
