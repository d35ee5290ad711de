import shutil
import subprocess
import sys

import numpy as np
import pytest

from signlookup_index import Store, segments
from signlookup_index.ivf import count_windows, window_vectors
from signlookup_index.writer import writing
from tests.index.builders import DIM, add, found, new_store, remove, signing, unit

pytestmark = pytest.mark.slow


@pytest.fixture
def small_limits(monkeypatch):
    """A 400-frame track has 99 windows, so the fourth one starts a segment."""
    monkeypatch.setattr(segments, "EXACT_WINDOWS", 300)
    monkeypatch.setattr(segments, "SEGMENT_WINDOWS", 1900)


def grown(path, count):
    store = new_store(path)
    for number in range(count):
        add(store, f"/videos/{number}.mp4", signing(number))
    return store


@pytest.mark.parametrize("frames", [*range(1, 14), 100, 101])
def test_windows_cover_all_signing_and_are_counted_right(frames):
    random = np.random.default_rng(frames)
    for share in (0, 0.1, 1):
        features = signing(frames, frames) * (random.random((frames, 1)) < share)
        rows, vectors = window_vectors(features)
        assert count_windows(features) == len(rows) == len(set(rows))
        assert np.allclose(np.linalg.norm(vectors, axis=1), 1, atol=1e-5)
        assert all(0 <= row < frames for row in rows)
        assert all(np.abs(rows - row).min() <= 4 for row in np.flatnonzero(features.any(axis=1)))


def test_exact_search_ranks_by_the_best_of_the_vectors(tmp_path):
    store = grown(tmp_path, 1)
    vectors = unit(np.random.default_rng(0).normal(size=(3, DIM)))
    rows, windows = window_vectors(signing(0))
    best = np.argsort(-(windows @ vectors.T).max(axis=1))
    assert [c.row for c in store.candidates(vectors, 10)] == rows[best[:10]].tolist()
    assert len(store.candidates(vectors, 10**6)) == 99
    assert store.candidates(vectors, 5, []) == []


def test_the_index_compresses_retrains_and_splits_as_it_grows(tmp_path, small_limits):
    store, history = new_store(tmp_path / "índice"), []
    for number in range(25):
        add(store, f"/videos/{number}.mp4", signing(number))
        history.append([(s.windows // 99, s.trained_on // 99) for s in store.snapshot().segments])
    assert history[2] == []
    assert history[3] == history[6] == [(4, 4)]
    assert history[11] == [(12, 4)]
    assert history[15] == [(16, 16)]
    assert history[24] == [(20, 16), (4, 4)]
    assert len(list(store.path.glob("search/*.faiss"))) == 2
    for number in range(25):
        assert found(store, signing(number)[80], 1) == [(f"{number}.mp4", 84)]
    everything = found(store, signing(0)[0], 10**6)
    assert len(everything) == len(set(everything)) == 25 * 99


def test_a_filtered_search_fills_its_list(tmp_path, small_limits):
    store = grown(tmp_path, 17)
    for pattern in ("3", "1*"):
        allowed = {track.id for track in store.tracks(pattern)}
        candidates = store.candidates(signing(0)[:1], 90, allowed)
        assert len(candidates) == 90 and {c.track_id for c in candidates} <= allowed


@pytest.mark.parametrize("limit", [300, 10**6])
def test_one_signer_cannot_crowd_out_the_rest(tmp_path, monkeypatch, limit):
    monkeypatch.setattr(segments, "EXACT_WINDOWS", limit)
    store, sign = new_store(tmp_path), signing(99)[0].astype(np.float32)
    for number in range(12):
        signer, likeness = ("own", 4) if number < 8 else (f"other{number % 2}", 0.3)
        add(store, f"/videos/{number}.mp4", signing(number, near=likeness * sign), signer=signer)
    signers = [store.track(c.track_id).signer for c in store.candidates(sign[None], 40)]
    assert signers == ["own"] * 20 + signers[20:]
    assert (signers.count("other0"), signers.count("other1")) == (10, 10)


@pytest.mark.parametrize("seed", range(3))
def test_adds_and_removals_give_what_a_fresh_index_does(tmp_path, small_limits, seed):
    random, store, present = np.random.default_rng(seed), grown(tmp_path / "used", 9), set(range(9))
    for number in random.integers(0, 16, 14).tolist():
        if number in present:
            remove(store, str(number))
        else:
            add(store, f"/videos/{number}.mp4", signing(number))
        present ^= {number}
    fresh = new_store(tmp_path / "fresh")
    for number in sorted(present):
        add(fresh, f"/videos/{number}.mp4", signing(number))
    vectors = signing(50)[::100]
    assert found(store, vectors, 30, exact=True) == found(fresh, vectors, 30, exact=True)
    assert set(found(store, vectors, 10**6)) == set(found(fresh, vectors, 10**6))
    for number in present:
        assert found(store, signing(number)[160], 1) == [(f"{number}.mp4", 164)]
    assert sum(s.windows for s in store.snapshot().segments) <= 99 * len(present)


@pytest.mark.parametrize("damage", ["deleted", "cut short", "altered"])
def test_a_damaged_segment_is_rebuilt(tmp_path, small_limits, damage, caplog):
    store = grown(tmp_path, 5)
    (path,) = store.path.glob("search/*.faiss")
    data = path.read_bytes()
    if damage == "altered":
        path.write_bytes(data[:-50] + bytes(50))
    else:
        shutil.rmtree(path.parent) if damage == "deleted" else path.write_bytes(data[:100])
        assert found(Store(store.path), signing(1)[0], 1) == [("1.mp4", 4)]
        assert "corpus.check()" in caplog.text
    with writing(store) as writer:
        writer.refresh(verify=True)
    assert not path.exists() and len(store.snapshot().segments) == 1
    assert found(store, signing(1)[0], 1) == [("1.mp4", 4)]


def test_faiss_can_be_kept_out_of_the_process(tmp_path):
    """What macOS and Windows do, where it must not meet torch's OpenMP."""
    script = f"""
import sys
sys.path[:] = {sys.path!r}
from signlookup_index import ivf, segments
from tests.index.builders import add, found, new_store, signing
ivf.SEPARATE_PROCESS, segments.EXACT_WINDOWS = True, 300
store = new_store(sys.argv[1])
add(store, "/videos/a.mp4", signing(1, 2000))
print(len(store.snapshot().segments), found(store, signing(1)[0], 1), "faiss" in sys.modules)
"""
    printed = subprocess.check_output([sys.executable, "-c", script, tmp_path], text=True)
    assert printed == "1 [('a.mp4', 4)] False\n"
