"""Reading a query as one gloss or as several in a row."""

from collections.abc import Container

from signlookup.core.text import normalize_name
from signlookup.dictionary.entries import Dictionary, UnknownGlossError
from signlookup.spotting.queries import Query
from signlookup.spotting.sequences import SequenceQuery

_MOST_WORDS = 8


def split_glosses(text: str, keys: Container[str]) -> list[str]:
    """At its spaces, except within a gloss whose key is known.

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


def gloss_query(dictionary: Dictionary, text: str) -> Query:
    """One gloss, if the dictionary can read it so, and otherwise a sequence."""
    try:
        return dictionary.query(text)
    except UnknownGlossError:
        glosses = split_glosses(text, dictionary.searchable)
        if len(glosses) < 2 or not any(normalize_name(g) in dictionary.searchable for g in glosses):
            raise
    signs = tuple(map(dictionary.query, glosses))
    return SequenceQuery(" ".join(sign.name for sign in signs), (), signs=signs)
