"""mAP on `aec` with tracking begun at several frames, beside another tree's tracker.

    python benchmarks/tracking_accuracy.py --work DIR [--beside TREE]

The first frame decides which frames the models see, and that alone moves mAP. So two trackers are
compared by their means. Each tracks its own queries, and this tree does all the searching. TREE is
a checkout of another commit, with its tracking models in place. DIR keeps the landmarks.
"""

import subprocess
import sys
from pathlib import Path

import landmarks
import numpy as np
from startup import environment_of

from signlookup.indexing.pieces import digest

# It runs in either tree, and keeps tracks as `landmarks.tracked` does.
TRACK = """
import sys, numpy
from pathlib import Path
from signlookup import tracking
from signlookup.tracks import Track
for video in map(Path, sys.argv[3:]):
    kept = Path(sys.argv[1], video.parent.name, video.stem + ".npz")
    if not kept.exists():
        found, nobody = tracking.track(video, int(sys.argv[2])), numpy.full((1, 75, 3), numpy.nan)
        track = max(found, key=lambda track: len(track.points), default=Track(nobody))
        kept.parent.mkdir(parents=True, exist_ok=True)
        numpy.savez(kept, points=track.points, first_frame=track.first_frame, box=track.box)
"""
AEC = landmarks.DATA / "aec"


def track(tree: Path, folder: str, first: int, kept: Path) -> Path:
    command = [sys.executable, "-c", TRACK, kept, str(first), *sorted((AEC / folder).iterdir())]
    subprocess.run(command, check=True, cwd=tree, env=environment_of(tree))
    return kept


def figures(tree: Path, first: int, work: Path) -> list[float]:
    clips = track(tree, "queries", 0, work / "queries")
    videos = track(tree, "corpus", first, work / f"from-{first}")
    corpus = landmarks.open_set("aec", videos / "index", videos)
    queries = [query for _, query in landmarks.set_queries(corpus, "aec", clips)]
    scores = landmarks.score(AEC, landmarks.search_set(corpus, "aec", queries))
    return [scores[task]["mAP"] for task in ("other-signer", "same-signer")]


def main() -> None:
    parser = landmarks.parser(__doc__)
    parser.add_argument("--beside", type=Path, metavar="TREE")
    parser.add_argument("--first", type=int, nargs="+", default=[0, 1, 3], metavar="FRAME")
    options = parser.parse_args()
    trees = [Path(__file__).resolve().parents[1], *filter(None, [options.beside])]
    for tree in trees:
        sources = (
            path for part in ("tracking", "video") for path in tree.glob(f"signlookup/{part}/*.py")
        )
        work = options.work.resolve() / digest(*map(Path.read_bytes, sorted(sources)))
        rows = np.array([figures(tree.resolve(), first, work) for first in options.first])
        for task, column in zip(("other signer", "same signer"), rows.T, strict=True):
            print(f"{task:13}mean {column.mean():.3f} of {column.tolist()}  {tree}", flush=True)


if __name__ == "__main__":
    main()
