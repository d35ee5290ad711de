import csv
import shutil

import numpy as np
import pympi
import pytest

from signlookup import Corpus, SignlookupError
from signlookup.demo import DICTIONARY_SIGNER, LEFT_HANDED, RIGHT_HANDED
from signlookup.demo.footage import STORIES, save_pose, write_pose
from signlookup.demo.performance import HEIGHT
from signlookup.formats.annotations import read_annotations

pytestmark = pytest.mark.slow

TIERS = {"signs", "mouthing", "head", "hand motion", "place", "hand to head"}


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def tier(path, name):
    return sorted(pympi.Eaf(str(path)).get_annotation_data_for_tier(name))


def value_at(path, name, seconds):
    return next((v for start, end, v in tier(path, name) if start <= 1000 * seconds < end), None)


def middles(footage, video):
    rows = (a for a in read_annotations(footage.annotations) if a.video.endswith(video))
    return [((a.start + a.end) / 2, a.gloss) for a in rows]


def test_a_video_is_annotated_with_no_index(cli, footage, tmp_path):
    code, _, stderr = cli(
        "annotate", footage.dictionary / "HOUSE.mp4", "--articulators", "--output", "house.eaf"
    )
    assert code == 0, stderr
    assert [path.name for path in tmp_path.iterdir()] == ["house.eaf"]
    assert set(pympi.Eaf("house.eaf").get_tier_names()) == TIERS
    assert value_at("house.eaf", "signs", 0.8) == "sign"
    assert value_at("house.eaf", "hand motion", 0.8) == "symmetric"
    assert tier("house.eaf", "mouthing") == tier("house.eaf", "head") == []


def test_the_dictionary_suggests_glosses(cli, pose_corpus, poses):
    assert cli("dictionary", "add", poses.dictionary, "--index", pose_corpus.path).code == 0
    code, _, stderr = cli("annotate", poses.corpus, "--index", pose_corpus.path, "--output", "out")
    assert code == 0, stderr
    for name, (signer, _) in STORIES.items():
        path, truth = f"out/{name}.eaf", middles(poses, f"{name}.pose")
        right = [value_at(path, "gloss", middle) == gloss for middle, gloss in truth]
        assert np.mean(right) > 0.85, signer.name
        names = {"signs", "gloss", "gloss score", "other glosses"}
        assert set(pympi.Eaf(path).get_tier_names()) == names


def test_a_sign_that_the_dictionary_lacks_stays_empty(cli, pose_corpus, poses):
    index, story = ("--index", pose_corpus.path), poses.corpus / "story-a.pose"
    clips = [path for path in poses.dictionary.iterdir() if path.stem != "BIRD"]
    assert cli("dictionary", "add", *clips, *index).code == 0
    assert cli("annotate", story, *index, "--output", "sure.eaf").code == 0
    assert cli("annotate", story, *index, "--output", "all.eaf", "--min-score", 0).code == 0
    for middle, gloss in middles(poses, "story-a.pose"):
        assert value_at("sure.eaf", "gloss", middle) == (None if gloss == "BIRD" else gloss)
        assert value_at("all.eaf", "gloss", middle)
    assert tier("all.eaf", "other glosses")


@pytest.fixture
def theirs(poses, tmp_path):
    """An ELAN file for each story, in which a participant's first sign is glossed."""
    (tmp_path / "elan").mkdir()
    for name, who in zip(STORIES, ("Ana", "Ben"), strict=True):
        document = pympi.Eaf()
        document.add_linked_file(str(poses.corpus / f"{name}.pose"), mimetype="video/*")
        document.add_tier("Gloss", part=who)
        middle, gloss = middles(poses, f"{name}.pose")[0]
        document.add_annotation("Gloss", int(middle * 1000) - 200, int(middle * 1000) + 200, gloss)
        document.to_file(str(tmp_path / "elan" / f"{name}.eaf"))
    return tmp_path / "elan"


