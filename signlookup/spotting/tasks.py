"""This module runs the tasks of a long job: in this process, on all cores, or on a Ray cluster."""

import operator
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from dataclasses import dataclass
from typing import TypeVar

from signlookup.core.errors import SignlookupError, check_at_least
from signlookup.core.threads import at_most_threads, map_in_order, one_blas_thread
from signlookup.core.workers import WorkerError, Workers, cores
from signlookup.indexing.cluster import cluster_workers
from signlookup.spotting.rank import Ranker

T = TypeVar("T")

WORTH_PROCESSES = 8000
"""A job that scores so many windows takes a few seconds, which pays for starting processes."""
_TIMEOUT = 6 * 3600.0


@dataclass(frozen=True)
class Hardware:
    """This says where a job may run: on so many `workers`, or on the `ray` cluster."""

    workers: int | None = None
    ray: str | None = None

    def __post_init__(self) -> None:
        check_at_least(1, workers=self.workers)


@dataclass(frozen=True)
class TaskRunner:
    """A task runner calls functions in its `pool` of workers or, if it has none, in this process.

    A task for a pool must be one that `pickle` can send.
    """

    pool: Workers | None = None

    def run(self, tasks: Iterable[Callable[[], T]]) -> Iterator[T]:
        """Give the result of each task, in order. Only a few tasks are made ahead of their turn."""
        if (pool := self.pool) is None:
            return map(operator.call, tasks)

        def call(task: Callable[[], T]) -> T:
            try:
                return pool.call(task, timeout=_TIMEOUT)
            except WorkerError as error:
                advice = "if memory is short, give fewer `workers=`"
                raise WorkerError(f"a part of this job failed: {error}; {advice}") from None

        return map_in_order(pool.threads, call, tasks, 2 * pool.count)


@contextmanager
def task_runner(
    hardware: Hardware, rankers: Iterable[Ranker], windows: float
) -> Iterator[TaskRunner]:
    """Start the workers for a job in which some rankers score about so many `windows`."""
    parallel, count = all(ranker.parallel for ranker in rankers), hardware.workers or cores()
    if hardware.ray and not parallel:
        raise SignlookupError("`ray=` needs one of the built-in scorers, on the CPU")
    with ExitStack() as stack, one_blas_thread(), at_most_threads(count):
        pool = None
        if hardware.ray:
            pool, _ = stack.enter_context(cluster_workers(hardware.ray, "cpu"))
        elif parallel and count > 1 and windows >= WORTH_PROCESSES:
            pool = stack.enter_context(Workers(min(count, int(2 * windows // WORTH_PROCESSES))))
            for _ in range(pool.count):  # They load while this process prepares their tasks.
                pool.threads.submit(pool.call, _load)
        yield TaskRunner(pool)


def _load() -> None:
    """Import what every task needs."""
    import signlookup.spotting.pipeline  # noqa: F401
