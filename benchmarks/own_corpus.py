"""What `signlookup train` gains on a small real corpus.

    python benchmarks/own_corpus.py --work DIR
    python benchmarks/own_corpus.py --work DIR --i3d

Trains on the first two thirds of each aec video and tests on the last third, with queries from the
first two thirds. Exits with 1 unless every figure improves on the shipped weights. `--i3d` only
shows that both stages run on I3D: it takes two minutes of one video, 64 pixels and a few steps.
Other options go to `signlookup train`.
"""

import csv
import json
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from landmarks import DATA, add_tracked, parser

from signlookup import Corpus, tracking
from signlookup.core.spans import to_frame

AEC = DATA / "aec"
I3D_SECONDS = 120
I3D_STEPS = ["--extractor-steps", "10", "--transformer-steps", "20"]


def write_parts(lengths: dict[str, float], folder: Path) -> tuple[Path, Path]:
    """The truth of the first two thirds and of the last. A sign across the cut is in neither."""
    with (AEC / "truth.csv").open(encoding="utf-8") as file:
        rows = [row for row in csv.DictReader(file) if row["video"] in lengths]
    paths = folder / "first.csv", folder / "last.csv"
    for path, (start, end) in zip(paths, ((0, 2 / 3), (2 / 3, 1.001)), strict=True):
        with path.open("w", newline="", encoding="utf-8") as file:
            table = csv.DictWriter(file, [*rows[0], "signer"])
            table.writeheader()
            for row in rows:
                length = lengths[row["video"]]
                if start * length <= float(row["start"]) and float(row["end"]) <= end * length:
                    table.writerow(row | {"signer": Path(row["video"]).stem})
    return paths


def figures(report: dict) -> dict[str, float]:
    found = {"mAP": report["all"]["mAP"]}
    for part in ("windows", "whole"):
        found |= {f"{name}, {part}": report["all"][part][name] for name in ("F1@25", "F1@50")}
    return found | {"Acc, windows": report["all"]["windows"]["Acc"]}


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--i3d", action="store_true")
    args, more = options.parse_known_args()
    videos = sorted((AEC / "corpus").iterdir())
    tracks = (args.tracks or args.work / "tracks") / "aec"
    if args.i3d:
        settings = {"size": 64, "rate": 6.25}
        corpus = Corpus(args.work / "i3d", features="i3d:r50-imagenet", settings=settings)
        add_tracked(corpus, videos[1:], tracks, to_frame(I3D_SECONDS))
        lengths, more = {videos[1].name: float(I3D_SECONDS)}, [*I3D_STEPS, *more]
    else:
        corpus = Corpus(args.work / "pose")
        add_tracked(corpus, videos, tracks)
        lengths = {video.name: tracking.duration(video) for video in videos}

    first, last = write_parts(lengths, args.work)
    began = time.monotonic()
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "signlookup_cli", "train", "--index", corpus.path, *more]
        command += ["--annotations", first, "--test", last, "--format", "json"]
        command += ["--output", Path(scratch, "model.safetensors")]
        reports = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    (args.work / "figures.json").write_text(json.dumps(reports), encoding="utf-8")

    sides = reports["current"], reports["trained"]
    before, after = map(figures, sides)
    print(f"{'':20}{'current':>9}{'trained':>9}")
    for name in before:
        print(f"{name:20}{before[name]:9.3f}{after[name]:9.3f}")
    for task in ("other-signer", "same-signer"):
        if task in sides[0]:
            print(f"{'mAP, ' + task:20}" + "".join(f"{side[task]['mAP']:9.3f}" for side in sides))
    print(f"{'Acc, whole':20}" + "".join(f"{side['all']['whole']['Acc']:9.4f}" for side in sides))
    counts = sides[1]["all"]
    print(f"{counts['queries']} queries, {counts['glosses']} glosses, se {counts['se']:.3f}")
    print(f"scorers {sides[0]['scorer']}, {sides[1]['scorer']}; {time.monotonic() - began:.0f} s")
    sys.exit(not (args.i3d or all(after[name] > before[name] for name in before)))


if __name__ == "__main__":
    main()
