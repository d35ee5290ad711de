"""The real signing that pre-annotation is measured on, as stretches."""

from collections.abc import Iterable
from pathlib import Path

import numpy as np
from landmarks import DATA, rows, tracked

from scripts.shipped.datasets import msl_sentences, read_clips
from signlookup.annotate.stretches import LabelledSpan, Stretch, read_face
from signlookup.core.spans import to_frame
from signlookup.core.tracks import Track
from signlookup.features.trim.performances import signing_span


def _spans(glosses: Iterable[tuple[float, float, str]], frames: int) -> list[LabelledSpan]:
    spans = (
        LabelledSpan(to_frame(start), min(to_frame(end), frames), g) for start, end, g in glosses
    )
    return [span for span in spans if span.end > span.first]


def msl() -> list[Stretch]:
    sentences = msl_sentences(DATA / "train")
    return [Stretch.of(s.points, spans=_spans(s.glosses, len(s.points))) for s in sentences]


def include50() -> list[Stretch]:
    """One stretch for each clip, whose span is the clip less its rest at either end."""
    stretches = []
    for row, flat in read_clips(DATA / "train", "include50"):
        points = np.dstack([flat, 0 * flat[..., 0]])
        span = LabelledSpan(*(signing_span(points) or (0, len(points))), row["gloss"])
        stretches.append(Stretch.of(points, spans=[span]))
    return stretches


def aec(tracks: Path) -> list[Stretch]:
    """Both signers. Landmarks and face measures are made once and kept in `tracks`."""
    truth = rows(DATA / "aec" / "truth.csv")
    stretches = []
    for video in sorted((DATA / "aec" / "corpus").iterdir()):
        track = tracked(video, tracks)
        points = np.pad(track.points, ((track.first_frame, 0), (0, 0), (0, 0)), "edge")
        if not (kept := tracks / f"face-{video.stem}.npy").exists():
            np.save(kept, read_face(video, Track(points)))
        mine = (row for row in truth if row["video"] == video.name)
        glosses = ((float(row["start"]), float(row["end"]), row["gloss"]) for row in mine)
        stretches.append(Stretch.of(points, np.load(kept), _spans(glosses, len(points))))
    return stretches
