"""How well `count --estimate` gives the true totals of aec, when half of it is glossed.

    python benchmarks/estimates.py --work DIR

A half is that of each video's time, or one signer's video. Settings were chosen on these trials.
One half is imported, `link` runs once, and the other half's glosses judge every link there. A link
is right from an IoU of 0.25. The glosses scored are those with five tokens or more in the other
half. One that the glossed half lacks has no row, and counts as a miss in "all". The indexes are
kept in DIR, so a second run only estimates.
"""

import shutil
import time
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np
import pandas as pd
from context import AEC, index_with
from feedback import MIN_IOU, span
from landmarks import parser, rows

from signlookup import Corpus
from signlookup.core.spans import iou
from signlookup.core.text import normalize_name
from signlookup.linking.nms import winning_links

FREQUENT = 5
TRIALS = (
    "first-half", "first-half+captions", "second-half", "second-half+captions", "signer-a",
    "signer-b",
)  # fmt: skip


def halves(trial: str) -> tuple[list[dict[str, str]], list[dict[str, str]]]:
    """The glosses that are imported, and the others."""
    first, second = (rows(AEC / f"{name}-half.csv") for name in ("first", "second"))
    if trial.startswith("signer"):
        own = [row for row in first + second if row["video"].startswith(trial)]
        return own, [row for row in first + second if not row["video"].startswith(trial)]
    return (first, second) if trial.startswith("first") else (second, first)


def checked_index(work: Path, trial: str) -> Path:
    """An index with one half imported, and with a verdict on each link in the other half."""
    if (kept := work / f"checked-{trial}").exists():
        return kept
    glossed, other = halves(trial)
    pd.DataFrame(glossed).to_csv(table := work / f"{trial}.csv", index=False)
    captions = [(AEC / "subtitles",)] if trial.endswith("captions") else []
    _, index = index_with(work, (table, "--skip", "NNN"), *captions)
    signs = defaultdict(list)
    for row in other:
        signs[row["video"], normalize_name(row["gloss"])].append(span(row))
    with Corpus(index) as corpus:
        links, seen = corpus.link(unglossed=True), set()
        # A rejected link gives way to the runner-up, which is then judged too.
        while new := [h for h in links if h.score < 1 and (h.query, h.video, h.start) not in seen]:
            for hit in new:
                seen.add((hit.query, hit.video, hit.start))
                own = signs[Path(hit.video).name, normalize_name(hit.query)]
                if right := [s for s in own if iou(s, (hit.start, hit.end)) >= MIN_IOU]:
                    corpus.verdicts.accept(hit, "truth", span=right[0])
                else:
                    corpus.verdicts.reject(hit, "truth")
            links = winning_links(corpus, unglossed=True)
    return shutil.move(index, kept)


def frequencies(glosses: list[dict[str, str]]) -> Counter:
    found = Counter(normalize_name(row["gloss"]) for row in glosses)
    return Counter({key: n for key, n in found.items() if key not in ("nnn", "")})


def report(trial: str, table: pd.DataFrame, seconds: float) -> pd.DataFrame:
    """Print a trial's row, and give the glosses that it scores."""
    glossed, other = map(frequencies, halves(trial))
    table = table.assign(key=table.gloss.map(normalize_name))
    table = table.assign(true=table.key.map(glossed + other), unglossed=table.key.map(other))
    table = table.assign(held=table.true.between(table.estimate_low, table.estimate_high))
    wanted, some = sum(n >= FREQUENT for n in other.values()), table[table.unglossed >= FREQUENT]
    width = some.estimate_high - some.estimate_low

    def errors(part) -> str:
        counted, estimated = abs(part.tokens - part.true), abs(part.estimate - part.true)
        gain = counted - estimated
        paired = f"{gain.mean():+.2f} ± {gain.sem():.2f}"
        return f"{counted.mean():.2f} → {estimated.mean():.2f} ({paired})"

    often = table[table.glossed >= FREQUENT]
    found = (often.tokens - often.glossed).sum() / often.unglossed.sum()
    promised = np.average(often.recall_checked, weights=often.unglossed)
    print(
        f"| {trial} | {some.held.sum()} of {len(some)} | {some.held.sum()} of {wanted} "
        f"| {width.median():.0f} ({(width / some.true).median():.2f}) | {errors(some)} "
        f"| {table.held.mean():.0%} of {len(table)} | {errors(table)} "
        f"| {often.held.sum()} of {len(often)} | {errors(often)} "
        f"| {promised:.2f}, {found:.2f} | {seconds:.0f} |",
        flush=True,
    )
    return some


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--only", choices=TRIALS, nargs="+", default=list(TRIALS))
    args = options.parse_args()
    args.work.mkdir(parents=True, exist_ok=True)
    print(
        "| Glossed | Held, of those with a row | Held, of all | Median width (over the total) "
        "| Mean error, counted → estimated | Held, of every row | Their error "
        "| Held, of those with five glossed | Their error | Their recall: said, true | CPU s |"
    )
    scored = []
    for trial in args.only:
        with Corpus(checked_index(args.work, trial)) as corpus:
            began = time.process_time()
            scored.append(report(trial, corpus.count(estimate=True), time.process_time() - began))
    every = pd.concat(scored)
    gains = abs(every.tokens - every.true) - abs(every.estimate - every.true)
    gains = gains.groupby(every.key.to_numpy()).mean()
    print(
        f"All trials: {every.held.sum()} of {len(every)} held; the estimate is nearer by "
        f"{gains.mean():.2f} ± {gains.sem():.2f} tokens, over {len(gains)} glosses"
    )


if __name__ == "__main__":
    main()
