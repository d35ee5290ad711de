"""This module reads and edits the dictionary's entries, and makes queries of them."""

import difflib
import logging
import re
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, lru_cache
from pathlib import Path

from signlookup.annotations.gloss_names import GlossNames
from signlookup.core.errors import BadFileError, NoSigningError, SignlookupError
from signlookup.core.extractor import Example, Extractor
from signlookup.core.occurrences import Occurrence
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import Span, to_seconds
from signlookup.core.text import normalize_name, tidy, words_of_gloss
from signlookup.core.tracks import Box, Track
from signlookup.dictionary.saved_examples import BY_HAND, drop_unused_clips
from signlookup.dictionary.signbank import sense_cells, senses
from signlookup.features.normalised import normalised, raw_extractor
from signlookup.features.trim import performances
from signlookup.features.trim.readings import TrimmedSign, examples_of
from signlookup.features.trim.rests import sign_between
from signlookup.realign.work import place_of
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.priors.corpus_priors import Priors
from signlookup.spotting.priors.prototypes import MAX_EXAMPLES
from signlookup.spotting.queries import (
    Query,
    sign_span,
    token_examples,
)
from signlookup.spotting.windows import Features
from signlookup_index.dates import now
from signlookup_index.examples import ExampleRecord
from signlookup_index.records import Encoding, TrackRecord

log = logging.getLogger(__name__)

_VARIANT_SUFFIX = r"[-_ .]?\d{1,2}[a-z]?|[-_ .][a-z]|\([a-z\d]\)|#\d+"
_RESTS_STORED_UNTIL = 1
"""Up to this tracker version, a clip was stored with its raised rests and repeats."""


class UnknownGlossError(SignlookupError):
    """This error says that a gloss is not in the dictionary, and suggests similar ones."""

    def __init__(self, gloss: str, suggestions: Sequence[str], empty: bool = False) -> None:
        if empty:
            advice = "it is empty; name a clip, or fill it with `corpus.dictionary.add()`"
        elif suggestions:
            advice = f"did you mean {', '.join(suggestions)}?"
        else:
            advice = "`corpus.dictionary.list()` shows what is"
        super().__init__(f"{gloss!r} is not in the dictionary: {advice}")
        self.suggestions = list(suggestions)


class SharedSenseError(UnknownGlossError):
    """This error says that a word is no gloss, but a sense of several `entries`."""

    def __init__(self, sense: str, entries: Sequence["DictionaryEntry"]) -> None:
        super().__init__(sense, [entry.gloss for entry in entries])
        self.args = (f"{sense!r} is a sense of {', '.join(self.suggestions)}: choose one",)
        self.sense, self.entries = sense, list(entries)


@dataclass(frozen=True)
class DictionaryEntry:
    """An entry is a gloss with its examples. One for several `variants` has all of theirs."""

    gloss: str
    examples: tuple[ExampleRecord, ...]
    variants: tuple[str, ...] = ()

    @property
    def key(self) -> str:
        return normalize_name(self.gloss)

    @property
    def glosses(self) -> tuple[str, ...]:
        """Give the glosses that the entry stands for: its variants, or else its own."""
        return self.variants or (self.gloss,)

    @property
    def fields(self) -> list[dict[str, str]]:
        """List the fields that each clip has from its table or Signbank export."""
        return [example.fields for example in self.examples if example.origin != BY_HAND]

    @property
    def senses(self) -> tuple[str, ...]:
        """List the senses and keywords in the entry's fields, in all languages."""
        return tuple(dict.fromkeys(sense for fields in self.fields for sense in senses(fields)))

    @property
    def written_senses(self) -> dict[str, list[str]]:
        """Group the senses, as they are written, by the language in their field's heading."""
        grouped: dict[str, dict[str, None]] = defaultdict(dict)
        for fields in self.fields:
            for name, text in sense_cells(fields).items():
                grouped["".join(re.findall(r"\((.*)\)", name))][text] = None
        return {language: list(texts) for language, texts in grouped.items()}

    @property
    def words(self) -> tuple[str, ...]:
        """List the words that a translation may have where the entry is signed."""
        return tuple(dict.fromkeys([words_of_gloss(self.gloss), *self.senses]))

    def mentions(self, text: str) -> bool:
        """Tell whether the gloss or a sense has some words in it, in any case and accents."""
        sought = re.compile(rf"(?<!\w){re.escape(unaccented(normalize_name(text)))}(?!\w)")
        names = self.gloss, *self.words
        return any(sought.search(unaccented(normalize_name(name))) for name in names)

    @property
    def signbank_id(self) -> str | None:
        """Give the Signbank id, or None if there is none or two ids share this gloss."""
        ids = {example.signbank_id for example in self.examples} - {None}
        return ids.pop() if len(ids) == 1 else None


