"""Verdicts of which a file gives only a video's name and times, when that video has changed.

Such a file is dated by the verdicts in it that are known: by their traces, or because a stored
verdict once lay just there. The rest of it goes where those have gone.
"""

from bisect import bisect
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from pathlib import PurePath
from typing import NamedTuple

from signlookup.annotations.merging import Incoming
from signlookup.annotations.verdicts import Verdict
from signlookup.names import gloss_key
from signlookup.placing.anchors import Anchor, by_content, former_track
from signlookup.spans import shifted
from signlookup.timeline import FPS
from signlookup_index.catalog import Snapshot
from signlookup_index.verdicts import Lie

_AGREE = 3.5 / FPS
"""Seconds by which two verdicts may differ in how far they have moved."""
_NOWHERE = (0.0, 0.0, 0.001, 0.001)
"""The box of a person whose place is not known, and whose number may now be another's."""


class Known(NamedTuple):
    """A verdict where it lay when a file was written, and as it is now."""

    then: Lie
    now: Verdict

    @property
    def shift(self) -> float:
        return round(self.now.start - self.then.start, 3)

    @property
    def stayed(self) -> bool:
        """Whether its file's numbers and times still lead to the right signing."""
        video, then = self.now.track.video, self.then
        recalled = video.hash == then.video_hash and any(
            line.number == then.track and line.heir for line in video.successions
        )
        same = (self.now.track.number == then.track or recalled) and abs(self.shift) <= _AGREE
        return self.now.placed and same


class Recall:
    """The stored verdicts, by every place that they have had."""

    def __init__(self, verdicts: Iterable[Verdict]) -> None:
        self._at: dict[object, list[Known]] = defaultdict(list)
        for verdict in verdicts:
            for lie in dict.fromkeys((verdict.lie, *verdict.former)):
                for drawn in (False, True):
                    span = shifted((lie.start, lie.end), -lie.offset * drawn)
                    self._at[gloss_key(verdict.annotator), drawn, span].append(Known(lie, verdict))

    def repeated(self, file: Sequence[Incoming]) -> dict[Incoming, Known]:
        """The stored verdict that each is about. Of several, the one that fits the file's rest."""
        found = {one: list(self._candidates(one)) for one in file}
        votes = Counter(version for own in found.values() for version in set(map(_version, own)))

        def fit(one: Incoming, known: Known) -> tuple[bool, int, bool, int]:
            same = gloss_key(known.now.gloss) == gloss_key(one.verdict.gloss)
            return same, votes[_version(known)], known.stayed, known.now.id

        return {one: max(own, key=lambda k: fit(one, k)) for one, own in found.items() if own}

    def _candidates(self, one: Incoming) -> Iterator[Known]:
        if one.written is None or one.verdict.traces:
            return
        new, given = one.verdict, one.written.track.video.hash if one.exported else ""
        key = gloss_key(new.annotator), one.drawn, shifted(one.written.span, 0)
        for known in self._at.get(key, ()):
            old = known.now
            same = (gloss_key(old.gloss), old.score) == (gloss_key(new.gloss), new.score)
            by_hand = one.exported and not (given or old.placed)
            footage = given in ("", known.then.video_hash) and _of_person(one, known)
            if (same or one.drawn) and footage and not by_hand:
                yield known


def _version(known: Known) -> object:
    return known.then.video_hash, known.stayed


def _of_video(one: Incoming, known: Known) -> bool:
    video, then, now = one.verdict.track.video, known.then, known.now.track.video
    if video.path in (PurePath(then.video), now.path):
        return True
    namesake = gloss_key(video.path.stem) == gloss_key(PurePath(then.video).stem)
    return namesake and (not video.hash or _of_recording(one, known))


def _of_recording(one: Incoming, known: Known) -> bool:
    names = known.then.recording, known.now.track.video.recording
    return gloss_key(one.verdict.track.video.recording) in map(gloss_key, names)


def _of_person(one: Incoming, known: Known) -> bool:
    signer, then = one.verdict.signer, known.then
    if signer and then.signer and (one.drawn or _of_video(one, known)):
        there = _of_video(one, known) or _of_recording(one, known)
        return there and gloss_key(signer) == gloss_key(then.signer)
    return one.verdict.track.number == then.track and _of_video(one, known)


def as_stored(new: Verdict, old: Verdict) -> Verdict:
    """What `new` says, where `old` lies."""
    return replace(
        new, track=old.track, start=old.start, end=old.end, signer=old.signer,
        proposed=old.proposed, traces=old.traces, former=old.former,
    )  # fmt: skip


class Neighbours:
    """The known verdicts of one file, which tell what has become of the times in it."""

    def __init__(self, known: Iterable[Known]) -> None:
        tracks: dict[object, list[Known]] = defaultdict(list)
        for one in sorted(known, key=lambda one: one.then.start):
            tracks[one.then.video, one.then.video_hash, one.then.track].append(one)
        self._changed = [own for own in tracks.values() if not all(one.stayed for one in own)]

    def followed(self, one: Incoming, snapshot: Snapshot) -> Verdict | None:
        """Moved with those around it, or else unplaced. None if its footage is as it was."""
        theirs = [own for own in self._changed if _of_person(one, own[0])]
        if not (about := theirs or [own for own in self._changed if _of_video(one, own[0])]):
            return None
        assert one.written
        new, then = one.verdict, about[0][0].then
        span = shifted(one.written.span, then.offset * one.drawn)
        track = former_track(
            then.video, then.video_hash, then.track if theirs else new.track.number,
            then.box if theirs else _NOWHERE, then.recording, then.offset, new.signer,
        )  # fmt: skip
        proposed = shifted(new.proposed, span[0] - new.start)
        old = replace(new, track=track, start=span[0], end=span[1], proposed=proposed)
        # In a file of the same bytes, its neighbours may be on another person than it is.
        edited = any(known.now.track.video.hash != then.video_hash for known in about[0])
        if not edited and (anchor := by_content(snapshot, old.anchor)):
            return old.moved_to(anchor)
        anchor = _between(old.anchor, theirs[0]) if len(theirs) == 1 else None
        return old.moved_to(anchor) if anchor else old


def _between(anchor: Anchor, known: Sequence[Known]) -> Anchor | None:
    """Where the nearest on either side have gone, unless they tell of a cut in between."""
    after = bisect(known, anchor.start, key=lambda one: one.then.start)
    near = known[max(after - 1, 0) : after + 1]
    placed = [one for one in near if one.now.placed]
    placed = placed or [one for one in known[after:] if one.now.placed][:1]
    if not placed:
        return None
    track, shift = placed[0].now.track, placed[0].shift
    for one in near:
        if one.now.placed:
            fits = one.now.track == track and abs(one.shift - shift) <= _AGREE
        else:
            fits = not Anchor(track, one.then.start, one.then.end).on(track, shift)
        if not fits:
            return None
    return anchor.on(track, shift)
