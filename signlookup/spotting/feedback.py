"""More like the ones I accepted: a query that has learnt from verdicts."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from signlookup.annotations.verdicts import Verdict
from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.occurrences import in_turns
from signlookup.spotting.queries import Query, example_at

if TYPE_CHECKING:
    from signlookup_index import Store

MOST = 6
"""Of each kind. Every example adds as much time to a search as the first."""


def refine(
    store: "Store", extractor: Extractor, query: Query, verdicts: Iterable[Verdict]
) -> Query:
    """Accepted signs join the query's examples, and rejected ones count against their like."""
    latest = sorted((v for v in verdicts if v.placed), key=lambda v: (v.made, v.id), reverse=True)
    accepted = _examples(store, extractor, [verdict for verdict in latest if verdict.accepted])
    rejected = _examples(store, extractor, [verdict for verdict in latest if not verdict.accepted])
    return replace(query, examples=query.examples + accepted, negatives=query.negatives + rejected)


def _examples(
    store: "Store", extractor: Extractor, verdicts: Sequence[Verdict]
) -> tuple[Example, ...]:
    examples: list[Example] = []
    for verdict in in_turns(verdicts, lambda v: v.signer or v.track.id):
        # Moved boundaries may hold no raised hand, and I3D needs a video that may be gone.
        with suppress(BadFileError):
            if len(examples) < MOST:
                examples.append(example_at(store, extractor, verdict))
    return tuple(examples)
