"""This module runs a job's tasks on a Ray cluster, whose nodes must see the same paths."""

import logging
import os
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import CancelledError
from contextlib import contextmanager
from typing import Any, TypeVar
from urllib.parse import urlsplit

from signlookup.core import workers
from signlookup.core.errors import SignlookupError
from signlookup.core.workers import WorkerError, Workers, call_with_timeout

T = TypeVar("T")
_RETRIES = 3
_MAX_TASKS = 1024
_CONNECT_SECONDS = 10


@contextmanager
def cluster_workers(address: str, device: str | None) -> Iterator[tuple[Workers, Workers]]:
    """Connect to Ray, and give the workers that track and those that encode, on GPUs if any."""
    os.environ.setdefault("RAY_USAGE_STATS_ENABLED", "0")
    try:
        import ray
    except ImportError:
        raise SignlookupError(
            "`ray=` needs Ray: run `pip install '.[ray]'` in a clone of signlookup"
        ) from None

    # A notebook that is already connected keeps its connection.
    must_connect = not ray.is_initialized()
    if must_connect:
        _check_address(address)
        try:
            ray.init(address, log_to_driver=False, logging_level=logging.ERROR)
        except (ConnectionError, RuntimeError, ValueError) as error:
            cause = str(error).partition("\n")[0]
            raise SignlookupError(f"cannot reach Ray at {address}: {cause}") from None
    try:
        resources = ray.cluster_resources()
        cpus, gpus = int(resources.get("CPU", 0)), int(resources.get("GPU", 0))
        on_gpu = gpus > 0 and device != "cpu"
        encoding_slots = gpus if on_gpu else cpus
        with _RayWorkers(cpus, 0) as trackers, _RayWorkers(encoding_slots, on_gpu) as encoders:
            yield trackers, encoders
    finally:
        if must_connect:
            ray.shutdown()


def _check_address(address: str) -> None:
    """Refuse a wrong address: Ray would retry it for minutes, or start a cluster of its own."""
    if address == "auto":
        return
    try:
        place = urlsplit(address if "://" in address else f"//{address}")
        host, port = place.hostname, place.port
    except ValueError:
        host = port = None
    if not host or not port:
        raise SignlookupError(f"give the Ray cluster as HOST:PORT or auto, not {address!r}")
    try:
        socket.create_connection((host, port), _CONNECT_SECONDS).close()
    except OSError as error:
        raise SignlookupError(f"cannot reach Ray at {address}: {error.strerror or error}") from None


def _task(function: Callable[..., T], arguments: tuple[Any, ...], timeout: float) -> T | Exception:
    """Run one task, and return its error, since Ray rewrites the type and text of a raised one."""
    try:
        return call_with_timeout(function, arguments, timeout)
    except SignlookupError as error:
        return error


class _RayWorkers(Workers):
    """These workers run each call as a Ray task, which is retried if its worker dies."""

    def __init__(self, slots: int, gpus: int) -> None:
        import ray

        # More tasks than slots keeps every node busy, and tells an autoscaler that there is work.
        super().__init__(min(max(2 * slots, 4), _MAX_TASKS))
        self.cores = max(slots, 1)
        self._remote: Any = ray.remote(num_gpus=int(gpus), max_retries=_RETRIES, max_calls=0)(_task)

    def call(self, function: Callable[..., T], *arguments: Any, timeout: float | None = None) -> T:
        import ray

        task = self._remote.remote(function, arguments, timeout or workers.TIMEOUT)
        while not self._closed:
            try:
                result: T | Exception = ray.get(task, timeout=1)
            except ray.exceptions.GetTimeoutError:
                continue
            except (ray.exceptions.WorkerCrashedError, ray.exceptions.OutOfMemoryError):
                raise WorkerError(f"{1 + _RETRIES} workers died or hung reading it") from None
            except ray.exceptions.RayError as error:
                cause = str(error).strip().splitlines()[-1]
                raise SignlookupError(f"Ray failed: {cause}") from None
            if isinstance(result, Exception):
                raise result
            return result
        ray.cancel(task, force=True)
        raise CancelledError
