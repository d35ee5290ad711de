"""Most verdicts and links overlap no other of their gloss, and so need no comparing."""

from collections.abc import Iterable
from operator import itemgetter
from typing import TypeVar

from signlookup.names import gloss_key
from signlookup_index.records import TrackRecord

T = TypeVar("T")
Reach = tuple[tuple[str, str], float, float]
"""The keys of a gloss and a recording, and a start and an end in the recording's seconds."""


def reach(gloss: str, track: TrackRecord, *times: float) -> Reach:
    """Over all these seconds of the track's video."""
    video = track.video
    recording = gloss_key(video.recording) if video.id else ""
    return (gloss_key(gloss), recording), min(times) - video.offset, max(times) - video.offset


def alone_and_crowded(things: Iterable[tuple[T, Reach]]) -> tuple[list[T], list[T]]:
    """
    >>> key = "house", "talk"
    >>> alone_and_crowded([("a", (key, 0, 9)), ("b", (key, 9, 10)), ("c", (key, 1, 2))])
    (['b'], ['a', 'c'])
    """
    alone: list[T] = []
    crowded: list[T] = []
    last_key, reached, was_alone = None, 0.0, False
    for thing, (key, start, end) in sorted(things, key=itemgetter(1)):
        if key != last_key or start >= reached:
            alone.append(thing)
            last_key, reached, was_alone = key, end, True
        else:
            crowded += [alone.pop(), thing] if was_alone else [thing]
            reached, was_alone = max(reached, end), False
    return alone, crowded
