"""These tests run the parts from which the shipped weights are made, on drawn signers."""

import numpy as np
import pytest
from torch.nn import functional as F

from scripts.shipped import datasets
from scripts.shipped.samples import sentence_samples, spliced_samples
from signlookup.core.progress import silent
from signlookup.demo.performance import DICTIONARY_SIGNER, LEFT_HANDED, RIGHT_HANDED, landmarks
from signlookup.demo.signs import GLOSSES
from signlookup.features import pose
from signlookup.models.encoder import EncoderConfig
from signlookup.training import stages
from signlookup.training.encoder_recipe import train_encoder
from signlookup.training.extractor_fit import embed_signs
from signlookup.training.splicing import pack, splice
from signlookup.training.stages import Checkpoint

pytestmark = pytest.mark.slow


def sentence(signer):
    points, timed = landmarks(GLOSSES, signer)
    return datasets.Sentence(repr(signer), points, tuple((t.start, t.end, t.gloss) for t in timed))


@pytest.fixture(scope="module")
def signs():
    return [sign for who in (DICTIONARY_SIGNER, RIGHT_HANDED) for sign in sentence(who).signs()]


@pytest.mark.parametrize("seed", range(5))
def test_spliced_signs_follow_one_another_without_holes(signs, seed):
    rng = np.random.default_rng(seed)
    stream = splice(pack(signs), rng.integers(len(signs), size=40), rng, isolated=0.3)
    assert stream.hands.isfinite().all() and 0 <= stream.use.min() <= stream.use.max() <= 1
    assert (stream.start < stream.end).all() and (stream.end[:-1] <= stream.start[1:]).all()
    assert stream.start[0] == 0 and stream.end[-1] <= len(stream.hands)


def test_a_new_encoder_learns_and_recognises_a_signer_that_it_never_saw(
    signs, tmp_path, monkeypatch, caplog
):
    caplog.set_level("INFO", stages.__name__)
    monkeypatch.setattr(stages, "CHECKS", 15)
    monkeypatch.setattr(stages, "MIN_CHECK_STEPS", 1)
    bank, losses = pack(signs), {}
    config = EncoderConfig(members=2, hand_width=24, width=24, dim=16)
    encoder = train_encoder(
        bank, config, Checkpoint(tmp_path / "run", ""), steps=15, progress=silent
    )
    for name, _, loss in (record.args for record in caplog.records):
        losses.setdefault(name, []).append(loss)
    assert len(losses) == 2 and all(np.mean(x[-3:]) < x[0] for x in losses.values())
    unseen = pack(sentence(LEFT_HANDED).signs())
    known, new = (F.normalize(embed_signs(encoder, b).flatten(1)) for b in (bank, unseen))
    assert (bank.label[(new @ known.T).argmax(1)] == unseen.label).all()


def test_a_samples_signs_lie_where_its_queries_match(signs):
    extractor = pose.load()
    samples = spliced_samples(extractor, signs, 1, np.random.default_rng(0))
    samples += sentence_samples(
        extractor, [sentence(RIGHT_HANDED), sentence(LEFT_HANDED)], (1, 1.5)
    )
    for sample in samples:
        means = np.array([sample.features[o.start : o.end].mean(0) for o in sample.signs])
        right = [
            sample.signs[(means @ q.examples[0].frames.mean(1).T).max(1).argmax()].gloss == q.name
            for q in sample.queries
        ]
        assert len(right) >= 12 and np.mean(right) > 0.9


def test_the_training_words_are_not_the_benchmarks(shared):
    words = {row["gloss"] for row, _ in datasets.read_clips(shared / "data/train", "wlasl-hands")}
    lines = (shared / "data/wlasl/queries.csv").read_text().splitlines()[1:]
    assert len(words) == 1894
    assert not words & {line.split(",")[1].rpartition("-")[0] for line in lines}
