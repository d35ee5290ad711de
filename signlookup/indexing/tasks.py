"""This module holds the tasks that workers run, on this machine or on a cluster."""

import time
from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signlookup import tracking
from signlookup.core.errors import SignlookupError
from signlookup.core.extractor import Extractor, ExtractorSpec
from signlookup.core.spans import FPS, to_frame
from signlookup.core.tracks import Box, Track

_TIMED_SECONDS = 4.0


@dataclass(frozen=True)
class ExtractorChoice:
    """This holds enough for another process to load the same extractor."""

    spec: ExtractorSpec
    weights: Path | None
    device: str | None


_loaded: tuple[ExtractorChoice, Extractor] | None = None


def track_piece(path: Path, start: int, end: int, crop: Box | None, version: int) -> list[Track]:
    """Track a range of frames, unless this worker's tracker has another `version`."""
    if version != tracking.VERSION:
        raise SignlookupError("a worker runs another release of signlookup; install the same one")
    return tracking.track_piece(path, start, end, crop=crop)


def time_tracking(path: Path, middle: float, crop: Box | None) -> float:
    """Measure the seconds of tracking for each second of a video, around the time `middle`."""
    duration = tracking.duration(path)
    span = min(_TIMED_SECONDS, duration)
    first = to_frame(min(max(middle - span / 2, 0), duration - span))
    timings = []
    # Loading the models, seeking and finding people weigh far less in a whole piece.
    for frames in (1, 1, to_frame(span)):
        began = time.perf_counter()
        tracking.track_piece(path, first, first + frames, crop=crop)
        timings.append(time.perf_counter() - began)
    return max(timings[2] - timings[1], timings[2] / 2) / max(span, 1 / FPS)


def encode_piece(choice: ExtractorChoice, track: Track, video: Path) -> np.ndarray:
    """Encode a piece of a track. The extractor remains loaded for the next call."""
    # A worker that only tracks starts sooner without the extractors and SciPy.
    from signlookup.features.load import load_extractor

    global _loaded
    if _loaded is None or _loaded[0] != choice:
        spec = choice.spec
        extractor = load_extractor(
            spec.name, weights=choice.weights, settings=spec.settings, device=choice.device
        )
        if extractor.spec != spec:
            raise SignlookupError(f"a worker has other weights for {spec.name} than the index")
        _loaded = choice, extractor
    return _loaded[1].encode(track, video)
