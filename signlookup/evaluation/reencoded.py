"""This module shows an index as it would be with other weights, and changes nothing in it."""

from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, silent
from signlookup.core.tracks import Track
from signlookup.formats.footage_files import has_changed
from signlookup.indexing.reencode import load_index_extractor
from signlookup.spotting.open_index import OpenIndex
from signlookup_index import Store
from signlookup_index.folder import FEATURE_TYPE
from signlookup_index.records import Encoding
from signlookup_index.snapshot import Snapshot


class _ReencodedStore(Store):
    """This store shares the catalog of another, but computes its features with `extractor`.

    Each track is encoded when it is first read, and kept in a temporary folder until `close`.
    """

    def __init__(self, store: Store, extractor: Extractor) -> None:
        vars(self).update(vars(store))
        spec, self._extractor = extractor.spec, extractor
        encoding = Encoding(spec.name, spec.weights_hash, dict(spec.settings), extractor.dim)
        self._fixed = self._snapshot = replace(store.snapshot(), encoding=encoding)
        self._folder = TemporaryDirectory(prefix="signlookup-", ignore_cleanup_errors=True)

    def snapshot(self) -> Snapshot:
        return self._fixed

    def features(self, track_id: int) -> np.ndarray:
        path = Path(self._folder.name, f"{track_id}.npy")
        if not path.exists():
            record = self.track(track_id)
            video = record.video
            if self._extractor.needs_video and (not video.path.is_file() or has_changed(video)):
                raise BadFileError(video.path, "is missing or changed; run `corpus.add()`")
            features = self._extractor.encode(Track.stored(self, record), video.path)
            np.save(path, features.astype(FEATURE_TYPE, copy=False))
        return np.asarray(np.load(path, mmap_mode="r"))

    def close(self) -> None:
        self._folder.cleanup()


class ReencodedIndex(OpenIndex):
    """This reads an `index` through the encoder and the Transformer of a `model` file.

    It has no FAISS search. Close it to delete its temporary features.
    """

    def __init__(self, index: OpenIndex, model: Path) -> None:
        super().__init__(index.path, weights=model, device=index.device)
        self._extractor = load_index_extractor(index.store.encoding, None, model, None, self.device)
        self._store = _ReencodedStore(index.store, self._extractor)
        self._encoding = self._store.encoding

    def reencode(self, progress: OnProgress = silent) -> None:
        """Do nothing, since the weights must not become the index's own."""
