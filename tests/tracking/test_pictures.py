import av
import numpy as np
import pytest

from signlookup import video
from signlookup.tracking.pictures import Crop, Picture, Region
from tests.video.conftest import Clock


def picture_of(pixels, width=None):
    frame = av.VideoFrame.from_ndarray(pixels).reformat(format="yuv420p")
    return Picture(frame, width or pixels.shape[1], len(pixels))


@pytest.mark.parametrize("smooth", [True, False])
@pytest.mark.parametrize("stretch", [1, 2])
def test_a_spot_seen_in_any_region_maps_back_to_its_place(smooth, stretch):
    random = np.random.default_rng(0)
    pixels = np.zeros((300, 400 // stretch, 3), np.uint8)
    pixels[20:32, 40 // stretch : 52 // stretch] = 255
    picture = picture_of(pixels, 400)
    for _ in range(50):
        size = random.uniform(60, 900)
        x, y = (46, 26) + random.uniform(-0.2, 0.2, 2) * size
        region = Region(x, y, size, random.uniform(-4, 4))

        seen = picture.rgb(region, 224, smooth=smooth)[..., 1].astype(float)

        row, column = (np.indices(seen.shape) * seen).sum(axis=(1, 2)) / seen.sum() + 0.5
        back = region.to_picture(np.array([[column, row]]) / 224)[0]
        assert back == pytest.approx((46, 26), abs=max(0.3 * stretch, 0.6 * size / 224))


def test_a_region_outside_the_picture_is_black():
    white = picture_of(np.full((50, 50, 3), 255, np.uint8))

    assert not white.rgb(Region(-90, 20, 40, 1), 32).any()


@pytest.mark.parametrize(
    ("codec", "tags"),
    [
        ("h264", {}),
        ("h264", {"colorspace": 1}),
        ("h264", {"colorspace": 1, "color_range": 2}),
        ("h264", {"pix_fmt": "yuv422p10le"}),
        ("mjpeg", {}),
        ("png", {"pix_fmt": "rgb24"}),
    ],
)
def test_a_region_has_the_colours_that_a_player_shows(tmp_path, codec, tags):
    def tag(stream):
        for name, value in tags.items():
            setattr(stream.codec_context, name, value)

    def colour(picture):
        return np.full_like(picture, (200, 120, 60))

    path = Clock().write(tmp_path / "a.mov", codec, seconds=0.2, change=colour, prepare=tag)

    cut = next(Crop(path, None).pictures(0, 1)).rgb(Region(48, 48, 40), 32)

    assert cut[16, 16] == pytest.approx(next(video.frames(path))[48, 48].astype(int), abs=3)


def test_only_a_grey_region_is_given_the_colour_of_skin():
    pixels = np.full((64, 128, 3), 150, np.uint8)
    pixels[20:30, 90:100] = (40, 60, 200)
    picture = picture_of(pixels)

    grey, coloured = (picture.rgb(Region(x, 32, 48), 32)[28, 4].astype(int) for x in (32, 96))

    assert grey[0] > grey[1] + 20 > grey[2] + 20
    assert coloured == pytest.approx([150] * 3, abs=2)


def test_a_picture_that_is_flipped_in_place_is_read_the_right_way_up():
    frame = av.VideoFrame.from_ndarray(Clock.picture(0)).reformat(format="yuv420p")
    graph = av.filter.Graph()
    source = graph.add("buffer", "video_size=192x96:pix_fmt=yuv420p:time_base=1/25")
    graph.link_nodes(source, graph.add("vflip"), graph.add("buffersink")).configure()
    graph.vpush(frame)

    cut = Picture(graph.vpull(), 192, 96).rgb(Region(48, 48, 96), 96)

    assert cut[85, 20] == pytest.approx([255, 0, 0], abs=5) and cut[10, 20].max() < 5
