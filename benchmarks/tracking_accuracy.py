"""mAP with tracking begun at several frames, beside another tree's tracker.

    python benchmarks/tracking_accuracy.py --work DIR [--beside TREE]
    python benchmarks/tracking_accuracy.py --work DIR [--beside TREE] --set wlasl --first 0

The first frame decides which frames the models see, and that alone moves mAP. So two trackers are
compared by their means, with the standard error of the difference over the glosses. Each tracks
its own queries, and this tree does all the searching. This tree's queries also search the other's
videos, as they do after an upgrade. TREE is a checkout of another commit, with its tracking models
in place. DIR keeps the landmarks.
"""

import subprocess
import sys
from pathlib import Path
from statistics import mean

import landmarks
import numpy as np
from startup import environment_of

from signlookup.indexing.pieces import digest

# It runs in either tree, and keeps tracks as `landmarks.tracked` does.
TRACK = """
import sys, numpy
from pathlib import Path
from signlookup import tracking
for video in map(Path, sys.argv[3:]):
    kept = Path(sys.argv[1], video.parent.name, video.stem + ".npz")
    if not kept.exists():
        nobody = numpy.full((1, 75, 3), numpy.nan), 0, (0, 0, 1, 1)
        found = [(t.points, t.first_frame, t.box) for t in tracking.track(video, int(sys.argv[2]))]
        points, first_frame, box = max(found, key=lambda track: len(track[0]), default=nobody)
        kept.parent.mkdir(parents=True, exist_ok=True)
        numpy.savez(kept, points=points, first_frame=first_frame, box=box)
"""


def track(tree: Path, videos: Path, first: int, work: Path) -> Path:
    """Track a folder with a tree's tracker, and give the folder in `work` that keeps the tracks."""
    sources = (
        path for part in ("tracking", "video") for path in tree.glob(f"signlookup/{part}/*.py")
    )
    tracker = digest(*map(Path.read_bytes, sorted(sources)))
    kept = work / tracker / f"{videos.parent.name}-{videos.name}-from-{first}"
    command = [sys.executable, "-c", TRACK, kept, str(first), *sorted(videos.iterdir())]
    subprocess.run(command, check=True, cwd=tree, env=environment_of(tree))
    return kept


def precisions(name: str, clips: Path, videos: Path) -> dict[str, list[float]]:
    """Each gloss's average precision, by task."""
    corpus = landmarks.open_set(name, videos / "index", videos)
    queries = [query for _, query in landmarks.set_queries(corpus, name, clips)]
    hits = landmarks.search_set(corpus, name, queries)
    script = landmarks.score_script()
    script.summary = lambda glosses: [mean(row["mAP"] for row in rows) for rows in glosses]
    columns = ("query", "video", "start", "end", "score")
    rows = [{column: str(getattr(hit, column)) for column in columns} for hit in hits]
    return script.score(landmarks.DATA / name, rows)


def main() -> None:
    parser = landmarks.parser(__doc__)
    parser.add_argument("--beside", type=Path, metavar="TREE")
    parser.add_argument("--set", choices=landmarks.TOP, default="aec")
    parser.add_argument("--first", type=int, nargs="+", default=[0, 1, 3], metavar="FRAME")
    options = parser.parse_args()
    here, data = Path(__file__).resolve().parents[1], landmarks.DATA / options.set
    work, trackers = options.work.resolve(), {"this tree": (here, here)}
    if options.beside:
        other = options.beside.resolve()
        trackers = {"other tree": (other, other), **trackers, "after an upgrade": (here, other)}
    baselines: dict[str, np.ndarray] = {}
    for label, (of_queries, of_videos) in trackers.items():
        clips = track(of_queries, data / "queries", 0, work)
        runs = [
            precisions(options.set, clips, track(of_videos, data / "corpus", first, work))
            for first in options.first
        ]
        for task in runs[0]:
            table = np.array([run[task] for run in runs])
            line = f"{label:17}{task:13}mean {table.mean():.3f} of {table.mean(1).round(3)}"
            if (baseline := baselines.setdefault(task, table)) is not table:
                gains = (table - baseline).mean(0)
                line += f", {gains.mean():+.3f} +- {gains.std(ddof=1) / len(gains) ** 0.5:.3f}"
            print(line, flush=True)


if __name__ == "__main__":
    main()
