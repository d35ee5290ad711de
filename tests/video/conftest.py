"""Awkward video files whose every picture shows the time at which it is due."""

from fractions import Fraction

import av
import numpy as np
import pytest

BITS = 12
WIDTH, HEIGHT = 16 * BITS, 96
TICK = Fraction(1, 200)
QUICK = {
    "h264": {"preset": "superfast"},
    "libx265": {"preset": "ultrafast", "x265-params": "log-level=none:pools=none"},
    "libsvtav1": {"preset": "12"},
    "libvpx": {"deadline": "realtime", "cpu-used": "8"},
    "libvpx-vp9": {"deadline": "realtime", "cpu-used": "8"},
}


class Clock:
    @staticmethod
    def picture(seconds):
        """Red at the top left; along the bottom, the time in binary."""
        picture = np.zeros((HEIGHT, WIDTH, 3), np.uint8)
        picture[:32, :48, 0] = 255
        bits = round(seconds / TICK) >> np.arange(BITS) & 1
        picture[48:] = 255 * bits.repeat(16)[:, None]
        return picture

    @staticmethod
    def read(picture):
        high, wide = picture.shape[:2]
        cells = picture[3 * high // 4, ((np.arange(BITS) + 0.5) * wide / BITS).astype(int), 1]
        return float(((cells > 128) << np.arange(BITS)).sum() * TICK)

    def write(
        self,
        path,
        codec="h264",
        rate=25,
        *,
        seconds=3,
        times=None,
        offset=0,
        container=None,
        options=None,
        muxing=None,
        change=None,
        prepare=None,
        sound=False,
    ):
        """`times` overrides the rate; `change(picture)` and `prepare(stream)` add an oddity."""
        step = Fraction(1, 1000) if times else 1 / Fraction(rate)
        times = times or [n / Fraction(rate) for n in range(round(seconds * rate))]
        with av.open(f"file:{path}", "w", format=container, options=muxing or {}) as output:
            stream = output.add_stream(codec, rate, QUICK.get(codec, {}) | (options or {}))
            encoder = stream.codec_context
            encoder.time_base = step
            encoder.gop_size = 30
            encoder.thread_count = 1
            encoder.bit_rate = 1_000_000
            encoder.pix_fmt = {"gif": "rgb8", "mjpeg": "yuvj420p"}.get(codec, "yuv420p")
            if prepare:
                prepare(stream)
            audio = output.add_stream("mp2", 48000, layout="mono") if sound else None
            for number, time in enumerate(times):
                picture = np.ascontiguousarray((change or np.asarray)(self.picture(time)))
                if number == 0:
                    encoder.height, encoder.width = picture.shape[:2]
                frame = av.VideoFrame.from_ndarray(picture)
                frame.pts, frame.time_base = round((time + offset) / step), step
                output.mux(stream.encode(frame))
                if audio:
                    samples = np.zeros((1, round(48000 / rate)), np.int16)
                    silence = av.AudioFrame.from_ndarray(samples, layout="mono")
                    silence.sample_rate, silence.pts = 48000, round((time + offset) * 48000)
                    output.mux(audio.encode(silence))
            output.mux(stream.encode())
        return path


@pytest.fixture(scope="session")
def clock():
    return Clock()
