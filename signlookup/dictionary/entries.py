"""This module gives the dictionary's entries as queries, and says which entry a sign is."""

import difflib
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.annotations.gloss_names import GlossNames
from signlookup.core.errors import BadFileError, NoSigningError, SignlookupError
from signlookup.core.extractor import Example
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import Span, to_seconds
from signlookup.core.text import normalize_name, tidy, words_of_gloss
from signlookup.core.tracks import Box, Track
from signlookup.dictionary.saved_examples import BY_HAND, drop_unused_clips
from signlookup.dictionary.signbank import senses
from signlookup.features.trim import performances
from signlookup.features.trim.rests import sign_between
from signlookup.formats.video_names import parse_clip
from signlookup.realign.work import place_of
from signlookup.spotting.gloss_classifier import GlossClassifier
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.prototypes import EXAMPLES
from signlookup.spotting.queries import Query, indexed_track, read_clip
from signlookup_index.dates import now
from signlookup_index.examples import ExampleRecord
from signlookup_index.matching import Where, conditions
from signlookup_index.records import Encoding, TrackRecord

if TYPE_CHECKING:
    pass


log = logging.getLogger(__name__)

_VARIANT_MARK = r"[-_ .]?\d{1,2}[a-z]?|[-_ .][a-z]|\([a-z\d]\)|#\d+"
_SHORTLIST = 50
_RESTS_STORED_UNTIL = 1
"""The last tracker version whose releases stored a clip with its raised rests and repeats."""


class UnknownGlossError(SignlookupError):
    def __init__(self, gloss: str, suggestions: Sequence[str], empty: bool = False) -> None:
        if empty:
            advice = "it is empty; name a clip, or fill it with `signlookup dictionary add`"
        elif suggestions:
            advice = f"did you mean {', '.join(suggestions)}?"
        else:
            advice = "`signlookup dictionary list` shows what is"
        super().__init__(f"{gloss!r} is not in the dictionary: {advice}")
        self.suggestions = list(suggestions)


@dataclass(frozen=True)
class DictionaryEntry:
    """One that stands for several `variants` has all their examples."""

    gloss: str
    examples: tuple[ExampleRecord, ...]
    variants: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return normalize_name(self.gloss)

    @property
    def glosses(self) -> tuple[str, ...]:
        return self.variants or (self.gloss,)

    @property
    def words(self) -> tuple[str, ...]:
        """What a translation may have where it is signed."""
        meanings = (sense for example in self.examples for sense in senses(example.fields))
        return tuple(dict.fromkeys([words_of_gloss(self.gloss), *meanings]))

    @property
    def signbank_id(self) -> str | None:
        """None also where two Signbank entries have this gloss."""
        ids = {example.signbank_id for example in self.examples} - {None}
        return ids.pop() if len(ids) == 1 else None


