"""A dictionary of signs, kept in the index."""

from signlookup.dictionary.entries import Dictionary, DictionaryEntry, UnknownGlossError

__all__ = ["Dictionary", "DictionaryEntry", "UnknownGlossError"]
