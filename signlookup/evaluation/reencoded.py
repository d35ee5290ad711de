"""This module shows an index as it would be with other weights, and changes nothing in it."""

from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np

from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, silent
from signlookup.core.tracks import Track
from signlookup.features.normalised import NormalisedExtractor, normaliser_in
from signlookup.formats.footage_files import has_changed
from signlookup.indexing.normalise import even_sample, reads_features
from signlookup.indexing.reencode import load_index_extractor
from signlookup.spotting.open_index import OpenIndex
from signlookup.weight_files import read_part
from signlookup_index import Store, TrackRecord
from signlookup_index.candidates import Retriever
from signlookup_index.files import save_array
from signlookup_index.folder import FEATURE_TYPE, features_path
from signlookup_index.segments import update_segments
from signlookup_index.snapshot import Snapshot
from signlookup_index.whitening import Normaliser

_ENCODERS = ("encoder", "i3d")


class _ReencodedStore(Store):
    """This store shares the catalog of another, but has the features of a `raw` extractor.

    Where they differ from the stored ones, a track is encoded when it is first read, and kept in a
    temporary folder until `close`.
    """

    def __init__(self, store: Store, raw: Extractor) -> None:
        vars(self).update(vars(store))
        self._fixed = self._snapshot = store.snapshot()
        assert self._fixed.encoding
        self._stored, self._stored_encoding, self._raw = store, self._fixed.encoding, raw
        self._normaliser: Normaliser | None = None
        self._folder = TemporaryDirectory(prefix="signlookup-", ignore_cleanup_errors=True)
        self.set_normaliser(None)

    def set_normaliser(self, normaliser: Normaliser | None) -> None:
        """Choose what turns the raw features into those that are searched."""
        raw, self._normaliser = self._raw, normaliser
        encoding = replace(
            self._stored_encoding.raw, weights_hash=raw.spec.weights_hash, dim=raw.dim
        )
        if normaliser:
            encoding = replace(
                encoding, dim=normaliser.dim, normaliser=normaliser.key, raw_dim=raw.dim
            )
        self._fixed = self._snapshot = replace(self._fixed, encoding=encoding)

    def snapshot(self) -> Snapshot:
        return self._fixed

    def features(self, track_id: int, *, raw: bool = False) -> np.ndarray:
        assert self.encoding
        key, stored = (self.encoding.raw if raw else self.encoding).key, self._stored_encoding
        if key in (stored.key, stored.raw.key):
            return self._stored.features(track_id, raw=key != stored.key)
        return np.asarray(np.load(self._written(track_id, raw=raw), mmap_mode="r"))

    def _written(self, track_id: int, *, raw: bool = False) -> Path:
        """Write a track's features to the temporary folder unless they are there. Give the file."""
        assert self.encoding
        encoding = self.encoding.raw if raw else self.encoding
        path = features_path(Path(self._folder.name), encoding, self.track(track_id).key)
        if not path.exists():
            if self._normaliser and not raw:
                features = self._normaliser.normalise(self.raw_features(track_id))
            elif encoding.key == self._stored_encoding.raw.key:
                features = self._stored.raw_features(track_id)
            else:
                features = self._encode(track_id)
            save_array(path, features, FEATURE_TYPE)
        return path

    @property
    def differs(self) -> bool:
        """Tell whether the features are others than those that the index searches."""
        return self.encoding is not None and self.encoding.key != self._stored_encoding.key

    def retriever_of(self, tracks: Mapping[int, TrackRecord], searched: bool) -> Retriever:
        """Encode some tracks, and give their retriever, with FAISS if they are `searched`."""
        if not self.differs:
            return self._stored.retriever()
        tracks = {number: track for number, track in tracks.items() if track.frames}
        for track_id in tracks:
            self._written(track_id)
        folder, snapshot = Path(self._folder.name), replace(self._fixed, tracks=tracks, segments=[])
        segments = update_segments(folder, snapshot) if searched else []
        return Retriever(folder, replace(snapshot, segments=segments))

    def _encode(self, track_id: int) -> np.ndarray:
        record = self.track(track_id)
        video = record.video
        if self._raw.needs_video and (not video.path.is_file() or has_changed(video)):
            raise BadFileError(video.path, "is missing or changed; run `corpus.add()`")
        return self._raw.encode(Track.stored(self, record), video.path)

    def close(self) -> None:
        self._folder.cleanup()


class ReencodedIndex(OpenIndex):
    """This reads an `index` with a `model` file or, if that is None, with the standard weights.

    A model for another kind of features is refused. Only its own `retriever` can search it. Close
    it to delete its temporary features.
    """

    def __init__(self, index: OpenIndex, model: Path | None) -> None:
        super().__init__(index.path, device=index.device)
        self._model, known = model, index.store.encoding
        assert known
        has_encoder = model and any(read_part(model, name) for name in _ENCODERS)
        if model and not (has_encoder or read_part(model, "spotter")):
            raise BadFileError(model, "is not a spotter: it is for `corpus.annotate()`")
        raw = index.raw_extractor
        if has_encoder or (model is None and index.weights):
            raw = load_index_extractor(known, None, model, None, self.device)
        self._store = self._view = store = _ReencodedStore(index.store, raw)
        if known.name == "pose":
            normaliser = None
        elif model and reads_features(model):
            normaliser = normaliser_in(model)
        elif raw.spec == index.extractor.spec and not reads_features(index.weights):
            normaliser = getattr(index.extractor, "normaliser", None)
        else:
            frames = even_sample(store.snapshot(), store.raw_features, raw.dim)
            normaliser = Normaliser.fit(frames, whiten=known.whiten)
        store.set_normaliser(normaliser)
        self._with_model = NormalisedExtractor(raw, normaliser) if normaliser else raw

    @property
    def weights(self) -> Path | None:
        return self._model

    @property
    def extractor(self) -> Extractor:
        return self._with_model

    @property
    def has_own_features(self) -> bool:
        """Tell whether the model reads other features than the stored ones."""
        return self._view.differs

    def retriever(self, tracks: Mapping[int, TrackRecord], *, searched: bool) -> Retriever:
        """Give a retriever for some tracks, by id. Unless they are `searched`, it only reads."""
        return self._view.retriever_of(tracks, searched)

    def reencode(self, progress: OnProgress = silent) -> None:
        """Do nothing, since the weights must not become the index's own."""
