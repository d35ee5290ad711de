import hashlib
from dataclasses import replace

import pytest
import torch

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.features import i3d
from signlookup.features.i3d.checkpoints import published_file
from signlookup.features.i3d.recipes import RECIPES
from signlookup.features.load import load_extractor

pytestmark = pytest.mark.slow

STEM = "Conv3d_1a_7x7.conv3d.weight"


def test_the_hash_follows_the_tensors_and_not_the_file(checkpoints, trunk, tmp_path):
    torch.save(trunk | {STEM: trunk[STEM] * 2}, tmp_path / "other.pt")
    first = i3d.load("bsl1k", weights=checkpoints["bsl1k"]).spec
    same = i3d.load("kinetics", weights=checkpoints["kinetics"]).spec
    other = i3d.load("kinetics", weights=tmp_path / "other.pt").spec

    assert first.weights_hash == same.weights_hash != other.weights_hash
    assert (first.name, same.name) == ("i3d:bsl1k", "i3d:kinetics")


@pytest.mark.parametrize(
    ("change", "reason"),
    [
        ({STEM: torch.zeros(64, 2, 7, 7, 7)}, "optical-flow"),
        ({STEM: torch.zeros(64, 3, 5, 7, 7)}, "has shape"),
        ({STEM: torch.full((64, 3, 7, 7, 7), torch.nan)}, "not finite"),
        ({"Mixed_5c.b0.bn.bias": None}, "lacks 1 .* Mixed_5c.b0.bn.bias"),
    ],
)
def test_unusable_tensors_are_refused(change, reason, trunk, tmp_path):
    torch.save(trunk | change, tmp_path / "bad.pt")
    with pytest.raises(BadFileError, match=f"bad.pt: .*{reason}"):
        i3d.load("wlasl", weights=tmp_path / "bad.pt")


@pytest.mark.parametrize(
    ("recipe", "file", "reason"),
    [
        ("kinetics", "bsl1k", "like i3d:bsl1k"),
        ("wlasl", "bsldict", "like i3d:bsldict"),
        ("bsl1k", "wlasl", "no 'state_dict'"),
        ("bsldict", "kinetics", "lacks 6 "),
    ],
)
def test_another_recipes_file_is_refused(recipe, file, reason, checkpoints):
    with pytest.raises(BadFileError, match=reason):
        i3d.load(recipe, weights=checkpoints[file])


def test_without_a_recipe_or_weights_bsl1k_is_downloaded(server, checkpoints):
    server.files["/bsl1k.pth.tar"] = checkpoints["bsl1k"].read_bytes()
    assert load_extractor("I3D").spec.name == "i3d:bsl1k"


@pytest.mark.parametrize("recipe", ["bsl1k", "bsldict"])
def test_without_a_recipe_the_layout_of_the_weights_chooses(recipe, checkpoints, server):
    assert load_extractor("i3d", weights=checkpoints[recipe]).spec.name == f"i3d:{recipe}"
    assert not server.requests


def test_a_layout_of_several_recipes_is_kinetics_only_with_its_400_classes(
    checkpoints, trunk, tmp_path
):
    classifier = {"logits.conv3d.weight": torch.zeros(400, 1024, 1, 1, 1)}
    torch.save(trunk | classifier, tmp_path / "any.pt")

    assert i3d.load(weights=tmp_path / "any.pt").spec.name == "i3d:kinetics"
    with pytest.raises(BadFileError, match=r"c\.pt: .*name its recipe: i3d:kinetics .*i3d:wlasl"):
        i3d.load(weights=checkpoints["wlasl"])


class Touch:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_code_in_a_checkpoint_is_not_run(tmp_path):
    torch.save({"state_dict": Touch(tmp_path / "ran")}, tmp_path / "code.pt")
    with pytest.raises(BadFileError, match="holds code"):
        i3d.load("bsl1k", weights=tmp_path / "code.pt")
    assert not (tmp_path / "ran").exists()


