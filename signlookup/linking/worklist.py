"""How far the checking of each entry's links has got, by all annotators together.

Links contest only within a recording, so a verdict has that one recording counted again.
"""

import threading
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

from signlookup.annotations.verdicts import (
    Judged,
    Verdict,
    agreed_among,
    from_record,
    standing_among,
)
from signlookup.linking.contest import winners
from signlookup.names import gloss_key
from signlookup.occurrences import Match
from signlookup.spotting.curves import best_first
from signlookup_index.catalog import Snapshot
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

_MANY_TRACKS = 500
"""The verdicts of more are read with all the rest, since SQL takes only so many values."""


@dataclass(frozen=True)
class Progress:
    """`tokens` are signs known to be the gloss, and `checked` all that have a verdict.

    `proposals` are the links that have one, and those `remaining`: they hold their stretch against
    other entries, and nobody has judged them. An entry is `linked` once `link` has looked for it.
    """

    gloss: str
    linked: bool
    tokens: int
    proposals: int
    checked: int
    remaining: int


@dataclass
class _Work:
    """Of one track, by gloss key."""

    tokens: Counter[str] = field(default_factory=Counter)
    checked: Counter[str] = field(default_factory=Counter)
    answered: Counter[str] = field(default_factory=Counter)
    remaining: dict[str, list[Match]] = field(default_factory=dict)


class Worklist:
    """Always as the index is now, whoever changed it. Keep one: the first count is slow."""

    def __init__(self, store: "Store") -> None:
        self._store, self._lock = store, threading.Lock()
        self._basis: object = None
        self._linked: frozenset[str] = frozenset()
        self._versions: Mapping[str | None, object] = {}
        self._work: dict[int, _Work] = {}

    def progress(self, glosses: Iterable[str], tracks: Iterable[TrackRecord]) -> list[Progress]:
        total, remaining = _Work(), Counter[str]()
        for work in self._current(tracks):
            total.tokens.update(work.tokens)
            total.checked.update(work.checked)
            total.answered.update(work.answered)
            remaining.update({key: len(matches) for key, matches in work.remaining.items()})
        return [
            Progress(
                gloss, key in self._linked, total.tokens[key],
                total.answered[key] + remaining[key], total.checked[key], remaining[key],
            )
            for gloss, key in ((gloss, gloss_key(gloss)) for gloss in glosses)
        ]  # fmt: skip

    def remaining(self, gloss: str, tracks: Iterable[TrackRecord]) -> list[Match]:
        """Best first."""
        key = gloss_key(gloss)
        found = (match for work in self._current(tracks) for match in work.remaining.get(key, ()))
        return sorted(found, key=best_first)

    def catch_up(self) -> None:
        """Counts now what the next question would wait for, unless it is unused or at work."""
        if self._work and not self._lock.locked():
            self._current(())

    def _current(self, tracks: Iterable[TrackRecord]) -> list[_Work]:
        with self._lock:
            self._refresh()
            return [self._work[track.id] for track in tracks if track.id in self._work]

    def _refresh(self) -> None:
        store, snapshot = self._store, self._store.snapshot()
        linked, versions = store.links.entries(), store.verdicts.versions()
        entries = {gloss_key(gloss) for gloss in store.examples.glosses()}
        self._linked = frozenset(entries & linked.keys())
        basis = snapshot.changes, linked, self._linked, store.verdicts.renames()
        if basis != self._basis:
            self._work = {}
        stale = {
            _recording(track)
            for track in snapshot.tracks.values()
            if track.id not in self._work
            or versions.get(track.key) != self._versions.get(track.key)
        }
        tracks = [track for track in snapshot.tracks.values() if _recording(track) in stale]
        recordings, verdicts = defaultdict(list), self._verdicts(snapshot, tracks)
        for track in tracks:
            recordings[_recording(track)].append(track)
        for name, own in recordings.items():
            self._work |= self._count(own, verdicts[name])
        self._basis, self._versions = basis, versions

    def _verdicts(
        self, snapshot: Snapshot, tracks: Sequence[TrackRecord]
    ) -> dict[str, list[Verdict]]:
        """By recording."""
        table, keys, grouped = self._store.verdicts, {t.key for t in tracks}, defaultdict(list)
        if keys:
            for record in table.all() if len(keys) > _MANY_TRACKS else table.on_tracks(keys):
                if record.track_key in keys:
                    verdict = from_record(snapshot, record)
                    grouped[_recording(verdict.track)].append(verdict)
        return grouped

    def _count(self, tracks: Sequence[TrackRecord], verdicts: list[Verdict]) -> dict[int, _Work]:
        """The tracks and the verdicts are those of one recording."""
        by_id, work = {track.id: track for track in tracks}, {track.id: _Work() for track in tracks}
        alone, crowded = _apart(verdicts)
        crowded = standing_among(crowded)
        signs = Judged(crowded)
        for verdict in alone + [v for v in crowded if signs.about(v.gloss, v.anchor)[-1] is v]:
            work[verdict.track.id].checked[gloss_key(verdict.gloss)] += 1
        tokens = [
            Match(verdict.track, *verdict.span, gloss_key(verdict.gloss), 1.0)
            for verdict in alone + agreed_among(crowded)
            if verdict.accepted
        ]
        for token in tokens:
            work[token.track.id].tokens[token.query] += 1
        links, unjudged = self._store.links.on_tracks(by_id, 0.0), []
        proposed = {link.gloss for link in links}
        judged = Judged(v for v in alone + crowded if gloss_key(v.gloss) in proposed)
        for link in links:
            match = Match(by_id[link.track_id], link.start, link.end, link.gloss, link.score)
            if judged.about(link.gloss, match):
                work[link.track_id].answered[link.gloss] += 1
            elif link.gloss in self._linked:
                unjudged.append(match)
        settled = set(map(id, tokens))
        for match in winners(unjudged, (t for t in tokens if t.query in self._linked)):
            if id(match) not in settled:
                work[match.track.id].remaining.setdefault(match.query, []).append(match)
        return work


def _apart(verdicts: Iterable[Verdict]) -> tuple[list[Verdict], list[Verdict]]:
    """Those that overlap no other of their gloss, as most do not, need no comparing; the rest."""
    stretches = []
    for v in verdicts:
        times, offset = (v.start, v.end, *v.proposed), v.track.video.offset
        stretches.append((gloss_key(v.gloss), min(times) - offset, max(times) - offset, v))
    groups: list[list[Verdict]] = []
    reached = "", 0.0
    for key, start, end, verdict in sorted(stretches, key=lambda stretch: stretch[:2]):
        if not groups or (key, start) >= reached:
            groups.append([])
        groups[-1].append(verdict)
        reached = max(reached, (key, end))
    alone = [group[0] for group in groups if len(group) == 1]
    return alone, [verdict for group in groups if len(group) > 1 for verdict in group]


def _recording(track: TrackRecord) -> str:
    return gloss_key(track.video.recording)
