"""Entries are found by their senses, and are listed with their fields."""

import pytest

from signlookup import SignlookupError

LIST = """gloss,file,senses,handshape,a,b,c
CASA,HOUSE.pose,"home, building",B,1,2,3
HOGAR,RAIN.pose,"home, fireplace, papá",5,1,2,3
SOL,SUN.pose,"sun, to shine, casa, casa sol, papa",B,1,2,3
"""


@pytest.fixture
def corpus(pose_corpus, poses, tmp_path):
    (tmp_path / "list.csv").write_text(LIST, encoding="utf-8")
    pose_corpus.dictionary.add(tmp_path / "list.csv", videos=poses.dictionary)
    return pose_corpus


def test_a_sense_finds_each_of_its_entries_under_its_own_gloss(corpus):
    assert corpus.search("Sun", 2) == corpus.search("SOL", 2)
    assert corpus.search(["home", "CASA"], 2) == corpus.search(["CASA", "HOGAR"], 2)
    for word, gloss in {"papá": "HOGAR", "papa": "SOL", "bùilding": "CASA"}.items():
        assert corpus.query(word).name == gloss
    for asked in (corpus.query, corpus.dictionary.lookup, lambda w: corpus.search(f"SOL {w}")):
        with pytest.raises(SignlookupError, match="'home' is a sense of CASA, HOGAR"):
            asked("home")
    with pytest.raises(SignlookupError, match="did you mean SOL"):
        corpus.search("shine")


def test_a_gloss_outranks_a_sense(corpus):
    assert corpus.query("casa").name == "CASA" and corpus.query("casa sol").name == "CASA SOL"
    corpus.verdicts.accept(corpus.search("CASA", 1)[0], "AB", gloss="FIREPLACE")
    assert corpus.query("fireplace").name == "FIREPLACE"


def test_the_list_has_senses_and_fields_and_a_screen_has_those_asked_about(corpus, cli):
    table = corpus.dictionary.list("handshape=5", word="PAPA")
    assert table[["gloss", "senses", "handshape"]].to_numpy().tolist() == [
        ["HOGAR", "home, fireplace, papá", "5"]
    ]
    shown = cli("dictionary", "list", "shine", "--where", "c=3", "--index", corpus.path)
    assert shown.stdout.split()[:6] == ["gloss", "examples", "senses", "c", "handshape", "a"]
    assert "SOL" in shown.stdout and "HOGAR" not in shown.stdout
    assert "--format csv shows" in shown.stderr
