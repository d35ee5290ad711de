"""How far the checking of each entry's links has got, by all annotators together.

Links contest only within a recording, so a verdict has that one recording counted again.
"""

import threading
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from typing import TYPE_CHECKING

from signlookup.annotations.imported import Imported
from signlookup.annotations.token_table import TokenTable
from signlookup.linking.counting import TrackWork, Work, count
from signlookup.names import gloss_key
from signlookup.occurrences import Match
from signlookup.spotting.curves import best_first
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store


@dataclass(frozen=True)
class Progress:
    """`tokens` are signs imported or accepted as the gloss, and `checked` all with a verdict.

    `proposals` are the links that have one, and those `remaining`: they hold their stretch against
    other entries, and nobody has judged them. An entry is `linked` once `link` has looked for it.
    """

    gloss: str
    linked: bool
    tokens: int
    proposals: int
    checked: int
    remaining: int


class Worklist:
    """Always as the index is now, whoever changed it. Keep one: the first count is slow.

    With `unglossed`, what lies where glosses have been imported is left out.
    """

    def __init__(self, store: "Store") -> None:
        self._store, self._lock = store, threading.Lock()
        self._changes: int | None = None
        self._imported = Imported(store)
        self._basis: object = None
        self._linked: frozenset[str] = frozenset()
        self._version: object = None
        self._versions: Mapping[str | None, object] = {}
        self._work: dict[int, TrackWork] = {}

    def progress(
        self, glosses: Iterable[str], tracks: Iterable[TrackRecord], *, unglossed: bool = False
    ) -> list[Progress]:
        total, remaining = Work(), Counter[str]()
        for work in self._current(tracks, unglossed):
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

    def remaining(
        self, gloss: str, tracks: Iterable[TrackRecord], *, unglossed: bool = False
    ) -> list[Match]:
        """Best first."""
        key, works = gloss_key(gloss), self._current(tracks, unglossed)
        return sorted((m for work in works for m in work.remaining.get(key, ())), key=best_first)

    def catch_up(self) -> None:
        """Counts now what the next question would wait for, unless it is unused or at work."""
        if self._work and not self._lock.locked():
            self._current((), False)

    def _current(self, tracks: Iterable[TrackRecord], unglossed: bool) -> list[Work]:
        with self._lock:
            self._refresh()
            own = [self._work[track.id] for track in tracks if track.id in self._work]
        return [work.unglossed for work in own] + [work.glossed for work in own if not unglossed]

    def _refresh(self) -> None:
        store, snapshot = self._store, self._store.snapshot()
        if snapshot.changes != self._changes:
            self._imported, self._changes = Imported(store), snapshot.changes
        linked, version = store.links.entries(), store.verdicts.version()
        searchable = {*map(gloss_key, store.examples.glosses()), *self._imported.glosses}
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
                self._work |= count(table, recording, self._linked)
        self._basis, self._version, self._versions = basis, version, versions
