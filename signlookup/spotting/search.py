"""This module searches an index for a sign, for several signs in a row, or for a word."""

from collections.abc import Sequence
from dataclasses import replace

from signlookup.core.errors import SignlookupError, check_at_least
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pipeline import RankingPipeline
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import Ranker
from signlookup.spotting.scope import Scope
from signlookup.spotting.sequences import SequenceQuery, search_sequence
from signlookup.spotting.windows import Features


def search(
    index: OpenIndex,
    query: Query,
    scope: Scope,
    *,
    top: int | None = 20,
    min_score: float | None = None,
    words: Sequence[str] = (),
    unglossed: bool = False,
    form_only: bool = False,
    ranker: Ranker | None = None,
    exhaustive: bool = False,
    features: Features | None = None,
) -> tuple[list[Match], list[Hit]]:
    """Find the best matches of a query in a scope, and give them both as matches and as hits.

    The options are those of `Corpus.search`. A query with no examples is sought by its words.
    Searches that run together can share the `features` of the index, to open each file only once.
    """
    check_at_least(1, top=top)
    priors, store = index.prepare(), index.store
    unwanted = scope.unwanted(priors.imported.is_glossed if unglossed else None)
    words, tracks = (*query.words, *words), {track.id: track for track in scope.tracks}
    features = features or store.features

    def pipeline(sign: Query) -> RankingPipeline:
        sign = replace(sign, words=tuple(dict.fromkeys((*sign.words, *words))), unwanted=unwanted)
        scorer = ranker or index.ranker()
        sign = priors.with_context(sign, scorer, form_only=form_only)
        return RankingPipeline(features, scorer, sign, tracks)

    mentions = None
    if isinstance(query, SequenceQuery):
        signs = list(map(pipeline, query.signs))
        matches = search_sequence(store, signs, query.name, top, min_score, exhaustive)
    elif query.examples:
        sign = pipeline(query)
        matches = sign.run(store.candidates, top, min_score, exhaustive)
        mentions = sign.query.context and sign.query.context.mentions
    elif form_only:
        raise SignlookupError("give a clip, a span or a gloss")
    elif not words:
        raise SignlookupError("give a clip, a span, a gloss or a word")
    else:
        found = priors.search_words(replace(query, words=words, unwanted=unwanted), scope.tracks)
        matches = [match for match in found if match.score >= (min_score or 0)][:top]
    return matches, priors.hits(matches, mentions or priors.mentions(words))
