"""This module turns what a user has typed into a query. It is the one place that does so."""

import logging
from collections.abc import Container
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Example
from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import (
    Dictionary,
    DictionaryEntry,
    SharedSenseError,
    UnknownGlossError,
)
from signlookup.features.files import FileExtractor
from signlookup.features.normalised import normalised
from signlookup.features.trim.readings import examples_of, warn_if_motionless
from signlookup.formats.files import Name
from signlookup.formats.video_names import parse_clip
from signlookup.spotting.open_index import OpenIndex
from signlookup.spotting.prefetch import cancel_prefetch, prefetched_tracks
from signlookup.spotting.queries import Query, read_clip, sign_in_tracks
from signlookup.spotting.sequences import SequenceQuery

log = logging.getLogger(__name__)

_MOST_WORDS = 8


class QueryParser:
    """This makes queries for one index, and reads its dictionary at most once."""

    def __init__(self, index: OpenIndex) -> None:
        self._index = index

    @cached_property
    def _dictionary(self) -> Dictionary:
        return Dictionary(self._index)

    def parse_all(self, asked: Name | Query | DictionaryEntry) -> list[Query]:
        """Do `parse`, but make a query of each entry where several have the sense asked for."""
        if isinstance(asked, DictionaryEntry):
            return [self._dictionary.query_of(asked)]
        try:
            return [self.parse(asked)]
        except SharedSenseError as error:
            if error.sense != asked:  # It is one sign of a sequence.
                raise
            log.warning("%s stands for %s", asked, ", ".join(error.suggestions))
            return list(map(self._dictionary.query_of, error.entries))

    def parse(self, asked: Name | Query) -> Query:
        """Make a query of a clip, a span ("talk.mp4@1:02-1:03"), a gloss or several in a row."""
        if isinstance(asked, Query):
            return self._current(asked)
        asked = asked if isinstance(asked, str) else Path(asked)
        if (clip := parse_clip(asked)) is None:
            return self._of_glosses(str(asked))
        if from_files := FileExtractor.of(self._index.store.encoding):
            cancel_prefetch()
        if not from_files and (tracks := prefetched_tracks(str(asked))) is not None:
            sign = sign_in_tracks(clip.path, tracks), clip.path
        else:
            sign = read_clip(self._index.store, clip)
        warn_if_motionless(asked, sign[0])
        return Query(str(asked), examples_of(self._index.extractor, *sign))

    def _current(self, query: Query) -> Query:
        """Normalise a kept query again, since new footage may have changed the whitening."""
        if isinstance(query, SequenceQuery):
            return replace(query, signs=tuple(map(self._current, query.signs)))

        def again(examples: tuple[Example, ...]) -> tuple[Example, ...]:
            return tuple(normalised(self._index.extractor, e) for e in examples)

        return replace(query, examples=again(query.examples), negatives=again(query.negatives))

    def _of_glosses(self, text: str) -> Query:
        """Read text as one gloss if the dictionary can, and otherwise as a sequence."""
        dictionary = self._dictionary
        glosses = split_glosses(text, dictionary.searchable) if len(text.split()) > 1 else [text]
        named = [dictionary.is_gloss(gloss) for gloss in glosses] if glosses[1:] else []
        # Several glosses in a row outrank a sense with the same words.
        if not (named and all(named)) or dictionary.is_gloss(text):
            try:
                return dictionary.query(text)
            except SharedSenseError:
                raise
            except UnknownGlossError:
                if text.endswith(("/", "\\")):
                    raise BadFileError(text, "is a folder; name the clips in it") from None
                if not any(named):
                    raise
        signs = tuple(map(dictionary.query, glosses))
        return SequenceQuery(" ".join(sign.name for sign in signs), (), signs=signs)


def split_glosses(text: str, keys: Container[str]) -> list[str]:
    """Split text at its spaces, except within a gloss whose key is known.

    >>> split_glosses("TÚ  POR QUÉ COMER", {"por qué", "por"})
    ['TÚ', 'POR QUÉ', 'COMER']
    """
    if normalize_name(text) in keys:
        return [text]
    words, glosses = text.split(), []
    while words:
        lengths = range(min(len(words), _MOST_WORDS), 1, -1)
        length = next((n for n in lengths if normalize_name(" ".join(words[:n])) in keys), 1)
        glosses.append(" ".join(words[:length]))
        words = words[length:]
    return glosses
