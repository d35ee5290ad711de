"""How well each scorer finds signs in other features than pose, and what its scores promise.

    python benchmarks/foreign_features.py --work DIR [--index DIR]

`aec` is indexed from its I3D files, unless `--index` names another index of it. The queries are
spans. Each scorer is compared with DTW, with standard errors from a bootstrap over glosses.
"""

import argparse
from collections import defaultdict
from pathlib import Path

from detection import AEC, DEPTH, rows, show, task_of, trial

from signlookup import Corpus, SignlookupError


def trials(corpus: Corpus, scorer: str, model: Path | None) -> dict:
    truth, found = rows(AEC / "truth.csv"), defaultdict(list)
    ranker = corpus.ranker(scorer, model if scorer == "transformer" else None)
    for row in rows(AEC / "queries.csv"):
        try:
            query = corpus.query(f"{row['video']}@{row['start']}-{row['end']}")
            searches = (
                corpus.search(query, DEPTH + 5, within=video.path.name, scorer=ranker)
                for video in corpus.store.videos()
            )
            hits = [vars(hit) for hits in searches for hit in hits]
        except SignlookupError:
            hits = []
        for task in ("other-signer", "same-signer"):
            tokens = [t for t in truth if t["gloss"] == row["gloss"] and task_of(row, t) == task]
            found[task].append(
                trial(row["gloss"], [hit for hit in hits if task_of(row, hit) == task], tokens)
            )
    return {"threshold": ranker.threshold, **found}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--index", type=Path)
    parser.add_argument("--model", type=Path, help="another Transformer than the shipped one")
    parser.add_argument("--no-whiten", action="store_true")
    parser.add_argument("--scorer", nargs="+", default=("transformer", "cosine"))
    args = parser.parse_args()
    if args.index:
        corpus = Corpus(args.index)
    else:
        choices = {"settings": {"rate": 6.25, "first_row": 0.32}, "whiten": not args.no_whiten}
        corpus = Corpus(args.work / "aec-files", features=f"files:{AEC / 'i3d'}", **choices)
        corpus.add(AEC / "corpus")
    baseline = trials(corpus, "dtw", None)
    for scorer in ("dtw", *args.scorer):
        found = baseline if scorer == "dtw" else trials(corpus, scorer, args.model)
        print(scorer)
        for task in ("same-signer", "other-signer"):
            show(task, found, None if scorer == "dtw" else baseline)


if __name__ == "__main__":
    main()