@pytest.mark.parametrize("indexed", [False, True])
def test_tiers_are_added_to_copies(cli, poses, theirs, request, indexed):
    index = ("--index", request.getfixturevalue("pose_corpus").path) if indexed else ()
    if indexed:
        assert cli("dictionary", "add", poses.dictionary, *index).code == 0
    before = [path.read_bytes() for path in sorted(theirs.iterdir())]
    code, _, stderr = cli("annotate", poses.corpus, "--add-to", theirs, "--output", "out", *index)
    assert code == 0, stderr
    for name, who in zip(STORIES, ("Ana", "Ben"), strict=True):
        path, (middle, gloss) = f"out/{name}.eaf", middles(poses, f"{name}.pose")[1]
        assert value_at(path, f"signlookup signs {who}", middle) == "sign"
        assert not indexed or value_at(path, f"signlookup gloss {who}", middle) == gloss
        assert (
            pympi.Eaf(path).get_parameters_for_tier(f"signlookup signs {who}")["PARTICIPANT"] == who
        )
        assert [a.tier for a in read_annotations(path)] == ["Gloss"]
    refused = cli(
        "annotate", poses.corpus, "--add-to", theirs, "--output", theirs, "--overwrite", *index
    )
    assert refused.code == 1
    assert before == [path.read_bytes() for path in sorted(theirs.iterdir())]


def test_a_file_whose_gloss_tier_is_unclear_costs_no_other_its_participant(cli, poses, theirs):
    document = pympi.Eaf()
    for name in ("one", "two"):
        document.add_tier(name)
        document.add_annotation(name, 0, 500, "X")
    document.to_file(str(theirs / "unclear.eaf"))
    story = poses.corpus / "story-a.pose"
    assert cli("annotate", story, "--rule", "--add-to", theirs, "--output", "out").code == 0
    assert "signlookup signs Ana" in pympi.Eaf("out/story-a.eaf").get_tier_names()


def test_imported_glosses_name_the_participant(cli, pose_corpus, poses, theirs):
    pose_corpus.import_annotations(theirs)
    story = poses.corpus / "story-b.pose"
    assert cli("annotate", story, "--output", "b.eaf", "--index", pose_corpus.path).code == 0
    assert pympi.Eaf("b.eaf").get_parameters_for_tier("signs")["PARTICIPANT"] == "Ben"


def test_each_of_two_people_has_their_own_tiers(cli, poses, tmp_path):
    from pose_format import Pose
    from pose_format.numpy import NumPyPoseBody
    from pose_format.pose_header import PoseHeader, PoseHeaderDimensions

    left, right = (Pose.read((poses.corpus / f"{name}.pose").read_bytes()) for name in STORIES)
    width = left.header.dimensions.width
    header = PoseHeader(0.2, PoseHeaderDimensions(2 * width, HEIGHT), left.header.components)
    right.body.data.data[..., 0] += width
    data = np.hstack([left.body.data.data[:200], right.body.data.data[:200]])
    seen = np.hstack([left.body.confidence[:200], right.body.confidence[:200]])
    with (tmp_path / "talk.pose").open("wb") as file:
        Pose(header, NumPyPoseBody(25, data, seen)).write(file)

    assert cli("annotate", "talk.pose", "--articulators", "--output", "talk.eaf").code == 0
    assert set(pympi.Eaf("talk.eaf").get_tier_names()) == TIERS | {f"{t} 2" for t in TIERS}
    assert value_at("talk.eaf", "hand motion", 1.6) == "one-handed"
    assert value_at("talk.eaf", "hand motion 2", 1.6) == "symmetric"


def test_a_bad_file_costs_one_line(cli, poses, tmp_path):
    shutil.copytree(poses.corpus, "videos")
    (tmp_path / "videos" / "empty.mp4").touch()
    save_pose(tmp_path / "videos" / "nobody.pose", np.full((30, 75, 3), np.nan))
    code, _, stderr = cli("annotate", "videos", "--output", "out")
    assert code == 1
    assert sorted(path.name for path in tmp_path.glob("out/*")) == ["story-a.eaf", "story-b.eaf"]
    skipped = [line for line in stderr.splitlines() if line.startswith("skipping")]
    assert len(skipped) == 2
    assert "empty.mp4" in skipped[0]
    assert "nobody.pose" in skipped[1]


