from dataclasses import replace

import numpy as np
import pytest
import torch

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Example, ExtractorSpec
from signlookup.features import pose
from signlookup.models.transformer import SpotterConfig, paper_config
from signlookup.spotting.queries import Query
from signlookup.spotting.rank import load_ranker
from signlookup.training.modules import Spotter
from signlookup.training.pairs import QuerySample, Target, draw_pairs
from signlookup.training.spotter_fit import calibrate, labelled_hits, spotter_trainer
from signlookup.weight_files import write_parts

DIM = 24


def unit(x):
    return (x / np.linalg.norm(x, axis=-1, keepdims=True)).astype(np.float32)


def sample(seed, noise=0.7):
    """A language of 30 signs, each a path through feature space, signed 150 times."""
    rng = np.random.default_rng(seed)
    signs = rng.normal(size=(30, 4, DIM))

    def signed(sign):
        frames = int(rng.integers(9, 18))
        path = signs[sign, np.arange(frames) * 4 // frames]
        return unit(path + noise * rng.normal(size=(4, DIM))[np.arange(frames) * 4 // frames])

    order = rng.integers(30, size=150)
    parts = [signed(sign) for sign in order]
    ends = np.cumsum([len(part) for part in parts])
    found = [Target(str(s), e - len(p), e) for s, p, e in zip(order, parts, ends, strict=True)]
    views = [np.stack([signed(sign)] * 2) for sign in range(30)]
    queries = [Query(str(s), (Example(v, unit(v[:, [4] * 4])),)) for s, v in enumerate(views)]
    return QuerySample(np.concatenate(parts).astype(np.float16), found, queries)


@pytest.fixture(scope="module")
def trained():
    torch.manual_seed(0)
    spotter = Spotter(SpotterConfig((DIM,), width=16, layers=1, head_width=16))
    samples = [sample(seed) for seed in range(4)]
    for _ in spotter_trainer(spotter, samples, steps=80, queries=8, rate=1e-2).run():
        pass
    return spotter.eval()


def test_it_finds_the_signs_of_a_language_that_it_never_saw(trained):
    unseen, ranker = sample(99), trained.ranker()
    overlaps = []
    for query in unseen.queries:
        best = ranker.spot(query, unseen.features)[0]
        overlaps.append(
            max(
                (min(o.end, best.end) - max(o.start, best.start))
                / (max(o.end, best.end) - min(o.start, best.start))
                for o in unseen.targets(query)
            )
        )
    assert np.mean(np.array(overlaps) > 0.5) > 0.8


def test_calibration_brings_scores_to_the_share_of_hits_that_are_right(trained):
    spotter = Spotter(trained.config)
    spotter.load_state_dict({**trained.state_dict(), "calibration": torch.tensor([1.0, 6.0])})

    def gap():
        hits = labelled_hits(spotter.ranker(), sample(8, 1), 30, np.random.default_rng(0))
        return abs(np.subtract(*np.mean(hits, 0)[:2]))

    assert gap() > 0.25
    calibrate(spotter.eval(), sample(7, 1))
    assert gap() < 0.1


def test_a_query_is_never_its_own_positive():
    base = sample(1)
    own = [replace(o, source=n) for n, o in enumerate(base.signs)]
    query = Query(own[0].gloss, base.queries[0].examples, source=0)
    sourced = QuerySample(base.features, own, [query])
    assert (sourced.truth(query, 0)[: own[0].end] == -1).all()
    _, _, truth = draw_pairs([sourced], 5, 2, np.random.default_rng(0), balanced=True)
    assert (truth[:, 0] == 1).any(-1).all()


def test_the_papers_preset_has_the_papers_shape():
    config = paper_config(1024)
    with torch.device("meta"):
        spotter = Spotter(config)
    assert (len(spotter.encoder), len(spotter.decoder), config.heads) == (8, 8, 4)
    layers = [spotter.head.first, *spotter.head.rest]
    assert [layer.out_features for layer in layers] == [2048, 1024, 512, 256, 2]


def test_a_transformer_for_other_features_is_refused(trained, tmp_path):
    path = tmp_path / "other.safetensors"
    write_parts(path, {"spotter": trained.part(ExtractorSpec("pose", "other"))})
    with pytest.raises(BadFileError, match="other features"):
        load_ranker(pose.load(), weights=path)


def test_without_a_transformer_search_uses_dtw_and_says_so(caplog):
    extractor = replace(pose.load(), spec=ExtractorSpec("pose", "other"))
    assert load_ranker(extractor).name == "dtw" and "DTW" in caplog.text
    with pytest.raises(SignlookupError, match=r"corpus\.train"):
        load_ranker(extractor, "transformer")
