"""What rests, repeats and title cards cost a query: a set's clips, composed and bare.

    python benchmarks/recorded.py --work DIR [--video | --set wlasl] [--kind KIND]

Each figure is a change in mAP from the same bare clips, with its paired standard error. Clips are
composed of landmarks or, with --video, of pictures, which then go through the tracker once. The
bare clips are then encoded again too, since that alone moves a query's figure. wlasl goes by
Holistic's landmarks, and borrows the rests of aec's signers.
"""

import pickle
import zlib
from collections import defaultdict
from pathlib import Path

import numpy as np
from landmarks import (
    DATA,
    TOP,
    holistic_tracks,
    open_set,
    parser,
    rows,
    score_script,
    search_set,
    tracked,
)
from recorded_clips import KINDS, RESTS, as_landmarks, as_video, rest_pictures, rest_postures

from signlookup import Corpus, tracking
from signlookup.core.errors import NoSigningError
from signlookup.core.tracks import Track
from signlookup.features.trim.readings import examples_of, to_arrays
from signlookup.spotting.queries import Query, sign_in_tracks

TASKS = "other-signer", "same-signer"


def chance(kind: str, row: dict[str, str]) -> np.random.Generator:
    return np.random.default_rng(zlib.crc32(f"{kind} {row['query']}".encode()))


def of_landmarks(kind: str, row: dict[str, str], tracks: Path, aec_tracks: Path) -> list[Track]:
    rng, signers = chance(kind, row), [Path(row["video"]).stem] if row["video"] else RESTS
    rests = np.concatenate([rest_postures(signer, aec_tracks) for signer in signers])
    bare = tracked(DATA / tracks.name / "queries" / row["query"], tracks)
    return [Track(as_landmarks(kind, bare.points, rests[rng.integers(len(rests))], rng)[0])]


def of_video(kind: str, row: dict[str, str], videos: Path) -> list[Track]:
    bare, rng = DATA / "aec" / "queries" / row["query"], chance(kind, row)
    clip = videos / kind / bare.name
    if not (kept := clip.with_suffix(".pickle")).exists():
        clip.parent.mkdir(parents=True, exist_ok=True)
        rests = rest_pictures(Path(row["video"]).stem)
        as_video(kind, bare, rests[rng.integers(len(rests))], clip, rng)
        kept.write_bytes(pickle.dumps(tracking.track(clip)))
    return pickle.loads(kept.read_bytes())


class Judge:
    """Many clips come down to the very same sign, which is searched for once."""

    def __init__(self, corpus: Corpus, name: str) -> None:
        self.corpus, self.name = corpus, name
        self.script, self.truth = score_script(), rows(DATA / name / "truth.csv")
        self.known: dict[tuple[str, bytes], list[float]] = {}

    def precisions(self, row: dict[str, str], tracks: list[Track]) -> list[float]:
        """The average precision in each task; NaN where there is nothing to find."""
        try:
            sign = sign_in_tracks(Path(row["query"]), tracks)
        except NoSigningError:
            return self._of_hits(row, [])
        if (
            key := (row["query"], b"".join(one.tobytes() for one in to_arrays(sign)))
        ) not in self.known:
            query = Query(row["query"], examples_of(self.corpus.extractor, sign, Path()))
            hits = [vars(hit) for hit in search_set(self.corpus, self.name, [query])]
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
        if len(means) > 1:
            cells.append(
                f"{task} {means.mean():+.3f} ± {means.std(ddof=1) / len(means) ** 0.5:.3f}"
            )
    return "  ".join(cells)


def main() -> None:
    options = parser(__doc__)
    source = options.add_mutually_exclusive_group()
    source.add_argument("--video", action="store_true")
    source.add_argument("--set", choices=TOP, default="aec")
    options.add_argument("--every", type=int, default=1, help="take every Nth query")
    options.add_argument("--limit", type=int, help="and at most so many")
    options.add_argument("--kind", choices=KINDS, action="append", help="default: all")
    args = options.parse_args()
    tracks = aec_tracks = (args.tracks or args.work / "tracks") / "aec"
    index = args.work / "aec-ours"
    if args.set == "wlasl":
        tracks = holistic_tracks("wlasl", args.work / "holistic" / "wlasl")
        index = args.work / "wlasl-holistic"
    judge = Judge(open_set(args.set, index, tracks), args.set)
    queries = rows(DATA / args.set / "queries.csv")[:: args.every][: args.limit]

    def clip(kind: str, row: dict[str, str]) -> list[Track]:
        if args.video:
            return of_video(kind, row, args.work / "clips")
        return of_landmarks(kind, row, tracks, aec_tracks)

    def measured(kind: str) -> np.ndarray:
        return np.array([judge.precisions(row, clip(kind, row)) for row in queries])

    bare = measured("bare")
    print(f"{len(queries)} bare clips:  ", over_glosses(queries, bare), flush=True)
    for kind in args.kind or list(KINDS)[1:]:
        if not (args.video and "move" in KINDS[kind]):
            print(f"{kind:18}", over_glosses(queries, measured(kind) - bare), flush=True)


if __name__ == "__main__":
    main()
