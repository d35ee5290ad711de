"""This module shares out one file's glosses and text about one video among its tracks."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

from signlookup.formats.annotation import Annotation
from signlookup.formats.subtitles import gives_subtitles
from signlookup.formats.tiers import person_of
from signlookup.names import gloss_key
from signlookup.occurrences import span_of
from signlookup.placing.people import View, assign, showing
from signlookup.spans import Span
from signlookup.stays import seconds_seen
from signlookup.timeline import to_frame, to_seconds
from signlookup_index.annotations import Kind
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

Destination = tuple[View, Kind, bool]
"""Where annotations go, what they are, and whether they are about everyone."""


def share_out(
    store: "Store",
    glosses: Sequence[Annotation],
    text: Sequence[Annotation],
    views: Sequence[View],
    signers: set[str],
) -> dict[Destination, list[Annotation]]:
    """All but those whose person no view shows. The first view is of the video that is named."""
    shares: dict[Destination, list[Annotation]] = defaultdict(list)
    seen: dict[str, Counter[View]] = defaultdict(Counter)
    for gloss, view in assign(store, glosses, views, signers):
        shares[view, "glosses", False].append(gloss)
        seen[person_of(gloss)][view] += 1
    named = [view for view in views if view.track.video.id == views[0].track.video.id]
    longest = max(named, key=lambda view: seconds_seen(view.track))
    usual = {person: [view for view, _ in own.most_common()] for person, own in seen.items()}
    known, unglossed = {gloss_key(view.track.signer or "") for view in views}, []
    for piece in text:
        if not _personal(piece, known):
            shares[longest, "text", True].append(piece)
        elif piece.track is None and person_of(piece) in usual:
            shares[showing(usual[person_of(piece)], piece), "text", False].append(piece)
        else:
            unglossed.append(piece)
    placed, glossed = set(), set(map(person_of, glosses))
    for piece, view in _beside_glosses(store, unglossed, glosses, views, signers):
        shares[view, "text", False].append(piece)
        placed.add(id(piece))
    # A participant who is no signer is a translator, or an interviewer behind the camera.
    for piece in (piece for piece in unglossed if id(piece) not in placed and piece.track is None):
        if person_of(piece) not in signers and person_of(piece) not in glossed:
            shares[longest, "text", True].append(piece)
    return shares


def _personal(piece: Annotation, signers: set[str]) -> bool:
    """A voice in subtitles is a speaker's, whom anybody may interpret, unless it is a signer's."""
    person = person_of(piece)
    if piece.source and gives_subtitles(piece.source):
        return bool(person) and person in signers
    return bool(person) or piece.track is not None


def _beside_glosses(
    store: "Store",
    text: Sequence[Annotation],
    glosses: Sequence[Annotation],
    views: Sequence[View],
    signers: set[str],
) -> Iterator[tuple[Annotation, View]]:
    """The glosses of other people show which tracks are taken."""
    wanted, others = set(map(id, text)), [gloss for gloss in glosses if person_of(gloss)]
    pairs = assign(store, [*text, *others], views, signers) if text else ()
    return (pair for pair in pairs if id(pair[0]) in wanted)


def within(track: TrackRecord, kind: Kind, span: Span) -> Span | None:
    """A gloss within its track, and a frame long. Text that reaches the video keeps its times."""
    if kind == "text":
        return span if span[1] > 0 and span[0] < track.video.duration else None
    first, last = span_of(track)
    start, end = max(span[0], first), min(span[1], last)
    if start < end and to_frame(end) == to_frame(start):
        end = min(to_seconds(to_frame(start) + 1), last)
    return (start, end) if to_frame(end) > to_frame(start) else None
