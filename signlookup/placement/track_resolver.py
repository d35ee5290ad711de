"""This module says which of today's tracks a number, a name or a box means at some time.

Work and files may describe a track from before its video was tracked anew or edited. The video's
`TrackMapping`s lead from such a track to today's.
"""

from collections.abc import Iterable, Sequence
from itertools import groupby

from signlookup.core.occurrences import span_of
from signlookup.core.spans import FPS, Span, overlap_length, shifted
from signlookup.core.text import normalize_name
from signlookup.core.tracks import Box, box_at, box_iou, is_visible, seen_for
from signlookup_index.records import TrackMapping, TrackRecord, VideoRecord

NO_BOX: Box = (0.0, 0.0, 0.0, 0.0)
"""This is the box of a track of which a file gives none."""
_SAME_BOX = 0.7
"""Two boxes with a greater intersection over union are in the same place."""
_ROUNDING = 0.001
"""Exported boxes have three decimals."""


def best_overlap(boxes: Sequence[Box], box: Box, least: float = 0.2) -> int | None:
    """Find the position of the box that overlaps `box` most, if its IoU is at least `least`."""
    overlaps = [box_iou(box, other) for other in boxes]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= least else None


def replacement_for(
    tracks: Iterable[TrackRecord], away: TrackRecord, span: Span
) -> TrackRecord | None:
    """Find who is in the place of somebody who is away during a span."""
    there = [t for t in tracks if t.video.id == away.video.id and is_visible(t, span)]
    place = best_overlap([box_at(track, span) for track in there], box_at(away, span), least=0.4)
    return None if place is None else there[place]


def successor_numbers(mappings: Iterable[TrackMapping]) -> dict[int, int]:
    """Map each number that a track of a video once had to today's number of whom it meant."""
    return {mapping.number: mapping.successor for mapping in mappings if mapping.successor}


def mappings_of(
    video: VideoRecord, old: TrackRecord | None = None, number: int = 0, signer: str | None = None
) -> list[TrackMapping]:
    """Choose the mappings of an `old` track, or of the tracks that had a number, a name or both.

    A number and a name are sought in the video's present file. An old track is known by its box.
    """
    video_hash = old.video.hash if old else video.hash
    found = [m for m in video.mappings if m.frames and m.video_hash == video_hash]
    if old is None:
        numbered = (m for m in found if number in (0, m.number))
        return [m for m in numbered if not signer or _is_named(m, signer)]
    boxed = [m for m in found if _is_box(m.box, old.box)]
    # In an edited file, only the old tracks can tell whom a number means.
    if not boxed and video_hash != video.hash:
        return [m for m in found if m.number == old.number]
    return [m for m in boxed if m.number == old.number] or boxed


def follow_mapping(
    tracks: Sequence[TrackRecord],
    span: Span,
    old: TrackRecord | None = None,
    *,
    number: int = 0,
    signer: str | None = None,
    unseen: bool = False,
) -> tuple[TrackRecord, float] | None:
    """Find who was on an earlier track during a span, and by how many seconds that has moved.

    The track is described as for `mappings_of`. The person must be seen then, unless `unseen`.
    """
    for _, grouped in groupby(tracks, lambda track: track.video.id):
        by_number = {track.number: track for track in grouped}
        video = next(iter(by_number.values())).video
        least = (span[1] - span[0]) / 2 if old and old.video.hash != video.hash else 0
        held = [
            (seconds, now, shift / FPS)
            for mapping in mappings_of(video, old, number, signer)
            for first, end, now, shift in mapping.frames
            if (seconds := overlap_length((first / FPS, end / FPS), span)) > least
        ]
        for _, now, shift in sorted(held, reverse=True):
            if now in by_number and (unseen or seen_for(by_number[now], shifted(span, shift))):
                return by_number[now], shift
    return None


def resolve_label(
    tracks: Sequence[TrackRecord], span: Span, number: int = 0, signer: str | None = None
) -> TrackRecord | None:
    """Find whom a track number or a name means during a span. The name counts first.

    If that person is away, it means whoever is in their place, or else still them.
    """
    first = [track for track in tracks if track.video.id == tracks[0].video.id]
    named = [track for track in tracks if signer and _is_named(track, signer)]
    numbered = [track for track in first if track.number == number]

    def there(some: Sequence[TrackRecord]) -> TrackRecord | None:
        return next((track for track in some if is_visible(track, span)), None)

    def earlier(number: int, signer: str | None) -> TrackRecord | None:
        found = (
            follow_mapping(tracks, span, number=number, signer=signer) if number or signer else None
        )
        return found[0] if found else None

    # The name in an old list of hits is the old track's, whoever was on it.
    found = earlier(number, signer) if number and signer and not there(numbered) else None
    found = found or there(named) or earlier(0, signer)
    found = found or (None if named else there(numbered) or earlier(number, None))
    if found or not tracks:
        return found
    successor = successor_numbers(first[0].video.mappings).get(number)
    away = [*named, *numbered, *(track for track in first if track.number == successor)]
    return (there(away[:1]) or replacement_for(tracks, away[0], span) or away[0]) if away else None


def resolve_track(
    tracks: Sequence[TrackRecord], old: TrackRecord, span: Span, least: float = 0.2
) -> TrackRecord | None:
    """Find whom work on `old` is about, among the tracks of files with the bytes that it was in.

    The place counts before the name and the number, which another index may have given otherwise.
    """
    near = [track for track in tracks if overlap_length(span, span_of(track))]
    if old.box == NO_BOX:
        track = resolve_label(tracks, span, old.number, old.signer)
        return track if track in near else None
    if found := follow_mapping(tracks, span, old):
        return found[0]
    for seen in (is_visible, seen_for):
        some = [track for track in near if seen(track, span)]
        # Two who swap places have one box, and differ only in their numbers.
        same = (t for t in some if t.number == old.number and box_iou(t.box, old.box) > _SAME_BOX)
        if track := next(same, None):
            return track
        if (place := best_overlap([box_at(t, span) for t in some], old.box, least)) is not None:
            return some[place]
    # Work that was drawn by hand may lie where nobody was tracked.
    found = follow_mapping(near, span, old, unseen=True)
    return next((t for t in near if _is_box(t.box, old.box)), found[0] if found else None)


def _is_named(track: TrackRecord | TrackMapping, signer: str) -> bool:
    return normalize_name(track.signer or "") == normalize_name(signer)


def _is_box(a: Box, b: Box) -> bool:
    return all(abs(x - y) <= _ROUNDING for x, y in zip(a, b, strict=True))
