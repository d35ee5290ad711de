import csv
import io
import json
import shutil

import pytest

from signlookup import Corpus
from signlookup.demo import GLOSSES, RIGHT_HANDED
from signlookup.demo.footage import write_pose
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.sources import read_dictionary
from signlookup.lexicon.audit import find_problems, findings_table


@pytest.fixture(scope="module")
def glossed(poses, tmp_path_factory):
    """The stories and a longer one, whose first SUN is glossed MOON. BIRD has no entry, and HOUSE
    has a second, as HOME. Gives the corpus and that token."""
    folder = tmp_path_factory.mktemp("glossed")
    timed = write_pose(folder / "long.pose", [*GLOSSES] * 3, RIGHT_HANDED)
    wrong = next(sign for sign in timed if sign.gloss == "SUN")
    rows = [f"long.pose,{t.start},{t.end},{'MOON' if t is wrong else t.gloss}" for t in timed]
    (folder / "long.csv").write_text("\n".join(["video,start,end,gloss", *rows]))
    corpus = Corpus(folder / "index")
    corpus.add([folder / "long.pose", poses.corpus], workers=1)
    corpus.import_annotations([folder / "long.csv", poses.annotations])
    add_entries(corpus, poses, folder)
    return corpus, wrong


def add_entries(corpus, poses, folder):
    shutil.copytree(poses.dictionary, folder / "clips")
    write_pose(folder / "clips/HOME.pose", ["HOUSE"], RIGHT_HANDED)
    (folder / "list.csv").write_text(
        "gloss,file,Strong Hand,Location\n"
        "HOUSE,HOUSE.pose,B,Neutral space\nHOME,HOME.pose,B,Chest\nSUN,SUN.pose,5,Neutral space\n"
        "MOON,MOON.pose,C,Forehead\nRAIN,RAIN.pose,5,-\nRIVER,RIVER.pose,,Chest\n"
    )
    add_clips(corpus, read_dictionary(folder / "list.csv"), workers=1)


def test_each_fault_is_found_and_nothing_else(glossed):
    corpus, wrong = glossed
    alike, misfit, missing = find_problems(corpus)
    assert (alike.kind, alike.gloss, alike.other, alike.tokens) == ("alike", "HOUSE", "HOME", 6)
    assert alike.other_video.endswith("HOME.pose")
    assert (misfit.kind, misfit.gloss, misfit.other) == ("misfit", "MOON", "SUN")
    assert (misfit.start, misfit.end) == pytest.approx((wrong.start, wrong.end))
    assert misfit.video.endswith("long.pose")
    assert (missing.kind, missing.gloss, missing.other, missing.tokens) == (
        "missing",
        "BIRD",
        None,
        6,
    )


def test_the_command_keeps_to_the_chosen_videos(glossed, cli):
    command = "audit", "--index", glossed[0].path
    printed = cli(*command, "--in", "story-*", "--format", "csv").stdout
    rows = list(csv.DictReader(io.StringIO(printed)))
    assert [(row["kind"], row["tokens"]) for row in rows] == [("alike", "3"), ("missing", "3")]
    assert list(findings_table([])) == list(rows[0])
    assert "Tokens that look like another gloss: 1" in cli(*command).stdout


def test_a_dictionary_with_no_footage_is_audited(poses, tmp_path):
    add_entries(corpus := Corpus(tmp_path / "index"), poses, tmp_path)
    assert [{found.gloss, found.other} for found in find_problems(corpus)] == [{"HOME", "HOUSE"}]


def test_lookup_takes_a_gloss(glossed, cli):
    command = "dictionary", "lookup", "--format", "json", "--index", glossed[0].path
    ranked = [row["gloss"] for row in json.loads(cli(*command, "house").stdout)]
    assert ranked[0] == "HOME"
    assert sorted(ranked[1:]) == sorted(set(GLOSSES) - {"HOUSE"})
    assert "did you mean HOUSE" in cli(*command, "HOUS").stderr


@pytest.mark.parametrize(
    ("where", "glosses"),
    [
        (["handshape=b"], ["HOME", "HOUSE"]),
        (["strong_hand=B", "location=neutral space"], ["HOUSE"]),
        (["handshape=C", "handshape=5"], ["MOON", "RAIN", "SUN"]),
        (["location=chest,forehead"], ["HOME", "MOON", "RIVER"]),
        (["location="], ["RAIN"]),
    ],
)
def test_entries_are_listed_by_their_fields(glossed, cli, where, glosses):
    options = [word for condition in where for word in ("--where", condition)]
    listed = cli("dictionary", "list", *options, "--format", "json", "--index", glossed[0].path)
    assert [row["gloss"] for row in json.loads(listed.stdout)] == glosses


def test_a_mistyped_field_is_an_error(glossed, cli):
    code, _, stderr = cli("dictionary", "list", "--where", "palm=up", "--index", glossed[0].path)
    assert code == 1
    assert "Location, Strong Hand" in stderr
