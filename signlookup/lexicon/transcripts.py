"""Each person's tokens in order of time: the imported glosses and the accepted hits."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import groupby
from operator import attrgetter
from typing import TYPE_CHECKING, NamedTuple

from signlookup.annotations.imported import Imported, distinct
from signlookup.annotations.verdicts import Verdict, Verdicts
from signlookup.errors import SignlookupError
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence, Timeline, same_person
from signlookup.placing.tokens import Token
from signlookup.scope import Where, select
from signlookup.spans import same_stretch, shifted
from signlookup_index.layers import LayerRecord, MarkRecord
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store


class Sign(NamedTuple):
    """A token, or a placeholder, which has no `key`. Times are the recording's.

    It is light, since a corpus may hold a million. `track` has the signer that the file names if
    the index names none.
    """

    start: float
    end: float
    key: str | None
    gloss: str
    track: TrackRecord
    origin: MarkRecord | Verdict

    @property
    def sought(self) -> bool:
        """Whether a search found it, though it may since have been written into a file."""
        return isinstance(self.origin, Verdict) or self.origin.added


@dataclass(frozen=True)
class Transcript:
    """One person in one recording. The places in `sought` are of signs that a search found."""

    signs: list[Sign]
    sought: set[int]


class Transcripts:
    """Of the part of the corpus that `within` and `where` choose."""

    def __init__(self, store: "Store", within: str | None, where: Where | None) -> None:
        self.store, self.imported = store, Imported(store)
        self._layers: dict[str, list[LayerRecord]] = defaultdict(list)
        for layer, track in self.imported.layers.values():
            if layer.kind == "glosses":
                self._layers[gloss_key(track.video.recording)].append(layer)
        self._accepted: dict[str, list[Verdict]] = defaultdict(list)
        for verdict in Verdicts(store).agreed():
            if verdict.accepted and verdict.placed:
                self._accepted[gloss_key(verdict.track.video.recording)].append(verdict)
        self._people = self._name_people()
        self.scope = select(store, within, where, [*dict.fromkeys(self._people.values())])
        if not (self._layers or self._accepted):
            advice = "`signlookup import` your glosses, or accept hits in `signlookup serve`"
            raise SignlookupError(f"there are no tokens yet: {advice}")

    def _name_people(self) -> dict[tuple[int, str | None], TrackRecord]:
        """By a track's id and the signer that a mark on it names."""
        names: dict[int, set[str]] = defaultdict(set)
        layers = {n: t for n, (a, t) in self.imported.layers.items() if a.kind == "glosses"}
        if not all(track.signer for track in layers.values()):
            for layer_id, signer in self.store.layers.signers():
                if signer and layer_id in layers and not layers[layer_id].signer:
                    names[layers[layer_id].id].add(signer)
        people: dict[tuple[int, str | None], TrackRecord] = {}
        for track in self.store.tracks():
            named = {name: replace(track, signer=name) for name in sorted(names[track.id])}
            people |= {(track.id, name): person for name, person in named.items()}
            sole = len(set(map(gloss_key, named))) == 1
            people[track.id, None] = named[min(named)] if sole else track
        return people

    def _person(self, track: TrackRecord, signer: str | None) -> TrackRecord:
        return self._people.get((track.id, signer)) or self._people[track.id, None]

    @cached_property
    def spellings(self) -> dict[str, str]:
        """Of every gloss that has a token anywhere, by its key."""
        accepted = {gloss_key(v.gloss): v.gloss for own in self._accepted.values() for v in own}
        return accepted | {key: gloss for key, (gloss, _) in self.imported.glosses.items()}

    def __iter__(self) -> Iterator[Transcript]:
        for recording in self.scope.recordings:
            yield from self._of(recording)

    def holding(self, keys: set[str]) -> Iterator[Transcript]:
        """At least those in which one of these glosses is signed."""
        glosses = self.imported.glosses
        layers = {layer for key in keys & glosses.keys() for layer in glosses[key][1]}
        for recording in self.scope.recordings:
            accepted = (gloss_key(v.gloss) for v in self._accepted.get(recording, ()))
            own = (layer.id for layer in self._layers.get(recording, ()))
            if not (layers.isdisjoint(own) and keys.isdisjoint(accepted)):
                yield from self._of(recording)

    def _of(self, recording: str) -> Iterator[Transcript]:
        layers, accepted = self._layers.get(recording, []), self._accepted.get(recording, [])
        signs = [sign for layer in layers for sign in self._marks(layer)]
        signs += self._unwritten(accepted, signs) if accepted else ()
        people: dict[object, list[Sign]] = defaultdict(list)
        if len(layers) > 1 or accepted:
            # Of two that are one sign the first is kept, and one glossed by hand is in the rate.
            signs = self._once(sorted(signs, key=attrgetter("sought")))
        for sign in sorted(signs, key=attrgetter("start", "end")):
            people[person_key(sign.track)].append(sign)
        for own in people.values():
            yield Transcript(own, {place for place, sign in enumerate(own) if sign.sought})

    def _unwritten(self, accepted: Sequence[Verdict], glossed: Sequence[Sign]) -> list[Sign]:
        """An added mark stands for the verdict at its place, though its gloss was corrected."""
        added = Timeline((self._token(sign), sign) for sign in glossed if sign.sought)
        signs = []
        for verdict in accepted:
            person, gloss = self._person(verdict.track, verdict.signer), verdict.gloss
            if not any(
                same_person(person, sign.track, same_sign=False)
                and same_stretch(verdict.moment, (sign.start, sign.end))
                for _, sign in added.near(verdict)
            ):
                signs.append(Sign(*verdict.moment, gloss_key(gloss), gloss, person, verdict))
        return signs

    def _marks(self, layer: LayerRecord) -> Iterator[Sign]:
        track, gloss_of = self.imported.layers[layer.id][1], self.imported.gloss_of
        offset = track.video.offset
        for signer, marks in groupby(self.store.layers.marks(layer), attrgetter("signer")):
            person = self._person(track, signer)
            for mark in marks:
                gloss, key = mark.value, mark.gloss_key
                if key and (meant := gloss_of(gloss, key, mark.vocabulary_id)) != gloss:
                    gloss, key = meant, gloss_key(meant)
                yield Sign(mark.start - offset, mark.end - offset, key, gloss, person, mark)

    def _once(self, signs: Sequence[Sign]) -> list[Sign]:
        """One for each occurrence."""
        dropped = set()
        for places in _overlapping(signs):
            tokens = [self._token(signs[place]) for place in places]
            kept = set(map(id, distinct(tokens)))
            dropped |= {n for n, token in zip(places, tokens, strict=True) if id(token) not in kept}
        return [sign for place, sign in enumerate(signs) if place not in dropped]

    def _token(self, sign: Sign) -> Token:
        return sign.origin if isinstance(sign.origin, Verdict) else self.imported.token(sign.origin)

    def chosen(self, transcript: Transcript) -> list[TrackRecord | None]:
        """For each sign, the chosen track that shows it, if any does."""
        views: dict[int, list[TrackRecord]] = {}
        found: list[TrackRecord | None] = []
        for sign in transcript.signs:
            if (own := views.get(id(sign.track))) is None:
                own = views[id(sign.track)] = self.scope.views(sign.track)
            if not own or (self.scope.span is None and own[0].id == sign.track.id):
                found.append(sign.track if own else None)
            else:
                span = shifted((sign.start, sign.end), sign.track.video.offset)
                seen = self.scope.seen(Occurrence(sign.track, *span))
                found.append(seen.track if seen else None)
        return found


def person_key(track: TrackRecord) -> str | int:
    """Where the signer is not known, each track counts as another person."""
    return gloss_key(track.signer) if track.signer else track.id


def _overlapping(signs: Sequence[Sign]) -> Iterator[list[int]]:
    """The places of signs of one gloss that overlap. Only these can be one occurrence."""
    by_gloss = defaultdict(list)
    for place, sign in enumerate(signs):
        by_gloss[sign.key or sign.gloss].append(place)
    for places in by_gloss.values():
        groups: list[list[int]] = []
        reach = float("-inf")
        for place in sorted(places, key=lambda place: signs[place].start):
            if signs[place].start >= reach:
                groups.append([])
            groups[-1].append(place)
            reach = max(reach, signs[place].end)
        yield from (sorted(group) for group in groups if len(group) > 1)
