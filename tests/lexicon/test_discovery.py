import csv
import io
import json
import shutil

import numpy as np
import pytest

from signlookup import Corpus
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.spans import overlap_length
from signlookup.demo import GLOSSES, LEFT_HANDED, REST, RIGHT_HANDED
from signlookup.demo.footage import write_pose
from signlookup.formats.subtitles import write_vtt
from signlookup.lexicon.discovery import find_groups, group_table
from signlookup.lexicon.groups import kept_groups
from signlookup_index import ivf


@pytest.fixture(scope="module")
def told(tmp_path_factory):
    """Two signers make every sign three times. Gives the index, and the glosses by file."""
    folder, truth = tmp_path_factory.mktemp("told"), {}
    for seed, (name, signer) in enumerate({"a.pose": RIGHT_HANDED, "b.pose": LEFT_HANDED}.items()):
        random = np.random.default_rng(seed)
        story = [g for _ in range(3) for g in (*random.permutation(GLOSSES).tolist(), REST)]
        truth[name] = write_pose(folder / name, story[:-1], signer)
    (folder / "people.csv").write_text("video,signer,region\na.pose,Ana,north\nb.pose,Ben,south\n")
    Corpus(folder / "index").add(folder.glob("*.pose"), metadata=folder / "people.csv")
    return folder, truth


@pytest.fixture
def corpus(told, tmp_path):
    return Corpus(shutil.copytree(told[0] / "index", tmp_path / "index"))


@pytest.fixture
def signs(told):
    """The glosses of a group's members."""

    def gloss(member):
        timed = told[1][member.track.video.path.name]
        return max(
            timed, key=lambda sign: overlap_length((sign.start, sign.end), member.span)
        ).gloss

    return lambda group: [gloss(member) for member in group.members]


def write_glosses(path, truth, keep):
    rows = [
        f"{v},{t.start},{t.end},{t.gloss}" for v, own in truth.items() for t in own if keep(v, t)
    ]
    path.write_text("\n".join(["video,start,end,gloss", *rows]))
    return path


def test_each_recurring_sign_is_one_group(corpus, signs):
    groups = find_groups(corpus, len(GLOSSES))
    assert [group.number for group in groups] == [1, 2, 3, 4, 5, 6]
    assert sorted(map(signs, groups)) == [[gloss] * 6 for gloss in sorted(GLOSSES)]
    assert find_groups(corpus, 2) == groups[:2]


def test_the_dictionarys_signs_are_not_new(corpus, signs, poses, cli):
    clips = [path for path in poses.dictionary.iterdir() if path.stem != "BIRD"]
    assert cli("dictionary", "add", *clips, "--workers", 1, "--index", corpus.path).code == 0
    assert [signs(group) for group in find_groups(corpus)] == [["BIRD"] * 6]


def test_a_gloss_in_one_video_is_known_in_the_other(corpus, signs, told, tmp_path):
    table = write_glosses(tmp_path / "a.csv", told[1], lambda v, t: v < "b" and t.gloss != "SUN")
    corpus.import_annotations(table)
    assert [signs(group) for group in find_groups(corpus)] == [["SUN"] * 6]


def test_a_named_group_is_kept_but_not_found_again(corpus, signs):
    first, *_ = groups = find_groups(corpus)
    for member in first.members:
        Verdicts(corpus.store).record(member, "NEW", True, "ana")
    assert kept_groups(corpus.store) == groups
    again = {gloss for group in find_groups(corpus) for gloss in signs(group)}
    assert again == set(GLOSSES) - set(signs(first))


def test_kept_groups_go_with_a_track(corpus):
    assert kept_groups(corpus.store) == []
    groups = find_groups(corpus)
    assert kept_groups(Corpus(corpus.path).store) == groups
    corpus.remove("b.pose")
    assert kept_groups(corpus.store) == []
    for damage in ("{", "[]", '{"tracks": 1}'):
        (corpus.path / "groups.json").write_text(damage)
        assert kept_groups(corpus.store) == []


def test_the_text_suggests_a_word(tmp_path):
    story = [*["SUN", "RIVER", "MOON", "RAIN", "BIRD"] * 2, "HOUSE"] * 6
    timed = write_pose(tmp_path / "a.pose", story, RIGHT_HANDED)
    cues = []
    for sign in timed[1:]:
        # Subtitles are taken to come a second before their signing.
        text = "the Houses" if sign.gloss == "HOUSE" else "the thing"
        cues.append((sign.start - 1, sign.end - 1, text))
    with (tmp_path / "a.vtt").open("w") as file:
        write_vtt(file, cues)
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path / "a.pose")
    corpus.import_annotations(tmp_path / "a.vtt", "text")
    worded = [(len(group.members), group.words) for group in find_groups(corpus) if group.words]
    assert worded == [(6, ("houses",))]


def test_three_cameras_do_not_make_a_sign_recur(tmp_path):
    for camera in "abc":
        write_pose(tmp_path / f"{camera}.pose", ["SUN", "BIRD"] * 3 + ["HOUSE"], RIGHT_HANDED)
    (tmp_path / "m.csv").write_text("video,recording\na.pose,r\nb.pose,r\nc.pose,r\n")
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path.glob("*.pose"), metadata=tmp_path / "m.csv", workers=1)
    assert [len(group.members) for group in find_groups(corpus)] == [3, 3]


def test_the_command_gives_a_row_for_each_member(corpus, cli):
    command = "discover", "--top", 2, "--index", corpus.path
    rows = list(csv.DictReader(io.StringIO(cli(*command, "--format", "csv").stdout)))
    assert list(rows[0])[:4] == ["group", "video", "start", "end"]
    assert [row["group"] for row in rows] == ["1"] * 6 + ["2"] * 6
    assert list(group_table(corpus, kept_groups(corpus.store))) == list(rows[0])
    for choice in (("--in", "b.pose"), ("--where", "region=south")):
        rows = json.loads(cli(*command, *choice, "--format", "json").stdout)
        assert [(row["signer"], row["region"]) for row in rows] == [("Ben", "south")] * 6
    assert find_groups(corpus, within="b.pose@0-11") == []
    assert "Group 2, 6 signs" in cli(*command).stdout
    assert "nowhere" in cli(*command, "--in", "nowhere").stderr


def test_one_sign_is_no_group(poses, tmp_path, cli):
    Corpus(tmp_path / "index").add([poses.dictionary / "SUN.pose"])
    code, stdout, stderr = cli("discover", "--format", "json", "--index", tmp_path / "index")
    assert (code, json.loads(stdout)) == (0, [])
    assert "three times" in stderr


@pytest.mark.parametrize("apart", [False, True])
def test_faiss_finds_each_vectors_twin(monkeypatch, apart):
    monkeypatch.setattr(ivf, "SEPARATE_PROCESS", apart)
    half = np.random.default_rng(0).normal(size=(ivf.EXACT_NEIGHBOURS, 32)).astype(np.float32)
    half /= np.linalg.norm(half, axis=1, keepdims=True)
    rows, _ = ivf.run(ivf.neighbours, np.vstack([half, half]), 2)
    assert (rows % len(half) == np.tile(np.arange(len(half)), 2)[:, None]).all()
