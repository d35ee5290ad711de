"""signlookup is a search engine for sign-language video. Start with `Corpus`."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from signlookup.core.errors import SignlookupError
from signlookup.core.garbage import collection_paused

if TYPE_CHECKING:
    from signlookup.api.corpus import Corpus
    from signlookup.api.hits import Hits, Links
    from signlookup.core.hits import Hit, to_dataframe
    from signlookup.evaluation.comparison import Comparison
    from signlookup.evaluation.report import Evaluation
    from signlookup.spotting.rank import Ranker

__all__ = [
    "Comparison", "Corpus", "Evaluation", "Hit", "Hits", "Links", "Ranker", "SignlookupError",
    "to_dataframe",
]  # fmt: skip

_MODULES = {
    "Comparison": "evaluation.comparison",
    "Corpus": "api.corpus",
    "Evaluation": "evaluation.report",
    "Hit": "core.hits",
    "Hits": "api.hits",
    "Links": "api.hits",
    "Ranker": "spotting.rank",
    "to_dataframe": "core.hits",
}


def __getattr__(name: str) -> Any:
    """Import a public name on first use, so that the command's help need not wait for NumPy."""
    if name in _MODULES:
        with collection_paused():
            return getattr(import_module(f"signlookup.{_MODULES[name]}"), name)
    raise AttributeError(f"module 'signlookup' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
