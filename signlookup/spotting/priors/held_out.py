"""This module hides some regions' glosses and verdicts, so that a search can be scored there."""

from collections.abc import Iterable

from signlookup.core.occurrences import Occurrence, Timeline, same_person
from signlookup.core.spans import overlap_length
from signlookup.spotting.priors.learned import Hidden
from signlookup_index import Store

_TOUCHING = 0.02
"""A sign that reaches fewer seconds than this into a region lies outside it."""


def hidden_in(store: Store, regions: Iterable[Occurrence]) -> Hidden:
    """Make the test for whether a sign lies in some regions, on any camera or copy of a video."""
    scored, copies = Timeline((region, None) for region in regions), store.snapshot().by_hash

    def hidden(at: Occurrence) -> bool:
        twins = (t for t in copies[at.track.video.hash] if t.number == at.track.number)
        return any(
            same_person(region.track, twin.track)
            and overlap_length(region.moment, twin.moment) > _TOUCHING
            for twin in (Occurrence(track, *at.span) for track in twins)
            for region, _ in scored.near(twin)
        )

    return hidden
