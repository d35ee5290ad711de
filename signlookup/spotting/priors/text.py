"""This module finds words in imported text, and measures how well text aligns with signing."""

import logging
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import replace
from functools import cached_property
from itertools import chain, combinations
from os.path import commonprefix
from typing import NamedTuple

import numpy as np
from scipy.ndimage import maximum_filter
from scipy.special import expit, logit

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.core.progress import OnProgress, counted
from signlookup.core.spans import FPS
from signlookup.core.text import stems, terms
from signlookup.spotting.context import Weights
from signlookup.spotting.mentions import Mentions, in_ranges
from signlookup.spotting.pooling import PoolingSpace
from signlookup.spotting.priors.prototypes import digest
from signlookup_index.annotations import AnnotationRecord, AnnotationSet, Mention
from signlookup_index.records import TrackRecord

log = logging.getLogger(__name__)

_STEP, _COMPARED_FRAMES, _MOST_TRACKS = 4, 8 * 60 * FPS, 3
_LAGS = np.arange(-5.0, 5.1, 0.5)
"""These further lags of the signing behind the text are tried, in seconds."""
_PRIOR_TRUST = 0.9
_INFLECTION = 2
"""Two forms are taken for the same word if their endings have at most so many letters together."""
_WITHOUT_PUNCTUATION = re.compile(r"\w(?:\S*[^\s.,;:!?\"')\]»”…])?")


class WordInText(NamedTuple):
    """This is where a text has a word. Unless it is the `same`, it only begins like the word."""

    start: int
    end: int
    same: bool


def locate_words(text: str, phrases: Iterable[str]) -> list[WordInText]:
    """Find the characters of a text that make it a mention of any of some phrases, in order.

    >>> locate_words("¿Contestar? Contentos.", ["contento"])
    [WordInText(start=1, end=10, same=False), WordInText(start=12, end=21, same=True)]
    """
    found: set[WordInText] = set()
    for phrase in phrases:
        words = [term for term, _ in terms(phrase)]
        each = [list(_locate_stem(text, *stem, words)) for stem in stems(phrase)]
        if all(each):
            whole = all(any(place.same for place in places) for places in each)
            found.update(p._replace(same=p.same and whole) for places in each for p in places)
    return sorted(p for p in found if p.same or p._replace(same=True) not in found)


def _locate_stem(text: str, stem: str, prefix: bool, words: Sequence[str]) -> Iterator[WordInText]:
    """Yield where a text has a stem, which is that of one of the `words`."""
    # Only in a script with no spaces does each character begin a term.
    if len(list(terms(stem * 2))) > 1:
        yield from (WordInText(*at.span(), True) for at in re.finditer(re.escape(stem), text))
        return
    for written in _WITHOUT_PUNCTUATION.finditer(text):
        endings = [
            len(term) + len(word) - 2 * len(commonprefix([term, word]))  # noqa: RUF071
            for term, _ in terms(written[0])
            for word in words
            if word.startswith(stem) and (term.startswith(stem) if prefix else term == stem)
        ]
        if endings:
            yield WordInText(*written.span(), min(endings) <= _INFLECTION)


class TextSearch:
    """This finds words in the text that is `imported`, and places them on the tracks."""

    def __init__(self, imported: ImportedAnnotations) -> None:
        self._imported = imported
        self._trust: dict[int, float] = {}
        seen = []
        for tracks in imported.recordings.values() if imported.text_seconds else ():
            for track in tracks:
                for text, shift in imported.about(track, "text"):
                    seen.append((text.id, track.id, (shift + text.lag) * FPS - track.first_frame))
                    self._trust[track.id] = max(text.trust, self._trust.get(track.id, 0.0))
        # Each row has a set's id, a track that it is about, and that track's row at the set's 0 s.
        self._seen = np.array(sorted(seen)).reshape(-1, 3)

    def stamp(self, phrases: Iterable[str]) -> str:
        """Hash what the text says of some phrases, which another word's correction leaves alone."""
        if not (found := self.mentions(phrases)):
            return ""
        places = np.unique(np.column_stack([found.track_ids, found.rows.round()]) + 0.0, axis=0)
        return digest(self._coverage, places.tobytes())

    @cached_property
    def _coverage(self) -> str:
        """Hash which tracks have text, and whether it is trusted."""
        return digest(sorted((track, trust >= 0.5) for track, trust in self._trust.items()))

    def mentions(self, phrases: Iterable[str]) -> Mentions | None:
        """Find the mentions of any of some phrases. Give None if the corpus has no text.

        All words of a phrase must lie in one piece of text.
        """
        imported = self._imported
        if not (phrases := list(phrases)) or not imported.text_seconds:
            return None
        table, found = imported.store.annotations, set[Mention]()
        for sought in {tuple(stems(phrase)) for phrase in phrases} - {()}:
            each = [table.mentions(stem, prefix=prefix) for stem, prefix in sought]
            whole = set.intersection(*({m.annotation_id for m in some} for some in each))
            found.update(m for m in min(each, key=len) if m.annotation_id in whole)
        known = sorted(m for m in found if m.set_id in imported.sets)
        set_ids, _, start, end, place = np.fromiter(chain(*known), float).reshape(-1, 5).T
        owners, at = in_ranges(*np.searchsorted(self._seen[:, 0], [set_ids, set_ids + 1]))
        seen = self._seen[at]
        rows = np.stack([start, end, start + place * (end - start)], 1)[owners] * FPS + seen[:, 2:]
        pieces, frames = frozenset(m.annotation_id for m in found), imported.text_seconds * FPS
        return Mentions(len(known), frames, pieces, seen[:, 1].astype(int), rows, self._trust)


