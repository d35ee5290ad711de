from copy import deepcopy

import pytest
import torch
from torch.nn import functional as F

from signlookup.core.errors import SignlookupError
from signlookup.features import i3d
from signlookup.features.i3d.extractor import network_input
from signlookup.features.i3d.precision import fastest_network
from signlookup.features.i3d.recipes import RECIPES
from signlookup.features.i3d.windows import exact_windows, shared_windows
from signlookup.models import i3d_convolutions
from signlookup.models.i3d import _pool
from signlookup.models.i3d_convolutions import Int8Convolution, has_int8
from signlookup.models.i3d_cpu import CpuInception

pytestmark = pytest.mark.slow

CPU, RECIPE = torch.device("cpu"), RECIPES["bsldict"]
needs_int8 = pytest.mark.skipif(not has_int8(), reason="needs an x86 CPU with VNNI")


@pytest.fixture(autouse=True)
def no_gradients():
    with torch.no_grad():
        yield


@pytest.fixture(scope="module")
def network(checkpoints):
    return i3d.load("bsldict", weights=checkpoints["bsldict"]).network


def video(count, size=32, batch=1):
    generator = torch.Generator().manual_seed(count)
    pictures = torch.randint(256, (batch, count, size, size, 3), generator=generator)
    return network_input(pictures.to(torch.uint8), RECIPE, CPU)


def encode(run, network, pieces, length, hop):
    return torch.cat(list(run(network, map(network.prepare, pieces), length, hop)), 1)


@pytest.mark.parametrize(
    ("length", "hop", "size"), [(16, 4, 32), (16, 1, 33), (16, 6, 35), (8, 2, 32), (4, 1, 32)]
)
def test_windows_that_share_the_stem_have_the_features_of_each_alone(length, hop, size, network):
    x, fast = video(length + 3 * hop, size), fastest_network(network, RECIPE, CPU, 32)

    found = encode(exact_windows, fast, x.split(5, 2), length, hop)

    expected = [network(x[:, :, at : at + length]) for at in range(0, 4 * hop, hop)]
    torch.testing.assert_close(found, torch.stack(expected, 1), rtol=0, atol=1e-5)


def test_a_cpu_without_onednn_gives_the_same_features(network, monkeypatch):
    monkeypatch.setattr(i3d_convolutions, "has_onednn", lambda: False)
    x, fast = video(16), CpuInception(network, torch.float32, None)
    torch.testing.assert_close(fast(fast.prepare(x)), network(x), rtol=0, atol=1e-5)


@pytest.mark.parametrize("run", [exact_windows, shared_windows])
@pytest.mark.parametrize("bits", [8, 16, 32])
def test_features_depend_neither_on_the_batch_nor_on_the_pieces(bits, run, network):
    x, fast = video(28, batch=2), fastest_network(network, RECIPE, CPU, bits)
    x[1] *= 0.1  # A range that was measured on the batch would show.

    together = encode(run, fast, [x], 16, 4)
    alone = encode(run, fast, x[1:].split([1, 16, 2, 9], 2), 16, 4)

    torch.testing.assert_close(alone, together[1:], rtol=0, atol=1e-3)
    assert F.cosine_similarity(together, encode(run, network, [x], 16, 4), dim=-1).min() > 0.995


@needs_int8
@pytest.mark.parametrize("factor", [50, 0.02])
def test_8_bits_are_not_used_if_the_batch_norms_mislead(factor, kinetics):
    network = i3d.load("kinetics", weights=kinetics).network
    changed = deepcopy(network)
    changed.Conv3d_2c_3x3.conv3d.weight *= factor

    assert fastest_network(network, RECIPES["kinetics"], CPU, 8).pixel_step is not None
    assert fastest_network(changed, RECIPES["kinetics"], CPU, 8).pixel_step is None


@needs_int8
def test_an_8_bit_convolution_rounds_and_clips_the_true_one():
    torch.manual_seed(0)
    weight, bias = torch.randn(16, 8, 3, 3, 3) / 12, torch.full((16,), 100.0)
    weight[0] = 0  # Training can leave a channel dead.
    x = torch.randint(256, (2, 8, 5, 6, 7), dtype=torch.uint8)

    found = Int8Convolution(weight, bias, zero_point=127.5)(x)

    expected = F.conv3d(x - 127.5, weight, bias).clamp(0, 255)
    assert (found.min(), found.max()) == (0, 255)
    assert (found - expected).abs().mean() < 1.5


@pytest.mark.parametrize("dtype", [torch.uint8, torch.bfloat16, torch.float16, torch.float32])
def test_pooling_is_max_pooling_in_every_type(dtype):
    torch.manual_seed(0)
    x = (torch.randn(2, 5, 4, 7, 6) * 50).relu().to(dtype)
    x = x.contiguous(memory_format=torch.channels_last_3d)
    expected = F.max_pool3d(F.pad(x.float(), (0, 1, 1, 1, 0, 1)), 3, 2)
    assert torch.equal(_pool(x, (3, 3, 3), (2, 2, 2)), expected.to(dtype))


def test_the_bits_are_no_part_of_what_an_index_records(checkpoints, monkeypatch):
    default = i3d.load("bsl1k", weights=checkpoints["bsl1k"])
    monkeypatch.setenv("SIGNLOOKUP_I3D_BITS", "32")
    full = i3d.load("bsl1k", weights=checkpoints["bsl1k"])

    assert (default.bits, full.bits) == (8, 32)
    assert default.spec == full.spec
    monkeypatch.setenv("SIGNLOOKUP_I3D_BITS", "half")
    with pytest.raises(SignlookupError, match="SIGNLOOKUP_I3D_BITS is 8, 16 or 32, not 'half'"):
        i3d.load("bsl1k", weights=checkpoints["bsl1k"])
