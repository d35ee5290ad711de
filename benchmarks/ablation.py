"""What the Transformer adds to DTW and cosine on aec, before reranking and boundaries.

    python benchmarks/ablation.py --work DIR

Every window of both videos is scored for every query. F1 is over whole videos, each scorer at the
threshold that suits it best. Differences are paired over glosses, with their standard errors.
"""

from collections import defaultdict
from dataclasses import dataclass
from pathlib import Path

import numpy as np
from feedback import judge
from landmarks import DATA, open_set, parser, rows, set_queries

from signlookup.core.spans import FPS, iou
from signlookup.spotting.rank import Ranker

TASKS = ("other-signer", "same-signer", "both")


@dataclass(frozen=True)
class Trial:
    """One query in one video: its best hits' scores, and which are right at IoU 0.25 and 0.5."""

    gloss: str
    task: str
    wanted: int
    scores: np.ndarray
    right: dict[int, np.ndarray]


def trials(corpus, queries, ranker: Ranker) -> dict[str, list[Trial]]:
    """With the ranker's boundaries, and with half a second around the same peaks."""
    truth = defaultdict(list)
    for row in rows(DATA / "aec" / "truth.csv"):
        truth[row["gloss"], row["video"]].append((float(row["start"]), float(row["end"])))
    found = defaultdict(list)
    for track in corpus.store.tracks():
        features, video = np.array(corpus.store.features(track.id)), track.video.path.name
        for row, query in queries:
            own = (float(row["start"]), float(row["end"])) if row["video"] == video else (-2, -1)
            wanted = [span for span in truth[row["gloss"], video] if iou(span, own) < 0.25]
            curve = ranker.curve(query, features)
            spots = ranker.spots(curve, 105)
            peaks = [s.start + int(curve[s.start : s.end].argmax()) + 0.5 for s in spots]
            for name, frames in (
                ("own", [(spot.start, spot.end) for spot in spots]),
                ("fixed", [(peak - FPS / 4, peak + FPS / 4) for peak in peaks]),
            ):
                spans = [tuple((track.first_frame + f) / FPS for f in pair) for pair in frames]
                kept = [n for n, span in enumerate(spans) if iou(span, own) < 0.25][:100]
                hits = [spans[n] for n in kept]
                right = {k: np.array(judge(hits, wanted, k / 100)[0], bool) for k in (25, 50)}
                scores = np.array([spots[n].score for n in kept])
                task = TASKS[row["video"] == video]
                found[name].append(Trial(row["gloss"], task, len(wanted), scores, right))
    return found


def average_precision(trial: Trial, k: int) -> float:
    ranks = np.flatnonzero(trial.right[k]) + 1
    return float((np.arange(1, len(ranks) + 1) / ranks).sum() / min(trial.wanted, 100))


def f1(trial: Trial, k: int, threshold: np.ndarray) -> np.ndarray:
    proposed = trial.scores >= threshold[:, None]
    return 2 * (proposed & trial.right[k]).sum(1) / (proposed.sum(1) + trial.wanted)


def by_gloss(found: list[Trial], task: str) -> dict[str, np.ndarray]:
    """Each figure for each gloss."""
    glosses = defaultdict(list)
    for trial in found:
        if trial.wanted and task in (trial.task, "both"):
            glosses[trial.gloss].append(trial)
    thresholds, figures = np.arange(0.02, 1, 0.01), {}
    for k, name in ((25, "mAP"), (50, "mAP50")):
        precision = [np.mean([average_precision(t, k) for t in of]) for of in glosses.values()]
        f1s = np.array([np.mean([f1(t, k, thresholds) for t in of], 0) for of in glosses.values()])
        figures |= {name: np.array(precision), f"F1@{k}": f1s[:, f1s.mean(0).argmax()]}
    return figures


def show_ablation(results: dict[str, list[Trial]]) -> None:
    for task in TASKS:
        print(f"\n{task}: figure (the Transformer's lead ± its standard error)")
        ours = by_gloss(results["transformer"], task)
        for name, found in results.items():
            cells = []
            for figure, values in by_gloss(found, task).items():
                lead = ours[figure] - values
                error = lead.std(ddof=1) / len(lead) ** 0.5
                cells.append(f"{figure} {values.mean():.3f} ({lead.mean():+.3f} ± {error:.3f})")
            print(f"{name:12}", *cells, sep="  ")


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--model", type=Path, help="a Transformer in place of the shipped one")
    args = options.parse_args()
    tracks = (args.tracks or args.work / "tracks") / "aec"
    corpus = open_set("aec", args.work / "aec-ours", tracks)
    queries, ranker = set_queries(corpus, "aec", tracks), corpus.ranker(model=args.model)
    found = trials(corpus, queries, ranker)
    results = {"transformer": found["own"], "fixed 0.5 s": found["fixed"]}
    for name in ("dtw", "cosine"):
        results[name] = trials(corpus, queries, corpus.ranker(name))["own"]
    show_ablation(results)


if __name__ == "__main__":
    main()