class Dictionary:
    """The entries when it was opened, without examples whose video has left the index."""

    def __init__(self, index: OpenIndex) -> None:
        self._index, self._table = index, index.store.examples
        self._read()

    def _read(self) -> None:
        self._people: dict[int, TrackRecord] = {}
        self._searchable: dict[str, DictionaryEntry] | None = None
        snapshot = self._index.store.snapshot()
        grouped: dict[str, list[ExampleRecord]] = defaultdict(list)
        for example in self._table.all():
            if example.in_corpus:
                if not (at := place_of(snapshot, example)).placed:
                    continue
                self._people[example.id] = at.track
                example = replace(example, path=at.track.video.path)
            grouped[normalize_name(example.gloss)].append(example)
        self.entries = {
            key: DictionaryEntry(grouped[key][0].gloss, (*grouped[key],)) for key in sorted(grouped)
        }

    @property
    def searchable(self) -> dict[str, DictionaryEntry]:
        """The entries, and every imported gloss as one with no examples."""
        if self._searchable is None:
            signs = self._index.priors().signs
            glossed = {k: DictionaryEntry(s.gloss, ()) for k, s in signs.items() if s.imported}
            self._searchable = dict(sorted((glossed | self.entries).items()))
        return self._searchable

    def glosses(self) -> list[str]:
        return [entry.gloss for entry in self.entries.values()]

    def vocabulary(self) -> dict[str, str]:
        """The Signbank id of each gloss that has one."""
        glossed = self._index.priors().imported.signbank_ids()
        return glossed | {e.gloss: e.signbank_id for e in self.entries.values() if e.signbank_id}

    def entry(self, gloss: str) -> DictionaryEntry:
        """In any letter case or Unicode form. With no HOUSE, that stands for HOUSE-A and -B."""
        key = normalize_name(gloss)
        if known := self.entries.get(key):
            return known
        if normalize_name(present := GlossNames(self._index.store).meant(gloss)) != key:
            log.warning("%s stands for %s", gloss, present)
            return self.entry(present)
        priors = self._index.priors()
        sign = None if priors.empty else priors.learn().signs.get(key)
        if sign and sign.imported and sign.count:
            return DictionaryEntry(sign.gloss, ())
        marked = re.compile(f"{re.escape(key)}(?:{_VARIANT_MARK})")
        variants = [
            entry for name, entry in self.searchable.items() if key and marked.fullmatch(name)
        ]
        if not variants and sign and (sign.imported or sign.count):
            return DictionaryEntry(sign.gloss, ())
        if not variants:
            raise UnknownGlossError(gloss, self.suggestions(gloss), empty=not self.searchable)
        log.warning("%s stands for %s", gloss, ", ".join(entry.gloss for entry in variants))
        if len(variants) == 1:
            return variants[0]
        examples = tuple(example for entry in variants for example in entry.examples)
        return DictionaryEntry(gloss, examples, tuple(entry.gloss for entry in variants))

    def suggestions(self, text: str) -> list[str]:
        typed, spelt = _unaccented(normalize_name(text)[:100]), defaultdict(list)
        for key, entry in self.searchable.items():
            spelt[_unaccented(key)].append(entry.gloss)
        close = difflib.get_close_matches(typed, spelt, 5, 0.7)
        longer = [name for name in spelt if typed and name.startswith(typed)]
        return [gloss for name in dict.fromkeys(close + longer) for gloss in spelt[name]][:5]

    def query(self, gloss: str) -> Query:
        return self.query_of(self.entry(gloss))

    def query_of(self, entry: DictionaryEntry) -> Query:
        """Its clips, and examples from the corpus: its own, then tokens until there are three."""
        clips = [example for example in entry.examples if not example.in_corpus]
        taken = [example for example in entry.examples if example.in_corpus]
        examples = [self.encoded(example) for example in (*clips, *taken)]
        places, room = self._places(entry), _room(entry)
        for gloss in entry.glosses:
            examples += self._index.priors().examples(self._index.extractor, gloss, room, places)
        if not examples:
            raise NoSigningError(entry.gloss, "none of its tokens shows a sign that can be read")
        return Query(
            entry.gloss, tuple(examples), glosses=entry.glosses, clips=len(clips), words=entry.words
        )

    def tokens_of(self, entry: DictionaryEntry) -> list[Occurrence]:
        """Those that `query_of` adds to its examples, as far as they can be read."""
        priors, room = self._index.priors(), _room(entry)
        places = self._places(entry)
        return [at for g in entry.glosses for at in priors.tokens(g, places)[:room]]

    def _places(self, entry: DictionaryEntry) -> list[Occurrence]:
        return [Occurrence(self._people[e.id], *_span(e)) for e in entry.examples if e.in_corpus]

    def queries(self) -> Iterator[Query]:
        """All that is searchable, but for what I3D cannot read any more: each costs a warning."""
        for entry in self.searchable.values():
            try:
                yield self.query_of(entry)
            except BadFileError as error:
                log.warning("skipping %s: %s", entry.gloss, error)

    def clips(self, gloss: str) -> list[tuple[Path, float, float, Box]]:
        """Each example's file, the seconds of the sign in it, and the signer's box."""
        signs = [(example.path, self.track(example)) for example in self.entry(gloss).examples]
        return [(p, to_seconds(s.first_frame), to_seconds(s.end_frame), s.box) for p, s in signs]

    def person(self, example: ExampleRecord) -> TrackRecord | None:
        """Whose sign it is, if it was taken from the corpus."""
        return self._people.get(example.id)

    def track(self, example: ExampleRecord) -> Track:
        """Its sign. Rests and repeats that were stored with a clip go now, and stay stored."""
        first = example.first_frame
        if person := self.person(example):
            whole = Track.stored(self._index.store, person)
            return sign_between(whole, first, first + example.frames)
        stored = Track(self._table.landmarks(example.id), first, example.box)
        if example.origin == BY_HAND or example.tracker > _RESTS_STORED_UNTIL:
            return stored
        rows = performances.narrowed(stored.points, named=example.span is not None)
        return sign_between(stored, first + rows[0], first + rows[1])

    def encoded(self, example: ExampleRecord, *, keep: bool = False) -> Example:
        """What I3D makes takes seconds, and is always kept."""
        extractor, encoding = self._index.extractor, self._index.store.encoding
        if not (encoding and encoding.weights_hash == extractor.spec.weights_hash):
            return extractor.example(self.track(example), example.path)
        if arrays := self._table.features(example.id, key := features_key(encoding)):
            return Example(*arrays)
        encoded = extractor.example(self.track(example), example.path)
        if keep or extractor.needs_video:
            self._table.keep_features(example.id, key, [encoded.frames, encoded.scales])
        return encoded

    def encode_clips(self, progress: OnProgress = silent) -> None:
        """Once, and not for each `link` or lookup. I3D is left until a clip is asked for."""
        encoding = self._index.store.encoding
        lacking = self._table.unencoded(features_key(encoding)) if encoding else set()
        clips = [e for e in self._table.all() if e.id in lacking and not e.in_corpus]
        if clips and not self._index.extractor.needs_video:
            for clip in counted("encoding clips", clips, progress):
                self.encoded(clip, keep=True)

    def lookup(
        self, sign: str | Path | tuple[Track, Path], top: int = 10, *, form_only: bool = False
    ) -> list[tuple[str, float]]:
        """The entries most like a clip, a span (talk.mp4@1:02-1:03) or a track and its file."""
        if not self.searchable:
            raise SignlookupError("the dictionary is empty: `signlookup dictionary add` fills it")
        if not isinstance(sign, tuple):
            clip = parse_clip(sign)
            if clip is None:
                raise BadFileError(sign, "is neither a clip nor a span such as talk.mp4@1:02-1:03")
            sign = read_clip(self._index.store, clip)
        (shown, path), classifier = sign, self.classifier(form_only=form_only)
        track = indexed_track(self._index.store, shown, path)
        row = (shown.first_frame + shown.end_frame) // 2 - (track.first_frame if track else 0)
        features = self._index.extractor.encode(shown, path)
        if features.any(1).mean() < 0.5:
            # In running footage, a sign that is held for so long would be a rest.
            features = self._index.extractor.example(shown, path).frames[0]
        return (
            classifier.name(features, max(_SHORTLIST, 3 * top), track, row)[:top]
            if classifier
            else []
        )

    def classifier(self, *, form_only: bool = False) -> GlossClassifier | None:
        """Tells which gloss a sign is. None if there is no gloss to tell."""
        ranker, priors = self._index.ranker(), self._index.priors()
        queries = [q if form_only else priors.with_priors(q) for q in self.queries()]
        contexts = [query.context or priors.bare_context(query) for query in queries]
        return GlossClassifier(ranker, queries, contexts) if queries else None

    def remove(self, glosses: Sequence[str]) -> int:
        """Deletes these entries, and gives the number of examples. Verdicts stay."""
        keys = {normalize_name(gloss): gloss for gloss in glosses}
        stored = self._table.all()
        if unknown := sorted(keys.keys() - {normalize_name(example.gloss) for example in stored}):
            gloss = keys[unknown[0]]
            raise UnknownGlossError(gloss, self.suggestions(gloss), empty=not stored)
        ids = [example.id for example in stored if normalize_name(example.gloss) in keys]
        self._table.remove(ids)
        drop_unused_clips(self._index.store)
        self._read()
        return len(ids)

    def rename(self, old: str, new: str, *, merge: bool = False) -> int:
        """Give a gloss another name, in its entry, its tokens and its verdicts. Count the verdicts.

        A name that is in use already is refused, unless the two glosses are to `merge`.
        """
        store, new = self._index.store, tidy(new)
        if not normalize_name(new):
            raise SignlookupError("the new gloss is empty")
        own, present = store.glosses.uses(old), GlossNames(store).meant(old)
        if own.name is None and present != old:
            raise SignlookupError(f"{old} has been renamed {present}")
        if own.name is None:
            raise UnknownGlossError(old, self.suggestions(old), empty=not self.searchable)
        taken = normalize_name(old) != normalize_name(new) and store.glosses.uses(new).name
        if taken and not merge:
            raise SignlookupError(
                f"{new} is in use already; to make the two one, give `merge=True`"
            )
        store.glosses.rename(old, taken or new, now(), merged=bool(taken))
        self._read()
        return own.verdicts


