"""What `info` and `index` tell of the people in a video."""

import json
import shutil
import sqlite3
from contextlib import closing

import numpy as np
import pytest
from PIL import Image, ImageColor

from signlookup import Corpus, tracking
from signlookup.demo.footage import save_pose
from signlookup.indexing.track_picture import _COLOURS
from signlookup_index import Store
from tests.indexing.scenes import TURNS

pytestmark = pytest.mark.slow


def columns_of(path, colour, row=slice(None)):
    pixels = np.asarray(Image.open(path))[row]
    return np.flatnonzero((pixels == ImageColor.getrgb(colour)).all(-1).any(0))


def test_people_who_take_turns_are_listed_and_drawn_with_their_times(scene, cli):
    scene.index(TURNS, table="video,track,signer,age\ntalk,2,Zoë,30\n")
    index, picture = ("--index", scene.corpus.path), scene.folder / "who.png"
    said = cli("info", "--picture", picture, "talk", *index).stdout
    assert "track 2: Zoë, age=30; seen for 18 s, 00:09.00-00:18.00, 00:27.00-00:36.00" in said
    tracks = json.loads(cli("info", "talk", "--format", "json", *index).stdout)["tracks"]
    assert [track["turns"] for track in tracks] == [[[0, 9], [18, 27]], [[9, 18], [27, 36]]]
    first, second = (columns_of(picture, colour, slice(50, 200)) for colour in _COLOURS[:2])
    assert first.max() < 640 < second.min()


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["who.png", "story-a"], "exists"),
        (["who.gif", "story-a"], "ends in .png or .jpg"),
        (["story-a.pose", "story-b", "--overwrite"], "ends in .png or .jpg"),
        (["link.png", "story-a", "--overwrite"], "is an input"),
        (["new.png", "story-c"], "is not in the index"),
        (["new.png"], "and then the video"),
    ],
)
def test_a_picture_replaces_nothing(corpus, files, cli, monkeypatch, arguments, message):
    monkeypatch.chdir(files)
    (files / "who.png").write_text("mine")
    (files / "link.png").hardlink_to(files / "story-b.pose")
    before = {path: path.read_bytes() for path in files.iterdir()}
    run = cli("info", "--picture", *arguments, "--index", corpus.path)
    assert run.code and message in " ".join(run.stderr.replace("│", "").split())
    assert {path: path.read_bytes() for path in files.iterdir()} == before


def test_a_video_is_shown_and_one_that_has_changed_or_gone_is_drawn(short_video, cli, tmp_path):
    video, picture = tmp_path / "talk.mp4", tmp_path / "who.jpg"
    Corpus(tmp_path / "index").add(
        shutil.copy(short_video, video), crop=(0.1, 0, 0.9, 1), workers=1
    )

    def draw():
        run = cli(
            "info", "--picture", picture, "talk", "--overwrite", "--index", tmp_path / "index"
        )
        assert run.code == 0
        return run.stderr, np.asarray(Image.open(picture)).mean()

    said, filmed = draw()
    assert "stick figures" not in said
    video.write_bytes(b"other")
    said, drawn = draw()
    assert "has changed" in said and drawn < filmed
    video.unlink()
    assert "is not there" in draw()[0]


def test_a_video_with_nobody_in_it_has_a_picture_too(corpus, nobody, cli, tmp_path):
    corpus.add(nobody)
    run = cli("info", "--picture", tmp_path / "who.png", "nobody", "--index", corpus.path)
    assert "nobody found" in run.stdout and Image.open(tmp_path / "who.png").format == "PNG"


def test_hands_that_are_often_lost_are_reported(corpus, files, cli, caplog, monkeypatch):
    assert not corpus.add(files).hands_lost and "lost" not in caplog.text
    points = tracking.track(files / "story-a.pose")[0].points.copy()
    points[np.arange(len(points)) % 50 < 30, 33:] = np.nan
    save_pose(bad := files / "dark.pose", points)
    expected = {bad: pytest.approx(0.6, abs=0.1)}
    assert corpus.add(files).hands_lost == expected and "dark.pose: the hands were" in caplog.text
    assert cli("info", "--index", corpus.path).stdout.count("hands lost") == 1

    with closing(sqlite3.connect(corpus.path / "catalog.sqlite")) as catalog, catalog:
        catalog.execute("UPDATE tracks SET hands_lost = NULL, tracklets = '[]'")
    assert Corpus(corpus.path).add(files).hands_lost == expected
    monkeypatch.setattr(Store, "landmarks", None)
    assert Corpus(corpus.path).add(files).hands_lost == expected
