"""This module counts how far the checking of each entry's links has got, by all annotators.

Links compete only within a recording, so a verdict has only that recording counted again.
"""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping, Set
from dataclasses import dataclass, field

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.verdicts import VerdictLookup
from signlookup.core.occurrences import Match, Occurrence, best_first, overlapping
from signlookup.core.text import normalize_name
from signlookup.linking.nms import split_by_verdict, winners
from signlookup_index import Store, TrackRecord


@dataclass
class _Counts:
    """These are the counts of one part of the corpus, by the keys of glosses."""

    tokens: Counter[str] = field(default_factory=Counter)
    checked: Counter[str] = field(default_factory=Counter)
    answered: Counter[str] = field(default_factory=Counter)
    remaining: dict[str, list[Match]] = field(default_factory=dict)


@dataclass
class _TrackCounts:
    """This splits a track's counts by whether they lie in a glossed stretch."""

    glossed: _Counts = field(default_factory=_Counts)
    unglossed: _Counts = field(default_factory=_Counts)


def _count(table: TokenTable, recording: str, linked: Set[str]) -> dict[int, _TrackCounts]:
    """Count the work on each track of a recording, by id. Only the `linked` glosses compete."""
    imported = table.imported
    tracks = {track.id: track for track in imported.recordings[recording]}
    work = {track_id: _TrackCounts() for track_id in tracks}
    finished = any(track.key in imported.finished for track in tracks.values())
    has_glosses = finished or bool(imported.gloss_sets(recording))

    def at(sign: Occurrence) -> _Counts:
        counts = work[sign.track.id]
        return counts.glossed if has_glosses and imported.is_glossed(sign) else counts.unglossed

    verdicts, tokens = table.verdicts_in(recording), table.in_recording(recording).tokens
    near = overlapping(verdicts, [verdict.key for verdict in verdicts])
    for number, verdict in enumerate(verdicts):
        later = (verdicts[n] for n in near.get(number, ()) if n > number)
        if not any(other.same_as(verdict) for other in later):
            at(verdict).checked[verdict.key] += 1
    for token in (token for token in tokens if not token.placeholder):
        at(token).tokens[token.key] += 1
    links = table.store.links.on_tracks(tracks, 0.0)
    keys = {link.gloss for link in links}
    proposed = (Match(tracks[n], start, end, key, score) for key, n, start, end, score in links)
    answered, unjudged = split_by_verdict(
        proposed, VerdictLookup(v for v in verdicts if v.key in keys)
    )
    for match in answered:
        at(match).answered[match.query] += 1
    settled = [
        Match(t.track, *t.span, t.key, 1.0) for t in tokens if t.verdicts and t.key in linked
    ]
    for match in list(winners((m for m in unjudged if m.query in linked), settled))[len(settled) :]:
        at(match).remaining.setdefault(match.query, []).append(match)
    return work


@dataclass(frozen=True)
class EntryProgress:
    """This says how far the checking of one entry has got.

    `tokens` counts the signs imported or accepted as the gloss, and `checked` all with a verdict.
    `remaining` counts the links that survive suppression and that nobody has judged. `proposals`
    counts those and the judged links. An entry is `linked` once `link` has searched for it.
    """

    gloss: str
    linked: bool
    tokens: int
    proposals: int
    checked: int
    remaining: int


class Worklist:
    """A worklist counts the links that are left to check, and keeps up with any change.

    Keep one, since the first count is slow. With `unglossed`, its methods leave out what lies where
    glosses have been imported, and the finished stretches.
    """

    def __init__(self, store: Store) -> None:
        self._store, self._lock = store, threading.Lock()
        self._changes: int | None = None
        self._imported = ImportedAnnotations(store)
        self._basis: object = None
        self._linked: frozenset[str] = frozenset()
        self._version: object = None
        self._versions: Mapping[str | None, object] = {}
        self._work: dict[int, _TrackCounts] = {}

    def progress(
        self, glosses: Iterable[str], tracks: Iterable[TrackRecord], *, unglossed: bool = False
    ) -> list[EntryProgress]:
        """Count the progress of each gloss on some tracks."""
        total, remaining = _Counts(), Counter[str]()
        for work in self._current(tracks, unglossed):
            total.tokens.update(work.tokens)
            total.checked.update(work.checked)
            total.answered.update(work.answered)
            remaining.update({key: len(matches) for key, matches in work.remaining.items()})
        return [
            EntryProgress(
                gloss, key in self._linked, total.tokens[key],
                total.answered[key] + remaining[key], total.checked[key], remaining[key],
            )
            for gloss, key in ((gloss, normalize_name(gloss)) for gloss in glosses)
        ]  # fmt: skip

    def remaining(
        self, gloss: str, tracks: Iterable[TrackRecord], *, unglossed: bool = False
    ) -> list[Match]:
        """List a gloss's unjudged links on some tracks, best first."""
        key, works = normalize_name(gloss), self._current(tracks, unglossed)
        return sorted((m for work in works for m in work.remaining.get(key, ())), key=best_first)

    def catch_up(self) -> None:
        """Update the counts ahead of the next request, unless the list is unused or busy."""
        if self._work and not self._lock.locked():
            self._current((), False)

    def _current(self, tracks: Iterable[TrackRecord], unglossed: bool) -> list[_Counts]:
        with self._lock:
            self._refresh()
            chosen = [self._work[track.id] for track in tracks if track.id in self._work]
        return [c.unglossed for c in chosen] + [c.glossed for c in chosen if not unglossed]

    def _refresh(self) -> None:
        store, snapshot = self._store, self._store.snapshot()
        if snapshot.changes != self._changes:
            self._imported, self._changes = ImportedAnnotations(store), snapshot.changes
        self._imported = self._imported.renewed()
        linked, version = store.links.entries(), store.verdicts.version()
        searchable = {*map(normalize_name, store.examples.glosses()), *self._imported.glosses}
        searchable |= store.verdicts.given_glosses()
        self._linked = frozenset(searchable & linked.keys())
        basis = snapshot.changes, linked, self._linked
        if basis != self._basis:
            self._work = {}
        elif version == self._version:
            return
        versions, table = store.verdicts.versions(), TokenTable(store, self._imported)
        for recording, tracks in self._imported.recordings.items():
            if any(
                t.id not in self._work or versions.get(t.key) != self._versions.get(t.key)
                for t in tracks
            ):
                self._work |= _count(table, recording, self._linked)
        self._basis, self._version, self._versions = basis, version, versions
