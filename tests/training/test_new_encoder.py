import json

import numpy as np
import pytest

from signlookup import Corpus, demo
from signlookup.core.errors import SignlookupError
from signlookup.core.landmarks import hands_of, normalise
from signlookup.core.progress import silent
from signlookup.demo.footage import write_pose
from signlookup.dictionary.sources import DictionaryClip, read_dictionary
from signlookup.models.encoder import EncoderConfig
from signlookup.spotting.queries import signing_track
from signlookup.training import new_encoder, stages
from signlookup.training.sign_store import SignStore
from signlookup.training.splicing import LabelledSign, pack, splice
from signlookup.weight_files import read_part

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def table(tmp_path_factory):
    """A table of each drawn sign by two signers, as spans of their `.pose` files."""
    folder, rows = tmp_path_factory.mktemp("clips"), ["Gloss;File;Start;End;Signer;Split"]
    for signer in (demo.RIGHT_HANDED, demo.LEFT_HANDED):
        for sign in write_pose(folder / f"{signer.name}.pose", demo.GLOSSES, signer):
            rows.append(f"{sign.gloss};{signer.name}.pose;{sign.start};{sign.end};{signer.name};")
    (folder / "clips.csv").write_text("\n".join(rows) + "\n")
    return folder / "clips.csv"


@pytest.fixture(autouse=True)
def _small(monkeypatch):
    config = EncoderConfig(members=2, hand_width=16, width=16, dim=16)
    monkeypatch.setattr(new_encoder, "EncoderConfig", lambda: config)


def test_an_encoder_is_trained_with_no_index_and_resumes_to_the_same_file(
    table, poses, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(stages, "SAVE_SECONDS", 0)
    more = ["SUN;gone.pose;0;1;;", "KEPT;gone.pose;0;1;;test", "???;gone.pose;0;1;;train"]
    (listed := table.with_name("more.csv")).write_text(table.read_text() + "\n".join(more))
    command = "train", "--task", "encoder", "--clips", listed, "--skip", "[?]*", "--format", "json"

    run = cli(*command, "--extractor-steps", 3)

    assert run.code == 0, run.stderr
    assert run.stderr.count("skipping") == 1 and "1 clips are left out" in run.stderr
    assert "8 clips of 4 glosses to train on, and 4 clips of 2 others" in run.stderr
    figures = json.loads(run.stdout)
    assert figures["current"]["other-signer"]["mAP"] == 1 and figures["conclusion"] == "no gain"
    assert [path.name for path in tmp_path.iterdir()] == ["encoder.safetensors"]

    def interrupt(progress):
        if (progress.stage, progress.done) == ("network 2 of 2", 1):
            raise KeyboardInterrupt

    options = {"task": "encoder", "clips": table, "extractor_steps": 3}
    with pytest.raises(KeyboardInterrupt):
        Corpus("none").train(output="again.safetensors", **options, progress=interrupt)
    with pytest.raises(SignlookupError, match="an interrupted run with other"):
        Corpus("none").train(output="again.safetensors", **options | {"extractor_steps": 4})
    reports = []
    result = Corpus("none").train(output="again.safetensors", **options, progress=reports.append)
    assert {report.stage for report in reports} == {"network 2 of 2", "scoring queries"}
    assert result.model.read_bytes() == (tmp_path / "encoder.safetensors").read_bytes()

    with Corpus("index", weights=result.model) as corpus:
        corpus.add(poses.corpus)
        assert corpus.extractor.encoder.hash == read_part(result.model, "encoder").hash
        assert corpus.search(poses.dictionary / "SUN.pose")


def test_stored_signs_survive_a_torn_write_and_equal_those_in_memory(table, tmp_path):
    clips, folder = read_dictionary(table), tmp_path / "signs"
    SignStore(folder).add(clips, silent)
    for path in folder.iterdir():
        path.write_bytes(path.read_bytes()[:-150])
    store, reports = SignStore(folder), []
    assert store.add(clips, reports.append) == clips and 0 < len(reports) < len(clips)

    signs = (signing_track(clip.path, *clip.span).points for clip in clips)
    held = pack(
        LabelledSign(c.gloss, hands_of(normalise(x))) for c, x in zip(clips, signs, strict=True)
    )
    read, kept = (
        splice(bank, np.arange(len(clips)), np.random.default_rng(0)).hands
        for bank in (SignStore(folder).bank(clips), held)
    )
    assert np.allclose(read, kept, atol=0.01)


def test_videos_are_tracked_and_a_bad_one_is_skipped(footage, tmp_path, caplog):
    (tmp_path / "bad.mp4").write_text("no video")
    good, bad = (
        DictionaryClip("SUN", footage.dictionary / "SUN.mp4"),
        DictionaryClip("X", tmp_path / "bad.mp4"),
    )
    store = SignStore(tmp_path / "signs")
    assert store.add([bad, good], silent) == [good] and "bad.mp4: not a video" in caplog.text
    assert store.bank([good]).mean_use.max() > 0.9


def test_too_few_glosses_are_refused_before_any_clip_is_tracked(poses, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    run = cli("train", "--task", "encoder", "--clips", poses.dictionary)
    assert run.code == 1 and "at least 4 glosses with two clips" in run.stderr
    assert not list(tmp_path.iterdir())
