"""This module defines an occurrence of a sign, and the rule for when two are the same one."""

import math
from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass
from typing import Generic, TypeVar

import numpy as np

from signlookup.core.hits import Hit
from signlookup.core.spans import Span, overlap_length, same_stretch, shifted, to_seconds
from signlookup.core.text import normalize_name
from signlookup.core.tracks import box_at
from signlookup_index.records import TrackRecord, VideoRecord
from signlookup_index.selection import metadata_of

T = TypeVar("T")

_NO_TIME = 1e-6
"""Spans that share fewer seconds than this only meet."""


@dataclass(frozen=True)
class Occurrence:
    """An occurrence is one person signing at one moment: a span of a track, in its video's time."""

    track: TrackRecord
    start: float
    end: float

    @property
    def span(self) -> Span:
        return self.start, self.end

    @property
    def moment(self) -> Span:
        """Give the span in seconds of the recording, on which all its cameras agree."""
        return shifted(self.span, -self.track.video.offset)

    @property
    def placed(self) -> bool:
        """Say whether its footage is in the index. If not, `track` only records where it was."""
        return self.track.video.id != 0

    def same_as(self, other: "Occurrence") -> bool:
        """Say whether two occurrences of a sign are one: the same person at the same moment."""
        return same_person(self.track, other.track) and same_stretch(self.moment, other.moment)


@dataclass(frozen=True)
class Match(Occurrence):
    """A match is an occurrence that a search proposes for `query`, with its `score`."""

    query: str
    score: float

    def to_hit(self, rank: int, text: str | None = None) -> Hit:
        """Make the hit that users see."""
        track, video = self.track, self.track.video
        return Hit(
            self.query, rank, str(video.path), self.start, self.end, self.score,
            track.number, track.signer, video.recording, box_at(track, self.span),
            text=text, metadata=metadata_of(track), video_hash=video.hash,
        )  # fmt: skip


def same_person(a: TrackRecord, b: TrackRecord, *, same_sign: bool = True) -> bool:
    """Say whether two tracks show one person in one recording.

    Without signers' names, two cameras show one person if they show the `same_sign` at once.
    """
    if recording_key(a.video) != recording_key(b.video):
        return False
    if a.signer and b.signer:
        return normalize_name(a.signer) == normalize_name(b.signer)
    return a.id == b.id if a.video.id == b.video.id else same_sign


def recording_key(video: VideoRecord) -> str:
    """Identify a video's recording. One that has left the index is no part of any that is in it."""
    return normalize_name(video.recording) if video.id else f"\0{video.hash or video.path}"


def span_of(track: TrackRecord) -> Span:
    """Give the span from when a person first appears in their video until they leave for good."""
    return to_seconds(track.first_frame), to_seconds(track.first_frame + track.frames)


class Timeline(Generic[T]):
    """A timeline stores items by their occurrence, and finds them by recording and time."""

    _BUCKET_SECONDS = 4.0

    def __init__(self, items: Iterable[tuple[Occurrence, T]] = ()) -> None:
        self._items: list[tuple[Occurrence, T]] = []
        self._buckets: dict[tuple[str, int], list[int]] = defaultdict(list)
        for occurrence, item in items:
            self.add(occurrence, item)

    def add(self, occurrence: Occurrence, item: T) -> None:
        for key in self._keys(occurrence):
            self._buckets[key].append(len(self._items))
        self._items.append((occurrence, item))

    def near(self, occurrence: Occurrence) -> list[tuple[Occurrence, T]]:
        """Find the items near an occurrence in its recording, in the order of adding.

        They include all that overlap it, whoever signs, and may include others.
        """
        positions = {
            position for key in self._keys(occurrence) for position in self._buckets.get(key, ())
        }
        return [self._items[position] for position in sorted(positions)]

    def same(self, occurrence: Occurrence) -> list[T]:
        """Find the items of the same person at the same moment."""
        return [item for other, item in self.near(occurrence) if occurrence.same_as(other)]

    def _keys(self, occurrence: Occurrence) -> list[tuple[str, int]]:
        first, last = (math.floor(time / self._BUCKET_SECONDS) for time in occurrence.moment)
        recording = recording_key(occurrence.track.video)
        return [(recording, bucket) for bucket in range(first, last + 1)]


