"""The share of raised hands that is lost in plain and in spoilt footage.

python benchmarks/lost_hands.py VIDEO... [--seconds 8]
"""

import argparse
from collections.abc import Callable
from pathlib import Path
from tempfile import TemporaryDirectory

import av
import numpy as np
from PIL import Image, ImageFilter

from signlookup import tracking, video
from signlookup.core.spans import FPS
from signlookup.indexing.track_stats import hands_lost

Spoil = Callable[[Image.Image], Image.Image]


def small(height: int) -> Spoil:
    return lambda image: image.resize((round(image.width * height / image.height), height))


def blurred(share: float) -> Spoil:
    return lambda image: image.filter(ImageFilter.GaussianBlur(share * image.height))


def dark(light: float) -> Spoil:
    noise = np.random.default_rng(0)

    def spoil(image: Image.Image) -> Image.Image:
        pixels = np.asarray(image) * light + noise.normal(0, 3, (image.height, image.width, 1))
        return Image.fromarray(pixels.clip(0, 255).astype(np.uint8))

    return spoil


KINDS: dict[str, Spoil] = {
    "plain": lambda image: image,
    "120 pixels high": small(120),
    "64 pixels high": small(64),
    "blurred by 1% of the height": blurred(0.01),
    "blurred by 2%": blurred(0.02),
    "a quarter of the light": dark(0.25),
    "a tenth of the light": dark(0.1),
}


def write(source: Path, seconds: float, spoil: Spoil, path: Path) -> None:
    with av.open(path, "w") as container:
        stream = container.add_stream("libx264", FPS, {"preset": "ultrafast", "crf": "23"})
        for frame in video.frames(source, 0, round(seconds * FPS), height=360):
            pixels = np.asarray(spoil(Image.fromarray(frame)))
            height, width = (side // 2 * 2 for side in pixels.shape[:2])
            if not stream.codec_context.is_open:
                stream.height, stream.width = height, width
            even = np.ascontiguousarray(pixels[:height, :width])
            container.mux(stream.encode(av.VideoFrame.from_ndarray(even, format="rgb24")))
        container.mux(stream.encode())


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("videos", type=Path, nargs="+")
    parser.add_argument("--seconds", type=float, default=8)
    options = parser.parse_args()
    for kind, spoil in KINDS.items():
        shares = []
        for source in options.videos:
            with TemporaryDirectory() as folder:
                write(source, options.seconds, spoil, path := Path(folder, "spoilt.mp4"))
                tracks = tracking.join([tracking.track_piece(path, 0, None)])
            longest = max(tracks, key=lambda track: len(track.points), default=None)
            shares.append(f"{hands_lost(longest.points):.0%}" if longest else "nobody found")
        print(f"{kind}: {', '.join(shares)}", flush=True)


if __name__ == "__main__":
    main()
