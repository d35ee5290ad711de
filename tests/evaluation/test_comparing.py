"""One run compares scorers, models, indexes and saved hits, and writes a table, hits and a plot."""

import csv
import json
import math
import runpy
import shutil
import sys
from pathlib import Path
from statistics import stdev

import numpy as np
import pandas as pd
import pytest
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from pytest import approx

from signlookup import Comparison, Corpus, Evaluation, SignlookupError
from signlookup.core.occurrences import Match
from signlookup.evaluation.precision_recall import PrecisionRecall
from signlookup.evaluation.search_metrics import JudgedHits
from signlookup.formats.annotations import read_annotations
from signlookup.models.transformer import SpotterConfig
from signlookup.training.modules import Spotter
from signlookup.weight_files import SHIPPED, write_parts


def write_rows(path, header, rows):
    with Path(path).open("w", newline="") as file:
        csv.writer(file).writerows([header.split(), *rows])
    return path


@pytest.fixture(scope="module")
def folder(poses, tmp_path_factory):
    """An index, and glosses that are shuffled, so that the figures are far from perfect."""
    folder = tmp_path_factory.mktemp("compared")
    with Corpus(folder / "index") as corpus:
        corpus.add([poses.corpus], workers=1)
    clips = sorted(shutil.copytree(poses.dictionary, folder / "queries").iterdir())
    signs = read_annotations([poses.annotations])
    # The scripts score whole videos, so a gloss that no query asks for fills each one.
    truth = [(f"story-{x}.pose", 0, 99, "REST") for x in "ab"]
    truth += [
        (a.video, a.start, a.end, clips[n % 5].stem if n % 3 else a.gloss)
        for n, a in enumerate(signs)
    ]
    # One gloss is in only one video, so that its hits in the other are all wrong.
    truth = [row for row in truth if row[3] != clips[0].stem or "story-a" in row[0]]
    write_rows(folder / "truth.csv", "video start end gloss", truth)
    queries = [(c.name, c.stem, *truth[2 + n][:3]) for n, c in enumerate(clips[:5])]
    write_rows(folder / "queries.csv", "query gloss video start end", queries)
    return folder


@pytest.fixture
def corpus(folder):
    with Corpus(folder / "index") as corpus:
        yield corpus


@pytest.fixture
def evaluate(cli, folder, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)

    def run(*arguments, code=0):
        files = "--index", folder / "index", "--annotations", folder / "truth.csv"
        done = cli("evaluate", *files, *arguments)
        assert done.code == code, done.stderr
        return done.stderr if code else done.stdout

    return run


def contents(index):
    return {path: path.read_bytes() for path in index.rglob("*") if path.is_file()}


def test_each_method_scores_as_it_does_alone_and_is_paired_by_gloss(corpus, folder):
    truth = folder / "truth.csv"
    comparison = corpus.evaluate(truth, scorer=["cosine", "transformer"], skip="rest")
    assert list(comparison) == ["cosine", "transformer"]
    for scorer in comparison:
        alone = corpus.evaluate(truth, scorer=scorer, skip="rest")
        assert isinstance(alone, Evaluation) and alone.as_dict() == comparison[scorer].as_dict()
    by_gloss = comparison.to_dataframe(per_gloss=True).query("task == 'all'")
    paired = by_gloss.pivot(index="gloss", columns="method", values="mAP")
    gains = paired.transformer - paired.cosine
    table = comparison.to_dataframe().query("task == 'all'").set_index("method")
    assert stdev(gains) > 0 and math.isnan(table.diff_mAP["cosine"])
    assert table.diff_mAP_se["transformer"] == approx(stdev(gains) / len(gains) ** 0.5)
    for name in ("mAP", "F1", "best_F1"):
        gain = table[name]["transformer"] - table[name]["cosine"]
        assert table[f"diff_{name}"]["transformer"] == approx(gain)
        assert comparison.difference("cosine", "transformer")[name] == approx(-gain)
    assert isinstance(corpus.evaluate(truth, scorer=["dtw"], sample=1), Comparison)


def test_f1_is_the_independent_scripts(evaluate, folder, shared, monkeypatch):
    monkeypatch.syspath_prepend(shared / "tools")
    script = runpy.run_path(shared / "tools/score_detection.py")
    asked = "--queries", folder / "queries.csv", "--format", "json", "--min-score", 0.1
    figures = json.loads(evaluate(*asked, "--scored-hits", "scored.csv"))
    again = json.loads(evaluate(*asked, "--hits", "scored.csv"))
    expected = script["detection"](folder, 0.1, script["read"](Path("scored.csv")))
    for task, row in expected.items():
        assert 0 < row["F1@25"] < 1
        assert (figures[task]["F1"], figures[task]["best_F1"]) == approx(
            (row["F1@25"], row["best"]), abs=0.001
        )
        assert again[task] == figures[task]
        found = pd.read_csv("scored.csv").query("task == @task and score >= 0.1")
        assert found.right.mean() == approx(figures[task]["precision"])


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(-3, 3), st.booleans()), max_size=12), st.integers(-4, 4))
def test_a_curve_counts_the_hits_that_reach_each_threshold(judged, threshold):
    hits = [Match(None, 0, 1, "", score) for score, _ in judged]
    curve = PrecisionRecall.of([JudgedHits("", 12, hits, [right for _, right in judged])])
    reached = [right for score, right in judged if score >= threshold]
    assert (curve.at(threshold).right, curve.at(threshold).proposed) == (sum(reached), len(reached))
    assert curve.at(curve.best_threshold).f1 >= curve.at(threshold).f1 - 1e-9


