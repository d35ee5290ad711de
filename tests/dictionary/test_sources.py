import logging
import unicodedata

import pytest

from signlookup.dictionary.sources import gloss_of_file, read_dictionary
from signlookup.errors import BadFileError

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
        ({"export.csv": SIGNBANK}, "--videos"),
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
