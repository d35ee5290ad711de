"""An index of features that are read from the user's files."""

import csv
import pickle
import shutil
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scipy.io
import torch
from hypothesis import given, settings
from hypothesis import strategies as st
from safetensors.numpy import save_file

from signlookup import Corpus, SignlookupError, tracking
from signlookup.core.extractor import interpolate_rows
from signlookup.features.array_files import read_array
from signlookup_index.writer import writing
from tests.features.foreign import WIDTH, write_feature_files

RATE = {"rate": 6.25}


@pytest.fixture(scope="session")
def arrays(poses, tmp_path_factory):
    videos = [*poses.corpus.iterdir(), *poses.dictionary.iterdir()]
    return write_feature_files(tmp_path_factory.mktemp("arrays"), videos)


@pytest.fixture
def project(poses, arrays, tmp_path, monkeypatch):
    for folder, name in ((poses.corpus, "videos"), (poses.dictionary, "clips"), (arrays, "arrays")):
        shutil.copytree(folder, tmp_path / name)
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def corpus(project):
    corpus = Corpus("index", features="files:arrays", settings=RATE)
    assert not corpus.add("videos").skipped
    return corpus


@pytest.fixture
def gloss_at(poses):
    with poses.annotations.open(encoding="utf-8") as file:
        signs = [(v, float(a), float(b), gloss) for v, a, b, gloss, _ in list(csv.reader(file))[1:]]

    def gloss(hit):
        at, name = (hit.start + hit.end) / 2, Path(hit.video).stem
        return next((g for v, a, b, g in signs if Path(v).stem == name and a < at < b), None)

    return gloss


class Code:
    def __reduce__(self):
        return Path.touch, (Path("ran"),)


def test_every_format_gives_the_same_rows(tmp_path):
    rows = np.random.default_rng(0).integers(1, 9, (7, 5)).astype(np.float32)
    np.save(tmp_path / "a.npy", rows.astype(">f8")[None, :, :, None])
    np.savez_compressed(tmp_path / "b.npz", x=rows.astype(np.int16), times=np.arange(7))
    scipy.io.savemat(tmp_path / "c.mat", {"preds": rows, "logits": rows + 1, "name": "talk"})
    torch.save(torch.tensor(rows).bfloat16().requires_grad_(), tmp_path / "d.pt")
    torch.save({"Features": torch.tensor(rows), "fps": 25}, tmp_path / "e.PTH")
    save_file({"x": rows}, tmp_path / "f.safetensors")
    assert [read_array(path).tolist() for path in tmp_path.iterdir()] == [rows.tolist()] * 6


def test_no_code_in_a_file_is_run(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    np.save("a.npy", np.array([Code()], object))
    np.savez("b.npz", x=np.array([Code()], object))
    torch.save({"features": Code()}, "c.pt")
    Path("d.npy").write_bytes(pickle.dumps(Code()))
    for name in ("a.npy", "b.npz", "c.pt", "d.npy"):
        with pytest.raises(SignlookupError, match=f"{name}: is not a file of plain numbers"):
            read_array(Path(name))
    assert not Path("ran").exists()


@settings(derandomize=True, max_examples=30, deadline=None)
@given(st.integers(1, 9), st.integers(0, 99))
def test_blended_rows_have_unit_length_or_none_and_keep_the_rows_themselves(count, seed):
    rng = np.random.default_rng(seed)
    rows = rng.uniform(0.1, 1, (count, 4)) * rng.choice([0, 1e-6, 1, 1e6], (count, 1))
    lengths = np.linalg.norm(interpolate_rows(rows, rng.uniform(-2, count + 2, 20)), axis=1)
    assert (np.isclose(lengths, 1, atol=2e-3) | (lengths == 0)).all()
    own = interpolate_rows(rows, np.arange(count, dtype=float))
    assert np.allclose(own * np.linalg.norm(rows, axis=1, keepdims=True), rows, rtol=2e-3)


def test_spans_clips_files_and_glosses_find_the_sign_with_no_tracking(
    corpus, gloss_at, monkeypatch
):
    monkeypatch.setattr(tracking, "track", lambda *_, **__: pytest.fail("tracked"))
    corpus = Corpus("index")
    corpus.dictionary.add("clips")
    first = corpus.search("HOUSE")[0]
    for query in ("HOUSE", "clips/HOUSE.pose", "arrays/HOUSE.npy"):
        assert gloss_at(corpus.search(query)[0]) == "HOUSE"
    shutil.rmtree("arrays")
    shutil.rmtree("videos")
    span = f"{Path(first.video).name}@{first.start}-{first.end}"
    for query in (span, "HOUSE"):
        assert gloss_at(Corpus("index").search(query)[0]) == "HOUSE"
    assert corpus.ranker().calibrated and not (corpus.path / "landmarks").exists()


@pytest.mark.parametrize("first_row", [None, 0.0, 0.16])
def test_a_row_lies_at_its_time(project, first_row):
    rows = np.load("arrays/story-a.npy")[:-1] * 0
    rows[10] = 1
    np.save("arrays/story-a.npy", rows)
    timing = {} if first_row is None else {"first_row": first_row}
    corpus = Corpus("index", features="files:arrays", settings=RATE | timing)
    corpus.add("videos/story-a.pose")
    (track,) = corpus.store.tracks()
    middle = (np.flatnonzero(corpus.store.raw_features(track.id).any(1)).mean() + 0.5) / 25
    centred = (track.video.duration - (len(rows) - 1) / 6.25) / 2
    assert middle == pytest.approx(timing.get("first_row", centred) + 10 / 6.25, abs=0.021)


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda rows: rows[::2], r"rows at 6.25 a second last .* but story-a.pose lasts"),
        (lambda rows: rows[:-12], "check `rate=` and `first_row=`"),
        (lambda rows: np.tile(rows, (2, 1)), "check `rate=`"),
        (lambda rows: rows[:, :20], f"has 20 numbers a row, and the other features have {WIDTH}"),
        (lambda rows: rows.T, "may need transposing"),
        (lambda rows: np.insert(rows, 3, np.nan, axis=0), "row 3 holds NaN"),
        (lambda rows: rows.reshape(-1, 2, WIDTH // 2), "needs a row of numbers for each moment"),
    ],
)
def test_a_bad_file_is_refused_by_name_and_the_rest_go_on(project, spoil, cause):
    np.save("arrays/story-a.npy", spoil(np.load("arrays/story-a.npy")))
    report = Corpus("index", features="files:arrays", settings=RATE).add("videos")
    assert [path.name for path in report.added] == ["story-b.pose"]
    with pytest.raises(SignlookupError, match=f"story-a.npy: .*{cause}"):
        raise report.skipped[0]


