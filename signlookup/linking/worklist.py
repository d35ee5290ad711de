"""This module counts how far the checking of each entry's links has got, by all annotators.

Links compete only within a recording, so a verdict has only that recording counted again.
"""

import threading
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence, Set
from dataclasses import dataclass, field
from itertools import compress

import numpy as np

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import ImportsChangedError, TokenTable
from signlookup.annotations.tokens import Token
from signlookup.annotations.verdict_columns import Rejections, VerdictColumns, offsets_of
from signlookup.annotations.verdicts import Verdict
from signlookup.core.garbage import collection_paused
from signlookup.core.occurrences import Match, Occurrence, best_first, overlapping, overlaps_another
from signlookup.core.spans import ROUNDING
from signlookup.core.text import normalize_name
from signlookup.linking.nms import split_by_verdict, winners
from signlookup_index import Store, TrackRecord
from signlookup_index.numbering import Numbering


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


class _RecordingCount:
    """This counts the `work` on each track of a recording, by the track's id."""

    def __init__(self, table: TokenTable, recording: str, judged: VerdictColumns) -> None:
        self._table, self._recording, self._judged = table, recording, judged
        imported, self._keys = table.imported, judged.keys
        self._tracks = {track.id: track for track in imported.recordings[recording]}
        self.work = {track_id: _TrackCounts() for track_id in self._tracks}
        finished = any(track.key in imported.finished for track in self._tracks.values())
        self._has_glosses = finished or bool(imported.gloss_sets(recording))

    def count(self, linked: Set[str]) -> dict[int, _TrackCounts]:
        """Count and give the `work`. Only the `linked` glosses compete."""
        verdicts, rejections = self._judged.split([*self._tracks.values()])
        self._count_checked(verdicts, rejections)
        accepted = self._count_tokens(verdicts)
        answered, unjudged = self._links(verdicts, rejections)
        for match in answered:
            self._at(match).answered[match.query] += 1
        settled = [Match(t.track, *t.span, t.key, 1.0) for t in accepted if t.key in linked]
        for match in winners([m for m in unjudged if m.query in linked], settled)[len(settled) :]:
            self._at(match).remaining.setdefault(match.query, []).append(match)
        return self.work

    def _at(self, sign: Occurrence) -> _Counts:
        counts = self.work[sign.track.id]
        glossed = self._has_glosses and self._table.imported.is_glossed(sign)
        return counts.glossed if glossed else counts.unglossed

    def _at_each(
        self, tracks: np.ndarray, starts: np.ndarray, ends: np.ndarray
    ) -> Iterator[tuple[_Counts, np.ndarray]]:
        """Give the counts of each part of each track, with the positions of the signs in it."""
        for track_id, track in self._tracks.items():
            own, counts = np.flatnonzero(tracks == track_id), self.work[track_id]
            if self._has_glosses:
                glossed = self._table.imported.are_glossed(track, starts[own], ends[own])
                yield counts.glossed, own[glossed]
                own = own[~glossed]
            yield counts.unglossed, own

    def _count_checked(self, verdicts: Sequence[Verdict], rejections: Rejections) -> None:
        near = overlapping(verdicts, [verdict.key for verdict in verdicts])
        for number, verdict in enumerate(verdicts):
            if not any(n > number and verdicts[n].same_as(verdict) for n in near.get(number, ())):
                self._at(verdict).checked[verdict.key] += 1
        for counts, own in self._at_each(rejections.track, rejections.start, rejections.end):
            counts.checked.update(
                map(self._keys.in_order.__getitem__, rejections.key[own].tolist())
            )

    def _count_tokens(self, verdicts: Sequence[Verdict]) -> list[Token]:
        """Count the tokens, and list those that have been accepted."""
        claims = self._table.imported.claim_columns(self._recording, Numbering())
        tokens = self._table.resolve_columns(claims, verdicts)[0]
        keys = [*map(normalize_name, tokens.glosses)]
        tracks = tokens.spread([0 if o.placeholder else o.track.id for o in tokens.origins])
        for counts, own in self._at_each(tracks, tokens.start, tokens.end):
            counts.tokens.update(map(keys.__getitem__, tokens.gloss[own].tolist()))
        return [token for token in tokens.token.tolist() if token and token.verdicts]

    def _links(
        self, verdicts: Sequence[Verdict], rejections: Rejections
    ) -> tuple[list[Match], list[Match]]:
        """List the links that have a verdict, and those that have none."""
        tracks, links = self._tracks, self._table.store.links.on_tracks(self._tracks, 0.0)
        matches = [Match(tracks[n], start, end, key, score) for key, n, start, end, score in links]
        if not matches:
            return [], []
        # Few links and verdicts need be compared: those near another of their gloss.
        spans = [(v.key, v.track.id, *v.reach.span, 0.0) for v in verdicts]
        keys, ids, starts, ends, _ = zip(*spans, *links, strict=True)
        offsets = offsets_of(np.array(ids), [*tracks.values()])
        firsts, lasts = rejections.moments([*tracks.values()])
        near = overlaps_another(
            np.append(firsts, starts - offsets),
            np.append(lasts, ends - offsets) + ROUNDING,
            np.append(rejections.key, self._keys.of(keys)),
        )
        rejected = rejections.chosen(near[: len(firsts)]).verdicts(tracks, self._keys.in_order)
        doubtful = [*compress(matches, near[-len(links) :].tolist())]
        answered = split_by_verdict(doubtful, [*verdicts, *rejected])[0]
        known = set(map(id, answered))
        return answered, [match for match in matches if id(match) not in known]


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
            try:
                self._refresh()
            except ImportsChangedError:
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
        stale = {
            recording: tracks
            for recording, tracks in self._imported.recordings.items()
            if any(
                t.id not in self._work or versions.get(t.key) != self._versions.get(t.key)
                for t in tracks
            )
        }
        with collection_paused():
            judged = VerdictColumns(store, [track for some in stale.values() for track in some])
            for recording in stale:
                self._work |= _RecordingCount(table, recording, judged).count(self._linked)
        self._basis, self._version, self._versions = basis, version, versions
