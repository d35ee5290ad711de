"""This module loads an index's extractor, and encodes the index again when its weights change."""

import logging
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Extractor
from signlookup.core.progress import OnProgress, Progress
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.core.workers import WorkerError
from signlookup.features.files import FileExtractor
from signlookup.features.load import load_extractor
from signlookup.features.plugin import Plugin, PluginExtractor
from signlookup.formats.footage_files import file_hash, has_changed
from signlookup.indexing import pieces
from signlookup.indexing.normalise import update_normaliser
from signlookup.indexing.pipeline import Pipeline, open_pipeline
from signlookup_index.errors import BusyIndexError
from signlookup_index.files import checksum, damaged
from signlookup_index.folder import kept_weights, landmarks_path, path_columns, read_landmarks
from signlookup_index.records import FILES, Encoding, TrackRecord
from signlookup_index.store import Store
from signlookup_index.writer import writing

log = logging.getLogger(__name__)


def load_index_extractor(
    known: Encoding | None,
    features: str | Plugin | None,
    weights: Path | None,
    settings: Mapping[str, int | float | str] | None,
    device: str | None,
) -> Extractor:
    """Load the raw extractor that is asked for. Only its weights may differ from `known`."""
    if known is None:
        return load_extractor(features or "pose", weights=weights, settings=settings, device=device)
    name = str(getattr(features, "name", features) or known.name).lower()
    kind = known.name.partition(":")[0]
    if name == kind and isinstance(features, str):  # A bare "i3d" means the index's own recipe.
        features = None
    elif name != known.name and not (kind == FILES == name.partition(":")[0]):
        raise SignlookupError(
            f"this index holds {known.name} features; for {name}, make another index"
        )
    wanted = {**known.settings, **(settings or {})}
    extractor = load_extractor(
        features or known.name, weights=weights, settings=wanted, device=device, known=known
    )
    for setting, value in extractor.spec.settings.items():
        if (before := known.settings.get(setting)) != value and (
            before is not None or kind == FILES
        ):
            made = f"without {setting}" if before is None else f"with {setting} {before}"
            raise SignlookupError(f"this index was made {made}; to change that, make another index")
    return extractor


def check_plugin_version(store: Store, extractor: Extractor) -> None:
    """Refuse another version of a plugin, so that no search starts hours of encoding."""
    known = store.encoding if isinstance(extractor, PluginExtractor) else None
    if known and known.weights_hash != (version := extractor.spec.weights_hash):
        raise SignlookupError(
            f"this index was made by version {known.weights_hash!r} of {known.name}, and yours is"
            f" {version!r}; `corpus.add()` encodes it anew with yours"
        )


def set_extractor(
    store: Store,
    extractor: Extractor,
    weights: Path | None,
    device: str | None,
    progress: OnProgress,
    whiten: bool | None = None,
) -> None:
    """Make a raw extractor the index's own, encoding the stored landmarks anew if it was not."""
    spec, known = extractor.spec, store.encoding
    wanted = Encoding(spec.name, spec.weights_hash, dict(spec.settings), extractor.dim)
    if whiten is not None and spec.name == "pose":
        raise SignlookupError("`whiten=` is for other features than the pose extractor's")
    wanted = replace(wanted, whiten=(not known or known.whiten) if whiten is None else whiten)
    if isinstance(extractor, FileExtractor):
        relative = path_columns(store.path, extractor.folder)["relative_path"]
        wanted = replace(wanted, folder=str(extractor.folder), relative_folder=relative)
        if known and known.folder != wanted.folder:
            _check_same_files(store, extractor)
    kept = kept_weights(store.path, known)
    if weights is not None:
        name = weights.name
        if weights != kept:
            name = file_hash(weights)[:32] + weights.suffix.lower()
        wanted = replace(wanted, weights_file=name)
    copied = weights in (None, kept) or is_intact(kept)
    if known and known.raw.key == wanted.key:  # The raw features stay, and so can the rest.
        same = (known.weights_file, known.whiten) == (wanted.weights_file, wanted.whiten)
        wanted = replace(
            wanted, dim=known.dim, normaliser=known.normaliser, raw_dim=known.raw_dim,
            fitted_on=known.fitted_on if same else "",
        )  # fmt: skip
    # An index that has only been moved needs no writing, and may be read-only.
    if not (copied and known and wanted == replace(known, relative_folder=wanted.relative_folder)):
        _encode_anew(store, extractor, wanted, weights, device, progress)
    try:
        update_normaliser(store)
    except (BusyIndexError, OSError) as error:  # The raw features can still be searched.
        log.warning("the features are not whitened yet: %s", error)


def _check_same_files(store: Store, extractor: FileExtractor) -> None:
    """Refuse another folder unless it has a file that was indexed. Two kinds must never mix."""
    if not extractor.folder.is_dir():
        raise BadFileError(extractor.folder, "no such folder")
    for video in (videos := store.videos()):
        with suppress(BadFileError):
            inside = extractor.file_of(video.path).is_relative_to(extractor.folder)
            if inside and extractor.version(video.path) == video.tracker:
                return
    if videos:
        reason = "holds none of the files that were indexed; for other features, make another index"
        raise BadFileError(extractor.folder, reason)


def _encode_anew(
    store: Store,
    extractor: Extractor,
    wanted: Encoding,
    weights: Path | None,
    device: str | None,
    progress: OnProgress,
) -> None:
    """Store another encoding, and compute the features again if it gives other ones."""
    known = store.encoding
    kept = kept_weights(store.path, known)
    with (
        writing(store) as writer,
        open_pipeline(store.path, extractor, weights, device) as pipeline,
    ):
        tracks = store.tracks()
        total, done = sum(track.frames for track in tracks) / FPS, 0.0
        if tracks and known and known.key != wanted.key:
            log.warning("the weights have changed: encoding the index anew, with no tracking")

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


def is_intact(kept: Path | None) -> bool:
    """Tell whether the index's copy of some weights still has the hash that it is named for."""
    return kept is not None and kept.is_file() and kept.name.startswith(file_hash(kept)[:32])


def encode_stored(pipeline: Pipeline, record: TrackRecord) -> np.ndarray:
    """Compute a track's raw features again: from its stored landmarks, its video or its file."""
    video, points = record.video, read_landmarks(pipeline.index, record)
    if video.tracked and checksum(points) != record.landmarks_crc:
        raise damaged(landmarks_path(pipeline.index, record.key), "is damaged")
    if pipeline.extractor.needs_video and (not video.path.is_file() or has_changed(video)):
        raise BadFileError(video.path, "is missing or changed, and these features need the picture")
    if (
        isinstance(files := pipeline.extractor, FileExtractor)
        and files.version(video.path) != video.tracker
    ):
        raise BadFileError(files.file_of(video.path), "has changed; run `corpus.add()`")
    folder = pieces.piece_folder(pipeline.index, record.key)
    try:
        track = Track(np.array(points) if video.tracked else points, record.first_frame, record.box)
        features = pipeline.encode(track, video.path, folder)
    except WorkerError as error:
        raise BadFileError(video.path, str(error)) from None
    pieces.drop_pieces(folder)
    return features
