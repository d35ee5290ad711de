import time

import pytest

from signlookup import tracking
from signlookup.core.errors import BadFileError
from signlookup.core.workers import WorkerError, Workers
from tests.indexing import faults


def test_a_worker_that_dies_or_hangs_is_replaced(tmp_path):
    with Workers(1) as pool:
        assert pool.call(faults.die_once, tmp_path / "marker") == "done"
        with pytest.raises(WorkerError, match="hung"):
            pool.call(time.sleep, 600, timeout=0.1)
        with pytest.raises(WorkerError, match="ValueError: invalid literal"):
            pool.call(int, "x")
        assert list(pool.map(faults.noisy, "ab")) == ["a", "b"]
        (error,) = pool.map(tracking.duration, [tmp_path / "absent.mp4"])
        assert isinstance(error, BadFileError) and "absent.mp4" in str(error)
        assert not pool.call(eval, "'torch' in __import__('sys').modules")
