"""The I3D extractor on real footage: index aec, search it, and score the hits.

    python benchmarks/i3d_aec.py --work DIR

`accuracy.py --features i3d:RECIPE` does the same through the command line. This script encodes
each query once for both videos, and takes boxes and rests from landmarks that are kept.
"""

import time
from pathlib import Path

import numpy as np
from landmarks import DATA, add_tracked, parser, score, search_set, set_queries

from signlookup import Corpus
from signlookup.tracking.boxes import has_body, signing_box


def holistic_with_boxes(folder: Path) -> Path:
    with np.load(DATA / "aec" / "holistic.npz") as landmarks:
        for key in landmarks.files:
            points, path = landmarks[key].astype(np.float32), folder / f"{key}.npz"
            box = signing_box(points, 1.0) if has_body(points).any() else (0.0, 0.0, 1.0, 1.0)
            path.parent.mkdir(parents=True, exist_ok=True)
            np.savez(path, points=points, first_frame=0, box=box)
    return folder


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--holistic", action="store_true", help="its landmarks, not the tracker's")
    options.add_argument("--recipe", default="r50-imagenet")
    options.add_argument("--weights", type=Path)
    options.add_argument("--size", type=int, default=96)
    options.add_argument("--rate", type=float, default=6.25)
    args = options.parse_args()
    tracks = (args.tracks or args.work / "tracks") / "aec"
    if args.holistic:
        tracks = holistic_with_boxes(args.work / "holistic")
    corpus = Corpus(
        args.work / f"{args.recipe}-{args.size}-{args.rate:g}{'-holistic' * args.holistic}",
        features=f"i3d:{args.recipe}",
        weights=args.weights,
        settings={"size": args.size, "rate": args.rate},
    )

    began = time.process_time()
    add_tracked(corpus, sorted((DATA / "aec" / "corpus").iterdir()), tracks)
    print(f"corpus: {time.process_time() - began:.0f} s of CPU", flush=True)
    began = time.process_time()
    queries = [query for _, query in set_queries(corpus, "aec", tracks)]
    print(f"{len(queries)} queries: {time.process_time() - began:.0f} s of CPU", flush=True)
    print(score(DATA / "aec", search_set(corpus, "aec", queries)))


if __name__ == "__main__":
    main()
