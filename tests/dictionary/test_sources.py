import logging
import unicodedata

import openpyxl
import pytest

from signlookup.core.errors import BadFileError
from signlookup.dictionary.sources import gloss_of_file, read_dictionary

SIGNBANK = (
    "Signbank ID,Dataset,Annotation ID Gloss (Dutch),Annotation ID Gloss (English),Senses (Dutch)\n"
    "12,NGT,HUIS-A,HOUSE-A,huis\n"
    "1345,NGT,-,#JOB,-\n"
    "7,NGT,BOOM,TREE,boom\n"
)
SIGNBANK_VIDEOS = (
    "NGT/HU/HUIS-A-12.mp4",
    "NGT/HU/HUIS-A-12_left.mp4",
    "NGT/HU/HUIS-A-12.bak3.mp4",
    "NGT/HU/HUIS-A-12.mp4.bak4",
    "NGT/%23J/%23JOB-1345.mp4",
)


def touch(folder, *names):
    for name in names:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).touch()


def read(path, **options):
    return sorted((source.gloss, source.path.name) for source in read_dictionary(path, **options))


def test_clips_named_by_gloss(tmp_path):
    decomposed = unicodedata.normalize("NFD", "MAÑANA.mov")
    names = ["HOUSE.mp4", "HOUSE_2.MP4", "HOUSE-B.mp4", decomposed]
    touch(tmp_path, *names, "._HOUSE.mp4", "notes.docx")
    (tmp_path / "readme.txt").write_bytes("Señas".encode("utf-16"))
    assert read(tmp_path) == list(zip(["HOUSE", "HOUSE", "HOUSE-B", "MAÑANA"], names, strict=True))


def test_a_folder_per_gloss_and_variant(tmp_path):
    touch(tmp_path, "HOUSE/1.mp4", "HOUSE/north/anna.mp4", "I/IMG_1.mp4", "TREE.mp4")
    found = {(s.gloss, s.variant, s.path.name) for s in read_dictionary(tmp_path)}
    assert found == {
        ("HOUSE", None, "1.mp4"),
        ("HOUSE", "north", "anna.mp4"),
        ("I", None, "IMG_1.mp4"),
        ("TREE", None, "TREE.mp4"),
    }


def test_alphabetical_folders_are_not_glosses(tmp_path):
    touch(tmp_path, "A/APPLE.mp4", "A/ANT.mp4", "B/BIRD.mp4")
    assert [gloss for gloss, _ in read(tmp_path)] == ["ANT", "APPLE", "BIRD"]


@pytest.mark.parametrize(
    "text",
    [
        "gloss,file\nHOUSE,clips/a.mp4\n=SUM(1),clips/b.mp4\n",
        "\ufeffMy signs;\r\n\r\nVideo;ID gloss\r\nclips\\a.mp4;HOUSE\r\n;\r\nb;'=SUM(1)\r\n",
        "Gloss\tFile name\nHOUSE\tC:\\Users\\x\\A.MP4\n=SUM(1)\tb.mp4\n",
    ],
)
def test_tables_as_people_save_them(tmp_path, text):
    touch(tmp_path, "clips/a.mp4", "clips/b.mp4")
    (tmp_path / "signs.csv").write_bytes(text.encode())
    expected = [("=SUM(1)", "b.mp4"), ("HOUSE", "a.mp4")]
    assert read(tmp_path / "signs.csv") == read(tmp_path) == expected


def test_times_cut_a_video_but_not_a_clip_that_was_cut_from_it(tmp_path):
    touch(tmp_path, "talk.mp4", "q.mp4")
    table = tmp_path / "signs.csv"
    table.write_text("gloss,video,start,end\nHOUSE,talk.mp4,1:02.5,63\n")
    assert [(s.path.name, s.span) for s in read_dictionary(table)] == [("talk.mp4", (62.5, 63))]
    table.write_text("query,gloss,video,start,end\nq.mp4,HOUSE,talk.mp4,62.5,63\n")
    assert [(s.path.name, s.span) for s in read_dictionary(table)] == [("q.mp4", None)]


@pytest.mark.parametrize("number", ["1345", '"1,345"', "1345.0"])
def test_signbank_is_joined_on_the_id(tmp_path, caplog, number):
    touch(tmp_path / "glossvideo", *SIGNBANK_VIDEOS)
    (tmp_path / "export.csv").write_text(SIGNBANK.replace("1345", number))
    with caplog.at_level(logging.WARNING):
        sources = read_dictionary(tmp_path / "export.csv")
    assert sorted((s.gloss, s.signbank_id, s.path.name) for s in sources) == [
        ("#JOB", "1345", "%23JOB-1345.mp4"),
        ("HUIS-A", "12", "HUIS-A-12.mp4"),
    ]
    assert "BOOM" in caplog.text


def test_signbank_videos_alone_or_with_a_vocabulary(tmp_path):
    touch(tmp_path, *SIGNBANK_VIDEOS)
    found = sorted((s.gloss, s.signbank_id) for s in read_dictionary(tmp_path))
    assert found == [("#JOB", "1345"), ("HUIS-A", "12")]
    (tmp_path / "ngt.ecv").write_text(
        '<CV_RESOURCE><CONTROLLED_VOCABULARY><CV_ENTRY_ML CVE_ID="12">'
        "<CVE_VALUE>WONING</CVE_VALUE></CV_ENTRY_ML></CONTROLLED_VOCABULARY></CV_RESOURCE>"
    )
    assert read(tmp_path) == [("WONING", "HUIS-A-12.mp4")]


