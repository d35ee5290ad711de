"""What `signlookup train` gains on a small real corpus.

    python benchmarks/own_corpus.py --work DIR
    python benchmarks/own_corpus.py --work DIR --half
    python benchmarks/own_corpus.py --work DIR --i3d

Trains on the first two thirds of each aec video and tests on the last third, with queries from the
first two thirds. Exits with 1 unless the paired test finds a gain. `--half` gives `train` only the
first half, from which it holds out its own test. `--i3d` only shows that both stages run on I3D: it
takes two minutes of one video, 64 pixels and a few steps. Other options go to `signlookup train`.
"""

import csv
import json
import os
import subprocess
import sys
import tempfile
from pathlib import Path

from landmarks import DATA, add_tracked, parser

from signlookup import Corpus, tracking
from signlookup.core.spans import to_frame
from signlookup.training.comparison import F1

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


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--i3d", action="store_true")
    options.add_argument("--half", action="store_true")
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
    given = [AEC / "first-half.csv"] if args.half else [first, "--test", last]
    with tempfile.TemporaryDirectory() as scratch:
        command = [sys.executable, "-m", "signlookup_cli", "train", "--index", corpus.path, *more]
        command += ["--annotations", *given, "--format", "json"]
        command += ["--output", Path(scratch, "model.safetensors")]
        reports = json.loads(subprocess.run(command, stdout=subprocess.PIPE, check=True).stdout)
    (args.work / "figures.json").write_text(json.dumps(reports), encoding="utf-8")

    print(f"{'':20}{'current':>9}{'trained':>9}{'difference':>12}{'se':>7}")
    for suffix, sides in (("", reports), (", by clip", reports["by_clip"])):
        current, trained = sides["current"]["all"], sides["trained"]["all"]
        maps, f1s = zip(*((x["mAP"], x["whole"]["F1@25"]) for x in (current, trained)), strict=True)
        for name, tested, (old, new) in (("mAP", "mAP", maps), ("F1@25", F1, f1s)):
            se = reports["differences"][tested + suffix]["se"]
            print(f"{name + suffix:20}{old:9.3f}{new:9.3f}{new - old:+12.3f}{se or 0:7.3f}")
    seconds = os.times().children_user + os.times().children_system
    print(f"{trained['glosses']} glosses: {reports['conclusion']}; {seconds:.0f} s of CPU time")
    sys.exit(not (args.i3d or args.half or reports["conclusion"].startswith("better")))


if __name__ == "__main__":
    main()
