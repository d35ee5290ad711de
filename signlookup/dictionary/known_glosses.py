"""This module keeps the prototype of every gloss in step with its tokens, one token at a time.

The priors learn a gloss again from all its tokens, which is too slow to do after every sign. So the
prototypes start from the priors, and then add and subtract the tokens that come and go.
"""

import logging
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import lru_cache

import numpy as np

from signlookup.annotations.token_table import RecordingTokens
from signlookup.annotations.tokens import Resolution, Token
from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Example
from signlookup.core.occurrences import Occurrence, recording_key
from signlookup.core.spans import FPS
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.models.layers import unit
from signlookup.realign.work import place_of
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pooling import pool_occurrences
from signlookup.spotting.priors.prototypes import MAX_TOKEN_SECONDS

log = logging.getLogger(__name__)

_FOLLOWED = 8
"""The tokens of at most this many recordings are kept in memory."""
_ENCODED = 1024
"""The encoded examples of at most this many entries are kept in memory."""


class KnownGlosses:
    """These are the glosses that have tokens or a dictionary entry, each in a numbered row.

    Row n is about `entries[n]`. It has `tokens[n]` tokens. `totals[n]` sums the vectors of
    `pooled[n]` of them, and `log_frames[n]` the logarithms of their lengths. Each row of `examples`
    is one view of a dictionary example, and belongs to the row that `owners` gives.

    Changes are followed in the recordings whose tokens have been read with `in_recording`, and in
    those named as `followed`. After any other change `update` fails, and new ones must be made.
    """

    def __init__(self, index: OpenIndex, followed: Iterable[str] = ()) -> None:
        self.store, self._basis = index.store, _basis_of(index)
        self._index, table = index, index.store.verdicts
        self._version, self._versions = table.version(), table.versions()
        self.priors, self.dictionary = index.priors(), Dictionary(index)
        self.learned, signs = self.priors.learn(), self.priors.signs
        self.space = self.learned.background.space
        known = {key: DictionaryEntry(sign.gloss, ()) for key, sign in signs.items()}
        self.entries = [entry for _, entry in sorted((known | self.dictionary.entries).items())]
        self.rows = {entry.key: row for row, entry in enumerate(self.entries)}
        self.totals = np.zeros((len(self.entries), self.space.width), np.float32)
        self.tokens, self.pooled, self.log_frames = np.zeros((3, len(self.entries)))
        for key, sign in signs.items():
            row = self.rows[key]
            self.totals[row], self.log_frames[row] = sign.total, sign.log_frames
            self.tokens[row], self.pooled[row] = sign.tokens, sign.count
        views = [(row, view) for row in range(len(self.entries)) for view in self._views(row)]
        self.owners = np.array([row for row, _ in views], int)
        self.examples = np.array([v for _, v in views], np.float32).reshape(-1, self.space.width)
        self.encoded = lru_cache(_ENCODED)(self._encode)
        self._lengths: tuple[np.ndarray, np.ndarray] | None = None
        self.followed: dict[str, RecordingTokens] = {}
        for recording in (r for r in followed if r in self.priors.imported.recordings):
            self.in_recording(recording)

    def _views(self, row: int) -> list[np.ndarray]:
        """Pool an entry's examples. Those from the corpus are read from the stored features."""
        clips = self._encode(row, clips_only=True)
        views = [view for clip in clips for view in self.space.pool_sign(clip.frames)]
        own = [e for e in self.entries[row].examples if e.in_corpus and not self.pooled[row]]
        places = [place_of(self.store.snapshot(), example) for example in own]
        return [*views, *pool_occurrences(self.store.features, self.space, places)]

    def _encode(self, row: int, *, clips_only: bool = False) -> tuple[Example, ...]:
        """Encode an entry's examples. Those from the corpus add nothing to a gloss with tokens."""
        entry, encoded = self.entries[row], list[Example]()
        for example in entry.examples:
            try:
                if not (example.in_corpus and (clips_only or self.pooled[row])):
                    encoded += self.dictionary.encoded(example)
            except BadFileError as error:
                log.warning("skipping an example of %s: %s", entry.gloss, error)
        return tuple(encoded)

    @property
    def usable(self) -> np.ndarray:
        """Tell for each row whether its gloss has a token or an example now."""
        return np.asarray(self.tokens + np.bincount(self.owners, minlength=len(self.tokens)) > 0)

    def similarity(self, views: np.ndarray) -> np.ndarray:
        """Give the (V, G) cosines of (V, width) pooled signs with the prototype of each gloss.

        A gloss with examples has a prototype for each view of each, and its best one counts.
        """
        if self._lengths is None:
            with_examples = self.totals[self.owners] + self.examples
            self._lengths = _lengths(self.totals), _lengths(with_examples)
        products = unit(views) @ self.totals.T
        cosines = np.where(self.pooled > 0, products / self._lengths[0], 0)
        by_example = (products[:, self.owners] + unit(views) @ self.examples.T) / self._lengths[1]
        for best, found in zip(cosines, by_example, strict=True):
            np.maximum.at(best, self.owners, found)
        return cosines

    def in_recording(self, recording: str) -> Resolution:
        """Give the tokens and rejections of a recording, and follow its changes from now on."""
        if (found := self.followed.pop(recording, None)) is None:
            found = RecordingTokens(self.priors.imported, recording)
            if recording in self._changed(self.store.verdicts.versions()):
                self._basis = None  # It has changed meanwhile, and so differs from the totals.
        self.followed[recording] = found
        if len(self.followed) > _FOLLOWED:
            del self.followed[next(iter(self.followed))]
        return found.resolution

    def update(self) -> bool:
        """Take in the verdicts that have come or gone. Give False if that is not enough."""
        if self._basis != _basis_of(self._index):
            return False
        if (version := self.store.verdicts.version()) == self._version:
            return True
        changed = self._changed(versions := self.store.verdicts.versions())
        if changed - self.followed.keys():
            return False
        for recording in changed:
            gone, new = self.followed[recording].update()
            self._add(gone, -1)
            self._add(new, 1)
        self._version, self._versions = version, versions
        return True

    def worked_on(self) -> list[str]:
        """List the recordings that are followed or have changed, for the next glosses to follow.

        Whoever has changed one, such as a second annotator, is likely to go on there.
        """
        if self.store is not self._index.store:  # The index has been closed.
            return []
        changed = sorted(self._changed(self.store.verdicts.versions()) - self.followed.keys())
        return [*changed[: _FOLLOWED // 2], *self.followed][-_FOLLOWED:]

    def _changed(self, versions: dict[str | None, tuple[int, int]]) -> set[str]:
        """Find the recordings whose verdicts differ from those that have been taken in."""
        tracks = self.store.snapshot().by_key
        keys = {key for key, _ in versions.items() ^ self._versions.items()}
        return {recording_key(tracks[key].video) if key in tracks else "" for key in keys}

    def _add(self, tokens: Sequence[Token], weight: int) -> None:
        """Add some tokens to the rows of their glosses or, with a `weight` of -1, subtract them."""
        vectors = pool_occurrences(self.store.features, self.space, tokens)
        for token, vector in zip(tokens, vectors, strict=True):
            row, seconds = self._row(token.gloss), token.end - token.start
            self.tokens[row] = max(self.tokens[row] + weight, 0)
            if vector.any() and seconds <= MAX_TOKEN_SECONDS:
                self.totals[row] += weight * vector
                self.pooled[row] += weight
                self.log_frames[row] += weight * np.log(seconds * FPS)
            if self.pooled[row] <= 0:  # Rounding must not leave a direction behind.
                self.totals[row] = self.pooled[row] = self.log_frames[row] = 0
            self._lengths = None

    def _row(self, gloss: str) -> int:
        """Find the row of a gloss, or add one. A gloss that was out of use gets this spelling."""
        row = self.rows.setdefault(normalize_name(gloss), len(self.entries))
        if row == len(self.entries):
            self.entries.append(DictionaryEntry(gloss, ()))
            self.totals = np.pad(self.totals, ((0, 1), (0, 0)))
            columns = self.tokens, self.pooled, self.log_frames
            self.tokens, self.pooled, self.log_frames = np.pad(columns, ((0, 0), (0, 1)))
        elif not (self.tokens[row] or self.entries[row].examples):
            self.entries[row] = DictionaryEntry(gloss, ())
        return row

    def typical_tokens(self, glosses: Iterable[str]) -> dict[str, Occurrence]:
        """Choose a token to show for each gloss that has one, from the last recording if it can."""
        keys = {normalize_name(gloss): gloss for gloss in glosses}
        found: dict[str, list[Occurrence]] = defaultdict(list)
        for recording in reversed(self.followed.values()):
            for token in recording.resolution.tokens:
                if token.key in keys and not token.placeholder:
                    found[token.key].append(token)
        for key, gloss in keys.items():
            learned = self.priors.tokens(gloss, ())
            found[key] += (t for t in learned if recording_key(t.track.video) not in self.followed)
        return {gloss: found[key][0] for key, gloss in keys.items() if found[key]}


def _basis_of(index: OpenIndex) -> object:
    """Give a value that changes with all that the glosses depend on, except the verdicts."""
    store = index.store
    return store, store.snapshot().changes, store.examples.version()


def _lengths(vectors: np.ndarray) -> np.ndarray:
    return np.asarray(np.sqrt(np.einsum("nw,nw->n", vectors, vectors)).clip(1e-6))
