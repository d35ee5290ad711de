"""This module gives a query its context, from a corpus's glosses, verdicts and text."""

import json
from collections.abc import Sequence
from dataclasses import replace
from functools import cached_property

import numpy as np

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.core.errors import SignlookupError
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match, Occurrence, one_per_occurrence
from signlookup.core.progress import OnProgress, silent
from signlookup.core.text import normalize_name
from signlookup.models.layers import unit
from signlookup.spotting.context import (
    RANKER_SHARE,
    RANKER_SHARE_FOR_CLIPS,
    Context,
    Rivals,
    Weights,
)
from signlookup.spotting.mentions import Mentions
from signlookup.spotting.pooling import Prototypes, pool_occurrences
from signlookup.spotting.priors.learned import Hidden, Learned, learn, load, save, size_class
from signlookup.spotting.priors.prototypes import (
    GlossStats,
    as_prototypes,
    digest,
    has_enough_signing,
    log_shares,
)
from signlookup.spotting.priors.text import TextSearch
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.windows import Features
from signlookup.spotting.word_search import word_matches
from signlookup_index import Store, TrackRecord

_RAREST = -2.0
"""A gloss with no tokens has at least this log frequency: the files may spell it otherwise."""
_CLIP_BIAS, _PER_COMMONNESS = 0.9, 3.5
"""A query with no tokens gains the first log-odds, and loses the second for its commonness."""


