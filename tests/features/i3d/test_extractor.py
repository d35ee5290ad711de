from dataclasses import replace

import av
import numpy as np
import pytest
import torch
from torch.nn import functional as F

from signlookup import demo
from signlookup.core.errors import BadFileError
from signlookup.core.extractor import scale_frames
from signlookup.core.landmarks import normalise
from signlookup.core.tracks import Track
from signlookup.features import i3d
from signlookup.features.i3d.extractor import network_input, square
from signlookup.features.i3d.recipes import RECIPES
from signlookup.features.trim.rests import signing_frames

pytestmark = pytest.mark.slow

CPU = torch.device("cpu")
ORANGE = (255, 102, 0)


def write(path, frames):
    """A lossless video."""
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264rgb", 25, {"crf": "0", "preset": "ultrafast"})
        stream.codec_context.height, stream.codec_context.width = frames.shape[1:3]
        stream.codec_context.pix_fmt = "rgb24"
        for frame in frames:
            picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame), format="rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return path


def blocks(count, seed=0):
    """Frames of 64 x 64 that all differ."""
    colours = np.random.default_rng(seed).integers(0, 256, (count, 4, 4, 3), np.uint8)
    return colours.repeat(16, 1).repeat(16, 2)


def signer(count, first_frame=0):
    """Someone who signs in every frame."""
    points, _ = demo.landmarks(["SUN", "RIVER", "BIRD"], demo.RIGHT_HANDED)
    points = points[signing_frames(normalise(points))][5:-5]
    return Track(np.resize(points, (count, 75, 3)), first_frame)


@pytest.fixture
def load(checkpoints):
    def load(recipe="kinetics", size=56, **settings):
        settings["size"] = size
        return i3d.load(recipe, weights=checkpoints[recipe], settings=settings, device="cpu")

    return load


@pytest.fixture
def float32(monkeypatch):
    monkeypatch.setenv("SIGNLOOKUP_I3D_BITS", "32")


@torch.inference_mode()
def by_hand(extractor, frames):
    """One window as the checkpoints' authors read it: the middle 7/8, and 2x/255 - 1."""
    x = torch.tensor(frames[:, 4:-4, 4:-4].copy()).permute(3, 0, 1, 2)[None] * (2 / 255) - 1
    return F.normalize(extractor.network(x))[0].numpy()


@pytest.mark.parametrize(
    ("recipe", "expected"),
    [
        ("bsl1k", (0.5, -0.1, -0.5)),
        ("bsldict", (0.5, -0.1, -0.5)),
        ("kinetics", (1, -0.2, -1)),
        ("wlasl", (-1, -0.2, 1)),
        ("asl-citizen", (-1, -0.2, 1)),
        ("r50-kinetics", (0.55 / 0.225, -0.05 / 0.225, -2)),
        ("r50-imagenet", (0.515 / 0.229, -0.056 / 0.224, -0.406 / 0.225)),
    ],
)
def test_colour_order_and_pixel_scale(recipe, expected):
    orange = torch.tensor(ORANGE, dtype=torch.uint8).expand(1, 2, 4, 5, 3)
    x = network_input(orange, RECIPES[recipe], CPU)
    assert x.shape == (1, 3, 2, 4, 5)
    assert x[0, :, 1, 2, 3].tolist() == pytest.approx(expected, abs=1e-5)


def test_a_bgr_recipe_reads_a_video_as_an_rgb_one_reads_its_swapped_copy(load, tmp_path):
    video = write(tmp_path / "a.mkv", blocks(5))
    swapped = write(tmp_path / "b.mkv", blocks(5)[..., ::-1])
    rgb, bgr = load("kinetics"), load("wlasl")
    assert np.array_equal(bgr.encode(signer(5), video), rgb.encode(signer(5), swapped))
    assert not np.allclose(bgr.encode(signer(5), video), rgb.encode(signer(5), video), atol=1e-3)


@pytest.mark.usefixtures("float32")
def test_by_default_every_fourth_frame_has_the_authors_feature(load, tmp_path):
    frames, extractor = blocks(21), load()

    features = extractor.encode(signer(21), write(tmp_path / "a.mkv", frames))

    for row in (8, 12):
        expected = by_hand(extractor, frames[row - 8 : row + 8])
        np.testing.assert_allclose(features[row], expected, atol=2e-4)


@pytest.mark.usefixtures("float32")
def test_exact_windows_and_scales_are_the_papers(load, tmp_path):
    frames = blocks(26)
    video, track = write(tmp_path / "a.mkv", frames), signer(20, first_frame=3)
    extractor, clip = load(stride=1), frames[3:23]

    example = extractor.example(track, video)

    for row in (0, 9, 19):
        window = clip[np.clip(np.arange(row - 8, row + 8), 0, 19)]
        np.testing.assert_allclose(example.frames[0, row], by_hand(extractor, window), atol=2e-4)
    for scale, numbers in zip(example.scales[0], scale_frames(20), strict=True):
        np.testing.assert_allclose(scale, by_hand(extractor, clip[numbers]), atol=2e-4)


