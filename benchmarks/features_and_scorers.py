"""Compare pose and I3D features under each scorer on `aec`, as the guide to evaluation does.

    python benchmarks/features_and_scorers.py --work DIR

The queries are cut from the first half, and the second half is searched. This fails unless the
independent scripts that come with the data give the same mAP and F1 for the scored hits.
"""

import argparse
import shutil
import sys
from pathlib import Path

import pandas as pd

from signlookup import Comparison, Corpus, Evaluation

SHARED = Path(__file__).resolve().parents[2] / "shared"
AEC = SHARED / "data/aec"
TOLERANCE = 0.002


def compare(work: Path) -> Comparison:
    """Index the videos with both kinds of features, unless that is done, and compare."""
    settings = {"rate": 6.25, "first_row": 0.32}
    with (
        Corpus(work / "pose") as pose,
        Corpus(work / "i3d", features=f"files:{AEC / 'i3d'}", settings=settings) as i3d,
    ):
        for corpus in (pose, i3d):
            corpus.add(AEC / "corpus")
        comparison = pose.evaluate(
            AEC / "second-half.csv", queries_from=AEC / "first-half.csv", skip="NNN",
            indexes=[i3d], scorer=["cosine", "dtw", "transformer"],
        )  # fmt: skip
        assert isinstance(comparison, Comparison)
        pose.write_table(comparison.to_dataframe(), work / "table.csv", overwrite=True)
    comparison.plot(work / "curves.png", overwrite=True)
    return comparison


def disagreement(evaluation: Evaluation, truth: Path, folder: Path) -> float:
    """Give the most that a figure differs from the scripts', for queries that are spans."""
    sys.path.insert(0, str(SHARED / "tools"))
    from score import score  # type: ignore[import-not-found]
    from score_detection import detection  # type: ignore[import-not-found]

    hits = evaluation.scored_hits()
    spans = hits["query"].str.extract(r"(?P<video>.*)@(?P<start>.*)-(?P<end>.*)")
    hits["query"] = hits.groupby(["query", "gloss"]).ngroup().astype(str)
    folder.mkdir(exist_ok=True)
    shutil.copyfile(truth, folder / "truth.csv")
    pd.concat([hits[["query", "gloss"]], spans], axis=1).drop_duplicates().to_csv(
        folder / "queries.csv", index=False
    )
    rows, gaps = hits.astype(str).to_dict("records"), []
    ranked, found = score(folder, rows), detection(folder, evaluation.threshold, rows)
    for task in evaluation.main_tasks:
        ours = evaluation.figures(task)
        theirs = ranked[task] | {"F1": found[task]["F1@25"], "best_F1": found[task]["best"]}
        gaps += [abs(ours[name] - value) for name, value in theirs.items()]
    return float(max(gaps))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True, help="a folder for the indexes")
    work = parser.parse_args().work
    comparison = compare(work)
    columns = ["mAP", "se", "diff_mAP", "diff_mAP_se", "F1", "best_F1"]
    columns += [f"windows_{name}" for name in ("Acc", "Acc_no", "F1@10", "F1@25", "F1@50")]
    table = comparison.to_dataframe().query("task != 'all'").set_index(["task", "method"])
    print(
        table[[*columns, "glosses"]].sort_index(level=0, sort_remaining=False).round(3).to_string()
    )
    for features in ("pose", "i3d"):
        for task in ("other-signer", "same-signer"):
            gain = comparison.difference(f"{features} transformer", f"{features} dtw", task)
            print(
                f"{features}, {task}: Transformer - DTW {gain['mAP']:+.3f} ± {gain['mAP_se']:.3f}"
            )
    truth = AEC / "second-half.csv"
    worst = max(disagreement(comparison[name], truth, work / "check") for name in comparison)
    print(f"largest difference from the scripts: {worst:.4f}")
    sys.exit(worst > TOLERANCE)


if __name__ == "__main__":
    main()
