"""This module lines up each person's tokens in time, and finds glosses and patterns among them."""

import difflib
import logging
from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from fnmatch import fnmatchcase
from itertools import compress
from typing import NamedTuple

import numpy as np

from signlookup.annotations.annotation_sets import PAUSE
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_columns import Origin, TokenColumns
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence, recording_key
from signlookup.core.spans import Span, same_stretch, shifted
from signlookup.core.text import normalize_name
from signlookup.dictionary.query_parser import split_glosses
from signlookup.spotting.scope import Where, select
from signlookup_index import Store, TrackRecord
from signlookup_index.numbering import Numbering

log = logging.getLogger(__name__)

Pattern = list[set[str]]
"""A pattern holds, for each place of a sequence, the keys of the glosses that may stand there."""

_AT_ONCE = 4


@dataclass(frozen=True, eq=False)
class Transcript:
    """A transcript holds the `tokens` of one person in one recording, in order of time.

    `start` and `end` are in seconds of the recording. `key` has each token's number in `keys`, in
    which a placeholder's is that of "". `people` has the track of each of the tokens' origins, with
    the signer that its file names, if the index names none.
    """

    tokens: TokenColumns
    start: np.ndarray
    end: np.ndarray
    key: np.ndarray
    keys: Numbering[str]
    people: list[TrackRecord]

    @property
    def person(self) -> TrackRecord:
        """Give the track of the first token."""
        return self.people[self.tokens.origin[0]]

    def span(self, position: int) -> Span:
        """Give one token's span in seconds of the recording."""
        return self.start.item(position), self.end.item(position)

    def has(self, keys: Iterable[str]) -> np.ndarray:
        """Tell for each token whether it has one of these keys."""
        return np.isin(self.key, self.keys.of(filter(None, keys)))


class Chosen(NamedTuple):
    """This gives each token the `number` in `tracks` of the chosen track that shows it, or -1."""

    tracks: list[TrackRecord]
    number: np.ndarray


class Transcripts:
    """These are the transcripts of the part of the corpus that `within` and `where` choose.

    `spellings` maps the key of each gloss that is imported or accepted anywhere to its name.
    `tracks` are all those of the corpus, with the signers that only imported files name. `keys`
    numbers the keys of glosses for all transcripts.
    """

    def __init__(self, store: Store, within: str | None, where: Where | None) -> None:
        self.store, self.table = store, TokenTable(store)
        imported, self._glosses = self.table.imported, Numbering[str]()
        self._claims = {r: imported.claim_columns(r, self._glosses) for r in imported.recordings}
        self.keys, self._key_of_gloss = Numbering[str](), np.zeros(0, np.int32)
        self.keys.of([""])
        self.spellings = self._imported_spellings()
        self._accepted: dict[str, set[str]] = defaultdict(set)
        for gloss, track in Verdicts(store).accepted_glosses():
            self.spellings.setdefault(normalize_name(gloss), gloss)
            self._accepted[recording_key(track.video)].add(normalize_name(gloss))
        self._people = self._name_people()
        self.tracks = [*dict.fromkeys(self._people.values())]
        self.scope = select(store, within, where, self.tracks)
        warn_of_changed_files(store)
        if not (self.spellings or imported.has("glosses") or imported.finished):
            advice = "run `corpus.import_annotations()`, or accept hits in `corpus.serve()`"
            raise SignlookupError(f"there are no tokens yet: {advice}")

    def _keys_of(self, tokens: TokenColumns) -> np.ndarray:
        """Give the number of each token's key in `keys`, which is 0 for a placeholder."""
        if new := self._glosses.in_order[len(self._key_of_gloss) :]:
            numbers = self.keys.of(map(normalize_name, new))
            self._key_of_gloss = np.append(self._key_of_gloss, numbers)
        named = tokens.spread([not origin.placeholder for origin in tokens.origins], bool)
        return np.where(named, self._key_of_gloss[tokens.gloss], 0)

    def _imported_spellings(self) -> dict[str, str]:
        """Map the key of each imported gloss to its name, as the first set with it spells it."""
        used, spellings = np.zeros(len(self._glosses), bool), defaultdict(list)
        for claims in self._claims.values():
            used[claims.gloss[self._keys_of(claims) > 0]] = True
        for gloss in compress(self._glosses, used):
            spellings[normalize_name(gloss)].append(gloss)

        def first(key: str) -> str:
            counts, sets = self.store.annotations.gloss_counts(key), self.table.imported.sets
            own = (c.gloss for c in counts if c.set_id in sets and c.gloss in spellings[key])
            return next(own, spellings[key][0])

        return {key: first(key) if more else one for key, (one, *more) in spellings.items()}

    def _name_people(self) -> dict[tuple[int, str | None], TrackRecord]:
        """Map a track's id and the signer that a token on it names to the track with that name."""
        names: dict[int, set[str]] = defaultdict(set)
        for origin in (origin for claims in self._claims.values() for origin in claims.origins):
            if origin.signer and not origin.track.signer:
                names[origin.track.id].add(origin.signer)
        people: dict[tuple[int, str | None], TrackRecord] = {}
        for track in self.store.tracks():
            named = {name: replace(track, signer=name) for name in sorted(names[track.id])}
            people |= {(track.id, name): person for name, person in named.items()}
            sole = len(set(map(normalize_name, named))) == 1
            people[track.id, None] = named[min(named)] if sole else track
        return people

    def person(self, token: Token | Origin) -> TrackRecord:
        """Give a token's track with its signer, whom only an imported file may name."""
        track_id = token.track.id
        return self._people.get((track_id, token.signer)) or self._people[track_id, None]

    def __iter__(self) -> Iterator[Transcript]:
        return self.holding(None)

    def holding(self, keys: set[str] | None) -> Iterator[Transcript]:
        """Give at least the transcripts that have one of these glosses or, with None, all."""
        conflicts, numbers = 0, self.keys.of(keys or ())
        for recording in self.scope.recordings:
            claims = self._claims.get(recording) or TokenColumns.of([], self._glosses)
            imported = keys is None or np.isin(self._keys_of(claims), numbers).any()
            if imported or self._accepted[recording].intersection(keys or ()):
                tokens, found = self.table.resolve_columns(
                    claims, self.table.verdicts_in(recording)
                )
                for one, other, _ in found:
                    if (keys is None or {one.key, other.key} & keys) and self.scope.seen(one):
                        conflicts += 1
                yield from self._by_person(tokens)
        if conflicts:
            advice = "such a sign counts at most once, and `corpus.audit()` lists them"
            log.warning("conflicts between files or annotators: %d; %s", conflicts, advice)

    def _by_person(self, tokens: TokenColumns) -> Iterator[Transcript]:
        people, (start, end) = list(map(self.person, tokens.origins)), tokens.moments
        whose = Numbering[object]().of(map(person_key, people))[tokens.origin]
        keys = self._keys_of(tokens)
        for first in sorted(np.unique(whose, return_index=True)[1]):
            own = np.flatnonzero(whose == whose[first])
            own = own[np.argsort(start[own] + 1j * end[own], kind="stable")]
            yield Transcript(tokens[own], start[own], end[own], keys[own], self.keys, people)

    def chosen(self, signs: Transcript) -> Chosen:
        """Find, for each sign, the chosen track that shows it, if any does."""
        tracks, numbers = Numbering[TrackRecord](), np.full(len(signs.tokens), -1)
        for origin in np.unique(signs.tokens.origin).tolist():
            own, person = signs.tokens.origin == origin, signs.people[origin]
            if not (shown := self.scope.views(person)):
                continue
            if self.scope.span is None and shown[0].id == person.id:
                numbers[own] = tracks[person]
                continue
            for position in np.flatnonzero(own).tolist():
                span = shifted(signs.span(position), person.video.offset)
                if seen := self.scope.seen(Occurrence(person, *span)):
                    numbers[position] = tracks[seen.track]
        return Chosen(tracks.in_order, numbers)