class Priors:
    """Priors are what the glosses, verdicts and text of one version of an index tell a search.

    What has not changed since the `earlier` priors is not learned again. An evaluation passes
    `hidden` to keep the tokens that it scores from being learned.
    """

    def __init__(
        self, store: Store, earlier: "Priors | None" = None, hidden: Hidden | None = None
    ) -> None:
        self.store, self._hidden = store, hidden
        self.features: Features = store.features
        self.version = version_of(store)
        same = earlier and earlier.version[0] == self.version[0]
        self.imported: ImportedAnnotations = (
            earlier.imported.renewed() if earlier and same else ImportedAnnotations(store)
        )
        self.table = TokenTable(store, self.imported)
        self._earlier: Learned | None = (earlier._learned or earlier._earlier) if earlier else None
        self._learned: Learned | None = None

    @property
    def empty(self) -> bool:
        """Tell whether the index has neither imported annotations nor verdicts."""
        return not (self.imported.sets or self.version[1])

    def learn(self, progress: OnProgress = silent) -> Learned:
        """Give what is learned from the tokens. The first call after an import may be slow."""
        if self._learned is None:
            before = self._earlier or load(self.store.path)
            self._learned = learn(self.imported, before, self._hidden, progress)
            self._earlier = None
            if self._learned is not before and not self._hidden:
                save(self.store.path, self._learned)
        return self._learned

    @cached_property
    def signs(self) -> dict[str, GlossStats]:
        """Map the key of each gloss that has usable tokens to its statistics."""
        return {} if self.empty else {k: s for k, s in self.learn().signs.items() if s.count}

    @cached_property
    def rivals(self) -> Rivals:
        """Stack all glosses as rivals, in the order of `signs`."""
        learned, pooled = self.learn(), list(self.signs.values())
        signs = as_prototypes(pooled, learned.weights.length, learned.background.space.width)
        shares = self._log_shares(np.array([sign.glossed for sign in pooled]))
        return Rivals(signs, shares, learned.weights)

    @cached_property
    def _rival_rows(self) -> dict[str, int]:
        return {key: row for row, key in enumerate(self.signs)}

    def _log_shares(self, glossed: np.ndarray) -> np.ndarray:
        shares = log_shares(glossed, self.learn().total)
        return np.where(glossed > 0, shares, np.maximum(shares, _RAREST))

    def tokens(self, gloss: str, besides: Sequence[Occurrence]) -> list[Occurrence]:
        """List a few tokens of a gloss, from different signers, other than those in `besides`."""
        examples = sign.examples if (sign := self.signs.get(normalize_name(gloss))) else ()
        places = (Occurrence(self.store.track(track_id), *span) for track_id, span in examples)
        return [at for at in places if not any(map(at.same_as, besides))]

    def stamp(self, glosses: Sequence[str], words: Sequence[str], ranker: Ranker) -> str:
        """Hash what bears on a search for these glosses, to detect changes to it.

        Rivals are left to the caller. The weights count only when much more or less is glossed.
        """
        background = self.learn().background.stamp if self.has_background(ranker) else ""
        if self.empty:
            return background
        learned, keys = self.learn(), map(normalize_name, glosses)
        signs = [
            json.dumps([sign.places, sign.glossed, sign.rejected, sign.record])
            for key in keys
            if (sign := learned.signs.get(key))
        ]
        if not (self.imported.sets or signs):
            return background
        glossed, text = size_class(learned.total), self._text.stamp(words)
        return digest(learned.background.stamp, glossed, signs, text)

    def mentions(self, words: Sequence[str]) -> Mentions | None:
        """Find where the imported text has any of these words. Give None with no words or text."""
        return self._text.mentions(words) if words else None

    @cached_property
    def _text(self) -> TextSearch:
        return TextSearch(self.imported)

    def with_context(self, query: Query, ranker: Ranker, *, form_only: bool = False) -> Query:
        """Give a query its context, unless the corpus holds nothing that bears on it.

        Where no prior does, or with `form_only`, the context is the corpus's ordinary signing.
        """
        if not (form_only or self.empty) and (self.imported.sets or query.glosses):
            context = self._context(query)
            if self.imported.sets or len(context.rivals.log_shares) or len(context.rejected):
                return replace(query, context=context)
        if self.has_background(ranker):
            return replace(query, context=self._form_context(query))
        return query

    def has_background(self, ranker: Ranker) -> bool:
        """Tell whether a ranker's hits are compared with ordinary signing even with no priors."""
        return ranker.refined and self._enough_signing

    @cached_property
    def _enough_signing(self) -> bool:
        return has_enough_signing(self.store.snapshot())

    def _form_context(self, query: Query) -> Context:
        """Build a context from a query's examples and the corpus's ordinary signing alone."""
        space, (share, bias) = self.learn().background.space, self._against_background(query)
        views = np.concatenate([space.pool_sign(example.frames) for example in query.examples])
        nothing = np.zeros((0, space.width), np.float32)
        return Context(
            space, Prototypes(views, np.zeros(len(views))), Weights(),
            ranker_share=share, tokens=0, frames=Weights.length, log_share=0.0,
            bias=bias, rivals=Rivals(Prototypes(nothing, np.zeros(0)), np.zeros(0), Weights()),
            own_rivals=[], rejected=nothing,
        )  # fmt: skip

    def _against_background(self, query: Query) -> tuple[float, float]:
        """Give the ranker's share and the bias for a query that has examples but no tokens.

        A query that looks like much of the corpus scores high everywhere, so it is biased down.
        """
        background = self.learn().background
        if not (self._enough_signing and len(background.means)):
            return 1.0, 0.0
        commonness = background.commonness(query.examples)
        return RANKER_SHARE_FOR_CLIPS, _CLIP_BIAS - _PER_COMMONNESS * commonness

    def _context(self, query: Query) -> Context:
        """Build the context of a query.

        A clip has no gloss, so it gets no frequency. Nor does it get rivals, as it is one of them.
        """
        learned, keys = self.learn(), [normalize_name(gloss) for gloss in query.glosses]
        space, length = learned.background.space, learned.weights.length
        stats = [self.signs[key] for key in keys if key in self.signs]
        rivals, rival_rows = self.rivals, self._rival_rows
        clips = query.examples[: query.clips if stats else None]
        views = [view for example in clips for view in space.pool_sign(example.frames)]
        sums = [(sign.total, sign.log_length(length)) for sign in stats] or [(np.zeros(1), 0.0)]
        rows = [(total + view, log) for total, log in sums for view in views or [0]]
        if stats and (tokens := query.examples[len(clips) :]):
            # Tokens are pooled as they were signed. These few stand for the other handedness.
            rows.append((sum(space.pool_sign(token.frames[1]) for token in tokens), sums[0][1]))
        vectors = unit(np.array([row for row, _ in rows], np.float32))
        share, bias = (RANKER_SHARE, 0.0) if stats else self._against_background(query)
        if not keys:
            none = Prototypes(rivals.prototypes.vectors[:0], rivals.prototypes.log_lengths[:0])
            rivals = Rivals(none, rivals.log_shares[:0], rivals.weights)
        return Context(
            space,
            Prototypes(vectors, np.array([log for _, log in rows])),
            learned.weights if stats else Weights(length=length),
            ranker_share=share,
            tokens=sum(sign.count for sign in stats),
            frames=length * float(np.exp(np.mean([log for _, log in sums]))),
            bias=bias + (learned.bias(keys[0]) if len(keys) == 1 else 0.0),
            log_share=float(self._log_shares(np.array(sum(s.glossed for s in stats))))
            if keys
            else 0,
            rivals=rivals,
            own_rivals=[rival_rows[key] for key in keys if key in rival_rows],
            rejected=pool_occurrences(self.features, space, self._rejected(keys)),
            mentions=self.mentions(query.words),
        )

    def context_of(self, query: Query) -> Context:
        """Give a query's own context or, if it has none, one made from its examples alone."""
        return query.context or self._form_context(query)

    def _rejected(self, keys: Sequence[str]) -> list[Occurrence]:
        """List the rejected hits of a single gloss.

        Several variants get none, since a hit that is rejected for one of them may be another.
        """
        if len(keys) != 1 or not (sign := self.learn().signs.get(keys[0])):
            return []
        return [Occurrence(self.store.track(n), *span) for n, span in sign.rejected]

    def search_words(self, query: Query, tracks: Sequence[TrackRecord]) -> list[Match]:
        """Search for a query that has words and no examples."""
        if not (mentions := self.mentions(query.words)):
            raise SignlookupError(
                "a word alone needs text: add some with `corpus.import_annotations()`"
            )
        if not mentions.count:
            raise SignlookupError(f"the imported text does not have {query.name!r}")
        learned = self.learn()
        space, background = learned.background.space, learned.background.stretches
        matches = word_matches(
            self.features, space, background, learned.weights.length,
            mentions, query.name, self.store.tracks(), tracks,
        )  # fmt: skip
        wanted = [match for match in matches if not (query.unwanted and query.unwanted(match))]
        return one_per_occurrence(wanted)

    def hits(self, matches: Sequence[Match], mentions: Mentions | None) -> list[Hit]:
        """Turn matches into ranked hits, as `to_hit` does."""
        return [to_hit(self.table, match, rank, mentions) for rank, match in enumerate(matches, 1)]


def to_hit(table: TokenTable, match: Match, rank: int, mentions: Mentions | None) -> Hit:
    """Turn a match into a hit, with the glosses and the text at it.

    Given `mentions`, the hit also says whether its text has one of them.
    """
    pieces = table.imported.text_at(match)
    text = " ".join(dict.fromkeys(piece.value for piece in pieces)) or None
    word = any(piece.id in mentions.annotation_ids for piece in pieces) if mentions else None
    glossed = " ".join(table.glosses_at(match)) or None
    return replace(match.to_hit(rank), glossed=glossed, text=text, word=word)


def version_of(store: Store) -> tuple[int, int, int]:
    """Give a value that changes with the index's footage, imports or verdicts."""
    return store.snapshot().changes, *store.verdicts.version()
