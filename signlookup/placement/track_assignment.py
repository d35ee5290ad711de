"""This module decides which track shows the person whom an annotation is about.

A track number or a signer's name settles it. Otherwise the hands do: a person's own move during
their glosses, and less during those of the people they are talking to.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby

import numpy as np

from signlookup.core.landmarks import hand_travel, normalise
from signlookup.core.occurrences import span_of
from signlookup.core.spans import Span, to_frame, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import is_visible, seconds_seen, seen_for, seen_together
from signlookup.formats.annotation import Annotation
from signlookup.formats.subtitles import is_subtitle_source
from signlookup.formats.tiers import person_of
from signlookup.placement.track_resolver import follow_mapping, replacement_for, resolve_label
from signlookup_index import Store
from signlookup_index.annotations import Kind
from signlookup_index.records import TrackRecord

_STILL = 0.02
"""Tracking noise moves a raised hand by about so many shoulder widths a frame."""
_CLOSE = 0.15
"""Fits that differ by less are as good as each other."""
_SAMPLE = 300
"""The speed of the hands is measured in at most so many annotations."""


@dataclass(frozen=True, eq=False)
class CameraView:
    """A view is a track, with the seconds to add to an annotation's times to get its video's."""

    track: TrackRecord
    shift: float

    def span(self, annotation: Annotation) -> Span:
        """Give an annotation's seconds in this video. One with no times covers all of it."""
        if not annotation.timed:
            return 0.0, self.track.video.duration
        return round(annotation.start + self.shift, 6), round(annotation.end + self.shift, 6)

    def rows(self, annotation: Annotation) -> slice:
        """Give the rows of the track's landmarks that an annotation covers."""
        first, frames = self.track.first_frame, self.track.frames
        return slice(*(min(max(to_frame(t) - first, 0), frames) for t in self.span(annotation)))

    def seen(self, annotation: Annotation) -> float:
        """Count the seconds of an annotation for which the person is seen."""
        return seen_for(self.track, self.span(annotation))

    def shows(self, annotation: Annotation) -> bool:
        """Tell whether the person is seen for most of an annotation or, if untimed, at all."""
        if not annotation.timed:
            return self.seen(annotation) > 0
        return is_visible(self.track, self.span(annotation))


_Destination = tuple[CameraView, Kind, bool]
"""A destination is a view, a kind of annotation, and whether that is about everyone."""


