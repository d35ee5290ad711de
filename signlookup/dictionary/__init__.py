"""A dictionary of signs, kept in the index."""

from signlookup.dictionary.entries import Dictionary, Entry, UnknownGlossError

__all__ = ["Dictionary", "Entry", "UnknownGlossError"]
