"""What a corpus knows at one moment, and the context that it gives a query."""

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace
from functools import cached_property
from typing import TYPE_CHECKING

import numpy as np

from signlookup.annotations.imported import Imported
from signlookup.annotations.token_table import TokenTable
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match, Occurrence, one_per_occurrence
from signlookup.core.progress import OnProgress, silent
from signlookup.core.text import normalize_name
from signlookup.models.layers import unit
from signlookup.spotting.by_word import word_matches
from signlookup.spotting.context import RANKER_SHARE, Context, Mentions, Rivals, Weights
from signlookup.spotting.pooling import Signs
from signlookup.spotting.priors.learned import Hidden, Learned, learn, load, save
from signlookup.spotting.priors.prototypes import Pooled, as_signs, digest, log_shares, vectors_of
from signlookup.spotting.priors.text import find_mentions
from signlookup.spotting.queries import Query, example_at
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

_RAREST = -2.0
"""A gloss with no tokens may just be spelt otherwise in the annotations."""


class Priors:
    """`earlier` saves learning again what has not changed. Tokens may be `hidden` from it."""

    def __init__(
        self, store: "Store", earlier: "Priors | None" = None, hidden: Hidden | None = None
    ) -> None:
        self.store, self._hidden = store, hidden
        self.version = version_of(store)
        same = earlier and earlier.version[0] == self.version[0]
        self.imported: Imported = earlier.imported if earlier and same else Imported(store)
        self.table = TokenTable(store, self.imported)
        self._earlier: Learned | None = (earlier._learned or earlier._earlier) if earlier else None
        self._learned: Learned | None = None

    @property
    def empty(self) -> bool:
        return not (self.imported.sets or self.version[1])

    def learn(self, progress: OnProgress = silent) -> Learned:
        """The first call may take a while after an import; the rest take no time."""
        if self._learned is None:
            before = self._earlier or load(self.store.path)
            self._learned = learn(self.imported, before, self._hidden, progress)
            self._earlier = None
            if self._learned is not before and not self._hidden:
                save(self.store.path, self._learned)
        return self._learned

    @cached_property
    def signs(self) -> dict[str, Pooled]:
        """By key, each gloss that has tokens to learn from."""
        return {} if self.empty else {k: s for k, s in self.learn().signs.items() if s.count}

    @cached_property
    def _rivals(self) -> tuple[Rivals, dict[str, int]]:
        learned, pooled = self.learn(), list(self.signs.values())
        signs = as_signs(pooled, learned.weights.length, learned.background.space.width)
        shares = self._log_shares(np.array([sign.glossed for sign in pooled]))
        return Rivals(signs, shares, learned.weights), {k: n for n, k in enumerate(self.signs)}

    def _log_shares(self, glossed: np.ndarray) -> np.ndarray:
        shares = log_shares(glossed, self.learn().total)
        return np.where(glossed > 0, shares, np.maximum(shares, _RAREST))

    def tokens(self, gloss: str, besides: Sequence[Occurrence]) -> list[Occurrence]:
        """A few, from as many signers as there are."""
        examples = sign.examples if (sign := self.signs.get(normalize_name(gloss))) else ()
        places = (Occurrence(self.store.track(track_id), *span) for track_id, span in examples)
        return [at for at in places if not any(map(at.same_as, besides))]

    def examples(
        self, extractor: Extractor, gloss: str, most: int, besides: Sequence[Occurrence]
    ) -> list[Example]:
        """Of its `tokens`, those that can be read."""
        found: list[Example] = []
        for at in self.tokens(gloss, besides):
            # I3D needs a video that may be gone.
            with suppress(BadFileError):
                if len(found) < most:
                    found.append(example_at(self.store, extractor, at))
        return found

    def stamp(self, glosses: Sequence[str], words: Sequence[str]) -> str:
        """Changes with the imports, and with the tokens and verdicts of these glosses."""
        if self.empty:
            return ""
        learned, imports = self.learn(), self._imports_stamp
        own = [sign.stamp for g in glosses if (sign := learned.signs.get(normalize_name(g)))]
        return digest(learned.stamp, imports, own, words) if self.imported.sets or own else ""

    @cached_property
    def _imports_stamp(self) -> str:
        return digest([(own.id, track.id) for own, track in self.imported.sets.values()])

    def mentions(self, words: Sequence[str]) -> Mentions | None:
        return find_mentions(self.imported, words)

    def with_priors(self, query: Query) -> Query:
        """The query with its context, unless nothing is known that bears on it."""
        if self.empty or not (self.imported.sets or query.glosses):
            return query
        context = self.context(query)
        known = self.imported.sets or len(context.rivals.log_shares) or len(context.rejected)
        return replace(query, context=context) if known else query

    def context(self, query: Query) -> Context:
        """A clip has no gloss, and so no frequency and no rivals: it is one of them itself."""
        learned, keys = self.learn(), [normalize_name(gloss) for gloss in query.glosses]
        space, length = learned.background.space, learned.weights.length
        own, (rivals, places) = [self.signs[k] for k in keys if k in self.signs], self._rivals
        clips = query.examples[: query.clips if own else None]
        views = [view for example in clips for view in space.whole(example.frames)]
        sums = [(sign.total, sign.log_length(length)) for sign in own] or [(np.zeros(1), 0.0)]
        rows = [(total + view, log) for total, log in sums for view in views or [0]]
        if own and (tokens := query.examples[len(clips) :]):
            # Tokens are pooled as they were signed. These few stand for the other handedness.
            rows.append((sum(space.whole(token.frames[1]) for token in tokens), sums[0][1]))
        signs = Signs(
            unit(np.array([row for row, _ in rows], np.float32)), np.array([log for _, log in rows])
        )
        if not keys:
            none = Signs(rivals.signs.vectors[:0], rivals.signs.log_lengths[:0])
            rivals = Rivals(none, rivals.log_shares[:0], rivals.weights)
        return Context(
            space,
            signs,
            learned.weights if own else Weights(length=length),
            # For an entry that is only clips, the ranker's own scores are the better calibrated.
            ranker_share=RANKER_SHARE if own or not keys else 1.0,
            by_tokens=bool(own),
            log_share=float(self._log_shares(np.array(sum(s.glossed for s in own)))) if keys else 0,
            rivals=rivals,
            own=[places[key] for key in keys if key in places],
            rejected=vectors_of(self.store.features, space, self._rejected(keys)),
            mentions=self.mentions(query.words),
        )

    def bare_context(self, query: Query) -> Context:
        """Of its examples alone."""
        return self.context(Query(query.name, query.examples))

    def _rejected(self, keys: Sequence[str]) -> list[Occurrence]:
        """A hit that is rejected for one of several variants may be another of them."""
        if len(keys) != 1 or not (sign := self.learn().signs.get(keys[0])):
            return []
        return [Occurrence(self.store.track(n), *span) for n, span in sign.rejected]

    def glossed(self, at: Occurrence) -> bool:
        return self.imported.is_glossed(at)

    def by_word(self, query: Query, tracks: Sequence[TrackRecord]) -> list[Match]:
        """For a query that has words and no examples."""
        if not (mentions := self.mentions(query.words)):
            raise SignlookupError("a word alone needs text: `signlookup import` some subtitles")
        if not mentions.count:
            raise SignlookupError(f"the imported text does not have {query.name!r}")
        learned = self.learn()
        space, background = learned.background.space, learned.background.stretches
        matches = word_matches(
            self.store.features, space, background, learned.weights.length,
            mentions, query.name, self.store.tracks(), tracks,
        )  # fmt: skip
        return one_per_occurrence(
            [m for m in matches if not (query.unwanted and query.unwanted(m))]
        )

    def hits(self, matches: Sequence[Match], mentions: Mentions | None) -> list[Hit]:
        """Ranked, with the glosses and text that are there, and whether that has a word sought."""
        hits = []
        for rank, match in enumerate(matches, 1):
            pieces = self.imported.text_at(match)
            text = " ".join(dict.fromkeys(piece.value for piece in pieces)) or None
            word = any(p.id in mentions.annotation_ids for p in pieces) if mentions else None
            glossed = " ".join(self.table.glosses_at(match)) or None
            hits.append(replace(match.to_hit(rank), glossed=glossed, text=text, word=word))
        return hits


def version_of(store: "Store") -> tuple[int, int, int]:
    return store.snapshot().changes, *store.verdicts.version()