class _HandMotion:
    """This measures how much each track's hands move. It reads landmarks only when asked."""

    def __init__(self, store: Store) -> None:
        self.store = store
        self.points: dict[CameraView, np.ndarray] = {}

    def speed(self, view: CameraView, annotations: Sequence[Annotation]) -> float:
        """Measure the hands' mean speed during some annotations, in shoulder widths a frame."""
        rows = [view.rows(annotation) for annotation in annotations if view.shows(annotation)]
        rows = [part for part in rows if part.stop > part.start]
        rows = rows[:: len(rows) // _SAMPLE + 1]
        if not rows:
            return 0.0
        if view not in self.points:
            self.points[view] = normalise(self.store.landmarks(view.track.id))
        travelled = sum(hand_travel(self.points[view][part]) for part in rows)
        return float(travelled / sum(part.stop - part.start for part in rows))

    def fit(
        self, view: CameraView, target: Sequence[Annotation], others: Sequence[Annotation]
    ) -> float:
        """Score from -1 to 1 how much more the hands move during `target` than during `others`."""
        during, otherwise = (
            self.speed(view, target),
            self.speed(view, _not_overlapping(others, target)),
        )
        return (during - otherwise) / (during + otherwise + _STILL)


def assign(
    store: Store,
    annotations: Sequence[Annotation],
    views: Sequence[CameraView],
    signers: set[str],
) -> Iterator[tuple[Annotation, CameraView]]:
    """Pair each of one file's annotations of one recording with the view of its person.

    Those whose person no view shows are left out. `signers` holds the normalized names of the
    signers that the index knows.
    """
    people: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        if annotation.track is None:
            people[person_of(annotation)].append(annotation)
        elif view := _numbered_view(views, annotation, annotation.track):
            yield annotation, view
    hands = _HandMotion(store)
    choices = {person: _candidate_views(hands, views, signers, people, person) for person in people}
    placed = {
        person: [(annotation, _best_view(ranked, annotation)) for annotation in people[person]]
        for person, options in choices.items()
        if (ranked := _one_person(options))
    }
    for person, pairs in placed.items():
        taken = {view for other in placed if other != person for _, view in placed[other]}
        free = [view for view in views if view not in taken]
        for annotation, view in pairs:
            if len(views) > 1 and not view.shows(annotation):
                view = _replacement_view(hands, free, view, annotation) or view
            if not person and len(choices[person]) > 1:
                # One tier may hold everybody's glosses.
                speeds = {option: hands.speed(option, [annotation]) for option in views}
                busiest = max(speeds, key=speeds.__getitem__)
                view = busiest if speeds[view] < speeds[busiest] / 4 else view
            yield annotation, view


def _candidate_views(
    hands: _HandMotion,
    views: Sequence[CameraView],
    signers: set[str],
    people: Mapping[str, list[Annotation]],
    person: str,
) -> list[CameraView]:
    """List the views that may show one of a file's people, best first."""
    if named := [view for view in views if person and _signer(view) == person]:
        return named
    options = [
        view
        for view in views
        if not (person and _signer(view) and (person in signers or _signer(view) in people))
    ]
    target = people[person]
    rivals = [
        other for other in people.values() if other is not target and _take_turns(target, other)
    ]
    if rivals or len(options) > 1:
        return _rank_by_hands(hands, options, target, rivals if person else [])
    return options


def _best_view(ranked: Sequence[CameraView], annotation: Annotation) -> CameraView:
    """Choose the first view that shows an annotation, or else the one that shows most of it."""
    if len(ranked) == 1:
        return ranked[0]
    there = next((view for view in ranked if view.shows(annotation)), None)
    return there or max(ranked, key=lambda view: view.seen(annotation))


def _numbered_view(
    views: Sequence[CameraView], annotation: Annotation, number: int
) -> CameraView | None:
    """Find the view that a track number means, in the first camera that has it."""
    for _, grouped in groupby(views, lambda view: view.track.video.id):
        camera = list(grouped)
        if track := resolve_label(
            [view.track for view in camera], camera[0].span(annotation), number
        ):
            return next(view for view in camera if view.track is track)
    return None


def _replacement_view(
    hands: _HandMotion, views: Sequence[CameraView], away: CameraView, annotation: Annotation
) -> CameraView | None:
    """Find who has taken the place of a person who is `away`, and so continues their tier.

    Somebody who is known to be another signer does not. Nor does a listener to whom the picture
    cuts, since their hands are still.
    """
    camera = {view.track: view for view in views if view.track.video.id == away.track.video.id}
    span, name = away.span(annotation), _signer(away)
    namesakes = (t for t in camera if name and _signer(camera[t]) == name and is_visible(t, span))
    earlier = follow_mapping(list(camera), span, signer=name) if name else None
    track = next(namesakes, earlier[0] if earlier else None)
    free = (other for other in camera if not (name and other.signer))
    if not (track := track or replacement_for(free, away.track, span)):
        return None
    return camera[track] if hands.speed(camera[track], [annotation]) > _STILL / 4 else None


def _not_overlapping(
    annotations: Sequence[Annotation], others: Sequence[Annotation]
) -> list[Annotation]:
    """Keep the annotations that overlap none of `others`."""
    starts, ends = sorted(other.start for other in others), sorted(other.end for other in others)
    return [a for a in annotations if bisect_left(starts, a.end) == bisect_right(ends, a.start)]


def _signer(view: CameraView) -> str:
    return normalize_name(view.track.signer or "")


def _take_turns(a: Sequence[Annotation], b: Sequence[Annotation]) -> bool:
    """Tell whether two people take turns, rather than one following the other."""
    starts = max(min(annotation.start for annotation in side) for side in (a, b))
    return starts < min(max(annotation.end for annotation in side) for side in (a, b))


def _rank_by_hands(
    hands: _HandMotion,
    options: list[CameraView],
    target: list[Annotation],
    rivals: list[list[Annotation]],
) -> list[CameraView]:
    """Rank the views that no rival has a better claim to, best first, preferring close-ups."""
    others = [annotation for rival in rivals for annotation in rival]
    fits = {view: hands.fit(view, target, others) for view in options}
    # A lone track may be an edit that cuts between the speakers.
    margin = 0.5 if len(options) == 1 else 0.0
    unclaimed = options
    for rival in rivals:
        claims = {view: hands.fit(view, rival, target) for view in options}
        serious = max(claims.values(), default=0.0) - _CLOSE
        unclaimed = [v for v in unclaimed if claims[v] < serious or claims[v] <= fits[v] + margin]
    best = max((fits[view] for view in unclaimed), default=0.0)
    track_counts = Counter(view.track.video.id for view in options)
    cameras = {video_id: place for place, video_id in enumerate(track_counts)}

    def preference(view: CameraView) -> tuple[bool, int, int, float]:
        video_id = view.track.video.id
        return fits[view] < best - _CLOSE, track_counts[video_id], cameras[video_id], -fits[view]

    return sorted(unclaimed, key=preference)


def _one_person(ranked: list[CameraView]) -> list[CameraView]:
    """Drop each view that is seen together with a better one, and so shows another person."""
    kept: list[CameraView] = []
    for view in ranked:
        if not any(seen_together(view.track, other.track) for other in kept):
            kept.append(view)
    return kept


def assign_to_tracks(
    store: Store,
    glosses: Sequence[Annotation],
    text: Sequence[Annotation],
    views: Sequence[CameraView],
    signers: set[str],
) -> dict[_Destination, list[Annotation]]:
    """Group a file's glosses and text by the view that they belong to.

    Those whose person no view shows are left out. The first view is of the video that is named.
    """
    shares: dict[_Destination, list[Annotation]] = defaultdict(list)
    seen: dict[str, Counter[CameraView]] = defaultdict(Counter)
    for gloss, view in assign(store, glosses, views, signers):
        shares[view, "glosses", False].append(gloss)
        seen[person_of(gloss)][view] += 1
    named = [view for view in views if view.track.video.id == views[0].track.video.id]
    longest = max(named, key=lambda view: seconds_seen(view.track))
    usual = {person: [view for view, _ in counts.most_common()] for person, counts in seen.items()}
    known, unglossed = set(map(_signer, views)), []
    for piece in text:
        if not _has_own_signer(piece, known):
            shares[longest, "text", True].append(piece)
        elif piece.track is None and person_of(piece) in usual:
            shares[_best_view(usual[person_of(piece)], piece), "text", False].append(piece)
        else:
            unglossed.append(piece)
    placed, glossed = set(), set(map(person_of, glosses))
    # The glosses of other people show which tracks are taken.
    wanted, others = set(map(id, unglossed)), [gloss for gloss in glosses if person_of(gloss)]
    for piece, view in assign(store, [*unglossed, *others], views, signers) if unglossed else ():
        if id(piece) in wanted:
            shares[view, "text", False].append(piece)
            placed.add(id(piece))
    # A participant who is no signer is a translator, or an interviewer behind the camera.
    for piece in (piece for piece in unglossed if id(piece) not in placed and piece.track is None):
        if person_of(piece) not in signers and person_of(piece) not in glossed:
            shares[longest, "text", True].append(piece)
    return shares


def _has_own_signer(piece: Annotation, signers: set[str]) -> bool:
    """Tell whether a piece of text is about one person.

    A voice in subtitles is a speaker's, whom anybody may interpret, unless it is a signer's.
    """
    person = person_of(piece)
    if piece.source and is_subtitle_source(piece.source):
        return bool(person) and person in signers
    return bool(person) or piece.track is not None


def clip_to_track(track: TrackRecord, kind: Kind, span: Span) -> Span | None:
    """Fit a span to a track, or give None if it lies outside.

    A gloss is clipped to the track and lasts at least a frame. Text that reaches into the video
    keeps its times.
    """
    if kind == "text":
        return span if span[1] > 0 and span[0] < track.video.duration else None
    first, last = span_of(track)
    start, end = max(span[0], first), min(span[1], last)
    if start < end and to_frame(end) == to_frame(start):
        end = min(to_seconds(to_frame(start) + 1), last)
    return (start, end) if to_frame(end) > to_frame(start) else None
