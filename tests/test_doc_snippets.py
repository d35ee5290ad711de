"""Every Python snippet of the README and the docs runs in a small project, and is checked.

`test_guides.py` runs the guides' shell steps in the same project, against the same checks.
"""

import ast
import csv
import re
import shutil
import sys
from functools import cache
from pathlib import Path
from types import SimpleNamespace

import av
import numpy as np
import pandas as pd
import pympi
import pytest

from signlookup import Corpus
from signlookup.demo.drawing import draw_frames
from signlookup.demo.performance import HEIGHT, RIGHT_HANDED, WIDTH
from signlookup.formats.eaf_writing import Entry, write_eaf
from signlookup.weight_files import read_part
from tests.features.foreign import write_feature_files

ROOT = Path(__file__).resolve().parents[1]
GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
PAGES = [ROOT / "README.md", *sorted(set(ROOT.glob("docs/**/*.md")) - {ROOT / "docs/api.md"})]
SIGNERS = "video,signer,region,age\nstory-a,Ana,north,34\nstory-b,Ben,south,71\n"
INDEX = "signlookup-index"


def blocks(page, language):
    text = page.read_text(encoding="utf-8")
    return re.findall(rf"^ *```{language}\n(.*?)^ *```", text, re.M | re.S)


SNIPPETS = {
    f"{page.stem}-{number}": code
    for page in PAGES
    for number, code in enumerate(blocks(page, "python"), 1)
}


def write_talk(path):
    """Write an empty picture, which is quick to track, and then HOUSE from 1:02.4."""
    frames, (sign,) = draw_frames(["HOUSE"], RIGHT_HANDED)
    empty = [np.zeros((HEIGHT, WIDTH, 3), np.uint8)] * round((62.4 - sign.start) * 25)
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", 25, {"crf": "20", "preset": "ultrafast"})
        stream.codec_context.width, stream.codec_context.height = WIDTH, HEIGHT
        for frame in [*empty, *frames]:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame, format="rgb24")))
        container.mux(stream.encode())


class Project:
    """A project holds the files that the docs name, and knows where each sign is."""

    def __init__(self, footage, poses, folder):
        self.files, self.indexed = folder / "files", folder / "indexed"
        with poses.annotations.open(encoding="utf-8", newline="") as file:
            rows = list(csv.reader(file))[1:]
        self.signs = [(video, float(a), float(b), gloss) for video, a, b, gloss, _ in rows]

        shutil.copytree(poses.corpus, self.files / "videos/interviews")
        shutil.copytree(poses.dictionary, self.files / "clips")
        shutil.copy(footage.dictionary / "HOUSE.mp4", self.files / "house.mp4")
        shutil.copy(footage.dictionary / "SUN.mp4", self.files / "conversation.mp4")
        write_talk(self.files / "talk.mp4")
        (self.files / "signers.csv").write_text(SIGNERS)
        (self.files / "subtitles").mkdir()
        for story in ("story-a", "story-b"):
            self._write_subtitles(story)
        self._write_elan(self.files, self.signs, "Gloss")

        shutil.copytree(self.files, self.indexed)
        with Corpus(self.indexed / INDEX) as corpus:
            corpus.add(self.indexed / "videos", metadata=self.indexed / "signers.csv")
            corpus.dictionary.add(self.indexed / "clips")

    def _write_subtitles(self, story):
        """Give each sign a cue with its word, a second early, as subtitles are."""
        cues = [
            f"00:{max(a - 1, 0):06.3f} --> 00:{max(b - 1, 0.1):06.3f}\n{gloss.lower()}\n"
            for video, a, b, gloss in self.signs
            if video.startswith(story)
        ]
        (self.files / f"subtitles/{story}.vtt").write_text("\n".join(["WEBVTT\n", *cues]))

    def _write_elan(self, folder, signs, tier, *empty_tiers):
        shutil.rmtree(folder / "elan", ignore_errors=True)
        for video in (folder / "videos/interviews").iterdir():
            own = [Entry(a, b, gloss) for name, a, b, gloss in signs if name == video.name]
            tiers = {tier: own} | {name: [] for name in empty_tiers}
            write_eaf(folder / f"elan/{video.stem}.eaf", [(video, 0)], tiers)

    def _write_benchmark(self, folder):
        """Divide the glosses by signer, and let pose features stand in for I3D's."""
        for part, story in (("train", "story-a"), ("test", "story-b")):
            (folder / part).mkdir()
            shutil.copy(folder / f"elan/{story}.eaf", folder / part)
        (folder / "features").mkdir()
        with Corpus(self.indexed / INDEX) as corpus:
            for track in corpus.store.tracks():
                rows = corpus.store.features(track.id)[8:-7:4]
                np.save(folder / f"features/{track.video.path.stem}.npy", rows)

    def copy(self, folder, page, indexed=False):
        """Lay the files out in `folder` as the page with this name describes them."""
        shutil.copytree(self.indexed if indexed else self.files, folder)
        if page == "gloss-a-corpus":
            # Four signs are glossed. RAIN is not among them and has no clip, so it is new.
            self._write_elan(folder, self.signs[:4], "RH-IDgloss", "LH-IDgloss")
            (folder / "clips/RAIN.pose").unlink()
        if page == "evaluate-a-spotter":
            self._write_benchmark(folder)
        if page == "keep-a-dictionary":
            signers = "story-a,Ana,north,public\nstory-b,Ben,south,no\n"
            (folder / "signers.csv").write_text(f"video,signer,region,consent\n{signers}")
            signs = 'HOUSE,clips/HOUSE.pose,"house, home",B\nSUN,clips/SUN.pose,sun,5\n'
            (folder / "signs.csv").write_text(f"gloss,file,senses,handshape\n{signs}")
        if page == "search-an-archive":
            (folder / "videos/news").mkdir()
            shutil.copy(folder / "house.mp4", folder / "videos/news/monday.mp4")
        return folder

    def gloss_at(self, hit):
        """Give the gloss that is signed in the middle of a hit, or of a table's row."""
        video, middle = Path(hit.video).name, (hit.start + hit.end) / 2
        if video == "monday.mp4":
            return "HOUSE"
        return next((g for v, a, b, g in self.signs if v == video and a < middle < b), None)

    def glosses(self, hits):
        rows = hits.itertuples() if isinstance(hits, pd.DataFrame) else hits
        return [self.gloss_at(row) for row in rows]


