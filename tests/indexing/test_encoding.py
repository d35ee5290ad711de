import shutil

import numpy as np
import pytest
import torch

from signlookup import Corpus, SignlookupError
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.features import pose
from signlookup.indexing import pipeline
from signlookup.models.i3d import Inception
from signlookup.training.modules import Encoder
from signlookup.weight_files import write_parts
from signlookup_index.writer import writing
from tests.index.builders import contents

pytestmark = pytest.mark.slow


@pytest.fixture
def other_weights(tmp_path):
    encoder = Encoder.copy_of(pose.load())
    with torch.no_grad():
        encoder.out.weight.neg_()
    write_parts(tmp_path / "mine.safetensors", {"encoder": encoder.part()})
    return tmp_path / "mine.safetensors"


def features(corpus):
    return np.concatenate([corpus.store.features(track.id) for track in corpus.store.tracks()])


def test_an_index_re_encodes_itself_when_the_shipped_weights_change(
    corpus, files, query, other_weights, tmp_path, monkeypatch
):
    old = features(corpus)
    monkeypatch.setattr(pose, "SHIPPED", other_weights)
    fresh = Corpus(tmp_path / "fresh")
    fresh.add(files)
    expected = fresh.search(query, scorer="dtw")
    shutil.rmtree(files)

    upgraded = Corpus(corpus.path)
    assert upgraded.search(query, scorer="dtw") == expected
    assert np.array_equal(features(upgraded), features(fresh))
    assert not np.array_equal(features(upgraded), old)
    assert len(list(corpus.path.glob("features/*"))) == 1


def test_a_users_weights_are_kept_until_they_go_back(corpus, other_weights):
    old, shipped = features(corpus), corpus.extractor.spec
    changing = Corpus(corpus.path, weights=other_weights)
    changing.reencode()
    mine = changing.extractor.spec
    other_weights.unlink()
    # Also in a Corpus that was open all along, such as a running server's.
    assert corpus.extractor.spec == Corpus(corpus.path).extractor.spec == mine != shipped
    assert corpus.weights.parent == corpus.path / "weights"

    back = Corpus(corpus.path, weights="default")
    back.reencode()
    assert back.extractor.spec == corpus.extractor.spec == shipped
    assert np.array_equal(features(corpus), old)
    assert corpus.weights is None and not (corpus.path / "weights").exists()


def test_new_weights_change_the_index_only_in_a_step_that_shows_progress(corpus, other_weights):
    old, before, files = features(corpus), corpus.store.snapshot(), contents(corpus.path)
    changing, seen = Corpus(corpus.path, weights=other_weights), []
    with corpus.store.locked():  # Loading needs no write lock.
        mine = changing.extractor.spec
    assert mine.weights_hash != before.encoding.weights_hash
    assert corpus.store.snapshot() is before
    assert contents(corpus.path) == files

    changing.reencode(seen.append)
    assert corpus.store.encoding.weights_hash == mine.weights_hash
    assert not np.array_equal(features(corpus), old)
    assert {(step.stage, step.seconds) for step in seen} == {("encoding", True)}
    assert 0 < seen[0].done < seen[-1].done == pytest.approx(len(old) / FPS)
    assert seen[-1].total == pytest.approx(seen[-1].done)
    changing.reencode(lambda _: pytest.fail("encoded again"))


def test_bad_weights_or_other_features_change_nothing(corpus, files, tmp_path):
    before = corpus.store.snapshot()
    with pytest.raises(SignlookupError, match="not a model file"):
        Corpus(corpus.path, weights=files / "story-a.pose").add(files)
    with pytest.raises(SignlookupError, match="holds pose features"):
        Corpus(corpus.path, features="i3d:wlasl").add(files)
    assert corpus.store.snapshot() is before
    with pytest.raises(SignlookupError, match="unknown features"):
        Corpus(tmp_path / "new", features="posse").add(files)
    assert not (tmp_path / "new").exists()


def test_i3d_is_encoded_by_a_worker_in_pieces(short_video, short_pose, tmp_path, monkeypatch):
    torch.manual_seed(0)
    torch.save(Inception().state_dict(), tmp_path / "i3d.pt")
    monkeypatch.setattr(pipeline, "ENCODE_FRAMES", 32)
    monkeypatch.setattr(pipeline, "ENCODE_MARGIN", 64)
    settings = {"size": 32, "rate": 12.5, "windows": "shared"}
    corpus = Corpus(
        tmp_path / "index", features="i3d:wlasl", weights=tmp_path / "i3d.pt", settings=settings
    )
    (skipped,) = corpus.add([short_video, short_pose]).skipped
    assert "has no picture" in skipped.reason

    (track,) = corpus.store.tracks()
    whole = corpus.extractor.encode(Track.stored(corpus.store, track), short_video)
    assert track.frames > 32 and whole.any()
    assert np.allclose(corpus.store.features(track.id), whole, atol=2e-3)
    assert corpus.store.encoding.settings["size"] == 32
    with pytest.raises(SignlookupError, match="made with size 32"):
        Corpus(corpus.path, settings={"size": 64}).add(short_video)

    # An earlier release stored the raw features alone. They are whitened as they are.
    span = f"{short_video.name}@0.6-1.2"
    query, key = corpus.query(span), corpus.store.encoding.key
    with writing(corpus.store) as writer:
        writer.set_normaliser(None, "")
        writer.refresh()
    assert corpus.store.encoding.dim == 1024 and not list(corpus.path.glob("weights/*.npz"))
    monkeypatch.setattr(pipeline.Pipeline, "encode", lambda *_: pytest.fail("encoded again"))
    upgraded = Corpus(corpus.path, features="i3d")
    assert upgraded.search(query) == corpus.search(span) != []
    assert upgraded.store.encoding.key == key and upgraded.ranker().calibrated
