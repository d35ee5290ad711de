"""Fixtures for every package's tests. Those of session scope are shared: copy before changing."""

import os
import shutil
import sys
import zlib
from pathlib import Path
from typing import NamedTuple

import pytest
from filelock import FileLock

SHARED = Path(__file__).resolve().parents[2] / "shared"


class Run(NamedTuple):
    code: int
    stdout: str
    stderr: str


def pytest_collection_modifyitems(items):
    """Mark the tests that need a browser, and as slow those that need videos or a server."""
    for item in items:
        fixtures = set(getattr(item, "fixturenames", ()))
        if "browser" in fixtures:
            item.add_marker(pytest.mark.browser)
        if fixtures & {"footage", "model_files", "shared", "server"}:
            item.add_marker(pytest.mark.slow)


@pytest.fixture(autouse=True)
def _no_ambient_index(monkeypatch):
    """A developer's own index and database must never be what a test opens."""
    monkeypatch.delenv("SIGNLOOKUP_INDEX", raising=False)
    monkeypatch.delenv("SIGNLOOKUP_DATABASE", raising=False)


@pytest.fixture(autouse=True)
def _no_real_time_priority():
    """As root, the AV1 encoder makes its caller a real-time process, which starves a browser."""
    yield
    if hasattr(os, "sched_getscheduler") and os.sched_getscheduler(0) == os.SCHED_FIFO:
        os.sched_setscheduler(0, os.SCHED_OTHER, os.sched_param(0))


@pytest.fixture(scope="session", autouse=True)
def _elan_opens_what_is_written():
    """Every ELAN file that a test has the product write is checked, at the moment it is written."""
    from signlookup.formats import outputs
    from tests.formats.elan import check_eaf

    def write_and_check(path, data, write=outputs._write):
        write(path, data)
        if b"<ANNOTATION_DOCUMENT" in data:
            check_eaf(path, SHARED / "formats/EAFv3.0.xsd")

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(outputs, "_write", write_and_check)
        yield


@pytest.fixture(scope="session")
def shared():
    """Real data that lies beside the repository and cannot be distributed with it."""
    if not (SHARED / "data").is_dir():
        pytest.skip("needs ../shared")
    return SHARED


@pytest.fixture(scope="session")
def footage(tmp_path_factory, pytestconfig):
    """The drawn dictionary and corpus as videos, cached until the code that draws them changes."""
    from signlookup.demo import footage as module

    folder = tmp_path_factory.mktemp("footage")
    if not hasattr(pytestconfig, "cache"):
        return module.write_footage(folder)
    code = b"".join(map(Path.read_bytes, sorted(Path(module.__file__).parent.glob("*.py"))))
    kept = pytestconfig.cache.mkdir(f"footage-{zlib.crc32(code):08x}")
    with FileLock(kept.with_suffix(".lock")):  # Tests run in several processes.
        if not (kept / "complete").exists():
            module.write_footage(kept)
            (kept / "complete").touch()
    shutil.copytree(kept, folder, ignore=shutil.ignore_patterns("complete"), dirs_exist_ok=True)
    return module.DemoFiles.at(folder)


@pytest.fixture(scope="session")
def poses(tmp_path_factory):
    """The same performances as .pose files."""
    from signlookup.demo.footage import write_poses

    return write_poses(tmp_path_factory.mktemp("poses"))


@pytest.fixture
def pose_corpus(poses, tmp_path):
    """A fresh Corpus over `poses.corpus`, in `tmp_path / "index"`."""
    from signlookup import Corpus

    corpus = Corpus(tmp_path / "index")
    corpus.add([poses.corpus])
    return corpus


@pytest.fixture(scope="session")
def video_index(footage, tmp_path_factory):
    """The folder of an index over `footage.corpus`."""
    from signlookup import Corpus

    folder = tmp_path_factory.mktemp("video-index") / "index"
    Corpus(folder).add([footage.corpus])
    return folder


@pytest.fixture
def cli(monkeypatch, capsys):
    """Run `signlookup ARGS...` in this process, through the real entry point."""
    from signlookup_cli.main import main

    def run(*args):
        capsys.readouterr()
        monkeypatch.setattr(sys, "argv", ["signlookup", *map(str, args)])
        try:
            main()
            code = 0
        except SystemExit as stop:
            code = stop.code or 0
        return Run(code, *capsys.readouterr())

    return run


@pytest.fixture
def noisy_model(tmp_path):
    """The file mine.safetensors, with the shipped Transformer and a disturbed encoder."""
    from dataclasses import replace

    import numpy as np

    from signlookup.features import pose
    from signlookup.weight_files import SHIPPED, read_part, write_parts

    encoder, spotter = read_part(SHIPPED, "encoder"), read_part(SHIPPED, "spotter")
    random = np.random.default_rng(0)
    noisy = {
        name: (tensor * random.uniform(0, 2, tensor.shape)).astype(tensor.dtype)
        for name, tensor in encoder.tensors.items()
    }
    encoder = replace(encoder, tensors=noisy)
    features = spotter.config["features"] | {
        "weights_hash": pose.from_encoder(encoder).spec.weights_hash
    }
    spotter = replace(spotter, config=spotter.config | {"features": features})
    write_parts(model := tmp_path / "mine.safetensors", {"encoder": encoder, "spotter": spotter})
    return model
