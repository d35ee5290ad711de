"""This module cleans and compares names, and finds words in text of any language.

Forms of one word count as the same if they share all but its last three letters. On Spanish that
finds signs as well as a stemmer that knows the language. A loose match only makes a word seem
commoner, and so weigh less.
"""

import re
import unicodedata
from collections.abc import Iterator

from signlookup_index.names import normalize_name as normalize_name

_UNSPACED = re.compile("([\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u3040-\u30ff\u3400-\u9fff]+)")
_HANGUL = re.compile("[\uac00-\ud7a3]{2}")
_STEM, _ENDING, _LONGEST, _UNSPACED_LONGEST = 4, 3, 40, 8
_ID_GLOSS_SUFFIX = re.compile(
    r"\(.*?\)|#\d+$|(?<=[^\W\d]{2})[-_. ]?\d{1,2}[a-z]?$|(?<=\w\w)[-_.][a-z]$", re.I
)


def tidy(name: str) -> str:
    r"""Put a name on one line, and join the accents that macOS keeps apart to their letters.

    >>> tidy(" MAN\u0303ANA\n\x00B") == "MAÑANA B"
    True
    """
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", name.encode(errors="replace").decode())
    return " ".join(unicodedata.normalize("NFC", printable).split())


def _words(text: str) -> list[str]:
    """Split text into words without case or accents. Other scripts' combining marks are kept."""
    bare = re.sub("[\u0300-\u036f]", "", unicodedata.normalize("NFKD", text.casefold()))
    # Fingerspelling, A-L-E-X, is one word.
    joined = re.sub(r"(?<=\b\w)-(?=\w\b)", "", unicodedata.normalize("NFC", bare))
    letters = "".join(c if unicodedata.category(c)[0] in "LMN" else " " for c in joined)
    return _UNSPACED.sub(r" \1 ", letters).split()


def terms(text: str) -> Iterator[tuple[str, float]]:
    """Yield the terms to index, each with its position in the text from 0 to 1.

    In a script with no spaces, a word may begin at any character.

    >>> [term for term, _ in terms("¡Más PROTEÍNAS! 家族")]
    ['mas', 'proteinas', '家族', '族']
    """
    words = _words(text)
    first, total = 0, sum(len(word) + 1 for word in words)
    for word in words:
        if _UNSPACED.match(word):
            for at in range(len(word)):
                yield word[at : at + _UNSPACED_LONGEST], (first + at + 1) / total
        else:
            yield word[:_LONGEST], (first + (len(word) + 1) / 2) / total
        first += len(word) + 1


def stems(phrase: str) -> list[tuple[str, bool]]:
    """Give the stem to look up for each word, and whether it is a prefix or a whole term.

    >>> stems("proteína de")
    [('prote', True), ('de', False)]
    """
    found = []
    for word in _words(phrase):
        if _UNSPACED.match(word):
            found.append((word[:_UNSPACED_LONGEST], True))
        elif len(word) < _STEM:
            found.append((word, bool(_HANGUL.match(word))))
        else:
            found.append((word[: max(_STEM, len(word) - _ENDING)][:_LONGEST], True))
    return found


def words_of_gloss(gloss: str) -> str:
    """Strip a gloss of the numbers, letters and brackets that tell ID glosses apart.

    >>> [words_of_gloss(gloss) for gloss in ("HOUSE-B", "HOUSE2", "GO(1h)", "A-L-E-X", "10")]
    ['HOUSE', 'HOUSE', 'GO', 'A-L-E-X', '10']
    """
    return _ID_GLOSS_SUFFIX.sub("", gloss) or gloss
