from datetime import time, timedelta

import openpyxl
import pytest

from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError
from signlookup.formats.annotations import read_annotations
from signlookup.formats.tables import read_table

HEADER = ["Video", "Start\n(s)", "End", "Gloss"]


def workbook(**sheets):
    book = openpyxl.Workbook()
    book.remove(book.active)
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
    return book


def read(book, folder):
    book.save(folder / "talk.xlsx")
    return [(a.video, a.start, a.end, a.gloss) for a in read_annotations(folder)]


def test_a_workbook_as_people_keep_it(tmp_path):
    rows = [
        ["a.mp4", 1.5, "2,1", '"WELL'],
        [None, time(0, 1, 2, 500_000), timedelta(seconds=63), 3],
        [7, 4, 5, "MAÑANA, #JOB"],
    ]
    book = workbook(Notes=[["Filmed in May"]], Old=[HEADER], Signs=[["Title"], [], HEADER, *rows])
    book["Old"].sheet_state = "hidden"
    book["Signs"].merge_cells("A4:A5")
    (tmp_path / "~$talk.xlsx").write_bytes(b"Excel's lock")
    assert read(book, tmp_path) == [
        ("7", 4, 5, "MAÑANA, #JOB"),
        ("a.mp4", 1.5, 2.1, '"WELL'),
        ("a.mp4", 62.5, 63, "3"),
    ]


def test_elans_export_saved_as_a_workbook(tmp_path):
    book = workbook(Sheet=[["gloss", None, 1040, 2330, "HOUSE"]])
    assert read(book, tmp_path) == [("talk", 1.04, 2.33, "HOUSE")]


@pytest.mark.parametrize(
    ("sheets", "cause"),
    [
        ({"A": [HEADER], "B": [HEADER]}, r"several such sheets \('A', 'B'\)"),
        ({"A": [[], HEADER, ["a", "#N/A", 2, "X"]]}, "line 3: '#N/A' is not a time"),
    ],
)
def test_what_could_be_misread_is_refused(tmp_path, sheets, cause):
    with pytest.raises(BadFileError, match=f"talk.xlsx: .*{cause}"):
        read(workbook(**sheets), tmp_path)


@pytest.mark.parametrize(("name", "cause"), [("t.xlsx", "is damaged"), ("t.ods", "save it as")])
def test_what_is_no_xlsx_says_so(tmp_path, name, cause):
    (tmp_path / name).write_text("gloss\nX\n")
    with pytest.raises(BadFileError, match=cause):
        read_table(tmp_path / name, ["gloss"])


def test_a_far_cell_counts_against_the_limit_only_if_it_is_filled(tmp_path):
    book = workbook(A=[HEADER, ["a", 1, 2, "X"]])
    book["A"]["ZZ20000"].number_format = "0.00"
    assert read(book, tmp_path) == [("a", 1, 2, "X")]
    book["A"]["ZZ20000"] = "oops"
    with pytest.raises(LimitError, match="ZZ20000, past the limit"):
        read(book, tmp_path)


def test_the_size_limit_is_on_the_unpacked_workbook(tmp_path, monkeypatch):
    monkeypatch.setattr(limits, "MAX_ANNOTATION_BYTES", 2**20)
    book = workbook(A=[HEADER, *(["a", 1, 2, f"{n}{'X' * 30_000}"] for n in range(40))])
    with pytest.raises(LimitError, match="unpacks to more than the limit of 1 MB"):
        read(book, tmp_path)
