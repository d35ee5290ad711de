"""Against a real cluster of one node, started here, which talks to loopback only."""

import os
import shutil
import socket
import sys
import tempfile
from importlib.util import find_spec
from pathlib import Path

import numpy as np
import pytest

from signlookup import Corpus, SignlookupError
from signlookup.indexing import pipeline, tasks
from signlookup.linking import run as linking
from tests.indexing import faults

pytestmark = [
    pytest.mark.slow,
    pytest.mark.skipif(not find_spec("ray"), reason="needs the ray extra"),
]


@pytest.fixture
def loopback_only(monkeypatch):
    """Set before Ray is imported, which is when it reads some of these."""
    assert (
        "ray" not in sys.modules or not sys.modules["ray"]._private.ray_constants.ENABLE_RAY_CLUSTER
    )
    monkeypatch.setenv("RAY_USAGE_STATS_ENABLED", "0")
    # With reporting off, a head node still reports once that it is off. No URL, no report.
    monkeypatch.setenv("RAY_USAGE_STATS_REPORT_URL", "off")
    # Despite its name, this keeps Ray to 127.0.0.1 on Linux too.
    monkeypatch.setenv("RAY_ENABLE_WINDOWS_OR_OSX_CLUSTER", "0")
    with tempfile.TemporaryDirectory() as home:
        # Without this file a head node asks three clouds' metadata servers where it is running,
        # even with usage reporting off.
        Path(home, "ray_bootstrap_config.yaml").write_text("{}")
        monkeypatch.setenv("HOME", home)
        monkeypatch.setenv("RAY_TMPDIR", home)
        monkeypatch.setenv("PYTHONPATH", os.pathsep.join(filter(None, sys.path)))
        yield


@pytest.fixture
def address(loopback_only):
    from ray.cluster_utils import Cluster

    node = {"num_cpus": 1, "include_dashboard": False, "object_store_memory": 80 * 2**20}
    cluster = Cluster(initialize_head=True, head_node_args=node)
    try:
        yield cluster.address
    finally:
        cluster.shutdown()


def test_a_worker_killed_midway_changes_no_hit(address, short_video, query, tmp_path, monkeypatch):
    video = shutil.copy(short_video, tmp_path / "unlucky.mp4")
    (tmp_path / "empty.mp4").touch()
    monkeypatch.setattr(pipeline, "TRACK_FRAMES", 25)
    local, spread = Corpus(tmp_path / "local"), Corpus(tmp_path / "spread")
    expected = local.add([video, tmp_path / "empty.mp4"])

    monkeypatch.setattr(tasks, "track_piece", faults.track_piece)
    report = spread.add([video, tmp_path / "empty.mp4"], ray=address)
    assert video.with_suffix(".died").exists()
    assert [str(error) for error in report.skipped] == [str(expected.skipped[0])]
    assert np.array_equal(spread.store.landmarks(1), local.store.landmarks(1), equal_nan=True)
    assert spread.search(query) == local.search(query) != []


def test_a_wrong_address_is_one_line(loopback_only, short_video, tmp_path):
    corpus = Corpus(tmp_path / "index")
    with socket.socket() as deaf:
        deaf.bind(("127.0.0.1", 0))
        with pytest.raises(SignlookupError, match="cannot reach Ray"):
            corpus.add(short_video, ray=f"127.0.0.1:{deaf.getsockname()[1]}")
    with pytest.raises(SignlookupError, match="HOST:PORT"):
        corpus.add(short_video, ray="local")


def test_link_and_evaluate_give_the_same_on_a_cluster(address, pose_corpus, poses, monkeypatch):
    monkeypatch.setattr(linking, "_prefers_search", lambda *_: False)
    pose_corpus.import_annotations(poses.annotations)
    spread, table = pose_corpus.link(ray=address), pose_corpus.store.links
    table.forget(table.entries())
    assert spread == pose_corpus.link() != []
    assert pose_corpus.evaluate(ray=address).as_dict() == pose_corpus.evaluate().as_dict()
