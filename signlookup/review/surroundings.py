"""This module gives the tokens and the text around each hit, as the page shows them."""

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
    """Give each hit's text, and as `around` the glosses before it, at it and after it."""
    matches = [Match(hit.track, *hit.span, "", 0.0) for hit in hits]
    return [
        {
            "text": hit.text,
            "word": hit.word,
            "glossed": " ".join(around[1]) or None,
            "around": around,
        }
        for match, hit in zip(
            matches, knowledge.hits(matches, knowledge.mentions(words)), strict=True
        )
        for around in [_around(knowledge, match)]
    ]


def _around(knowledge: Knowledge, hit: Occurrence) -> list[list[str]]:
    before: list[str] = []
    at: list[str] = []
    after: list[str] = []
    for token in knowledge.table.near(hit, _AROUND):
        side = before if token.moment < hit.moment else after
        (at if same_stretch(token.moment, hit.moment) else side).append(token.gloss)
    return [before[-_EITHER_SIDE:], list(dict.fromkeys(at)), after[:_EITHER_SIDE]]
