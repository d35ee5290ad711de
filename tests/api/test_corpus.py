"""The public API takes what the commands take, and speaks of arguments and never of flags."""

import ast
import asyncio
import base64
import io
import os
import pickle
import re
import shutil
import threading
import urllib.request
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from functools import reduce
from pathlib import Path

import av
import pytest
from jupyter_client.manager import start_new_kernel
from lxml import html

import signlookup
from signlookup import Corpus, Hits, SignlookupError
from signlookup.core.errors import for_command_line
from signlookup.core.tables import make_table, rows_of
from signlookup.review.server import Server
from signlookup_cli.reference import help_texts

ROOT = Path(signlookup.__file__).parents[1]


@pytest.fixture
def corpus(pose_corpus, poses):
    pose_corpus.dictionary.add(poses.dictionary)
    return pose_corpus


def strings_of(*folders):
    for path in (path for folder in folders for path in (ROOT / folder).rglob("*.py")):
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            if isinstance(node, ast.Constant) and isinstance(node.value, str):
                yield path.name, node.value


def test_the_library_names_no_flag_and_each_argument_that_it_names_has_one(tmp_path):
    flags = set(re.findall(r"--[a-z][a-z-]+", "".join(help_texts().values())))
    for name, text in strings_of("signlookup", "index"):
        if name not in ("errors.py", "provenance.py"):
            assert not re.search(r"(^|[ `(])--[a-z]", text), name
            for call in re.findall(r"`corpus\.(?!store)([a-z_.]+)\(", text):
                assert callable(reduce(getattr, call.split("."), Corpus(tmp_path))), name
            assert set(re.findall(r"--[a-z][a-z-]+", for_command_line(text))) <= flags, name


def test_the_commands_never_touch_the_store():
    sources = (path.read_text(encoding="utf-8") for path in (ROOT / "cli").rglob("*.py"))
    assert not any(re.search(r"\.store\b", source) for source in sources)


def test_a_query_made_beforehand_finds_what_its_text_finds(corpus, poses):
    for text in ("SUN", "SUN RIVER", poses.dictionary / "SUN.pose", "story-a.pose@1-2"):
        assert corpus.search(corpus.query(text), 5) == corpus.search(text, 5) != []


def test_min_score_lifts_the_default_limit(corpus):
    every = corpus.search("SUN", min_score=0)
    assert every == corpus.search("SUN", None, min_score=0)
    assert len(corpus.search("SUN")) == min(len(every), 20)


def test_a_closed_corpus_holds_no_file_and_opens_again(corpus):
    with corpus:
        hits = corpus.search("SUN")
    if (descriptors := Path("/proc/self/fd")).is_dir():
        held = [os.path.realpath(link) for link in descriptors.iterdir()]
        assert not [path for path in held if path.startswith(str(corpus.path))]
    assert corpus.search("SUN") == hits


def test_hits_are_a_list_whose_slices_can_be_written(corpus, tmp_path):
    hits = corpus.search("SUN", 3)
    assert isinstance(hits[:2], Hits) and pickle.loads(pickle.dumps(hits)) == list(hits)
    (path,) = hits[:2].write(tmp_path / "best.csv")
    assert len(path.read_text().splitlines()) == 3
    with pytest.raises(SignlookupError, match="give `overwrite=True`"):
        hits.write(path)
    assert len(hits[:2].write_clips(tmp_path / "clips", context=0.5).paths) == 2


def test_a_verdict_needs_a_gloss_and_footage_that_is_still_indexed(corpus, poses):
    (hit,) = corpus.search(poses.dictionary / "SUN.pose", 1)
    with pytest.raises(SignlookupError, match="which gloss"):
        corpus.verdicts.accept(hit, "AB")
    corpus.verdicts.accept(hit, "AB", gloss="SUN", span=(hit.start, hit.end + 0.2))
    assert corpus.concordance("SUN").end.item() == pytest.approx(hit.end + 0.2)
    corpus.dictionary.rename("SUN", "SOL")
    corpus.verdicts.reject(replace(hit, query="SUN"), "CD")
    corpus.verdicts.export(text := io.StringIO(), annotator="CD")
    assert text.getvalue().splitlines()[1].startswith("SOL,")
    corpus.remove(hit.video)
    with pytest.raises(SignlookupError, match="search again"):
        corpus.verdicts.accept(hit, "AB", gloss="SOL")


def test_a_hit_is_judged_after_its_video_has_moved(poses, tmp_path):
    shutil.copytree(poses.corpus, tmp_path / "old")
    corpus = Corpus(tmp_path / "index")
    corpus.add(tmp_path / "old")
    (hit,) = corpus.search(poses.dictionary / "SUN.pose", 1)
    corpus.add((tmp_path / "old").rename(tmp_path / "new"))
    corpus.verdicts.accept(hit, "AB", gloss="SUN")
    (row,) = corpus.concordance("SUN").itertuples()
    assert (Path(row.video).parent.name, row.start) == ("new", hit.start)


