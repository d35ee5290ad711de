import pytest

from signlookup.core.errors import BadFileError, LimitError
from signlookup.formats.annotations import read_annotations
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.formats.tiers import gloss_tiers, person_of


def eaf(tmp_path, tiers, media=(("talk.mp4", 0),)):
    path = tmp_path / "talk.eaf"
    entries = {name: [Entry(*row) for row in rows] for name, rows in tiers.items()}
    write_eaf(path, [(tmp_path / name, offset) for name, offset in media], entries)
    return path


def timed(annotations):
    return [(a.start, a.end, a.gloss) for a in annotations]


@pytest.mark.parametrize(
    ("right", "left"),
    [
        ("RH-IDgloss", "LH-IDgloss"),
        ("GlossR S1", "GlossL S1"),
        ("Lexem_Gebärde_r_A", "Lexem_Gebärde_l_A"),
        ("Glosa_DH S1", "Glosa_NonDH S1"),
        ("gloss right hand", "gloss left hand"),
    ],
)
def test_a_two_handed_sign_counts_once(tmp_path, right, left):
    tiers = {
        right: [(1.0, 1.5, "HOUSE"), (2, 3, "I"), (3, 4, "I")],
        left: [(1.04, 1.6, "house"), (2, 3, "BUOY")],
        "Free Translation": [(0, 5, "My house")],
    }
    found = read_annotations([eaf(tmp_path, tiers)])
    assert timed(found) == [(1, 1.6, "HOUSE"), (2, 3, "I"), (2, 3, "BUOY"), (3, 4, "I")]


def test_a_sign_repeated_under_a_held_hand_counts_each_time(tmp_path):
    tiers = {"GlossR": [(1, 2, "GO"), (3, 4, "GO")], "GlossL": [(0.9, 4, "GO")]}
    assert timed(read_annotations([eaf(tmp_path, tiers)])) == [(1, 2, "GO"), (3, 4, "GO")]


def test_two_signers_making_one_sign_count_twice(tmp_path):
    tiers = {name: [(1, 2, "YES")] for name in ("GlossR S1", "GlossL S1", "GlossR S2")}
    assert [person_of(a) for a in read_annotations([eaf(tmp_path, tiers)])] == ["s1", "s2"]


def test_a_translation_beneath_the_glosses_is_not_read(tmp_path):
    path = eaf(tmp_path, {"Lexem_Gebärde_r_A": [(1, 2, "HAUS1", None, 0.5)]})
    text = path.read_text("utf-8").replace("Lexem_Gebärde_r_A score", "Lexeme_Sign_r_A")
    path.write_text(text.replace("0.500", "HOUSE1"), "utf-8")
    assert timed(read_annotations([path])) == [(1, 2, "HAUS1")]
    assert timed(read_annotations([path], tiers=["lexeme_sign*"])) == [(1, 2, "HOUSE1")]


def test_unclear_or_unknown_tiers_are_listed(tmp_path):
    path = eaf(tmp_path, {"Gloss": [(1, 2, "HAUS")], "Gloss English": [(1, 2, "HOUSE")]})
    with pytest.raises(BadFileError, match="`tiers=` from: 'Gloss', 'Gloss English'"):
        read_annotations([path])
    with pytest.raises(BadFileError, match="no tier 'Glos'; the tiers are: 'Gloss', 'Gloss Eng"):
        read_annotations([path], tiers=["Glos"])


def test_the_one_top_level_tier_holds_the_glosses(tmp_path):
    tiers = {"Signs": [(1, 2, "HOUSE", None, 0.5)], "Notes": [], "signlookup": [(3, 4, "TREE")]}
    path = eaf(tmp_path, tiers)
    path.write_text(path.read_text().replace("Signs score", "Handshape"))
    assert timed(read_annotations([path])) == [(1, 2, "HOUSE")]


def test_tiers_beneath_settle_nothing_else(tmp_path):
    def chosen(**parents):
        return gloss_tiers(tmp_path, ["Clause", *parents], parents)

    assert chosen(Word="Clause", Class="Word") == {"Clause"}
    assert chosen(Gloss="Clause", Class="Gloss") == {"Gloss"}
    with pytest.raises(BadFileError, match="tiers="):
        chosen(GlossDutch="Clause", GlossEnglish="Clause")
    with pytest.raises(BadFileError, match="tiers="):
        chosen(Word="Other")


