"""NumPy, which searches, and torch, which trains, must make the same of one model file."""

import subprocess
import sys
from dataclasses import replace

import numpy as np
import pytest
import torch

from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Example, ExtractorSpec
from signlookup.features import pose
from signlookup.models.encoder import EncoderConfig, encode
from signlookup.models.layers import Network
from signlookup.models.similarity_features import Pairs
from signlookup.models.transformer import SpotterConfig, logits
from signlookup.spotting.rank import read_transformer
from signlookup.spotting.windows import WINDOW, as_floats
from signlookup.training.modules import Encoder, Spotter
from signlookup.weight_files import SHIPPED, read_part, write_parts


def scrambled(module):
    """With no layer left at zero, and rounded as in a model file."""
    with torch.no_grad():
        for tensor in module.state_dict().values():
            tensor.add_(0.1 * torch.randn_like(tensor))
    return module.half().float().eval()


def unit_rows(rng, *shape):
    rows = rng.normal(size=shape).astype(np.float32)
    return rows / np.linalg.norm(rows, axis=-1, keepdims=True)


@pytest.mark.parametrize("frames", [1, 2, 7, 40])
def test_the_encoder_is_the_same_in_both(frames):
    rng, config = np.random.default_rng(frames), EncoderConfig(2, 16, 24, 8)
    torch.manual_seed(frames)
    module = scrambled(Encoder(config))
    hands = rng.normal(size=(3, frames, 2, 21, 3)).astype(np.float32)
    use = rng.uniform(-1, 2, (3, frames, 2)).clip(0, 1).astype(np.float32)

    by_numpy = encode(Network.of_part(module.part()), config, hands, use)

    assert by_numpy.dtype == np.float32
    by_torch = module(torch.from_numpy(hands), torch.from_numpy(use))
    np.testing.assert_allclose(by_numpy, by_torch.detach(), atol=1e-4)


@pytest.mark.parametrize("similarities", [True, False])
@pytest.mark.parametrize("head_width", [16, 32])
def test_the_transformer_is_the_same_in_both(similarities, head_width):
    rng = np.random.default_rng(0)
    torch.manual_seed(0)
    config = SpotterConfig((10, 6), 16, 2, 2, head_width, similarities)
    module = scrambled(Spotter(config))
    queries = [Example(unit_rows(rng, 2, n, 16), unit_rows(rng, 2, 4, 16)) for n in (1, 9, 24)]
    windows = unit_rows(rng, 3, 5, WINDOW, 16)
    network = Network.of_part(module.part(None))

    flat, own = windows.reshape(-1, WINDOW, 16), [slice(0, 5), slice(5, 10), slice(10, 15)]

    by_numpy = logits(network, config, Pairs(queries, own), flat).reshape(3, 5, WINDOW)

    assert by_numpy.dtype == np.float32
    np.testing.assert_allclose(
        by_numpy, module(queries, torch.from_numpy(windows)).detach(), atol=1e-3
    )
    alone = logits(network, config, Pairs(queries[1:2], [slice(0, 2)]), windows[1, 3:])
    np.testing.assert_allclose(alone, by_numpy[1, 3:], atol=1e-4)
    sharing = logits(network, config, Pairs(queries[:2], [slice(4, 9), slice(8, 10)]), flat)
    np.testing.assert_allclose(sharing[[0, 5, 6]], by_numpy[[0, 1, 1], [4, 3, 4]], atol=1e-4)


def test_a_copy_for_training_starts_as_the_original_and_leaves_it_alone():
    extractor, (scorer, _) = pose.load(), read_transformer(SHIPPED)
    encoder, spotter = Encoder.copy_of(extractor), Spotter.copy_of(scorer)
    assert encoder.extractor().spec == extractor.spec
    assert spotter.ranker().scorer.hash == scorer.hash

    scrambled(encoder)

    assert Encoder.copy_of(extractor).extractor().spec == extractor.spec


