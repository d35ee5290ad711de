"""I3D along time against the paper's one window per frame: speed, drift of the features, memory.

    python benchmarks/i3d_speed.py ../shared/data/aec
    python benchmarks/i3d_speed.py ../shared/data/aec --recipe r50-imagenet --size 112

Both modes encode the same footage through the extractor, decoding included. Without `--weights`,
an Inception recipe gets random weights: they take as long as trained ones, but their drift says
little about a trained network's.
"""

import argparse
import json
import resource
import time
from pathlib import Path

import numpy as np
import torch

from signlookup.core.tracks import Track
from signlookup.features.i3d.checkpoints import load_network
from signlookup.features.i3d.extractor import I3DExtractor
from signlookup.features.i3d.recipes import WINDOW, find_recipe, read_settings
from signlookup.models.i3d import Inception
from signlookup.models.torch_files import choose_device


def random_inception(mlp: bool) -> Inception:
    torch.manual_seed(0)
    network = Inception(mlp=mlp).eval()
    for parameter in network.parameters():
        if parameter.ndim > 1:
            torch.nn.init.kaiming_normal_(parameter)
    return network


def unit(rows: np.ndarray) -> np.ndarray:
    return rows / np.linalg.norm(rows, axis=1, keepdims=True)


def drift(shared: np.ndarray, exact: np.ndarray) -> dict[str, float]:
    """Plain cosines are all near 1, as the features are positive, so centred ones are given too."""
    centred = unit(shared - shared.mean(0)) @ unit(exact - exact.mean(0)).T
    return {
        "cosine": np.sum(shared * exact, axis=1).mean(),
        "centred cosine": centred.diagonal().mean(),
        "nearest exact window is its own": np.mean(centred.argmax(1) == np.arange(len(exact))),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("aec", type=Path)
    parser.add_argument("--recipe", default="bsl1k")
    parser.add_argument("--weights", type=Path)
    parser.add_argument("--size", type=int, default=224)
    parser.add_argument("--frames", type=int, default=400, help="encoded along time")
    parser.add_argument("--windows", type=int, default=24, help="encoded one by one")
    parser.add_argument("--device", default="cpu")
    args = parser.parse_args()

    recipe, device = find_recipe(args.recipe), choose_device(args.device)
    if args.weights or recipe.network == "resnet":
        network = load_network(recipe, args.weights)
    else:
        network = random_inception(recipe.network == "inception+mlp")
    video = args.aec / "corpus" / "signer-a.mp4"
    points = np.load(args.aec / "holistic.npz")["corpus/signer-a"].astype(np.float32)
    clock = time.process_time if device.type == "cpu" else time.perf_counter

    def encode(frames: int, **settings: int | str) -> tuple[np.ndarray, float]:
        chosen = read_settings({"size": args.size, **settings}, recipe)
        extractor = I3DExtractor(recipe, network, chosen, device)
        extractor.encode(Track(points[100:102], 100), video)  # folds the batch norms
        started = clock()
        features = extractor.encode(Track(points[100 : 100 + frames], 100), video)
        return features.astype(np.float32), clock() - started

    shared, shared_time = encode(args.frames, windows="shared")
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    # Windows that do not overlap: each costs what it would at stride 1, and they cover more signs.
    span = min(args.frames, (args.windows - 1) * WINDOW + 1)
    exact, exact_time = encode(span, windows="exact", stride=WINDOW)
    exact_rate = (-(-(span - 1) // WINDOW) + 1) / exact_time

    rows = np.arange(WINDOW, span - WINDOW, WINDOW)
    rows = rows[shared[rows].any(1) & exact[rows].any(1)]
    figures = {
        "frames a second, shared": args.frames / shared_time,
        "frames a second, exact": exact_rate,
        "ratio": args.frames / shared_time / exact_rate,
        "peak MB, shared": peak,
        "windows compared": len(rows),
        **drift(shared[rows], exact[rows]),
    }
    print(json.dumps({name: round(float(value), 3) for name, value in figures.items()}))


if __name__ == "__main__":
    main()