@cache
def shared_project(footage, poses, temporary):
    """Make the project once for both test files."""
    return Project(footage, poses, temporary / "docs")


@pytest.fixture
def project(footage, poses, tmp_path_factory):
    return shared_project(footage, poses, tmp_path_factory.getbasetemp())


def shorten_training(monkeypatch):
    """Train for a few steps, since the default takes half a minute even on this project."""
    train, steps = Corpus.train, {"extractor_steps": 4, "transformer_steps": 4}
    monkeypatch.setattr(Corpus, "train", lambda *args, **kwargs: train(*args, **kwargs | steps))


def download_or_skip(model):
    from huggingface_hub import hf_hub_download

    try:
        hf_hub_download(model, "model.safetensors")
    except OSError:
        pytest.skip(f"{model} cannot be downloaded")


# A guide's check reads only the files that are left, so it fits both the shell steps and Python.


def glossed_corpus(project):
    assert project.glosses(pd.read_csv("new-signs.csv")) == ["RAIN"] * 3
    house = pd.read_csv("frequencies.csv").query("gloss == 'HOUSE'").set_index("region")
    assert house.tokens.to_dict() == {"south": 2, "north": 1}
    assert house.per_1000.dropna().to_dict() == {"north": 250}
    assert house.per_1000_low["north"] < 250 < house.per_1000_high["north"]
    assert Path("frequencies.png").read_bytes().startswith(b"\x89PNG")
    totals = pd.read_csv("totals.csv")
    assert (
        len(totals) == 4 and (totals.estimate_low <= 3).all() and (totals.estimate_high >= 3).all()
    )
    assert (totals.estimate_low >= totals.tokens).all()
    examples = pd.read_csv("examples.csv")
    assert project.glosses(examples) == ["HOUSE"] * 3
    assert [len(text.split()) for text in examples.text] == [1] * 3  # A caption is one word.
    assert set(map(Path, examples["clip"])) == set(Path("examples").absolute().iterdir())
    assert len(pd.read_csv("verdicts.csv")) == 2

    def written(path):
        eaf = pympi.Eaf(path)
        tiers = (eaf.get_annotation_data_for_tier(f"{hand}-IDgloss") for hand in ("RH", "LH"))
        return [annotation[2] for tier in tiers for annotation in tier]

    assert written("glossed/story-b.eaf") == ["HOUSE"] * 4
    assert written("glossed/story-a.eaf") == written("elan/story-a.eaf")
    assert written("elan/story-b.eaf") == []
    with Corpus(INDEX) as corpus:
        after = corpus.count("HOUSE")
        assert (after.tokens[0], after.per_1000[0]) == (3, 250)
        assert {Path(file).parent.name for file in corpus.info()["imported"]["files"]} == {
            "glossed",
            "subtitles",
        }


