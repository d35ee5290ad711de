import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from lxml import etree

from signlookup.errors import BadFileError
from signlookup.formats.eaf import parse_xml, read_eaf, video_links
from signlookup.formats.eaf_writing import Entry, write_eaf

OURS = {"hits": [Entry(1, 2, "<A & B>", "12", 0.9), Entry(1.5, 3, "bell\a"), Entry(4, 4, "X")]}
SAMPLES = [
    "childproject_solis.eaf",
    "poio_elan_example_v2.3.eaf",
    "poio_turkish_v2.6.eaf",
    "readelan_example.eaf",
    "readelan_no_annotations.eaf",
    "speach_test.eaf",
]


@pytest.fixture(scope="module")
def schema(shared):
    return etree.XMLSchema(etree.parse(shared / "formats/EAFv3.0.xsd"))


def rows(path):
    tiers = read_eaf(path).tiers.items()
    return {n: [(a.start, a.end, a.gloss, a.signer, a.vocabulary_id) for a in t] for n, t in tiers}


@pytest.mark.parametrize("tiers", [OURS, {}, {"empty": []}])
def test_a_new_file_passes_the_schema(tmp_path, schema, tiers):
    write_eaf(tmp_path / "a.eaf", [(tmp_path / "50% [é] #1.MTS", 1.5)], tiers)
    schema.assertValid(etree.parse(tmp_path / "a.eaf"))


def test_another_library_reads_links_origins_and_vocabulary(tmp_path):
    pympi = pytest.importorskip("pympi")
    path = tmp_path / "out" / "a.eaf"
    write_eaf(path, [(tmp_path / "my talk.mp4", 1.5)], OURS, participants={"hits": "Ana"})
    opened = pympi.Eaf(str(path), suppress_version_warning=True)
    (media,) = opened.media_descriptors
    assert (media["RELATIVE_MEDIA_URL"], media["TIME_ORIGIN"]) == ("../my talk.mp4", "1500")
    assert opened.get_annotation_data_for_tier("hits") == [
        (1000, 2000, "<A & B>"),
        (4000, 4001, "X"),
    ]
    assert opened.get_annotation_data_for_tier("hits (2)") == [(1500, 3000, "bell\ufffd")]
    assert opened.get_parameters_for_tier("hits")["PARTICIPANT"] == "Ana"
    assert list(opened.get_cv_entries("signlookup")) == ["12"]
    assert ("lastUsedAnnotationId", "4") in opened.get_properties()


@settings(derandomize=True, max_examples=30, deadline=None, database=None)
@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 30))), st.integers(-50, 50))
def test_video_times_survive_any_offset_and_tiers_never_overlap(tmp_path_factory, spans, offset):
    path = tmp_path_factory.getbasetemp() / "round-trip.eaf"
    entries = [Entry(start - offset, start + length - offset, "X") for start, length in spans]
    write_eaf(path, [(Path("a.mp4"), offset)], {"hits": entries})
    tiers = read_eaf(path).tiers.values()
    assert sorted((a.start, a.end - a.start) for tier in tiers for a in tier) == sorted(spans)
    assert all(a.end <= b.start for tier in tiers for a, b in pairwise(tier))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_copy_keeps_everything_of_the_users(tmp_path, shared, schema, name):
    base, copy = Path(shutil.copy(shared / "formats" / name, tmp_path)), tmp_path / "copy.eaf"
    media = [(tmp_path / Path(n).name, 0.0) for _, n, _ in video_links(base, parse_xml(base))]
    write_eaf(copy, media, OURS, base=base)
    schema.assertValid(etree.parse(copy))
    assert base.read_bytes() == (shared / "formats" / name).read_bytes()
    assert rows(base).items() <= rows(copy).items()
    assert rows(copy)["hits"][0] == (1, 2, "<A & B>", None, "12")

    def elements(path):
        # Vocabularies from before version 2.8 change their shape; their texts are checked below.
        changed = ("ANNOTATION_DOCUMENT", "MEDIA_DESCRIPTOR", "CONTROLLED_VOCABULARY", "CV_ENTRY")
        return {
            (e.tag, *sorted(e.attrib.items()), (e.text or "").strip())
            for e in parse_xml(path).iter()
            if e.tag not in changed and e.get("NAME") != "lastUsedAnnotationId"
        }

    assert elements(base) <= elements(copy)
    entries = {e.text for e in parse_xml(base).iter("CV_ENTRY")}
    assert entries <= {e.text for e in parse_xml(copy).iter("CVE_VALUE")}


def test_added_tiers_follow_the_users_origin_and_take_no_name_of_theirs(tmp_path):
    video, base, copy = tmp_path / "a.mp4", tmp_path / "a.eaf", tmp_path / "out" / "a.eaf"
    video.touch()
    write_eaf(base, [(video, 10)], {"hits": [Entry(0, 1, "THEIRS")]})
    write_eaf(copy, [(video, 2)], {"hits": [Entry(9, 10, "OURS")]}, base=base)
    tiers = read_eaf(copy).tiers
    assert [(a.video, a.start, a.gloss) for a in tiers["hits"] + tiers["hits (2)"]] == [
        ("../a.mp4", 10, "THEIRS"),
        ("../a.mp4", 11, "OURS"),
    ]


def test_a_link_to_the_users_video_is_not_bent_to_an_indexed_pose_file(tmp_path):
    (tmp_path / "a.mov").touch()
    write_eaf(tmp_path / "a.eaf", [(tmp_path / "a.mov", 0)], {})
    write_eaf(tmp_path / "out/a.eaf", [(tmp_path / "a.pose", 0)], OURS, base=tmp_path / "a.eaf")
    assert read_eaf(tmp_path / "out/a.eaf").tiers["hits"][0].video == "../a.mov"


def test_a_base_for_another_video_or_the_output_itself_is_refused(tmp_path):
    base = tmp_path / "a.eaf"
    write_eaf(base, [(tmp_path / "a.mp4", 0)], {})
    with pytest.raises(BadFileError, match=r"not linked to b\.mp4"):
        write_eaf(tmp_path / "b.eaf", [(tmp_path / "b.mp4", 0)], OURS, base=base)
    with pytest.raises(BadFileError, match="the file to copy"):
        write_eaf(base, [(tmp_path / "a.mp4", 0)], OURS, base=base)


def test_our_file_is_replaced_until_the_user_has_edited_it(tmp_path):
    path = tmp_path / "a.eaf"
    write_eaf(path, [], {})
    write_eaf(path, [], OURS)
    edited = path.read_text("utf-8").replace(">X<", ">CORRECTED<")
    path.write_text(edited, "utf-8")
    with pytest.raises(BadFileError, match="your own work"):
        write_eaf(path, [], OURS)
    assert path.read_text("utf-8") == edited
