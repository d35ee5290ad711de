"""Which track shows the person that an annotation is about.

A track number or a signer's name settles it. Otherwise the hands do: a person's own move during
their glosses, and less during those of the people they are talking to.
"""

from bisect import bisect_left, bisect_right
from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import TYPE_CHECKING

import numpy as np

from signlookup.features.landmarks import effort, normalise
from signlookup.formats.annotation import Annotation
from signlookup.formats.tiers import person_of
from signlookup.names import gloss_key
from signlookup.placing.track_resolver import by_label, mapped, relieving
from signlookup.spans import Span
from signlookup.stays import beside, is_there, seen_for
from signlookup.timeline import to_frame
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

_STILL = 0.02
"""Shoulder widths a frame: about what tracking noise moves a raised hand."""
_CLOSE = 0.15
"""Fits that differ by less are as good as each other."""
_SAMPLE = 300


@dataclass(frozen=True, eq=False)
class View:
    """A track, and the seconds to add to an annotation's times to get its video's."""

    track: TrackRecord
    shift: float

    def span(self, annotation: Annotation) -> Span:
        if not annotation.timed:
            return 0.0, self.track.video.duration
        return round(annotation.start + self.shift, 6), round(annotation.end + self.shift, 6)

    def rows(self, annotation: Annotation) -> slice:
        first, frames = self.track.first_frame, self.track.frames
        return slice(*(min(max(to_frame(t) - first, 0), frames) for t in self.span(annotation)))

    def seen(self, annotation: Annotation) -> float:
        """For how many seconds of it the person is seen."""
        return seen_for(self.track, self.span(annotation))

    def shows(self, annotation: Annotation) -> bool:
        """Whether the person is seen for most of it or, if it has no times, at all."""
        if not annotation.timed:
            return self.seen(annotation) > 0
        return is_there(self.track, self.span(annotation))


