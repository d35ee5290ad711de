"""This module lines up each person's tokens in time, and finds glosses and patterns among them."""

import difflib
import logging
from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from fnmatch import fnmatchcase
from operator import itemgetter
from typing import NamedTuple

from signlookup.annotations.annotation_sets import PAUSE
from signlookup.annotations.gloss_names import GlossNames
from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import SignlookupError
from signlookup.core.occurrences import Occurrence, recording_key
from signlookup.core.spans import same_stretch, shifted
from signlookup.core.text import normalize_name
from signlookup.dictionary.query_parser import split_glosses
from signlookup.spotting.scope import Where, select
from signlookup_index import Store, TrackRecord

log = logging.getLogger(__name__)

Pattern = list[set[str]]
"""A pattern holds, for each place of a sequence, the keys of the glosses that may stand there."""

_AT_ONCE = 4


class TranscriptSign(NamedTuple):
    """This is a token in a transcript, in seconds of the recording. A placeholder has no `key`.

    `track` has the signer that the token's file names, if the index names none.
    """

    start: float
    end: float
    key: str | None
    track: TrackRecord
    token: Token


Transcript = list[TranscriptSign]
"""A transcript holds the signs of one person in one recording."""


class Transcripts:
    """These are the transcripts of the part of the corpus that `within` and `where` choose.

    `spellings` maps the key of each gloss that is imported or accepted anywhere to its name.
    `tracks` are all those of the corpus, with the signers that only imported files name.
    """

    def __init__(self, store: Store, within: str | None, where: Where | None) -> None:
        self.store, self.table = store, TokenTable(store)
        self.spellings: dict[str, str] = {}
        self._recordings: dict[str, set[str]] = defaultdict(set)
        imported = self.table.imported
        counts = (count for by_set in imported.glosses.values() for count in by_set)
        used = [(count.gloss, imported.sets[count.set_id][1]) for count in counts]
        for gloss, track in (*used, *Verdicts(store).accepted_glosses()):
            self.spellings.setdefault(normalize_name(gloss), gloss)
            self._recordings[normalize_name(gloss)].add(recording_key(track.video))
        self._people = self._name_people()
        self.tracks = [*dict.fromkeys(self._people.values())]
        self.scope = select(store, within, where, self.tracks)
        warn_of_changed_files(store)
        if not (self.spellings or imported.has("glosses") or imported.finished):
            advice = "run `corpus.import_annotations()`, or accept hits in `corpus.serve()`"
            raise SignlookupError(f"there are no tokens yet: {advice}")

    def _name_people(self) -> dict[tuple[int, str | None], TrackRecord]:
        """Map a track's id and the signer that a token on it names to the track with that name."""
        names: dict[int, set[str]] = defaultdict(set)
        sets = self.table.imported.sets
        unnamed = {n: t for n, (s, t) in sets.items() if s.kind == "glosses" and not t.signer}
        for set_id, signer in self.store.annotations.signers() if unnamed else ():
            if signer and set_id in unnamed:
                names[unnamed[set_id].id].add(signer)
        people: dict[tuple[int, str | None], TrackRecord] = {}
        for track in self.store.tracks():
            named = {name: replace(track, signer=name) for name in sorted(names[track.id])}
            people |= {(track.id, name): person for name, person in named.items()}
            sole = len(set(map(normalize_name, named))) == 1
            people[track.id, None] = named[min(named)] if sole else track
        return people

    def person(self, token: Token) -> TrackRecord:
        """Give a token's track with its signer, whom only an imported file may name."""
        track_id = token.track.id
        return self._people.get((track_id, token.signer)) or self._people[track_id, None]

    def __iter__(self) -> Iterator[Transcript]:
        return self.holding(None)

    def holding(self, keys: set[str] | None) -> Iterator[Transcript]:
        """Give at least the transcripts that have one of these glosses or, with None, all."""
        wanted = set[str]().union(*(self._recordings[key] for key in keys or ()))
        conflicts = 0
        for recording in self.scope.recordings:
            if keys is None or recording in wanted:
                found = self.table.in_recording(recording)
                for one, other, _ in found.conflicts:
                    if (keys is None or {one.key, other.key} & keys) and self.scope.seen(one):
                        conflicts += 1
                yield from self._by_person(found.tokens)
        if conflicts:
            advice = "such a sign counts at most once, and `corpus.audit()` lists them"
            log.warning("conflicts between files or annotators: %d; %s", conflicts, advice)

    def _by_person(self, tokens: list[Token]) -> Iterator[Transcript]:
        people: dict[object, Transcript] = defaultdict(list)
        for token in tokens:
            person, offset = self.person(token), token.track.video.offset
            key = None if token.placeholder else token.key
            sign = TranscriptSign(token.start - offset, token.end - offset, key, person, token)
            people[person_key(person)].append(sign)
        return (sorted(signs, key=itemgetter(0, 1)) for signs in people.values())

    def chosen(self, transcript: Transcript) -> list[TrackRecord | None]:
        """Give, for each sign, the chosen track that shows it, if any does."""
        views: dict[int, list[TrackRecord]] = {}
        found: list[TrackRecord | None] = []
        for sign in transcript:
            if (shown := views.get(id(sign.track))) is None:
                shown = views[id(sign.track)] = self.scope.views(sign.track)
            if not shown or (self.scope.span is None and shown[0].id == sign.track.id):
                found.append(sign.track if shown else None)
            else:
                span = shifted((sign.start, sign.end), sign.track.video.offset)
                seen = self.scope.seen(Occurrence(sign.track, *span))
                found.append(seen.track if seen else None)
        return found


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


def occurrences(
    signs: Sequence[TranscriptSign], wanted: Sequence[Pattern]
) -> list[tuple[int, ...]]:
    """Find the positions of the signs that fit any pattern, in order and each run only once."""
    single = set[str]().union(*(pattern[0] for pattern in wanted if len(pattern) == 1))
    found: set[tuple[int, ...]] = {(n,) for n, sign in enumerate(signs) if sign.key in single}
    for first, *rest in (pattern for pattern in wanted if len(pattern) > 1):
        paths: list[tuple[int, ...]] = [(n,) for n, sign in enumerate(signs) if sign.key in first]
        for keys in rest:
            steps = ((path, n) for path in paths for n in _following(signs, path[-1]))
            paths = [(*path, n) for path, n in steps if signs[n].key in keys]
        found.update(paths)
    return sorted(found)


def _following(signs: Sequence[TranscriptSign], place: int) -> Iterator[int]:
    """Give the signs that directly follow one, ignoring what the other hand signs meanwhile."""
    this = signs[place]
    for n in range(place + 1, min(place + 1 + _AT_ONCE, len(signs))):
        if signs[n].start - this.end > PAUSE + 1e-6:
            return
        between = signs[place + 1 : n]
        if all(any(same_stretch(b[:2], s[:2]) for s in (this, signs[n])) for b in between):
            yield n
