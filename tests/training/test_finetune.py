import json
import random
import re
import shutil
from dataclasses import replace

import numpy as np
import pytest
import torch

from signlookup import Corpus, demo
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Example
from signlookup.core.progress import silent
from signlookup.demo.footage import write_pose
from signlookup.dictionary.corpus_examples import add_imported
from signlookup.evaluation.reference import read_reference
from signlookup.models.encoder import EncoderConfig
from signlookup.models.i3d import Inception
from signlookup.models.transformer import SpotterConfig
from signlookup.spotting.rank import read_transformer
from signlookup.training import finetune, stages
from signlookup.training.dataset import build_dataset, choose_queries, trained_spans
from signlookup.training.extractor_fit import trainable_copy
from signlookup.training.finetune import TrainingPlan, run_stages
from signlookup.training.modules import Encoder, Spotter
from signlookup.training.samples import EncodedCorpus
from signlookup.training.spottings import link_tokens
from signlookup.weight_files import SHIPPED, read_part, write_parts

pytestmark = pytest.mark.slow


@pytest.fixture
def untrained(poses, tmp_path):
    """An index whose encoder and Transformer are small and random, so that training can win."""
    torch.manual_seed(0)
    extractor = Encoder(EncoderConfig(hand_width=16, width=16, dim=16)).extractor()
    spotter = Spotter(SpotterConfig(extractor.groups, width=16, layers=1, head_width=16))
    # A new Transformer is nearly DTW, which finds drawn signs too well to be beaten.
    spotter.scale_correction(10)
    parts = {"encoder": extractor.encoder}
    parts["spotter"] = spotter.part(extractor.spec)
    write_parts(tmp_path / "random.safetensors", parts)
    corpus = Corpus(tmp_path / "index", weights=tmp_path / "random.safetensors")
    corpus.add([poses.corpus])
    return corpus


def dataset_of(corpus, footage, **options):
    return build_dataset(corpus, read_reference(corpus, [footage.annotations])[0], **options)


def test_a_trained_model_beats_a_random_one_and_the_index_takes_it(untrained, poses, cli, tmp_path):
    model, index = tmp_path / "mine.safetensors", ("--index", untrained.path)
    before = untrained.ranker().model
    # The stories are so short that guessing finds their held-out signs.
    untrained.remove("story-*")
    glosses = random.Random(0).choices(demo.GLOSSES, k=72)
    timed = write_pose(tmp_path / "long.pose", glosses, demo.RIGHT_HANDED)
    untrained.add(tmp_path / "long.pose")
    table = tmp_path / "long.csv"
    rows = "".join(f"long.pose,{sign.start},{sign.end},{sign.gloss}\n" for sign in timed)
    table.write_text(f"video,start,end,gloss\n{rows}")

    run = cli(
        *("train", "--annotations", table, "--dictionary", poses.dictionary, *index),
        *("--output", model, "--extractor-steps", 3, "--transformer-steps", 40, "--format", "json"),
    )

    assert run.code == 0, run.stderr
    assert "Split by time" in run.stderr
    figures = json.loads(run.stdout)
    validated = list(map(float, re.findall(r"validation mAP ([\d.]+)", run.stderr)))
    assert validated[-1] > validated[0] + 0.1 and figures["trained"]["all"]["mAP"] > 0.4
    assert Corpus(untrained.path).ranker().model == before
    assert not list(tmp_path.glob("mine.safetensors.*"))

    assert cli("index", "--weights", model, *index).code == 0
    assert Corpus(untrained.path).ranker().model != before
    search = "search", "SUN", "--format", "json", *index
    assert (
        json.loads(cli(*search, "--model", model).stdout) == json.loads(cli(*search).stdout) != []
    )


@pytest.mark.parametrize(("stop", "paper"), [("extractor", False), ("Transformer", True)])
def test_an_interrupted_run_ends_as_an_uninterrupted_one(
    stop, paper, untrained, poses, tmp_path, monkeypatch, caplog
):
    caplog.set_level("INFO", stages.__name__)
    monkeypatch.setattr(stages, "SAVE_SECONDS", 0)
    small = replace(finetune.paper_config(1), width=16, layers=1, head_width=16)
    monkeypatch.setattr(finetune, "paper_config", lambda dim: replace(small, groups=(dim,)))
    dataset, plan = dataset_of(untrained, poses), TrainingPlan(4, 4, paper, seed=3)
    whole, resumed = tmp_path / "whole.safetensors", tmp_path / "resumed.safetensors"
    run_stages(untrained, dataset, whole, plan)
    logged = caplog.messages

    def interrupt(progress):
        if (progress.stage, progress.done) == (stop, 2):
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        run_stages(untrained, dataset, resumed, plan, progress=interrupt)
    assert not resumed.exists()
    with pytest.raises(BadFileError, match="an interrupted run with other"):
        run_stages(untrained, dataset, resumed, replace(plan, seed=4))
    caplog.clear()
    run_stages(untrained, dataset, resumed, plan)
    logged_again = caplog.messages

    assert logged_again[0] == f"{stop}: carrying on from step 2"
    assert logged_again[1:] == logged[1 - len(logged_again) :]
    assert resumed.read_bytes() == whole.read_bytes()
    assert read_transformer(resumed)[0].config.similarities is not paper


