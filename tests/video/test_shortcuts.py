"""Skipping pictures and leaving out deblocking save time, and only where they do no harm."""

import re
from fractions import Fraction

import av
import numpy as np
import pytest

from signlookup import video
from signlookup.video import container, decoding

pytestmark = pytest.mark.slow

NTSC = Fraction(60000, 1001)
# At 60 a second, with single pictures dropped and one held for most of a second.
GAPS = [Fraction(n, 60) for n in range(150) if n % 11 != 7 and not 62 < n < 110]
CODECS = {
    "h264.mp4": ("h264", {"bf": "3", "x264-params": "b-adapt=0"}),
    "h264.mkv": ("h264", {"bf": "3", "x264-params": "b-adapt=0"}),
    "hevc.mp4": ("libx265", {}),
    "hevc.ts": ("libx265", {}),
    "av1.mp4": ("libsvtav1", {}),
    "vp9.webm": ("libvpx-vp9", {}),
    "mpeg4.mkv": ("mpeg4", {"bf": "2"}),
    "mpeg2.ts": ("mpeg2video", {"bf": "2"}),
}


def decoded(path):
    """Decode every picture with no shortcut, and give its time and pixels."""
    with av.open(path) as file:
        zero = container.origin(file)
        return [(frame.time - zero, frame.to_ndarray()) for frame in file.decode(video=0)]


def wrong_frames(path, start=0, quick=False):
    """List the frames of the timeline that differ in any pixel from what a player shows."""
    times, pictures = zip(*decoded(path), strict=True)
    frames = list(decoding.shown_frames(path, start, None, quick=quick))
    assert len(frames) == video.probe(path).frames - start > 0
    return [
        number
        for number, frame in enumerate(frames, start)
        if not np.array_equal(
            frame.to_ndarray(),
            pictures[max(np.searchsorted(times, (number + 0.48) / 25 - 1e-9) - 1, 0)],
        )
    ]


def count_decoded(path):
    return sum(1 for _ in decoding._decode(path, container.WHOLE_FILE, 0.0, 0.0, False))


@pytest.mark.parametrize("rate", [50, NTSC, 60, 120], ids=str)
@pytest.mark.parametrize("name", CODECS)
def test_skipping_changes_no_frame(clock, tmp_path, name, rate):
    codec, options = CODECS[name]
    path = clock.write(tmp_path / name, codec, rate, seconds=1.5, options=options)

    assert [wrong_frames(path, start) for start in (0, 13, 31)] == [[], [], []]
    if codec not in ("libsvtav1", "libvpx-vp9"):
        assert count_decoded(path) < 0.85 * 1.5 * rate


@pytest.mark.parametrize("name", [name for name in CODECS if name != "mpeg2.ts"])
def test_a_picture_before_a_gap_is_not_skipped(clock, tmp_path, name):
    codec, options = CODECS[name]
    path = clock.write(tmp_path / name, codec, 60, times=GAPS, options=options)

    assert [wrong_frames(path, start) for start in (0, 31, 43)] == [[], [], []]


def test_interlaced_pictures_are_all_decoded(clock, tmp_path):
    options = {"bf": "3", "x264-params": "b-adapt=0:tff=1"}

    assert count_decoded(clock.write(tmp_path / "a.mp4", rate=50, seconds=1, options=options)) == 50


@pytest.mark.parametrize("name", ["layers.mp4", "layers.ts"])
def test_hevc_keeps_pictures_that_only_higher_temporal_layers_need(clock, tmp_path, name):
    path = tmp_path / name
    settings = "log-level=none:pools=none:temporal-layers=3:b-adapt=0"
    with av.open(path, "w") as output:
        stream = output.add_stream("libx265", 60, {"x265-params": settings}, width=192, height=96)
        packets = []
        for number in range(61):
            frame = av.VideoFrame.from_ndarray(clock.picture(number / 60))
            frame.pts = number + 8
            packets += stream.encode(frame)
        for number, packet in enumerate(packets + stream.encode()):
            # x265 marks the middle layer as a reference, which the standard does not ask for.
            packet.update(re.sub(b"(?<=\0\0\1)\x06\x02", b"\x04\x02", bytes(packet)))
            packet.dts, packet.duration = number, 1
            output.mux(packet)

    assert wrong_frames(path) == []
    assert count_decoded(path) < 50


def test_real_av1_shows_the_source_frame_that_is_due(shared):
    assert wrong_frames(shared / "inputs/video/av1-5994-counter.mp4") == []


def write_noise(path, picture_rate, sound, muxing=None):
    """Write two seconds of H.264 at a bit rate, with or without 4.6 Mbit/s of sound."""
    random = np.random.default_rng(0)
    with av.open(path, "w", options=muxing or {}) as output:
        options = {"preset": "superfast", "maxrate": str(picture_rate), "bufsize": "500000"}
        stream = output.add_stream("h264", 25, options, width=320, height=240)
        stream.bit_rate = picture_rate
        audio = output.add_stream(sound, 96000, layout="stereo") if sound else None
        for number in range(50):
            picture = random.integers(0, 256, (120, 160, 3), np.uint8).repeat(2, 0).repeat(2, 1)
            output.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
            if audio:
                samples = random.integers(-(2**31), 2**31, (1, 2 * 3840), np.int32)
                hiss = av.AudioFrame.from_ndarray(samples, "s32", "stereo")
                hiss.sample_rate, hiss.pts = 96000, number * 3840
                output.mux(audio.encode(hiss))
        output.mux(stream.encode())
    return path


@pytest.mark.parametrize("picture_rate", [1_000_000, 5_000_000])
@pytest.mark.parametrize(
    ("name", "sound", "muxing"),
    [
        ("pcm.mov", "pcm_s24le", None),
        ("pcm.mkv", "pcm_s24le", None),
        ("flac.mkv", "flac", None),
        ("pcm.m2ts", "pcm_bluray", None),
        ("padded.ts", None, {"muxrate": "8000000"}),
    ],
)
def test_deblocking_goes_by_the_pictures_own_bit_rate(tmp_path, name, sound, muxing, picture_rate):
    path = write_noise(tmp_path / name, picture_rate, sound, muxing)
    with av.open(path) as file:
        assert file.bit_rate > 4_000_000
        bits = 8 * sum(packet.size for packet in file.demux(video=0))

    assert container.bit_rate(path) == pytest.approx(bits / 2, rel=0.1)
    assert wrong_frames(path) == []
    assert bool(wrong_frames(path, quick=True)) == (picture_rate > 3_000_000)


@pytest.mark.parametrize("name", ["long.mkv", "long.ts", "long.flv"])
def test_the_bit_rate_is_sampled_all_through_a_long_file(clock, tmp_path, name):
    random, numbers = np.random.default_rng(0), iter(range(400))

    def black_then_noise(picture):
        return random.integers(0, 256, picture.shape, np.uint8) * (next(numbers) >= 100)

    options = {"qp": "30"}
    path = clock.write(
        tmp_path / name, rate=10, seconds=40, options=options, change=black_then_noise
    )
    with av.open(path) as file:
        bits = 8 * sum(packet.size for packet in file.demux(video=0))

    assert container.bit_rate(path) == pytest.approx(bits / 40, rel=0.2)
