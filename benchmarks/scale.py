"""What retrieval saves and loses, and the disk that it needs, on indexes of 1, 10 and 100 hours.

    python benchmarks/scale.py --work DIR [--hours 1 10 100] [--build-only]

The indexes (see scale_corpus.py) stay in DIR, which needs 16 GB, until the weights change.
"""

import argparse
import json
import os
import runpy
import shutil
import sys
import time
from collections.abc import Callable, Sequence
from functools import cache, partial
from pathlib import Path
from statistics import mean, median
from tempfile import TemporaryDirectory
from unittest.mock import patch

import numpy as np
import scale_corpus
from landmarks import DATA, SHARED, rows
from scale_corpus import Distractors

from signlookup import Corpus, Hit
from signlookup.demo.footage import save_pose
from signlookup.features import pose
from signlookup.spotting.queries import Query
from signlookup_index.candidates import Retriever
from signlookup_index.segments import EXACT_WINDOWS
from signlookup_index.writer import writing

TOP = 20
SCANNED_HOURS = 2


def seconds(work: Callable[[], object]) -> float:
    began = time.perf_counter()
    work()
    return time.perf_counter() - began


def kept(found: Sequence[Hit], reference: Sequence[Hit]) -> float:
    """The share of the reference's hits that overlap a hit found."""
    return mean(
        any(h.video == r.video and h.start < r.end and r.start < h.end for h in found)
        for r in reference
    )


