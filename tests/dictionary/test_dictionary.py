import json
import shutil
import unicodedata
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from signlookup import Corpus
from signlookup.core.spans import same_stretch
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.corpus_examples import add_imported
from signlookup.dictionary.entries import Dictionary, UnknownGlossError, features_key
from signlookup.dictionary.sources import DictionaryClip, read_dictionary
from signlookup.formats.annotations import read_annotations

pytestmark = pytest.mark.slow


@pytest.fixture
def clips(poses, tmp_path):
    return shutil.copytree(poses.dictionary, tmp_path / "clips")


def test_a_gloss_finds_what_its_clip_finds_even_with_the_clip_gone(pose_corpus, clips):
    by_clip = pose_corpus.search(clips / "HOUSE.pose", top=3)
    add_clips(pose_corpus, read_dictionary(clips))
    assert not pose_corpus.store.examples.unencoded(features_key(pose_corpus.store.encoding))
    shutil.rmtree(clips)
    assert Corpus(pose_corpus.path).search("house", top=3) == [
        replace(hit, query="HOUSE") for hit in by_clip
    ]


def test_spellings_variants_and_near_misses(pose_corpus, clips):
    names = {"MAÑANA": "SUN", "HOUSE-A": "HOUSE", "HOUSE-B": "BIRD", "HOUSEHOLD": "RAIN"}
    add_clips(
        pose_corpus, [DictionaryClip(gloss, clips / f"{c}.pose") for gloss, c in names.items()]
    )
    dictionary = Dictionary(pose_corpus)
    assert dictionary.query(unicodedata.normalize("NFD", "mañana")).name == "MAÑANA"
    assert [clip[0].stem for clip in dictionary.clips("house")] == ["HOUSE", "BIRD"]
    with pytest.raises(UnknownGlossError, match="did you mean MAÑANA"):
        dictionary.query("manana")


def test_adding_again_does_only_what_changed(pose_corpus, clips):
    first = add_clips(pose_corpus, read_dictionary(clips))
    shutil.copy(clips / "SUN.pose", clips / "MOON.pose")
    (clips / "BIRD.pose").rename(clips / "DUCK.pose")
    moved = clips.rename(clips.with_name("moved"))
    (moved / "MOON.pose").rename(moved / "MOON (2).pose")
    second = add_clips(pose_corpus, read_dictionary(moved))
    assert second.new == ["MOON"]
    assert len(second.unchanged) == len(first.new) - 1
    dictionary = Dictionary(pose_corpus)
    assert "BIRD" not in dictionary.glosses() and "DUCK" in dictionary.glosses()
    assert dictionary.clips("RAIN")[0][0] == moved / "RAIN.pose"


def test_signbank_entries_of_one_lemma_stay_apart_over_several_runs(pose_corpus, clips, tmp_path):
    def add(folder, **names):
        (tmp_path / folder / "HU").mkdir(parents=True, exist_ok=True)
        for clip, name in names.items():
            shutil.copy(clips / f"{clip}.pose", tmp_path / folder / "HU" / f"{name}.pose")
        return add_clips(pose_corpus, read_dictionary(tmp_path / folder)).new

    assert add("first", HOUSE="HUIS-12", SUN="HULP-20", MOON="HULP-2100") == [
        "HUIS", "HULP#20", "HULP#2100",
    ]  # fmt: skip
    assert add("second", BIRD="HUIS-13") == ["HUIS#13"]
    assert add("first", RAIN="HUIS-14") == ["HUIS#14"]
    assert add("second") == []
    dictionary = Dictionary(pose_corpus)
    assert dictionary.vocabulary() == {
        "HUIS": "12", "HUIS#13": "13", "HUIS#14": "14", "HULP#20": "20", "HULP#2100": "2100",
    }  # fmt: skip
    assert [clip[0].stem for clip in dictionary.clips("hulp")] == ["HULP-20", "HULP-2100"]


def test_the_command_asks_what_numbers_mean(cli, pose_corpus, clips):
    (clips / "SUN.pose").rename(clips / "NUMBER_1.pose")
    (clips / "MOON.pose").rename(clips / "NUMBER_2.pose")
    add = ("dictionary", "add", clips, "--index", pose_corpus.path)
    refused = cli(*add)
    assert refused.code and "--numbered glosses" in refused.stderr
    assert cli(*add, "--numbered", "glosses").code == 0
    assert {"NUMBER_1", "NUMBER_2"} <= set(Dictionary(pose_corpus).glosses())


