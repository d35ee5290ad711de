"""This module finds what a lexicographer should check in the dictionary and the annotations."""

import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import astuple, dataclass, fields
from itertools import groupby, islice
from typing import TYPE_CHECKING, Literal

import numpy as np

from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.tokens import Conflict, Token
from signlookup.annotations.verdicts import Verdict
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.tables import Columns, make_table
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary, DictionaryEntry
from signlookup.dictionary.gloss_vectors import GlossVectors
from signlookup.models.layers import unit
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.pooling import pool_occurrences
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.scope import Where, select

if TYPE_CHECKING:
    import pandas as pd

log = logging.getLogger(__name__)

_ONE_SIGN = 0.6
"""From this cosine, two glosses look like one sign."""
_MARGIN = 0.2
"""A token is a misfit if it is by this much more like another gloss than like its own."""
_MIN_OTHERS, _BLOCK = 2, 1024

_Clip = tuple[str | None, float | None, float | None]
"""A clip is a video's path with a start and an end."""
_NO_CLIP: _Clip = None, None, None


@dataclass(frozen=True)
class Finding:
    """A finding is about `gloss` and an `other`, each with a video and a span that shows it.

    | kind | `other` | `score` |
    |---|---|---|
    | alike | looks like the same sign | their cosine |
    | misfit | is what this token looks like | by how much more than like its own gloss |
    | missing | an entry that looks like it, if one does | their cosine |
    | conflict | is claimed for the same sign; `note` says by whom, and what counts | none |
    """

    kind: Literal["alike", "misfit", "missing", "conflict"]
    gloss: str
    other: str | None
    score: float | None
    tokens: int
    video: str | None
    start: float | None
    end: float | None
    other_video: str | None
    other_start: float | None
    other_end: float | None
    track: int | None = None
    signer: str | None = None
    note: str | None = None


_COLUMNS: Columns = {field.name: str for field in fields(Finding)} | {
    "score": float, "tokens": int, "start": float, "end": float, "other_start": float,
    "other_end": float, "track": int,
}  # fmt: skip


def find_problems(
    index: OpenIndex,
    *,
    within: str | None = None,
    where: Where | None = None,
    progress: OnProgress = silent,
) -> list[Finding]:
    """List the findings of each kind in turn, the most pressing first.

    `within` and `where` choose tokens, and so glosses. Those are compared with all that is known.
    """
    restricted = within is not None or bool(where)
    scope = select(index.store, within, where) if restricted else None
    priors, dictionary = index.prepare(progress), Dictionary(index)
    warn_of_changed_files(index.store)
    if not priors.imported.has("glosses"):
        log.warning("No glosses are imported. To check yours, run `corpus.import_annotations()`.")
    found = priors.table.all()
    tokens, conflicts = [token for token in found.tokens if not token.placeholder], found.conflicts
    if scope:
        tokens = list(filter(None, map(scope.seen, tokens)))
        conflicts = [conflict for conflict in conflicts if scope.seen(conflict.one)]
    auditor = _Auditor(dictionary, priors, GlossVectors.of(dictionary, priors, progress), tokens)
    return [
        *sorted(auditor.alike(restricted), key=lambda found: -(found.score or 0)),
        *sorted(auditor.misfits(progress), key=lambda found: -(found.score or 0)),
        *sorted(auditor.missing(), key=lambda found: (-found.tokens, normalize_name(found.gloss))),
        *sorted(map(auditor.conflict, conflicts), key=lambda found: (found.video, found.start)),
    ]


def findings_table(findings: Iterable[Finding], top: int | None = None) -> "pd.DataFrame":
    """Make a row for each finding, or for the first `top` of each kind."""
    kinds = groupby(findings, lambda found: found.kind)
    return make_table(_COLUMNS, [astuple(f) for _, some in kinds for f in islice(some, top)])


