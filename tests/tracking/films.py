"""Films of drawn signers who share a picture."""

from functools import cache
from itertools import islice

import av
import numpy as np
from PIL import Image, ImageFilter

from signlookup import demo

GLOSSES, FRAMES, ASPECT = ["SUN", "RIVER"], 48, 1.25
SIGNERS = {"A": demo.RIGHT_HANDED, "B": demo.LEFT_HANDED}


@cache
def perform(signer):
    frames = np.stack(list(islice(demo.draw_frames(GLOSSES, signer)[0], FRAMES)))
    return frames, demo.landmarks(GLOSSES, signer)[0][:FRAMES]


def write_film(path, frames):
    with av.open(path, "w") as container:
        stream = container.add_stream("h264", 25, {"preset": "ultrafast", "crf": "16"})
        stream.codec_context.height, stream.codec_context.width = frames[0].shape[:2]
        for frame in frames:
            container.mux(stream.encode(av.VideoFrame.from_ndarray(frame)))
        container.mux(stream.encode())
    return path


def scene(shots):
    """Each shot says who is left and who right: "A-", "AB". In lower case, the face is blurred."""
    return np.concatenate([np.concatenate([_half(who) for who in shot], axis=2) for shot in shots])


def _half(who):
    if who == "-":
        return np.full_like(_half("A"), 200)
    frames, points = perform(SIGNERS[who.upper()])
    if who.isupper():
        return frames
    x, y = (points[0, 0, :2] * frames.shape[1]).astype(int)
    box, images = (x - 55, y - 70, x + 55, y + 50), [Image.fromarray(frame) for frame in frames]
    for image in images:
        image.paste(image.crop(box).filter(ImageFilter.GaussianBlur(25)), box)
    return np.stack(images)


def in_shots(track):
    """For each shot, the side on which the track is seen for nearly all of it: L, R or -."""
    across = np.full(-(-track.end_frame // FRAMES) * FRAMES, np.nan)
    across[track.first_frame : track.end_frame] = track.points[:, 0, 0]
    sides = ""
    for shot in across.reshape(-1, FRAMES):
        shares = np.mean(shot < ASPECT), np.mean(shot > ASPECT), np.mean(np.isnan(shot))
        sides += "LR-"[np.argmax(shares)] if max(shares) > 0.9 else "?"
    return sides.rstrip("-")
