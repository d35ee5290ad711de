"""More like the ones I accepted: a query that has learnt from verdicts."""

from collections.abc import Iterable, Sequence
from contextlib import suppress
from dataclasses import replace
from typing import TYPE_CHECKING

from signlookup.errors import BadFileError
from signlookup.features.protocol import Example
from signlookup.people import in_turns
from signlookup.review.verdicts import Verdict
from signlookup.spotting.queries import Query, span_example

if TYPE_CHECKING:
    from signlookup.corpus import Corpus

MOST = 6
"""Of each kind. Every example adds as much time to a search as the first."""


def refine(corpus: "Corpus", query: Query, verdicts: Iterable[Verdict]) -> Query:
    """Accepted signs join the query's examples, and rejected ones count against their like."""
    latest = sorted(verdicts, key=lambda verdict: (verdict.made, verdict.id), reverse=True)
    accepted = _examples(corpus, [verdict for verdict in latest if verdict.accepted])
    rejected = _examples(corpus, [verdict for verdict in latest if not verdict.accepted])
    return replace(query, examples=query.examples + accepted, negatives=query.negatives + rejected)


def _examples(corpus: "Corpus", verdicts: Sequence[Verdict]) -> tuple[Example, ...]:
    examples: list[Example] = []
    for verdict in in_turns(verdicts, lambda v: v.signer or (v.recording, v.track)):
        # Moved boundaries may hold no raised hand, and I3D needs a video that may be gone.
        with suppress(BadFileError):
            if verdict.person and len(examples) < MOST:
                examples.append(span_example(corpus, verdict.person, verdict.start, verdict.end))
    return tuple(examples)
