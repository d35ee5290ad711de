"""`signlookup index`, start to finish, against MediaPipe Holistic alone on the same cores.

    python benchmarks/tracking_speed.py aec --work DIR
    python benchmarks/tracking_speed.py 1080p50 --work DIR

Holistic runs as one process on each core, on the same 25 frames a second from the same decoder.
Its rate is taken over stretches spread through the footage, before and after `index` since a
machine's speed drifts, and leaves out its start-up.
Ends with where the tracker's time goes. Needs Linux, OpenGL libraries, Python 3.11 or 3.12 and
`pip install '.[holistic]'`.
"""

import multiprocessing
import os
import subprocess
import sys
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any
from unittest.mock import patch

import tracking_footage as footage

from signlookup import tracking, video
from signlookup.core.spans import FPS
from signlookup.tracking import mediapipe_models
from signlookup.tracking.pictures import Crop, Picture

Stretch = tuple[Path, int, int]
CLIP_SECONDS = 10


def prepare(name: str, seconds: int | None, megabits: int, work: Path) -> list[Path]:
    videos = []
    for signer in footage.SIGNERS:
        if name == "1080p50":
            path = work / f"{name}-{signer}-{seconds}-{megabits}M.mp4"
            length = min(CLIP_SECONDS, seconds or CLIP_SECONDS)
            clip = footage.hd_clip(work, signer, length, megabits)
            videos.append(footage.repeat(clip, path, seconds or 120))
        elif seconds:
            path = work / f"{name}-{signer}-{seconds}.mp4"
            videos.append(footage.write(path, footage.source(signer, seconds * FPS)))
        else:
            videos.append(footage.DATA / "aec" / "corpus" / f"{signer}.mp4")
    return videos


def stretches(videos: list[Path], count: int, frames: int) -> list[Stretch]:
    """Spread evenly over the videos laid end to end."""
    lengths = [video.probe(path).frames for path in videos]
    found = []
    for number in range(count):
        middle, which = int((number + 0.5) / count * sum(lengths)), 0
        while middle >= lengths[which]:
            middle, which = middle - lengths[which], which + 1
        start = max(0, min(middle, lengths[which] - frames))
        found.append((videos[which], start, start + frames))
    return found


def holistic_rate(core: int, parts: list[Stretch]) -> float:
    """Frames a second on one core."""
    os.sched_setaffinity(0, {core})
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    import mediapipe

    count, seconds = 0, 0.0
    with mediapipe.solutions.holistic.Holistic() as holistic:
        for part in parts:
            frames = video.frames(*part)
            holistic.process(next(frames))
            began = time.perf_counter()
            for frame in frames:
                holistic.process(frame)
                count += 1
            seconds += time.perf_counter() - began
    return count / seconds


def index_seconds(videos: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        command = [sys.executable, "-m", "signlookup_cli", "index", "--index", f"{folder}/index"]
        began = time.perf_counter()
        subprocess.run([*command, *map(str, videos)], check=True)
        return time.perf_counter() - began


def profile(parts: list[Stretch]) -> None:
    spent: Counter[str] = Counter()
    calls: Counter[str] = Counter()

    def timed(function: Callable, name: Callable[..., str]) -> Callable:
        def call(*arguments: Any, **options: Any) -> Any:
            began, inner = time.process_time(), spent.total()
            result = function(*arguments, **options)
            spent[name(*arguments)] += time.process_time() - began - (spent.total() - inner)
            calls[name(*arguments)] += 1
            return result

        return call

    def pictures(view: Crop, start: int, end: int) -> Any:
        stream, step = decode(view, start, end), timed(next, lambda *_: "decoding")
        return iter(lambda: step(stream, None), None)

    tracking.track_piece(parts[0][0], 0, 8)  # Loads the models.
    decode = Crop.pictures
    with (
        patch.object(
            mediapipe_models, "run", timed(mediapipe_models.run, lambda name, *_: Path(name).name)
        ),
        patch.object(Picture, "rgb", timed(Picture.rgb, lambda *_: "cutting out regions")),
        patch.object(Crop, "pictures", pictures),
    ):
        for part in parts:
            timed(tracking.track_piece, lambda *_: "the rest")(*part)
    frames = sum(min(end, video.probe(path).frames) - start for path, start, end in parts)
    print(f"\n{'tracker, per frame':36}{'ms':>6}{'calls':>7}")
    for name, seconds in spent.most_common():
        print(f"{name:36}{1000 * seconds / frames:6.1f}{calls[name] / frames:7.2f}")
    print(f"{'all':36}{1000 * spent.total() / frames:6.1f}")


def main() -> None:
    parser = footage.parser(__doc__)
    add = parser.add_argument
    add("footage", choices=("aec", "1080p50"))
    add("--seconds", type=int, help="of each signer; default: all of aec, or 120 at 1080p50")
    add("--megabits", type=int, default=17, help="a second, at 1080p50")
    add("--stretches", type=int, default=4, help="of 2 seconds, for Holistic on each core")
    options = parser.parse_args()
    videos = prepare(options.footage, options.seconds, options.megabits, options.work)
    frames = sum(video.probe(path).frames for path in videos)
    cores = sorted(os.sched_getaffinity(0))

    parts = stretches(videos, options.stretches * len(cores), 2 * FPS)
    shares = [parts[n :: len(cores)] for n in range(len(cores))]

    def holistic() -> float:
        with ProcessPoolExecutor(len(cores), multiprocessing.get_context("spawn")) as pool:
            return sum(pool.map(holistic_rate, cores, shares))

    before, ours, after = holistic(), frames / index_seconds(videos), holistic()
    peer = (before + after) / 2

    print(f"{options.footage}: {frames / FPS:.0f} s of footage, {len(cores)} cores")
    for name, rate in (("Holistic alone", peer), ("signlookup index", ours)):
        print(f"{name:20}{rate:7.1f} frames/s{rate / FPS:6.2f} x real time")
    print(f"{'ratio':20}{ours / peer:7.1f}")
    profile(stretches(videos, options.stretches, 6 * FPS))


if __name__ == "__main__":
    main()