class _Hands:
    """How much each track's hands move; landmarks are read only if that is asked."""

    def __init__(self, store: "Store") -> None:
        self.store = store
        self.points: dict[View, np.ndarray] = {}

    def speed(self, view: View, annotations: Sequence[Annotation]) -> float:
        rows = [view.rows(annotation) for annotation in annotations if view.shows(annotation)]
        rows = [part for part in rows if part.stop > part.start]
        rows = rows[:: len(rows) // _SAMPLE + 1]
        if not rows:
            return 0.0
        if view not in self.points:
            self.points[view] = normalise(self.store.landmarks(view.track.id))
        travelled = sum(effort(self.points[view][part]) for part in rows)
        return float(travelled / sum(part.stop - part.start for part in rows))

    def fit(self, view: View, own: Sequence[Annotation], others: Sequence[Annotation]) -> float:
        """From -1 to 1: how much more the hands move during `own` than during `others`."""
        during, otherwise = self.speed(view, own), self.speed(view, _apart(others, own))
        return (during - otherwise) / (during + otherwise + _STILL)


def assign(
    store: "Store", annotations: Sequence[Annotation], views: Sequence[View], signers: set[str]
) -> Iterator[tuple[Annotation, View]]:
    """One file's annotations of one recording, less those whose person no view shows.

    `signers` holds the folded names of the signers that the index knows.
    """
    people: dict[str, list[Annotation]] = defaultdict(list)
    for annotation in annotations:
        if annotation.track is None:
            people[person_of(annotation)].append(annotation)
        elif view := _numbered(views, annotation, annotation.track):
            yield annotation, view
    hands = _Hands(store)
    choices = {person: _choices(hands, views, signers, people, person) for person in people}
    placed = {
        person: [(annotation, showing(ranked, annotation)) for annotation in people[person]]
        for person, options in choices.items()
        if (ranked := _one_person(options))
    }
    for person, own in placed.items():
        taken = {view for other in placed if other != person for _, view in placed[other]}
        free = [view for view in views if view not in taken]
        for annotation, view in own:
            if len(views) > 1 and not view.shows(annotation):
                view = _relief(hands, free, view, annotation) or view
            if not person and len(choices[person]) > 1:
                # One tier may hold everybody's glosses.
                speeds = {option: hands.speed(option, [annotation]) for option in views}
                busiest = max(speeds, key=speeds.__getitem__)
                view = busiest if speeds[view] < speeds[busiest] / 4 else view
            yield annotation, view


def _choices(
    hands: _Hands,
    views: Sequence[View],
    signers: set[str],
    people: Mapping[str, list[Annotation]],
    person: str,
) -> list[View]:
    """The views that may show one of a file's people, best first."""
    if named := [view for view in views if person and _signer(view) == person]:
        return named
    options = [
        view
        for view in views
        if not (person and _signer(view) and (person in signers or _signer(view) in people))
    ]
    own = people[person]
    rivals = [other for other in people.values() if other is not own and _meet(own, other)]
    if rivals or len(options) > 1:
        return _by_hands(hands, options, own, rivals if person else [])
    return options


def showing(ranked: Sequence[View], annotation: Annotation) -> View:
    """The first that shows it, or else the one that shows most of it."""
    if len(ranked) == 1:
        return ranked[0]
    there = next((view for view in ranked if view.shows(annotation)), None)
    return there or max(ranked, key=lambda view: view.seen(annotation))


def _numbered(views: Sequence[View], annotation: Annotation, number: int) -> View | None:
    for _, grouped in groupby(views, lambda view: view.track.video.id):
        own = list(grouped)
        if track := by_label([view.track for view in own], own[0].span(annotation), number):
            return next(view for view in own if view.track is track)
    return None


def _relief(
    hands: _Hands, views: Sequence[View], away: View, annotation: Annotation
) -> View | None:
    """A person's tier goes on for whoever relieves them, unless that is known to be another.

    A listener to whom the picture cuts does not sign, and so is no relief.
    """
    camera = {view.track: view for view in views if view.track.video.id == away.track.video.id}
    span, name = away.span(annotation), _signer(away)
    namesakes = (t for t in camera if name and _signer(camera[t]) == name and is_there(t, span))
    earlier = mapped(list(camera), span, signer=name) if name else None
    track = next(namesakes, earlier[0] if earlier else None)
    free = (other for other in camera if not (name and other.signer))
    if not (track := track or relieving(free, away.track, span)):
        return None
    return camera[track] if hands.speed(camera[track], [annotation]) > _STILL / 4 else None


def _apart(annotations: Sequence[Annotation], others: Sequence[Annotation]) -> list[Annotation]:
    """Those that overlap none of `others`."""
    starts, ends = sorted(other.start for other in others), sorted(other.end for other in others)
    return [a for a in annotations if bisect_left(starts, a.end) == bisect_right(ends, a.start)]


def _signer(view: View) -> str:
    return gloss_key(view.track.signer or "")


def _meet(a: Sequence[Annotation], b: Sequence[Annotation]) -> bool:
    """Whether two people take turns, rather than one following the other."""
    starts = max(min(annotation.start for annotation in side) for side in (a, b))
    return starts < min(max(annotation.end for annotation in side) for side in (a, b))


def _by_hands(
    hands: _Hands, options: list[View], own: list[Annotation], rivals: list[list[Annotation]]
) -> list[View]:
    """The views that no rival has a better claim to, best first, close-ups preferred."""
    others = [annotation for rival in rivals for annotation in rival]
    fits = {view: hands.fit(view, own, others) for view in options}
    # A lone track may be an edit that cuts between the speakers.
    margin = 0.5 if len(options) == 1 else 0.0
    theirs = options
    for rival in rivals:
        claims = {view: hands.fit(view, rival, own) for view in options}
        serious = max(claims.values(), default=0.0) - _CLOSE
        theirs = [v for v in theirs if claims[v] < serious or claims[v] <= fits[v] + margin]
    best = max((fits[view] for view in theirs), default=0.0)
    company = Counter(view.track.video.id for view in options)
    cameras = {video_id: place for place, video_id in enumerate(company)}

    def preference(view: View) -> tuple[bool, int, int, float]:
        video_id = view.track.video.id
        return fits[view] < best - _CLOSE, company[video_id], cameras[video_id], -fits[view]

    return sorted(theirs, key=preference)


def _one_person(ranked: list[View]) -> list[View]:
    kept: list[View] = []
    for view in ranked:
        if not any(beside(view.track, other.track) for other in kept):
            kept.append(view)
    return kept
