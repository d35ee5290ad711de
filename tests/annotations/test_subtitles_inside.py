"""Importing the subtitles that videos hold."""

import json
import shutil

import pytest

from signlookup import Corpus
from tests.annotations.test_importing import CUES, marks
from tests.formats.subtitled import with_subtitles

pytestmark = pytest.mark.slow


@pytest.mark.parametrize("name", ["news.mkv", "news.mp4"])
def test_a_videos_own_subtitles_are_announced_and_imported(footage, cli, tmp_path, name):
    def run(*arguments, code=0):
        result = cli(*arguments, "--index", tmp_path / "index")
        assert result.code == code, result.stderr
        return result

    def text():
        return sorted(mark.value for mark in marks(Corpus(tmp_path / "index"), "text"))

    (folder := tmp_path / "videos").mkdir()
    plain = shutil.copy(footage.dictionary / "BIRD.mp4", folder)
    run("index", folder)
    assert "holds no ELAN files, tables or subtitles" in run("import", folder, code=1).stderr
    assert "has no subtitles" in run("import", plain, code=1).stderr

    first = CUES.partition("\n\n")[0]
    streams = {"eng": first, "spa": first.replace("The sun rose.", "Salió el sol.")}
    video = with_subtitles(footage.dictionary / "SUN.mp4", folder / name, streams)
    assert f"subtitles inside {video} are not imported" in run("index", folder).stderr
    assert "subtitles not imported: eng, spa" in run("info").stdout

    assert run("import", folder).stderr == f"{video}: 2 pieces of text (eng, spa)\n"
    assert text() == ["Salió el sol.", "The sun rose."]
    assert "subtitles" not in run("index", folder).stderr.replace(str(tmp_path), "")
    videos = json.loads(run("info", "--format", "json").stdout)["videos"]
    assert [own["unimported_subtitles"] for own in videos] == [[], []]

    run("import", video, "--language", "spa")
    assert "languages are: eng, spa" in run("import", video, "--language", "fra", code=1).stderr
    assert text() == ["Salió el sol."]

    with_subtitles(footage.dictionary / "SUN.mp4", video, {"spa": first})
    assert "index it again first" in run("import", video, code=1).stderr
    run("index", folder)
    run("import", folder)
    assert text() == ["The sun rose."]