@pytest.mark.parametrize(
    ("files", "cause"),
    [
        ({"notes.txt": "hello"}, "holds no clips"),
        ({"export.csv": SIGNBANK}, "videos="),
        ({"a.csv": "gloss,file\nA,a.mp4", "b.csv": "gloss,file\nB,a.mp4"}, "several lists"),
    ],
)
def test_what_cannot_be_read_says_why(tmp_path, files, cause):
    for name, text in files.items():
        (tmp_path / name).write_text(text)
    with pytest.raises(BadFileError, match=cause):
        read_dictionary(tmp_path)


def test_a_number_in_brackets_belongs_to_the_gloss_unless_a_space_sets_it_off():
    assert [gloss_of_file(stem) for stem in ("WANT(2)", "WANT (2)")] == ["WANT(2)", "WANT"]


def entries(path, **options):
    return sorted((s.gloss, s.signbank_id, s.path.name) for s in read_dictionary(path, **options))


@pytest.mark.parametrize("stray", ["intro-2019.mp4", "extra/intro-2019.mp4", "IS/WA/intro.mp4"])
def test_other_videos_in_a_signbank_folder_spoil_nothing(tmp_path, stray):
    endings = ("", "_small", "_nme_2", "_nme_1_center", "_center", "_small.bak7")
    touch(tmp_path, *(f"IS/~W/%7EWALK-33{ending}.mp4" for ending in endings), stray)
    touch(tmp_path, "IS/WA/WANT%28B%29-87.mp4", "IS/I-/I-17.mp4", "IS/GO/GO-5_small.mp4")
    name = stray.rpartition("/")[2]
    assert entries(tmp_path) == [
        ("GO", "5", "GO-5_small.mp4"),
        ("I", "17", "I-17.mp4"),
        ("WANT(B)", "87", "WANT%28B%29-87.mp4"),
        (name.removesuffix(".mp4"), None, name),
        ("~WALK", "33", "%7EWALK-33.mp4"),
    ]


@pytest.mark.parametrize(
    ("names", "glosses"),
    [
        (["HUIS-12", "HUIS-12_small", "BOOM-7"], ["BOOM", "HUIS"]),
        (["HU/HUIS-12", "HU/huis-13", "HU/HULP-14"], ["HUIS#12", "HULP", "huis#13"]),
        (["CO/COVID-19", "CO/COW", "HO/HOUSE"], ["COVID-19", "COW", "HOUSE"]),
        (["GO/GO-1", "GO/GO-2", "HOUSE/HOUSE-1"], ["GO", "GO", "HOUSE"]),
        (["A/APPLE", "B/BIRD", "extra/CAT"], ["APPLE", "BIRD", "CAT"]),
        (["A/anna", "B/anna", "C/anna"], ["A", "B", "C"]),
        (["HOUSE", "house_1", "HOUSE_3"], ["HOUSE", "HOUSE", "house"]),
        (["HOUSE (1)", "HOUSE (2)"], ["HOUSE", "HOUSE"]),
        (["CHANNEL_4", "TREE"], ["CHANNEL_4", "TREE"]),
    ],
)
def test_what_names_mean_depends_on_those_around_them(tmp_path, names, glosses):
    touch(tmp_path, *(f"{name}.mp4" for name in names))
    assert [gloss for gloss, _ in read(tmp_path)] == glosses


@pytest.mark.parametrize("names", [["NUMBER_1", "NUMBER_2"], ["NUMBER", "NUMBER_100"]])
def test_numbers_that_could_mean_either_are_the_users_choice(tmp_path, names):
    touch(tmp_path, *(f"{name}.mp4" for name in names))
    for path in tmp_path, tmp_path / f"{names[1]}.mp4":
        with pytest.raises(BadFileError, match=r"NUMBER_\d+\.mp4: .*numbered='examples'"):
            read_dictionary(path)
    assert [gloss for gloss, _ in read(tmp_path, numbered="glosses")] == names
    assert [gloss for gloss, _ in read(tmp_path, numbered="examples")] == ["NUMBER", "NUMBER"]


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("signs.txt", "gloss\tfile\nAÑO\ta.mp4\n".encode("utf-16"), "not UTF-8"),
        ("signs.csv", b"palabra,archivo\nCASA,clips/a.mp4\n", "head its columns gloss and file"),
        ("signs.tsv", b"CASA\ta\n", "head its columns"),
        ("signs.csv", b"id,gloss\n1,CASA\n", "no column named file"),
        ("signs.xls", b"", "save it as .xlsx"),
        ("signs.csv", b"gloss,file,start_frame,end_frame\nCASA,a.mp4,10,22\n", "'start_frame'"),
        ("signs.csv", b"gloss,file,start,end\nCASA,a.mp4,10,22\n", "look like frames"),
    ],
)
def test_a_list_that_cannot_be_read_is_not_ignored(tmp_path, name, content, cause):
    touch(tmp_path, "a.mp4")
    (tmp_path / name).write_bytes(content)
    with pytest.raises(BadFileError, match=f"{name}: .*{cause}"):
        read_dictionary(tmp_path)


def test_a_workbook_is_a_list_and_a_table_of_something_else_is_not(tmp_path):
    touch(tmp_path, "a.mp4", "~$signs.xlsx")
    (tmp_path / "signers.csv").write_text("signer,age\nAna,30\n")
    book = openpyxl.Workbook()
    for row in ("gloss", "file", "Signbank ID"), ("CASA", "a.mp4", 12):
        book.active.append(row)
    book.save(tmp_path / "signs.xlsx")
    assert entries(tmp_path) == [("CASA", "12", "a.mp4")]