def overlapping(
    occurrences: Sequence[Occurrence], groups: Sequence[str] | None = None, margin: float = 0.0
) -> dict[int, list[int]]:
    """Map the position of each occurrence to those of the others that overlap it, whoever signs.

    If `groups` has a label for each, only those with one label are compared. Two that are less than
    `margin` seconds apart overlap too. One that overlaps none is left out.
    """
    recordings, video, recording = defaultdict(list), None, ""
    for number, at in enumerate(occurrences):
        if at.track.video is not video:
            recording = recording_key(video := at.track.video)
        span = at.start - video.offset, at.end - video.offset + margin - _NO_TIME, number
        recordings[recording, groups and groups[number]].append(span)
    found = defaultdict(list)
    for spans in recordings.values():
        spans.sort()
        running, last = list[tuple[float, float, int]](), -math.inf
        for span in spans:
            start, end, number = span
            if start >= last:
                running, last = [span], end
                continue
            running = [other for other in running if other[1] > start]
            for _, _, other in running:
                found[number].append(other)
                found[other].append(number)
            running.append(span)
            last = max(last, end)
    return dict(found)


def overlaps_another(starts: np.ndarray, ends: np.ndarray, groups: np.ndarray) -> np.ndarray:
    """Tell for each span whether `overlapping` may pair it with another of its numbered group.

    >>> overlaps_another(np.array([0, 1, 2, 1]), np.array([1, 3, 4, 2]), np.array([0, 0, 0, 1]))
    array([False,  True,  True, False])
    """
    # NumPy orders complex numbers by their real parts first, which keeps the groups apart.
    order = np.argsort(firsts := groups + 1j * starts, kind="stable")
    firsts, lasts = firsts[order], (groups + 1j * (ends - _NO_TIME))[order]
    found = np.zeros(len(order), bool)
    found[order[1:]] = np.maximum.accumulate(lasts)[:-1] > firsts[1:]
    found[order[:-1]] |= lasts[:-1] > firsts[1:]
    return found


def round_robin(items: Iterable[T], person: Callable[[T], Hashable]) -> list[T]:
    """Order items round-robin by person, since several signers tell more than one does.

    >>> round_robin(["a1", "a2", "b1"], lambda item: item[0])
    ['a1', 'b1', 'a2']
    """
    turns: Counter[Hashable] = Counter()
    numbered = []
    for item in items:
        turns[person(item)] += 1
        numbered.append((turns[person(item)], item))
    return [item for _, item in sorted(numbered, key=lambda pair: pair[0])]


def best_first(match: Match) -> tuple[float, str, str, int, float]:
    """Give the key that sorts matches by falling score, and ties in a fixed order."""
    return -match.score, match.query, str(match.track.video.path), match.track.number, match.start


def one_per_occurrence(matches: Sequence[Match]) -> list[Match]:
    """Drop a match that another camera of the recording has already given."""
    seen: Timeline[Match] = Timeline()
    kept = []
    for match in matches:
        if not seen.same(match):
            seen.add(match, match)
            kept.append(match)
    return kept


def suppress_overlaps(matches: Sequence[Match]) -> list[Match]:
    """Keep the matches that overlap no better one on their track. They must come best first."""
    seen: Timeline[None] = Timeline()
    kept = []
    for match in matches:
        near = (other for other, _ in seen.near(match) if other.track.id == match.track.id)
        if not any(overlap_length(other.span, match.span) for other in near):
            seen.add(match, None)
            kept.append(match)
    return kept
