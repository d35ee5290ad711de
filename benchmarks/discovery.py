"""`discover`, `audit` and the gloss tier of `annotate` on aec, and the speed of `discover`.

    python benchmarks/discovery.py --work DIR
    python benchmarks/discovery.py --work DIR --only speed [--large INDEX]

A span has the gloss of the token that it overlaps best, from an IoU of 0.25. NNN, aec's mark for an
unnamed sign, is no gloss. `--large` is an index of 10 hours or more that scale.py has built.
"""

import csv
import time
from collections import Counter, defaultdict
from functools import cache
from pathlib import Path

import numpy as np
from context import AEC, index_with, run
from landmarks import DATA, parser, rows
from scale_corpus import Distractors, build, write_poses

from signlookup import Corpus
from signlookup.annotate.annotator import load_annotator
from signlookup.core.spans import iou, to_frame
from signlookup.core.text import normalize_name, stems, terms
from signlookup.core.tracks import Track

PARTS = ("discover", "audit", "annotate", "speed")
HALF, CAPTIONS = (AEC / "first-half.csv", "--skip", "NNN"), (AEC / "subtitles",)
FREQUENT, WRONG, SEEDS = 10, 0.05, 5


@cache
def tokens(table: str, video: str) -> list[tuple[float, float, str]]:
    own = (row for row in rows(AEC / table) if Path(row["video"]).stem == Path(video).stem)
    return [(float(row["start"]), float(row["end"]), normalize_name(row["gloss"])) for row in own]


def gloss_at(video: str, start: float, end: float, table: str = "truth.csv") -> str | None:
    near = [token for token in tokens(table, video) if token[0] < end and token[1] > start]
    best = max(near, key=lambda token: iou(token, (start, end)), default=None)
    return best[2] if best and iou(best, (start, end)) >= 0.25 else None


def glosses_of(table: str) -> set[str]:
    return {normalize_name(row["gloss"]) for row in rows(AEC / table)} - {"nnn", ""}


def one_word(a: str, b: str) -> bool:
    return any(
        term.startswith(stem) if prefix else term == stem
        for stem, prefix in stems(a)
        for term, _ in terms(b)
    )


def discover(work: Path) -> None:
    every, known = glosses_of("truth.csv"), glosses_of("first-half.csv")
    for name, imports in (("nothing", []), ("captions", [CAPTIONS]), ("first half", [HALF])):
        members = run("discover", "--top", 30, "--format", "csv", *index_with(work, *imports))
        groups, words = defaultdict(list), {}
        for row in members:
            groups[row["group"]].append(gloss_at(row["video"], *span(row)))
            words[row["group"]] = row["words"]
        commonest = {
            group: (Counter(g for g in own if g in every).most_common(1) or [("", 0)])[0]
            for group, own in groups.items()
        }
        signs = {g for group, (g, count) in commonest.items() if 2 * count >= len(groups[group])}
        right = sum(count for _, count in commonest.values())
        print(
            f"{name} imported: {len(groups)} groups, {len(members)} members, {right}"
            f" ({right / len(members):.1%}) with their group's commonest gloss, {len(signs)} signs;"
            f" {sum(g in every - known for g, _ in commonest.values())} groups are of a gloss that"
            f" the first half lacks; {sum(map(bool, words.values()))} have words, for"
            f" {sum(one_word(g, words[group]) for group, (g, _) in commonest.items())} their gloss",
            flush=True,
        )


def span(row: dict[str, str]) -> tuple[float, float]:
    return float(row["start"]), float(row["end"])


