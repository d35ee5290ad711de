import subprocess
import sys

import pytest

from signlookup.core.errors import BadFileError
from signlookup.formats.annotations import read_annotations

GLOSSES = [(1.04, 2.33, "HOUSE"), (63.2, 64.0, "3")]


def read(tmp_path, name, text, **options):
    (tmp_path / name).write_text(text, encoding="utf-8")
    return read_annotations([tmp_path / name], **options)


def timed(annotations):
    return [(a.start, a.end, a.gloss) for a in annotations]


@pytest.mark.parametrize(
    "text",
    [
        "video,start,end,gloss\ntalk,1.04,2.33,HOUSE\ntalk,63.2,64,3\ntalk,70,71,\n",
        "Begin Time;End Time;ID-gloss\n1,04;2,33;HOUSE\n1:03,2;1:04;3\n",
        "start_ms,end_ms,label\n1040,2330,HOUSE\n63200,64000,3\n",
        "Start (s),Duration (s),Gloss\n1.04,1.29,HOUSE\n63.2,0.8,3\n",
        "video,inicio,fin,glosa\ntalk,1.04,2.33,HOUSE\ntalk,63.2,64,3\n",
        "video,start,end,gloss,1,2\ntalk,1.04,2.33,HOUSE,x,y\ntalk,63.2,64,3,x,y\n",
        "Gloss,Onset (ms),Offset (ms),2019,2020\nHOUSE,1040,2330,,\n3,63200,64000,,\n",
        # ELAN's export: with and without participant, duration, header and several spellings.
        "gloss\t1.04\t2.33\tHOUSE\ngloss\t63.2\t64.0\t3\n",
        "gloss\t\t1040\t2330\t1290\tHOUSE\ngloss\t\t63200\t64000\t800\t3\n",
        "gloss\t7\t1040\t2330\t1290\tHOUSE\ngloss\t7\t63200\t64000\t800\t3\n",
        "gloss\tP1\t00:00:01.040\t1.04\t00:00:02.330\t2.33\t00:00:01.290\t1.29\tHOUSE\ttalk.eaf\n"
        "gloss\tP1\t00:01:03.200\t63.2\t00:01:04.000\t64.0\t00:00:00.800\t0.8\t3\ttalk.eaf\n",
        "gloss\t1040\t00:00:01:01\t2330\t00:00:02:08\tHOUSE\n"
        "gloss\t63200\t00:01:03:05\t64000\t00:01:04:00\t3\n",
        '"#file:///x/talk.mp4 -- offset: 0"\n\n'
        "Anfangszeit - msec\tEndzeit - msec\tGlosse\tÜbersetzung\n"
        "1040\t2330\tHOUSE\t\n1000\t9000\t\tEin Haus\n63200\t64000\t3\t\n",
        "Begin Time - ss.msec\tEnd Time - ss.msec\tgloss\n1.04\t2.33\tHOUSE\n63.2\t64.0\t3\n",
    ],
)
def test_tables_and_exports(tmp_path, text):
    annotations = read(tmp_path, "talk.txt", text)
    assert timed(annotations) == GLOSSES
    assert {a.video for a in annotations} == {"/x/talk.mp4" if "#file" in text else "talk"}


@pytest.mark.parametrize(
    "text",
    [
        "Start (sec),End (sec),gloss\n100,115,X\n",
        "start,end,gloss\n1:40,1:55,X\n",
        "start,end,gloss\n100 s,115 s,X\n",
        "start_ms,end_ms,gloss\n100000.0,115000.0,X\n",
        "start,end,gloss,verdict,video_hash\n100.0,115.0,X,accepted,\n",
    ],
)
def test_long_spans_are_read_where_the_unit_is_given(tmp_path, text):
    assert timed(read(tmp_path, "t.csv", text)) == [(100, 115, "X")]


@pytest.mark.parametrize(("yes", "no"), [("yes", "no"), ("TRUE", "FALSE"), ("1.0", "0.0")])
def test_only_glosses_marked_yes_are_read(tmp_path, yes, no):
    text = f"video,start,end,gloss,Verdict\na,1,2,X,{yes}\na,3,4,X,{no}\na,5,6,X,\n"
    assert [(a.start, a.tier) for a in read(tmp_path, "t.csv", text)] == [(1, None)]


def test_an_empty_verdict_column_changes_nothing(tmp_path):
    assert timed(read(tmp_path, "t.csv", "start,end,gloss,verdict\n1,2,X,\n")) == [(1, 2, "X")]


def test_a_table_with_no_times_names_whole_videos(tmp_path):
    (found,) = read(tmp_path, "t.csv", "video,start,end,gloss\na.mp4,,,DOG\n")
    assert (found.video, found.gloss, found.timed) == ("a.mp4", "DOG", False)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("video,start,end,gloss\na,2,1,X\n", "line 2: ends at 1 s"),
        ("video,start,end,gloss\na,2,,X\n", "line 2: needs both"),
        ("video,start,end,gloss\na,soon,3,X\n", "line 2: 'soon' is not a time"),
        ("video,start,end,gloss\na,1040,2330,X\n", "start_ms"),
        ("video,start,end,gloss\na,1500.0,2100.0,X\n", "about 600 s.*start_ms"),
        ("video,start,end,gloss\na,1500.5,2100.25,X\n", "frames or milliseconds"),
        ("video,start,end,gloss\na,100,115,X\na,250,262,Y\na,300,306,Z\n", "about 12 s.*frames"),
        ("video,start,duration,gloss\na,100.0,9.0,X\n", "frames"),
        ("g\t1500.0\t2100.0\tX\n", "frames or milliseconds"),
        ("video,start,end,gloss,verdict\na,1,2,X,maybe\n", "line 2: the verdict is 'maybe'"),
        ("video,start,end,gloss,score,verdict\na,1,2,X,0.9,\n", "proposals"),
        ("video,start,end,signer\na,1.5,2.5,Ana\n", "no column named gloss"),
        ("video,inicio,fin,glosa,verdict\na,1.5,2.5,X,no\n", "no column named gloss"),
        ("video,start_frame,end_frame,gloss\na,10,95,X\n", "no columns start and end"),
        ("video,start,end,gloss,score\na,1,2,X,0.9\n", "proposals"),
        ("query,rank,video,start,end,score\nX,1,a.mp4,1.5,2.5,0.9\n", "no column named gloss"),
        ("g\tn/a\t2.5\tX\ng\t3.5\t4.5\tY\ng\t5.5\t6.5\tZ\n", "line 1: 'n/a' is not a time"),
        ("1\t2\tX\n3\t4\tY\n", "too short for milliseconds"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, text, cause):
    with pytest.raises(BadFileError, match=cause):
        read(tmp_path, "t.csv", text)


