"""How often a piece of work finds its footage again by its motion, and how often the wrong one.

    python benchmarks/traces.py --work DIR

The first 40 s of each aec video lose their first 1.48 s, are encoded again and tracked anew. A
trace is taken every 0.8 s. Wrong places are sought in the rest of aec, and for each wlasl clip in
nine tenths of the others, many of which show the same sign or the same signer.
"""

import argparse
from pathlib import Path

import av
import numpy as np

from signlookup import tracking, video
from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.placement.fingerprints import Fingerprint, best_places, fit_error

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
CUT, END = 37, 1000
COPIES = {"trim": (23, None, 25), "hard": (32, 360, 30)}
"""Quality (CRF), height and frame rate."""


def encode(source: Path, output: Path, quality: int, height: int | None, rate: int) -> Path:
    pictures = list(video.frames(source, CUT, END, height=height))
    with av.open(str(output), "w") as container:
        stream = container.add_stream("libx264", rate, {"crf": str(quality), "preset": "veryfast"})
        stream.codec_context.height, stream.codec_context.width = pictures[0].shape[:2]
        for frame in range(len(pictures) * rate // FPS):
            picture = av.VideoFrame.from_ndarray(pictures[frame * FPS // rate], format="rgb24")
            container.mux(stream.encode(picture))
        container.mux(stream.encode())
    return output


def tracked(work: Path, signer: str, copy: str) -> Track:
    kept, source = work / f"{signer}-{copy}.npz", DATA / f"aec/corpus/signer-{signer}.mp4"
    if not kept.exists():
        if copy in COPIES:
            source = encode(source, kept.with_suffix(".mp4"), *COPIES[copy])
        track = max(tracking.track(source, 0, END), key=lambda track: len(track.points))
        np.savez(kept, points=track.points, first=track.first_frame)
    with np.load(kept) as saved:
        return Track(saved["points"], int(saved["first"]))


def stored(track: Track, middle: int) -> Fingerprint:
    return Fingerprint.parse(Fingerprint.of(track, middle).text())


def main() -> None:
    options = argparse.ArgumentParser(description=__doc__)
    options.add_argument("--work", type=Path, required=True)
    work = options.parse_args().work
    work.mkdir(parents=True, exist_ok=True)
    middles = range(CUT + 13, END - 20, 20)
    fingerprints = {
        s: [stored(tracked(work, s, "orig"), middle) for middle in middles] for s in "ab"
    }
    count = 2 * len(middles)
    for copy in COPIES:
        alone = helped = wrong = misled = 0
        for signer, own in fingerprints.items():
            track = tracked(work, signer, copy)
            for middle, fingerprint, place in zip(
                middles, own, best_places(own, [track]), strict=True
            ):
                right = bool(place and abs(place.frame - (middle - CUT)) <= 2)
                alone, wrong = alone + right, wrong + bool(place and not right)
                helped += right or fit_error(fingerprint, track, middle - CUT) <= 1
                misled += fit_error(fingerprint, track, (middle + 300) % (END - 100)) <= 1
        print(
            f"{copy}: of {count}, {alone} found alone, {helped} with a neighbour's shift, "
            f"{wrong} misplaced, {misled} misled by a wrong shift"
        )

    with np.load(DATA / "aec/holistic.npz") as saved:
        rest = [Track(saved[f"corpus/signer-{signer}"][END + 100 :]) for signer in "ab"]
    wrong = sum(map(bool, best_places([*fingerprints["a"], *fingerprints["b"]], rest)))
    print(f"the rest of aec: {wrong} of {count} misplaced")

    with np.load(DATA / "wlasl/holistic.npz") as saved:
        clips = [Track(saved[key]) for key in saved.files if key.startswith("corpus")]
    wrong = 0
    for fold in range(10):
        asked = [stored(clip, len(clip.points) // 2) for clip in clips[fold::10]]
        others = (clip for number, clip in enumerate(clips) if number % 10 != fold)
        wrong += sum(map(bool, best_places(asked, others)))
    print(f"wlasl: {wrong} of {len(clips)} misplaced")


if __name__ == "__main__":
    main()
