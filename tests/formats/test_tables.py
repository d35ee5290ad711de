import io

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError
from signlookup.formats.tables import read_table, write_csv

ROWS = [{"video": "a.mp4", "gloss": "MAÑANA"}, {"video": "b, c.mp4", "gloss": "#JOB"}]


def read(tmp_path, text, encoding="utf-8"):
    path = tmp_path / "table.csv"
    path.write_bytes(text.encode(encoding))
    return read_table(path, ["video", "gloss"], {"video": ["file name"]})


@pytest.mark.parametrize(
    "text",
    [
        'video,gloss\na.mp4,MAÑANA\n"b, c.mp4",#JOB\n',
        "\ufeffVIDEO;Gloss\r\na.mp4;MAÑANA\r\nb, c.mp4;#JOB",
        "gloss\tFile_Name\rMAÑANA\ta.mp4\r#JOB\tb, c.mp4\r",
        "sep=;\nMy glosses, 2024;;\n;;\n;video;gloss\n\n;a.mp4;MAÑANA\n;;\n;b, c.mp4;#JOB;\n",
        'video , gloss\n a.mp4 , MAÑANA\n# checked\nvideo,gloss\n"b, c.mp4", "#JOB"\n',
    ],
)
def test_a_table_as_people_save_it(tmp_path, text):
    assert read(tmp_path, text) == ROWS


@pytest.mark.parametrize(
    "glosses", [['"WELL', "TREE", 'SO"'], ['"WELL', 'SO"'], ['"WELL" done', '"A', "B", '"C']]
)
def test_stray_quotes_in_tab_delimited_text_are_text(tmp_path, glosses):
    text = "video\tn\tgloss\n" + "".join(f"a\t1\t{gloss}\n" for gloss in glosses)
    rows = read(tmp_path, text + '"b"\t2\t"two\nlines"\n')
    assert [row["gloss"] for row in rows] == [*glosses, "two\nlines"]
    assert rows[-1]["video"] == "b"


def test_a_gloss_may_start_like_a_comment(tmp_path):
    rows = read(tmp_path, "gloss,video,start,end\n# checked, twice\n# JOB,a,1,2\n# ends here,,,\n")
    assert [row["gloss"] for row in rows] == ["# JOB"]


def test_other_columns_and_line_numbers_are_kept(tmp_path):
    rows = read(tmp_path, 'Title\nvideo,gloss,Senses (English)\na,"two\nlines",x\n\nb,B\n')
    assert [row.line for row in rows] == [3, 6]
    assert [row["senses (english)"] for row in rows] == ["x", ""]


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "is empty"),
        ("video,word\na,b\n", "no column named gloss"),
        ("video,gloss\na,B,C\n", "line 2: more cells"),
        ('video,gloss\na,"B\nb,C\n', "line 2: a quotation mark"),
        ('video,gloss\na,"B\nb,C\nc,D"\n', "line 2: a quotation mark .* up to line 4"),
        ('video,n,gloss\na,1,"B\nb,2,C"\n', "line 2: a quotation mark .* up to line 3"),
        ("video,gloss,gloss\na,B,C\n", "line 2: two columns named gloss"),
    ],
)
def test_errors_name_the_file_and_the_cause(tmp_path, text, cause):
    with pytest.raises(BadFileError, match=f"table.csv: .*{cause}"):
        read(tmp_path, text)


@pytest.mark.parametrize("encoding", ["cp1252", "utf-16"])
def test_another_encoding_is_refused_with_the_fix(tmp_path, encoding):
    with pytest.raises(BadFileError, match="CSV UTF-8"):
        read(tmp_path, "video,gloss\na,MAÑANA\n", encoding)


def test_a_file_past_the_size_limit_is_refused(tmp_path):
    with (tmp_path / "big.csv").open("wb") as file:
        file.truncate(limits.MAX_ANNOTATION_BYTES + 1)
    with pytest.raises(LimitError, match="256 MB"):
        read_table(tmp_path / "big.csv", ["gloss"])


def test_formulas_stay_text_and_numbers_stay_numbers():
    file = io.StringIO()
    write_csv(file, ["=a"], [["=SUM(1)", "+1", "-x", "@y", "a;=b", -0.5, None]])
    assert file.getvalue() == "'=a\n'=SUM(1),'+1,'-x,'@y,\"a;=b\",-0.5,\n"


@settings(derandomize=True, max_examples=60, deadline=None, database=None)
@given(st.lists(st.text("=+-@'\",;\t\n aé1").map(str.strip), max_size=5))
def test_what_is_written_reads_back(tmp_path_factory, glosses):
    path = tmp_path_factory.getbasetemp() / "round-trip.csv"
    with path.open("w", encoding="utf-8", newline="") as file:
        write_csv(file, [*"abcdefg", "id", "gloss"], ([*range(8), gloss] for gloss in glosses))
    assert [row["gloss"] for row in read_table(path, ["id", "gloss"])] == glosses
