import cProfile
from pathlib import Path

import pytest

from signlookup.core.errors import BadFileError
from signlookup.formats.video_names import VideoNames

PATHS = ["/c/Año.mp4", "/c/s1/cam.mp4", "/c/s2/cam.mp4", "/c/take.1.mp4", "/c/take.mp4"]
NAMES = VideoNames((Path(path), path) for path in PATHS)


@pytest.mark.parametrize(
    ("name", "source", "path"),
    [
        ("D:\\films\\AN\u0303O.MOV", "/x/a.eaf", "/c/Año.mp4"),
        ("Año.en", "/x/a.srt", "/c/Año.mp4"),
        ("/Users/x/s2/cam.mp4", "/x/a.eaf", "/c/s2/cam.mp4"),
        ("/Users/x/cam.mp4", "/c/s1/a.eaf", "/c/s1/cam.mp4"),
        ("../s2/cam.mp4", "/c/s1/a.eaf", "/c/s2/cam.mp4"),
        ("take.1", "/x/a.csv", "/c/take.1.mp4"),
        ("take.2", "/x/a.csv", None),
        ("Año.es-419", "/x/a.srt", "/c/Año.mp4"),
        ("Año.es.sdh", "/x/a.srt", "/c/Año.mp4"),
        ("Año.mp4.zh-Hant-TW.forced", "/x/a.ass", "/c/Año.mp4"),
        ("take.1.en.cc", "/x/a.vtt", "/c/take.1.mp4"),
        ("Año.Spanish", "/x/a.srt", "/c/Año.mp4"),
        ("Año.MOV.Espan\u0303ol (Perú)", "/x/a.srt", "/c/Año.mp4"),
        ("take.old", "/x/a.srt", "/c/take.mp4"),
        ("take.v2", "/x/a.srt", None),
        ("take.B", "/x/a.srt", None),
        ("take.2.en", "/x/a.srt", None),
        ("take.old.mp4", "/x/a.eaf", None),
    ],
)
def test_a_moved_or_converted_video_is_found(name, source, path):
    assert NAMES.find(name, Path(source)) == path


@pytest.mark.parametrize("name", ["take.old", "take.old.es"])
def test_subtitles_of_a_video_that_is_not_indexed_go_to_no_other(tmp_path, name):
    (tmp_path / "take.old.MOV").touch()
    assert NAMES.find(name, tmp_path / f"{name}.srt") is None


def test_namesakes_are_not_guessed_between():
    with pytest.raises(BadFileError, match=r"a\.csv: 'cam' could be .*s1.* or .*s2"):
        NAMES.find("cam", Path("/x/a.csv"))


def test_work_grows_with_the_number_of_namesakes_and_not_its_square():
    def calls(count):
        names = VideoNames((Path(f"/c/s{n}/front.mp4"), n) for n in range(count))
        with cProfile.Profile() as profile:
            found = [names.find(f"s{n}/front.mp4", Path("/x/a.csv")) for n in range(count)]
        assert found == list(range(count))
        return sum(entry.callcount for entry in profile.getstats())

    assert calls(200) < 5 * calls(50)
