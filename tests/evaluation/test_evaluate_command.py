import csv
import json
import runpy
import shutil

import pytest
from pytest import approx

from signlookup import Corpus
from signlookup.formats.annotations import read_annotations
from signlookup.formats.eaf_writing import Entry, write_eaf


@pytest.fixture(scope="module")
def index(poses, tmp_path_factory):
    corpus = Corpus(tmp_path_factory.mktemp("evaluated") / "index")
    corpus.add([poses.corpus], workers=1)
    return corpus.path


@pytest.fixture
def evaluate(cli, index):
    def run(*arguments):
        done = cli("evaluate", "--index", index, "--format", "json", *arguments)
        assert done.code == 0, done.stderr
        return json.loads(done.stdout)

    return run


def test_dictionary_queries_are_all_by_another_signer(evaluate, poses):
    figures = evaluate("--annotations", poses.annotations, "--queries", poses.dictionary)
    assert "same-signer" not in figures
    assert (figures["all"]["queries"], figures["all"]["occurrences"]) == (6, 18)
    assert figures["other-signer"]["mAP"] > 0.5
    assert figures["per_gloss"]["SUN"]["all"]["occurrences"] == 3
    assert figures["all"]["whole"]["Acc_no"] > 0.5


def test_queries_from_the_annotations_leave_themselves_out(evaluate, poses):
    figures = evaluate("--annotations", poses.annotations, "--scorer", "cosine", "--sample", 4)
    assert (figures["scorer"], figures["all"]["glosses"]) == ("cosine", 4)
    assert {row["all"]["occurrences"] for row in figures["per_gloss"].values()} == {2}


def test_several_elan_files_score_as_the_table_does(evaluate, poses, tmp_path):
    annotations = read_annotations([poses.annotations])
    for name in ("story-a", "story-b"):
        entries = [
            Entry(a.start - 0.2, a.end - 0.2, a.gloss) for a in annotations if name in a.video
        ]
        tiers = {"RH": entries, "LH": entries[::2], "Done": [Entry(0, 4, "")]}
        write_eaf(tmp_path / f"{name}.eaf", [(f"/elsewhere/{name}.mov", 0.2)], tiers)
    options = ["--annotations", *sorted(tmp_path.glob("*.eaf")), "--tier", "?H", "--scorer", "dtw"]
    expected = evaluate("--annotations", poses.annotations, "--scorer", "dtw")
    assert evaluate(*options)["all"]["mAP"] == approx(expected["all"]["mAP"])
    assert evaluate(*options, "--region-tier", "Done")["scored_seconds"] == 8


@pytest.mark.parametrize("timed", [True, False])
def test_map_is_the_independent_scripts(evaluate, cli, index, poses, shared, tmp_path, timed):
    """Glosses are shuffled, so that the figures are far from perfect and every rule matters."""
    shutil.copytree(poses.dictionary, tmp_path / "queries")
    clips, found = sorted((tmp_path / "queries").iterdir()), read_annotations([poses.annotations])
    # The script scores whole videos, so a gloss that no query asks for fills each one.
    truth = [(f"story-{x}.pose", 0, 99, "REST") for x in "ab"]
    truth += [(a.video, a.start, a.end, clips[n % 5].stem) for n, a in enumerate(found)]
    queries = [(c.name, c.stem, *truth[2 + n][:3]) for n, c in enumerate(clips[:5])]
    if not timed:
        truth = [(f"story-{'ab'[n % 2]}.pose", "", "", c.stem) for n, c in enumerate(clips[1:])]
        queries = [(c.name, c.stem, "", "", "") for c in clips]
    for name, header, rows in (
        ("truth.csv", "video start end gloss", truth),
        ("queries.csv", "query gloss video start end", queries),
    ):
        with (tmp_path / name).open("w", newline="") as file:
            csv.writer(file).writerows([header.split(), *rows])
    hits = tmp_path / "hits.csv"
    asked = [tmp_path / "queries" / row[0] for row in queries]
    assert cli("search", *asked, "--index", index, "--top", 200, "--output", hits).code == 0
    script = runpy.run_path(shared / "tools/score.py")
    expected = script["score"](tmp_path, script["read"](hits))
    assert len(expected) == 1 + timed
    files = ["--annotations", tmp_path / "truth.csv", "--queries", tmp_path / "queries.csv"]
    for figures in evaluate(*files), evaluate(*files, "--hits", hits):
        for task, row in expected.items():
            assert {name: figures[task][name] for name in row} == approx(row, abs=0.001)


def test_a_query_that_is_a_corpus_video_does_not_find_itself(cli, poses, tmp_path):
    Corpus(tmp_path / "index").add([poses.dictionary], workers=1)
    (tmp_path / "t.csv").write_text("video,gloss\nSUN,SUN\nMOON,SUN\nBIRD,BIRD\n")
    options = ["--annotations", tmp_path / "t.csv", "--queries", poses.dictionary]
    done = cli("evaluate", "--index", tmp_path / "index", *options, "--format", "json")
    figures = json.loads(done.stdout)["all"]
    assert (figures["queries"], figures["occurrences"], figures["whole"]) == (1, 1, None)


def test_the_table_shows_every_kind_of_figure(cli, index, poses):
    done = cli("evaluate", "--index", index, "--annotations", poses.annotations, "--per-gloss")
    for text in ("other-signer", "top-5", "Balanced", 'Acc of "no"', "spotting F1", "HOUSE"):
        assert text in done.stdout


def test_verdicts_give_a_precision_and_never_a_recall(cli, pose_corpus, poses, tmp_path):
    *right, wrong = pose_corpus.search(poses.dictionary / "SUN.pose", top=4)
    for hit in right:
        pose_corpus.verdicts.accept(hit, "Ana", gloss="SUN")
    pose_corpus.verdicts.reject(wrong, "Ana", gloss="SUN")
    done = cli("evaluate", "--index", pose_corpus.path, "--format", "json")
    tally = {"accepted": 3, "rejected": 1, "precision": 0.75}
    assert json.loads(done.stdout) == {"verdicts": tally | {"per_gloss": {"SUN": tally}}}
    assert "0.750" in cli("evaluate", "--index", pose_corpus.path).stdout
    exported = tmp_path / "verdicts.csv"
    exported.write_text("video,start,end,gloss,verdict\nstory-a,1,2,SUN,accepted\n")
    done = cli("evaluate", "--index", pose_corpus.path, "--annotations", exported)
    assert (done.code, done.stdout) == (1, "")


@pytest.mark.parametrize(
    ("table", "cause"),
    [
        ("video,start,end,gloss\nother.mp4,1,2,SUN\n", "no gloss lies in an indexed video"),
        ("video,start,end,gloss\nstory-a,1,2,SUN\n", "no gloss occurs twice"),
        ("video,start,end,gloss\n", "no glosses"),
    ],
)
def test_nothing_to_score_is_an_error(cli, index, tmp_path, table, cause):
    (tmp_path / "t.csv").write_text(table)
    done = cli("evaluate", "--index", index, "--annotations", tmp_path / "t.csv")
    assert (done.code, done.stdout) == (1, "")
    assert cause in done.stderr
