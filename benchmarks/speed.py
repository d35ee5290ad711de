"""Wall time and peak memory of the commands and Python calls, beside another commit.

    python benchmarks/speed.py --work DIR [--hours 1 10 100] [--beside TREE] [--only WORD ...]

An index holds `aec`, up to ten hours of glossed footage (see glossed_footage.py), and distractors
(see scale_corpus.py). The indexes stay in DIR, which needs 8 GB for each tree. TREE is a checkout
of another commit, with its tracking models in place and ../shared beside it. `--only` keeps the
jobs that have one of some words in their name, and `--without` drops them. `--scripts` also runs
each tree's own counts.py and page_speed.py, which time counting and the page's steps.

A cell is empty where a tree has no such call. `index` is timed by tracking_speed.py, and `train` by
training_trials.py.
"""

import argparse
import csv
import json
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path

import scale_corpus
from glossed_footage import GlossedFootage
from landmarks import DATA, rows
from startup import environment_of

MOST_GLOSSED_VIDEOS = 59
SIXTY = [f"G{rank}" for rank in range(2, 122, 2)]
SPAN, OTHER_SPAN = "glossed-002.pose@9:12-9:12.6", "glossed-003.pose@9:31-9:31.5"

# A child's peak memory starts from its parent's, so a small process has to start the command.
_MEASURED = """
import json, resource, subprocess, sys, time
began = time.monotonic()
try:
    done = subprocess.run(sys.argv[2:], capture_output=True, text=True, timeout=float(sys.argv[1]))
except subprocess.TimeoutExpired:
    done = subprocess.CompletedProcess([], 0, "Infinity")
peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss
print(json.dumps([done.returncode, done.stdout[-40:], done.stderr, time.monotonic() - began, peak]))
"""
_BUILD = """
from itertools import chain
from pathlib import Path
import scale_corpus as s
distractors = s.Distractors(Path({data!r}), Path({work!r}, "distractors.npz"))
s.build(Path({work!r}, "{hours:g}h"), {hours}, Path({footage!r}), distractors)
"""
_CALLED = """
import statistics, time
from signlookup import Corpus
corpus, inputs, times = Corpus({index!r}), {inputs!r}, []
for x in inputs * (2 if inputs[1:] else 1):
    began = time.perf_counter()
    {call}
    times.append(time.perf_counter() - began)
print(statistics.median(times[-len(inputs):]))
"""


@dataclass(frozen=True)
class Timing:
    """A timing has the seconds of a job, and the gigabytes of its largest process."""

    seconds: float
    gigabytes: float

    def __str__(self) -> str:
        over = self.seconds == float("inf")
        return "over the limit" if over else f"{self.seconds:.3g} s, {self.gigabytes:.2f} GB"


@dataclass(frozen=True)
class Tree:
    """A tree is a checkout at `root`, with its indexes in `work`."""

    root: Path
    work: Path
    limit: float

    def python(self, *arguments: object, limit: float | None = None) -> tuple[Timing, str] | None:
        """Run Python on this tree, and give the end of what it prints. Give None if it fails."""
        environment = environment_of(self.root)
        environment["PYTHONPATH"] += f"{os.pathsep}{self.root / 'benchmarks'}"
        line = [sys.executable, "-c", _MEASURED, limit or self.limit, sys.executable, *arguments]
        measured = subprocess.check_output(list(map(str, line)), cwd=self.root, env=environment)
        status, printed, errors, seconds, peak = json.loads(measured)
        if status:
            print(f"{self.root}: {errors.splitlines()[-1]}", file=sys.stderr)
            return None
        gigabytes = peak / (1e9 if sys.platform == "darwin" else 1e9 / 1024)
        return Timing(float(printed) if printed == "Infinity" else seconds, gigabytes), printed

    def command(self, index: Path, *arguments: object) -> Timing | None:
        """Time a whole `signlookup` command."""
        done = self.python("-m", "signlookup_cli", *arguments, "--index", index)
        return done and done[0]

    def call(self, index: Path, call: str, inputs: list[object]) -> Timing | None:
        """Time a statement about `corpus` for each `x` of some inputs, and give the median.

        Several inputs are run twice, so that the files are in the page cache when they are timed.
        """
        done = self.python("-c", _CALLED.format(index=str(index), call=call, inputs=inputs))
        return done and Timing(float(done[1].split()[-1]), done[0].gigabytes)

    def copy(self, index: Path, name: str) -> Path:
        """Copy an index's catalog and small files, and share its folders."""
        shutil.rmtree(copied := self.work / name, ignore_errors=True)
        copied.mkdir()
        for path in index.iterdir():
            if path.is_dir():
                (copied / path.name).symlink_to(path.resolve())
            else:
                shutil.copy(path, copied)
        return copied


