"""A benchmark set as a corpus and queries, from landmarks that are tracked once and kept.

    python benchmarks/landmarks.py --work DIR

Run by itself, it compares search on our tracker's landmarks with search on Holistic's.
"""

import argparse
import csv
import importlib.util
from collections.abc import Iterable
from pathlib import Path
from types import ModuleType

import numpy as np

from signlookup import Corpus, Hit, tracking
from signlookup.core.tracks import WHOLE_PICTURE, Track
from signlookup.features.trim.performances import signing_span
from signlookup.features.trim.readings import examples_of
from signlookup.formats.footage_files import file_hash, size_and_mtime
from signlookup.spotting.queries import Query, sign_in_tracks
from signlookup_index.records import Description, NewTrack, NewVideo, VideoFile
from signlookup_index.writer import writing

SHARED = Path(__file__).resolve().parents[2] / "shared"
DATA = SHARED / "data"
TOP = {"aec": 105, "wlasl": 400}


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


def holistic_tracks(name: str, folder: Path) -> Path:
    """The set's Holistic landmarks, laid out as `tracked` keeps ours."""
    with np.load(DATA / name / "holistic.npz") as landmarks:
        for key in landmarks.files:
            if not (path := folder / f"{key}.npz").exists():
                path.parent.mkdir(parents=True, exist_ok=True)
                np.savez(path, points=landmarks[key], first_frame=0, box=WHOLE_PICTURE)
    return folder


def add_tracked(corpus: Corpus, videos: Iterable[Path], tracks: Path, end: int = 10**9) -> None:
    """Index the videos up to frame `end` from their kept tracks, unless they are indexed."""
    store = corpus.create()
    known = {video.path for video in store.videos()}
    with writing(store) as writer:
        for video in videos:
            if video not in known and (track := tracked(video, tracks)):
                track = track.cut(0, end)
                features = corpus.extractor.encode(track, video)
                new = [NewTrack(track.first_frame, track.box, track.points, features)]
                file = VideoFile(video, file_hash(video), *size_and_mtime(video))
                whole = NewVideo(file, tracking.duration(video), new, None, tracking.VERSION)
                writer.add(whole, Description(video.stem))
        writer.refresh()


def open_set(name: str, index: Path, tracks: Path) -> Corpus:
    corpus = Corpus(index)
    add_tracked(corpus, sorted((DATA / name / "corpus").iterdir()), tracks)
    return corpus


def rows(path: Path) -> list[dict[str, str]]:
    with path.open(encoding="utf-8", newline="") as file:
        return list(csv.DictReader(file))


def set_queries(corpus: Corpus, name: str, tracks: Path) -> list[tuple[dict[str, str], Query]]:
    """Each row of queries.csv with its query, less those in which nobody signs."""
    queries = []
    for row in rows(DATA / name / "queries.csv"):
        clip = DATA / name / "queries" / row["query"]
        if (track := tracked(clip, tracks)) and signing_span(track.points):
            sign = sign_in_tracks(clip, [track])
            queries.append((row, Query(clip.name, examples_of(corpus.extractor, sign, clip))))
    return queries


def search_set(corpus: Corpus, name: str, queries: Iterable[Query], **options: object) -> list[Hit]:
    """As the set's README asks: each aec video on its own, and wlasl as a whole."""
    parts = [[track] for track in corpus.store.tracks()] if name == "aec" else [None]
    return [
        hit
        for query in queries
        for tracks in parts
        for hit in corpus.search(query, top=TOP[name], tracks=tracks, **options)
    ]


def score_script() -> ModuleType:
    spec = importlib.util.spec_from_file_location("score", SHARED / "tools" / "score.py")
    script = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(script)
    return script


def score(folder: Path, hits: Iterable[Hit]) -> dict[str, dict[str, float]]:
    """By ../shared/tools/score.py."""
    script = score_script()
    columns = ("query", "video", "start", "end", "score")
    return script.score(folder, [{c: str(getattr(hit, c)) for c in columns} for hit in hits])


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(
        description=description, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    options.add_argument("--work", type=Path, required=True, help="where indexes are kept")
    options.add_argument("--tracks", type=Path, help="holds aec/ and wlasl/; default: WORK/tracks")
    return options


def main() -> None:
    options = parser(__doc__)
    options.add_argument("--set", choices=TOP, action="append", help="default: both")
    options.add_argument("--source", choices=("ours", "holistic"), action="append")
    args = options.parse_args()
    for name in args.set or TOP:
        for source in args.source or ("ours", "holistic"):
            tracks = (args.tracks or args.work / "tracks") / name
            if source == "holistic":
                tracks = holistic_tracks(name, args.work / "holistic" / name)
            corpus = open_set(name, args.work / f"{name}-{source}", tracks)
            queries = [query for _, query in set_queries(corpus, name, tracks)]
            print(name, source, score(DATA / name, search_set(corpus, name, queries)), flush=True)


if __name__ == "__main__":
    main()
