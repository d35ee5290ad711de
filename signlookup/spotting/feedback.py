"""This module gives relevance feedback: it refines a query with the verdicts on its hits."""

from collections.abc import Iterable
from dataclasses import replace

from signlookup.annotations.verdicts import Verdict
from signlookup.core.extractor import Example, Extractor
from signlookup.core.occurrences import round_robin
from signlookup.spotting.queries import Query, readable_examples
from signlookup_index import Store

_MAX_ADDED = 6
"""This many of each kind are added. Every example costs a search as much time as the first."""


def refine(store: Store, extractor: Extractor, query: Query, verdicts: Iterable[Verdict]) -> Query:
    """Add the latest accepted hits to a query's examples, and rejected ones to its negatives."""
    latest = sorted((v for v in verdicts if v.placed), key=lambda v: (v.made, v.id), reverse=True)

    def examples(accepted: bool) -> tuple[Example, ...]:
        chosen = (verdict for verdict in latest if verdict.accepted == accepted)
        varied = round_robin(chosen, lambda verdict: verdict.signer or verdict.track.id)
        return readable_examples(store, extractor, varied, _MAX_ADDED)

    negatives = query.negatives + examples(accepted=False)
    return replace(query, examples=query.examples + examples(accepted=True), negatives=negatives)