def test_a_wrong_rate_can_be_corrected_only_while_nothing_is_stored(project):
    with pytest.raises(SignlookupError, match="need their `rate=`"):
        Corpus("index", features="files:arrays").add("videos")
    assert not Corpus("index", features="files:arrays", settings={"rate": 25}).add("videos").added
    assert len(Corpus("index", features="files:arrays", settings=RATE).add("videos").added) == 2
    for other in ({"rate": 25}, {"first_row": 0.3}):
        with pytest.raises(SignlookupError, match="make another index"):
            Corpus("index", features="files:arrays", settings=other).add("videos")


def test_videos_with_one_name_never_share_a_file(project):
    for day in ("monday", "tuesday"):
        Path("week", day).mkdir(parents=True)
        shutil.copy(f"videos/story-{'ab'[day == 'tuesday']}.pose", f"week/{day}/story-a.pose")
    corpus = Corpus("index", features="files:arrays", settings=RATE)
    assert ["is named after" in e.reason for e in corpus.add("week").skipped] == [True] * 2
    Path("arrays/monday/story-a").mkdir(parents=True)
    Path("arrays/story-a.npy").rename("arrays/monday/story-a/features.npy")
    report = corpus.add("week")
    assert [path.parent.name for path in report.added] == ["monday"]
    assert "has no features" in report.skipped[0].reason


def test_a_changed_file_is_read_again_and_the_work_stays(corpus):
    Path("signers.csv").write_text("video,signer\nstory-a,P1\n")
    corpus.add([], metadata="signers.csv")
    hit = corpus.search("clips/HOUSE.pose", within="story-a")[0]
    corpus.verdicts.accept(hit, gloss="HOUSE", annotator="AB")
    assert len(corpus.add("videos").unchanged) == 2
    before = np.array(corpus.store.raw_features(corpus.store.tracks()[0].id))
    np.save("arrays/story-a.npy", np.load("arrays/story-a.npy") ** 2)
    assert [path.name for path in corpus.add("videos").changed] == ["story-a.pose"]
    assert not np.array_equal(corpus.store.raw_features(corpus.store.tracks()[0].id), before)
    line = corpus.concordance("HOUSE").iloc[0]
    assert (line.start, line.end, line.signer) == (hit.start, hit.end, "P1")


def test_the_folder_may_move_but_not_be_swapped_for_other_features(corpus):
    Path("arrays").rename("moved")
    with pytest.raises(SignlookupError, match="which is gone"):
        Corpus("index").search("clips/HOUSE.pose")
    shutil.copytree("moved", "other")
    np.save("other/story-b.npy", np.load("other/story-b.npy") * -1)
    Path("other/story-a.npy").unlink()
    with pytest.raises(SignlookupError, match="other: holds none of the files that were indexed"):
        Corpus("index", features="files:other").add([])
    Corpus("index", features="files:moved").add([])
    assert Corpus("index").search("clips/HOUSE.pose")


