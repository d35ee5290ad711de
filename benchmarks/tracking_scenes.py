"""Whether signs are found as well when signers share the picture, or it is a poor one.

    python benchmarks/tracking_scenes.py --work DIR [--seconds 60]

Indexes the two `aec` videos as they are; side by side, also with signer A's face blurred; grey,
with blurred faces, cropped heads and squeezed; and signer A as an inset of a 720p frame.
Each track is mapped back to its video by its box, and ../shared/tools/score.py scores the hits.
The inset's figures compare with those of signer A's plain video alone.
"""

import csv
import math
import sys
from dataclasses import replace
from pathlib import Path

import landmarks
import tracking_footage as footage

from signlookup import Corpus, Hit
from signlookup.core.spans import FPS
from signlookup_index import TrackRecord

Rows = list[dict[str, str]]
A, B = footage.SIGNERS
AEC = footage.DATA / "aec"


def signer_of(scene: str, record: TrackRecord) -> str | None:
    left, top, right, bottom = record.box
    x, y = (left + right) / 2, (top + bottom) / 2
    if "side" in scene:
        return A if x < 0.5 else B
    if scene == "inset":
        return A if 1280 * x > footage.INSET[0] and 720 * y > footage.INSET[1] else None
    return record.video.path.stem


def search(scene: str, corpus: Corpus, glosses: set[str], tracks: Path) -> list[Hit]:
    """Each signer's tracks on their own, with the hits named after that signer's plain video."""
    records = corpus.store.tracks()
    owners = [signer_of(scene, record) for record in records]
    print(f"{scene}: tracks of {owners}", file=sys.stderr)
    queries = landmarks.set_queries(corpus, "aec", tracks)
    hits = []
    for signer in {A, B}.intersection(owners):
        own = [record for record, owner in zip(records, owners, strict=True) if owner == signer]
        for query in (query for row, query in queries if row["gloss"] in glosses):
            found = corpus.search(query, top=landmarks.TOP["aec"], tracks=own)
            hits += [replace(hit, video=signer) for hit in found]
    return hits


def score(hits: list[Hit], signers: tuple[str, ...], truth: Rows, folder: Path) -> dict:
    truth = [row for row in truth if Path(row["video"]).stem in signers]
    folder.mkdir(exist_ok=True)
    for name, rows in (("truth.csv", truth), ("queries.csv", landmarks.rows(AEC / "queries.csv"))):
        with (folder / name).open("w", encoding="utf-8", newline="") as file:
            writer = csv.DictWriter(file, rows[0])
            writer.writeheader()
            writer.writerows(rows)
    return landmarks.score(folder, [hit for hit in hits if hit.video in signers])


def main() -> None:
    parser = landmarks.parser(__doc__)
    parser.add_argument("--seconds", type=int, help="use only each video's start; default: all")
    options = parser.parse_args()
    seconds, tracks = options.seconds, (options.tracks or options.work / "tracks") / "aec"
    work, frames = options.work / f"first-{seconds or 'all'}", seconds and seconds * FPS
    truth = landmarks.rows(AEC / "truth.csv")
    truth = [row for row in truth if float(row["end"]) <= (seconds or math.inf)]

    # All are encoded anew, so that the plain videos lose as much to compression as the others.
    scenes = {
        "plain": {f"{name}.mp4": footage.source(name, frames) for name in (A, B)},
        "side by side": {"both.mp4": footage.side_by_side(frames)},
        "blurred beside another": {
            "both.mp4": footage.side_by_side(frames, footage.blurred(A, frames))
        },
        "inset": {"programme.mp4": footage.inset(A, frames)},
    }
    for kind in (footage.grey, footage.blurred, footage.head_cropped, footage.squeezed):
        scenes[kind.__name__] = {f"{name}.mp4": kind(name, frames) for name in (A, B)}
    hits = {}
    for scene, films in scenes.items():
        corpus = Corpus(work / f"index {scene}")
        corpus.add([footage.write(work / scene / name, film) for name, film in films.items()])
        hits[scene] = search(scene, corpus, {row["gloss"] for row in truth}, tracks)

    print(f"{'scene':24}{'task':14}{'mAP':>7}{'se':>7}{'plain':>7}")
    for scene, signers in ((s, (A,) if s == "inset" else (A, B)) for s in scenes if s != "plain"):
        found, plain = (score(hits[s], signers, truth, work / "score") for s in (scene, "plain"))
        for task, row in found.items():
            print(f"{scene:24}{task:14}{row['mAP']:7.3f}{row['se']:7.3f}{plain[task]['mAP']:7.3f}")


if __name__ == "__main__":
    main()
