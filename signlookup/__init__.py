"""A search engine for sign-language video."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signlookup.core.errors import SignlookupError

if TYPE_CHECKING:
    from signlookup.core.hits import Hit, to_dataframe
    from signlookup.corpus import Corpus

__all__ = ["Corpus", "Hit", "SignlookupError", "to_dataframe"]

_HOMES = {"Corpus": "corpus", "Hit": "core.hits", "to_dataframe": "core.hits"}


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `signlookup --help` does not wait for the libraries.
    if name in _HOMES:
        return getattr(import_module(f"signlookup.{_HOMES[name]}"), name)
    raise AttributeError(f"module 'signlookup' has no attribute {name!r}")
