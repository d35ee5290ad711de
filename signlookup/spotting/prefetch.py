"""Tracking the clips of queries in other processes, while this one gets ready. Light to import."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.core import limits
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.workers import Workers, cores

if TYPE_CHECKING:
    from signlookup.core.tracks import Track

Prefetched = Mapping[str, "Future[list[Track] | None]"]
"""The tracks of each query that is a file; None if it is too long to be one."""

_WORTH_WORKERS = 4


@contextmanager
def prefetch_tracks(asked: Sequence[str], *, starting: bool = False) -> Iterator[Prefetched]:
    """A few clips are worth a process only to one that is `starting`, with its imports to come."""
    # Path.is_file raises for a gloss that is too long to be a file name.
    clips = [text for text in dict.fromkeys(asked) if os.path.isfile(text)]  # noqa: PTH113
    if len(clips) < _WORTH_WORKERS:
        spare = starting and cores() > 1
        clips = [clip for clip in clips if spare and not clip.lower().endswith(".pose")]

    def track(clip: str) -> "list[Track] | None":
        try:
            return workers.call(_tracks, Path(clip))
        except BadFileError:
            raise
        except SignlookupError as error:
            raise BadFileError(clip, str(error)) from None

    with Workers() as workers:
        yield {clip: workers.threads.submit(track, clip) for clip in clips}


def _tracks(path: Path) -> "list[Track] | None":
    from signlookup import tracking

    return tracking.track(path) if tracking.duration(path) <= limits.MAX_QUERY_SECONDS else None
