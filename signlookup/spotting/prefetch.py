"""This module tracks query clips in other processes while this one loads. It is quick to import."""

import os
from collections.abc import Iterator, Mapping, Sequence
from concurrent.futures import Future
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.core import limits
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.workers import Workers, cores

if TYPE_CHECKING:
    from signlookup.core.tracks import Track

_WORTH_WORKERS = 4
"""From this many clips, starting worker processes always saves time."""

_started: ContextVar["Mapping[str, Future[list[Track] | None]]"] = ContextVar("prefetched")


def prefetched_tracks(clip: str) -> "list[Track] | None":
    """Wait for a clip's tracks. Give None if it is not prefetched, or too long to be a query."""
    tracking = _started.get({}).get(clip)
    return tracking.result() if tracking else None


def cancel_prefetch() -> None:
    """Give up tracking the clips that have not been begun."""
    for tracking in _started.get({}).values():
        tracking.cancel()


@contextmanager
def prefetch_tracks(
    asked: Sequence[str], *, starting: bool = False, count: int | None = None
) -> Iterator[None]:
    """Start tracking the clips among some queries, for `prefetched_tracks` to collect.

    A few clips are worth a process only if this one is `starting`, with its imports still to come.
    At most `count` processes are started, by default one for each core.
    """
    started = _started.get({})
    # Path.is_file raises for a gloss that is too long to be a file name.
    clips = [text for text in dict.fromkeys(asked) if os.path.isfile(text)]  # noqa: PTH113
    clips = [clip for clip in clips if clip not in started]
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

    with Workers(count) as workers:
        token = _started.set({**started, **{c: workers.threads.submit(track, c) for c in clips}})
        try:
            yield
        finally:
            _started.reset(token)


def _tracks(path: Path) -> "list[Track] | None":
    from signlookup import tracking

    return tracking.track(path) if tracking.duration(path) <= limits.MAX_QUERY_SECONDS else None
