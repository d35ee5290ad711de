"""This module makes the short MP4s that the page plays, and holds the clips that it uploads."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import lru_cache
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import numpy as np

from signlookup import tracking, video
from signlookup.core.errors import BadFileError, NoSigningError
from signlookup.core.spans import Span, to_frame
from signlookup.core.tracks import POINTS, Box, Track, box_at
from signlookup.features.array_files import ARRAY_SUFFIXES
from signlookup.features.trim.performances import signing_span
from signlookup.features.trim.rests import sign_between
from signlookup.formats.clips import HEIGHT, write_clip, write_figure
from signlookup.formats.footage_files import file_hash, has_changed, size_and_mtime
from signlookup.spotting.queries import sign_span, signer_and_sign
from signlookup.video.container import open_video
from signlookup_index import Store, TrackRecord, VideoRecord
from signlookup_index.examples import ExampleRecord

_NOTHING_TO_SHOW = "is missing, changed or no video, and there are no landmarks to draw instead"


class Mp4(NamedTuple):
    """This is an MP4's `data`, with a `notice` of why it shows a stick figure, if it does."""

    data: bytes
    notice: str = ""


def footage_clip(
    store: Store, person: TrackRecord, start: float, end: float, *, whole: bool
) -> Mp4:
    """Cut an MP4 from the corpus, cropped to the person unless `whole`.

    Where there is no picture, it is drawn from the landmarks.
    """
    source = person.video
    if _has_picture(source):
        box = None if whole else box_at(person, (start, end))
        return Mp4(_cut_video(source.path, start, end, box))
    if not source.tracked:
        raise BadFileError(source.path, _NOTHING_TO_SHOW)
    figure = _stick_figure(Track.stored(store, person), start, min(end, source.duration))
    return Mp4(figure, _missing_notice(source.path, "signlookup index"))


def example_clip(example: ExampleRecord, track: Track, person: TrackRecord | None) -> Mp4:
    """Make the MP4 of a dictionary example. `person` is its track, if it is from the corpus."""
    path, span = example.path, sign_span(track)
    if person and _has_picture(person.video):
        return Mp4(_cut_video(path, *span, box_at(person, span)))
    if not person and _is_video(path) and _hash(path, size_and_mtime(path)) == example.hash:
        return Mp4(_cut_video(path, *span, track.box))
    if np.isnan(track.points).all():
        raise BadFileError(path, _NOTHING_TO_SHOW)
    command = "signlookup index" if person else "signlookup dictionary add"
    return Mp4(_stick_figure(track, *span), _missing_notice(path, command))


def _cut_video(path: Path, start: float, end: float, person: Box | None) -> bytes:
    box = person and _square(path, person)
    return _written(lambda to: write_clip(path, start, end, to, box=box, height=HEIGHT))


def _stick_figure(track: Track, start: float, end: float) -> bytes:
    first = to_frame(start)
    last = max(to_frame(end), first + 1)
    points = np.full((last - first, POINTS, 3), np.nan, np.float32)
    cut = track.cut(first, last)
    points[cut.first_frame - first :][: len(cut.points)] = cut.points
    return _written(lambda to: write_figure(points, to))


def _missing_notice(path: Path, command: str) -> str:
    """Say why a file's picture cannot be shown, and which `command` mends that."""
    if path.suffix.lower() == ".pose":
        return ""
    if path.is_file():
        return f"{path} has changed. Run `{command}` on it again."
    return f"{path} is missing. Put it back, or run `{command}` on the folder where it is now."


def _has_picture(source: VideoRecord) -> bool:
    return _is_video(source.path) and not _has_changed(source, size_and_mtime(source.path))


@lru_cache(maxsize=1024)
def _has_changed(source: VideoRecord, _version: tuple[int, int]) -> bool:
    return has_changed(source)


@lru_cache(maxsize=1024)
def _hash(path: Path, _version: tuple[int, int]) -> str:
    return file_hash(path)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() not in (".pose", *ARRAY_SUFFIXES) and path.is_file()


def _square(path: Path, box: Box) -> Box:
    """Widen or heighten a box to a square, as far as the picture allows."""
    info = video.probe(path)
    left, top, right, bottom = box
    side = max((right - left) * info.width, (bottom - top) * info.height)
    # Widening much would bring the neighbour into the picture.
    wide = min(side / info.width, 1.3 * (right - left), 1.0)
    high = min(side / info.height, 1.0)
    x = min(max((left + right - wide) / 2, 0.0), 1 - wide)
    y = min(max((top + bottom - high) / 2, 0.0), 1 - high)
    return x, y, min(x + wide, 1.0), min(y + high, 1.0)


def _written(write: Callable[[Path], None]) -> bytes:
    """Have `write` make a temporary MP4, and give its content."""
    with TemporaryDirectory(prefix="signlookup-") as folder:
        path = Path(folder, "clip.mp4")
        write(path)
        return path.read_bytes()


@dataclass(frozen=True, eq=False)
class Upload:
    """An upload is a clip from the page, held in memory with its tracked `signer`.

    `data` is a small copy of the video, or a .pose file. `trimmed` is the sign as it was found.
    """

    name: str
    data: bytes
    suffix: str
    duration: float
    signer: Track
    trimmed: Track
    pictures: int | None = None
    """A video has this many frames of its own. A slow camera gives far fewer than 25 a second."""

    @property
    def found(self) -> Span:
        """Give the span in which the sign seems to lie."""
        return sign_span(self.trimmed)

    @contextmanager
    def file(self) -> Iterator[Path]:
        """Write the clip to a temporary file, for as long as the context lasts."""
        with TemporaryDirectory(prefix="signlookup-") as folder:
            path = Path(folder, f"upload{self.suffix}")
            path.write_bytes(self.data)
            yield path

    def sign(self, start: float, end: float) -> Track:
        """Cut out this part with no trimming, if the user has chosen its boundaries."""
        if (start, end) == self.found:
            return self.trimmed
        sign = sign_between(self.signer, to_frame(start), to_frame(end))
        if not signing_span(sign.points):
            raise NoSigningError(self.name, "no hand is raised in that part")
        return sign

    def mp4(self, start: float, end: float, *, whole: bool) -> Mp4:
        """Make the MP4 of a part of the clip, cropped to the signer unless `whole`."""
        if self.suffix == ".pose":
            return Mp4(_stick_figure(self.signer, start, min(end, self.duration)))
        with self.file() as path:
            return Mp4(_cut_video(path, start, end, None if whole else self.signer.box))


def read_upload(path: Path, name: str) -> Upload:
    """Track an uploaded .pose or .mp4 file. Errors call it by `name`."""
    try:
        signer, sign = signer_and_sign(path)
        duration = tracking.duration(path)
        pose = path.suffix == ".pose"
        data = path.read_bytes() if pose else _cut_video(path, 0.0, duration, None)
        pictures = None if pose else _count_pictures(path)
    except BadFileError as error:
        raise BadFileError(name, error.reason.partition("; name a span")[0]) from None
    return Upload(
        name, data, path.suffix, max(duration, sign_span(sign)[1]), signer, sign, pictures
    )


def _count_pictures(path: Path) -> int:
    with open_video(path) as (container, stream):
        return sum(packet.size > 0 for packet in container.demux(stream))