def test_an_edited_clip_replaces_its_example(pose_corpus, clips):
    add_clips(pose_corpus, read_dictionary(clips))
    shutil.copy(clips / "SUN.pose", clips / "MOON.pose")
    assert add_clips(pose_corpus, read_dictionary(clips)).new == ["MOON"]
    (moon,), (sun,) = (Dictionary(pose_corpus).query(g).examples for g in ("MOON", "SUN"))
    np.testing.assert_array_equal(moon.frames, sun.frames)


def test_examples_from_the_corpus_leave_and_return_with_their_video(pose_corpus, poses):
    glossed = read_annotations(poses.annotations)
    pose_corpus.import_annotations(poses.annotations)
    assert add_imported(pose_corpus.store, 2).count("HOUSE") == 2
    assert add_imported(pose_corpus.store, 2) == []

    def videos():
        return sorted(clip[0].stem for clip in Dictionary(pose_corpus).clips("HOUSE"))

    assert videos() == ["story-a", "story-b"]
    pose_corpus.remove("story-a")
    assert videos() == ["story-b"]
    pose_corpus.add(poses.corpus)
    assert videos() == ["story-a", "story-b"]
    houses = [(a.video, (a.start, a.end)) for a in glossed if a.gloss == "HOUSE"]
    for hit in pose_corpus.search("HOUSE", top=3):
        assert any(
            hit.video.endswith(v) and same_stretch(s, (hit.start, hit.end)) for v, s in houses
        )


def test_commands(cli, pose_corpus, poses, clips):
    index = ("--index", pose_corpus.path)
    (clips / "EMPTY.pose").touch()
    added = cli("dictionary", "add", clips, *index)
    assert added.code == 1
    assert "skipping" in added.stderr and "EMPTY.pose" in added.stderr

    bird = next(a for a in read_annotations(poses.annotations) if a.gloss == "BIRD")
    span = f"{bird.video}@{bird.start}-{bird.end}"
    ranked = json.loads(cli("dictionary", "lookup", span, "--format", "json", *index).stdout)
    assert ranked[0]["gloss"] == "BIRD"

    assert cli("dictionary", "import", poses.annotations, "--per-gloss", 1, *index).code == 0
    assert cli("dictionary", "remove", "bird", "NOTHING", *index).code == 1
    assert "BIRD,2" in cli("dictionary", "list", "--format", "csv", *index).stdout
    assert cli("dictionary", "remove", "bird", *index).code == 0
    assert "BIRD" not in cli("dictionary", "list", *index).stdout


def test_videos_are_tracked_in_workers_into_a_new_index(footage, tmp_path):
    (tmp_path / "BROKEN.mp4").write_bytes(b"not a video")
    sources = [
        DictionaryClip("BROKEN", tmp_path / "BROKEN.mp4"),
        DictionaryClip("SUN", footage.dictionary / "SUN.mp4"),
    ]
    corpus = Corpus(tmp_path / "index")
    report = add_clips(corpus, sources)
    assert report.new == ["SUN"]
    assert "BROKEN.mp4" in str(report.skipped[0])
    assert Dictionary(corpus).query("sun").examples[0].frames.any()


def test_i3d_examples_are_encoded_once(footage, tmp_path):
    import torch

    from signlookup.models.i3d import Inception

    torch.manual_seed(0)
    torch.save(Inception().state_dict(), tmp_path / "i3d.pt")
    corpus = Corpus(
        tmp_path / "index",
        features="i3d:wlasl",
        weights=tmp_path / "i3d.pt",
        settings={"size": 32, "windows": "shared"},
    )
    clip = Path(shutil.copy(footage.dictionary / "SUN.mp4", tmp_path))
    add_clips(corpus, [DictionaryClip("SUN", clip), DictionaryClip("UNSEEN", clip)])
    (first,) = Dictionary(corpus).query("SUN").examples
    clip.unlink()
    (again,) = Dictionary(corpus).queries()
    assert again.name == "SUN"
    np.testing.assert_array_equal(again.examples[0].frames, first.frames)
    np.testing.assert_array_equal(again.examples[0].scales, first.scales)


def test_many_queries_read_the_dictionary_once(pose_corpus, poses, monkeypatch):
    add_clips(pose_corpus, read_dictionary(poses.dictionary))
    table, reads = pose_corpus.store.examples, []
    monkeypatch.setattr(table, "all", lambda read=table.all: reads.append(1) or read())
    hits = pose_corpus.search(["HOUSE", "SUN", "NOTHING"])
    assert hits.queries == ["HOUSE", "SUN"] and len(reads) == 1
    assert "not in the dictionary" in str(*hits.skipped)
