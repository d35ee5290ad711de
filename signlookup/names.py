"""When two spellings are one gloss or name."""

import re
import unicodedata
from functools import lru_cache


@lru_cache(maxsize=2**14)
def gloss_key(text: str) -> str:
    r"""A gloss or name with its letter case, Unicode form and spacing folded.

    >>> gloss_key(" MAN\u0303ANA ") == gloss_key("mañana")
    True
    """
    folded = unicodedata.normalize("NFKC", text).casefold()
    return " ".join(unicodedata.normalize("NFKC", folded).split())


def tidy(name: str) -> str:
    r"""A name on one line, with the accents that macOS keeps apart joined to their letters.

    >>> tidy(" MAN\u0303ANA\n\x00B") == "MAÑANA B"
    True
    """
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", name.encode(errors="replace").decode())
    return " ".join(unicodedata.normalize("NFC", printable).split())
