"""This extractor computes nothing: it reads each video's features from a file in a folder."""

import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Mapping
from contextlib import suppress
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from signlookup import tracking
from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError, SignlookupError
from signlookup.core.extractor import Example, ExtractorSpec, interpolate_rows
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.features.array_files import ARRAY_SUFFIXES, is_array_file, read_array
from signlookup_index.records import FILES, Encoding
from signlookup_index.selection import fold_filename

_MOST_UNCOVERED, _MOST_PAST_END = 1.5, 0.25
"""The rows may stop so many seconds short of each end of their video, or reach so many past it.

A network that reads windows of frames has no row for the first and the last half window.
"""
_SAMPLED_FILES = 9


class FileExtractor:
    """This extractor reads features of `dim` numbers, `rate` rows a second, from a `folder`.

    Row 0 is at `first_row` seconds. Without that, the rows are centred on their video.
    """

    needs_video = False

    def __init__(self, folder: Path, rate: float, first_row: float | None, dim: int | None) -> None:
        self.folder, self.rate, self.first_row = folder, rate, first_row
        self._by_name: dict[str, list[Path]] = {}
        self.dim = dim or self._usual_width()

    @classmethod
    def of(cls, encoding: Encoding | None) -> "FileExtractor | None":
        """Make the extractor of an index, if its features come from files."""
        if encoding is None or encoding.name != FILES:
            return None
        return load(Path(encoding.folder), encoding.settings, encoding.raw.dim)

    @property
    def spec(self) -> ExtractorSpec:
        timing = {} if self.first_row is None else {"first_row": self.first_row}
        return ExtractorSpec(FILES, "", {"rate": self.rate, **timing})

    def encode(self, track: Track, video: Path) -> np.ndarray:
        """Give a track's (T, dim) features: those that the index holds, or else its file's."""
        if (stored := track.stored_features()) is not None:
            return stored
        rows, first_row, _ = self._read(video)
        times = (np.arange(track.first_frame, track.end_frame) + 0.5) / FPS
        return interpolate_rows(rows, (times - first_row) * self.rate)

    def example(self, track: Track, video: Path) -> Example:
        """Make a query of a part of a track. There is no mirror image, so both views are one."""
        return Example.of_frames(np.stack([self.encode(track, video)] * 2))

    def duration(self, video: Path) -> float:
        """Measure a video in seconds, once its file is known to fit it."""
        return self._read(video)[2]

    def version(self, video: Path) -> int:
        """Give a number that changes with a video's file. It is negative, unlike a tracker's."""
        path, crc = self.file_of(video), 0
        try:
            with path.open("rb") as file:
                while block := file.read(2**22):
                    crc = zlib.crc32(block, crc)
        except OSError as error:
            raise BadFileError(path, error.strerror or "cannot be read") from None
        return -1 - (crc >> 1)

    def file_of(self, video: Path) -> Path:
        """Find the file that is named after a video: in the folder, or else beside the video.

        Among several, the one in folders that are named like the video's wins. An array file
        stands for its own video.
        """
        if is_array_file(video):
            return video
        found = self._named_after(video)
        if not (found and all(path.is_file() for path in found)):
            self.list_files()
            beside = (video.with_suffix(suffix) for suffix in ARRAY_SUFFIXES)
            found = self._named_after(video) or [path for path in beside if path.is_file()]
        if not found:
            wanted = f"{video.stem}.npy or another array of that name"
            if self.folder.is_dir():
                raise BadFileError(video, f"has no features: {self.folder} lacks {wanted}")
            advice = "if it has moved, give `corpus.add()` its new place as `features=`"
            raise BadFileError(
                video, f"its features were in {self.folder}, which is gone; {advice}"
            )
        best = max(_shared_folders(path, video) for path in found)
        first, *others = (path for path in found if _shared_folders(path, video) == best)
        if others:
            raise BadFileError(video, f"both {first} and {others[0]} are named after it; keep one")
        return first

    def list_files(self) -> None:
        """Look again at which files the folder holds, at any depth."""
        by_name = defaultdict(list)
        for here, folders, names in os.walk(self.folder):
            folders[:] = sorted(name for name in folders if name[0] != ".")
            for path in (Path(here, name) for name in sorted(names) if name[0] != "."):
                if is_array_file(path):
                    by_name[fold_filename(_named_path(path).name)].append(path)
        self._by_name = dict(by_name)

    def _named_after(self, video: Path) -> list[Path]:
        """List the folder's files with a video's name, but for those of its namesakes."""

        def of_namesake(path: Path) -> bool:
            other = video.parent.parent / _named_path(path).parent.name / video.name
            return path.parent != self.folder and other != video and other.is_file()

        names = dict.fromkeys(map(fold_filename, (video.stem, video.name)))
        return [p for name in names for p in self._by_name.get(name, ()) if not of_namesake(p)]

    def _usual_width(self) -> int:
        """Find the commonest width of the first few files, so that a stray one cannot decide."""
        if not self.folder.is_dir():
            raise BadFileError(self.folder, "no such folder")
        self.list_files()
        paths = list(islice((p for own in self._by_name.values() for p in own), _SAMPLED_FILES))
        if not paths:
            raise BadFileError(
                self.folder, f"holds no file that ends in {', '.join(ARRAY_SUFFIXES)}"
            )
        widths = Counter[int]()
        for path in paths:
            with suppress(BadFileError):
                widths[read_array(path).shape[1]] += 1
        # If none can be read, the first says why.
        return widths.most_common(1)[0][0] if widths else read_array(paths[0]).shape[1]

    def _read(self, video: Path) -> tuple[np.ndarray, float, float]:
        """Read a video's rows, and give them with the time of row 0 and the video's duration."""
        rows = read_array(path := self.file_of(video))
        if rows.shape[1] != self.dim:
            turned = "; it may need transposing" if len(rows) == self.dim else ""
            reason = f"has {rows.shape[1]} numbers a row, and the other features have {self.dim}"
            raise BadFileError(path, reason + turned)
        spanned, first_row = (len(rows) - 1) / self.rate, self.first_row
        if path == video:
            first_row = 0.5 / self.rate if first_row is None else first_row
            duration = spanned + first_row + max(first_row, 0.5 / self.rate)
            if duration > limits.MAX_VIDEO_SECONDS:
                raise LimitError(path, f"lasts more than {limits.MAX_VIDEO_SECONDS / 3600:g} hours")
            return rows, first_row, duration
        duration = tracking.duration(video)
        first_row = (duration - spanned) / 2 if first_row is None else first_row
        most = max(_MOST_UNCOVERED, self.first_row or 0) + 1 / self.rate
        if not -_MOST_PAST_END <= duration - first_row - spanned <= most:
            raise BadFileError(
                path,
                f"{len(rows)} rows at {self.rate:g} a second last {len(rows) / self.rate:.1f} s,"
                f" but {video.name} lasts {duration:.1f} s; check `rate=`",
            )
        return rows, first_row, duration


