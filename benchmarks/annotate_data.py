"""The real signing that pre-annotation is measured on, as stretches."""

import csv
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from signlookup import Corpus
from signlookup.annotate.faces import read_face
from signlookup.annotate.stretches import Span, Stretch
from signlookup.features.landmarks import signing_span
from signlookup.timeline import to_frame
from signlookup.tracks import Track
from signlookup.training.datasets import msl_sentences, read_clips

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def _spans(glosses: Iterable[tuple[float, float, str]], frames: int) -> list[Span]:
    spans = (Span(to_frame(start), min(to_frame(end), frames), g) for start, end, g in glosses)
    return [span for span in spans if span.end > span.first]


def msl(data: Path) -> list[Stretch]:
    sentences = msl_sentences(data / "train")
    return [Stretch.of(s.points, spans=_spans(s.glosses, len(s.points))) for s in sentences]


def include50(data: Path) -> list[Stretch]:
    """One stretch for each clip, whose span is the clip less its rest at either end."""
    stretches = []
    for row, flat in read_clips(data / "train", "include50"):
        points = np.dstack([flat, 0 * flat[..., 0]])
        span = Span(*(signing_span(points) or (0, len(points))), row["gloss"])
        stretches.append(Stretch.of(points, spans=[span]))
    return stretches


def aec(data: Path, index: Path | None, work: Path) -> list[Stretch]:
    """Both signers. `index` is made if need be; with None, the landmarks are Holistic's."""
    with (data / "aec" / "truth.csv").open(encoding="utf-8") as file:
        truth = list(csv.DictReader(file))
    stretches = []
    for video in sorted((data / "aec" / "corpus").iterdir()):
        if index is None:
            points = np.load(data / "aec" / "holistic.npz")[f"corpus/{video.stem}"]
        else:
            points = _tracked(Corpus(index), video)
        kept = work / f"face-{video.stem}-{len(points)}.npy"
        if not kept.exists():
            np.save(kept, read_face(video, Track(points.astype(np.float32))))
        rows = (row for row in truth if row["video"] == video.name)
        glosses = ((float(row["start"]), float(row["end"]), row["gloss"]) for row in rows)
        stretches.append(Stretch.of(points, np.load(kept), _spans(glosses, len(points))))
    return stretches


def _tracked(corpus: Corpus, video: Path) -> np.ndarray:
    """The longest track, from the video's first frame on."""
    if not (corpus.exists and corpus.store.tracks(video.name)):
        corpus.add(video)
    track = corpus.landmarks(max(corpus.store.tracks(video.name), key=lambda t: t.frames))
    return np.pad(track.points, ((track.first_frame, 0), (0, 0), (0, 0)), constant_values=np.nan)
