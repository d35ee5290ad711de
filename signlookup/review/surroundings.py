"""What has been imported about the moment of each hit, as the page shows it."""

from collections.abc import Sequence

from signlookup.knowledge import Knowledge
from signlookup.occurrences import Match, Occurrence
from signlookup.review.messages import Json
from signlookup.spans import same_stretch

_AROUND, _EITHER_SIDE = 3.0, 3
"""Seconds, as in the picture's context; and how many glosses of those before and after."""


def surroundings(
    knowledge: Knowledge, hits: Sequence[Occurrence], words: Sequence[str]
) -> list[Json]:
    """The fields of a `Hit`, and as `around` the glosses before it, at it and after it."""
    matches = [Match(hit.track, *hit.span, "", 0.0) for hit in hits]
    return [
        {
            "text": hit.text,
            "word": hit.word,
            "glossed": hit.glossed,
            "around": _around(knowledge, match),
        }
        for match, hit in zip(
            matches, knowledge.hits(matches, knowledge.mentions(words)), strict=True
        )
    ]


def _around(knowledge: Knowledge, hit: Occurrence) -> list[list[str]]:
    before: list[str] = []
    at: list[str] = []
    after: list[str] = []
    for span, gloss in knowledge.imported.glosses_around(hit, _AROUND):
        (at if same_stretch(span, hit.span) else before if span < hit.span else after).append(gloss)
    return [before[-_EITHER_SIDE:], list(dict.fromkeys(at)), after[:_EITHER_SIDE]]
