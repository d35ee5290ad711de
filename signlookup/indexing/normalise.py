"""This module fits the normaliser of an index whose features are not the pose extractor's."""

from collections.abc import Callable
from pathlib import Path

import numpy as np

from signlookup.core.spans import FPS
from signlookup.features.normalised import normaliser_in
from signlookup.indexing.pieces import digest
from signlookup.weight_files import is_model_file, read_part
from signlookup_index.folder import kept_weights
from signlookup_index.snapshot import Snapshot
from signlookup_index.store import Store
from signlookup_index.whitening import Normaliser
from signlookup_index.writer import writing

_PIECE, _PIECES = 100, 500
"""A corpus is sampled in up to 500 pieces of 100 frames."""
_SMALL_CORPUS_FRAMES = 3600 * FPS
FEW_FRAMES = 120 * FPS
"""Whitening on fewer frames makes one sign by two signers as unlike as two different signs."""
_MODEL = "model"


def even_sample(snapshot: Snapshot, features: Callable[[int], np.ndarray], dim: int) -> np.ndarray:
    """Take (T, dim) frames evenly from all the tracks in which somebody signs."""
    pieces = [
        (track.id, first)
        for track in snapshot.tracks.values()
        if track.windows
        for first in range(0, track.frames, _PIECE)
    ]
    chosen = pieces[:: len(pieces) // _PIECES + 1]
    sample = [np.array(features(track)[first:][:_PIECE]) for track, first in chosen]
    return np.concatenate([np.zeros((1, dim), np.float16), *sample])


def sample_version(snapshot: Snapshot) -> object:
    """Give a value that changes when a corpus should be sampled again.

    For a large corpus that is only when it has doubled, since much depends on the sample.
    """
    tracks = snapshot.tracks.values()
    frames = sum(track.frames for track in tracks)
    small = frames < _SMALL_CORPUS_FRAMES
    return sorted(track.key for track in tracks) if small else frames.bit_length()


def update_normaliser(store: Store, *, if_changed: bool = False, force: bool = False) -> None:
    """Fit the normaliser if the index has none yet, or `if_changed` footage asks for a new one.

    A model whose Transformer reads the features themselves needs them as it was trained on them,
    so its file decides instead.
    """
    snapshot = store.snapshot()
    encoding, has_signing = snapshot.encoding, any(t.windows for t in snapshot.tracks.values())
    if encoding is None or encoding.name == "pose" or not (has_signing or encoding.normaliser):
        return
    version = digest(sample_version(snapshot))
    outdated = if_changed and encoding.fitted_on not in (version, _MODEL)
    if encoding.fitted_on and not (outdated or force):
        return
    with writing(store) as writer:
        model = kept_weights(store.path, encoding)
        if model and reads_features(model):
            writer.set_normaliser(normaliser_in(model), _MODEL)
        elif has_signing:
            frames = even_sample(store.snapshot(), store.raw_features, encoding.raw.dim)
            writer.set_normaliser(Normaliser.fit(frames, whiten=encoding.whiten), version)
        else:
            writer.set_normaliser(None, "")
        writer.refresh()


def reads_features(model: Path | None) -> bool:
    """Tell whether a model's Transformer needs the features just as it was trained on them."""
    spotter = read_part(model, "spotter") if model and is_model_file(model) else None
    return bool(spotter and spotter.config["network"]["groups"])
