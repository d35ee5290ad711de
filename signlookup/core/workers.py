"""This module runs calls in worker processes, which may crash or hang without ending the run."""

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
"""A worker counts as hung after this many seconds. A piece of video takes a few."""

_ONE_THREAD = dict.fromkeys(("OMP_NUM_THREADS", "OPENBLAS_NUM_THREADS", "MKL_NUM_THREADS"), "1")


class WorkerError(SignlookupError):
    """A call crashed, hung or raised an unexpected exception."""


def as_worker_error(error: Exception) -> WorkerError:
    """Wrap an unexpected exception, so that one odd file cannot end a run of days."""
    cause = str(error).partition("\n")[0]
    return WorkerError(f"could not be processed ({type(error).__name__}: {cause})")


def cores() -> int:
    """Count the cores that this process may use, which in a container is fewer than it sees."""
    seen = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    with suppress(OSError, ValueError):
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(seen, math.ceil(int(quota) / int(period)))
    return seen


def call_with_timeout(function: Callable[..., T], arguments: tuple[Any, ...], timeout: float) -> T:
    """Call a function in a worker, and end the worker after `timeout`, even if stuck in C code."""
    with Path(os.devnull).open("w") as nowhere:
        faulthandler.dump_traceback_later(timeout, exit=True, file=nowhere)
        try:
            return function(*arguments)
        except SignlookupError:
            raise
        except Exception as error:
            raise as_worker_error(error) from error
        finally:
            faulthandler.cancel_dump_traceback_later()


class Workers:
    """This is a pool of up to `count` processes, which are started as needed.

    Functions must be importable by name. `call` blocks, so concurrency comes from `threads`, which
    has one thread for each process.
    """

    def __init__(
        self, count: int | None = None, environment: Mapping[str, str] = _ONE_THREAD
    ) -> None:
        self.count = self.cores = count or cores()
        self.threads = ThreadPoolExecutor(self.count)
        self._environment = environment
        self._lock = threading.Lock()
        self._idle: list[Child] = []
        self._started: set[Child] = set()
        self._closed = False

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        """Call a function in a worker. If the worker dies or hangs, a new one tries once more."""
        timeout = timeout or TIMEOUT
        for _ in range(2):
            child, began = self._take(), time.monotonic()
            try:
                return child.call(call_with_timeout, function, arguments, timeout)
            except ChildDiedError as error:
                hung = time.monotonic() - began >= timeout
                cause = f"hung for {timeout:.0f} s" if hung else f"crashed ({error})"
            finally:
                with self._lock:
                    if child.alive:
                        self._idle.append(child)
                    else:
                        self._started.discard(child)
        raise WorkerError(f"the process reading it {cause}, twice")

    def map(
        self, function: Callable[[Any], T], items: Iterable[Any]
    ) -> Iterator[T | SignlookupError]:
        """Yield each item's result, or the error that it raised, in order."""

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
        """Stop the processes, and cancel the calls that have not begun."""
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
