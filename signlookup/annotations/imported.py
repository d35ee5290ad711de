"""This module looks up the imported glosses and text by track, recording and time."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from copy import copy
from functools import cache, cached_property, lru_cache
from itertools import combinations
from operator import attrgetter

import numpy as np

from signlookup.annotations.finished import Finished
from signlookup.annotations.token_columns import Origin, TokenColumns
from signlookup.annotations.tokens import Resolution, Token, resolve
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.garbage import collection_paused
from signlookup.core.hits import Hit
from signlookup.core.occurrences import Match, Occurrence, recording_key, same_person
from signlookup.core.spans import (
    Span,
    intersect_spans,
    merge_spans,
    overlap_length,
    same_stretch,
    shifted,
)
from signlookup.core.text import normalize_name
from signlookup.core.tracks import visible_spans
from signlookup_index import Store
from signlookup_index.annotations import AnnotationRecord, AnnotationSet, GlossCount, Kind
from signlookup_index.numbering import Numbering
from signlookup_index.records import TrackRecord

_TEXT_REACH = 1.0
"""A sign may miss its text by this many seconds, once the text's usual lag is allowed for."""

PlacedSet = tuple[AnnotationSet, TrackRecord]


class ImportedAnnotations:
    """This is a snapshot of the imported annotation sets that lie on tracks of the index.

    `sets` and `sources` are by id, and `recordings` has the tracks of each recording by its key.
    It also knows which stretches have been finished in the glossing view, since those are glossed
    too. For tokens, use a `TokenTable`.
    """

    def __init__(self, store: Store) -> None:
        self.store, snapshot = store, store.snapshot()
        self.recordings = snapshot.recordings
        all_sets, self.sources = store.annotations.sets(), store.sources.all()
        self.sets: dict[int, PlacedSet] = {
            stored.id: (stored, snapshot.by_key[stored.track_key])
            for stored in all_sets
            if stored.track_key in snapshot.by_key and stored.source_id in self.sources
        }
        self._in_recording: dict[str, list[PlacedSet]] = defaultdict(list)
        for stored, track in self.sets.values():
            self._in_recording[recording_key(track.video)].append((stored, track))
        self._covered: dict[tuple[int, Kind], list[Span]] = {}
        self._finished: dict[str | None, list[Span]] | None = None
        self._version = store.verdicts.version()
        self._versions: dict[str | None, tuple[int, int]] | None = None
        self._has_rival_tiers = cache(store.annotations.has_rival_tiers)
        self._resolved: dict[str, tuple[object, Resolution]] = {}
        self.between = store.annotations.between

    def reading_whole_sets(self) -> "ImportedAnnotations":
        """Give a copy that keeps the latest sets in memory, for a job that looks at many places."""
        whole = lru_cache(64)(lambda set_id: self.store.annotations.of_set(self.sets[set_id][0]))

        def between(
            annotation_set: AnnotationSet, first: float, last: float
        ) -> list[AnnotationRecord]:
            own, start = whole(annotation_set.id), attrgetter("start")
            low = bisect_left(own, first - annotation_set.longest, key=start)
            return [a for a in own[low : bisect_right(own, last, key=start)] if a.end >= first]

        keeping = copy(self)
        keeping.between = between
        return keeping

    def renewed(self) -> "ImportedAnnotations":
        """Give these annotations with the stretches that are finished now. None is read again."""
        if (version := self.store.verdicts.version()) == self._version:
            return self
        renewed = copy(self)
        renewed._covered, renewed._finished, renewed._versions = {}, None, None
        renewed._version = version
        return renewed

    @property
    def finished(self) -> dict[str | None, list[Span]]:
        """Map the key of each track with finished stretches to their spans, without any check.

        This is quick. `glossed_in_full` says how much of them counts.
        """
        if self._finished is None:
            spans, placed = defaultdict(list), self.store.snapshot().by_key
            for key, start, end in self.store.verdicts.finished():
                spans[key].append((start, end))
            self._finished = {key: merge_spans(spans[key]) for key in spans.keys() & placed.keys()}
        return self._finished

    def has(self, kind: Kind) -> bool:
        """Tell whether there is any annotation set of this kind."""
        return any(stored.kind == kind for stored, _ in self.sets.values())

    @property
    def is_glossed_in_full(self) -> bool:
        """Tell whether there is any stretch in which every sign is glossed."""
        imported = any(s.kind == "glosses" and s.covered for s, _ in self.sets.values())
        tracks = (track for track in self.store.tracks() if track.key in self.finished)
        return imported or any(map(self.glossed_in_full, tracks))

    def gloss_sets(self, recording: str) -> list[PlacedSet]:
        """List the sets of glosses in a recording, which is named by its key."""
        return [pair for pair in self._in_recording.get(recording, ()) if pair[0].kind == "glosses"]

    def glosses_in(
        self, recording: str, spans: Sequence[Span] | None = None
    ) -> Iterator[AnnotationRecord]:
        """Read a recording's glosses: all, or those that overlap some `spans`."""
        for annotation_set, track in self.gloss_sets(recording):
            if spans is None:
                yield from self.store.annotations.of_set(annotation_set)
            for span in (shifted(span, track.video.offset) for span in spans or ()):
                if self.reaches(annotation_set, span):
                    yield from self.between(annotation_set, *span)

    def claims(self, annotations: Iterable[AnnotationRecord]) -> list[Token]:
        """Make an unresolved token of each annotation, those of the file saved last first."""
        by_set, tokens = defaultdict(list), []
        for annotation in annotations:
            by_set[annotation.set_id].append(annotation)
        for set_id in sorted(by_set, key=self.ranks.__getitem__):
            annotation_set, track = self.sets[set_id]
            source = self.sources[annotation_set.source_id].path
            tokens += [
                Token(
                    track, a.start, a.end, a.gloss or a.value, track.signer or a.signer, True, a,
                    source, not a.partial, a.gloss is None,
                )
                for a in sorted(by_set[set_id], key=attrgetter("start", "id"))
            ]  # fmt: skip
        return tokens

    def claim_columns(self, recording: str, glosses: Numbering[str]) -> TokenColumns:
        """Give the `claims` of all a recording's glosses as columns, in the same order."""
        table, parts = self.store.annotations, []
        for stored, track in sorted(self.gloss_sets(recording), key=lambda s: self.ranks[s[0].id]):
            read = table.columns(stored, glosses, self._renamed, signers=not track.signer)
            origins = [Origin.of(token) for token in self.claims(read.kinds)]
            arrays = read.start, read.end, read.name, read.kind, read.id
            parts.append(TokenColumns(*arrays, np.full(len(read.id), None), glosses, origins))
        return TokenColumns.join(parts or [TokenColumns.of([], glosses)])

    @cached_property
    def _renamed(self) -> dict[int, str]:
        return self.store.annotations.renamed()

    def has_rivals(self, recording: str) -> bool:
        """Tell whether two files or tiers may give one hand of one person different glosses."""
        sets = self.gloss_sets(recording)
        return any(self._has_rival_tiers(stored.id) for stored, _ in sets) or any(
            one.source_id != other.source_id and same_person(a, b)
            for (one, a), (other, b) in combinations(sets, 2)
        )

    @cached_property
    def ranks(self) -> dict[int, int]:
        """Map each set's id to its rank. The sets of the file that was saved last come first."""

        def order(set_id: int) -> tuple[int, str]:
            source = self.sources[self.sets[set_id][0].source_id]
            return -source.modified_ns, source.path.as_posix()

        return {set_id: rank for rank, set_id in enumerate(sorted(self.sets, key=order))}

    @cached_property
    def text_seconds(self) -> float:
        """Measure the seconds of footage that have text, including the pauses in it."""
        extents: dict[int, list[Span]] = defaultdict(list)
        for stored, track in self.sets.values():
            if stored.kind == "text" and stored.covered:
                extent = [(stored.covered[0][0], stored.covered[-1][1])]
                turns = extent if stored.everyone else [*visible_spans(track), *stored.covered]
                extents[track.id] += intersect_spans(extent, turns)
        return sum(end - start for spans in extents.values() for start, end in merge_spans(spans))

    @cached_property
    @collection_paused()
    def glosses(self) -> dict[str, list[GlossCount]]:
        """Map the key of each imported gloss to the counts of its annotations."""
        glosses = defaultdict(list)
        for count in self.store.annotations.gloss_counts() if self.sets else ():
            if count.set_id in self.sets:
                glosses[normalize_name(count.gloss)].append(count)
        return dict(glosses)

    def signbank_ids(self) -> dict[str, str]:
        """Map each gloss to the Signbank id that its annotations agree on."""
        counts = self.glosses.values()
        ids = {group[0].gloss: {c.vocabulary_id for c in group} - {None} for group in counts}
        return {gloss: str(found.pop()) for gloss, found in ids.items() if len(found) == 1}

    def about(self, track: TrackRecord, kind: Kind) -> Iterator[tuple[AnnotationSet, float]]:
        """Give the sets about this person in any camera, with the seconds to add to their times."""
        for stored, other in self._in_recording.get(recording_key(track.video), ()):
            if stored.kind != kind:
                continue
            if stored.everyone or same_person(other, track, same_sign=False):
                yield stored, track.video.offset - other.video.offset

    @cached_property
    def _annotated(self) -> dict[int, list[Span]]:
        """Map each set's id to the spans that its annotations fill, partial ones included."""
        spans = {set_id: [*stored.covered] for set_id, (stored, _) in self.sets.items()}
        for annotation in self.store.annotations.partial() if self.has("glosses") else ():
            spans.get(annotation.set_id, []).append(annotation[:2])
        return {set_id: merge_spans(some) for set_id, some in spans.items()}

    def reaches(self, annotation_set: AnnotationSet, span: Span) -> bool:
        """Tell, without a query, whether a set may have an annotation in these seconds."""
        return _overlap_seconds(self._annotated[annotation_set.id], span) > 0

    def covered(self, track: TrackRecord, kind: Kind = "glosses") -> list[Span]:
        """List the stretches in which this person has glosses or placeholders, or has text."""
        if (track.id, kind) not in self._covered:
            sets = self.about(track, kind)
            spans = (
                shifted(span, shift)
                for stored, shift in sets
                for span in self._annotated[stored.id]
            )
            finished = self.glossed_in_full(track) if kind == "glosses" else []
            self._covered[track.id, kind] = merge_spans([*spans, *finished])
        return self._covered[track.id, kind]

    def glossed_in_full(self, track: TrackRecord, near: Resolution | None = None) -> list[Span]:
        """List the stretches in which every sign of this person is glossed, on any camera.

        If only some seconds matter, a resolution of what lies `near` them saves time.
        """
        moved = [(stored.covered, shift) for stored, shift in self.about(track, "glosses")]
        finished = near.finished_by(track) if near else self.finished_by(track)
        moved.append((finished.in_full, track.video.offset))
        return merge_spans(shifted(span, shift) for spans, shift in moved for span in spans)

    def finished_by(self, track: TrackRecord) -> Finished:
        """Give a person's finished stretches. A recording is resolved again only if it changed."""
        tracks = self.recordings.get(recording := recording_key(track.video), ())
        if not any(other.key in self.finished for other in tracks):
            return Finished()
        if self._versions is None:
            self._versions = self.store.verdicts.versions()
        version = [self._versions.get(other.key) for other in tracks]
        if (kept := self._resolved.get(recording)) is None or kept[0] != version:
            verdicts = Verdicts(self.store).in_recording(recording)
            found = resolve(self.claims(self.glosses_in(recording)), verdicts)
            kept = self._resolved[recording] = version, Resolution(finished=found.finished)
        return kept[1].finished_by(track)

    def is_glossed(self, at: Occurrence) -> bool:
        """Tell whether half an occurrence is glossed, or a match's gloss is on another camera."""
        if 2 * _overlap_seconds(self.covered(at.track), at.span) >= at.end - at.start:
            return True
        return isinstance(at, Match) and any(
            normalize_name(annotation.gloss or "") == normalize_name(at.query)
            and same_stretch(annotation[:2], span)
            for stored, track in self.gloss_sets(recording_key(at.track.video))
            # Only the sign shows that two cameras film one person, if the person has no name.
            if same_person(track, at.track) != same_person(track, at.track, same_sign=False)
            for span in [shifted(at.moment, track.video.offset)]
            for annotation in self.store.annotations.between(stored, *span)
        )

    def are_glossed(self, track: TrackRecord, starts: np.ndarray, ends: np.ndarray) -> np.ndarray:
        """Tell for each of many spans of a track whether it `is_glossed`."""
        firsts, lasts = np.transpose([(-np.inf, -np.inf), *self.covered(track)])
        found = ends <= lasts[np.searchsorted(firsts, starts, "right") - 1]
        touched = np.searchsorted(firsts, ends) > np.searchsorted(lasts, starts)
        for n in np.flatnonzero(~found & (touched | (ends <= starts))).tolist():
            found[n] = self.is_glossed(Occurrence(track, starts.item(n), ends.item(n)))
        return np.asarray(found)

    def text_at(self, at: Occurrence) -> list[AnnotationRecord]:
        """List the text that may translate an occurrence, with times in seconds of its video."""
        spans = ((piece, shifted(piece[:2], shift)) for piece, shift, _ in self.text_near(at))
        return [piece._replace(start=start, end=end) for piece, (start, end) in spans]

    def text_near(self, at: Occurrence) -> Iterator[tuple[AnnotationRecord, float, float]]:
        """Yield the text near an occurrence, with the seconds to add and the signing's lag."""
        for text_set, shift in self.about(at.track, "text"):
            first, last = shifted(at.span, -shift - text_set.lag)
            for piece in self.between(text_set, first - _TEXT_REACH, last + _TEXT_REACH):
                yield piece, shift, text_set.lag