def _named_path(path: Path) -> Path:
    """Drop a file's suffix. In the layout TALK/features.mat, the folder has the name."""
    return path.parent if path.stem.lower() == "features" else path.with_suffix("")


def _shared_folders(path: Path, video: Path) -> int:
    """Count the innermost folders that have the same names above a file and above a video."""
    pairs = zip(_named_path(path).parent.parts[::-1], video.parent.parts[::-1], strict=False)
    return len(list(takewhile(lambda pair: pair[0] == pair[1], pairs)))


def load(
    folder: Path, settings: Mapping[str, int | float | str], dim: int | None = None
) -> FileExtractor:
    """Check the settings, and make the extractor. Without `dim`, the files decide the width."""
    if unknown := sorted(set(settings) - {"rate", "first_row"}):
        raise SignlookupError(f"files have no setting {unknown[0]!r}; they have rate and first_row")
    if "rate" not in settings:
        raise SignlookupError("features from files need their `rate=`, in rows a second")
    try:
        numbers = {name: float(value) for name, value in settings.items()}
    except ValueError:
        raise SignlookupError("`rate=` and `first_row=` are numbers") from None
    if not 0.5 <= numbers["rate"] <= 1000:
        raise SignlookupError(f"`rate=` is 0.5 to 1000 rows a second, not {numbers['rate']:g}")
    if not 0 <= (first := numbers.get("first_row", 0)) <= 10:
        raise SignlookupError(f"`first_row=` is a time from 0 to 10 seconds, not {first:g}")
    return FileExtractor(folder, numbers["rate"], numbers.get("first_row"), dim)
