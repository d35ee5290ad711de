import csv
import io
import json

import pytest

from signlookup.demo.footage import write_pose
from signlookup.demo.performance import RIGHT_HANDED


@pytest.fixture
def search(cli, pose_corpus):
    return lambda *args: cli("search", *args, "--index", pose_corpus.path)


def test_one_command_indexes_and_searches(cli, poses, tmp_path):
    query, index = poses.dictionary / "SUN.pose", tmp_path / "new"
    run = cli("search", query, "--corpus", poses.corpus, "--index", index, "--format", "json")
    hits = json.loads(run.stdout)
    assert run.code == 0 and hits[0]["rank"] == 1
    assert {"query", "video", "start", "end", "score", "track", "signer"} <= hits[0].keys()


def test_a_query_gets_the_same_hits_alone_or_in_a_batch(search, poses):
    queries = sorted(poses.dictionary.iterdir())
    batch, alone = (
        list(csv.DictReader(io.StringIO(search(*asked, "--top", 4, "--format", "csv").stdout)))
        for asked in (queries, queries[2:3])
    )
    assert len(batch) == 4 * len(queries) and batch[8:12] == alone


def test_a_bad_query_costs_one_line_and_the_rest_are_answered(search, poses):
    run = search("gone.mp4", poses.dictionary / "SUN.pose", "--top", 2, "--format", "json")
    assert (run.code, run.stderr) == (1, "skipping gone.mp4: no such file\n")
    assert len(json.loads(run.stdout)) == 2


def test_a_span_that_is_too_long_is_not_blamed_on_the_video(search, poses):
    run = search(f"{poses.dictionary / 'SUN.pose'}@0.5s-60s")
    assert run.code and "the span 0.5-60 s is too long; a query is at most 30 s" in run.stderr


def test_a_listing_may_be_tsv(cli, pose_corpus, poses):
    pose_corpus.import_annotations(poses.annotations)
    run = cli("count", "--format", "tsv", "--index", pose_corpus.path)
    assert run.stdout.startswith("gloss\t")


def test_the_table_says_when_even_the_best_hit_is_weak(cli, poses, tmp_path):
    story = tmp_path / "[bold]x.pose"
    write_pose(story, ["SUN", "RIVER", "BIRD"], RIGHT_HANDED)
    options = "--corpus", story, "--index", tmp_path / "index"
    absent = cli("search", poses.dictionary / "HOUSE.pose", *options).stdout
    assert "Even the best hit is weak" in absent and story.name in absent
    assert "Even the best" not in cli("search", poses.dictionary / "BIRD.pose", *options).stdout


def test_the_output_name_chooses_the_format_and_spares_a_users_file(search, poses, tmp_path):
    query = poses.dictionary / "SUN.pose"
    assert search(query, "--output", tmp_path / "hits.JSON").code == 0
    assert json.loads((tmp_path / "hits.JSON").read_text())[0]["rank"] == 1
    assert search(query, "--format", "eaf", "--output", tmp_path / "elan").code == 0
    assert len(list((tmp_path / "elan").glob("*.eaf"))) == 2
    before = poses.annotations.read_bytes()
    assert search(query, "--output", poses.annotations).code == 1
    assert poses.annotations.read_bytes() == before


@pytest.mark.parametrize(
    ("options", "cause"),
    [
        (["--where", "region"], "FIELD=VALUE"),
        (["--context", "2"], "--clips"),
        (["--format", "eaf"], "--output"),
        (["--in", "nowhere"], "matches nowhere"),
    ],
)
def test_bad_options_get_one_line(search, poses, options, cause):
    run = search(poses.dictionary / "SUN.pose", *options)
    assert run.code == 1 and cause in run.stderr and run.stderr.count("\n") == 1


def test_searching_without_an_index_creates_nothing(cli, poses, tmp_path):
    run = cli("search", poses.dictionary / "SUN.pose", "--index", tmp_path / "none")
    assert run.code == 1 and "index" in run.stderr and not (tmp_path / "none").exists()
