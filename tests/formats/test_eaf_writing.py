import shutil
from itertools import pairwise
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signlookup.core.errors import BadFileError
from signlookup.formats.eaf import parse_xml, read_eaf, video_links
from signlookup.formats.eaf_writing import Entry, write_eaf
from tests.formats.elan import check_eaf, linked_files

OURS = {"hits": [Entry(1, 2, "<A & B>", "12", 0.9), Entry(1.5, 3, "bell\a"), Entry(4, 4, "X")]}
SAMPLES = [
    "childproject_solis.eaf",
    "poio_elan_example_v2.3.eaf",
    "poio_turkish_v2.6.eaf",
    "readelan_example.eaf",
    "readelan_no_annotations.eaf",
    "speach_test.eaf",
]


def users_file(path, version="3.0", header="", body=""):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(
        f'<ANNOTATION_DOCUMENT AUTHOR="" DATE="2011-01-01T00:00:00Z" FORMAT="{version}" '
        f'VERSION="{version}"><HEADER>{header}</HEADER><TIME_ORDER>'
        + "".join(f'<TIME_SLOT TIME_SLOT_ID="ts{n}" TIME_VALUE="{n}000"/>' for n in range(9))
        + f"</TIME_ORDER>{body}</ANNOTATION_DOCUMENT>",
        "utf-8",
    )
    return path


def users_tier(name, kind, first, *values):
    annotations = (
        f'<ANNOTATION><ALIGNABLE_ANNOTATION ANNOTATION_ID="a{n}" TIME_SLOT_REF1="ts{n}" '
        f'TIME_SLOT_REF2="ts{n + 1}"><ANNOTATION_VALUE>{value}</ANNOTATION_VALUE>'
        "</ALIGNABLE_ANNOTATION></ANNOTATION>"
        for n, value in enumerate(values, first)
    )
    return f'<TIER TIER_ID="{name}" LINGUISTIC_TYPE_REF="{kind}">{"".join(annotations)}</TIER>'


def users_link(url, relative=None, kind="video/mp4"):
    near = f' RELATIVE_MEDIA_URL="{relative}"' if relative else ""
    return f'<MEDIA_DESCRIPTOR MEDIA_URL="{url}" MIME_TYPE="{kind}"{near}/>'


def touch(path):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.touch()
    return path


def rows(path):
    tiers = read_eaf(path).tiers.items()
    return {n: [(a.start, a.end, a.gloss, a.signer, a.vocabulary_id) for a in t] for n, t in tiers}


@pytest.mark.parametrize("tiers", [OURS, {}, {"empty": []}])
@pytest.mark.parametrize("name", ["talk [x1].mp4", "50% é #1.MTS", "a%20b.mp4"])
def test_elan_finds_the_video_also_after_a_move(tmp_path, name, tiers):
    video = touch(tmp_path / "old" / "#2 [raw]" / name)
    write_eaf(tmp_path / "old/out/a.eaf", [(video, 1.5)], tiers)
    link = parse_xml(tmp_path / "old/out/a.eaf").find("HEADER/MEDIA_DESCRIPTOR")
    assert link.get("MEDIA_URL") == f"file://{video}"
    (tmp_path / "old").rename(tmp_path / "new")
    assert linked_files(tmp_path / "new/out/a.eaf") == [tmp_path / "new" / "#2 [raw]" / name]


@pytest.mark.parametrize(
    ("url", "relative", "place"),
    [
        ("file:///D:/a [1].mp4", "./films/a [1].mp4", "100% [x]/films"),
        ("file:///D:/a [1].mp4", "file:/../films/a [1].mp4", "films"),
        ("file:///D:/a [1].mp4", "../gone/a [1].mp4", "100% [x]"),
        ("file:///D:/a [1].mp4", None, "Media"),
        ("file:///D:/a%20%5B1%5D.mp4", "./films/a%20%5B1%5D.mp4", "100% [x]/films"),
        ("file:///D:/a [1].mp4", "./gone/a [1].mp4", "indexed"),
    ],
    ids=["relative", "old relative", "beside", "Media", "escaped", "broken"],
)
def test_a_copy_opens_the_users_own_video_and_sound(tmp_path, url, relative, place):
    theirs, indexed = (touch(tmp_path / folder / "a [1].mp4") for folder in (place, "indexed"))
    sound, copy = touch(tmp_path / "100% [x]/a.wav"), tmp_path / "out/deep/a.eaf"
    links = users_link(url, relative) + users_link("file:///D:/a.wav", kind="audio/x-wav")
    base = users_file(tmp_path / "100% [x]/a.eaf", header=links)
    write_eaf(copy, [(indexed, 0)], OURS, base=base)
    assert linked_files(copy) == [theirs, sound]


def test_a_link_to_an_absent_video_still_leads_to_its_place(tmp_path):
    base = users_file(tmp_path / "[x]/a.eaf", header=users_link("file:///D:/a.mp4", "./v/a.mp4"))
    write_eaf(tmp_path / "out/a.eaf", [], OURS, base=base)
    video = touch(tmp_path / "[x]/v/a.mp4")
    assert linked_files(tmp_path / "out/a.eaf") == [video]


