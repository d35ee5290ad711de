import av
import numpy as np
import pytest

from signlookup import video

# Dark and light skin, a shirt, leaves, a shadow and a wall.
COLOURS = np.array(
    [(115, 82, 68), (194, 150, 130), (70, 90, 170), (87, 140, 67), (30, 30, 30), (200, 200, 200)]
)
BT709, BT2020 = (0.2126, 0.0722), (0.2627, 0.0593)
TO_BT2020 = np.array([(0.6274, 0.3293, 0.0433), (0.0691, 0.9195, 0.0114), (0.0164, 0.088, 0.8956)])


def ycbcr(rgb, weights):
    red, blue = weights
    luma = rgb @ (red, 1 - red - blue, blue)
    return luma, (rgb[:, 2] - luma) / (2 - 2 * blue), (rgb[:, 0] - luma) / (2 - 2 * red)


def ycgco(rgb):
    return rgb @ (0.25, 0.5, 0.25), rgb @ (-0.25, 0.5, -0.25), rgb @ (0.5, 0, -0.5)


def pq(nits):
    light = (nits / 10000) ** (2610 / 16384)
    return ((3424 + 32 * 2413 * light) / (4096 + 32 * 2392 * light)) ** (2523 / 32)


def hlg(nits):
    luminance = nits @ (0.2627, 0.678, 0.0593) / 1000
    light = nits / 1000 * luminance[:, None] ** (-0.2 / 1.2)
    high = 0.17883277 * np.log(np.maximum(12 * light - 0.28466892, 1e-9)) + 0.55991073
    return np.where(light < 1 / 12, np.sqrt(3 * light), high)


def write(path, planes, *, matrix=1, transfer=1, primaries=1, full=False, rows=32):
    """A lossless 10-bit picture, with a stripe for each colour."""
    scales = [(1023, 0), (1023, 512), (1023, 512)] if full else [(876, 64), (896, 512), (896, 512)]
    values = [plane * scale + zero for plane, (scale, zero) in zip(planes, scales, strict=True)]
    picture = np.round(values).astype("<u2").repeat(16, 1)
    frame = av.VideoFrame(picture.shape[1], rows, "yuv444p10le")
    for plane, row in zip(frame.planes, picture, strict=True):
        plane.update(np.tile(np.resize(row, plane.line_size // 2), rows))
    with av.open(path, "w") as output:
        stream = output.add_stream("libx264", 25, {"qp": "0"})
        encoder = stream.codec_context
        encoder.width, encoder.height, encoder.pix_fmt = frame.width, rows, "yuv444p10le"
        for tagged in (encoder, frame):
            tagged.colorspace, tagged.color_range = matrix, 1 + full
            tagged.color_trc, tagged.color_primaries = transfer, primaries
        output.mux([*stream.encode(frame), *stream.encode()])
    return path


def stripes(path, **options):
    picture = next(video.frames(path, **options))
    return picture[4, picture.shape[1] // 12 :: picture.shape[1] // 6].astype(int)


@pytest.mark.parametrize("tag", [{}, {"transfer": 9}, {"transfer": 10}, {"primaries": 3}])
def test_log_and_reserved_tags_leave_the_picture_as_it_is(tmp_path, tag):
    path = write(tmp_path / "a.mp4", ycbcr(COLOURS / 255, BT709), **tag)

    assert stripes(path) == pytest.approx(COLOURS, abs=2)
    assert not video.probe(path).hdr


@pytest.mark.parametrize(("full", "rows"), [(False, 32), (True, 32), (False, 33)])
def test_ycgco_has_its_own_colours(tmp_path, full, rows):
    path = write(tmp_path / "a.mp4", ycgco(COLOURS / 255), matrix=8, full=full, rows=rows)

    assert stripes(path) == pytest.approx(COLOURS, abs=2)


def test_constant_luminance_is_close(tmp_path):
    rgb = COLOURS / 255
    luma = (rgb**2.2 @ (0.2627, 0.678, 0.0593)) ** (1 / 2.2)
    blue, red = rgb[:, 2] - luma, rgb[:, 0] - luma
    planes = luma, blue / np.where(blue < 0, 1.94, 1.582), red / np.where(red < 0, 1.718, 0.994)

    found = stripes(write(tmp_path / "a.mp4", planes, matrix=10))

    assert abs(found - COLOURS).mean() < 6


@pytest.mark.parametrize("matrix", range(11, 15))
def test_any_other_matrix_keeps_the_greys(tmp_path, matrix):
    path = write(tmp_path / "a.mp4", ycbcr(COLOURS / 255, BT2020), matrix=matrix)

    assert stripes(path)[4:] == pytest.approx(COLOURS[4:], abs=2)


@pytest.mark.parametrize(("curve", "transfer", "error"), [(pq, 16, 3), (hlg, 18, 6)])
def test_hdr_shows_the_colours_that_it_was_made_from(tmp_path, curve, transfer, error):
    signal = curve(203 * (COLOURS / 255) ** 2.4 @ TO_BT2020.T)
    path = write(
        tmp_path / "a.mov", ycbcr(signal, BT2020), matrix=9, transfer=transfer, primaries=9
    )

    assert video.probe(path).hdr
    assert stripes(path) == pytest.approx(COLOURS, abs=error)
    assert stripes(path, height=16)[4:] == pytest.approx(COLOURS[4:], abs=2)


@pytest.mark.parametrize(("curve", "transfer"), [(pq, 16), (hlg, 18)])
def test_hdr_highlights_stay_apart(tmp_path, curve, transfer):
    signal = curve(np.array([100.0, 150, 203, 300, 500, 1000])[:, None].repeat(3, 1))
    path = write(
        tmp_path / "a.mov", ycbcr(signal, BT2020), matrix=9, transfer=transfer, primaries=9
    )

    assert stripes(path)[:, 1] == pytest.approx([190, 225, 241, 248, 252, 254], abs=1.5)