def test_hits_of_a_video_that_has_changed_are_not_cut_or_put_on_tiers(poses, tmp_path):
    shutil.copytree(poses.corpus, folder := tmp_path / "videos")
    corpus = Corpus(tmp_path / "index")
    corpus.add(folder)
    hits = corpus.search(poses.dictionary / "SUN.pose", 1)
    shutil.copy(poses.dictionary / "RIVER.pose", hits[0].video)
    corpus.add(folder)
    report = hits.write_clips(tmp_path / "clips")
    assert not report.paths and "search again" in str(*report.skipped)
    for name in ("hits.eaf", "hits.vtt"):
        with pytest.raises(SignlookupError, match="search again"):
            hits.write(tmp_path / name)


def test_a_hit_keeps_its_gloss_when_two_glosses_swap_names(corpus):
    (hit,) = corpus.search("SUN", 1)
    for old, new in (("SUN", "X"), ("RIVER", "SUN"), ("X", "RIVER")):
        corpus.dictionary.rename(old, new)
    corpus.verdicts.accept(hit, "AB")
    assert list(corpus.verdicts.list().gloss) == ["RIVER"]
    with pytest.raises(SignlookupError, match="does not overlap"):
        corpus.verdicts.accept(hit, "AB", span=(hit.end + 1, hit.end + 2))


def test_queries_may_come_from_a_table_and_each_gloss_is_sought_once(corpus):
    hits = corpus.search(corpus.dictionary.list().gloss, 1)
    assert len(hits) == len(corpus.dictionary)
    assert corpus.search(["SUN", "sun"], 2) == corpus.search("SUN", 2)


def test_filtered_and_joined_hits_and_grouped_tables_can_be_written(corpus):
    hits = (corpus.search("SUN", 2) + corpus.search("RIVER", 2)).filter(lambda hit: hit.rank == 1)
    hits.write(text := io.StringIO())
    assert [line.split(",")[0] for line in text.getvalue().split()[:2]] == ["query", "SUN"]
    corpus.write_table(hits.to_dataframe().groupby("query")["query"].count(), text := io.StringIO())
    assert text.getvalue().split() == ["query,count", "RIVER,1", "SUN,1"]


@pytest.mark.parametrize(
    "call",
    [
        lambda corpus: corpus.import_annotations("elan", "subtitles"),
        lambda corpus: corpus.search("SUN", min_score=50),
        lambda corpus: corpus.evaluate(sample=0),
        lambda corpus: corpus.audit(-1),
        lambda corpus: corpus.dictionary.import_examples(per_gloss=0),
        lambda corpus: corpus.dictionary.add("clips", numbered="example"),
    ],
)
def test_a_value_that_the_command_refuses_is_refused(call, tmp_path):
    with pytest.raises(SignlookupError, match="must be"):
        call(Corpus(tmp_path))


def test_the_page_is_served_from_a_notebook_whose_event_loop_is_running(corpus):
    server, answers = Server(corpus, port=0), []

    def visit():
        try:
            opener = urllib.request.build_opener(urllib.request.ProxyHandler({}))
            with opener.open(server.url, timeout=30) as page:
                answers.append(page.status)
        finally:
            server.stop()

    async def cell():
        threading.Thread(target=visit).start()
        server.run()

    # The browser tests may have left an event loop of their own in this thread.
    with ThreadPoolExecutor(1) as kernel:
        kernel.submit(asyncio.run, cell()).result()
    assert answers == [200]


@pytest.mark.parametrize(
    ("values", "kept"),
    [
        (["34", None, "-7"], [34, None, -7]),
        (["1.5", "2"], [1.5, 2.0]),
        (["007", "8"], ["007", "8"]),
        (["1.10", "1.1"], ["1.10", "1.1"]),
        (["50+", "34"], ["50+", "34"]),
        (["12345678901234567890"], ["12345678901234567890"]),
        ([], []),
    ],
)
def test_metadata_is_numeric_only_where_nothing_is_lost(values, kept):
    table = make_table({"field": None}, [(value,) for value in values])
    assert repr([value for (value,) in rows_of(table)]) == repr(kept)


def test_hits_play_in_a_notebook(video_index, footage, tmp_path):
    clip = shutil.copy(footage.dictionary / "BIRD.mp4", tmp_path / "<b>.mp4")
    cell = f"from signlookup import Corpus\nCorpus({str(video_index)!r}).search({str(clip)!r})[:3]"
    manager, client = start_new_kernel()
    shown = []
    try:
        reply = client.execute_interactive(cell, timeout=120, output_hook=shown.append)
    finally:
        client.stop_channels()
        manager.shutdown_kernel(now=True)
    assert reply["content"]["status"] == "ok", reply["content"]
    (result,) = (message for message in shown if message["msg_type"] == "execute_result")
    page = html.fromstring(result["content"]["data"]["text/html"])
    assert "<b>.mp4" in page.text_content() and not page.xpath("//b")
    sources = page.xpath("//tr/td/video[@autoplay][@loop][@muted]/@src")
    assert len(sources) == 3
    for source in sources:
        with av.open(io.BytesIO(base64.b64decode(source.partition(",")[2]))) as movie:
            assert len(list(movie.decode(video=0))) >= 15
