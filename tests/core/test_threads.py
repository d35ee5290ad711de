"""Threads give results in order, take few items ahead, and leave BLAS as they found it."""

import threading
from concurrent.futures import ThreadPoolExecutor
from itertools import count

import numpy  # noqa: F401
import pytest
from threadpoolctl import threadpool_limits

from signlookup.core import threads
from signlookup.core.threads import at_most_threads, map_in_order, map_in_threads


@pytest.fixture(autouse=True)
def three_cores(monkeypatch):
    monkeypatch.delenv("OMP_NUM_THREADS", raising=False)
    monkeypatch.setattr(threads, "cores", lambda: 3)


def test_items_run_side_by_side_and_inner_calls_stay_in_their_thread():
    together = threading.Barrier(3, timeout=60)

    def work(number):
        together.wait()
        inner = map_in_threads(lambda _: threading.get_ident(), range(4))
        return number, set(inner) == {threading.get_ident()}

    assert map_in_threads(work, range(6)) == [(number, True) for number in range(6)]


def test_one_thread_is_used_when_asked_for(monkeypatch):
    def used():
        return set(map_in_threads(lambda _: threading.get_ident(), range(9)))

    with at_most_threads(1):
        assert used() == {threading.get_ident()}
    assert threading.get_ident() not in used()
    monkeypatch.setenv("OMP_NUM_THREADS", "1")
    assert used() == {threading.get_ident()}


def test_blas_gets_its_threads_back_even_after_an_error():
    def blas_threads(_=None):
        return {one["num_threads"] for one in threads._libraries().select(user_api="blas").info()}

    with threadpool_limits(2, "blas"):
        before = blas_threads()
        assert map_in_threads(blas_threads, range(2)) == [{1}, {1}]
        with pytest.raises(ZeroDivisionError):
            map_in_threads(lambda number: 1 / number, range(5))
        assert blas_threads() == before


def test_only_a_few_items_are_taken_ahead():
    endless = count()
    with ThreadPoolExecutor(2) as pool:
        results = map_in_order(pool, str, endless, 3)
        assert [next(results), next(results)] == ["0", "1"]
    assert next(endless) == 4


def test_an_error_ends_the_other_threads_at_their_next_item():
    begun = threading.Event()

    def work(fails):
        if fails and begun.wait(60):
            raise KeyboardInterrupt
        map_in_threads(lambda _: begun.set(), count())

    with pytest.raises(KeyboardInterrupt):
        map_in_threads(work, [True, False])