def test_a_copy_of_the_project_reads_its_own_files(corpus, tmp_path_factory):
    copy = shutil.copytree(Path.cwd(), tmp_path_factory.mktemp("copy") / "project")
    np.save(copy / "arrays/story-a.npy", np.load("arrays/story-a.npy") ** 2)
    assert [p.name for p in Corpus(copy / "index").add(copy / "videos").changed] == ["story-a.pose"]


def test_a_clip_never_gets_the_features_of_its_namesake(corpus):
    corpus.dictionary.add("clips")
    Path("mine").mkdir()
    shutil.copy("clips/SUN.pose", "mine/HOUSE.pose")
    with pytest.raises(SignlookupError, match=r"is named after .*clips/HOUSE\.pose too"):
        corpus.search("mine/HOUSE.pose")
    assert len(corpus.dictionary.add("mine").skipped) == 1
    shutil.copy("arrays/SUN.npy", "mine/HOUSE.npy")
    with pytest.raises(SignlookupError, match=r"and .*mine/HOUSE\.npy are named after it"):
        corpus.search("mine/HOUSE.pose")


def test_an_index_with_no_whitening_yet_is_searched_while_it_is_busy(corpus, monkeypatch):
    hits = corpus.search("clips/HOUSE.pose")
    with writing(corpus.store) as writer, ThreadPoolExecutor(1) as reader:
        writer.set_normaliser(None, "")
        monkeypatch.setattr("signlookup_index.store.LOCK_WAIT_SECONDS", 0)
        early = Corpus("index").query("clips/HOUSE.pose")
        assert reader.submit(lambda: Corpus("index").ranker().name).result() == "dtw"
        assert reader.submit(Corpus("index").search, early).result()
    assert [hit.start for hit in Corpus("index").search(early)] == [hit.start for hit in hits]


def test_the_files_alone_make_an_index(project, gloss_at):
    corpus = Corpus("index", features="files:arrays", settings=RATE)
    assert len(corpus.add(sorted(Path("arrays").glob("story*"))).added) == 2
    assert gloss_at(corpus.search("arrays/HOUSE.npy")[0]) == "HOUSE"


def test_whitening_depends_on_the_videos_and_not_on_their_order(corpus):
    other = Corpus("other", features="files:arrays", settings=RATE)
    other.add("videos/story-b.pose")
    kept = other.query("clips/HOUSE.pose")
    other.add("videos/story-a.pose")
    assert other.store.encoding.key == corpus.store.encoding.key
    assert other.search(kept) == other.search("clips/HOUSE.pose")
    assert (
        len(list(other.path.glob("features/*"))) == 2 == len(list(other.path.glob("weights/*"))) + 1
    )


def test_whitening_can_be_turned_off_and_on_with_no_files(corpus):
    def mean_cosine():
        store = Corpus("index").store
        rows = store.features(store.tracks()[0].id).astype(float)
        return np.square(rows[rows.any(1)].mean(0)).sum()

    hits = corpus.search("story-a.pose@1-2")
    shutil.rmtree("arrays")
    assert mean_cosine() < 0.3
    Corpus("index", whiten=False).add([])
    assert Corpus("index").search("story-a.pose@1-2") != hits and mean_cosine() > 0.9
    Corpus("index", whiten=True).add([])
    assert corpus.search("story-a.pose@1-2") == hits


@pytest.mark.parametrize("damaged", ["raw", "whitened", "whitening"])
def test_check_repairs_each_kind_of_file(corpus, damaged):
    hits, encoding = corpus.search("story-a.pose@1-2"), corpus.store.encoding
    folder = {"raw": f"features/{encoding.raw.key}", "whitened": f"features/{encoding.key}"}
    path = min((corpus.path / folder.get(damaged, "weights")).iterdir())
    data = path.read_bytes()
    path.write_bytes(data[:4000] + b"\x30" * 4000 + data[8000:])
    if damaged != "raw":
        shutil.rmtree("arrays")
    report = Corpus("index").check()
    assert len(report.repaired) == 1 and not report.unrepaired
    assert (
        Corpus("index").search("story-a.pose@1-2") == hits and not Corpus("index").check().repaired
    )


def test_erasing_a_video_takes_it_out_of_the_whitening(corpus):
    alone = Corpus("alone", features="files:arrays", settings=RATE)
    alone.add("videos/story-b.pose")
    corpus.erase("story-a")
    assert [p.name for p in corpus.path.glob("weights/*")] == [
        p.name for p in alone.path.glob("weights/*")
    ]
    corpus.erase("story-b")
    assert not list(corpus.path.glob("weights/*"))


def test_real_i3d_files_give_probabilities_and_beat_chance(shared, tmp_path):
    aec = shared / "data/aec"
    corpus = Corpus(tmp_path / "index", features=f"files:{aec / 'i3d'}", settings=RATE)
    corpus.add(aec / "corpus/signer-a.mp4")
    evaluation = corpus.evaluate(aec / "truth.csv", sample=30, form_only=True)
    assert evaluation.scorer == "transformer" and evaluation.figures("same-signer")["mAP"] > 0.08
