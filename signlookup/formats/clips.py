"""This module cuts short videos of hits, in a format that every browser plays."""

import logging
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import TYPE_CHECKING

import av
import numpy as np
from PIL import Image

from signlookup import tracking, video
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.hits import Hit
from signlookup.core.landmarks import normalise
from signlookup.core.progress import OnProgress, counted, silent
from signlookup.core.spans import FPS, Span, to_frame
from signlookup.core.tracks import Box
from signlookup.formats.footage_files import OUTDATED, has_changed, outdated_videos
from signlookup.formats.outputs import (
    check_output_folder,
    check_outputs,
    corpus_files,
    safe_file_name,
)
from signlookup.formats.pose_writer import BACKGROUND, draw_figure
from signlookup.formats.times import parse_time
from signlookup_index.files import atomic_write

if TYPE_CHECKING:
    from signlookup_index import Store, VideoRecord

log = logging.getLogger(__name__)

MARGIN = 0.2
"""A clip shows this many seconds before and after a hit, so that the eye catches its start."""
HEIGHT = 480

_FIGURE_SIZE = 400
_MAX_CONTEXT = 600


@dataclass(frozen=True)
class ClipReport:
    """This lists the clips of some hits, and an error for each video that could not be cut."""

    paths: list[Path]
    skipped: list[BadFileError]


def context_seconds(context: float | str) -> float:
    """Read how many seconds a clip is to show around its hit, and refuse too many."""
    try:
        seconds = parse_time(str(context))
    except ValueError:
        raise SignlookupError(f"`context=` {context}: give seconds, or utterance") from None
    if seconds > _MAX_CONTEXT:
        raise SignlookupError(f"`context=` {context}: at most {_MAX_CONTEXT} seconds")
    return seconds


def write_clip(
    source: Path,
    start: float,
    end: float,
    output: Path,
    *,
    box: Box | None = None,
    height: int | None = None,
    overwrite: bool = False,
) -> None:
    """Write seconds `start` to `end` as a silent MP4. A `.pose` file becomes a stick figure."""
    check_outputs([output], overwrite=overwrite, inputs=[source])
    first = max(to_frame(start), 0)
    last = max(to_frame(end), first + 1)
    if source.suffix.lower() != tracking.POSE_SUFFIX:
        _encode(source, video.frames(source, first, last, height=height, crop=box), output)
        return
    tracks = tracking.track(source, first, last)
    middle = (box[0] + box[2]) / 2 if box else 0.5
    track = min(tracks, key=lambda t: abs((t.box[0] + t.box[2]) / 2 - middle), default=None)
    _encode(source, _figure_frames(track.points) if track else [], output)


def write_figure(points: np.ndarray, output: Path) -> None:
    """Write (frames, 75, 3) landmarks as an MP4 of a stick figure, for when there is no picture."""
    check_outputs([output])
    _encode(output, _figure_frames(points), output)


def write_clips(
    store: "Store",
    hits: Sequence[Hit],
    folder: Path,
    progress: OnProgress = silent,
    *,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
    spans: Sequence[Span | None] | None = None,
) -> ClipReport:
    """Write a clip of each hit, named for its query, rank, video, person and time.

    The name says what a clip shows, so one that exists is kept and not refused, unless `overwrite`.
    A video that has changed or gone since it was indexed gets none, and is reported.
    `spans` are what to show for each hit, in place of the usual margin.
    """
    check_output_folder(folder)
    skipped = stale_videos(store, hits, "clips")
    stale = {str(error.path) for error in skipped}
    paths: dict[Path, tuple[Hit, Span]] = {}
    digits = max(3, len(str(max((hit.rank for hit in hits), default=0))))
    for hit, wider in zip(hits, spans or [None] * len(hits), strict=True):
        if hit.video in stale:
            continue
        query, stem = _name_part(hit.query), _name_part(Path(hit.video).stem)
        name = f"{query}_{hit.rank:0{digits}}_{stem}_{hit.track}_{hit.start:.2f}-{hit.end:.2f}"
        name += f"_in_{max(wider[0], 0):.2f}-{wider[1]:.2f}" if wider else ""
        path, copy = folder / f"{name}.mp4", 1
        while path in paths:
            copy += 1
            path = folder / f"{name} ({copy}).mp4"
        paths[path] = hit, wider or (hit.start - MARGIN, hit.end + MARGIN)
    wanted = {path: cut for path, cut in paths.items() if overwrite or not path.exists()}
    check_outputs(wanted, overwrite=overwrite, inputs=chain(inputs, corpus_files(store)))
    if kept := len(paths) - len(wanted):
        message = "%s: kept %d of the clips, which exist; `overwrite=True` replaces them"
        log.warning(message, folder, kept)
    for path, (hit, span) in counted("cutting clips", list(wanted.items()), progress):
        write_clip(Path(hit.video), *span, path, box=hit.box, height=HEIGHT, overwrite=overwrite)
    return ClipReport(list(paths), skipped)


def stale_videos(store: "Store", hits: Sequence[Hit], lacking: str) -> list[BadFileError]:
    """Warn of and list the videos that have changed or gone, and so get no `lacking`."""
    sources = {hit.video for hit in hits}
    stale = dict.fromkeys(outdated_videos(store, hits), OUTDATED)
    for indexed in store.videos():
        if str(indexed.path) in sources and (reason := why_stale(indexed, lacking)):
            stale[str(indexed.path)] = reason
    skipped = [BadFileError(Path(path), reason) for path, reason in stale.items()]
    for error in skipped:
        log.warning("skipping %s", error)
    return skipped


def why_stale(indexed: "VideoRecord", lacking: str = "clips") -> str | None:
    """Say why a video gets no `lacking`: it has changed or gone. Give None if it has not."""
    if indexed.path.is_file() and not has_changed(indexed):
        return None
    fault = "has changed since it was indexed" if indexed.path.is_file() else "is not there"
    return f"{fault}, so it gets no {lacking}; index it again"


def _name_part(text: str) -> str:
    """Make a part of a file name, short enough that the whole name stays within 255 bytes."""
    return safe_file_name(text).encode(errors="replace")[-80:].decode(errors="ignore") or "_"


def _encode(source: Path, pictures: Iterable[np.ndarray], output: Path) -> None:
    """Encode RGB pictures as H.264. `source` is named in the error if there are none."""
    pictures = iter(pictures)
    first = next(pictures, None)
    if first is None:
        raise BadFileError(source, "has no picture at that time")
    # H.264 needs even sides.
    height, width = (max(2, side // 2 * 2) for side in first.shape[:2])
    # Close key frames and no reordering let a player step and loop without a stall.
    settings = {"crf": "21", "preset": "superfast", "g": "12", "bf": "0"}
    with (
        atomic_write(output) as draft,
        av.open(f"file:{draft.name}", "w", "mp4", {"movflags": "faststart"}) as container,
    ):
        stream = container.add_stream("libx264", FPS, settings)
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = width, height, "yuv420p"
        for picture in chain([first], pictures):
            even = np.ascontiguousarray(picture[:height, :width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


def _figure_frames(points: np.ndarray) -> Iterator[np.ndarray]:
    """Draw each frame of landmarks as an RGB picture of a stick figure."""
    # Drawn at twice the size, because Pillow does not smooth lines.
    size = 2 * _FIGURE_SIZE
    for frame in normalise(np.asarray(points))[..., :2] * size / 3 + (size / 2, size / 2):
        image = Image.new("RGB", (size, size), BACKGROUND)
        draw_figure(image, frame, 6)
        yield np.asarray(image.reduce(2))
