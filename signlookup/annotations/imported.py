"""The glosses and the text that have been imported, as they lie on today's tracks."""

from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import cached_property
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.formats.annotation import Annotation
from signlookup.names import gloss_key
from signlookup.occurrences import Match, Occurrence, Timeline, same_person
from signlookup.placing.tokens import Token
from signlookup.spans import Span, in_both, merge_spans, same_stretch, shared, shifted
from signlookup.stays import turns_of
from signlookup_index.layers import GlossCount, Kind, LayerRecord, MarkRecord
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

TEXT_REACH = 1.0
"""Seconds by which a sign may miss its text, once the text's usual lag is allowed for."""


class Imported:
    """As of when it was opened, without the layers that are unplaced."""

    def __init__(self, store: "Store") -> None:
        self.store, self._snapshot = store, store.snapshot()
        by_key = self._snapshot.by_key
        self.layers = {
            layer.id: (layer, by_key[layer.track_key])
            for layer in store.layers.all()
            if layer.track_key in by_key
        }
        self._recordings: dict[str, list[tuple[LayerRecord, TrackRecord]]] = defaultdict(list)
        for layer, track in self.layers.values():
            self._recordings[gloss_key(track.video.recording)].append((layer, track))
        self._covered: dict[tuple[int, Kind], list[Span]] = {}

    def has(self, kind: Kind) -> bool:
        return any(layer.kind == kind for layer, _ in self.layers.values())

    @cached_property
    def text_seconds(self) -> float:
        """Of the footage that has text, with the pauses in it."""
        extents: dict[int, list[Span]] = defaultdict(list)
        for layer, track in self.layers.values():
            if layer.kind == "text" and layer.covered:
                extent = [(layer.covered[0][0], layer.covered[-1][1])]
                turns = extent if layer.everyone else [*turns_of(track), *layer.covered]
                extents[track.id] += in_both(extent, turns)
        return sum(end - start for own in extents.values() for start, end in merge_spans(own))

    @cached_property
    def renamed(self) -> dict[str, str]:
        """By key, the glosses that were renamed in the dictionary but not yet in the files."""
        if not (renames := self.store.verdicts.renames()):
            return {}
        entries, taken, keys = set(), defaultdict(set), {count.key for count in self._counts}
        for example in self.store.examples.all():
            entries.add(gloss_key(example.gloss))
            if example.in_corpus:
                taken[gloss_key(example.given_gloss)].add(example.gloss)
        renamed = {}
        for key in (renames.keys() & keys) - entries:
            # Of a gloss that was renamed twice, only the files' own examples tell which they mean.
            new = {gloss for gloss, _ in renames[key]}
            new = new & taken[key] or new
            if len(new) == 1 and gloss_key(gloss := new.pop()) not in keys:
                renamed[key] = gloss
        return renamed

    @cached_property
    def entry_of_id(self) -> dict[str, str]:
        """Map each Signbank id to its dictionary entry, unless two Signbanks both use the id.

        An entry that has a clip outranks one that was only taken from the corpus.
        """
        clips: dict[str, dict[str, str]] = defaultdict(dict)
        taken: dict[str, dict[str, str]] = defaultdict(dict)
        for number, gloss, in_corpus in self.store.examples.signbank_ids():
            (taken if in_corpus else clips)[number][gloss_key(gloss)] = gloss
        return {n: own.popitem()[1] for n, own in (taken | clips).items() if len(own) == 1}

    @cached_property
    def aliases(self) -> dict[str, str]:
        """Map the key of each gloss that the files spell otherwise than its entry to that entry.

        It was renamed, or its marks have that entry's Signbank id and no other's.
        """
        by_id = self.entry_of_key()
        own = set(map(gloss_key, self.store.examples.glosses())) if by_id else ()
        return self.renamed | {key: entry for key, entry in by_id.items() if key not in own}

    def entry_of_key(self) -> dict[str, str]:
        """Map the key of each gloss whose Signbank ids all name one entry to that entry."""
        entries = defaultdict(set)
        for count in self._counts:
            if count.vocabulary_id:
                entries[count.key].add(self.entry_of_id.get(count.vocabulary_id))
        return {k: entry for k, own in entries.items() if len(own) == 1 and (entry := own.pop())}

    def renamings(self) -> list[tuple[str, str]]:
        """List what decides the gloss that a mark counts as, to tell when that has changed."""
        return sorted([*self.entry_of_id.items(), *self.renamed.items()])

    def gloss_of(self, spelling: str, key: str, vocabulary_id: str | None) -> str:
        """Give the gloss that a mark counts as."""
        entry = vocabulary_id and self.entry_of_id.get(vocabulary_id)
        gloss = entry or self.aliases.get(key, spelling)
        return spelling if gloss_key(gloss) == key else gloss

    @cached_property
    def _counts(self) -> list[GlossCount]:
        counts = self.store.layers.glosses() if self.layers else ()
        return [count for count in counts if count.layer_id in self.layers]

    @cached_property
    def _by_gloss(self) -> dict[str, tuple[str, list[GlossCount]]]:
        glosses: dict[str, tuple[str, list[GlossCount]]] = {}
        for count in self._counts:
            gloss = self.gloss_of(count.spelling, count.key, count.vocabulary_id)
            glosses.setdefault(gloss_key(gloss), (gloss, []))[1].append(count)
        return glosses

    @cached_property
    def glosses(self) -> dict[str, tuple[str, dict[int, int]]]:
        """By key: a spelling, and how many marks each layer has of it."""
        glosses: dict[str, tuple[str, dict[int, int]]] = {}
        for key, (gloss, counts) in self._by_gloss.items():
            own = glosses.setdefault(key, (gloss, defaultdict(int)))[1]
            for count in counts:
                own[count.layer_id] += count.marks
        return glosses

    def signbank_ids(self) -> dict[str, str]:
        """Map the key of each gloss to the Signbank id that its marks agree on."""
        ids = {k: {c.vocabulary_id for c in own} - {None} for k, (_, own) in self._by_gloss.items()}
        return {key: str(own.pop()) for key, own in ids.items() if len(own) == 1}

    @cached_property
    def added(self) -> dict[int, list[MarkRecord]]:
        """By layer, the glosses that were written into its file from accepted hits."""
        added: dict[int, list[MarkRecord]] = {}
        for mark in self.store.layers.added() if self.layers else ():
            if mark.layer_id in self.layers:
                added.setdefault(mark.layer_id, []).append(mark)
        return added

    def tokens(self, gloss: str | None = None) -> list[Token]:
        """One for each sign, though two files or two cameras give it."""
        if gloss is not None:
            counts = self._by_gloss.get(gloss_key(gloss), ("", []))[1]
            wanted = {(count.key, count.vocabulary_id) for count in counts}
            spelt = chain(*map(self.store.layers.of_gloss, sorted({key for key, _ in wanted})))
            marks = (mark for mark in spelt if (mark.gloss_key, mark.vocabulary_id) in wanted)
        else:
            layers = (layer for layer, _ in self.layers.values() if layer.kind == "glosses")
            marks = (mark for layer in layers for mark in self.store.layers.marks(layer))
        return distinct(self.token(m) for m in marks if m.gloss_key and m.layer_id in self.layers)

    def token(self, mark: MarkRecord) -> Token:
        layer, track = self.layers[mark.layer_id]
        span = shifted((mark.start, mark.end), 0)
        said = Annotation(
            layer.video, *span, mark.value, mark.tier, mark.signer,
            vocabulary_id=mark.vocabulary_id, source=Path(layer.source), hand=mark.hand,
            added=mark.added,
        )  # fmt: skip
        gloss = self.gloss_of(mark.value, mark.gloss_key or "", mark.vocabulary_id)
        return Token(track, *span, gloss, track.signer or mark.signer, annotation=said)

    def about(self, track: TrackRecord, kind: Kind) -> Iterator[tuple[LayerRecord, float]]:
        """The layers about this person in any camera, with the seconds to add to their times."""
        for layer, own in self._recordings.get(gloss_key(track.video.recording), ()):
            theirs = layer.everyone or same_person(own, track, same_sign=False)
            if layer.kind == kind and theirs:
                yield layer, track.video.offset - own.video.offset

    def filmed_with(self, layer_id: int) -> list[int]:
        """The ids of all the tracks in a layer's recording."""
        return self._track_ids[gloss_key(self.layers[layer_id][1].video.recording)]

    @cached_property
    def _track_ids(self) -> dict[str, list[int]]:
        ids = defaultdict(list)
        for track in self._snapshot.tracks.values():
            ids[gloss_key(track.video.recording)].append(track.id)
        return ids

    def covered(self, track: TrackRecord, kind: Kind = "glosses") -> list[Span]:
        """The stretches in which this person is glossed, placeholders included, or has text."""
        if (track.id, kind) not in self._covered:
            layers = self.about(track, kind)
            spans = (
                shifted(span, shift)
                for layer, shift in layers
                for span in (*layer.covered, *(mark[:2] for mark in self.added.get(layer.id, ())))
            )
            self._covered[track.id, kind] = merge_spans(spans)
        return self._covered[track.id, kind]

    def share_glossed(self, at: Occurrence) -> float:
        spans = self.covered(at.track)
        first = max(bisect_left(spans, (at.start,)) - 1, 0)
        near = spans[first : bisect_left(spans, (at.end,))]
        return sum(shared(span, at.span) for span in near) / (at.end - at.start)

    def is_glossed(self, at: Occurrence) -> bool:
        return self.share_glossed(at) >= 0.5 or bool(self.repeated(at))

    def glosses_at(self, at: Occurrence) -> list[str]:
        """What is glossed there already, in order of time."""
        marks = self._marks_at(at, self.about(at.track, "glosses"))
        return list(dict.fromkeys(mark.value for mark in (*marks, *self.repeated(at))))

    def repeated(self, at: Occurrence) -> list[MarkRecord]:
        """For a match: its own gloss at that moment, in another camera whose signer has no name."""
        if not isinstance(at, Match):
            return []
        track, key = at.track, gloss_key(at.query)
        layers = (
            (layer, track.video.offset - own.video.offset)
            for layer, own in self._recordings.get(gloss_key(track.video.recording), ())
            if layer.kind == "glosses"
            and same_person(own, track) != same_person(own, track, same_sign=False)
        )
        marks = (mark for mark in self._marks_at(at, layers) if mark.gloss_key)
        return [mark for mark in marks if gloss_key(self.token(mark).gloss) == key]

    def _marks_at(
        self, at: Occurrence, layers: Iterable[tuple[LayerRecord, float]]
    ) -> Iterator[MarkRecord]:
        for layer, shift in layers:
            for mark in self.store.layers.between(layer, *shifted(at.span, -shift)):
                if same_stretch(shifted((mark.start, mark.end), shift), at.span):
                    yield mark

    def glosses_around(self, at: Occurrence, seconds: float) -> list[tuple[Span, str]]:
        """In order of time, and in seconds of its track's video."""
        found = {
            (shifted((mark.start, mark.end), shift), mark.value)
            for layer, shift in self.about(at.track, "glosses")
            for mark in self.store.layers.between(
                layer, at.start - shift - seconds, at.end - shift + seconds
            )
        }
        return sorted(found)

    def text_at(self, at: Occurrence) -> list[MarkRecord]:
        """The text that the signing there may render, in seconds of its track's video."""
        found = []
        for layer, shift in self.about(at.track, "text"):
            first, last = shifted(at.span, -shift - layer.lag)
            for mark in self.store.layers.between(layer, first - TEXT_REACH, last + TEXT_REACH):
                start, end = shifted((mark.start, mark.end), shift)
                found.append(mark._replace(start=start, end=end))
        return found


def distinct(tokens: Iterable[Token]) -> list[Token]:
    """The first of each occurrence of a gloss. Two that one file gives for one track are two."""
    seen: dict[str, Timeline[Token]] = defaultdict(Timeline)
    kept = []
    for token in tokens:
        others = seen[gloss_key(token.gloss)]
        if all(_side_by_side(token, other) for other in others.same(token)):
            others.add(token, token)
            kept.append(token)
    return kept


def _side_by_side(a: Token, b: Token) -> bool:
    sources = [token.annotation and token.annotation.source for token in (a, b)]
    return a.track.id == b.track.id and sources[0] == sources[1]