def kept_dictionary(project):
    glosses = {gloss for *_, gloss in project.signs}
    assert project.glosses(pd.read_csv("house.csv")[:3]) == ["HOUSE"] * 3
    coverage = pd.read_csv("coverage.csv")
    assert set(coverage.gloss) == glosses and (coverage.links == 3).all()
    assert not {"missing", "conflict"} & set(pd.read_csv("audit.csv").kind)
    entries = pd.read_csv("entries.csv")
    assert set(entries.gloss) == glosses - {"HOUSE"} | {"HOUSE-A"}
    assert (entries.examples == 4).all()
    assert list(entries.senses.dropna()) == ["house, home", "sun"]
    home = pd.read_csv("home.csv")
    assert project.glosses(home) == project.glosses(pd.read_csv("flat-hand.csv")) == ["HOUSE"] * 3
    assert sorted(map(Path, home["clip"])) == sorted(Path("found").absolute().iterdir())
    clips = pd.read_csv("site/clips.csv")
    assert set(clips.gloss) == set(entries.gloss)
    allowed = [gloss for video, *_, gloss in project.signs if video.startswith("story-a")]
    tokens = clips.query("kind == 'token'")
    assert sorted(tokens.gloss.str.removesuffix("-A")) == sorted(allowed) and tokens.text.any()
    for row in clips.itertuples():
        assert Path("site", row.clip).is_file()
        assert row.clip in Path("site", row.page).read_text(encoding="utf-8")


def searched_archive(project):
    hits = pd.read_csv("hits.csv")[:4]
    assert project.glosses(hits) == ["HOUSE"] * 4
    assert hits.word.sum() == 3  # The fourth is in the news, which has no subtitles.
    north = pd.read_csv("north.csv")
    assert set(north.signer) == {"Ana"} and project.glosses(north[:1]) == ["HOUSE"]
    clips = sorted(Path("found").iterdir())
    assert clips and all("monday" in clip.name for clip in clips)
    with av.open(clips[0]) as clip:
        assert len(list(clip.decode(video=0))) > 10


def evaluated_spotter(project):
    def mean_precisions(name):
        table = pd.read_csv(name).query("task == 'other-signer'")
        return dict(zip(table.method, table.mAP, strict=True))

    table, systems = mean_precisions("table.csv"), mean_precisions("systems.csv")
    scorers = "cosine", "dtw", "transformer"
    assert list(table) == [f"{index} {scorer}" for index in ("pose", "i3d") for scorer in scorers]
    assert min(table[f"pose {scorer}"] for scorer in scorers) > 0.8 and table["i3d dtw"] > 0.5
    assert systems == {"dtw": table["pose dtw"], "other": table["pose cosine"]}
    models = mean_precisions("models.csv")
    assert models["current"] == table["pose transformer"] and models["mine"] > 0.8
    assert Path("curves.pdf").read_bytes().startswith(b"%PDF")
    assert read_part(Path("paper.safetensors"), "spotter").config["network"]["layers"] == 2
    with Corpus("pose") as corpus:
        assert not corpus.info()["own_weights"]


GUIDE_CHECKS = {
    "gloss-a-corpus": glossed_corpus,
    "keep-a-dictionary": kept_dictionary,
    "search-an-archive": searched_archive,
    "evaluate-a-spotter": evaluated_spotter,
}


# A snippet's check also gets its variables and the lines that it `printed`.


def readme(got, project):
    assert project.glosses(got.hits[:3]) == ["HOUSE"] * 3
    assert got.printed[0].split() == ["video", "start", "end", "score"]


def gloss_guide(got, project):
    assert project.glosses(got.hits[:2]) == ["HOUSE"] * 2
    glossed_corpus(project)


def dictionary_guide(got, project):
    assert got.printed[0].split()[0] == "HOUSE"
    kept_dictionary(project)


def archive_guide(got, project):
    assert project.glosses(got.hits[:4]) == ["HOUSE"] * 4
    searched_archive(project)


def spotter_guide(got, project):
    mean_precision, gain = map(float, got.printed)
    table = pd.read_csv("table.csv").query("task == 'all'").set_index("method").mAP
    assert mean_precision > 0.8
    assert gain == pytest.approx(table["i3d transformer"] - table["i3d dtw"], abs=2e-3)
    evaluated_spotter(project)


def counting(got, project):
    assert list(got.lines.gloss) == ["HOUSE"] and got.table.tokens.sum() == len(project.signs)
    assert (got.totals.estimate_low.item(), got.totals.estimate_high.item()) == (3, 3)
    assert "<svg" in Path("rates.svg").read_text()


def evaluation(got, project):
    mean_precision, f1 = map(float, got.printed)
    assert mean_precision > 0.9 and 0 < f1 <= 1 and got.evaluation.scorer == "dtw"
    assert set(got.table.gloss) == {gloss for *_, gloss in project.signs}


def importing(got, project):
    assert sum(file.glosses for file in got.report.files) == len(project.signs)
    assert len(got.printed) == 2 and all(line.endswith(" 0 []") for line in got.printed)


def indexing(got, project):
    assert len(got.report.added) == 2
    assert len(got.printed) == 2 and "story-b.pose Ben (" in got.printed[1]


