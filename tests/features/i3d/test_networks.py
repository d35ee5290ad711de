import json
import runpy

import numpy as np
import pytest
import torch
from safetensors.torch import save_file

from signlookup.features import i3d
from signlookup.features.i3d.checkpoints import recipe_of
from signlookup.features.i3d.windows import shared_windows
from signlookup.models.i3d import for_inference

pytestmark = pytest.mark.slow

CPU = torch.device("cpu")


@pytest.fixture(scope="module")
def image_resnet(tmp_path_factory):
    """A random ResNet-50 under timm's names, which are torchvision's too, and its file."""
    from torchvision.models import resnet50

    torch.manual_seed(0)
    model = resnet50().eval()
    path = tmp_path_factory.mktemp("resnet") / "model.safetensors"
    save_file(model.state_dict(), path)
    model.fc = torch.nn.Identity()
    return model, path


@torch.inference_mode()
def test_inception_returns_what_the_authors_network_does(shared, tmp_path):
    seeded = runpy.run_path(shared / "i3d" / "seeded.py")
    expected = json.loads((shared / "i3d" / "expected.json").read_text())
    path = tmp_path / "i3d_mlp.pth.tar"
    torch.save({name: torch.from_numpy(t) for name, t in seeded["checkpoint"]().items()}, path)
    network = for_inference(i3d.load("bsldict", weights=path, device="cpu").network, CPU)
    trunk = []
    network.mlp.register_forward_pre_hook(lambda _, inputs: trunk.append(inputs[0]))

    head = network(torch.from_numpy(seeded["clip"]())[None])

    np.testing.assert_allclose(trunk[0][0], expected["trunk_1024"], atol=1e-3)
    np.testing.assert_allclose(head[0], expected["head_256"], atol=1e-3)


@torch.inference_mode()
def test_an_inflated_resnet_sees_each_picture_as_the_image_network_does(image_resnet):
    model, path = image_resnet
    network = i3d.load("r50-imagenet", weights=path, device="cpu").network
    pictures = torch.randn(3, 3, 32, 32)
    video = pictures.repeat_interleave(2, 0).transpose(0, 1)[None]  # it pools pairs of pictures

    windows = torch.cat(list(shared_windows(network, [video], 2, 2)), 1)

    torch.testing.assert_close(windows[0], model(pictures), rtol=1e-3, atol=1e-2)


@pytest.fixture(scope="module")
def video_resnet(tmp_path_factory):
    """pytorchvideo's own network with random weights, and its file."""
    from pytorchvideo.models.hub import i3d_r50

    torch.manual_seed(0)
    model = i3d_r50().eval()
    for name, tensor in model.state_dict().items():
        if name.endswith("norm_c.weight"):
            tensor.fill_(0.5)  # It starts at zero, which would hide the rest of each block.
    path = tmp_path_factory.mktemp("resnet") / "I3D_8x8_R50.pyth"
    torch.save({"model_state": model.state_dict(), "epoch": 195}, path)
    return model, path


@torch.inference_mode()
def test_r50_kinetics_loads_pytorchvideos_own_checkpoint(video_resnet):
    model, path = video_resnet
    network = i3d.load("r50-kinetics", weights=path, device="cpu").network
    clip = torch.randn(1, 3, 8, 32, 32)

    expected = torch.nn.Sequential(*model.blocks[:-1])(clip).mean((2, 3, 4))

    torch.testing.assert_close(for_inference(network, CPU)(clip), expected, rtol=1e-3, atol=1e-2)


def test_the_layout_tells_the_two_resnets_apart(image_resnet, video_resnet):
    assert recipe_of(image_resnet[1]).name == "r50-imagenet"
    assert recipe_of(video_resnet[1]).name == "r50-kinetics"


@pytest.mark.parametrize(("recipe", "step"), [("kinetics", 4), ("r50-kinetics", 2)])
@torch.inference_mode()
def test_pieces_leave_no_seams(recipe, step, checkpoints, video_resnet):
    path = checkpoints.get(recipe, video_resnet[1])
    network = for_inference(i3d.load(recipe, weights=path, device="cpu").network, CPU)
    torch.manual_seed(1)
    video = whole = torch.randn(1, 3, 60, 32, 32)
    for stage in network.stages():
        padding = stage.kernel - stage.stride
        sides = (0, 0, 0, 0, padding // 2, padding - padding // 2)
        whole = stage.run(torch.nn.functional.pad(whole, sides, mode="replicate"))
    starts = range(0, 60 - 16 + 1, 4)
    expected = [network.tail(whole[:, :, at // step : (at + 16) // step]) for at in starts]

    pieces = video.split([1, 7, 29, 2, 20, 1], dim=2)
    found = torch.cat(list(shared_windows(network, pieces, 16, 4)), 1)

    torch.testing.assert_close(found, torch.stack(expected, 1), rtol=1e-3, atol=1e-2)


@pytest.mark.parametrize("recipe", ["kinetics", "r50-kinetics"])
@torch.inference_mode()
def test_far_from_its_ends_a_stream_is_the_trained_network_run_once(
    recipe, checkpoints, video_resnet, monkeypatch
):
    network = i3d.load(recipe, weights=checkpoints.get(recipe, video_resnet[1])).network
    monkeypatch.setattr(network, "tail", lambda steps: steps[:, :, steps.shape[2] // 2])
    torch.manual_seed(1)
    video = torch.randn(1, 3, 80, 16, 16)

    streamed = next(shared_windows(network, video.split(16, dim=2), 80, 4))

    torch.testing.assert_close(streamed[0], network(video), rtol=1e-3, atol=1e-2)


@torch.inference_mode()
def test_features_come_before_the_stream_ends(checkpoints):
    network = for_inference(i3d.load("kinetics", weights=checkpoints["kinetics"]).network, CPU)
    pieces = iter([torch.zeros(1, 3, 48, 8, 8)] * 1000)

    next(shared_windows(network, pieces, 16, 4))

    assert len(list(pieces)) > 995
