"""The time and memory that `train --task encoder` takes for tables of different sizes.

    python benchmarks/new_encoder.py --work DIR [--clips 1000 10000] [--steps N]

The clips are those of wlasl-hands, each written as a .pose file with typical shoulders. The
included encoder was trained on most of these words, so its figure here is too good.
"""

import argparse
import csv
import json
import os
import subprocess
import sys
from itertools import islice
from pathlib import Path

import numpy as np
from landmarks import DATA

from scripts.shipped.datasets import read_clips
from signlookup.core.tracks import LEFT_HAND, LEFT_SHOULDER, NOSE, POINTS, RIGHT_SHOULDER
from signlookup.formats.pose_writer import write_pose

BODY = {NOSE: (0, 0.3, 0), LEFT_SHOULDER: (0.195, 0.51, 0), RIGHT_SHOULDER: (-0.195, 0.51, 0)}


def write_table(folder: Path, count: int) -> Path:
    rows = [("gloss", "file", "signer")]
    for row, hands in islice(read_clips(DATA / "train", "wlasl-hands"), count):
        rows.append((row["gloss"], f"{row['clip']}.pose", row["signer"]))
        if not (path := folder / rows[-1][1]).exists():
            points = np.full((len(hands), POINTS, 3), np.nan, np.float32)
            points[:, LEFT_HAND.start :], points[:, list(BODY)] = hands, list(BODY.values())
            write_pose(path, points + np.float32([1, 0, 0]), 960, 480)
    with (table := folder / f"{count}.csv").open("w", newline="", encoding="utf-8") as file:
        csv.writer(file).writerows(rows)
    return table


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--work", type=Path, required=True)
    options.add_argument("--clips", type=int, nargs="+", default=[1000, 10_000])
    options.add_argument("--steps", help="for each of the four networks; default: by size")
    args = options.parse_args()
    (folder := args.work / "clips").mkdir(parents=True, exist_ok=True)
    for count in args.clips:
        command = [sys.executable, "-m", "signlookup_cli", "train", "--task", "encoder"]
        command += ["--clips", write_table(folder, count), "--index", args.work / "none"]
        command += ["--output", args.work / f"{count}.safetensors", "--overwrite"]
        command += ["--format", "json", *(["--extractor-steps", args.steps] if args.steps else [])]
        with subprocess.Popen(command, stdout=subprocess.PIPE) as process:
            report = json.load(process.stdout)
            usage = os.wait4(process.pid, 0)[2]
        old, new = report["current"]["all"], report["trained"]["all"]
        print(
            f"{count} clips: {usage.ru_maxrss / 1024:.0f} MB, "
            f"{usage.ru_utime + usage.ru_stime:.0f} s of CPU time; on {new['glosses']} held-out "
            f"words, mAP {new['mAP']:.3f} ± {new['se']:.3f} (included encoder: {old['mAP']:.3f})",
            flush=True,
        )


if __name__ == "__main__":
    main()
