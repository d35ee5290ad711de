"""Footage for the tracking benchmarks, composed from the `aec` videos and kept in a work folder."""

import argparse
from collections.abc import Iterable, Iterator
from itertools import cycle, islice, pairwise
from pathlib import Path

import av
import numpy as np
from PIL import Image, ImageFilter

from signlookup import video
from signlookup.core.spans import FPS

DATA = Path(__file__).resolve().parents[2] / "shared" / "data"
SIGNERS = ("signer-a", "signer-b")
INSET = (1020, 460)  # the left and top of a 220-pixel inset in a 1280 x 720 frame
CAMCORDER = {"x264-params": "keyint=24:bframes=2:b-adapt=0:b-pyramid=none"}


def parser(description: str) -> argparse.ArgumentParser:
    options = argparse.ArgumentParser(description=description)
    options.formatter_class = argparse.RawDescriptionHelpFormatter
    options.add_argument("--work", type=Path, required=True, help="where the footage is kept")
    return options


def write(path: Path, pictures: Iterable[np.ndarray], rate: int = FPS, megabits: int = 0) -> Path:
    """An H.264 file, unless an earlier run made it. With no bit rate, nearly lossless."""
    quality = {"b": f"{megabits}M"} | CAMCORDER if megabits else {"crf": "16"}
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        partial = path.with_suffix(".part")
        with av.open(str(partial), "w", format="mp4") as container:
            stream = container.add_stream("h264", rate, {"preset": "veryfast"} | quality)
            for number, picture in enumerate(pictures):
                if number == 0:
                    stream.codec_context.height, stream.codec_context.width = picture.shape[:2]
                container.mux(stream.encode(av.VideoFrame.from_ndarray(picture)))
            container.mux(stream.encode())
        partial.rename(path)
    return path


def source(signer: str, frames: int | None) -> Iterator[np.ndarray]:
    return video.frames(DATA / "aec" / "corpus" / f"{signer}.mp4", 0, frames)


def side_by_side(
    frames: int | None, left: Iterator[np.ndarray] | None = None
) -> Iterator[np.ndarray]:
    """Signer A on the left until her video ends, signer B on the right."""
    left = left or source(SIGNERS[0], frames)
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


def grey(signer: str, frames: int | None) -> Iterator[np.ndarray]:
    for picture in source(signer, frames):
        yield np.asarray(Image.fromarray(picture).convert("L").convert("RGB"))


def blurred(signer: str, frames: int | None) -> Iterator[np.ndarray]:
    """The head blurred in a box that follows it, and with it any hand that goes there."""
    for picture, (x, y) in zip(source(signer, frames), _noses(signer), strict=False):
        image, box = Image.fromarray(picture), (x - 40, max(y - 52, 0), x + 40, y + 36)
        image.paste(image.crop(box).filter(ImageFilter.GaussianBlur(10)), box)
        yield np.asarray(image)


def head_cropped(signer: str, frames: int | None) -> Iterator[np.ndarray]:
    """The picture begins at the nose."""
    top = int(np.median(_noses(signer)[:, 1])) // 2 * 2
    return (np.ascontiguousarray(picture[top:]) for picture in source(signer, frames))


def squeezed(signer: str, frames: int | None) -> Iterator[np.ndarray]:
    """To three quarters of the width, as 16:9 is when it is saved as 4:3."""
    for picture in source(signer, frames):
        yield np.asarray(Image.fromarray(picture).resize((164, 220)))


def _noses(signer: str) -> np.ndarray:
    with np.load(DATA / "aec" / "holistic.npz") as landmarks:
        noses = landmarks[f"corpus/{signer}"][:, 0, :2].astype(float) * 220
    return np.where(np.isnan(noses), np.nanmedian(noses, 0), noses).astype(int)


def full_hd(signer: str, frames: int) -> Iterator[np.ndarray]:
    """The signer filling the height of 1080p, at 50 pictures a second, with a camera's noise."""
    grain = np.random.default_rng(0).integers(0, 8, (7, 1080, 1920, 1), np.uint8)
    pictures = [np.minimum(picture, 247) for picture in source(signer, frames)]
    for number, (picture, following) in enumerate(pairwise(pictures + pictures[-1:])):
        for half, small in enumerate((picture, picture // 2 + following // 2)):
            frame = np.full((1080, 1920, 3), 247, np.uint8)
            frame[:, 420:1500] = Image.fromarray(small).resize(
                (1080, 1080), Image.Resampling.BILINEAR
            )
            yield frame + grain[(2 * number + half) % len(grain)]


def hd_clip(work: Path, signer: str, seconds: int, megabits: int = 17) -> Path:
    path = work / f"hd-{signer}-{seconds}s-{megabits}M.mp4"
    return write(path, full_hd(signer, seconds * FPS), 50, megabits)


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