def write_footage(work: Path, hours: float) -> Path:
    """Make a folder with corpus/*.pose and glosses/*.csv, for an index of so many hours."""
    count = min(round(6 * hours) - 1, MOST_GLOSSED_VIDEOS)
    poses, glosses, folder = (
        work / "footage/poses",
        work / "footage/glosses",
        work / f"footage-{count}",
    )
    for place in poses, glosses, folder / "corpus", folder / "glosses":
        place.mkdir(parents=True, exist_ok=True)
    names = [f"glossed-{number:03}" for number in range(count)]
    if missing := [n for n, name in enumerate(names) if not (glosses / f"{name}.csv").exists()]:
        footage = GlossedFootage(DATA)
        for number in missing:
            footage.write(number, poses, glosses)
    aec = scale_corpus.write_poses(DATA, work / "aec") / "corpus"
    for path in *aec.iterdir(), *(poses / f"{name}.pose" for name in names):
        if not (link := folder / "corpus" / path.name).exists():
            link.symlink_to(path)
    for name in names:
        shutil.copy(glosses / f"{name}.csv", folder / "glosses")
    return folder


Jobs = Iterator[tuple[str, Callable[[], Timing | None]]]


def clip_jobs(tree: Tree, built: Path, work: Path) -> Jobs:
    """Give the jobs on an index that has nothing but a dictionary, and then also text."""
    index, asked = tree.copy(built, "plain"), rows(DATA / "aec" / "queries.csv")[::15]
    clips = {Path(row["query"]).stem: row for row in asked}
    with (table := work / "aec" / "dictionary.csv").open("w", newline="") as file:
        listed = ((name, f"queries/{name}.pose") for name in clips)
        csv.writer(file).writerows([("gloss", "file"), *listed])
    yield "info", lambda: tree.command(index, "info")
    tree.command(index, "dictionary", "add", table)
    tree.command(index, "search", next(iter(clips)))
    clip = DATA / "aec" / "queries" / asked[0]["query"]
    yield "search for a clip", lambda: tree.command(index, "search", clip)
    yield "warm query", lambda: tree.call(index, "corpus.search(x)", [*clips])

    def with_text() -> Timing | None:
        tree.command(index, "import", DATA / "aec" / "subtitles")
        opened = f"signlookup.Corpus({str(index)!r}).store"
        tree.python("-c", f"import scale_corpus, signlookup; scale_corpus.add_captions({opened})")
        words = [[name, row["gloss"]] for name, row in clips.items()]
        return tree.call(index, "corpus.search(x[0], words=x[1:])", words)

    yield "warm query with text", with_text


