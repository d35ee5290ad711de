from fractions import Fraction
from itertools import cycle, pairwise

import av
import numpy as np
import pytest

from signlookup import video
from signlookup.core.errors import BadFileError
from signlookup.video import file_structure

pytestmark = pytest.mark.slow

DVD = {"codec": "mpeg2video", "options": {"bf": "2"}}
KINDS = {
    "plain.ts": {},
    "fifty.ts": {"rate": 50, "sound": True},
    "camcorder, 100%.mts": {"container": "mpegts", "muxing": {"mpegts_m2ts_mode": "1"}},
    "dvd.vob": {**DVD, "container": "dvd", "sound": True},
    "plain.mpg": DVD,
    "old.mpg": {"codec": "mpeg1video"},
}
# (seconds, first time stamp) of each recording
JOINS = {
    "long, short": [(6, 0), (3, 0)],
    "short, long": [(1, 0), (8, 0)],
    "alike": [(2, 0), (2, 0), (2, 0)],
    "earlier, later": [(2, 500), (2, 0), (2, 9000)],
}


@pytest.fixture(params=["read whole", "sampled"])
def either_way(request, monkeypatch):
    if request.param == "sampled":
        monkeypatch.setattr(file_structure, "_READ_WHOLE_BYTES", 2**17)


def grainy(picture):
    picture[:40, 64:] = np.random.default_rng(int(picture.sum())).integers(0, 255, (40, 128, 3))
    return picture


def join(clock, path, recordings):
    """Each picture shows its time in the joined file."""
    content, start = b"", 0
    for seconds, stamp, kind in recordings:

        def shift(picture, start=start):
            return grainy(clock.picture(start + clock.read(picture)))

        clock.write(path, seconds=seconds, offset=stamp, change=shift, **kind)
        content, start = content + path.read_bytes(), start + seconds
    path.write_bytes(content)
    return path


def shown(clock, path, *span):
    return [clock.read(frame) for frame in video.frames(path, *span)]


@pytest.mark.parametrize(
    ("name", "order"),
    [*zip(KINDS, cycle(JOINS)), ("plain.ts", "earlier, later"), ("dvd.vob", "long, short")],
)
def test_joined_recordings_play_one_after_another(clock, tmp_path, either_way, name, order):
    path = join(clock, tmp_path / name, [(*recording, KINDS[name]) for recording in JOINS[order]])
    count = 25 * sum(seconds for seconds, _ in JOINS[order])
    # Sound starts 10 ms before the picture in each recording.
    slack = 1 if KINDS[name].get("sound") else 0

    info, times = video.probe(path), shown(clock, path)

    assert len(info.parts) == len(JOINS[order])
    assert info.frames == pytest.approx(count, abs=slack)
    assert times == pytest.approx(np.arange(info.frames) / 25, abs=0.003 + 0.04 * slack)
    edges = sorted({*range(0, info.frames, 25), *range(49, info.frames, 26), info.frames})
    assert np.concatenate([shown(clock, path, *span) for span in pairwise(edges)]).tolist() == times


@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize("other", [{"rate": 50}, DVD, {"muxing": {"mpegts_start_pid": "500"}}])
def test_the_parts_may_come_from_different_cameras(clock, tmp_path, other, order):
    path = join(clock, tmp_path / "a.ts", [(2, 0, other), (2, 0, {})][::order])

    assert shown(clock, path) == pytest.approx(np.arange(100) / 25)


def test_recordings_whose_time_runs_on_are_one_part(clock, tmp_path, either_way):
    path = join(clock, tmp_path / "a.ts", [(3, 1, {}), (3, 4, {})])

    assert len(video.probe(path).parts) == 1
    assert shown(clock, path) == pytest.approx(np.arange(150) / 25)


def test_a_pause_of_a_few_seconds_is_kept(clock, tmp_path):
    times = [Fraction(n, 25) for n in [*range(25), *range(125, 150)]]

    assert video.probe(clock.write(tmp_path / "a.ts", times=times)).frames == 150


def test_one_damaged_time_stamp_is_no_join(clock, tmp_path):
    path = clock.write(tmp_path / "a.ts", seconds=4, offset=40, options={"bf": "0"})
    with av.open(path) as container:
        place = [packet.pos for packet in container.demux()][40]
    content = bytearray(path.read_bytes())
    content[content.index(b"\0\0\1\xe0", place) + 11] = 1
    path.write_bytes(content)

    assert (len(video.probe(path).parts), video.probe(path).frames) == (1, 100)


def test_a_large_single_recording_is_not_read_whole(clock, tmp_path, monkeypatch):
    path = clock.write(tmp_path / "a.ts", seconds=20, change=grainy)
    monkeypatch.setattr(file_structure, "_READ_WHOLE_BYTES", 2**17)

    with av.open(path) as container:
        assert file_structure._runs_steadily(container, container.streams.video[0])


def test_a_joined_file_that_is_cut_short_says_where(clock, tmp_path):
    path = join(clock, tmp_path / "a.ts", [(4, 0, {}), (2, 0, {})])
    path.write_bytes(path.read_bytes()[:-20001])

    with pytest.raises(BadFileError, match=r"breaks off at 5\.\d seconds"):
        video.probe(path)