def test_a_corrected_file_is_replaced_only_when_asked(cli, poses, tmp_path):
    command = ("annotate", poses.corpus / "story-a.pose", "--rule", "--output", "a.eaf")
    assert cli(*command).code == 0
    corrected = (tmp_path / "a.eaf").read_text().replace(">sign<", ">SUN<", 1)
    (tmp_path / "a.eaf").write_text(corrected)
    code, _, stderr = cli(*command)
    assert (code, (tmp_path / "a.eaf").read_text()) == (1, corrected)
    assert "--overwrite" in stderr
    assert cli(*command, "--overwrite").code == 0
    assert ">SUN<" not in (tmp_path / "a.eaf").read_text()


def test_a_mistyped_index_is_an_error(cli, poses):
    code, _, stderr = cli("annotate", poses.corpus, "--index", "mistyped")
    assert code == 1
    assert "mistyped" in stderr


@pytest.fixture(scope="module")
def annotated(tmp_path_factory, story):
    """An index of three named signers, and a table of their glosses."""
    folder = tmp_path_factory.mktemp("annotated")
    rows = [("video", "start", "end", "gloss", "signer")]
    for seed, signer in enumerate((RIGHT_HANDED, LEFT_HANDED, DICTIONARY_SIGNER)):
        path = folder / f"{signer.name}.pose"
        timed = write_pose(path, story(3, seed), signer)
        rows += [(path.name, t.start, t.end, t.gloss, signer.name) for t in timed]
    with (folder / "glosses.csv").open("w", newline="") as file:
        csv.writer(file).writerows(rows)
    Corpus(folder / "index").add(folder.glob("*.pose"))
    return folder


def test_trained_models_are_applied(cli, annotated, poses):
    for task, method in (("segmenter", "forest"), ("recogniser", "cascade")):
        code, stdout, stderr = cli(
            *("train", "--task", task, "--method", method, "--index", annotated / "index"),
            *("--annotations", annotated / "glosses.csv", "--output", f"my {task}.safetensors"),
        )
        assert code == 0, stderr
        assert "by signer" in stdout + stderr
    models = ("--model", "my segmenter.safetensors", "--model", "my recogniser.safetensors")
    assert cli("annotate", poses.corpus / "story-b.pose", *models, "--output", "b.eaf").code == 0
    said = [value for *_, value in tier("b.eaf", "my recogniser")]
    assert said == [gloss for _, gloss in middles(poses, "story-b.pose")]
    assert "several" in cli("annotate", poses.corpus, *models, "--rule").stderr


def test_a_tagger_learns_from_a_sparse_tier_in_mixed_case(annotated, tmp_path):
    spellings = {"RAIN": "Two", "HOUSE": "TWO "}
    rows = [
        f"{a.video},{a.start},{a.end},{spellings[a.gloss]},{a.signer}\n"
        for a in read_annotations(annotated / "glosses.csv")
        if a.gloss in spellings
    ]
    (marked := tmp_path / "marked.csv").write_text(
        "".join(["video,start,end,gloss,signer\n", *rows])
    )
    corpus = Corpus(annotated / "index")
    report = corpus.train(marked, tmp_path / "m.safetensors", task="tagger", method="bayes")
    assert "1 label" in report.summary
    ours, trivial = report.scores["F1 by overlap"]
    assert ours > max(trivial, 0.8)


def test_training_refuses_what_cannot_work(annotated, tmp_path):
    corpus, table = Corpus(annotated / "index"), annotated / "glosses.csv"
    before, model, few = table.read_bytes(), tmp_path / "m.safetensors", tmp_path / "few.csv"
    few.write_bytes(b"\n".join(before.splitlines()[:4]))
    with pytest.raises(SignlookupError, match="safetensors"):
        corpus.train(table, table, task="segmenter")
    assert table.read_bytes() == before
    with pytest.raises(SignlookupError, match="blstm or bayes"):
        corpus.train(table, model, task="tagger", method="cnn")
    with pytest.raises(SignlookupError, match="3 timed annotations"):
        corpus.train(few, model, task="segmenter")
