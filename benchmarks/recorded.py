"""What rests, repeats and title cards cost a query: aec's clips, composed and bare.

    python benchmarks/recorded.py --work DIR [--video] [--every N] [--limit N] [--kind KIND]

Each figure is a change in mAP from the same bare clips, with its paired standard error. Clips are
composed of landmarks or, with --video, of pictures, which then go through the tracker once.
"""

import pickle
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from landmarks import DATA, open_set, parser, rows, score_script, search_set, tracked
from recorded_clips import KINDS, as_landmarks, as_video, rest_pictures, rest_postures

from signlookup import Corpus, tracking
from signlookup.errors import NoSigningError
from signlookup.spotting.queries import Query, sign_among
from signlookup.tracks import Track

AEC = DATA / "aec"
TASKS = "other-signer", "same-signer"


def clip_tracks(kind: str, row: dict[str, str], tracks: Path, videos: Path | None) -> list[Track]:
    bare, signer = AEC / "queries" / row["query"], Path(row["video"]).stem
    rng = np.random.default_rng(zlib.crc32(f"{kind} {bare.name}".encode()))
    if videos is None or kind == "bare":
        rests = rest_postures(signer, tracks)
        rest = rests[rng.integers(len(rests))]
        return [Track(as_landmarks(kind, tracked(bare, tracks).points, rest, rng)[0])]
    clip = videos / kind / bare.name
    if not (kept := clip.with_suffix(".pickle")).exists():
        clip.parent.mkdir(parents=True, exist_ok=True)
        rests = rest_pictures(signer)
        as_video(kind, bare, rests[rng.integers(len(rests))], clip, rng)
        kept.write_bytes(pickle.dumps(tracking.track(clip)))
    return pickle.loads(kept.read_bytes())


class Judge:
    """Many clips come down to the very same sign, which is searched for once."""

    def __init__(self, corpus: Corpus) -> None:
        self.corpus, self.script, self.truth = corpus, score_script(), rows(AEC / "truth.csv")
        self.known: dict[tuple[str, bytes], list[float]] = {}

    def precisions(self, row: dict[str, str], tracks: list[Track]) -> list[float]:
        """The average precision in each task; NaN where there is nothing to find."""
        try:
            sign = sign_among(Path(row["query"]), tracks)
        except NoSigningError:
            return self._of_hits(row, [])
        if (key := (row["query"], sign.points.tobytes())) not in self.known:
            query = Query(row["query"], (self.corpus.extractor.example(sign, Path()),))
            hits = [vars(hit) for hit in search_set(self.corpus, "aec", [query])]
            self.known[key] = self._of_hits(row, hits)
        return self.known[key]

    def _of_hits(self, row: dict[str, str], hits: list[dict]) -> list[float]:
        tokens, figures = [token for token in self.truth if token["gloss"] == row["gloss"]], []
        for task in TASKS:
            found, wanted = (
                [one for one in some if self.script.task_of(row, one) == task]
                for some in (hits, tokens)
            )
            figures.append(self.script.figures(found, wanted)["mAP"] if wanted else np.nan)
        return figures


def over_glosses(queries: list[dict[str, str]], figures: np.ndarray) -> str:
    cells = []
    for task, column in zip(TASKS, figures.T, strict=True):
        by_gloss = defaultdict(list)
        for row, figure in zip(queries, column, strict=True):
            if not np.isnan(figure):
                by_gloss[row["gloss"]].append(figure)
        means = np.array([np.mean(own) for own in by_gloss.values()])
        cells.append(f"{task} {means.mean():+.3f} ± {means.std(ddof=1) / len(means) ** 0.5:.3f}")
    return "  ".join(cells)


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--video", action="store_true")
    options.add_argument("--every", type=int, default=1, help="take every Nth query")
    options.add_argument("--limit", type=int, help="and at most so many")
    options.add_argument("--kind", choices=KINDS, action="append", help="default: all")
    args = options.parse_args()
    tracks = (args.tracks or args.work / "tracks") / "aec"
    judge = Judge(open_set("aec", args.work / "aec-ours", tracks))
    queries = rows(AEC / "queries.csv")[:: args.every][: args.limit]
    videos = args.work / "clips" if args.video else None

    def measured(kind: str) -> np.ndarray:
        return np.array([judge.precisions(q, clip_tracks(kind, q, tracks, videos)) for q in queries])

    bare = measured("bare")
    print(f"{len(queries)} bare clips:  ", over_glosses(queries, bare), flush=True)
    for kind in args.kind or list(KINDS)[1:]:
        if not (videos and "move" in KINDS[kind]):
            print(f"{kind:18}", over_glosses(queries, measured(kind) - bare), flush=True)


if __name__ == "__main__":
    main()
