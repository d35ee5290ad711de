"""Footage for the tracking benchmarks, composed from the `aec` videos and kept in a work folder."""

from collections.abc import Iterable, Iterator
from itertools import cycle, islice
from pathlib import Path

import av
import numpy as np
from PIL import Image

from signlookup import video
from signlookup.timeline import FPS

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SIGNERS = ("signer-a", "signer-b")
INSET = (1020, 460)  # the left and top of a 220-pixel inset in a 1280 x 720 frame


def write(
    path: Path, pictures: Iterable[np.ndarray], rate: int = FPS, crf: int | None = 16
) -> Path:
    """An H.264 file, unless an earlier run made it. With no `crf`, a camera's 17 Mbit/s."""
    quality = {"crf": str(crf)} if crf else {"b": "17M"}
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        with av.open(str(partial), "w", format="mp4") as container:
            stream = container.add_stream("h264", rate, {"preset": "veryfast"} | quality)
            for number, picture in enumerate(pictures):
                if number == 0:
                    stream.height, stream.width = picture.shape[:2]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
            container.mux(stream.encode())
        partial.rename(path)
    return path


def source(signer: str, frames: int | None) -> Iterator[np.ndarray]:
    return video.frames(DATA / "aec" / "corpus" / f"{signer}.mp4", 0, frames)


def side_by_side(frames: int | None) -> Iterator[np.ndarray]:
    """Signer A on the left until her video ends, signer B on the right."""
    left = source(SIGNERS[0], frames)
    for right in source(SIGNERS[1], frames):
        yield np.hstack([next(left, np.full_like(right, 255)), right])


def inset(signer: str, frames: int | None) -> Iterator[np.ndarray]:
    """The signer in a corner of a 720p programme that pans all the time and cuts every 5 s."""
    random = np.random.default_rng(0)
    shots = [
        np.asarray(Image.fromarray(noise).resize((1280 + 250, 720), Image.Resampling.BICUBIC))
        for noise in random.integers(0, 256, (4, 12, 24, 3), np.uint8)
    ]
    left, top = INSET
    for number, picture in enumerate(source(signer, frames)):
        shot, pan = divmod(number, 5 * FPS)
        frame = shots[shot % len(shots)][:, 2 * pan : 2 * pan + 1280].copy()
        frame[top : top + picture.shape[0], left : left + picture.shape[1]] = picture
        yield frame


def full_hd(signer: str, frames: int) -> Iterator[np.ndarray]:
    """The signer filling the height of 1080p, at 50 pictures a second, with a camera's noise."""
    grain = np.random.default_rng(0).integers(0, 8, (7, 1080, 1920, 1), np.uint8)
    previous = None
    for number, picture in enumerate(source(signer, frames)):
        between = picture if previous is None else picture // 2 + previous // 2
        for half, small in enumerate((between, picture)):
            frame = np.full((1080, 1920, 3), 247, np.uint8)
            large = Image.fromarray(np.minimum(small, 247)).resize(
                (1080, 1080), Image.Resampling.BILINEAR
            )
            frame[:, 420:1500] = np.asarray(large)
            yield frame + grain[(2 * number + half) % len(grain)]
        previous = picture


def repeat(clip: Path, path: Path, seconds: float) -> Path:
    """A long video made of a clip's packets over and over, without encoding."""
    with av.open(str(clip)) as short, av.open(str(path), "w") as long:
        stream = short.streams.video[0]
        copy = long.add_stream_from_template(stream)
        packets = [
            (bytes(p), p.pts, p.dts, p.duration, p.is_keyframe)
            for p in short.demux(stream)
            if p.size
        ]
        count = round(seconds / video.probe(clip).duration) * len(packets)
        for number, (data, pts, dts, duration, key) in enumerate(islice(cycle(packets), count)):
            shift = number // len(packets) * stream.duration
            packet = av.Packet(data)
            packet.pts, packet.dts, packet.duration = pts + shift, dts + shift, duration
            packet.stream, packet.time_base, packet.is_keyframe = copy, stream.time_base, key
            long.mux(packet)
    return path
