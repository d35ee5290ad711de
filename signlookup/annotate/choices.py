"""This module lists the glosses that an annotator is offered for a sign, as they type."""

import re
from collections.abc import Sequence
from typing import NamedTuple

from signlookup.annotations.imported import ImportedAnnotations
from signlookup.annotations.token_table import TokenTable
from signlookup.core.occurrences import Occurrence
from signlookup.core.text import normalize_name, tidy
from signlookup.dictionary.entries import unaccented
from signlookup.dictionary.gloss_classifier import GlossClassifier

OFFERED = 5
_WORD_SCORE = 0.01
"""A word of the nearby text is offered before the glosses that score less than this."""
_WORD = re.compile(r"[^\s.,;:!?¡¿\"“”«»()\[\]…、。!?،؟]+")
_MOSTLY = 0.9


class Choice(NamedTuple):
    """A choice is a known gloss with its `score`, or else a word of the text, which has none."""

    gloss: str
    score: float | None


def choices(
    classifier: GlossClassifier, imported: ImportedAnnotations, at: Occurrence, typed: str = ""
) -> list[Choice]:
    """List the five likeliest glosses for a sign or, once something is `typed`, its completions.

    The glosses between which annotators disagree come first, so that one key settles it.
    Case and accents do not matter. What starts with the typed text comes before what only has it.
    """
    if not (part := unaccented(normalize_name(typed))):
        scores = dict(classifier.rank_at(at, OFFERED))
        disputed = TokenTable(imported.store, imported).around(at).disputed
        offered = dict.fromkeys([*(t.gloss for t in disputed if t.same_as(at)), *scores])
        return [Choice(gloss, scores.get(gloss, 0.0)) for gloss in offered][:OFFERED]
    ranked = [Choice(*pair) for pair in classifier.rank_at(at)]
    with classifier.known() as known:
        glosses = [known.entries[row].gloss for row in known.usable.nonzero()[0]]
    keys = set(map(normalize_name, glosses))
    words = (word for word in _nearby_words(imported, at) if normalize_name(word) not in keys)
    fitting = [
        (not plain.startswith(part), -(_WORD_SCORE if score is None else score), n, gloss, score)
        for n, (gloss, score) in enumerate([*ranked, *((word, None) for word in words)])
        if part in (plain := unaccented(normalize_name(gloss)))
    ]
    return [
        Choice(spelling(gloss, glosses) if score is None else gloss, score)
        for *_, gloss, score in sorted(fitting)[:OFFERED]
    ]


def spelling(typed: str, glosses: Sequence[str]) -> str:
    """Spell typed text as its gloss is spelt. A new gloss is in capitals if the others mostly are.

    >>> [spelling(typed, ["HOUSE", "PT:PRO1"]) for typed in ("house", "sun", "Ana")]
    ['HOUSE', 'SUN', 'Ana']
    """
    text, key = tidy(typed), normalize_name(tidy(typed))
    if known := next((gloss for gloss in glosses if normalize_name(gloss) == key), None):
        return known
    cased = [gloss.isupper() for gloss in glosses if gloss.lower() != gloss.upper()]
    capitals = bool(cased) and sum(cased) >= _MOSTLY * len(cased)
    return text.upper() if capitals and text.islower() else text


def _nearby_words(imported: ImportedAnnotations, at: Occurrence) -> list[str]:
    """List the words of the text at a sign in lower case, those nearest to it in time first."""
    timed = [
        (abs(piece.start + (piece.end - piece.start) * word.start() / len(piece.value) - at.start),
         word[0].strip("-'’*").lower())  # noqa: RUF001
        for piece in imported.text_at(at)
        for word in _WORD.finditer(piece.value)
    ]  # fmt: skip
    return list(dict.fromkeys(word for _, word in sorted(timed) if word))
