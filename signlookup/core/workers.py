"""Worker processes that may crash or hang without stopping the run."""

import faulthandler
import math
import os
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import CancelledError, ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import Any, Self, TypeVar

from signlookup.core.errors import SignlookupError
from signlookup_index.child import Child, ChildDiedError

T = TypeVar("T")

TIMEOUT = 600.0
"""Seconds after which a worker counts as hung. A piece of video takes a few."""

ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerError(SignlookupError):
    """A call that crashed, hung or failed in a way that nobody foresaw."""


def unforeseen(error: Exception) -> WorkerError:
    """One odd file must not end a run of days, even if the fault is ours."""
    cause = str(error).partition("\n")[0]
    return WorkerError(f"could not be processed ({type(error).__name__}: {cause})")


def cores() -> int:
    """How many cores this process may use, which in a container is fewer than it sees."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(seen, math.ceil(int(quota) / int(period)))
    return seen


def guarded(function: Callable[..., T], arguments: tuple[Any, ...], timeout: float) -> T:
    """Runs in the worker, and ends it after `timeout`, even if it is stuck in C code."""
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(timeout, exit=True, file=nowhere)
        try:
            return function(*arguments)
        except SignlookupError:
            raise
        except Exception as error:
            raise unforeseen(error) from error
        finally:
            faulthandler.cancel_dump_traceback_later()


class Workers:
    """Up to `count` processes, started as needed. Functions must be importable by name.

    `call` blocks, so concurrency comes from `threads`, which has one thread for each process.
    """

    def __init__(
        self, count: int | None = None, environment: Mapping[str, str] = ONE_THREAD
    ) -> None:
        self.count = self.cores = count or cores()
        self.threads = ThreadPoolExecutor(self.count)
        self._environment = environment
        self._lock = threading.Lock()
        self._idle: list[Child] = []
        self._started: set[Child] = set()
        self._closed = False

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        """The function's result. If the worker dies or hangs, a new one tries once more."""
        timeout = timeout or TIMEOUT
        for _ in range(2):
            child, began = self._take(), time.monotonic()
            try:
                return child.call(guarded, function, arguments, timeout)
            except ChildDiedError as error:
                hung = time.monotonic() - began >= timeout
                cause = f"hung for {timeout:.0f} s" if hung else f"crashed ({error})"
            finally:
                with self._lock:
                    self._idle.append(child) if child.alive else self._started.discard(child)
        raise WorkerError(f"the process reading it {cause}, twice")

    def map(
        self, function: Callable[[Any], T], items: Iterable[Any]
    ) -> Iterator[T | SignlookupError]:
        """Each item's result, or the error that it raised, in order."""

        def attempt(item: Any) -> T | SignlookupError:
            try:
                return self.call(function, item)
            except SignlookupError as error:
                return error

        return self.threads.map(attempt, items)

    def _take(self) -> Child:
        with self._lock:
            if self._closed:
                raise CancelledError
            child = self._idle.pop() if self._idle else Child(self._environment)
            self._started.add(child)
            return child

    def close(self) -> None:
        with self._lock:
            self._closed = True
            children = list(self._started)
        for child in children:
            child.close()
        self.threads.shutdown(cancel_futures=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()
