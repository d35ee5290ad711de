"""Ana's story-a is also filmed from the side, 2 s late. These are glossed, in seconds:

story-a  0.4 SUN  1.2 RIVER  2 ???  2.9 HOUSE (both hands)  4.4 POR QUÉ
story-b  0.4 sun  1.2 SUNSET
"""

import io
import json
import shutil

import pandas as pd
import pytest

from signlookup import Corpus, SignlookupError, tracking
from signlookup.annotations.verdicts import Verdicts
from signlookup.core.occurrences import Occurrence
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.formats.pose_writer import write_pose

METADATA = """video,recording,offset,signer,age,tokens,text
story-a,talk,0,Ana,34,x,mine
side,talk,-2,Ana,34,x,mine
story-b,other,0,,71,y,
"""


def accept(corpus, video, start, end, gloss, accepted=True, annotator="AB"):
    hit = Occurrence(corpus.store.tracks(video)[0], start, end)
    Verdicts(corpus.store).record(hit, gloss, accepted, annotator)


@pytest.fixture
def corpus(poses, tmp_path):
    videos = shutil.copytree(poses.corpus, tmp_path / "videos")
    a, b = videos / "story-a.pose", videos / "story-b.pose"
    write_pose(videos / "side.pose", tracking.track(a)[0].points[50:], 560, 448)
    (tmp_path / "metadata.csv").write_text(METADATA)
    corpus = Corpus(tmp_path / "index")
    corpus.add(videos, metadata=tmp_path / "metadata.csv")
    right = [(0.4, 1, "SUN"), (1.2, 1.8, "RIVER"), (2, 2.6, "???"), (2.9, 3.5, "HOUSE")]
    tiers = {
        "GlossR": [Entry(*one) for one in [*right, (4.4, 5, "POR QUÉ")]],
        "GlossL": [Entry(2.95, 3.55, "HOUSE")],
        "Translation": [Entry(0.4, 1.8, "=The sun on the river")],
    }
    write_eaf(tmp_path / "elan/a.eaf", [(a, 0)], tiers)
    tiers = {"Gloss": [Entry(0.4, 1, "sun"), Entry(1.2, 1.8, "SUNSET")]}
    write_eaf(tmp_path / "elan/b.eaf", [(b, 0)], tiers, participants={"Gloss": "Ben"})
    corpus.import_annotations(tmp_path / "elan", skip=["[?]*"])
    return corpus


def rows(table, *columns):
    return [
        tuple(row) for row in table[list(columns)].astype(object).fillna("").itertuples(index=False)
    ]


def test_a_sign_counts_once_and_only_what_was_glossed_has_a_rate(corpus, tmp_path):
    accept(corpus, "side", 0.9, 1.5, "house")
    accept(corpus, "story-a", 6.96, 7.5, "SUN")
    accept(corpus, "side", 4.96, 5.5, "SUN", annotator="CD")
    accept(corpus, "story-b", 7, 7.5, "MOON")
    accept(corpus, "story-b", 5, 5.5, "SUN")
    accept(corpus, "story-b", 5, 5.5, "SUN", False, "CD")
    corpus.import_annotations(shutil.copy(tmp_path / "elan/b.eaf", tmp_path / "elan/again.eaf"))
    assert rows(corpus.count(), "gloss", "tokens", "signers", "glossed", "out_of")[:3] == [
        ("SUN", 3, 2, 2, 6),
        ("HOUSE", 1, 1, 1, 6),
        ("MOON", 1, 1, 0, 6),
    ]
    table = corpus.count("sun", by=["Signer", "tokens"])
    assert list(table)[:5] == ["gloss", "signer", "metadata_tokens", "tokens", "signers"]
    assert rows(table, "signer", "tokens", "per_1000") == [("Ana", 2, 250), ("Ben", 1, 500)]
    assert rows(corpus.count(where="signer=ben", within="story-b@5-9"), "gloss", "per_1000") == [
        ("MOON", "")
    ]


def test_a_line_has_its_neighbours_text_and_metadata(corpus):
    accept(corpus, "side", 4.96, 5.5, "SUN")
    lines = corpus.concordance(["SUN*", "sun"], neighbours=2)
    assert rows(lines, "start", "before", "gloss", "after", "signer", "source", "file", "age") == [
        (4.96, "HOUSE POR QUÉ", "SUN", "", "Ana", "accepted", "", 34),
        (0.4, "", "SUN", "RIVER ???", "Ana", "imported", "a.eaf", 34),
        (0.4, "", "sun", "SUNSET", "Ben", "imported", "b.eaf", 71),
        (1.2, "sun", "SUNSET", "", "Ben", "imported", "b.eaf", 71),
    ]
    assert rows(lines, "text", "metadata_text")[:2] == [
        ("", "mine"),
        ("=The sun on the river", "mine"),
    ]


@pytest.mark.parametrize(
    ("asked", "expected"),
    [
        ("sun *", ["SUN RIVER", "SUN SUNSET"]),
        ("HOUSE POR QUÉ", ["HOUSE POR QUÉ"]),
        ("por qué", ["POR QUÉ"]),
        ("RIVER SUN", []),
        ("RIVER HOUSE", []),
        ("POR QUÉ BIRD", []),
    ],
)
def test_sequences(corpus, asked, expected):
    accept(corpus, "story-a", 6.16, 6.8, "BIRD")
    assert list(corpus.count(asked).gloss) == expected
    assert [gloss.upper() for gloss in corpus.concordance(asked).gloss] == expected


def test_a_span_of_another_camera_has_the_glosses_at_its_own_times(corpus):
    lines = corpus.concordance("*", within="side.pose@0:00.7-2")
    assert rows(lines, "gloss", "start", "before") == [("HOUSE", 0.9, "SUN RIVER ???")]
    assert lines.video[0].endswith("side.pose")


def test_the_commands(corpus, cli):
    def run(*arguments):
        return cli(*arguments, "--index", corpus.path)

    listed = json.loads(run("count", "--where", "age>50", "--by", "age", "--format", "json").stdout)
    assert [(row["gloss"], row["age"]) for row in listed] == [("SUN", 71), ("SUNSET", 71)]
    table = pd.read_csv(io.StringIO(run("concordance", "RIVER", "--format", "csv").stdout))
    assert rows(table, "before", "text") == [("SUN", "'=The sun on the river")]
    assert "00:01.20     SUN  RIVER  ??? HOUSE POR QUÉ  Ana" in run("concordance", "RIVER").stdout
    assert "did you mean RIVER" in run("concordance", "RIVR").stderr
    for arguments, cause in {
        ("--by", "agee"): "no field 'agee'",
        ("--in", "story-a@3-1"): "must end after",
        ("--in", "story-a@3"): "START-END",
        ("--in", "story-a@1:00-2:00"): "after the end",
        ("--where", "age>90"): "has age>90",
    }.items():
        result = run("count", *arguments)
        assert result.code == 1 and cause in result.stderr


def test_with_no_tokens_the_error_says_how_to_get_some(pose_corpus):
    with pytest.raises(SignlookupError, match="no tokens yet"):
        pose_corpus.count()
