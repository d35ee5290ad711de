"""How far `evaluate`'s figures with retrieval are from those of scoring every window.

    python benchmarks/evaluate_fidelity.py --index DIR [--sample 30]

DIR is an index with imported glosses, such as new/glossed in the folder of speed.py. The
differences are paired by gloss.
"""

import argparse
from statistics import fmean, stdev

from signlookup import Corpus


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--index", required=True)
    parser.add_argument("--sample", type=int, default=30)
    options = parser.parse_args()
    with Corpus(options.index) as corpus:
        both = [corpus.evaluate(sample=options.sample, exhaustive=e) for e in (False, True)]
    print("| Task | Glosses | mAP | of every window | Difference | F1 | of every window |")
    for task, glosses in both[0].scores.items():
        retrieved, every = (evaluation.figures(task) for evaluation in both)
        pairs = [
            [evaluation.figures(task, gloss)["mAP"] for evaluation in both] for gloss in glosses
        ]
        differences = [first - second for first, second in pairs]
        error = stdev(differences) / len(pairs) ** 0.5 if pairs[1:] else float("nan")
        print(
            f"| {task} | {len(pairs)} | {retrieved['mAP']:.3f} | {every['mAP']:.3f}",
            f"| {fmean(differences):+.4f} ± {error:.4f}",
            f"| {retrieved['F1']:.3f} | {every['F1']:.3f} |",
        )


if __name__ == "__main__":
    main()
