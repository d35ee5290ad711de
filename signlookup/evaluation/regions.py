"""The stretches of a corpus that are glossed, and in which hits can therefore be scored."""

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence

from signlookup.annotations.tokens import Token
from signlookup.formats.annotation import Annotation
from signlookup.formats.tiers import person_of
from signlookup.placing.footage import Footage
from signlookup.placing.people import View
from signlookup.spans import Span, merge_spans, without
from signlookup.stays import beside, turns_of

MAX_PAUSE = 3.0
"""A longer gap between a signer's glosses is taken to be unglossed, not silent."""

Regions = Mapping[int, Sequence[Span]]
"""Stretches to score, in seconds of the video, by track id."""


def scored_regions(tokens: Iterable[Token]) -> dict[int, list[Span]]:
    """Each track's glosses with the short pauses between them."""
    tokens, spans = list(tokens), defaultdict(list)
    for token in tokens:
        spans[token.track.id].append((token.start, token.end))
    merged = {track_id: merge_spans(found, MAX_PAUSE) for track_id, found in spans.items()}
    return _own_turns(merged, tokens)


def named_regions(
    footage: Footage, regions: Iterable[Annotation], tokens: Iterable[Token]
) -> dict[int, list[Span]]:
    """The annotations of a region tier, on each glossed track that they apply to.

    A tier that belongs to one of the glossed people applies to them, and any other to everyone.
    """
    tokens = list(tokens)
    people: dict[int, set[str]] = defaultdict(set)
    for token in tokens:
        said = token.annotation
        people[token.track.id].add(person_of(said) if isinstance(said, Annotation) else "")
    spans = defaultdict(list)
    for region in regions:
        views = [
            View(track, shift)
            for video, shift in footage.cameras(region)
            for track in footage.tracks[video.id]
            if track.id in people
        ]
        person = person_of(region)
        for view in [v for v in views if person and person in people[v.track.id]] or views:
            spans[view.track.id].append(view.span(region))
    return _own_turns({track_id: merge_spans(found) for track_id, found in spans.items()}, tokens)


def _own_turns(regions: dict[int, list[Span]], tokens: Sequence[Token]) -> dict[int, list[Span]]:
    """Less the turns of whoever relieves each person, which would otherwise be scored twice.

    Other absences stay, and so do all glosses: a sign whose signer was not tracked is a miss.
    """
    glossed, videos = defaultdict(list), defaultdict(set)
    for token in tokens:
        glossed[token.track.id].append(token.span)
        videos[token.track.video.id].add(token.track)
    for tracks in videos.values():
        for track in (track for track in tracks if track.id in regions):
            others = (other for other in tracks - {track} if not beside(track, other))
            away = without((turn for other in others for turn in turns_of(other)), turns_of(track))
            regions[track.id] = without(regions[track.id], without(away, glossed[track.id]))
    return regions
