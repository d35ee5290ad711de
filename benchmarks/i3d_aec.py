"""The I3D extractor on real footage: index aec, search it, and score with ../shared/tools/score.py.

    python benchmarks/i3d_aec.py --work DIR

`accuracy.py --features i3d:RECIPE` does the same through the command line. This script encodes
each query once for both videos, and keeps the tracker's output in `--tracks` for other runs.
"""

import argparse
import csv
import subprocess
import sys
import time
from collections.abc import Iterable
from pathlib import Path

import numpy as np

from signlookup import Corpus, tracking
from signlookup.features.landmarks import signing_span
from signlookup.indexing.files import file_hash, stamp
from signlookup.spotting.queries import Query
from signlookup.spotting.search import search
from signlookup.tracks import Track
from signlookup_index.records import Description, NewTrack, NewVideo, VideoFile

SHARED = Path(__file__).resolve().parents[2] / "shared"
AEC = SHARED / "data" / "aec"


def tracked(video: Path, tracks: Path) -> Track | None:
    """The video's longest track, kept in `tracks` under its folder's name and its own."""
    kept = tracks / video.parent.name / f"{video.stem}.npz"
    if not kept.exists():
        if not (found := tracking.track(video)):
            return None
        track = max(found, key=lambda track: len(track.points))
        kept.parent.mkdir(parents=True, exist_ok=True)
        np.savez(kept, points=track.points, first_frame=track.first_frame, box=track.box)
    with np.load(kept) as saved:
        box = tuple(saved["box"].tolist())
        return Track(saved["points"].astype(np.float32), int(saved["first_frame"]), box)


def add_tracked(corpus: Corpus, videos: Iterable[Path], tracks: Path, end: int = 10**9) -> None:
    """Index the videos up to frame `end` from their kept tracks, unless they are indexed."""
    store = corpus.create()
    for video in videos:
        if not store.tracks(video.name) and (track := tracked(video, tracks)):
            track = track.cut(0, end)
            features = corpus.extractor.encode(track, video)
            new = [NewTrack(track.first_frame, track.box, track.points, features)]
            file = VideoFile(video, file_hash(video), *stamp(video))
            with store.writing() as writer:
                whole = NewVideo(file, tracking.duration(video), new, None, tracking.VERSION)
                writer.add(whole, Description(video.stem))
                writer.refresh()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--work", type=Path, required=True)
    parser.add_argument("--tracks", type=Path, help="default: WORK/tracks")
    parser.add_argument("--recipe", default="r50-imagenet")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--size", type=int, default=96)
    parser.add_argument("--rate", type=float, default=6.25)
    args = parser.parse_args()
    tracks = args.tracks or args.work / "tracks"
    folder = args.work / f"{args.recipe}-{args.size}-{args.rate:g}"
    settings = {"size": args.size, "rate": args.rate}
    corpus = Corpus(
        folder / "index", features=f"i3d:{args.recipe}", weights=args.weights, settings=settings
    )
    videos = sorted((AEC / "corpus").iterdir())
    began = time.process_time()
    add_tracked(corpus, videos, tracks)
    print(f"corpus: {time.process_time() - began:.0f} s of CPU", flush=True)

    began, queries = time.process_time(), []
    for clip in sorted((AEC / "queries").iterdir()):
        if (track := tracked(clip, tracks)) and (rows := signing_span(track.points)):
            sign = track.cut(track.first_frame + rows[0], track.first_frame + rows[1])
            queries.append(Query(clip.name, (corpus.extractor.example(sign, clip),)))
    print(f"{len(queries)} queries: {time.process_time() - began:.0f} s of CPU", flush=True)

    path = folder / "hits.csv"
    with path.open("w", newline="", encoding="utf-8") as file:
        table = csv.writer(file)
        table.writerow(["query", "video", "start", "end", "score"])
        for query in queries:
            for video in videos:
                hits = search(corpus, query, top=105, within=video.name)
                table.writerows((h.query, h.video, h.start, h.end, h.score) for h in hits)
    subprocess.run([sys.executable, SHARED / "tools" / "score.py", AEC, path], check=True)


if __name__ == "__main__":
    main()
