"""What a worker does, here or on a cluster."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signlookup import tracking
from signlookup.core.errors import SignlookupError
from signlookup.core.extractor import Extractor, ExtractorSpec
from signlookup.core.spans import FPS, to_frame
from signlookup.core.tracks import Box, Track
from signlookup.features.load import load_extractor


@dataclass(frozen=True)
class ExtractorChoice:
    """Enough for another process to load the same extractor."""

    spec: ExtractorSpec
    weights: Path | None
    device: str | None


_TIMED_SECONDS = 4.0
_loaded: tuple[ExtractorChoice, Extractor] | None = None


def track_piece(path: Path, start: int, end: int, crop: Box | None, version: int) -> list[Track]:
    if version != tracking.VERSION:
        raise SignlookupError("a worker runs another release of signlookup; install the same one")
    return tracking.track_piece(path, start, end, crop=crop)


def pace(path: Path, middle: float, crop: Box | None) -> float:
    """Seconds of tracking for a second of the video, around one of its moments."""
    duration = tracking.duration(path)
    span = min(_TIMED_SECONDS, duration)
    first = to_frame(min(max(middle - span / 2, 0), duration - span))
    marks = []
    # Loading the models, seeking and finding people weigh far less in a whole piece.
    for frames in (1, 1, to_frame(span)):
        began = time.perf_counter()
        tracking.track_piece(path, first, first + frames, crop=crop)
        marks.append(time.perf_counter() - began)
    return max(marks[2] - marks[1], marks[2] / 2) / max(span, 1 / FPS)


def encode_piece(recipe: ExtractorChoice, track: Track, video: Path) -> np.ndarray:
    global _loaded
    if _loaded is None or _loaded[0] != recipe:
        spec = recipe.spec
        extractor = load_extractor(
            spec.name, weights=recipe.weights, settings=spec.settings, device=recipe.device
        )
        if extractor.spec != spec:
            raise SignlookupError(f"a worker has other weights for {spec.name} than the index")
        _loaded = recipe, extractor
    return _loaded[1].encode(track, video)
