import re
from fractions import Fraction

import av
import numpy as np
import pytest

from signlookup import video

NTSC = Fraction(30000, 1001)
UNEVEN = [Fraction(ms, 1000) for ms in [*range(0, 1000, 20), 1000, *range(1600, 3000, 40)]]
B_FRAMES = {"options": {"bf": "2"}}

KINDS = {
    "plain.mp4": {},
    "ntsc.mov": {"rate": NTSC},
    "fifty.mp4": {"rate": 50},
    "sixty.mkv": {"rate": 60},
    "slow.mp4": {"rate": 10},
    "variable.mp4": {"times": UNEVEN},
    "variable.mkv": {"times": UNEVEN},
    "claims-1000.webm": {"codec": "libvpx", "rate": 1000, "times": UNEVEN},
    "recorded-live.webm": {"codec": "libvpx", "muxing": {"live": "1"}},
    "fragments.mp4": {"muxing": {"movflags": "frag_keyframe+empty_moov"}},
    "late.mp4": {"offset": 7},
    "late.mkv": {"offset": 7},
    "late.MTS": {"offset": 7, "rate": 50, "container": "mpegts"},
    "dvd.mpg": {"codec": "mpeg2video", **B_FRAMES},
    "old.mpg": {"codec": "mpeg1video"},
    "xvid.avi": {"codec": "mpeg4", **B_FRAMES},
    "h264.avi": {},
    "camera.avi": {"codec": "mjpeg", "rate": NTSC},
    "windows.wmv": {"codec": "wmv2"},
    "flash.flv": {},
    "moving.gif": {"codec": "gif"},
    "UPPER.MP4": {},
    "señas 100% [1] @a:b %d.mp4": {},
}


def shown(clock, path, *span, **options):
    return np.array([clock.read(frame) for frame in video.frames(path, *span, **options)])


@pytest.mark.parametrize("name", KINDS)
def test_every_kind_of_file_shows_the_same_moments(clock, tmp_path, name):
    kind = KINDS[name]
    path = clock.write(tmp_path / name, **kind)
    rate = kind.get("rate", 25)
    due = np.array(kind.get("times") or [n / rate for n in range(round(3 * rate))], float)
    expected = due[np.searchsorted(due, (np.arange(75) + 0.48) / 25) - 1]

    info, times = video.probe(path), shown(clock, path)

    assert path.suffix.lower() in video.VIDEO_SUFFIXES
    assert (info.width, info.height, info.frames) == (192, 96, 75)
    assert times == pytest.approx(expected, abs=0.003)
    for start, end in [(1, 4), (29, 33), (31, 50), (37, 38), (61, 900), (74, 75), (75, 80)]:
        assert shown(clock, path, start, end).tolist() == times[start:end].tolist()


def test_video_that_starts_after_the_sound_waits_on_its_first_picture(clock, tmp_path):
    late = clock.write(tmp_path / "late.mkv", offset=1)
    path = tmp_path / "both.mkv"
    with av.open(late) as source, av.open(path, "w") as output:
        pictures = output.add_stream_from_template(source.streams.video[0])
        sound = output.add_stream("pcm_s16le", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 48000), np.int16), layout="mono")
        silence.sample_rate, silence.pts = 8000, 0
        output.mux(sound.encode(silence))
        for packet in source.demux():
            if packet.size:
                packet.stream = pictures
                output.mux(packet)

    assert shown(clock, path) == pytest.approx([0] * 25 + [n / 25 for n in range(75)])


@pytest.mark.parametrize(("turns", "mirror"), [(1, 1), (2, 1), (3, 1), (0, -1), (1, -1), (3, -1)])
def test_phone_video_stands_upright_and_is_cropped_as_shown(clock, tmp_path, turns, mirror):
    path = clock.write(
        tmp_path / "phone.mov",
        seconds=1,
        change=lambda picture: np.rot90(picture[:, ::mirror], -turns),
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirror < 0),
    )

    corner = next(video.frames(path, crop=(0, 0, 0.2, 0.3)))

    assert (video.probe(path).width, video.probe(path).height) == (192, 96)
    assert shown(clock, path) == pytest.approx(np.arange(25) / 25)
    assert corner.shape == (29, 38, 3)
    assert corner[..., 0].min() > 200


@pytest.mark.parametrize(("name", "codec"), [("wide.mp4", "h264"), ("wide.mkv", "h264")])
def test_non_square_pixels_are_stretched(clock, tmp_path, name, codec):
    def anamorphic(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = clock.write(
        tmp_path / name, codec, seconds=1, change=lambda p: p[:, ::2], prepare=anamorphic
    )

    assert abs(next(video.frames(path)) - clock.picture(0).astype(int)).mean() < 4


def test_interlaced_video_has_no_combing(clock, tmp_path):
    def two_moments(picture):
        picture[1::2] = 255 - picture[1::2]
        return picture

    path = clock.write(
        tmp_path / "tv.ts", seconds=1, change=two_moments, options={"x264-params": "tff=1"}
    )

    frame = next(video.frames(path)).astype(int)
    assert frame.shape == (96, 192, 3)
    assert abs(np.diff(frame, axis=0)).mean() < 5


@pytest.mark.parametrize("name", ["tagged.mp4", "tagged.mkv", "tagged.avi"])
def test_tags_need_not_be_utf8(clock, tmp_path, name):
    def tag(stream):
        stream.container.metadata.update(title="seXal")
        stream.metadata.update(title="seXal", handler_name="seXal", seXal="1")

    path = clock.write(tmp_path / name, prepare=tag)
    tagged, count = re.subn(b"(?i)seXal", "señal".encode("latin-1"), path.read_bytes())
    path.write_bytes(tagged)

    assert count >= 2
    assert len(shown(clock, path)) == 75


def test_height_only_scales_down(clock, tmp_path):
    path = clock.write(tmp_path / "plain.mp4", seconds=1)

    assert next(video.frames(path, height=48)).shape == (48, 96, 3)
    assert next(video.frames(path, height=500)).shape == (96, 192, 3)
    assert next(video.frames(path, height=24, crop=(0.5, 0.5, 1, 1))).shape == (24, 48, 3)


def test_a_change_of_size_in_a_broadcast_keeps_the_first_size(clock, tmp_path):
    first = clock.write(tmp_path / "first.ts", seconds=1, offset=1)
    second = clock.write(tmp_path / "second.ts", seconds=1, offset=2, change=lambda p: p[::2, ::2])
    (tmp_path / "both.ts").write_bytes(first.read_bytes() + second.read_bytes())

    assert [frame.shape for frame in video.frames(tmp_path / "both.ts")] == [(96, 192, 3)] * 50


def test_seeded_variable_rates_show_what_a_player_shows(clock, tmp_path):
    random = np.random.default_rng(0)
    for trial in range(6):
        due = np.cumsum([0, *random.choice([10, 20, 35, 40, 65, 300], 60)])
        times = [Fraction(int(ms), 1000) for ms in due]
        path = clock.write(tmp_path / f"{trial}.{['mp4', 'mkv'][trial % 2]}", times=times)
        start = int(random.integers(due[-1] // 40))

        found = shown(clock, path, start)

        middles = (start + np.arange(len(found)) + 0.48) * 40
        assert len(found) >= due[-1] // 40 - start
        assert found == pytest.approx(due[np.searchsorted(due, middles) - 1] / 1000)
