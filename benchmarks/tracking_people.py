"""Whether a track is one person when real signers take turns, swap places or are moved by a cut.

    python benchmarks/tracking_people.py --work DIR [--pairs 20]

A pair is the two `aec` interpreters at a random moment, or a `wlasl` query clip and a corpus clip,
which are by different people. Each pair makes every scene, in shots of up to two seconds. A scene
is right if it has one track for each person, which holds 90% of their frames and 5% of another's
at most.
"""

import random
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import numpy as np
import tracking_footage as footage
from PIL import Image, ImageOps

from signlookup import tracking, video
from signlookup.tracking.boxes import body_positions, has_body

SIDE, SHOT = 256, 50
SCENES = {
    "take turns": ["A-", "B-", "A-", "B-"],
    "swap places": ["AB", "BA"],
    "moved by a cut": ["A-", "-A", "A-"],
    "moved by a cut, the other": ["B-", "-B"],
}
Shots = list[list[np.ndarray]]


def shots(path: Path, starts: list[int]) -> Shots:
    def square(picture: np.ndarray) -> np.ndarray:
        return np.asarray(ImageOps.fit(Image.fromarray(picture), (SIDE, SIDE)))

    return [[square(p) for p in video.frames(path, start, start + SHOT)] for start in starts]


def pairs(name: str, count: int) -> Iterator[dict[str, Shots]]:
    chance, data = random.Random(0), footage.DATA / name
    for _ in range(count):
        if name == "aec":
            paths = [data / "corpus" / f"{signer}.mp4" for signer in footage.SIGNERS]
            starts = [[chance.randrange(6800) for _ in range(4)]] * 2
        else:
            paths = [chance.choice(sorted((data / f).iterdir())) for f in ("queries", "corpus")]
            middles = [video.probe(path).frames // 2 for path in paths]
            starts = [[max(middle - lead, 0) for lead in (25, 20, 15, 10)] for middle in middles]
        yield {who: shots(path, own) for who, path, own in zip("AB", paths, starts, strict=True)}


def compose(scene: list[str], people: dict[str, Shots]) -> tuple[list[np.ndarray], np.ndarray]:
    """The pictures, and (frames, 2) who is on the left and on the right."""
    pictures, truth, empty = [], [], np.full((SIDE, SIDE, 3), 128, np.uint8)
    for number, sides in enumerate(scene):
        for frame in range(min(len(people[who][number]) for who in sides.strip("-"))):
            halves = [empty if who == "-" else people[who][number][frame] for who in sides]
            pictures.append(np.hstack(halves))
            truth.append(list(sides))
    return pictures, np.array(truth)


def is_right(path: Path, truth: np.ndarray) -> bool:
    wanted, held = Counter(truth[truth != "-"].tolist()), []
    for track in tracking.join([tracking.track_piece(path, 0, None)]):
        frames = np.flatnonzero(has_body(track.points)) + track.first_frame
        seen = Counter(truth[frames, (body_positions(track.points)[:, 0] > 1).astype(int)].tolist())
        who, count = seen.most_common(1)[0]
        held.append(who if count >= max(0.9 * wanted[who], 0.95 * seen.total()) else "?")
    return sorted(held) == sorted(wanted)


def main() -> None:
    parser = footage.parser(__doc__)
    parser.add_argument("--pairs", type=int, default=20)
    options = parser.parse_args()
    for name in ("aec", "wlasl"):
        right: dict[str, list[bool]] = {}
        for number, people in enumerate(pairs(name, options.pairs)):
            for label, scene in SCENES.items():
                pictures, truth = compose(scene, people)
                path = footage.write(options.work / f"{name} {number} {label}.mp4", pictures)
                right.setdefault(label.partition(",")[0], []).append(is_right(path, truth))
        for label, results in right.items():
            wrong = [number for number, result in enumerate(results) if not result]
            print(f"{name:7}{label:16}{sum(results)} of {len(results)}; wrong: {wrong}", flush=True)


if __name__ == "__main__":
    main()
