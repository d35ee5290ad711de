"""This module lines up each person's tokens in order of time, for counts and concordances."""

import logging
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import replace
from operator import itemgetter
from typing import TYPE_CHECKING, NamedTuple

from signlookup.annotations.sources import warn_of_changed_files
from signlookup.annotations.token_table import TokenTable
from signlookup.annotations.tokens import Token
from signlookup.annotations.verdicts import Verdicts
from signlookup.errors import SignlookupError
from signlookup.names import gloss_key
from signlookup.occurrences import Occurrence, recording_key
from signlookup.scope import Where, select
from signlookup.spans import shifted
from signlookup_index.records import TrackRecord

if TYPE_CHECKING:
    from signlookup_index import Store

log = logging.getLogger(__name__)


class Sign(NamedTuple):
    """This is a token in a transcript, in seconds of the recording. A placeholder has no `key`.

    `track` has the signer that the token's file names, if the index names none.
    """

    start: float
    end: float
    key: str | None
    track: TrackRecord
    token: Token


Transcript = list[Sign]
"""A transcript holds the signs of one person in one recording."""


class Transcripts:
    """These are the transcripts of the part of the corpus that `within` and `where` choose.

    `spellings` maps the key of each gloss that is imported or accepted anywhere to its name.
    """

    def __init__(self, store: "Store", within: str | None, where: Where | None) -> None:
        self.store, self.table = store, TokenTable(store)
        self.spellings: dict[str, str] = {}
        self._recordings: dict[str, set[str]] = defaultdict(set)
        imported = self.table.imported
        used = [
            (c.gloss, imported.sets[c.set_id][1]) for own in imported.glosses.values() for c in own
        ]
        for gloss, track in (*used, *Verdicts(store).accepted_glosses()):
            self.spellings.setdefault(gloss_key(gloss), gloss)
            self._recordings[gloss_key(gloss)].add(recording_key(track.video))
        self._people = self._name_people()
        self.scope = select(store, within, where, [*dict.fromkeys(self._people.values())])
        warn_of_changed_files(store)
        if not (self.spellings or imported.has("glosses")):
            advice = "`signlookup import` your glosses, or accept hits in `signlookup serve`"
            raise SignlookupError(f"there are no tokens yet: {advice}")

    def _name_people(self) -> dict[tuple[int, str | None], TrackRecord]:
        """Map a track's id and the signer that a token on it names to the track with that name."""
        names: dict[int, set[str]] = defaultdict(set)
        sets = self.table.imported.sets
        unnamed = {n: t for n, (own, t) in sets.items() if own.kind == "glosses" and not t.signer}
        for set_id, signer in self.store.annotations.signers() if unnamed else ():
            if signer and set_id in unnamed:
                names[unnamed[set_id].id].add(signer)
        people: dict[tuple[int, str | None], TrackRecord] = {}
        for track in self.store.tracks():
            named = {name: replace(track, signer=name) for name in sorted(names[track.id])}
            people |= {(track.id, name): person for name, person in named.items()}
            sole = len(set(map(gloss_key, named))) == 1
            people[track.id, None] = named[min(named)] if sole else track
        return people

    def __iter__(self) -> Iterator[Transcript]:
        return self.holding(None)

    def holding(self, keys: set[str] | None) -> Iterator[Transcript]:
        """Give at least the transcripts that have one of these glosses or, with None, all."""
        wanted = set[str]().union(*(self._recordings[key] for key in keys or ()))
        conflicts = 0
        for recording in self.scope.recordings:
            if keys is None or recording in wanted:
                found = self.table.in_recording(recording)
                own = (
                    c for c in found.conflicts if keys is None or {c.one.key, c.other.key} & keys
                )
                conflicts += sum(bool(self.scope.seen(conflict.one)) for conflict in own)
                yield from self._by_person(found.tokens)
        if conflicts:
            advice = "such a sign counts at most once, and `signlookup audit` lists them"
            log.warning("conflicts between files or annotators: %d; %s", conflicts, advice)

    def _by_person(self, tokens: list[Token]) -> Iterator[Transcript]:
        people: dict[object, Transcript] = defaultdict(list)
        for token in tokens:
            track_id, offset = token.track.id, token.track.video.offset
            person = self._people.get((track_id, token.signer)) or self._people[track_id, None]
            key = None if token.placeholder else token.key
            sign = Sign(token.start - offset, token.end - offset, key, person, token)
            people[person_key(person)].append(sign)
        return (sorted(own, key=itemgetter(0, 1)) for own in people.values())

    def chosen(self, transcript: Transcript) -> list[TrackRecord | None]:
        """Give, for each sign, the chosen track that shows it, if any does."""
        views: dict[int, list[TrackRecord]] = {}
        found: list[TrackRecord | None] = []
        for sign in transcript:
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
    """Identify a person. Where the signer is not known, each track counts as another person."""
    return gloss_key(track.signer) if track.signer else track.id
