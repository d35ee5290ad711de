from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from safetensors.numpy import save_file

from signlookup.core import landmarks
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.tracks import Track
from signlookup.demo.performance import RIGHT_HANDED
from signlookup.demo.performance import landmarks as perform
from signlookup.features import pose
from signlookup.features.load import load_extractor
from signlookup.weight_files import SHIPPED, ModelPart, read_part, write_parts

UNUSED = Path("unused.mp4")


@pytest.fixture(scope="module")
def extractor():
    return load_extractor()


@pytest.fixture(scope="module")
def points():
    return perform(["SUN", "RIVER", "BIRD", "HOUSE"], RIGHT_HANDED)[0]


def test_rows_are_unit_in_signing_and_zero_at_rest_or_in_absence(extractor, points):
    absent = np.full((30, 75, 3), np.nan)
    features = extractor.encode(Track(np.concatenate([points, absent])), UNUSED)
    norms = np.linalg.norm(features.astype(np.float32), axis=1)
    assert features.shape == (len(points) + 30, extractor.dim)
    np.testing.assert_allclose(norms[25:60], 1, atol=0.01)
    assert norms[0] == 0 and not norms[-15:].any()


def test_encoding_in_chunks_changes_nothing(extractor, points, monkeypatch):
    whole = extractor.encode(Track(points), UNUSED)
    monkeypatch.setattr(pose, "_CHUNK", 20)
    np.testing.assert_allclose(extractor.encode(Track(points), UNUSED), whole, atol=2e-3)


def test_the_second_view_is_the_first_of_a_left_handed_signer(extractor, points):
    sign = landmarks.normalise(points)[20:38]
    plain = extractor.example(Track(sign), UNUSED)
    mirrored = extractor.example(Track(landmarks.mirror(sign)), UNUSED)
    np.testing.assert_allclose(plain.frames, mirrored.frames[::-1], atol=1e-3)
    assert plain.scales.shape == (2, 4, extractor.dim)


@pytest.mark.parametrize("frames", [1, 2, 3])
def test_the_briefest_clip_is_a_query(extractor, points, frames):
    example = extractor.example(Track(points[30 : 30 + frames]), UNUSED)
    np.testing.assert_allclose(np.linalg.norm(example.frames, axis=-1), 1, atol=1e-3)


def test_the_spec_survives_saving_and_follows_the_weights(extractor, tmp_path):
    path = tmp_path / "copy.safetensors"
    part = extractor.encoder
    write_parts(path, {"encoder": part})
    assert pose.load(path).spec == extractor.spec
    changed = {**part.tensors, "out.bias": part.tensors["out.bias"] + 1}
    write_parts(path, {"encoder": ModelPart(changed, part.config)})
    assert pose.load(path).spec != extractor.spec


def test_bad_weights_are_named_with_the_cause(tmp_path):
    path = tmp_path / "model.safetensors"
    with pytest.raises(BadFileError, match="no such file"):
        pose.load(path)
    path.write_bytes(SHIPPED.read_bytes()[:5000])
    with pytest.raises(BadFileError, match=r"model\.safetensors: not a model file"):
        pose.load(path)
    save_file({"x": np.zeros(1)}, path, {"signlookup": '{"format": 99}'})
    with pytest.raises(BadFileError, match="newer"):
        pose.load(path)
    write_parts(path, {"encoder": ModelPart({}, read_part(SHIPPED, "encoder").config)})
    with pytest.raises(BadFileError, match="do not fit"):
        pose.load(path)


@pytest.mark.parametrize(
    "options", [{"name": "posse"}, {"settings": {"size": 96}}, {"device": "cuda:99"}]
)
def test_bad_choices_are_refused(options):
    with pytest.raises(SignlookupError, match=r"posse|size|cuda:99"):
        load_extractor(**options)


def test_the_shipped_weights_are_small():
    assert SHIPPED.stat().st_size < 15e6


def test_a_transformer_outlasts_a_new_recipe_but_not_new_weights(extractor):
    weights, _ = extractor.spec.weights_hash.split("-")
    assert extractor.spec.has_network_of(replace(extractor.spec, weights_hash=f"{weights}-1"))
    assert not extractor.spec.has_network_of(replace(extractor.spec, weights_hash="other-1"))
