"""Entries are found by their senses, and are listed with their fields."""

import html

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


def add(corpus, poses, tmp_path, rows):
    (tmp_path / "list.csv").write_text(f"gloss,file,senses,signbank_id\n{rows}", encoding="utf-8")
    corpus.dictionary.add(tmp_path / "list.csv", videos=poses.dictionary)


def test_a_sense_hides_no_gloss_and_no_sequence_however_they_are_typed(
    pose_corpus, poses, tmp_path
):
    rows = 'SUN,SUN.pose,"tu, house tree, por qué tú",1\nTÚ,BIRD.pose,,2\nPOR QUÉ,MOON.pose,,3\n'
    add(pose_corpus, poses, tmp_path, rows + "HOUSE-A,HOUSE.pose,,4\nTREE-A,RAIN.pose,,5\n")
    with pytest.raises(SignlookupError, match="did you mean TÚ"):
        pose_corpus.query("TU")
    assert pose_corpus.query("house tree").name == "HOUSE-A TREE-A"
    assert pose_corpus.query("por qué tú").name == "POR QUÉ TÚ"


def test_senses_are_shown_as_written(pose_corpus, poses, tmp_path):
    written = ["house (building, flat), 1/2 house, 1,000 homes", "I, me, and/or, <b>food</b>"]
    add(
        pose_corpus,
        poses,
        tmp_path,
        'CASA,HOUSE.pose,"{}",1\nYO,SUN.pose,"{}",2\n'.format(*written),
    )
    table = pose_corpus.dictionary.list()
    assert list(table.senses) == written and "metadata_senses" not in table
    for word, gloss in {"and/or": "YO", "or": "YO", "1/2 house": "CASA", "house": "CASA"}.items():
        assert pose_corpus.query(word).name == gloss
    page = pose_corpus.dictionary.publish(tmp_path / "site").page.read_text(encoding="utf-8")
    assert all(f">{html.escape(text)}<" in page for text in written)
    assert list(pose_corpus.dictionary.list("signbank_id=2").gloss) == ["YO"]


def test_entries_are_chosen_by_one_sense_or_by_what_they_are_not(corpus, cli):
    assert list(corpus.dictionary.list("senses=home").gloss) == ["CASA", "HOGAR"]
    assert list(corpus.dictionary.list(["handshape=B", "gloss!=casa,x"]).gloss) == ["SOL"]
    shown = cli("dictionary", "list", "zzz", "--index", corpus.path)
    assert not shown.stdout and "No entry matches" in shown.stderr
