import av
import numpy as np
import pytest

from signlookup import video
from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError


def grainy(picture):
    return picture // 2 + np.random.default_rng(int(picture.sum())).integers(
        0, 99, picture.shape, np.uint8
    )


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        ("index-last.mp4", {}),
        ("index-first.mp4", {"muxing": {"movflags": "faststart"}}),
        ("a.mkv", {}),
        ("a.webm", {"codec": "libvpx"}),
        ("a.avi", {"codec": "mpeg4"}),
        ("a.MTS", {"container": "mpegts"}),
        ("a.mpg", {"codec": "mpeg2video"}),
        ("a.wmv", {"codec": "wmv2"}),
        ("a.flv", {}),
        ("a.gif", {"codec": "gif"}),
    ],
)
def test_a_truncated_file_is_refused(clock, tmp_path, name, kind):
    path = clock.write(tmp_path / name, seconds=4, change=grainy, **kind)
    assert video.probe(path).frames == 100
    whole = path.read_bytes()

    for kept in (0.95, 0.6, 0.1):
        path.write_bytes(whole[: int(kept * len(whole)) | 1])
        with pytest.raises(BadFileError, match=f"{name}: .*truncated"):
            video.probe(path)


@pytest.mark.parametrize("name", ["a.mp4", "a.mkv"])
def test_a_download_whose_second_half_is_zeros_is_refused(clock, tmp_path, name):
    muxing = {"movflags": "faststart"} if name.endswith("mp4") else {}
    path = clock.write(tmp_path / name, seconds=6, change=grainy, muxing=muxing)
    whole = path.read_bytes()
    path.write_bytes(whole[: len(whole) // 2].ljust(len(whole), b"\0"))

    with pytest.raises(BadFileError, match=r"damaged|truncated"):
        list(video.frames(path))


def test_one_bad_packet_is_passed_over(clock, tmp_path):
    path = clock.write(tmp_path / "a.mp4")
    with av.open(path) as container:
        place = [packet.pos for packet in container.demux()][10]
    with path.open("r+b") as file:
        file.seek(place)
        file.write(b"\xff" * 8)

    frames = list(video.frames(path))

    assert len(frames) == 75
    assert clock.read(frames[50]) == 2.0


@pytest.mark.parametrize(
    ("content", "reason"),
    [(b"", "empty"), (b"gloss,start,end\n", "not a video"), (None, "no such file")],
)
def test_what_is_not_a_video_says_why(tmp_path, content, reason):
    path = tmp_path / "clip.mp4"
    if content is not None:
        path.write_bytes(content)

    with pytest.raises(BadFileError, match=f"clip.mp4: .*{reason}"):
        list(video.frames(path))


def test_sound_alone_is_refused(tmp_path):
    with av.open(tmp_path / "talk.mp4", "w") as output:
        sound = output.add_stream("aac", 8000, layout="mono")
        silence = av.AudioFrame.from_ndarray(np.zeros((1, 8000), np.int16), layout="mono")
        silence.sample_rate = 8000
        output.mux([*sound.encode(silence), *sound.encode()])

    with pytest.raises(BadFileError, match="sound only"):
        video.probe(tmp_path / "talk.mp4")


def test_a_playlist_named_like_a_video_is_not_followed(clock, tmp_path):
    clock.write(tmp_path / "private.mp4", seconds=1)
    (tmp_path / "upload.mp4").write_text("ffconcat version 1.0\nfile private.mp4\n")

    with pytest.raises(BadFileError, match="not a video"):
        video.probe(tmp_path / "upload.mp4")


def test_pictures_past_the_limit_are_refused(clock, tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_FRAME_PIXELS", 192 * 96 - 1)

    with pytest.raises(LimitError, match="192 x 96"):
        video.probe(clock.write(tmp_path / "large.mp4", seconds=1))


def test_a_small_file_that_lasts_for_days_is_refused(clock, tmp_path):
    path = clock.write(tmp_path / "days.mkv", times=[0, 1, 200_000])

    with pytest.raises(LimitError, match="hours"):
        video.probe(path)