class Bench:
    def __init__(self, folder: Path, poses: Path, options: argparse.Namespace) -> None:
        self.corpus, self.poses, self.options = Corpus(folder), poses, options
        self.aec = options.data / "aec"
        self.scoring = runpy.run_path(str(SHARED / "tools" / "score.py"))
        self.truth = rows(self.aec / "truth.csv")
        self.rows = [
            row
            for row in rows(self.aec / "queries.csv")
            if any(t["gloss"] == row["gloss"] and t["video"] != row["video"] for t in self.truth)
        ]
        self.sample = self.rows[:: max(len(self.rows) // options.queries, 1)][: options.queries]
        self.queries = [self.query(row) for row in self.sample]

    def clip(self, row: dict[str, str]) -> Path:
        return self.poses / "queries" / Path(row["query"]).with_suffix(".pose")

    def query(self, row: dict[str, str]) -> Query:
        return self.corpus.query(self.clip(row))

    def speed(self) -> dict[str, float]:
        store = self.corpus.store
        self.corpus.search(self.queries[-1])
        warm = [seconds(partial(self.corpus.search, query)) for query in self.queries]
        tracks = store.tracks()
        frames = np.cumsum([track.frames for track in tracks])
        count = int(np.searchsorted(frames, SCANNED_HOURS * 90_000)) + 1
        scan = partial(self.corpus.search, scorer="dtw", exhaustive=True, tracks=tracks[:count])
        scanning = seconds(partial(scan, self.queries[0])) * frames[-1] / frames[:count][-1]
        return {"DTW scan, s": scanning, "times as fast as the scan": scanning / median(warm)}

    def fidelity(self, hours: float) -> dict[str, float]:
        store, search = self.corpus.store, partial(self.corpus.search, top=TOP)
        found = [search(query) for query in self.queries]
        # The exact search itself, with every window vector held in memory between queries.
        read = Retriever._block
        remembered = cache(lambda finder, positions: read(finder, np.array(positions)))
        with (
            patch.object(Retriever, "_block", lambda finder, at: remembered(finder, tuple(at))),
            patch.object(store, "candidates", partial(store.candidates, exact=True)),
        ):
            exact = [search(query) for query in self.queries]
        figures = {"top 20 kept of exact candidates": mean(map(kept, found, exact))}
        if hours <= 1:
            every = [search(query, exhaustive=True) for query in self.queries]
            figures["top 20 kept of scoring every window"] = mean(map(kept, found, every))
        return figures

    def accuracy(self, with_text: Corpus | None = None) -> dict[str, float]:
        """Each query against everything but its own signer, judged by score.py."""
        glosses: dict[str, list[float]] = {}
        for row in self.rows:
            own = Path(row["video"]).stem
            others = [t for t in self.corpus.store.tracks() if t.video.path.stem != own]
            corpus, words = with_text or self.corpus, [row["gloss"]]
            hits = corpus.search(self.query(row), top=100, tracks=others, words=words)
            wanted = [
                t for t in self.truth if t["gloss"] == row["gloss"] and t["video"] != row["video"]
            ]
            figures = self.scoring["figures"]([vars(hit) for hit in hits], wanted)
            glosses.setdefault(row["gloss"], []).append(figures["mAP"])
        return {"other-signer mAP": mean(map(mean, glosses.values()))}

    def text(self) -> dict[str, float]:
        """In a copy of the catalog, with aec's captions, and shuffled ones on the distractors."""
        with TemporaryDirectory() as folder:
            for path in self.corpus.path.iterdir():
                Path(folder, path.name).symlink_to(path) if path.is_dir() else shutil.copy(
                    path, folder
                )
            corpus = Corpus(folder)
            corpus.import_annotations(self.aec / "subtitles")
            scale_corpus.add_captions(corpus.store)
            return {"other-signer mAP with text": self.accuracy(corpus)["other-signer mAP"]}

    def growth(self, hours: float, distractors: Distractors) -> dict[str, float]:
        """What more footage costs. The index is left with the videos that it had."""
        store, figures = self.corpus.store, {}
        for name in ("landmarks", "features", "search"):
            size = sum(p.stat().st_size for p in (store.path / name).rglob("*") if p.is_file())
            figures[f"{name}, MB per hour"] = size / 1e6 / hours
        before = {video.id for video in store.videos()}
        extra = self.poses / "extra.pose"
        save_pose(extra, np.array(store.landmarks(store.tracks("signer-b")[0].id)[::-1]))
        with writing(store) as writer:
            try:
                figures["adding an 8-minute .pose file, s"] = seconds(
                    partial(self.corpus.add, extra)
                )
                distractors.add(writer, 9999, 4 * EXACT_WINDOWS + 8)
                figures["compressing the last 2.2 hours, s"] = seconds(writer.refresh)
            finally:
                writer.remove({video.id for video in store.videos()} - before)
                writer.refresh()
        return figures


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--work", type=Path, required=True, help="where to keep the indexes")
    add("--hours", type=float, nargs="+", default=[1, 10, 100])
    add("--queries", type=int, default=20, help="how many are timed and compared")
    add("--data", type=Path, default=DATA)
    add("--build-only", action="store_true")
    parts = ["speed", "fidelity", "accuracy", "text", "growth"]
    add("--only", choices=parts, nargs="+", default=parts)
    options = parser.parse_args()

    work = options.work.resolve() / f"weights-{pose.load().spec.weights_hash}"
    for stale in set(options.work.resolve().glob("weights-*")) - {work}:
        shutil.rmtree(stale)
    work.mkdir(parents=True, exist_ok=True)
    poses = scale_corpus.write_poses(options.data, work.parent / "aec")
    distractors = Distractors(options.data, work / "distractors.npz")
    columns = {}
    for hours in options.hours:
        folder = work / f"{hours:g}h"
        if (elapsed := scale_corpus.build(folder, hours, poses, distractors)) is not None:
            print(f"{hours:g} hours: FAISS built from nothing in {elapsed:.1f} s", flush=True)
        if options.build_only:
            continue
        os.sync()
        bench = Bench(folder, poses, options)
        measures = {
            "speed": bench.speed,
            "fidelity": partial(bench.fidelity, hours),
            "accuracy": bench.accuracy,
            "text": bench.text,
            "growth": partial(bench.growth, hours, distractors),
        }
        columns[hours] = {k: v for part in options.only for k, v in measures[part]().items()}
        print(json.dumps({"hours": hours, **columns[hours]}), file=sys.stderr, flush=True)
    if columns:
        print("| |", *(f"{hours:g} h |" for hours in columns))
    for name in dict.fromkeys(name for column in columns.values() for name in column):
        cells = (f"{round(c[name], 3):.4g} |" if name in c else "|" for c in columns.values())
        print(f"| {name} |", *cells)


if __name__ == "__main__":
    main()