def audit(work: Path) -> None:
    def findings(table: Path) -> list[list[dict[str, str]]]:
        found = run("audit", "--format", "csv", *index_with(work, (table, "--skip", "NNN")))
        return [[row for row in found if row["kind"] == kind] for kind in ("alike", "misfit")]

    pairs, misfits = findings(AEC / "truth.csv")
    forms = sum(one_word(row["gloss"], row["other"]) for row in pairs[:20])
    print(f"{len(pairs)} pairs look alike; {forms} of the first 20 are forms of one word:")
    print(", ".join(f"{row['gloss']}/{row['other']}" for row in pairs[:20]))
    print(f"{len(misfits)} misfits with no gloss changed", flush=True)
    truth = rows(AEC / "truth.csv")
    counts = Counter(row["gloss"] for row in truth if row["gloss"] not in ("NNN", ""))
    frequent = [n for n, row in enumerate(truth) if counts[row["gloss"]] >= FREQUENT]
    size, results = round(WRONG * len(frequent)), []
    for seed in range(SEEDS):
        random, changed, wrong = np.random.default_rng(seed), [dict(row) for row in truth], set()
        for n in random.choice(frequent, size, replace=False):
            others = sorted({truth[m]["gloss"] for m in frequent} - {truth[n]["gloss"]})
            changed[n]["gloss"] = random.choice(others)
            wrong.add((truth[n]["video"], round(span(truth[n])[0], 3)))
        with (table := work / "changed.csv").open("w", newline="", encoding="utf-8") as file:
            writer = csv.DictWriter(file, list(truth[0]))
            writer.writeheader()
            writer.writerows(changed)
        _, listed = findings(table)
        caught = [(Path(row["video"]).name, span(row)[0]) in wrong for row in listed]
        results.append((sum(caught[:size]), sum(caught), len(listed)))
    first, anywhere, length = np.mean(results, 0)
    print(
        f"{size} of {len(frequent)} tokens made wrong: {first:.1f} are among the first {size}"
        f" ({min(results)[0]} to {max(results)[0]}; chance among those tokens"
        f" {size * size / len(frequent):.1f}), and {anywhere:.1f} among all {length:.0f} listed"
    )


def annotate(work: Path) -> None:
    """The first half is imported, and the second annotated."""
    every, known = glosses_of("truth.csv"), glosses_of("first-half.csv")
    nameable = sum(normalize_name(row["gloss"]) in known for row in rows(AEC / "second-half.csv"))
    corpus, guesses = Corpus(index_with(work, HALF)[1]), []
    annotator = load_annotator(index=corpus, min_score=0)
    for record in corpus.store.tracks():
        video, track = record.video.path, Track.stored(corpus.store, record)
        rest = track.cut(to_frame(min(tokens("second-half.csv", video.name))[0]), track.end_frame)
        for said in annotator.tiers(rest, video, record)["gloss"]:
            true = gloss_at(video.name, said.start, said.end, "second-half.csv")
            guesses.append((said.score, true in every and normalize_name(said.value) == true))
    for least in (0, 0.2, 0.5):
        kept = [right for score, right in guesses if score >= least]
        print(
            f"gloss tier from {least}: {sum(kept)} of {len(kept)} right ({np.mean(kept):.0%});"
            f" {nameable} tokens have a known gloss"
        )


def speed(work: Path, large: Path | None) -> None:
    """Each distractor video lasts half an hour."""
    if large is None:
        distractors = Distractors(DATA, work / "distractors.npz")
        build(large := work / "10.5h", 10.5, write_poses(DATA, work / "poses"), distractors)
    for hours, within in ((1, "distractor-000[01].mp4"), (10, "distractor-00[01]?.mp4")):
        began, used = time.monotonic(), time.process_time()
        members = run("discover", "--in", within, "--format", "csv", "--index", large)
        print(
            f"{hours} h: {time.monotonic() - began:.1f} s, {time.process_time() - used:.1f} s of"
            f" CPU, {len(members)} members",
            flush=True,
        )


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=PARTS, nargs="+", default=PARTS[:3])
    options.add_argument("--large", type=Path, metavar="INDEX")
    args = options.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    for part in (discover, audit, annotate):
        if part.__name__ in args.only:
            part(args.work)
    if "speed" in args.only:
        speed(args.work, args.large)


if __name__ == "__main__":
    main()
