"""The I3D extractor with the Kinetics weights on real footage: index aec, and score its search.

    python ../shared/i3d/kinetics.py kinetics.pt
    python benchmarks/i3d_aec.py kinetics.pt --index DIR

The index is kept, so a second run only searches. Each query is the span of the corpus that its clip
was cut from, and is encoded once for both videos and all scorers.
"""

import argparse
import os
from dataclasses import replace
from pathlib import Path

from landmarks import DATA, rows, score, search_set

from signlookup import Corpus
from signlookup.core.errors import SignlookupError
from signlookup.spotting.queries import Query

AEC = DATA / "aec"


def cpu_seconds() -> float:
    """Of this process, and of its workers that have ended."""
    return sum(os.times()[:4])


def span_queries(corpus: Corpus) -> list[Query]:
    queries = []
    for row in rows(AEC / "queries.csv"):
        try:
            query = corpus.query(f"{AEC / 'corpus' / row['video']}@{row['start']}-{row['end']}")
        except SignlookupError as error:
            print(f"{row['query']} counts as missed: {error}")
        else:
            queries.append(replace(query, name=row["query"]))
    return queries


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("weights", type=Path)
    parser.add_argument("--index", type=Path, required=True)
    parser.add_argument("--recipe", default="kinetics")
    parser.add_argument("--scorer", action="append", help="may be repeated; default: the index's")
    args = parser.parse_args()

    with Corpus(args.index, features=f"i3d:{args.recipe}", weights=args.weights) as corpus:
        began = cpu_seconds()
        corpus.add(AEC / "corpus")
        print(f"corpus: {cpu_seconds() - began:.0f} s of CPU", flush=True)
        began = cpu_seconds()
        queries = span_queries(corpus)
        print(f"{len(queries)} queries: {cpu_seconds() - began:.0f} s of CPU", flush=True)
        for scorer in args.scorer or [None]:
            hits = search_set(corpus, "aec", queries, scorer=scorer)
            print(scorer or "default", score(AEC, hits), flush=True)


if __name__ == "__main__":
    main()
