"""This module says when two spellings are one gloss or name."""

import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**14)
def normalize_name(text: str) -> str:
    r"""Fold the letter case, Unicode form and spacing of a gloss or name.

    >>> normalize_name(" MAN\u0303ANA ") == normalize_name("mañana")
    True
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())