def features_key(encoding: Encoding) -> str:
    """Kept features hold for one extractor and one way of finding the sign."""
    return f"{encoding.key[:24]}-{performances.VERSION}"


def _room(entry: DictionaryEntry) -> int:
    """How many tokens each of its glosses may add to its examples."""
    return max(EXAMPLES - len(entry.examples) // len(entry.glosses), 0)


def _span(example: ExampleRecord) -> Span:
    return to_seconds(example.first_frame), to_seconds(example.first_frame + example.frames)


def _unaccented(text: str) -> str:
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))


_HEADINGS = {
    "handshape": ("strong hand", "initial dominant handshape", "dominant handshape"),
    "location": ("initial primary location", "primary location"),
}
"""What Signbanks call the fields that people ask for."""


def entries_having(
    entries: Sequence[DictionaryEntry], where: Where | None
) -> list[DictionaryEntry]:
    """Those with an example that meets each FIELD=VALUE. Of a field's values, any will do."""
    headings = {_key(name): name for e in entries for own in e.examples for name in own.fields}
    listed = [where] if isinstance(where, str) else where or ()
    asked = conditions(where) if isinstance(where, Mapping) else listed
    allowed: dict[str, set[str]] = defaultdict(set)
    for condition in map(str, asked):
        name, equals, value = condition.partition("=")
        if not (name.strip() and equals):
            raise SignlookupError(f"`where=` {condition}: write FIELD=VALUE, such as location=chin")
        if not (found := _meant(_key(name), headings)):
            known = ", ".join(sorted(headings.values())) or "none; add it from a table or export"
            raise SignlookupError(f"the dictionary has no field {name.strip()!r}; it has {known}")
        allowed[found].update(map(normalize_name, (value, *filter(str.strip, value.split(",")))))

    def fits(fields: dict[str, str]) -> bool:
        own = {_key(name): normalize_name(value) for name, value in fields.items()}
        return all(own.get(name, "") in values for name, values in allowed.items())

    return [entry for entry in entries if any(fits(example.fields) for example in entry.examples)]


def _meant(name: str, headings: Collection[str]) -> str | None:
    return next((own for own in (name, *_HEADINGS.get(name, ())) if own in headings), None)


def _key(heading: str) -> str:
    return normalize_name(re.sub("[_-]", " ", heading))
