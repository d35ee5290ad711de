"""Small files as real corpora have them, on real footage, each with its right result."""

import json
import shutil

import pytest

from signlookup import Corpus
from signlookup.formats.eaf import read_eaf
from tests.annotations.test_importing import marks


@pytest.fixture(scope="module")
def indexed(shared, tmp_path_factory):
    folder = tmp_path_factory.mktemp("talk") / "index"
    Corpus(folder).add(shared / "inputs/corpus/talk.mp4")
    return folder


@pytest.fixture
def run(shared, indexed, cli, tmp_path, monkeypatch):
    """Runs a command in the inputs' folder, on a copy of the index."""
    monkeypatch.setenv("SIGNLOOKUP_INDEX", str(shutil.copytree(indexed, tmp_path / "index")))
    monkeypatch.chdir(shared / "inputs/corpus")
    return cli


@pytest.mark.parametrize(
    ("folder", "glosses", "text", "said"),
    [
        ("line-ends", 0, 3, ""),
        ("blank-line", 0, 3, ""),
        ("rolling", 0, 3, ""),
        ("bad-cue", 0, 5, "talk.es.srt: left out 'La semana pasada.'"),
        ("encodings", 0, 3, "talk.es.srt: these subtitles are not UTF-8"),
        ("names", 0, 6, ""),
        ("formats", 0, 5, "talk.ttml: TTML is not read"),
        ("tab-from-zero", 3, 0, ""),
        ("tab-two-files", 4, 2, "left out 'PERRO'"),
        ("hand-tiers", 4, 2, ""),
    ],
)
def test_each_folder_gives_what_it_holds(run, tmp_path, folder, glosses, text, said):
    assert said in run("import", folder).stderr
    corpus = Corpus(tmp_path / "index")
    assert (len(marks(corpus)), len(marks(corpus, "text"))) == (glosses, text)


@pytest.mark.parametrize(
    ("path", "first"),
    [
        ("rolling", (0.16, 2.49, "vamos a aprender juntos")),
        ("bad-cue/talk.spa.srt", (0, 2.4, "Vamos a aprender juntos.")),
        ("tab-offset", (3.77, 4.47, "SEMANA")),
    ],
)
def test_the_first_annotation_has_its_own_times(run, tmp_path, path, first):
    run("import", path)
    corpus = Corpus(tmp_path / "index")
    assert (marks(corpus) or marks(corpus, "text"))[0][:3] == first


def test_dominant_and_other_hand_make_both(run, tmp_path):
    run("import", "dominant-hand")
    both = [mark.value for mark in marks(Corpus(tmp_path / "index")) if mark.hand == "both"]
    assert both == ["JUNTOS", "SEMANA"]


def test_a_corpus_whose_translation_has_a_participant_is_searched(run, tmp_path):
    run("import", "translation")
    best = json.loads(run("search", "SEMANA", "--format", "json").stdout)[0]
    assert (best["start"], best["end"]) == pytest.approx((3.7, 4.5), abs=0.2)
    assert "SEMANA" in run("link", "--format", "csv").stdout
    assert run("annotate", "talk.mp4", "--output", tmp_path / "draft.eaf").code == 0
    assert "SEMANA" in (tmp_path / "draft.eaf").read_text()


def test_a_signbank_entry_and_its_token_are_one_gloss(run, tmp_path):
    run("dictionary", "add", "signbank/dictionary-export.csv")
    run("import", "signbank/elan")
    (row,) = json.loads(run("count", "--format", "json").stdout)
    assert (row["gloss"], row["tokens"]) == ("WEEK", 1)
    run("search", "WEEK", "--format", "eaf", "--output", tmp_path / "hits.eaf")
    assert read_eaf(tmp_path / "hits.eaf").tiers["signlookup"][0].vocabulary_id == "102"
    assert "WEEK" in run("dictionary", "list", "--where", "iconic image=calendar").stdout