def test_an_old_files_annotations_stay_linked_to_their_vocabulary(tmp_path):
    body = (
        users_tier("Gloss", "signs", 0, "TREE", "HOUSE", "house", "LEFT")
        + users_tier("Hand", "hands", 4, "LEFT")
        + users_tier("Notes", "free", 5, "HOUSE")
        + '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="signs" CONTROLLED_VOCABULARY_REF="lexicon"/>'
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="hands" CONTROLLED_VOCABULARY_REF="sides"/>'
        '<LINGUISTIC_TYPE LINGUISTIC_TYPE_ID="free"/>'
        '<CONTROLLED_VOCABULARY CV_ID="lexicon"><CV_ENTRY>HOUSE</CV_ENTRY><CV_ENTRY>TREE</CV_ENTRY>'
        '</CONTROLLED_VOCABULARY><CONTROLLED_VOCABULARY CV_ID="sides" DESCRIPTION="Which hand">'
        "<CV_ENTRY>LEFT</CV_ENTRY></CONTROLLED_VOCABULARY>"
    )
    write_eaf(tmp_path / "copy.eaf", [], {}, base=users_file(tmp_path / "a.eaf", "2.7", body=body))
    root = parse_xml(tmp_path / "copy.eaf")
    links = [annotation.get("CVE_REF") for annotation in root.iter("ALIGNABLE_ANNOTATION")]
    assert links == ["cveid1", "cveid0", None, None, "cveid0", None]
    assert [e.text for e in root.iter("DESCRIPTION")] == [None, "Which hand"]
    assert {row[-1] for tier in rows(tmp_path / "copy.eaf").values() for row in tier} == {None}


def test_a_copy_mends_a_vocabulary_on_which_elan_would_crash(tmp_path):
    body = (
        '<LANGUAGE LANG_ID="nld"/><LANGUAGE LANG_ID="eng"/><CONTROLLED_VOCABULARY CV_ID="lexicon">'
        '<CV_ENTRY_ML CVE_ID="7"><CVE_VALUE LANG_REF="nld">HUIS</CVE_VALUE>'
        '<CVE_VALUE LANG_REF="eng">HOUSE</CVE_VALUE></CV_ENTRY_ML></CONTROLLED_VOCABULARY>'
    )
    base = users_file(tmp_path / "a.eaf", body=body)
    with pytest.raises(AssertionError, match="described"):
        check_eaf(base)
    write_eaf(tmp_path / "copy.eaf", [], OURS, base=base)
    described = parse_xml(tmp_path / "copy.eaf").iter("DESCRIPTION")
    assert [element.get("LANG_REF") for element in described] == ["nld", "eng", "und"]


def test_ids_that_elan_made_up_do_not_join_two_glosses(tmp_path):
    entries = [Entry(1, 2, "HOUSE", "cveid0"), Entry(3, 4, "TREE", "cveid0")]
    write_eaf(tmp_path / "a.eaf", [], {"hits": entries})
    assert "cveid0" not in (tmp_path / "a.eaf").read_text()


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
    write_eaf(path, [(Path("a.mp4"), offset)], {"hits": entries}, overwrite=True)
    tiers = read_eaf(path).tiers.values()
    assert sorted((a.start, a.end - a.start) for tier in tiers for a in tier) == sorted(spans)
    assert all(a.end <= b.start for tier in tiers for a, b in pairwise(tier))


@pytest.mark.parametrize("name", SAMPLES)
def test_a_copy_keeps_everything_of_the_users(tmp_path, shared, name):
    base, copy = Path(shutil.copy(shared / "formats" / name, tmp_path)), tmp_path / "copy.eaf"
    media = [(tmp_path / Path(n).name, 0.0) for _, n, _ in video_links(base, parse_xml(base))]
    write_eaf(copy, media, OURS, base=base)
    assert base.read_bytes() == (shared / "formats" / name).read_bytes()
    assert rows(base).items() <= rows(copy).items()
    assert rows(copy)["hits"][0] == (1, 2, "<A & B>", None, "12")

    old = parse_xml(base).find("*/CV_ENTRY") is not None
    new = {("CVE_REF", e.get("CVE_ID")) for e in parse_xml(copy).iter("CV_ENTRY_ML") if old}

    def elements(path):
        # Vocabularies from before version 2.8 change their shape; their texts are checked below.
        changed = ("ANNOTATION_DOCUMENT", "MEDIA_DESCRIPTOR", "CONTROLLED_VOCABULARY", "CV_ENTRY")
        return {
            (e.tag, *sorted(e.attrib.items() - new), (e.text or "").strip())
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
    with pytest.raises(BadFileError, match="is an input"):
        write_eaf(base, [(tmp_path / "a.mp4", 0)], OURS, base=base, overwrite=True)


def test_a_file_is_replaced_only_when_asked(tmp_path):
    path = tmp_path / "a.eaf"
    write_eaf(path, [], {})
    with pytest.raises(BadFileError, match="overwrite=True"):
        write_eaf(path, [], OURS)
    assert rows(path) == {}
    write_eaf(path, [], OURS, overwrite=True)
    assert "hits" in rows(path)
