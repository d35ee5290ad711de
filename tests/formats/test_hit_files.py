import io
import json
import shutil

import pytest

from signlookup import Corpus, Hit
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.formats.annotations import read_annotations
from signlookup.formats.eaf import read_eaf
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.formats.hit_files import write_hits
from signlookup.formats.outputs import output_paths
from signlookup.formats.video_names import find_video


@pytest.fixture(scope="module")
def store(poses, tmp_path_factory):
    """A talk filmed by two cameras, the second started 2 s earlier, and a story."""
    folder = tmp_path_factory.mktemp("cameras")
    sources = {"front": "corpus/story-a", "side": "corpus/story-b", "story": "dictionary/SUN"}
    for name, source in sources.items():
        shutil.copy(poses.corpus.parent / f"{source}.pose", folder / f"{name}.pose")
    table = "video,recording,offset,signer\nfront.pose,talk,0,Ana\nside.pose,talk,2,Bo\n"
    (folder / "metadata.csv").write_text(table)
    corpus = Corpus(folder / "index")
    corpus.add(sorted(folder.glob("*.pose")), metadata=folder / "metadata.csv", workers=1)
    return corpus.store


@pytest.fixture
def hits(store):
    front, side, story = (str(find_video(store, name).path) for name in ("front", "side", "story"))
    return [
        Hit("=SUM(1)", 1, front, 1.0, 1.5, 0.9, signer="Ana"),
        Hit("=SUM(1)", 2, side, 5.0, 5.5, 0.8, signer="Bo"),
        Hit("SOL", 1, story, 0.5, 1.0, 0.7),
    ]


def test_csv_and_json(store, hits):
    table, data = io.StringIO(), io.StringIO()
    write_hits(store, hits, "csv", table)
    write_hits(store, hits, "json", data)
    assert table.getvalue().splitlines()[:2] == [
        "query,rank,video,start,end,score,track,signer,recording,glossed,text,word,video_hash,box",
        f"'=SUM(1),1,{hits[0].video},1.0,1.5,0.9,1,Ana,,,,,,0.000 0.000 1.000 1.000",
    ]
    assert [row["query"] for row in json.loads(data.getvalue())] == ["=SUM(1)", "=SUM(1)", "SOL"]


def test_one_elan_file_per_recording_on_its_timeline(store, hits, tmp_path):
    talk, story = write_hits(store, hits, "eaf", tmp_path, vocabulary={"SOL": "77"})
    tiers = read_eaf(talk).tiers
    (ana,), (bo,) = tiers["signlookup Ana"], tiers["signlookup Bo"]
    assert (ana.start, ana.signer, bo.start, bo.cameras[0][1]) == (1, "Ana", 3, 2)
    assert tiers["signlookup Bo score"][0].gloss == "0.800"
    assert read_eaf(story).tiers["signlookup"][0].vocabulary_id == "77"


def test_hits_are_added_to_a_copy_of_the_users_file(store, hits, tmp_path):
    write_eaf(tmp_path / "mine.eaf", [(hits[1].video, 0)], {"Gloss": [Entry(1, 2, "MINE")]})
    (copy,) = write_hits(store, hits[:2], "eaf", tmp_path / "new.eaf", base=[tmp_path])
    assert [a.gloss for a in read_annotations([copy])] == ["MINE"]
    assert read_eaf(copy).tiers["signlookup Bo"][0].start == 5


def test_subtitles_are_one_file_per_video(store, hits, tmp_path):
    paths = write_hits(store, hits, "vtt", tmp_path / "hits.vtt")
    assert [path.name for path in paths] == ["hits.front.vtt", "hits.side.vtt", "hits.story.vtt"]
    assert [(a.start, a.gloss) for a in read_annotations([paths[1]])] == [(5, "=SUM(1)")]
    with pytest.raises(SignlookupError, match="output="):
        write_hits(store, hits, "vtt", io.StringIO())


@pytest.mark.parametrize("format", ["csv", "json", "vtt", "eaf"])
def test_a_file_is_replaced_only_when_asked(store, hits, tmp_path, format):
    path = tmp_path / f"out.{format}"
    write_hits(store, hits[:1], format, path)
    before = path.read_bytes()
    with pytest.raises(BadFileError, match="overwrite=True"):
        write_hits(store, hits[2:], format, path)
    assert path.read_bytes() == before
    write_hits(store, hits[2:], format, path, overwrite=True)
    assert "SOL" in path.read_text()


@pytest.mark.parametrize("format", ["vtt", "eaf"])
def test_no_file_of_a_set_is_written_if_one_is_refused(store, hits, tmp_path, format):
    (tmp_path / f"story.{format}").touch()
    with pytest.raises(BadFileError, match="overwrite=True"):
        write_hits(store, hits, format, tmp_path)
    assert [path.name for path in tmp_path.iterdir()] == [f"story.{format}"]


def test_a_video_is_never_an_output(store, hits):
    for format in ("csv", "eaf"):
        with pytest.raises(BadFileError):
            write_hits(store, hits, format, find_video(store, "story").path, overwrite=True)


@pytest.mark.parametrize("name", ["x.ssa", "x.sbv", "x.MTS", "x.ods"])
def test_a_name_of_a_kind_that_is_read_never_becomes_a_folder(tmp_path, name):
    with pytest.raises(BadFileError, match="cannot write a"):
        output_paths(tmp_path / name, ["talk"], ".eaf")


def test_names_stay_inside_the_folder_and_apart(tmp_path):
    paths = output_paths(tmp_path, ["../a", "Talk", "talk"], ".eaf")
    assert paths == [tmp_path / "_a.eaf", tmp_path / "Talk.eaf", tmp_path / "talk-2.eaf"]
