"""The `kinetics` recipe with DeepMind's real weights, on real signing."""

import numpy as np
import pytest
import torch
from torch.nn import functional as F

from signlookup import video
from signlookup.core.extractor import ExtractorSpec
from signlookup.core.tracks import WHOLE_PICTURE, Track
from signlookup.features import i3d
from signlookup.features.i3d.extractor import network_input, read_pictures
from signlookup.features.i3d.precision import fastest_network

pytestmark = pytest.mark.slow

SIGN_LANGUAGE_INTERPRETING = 303


def centred_cosines(found, expected):
    """Plain cosines are all near 1. One mean for both also shows an error that is constant."""
    found, expected = (F.normalize(torch.as_tensor(x).float()) for x in (found, expected))
    return F.cosine_similarity(found - expected.mean(0), expected - expected.mean(0))


def test_the_file_is_recognised_and_fits_the_indexes_of_release_0_4(kinetics):
    assert i3d.load(weights=kinetics).spec == ExtractorSpec(
        "i3d:kinetics",
        "952aabd41b4813dd8ebf86def11be7c2da8ee1fd33174de3d5abdf824aed2f4c",
        {"size": 224, "rate": 25.0, "stride": 4, "windows": "exact"},
    )


@pytest.mark.parametrize("name", ["signer-a", "signer-b"])
@torch.inference_mode()
def test_the_network_sees_sign_language_interpreting(name, kinetics, shared):
    extractor, state = i3d.load("kinetics", weights=kinetics, device="cpu"), torch.load(kinetics)
    network = fastest_network(extractor.network, extractor.recipe, extractor.device, 8)
    # The class shows best in the whole picture, without the extractor's centre crop.
    frames = video.frames(shared / "data" / "aec" / "corpus" / f"{name}.mp4", 300, 316)
    clip = torch.tensor(np.stack(list(frames))).permute(0, 3, 1, 2)
    clip = F.interpolate(clip, (224, 224), mode="bilinear").permute(0, 2, 3, 1)
    x = network_input(clip[None], extractor.recipe, extractor.device)

    feature = network(network.prepare(x))[0]

    logits = state["logits.conv3d.weight"].flatten(1) @ feature + state["logits.conv3d.bias"]
    assert SIGN_LANGUAGE_INTERPRETING in logits.topk(2).indices


@torch.inference_mode()
def test_fewer_bits_keep_the_features_of_the_plain_network(kinetics, shared):
    extractor = i3d.load("kinetics", weights=kinetics, settings={"stride": 16}, device="cpu")
    aec = shared / "data" / "aec"
    path = aec / "corpus" / "signer-b.mp4"
    points = np.load(aec / "holistic.npz")["corpus/signer-b"][304:424].astype(np.float32)

    features = extractor.encode(Track(points, 304), path)

    windows = torch.stack(list(read_pictures(path, WHOLE_PICTURE, np.arange(312, 408), 224, 16)))
    expected = extractor.encode_windows(extractor.network, windows)
    assert centred_cosines(features[16:97:16], expected).mean() >= 0.99