def test_rejected_verdicts_are_no_glosses(tmp_path):
    text = "video,start,end,gloss,score,verdict\na,1,2,X,0.9,accepted\na,3,4,X,0.8,rejected\n"
    assert timed(read(tmp_path, "t.csv", text)) == [(1, 2, "X")]


def test_a_folder_may_hold_other_files(tmp_path, caplog):
    (tmp_path / "notes.txt").write_text("Filmed in May.")
    (tmp_path / "metadata.csv").write_text("video,signer\na,Ana\n")
    (tmp_path / "._a.eaf").write_bytes(b"\0\5\26\7")
    (tmp_path / "inner").mkdir()
    (tmp_path / "inner" / "a.CSV").write_text("start,end,gloss\n1,2,X\n")
    assert timed(read_annotations([tmp_path])) == [(1, 2, "X")]
    assert "metadata.csv" in caplog.text


def test_reading_needs_no_heavy_library():
    code = "import sys, signlookup.formats.annotations, signlookup.formats.hit_files;"
    code += "print(*{'torch', 'pandas', 'sqlalchemy'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code]).strip() == b""


def export(*rows):
    return "".join("\t".join(row.split("|")) + "\n" for row in rows)


@pytest.mark.parametrize("tier", ["Gloss", "RH-IDgloss"])
@pytest.mark.parametrize("value", ["HOUSE", "WORD", "END"])
@pytest.mark.parametrize(
    "times", ["00:00:00.000|0.0|00:00:00.800|0.8|00:00:00.800|0.8", "0|800|800"]
)
def test_a_row_with_times_is_never_the_header(tmp_path, tier, value, times):
    assert timed(read(tmp_path, "t.txt", export(f"{tier}||{times}|{value}"))) == [(0, 0.8, value)]


def test_each_row_of_an_export_goes_to_the_file_named_above_it(tmp_path):
    text = export('"#a.eaf"', "Gloss|1.5|2.5|X", "", "#empty.eaf", "#D:\\b.eaf", "Gloss|3.5|4.5|Y")
    assert [(a.video, a.gloss) for a in read(tmp_path, "a.txt", text)] == [("a", "X"), ("b", "Y")]


def test_an_exports_media_lines_give_its_cameras_and_offsets(tmp_path, caplog):
    text = export(
        '"#file:///D:/c/a.wav -- offset: 9000"',
        '"#file:///D:/c/front.mp4 -- offset: 3670, duration: 00:01:00.000, ms per sample: 40.0"',
        '"#file:///D:/c/side.mp4 -- offset: 4000"',
        "Gloss|0.1|0.8|X|D:/c/session.eaf",
        '"#file:///D:/c/b.mp4 -- offset: 0"',
        "Gloss|1.5|2.5|Y|D:/c/other.eaf",
    )
    assert [(a.video, a.start, a.end, a.cameras) for a in read(tmp_path, "t.txt", text)] == [
        ("D:/c/b.mp4", 1.5, 2.5, ()),
        ("D:/c/front.mp4", 3.77, 4.47, (("D:/c/side.mp4", 0.33),)),
    ]
    assert not caplog.text


def test_media_lines_above_several_files_go_by_their_names(tmp_path, caplog):
    media = '"#file:///c/a.mp4 -- offset: 500"', '"#file:///c/b.mp4 -- offset: 0"'
    text = export(*media, "Gloss|1.5|2.5|X|a.eaf", "Gloss|1.5|2.5|Y|b.eaf", "Gloss|1.5|2.5|Z|c.eaf")
    found = [(a.video, a.start, a.cameras) for a in read(tmp_path, "t.txt", text)]
    assert found == [("/c/a.mp4", 2, ()), ("/c/b.mp4", 1.5, ()), ("c", 1.5, ())]
    assert "the offset of 0.5 s is added" in caplog.text


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.ttml", "TTML is not read; convert it to SRT"),
        ("a.JSON", "JSON is not read"),
        ("a.TextGrid", "TextGrid is not read; import it into ELAN"),
        ("a.wav", "speech recogniser"),
        ("a.docx", "a .docx file is no"),
    ],
)
def test_a_format_that_is_not_read_is_refused_by_name(tmp_path, name, cause):
    with pytest.raises(BadFileError, match=cause):
        read(tmp_path, name, "start,end,gloss\n1,2,X\n")


def test_a_folder_names_each_format_that_is_not_read_once(tmp_path, caplog):
    for name in ("a.ttml", "b.dfxp", "c.csv", "c.pfsx"):
        (tmp_path / name).write_text("start,end,gloss\n1,2,X\n")
    assert timed(read_annotations(tmp_path)) == [(1, 2, "X")]
    (warning,) = caplog.messages
    assert "a.ttml and 1 more: TTML is not read" in warning
