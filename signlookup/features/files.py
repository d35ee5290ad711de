"""This extractor computes nothing: it reads each video's features from a file in a folder."""

import os
import zlib
from collections import Counter, defaultdict
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from filecmp import cmp
from functools import lru_cache
from itertools import islice, takewhile
from pathlib import Path

import numpy as np

from signlookup import tracking
from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError, SignlookupError
from signlookup.core.extractor import Example, ExtractorSpec, interpolate_rows
from signlookup.core.progress import OnSkip
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.features.array_files import ARRAY_SUFFIXES, is_array_file, read_array
from signlookup_index.records import FILES, Encoding
from signlookup_index.selection import fold_filename

_MOST_UNCOVERED, _MOST_PAST_END = 1.5, 0.25
"""The rows may stop so many seconds short of the end of their video, or reach so many past it.

A network that reads windows of frames has no row for the first and the last half window.
"""
_MOST_CENTRED = 0.5
"""Rows are centred only if they leave so many seconds at each end. More may be a lost tail."""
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
        return _of_index(encoding.folder, (*encoding.settings.items(),), encoding.raw.dim)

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

    def with_own_files(
        self, videos: Sequence[Path], known: Iterable[Path], skip: OnSkip
    ) -> list[Path]:
        """List the videos that have a file to themselves, and skip the rest.

        A file stays with the `known` video or clip that has it, and goes also to copies of that.
        """
        asked, owners = set(videos), defaultdict(list)
        # The folder is listed once for many videos, and for one only if its file is not found.
        find = self.file_of
        if len(videos) > 1:
            self.list_files()
            find = self._choose
        stems = {fold_filename(video.stem) for video in videos}
        earlier = {p for p in known if fold_filename(p.stem) in stems and p.is_file()}
        for path in dict.fromkeys([*sorted(earlier), *videos]):
            try:
                owners[find(path)].append(path)
            except BadFileError as error:
                if path in asked:
                    skip(error)
        own = set()
        for file, paths in owners.items():
            for path in paths:
                rivals = (p for p in paths if p != path and file not in (p, path))
                others = (rival for rival in rivals if not cmp(rival, path, shallow=False))
                if path in earlier or not (other := next(others, None)):
                    own.add(path)
                else:
                    advice = "put each one's file in a folder that is named like the video's"
                    skip(BadFileError(path, f"{file} is named after {other} too; {advice}"))
        return [video for video in videos if video in own]

    def file_of(self, video: Path) -> Path:
        """Find the file that is named after a video: in the folder, or else beside the video.

        Among several, the one in folders that are named like the video's wins. An array file
        stands for its own video.
        """
        if self._by_name:
            with suppress(BadFileError, OSError):
                if (path := self._choose(video)).is_file():
                    return path
        self.list_files()
        return self._choose(video)

    def _choose(self, video: Path) -> Path:
        """Do as `file_of` does, among the files as they were last listed."""
        if is_array_file(video):
            return video
        beside = [
            path for suffix in ARRAY_SUFFIXES if (path := video.with_suffix(suffix)).is_file()
        ]
        found = self._named_after(video) or beside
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
        others += (p for p in beside if not cmp(p, first, shallow=False) and self._fits(p))
        if others:
            raise BadFileError(video, f"both {first} and {others[0]} are named after it; keep one")
        return first

    def _fits(self, path: Path) -> bool:
        """Tell whether a file may hold features of this kind."""
        with suppress(BadFileError):
            return bool(read_array(path).shape[1] == self.dim)
        return False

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
        most = _MOST_CENTRED if self.first_row is None else max(_MOST_UNCOVERED, first_row)
        if not -_MOST_PAST_END <= duration - first_row - spanned <= most + 1 / self.rate:
            raise BadFileError(
                path,
                f"{len(rows)} rows at {self.rate:g} a second last {len(rows) / self.rate:.1f} s,"
                f" but {video.name} lasts {duration:.1f} s; check `rate=` and `first_row=`",
            )
        return rows, first_row, duration


@lru_cache(maxsize=4)
def _of_index(
    folder: str, settings: tuple[tuple[str, int | float | str], ...], dim: int
) -> FileExtractor:
    """Keep an index's extractor, so that its folder is not listed again for each query."""
    return load(Path(folder), dict(settings), dim)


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