def test_our_proposals_are_never_taken_for_glosses(tmp_path):
    assert read_annotations([eaf(tmp_path, {"signlookup Ana": [(1, 2, "HOUSE")]})]) == []


def test_times_are_those_of_the_video(tmp_path):
    (tmp_path / "a%20 [é].mp4").touch()
    media = [("sound.wav", 9), ("a%20 [é].mp4", 2.0), ("b.mp4", 0.5)]
    (found,) = read_annotations([eaf(tmp_path, {"gloss": [(1, 2, "X")]}, media)])
    assert (found.video, found.start, found.end) == ("./a%20 [é].mp4", 3, 4)
    assert found.cameras == (((tmp_path / "b.mp4").as_posix(), -1.5),)


@pytest.mark.parametrize(
    "text",
    [
        '<!DOCTYPE a [<!ENTITY b "bb"><!ENTITY c "&b;&b;">]><ANNOTATION_DOCUMENT AUTHOR="&c;"/>',
        '<!DOCTYPE a [<!ENTITY b SYSTEM "b.txt">]><ANNOTATION_DOCUMENT>&b;</ANNOTATION_DOCUMENT>',
        "<ANNOTATION_DOCUMENT>" + "<a>" * 2000 + "</a>" * 2000 + "</ANNOTATION_DOCUMENT>",
    ],
    ids=["nested entities", "external entity", "depth"],
)  # fmt: skip
def test_entities_and_deep_nesting_are_refused(tmp_path, text):
    (tmp_path / "a.eaf").write_text(text)
    with pytest.raises(LimitError):
        read_eaf(tmp_path / "a.eaf")


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ('TIME_SLOT_REF1="ts1"', 'TIME_SLOT_REF1="ts9"', "time slot 'ts9'"),
        ('ANNOTATION_REF="a1"', 'ANNOTATION_REF="a2"', "annotation 'a2'"),
        ('TIME_VALUE="1000"', 'TIME_VALUE="soon"', "'soon' is not a time"),
        ("</ANNOTATION_DOCUMENT>", "", "not valid XML"),
    ],
)
def test_a_damaged_file_is_named_with_its_fault(tmp_path, old, new, cause):
    path = eaf(tmp_path, {"gloss": [(1, 2, "X", None, 0.5)]})
    path.write_text(path.read_text().replace(old, new))
    with pytest.raises(BadFileError, match=f"talk.eaf: .*{cause}"):
        read_eaf(path)


def test_sample_with_three_media_and_an_external_vocabulary(shared):
    tiers = read_eaf(shared / "formats/readelan_example.eaf").tiers
    assert timed(tiers["words"])[0] == (0.49, 1.59, "I")
    subject = tiers["syntax"][0]
    assert (subject.start, subject.gloss, subject.signer) == (0.49, "subject", "s001")
    assert subject.vocabulary_id is None
    assert [subject.video[-12:], *(n[-12:] for n, _ in subject.cameras)] == [
        "video_01.mp4",
        "video_02.mp4",
    ]


def test_sample_with_an_empty_tier(shared):
    assert read_annotations([shared / "formats/readelan_no_annotations.eaf"]) == []


@pytest.mark.parametrize(
    "name", ["poio_elan_example_v2.3.eaf", "poio_turkish_v2.6.eaf", "childproject_solis.eaf"]
)
def test_every_annotation_of_a_sample_gets_times_inside_its_parent(shared, name):
    path = shared / "formats" / name
    document = read_eaf(path)
    assert sum(map(len, document.tiers.values())) == path.read_text("utf-8").count("<ANNOTATION>")
    for tier, parent in document.parents.items():
        for a in document.tiers[tier]:
            assert any(p.start <= a.start < a.end <= p.end for p in document.tiers[parent])


def test_sample_export_reads_as_its_elan_file(shared):
    def rows(name):
        found = read_annotations([shared / "formats" / name], tiers=["*"])
        return {(a.tier, a.start, a.end, a.gloss) for a in found}

    assert rows("speach_test.eaf.tsv") == rows("speach_test.eaf")
    assert ("Person1 (Utterance)", 3.2, 5.05, "このリンゴ、おいしいね\uff01") in rows(
        "speach_test.eaf"
    )


def test_sample_with_a_stray_byte_costs_one_line(shared):
    with pytest.raises(BadFileError, match=r"^[^\n]*stray_byte.eaf: not valid XML[^\n]*line 1"):
        read_annotations([shared / "formats/lingdata_stray_byte.eaf"])