def gloss_jobs(tree: Tree, built: Path, footage: Path, queries: int) -> Jobs:
    """Give the jobs on an index with glosses. `evaluate` is timed for so many `queries`."""
    index, out = tree.copy(built, "glossed"), tree.work / "out"
    shutil.rmtree(out, ignore_errors=True)
    glosses = shutil.copytree(footage / "glosses", out / "glosses")
    imported = tree.command(index, "import", glosses)
    yield "import", lambda: imported

    def command(*arguments: object) -> Callable[[], Timing | None]:
        return lambda: tree.command(index, *arguments)

    def call(statement: str, *inputs: object) -> Callable[[], Timing | None]:
        return lambda: tree.call(index, statement, [*inputs] or [None])

    def each_query() -> Timing | None:
        one, more = (command("evaluate", "--sample", n)() for n in (1, 1 + queries))
        return one and more and Timing((more.seconds - one.seconds) / queries, more.gigabytes)

    def corrected() -> Timing | None:
        path = glosses / "glossed-001.csv"
        path.write_text(path.read_text().replace(",G40,", ",G41,", 1))
        tree.command(index, "import", glosses)
        return tree.command(index, "link")

    def linked_in_python() -> Timing | None:
        return tree.call(tree.copy(index, "unlinked"), "corpus.link()", [None])

    aec = sorted((footage / "corpus").glob("signer-*"))
    yield from {
        "search for a gloss": command("search", "G20"),
        "corpus.search(gloss), warm": call("corpus.search(x)", *SIXTY[::4]),
        "search for 60 glosses": command("search", *SIXTY, "--format", "csv"),
        "corpus.search(60 glosses)": call("corpus.search(x)", SIXTY),
        "dictionary lookup": command("dictionary", "lookup", SPAN),
        "corpus.dictionary.lookup(), warm": call("corpus.dictionary.lookup(x)", SPAN, OTHER_SPAN),
        "dictionary list": command("dictionary", "list"),
        "count": command("count"),
        "corpus.count()": call("corpus.count()"),
        "concordance": command("concordance", "G20"),
        "corpus.concordance()": call("corpus.concordance('G20')"),
        "audit": command("audit"),
        "corpus.audit()": call("corpus.audit()"),
        "discover": command("discover", "--in", "glossed-00[0-4]*"),
        "corpus.discover()": call("corpus.discover(within='glossed-00[0-4]*')"),
        "annotate 12.6 minutes": command("annotate", *aec, "--output", out / "drafts"),
        "corpus.annotate()": call("corpus.annotate(*x)", [[*map(str, aec)], str(out / "called")]),
        "export a video": command("export", "signer-a", "--output", out / "features"),
        "evaluate, each query": each_query,
        "corpus.evaluate(sample=20)": call("corpus.evaluate(sample=20)"),
        "corpus.link()": linked_in_python,
        "link": command("link"),
        "link with nothing new": command("link"),
        "link after a correction": corrected,
        "check": command("check"),
    }.items()


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--hours", type=float, nargs="*", default=[1, 10, 100])
    parser.add_argument("--beside", type=Path, metavar="TREE")
    parser.add_argument("--only", nargs="+", default=[""], metavar="WORD")
    parser.add_argument("--without", nargs="+", default=[], metavar="WORD")
    parser.add_argument("--limit", type=float, default=1800, help="seconds for one job")
    parser.add_argument("--scripts", action="store_true")
    options = parser.parse_args()
    work, here = options.work.resolve(), Path(__file__).resolve().parents[1]
    trees = [Tree(here, work / "new", options.limit)]
    if options.beside:
        trees.append(Tree(options.beside.resolve(), work / "old", options.limit))
    for hours in options.hours:
        footage, jobs = write_footage(work, hours), []
        # A tree that scores every window takes as long for each query, so a few of them are enough.
        for tree, queries in zip(trees, (60, 4), strict=False):
            tree.work.mkdir(exist_ok=True)
            places = {"data": str(DATA), "work": str(tree.work), "footage": str(footage)}
            tree.python("-c", _BUILD.format(hours=hours, **places), limit=1e6)
            built = tree.work / f"{hours:g}h"
            jobs.append(
                chain(clip_jobs(tree, built, work), gloss_jobs(tree, built, footage, queries))
            )
        print(f"\n| {hours:g} hours | this tree | beside it | times as fast |")
        for same in zip(*jobs, strict=True):
            name = same[0][0]
            if any(w in name for w in options.only) and not any(w in name for w in options.without):
                new, old = (*(job() for _, job in same), None)[:2]
                ratio = f"{old.seconds / new.seconds:.1f}" if new and old else ""
                print(f"| {name} | {new or ''} | {old or ''} | {ratio} |", flush=True)
    for tree in trees if options.scripts else ():
        for script in ["counts.py"], ["page_speed.py", "--work", tree.work / "page"]:
            print(f"\n{tree.root}: {script[0]}", flush=True)
            line = [sys.executable, tree.root / "benchmarks" / script[0], *script[1:]]
            subprocess.run(line, check=True, cwd=tree.root, env=environment_of(tree.root))


if __name__ == "__main__":
    main()
