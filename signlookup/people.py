"""Finding a person again after their video was tracked anew, and telling signs apart in time."""

from collections import Counter, defaultdict
from collections.abc import Callable, Hashable, Iterable, Sequence
from typing import TYPE_CHECKING, TypeVar

from signlookup.errors import SignlookupError
from signlookup.formats.glosses import gloss_key
from signlookup.hits import Hit
from signlookup.timeline import to_seconds
from signlookup.tracks import Box

if TYPE_CHECKING:
    from signlookup.corpus import Corpus
    from signlookup_index import TrackRecord

T = TypeVar("T")
Span = tuple[float, float]

_SAME_PLACE = 0.2


class People:
    """The corpus's tracks at one moment, by file, by content and by recording."""

    def __init__(self, corpus: "Corpus") -> None:
        self._corpus = corpus
        self.by_path: dict[str, list[TrackRecord]] = defaultdict(list)
        self.by_hash: dict[str, list[TrackRecord]] = defaultdict(list)
        self.by_recording: dict[str, list[TrackRecord]] = defaultdict(list)
        for track in corpus.store.tracks():
            self.by_path[str(track.video.path)].append(track)
            self.by_hash[track.video.hash].append(track)
            self.by_recording[gloss_key(track.video.recording)].append(track)

    def of(self, hit: Hit) -> "TrackRecord":
        tracks = self.by_path.get(hit.video) or self.by_path.get(
            str(self._corpus.find_video(hit.video).path), []
        )
        for track in tracks:
            if track.number == hit.track:
                return track
        raise SignlookupError(f"{hit.video} has no person {hit.track} in the index")


def recognise(
    tracks: "Sequence[TrackRecord]", span: Span, box: Box | None, number: int = 0
) -> "TrackRecord | None":
    """Which of one video's tracks is the person who stood in `box` during `span`.

    The place counts before the number, since tracking again may find more people or fewer.
    """
    present = [
        track
        for track in tracks
        if to_seconds(track.first_frame) < span[1]
        and span[0] < to_seconds(track.first_frame + track.frames)
    ]
    if box is None:
        return next((track for track in present if track.number == number), None)
    best = max(present, key=lambda t: (_box_overlap(t.box, box), t.number == number), default=None)
    return best if best and _box_overlap(best.box, box) >= _SAME_PLACE else None


def _box_overlap(a: Box, b: Box) -> float:
    shared = max(0, min(a[2], b[2]) - max(a[0], b[0])) * max(0, min(a[3], b[3]) - max(a[1], b[1]))
    areas = sum((right - left) * (bottom - top) for left, top, right, bottom in (a, b))
    return shared / max(areas - shared, 1e-9)


def same_stretch(a: Span, b: Span) -> bool:
    """Whether two spans share more than half of the shorter: neighbouring signs do not.

    >>> same_stretch((1.0, 1.5), (1.2, 2.0)), same_stretch((1.0, 1.5), (1.4, 2.0))
    (True, False)
    """
    return min(a[1], b[1]) - max(a[0], b[0]) > 0.5 * min(a[1] - a[0], b[1] - b[0])


def in_turns(items: Iterable[T], person: Callable[[T], Hashable]) -> list[T]:
    """Each person's first item, then each one's second: several signers say more than one does.

    >>> in_turns(["a1", "a2", "b1"], lambda item: item[0])
    ['a1', 'b1', 'a2']
    """
    turns: Counter[Hashable] = Counter()
    numbered = []
    for item in items:
        turns[person(item)] += 1
        numbered.append((turns[person(item)], item))
    return [item for _, item in sorted(numbered, key=lambda pair: pair[0])]
