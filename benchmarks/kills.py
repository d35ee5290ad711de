"""Kill `signlookup index` at random moments, and check that nothing is lost.

    python benchmarks/kills.py [--kills 50]

After every kill the index must open, pass `check` with nothing to repair, and hold every video
that it held before, each exactly as in an undisturbed run. The same command then carries on, and
an index that it completes must give the undisturbed run's hits. Pieces and the limit of exact
search are made small, so that kills land in tracking, writing and compressing alike.
"""

import argparse
import os
import random
import shutil
import signal
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

import numpy as np
import torch

from signlookup import Corpus
from signlookup.demo.footage import write_pose, write_video
from signlookup.demo.performance import LEFT_HANDED, RIGHT_HANDED
from signlookup.demo.signs import GLOSSES
from signlookup.indexing import pipeline
from signlookup_cli.main import main as signlookup
from signlookup_index import segments

POSE_FILES = 40


def make_footage(folder: Path) -> None:
    folder.mkdir()
    for number in range(POSE_FILES):
        glosses = random.choices(GLOSSES, k=random.randint(4, 30))
        write_pose(folder / f"{number}.pose", glosses, random.choice([LEFT_HANDED, RIGHT_HANDED]))
    write_video(folder / "20-video.mp4", GLOSSES[:3], RIGHT_HANDED)


def run(footage: Path, index: Path, limit: float | None = None) -> bool:
    """Whether the command finished before it was killed.

    It is forked, so that kills fall in its work and not in the import of torch.
    """
    if (child := os.fork()) == 0:
        os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
        sys.argv = ["signlookup", "index", str(footage), "--index", str(index)]
        try:
            signlookup()
        except SystemExit as stop:
            os._exit(int(stop.code or 0))
        finally:
            os._exit(1)
    deadline = time.monotonic() + (limit or 600)
    while time.monotonic() < deadline:
        ended, status = os.waitpid(child, os.WNOHANG)
        if ended:
            assert status == 0, "the command failed"
            return True
        time.sleep(0.002)
    os.kill(child, signal.SIGKILL)
    os.waitpid(child, 0)
    return False


def state(corpus: Corpus) -> dict[str, list[tuple[int, int]]]:
    """Each video's tracks by their checksums, which `check` compares with the files."""
    snapshot = corpus.store.snapshot()
    return {
        video.path.name: [(t.landmarks_crc, t.features_crc) for t in snapshot.tracks_of[video.id]]
        for video in snapshot.videos
    }


def results(corpus: Corpus, query: Path) -> tuple[list, list]:
    """The hits, and every window that FAISS can propose."""
    store = corpus.store
    windows = store.candidates(np.ones((1, corpus.extractor.dim)), 10**9)
    places = sorted((store.track(window.track_id).video.path, window.row) for window in windows)
    return corpus.search(query, exhaustive=True), places


def inspect(index: Path, expected: dict, earlier: set[str]) -> set[str]:
    """Looks at a copy, so that the next run meets the folder just as the kill left it."""
    if not Corpus(index).exists:
        assert not earlier
        return set()
    copy = Corpus(shutil.copytree(index, index.with_name("copy")))
    held, findings = state(copy), copy.check()
    shutil.rmtree(copy.path)
    assert not findings.repaired and not findings.unrepaired, findings
    assert earlier <= held.keys(), "a video was lost"
    assert all(tracks == expected[name] for name, tracks in held.items()), "a video is not whole"
    return set(held)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--kills", type=int, default=50)
    parser.add_argument("--seed", type=int, default=0)
    options = parser.parse_args()
    random.seed(options.seed)
    pipeline.TRACK_FRAMES, segments.EXACT_WINDOWS = 12, 400
    # OpenMP's threads do not survive a fork.
    os.environ["OMP_NUM_THREADS"] = "1"
    torch.set_num_threads(1)

    with tempfile.TemporaryDirectory() as scratch:
        footage, index, whole = (Path(scratch, name) for name in ("footage", "index", "whole"))
        make_footage(footage)
        query = Path(scratch, "query.pose")
        write_pose(query, GLOSSES[:1], RIGHT_HANDED)
        Corpus(Path(scratch, "warm")).add(query)
        began = time.monotonic()
        run(footage, whole)
        length = time.monotonic() - began
        expected, hits = state(Corpus(whole)), results(Corpus(whole), query)

        held: set[str] = set()
        counts: Counter[str] = Counter()
        while counts["kills"] < options.kills or index.exists():
            limit = random.uniform(0.01, length / 2) if counts["kills"] < options.kills else None
            finished = run(footage, index, limit)
            if not finished:
                counts["kills"] += 1
                counts["kills with a video half tracked"] += any(index.glob("pieces/*/*.npz"))
                counts["kills with a file half written"] += any(index.rglob("*.part"))
            held = inspect(index, expected, held)
            if finished:
                assert held == expected.keys() and results(Corpus(index), query) == hits
                counts["indexes completed with the same hits"] += 1
                shutil.rmtree(index)
                held = set()
    print(*(f"{count} {what}" for what, count in counts.items()), "nothing lost", sep="\n")


if __name__ == "__main__":
    main()
