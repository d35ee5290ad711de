"""Every Python block of the README and the docs runs, among the files that it names."""

import ast
import csv
import re
import shutil
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pympi
import pytest

from signlookup import Corpus
from signlookup.demo.drawing import draw_frames
from signlookup.demo.performance import HEIGHT, RIGHT_HANDED, WIDTH

ROOT = Path(__file__).resolve().parents[1]
SNIPPETS = {
    f"{page.stem}-{number}": code
    for page in [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]
    for number, code in enumerate(
        re.findall(r"^ *```python\n(.*?)^ *```", page.read_text(encoding="utf-8"), re.M | re.S), 1
    )
}


def write_talk(path):
    """An empty picture, which is quick to track, and then HOUSE from 1:02.4."""
    frames, (sign,) = draw_frames(["HOUSE"], RIGHT_HANDED)
    empty = [np.zeros((HEIGHT, WIDTH, 3), np.uint8)] * round((62.4 - sign.start) * 25)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "20", "preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for frame in [*empty, *frames]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


@pytest.fixture(scope="module")
def signs(poses):
    with poses.annotations.open(encoding="utf-8", newline="") as file:
        rows = list(csv.reader(file))[1:]
    return [(video, float(start), float(end), gloss) for video, start, end, gloss, _ in rows]


@pytest.fixture(scope="module")
def files(footage, poses, signs, tmp_path_factory):
    folder = tmp_path_factory.mktemp("snippets")
    write_talk(folder / "talk.mp4")
    shutil.copy(footage.dictionary / "HOUSE.mp4", folder / "house.mp4")
    shutil.copy(footage.dictionary / "SUN.mp4", folder / "conversation.mp4")
    shutil.copytree(poses.dictionary, folder / "clips")
    shutil.copytree(poses.corpus, folder / "videos" / "interviews")
    (folder / "videos" / "signers.csv").write_text(
        "video,signer,region\nstory-a.pose,Ana,north\nstory-b.pose,Ben,Lima\n"
    )
    (folder / "elan").mkdir()
    for story in poses.corpus.iterdir():
        eaf = pympi.Eaf()
        eaf.add_linked_file(story.name, f"../videos/interviews/{story.name}", "video/mp4")
        eaf.add_tier("Gloss")
        for video, start, end, gloss in signs:
            if video == story.name:
                eaf.add_annotation("Gloss", round(start * 1000), round(end * 1000), gloss)
        eaf.to_file(folder / "elan" / f"{story.stem}.eaf")
    return folder


@pytest.fixture
def run(files, cli, tmp_path, monkeypatch, capsys):
    """Run a snippet in a copy of the files. Gives its variables and the lines that it printed."""
    monkeypatch.chdir(shutil.copytree(files, tmp_path / "work"))

    def run(name):
        code = SNIPPETS[name]
        if "Corpus(" in code and "corpus.add(" not in code:
            Corpus("signlookup-index").add("videos/", metadata="videos/signers.csv")
            if '"clips"' not in code:
                assert cli("dictionary", "add", "clips").code == 0
            if "lexicon" in code:
                assert cli("import", "elan").code == 0
        variables = {}
        exec(compile(code, name, "exec"), variables)
        return SimpleNamespace(**variables, printed=capsys.readouterr().out.splitlines())

    return run


def gloss_at(signs, video, start, end):
    middle = (float(start) + float(end)) / 2
    return next((g for v, a, b, g in signs if v == Path(video).name and a < middle < b), None)


def readme(got, signs):
    best = got.corpus.search("talk.mp4@1:02.5-1:03.1", top=3)
    assert [gloss_at(signs, hit.video, hit.start, hit.end) for hit in best] == ["HOUSE"] * 3
    assert got.printed[0].split()[:2] == ["video", "start"]


def counting(got, signs):
    assert list(got.lines.gloss) == ["HOUSE"] and got.table.tokens.sum() == len(signs)


def dictionary(got, signs):
    right = [hit for hit in got.hits if gloss_at(signs, hit.video, hit.start, hit.end) == hit.query]
    assert len(right) >= 0.8 * max(len(signs), len(got.hits))


def evaluation(got, signs):
    assert len(got.tokens) == len(signs)
    assert got.report.figures("other-signer")["mAP"] > 0.9


def formats(got, signs):
    assert [line.split()[-1] for line in got.printed] == [gloss for *_, gloss in signs]
    assert pympi.Eaf("new.eaf").get_annotation_data_for_tier("glosses") == [(62500, 63100, "HOUSE")]


def indexing(got, signs):
    assert len(got.printed) == 2 and "story-b.pose Ben (" in got.printed[1]


def model(got, signs):
    assert "WLASL" in ast.literal_eval(got.printed[0])["data"][0]


def search(got, signs):
    assert {hit.signer for hit in got.hits} == {"Ana"}
    for hit in (got.hits[0], *got.every[:3]):
        assert gloss_at(signs, hit.video, hit.start, hit.end) == "HOUSE"


def search_with_no_index(got, signs):
    (line,) = got.printed
    assert ast.literal_eval(line)[0][0] == pytest.approx(62.4, abs=0.3)


def tracking(got, signs):
    (joined,) = got.tracks
    assert joined.points.shape == got.track.points.shape == (len(joined.points), 75, 3)
    shoulders = np.s_[:, 11:13, :2]
    np.testing.assert_allclose(joined.points[shoulders], got.track.points[shoulders], atol=0.05)


def training(got, signs):
    before, after = map(float, got.printed[-1].split())
    assert min(before, after) > 0.8
    assert Path("mine.safetensors").is_file()


def video(got, signs):
    assert (got.info.width, got.info.height) == (WIDTH, HEIGHT)
    assert got.frame.shape == (360, pytest.approx(180 * WIDTH / HEIGHT, abs=1), 3)


CHECKS = {
    "README-1": readme,
    "counting-1": counting,
    "dictionary-1": dictionary,
    "evaluation-1": evaluation,
    "formats-1": formats,
    "indexing-1": indexing,
    "model-1": model,
    "search-1": search,
    "search-2": search_with_no_index,
    "tracking-1": tracking,
    "training-1": training,
    "video-1": video,
}


@pytest.mark.parametrize("name", sorted(SNIPPETS | CHECKS))
def test_a_snippet_does_what_its_page_says(name, run, signs):
    got = run(name)
    if name in CHECKS:
        CHECKS[name](got, signs)