def input_files(got, project):
    assert [line.split()[-1] for line in got.printed] == [gloss for *_, gloss in project.signs]


def output_files(got, project):
    assert pympi.Eaf("new.eaf").get_annotation_data_for_tier("glosses") == [(62500, 63100, "HOUSE")]


def own_files(got, project):
    assert project.glosses(got.hits[:3]) == ["HOUSE"] * 3


def own_extractor(got, project):
    (video,) = {Path(hit.video).name for hit in got.hits[:1]}
    assert video == "house.mp4" and got.printed == ["dinov2-small 256"]


def model(got, project):
    assert "WLASL" in ast.literal_eval(got.printed[0])["data"][0]


def search(got, project):
    assert {hit.signer for hit in got.hits} == {"Ana"} and set(got.best.index) == {"Ana", "Ben"}
    assert project.glosses([got.hits[0], *got.every[:3]]) == ["HOUSE"] * 4
    assert project.glosses(pd.read_csv("best.csv")) == project.glosses(got.every[:5])


def own_scorer(got, project):
    assert project.glosses(got.hits[:3]) == ["HOUSE"] * 3
    assert got.evaluation.scorer == "mean" and got.evaluation.figures()["mAP"] > 0.8


def search_with_no_index(got, project):
    (line,) = got.printed
    assert ast.literal_eval(line)[0][0] == pytest.approx(62.4, abs=0.3)


def tracking(got, project):
    (joined,) = got.tracks
    assert joined.points.shape == got.track.points.shape == (len(joined.points), 75, 3)
    shoulders = np.s_[:, 11:13, :2]
    np.testing.assert_allclose(joined.points[shoulders], got.track.points[shoulders], atol=0.05)


def verdicts(got, project):
    assert got.table.to_numpy().tolist() == [["HOUSE", 1, 1, 0.5]]


def video(got, project):
    assert (got.info.width, got.info.height) == (WIDTH, HEIGHT)
    assert got.frame.shape == (360, pytest.approx(180 * WIDTH / HEIGHT, abs=1), 3)


CHECKS = {
    "README-1": readme,
    "gloss-a-corpus-1": gloss_guide,
    "keep-a-dictionary-1": dictionary_guide,
    "search-an-archive-1": archive_guide,
    "evaluate-a-spotter-1": spotter_guide,
    "counting-1": counting,
    "evaluation-1": evaluation,
    "importing-1": importing,
    "indexing-1": indexing,
    "input-files-1": input_files,
    "model-1": model,
    "output-files-1": output_files,
    "own-features-1": own_files,
    "own-features-2": own_extractor,
    "python-1": search,
    "python-2": own_scorer,
    "python-3": search_with_no_index,
    "tracking-1": tracking,
    "verdicts-1": verdicts,
    "video-1": video,
}


@pytest.mark.parametrize("name", sorted(SNIPPETS | CHECKS))
def test_a_snippet_does_what_its_page_says(name, project, tmp_path, monkeypatch, capsys):
    assert name in SNIPPETS, "this check has no snippet"
    assert name in CHECKS, "every snippet needs a check of its result in CHECKS"
    code, page = SNIPPETS[name], name.rpartition("-")[0]
    monkeypatch.chdir(project.copy(tmp_path / "work", page, indexed="corpus.add(" not in code))
    if page == "counting":
        with Corpus(INDEX) as corpus:
            corpus.import_annotations("elan")
    if name == "own-features-1":
        write_feature_files(
            Path("features"), [*Path("videos").rglob("*.pose"), *Path("clips").iterdir()]
        )
    if name == "own-features-2":
        download_or_skip("facebook/dinov2-small")
        shutil.rmtree("videos")
        Path("videos").mkdir()
        for video in ("house.mp4", "conversation.mp4"):
            shutil.copy(video, "videos")
    shorten_training(monkeypatch)
    variables = {}
    capsys.readouterr()
    exec(compile(code, name, "exec"), variables)
    printed = capsys.readouterr().out.splitlines()
    CHECKS[name](SimpleNamespace(**variables, printed=printed), project)


def test_no_two_pages_share_a_name():
    """Snippets are known by their page's name, so one could hide another."""
    assert len({page.stem for page in PAGES}) == len(PAGES)


@pytest.mark.parametrize("page", [ROOT / "README.md", *GUIDES], ids=lambda page: page.stem)
def test_the_readme_and_the_guides_import_from_signlookup_alone(page):
    (code,) = blocks(page, "python")
    nodes = list(ast.walk(ast.parse(code)))
    modules = {node.module for node in nodes if isinstance(node, ast.ImportFrom)}
    modules |= {name.name for node in nodes if isinstance(node, ast.Import) for name in node.names}
    assert modules - sys.stdlib_module_names == {"signlookup"}
