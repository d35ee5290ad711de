"""This module finds the numbers that other programs give to the pictures of a video file."""

from pathlib import Path

import numpy as np

from signlookup.video.container import is_avi, open_video, origin, probe, seconds


def picture_times(path: Path) -> np.ndarray:
    """List when each of a file's own pictures comes on screen, in seconds, without decoding any."""
    info, times = probe(path), []
    for part, end in zip(
        info.parts, [*(p.start for p in info.parts[1:]), info.duration], strict=True
    ):
        with open_video(path, part) as (container, stream):
            packets = (p for p in container.demux(stream) if p.size and not p.is_discard)
            stamps = [packet.dts if is_avi(container) else packet.pts for packet in packets]
            if None in stamps:  # Old MPEG streams stamp only some pictures, and have a steady rate.
                times.append(np.linspace(part.start, end, len(stamps), endpoint=False))
            else:
                zero = origin(container) - part.start
                times.append(np.sort([seconds(stamp, stream) - zero for stamp in stamps]))
    return np.concatenate(times)
