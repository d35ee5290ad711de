"""The commands run on an index of the model corpus whose features come from files.

Such an index tells no two people apart, so it holds the story alone, which has one signer.
"""

import csv
import shutil
from pathlib import Path

import numpy as np
import pytest

from tests.features.foreign import write_feature_files
from tests.model_corpus.corpus import SIGNS, clip_of, sign_in
from tests.model_corpus.page import open_page
from tests.model_corpus.results import annotations_in

STORY = [sign for sign in SIGNS if sign.recording == "story"]
GLOSSED = [sign for sign in STORY if sign.turn == "c1"]
LATER_MOON = sign_in("c2", "MOON")


@pytest.fixture(scope="session")
def arrays(model_files, tmp_path_factory):
    videos = [model_files / "videos/story.mp4", model_files / clip_of("MOON")]
    return write_feature_files(tmp_path_factory.mktemp("model-arrays"), videos)


@pytest.fixture(autouse=True)
def _project(model_files, arrays, run, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(model_files, tmp_path / "project"))
    shutil.copytree(arrays, "arrays")
    with Path("story.csv").open("w", newline="") as file:
        rows = [("story.mp4", sign.start, sign.end, sign.gloss) for sign in GLOSSED]
        csv.writer(file).writerows([("video", "start", "end", "gloss"), *rows])
    run("index videos/story.mp4 --features files:arrays --rate 6.25")
    run("import story.csv subtitles")
    run("dictionary add clips")


def is_later_moon(row):
    return LATER_MOON.start < (float(row["start"]) + float(row["end"])) / 2 < LATER_MOON.end


def test_signs_are_found_named_counted_and_exported(run):
    assert is_later_moon(run.rows("search MOON --unglossed")[0])
    assert is_later_moon(run.rows("search clips/MOON.mp4 --unglossed --clips found")[0])
    assert list(Path("found").glob("*.mp4"))
    span = f"story.mp4@{LATER_MOON.start}-{LATER_MOON.end}"
    assert run.rows(f"dictionary lookup {span}")[0]["gloss"] == "MOON"
    links = run.rows("link --unglossed --min-score 0.01")
    assert any(is_later_moon(link) and link["query"] == "MOON" for link in links)
    assert {row["gloss"] for row in run.rows("count")} == {sign.gloss for sign in GLOSSED}
    assert len(run.rows("concordance MOON")) == 1
    assert {row["kind"] for row in run.rows("audit")} >= {"missing"}
    run("discover")
    assert run.json("info")["features"] == "files"
    assert "repaired" not in run("check").stdout
    run("export --output exported")
    assert np.load("exported/story.track1.npy").shape[1] == np.load("arrays/story.npy").shape[1]


def test_what_needs_landmarks_says_so(run):
    for line in ("export --landmarks --output out", "info story.mp4 --picture who.png"):
        assert "needs landmarks, and its features come from a file" in run.error(line)
    assert "--crop" in run.error("index videos/story.mp4 --crop 0.5,0,1,1")
    skipped = run.cli("index", "videos")
    assert skipped.code == 1 and skipped.stderr.count("has no features") == 2


def test_a_verdict_from_the_page_survives_removal_and_reaches_elan(run):
    with open_page() as page:
        query = page.post("glosses", gloss="MOON")
        hit = next(hit for hit in page.hits(query, "MOON", "AB") if is_later_moon(hit))
        assert page.get("clip", person=hit["person"], start=1, end=2).content[4:8] == b"ftyp"
        page.judge(hit, "AB", "MOON", True)
        clip = Path("clips/MOON.mp4").read_bytes()
        refused = page.client.post("uploads", params={"name": "a.mp4"}, content=clip)
        assert refused.status_code == 400 and "reads features from files" in refused.text
    run("verdicts export --output verdicts.csv")
    run("remove story.mp4")
    run("index videos/story.mp4")
    run("verdicts import verdicts.csv")
    assert [is_later_moon(row) for row in run.rows("concordance MOON")] == [False, True]
    run("verdicts export --accepted --format eaf --output out")
    assert "MOON" in str(annotations_in(Path("out/story.eaf")))
