"""Which tiers hold glosses, and for which hand, in the conventions of real corpora."""

import pytest

from signlookup.formats.annotations import TierChoice, read_contents
from signlookup.formats.eaf_writing import Entry, write_eaf

SENTENCE = [Entry(0, 5, "The house is here.")]


def contents(tmp_path, tiers, /, **choice):
    write_eaf(path := tmp_path / "a.eaf", [(tmp_path / "a.mp4", 0)], tiers)
    return read_contents(path, TierChoice(**choice))


@pytest.mark.parametrize(
    ("first", "second", "hands"),
    [
        ("RH-IDgloss", "LH-IDgloss", ("right", "left")),
        ("GlossR S1", "GlossL S1", ("right", "left")),
        ("Lexem_Gebärde_r_A", "Lexem_Gebärde_l_A", ("right", "left")),
        ("RightHand", "LeftHand", ("right", "left")),
        ("righthand", "lefthand", ("right", "left")),
        ("RHand", "LHand", ("right", "left")),
        ("Adult1 right hand", "Adult1 left hand", ("right", "left")),
        ("Glose main droite", "Glose main gauche", ("right", "left")),
        ("Main droite", "Main gauche", ("right", "left")),
        ("Glosa_DH S1", "Glosa_NonDH S1", ("dominant", "other")),
        ("DH", "NDH", ("dominant", "other")),
        ("main gloss", "non-dominant hand gloss", ("dominant", "other")),
        ("Glosa mano dominante", "Glosa mano no dominante", ("dominant", "other")),
    ],
)
def test_the_tiers_of_both_hands_are_known(tmp_path, caplog, first, second, hands):
    tiers = {
        first: [Entry(1, 2, "HOUSE"), Entry(2, 3, "HERE")],
        second: [Entry(1.1, 1.9, "HOUSE"), Entry(4, 5, "THERE")],
        "Free Translation": SENTENCE,
    }
    found = contents(tmp_path, tiers)
    glosses = [(a.gloss, a.hand) for a in found.glosses]
    assert glosses == [("HOUSE", "both"), ("HERE", hands[0]), ("THERE", hands[1])]
    assert len(found.text) == 1 and not caplog.messages


def test_main_alone_names_no_hand(tmp_path):
    assert contents(tmp_path, {"Main": SENTENCE, "Translation": SENTENCE}).glosses == []


def test_a_tier_named_for_a_hand_alone_yields_to_one_named_as_glosses(tmp_path):
    tiers = {"Gloss": [Entry(1, 2, "HOUSE")], "RightHand": [Entry(1, 2, "B")]}
    assert [a.gloss for a in contents(tmp_path, tiers).glosses] == ["HOUSE"]


def test_tiers_that_look_like_glosses_and_are_passed_over_are_named(tmp_path, caplog):
    tiers = {
        "Señas": [Entry(1, 2, "casa"), Entry(2, 3, "aquí")],
        "Blinks": [Entry(n, n + 0.1, "blink") for n in range(9)],
        "Mouthing": [Entry(1, 2, "casa")],
        "Topic": SENTENCE,
        "Translation": SENTENCE,
    }
    assert contents(tmp_path, tiers).glosses == []
    (warning,) = caplog.messages
    assert "a.eaf: passed over the tiers 'Señas'; " in warning and "tiers=" in warning


def test_a_gloss_tier_that_a_glob_misses_is_named(tmp_path, caplog):
    tiers = {"GlossR": [Entry(1, 2, "HOUSE")], "GlossL": [Entry(3, 4, "TREE")]}
    assert len(contents(tmp_path, tiers, tiers=["*R"]).glosses) == 1
    assert "passed over the tiers 'GlossL'" in caplog.text