def test_the_starting_model_stays_unless_it_is_beaten(untrained, poses, cli, tmp_path, monkeypatch):
    monkeypatch.setattr(finetune, "FINE_RATE", 0.0)
    model = tmp_path / "same.safetensors"

    run = cli(
        *("train", "--annotations", poses.annotations, "--index", untrained.path),
        *("--output", model, "--extractor-steps", 0, "--transformer-steps", 1),
    )

    assert "nothing beat the current model" in run.stderr
    assert "F1@50" in run.stdout
    for part in ("encoder", "spotter"):
        assert read_part(model, part).hash == read_part(untrained.weights, part).hash


def test_nothing_held_out_is_trained_on(untrained, poses):
    split = dataset_of(untrained, poses).split
    held_out = [*split.validation, *split.test]
    untrained.import_annotations(poses.annotations)
    add_imported(untrained.store)
    for token in held_out:
        Verdicts(untrained.store).record(token, token.gloss, True, "checker")

    dataset = dataset_of(untrained, poses, verdicts=True)

    def places(tokens):
        return sorted((token.track.id, token.start) for token in tokens)

    assert not dataset.accepted
    assert places(clip.token for clip in dataset.clips) == places(split.train)
    assert not set(places(split.train)) & set(places(held_out))


def test_a_copy_of_a_video_is_not_trained_on_where_the_original_is_tested(
    untrained, poses, tmp_path
):
    tokens = read_reference(untrained, [poses.annotations])[0]
    untrained.add(shutil.copy(poses.corpus / "story-a.pose", tmp_path / "again.pose"))
    (twin,) = untrained.store.tracks("again")
    copies = [
        replace(t, track=twin, signer="X") for t in tokens if "story-a" in t.track.video.path.name
    ]
    split = build_dataset(untrained, [*tokens, *copies]).split
    train, test = (
        {(t.track.video.hash, t.span) for t in part} for part in (split.train, split.test)
    )
    assert copies and train and test and not train & test


def test_what_the_indexs_model_has_learned_is_not_tested_on(untrained, poses, tmp_path):
    first, model = dataset_of(untrained, poses), tmp_path / "learned.safetensors"
    parts = {name: read_part(untrained.weights, name) for name in ("encoder", "spotter")}
    write_parts(model, parts, trained_on=trained_spans(untrained, first))
    later, tokens = Corpus(untrained.path, weights=model), first.split.train
    learned = tokens[:1]
    assert (
        build_dataset(later, tokens, [*learned, *first.split.test]).split.test == first.split.test
    )
    with pytest.raises(SignlookupError, match="has learned from all the test signs"):
        build_dataset(later, tokens, learned)


def test_signs_given_to_test_on_are_taken_out_of_the_rest(untrained, poses):
    tokens = read_reference(untrained, [poses.annotations])[0]
    split = build_dataset(untrained, tokens, tokens[:3]).split
    assert split.test == tokens[:3]
    assert sorted(map(tokens.index, split.train + split.validation)) == list(range(3, len(tokens)))


def test_verdicts_teach_only_their_own_gloss(untrained, poses):
    tokens = read_reference(untrained, [poses.annotations])[0]
    first, second = tokens[:9], tokens[9:]
    river, rain = (next(t for t in second if t.gloss == gloss) for gloss in ("RIVER", "RAIN"))
    for token, accepted in ((river, True), (rain, False)):
        Verdicts(untrained.store).record(token, "RIVER", accepted, "checker")

    dataset = build_dataset(untrained, first, first[-1:], verdicts=True)
    *annotated, judged = EncodedCorpus(untrained.store, untrained.extractor, silent).samples(
        dataset, 0
    )

    assert [token.start for token in dataset.rejected] == [rain.start]
    assert {query.name for query in judged.queries} == set(judged.by_gloss) == {"river"}
    assert river.start in [o.source.start for o in judged.signs]
    assert {o.source.track.id for o in annotated[0].signs} == {first[0].track.id}
    for target in judged.signs:
        track, start = target.source.track, round(target.source.start * 25)
        stored = untrained.store.features(track.id)[start - track.first_frame]
        assert (judged.features[target.start] == stored).all()


