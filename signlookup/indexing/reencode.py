"""This module loads an index's extractor, and encodes the index again when its weights change."""

import logging
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path

import numpy as np

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, Progress
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.core.workers import WorkerError
from signlookup.features.load import load_extractor
from signlookup.formats.footage_files import file_hash, has_changed
from signlookup.indexing import pieces
from signlookup.indexing.pipeline import Pipeline, open_pipeline
from signlookup_index.files import checksum, damaged
from signlookup_index.folder import landmarks_path, read_landmarks
from signlookup_index.records import Encoding, TrackRecord
from signlookup_index.store import Store
from signlookup_index.writer import writing

log = logging.getLogger(__name__)


def kept_weights(index: Path, encoding: Encoding | None) -> Path | None:
    """Give the path of the index's copy of a user's weights, or None if it has none."""
    name = encoding.weights_file if encoding else None
    return index / "weights" / Path(name).name if name else None


def load_index_extractor(
    known: Encoding | None,
    features: str | None,
    weights: Path | None,
    settings: Mapping[str, int | float | str] | None,
    device: str | None,
) -> Extractor:
    """Load the extractor that is asked for. Only its weights may differ from `known`."""
    if known is None:
        return load_extractor(features or "pose", weights=weights, settings=settings, device=device)
    if features is not None and features.lower() != known.name:
        raise SignlookupError(
            f"this index holds {known.name} features; for {features}, make another index"
        )
    wanted = {**known.settings, **(settings or {})}
    extractor = load_extractor(known.name, weights=weights, settings=wanted, device=device)
    for name, value in known.settings.items():
        if extractor.spec.settings.get(name, value) != value:
            raise SignlookupError(
                f"this index was made with {name} {value}; to change that, make another index"
            )
    return extractor


def set_extractor(
    store: Store,
    extractor: Extractor,
    weights: Path | None,
    device: str | None,
    progress: OnProgress,
) -> Encoding:
    """Make this the index's extractor, encoding the stored landmarks anew if it was not."""
    spec, known = extractor.spec, store.encoding
    wanted = Encoding(spec.name, spec.weights_hash, dict(spec.settings), extractor.dim)
    kept = kept_weights(store.path, known)
    if weights is not None:
        name = weights.name
        if weights != kept:
            name = file_hash(weights)[:32] + weights.suffix.lower()
        wanted = replace(wanted, weights_file=name)
    copied = weights in (None, kept) or is_intact(kept)
    if wanted == known and copied:
        return wanted

    with (
        writing(store) as writer,
        open_pipeline(store.path, extractor, weights, device) as pipeline,
    ):
        tracks = store.tracks()
        total, done = sum(track.frames for track in tracks) / FPS, 0.0
        if tracks and known and known.key != wanted.key:
            log.warning("the weights have changed: encoding the index anew from its landmarks")

        def encode(record: TrackRecord) -> np.ndarray:
            nonlocal done
            features = encode_stored(pipeline, record)
            done += record.frames / FPS
            progress(Progress("encoding", done, total, seconds=True))
            return features

        if weights and weights != kept and wanted.weights_file:
            writer.keep_weights(weights, wanted.weights_file)
        writer.set_encoding(wanted, encode)
        writer.refresh()
    return wanted


def is_intact(kept: Path | None) -> bool:
    """Tell whether the index's copy of some weights still has the hash that it is named for."""
    return kept is not None and kept.is_file() and kept.name.startswith(file_hash(kept)[:32])


def encode_stored(pipeline: Pipeline, record: TrackRecord) -> np.ndarray:
    """Compute a track's features from its stored landmarks and, for I3D, its video."""
    video, points = record.video, read_landmarks(pipeline.index, record)
    if checksum(points) != record.landmarks_crc:
        raise damaged(landmarks_path(pipeline.index, record.key), "is damaged")
    if pipeline.extractor.needs_video and (not video.path.is_file() or has_changed(video)):
        raise BadFileError(video.path, "is missing or changed, and these features need the picture")
    folder = pieces.piece_folder(pipeline.index, record.key)
    try:
        track = Track(np.array(points), record.first_frame, record.box)
        features = pipeline.encode(track, video.path, folder)
    except WorkerError as error:
        raise BadFileError(video.path, str(error)) from None
    pieces.drop_pieces(folder)
    return features
