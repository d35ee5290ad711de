import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pytest

from signlookup import Corpus, tracking
from signlookup.core import workers
from signlookup.indexing import pipeline, tasks
from tests.indexing import faults

pytestmark = pytest.mark.slow


def test_a_decoder_that_crashes_costs_only_its_own_file(short_video, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "track_piece", faults.track_piece)
    crash = shutil.copy(short_video, tmp_path / "crash.mp4")
    report = Corpus(tmp_path / "index").add([crash, short_video])
    assert report.added == [short_video]
    assert [(error.path, "crashed" in error.reason) for error in report.skipped] == [(crash, True)]


def test_a_decoder_that_hangs_is_given_up_on(short_video, short_pose, tmp_path, monkeypatch):
    monkeypatch.setattr(tasks, "track_piece", faults.track_piece)
    monkeypatch.setattr(workers, "TIMEOUT", 1.0)
    hang = shutil.copy(short_video, tmp_path / "hang.mp4")
    report = Corpus(tmp_path / "index").add([hang, short_pose])
    assert report.added == [short_pose]
    assert "hung" in report.skipped[0].reason


def descendants(pid):
    listed = subprocess.run(["ps", "-A", "-o", "pid=,ppid="], capture_output=True, text=True)
    pairs = [line.split() for line in listed.stdout.splitlines()]
    return [int(child) for child, parent in pairs if int(parent) == pid]


def is_running(pid):
    state = subprocess.run(["ps", "-o", "stat=", "-p", str(pid)], capture_output=True, text=True)
    return bool(state.stdout.strip()) and not state.stdout.strip().startswith("Z")


def wait_for(condition):
    deadline = time.monotonic() + 180
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.02)


@pytest.mark.skipif(not shutil.which("ps"), reason="needs ps")
@pytest.mark.parametrize("how", ["SIGKILL", "SIGINT"])
def test_an_interrupted_script_leaves_no_workers_and_is_carried_on(
    short_video, tmp_path, monkeypatch, how
):
    """The script has no __main__ guard, as a user's may not."""
    index, script = tmp_path / "index", tmp_path / "script.py"
    script.write_text(
        "import signal, sys\n"
        "from signlookup import Corpus\n"
        "from signlookup.indexing import pipeline\n"
        "signal.signal(signal.SIGINT, signal.default_int_handler)\n"
        "pipeline.TRACK_FRAMES = 12\n"
        "Corpus(sys.argv[1]).add(sys.argv[2], workers=1)\n"
    )
    command = [sys.executable, script, index, short_video]
    with subprocess.Popen(command, stderr=subprocess.DEVNULL) as process:
        wait_for(lambda: list(index.glob("pieces/*/*.npz")))
        os.kill(process.pid, signal.SIGSTOP)
        children = descendants(process.pid)
        process.send_signal(getattr(signal, how))
        process.send_signal(signal.SIGCONT)
    assert children
    wait_for(lambda: not any(map(is_running, children)))

    corpus, seen = Corpus(index), []
    assert corpus.store.videos() == []
    monkeypatch.setattr(pipeline, "TRACK_FRAMES", 12)
    assert corpus.add(short_video, workers=2, progress=seen.append).added == [short_video]
    assert 0 < seen[-1].resumed < seen[-1].done == seen[-1].total == tracking.duration(short_video)
    assert not list(Path(index).glob("pieces/*"))
    (track,) = corpus.store.tracks()
    assert np.isfinite(corpus.store.landmarks(track.id)[:, 0]).mean() > 0.9
