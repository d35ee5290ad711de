"""How well the command line finds real signs, from the video files of ../shared/data.

    python benchmarks/accuracy.py --work DIR

Indexes each set, searches for all its queries, and scores the hits with ../shared/tools/score.py.
Then checks that `signlookup evaluate` gives the same mAP, both for those hits and by itself.
Exits with 1 if it does not. Indexes, hits and figures stay in DIR, so a second run skips indexing.
"""

import argparse
import csv
import json
import re
import shlex
import subprocess
import sys
import tempfile
import time
from pathlib import Path

SHARED = Path(__file__).resolve().parents[2] / "shared"
TOP = {"aec": 105, "wlasl": 400}
TASKS = ("other-signer", "same-signer")
TOLERANCE = 0.001


def run(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    done = subprocess.run(command, stdout=subprocess.PIPE, encoding="utf-8", check=False)
    # `index` and `search` exit with 1 after skipping a file; what it held then counts as missed.
    if done.returncode and not (done.returncode == 1 and (done.stdout or "index" in command)):
        sys.exit(f"failed: {shlex.join(command)[:300]}")
    return done.stdout


class Bench:
    def __init__(self, name: str, options: argparse.Namespace) -> None:
        self.name, self.options, self.data = name, options, options.data / name
        made_by = " ".join([name, options.features, options.index_options])
        self.folder = options.work / re.sub(r"\W+", "-", made_by).strip("-")
        self.label = options.model.stem if options.model else options.scorer or "default"
        self.ranker = ["--scorer", options.scorer] if options.scorer else []
        self.ranker += ["--model", options.model] if options.model else []
        self.seconds: dict[str, int] = {}
        self.folder.mkdir(parents=True, exist_ok=True)

    def signlookup(self, command: str, *arguments: object) -> str:
        print(f"{self.name}: {command}", file=sys.stderr)
        began = time.monotonic()
        printed = run("-m", "signlookup_cli", command, "--index", self.folder / "index", *arguments)
        self.seconds[command] = self.seconds.get(command, 0) + round(time.monotonic() - began)
        return printed

    def index(self) -> None:
        settings = ["--features", self.options.features, *shlex.split(self.options.index_options)]
        self.signlookup("index", self.data / "corpus", *settings)

    def search(self, within: str | None, top: int) -> Path:
        with (self.data / "queries.csv").open(encoding="utf-8") as file:
            queries = [self.data / "queries" / row["query"] for row in csv.DictReader(file)]
        limits = ["--top", top, *(["--in", within] if within else [])]
        hits = self.folder / f"hits-{self.label}-{Path(within or 'all').stem}.csv"
        printed = self.signlookup("search", *queries, *limits, *self.ranker, "--format", "csv")
        hits.write_text(printed, encoding="utf-8")
        return hits

    def score(self, hits: list[Path]) -> dict:
        return json.loads(run(SHARED / "tools" / "score.py", self.data, *hits))

    def evaluate(self, *arguments: object) -> dict:
        files = ["--annotations", self.data / "truth.csv", "--queries", self.data / "queries.csv"]
        return json.loads(self.signlookup("evaluate", *files, *arguments, "--format", "json"))

    def measure(self) -> bool:
        self.index()
        videos = sorted(path.name for path in (self.data / "corpus").iterdir())
        parts = videos if self.name == "aec" else [None]
        hits = [self.search(within, TOP[self.name]) for within in parts]
        rows = {"search": self.score(hits)}
        rows["evaluate --hits"] = self.evaluate(*(x for path in hits for x in ("--hits", path)))
        if not self.options.quick:
            rows["evaluate"] = self.evaluate(*self.ranker)
        agrees = all(
            abs(row[task]["mAP"] - rows["search"][task]["mAP"]) <= TOLERANCE
            for row in rows.values()
            for task in rows["search"]
        )
        if len(parts) > 1 and not self.options.quick:
            rows["search, no --in"] = self.score([self.search(None, TOP[self.name] * len(parts))])
        figures = json.dumps(rows | {"seconds": self.seconds}, indent=1)
        (self.folder / f"figures-{self.label}.json").write_text(figures, encoding="utf-8")
        show(f"{self.folder.name}, {self.label} scorer", rows)
        print(f"seconds: {self.seconds}\nevaluate {'agrees' if agrees else 'DISAGREES'}\n")
        return agrees


def show(title: str, rows: dict[str, dict]) -> None:
    columns = ("mAP", "se", "mAP50", "top1", "top5")
    print(f"{title}\n{'':32}" + "".join(f"{column:>8}" for column in columns))
    for task in TASKS:
        for name, row in rows.items():
            if task in row:
                print(f"{task:14}{name:18}" + "".join(f"{row[task][c]:8.3f}" for c in columns))
    for task in TASKS:
        for kind in ("windows", "whole"):
            if figures := rows.get("evaluate", {}).get(task, {}).get(kind):
                print(f"{task:14}{kind:8}", *(f"{k} {v:.3f}" for k, v in figures.items()), sep="  ")


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--set", choices=TOP, action="append", help="default: both")
    add("--work", type=Path, help="where to keep indexes and hits; default: a temporary folder")
    add("--data", type=Path, default=SHARED / "data", help="the folder that holds the sets")
    add("--features", default="pose", help="pose or i3d:RECIPE")
    add("--index-options", default="", help="more for `index`, as in --index-options='--workers 2'")
    add("--scorer", choices=("transformer", "dtw", "cosine"))
    add("--model", type=Path, help="a Transformer from `signlookup train`")
    add("--quick", action="store_true", help="only the searches that the published figures need")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        options.work = options.work or Path(scratch)
        agreed = [Bench(name, options).measure() for name in options.set or TOP]
    sys.exit(not all(agreed))


if __name__ == "__main__":
    main()
