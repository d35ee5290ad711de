"""However a gloss is renamed, there is one entry afterwards, and it has the verdicts."""

import shutil

import pytest

from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.dictionary.entries import Dictionary
from signlookup.formats.annotations import read_annotations
from signlookup.formats.eaf_writing import Entry, write_eaf

pytestmark = pytest.mark.slow


@pytest.fixture
def run(cli, pose_corpus, poses):
    """Commands on an index with one verdict, on HOUSE."""
    sign = next(a for a in read_annotations(poses.annotations) if a.gloss == "HOUSE")
    hit = Occurrence(pose_corpus.store.tracks(sign.video)[0], sign.start, sign.end)
    Verdicts(pose_corpus.store).record(hit, "HOUSE", True, "ab")

    def command(*arguments, code=0):
        result = cli(*arguments, "--index", pose_corpus.path)
        assert result.code == code, result.stderr
        return result

    return command


@pytest.fixture
def clips(poses, tmp_path):
    return shutil.copytree(poses.dictionary, tmp_path / "clips")


def houses(corpus):
    """The entries that are no other sign's, with their numbers of examples; the verdict's gloss."""
    entries = Dictionary(corpus).entries.values()
    (verdict,) = Verdicts(corpus.store).all()
    return {e.gloss: len(e.examples) for e in entries if e.gloss[0] == "H"}, verdict.gloss


def elan(poses, folder, names, tier="Gloss"):
    """The corpus's glosses as ELAN files, with the three HOUSEs called `names`."""
    names = iter(names)
    for video in sorted(poses.corpus.iterdir()):
        signs = [a for a in read_annotations(poses.annotations) if a.video == video.name]
        glosses = [next(names) if a.gloss == "HOUSE" else a.gloss for a in signs]
        entries = [Entry(a.start, a.end, gloss) for a, gloss in zip(signs, glosses, strict=True)]
        write_eaf(folder / f"{video.stem}.eaf", [(video, 0)], {tier: entries}, overwrite=True)
    return folder


def test_renaming_a_clip_renames_the_entry(run, pose_corpus, poses, clips):
    run("dictionary", "add", clips)
    run("dictionary", "import", poses.annotations)
    (clips / "HOUSE.pose").rename(clips / "HOUSE-A.pose")
    assert "HOUSE is now HOUSE-A" in run("dictionary", "add", clips).stderr
    run("dictionary", "import", poses.annotations)
    assert houses(pose_corpus) == ({"HOUSE-A": 4}, "HOUSE-A")
    assert "HOUSE-A,1," in (links := run("link", "--format", "csv").stdout) and ",1.0," in links
    shutil.copy(clips / "SUN.pose", clips / "HOUSE.pose")
    run("dictionary", "add", clips)
    assert houses(pose_corpus) == ({"HOUSE": 1, "HOUSE-A": 4}, "HOUSE-A")


def test_so_does_editing_a_list_but_not_a_second_list(run, pose_corpus, clips):
    for name, gloss in (("a", "HOUSE"), ("a", "HOUSE-A"), ("b", "HUIS")):
        (clips.parent / f"{name}.csv").write_text(f"gloss,file\n{gloss},clips/HOUSE.pose\n")
        said = run("dictionary", "add", clips.parent / f"{name}.csv").stderr
    assert "HUIS has the same clip as HOUSE-A" in said
    assert houses(pose_corpus) == ({"HOUSE-A": 1, "HUIS": 1}, "HOUSE-A")


def test_two_clips_that_swap_names_swap_verdicts(run, pose_corpus, clips):
    run("dictionary", "add", clips)
    for old, new in (("HOUSE", "X"), ("SUN", "HOUSE"), ("X", "SUN")):
        (clips / f"{old}.pose").rename(clips / f"{new}.pose")
    run("dictionary", "add", clips)
    assert houses(pose_corpus) == ({"HOUSE": 1}, "SUN")
    assert files(pose_corpus, "HOUSE") == ["HOUSE.pose"]


@pytest.mark.parametrize(
    ("names", "tier", "expected"),
    [
        (["HOUSE-A"] * 3, "Gloss", ({"HOUSE-A": 3}, "HOUSE-A")),
        (["HOME", "HOUSE", "HOUSE"], "Gloss", ({"HOME": 1, "HOUSE": 2}, "HOUSE")),
        (["HOUSE-A", "HOUSE-B", "HOUSE-B"], "Gloss", ({"HOUSE-A": 1, "HOUSE-B": 2}, "HOUSE")),
        (["HUIS"] * 3, "Gloss Dutch", ({"HOUSE": 3, "HUIS": 3}, "HOUSE")),
    ],
)
def test_glosses_changed_in_elan(run, pose_corpus, poses, tmp_path, names, tier, expected):
    run("dictionary", "import", elan(poses, tmp_path / "elan", ["HOUSE"] * 3))
    for _ in range(2):
        run("dictionary", "import", elan(poses, tmp_path / "elan", names, tier))
        assert houses(pose_corpus) == expected


def test_the_command_outlasts_sources_and_backups_with_the_old_gloss(run, pose_corpus, clips):
    run("dictionary", "add", clips)
    run("verdicts", "export", "--output", backup := clips.parent / "backup.csv")
    assert "with 1 verdict" in run("dictionary", "rename", "house", "HOME").stderr
    run("dictionary", "rename", "HOME", "HOUSE-A")
    shutil.copy(clips / "MOON.pose", clips / "HOUSE_2.pose")
    run("dictionary", "add", clips)
    run("verdicts", "import", backup)
    assert houses(pose_corpus) == ({"HOUSE-A": 2}, "HOUSE-A")

    assert "did you mean" in run("dictionary", "rename", "HOUSE-B", "X", code=1).stderr
    assert "--merge" in run("dictionary", "rename", "HOUSE-A", "sun", code=1).stderr
    run("dictionary", "rename", "HOUSE-A", "SUN", "--merge")
    assert houses(pose_corpus) == ({}, "SUN")


def files(corpus, gloss):
    return [path.name for path, *_ in Dictionary(corpus).clips(gloss)]


def test_an_example_follows_its_clip_when_another_takes_the_name(run, pose_corpus, clips):
    (clips / "MOON.pose").rename(spare := clips.parent / "spare.pose")
    run("dictionary", "add", clips)
    (clips / "HOUSE.pose").rename(clips / "HOUSE_2.pose")
    spare.rename(clips / "HOUSE.pose")
    run("dictionary", "add", clips)
    assert files(pose_corpus, "HOUSE") == ["HOUSE_2.pose", "HOUSE.pose"]


@pytest.mark.parametrize("deleted", [False, True])
def test_two_entries_with_one_clip_are_not_merged_by_adding_one_again(
    run, pose_corpus, clips, deleted
):
    shutil.copy(clips / "HOUSE.pose", clips / "HOME.pose")
    run("dictionary", "add", clips)
    if deleted:
        (clips / "HOUSE.pose").unlink()
    run("dictionary", "add", clips if deleted else clips / "HOME.pose")
    assert houses(pose_corpus) == ({"HOME": 1, "HOUSE": 1}, "HOUSE")