class Dictionary:
    """A dictionary holds an index's `entries`, by key, as they were when it was opened.

    Examples whose video has left the index are left out.
    """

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
        """Give the entries by key, and each other gloss as one with no examples.

        Those are the imported glosses and the ones that were given in the glossing view.
        """
        if self._searchable is None:
            signs, given = self._index.priors().signs, self._index.store.verdicts.given_glosses()
            named = ((key, sign) for key, sign in signs.items() if sign.imported or key in given)
            glossed = {key: DictionaryEntry(sign.gloss, ()) for key, sign in named}
            self._searchable = dict(sorted((glossed | self.entries).items()))
        return self._searchable

    def glosses(self) -> list[str]:
        """List the gloss of each entry."""
        return [entry.gloss for entry in self.entries.values()]

    def vocabulary(self) -> dict[str, str]:
        """Map each gloss that has a Signbank id to that id."""
        glossed = self._index.priors().imported.signbank_ids()
        return glossed | {e.gloss: e.signbank_id for e in self.entries.values() if e.signbank_id}

    def entry(self, gloss: str) -> DictionaryEntry:
        """Find the entry for a gloss, in any letter case or Unicode form, or by a former name.

        If there is no HOUSE, that stands for its variants, such as HOUSE-A and HOUSE-B. A word
        that names no gloss at all stands for the entry that has it as a sense.
        """
        key = normalize_name(gloss)
        if known := self.entries.get(key):
            return known
        if normalize_name(present := GlossNames(self._index.store).current_name(gloss)) != key:
            log.warning("%s stands for %s", gloss, present)
            return self.entry(present)
        priors = self._index.priors()
        sign = None if priors.empty else priors.learn().signs.get(key)
        if sign and sign.count and (sign.imported or key in self.searchable):
            return DictionaryEntry(sign.gloss, ())
        suffixed = re.compile(f"{re.escape(key)}(?:{_VARIANT_SUFFIX})")
        variants = [e for name, e in self.searchable.items() if key and suffixed.fullmatch(name)]
        if not variants and sign and (sign.imported or sign.count):
            return DictionaryEntry(sign.gloss, ())
        variants = variants or self._with_sense(gloss)
        if not variants:
            raise UnknownGlossError(gloss, self.suggestions(gloss), empty=not self.searchable)
        log.warning("%s stands for %s", gloss, ", ".join(entry.gloss for entry in variants))
        if len(variants) == 1:
            return variants[0]
        examples = tuple(example for entry in variants for example in entry.examples)
        return DictionaryEntry(gloss, examples, tuple(entry.gloss for entry in variants))

    def is_gloss(self, text: str) -> bool:
        """Tell whether some text is meant as a gloss, even if it lacks its accents or its variant.

        A former name counts, and so does a gloss that has only verdicts.
        """
        store, key = self._index.store, normalize_name(text)
        if key in self.searchable or store.glosses.uses(text).name:
            return True
        spelt = re.compile(f"{re.escape(unaccented(key))}(?:{_VARIANT_SUFFIX})?")
        renamed = normalize_name(GlossNames(store).current_name(text)) != key
        return renamed or any(spelt.fullmatch(unaccented(name)) for name in self.searchable)

    def _with_sense(self, text: str) -> list[DictionaryEntry]:
        """List the entry that has a sense, if one has. Several are different signs, and an error.

        What is meant as a gloss is no sense, and nor are several glosses in a row.
        """
        key = normalize_name(text)
        if self.is_gloss(text) or all(map(self.is_gloss, text.split())):
            return []
        senses_of = [(e, list(map(normalize_name, e.senses))) for e in self.entries.values()]
        found = [entry for entry, own in senses_of if key in own]
        found = found or [e for e, own in senses_of if unaccented(key) in map(unaccented, own)]
        if found[1:]:
            raise SharedSenseError(text, found)
        return found

    def suggestions(self, text: str) -> list[str]:
        """List up to five glosses that are spelt like some text, or have it in a sense."""
        typed, spelt = unaccented(normalize_name(text)[:100]), defaultdict(list)
        for key, entry in self.searchable.items():
            spelt[unaccented(key)].append(entry.gloss)
        close = difflib.get_close_matches(typed, spelt, 5, 0.7)
        longer = [name for name in spelt if typed and name.startswith(typed)]
        alike = [gloss for name in close + longer for gloss in spelt[name]]
        meant = [e.gloss for e in self.entries.values() if typed and e.senses and e.mentions(typed)]
        return list(dict.fromkeys(spelt.get(typed, []) + meant + alike))[:5]

    def query(self, gloss: str) -> Query:
        """Make the query for a gloss."""
        return self.query_of(self.entry(gloss))

    def query_of(self, entry: DictionaryEntry, priors: Priors | None = None) -> Query:
        """Make an entry's query from its examples, adding tokens until there are three.

        A caller that makes many can pass the index's `priors`, to have them read only once.
        """
        clips = [x for clip in entry.examples if not clip.in_corpus for x in self.encoded(clip)]
        examples = clips + [x for own in entry.examples if own.in_corpus for x in self.encoded(own)]
        store, (extractor, features) = self._index.store, self._token_source
        priors, places = priors or self._index.priors(), self._places(entry)
        for gloss in entry.glosses:
            tokens = priors.tokens(gloss, places)
            examples += token_examples(store, extractor, features, tokens, _token_quota(entry))
        if not examples:
            raise NoSigningError(entry.gloss, "none of its tokens shows a sign that can be read")
        return Query(
            entry.gloss, tuple(examples), glosses=entry.glosses, clips=len(clips), words=entry.words
        )

    @cached_property
    def _token_source(self) -> tuple[Extractor, Features | None]:
        """Give the extractor for tokens, and the stored features if it has made them."""
        store, extractor = self._index.store, self._index.extractor
        return extractor, store.features if _made_by(store.encoding, extractor) else None

    def tokens_of(self, entry: DictionaryEntry) -> list[Occurrence]:
        """List the tokens that `query_of` adds to an entry's examples, if they can be read."""
        priors, places, quota = self._index.priors(), self._places(entry), _token_quota(entry)
        return [at for g in entry.glosses for at in priors.tokens(g, places)[:quota]]

    def _places(self, entry: DictionaryEntry) -> list[Occurrence]:
        return [Occurrence(self._people[e.id], *_span(e)) for e in entry.examples if e.in_corpus]

    def queries(self) -> Iterator[Query]:
        """Make a query of each searchable gloss. Warn of and skip any that cannot be read."""
        for entry in self.searchable.values():
            try:
                yield self.query_of(entry)
            except BadFileError as error:
                log.warning("skipping %s: %s", entry.gloss, error)

    def clips(self, gloss: str) -> list[tuple[Path, float, float, Box]]:
        """List each example's file, the sign's start and end in it, and the signer's box."""
        signs = [(example.path, self.track(example)) for example in self.entry(gloss).examples]
        return [(path, *sign_span(sign), sign.box) for path, sign in signs]

    def person(self, example: ExampleRecord) -> TrackRecord | None:
        """Give the track from which an example was taken, if it is from the corpus."""
        return self._people.get(example.id)

    def track(self, example: ExampleRecord) -> Track:
        """Give the landmarks of an example's sign.

        Rests and repeats that were stored with an old clip are trimmed here, and remain in the
        store.
        """
        first = example.first_frame
        if person := self.person(example):
            whole = Track.stored(self._index.store, person)
            return sign_between(whole, first, first + example.frames)
        points, *more = self._table.landmarks(example.id)
        stored = Track(points, first, example.box)
        if example.origin == BY_HAND or not 0 <= example.tracker <= _RESTS_STORED_UNTIL:
            return TrimmedSign.from_arrays(stored, more)
        rows = performances.retrim(stored.points, named=example.span is not None)
        return sign_between(stored, first + rows[0], first + rows[1])

    def encoded(self, example: ExampleRecord, *, keep: bool = False) -> tuple[Example, ...]:
        """Encode each reading of an example, or read their cached features.

        They are cached if asked to `keep` them, and always for I3D, which takes seconds.
        """
        extractor = self._index.extractor
        raw = self._raw_examples(raw_extractor(extractor), example, keep)
        return tuple(normalised(extractor, one) for one in raw)

    def _raw_examples(
        self, extractor: Extractor, example: ExampleRecord, keep: bool
    ) -> tuple[Example, ...]:
        encoding = self._index.store.encoding
        if not (encoding and _made_by(encoding, extractor)):
            return examples_of(extractor, self.track(example), example.path)
        if arrays := self._table.features(example.id, key := features_key(encoding)):
            return tuple(map(Example, arrays[::2], arrays[1::2]))
        encoded = examples_of(extractor, self.track(example), example.path)
        if keep or extractor.needs_video:
            arrays = [array for one in encoded for array in (one.frames, one.scales)]
            self._table.cache_features(example.id, key, arrays)
        return encoded

    def encode_clips(self, progress: OnProgress = silent) -> None:
        """Cache each clip's features for `link` and lookups. I3D waits until one is needed."""
        encoding = self._index.store.encoding
        lacking = self._table.unencoded(features_key(encoding)) if encoding else set()
        clips = [e for e in self._table.all() if e.id in lacking and not e.in_corpus]
        if clips and not self._index.extractor.spec.name.startswith("i3d:"):
            for clip in counted("encoding clips", clips, progress):
                self.encoded(clip, keep=True)

    def remove(self, glosses: Sequence[str]) -> int:
        """Delete these entries, and count their examples. Their verdicts are kept."""
        keys = {normalize_name(gloss): gloss for gloss in glosses}
        stored = self._table.all()
        if unknown := sorted(keys.keys() - {normalize_name(example.gloss) for example in stored}):
            gloss = keys[unknown[0]]
            if unknown[0] in self.searchable:
                raise SignlookupError(f"{gloss} has tokens, but no entry to remove")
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
        uses, present = store.glosses.uses(old), GlossNames(store).current_name(old)
        if uses.name is None and present != old:
            raise SignlookupError(f"{old} has been renamed {present}")
        if not uses.name:
            raise UnknownGlossError(old, self.suggestions(old), empty=not self.searchable)
        taken = normalize_name(old) != normalize_name(new) and store.glosses.uses(new).name
        if taken and not merge:
            reason = f"{new} is in use already; to make the two one, give `merge=True`"
            raise SignlookupError(reason)
        store.glosses.rename(old, taken or new, now(), merged=bool(taken))
        self._read()
        return uses.verdicts


def features_key(encoding: Encoding) -> str:
    """Make the cache key of clip features, which hold for one extractor and one trimming."""
    return f"{encoding.raw.key[:24]}-{performances.VERSION}"


def _made_by(encoding: Encoding | None, extractor: Extractor) -> bool:
    """Tell whether an index's features are an extractor's. With new weights, they are not yet."""
    return encoding is not None and encoding.weights_hash == extractor.spec.weights_hash


def _token_quota(entry: DictionaryEntry) -> int:
    """Count the tokens that each of an entry's glosses may add to its examples."""
    return max(MAX_EXAMPLES - len(entry.examples) // len(entry.glosses), 0)


def _span(example: ExampleRecord) -> Span:
    return to_seconds(example.first_frame), to_seconds(example.first_frame + example.frames)


@lru_cache(maxsize=2**14)
def unaccented(text: str) -> str:
    """Strip a text of its accents."""
    return "".join(c for c in unicodedata.normalize("NFD", text) if not unicodedata.combining(c))
