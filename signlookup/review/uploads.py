"""A dropped clip or a webcam recording, held in memory so that its file can be deleted."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory

from signlookup import tracking
from signlookup.errors import BadFileError, NoSigningError
from signlookup.features.performances import signing_span
from signlookup.features.rests import sign_between
from signlookup.review import media
from signlookup.spans import Span
from signlookup.spotting.queries import signer_and_sign
from signlookup.timeline import to_frame, to_seconds
from signlookup.tracks import Track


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

    def film(self, start: float, end: float, *, whole: bool) -> media.Film:
        if self.suffix == ".pose":
            return media.Film(media.drawn(self.signer, start, min(end, self.duration)))
        with self.file() as path:
            return media.Film(media.filmed(path, start, end, None if whole else self.signer.box))


def read_upload(path: Path, name: str) -> Upload:
    """`path` ends in .pose or .mp4. Errors call it by `name`."""
    try:
        signer, sign = signer_and_sign(path)
        duration = tracking.duration(path)
        pose = path.suffix == ".pose"
        data = path.read_bytes() if pose else media.filmed(path, 0.0, duration, None)
    except BadFileError as error:
        raise BadFileError(name, error.reason.partition("; name a span")[0]) from None
    found = to_seconds(sign.first_frame), to_seconds(sign.end_frame)
    return Upload(name, data, path.suffix, max(duration, found[1]), signer, found)
