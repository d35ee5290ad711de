"""When two spellings are one gloss."""

import unicodedata


def gloss_key(text: str) -> str:
    r"""A gloss or name with its letter case, Unicode form and spacing folded.

    >>> gloss_key(" MAN\u0303ANA ") == gloss_key("mañana")
    True
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())
