"""How long `signlookup link` takes for about 1,000 entries and an hour of footage.

    python benchmarks/link_speed.py --work DIR

The hour is aec's landmarks over and over, at several speeds. The entries are one occurrence of each
of its glosses, frequent ones included, and then wlasl's clips. Beside it stands the time that a
search for each entry would take.
"""

import argparse
import itertools
import os
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np
from feedback import span
from landmarks import DATA, rows

from signlookup import Corpus
from signlookup.core.spans import FPS, to_frame
from signlookup.core.workers import cores
from signlookup.demo.footage import save_pose
from signlookup.dictionary.clips import add_clips
from signlookup.dictionary.entries import Dictionary
from signlookup.dictionary.sources import DictionaryClip
from signlookup.features.trim.performances import signing_span

SPEEDS = (1.0, 0.85, 1.15, 0.92, 1.08)


def write_footage(folder: Path, aec: dict[str, np.ndarray], minutes: float) -> None:
    left = round(minutes * 60 * FPS)
    for number, (speed, points) in enumerate(
        itertools.cycle(itertools.product(SPEEDS, aec.values()))
    ):
        if left <= 0:
            return
        frames = np.arange(0, len(points), speed).astype(int)[:left]
        if not (path := folder / f"{number}.pose").exists():
            save_pose(path, points[frames])
        left -= len(frames)


def write_entries(folder: Path, aec: dict[str, np.ndarray], count: int) -> list[DictionaryClip]:
    """The most frequent first."""
    truth = rows(DATA / "aec" / "truth.csv")
    signs = {
        row["gloss"]: aec[Path(row["video"]).stem][slice(*map(to_frame, span(row)))]
        for row in truth
    }
    with np.load(DATA / "wlasl" / "holistic.npz") as wlasl:
        own = (signs[gloss] for gloss, _ in Counter(row["gloss"] for row in truth).most_common())
        clips = filter(signing_span, itertools.chain(own, wlasl.values()))
        sources = []
        for number, points in enumerate(itertools.islice(clips, count)):
            sources.append(DictionaryClip(f"entry {number}", folder / f"{number}.pose"))
            if not sources[-1].path.exists():
                save_pose(sources[-1].path, points)
    return sources


def timed_link(index: Path) -> str:
    began, before = time.perf_counter(), os.times()
    command = [sys.executable, "-m", "signlookup_cli", "link", "--index", str(index)]
    done = subprocess.run(command, check=True, capture_output=True, text=True)
    cpu = sum(os.times()[2:4]) - sum(before[2:4])
    return (
        f"{time.perf_counter() - began:.0f} s ({cpu:.0f} s of CPU): {done.stderr.splitlines()[-1]}"
    )


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--work", type=Path, required=True)
    options.add_argument("--entries", type=int, default=1000)
    options.add_argument("--minutes", type=float, default=60)
    options.add_argument("--every", type=int, default=12, help="search for one entry in so many")
    args = options.parse_args()
    work = args.work / f"link-{args.entries}-{args.minutes:g}"
    for folder in ("footage", "entries"):
        (work / folder).mkdir(parents=True, exist_ok=True)
    with np.load(DATA / "aec" / "holistic.npz") as saved:
        aec = {Path(key).name: saved[key].astype(np.float32) for key in saved if "corpus/" in key}
    write_footage(work / "footage", aec, args.minutes)
    sources = write_entries(work / "entries", aec, args.entries)
    corpus = Corpus(work / "index")
    corpus.add(work / "footage")
    add_clips(corpus, sources)
    table = corpus.store.links
    table.forget(table.entries())

    dictionary, ranker = Dictionary(corpus), corpus.ranker()
    print(
        f"{len(dictionary.entries)} entries, {args.minutes:g} min, {ranker.name}, {cores()} cores"
    )
    print("first run:", timed_link(corpus.path), flush=True)
    print("second run:", timed_link(corpus.path), flush=True)
    sample, began = sources[:: args.every], time.process_time()
    for source in sample:
        corpus.search(dictionary.query(source.gloss), top=None, min_score=ranker.threshold)
    seconds = (time.process_time() - began) * len(sources) / len(sample)
    print(f"a search for each entry, from {len(sample)} of them: {seconds:.0f} s of CPU")


if __name__ == "__main__":
    main()
