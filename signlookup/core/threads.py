"""This module shares NumPy's work among threads, each of which runs BLAS on one core.

BLAS's own threads gain nothing on the small products of a search. They only wait for each other,
and take the cores from other work while they do.
"""

import os
import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from concurrent.futures import CancelledError, Executor, Future, ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from functools import cache
from itertools import chain, islice
from typing import TYPE_CHECKING, TypeVar

from signlookup.core.workers import cores

if TYPE_CHECKING:
    from threadpoolctl import ThreadpoolController

T = TypeVar("T")
R = TypeVar("R")

_MOST_THREADS = 8
"""More threads than this would mostly wait for Python's lock."""
_LARGEST_BLOCK = 31 * 2**20
"""This many bytes are just under the most that `_keep_freed_memory` can ask for."""

_local = threading.local()
_lock, _limit, _holders = threading.Lock(), ExitStack(), 0


@contextmanager
def one_blas_thread() -> Iterator[None]:
    """Keep BLAS to one thread. The limit is the whole process's, so the last holder lifts it."""
    global _holders
    with _lock:
        if not _holders:
            _limit.enter_context(_libraries().limit(limits=1, user_api="blas"))
        _holders += 1
    try:
        yield
    finally:
        with _lock:
            _holders -= 1
            if not _holders:
                _limit.close()


@cache
def _libraries() -> "ThreadpoolController":
    from threadpoolctl import ThreadpoolController

    return ThreadpoolController()


@cache
def _keep_freed_memory() -> None:
    """Have the C library reuse the memory of one batch for the next.

    On Linux it keeps twice the size of the largest block that it has freed. Any more goes back to
    the system, and asking for it again took a quarter of a search's time.
    """
    bytes(_LARGEST_BLOCK)


@contextmanager
def at_most_threads(count: int) -> Iterator[None]:
    """Limit the threads of each `map_in_threads` that this thread calls."""
    before = getattr(_local, "most", _MOST_THREADS)
    _local.most = min(before, count)
    try:
        yield
    finally:
        _local.most = before


def _thread_count() -> int:
    """Count the threads to use. As in NumPy itself, OMP_NUM_THREADS can lower the number."""
    asked = os.environ.get("OMP_NUM_THREADS", "")
    most = getattr(_local, "most", _MOST_THREADS)
    most = min(most, int(asked) or most) if asked.isdecimal() else most
    return 1 if most == 1 else min(most, cores())


def map_in_threads(function: Callable[[T], R], items: Iterable[T]) -> list[R]:
    """Apply a function to each item, on all cores.

    A call from within the function uses no more threads. It also ends at its next item once the
    outer call has failed, so that Ctrl+C need not wait for a long search.
    """
    pending, count = iter(items), _thread_count()
    abandoned: threading.Event = getattr(_local, "abandoned", None) or threading.Event()

    def apply(item: T) -> R:
        if abandoned.is_set():
            raise CancelledError
        return function(item)

    def apply_in_pool(item: T) -> R:
        _local.most, _local.abandoned = 1, abandoned
        return apply(item)

    _keep_freed_memory()
    with one_blas_thread():
        first = list(islice(pending, 2))
        if count == 1 or len(first) < 2:
            return list(map(apply, chain(first, pending)))
        try:
            pool = _pool(count, os.getpid())
            return list(map_in_order(pool, apply_in_pool, chain(first, pending), 2 * count))
        finally:
            abandoned.set()


@cache
def _pool(count: int, process: int) -> ThreadPoolExecutor:
    """Keep a pool for each process, since new threads often start on one core and stay there."""
    return ThreadPoolExecutor(count, "signlookup")


def map_in_order(
    pool: Executor, function: Callable[[T], R], items: Iterable[T], ahead: int
) -> Iterator[R]:
    """Do as `Executor.map` does, but take only `ahead` items at a time, to bound the memory."""
    running: deque[Future[R]] = deque()
    try:
        for item in items:
            running.append(pool.submit(function, item))
            if len(running) >= ahead:
                yield running.popleft().result()
        while running:
            yield running.popleft().result()
    finally:
        for future in running:
            future.cancel()
