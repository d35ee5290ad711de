"""`signlookup index`, start to finish, against MediaPipe Holistic or another tree of the source.

    python benchmarks/tracking_speed.py aec 1080p50 --work DIR [--beside TREE]

The programs take turns on the same cores, and start-up counts for all of them. TREE is a checkout
of another commit, with its tracking models in place.

Holistic runs as one process on each core, on the same 25 frames a second from the same decoder.
Its time is its start-up, plus all the frames at its rate over stretches spread through the footage.
It is left out unless it is installed, which needs OpenGL libraries, Python 3.11 or 3.12 and
`pip install '.[holistic]'`.

Ends with where the tracker's time goes. Needs Linux.
"""

import multiprocessing
import os
import re
import tempfile
import time
from collections import Counter
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any
from unittest.mock import patch

import numpy as np
import startup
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


def holistic_on_core(core: int, parts: list[Stretch]) -> tuple[float, float]:
    """The moment at which the first frame is done, and the frames a second after that."""
    os.sched_setaffinity(0, {core})
    os.dup2(os.open(os.devnull, os.O_WRONLY), 2)
    import mediapipe

    count, seconds, ready = 0, 0.0, 0.0
    with mediapipe.solutions.holistic.Holistic() as holistic:
        for part in parts:
            frames = video.frames(*part)
            holistic.process(next(frames))
            began = time.monotonic()
            ready = ready or began
            for frame in frames:
                holistic.process(frame)
                count += 1
            seconds += time.monotonic() - began
    return ready, count / seconds


def holistic_seconds(videos: list[Path], count: int) -> float:
    cores = sorted(os.sched_getaffinity(0))
    parts = stretches(videos, count * len(cores), 2 * FPS)
    shares = [parts[n :: len(cores)] for n in range(len(cores))]
    began = time.monotonic()
    with ProcessPoolExecutor(len(cores), multiprocessing.get_context("spawn")) as pool:
        ready, rates = zip(*pool.map(holistic_on_core, cores, shares), strict=True)
    return max(ready) - began + sum(video.probe(path).frames for path in videos) / sum(rates)


def index_seconds(tree: Path, videos: list[Path]) -> float:
    with tempfile.TemporaryDirectory() as folder:
        return startup.seconds(tree, "index", "--index", f"{folder}/index", *videos)


def compare(programs: dict[str, Callable[[], float]], frames: int, rounds: int) -> None:
    """Print each program's speed, and how many times as fast the first is, with standard errors."""
    times: dict[str, list[float]] = {name: [] for name in programs}
    for number in range(rounds):
        for name in reversed(programs) if number % 2 else programs:
            times[name].append(programs[name]())
    ours = np.array(next(iter(times.values())))
    print(f"{'':20}{'seconds':>9}{'frames/s':>10}{'this tree is':>14}")
    for name, seconds in times.items():
        ratios, mean = seconds / ours, np.mean(seconds)
        error = f" +- {ratios.std(ddof=1) / rounds**0.5:.2f}" if rounds > 1 else ""
        print(f"{name:20}{mean:9.1f}{frames / mean:10.1f}{ratios.mean():12.2f} x{error}")


def processor() -> str:
    """Its name, and the instructions that make 8-bit layers fast."""
    facts = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.MULTILINE))
    flags = facts.get("flags", facts.get("Features", "")).split()
    useful = [f for f in flags if f in ("avx2", "avx_vnni", "avx512_vnni", "asimddp", "i8mm")]
    model = [f"{key} {facts[key]}" for key in ("cpu family", "model", "CPU part") if key in facts]
    return f"{facts.get('model name', 'ARM')} ({', '.join(model + useful)})"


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
            mediapipe_models,
            "run",
            timed(mediapipe_models.run, lambda model, *_: Path(model.name).name),
        ),
        patch.object(Picture, "rgb", timed(Picture.rgb, lambda *_: "cutting out regions")),
        patch.object(Crop, "pictures", pictures),
    ):
        for part in parts:
            timed(tracking.track_piece, lambda *_: "the rest")(*part)
    frames = sum(min(end, video.probe(path).frames) - start for path, start, end in parts)
    print(f"\n{'tracker, per frame':36}{'ms':>6}{'calls':>7}")
    for name, seconds in spent.most_common():
        print(f"{name:36}{1000 * seconds / frames:6.2f}{calls[name] / frames:7.2f}")
    print(f"{'all':36}{1000 * spent.total() / frames:6.2f}")


def main() -> None:
    parser = footage.parser(__doc__)
    add = parser.add_argument
    add("footage", choices=("aec", "1080p50"), nargs="+")
    add("--beside", type=Path, metavar="TREE")
    add("--rounds", type=int, default=3, help="how often each program runs")
    add("--seconds", type=int, help="of each signer; default: all of aec, or 120 at 1080p50")
    add("--megabits", type=int, nargs="+", default=[4, 17], help="a second, at 1080p50")
    add("--stretches", type=int, default=4, help="of 2 seconds, for Holistic on each core")
    options, here = parser.parse_args(), Path(__file__).resolve().parents[1]
    print(f"{processor()}, {len(os.sched_getaffinity(0))} cores")
    for name in options.footage:
        for megabits in options.megabits if name == "1080p50" else [0]:
            videos = prepare(name, options.seconds, megabits, options.work.resolve())
            frames = sum(video.probe(path).frames for path in videos)
            programs = {"this tree": partial(index_seconds, here, videos)}
            if options.beside:
                programs["other tree"] = partial(index_seconds, options.beside.resolve(), videos)
            if find_spec("mediapipe"):
                programs["Holistic"] = partial(holistic_seconds, videos, options.stretches)
            rate = f" at {megabits} Mbit/s" if megabits else ""
            print(f"\n{name}{rate}: {frames / FPS:.0f} s of footage", flush=True)
            compare(programs, frames, options.rounds)
            profile(stretches(videos, options.stretches, 6 * FPS))


if __name__ == "__main__":
    main()
