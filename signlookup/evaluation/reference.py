"""Annotations placed on the tracks of an index, and the stretches that they cover."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING

from signlookup.evaluation.people import View, assign
from signlookup.evaluation.segments import iou
from signlookup.formats.annotation import Annotation
from signlookup.formats.annotation_tables import check_within
from signlookup.formats.glosses import gloss_key
from signlookup.formats.tiers import person_of
from signlookup.formats.video_names import VideoNames
from signlookup.timeline import to_frame, to_seconds
from signlookup.tracks import WHOLE_PICTURE
from signlookup_index import TrackRecord, VideoRecord

if TYPE_CHECKING:
    from signlookup.corpus import Corpus

log = logging.getLogger(__name__)

MAX_PAUSE = 3.0
"""A longer gap between a signer's glosses is taken to be unglossed, not silent."""

Span = tuple[float, float]
Regions = Mapping[int, Sequence[Span]]
"""Stretches to score, in seconds of the video, by track id."""


@dataclass(frozen=True)
class Token:
    """One occurrence of a gloss, in seconds of the track's video.

    One that is not `timed` is somewhere in its span. `annotation` is what it was placed from.
    """

    track: TrackRecord
    start: float
    end: float
    gloss: str
    signer: str | None = None
    timed: bool = True
    annotation: Annotation | None = None


class Footage:
    """The indexed videos and their tracks, by the names that annotation files give them."""

    def __init__(self, corpus: "Corpus") -> None:
        videos = corpus.store.videos()
        self.names = VideoNames((video.path, video) for video in videos)
        self.recordings: dict[str, list[VideoRecord]] = defaultdict(list)
        for video in videos:
            self.recordings[video.recording].append(video)
        self.tracks: dict[int, list[TrackRecord]] = defaultdict(list)
        for track in corpus.store.tracks():
            self.tracks[track.video.id].append(track)
        self.signers = {gloss_key(t.signer or "") for ts in self.tracks.values() for t in ts}

    def cameras(self, annotation: Annotation) -> list[tuple[VideoRecord, float]]:
        """Each video that shows the annotation's moment, with the seconds to add to its times."""
        shifts: dict[int, tuple[VideoRecord, float]] = {}
        for name, shift in ((annotation.video, 0.0), *annotation.cameras):
            if video := self.names.find(name, annotation.source):
                shifts.setdefault(video.id, (video, shift))
        if not shifts:
            return [(video, video.offset) for video in self.recordings.get(annotation.video, [])]
        for linked, shift in list(shifts.values()):
            for video in self.recordings[linked.recording]:
                shifts.setdefault(video.id, (video, shift - linked.offset + video.offset))
        return list(shifts.values())


def place(
    corpus: "Corpus", annotations: Iterable[Annotation], *, keep_unseen: bool = False
) -> list[Token]:
    """Each annotation on the one track that shows its signer best.

    Tokens are cut to their tracks, and those at which the signer was not tracked are left out.
    With `keep_unseen` they stay whole, to count as misses, if need be on a track of no frames.
    """
    footage = Footage(corpus)
    groups: dict[object, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        groups[annotation.source, annotation.video, annotation.cameras].append(annotation)
    tokens: list[Token] = []
    unindexed, lost = [], 0
    for group in groups.values():
        if not (cameras := footage.cameras(group[0])):
            unindexed.append(group[0].video)
            continue
        check_within(group, max(video.duration - shift for video, shift in cameras))
        views = [
            View(track, shift) for video, shift in cameras for track in footage.tracks[video.id]
        ]
        if not views:
            video, shift = cameras[0]
            views = [View(TrackRecord(-video.id, video, 1, 0, 0, WHOLE_PICTURE), shift)]
        placed = [
            _token(*pair, keep_unseen) for pair in assign(corpus, group, views, footage.signers)
        ]
        tokens += filter(None, placed)
        lost += len(group) - len(placed) + placed.count(None)
    if unindexed:
        names = ", ".join(unindexed[:3]) + ", ..." * (len(unindexed) > 3)
        log.warning("%d annotated videos are not in the index: %s", len(unindexed), names)
    if lost:
        log.warning("%d annotations are left out: no indexed video shows their signer then", lost)
    return _distinct(tokens)


def _token(annotation: Annotation, view: View, keep_unseen: bool) -> Token | None:
    track = view.track
    start, end = view.span(annotation)
    if keep_unseen:
        # A last gloss often ends a moment after the last frame.
        first, last = (
            0.0,
            track.video.duration + (annotation.timed and start < track.video.duration),
        )
    else:
        first, last = to_seconds(track.first_frame), to_seconds(track.first_frame + track.frames)
    start, end = max(start, first), min(end, last)
    if end <= start or not (keep_unseen or to_frame(end) > to_frame(start)):
        return None
    signer = track.signer or annotation.signer
    return Token(track, start, end, annotation.gloss, signer, annotation.timed, annotation)


def _distinct(tokens: list[Token]) -> list[Token]:
    """An occurrence that two files give, such as an ELAN file and its export, counts once."""
    latest: dict[tuple[int, str], Span] = {}
    kept = []
    for token in sorted(tokens, key=lambda token: (token.track.id, token.start, token.end)):
        key, span = (token.track.id, gloss_key(token.gloss)), (token.start, token.end)
        if key not in latest or iou(latest[key], span) <= 0.5:
            latest[key] = span
            kept.append(token)
    return kept


def merge_spans(spans: Iterable[Span], pause: float = 0.0) -> list[Span]:
    """
    >>> merge_spans([(5, 6), (0, 1), (2, 3)], pause=1)
    [(0, 3), (5, 6)]
    """
    merged: list[Span] = []
    for start, end in sorted(spans):
        if merged and start - merged[-1][1] <= pause:
            merged[-1] = (merged[-1][0], max(merged[-1][1], end))
        else:
            merged.append((start, end))
    return merged


def scored_regions(tokens: Iterable[Token], pause: float = MAX_PAUSE) -> dict[int, list[Span]]:
    """Each track's glosses with the short pauses between them."""
    spans = defaultdict(list)
    for token in tokens:
        spans[token.track.id].append((token.start, token.end))
    return {track_id: merge_spans(found, pause) for track_id, found in spans.items()}


def named_regions(
    corpus: "Corpus", regions: Iterable[Annotation], tokens: Iterable[Token]
) -> dict[int, list[Span]]:
    """The annotations of a region tier, on each glossed track that they apply to.

    A tier that belongs to one of the glossed people applies to them, and any other to everyone.
    """
    footage = Footage(corpus)
    people: dict[int, set[str]] = defaultdict(set)
    for token in tokens:
        people[token.track.id].add(person_of(token.annotation) if token.annotation else "")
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
    return {track_id: merge_spans(found) for track_id, found in spans.items()}
