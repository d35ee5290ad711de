"""These tests hold the paired test, and the priors that it is made with, to independent results."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from scipy import stats

from signlookup.annotations.tokens import Resolution
from signlookup.core.progress import silent
from signlookup.dictionary.entries import Dictionary
from signlookup.evaluation.reference import read_reference
from signlookup.training.comparison import TrainingResult
from signlookup.training.dataset import build_dataset
from signlookup.training.held_out import TEST, GivenPriors, HeldOut
from signlookup.training.samples import EncodedCorpus
from signlookup.training.stages import Outcome
from signlookup_cli.train import _advise


@pytest.fixture(scope="module")
def corpus(poses, tmp_path_factory):
    from signlookup import Corpus

    with Corpus(tmp_path_factory.mktemp("compared") / "index") as corpus:
        corpus.add([poses.corpus])
        corpus.import_annotations(poses.annotations)
        yield corpus


@pytest.fixture(scope="module")
def dataset(corpus):
    return build_dataset(corpus, read_reference(corpus, [])[0])


@pytest.fixture(scope="module")
def scoring(corpus, dataset):
    """Give a function that makes a real evaluation into one with these average precisions."""
    test = HeldOut.draw(dataset, dataset.split.test, TEST, 0)
    encoded = EncodedCorpus(corpus.store, corpus.extractor, silent)
    real = test.evaluate(encoded, corpus.ranker(), Dictionary(corpus))[0]
    score = next(iter(real.scores["all"].values()))[0]

    def evaluation(precisions):
        scores = (replace(score, ranking=score.ranking | {"mAP": float(x)}) for x in precisions)
        return replace(real, scores={"all": {f"G{n}": [one] for n, one in enumerate(scores)}})

    return evaluation


def result_of(scoring, before, by_gloss, by_clip):
    sides = [scoring(x) for x in (before, by_gloss, before, by_clip)]
    return TrainingResult(
        Path("mine.safetensors"), *sides[:2], Outcome(0, 1, 1), None, tuple(sides[2:])
    )


@pytest.mark.parametrize("seed", range(6))
def test_the_difference_in_map_is_judged_by_the_paired_t_test(scoring, seed):
    rng = np.random.default_rng(seed)
    before = rng.uniform(0.1, 0.8, rng.integers(5, 20))
    after = before + rng.normal(rng.uniform(-0.05, 0.05), 0.04, len(before))
    found = result_of(scoring, before, after, after).differences["mAP"]
    expected = stats.ttest_rel(after, before)
    low, high = expected.confidence_interval()
    assert (found.value - found.margin, found.value + found.margin) == pytest.approx((low, high))
    assert found.sign == np.sign(expected.statistic) * (expected.pvalue < 0.05)


@pytest.mark.parametrize(
    ("glosses", "by_gloss", "by_clip", "conclusion", "advice"),
    [
        (12, 0.05, 0.0, "better", "it is better than the current model; use it"),
        (12, 0.005, 0.05, "better by clip", "if you search with clips, use it"),
        (12, 0.005, 0.005, "no gain", "no gain is shown, so keep the current model"),
        (4, 0.1, 0.1, "no gain", "no gain is shown"),
        (12, -0.05, 0.05, "mixed", "keep the current model"),
        (12, 0.0, -0.05, "worse", "worse than the current model"),
    ],
)
def test_a_model_is_recommended_only_for_a_clear_gain(
    scoring, capsys, glosses, by_gloss, by_clip, conclusion, advice
):
    before = np.linspace(0.2, 0.8, glosses)
    noisy = before + 0.02 * (-1) ** np.arange(glosses)
    result = result_of(scoring, before, noisy + by_gloss, noisy + by_clip)
    _advise(result, Path("index"))
    said = capsys.readouterr().err
    assert result.conclusion == result.as_dict()["conclusion"] == conclusion
    assert advice in said
    assert ("--weights" in said) == conclusion.startswith("better")


def test_given_priors_are_those_of_an_index_with_the_same_glosses(corpus):
    tokens = read_reference(corpus, [])[0]
    encoded = EncodedCorpus(corpus.store, corpus.extractor, silent)
    given, own = GivenPriors(encoded, Resolution(tokens)), corpus.priors()
    assert given.learn().total == pytest.approx(own.learn().total)
    assert given.learn().weights == own.learn().weights
    for key, sign in own.signs.items():
        assert (given.signs[key].count, given.signs[key].examples) == (sign.count, sign.examples)


def test_the_priors_of_the_test_know_no_test_sign(dataset):
    known, tested = (
        {(t.track.id, t.span) for t in x} for x in (dataset.known.tokens, dataset.split.test)
    )
    assert len(known) == 18 - len(tested) and not known & tested
