"""Which of many signs one stretch is."""

from collections.abc import Sequence

import numpy as np

from signlookup.spotting.context import Context, Panel
from signlookup.spotting.pooling import LENGTHS
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup_index.records import TrackRecord


class GlossClassifier:
    """Pooled form and text pick a shortlist, so that the ranker's work stays small."""

    def __init__(
        self, ranker: Ranker, queries: Sequence[Query], contexts: Sequence[Context]
    ) -> None:
        self.ranker, self.queries, self.contexts = ranker, queries, contexts
        self._panel = Panel(contexts)

    def name(
        self, features: np.ndarray, shortlist: int, track: TrackRecord | None = None, row: int = 0
    ) -> list[tuple[str, float]]:
        """Names and scores, best first, for the (T, dim) features of one sign.

        If its middle is `row` of an indexed `track`, the text there counts too.
        """
        panel, rows = self._panel, np.array([row])
        stretch = np.tile(panel.space.whole(features), (1, len(LENGTHS), 1))
        likeness = panel.best(panel.signs.likeness(stretch))[0]
        text = np.array([context.text(track, rows)[0] for context in self.contexts])
        chosen = np.sort(np.argsort(-panel.log_odds(likeness) - text, kind="stable")[:shortlist])
        scores = self.ranker.compare([self.queries[n] for n in chosen], features)
        rival_odds = self.contexts[0].rivals.odds(stretch)
        for place, n in enumerate(chosen):
            if (context := self.queries[n].context) and scores[place] > 0:
                alone = context.alone(likeness[n], self.ranker.log_odds(scores[place]), text[n])
                scores[place] = self.ranker.to_score(alone - context.against(stretch, rival_odds))[
                    0
                ]
        order = np.argsort(-scores, kind="stable")
        return [(self.queries[chosen[n]].name, float(f"{scores[n]:.4g}")) for n in order]