class _Auditor:
    """An auditor has one method for each kind of finding."""

    def __init__(
        self, dictionary: Dictionary, priors: Priors, forms: GlossVectors, tokens: Sequence[Token]
    ) -> None:
        self.dictionary, self.priors, self.forms = dictionary, priors, forms
        self.vectors, self.rows = forms.vectors, {e.key: n for n, e in enumerate(forms.entries)}
        self.tokens, self.by_gloss = tokens, defaultdict[str, list[Token]](list)
        for token in tokens:
            self.by_gloss[token.key].append(token)
        self._typical: dict[str, _Clip] = {}

    def alike(self, only_with_tokens: bool) -> Iterator[Finding]:
        """Find the pairs of glosses that look like one sign."""
        entries = self.forms.entries
        for first in range(0, len(entries), _BLOCK):
            similarity = self.vectors[first : first + _BLOCK] @ self.vectors.T
            for row, column in np.argwhere(np.triu(similarity, first + 1) >= _ONE_SIGN):
                pair = entries[first + row], entries[column]
                one, other = sorted(pair, key=lambda entry: -self._count(entry.key))
                if (count := self._count(one.key)) or not only_with_tokens:
                    score = round(float(similarity[row, column]), 4)
                    spans = *self._clip_of(one), *self._clip_of(other)
                    yield Finding("alike", one.gloss, other.gloss, score, count, *spans)

    def misfits(self, progress: OnProgress) -> Iterator[Finding]:
        """Find the tokens that look more like another gloss than like their own.

        A token is judged only by its gloss's other tokens and clips, and only if there are enough.
        """
        forms, rows = self.forms, self.rows
        judged = {key for key, row in rows.items() if forms.counts[row] > _MIN_OTHERS}
        tokens = [token for token in self.tokens if token.key in judged]
        for first in counted("checking tokens", range(0, len(tokens), _BLOCK), progress):
            some = tokens[first : first + _BLOCK]
            vectors = pool_occurrences(self.priors.store.features, forms.space, some)
            at = [rows[token.key] for token in some]
            fit = (vectors * unit(forms.totals[at] - vectors)).sum(1)
            similarity = (vectors @ self.vectors.T) * _weight(forms.counts)
            similarity[np.arange(len(some)), at] = -1
            scores = (similarity.max(1) - fit) * _weight(forms.counts[at] - 1)
            for n in np.flatnonzero(np.minimum(scores, similarity.max(1)) >= _MARGIN):
                token, other = some[n], forms.entries[similarity[n].argmax()]
                yield Finding(
                    "misfit", token.gloss, other.gloss, round(float(scores[n]), 4),
                    self._count(token.key), *_span(token), *self._clip_of(other),
                    token.track.number, token.signer,
                )  # fmt: skip

    def missing(self) -> Iterator[Finding]:
        """Find the glosses that have tokens but no dictionary entry."""
        entries = self.dictionary.entries
        listed = np.array([entry.key in entries for entry in self.forms.entries], bool)
        for key in self.by_gloss.keys() - entries.keys():
            gloss, other, score = self.by_gloss[key][0].gloss, None, None
            if key in self.rows:
                similarity = (self.vectors @ self.vectors[self.rows[key]]) * listed
                if similarity.max() >= _ONE_SIGN:
                    other = self.forms.entries[similarity.argmax()]
                    score = round(float(similarity.max()), 4)
            clip = self._clip_of(DictionaryEntry(gloss, ()))
            name, other_clip = (other.gloss, self._clip_of(other)) if other else (None, _NO_CLIP)
            yield Finding("missing", gloss, name, score, self._count(key), *clip, *other_clip)

    def conflict(self, conflict: Conflict) -> Finding:
        """Describe two claims about one sign."""
        one, other, counted = conflict
        winner = counted.gloss if counted else "neither"
        note = f"{_claim(one)}, but {_claim(other)}; {winner} counts"
        return Finding(
            "conflict", one.gloss, other.gloss, None, self._count(one.key), *_span(one),
            *_span(other), one.track.number, one.signer, note,
        )  # fmt: skip

    def _count(self, key: str) -> int:
        return len(self.by_gloss.get(key, ()))

    def _clip_of(self, entry: DictionaryEntry) -> _Clip:
        """Choose a clip to show: the entry's example, or else its most typical token."""
        if entry.examples:
            path, start, end, _ = self.dictionary.clips(entry.gloss)[0]
            return str(path), start, end
        if entry.key not in self._typical:
            store, sign = self.priors.store, self.priors.signs.get(entry.key)
            some: Sequence[Occurrence] = self.by_gloss.get(entry.key, [])[:8] or [
                Occurrence(store.track(n), *span) for n, span in (sign.examples if sign else ())
            ]
            vectors = pool_occurrences(store.features, self.forms.space, some)
            best = int(np.argmax(vectors @ sign.total)) if sign else 0
            self._typical[entry.key] = _span(some[best])
        return self._typical[entry.key]


def _claim(token: Token) -> str:
    """Say who claims what of a sign."""
    if isinstance(token, Verdict):
        return f"{token.annotator} rejected {token.gloss}"
    if token.source and token.annotation:
        tier = f" on {token.annotation.tier}" if token.annotation.tier else ""
        return f"{token.source.name} has {token.gloss}{tier}"
    annotators = dict.fromkeys(verdict.annotator for verdict in token.verdicts)
    return f"{' and '.join(annotators)} accepted {token.gloss}"


def _weight(examples: np.ndarray) -> np.ndarray:
    """Discount glosses with few examples: among hundreds of those, some resemble any token."""
    return np.asarray(examples / (examples + _MIN_OTHERS), np.float32)


def _span(at: Occurrence) -> _Clip:
    return str(at.track.video.path), at.start, at.end