def _overlap_seconds(spans: Sequence[Span], span: Span) -> float:
    """Measure how much of `span` lies within `spans`, which are sorted and do not overlap."""
    first = max(bisect_left(spans, (span[0],)) - 1, 0)
    return sum(
        overlap_length(other, span) for other in spans[first : bisect_left(spans, (span[1],))]
    )


class Utterances:
    """This finds the text around many occurrences, and caches the sets that it reads."""

    def __init__(self, imported: ImportedAnnotations) -> None:
        self.imported = imported.reading_whole_sets()
        self._near = self.imported.text_near

    def text(self, at: Occurrence) -> str | None:
        """Join the text around an occurrence, or return None if there is none."""
        return " ".join(dict.fromkeys(piece.value for piece, *_ in self._near(at))) or None

    def span(self, at: Occurrence) -> Span | None:
        """Find the span of the utterance around an occurrence, or None if there is no text.

        It runs from the start of the text to the end of its signing, which may lag.
        """
        near = [shifted((p.start, p.end + max(lag, 0)), shift) for p, shift, lag in self._near(at)]
        if not near:
            return None
        start, end = max(
            near, key=lambda s: (overlap_length(s, at.span), -abs(sum(s) - sum(at.span)))
        )
        return min(start, at.start), max(end, at.end)


def utterance_spans(store: Store, hits: Iterable[Hit]) -> list[Span | None]:
    """Find the span of the utterance around each hit, or None where there is no text."""
    tracks = {(str(track.video.path), track.number): track for track in store.tracks()}
    utterances = Utterances(ImportedAnnotations(store))
    return [utterances.span(Occurrence(tracks[h.video, h.track], h.start, h.end)) for h in hits]