def test_every_gloss_gets_a_query_before_any_gets_two(untrained, poses):
    clips = dataset_of(untrained, poses).clips
    chosen = choose_queries(clips, ["Bird", "RIVER", "absent"], per_gloss=2, limit=3, seed=0)
    assert len(chosen) == 3
    assert {clip.gloss for clip in chosen[:2]} == {"bird", "river"}


def test_both_stages_run_on_i3d_and_its_model_file_loads(footage, tmp_path):
    torch.manual_seed(0)
    torch.save(Inception().state_dict(), tmp_path / "wlasl.pt")
    settings = {"size": 32, "rate": 6.25, "windows": "shared"}
    corpus = Corpus(
        tmp_path / "index", features="i3d:wlasl", weights=tmp_path / "wlasl.pt", settings=settings
    )
    corpus.add([footage.corpus])
    dataset = dataset_of(corpus, footage)

    result = run_stages(corpus, dataset, tmp_path / "mine.safetensors", TrainingPlan(1, 2))

    assert result.before.scorer == "transformer"
    assert result.extractor and result.transformer
    assert Corpus(corpus.path, weights=tmp_path / "mine.safetensors").search(
        f"{footage.corpus / 'story-a.mp4'}@1-2"
    )

    trainable = trainable_copy(corpus.extractor, dataset.clips, whiten=True)
    list(trainable.trainer(2, 0).run())
    write_parts(tmp_path / "moved.safetensors", trainable.parts())
    moved = Corpus(tmp_path / "new", features="i3d:wlasl", weights=tmp_path / "moved.safetensors")
    assert moved.extractor.spec == trainable.extractor().spec != corpus.extractor.spec
    assert trainable.extractor().normaliser.key != corpus.extractor.normaliser.key


