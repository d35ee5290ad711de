import csv
import io

import pytest

from signlookup.demo.footage import STORIES

pytestmark = pytest.mark.slow


def test_the_demo_finds_the_dictionary_sign_in_both_signers(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("SIGNLOOKUP_INDEX", str(tmp_path / "real-index"))
    monkeypatch.setenv("SIGNLOOKUP_DATABASE", f"sqlite:///{tmp_path / 'real.db'}")
    code, stdout, stderr = cli("demo")
    assert code == 0, stderr
    assert "are drawn" in stdout
    assert all(f"signlookup {command} " in stdout for command in ("index", "search", "evaluate"))
    assert [path.name for path in tmp_path.iterdir()] == ["signlookup-demo"]

    monkeypatch.chdir("signlookup-demo")
    found = cli("search", "dictionary/BIRD.mp4", "--index", "index", "--top", 3, "--format", "csv")
    with (tmp_path / "signlookup-demo" / "annotations.csv").open() as file:
        birds = [row for row in csv.DictReader(file) if row["gloss"] == "BIRD"]
    assert len(birds) == sum(glosses.count("BIRD") for _, glosses in STORIES.values()) == 3
    for bird in birds:
        middle = (float(bird["start"]) + float(bird["end"])) / 2
        assert any(
            hit["video"].endswith(bird["video"])
            and float(hit["start"]) < middle < float(hit["end"])
            for hit in csv.DictReader(io.StringIO(found.stdout))
        )


def test_the_demo_keeps_out_of_a_folder_of_other_files(cli, tmp_path):
    (tmp_path / "annotations.csv").write_text("mine")
    code, _, stderr = cli("demo", tmp_path)
    assert code == 1
    assert "holds other files" in stderr
    assert (tmp_path / "annotations.csv").read_text() == "mine"
