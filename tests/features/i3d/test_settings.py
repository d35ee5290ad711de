import pytest
import torch

from signlookup import Corpus
from signlookup.features import i3d, pose
from signlookup.features.i3d.checkpoints import network_part
from signlookup.features.i3d.recipes import RECIPES, Settings, read_settings
from signlookup.spotting.rank import read_transformer
from signlookup.weight_files import SHIPPED, write_parts

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", RECIPES)
def test_windows_are_exact_unless_the_network_does_not_look_along_time(name):
    windows = "shared" if name == "r50-imagenet" else "exact"
    assert read_settings({}, RECIPES[name]) == Settings(224, 25, 4, windows)


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ({}, Settings(64, 25, 12, "shared")),
        ({"size": 96}, Settings(96, 25, 12, "shared")),
        ({"rate": 12.5}, Settings(64, 12.5, 8, "shared")),
        ({"windows": "exact"}, Settings(64, 25, 4, "exact")),
    ],
)
def test_a_trained_model_fills_in_its_own_settings(given, expected, checkpoints, tmp_path):
    base, path = i3d.load("wlasl", weights=checkpoints["wlasl"]), tmp_path / "mine.safetensors"
    trained = Settings(64, 25, 12, "shared")
    write_parts(path, {"i3d": network_part(base.network, base.recipe, trained)})

    assert i3d.load("wlasl", weights=path, settings=given).settings == expected
    assert i3d.load(weights=path).recipe.name == "wlasl"


@pytest.mark.parametrize(("windows", "stride"), [("shared", 4), ("exact", 1)])
def test_an_index_keeps_settings_that_are_not_the_default(windows, stride, checkpoints, tmp_path):
    settings = {"size": 32, "rate": 25, "stride": stride, "windows": windows}
    made = Corpus(
        tmp_path / "index", features="i3d:wlasl", weights=checkpoints["wlasl"], settings=settings
    )
    made.create()
    before = made.store.encoding

    for reopened in (Corpus(made.path), Corpus(made.path, weights=checkpoints["wlasl"])):
        reopened.reencode()
        assert reopened.extractor.spec.settings == settings
        assert reopened.store.encoding == before


def test_only_i3d_takes_cuda_unasked(checkpoints, monkeypatch):
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)

    assert i3d.load("wlasl", weights=checkpoints["wlasl"]).device.type == "cuda"
    assert pose.load().network.as_input([0]).device == "cpu"
    assert read_transformer(SHIPPED)[0].network.as_input([0]).device == "cpu"