def test_a_model_with_its_own_encoder_changes_nothing(
    corpus, folder, noisy_model, tmp_path, monkeypatch
):
    model = noisy_model
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    index = shutil.copytree(corpus.path, tmp_path / "index")
    truth = folder / "truth.csv"
    with Corpus(index) as own:
        # These priors lie outside what is scored, and must be learned in the model's features.
        rows = truth.read_text().splitlines()
        for story, name in (("story-a", "test.csv"), ("story-b", "known.csv")):
            kept = [rows[0], *(row for row in rows if story in row and "REST" not in row)]
            (tmp_path / name).write_text("\n".join(kept))
        own.import_annotations(tmp_path / "known.csv")
        before = contents(index)
        comparison = own.evaluate(tmp_path / "test.csv", model=["current", model])
        assert contents(index) == before and not list(temporary.iterdir())
    assert not comparison["mine"].scored_hits().equals(comparison["current"].scored_hits())
    with Corpus(index, weights=model) as own:
        back = own.evaluate(tmp_path / "test.csv", model=["current", "default"])
    assert back["current"].scored_hits().equals(comparison["mine"].scored_hits())
    assert back["default"].scored_hits().equals(comparison["current"].scored_hits())


def test_indexes_share_the_first_ones_glosses_queries_and_signers(poses, tmp_path):
    signers = write_rows(tmp_path / "s.csv", "video signer", [("story-a", "A"), ("story-b", "A")])
    with Corpus(tmp_path / "one") as one, Corpus(tmp_path / "two") as two:
        one.add(poses.corpus, metadata=signers, workers=1)
        one.import_annotations(poses.annotations)
        # In another order, so that the same track has another id.
        two.add(poses.corpus / "story-b.pose", workers=1)
        with pytest.raises(SignlookupError, match=r"two does not hold .*story-a"):
            one.evaluate(indexes=two)
        two.add(poses.corpus, workers=1)
        comparison = one.evaluate(scorer="dtw", indexes=two.path, form_only=True)
    assert list(comparison) == ["one", "two"] and "other-signer" not in comparison["two"].scores
    assert comparison["one"].as_dict() == comparison["two"].as_dict()
    assert set(comparison.difference("two").values()) == {0}


def test_spottings_by_gloss_need_no_clips_and_get_every_figure(evaluate, folder):
    truth = pd.read_csv(folder / "truth.csv").query("gloss != 'REST'")
    sun = truth.query("gloss == 'SUN'")[["video", "start", "end"]].to_numpy().tolist()
    rows = [("sun", *sun[0], 30), ("UNHEARD-OF", *sun[0], 20), ("SUN", *sun[1], -5)]
    write_rows("theirs.csv", "gloss video start end score", rows)
    write_rows("plain.csv", "gloss video start end", [row[:4] for row in rows])
    options = "--skip", "RE*", "--format", "json", "--hits"
    figures = json.loads(evaluate(*options, "theirs.csv"))
    assert "other-signer" not in figures and figures["all"]["glosses"] == truth.gloss.nunique()
    assert (figures["all"]["precision"], figures["all"]["recall"]) == (2 / 3, 2 / len(truth))
    assert figures["per_gloss"]["SUN"]["all"]["mAP"] == 2 / len(sun)
    assert figures["all"]["windows"]["F1@50"] > 0 < figures["all"]["whole"]["F1@50"]
    assert json.loads(evaluate(*options, "plain.csv"))["all"]["F1"] == figures["all"]["F1"]
    write_rows("vocabulary.csv", "gloss", [["SUN"]])
    few = evaluate(*options, "theirs.csv", "--queries", "vocabulary.csv", "--min-score", 25)
    assert json.loads(few)["all"]["recall"] == 1 / len(sun)
    both = json.loads(evaluate(*options, "A=theirs.csv", "B=plain.csv", "--scorer", "dtw"))
    assert list(both["methods"]) == ["dtw", "A", "B"] and list(both["differences"]) == ["A", "B"]
    assert len({method["all"]["occurrences"] for method in both["methods"].values()}) == 1


def test_a_skipped_gloss_is_no_query_but_its_time_is_scored(corpus, poses):
    everything = corpus.evaluate(poses.annotations, scorer="cosine")
    rest = corpus.evaluate(poses.annotations, scorer="cosine", skip=["s*", "HOUSE"])
    assert set(everything.scores["all"]) - set(rest.scores["all"]) == {"SUN", "HOUSE"}
    assert rest.scored_seconds == everything.scored_seconds
    assert rest.figures("all", "MOON") == everything.figures("all", "MOON")


