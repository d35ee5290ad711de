"""A large corpus is evaluated on retrieved candidates, and loses little by it."""

import csv
import shutil
from dataclasses import replace

import pytest

from signlookup import Corpus, Ranker, SignlookupError
from signlookup.demo.footage import write_pose
from signlookup.demo.performance import RIGHT_HANDED
from signlookup.demo.signs import GLOSSES
from signlookup.evaluation import ground_truth, run
from signlookup.spotting import pipeline
from signlookup_index import segments

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Two signers make one sign three times among many others. Half of each video is glossed."""
    folder, rows = tmp_path_factory.mktemp("large"), [("video", "start", "end", "gloss", "signer")]
    rare, *common = GLOSSES
    for name, signer in ("a", RIGHT_HANDED), ("b", replace(RIGHT_HANDED, left_handed=True)):
        signs = write_pose(folder / f"{name}.pose", [*common * 4, rare] * 6, signer)
        half = signs[: len(signs) // 2]
        rows += [(f"{name}.pose", s.start, s.end, s.gloss, name) for s in half]
    with (folder / "truth.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    Corpus(folder / "index").add(sorted(folder.glob("*.pose")), workers=1)
    return folder


@pytest.fixture
def large(folder, monkeypatch):
    """Shrink the limits, so that these few minutes count as a large corpus."""
    monkeypatch.setattr(run, "EVERY_WINDOW", 0)
    monkeypatch.setattr(pipeline, "DEPTH", 4)
    monkeypatch.setattr(ground_truth, "DEPTH", 4)
    with Corpus(folder / "index") as corpus:
        yield corpus


def test_few_windows_are_scored_and_each_task_finds_its_tokens(large, folder):
    dtw, scored = large.ranker("dtw"), []
    counting = replace(dtw, scorer=lambda *a: scored.append(len(a[1])) or dtw.scorer(*a))
    options = {"scorer": counting, "skip": list(GLOSSES[1:]), "min_score": 0.9, "form_only": True}
    retrieved, few = large.evaluate(folder / "truth.csv", **options), sum(scored)
    every = large.evaluate(folder / "truth.csv", exhaustive=True, **options)
    assert retrieved.as_dict()["candidates_only"] and not every.candidates_only
    assert few < 0.5 * (sum(scored) - few)
    for task in ("same-signer", "other-signer"):
        assert retrieved.figures(task)["mAP"] == every.figures(task)["mAP"] == 1
        assert retrieved.figures(task)["whole"] == every.figures(task)["whole"]


def test_every_hit_over_the_threshold_counts_however_many_there_are(large, folder):
    figures = [
        large.evaluate(folder / "truth.csv", sample=2, min_score=0.001, exhaustive=every).figures()
        for every in (False, True)
    ]
    assert figures[0]["whole"] == pytest.approx(figures[1]["whole"], abs=0.02)


def test_another_models_features_get_their_own_faiss(large, folder, noisy_model, monkeypatch):
    monkeypatch.setattr(segments, "EXACT_WINDOWS", 100)
    options = {"model": noisy_model, "scorer": "dtw", "skip": list(GLOSSES[1:])}
    assert large.evaluate(folder / "truth.csv", **options).figures()["mAP"] == 1
    assert not list(large.path.glob("search/*"))
    with pytest.raises(SignlookupError, match="features the index does not hold"):
        large.evaluate(folder / "truth.csv", ray="auto", **options)


def test_a_scorer_of_ones_own_stays_in_this_process(large, folder):
    own = Ranker("mine", lambda example, windows: windows[..., 0], 0.5, 0.9, "mine")
    with pytest.raises(SignlookupError, match="built-in scorers"):
        large.evaluate(folder / "truth.csv", scorer=own, ray="auto")
    with pytest.raises(SignlookupError, match="workers"):
        large.evaluate(folder / "truth.csv", workers=0)


def test_a_video_removed_meanwhile_is_not_called_damage(folder, tmp_path):
    corpus = Corpus(shutil.copytree(folder / "index", tmp_path / "index"))

    def remove(progress):
        if progress.stage == "scoring queries" and len(corpus.store.videos()) == 2:
            Corpus(corpus.path).remove("b")

    with pytest.raises(SignlookupError, match="changed during the evaluation"):
        corpus.evaluate(folder / "truth.csv", sample=1, progress=remove)