@pytest.mark.parametrize(
    ("count", "settings"),
    [
        (1, {}),
        (11, {}),
        (1, {"windows": "shared"}),
        (70, {"windows": "shared", "stride": 12}),
        (21, {"windows": "shared", "rate": 12.5}),
        (18, {"windows": "shared", "rate": 6.25}),
        (14, {"windows": "exact", "stride": 6, "rate": 12.5}),
    ],
)
def test_a_query_is_encoded_as_the_corpus_is_and_so_is_its_mirror(count, settings, load, tmp_path):
    video = write(tmp_path / "a.mkv", blocks(count))
    mirrored = write(tmp_path / "b.mkv", blocks(count)[:, :, ::-1])
    extractor = load("bsldict", **settings)

    example = extractor.example(signer(count), video)

    assert example.scales.shape == (2, 4, 256)
    assert example.frames.dtype == example.scales.dtype == np.float16
    for vectors in (example.frames, example.scales):
        np.testing.assert_allclose(np.linalg.norm(vectors.astype(float), axis=-1), 1, atol=2e-3)
    if count > 1:
        for view, path in zip(example.frames, (video, mirrored), strict=True):
            np.testing.assert_allclose(view, extractor.encode(signer(count), path), atol=1e-3)


def test_shared_windows_are_centred_on_their_frames(load, tmp_path):
    frames = np.full((120, 64, 64, 3), 128, np.uint8)
    frames[58:62] = blocks(4)
    extractor = load(size=32, windows="shared")
    features = extractor.encode(signer(120), write(tmp_path / "a.mkv", frames)).astype(float)
    change = np.linalg.norm(features - features[20], axis=1)[20:100]
    assert 20 + np.flatnonzero(change > change.max() / 2).mean() == pytest.approx(60, abs=4)


@pytest.mark.parametrize("start", [5, 6])
def test_a_piece_of_a_track_has_the_features_of_the_whole(start, load, tmp_path):
    video, track, extractor = write(tmp_path / "a.mkv", blocks(50)), signer(47, 3), load(size=32)

    whole, piece = extractor.encode(track, video), extractor.encode(track.cut(start, 44), video)

    assert whole.any(1).all()
    np.testing.assert_allclose(piece[16 - start : 33 - start], whole[16 - 3 : 33 - 3], atol=2e-4)


def test_only_the_box_is_seen(load, tmp_path):
    alone = write(tmp_path / "a.mkv", blocks(6))
    pair = write(tmp_path / "b.mkv", np.concatenate([blocks(6, seed=1), blocks(6)], axis=2))
    extractor = load()
    right = replace(signer(6), box=(0.5, 0, 1, 1))
    assert np.array_equal(extractor.encode(right, pair), extractor.encode(signer(6), alone))


def test_a_narrow_box_is_padded_and_not_stretched():
    picture = square(np.full((32, 16, 3), 255, np.uint8), 56)
    assert picture.shape == (56, 56, 3)
    assert picture[0, :, 0].tolist() == [128] * 12 + [255] * 32 + [128] * 12


@pytest.mark.usefixtures("float32")
def test_rest_and_absence_give_zero_rows_and_the_signing_keeps_its_place(load, tmp_path):
    rest = demo.landmarks(["SUN"], demo.RIGHT_HANDED)[0][:1].repeat(70, axis=0)
    absent = np.full((30, 75, 3), np.nan)
    track = Track(np.concatenate([signer(20).points, rest, signer(20).points, absent]))
    frames = blocks(140)
    extractor = load(windows="exact", stride=10)

    features = extractor.encode(track, write(tmp_path / "a.mkv", frames))

    used = features.any(axis=1)
    assert used[:20].all() and used[90:110].all()
    assert not used[25:85].any() and not used[125:].any()
    row = 100
    np.testing.assert_allclose(features[row], by_hand(extractor, frames[row - 8 :][:16]), atol=2e-4)
    assert not extractor.encode(Track(absent), tmp_path / "never opened.mp4").any()


def test_a_pose_file_has_no_picture(load, tmp_path):
    with pytest.raises(BadFileError, match="I3D needs video"):
        load().encode(signer(20), tmp_path / "talk.pose")


def test_somebody_whom_a_cut_moves_is_framed_in_each_place(load, tmp_path):
    frames, here = blocks(20).repeat(5, 2)[:, :, :80], signer(20).points
    nothing = np.zeros_like(frames)
    shots = [np.concatenate(sides, 2) for sides in ([frames, nothing], [nothing, frames])]
    path = write(tmp_path / "moved.mp4", np.concatenate(shots))
    track = Track(np.concatenate([here, here + np.float32([1.25, 0, 0])]))

    features = load().encode(track, path).astype(np.float32)

    assert features.any(1).all()
    np.testing.assert_allclose(features[:20], features[20:], atol=2e-3)