def test_queries_come_from_other_annotations(corpus, poses, tmp_path):
    header, *rows = poses.annotations.read_text().splitlines()
    for story in "ab":
        kept = (row for row in rows if f"story-{story}" in row)
        (tmp_path / f"{story}.csv").write_text("\n".join([header, *kept]))
    found = corpus.evaluate(tmp_path / "b.csv", queries_from=tmp_path / "a.csv", scorer="dtw")
    hits = found.scored_hits()
    assert found.main_tasks == ["other-signer"] and found.figures()["mAP"] > 0.5
    assert hits["query"].str.startswith("story-a").all() and hits.video.str.contains("-b").all()
    assert (hits.groupby("gloss")["query"].nunique() == 1).all()


def test_the_screen_has_one_table_and_the_plot_a_curve_for_each_method(evaluate, corpus, folder):
    printed = evaluate("--scorer", "cosine,dtw", "--skip", "REST", "--plot", "pr.png")
    assert sum(line.startswith("───") for line in printed.splitlines()) == 1
    assert printed.count("  dtw") == 2 and Path("pr.png").read_bytes().startswith(b"\x89PNG")
    write_rows("$x^$.csv", "gloss video start end", [("SUN", "story-a", 1, 2)])
    comparison = corpus.evaluate(folder / "truth.csv", scorer="dtw", hits="$x^$.csv", sample=9)
    panels = comparison.plot("pr.svg").axes
    assert [panel.get_title() for panel in panels] == ["other-signer", "same-signer"]
    curve = comparison["dtw"].curve("same-signer")
    assert len(panels[1].lines) == 2
    np.testing.assert_array_equal(panels[1].lines[0].get_data(), [curve.recall, curve.precision])


def test_a_plot_without_matplotlib_is_a_short_error(evaluate, monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert "pip install '.[plot]'" in evaluate("--plot", "pr.png", code=1)


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        ("--plot pr.csv", "must end in"),
        ("--scorer dtw,nearest", "unknown scorer 'nearest'"),
        ("--model current absent.safetensors", "absent.safetensors: no such file"),
        ("--model hits.csv", "not a model file"),
        ("--index nowhere", "no index in"),
        ("--hits hits.csv", "no hit is for a gloss"),
        ("--hits clips.csv", "'SUN.mp4' is not in --queries"),
        ("--hits hits.csv --scored-hits hits.csv --overwrite", "is an input"),
        ("--output a.csv --scored-hits a.csv", "two different files"),
        ("--skip *", "every gloss is a placeholder"),
        ("--min-score 2", "from 0 to 1"),
    ],
)
def test_a_mistake_is_a_short_error(evaluate, options, cause):
    write_rows("hits.csv", "gloss video start end", [("q001", "story-a", 1, 2)])
    write_rows("clips.csv", "query video start end", [("SUN.mp4", "story-a", 1, 2)])
    assert cause in evaluate(*options.split(), code=1)


@pytest.fixture
def arrays(corpus, poses, tmp_path):
    """An index of the same videos, whose features are read from files and whitened."""
    (tmp_path / "features").mkdir()
    for track in corpus.store.tracks():
        np.save(tmp_path / f"features/{track.video.path.stem}.npy", corpus.store.features(track.id))
    features = f"files:{tmp_path / 'features'}"
    with Corpus(tmp_path / "arrays", features=features, settings={"rate": 25}) as arrays:
        arrays.add(poses.corpus, workers=1)
        yield arrays


def test_a_model_is_tried_on_the_indexes_that_it_fits(corpus, arrays, poses):
    models = ["default", SHIPPED]
    found = corpus.evaluate(poses.annotations, indexes=arrays, model=models, sample=3)
    assert list(found) == ["index default", "index pose", "arrays default"]
    assert (
        found["arrays default"].as_dict() == arrays.evaluate(poses.annotations, sample=3).as_dict()
    )
    with pytest.raises(SignlookupError, match="holds no Transformer for files"):
        arrays.evaluate(poses.annotations, model=SHIPPED)


def test_the_figures_do_not_depend_on_the_order_of_indexing(poses, tmp_path):
    figures = []
    for step in (1, -1):
        corpus = Corpus(tmp_path / f"index{step}")
        for video in sorted(poses.corpus.iterdir())[::step]:
            corpus.add(video)
        figures.append(corpus.evaluate(poses.annotations, sample=3).as_dict())
    assert figures[0] == figures[1]


def test_a_model_that_reads_the_features_brings_its_own_whitening(arrays, poses, tmp_path):
    model, truth = tmp_path / "mine.safetensors", poses.annotations
    extractor = arrays.extractor
    torch.manual_seed(0)
    spotter = Spotter(SpotterConfig((extractor.dim,))).part(extractor.spec)
    write_parts(model, {"spotter": spotter} | extractor.parts())
    with Corpus(arrays.path, whiten=False) as plain:
        plain.reencode()
        before = contents(plain.path)
        tried = plain.evaluate(truth, model=model, sample=1)
        assert contents(plain.path) == before
    with Corpus(arrays.path, weights=model) as own:
        adopted = own.evaluate(truth, sample=1).scored_hits()
    assert len(adopted) and adopted.equals(tried.scored_hits())
