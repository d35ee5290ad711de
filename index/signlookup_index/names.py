"""This module says when two spellings are one gloss or name."""

import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**14)
def gloss_key(text: str) -> str:
    r"""Fold the letter case, Unicode form and spacing of a gloss or name.

    >>> gloss_key(" MAN\u0303ANA ") == gloss_key("mañana")
    True
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())
