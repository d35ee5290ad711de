import csv
import json

import numpy as np
import pytest


def test_a_bad_file_costs_one_line_and_the_exit_code(cli, files, poses, nobody, tmp_path, caplog):
    (files / "empty.mp4").touch()
    index = ("--index", tmp_path / "index")
    code, stdout, stderr = cli("index", files, nobody, "--metadata", poses.metadata, *index)
    assert (code, stdout) == (1, "")
    assert [line for line in stderr.splitlines() if "empty.mp4" in line] == [
        line for line in stderr.splitlines() if line.startswith("skipping ")
    ]
    assert stderr.count("skipping ") == 1 and "3 added, 1 skipped" in stderr
    assert f"nobody was found in {nobody}" in stderr + caplog.text

    summary = json.loads(cli("info", "--format", "json", *index).stdout)
    assert [len(video["tracks"]) for video in summary["videos"]] == [1, 1, 0]
    assert "signer" in summary["fields"]
    assert "nobody found" in cli("info", *index).stdout
    assert cli("index", nobody, *index).code == 0


@pytest.mark.parametrize("command", [["info"], ["remove", "a.mp4"], ["export"], ["check"]])
def test_without_an_index_commands_say_so_and_create_nothing(cli, tmp_path, monkeypatch, command):
    monkeypatch.chdir(tmp_path)
    code, _, stderr = cli(*command)
    assert code == 1 and stderr.startswith("error: no index in")
    assert not list(tmp_path.iterdir())


def test_mistakes_leave_no_index_behind(cli, files, tmp_path):
    index = ("--index", tmp_path / "index")
    assert cli("index", tmp_path / "absent", *index).code == 1
    assert cli("index", files, "--metadata", tmp_path / "absent.csv", *index).code == 1
    assert cli("index", files, "--crop", "left", *index).code == 2
    assert cli("index", *index).code == 2
    assert not (tmp_path / "index").exists()
    assert "not an index" in cli("index", files, "--index", files).stderr
    assert len(list(files.iterdir())) == 2


def test_remove(cli, corpus, files):
    assert cli("remove", "*-a.pose", "--index", corpus.path).code == 0
    assert [video.path.name for video in corpus.store.videos()] == ["story-b.pose"]
    assert (files / "story-a.pose").exists()


def test_export(cli, corpus, files, tmp_path):
    output, index = tmp_path / "out", ("--index", corpus.path)
    assert cli("export", "--output", output, *index).code == 0
    with (output / "tracks.csv").open() as listing:
        rows = list(csv.DictReader(listing))
    for row, track in zip(rows, corpus.store.tracks(), strict=True):
        exported = np.load(output / row["file"])[track.first_frame :][: track.frames]
        assert np.array_equal(exported, corpus.store.features(track.id))
    assert "--overwrite" in cli("export", "--output", output, *index).stderr

    cli("export", "story-b", "--landmarks", "--output", tmp_path / "points", *index)
    assert np.load(tmp_path / "points" / "story-b.track1.landmarks.npy").shape[1:] == (75, 3)


@pytest.mark.parametrize("kind", ["features/*", "landmarks"])
@pytest.mark.parametrize("damage", ["deleted", "one bit"])
def test_check_rebuilds(cli, corpus, query, kind, damage):
    before = corpus.search(query)
    path = next(corpus.path.glob(f"{kind}/*.npy"))
    data = path.read_bytes()
    path.unlink() if damage == "deleted" else path.write_bytes(data[:-1] + bytes([data[-1] ^ 1]))
    code, stdout, _ = cli("check", "--index", corpus.path)
    assert code == 0 and f"rebuilt the {kind.removesuffix('/*')} of" in stdout
    assert corpus.search(query) == before
    assert cli("check", "--index", corpus.path).stdout == "the index is sound\n"


def test_check_drops_nothing_that_it_cannot_rebuild(cli, corpus, files, query):
    before = corpus.search(query)
    files.rename(files.with_name("unplugged"))
    code, stdout, _ = cli("check", "--index", corpus.path)
    assert code == 0 and stdout.count("not found, but still searched") == 2
    next(corpus.path.glob("landmarks/*.npy")).unlink()
    code, stdout, _ = cli("check", "--index", corpus.path)
    assert code == 1 and "damaged: the landmarks of" in stdout
    assert corpus.search(query) == before
