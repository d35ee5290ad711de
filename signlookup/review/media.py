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
from signlookup.core.spans import Span, to_frame, to_seconds
from signlookup.core.tracks import POINTS, Box, Track, box_at
from signlookup.features.trim.performances import signing_span
from signlookup.features.trim.rests import sign_between
from signlookup.formats.clips import HEIGHT, write_clip, write_figure
from signlookup.formats.footage_files import file_hash, has_changed, stamp
from signlookup.spotting.queries import signer_and_sign
from signlookup_index import Store, TrackRecord, VideoRecord
from signlookup_index.examples import ExampleRecord


class Film(NamedTuple):
    """An MP4, with the reason if it shows a stick figure in place of a picture."""

    data: bytes
    notice: str = ""


def footage_clip(
    store: Store, person: TrackRecord, start: float, end: float, *, whole: bool
) -> Film:
    """Cropped to the person unless `whole`. Drawn from landmarks where there is no picture."""
    source = person.video
    if has_picture(source):
        return Film(
            filmed(source.path, start, end, None if whole else box_at(person, (start, end)))
        )
    figure = drawn(Track.stored(store, person), start, min(end, source.duration))
    return Film(figure, _lost(source.path, "signlookup index"))


def example_clip(example: ExampleRecord, track: Track, person: TrackRecord | None) -> Film:
    """`person` made the sign, if it was taken from the corpus."""
    path, span = example.path, (to_seconds(track.first_frame), to_seconds(track.end_frame))
    if person and has_picture(person.video):
        return Film(filmed(path, *span, box_at(person, span)))
    if not person and _is_video(path) and _hash(path, stamp(path)) == example.hash:
        return Film(filmed(path, *span, track.box))
    command = "signlookup index" if person else "signlookup dictionary add"
    return Film(drawn(track, *span), _lost(path, command))


def filmed(path: Path, start: float, end: float, person: Box | None, height: int = HEIGHT) -> bytes:
    box = person and _square(path, person)
    return _made(lambda to: write_clip(path, start, end, to, box=box, height=height))


def drawn(track: Track, start: float, end: float) -> bytes:
    first = to_frame(start)
    last = max(to_frame(end), first + 1)
    points = np.full((last - first, POINTS, 3), np.nan, np.float32)
    cut = track.cut(first, last)
    points[cut.first_frame - first :][: len(cut.points)] = cut.points
    return _made(lambda to: write_figure(points, to))


def _lost(path: Path, command: str) -> str:
    if path.suffix.lower() == ".pose":
        return ""
    if path.is_file():
        return f"{path} has changed. Run `{command}` on it again."
    return f"{path} is missing. Put it back, or run `{command}` on the folder where it is now."


def has_picture(source: VideoRecord) -> bool:
    return _is_video(source.path) and not _has_changed(source, stamp(source.path))


@lru_cache(maxsize=1024)
def _has_changed(source: VideoRecord, _version: tuple[int, int]) -> bool:
    return has_changed(source)


@lru_cache(maxsize=1024)
def _hash(path: Path, _version: tuple[int, int]) -> str:
    return file_hash(path)


def _is_video(path: Path) -> bool:
    return path.suffix.lower() != ".pose" and path.is_file()


def _square(path: Path, box: Box) -> Box:
    """The box, widened or heightened to a square as far as the picture allows."""
    info = video.probe(path)
    left, top, right, bottom = box
    side = max((right - left) * info.width, (bottom - top) * info.height)
    # Widening much would bring the neighbour into the picture.
    wide = min(side / info.width, 1.3 * (right - left), 1.0)
    high = min(side / info.height, 1.0)
    x = min(max((left + right - wide) / 2, 0.0), 1 - wide)
    y = min(max((top + bottom - high) / 2, 0.0), 1 - high)
    return x, y, min(x + wide, 1.0), min(y + high, 1.0)


def _made(write: Callable[[Path], None]) -> bytes:
    with TemporaryDirectory(prefix="signlookup-") as folder:
        path = Path(folder, "clip.mp4")
        write(path)
        return path.read_bytes()


@dataclass(frozen=True, eq=False)
class Upload:
    """`data` is a small copy of the video, or a .pose file. The sign seems to lie in `found`."""

    name: str
    data: bytes
    suffix: str
    duration: float
    signer: Track
    found: Span

    @contextmanager
    def file(self) -> Iterator[Path]:
        with TemporaryDirectory(prefix="signlookup-") as folder:
            path = Path(folder, f"upload{self.suffix}")
            path.write_bytes(self.data)
            yield path

    def sign(self, start: float, end: float) -> Track:
        """All of that part, since the user has overruled the trimming."""
        sign = sign_between(self.signer, to_frame(start), to_frame(end))
        if not signing_span(sign.points):
            raise NoSigningError(self.name, "no hand is raised in that part")
        return sign

    def film(self, start: float, end: float, *, whole: bool) -> Film:
        if self.suffix == ".pose":
            return Film(drawn(self.signer, start, min(end, self.duration)))
        with self.file() as path:
            return Film(filmed(path, start, end, None if whole else self.signer.box))


def read_upload(path: Path, name: str) -> Upload:
    """`path` ends in .pose or .mp4. Errors call it by `name`."""
    try:
        signer, sign = signer_and_sign(path)
        duration = tracking.duration(path)
        pose = path.suffix == ".pose"
        data = path.read_bytes() if pose else filmed(path, 0.0, duration, None)
    except BadFileError as error:
        raise BadFileError(name, error.reason.partition("; name a span")[0]) from None
    found = to_seconds(sign.first_frame), to_seconds(sign.end_frame)
    return Upload(name, data, path.suffix, max(duration, found[1]), signer, found)
