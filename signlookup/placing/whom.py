"""Whom a track's number or box means at some time, though the video has been tracked anew since."""

from collections.abc import Iterable, Sequence
from itertools import groupby

from signlookup.names import gloss_key
from signlookup.occurrences import span_of
from signlookup.spans import Span, shared
from signlookup.stays import box_at, is_there, overlap, seen_for
from signlookup.timeline import FPS
from signlookup.tracks import Box
from signlookup_index.records import Succession, TrackRecord, VideoRecord

NO_BOX: Box = (0.0, 0.0, 0.0, 0.0)
_SAME_BOX = 0.7
_ROUNDING = 0.001
"""Exported boxes have three decimals."""


def same_place(boxes: Sequence[Box], box: Box, least: float = 0.2) -> int | None:
    """Which of the people in a picture is where `box` was, if any."""
    overlaps = [overlap(box, other) for other in boxes]
    return overlaps.index(max(overlaps)) if max(overlaps, default=0) >= least else None


def numbered(tracks: Sequence[TrackRecord], number: int, span: Span) -> TrackRecord | None:
    """Who of one video's tracks has or had that number then, or is in the place of who has it."""
    own = next((track for track in tracks if track.number == number), None)
    if not tracks or (own and is_there(own, span)):
        return own
    lines = [line for line in tracks[0].video.successions if line.number == number]
    if found := _successor(tracks, lines, span):
        return found
    heir = own or next((t for t in tracks if t.number == heirs(lines).get(number)), None)
    return heir and (heir if is_there(heir, span) else relieving(tracks, heir, span) or heir)


def heirs(successions: Iterable[Succession]) -> dict[int, int]:
    """For each number that a track of a video once had, today's number of whom it meant."""
    return {line.number: line.heir for line in successions if line.heir}


def successor(
    tracks: Sequence[TrackRecord], old: TrackRecord, span: Span, *, unseen: bool = False
) -> TrackRecord | None:
    """Who was on `old` then, if a file of these tracks had that very track and was tracked anew."""
    for own in _by_video(tracks):
        if found := _successor(own, recalled(own[0].video, old), span, unseen):
            return found
    return None


def recalled(video: VideoRecord, old: TrackRecord) -> list[Succession]:
    """What has become of that very track, if the video had it."""
    lines = [line for line in video.successions if line.turns and _is_box(line.box, old.box)]
    return [line for line in lines if line.number == old.number] or lines


def called(tracks: Sequence[TrackRecord], signer: str, span: Span) -> TrackRecord | None:
    """Who has that name and is there then, or else was on a track of that name then."""
    key = gloss_key(signer)
    own = [track for track in tracks if gloss_key(track.signer or "") == key]
    if there := [track for track in own if is_there(track, span)]:
        return there[0]
    for others in _by_video(tracks):
        lines = [x for x in others[0].video.successions if gloss_key(x.signer or "") == key]
        if found := _successor(others, lines, span):
            return found
    return None


def relieving(tracks: Iterable[TrackRecord], away: TrackRecord, span: Span) -> TrackRecord | None:
    """Who is in the place of somebody who is away then."""
    there = [t for t in tracks if t.video.id == away.video.id and is_there(t, span)]
    place = same_place([box_at(track, span) for track in there], box_at(away, span), least=0.4)
    return None if place is None else there[place]


def meant(
    tracks: Sequence[TrackRecord], old: TrackRecord, span: Span, least: float = 0.2
) -> TrackRecord | None:
    """Whom work on `old` is about, among the tracks of files with the bytes that `old` was in.

    The place counts before the name and the number, which another index may have given otherwise.
    """
    near = [track for track in tracks if shared(span, span_of(track))]
    there = [track for track in near if is_there(track, span)]
    if old.box == NO_BOX:
        return _without_box(tracks, old, span, near)
    if found := successor(tracks, old, span):
        return found
    for some in (there, [track for track in near if seen_for(track, span)]):
        # Two who swap places have one box, and differ only in their numbers.
        same = (t for t in some if t.number == old.number and overlap(t.box, old.box) > _SAME_BOX)
        if found := next(same, None):
            return found
        if (place := same_place([box_at(t, span) for t in some], old.box, least)) is not None:
            return some[place]
    # Work that was drawn by hand may lie where nobody was tracked.
    same = (track for track in near if _is_box(track.box, old.box))
    return next(same, None) or successor(near, old, span, unseen=True)


def _without_box(
    tracks: Sequence[TrackRecord], old: TrackRecord, span: Span, near: Sequence[TrackRecord]
) -> TrackRecord | None:
    own = next(iter(_by_video(tracks)), [])
    name, by_number = gloss_key(old.signer or ""), numbered(own, old.number, span)
    lines = own[0].video.successions if own else ()
    # The name in an old list of hits is the old track's, whoever was on it.
    if (
        by_number
        and by_number.number != old.number
        and any((line.number, gloss_key(line.signer or "")) == (old.number, name) for line in lines)
    ):
        return by_number
    if name and (found := called(tracks, name, span)):
        return found
    named = [track for track in tracks if name and gloss_key(track.signer or "") == name]
    options = [track for track in (*named, by_number) if track]
    if options and not is_there(options[0], span) and (found := relieving(near, options[0], span)):
        return found
    return next((track for track in options if track in near), None)


def _successor(
    tracks: Sequence[TrackRecord], lines: Iterable[Succession], span: Span, unseen: bool = False
) -> TrackRecord | None:
    """Who held those tracks for most of the span, and is seen in it."""
    by_number = {track.number: track for track in tracks}
    held = [
        (shared((first / FPS, end / FPS), span), number)
        for line in lines
        for first, end, number in line.turns
        if first < span[1] * FPS and end > span[0] * FPS
    ]
    found = (by_number.get(number) for _, number in sorted(held, reverse=True))
    return next((track for track in found if track and (unseen or seen_for(track, span))), None)


def _is_box(a: Box, b: Box) -> bool:
    return all(abs(x - y) <= _ROUNDING for x, y in zip(a, b, strict=True))


def _by_video(tracks: Iterable[TrackRecord]) -> list[list[TrackRecord]]:
    return [list(own) for _, own in groupby(tracks, lambda track: track.video.id)]
