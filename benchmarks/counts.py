"""Seconds for `count` and `concordance`, on made-up marks written straight into a store.

    python benchmarks/counts.py

Glosses follow Zipf's law over 5,000 types, two a second, with a line of text every 4 s. Each figure
is the whole command, from the start of Python to the last row of CSV.
"""

import hashlib
import resource
import subprocess
import sys
import tempfile
import time
from dataclasses import replace
from pathlib import Path

import numpy as np

from signlookup.annotations.annotation_sets import with_track
from signlookup.core.spans import FPS
from signlookup.core.tracks import WHOLE_PICTURE
from signlookup_index import Store
from signlookup_index.annotations import AnnotationRecord, AnnotationSet, NewSet
from signlookup_index.records import Description, Encoding, NewTrack, NewVideo, Person, VideoFile
from signlookup_index.sources import SourceRecord
from signlookup_index.writer import writing

TYPES, SECONDS, TOKENS = 5000, 1800, 3600
SIZES = {"1 hour": 2 * TOKENS, "10 hours": 20 * TOKENS, "500,000 tokens": 500_000}
COMMANDS = (
    ("count",),
    ("count", "--by", "signer"),
    ("concordance", "G100"),
    ("concordance", "G1"),
    ("concordance", "G1 G2"),
)


def build(folder: Path, tokens: int) -> None:
    """Neither command reads landmarks or features, so each track has only a second of them."""
    store, random = Store(folder, create=True), np.random.default_rng(0)
    sizes = [min(TOKENS, tokens - done) for done in range(0, tokens, TOKENS)]
    track = NewTrack(0, WHOLE_PICTURE, np.ones((FPS, 75, 3)), np.ones((FPS, 8), np.float16))
    with writing(store) as writer:
        writer.set_encoding(Encoding("made-up", "0", {}, 8), None)
        for n in range(len(sizes)):
            file = VideoFile(folder / f"{n}.mp4", hashlib.sha256(bytes([n])).hexdigest(), 1, 1)
            who = Description(str(n), 0.0, {"age": str(20 + n % 60)}, {1: Person(f"P{n // 2}")})
            writer.add(NewVideo(file, SECONDS, [track]), who)
    shares = 1 / np.arange(1, TYPES + 1)
    for record, size in zip(store.tracks(), sizes, strict=True):
        ranks = random.choice(TYPES, size, p=shares / shares.sum()) + 1
        said = {
            "glosses": [
                AnnotationRecord(n / 2, n / 2 + 0.4, f"G{rank}", f"G{rank}", "RH-IDgloss", "right")
                for n, rank in enumerate(ranks)
            ],
            "text": [
                AnnotationRecord(t, t + 3.5, f"Sentence {t}.") for t in range(0, size // 2, 4)
            ],
        }
        path = folder / f"{record.video.recording}.eaf"
        path.touch()
        empty = AnnotationSet(0, "glosses", covered=[(0.0, size / 2)], longest=3.5)
        sets = [
            NewSet(with_track(replace(empty, kind=kind), record), own) for kind, own in said.items()
        ]
        store.annotations.replace([], sets, SourceRecord(path))


def main() -> None:
    for name, tokens in SIZES.items():
        with tempfile.TemporaryDirectory() as folder:
            build(Path(folder), tokens)
            for command in COMMANDS:
                whole = [sys.executable, "-m", "signlookup_cli", *command, "--index", folder]
                began, before = time.perf_counter(), resource.getrusage(resource.RUSAGE_CHILDREN)
                rows = subprocess.check_output([*whole, "--format", "csv"]).count(b"\n") - 1
                took, used = (
                    time.perf_counter() - began,
                    resource.getrusage(resource.RUSAGE_CHILDREN),
                )
                cpu = sum(used[:2]) - sum(before[:2])
                print(
                    f"{name:<15}{' '.join(command):<20}{rows:>8} rows {took:5.1f} s, "
                    f"{cpu:5.1f} s of CPU, {used.ru_maxrss / 1000:.0f} MB at most so far"
                )


if __name__ == "__main__":
    main()
