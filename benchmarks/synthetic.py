"""Dictionary queries in synthetic running text: wlasl clips trimmed, sped up and joined.

    python benchmarks/synthetic.py --work DIR

The clips' landmarks play two to three times as fast, with four frames of transition between signs
and a pause after every few. One video therefore holds many signers.
"""

import csv
import shutil

import numpy as np
from landmarks import DATA, parser, rows, score, set_queries, tracked

from signlookup import Corpus
from signlookup.core.landmarks import normalise
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND
from signlookup.demo.footage import save_pose
from signlookup.features.trim.performances import signing_span

VIDEOS, TRANSITION, PAUSE = 4, 4, 25


def joined(signs: list[tuple[str, np.ndarray]], rng: np.random.Generator):
    """(T, 75, 3) landmarks, and each sign's start, end and gloss."""
    parts, truth = [], []
    for gloss, points in signs:
        points = points[np.arange(0, len(points), rng.uniform(2, 3)).astype(int)]
        if parts:
            share = np.linspace(0, 1, TRANSITION + 2)[1:-1, None, None]
            parts.append(parts[-1][-1] * (1 - share) + points[0] * share)
        start = sum(map(len, parts))
        truth.append((start / FPS, (start + len(points)) / FPS, gloss))
        parts.append(points)
        if rng.random() < 0.15:
            parts.append(np.repeat(points[-1:], PAUSE, axis=0))
            parts[-1][:, LEFT_HAND.start :] = np.nan
    return np.concatenate(parts) * 0.3 + [0.5, 0.45, 0], truth


def main() -> None:
    args = parser(__doc__).parse_args()
    tracks, folder = (args.tracks or args.work / "tracks") / "wlasl", args.work / "synthetic"
    shutil.rmtree(folder, ignore_errors=True)
    (folder / "corpus").mkdir(parents=True)
    shutil.copyfile(DATA / "wlasl" / "queries.csv", folder / "queries.csv")
    signs, rng = [], np.random.default_rng(0)
    for row in rows(DATA / "wlasl" / "truth.csv"):
        track = tracked(DATA / "wlasl" / "corpus" / row["video"], tracks)
        if track and (span := signing_span(track.points)):
            signs.append((row["gloss"], normalise(track.points)[slice(*span)]))
    with (folder / "truth.csv").open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["video", "start", "end", "gloss"])
        for number, chosen in enumerate(np.array_split(rng.permutation(len(signs)), VIDEOS)):
            points, truth = joined([signs[n] for n in chosen], rng)
            save_pose(folder / "corpus" / f"{number}.pose", points)
            table.writerows((f"{number}.pose", *token) for token in truth)
    corpus = Corpus(folder / "index")
    corpus.add(folder / "corpus")
    queries = [query for _, query in set_queries(corpus, "wlasl", tracks)]
    for scorer in ("transformer", "dtw", "cosine"):
        hits = [hit for query in queries for hit in corpus.search(query, top=100, scorer=scorer)]
        print(scorer, score(folder, hits)["other-signer"])


if __name__ == "__main__":
    main()