@pytest.mark.parametrize(
    "change",
    [
        *({"layers": layers} for layers in (1, 3)),
        *({"heads": 5}, {"groups": [7]}, {"odd": 1}, {"similarities": False}),
        {"width": 64, "head_width": 64},
    ],
)
def test_a_transformer_that_does_not_fit_its_settings_is_refused(change, tmp_path):
    part, path = read_part(SHIPPED, "spotter"), tmp_path / "model.safetensors"
    config = {**part.config, "network": part.config["network"] | change}
    for broken in (replace(part, config=config), replace(part, tensors={})):
        write_parts(path, {"spotter": broken})
        with pytest.raises(BadFileError, match=r"model\.safetensors: its tensors do not fit"):
            read_transformer(path)


@pytest.mark.parametrize("change", [{"members": 3}, {"width": 64}, {"hand_width": 8}, {"dim": 8}])
def test_an_encoder_that_does_not_fit_its_settings_is_refused(change, tmp_path):
    part, path = read_part(SHIPPED, "encoder"), tmp_path / "model.safetensors"
    write_parts(path, {"encoder": replace(part, config=part.config | change)})
    with pytest.raises(BadFileError, match=r"model\.safetensors: its tensors do not fit"):
        pose.load(path)


def test_a_full_gpu_is_not_blamed_on_the_model_file(monkeypatch):
    def full(*_):
        raise torch.OutOfMemoryError

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 1)
    monkeypatch.setattr(torch.Tensor, "to", full)
    for load in (pose.load, read_transformer):
        with pytest.raises(torch.OutOfMemoryError):
            load(SHIPPED, "cuda")


def seeded(part):
    """With tensors that no library's random numbers decide."""
    tensors = {
        name: np.sin(np.arange(t.size) ** 2 + len(name)).reshape(t.shape).astype(np.float16) / 2
        for name, t in part.tensors.items()
    }
    return replace(part, tensors=tensors)


def waves(*shape):
    return np.cos(np.arange(np.prod(shape)) ** 2).reshape(shape).astype(np.float32) / 3


def test_model_files_of_format_1_keep_their_meaning(tmp_path):
    """The figures are those of the torch modules that first wrote the format."""
    path, spec = tmp_path / "model.safetensors", ExtractorSpec("pose", "")
    write_parts(path, {"encoder": seeded(Encoder(EncoderConfig(2, 16, 24, 8)).part())})
    use = (3 * waves(9, 2)).clip(0, 1)
    found = [pose.load(path).encode_hands(waves(9, 2, 21, 3), use).astype(float).sum(1)[::2]]
    for similarities in (True, False):
        spotter = Spotter(SpotterConfig((10, 6), 16, 2, 2, 32, similarities))
        write_parts(path, {"spotter": seeded(spotter.part(spec))})
        example = Example(waves(2, 9, 16), waves(2, 4, 16))
        found.append(read_transformer(path)[0](example, waves(2, WINDOW, 16))[1, ::15])
    expected = [
        [1.796, 1.3831, 1.146, 1.918, 0.9975],
        [0.6775, 0.7335, 0.5168, 0.581, 0.7307],
        [0.4017, 0.3966, 0.3905, 0.3917, 0.3983],
    ]
    np.testing.assert_allclose(found, expected, atol=2e-3)


def test_every_half_precision_number_is_widened_exactly():
    halves = np.arange(2**16, dtype=np.uint16).view(np.float16)
    finite = halves[np.isfinite(halves)]
    assert as_floats([finite]).tobytes() == finite.astype(np.float32).tobytes()


def test_indexing_and_searching_do_not_import_torch(poses, tmp_path):
    code = (
        "import sys; from signlookup_cli.main import main\n"
        "try: main()\n"
        "finally: assert 'torch' not in sys.modules"
    )
    query = next(poses.dictionary.glob("*.pose"))
    search = "search", query, "--corpus", poses.corpus, "--index", tmp_path / "index"

    done = subprocess.run([sys.executable, "-c", code, *search], capture_output=True, text=True)

    assert done.returncode == 0 and query.stem in done.stdout, done.stderr