def align_text(
    imported: ImportedAnnotations, space: PoolingSpace, after: int, progress: OnProgress
) -> None:
    """Estimate and store the lag and the trust of each text set newer than the id `after`.

    Where a video's own text has one word twice, the signing is similar too. That needs no glosses.
    """
    # Read once, since each set that is stored makes the catalog new.
    store, tracks_of = imported.store, imported.store.snapshot().tracks_of
    sets = [(a, t) for a, t in imported.sets.values() if a.kind == "text" and a.id > after]
    for text_set, track in counted("comparing text with signing", sets, progress):
        tracks = tracks_of[track.video.id] if text_set.everyone else [track]
        tracks = sorted(tracks, key=lambda track: -track.windows)[:_MOST_TRACKS]
        pieces = store.annotations.of_set(text_set)
        results = [_recurrence(store.features(t.id), t, space, text_set, pieces) for t in tracks]
        by_lag = sum(z for z, _ in results) / np.sqrt(len(results))
        # If n people sign equally much, one of them signs both words of a pair one time in n.
        expected = min(0.25 * np.sqrt(max(used for _, used in results)) / len(results) ** 1.5, 5.0)
        usual, best = int(np.argmin(abs(_LAGS))), int(np.argmax(by_lag))
        best = best if by_lag[best] > max(by_lag[usual] + 2, 4) else usual
        trust = float(expit(logit(_PRIOR_TRUST) + expected * by_lag[best] - expected**2 / 2))
        lag = text_set.lag + float(_LAGS[best])
        store.annotations.update([replace(text_set, lag=lag, trust=trust)])
        if trust < 0.5:
            log.warning(
                "%s: its words do not go with the signing in %s, so they count for little; is it"
                " that video's text?",
                imported.sources[text_set.source_id].path,
                track.video.path.name,
            )


def _recurrence(
    features: np.ndarray,
    track: TrackRecord,
    space: PoolingSpace,
    text_set: AnnotationSet,
    pieces: Sequence[AnnotationRecord],
) -> tuple[np.ndarray, float]:
    """Measure how similar the signing is where the text repeats a word.

    Return a z-score against chance for each of `_LAGS`, and the number of words that were used.
    """
    first = max(int((pieces[0].start + text_set.lag) * FPS) - track.first_frame, 0)
    last = min(int((pieces[-1].end + text_set.lag) * FPS) - track.first_frame, track.frames)
    frames, rows = min(last - first, _COMPARED_FRAMES), defaultdict(list)
    for piece in pieces:
        for term, place in terms(piece.value):
            row = (piece.start + place * (piece.end - piece.start) + text_set.lag) * FPS
            if len(term) >= 4 and 0 <= (row := row - track.first_frame - first) < frames:
                rows[term[:5]].append(row)
    pairs = np.array(
        [
            (a, b, 1 / len(same))
            for same in rows.values()
            if len(same) <= 20
            for a, b in combinations(same, 2)
            if abs(a - b) > 5 * FPS
        ]
    )
    if len(pairs) < 10 or frames < 40 * FPS:
        return np.zeros(len(_LAGS)), 0.0
    centres = np.arange(0, frames, _STEP)
    vectors = space.pool_spans(features, first + centres, Weights.length)
    cosines = vectors @ vectors.T
    cosines[abs(centres[:, None] - centres) < 2 * FPS] = 0
    cosines = maximum_filter(cosines, 11)
    cosines -= cosines.mean(0) + cosines.mean(1, keepdims=True)

    def mean(shift: float) -> float:
        at = ((pairs[:, :2] + shift) // _STEP).astype(int) % len(cosines)
        return float(np.average(cosines[at[:, 0], at[:, 1]], weights=pairs[:, 2]))

    chance = [mean(shift) for shift in np.linspace(8 * FPS, frames - 8 * FPS, 60)]
    found = np.array([mean(lag * FPS) for lag in _LAGS])
    return (found - np.mean(chance)) / (np.std(chance) + 1e-9), float(2 * pairs[:, 2].sum())
