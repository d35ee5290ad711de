"""The I3D extractor's speed in each precision, and how far its features are from the plain ones.

    python ../shared/i3d/kinetics.py kinetics.pt
    OMP_NUM_THREADS=1 python benchmarks/i3d_speed.py kinetics.pt
    OMP_NUM_THREADS=1 ONEDNN_MAX_CPU_ISA=AVX2 python benchmarks/i3d_speed.py kinetics.pt

The plain network is torch's own layers in float32, run on each window by itself. All variants
encode the same clips of aec in turn, decoding included. Speed-ups are paired by clip.
"""

import argparse
import time
from functools import cached_property
from pathlib import Path

import numpy as np
from landmarks import DATA

from signlookup.core.spans import FPS
from signlookup.core.tracks import Track
from signlookup.features import i3d
from signlookup.features.i3d.extractor import I3DExtractor
from signlookup.features.i3d.recipes import read_settings
from signlookup.models.i3d import I3DNetwork, for_inference
from signlookup.models.i3d_convolutions import has_bfloat16, has_int8
from signlookup.tracking.boxes import signing_box

SIGNERS = ("signer-a", "signer-b")


class PlainExtractor(I3DExtractor):
    @cached_property
    def _inference_network(self) -> I3DNetwork:
        return for_inference(self.network, self.device)


def variants(loaded: I3DExtractor) -> dict[str, I3DExtractor]:
    def variant(kind: type[I3DExtractor], bits: int, windows: str = "exact") -> I3DExtractor:
        settings = read_settings({"size": loaded.settings.size, "windows": windows}, loaded.recipe)
        extractor = kind(loaded.recipe, loaded.network, settings, loaded.device)
        extractor.bits = bits
        return extractor

    on_cpu = loaded.device.type == "cpu"
    available = {32: True, 16: has_bfloat16() or not on_cpu, 8: has_int8() and on_cpu}
    widths = [bits for bits, usable in available.items() if usable]
    return {
        "plain": variant(PlainExtractor, 32),
        **{f"{bits} bits": variant(I3DExtractor, bits) for bits in widths},
        "shared": variant(I3DExtractor, 8, "shared"),
    }


def clips(count: int, frames: int) -> list[tuple[Track, Path]]:
    """Clips from all over both videos, by each signer in turn."""
    found = []
    with np.load(DATA / "aec" / "holistic.npz") as landmarks:
        for number in range(count):
            name = SIGNERS[number % 2]
            points = landmarks[f"corpus/{name}"].astype(np.float32)
            start = len(points) * (number + 1) // (count + 2) // 4 * 4  # A window lies there.
            track = Track(points[start : start + frames], start, signing_box(points, 1.0))
            found.append((track, DATA / "aec" / "corpus" / f"{name}.mp4"))
    return found


def centred_cosines(found: list[np.ndarray], plain: list[np.ndarray]) -> np.ndarray:
    """Compare features less the plain ones' mean for their signer, as all are much alike."""
    cosines = []
    for signer in range(len(SIGNERS)):
        x, y = (np.concatenate(side[signer::2]).astype(np.float32) for side in (found, plain))
        x, y = x[y.any(1)], y[y.any(1)]
        x, y = x - y.mean(0), y - y.mean(0)
        cosines.append((x * y).sum(1) / np.linalg.norm(x, axis=1) / np.linalg.norm(y, axis=1))
    return np.concatenate(cosines)


def main() -> None:
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    parser.add_argument("weights", type=Path)
    parser.add_argument("--recipe", default="", help="default: the one that the weights show")
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--clips", type=int, default=4, help="at least 2")
    parser.add_argument("--frames", type=int, default=61, help="in each clip")
    parser.add_argument("--only", nargs="+", metavar="VARIANT", help="those to compare with plain")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    settings = {"size": args.size}
    loaded = i3d.load(args.recipe, weights=args.weights, settings=settings, device=args.device)
    extractors, chosen = variants(loaded), clips(args.clips, args.frames)
    if args.only:
        extractors = {name: extractors[name] for name in ("plain", *args.only)}
    clock = time.process_time if loaded.device.type == "cpu" else time.perf_counter
    track, video = chosen[0]
    for extractor in extractors.values():  # The first call prepares the network.
        extractor.encode(track.cut(track.first_frame, track.first_frame + 5), video)

    seconds = {name: np.zeros(len(chosen)) for name in extractors}
    features = {name: [] for name in extractors}
    for number, clip in enumerate(chosen):
        for name, extractor in extractors.items():
            began = clock()
            features[name].append(extractor.encode(*clip)[:: extractor.settings.stride])
            seconds[name][number] = clock() - began

    print("| Variant | Seconds for a second | Speed-up | Centred cosine | Lowest |")
    for name, taken in seconds.items():
        ratios, cosines = (
            seconds["plain"] / taken,
            centred_cosines(features[name], features["plain"]),
        )
        print(
            f"| {name} | {taken.mean() * FPS / args.frames:.2f} "
            f"| {ratios.mean():.2f} ± {ratios.std(ddof=1) / len(ratios) ** 0.5:.2f} "
            f"| {cosines.mean():.4f} | {cosines.min():.4f} |"
        )


if __name__ == "__main__":
    main()
