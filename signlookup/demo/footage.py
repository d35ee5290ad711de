"""This module writes the demo's files: a small dictionary and an annotated corpus."""

import csv
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from pathlib import Path

import av
import numpy as np

from signlookup.core.spans import FPS
from signlookup.demo.drawing import draw_frames
from signlookup.demo.performance import (
    DICTIONARY_SIGNER,
    HEIGHT,
    LEFT_HANDED,
    RIGHT_HANDED,
    WIDTH,
    Signer,
    TimedGloss,
    landmarks,
)
from signlookup.demo.signs import GLOSSES, REST
from signlookup.formats import pose_writer

STORIES = {
    "story-a": (
        RIGHT_HANDED,
        ["SUN", "RIVER", "BIRD", "HOUSE", REST, "RAIN", "MOON", "BIRD", "SUN", "RIVER"],
    ),
    "story-b": (
        LEFT_HANDED,
        ["MOON", "HOUSE", "RAIN", "BIRD", "RIVER", REST, "HOUSE", "SUN", "RAIN", "MOON"],
    ),
}
"""This maps each corpus file's name to its signer and glosses. Every sign occurs three times."""


@dataclass(frozen=True)
class DemoFiles:
    """These are the paths of the demo's folders and tables.

    `corpus` holds the stories and `dictionary` one clip per gloss, named after it. `annotations` is
    a table of video, start, end, gloss and signer, and `metadata` one of video, signer and
    handedness.
    """

    corpus: Path
    dictionary: Path
    annotations: Path
    metadata: Path

    @classmethod
    def at(cls, folder: Path) -> "DemoFiles":
        """Give the paths within a folder, without writing anything."""
        names = ("corpus", "dictionary", "annotations.csv", "metadata.csv")
        return cls(*(folder / name for name in names))


def write_footage(folder: Path) -> DemoFiles:
    """Write the dictionary and the corpus as MP4 files, with their tables."""
    return _write(folder, ".mp4", write_video)


def write_video(path: Path, glosses: Sequence[str], signer: Signer) -> list[TimedGloss]:
    """Write one performance as an MP4 file, and return the times of its glosses."""
    frames, timed = draw_frames(glosses, signer)
    with path.open("wb") as file, av.open(file, "w", format="mp4") as container:
        stream = container.add_stream("libx264", FPS, {"crf": "20", "preset": "veryfast"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = WIDTH, HEIGHT, "yuv420p"
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())
    return timed


def write_poses(folder: Path) -> DemoFiles:
    """Write the dictionary and the corpus as `.pose` files, which need no tracking."""
    return _write(folder, ".pose", write_pose)


def write_pose(path: Path, glosses: Sequence[str], signer: Signer) -> list[TimedGloss]:
    """Write one performance as a `.pose` file, and return the times of its glosses."""
    points, timed = landmarks(glosses, signer)
    save_pose(path, points)
    return timed


def save_pose(path: Path, points: np.ndarray) -> None:
    """Save (frames, 75, 3) landmarks as a `.pose` file with the demo's picture size."""
    pose_writer.write_pose(path, points, WIDTH, HEIGHT)


def _write(
    folder: Path, suffix: str, write: Callable[[Path, Sequence[str], Signer], list[TimedGloss]]
) -> DemoFiles:
    footage = DemoFiles.at(folder)
    footage.corpus.mkdir(parents=True, exist_ok=True)
    footage.dictionary.mkdir(exist_ok=True)
    for gloss in GLOSSES:
        write(footage.dictionary / f"{gloss}{suffix}", [gloss], DICTIONARY_SIGNER)

    tokens: list[tuple] = [("video", "start", "end", "gloss", "signer")]
    videos: list[tuple] = [("video", "signer", "handedness")]
    for name, (signer, glosses) in STORIES.items():
        path = footage.corpus / f"{name}{suffix}"
        timed = write(path, glosses, signer)
        tokens += [(path.name, token.start, token.end, token.gloss, signer.name) for token in timed]
        videos.append((path.name, signer.name, "left" if signer.left_handed else "right"))
    for path, rows in ((footage.annotations, tokens), (footage.metadata, videos)):
        with path.open("w", newline="", encoding="utf-8") as file:
            csv.writer(file).writerows(rows)
    return footage