@pytest.mark.parametrize("content", [None, b"", b"<html>Not found</html>", b"12345678{"])
def test_a_missing_or_damaged_file_is_named(content, tmp_path):
    if content is not None:
        (tmp_path / "i3d.pt").write_bytes(content)
    with pytest.raises(BadFileError, match=r"i3d\.pt"):
        i3d.load("kinetics", weights=tmp_path / "i3d.pt")


def test_weights_are_downloaded_once_with_a_progress_bar(server, checkpoints, capsys):
    server.files["/bsl1k.pth.tar"] = checkpoints["bsl1k"].read_bytes()

    first, second = i3d.load("bsl1k"), i3d.load("bsl1k")

    assert first.spec == second.spec == i3d.load("bsl1k", weights=checkpoints["bsl1k"]).spec
    assert server.requests == ["/bsl1k.pth.tar"]
    stdout, stderr = capsys.readouterr()
    assert not stdout
    assert "bsl1k.pth.tar: 100%" in stderr


@pytest.mark.parametrize(
    ("name", "address"),
    [
        ("bsl1k", "/bsl1k.pth.tar"),
        ("r50-imagenet", "/timm/resnet50.a1_in1k/resolve/main/model.safetensors"),
    ],
)
def test_a_download_is_kept_only_with_the_published_checksum(name, address, server):
    recipe = replace(RECIPES[name], sha256=hashlib.sha256(b"right").hexdigest())

    server.files[address] = b"wrong"
    for _ in range(2):
        with pytest.raises(SignlookupError, match=r"SHA-256 is not the published one.*weights="):
            published_file(recipe, lambda _: None)
    server.files[address] = b"right"
    assert published_file(recipe, lambda _: None).read_bytes() == b"right"


@pytest.mark.parametrize("fault", ["not found", "cut short", "a login page", "offline"])
def test_a_failed_download_says_what_to_pass_and_leaves_nothing(
    fault, server, checkpoints, tmp_path
):
    if fault == "cut short":
        server.files["/i3d_mlp.pth.tar"], server.cut = checkpoints["bsldict"].read_bytes(), 1000
    elif fault == "a login page":
        server.files["/i3d_mlp.pth.tar"] = b"<html>Please sign in</html>"
    elif fault == "offline":
        server.shutdown()
        server.server_close()

    with pytest.raises(SignlookupError, match=r"Get i3d_mlp\.pth\.tar from .*weights="):
        i3d.load("bsldict")
    assert not list((tmp_path / "torch/hub/checkpoints").iterdir())


@pytest.mark.parametrize(
    ("recipe", "file"),
    [("wlasl", "dxli94/WLASL"), ("asl-citizen", "ASL-citizen"), ("r50-imagenet", "safetensors")],
)
def test_weights_that_cannot_be_fetched_are_asked_for(recipe, file):
    with pytest.raises(SignlookupError, match=f"{file}.*weights="):
        i3d.load(recipe)


@pytest.mark.parametrize(
    ("recipe", "options", "message"),
    [
        ("bsl", {}, "choose from i3d:bsl1k"),
        ("bsl1k", {"device": "cuda:99"}, "no device 'cuda:99'"),
        ("bsl1k", {"settings": {"fps": 25}}, "no setting 'fps'"),
        ("bsl1k", {"settings": {"size": "big"}}, "is a number"),
        ("bsl1k", {"settings": {"size": 10**6}}, "32 to 448"),
        ("bsl1k", {"settings": {"rate": 30}}, "25, 12.5 or 6.25"),
        ("bsl1k", {"settings": {"windows": "shared", "stride": 2}}, "one of 4, 8, 12, 16"),
        ("bsl1k", {"settings": {"windows": "all"}}, "shared or exact"),
    ],
)
def test_a_mistake_is_refused_before_any_download(recipe, options, message, server):
    with pytest.raises(SignlookupError, match=message):
        i3d.load(recipe, **options)
    assert not server.requests
