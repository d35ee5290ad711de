"""The build hook, with the real pip and a folder of wheels in place of an index."""

import os
import zipfile

import pytest

import hatch_build
from signlookup.tracking.litert import MODELS

pytestmark = pytest.mark.slow


@pytest.fixture
def offer(tmp_path, monkeypatch):
    """Pip sees no mediapipe wheel but the one that this writes."""
    wheels = tmp_path / "wheels"
    wheels.mkdir()
    monkeypatch.setenv("PIP_CONFIG_FILE", os.devnull)
    monkeypatch.setenv("PIP_NO_INDEX", "1")
    monkeypatch.setenv("PIP_FIND_LINKS", wheels.as_uri())

    def write(files):
        path = wheels / "mediapipe-0.10.14-cp311-cp311-manylinux2014_x86_64.whl"
        with zipfile.ZipFile(path, "w") as wheel:
            about = "mediapipe-0.10.14.dist-info"
            wheel.writestr(
                f"{about}/METADATA", "Metadata-Version: 2.1\nName: mediapipe\nVersion: 0.10.14\n"
            )
            wheel.writestr(f"{about}/WHEEL", "Wheel-Version: 1.0\n")
            for name, content in files.items():
                wheel.writestr(hatch_build.FILES[name], content)
        return path

    return write


def read(folder):
    return {name: (folder / name).read_bytes() for name in hatch_build.FILES}


def test_models_are_fetched_when_missing_or_damaged_and_only_then(offer, tmp_path):
    folder, wheel = tmp_path / "models", offer(read(MODELS))

    hatch_build.place_models(folder)
    (folder / hatch_build.MODELS[0]).write_bytes(b"cut short")
    hatch_build.place_models(folder)
    wheel.unlink()
    hatch_build.place_models(folder)

    assert read(folder) == read(MODELS)
    assert b"Apache License" in read(folder)["LICENSE"]


def test_a_failed_download_gives_pips_reason(offer, tmp_path):
    with pytest.raises(SystemExit, match=r"could not download.*\n.*No matching distribution"):
        hatch_build.place_models(tmp_path / "models")


@pytest.mark.parametrize("names", [hatch_build.FILES, ["LICENSE"]], ids=["changed", "lacking"])
def test_other_models_are_refused(offer, tmp_path, names):
    offer(dict.fromkeys(names, b"something else"))

    with pytest.raises(SystemExit, match="wrong checksum"):
        hatch_build.place_models(tmp_path / "models")

    assert not (tmp_path / "models").exists()
