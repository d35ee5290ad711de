"""This module classifies one stretch of signing as one of many glosses."""

from collections.abc import Sequence

import numpy as np

from signlookup.spotting.context import Context, ContextBatch
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker, rounded
from signlookup_index.records import TrackRecord


class GlossClassifier:
    """A gloss classifier ranks many queries, each with its context, against one sign.

    Pooled form and text pick a shortlist first, so that the ranker's work stays small.
    """

    def __init__(
        self, ranker: Ranker, queries: Sequence[Query], contexts: Sequence[Context]
    ) -> None:
        self.ranker, self.queries, self.contexts = ranker, queries, contexts
        self._stacked = ContextBatch(contexts)

    def name(
        self, features: np.ndarray, shortlist: int, track: TrackRecord | None = None, row: int = 0
    ) -> list[tuple[str, float]]:
        """List the likeliest glosses with their scores, for the (T, dim) features of one sign.

        If the sign's middle is `row` of an indexed `track`, the text there counts too.
        """
        stacked, rows = self._stacked, np.array([row])
        sign = stacked.space.pool_sign(features)[None]
        similarity = stacked.best(sign @ stacked.prototypes.vectors.T)[0]
        text = np.array([context.text_log_odds(track, rows)[0] for context in self.contexts])
        order = np.argsort(-stacked.log_odds(similarity) - text, kind="stable")
        chosen = np.sort(order[:shortlist])
        curves = (self.ranker.curve(self.queries[n], features) for n in chosen)
        scores = np.array([curve.max(initial=0) for curve in curves])
        rival_odds = self.contexts[0].rivals.odds(sign)
        for place, n in enumerate(chosen):
            if (context := self.queries[n].context) and scores[place] > 0:
                odds = context.log_odds(similarity[n], self.ranker.log_odds(scores[place]), text[n])
                penalty = context.penalty(sign, rival_odds)
                scores[place] = self.ranker.to_score(odds - penalty)[0]
        order = np.argsort(-scores, kind="stable")
        return [(self.queries[chosen[n]].name, rounded(scores[n])) for n in order]
