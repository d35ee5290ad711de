"""This module keeps random forests as plain arrays, which need neither pickle nor scikit-learn."""

from collections.abc import Mapping
from dataclasses import dataclass, fields
from typing import Any

import numpy as np

from signlookup.core.errors import SignlookupError

_ROWS_AT_ONCE = 2048


@dataclass(frozen=True, eq=False)
class Forest:
    """A forest is a trained set of decision trees, flattened into arrays.

    `roots` (trees,) and `children` (nodes, 2) hold links. A link from 0 up is an inner node, and a
    link `-1 - i` is row `i` of `votes`. A row goes to the second child if its `feature` is above
    the `threshold`. `votes` (leaves, classes) are shares out of 255.
    """

    roots: np.ndarray
    children: np.ndarray
    feature: np.ndarray
    threshold: np.ndarray
    votes: np.ndarray

    def probabilities(self, rows: np.ndarray) -> np.ndarray:
        """Predict (N, classes) probabilities for (N, features) rows."""
        batches = np.array_split(rows, len(rows) // _ROWS_AT_ONCE + 1)
        return np.concatenate([self._vote(batch) for batch in batches])

    def _vote(self, rows: np.ndarray) -> np.ndarray:
        links = np.tile(self.roots, (len(rows), 1))
        row, tree = np.nonzero(links >= 0)
        while len(row):
            node = links[row, tree]
            above = rows[row, self.feature[node]] > self.threshold[node]
            links[row, tree] = child = self.children[node, above.astype(int)]
            row, tree = row[child >= 0], tree[child >= 0]
        total = sum(self.votes[-1 - leaves].astype(np.float32) for leaves in links.T)
        return np.asarray(total) / (255 * len(self.roots))

    def arrays(self, prefix: str) -> dict[str, np.ndarray]:
        """Name the forest's arrays for a model file."""
        return {f"{prefix}.{field.name}": getattr(self, field.name) for field in fields(self)}

    @classmethod
    def restore(cls, arrays: Mapping[str, np.ndarray], prefix: str) -> "Forest":
        """Rebuild a forest from what `arrays` gave."""
        forest = cls(*(arrays[f"{prefix}.{field.name}"] for field in fields(cls)))
        # Links lead only onwards, or a damaged file could send a row round in circles.
        inner = forest.children >= 0
        if (inner & (forest.children <= np.arange(len(inner))[:, None])).any():
            raise ValueError("a tree has a cycle")
        return forest


def fit_forest(
    rows: np.ndarray, labels: np.ndarray, classes: int, *, at_random: bool = False, **options: Any
) -> Forest:
    """Fit scikit-learn's forest, or with `at_random` one whose splits are completely random."""
    try:
        from sklearn.ensemble import ExtraTreesClassifier, RandomForestClassifier
    except ImportError as error:
        raise SignlookupError(
            "training a forest needs scikit-learn: "
            "run `pip install '.[annotate]'` in a clone of signlookup"
        ) from error

    options = {"random_state": 0, "n_jobs": -1, **options}
    fitted = (
        ExtraTreesClassifier(max_features=1, **options)
        if at_random
        else RandomForestClassifier(**options)
    ).fit(rows, labels)

    parts, nodes, leaves = [], 0, 0
    for estimator in fitted.estimators_:
        tree = estimator.tree_
        inner = tree.children_left >= 0
        links = np.where(inner, nodes + np.cumsum(inner) - 1, -leaves - np.cumsum(~inner))
        children = links[np.stack([tree.children_left, tree.children_right], 1)[inner]]
        votes = np.zeros(((~inner).sum(), classes), np.uint8)
        votes[:, fitted.classes_] = np.round(255 * tree.value[~inner, 0])
        parts.append((links[:1], children, tree.feature[inner], tree.threshold[inner], votes))
        nodes, leaves = nodes + len(children), leaves + len(votes)
    types = (np.int32, np.int32, np.int16, np.float32, np.uint8)
    columns = zip(zip(*parts, strict=True), types, strict=True)
    return Forest(*(np.concatenate(column).astype(kind) for column, kind in columns))