@pytest.mark.parametrize("paper", [False, True])
def test_only_the_transformer_is_trained_on_features_from_files(
    paper, pose_corpus, poses, tmp_path, monkeypatch, caplog
):
    small = replace(finetune.paper_config(1), width=16, layers=1, head_width=16)
    monkeypatch.setattr(finetune, "paper_config", lambda dim: replace(small, groups=(dim,)))
    (folder := tmp_path / "features").mkdir()
    for track in pose_corpus.store.tracks():
        np.save(folder / track.video.path.stem, pose_corpus.store.features(track.id)[::2, :100])
    corpus = Corpus(tmp_path / "files", features=f"files:{folder}", settings={"rate": 12.5})
    corpus.add(poses.corpus)
    model, span = tmp_path / "mine.safetensors", f"{poses.corpus / 'story-a.pose'}@1-2"
    with pytest.raises(SignlookupError, match="files features have no extractor to train"):
        corpus.train(poses.annotations, model, transformer_steps=0)

    options = {"preset": "paper"} if paper else {"layers": 1}
    result = corpus.train(
        poses.annotations, model, extractor_steps=2, transformer_steps=2, **options
    )

    assert "only the Transformer is trained" in caplog.text
    assert result.extractor is None and result.transformer.step == 2
    assert read_part(model, "encoder") is None and bool(read_part(model, "normaliser")) is paper
    tried = corpus.search(span, model=model)
    assert tried != corpus.search(span)
    with Corpus(corpus.path, weights=model) as adopted:
        assert adopted.search(span) == tried
        again = adopted.train(
            poses.annotations, tmp_path / "again.safetensors", transformer_steps=1
        )
        assert again.before.figures() == result.after.figures()


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--output", "glosses.eaf"], "ends in .safetensors"),
        (["--output", "random.safetensors"], "exists"),
        (["--method", "cnn"], "--method goes with"),
        (["--task", "tagger", "--verdicts"], "go with --task spotter"),
        (["--extractor-steps", 0, "--transformer-steps", 0], "nothing is left to train"),
        (["--transformer-steps", 0, "--layers", 1], "nothing is left to train"),
        (["--heads", 5], "--heads must divide the Transformer's width of 48"),
        (["--scales", "1,3"], "--scales must be some of"),
        (["--scales", "all"], "give some of 1,2,4,8"),
        (["--batch-size", 3], "--batch-size must be"),
        (["--dropout", 1], "--dropout must be"),
        (["--links", 0], "--links is a score"),
        (["--skip", "*"], "skip"),
        (["--clips", "clips.csv"], "go with --task encoder"),
    ],
)
def test_mistakes_are_refused_before_training(
    options, message, untrained, poses, cli, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    run = cli("train", "--annotations", poses.annotations, "--index", untrained.path, *options)
    assert run.code == 1
    assert message in run.stderr
    assert not list(tmp_path.glob("spotter*"))


def test_a_model_is_replaced_when_asked_but_never_the_indexs_own(untrained, poses, cli, tmp_path):
    model = tmp_path / "mine.safetensors"
    model.write_bytes(b"earlier")
    command = ("train", "--annotations", poses.annotations, "--index", untrained.path)
    steps = ("--extractor-steps", 0, "--transformer-steps", 1, "--overwrite")
    assert "is an input" in cli(*command, *steps, "--output", untrained.weights).stderr
    run = cli(*command, *steps, "--output", model)
    assert run.code == 0, run.stderr
    assert Corpus(untrained.path).ranker(model=model)


def test_links_are_learned_from_but_are_never_held_out_signing_or_queries(
    pose_corpus, poses, tmp_path
):
    corpus, (header, *rows) = pose_corpus, poses.annotations.read_text().splitlines()
    (tmp_path / "a.csv").write_text("\n".join([header, *rows[:9]]))
    (tmp_path / "b.csv").write_text("\n".join([header, *rows[-3:]]))
    shutil.copy(poses.corpus / "story-b.pose", tmp_path / "copy.pose")
    corpus.add(tmp_path / "copy.pose")
    corpus.dictionary.add(poses.dictionary)
    corpus.link()
    tokens, tested = (read_reference(corpus, [tmp_path / f"{n}.csv"])[0] for n in "ab")
    tested, links = [replace(t, signer=tokens[0].signer) for t in tested], link_tokens(corpus, 0.2)

    plain = build_dataset(corpus, tokens, tested)
    dataset = build_dataset(corpus, tokens, tested, links=links)

    assert any(
        link.start > tested[0].start and "copy" in link.track.video.path.name for link in links
    )
    assert dataset.links and dataset.split == plain.split and dataset.known == plain.known
    for link in dataset.links:
        assert link.token.track != tokens[0].track and link.token.end < tested[0].start + 0.1
    samples = EncodedCorpus(corpus.store, corpus.extractor, silent).samples(dataset, 0)
    spotted = {link.token for link in dataset.links}
    assert spotted <= {sign.source for sample in samples for sign in sample.signs}
    assert not spotted & {query.source for sample in samples for query in sample.queries}


def test_an_ablation_is_trained_from_nothing_with_its_settings(untrained, poses, cli, tmp_path):
    command = "train", "--annotations", poses.annotations, "--index", untrained.path
    command += "--extractor-steps", 0, "--transformer-steps", 2, "--heads", 3, "--layers", 1
    command += "--scales", "4,1", "--batch-size", 4, "--output"
    plain, dropped = tmp_path / "plain.safetensors", tmp_path / "dropped.safetensors"
    assert cli(*command, plain).code == 0
    assert cli(*command, dropped, "--dropout", 0.5).code == 0

    scorer = untrained.ranker(model=plain).scorer
    assert (scorer.config.heads, scorer.config.layers, scorer.config.scales) == (3, 1, [1, 4])
    assert scorer.hash != untrained.ranker(model=dropped).scorer.hash


@pytest.mark.parametrize("similarities", [True, False])
def test_a_transformer_sees_only_its_scales(similarities):
    torch.manual_seed(0)
    config = SpotterConfig((8,), 8, 2, 1, 8, similarities, scales=(1, 4))
    scorer, rng = Spotter(config).ranker().scorer, np.random.default_rng(0)
    frames, windows = rng.normal(0, 0.3, (2, 2, 64, 8)).astype(np.float32)

    def scores(changed):
        scales = frames[:, :4].copy()
        scales[:, changed] *= -1
        return scorer(Example(frames[:, :12], scales), windows)

    assert (scores([]) == scores([1, 3])).all() and (scores([]) != scores([2])).any()


def test_settings_that_came_later_change_no_stored_models_hash():
    stored = read_part(SHIPPED, "spotter")
    as_stored = replace(stored, config={"network": stored.config["network"], "features": None})
    assert read_transformer(SHIPPED)[0].hash == as_stored.hash
