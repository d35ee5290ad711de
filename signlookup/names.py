"""This module cleans names and glosses, and offers the key by which they are compared."""

import re
import unicodedata

from signlookup_index.names import gloss_key

__all__ = ["gloss_key", "tidy"]


def tidy(name: str) -> str:
    r"""A name on one line, with the accents that macOS keeps apart joined to their letters.

    >>> tidy(" MAN\u0303ANA\n\x00B") == "MAÑANA B"
    True
    """
    printable = re.sub(r"[\x00-\x1f\x7f-\x9f]", " ", name.encode(errors="replace").decode())
    return " ".join(unicodedata.normalize("NFC", printable).split())
