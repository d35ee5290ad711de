"""Links become a training set, and that set and the links themselves are trained on."""

import csv
import json
from collections import Counter
from pathlib import Path

import av
import pytest
from safetensors import safe_open

from signlookup import Corpus
from signlookup.core.errors import SignlookupError
from tests.model_corpus.corpus import FPS, GLOSSED
from tests.model_corpus.results import sign_of, signs_of

TRAIN = "train --extractor-steps 1 --transformer-steps 1 --output mine.safetensors"


def in_states(*names):
    return pytest.mark.parametrize("state", names, indirect=True)


def rows_of(path):
    with Path(path).open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def trained_on():
    with safe_open("mine.safetensors", "numpy") as file:
        return json.loads(file.metadata()["signlookup"])["provenance"]["data"]


@in_states("imported", "judged", "restored")
def test_link_writes_each_link_once_with_its_class_frames_and_split(state, run):
    links = run.rows("link --training-set set")
    rows, classes = rows_of("set/manifest.csv"), rows_of("set/classes.csv")

    assert signs_of(rows) == signs_of(links) != []
    for row in rows:
        assert classes[int(row["class"])]["gloss"] == row["gloss"] == sign_of(row).gloss
        assert abs(int(row["first_frame"]) - float(row["start"]) * FPS) < 1
        assert abs(int(row["last_frame"]) + 1 - float(row["end"]) * FPS) < 1
    splits = {(row["signer"], row["split"]) for row in rows}
    assert len(splits) == len(dict(splits))
    assert {split for _, split in splits} == {"train", "validation", "test"}
    counted = {(c["gloss"], split): int(c[split]) for c in classes for _, split in splits}
    assert +Counter(counted) == Counter((row["gloss"], row["split"]) for row in rows)

    written = Path("set/manifest.csv").read_bytes()
    assert "manifest.csv: exists" in run.error("link --training-set set")
    run("link --training-set set --overwrite")
    assert Path("set/manifest.csv").read_bytes() == written


@in_states("imported")
def test_search_cuts_a_clip_for_each_row_and_the_dictionary_reads_the_manifest(state, run):
    run("search HOUSE --top 2 --training-set set --clips set/clips --context 0")
    Path("set").rename("moved")
    rows = rows_of("moved/manifest.csv")
    assert len(rows) == 2 and {row["split"] for row in rows} == {"train"}
    for row in rows:
        with av.open(Path("moved", row["clip"])) as clip:
            frames = int(row["last_frame"]) - int(row["first_frame"]) + 1
            assert abs(clip.streams.video[0].frames - frames) <= 1
    assert "2 examples added (HOUSE)" in run("dictionary add moved/manifest.csv").stderr


@in_states("linked")
def test_a_video_that_is_gone_gets_no_rows_and_a_hit_given_twice_gets_one(state):
    with Corpus("signlookup-index") as corpus:
        links = corpus.link()
        Path(gone := links[0].video).unlink()
        report = (links + links).write_training_set("set")
        with pytest.raises(SignlookupError, match="no hits"):
            links[:0].write_training_set("empty")
    assert [str(error.path) for error in report.skipped] == [gone]
    assert len(rows_of("set/manifest.csv")) == sum(link.video != gone for link in links) > 0


@in_states("imported", "linked")
def test_train_learns_from_links_and_leaves_out_placeholders(state, run):
    if not state.linked:
        assert "run `signlookup link` first" in run.error(f"{TRAIN} --links 0.25")
        return
    report = run.json(f"{TRAIN} --links 0.25 --skip hou*")
    data = trained_on()
    assert data["signs"] + data["held_out"] == sum(sign.gloss != "HOUSE" for sign in GLOSSED)
    assert report["trained"]["all"]["occurrences"] <= data["held_out"]
    assert "HOUSE" not in report["trained"]["per_gloss"]
