"""This package is the store: an SQL catalog, landmark and feature files, and a FAISS index.

The catalog and the files are the truth, and the FAISS index can be rebuilt from them. `Store` reads
an index, and `writer.writing` changes its videos.
"""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from signlookup_index.records import Candidate, TrackRecord, VideoRecord
    from signlookup_index.store import Store

__all__ = ["Candidate", "Store", "TrackRecord", "VideoRecord"]


def __getattr__(name: str) -> Any:
    # Imported on first use, so that `errors` and worker processes do not wait for SQLAlchemy.
    if name in __all__:
        home = "store" if name == "Store" else "records"
        return getattr(import_module(f"signlookup_index.{home}"), name)
    raise AttributeError(f"module 'signlookup_index' has no attribute {name!r}")