def person_key(track: TrackRecord) -> str | int:
    """Identify a person. Where the signer is not known, each track counts as another person."""
    return normalize_name(track.signer) if track.signer else track.id


def patterns(
    asked: str | Sequence[str], spellings: Mapping[str, str], names: GlossNames
) -> list[Pattern]:
    """Parse glosses, globs and sequences, given the `spellings` of the glosses with tokens."""
    found = []
    for text in [asked] if isinstance(asked, str) else asked:
        if not normalize_name(text):
            raise SignlookupError("a gloss is empty")
        found.append([_keys(gloss, spellings, names) for gloss in split_glosses(text, spellings)])
    return found


def _keys(gloss: str, spellings: Mapping[str, str], names: GlossNames) -> set[str]:
    """Find the glosses that a user's word names: as it is, as a former name, or as a glob.

    The glob is tried last, since a gloss may itself contain ? or [.
    """
    if (key := normalize_name(gloss)) in spellings:
        return {key}
    if (present := normalize_name(names.current_name(gloss))) in spellings:
        log.warning("%s stands for %s", gloss, spellings[present])
        return {present}
    for glob in dict.fromkeys((key.replace("[", "[[]"), key)):
        if found := {name for name in spellings if fnmatchcase(name, glob)}:
            return found
    close = ", ".join(spellings[name] for name in difflib.get_close_matches(key[:100], spellings))
    log.warning("%s has no tokens%s", gloss, f"; did you mean {close}?" if close else "")
    return set()


def occurrences(signs: Transcript, wanted: Sequence[Pattern]) -> list[tuple[int, ...]]:
    """Find the positions of the signs that fit any pattern, in order and each run only once."""
    single = set[str]().union(*(pattern[0] for pattern in wanted if len(pattern) == 1))
    found: set[tuple[int, ...]] = {(n,) for n in np.flatnonzero(signs.has(single)).tolist()}
    for first, *rest in (pattern for pattern in wanted if len(pattern) > 1):
        paths: list[tuple[int, ...]] = [(n,) for n in np.flatnonzero(signs.has(first)).tolist()]
        for fits in (signs.has(keys).tolist() for keys in rest):
            paths = [(*path, n) for path in paths for n in _following(signs, path[-1], fits)]
        found.update(paths)
    return sorted(found)


def _following(signs: Transcript, place: int, fits: Sequence[bool]) -> Iterator[int]:
    """Give the signs that fit and directly follow one, ignoring what the other hand signs."""
    for n in range(place + 1, min(place + 1 + _AT_ONCE, len(fits))):
        if fits[n]:
            this, *between, that = map(signs.span, range(place, n + 1))
            if that[0] - this[1] > PAUSE + 1e-6:
                return
            if all(same_stretch(other, this) or same_stretch(other, that) for other in between):
                yield n
