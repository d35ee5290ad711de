"""How long `signlookup search CLIP` takes from start to finish, beside another tree of the source.

    python benchmarks/startup.py --work DIR [--beside TREE]

Each tree indexes 20 seconds of `aec` and searches it for five queries, one command each, in turns.
TREE is a checkout of another commit, with its tracking models in place.
"""

import os
import subprocess
import sys
import time
from pathlib import Path
from statistics import median

import tracking_footage as footage

from signlookup.core.spans import FPS


def environment_of(tree: Path) -> dict[str, str]:
    """In which Python imports signlookup from that tree."""
    paths = os.pathsep.join(str(tree / part) for part in ("", "cli", "index", "migrations"))
    return os.environ | {"PYTHONPATH": paths}


def seconds(tree: Path, *arguments: object) -> float:
    command = [sys.executable, "-m", "signlookup_cli", *map(str, arguments)]
    began = time.monotonic()
    subprocess.run(command, check=True, capture_output=True, cwd=tree, env=environment_of(tree))
    return time.monotonic() - began


def main() -> None:
    parser = footage.parser(__doc__)
    parser.add_argument("--beside", type=Path, metavar="TREE")
    options = parser.parse_args()
    work = options.work.resolve()
    trees = [Path(__file__).resolve().parents[1], *filter(None, [options.beside])]
    video = footage.write(work / "short.mp4", footage.source(footage.SIGNERS[0], 20 * FPS))
    indexes = {tree.resolve(): work / f"index-{number}" for number, tree in enumerate(trees)}
    for tree, index in indexes.items():
        seconds(tree, "index", video, "--index", index)
    times = [
        [seconds(tree, "search", clip, "--index", index) for tree, index in indexes.items()]
        for clip in sorted((footage.DATA / "aec" / "queries").iterdir())[::62]
    ]
    for tree, own in zip(indexes, zip(*times, strict=True), strict=True):
        print(f"{median(own):.2f} s  {tree}")


if __name__ == "__main__":
    main()
