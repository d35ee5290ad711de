"""Clips as people record them, composed from bare ones as landmarks or as video."""

from collections.abc import Sequence
from fractions import Fraction
from functools import cache
from pathlib import Path

import av
import numpy as np
from landmarks import DATA, tracked
from PIL import Image, ImageDraw
from scipy.interpolate import CubicHermiteSpline
from scipy.ndimage import gaussian_filter1d

from signlookup.core.landmarks import fill_gaps, normalise
from signlookup.core.spans import FPS
from signlookup.core.tracks import LEFT_HAND, LEFT_WRIST, RIGHT_HAND

KINDS = {
    "bare": "sign",
    "rests": "rest sign rest",
    "twice": "rest sign pause again pause",
    "slow": "rest sign pause slow pause",
    "title": "title sign",
    "title-rests": "title rest sign rest",
    "twice-no-rests": "sign again",
    "slow-no-rests": "sign slow",
    "slow-after-black": "sign black slow",
    "rest-before": "rest sign",
    "rest-after": "sign rest",
    "moving-rests": "rest move sign move rest",
    "moving-twice": "rest move sign move pause move again move pause",
    "webcam": "wait move sign move wait",
    "one-hand-resting": "rest move sign move rest",
}
"""Parts are joined by a jump cut, unless the hands `move` from one to the next."""

RESTS = {"signer-a": (0, 1942, 6681, 1333, 1908), "signer-b": (1451, 1481, 206, 7894, 4315)}
"""Frames of aec with the hands in the lap, folded at the belly or the chest, or as on a desk."""

_SECONDS = {
    "rest": (0.6, 1.5), "pause": (0.4, 1.0), "wait": (1.0, 2.2),
    "title": (1.0, 2.0), "black": (0.2, 0.6), "move": (0.2, 0.36),
}  # fmt: skip
_RATE = Fraction(30000, 1001)
_HANDS = LEFT_HAND, RIGHT_HAND


def _length(part: str, rate: float, rng: np.random.Generator) -> int:
    return round(rng.uniform(*_SECONDS[part]) * rate)


def _slowed(frames: int, rng: np.random.Generator) -> np.ndarray:
    return np.arange(0, frames, 1 / rng.choice([1.5, 2, 2, 3])).astype(int)


@cache
def rest_postures(signer: str, tracks: Path) -> np.ndarray:
    """(N, 75, 3), normalised."""
    video = DATA / "aec" / "corpus" / f"{signer}.mp4"
    return normalise(tracked(video, tracks).points)[list(RESTS[signer])]


def as_landmarks(
    kind: str, sign: np.ndarray, rest: np.ndarray, rng: np.random.Generator
) -> tuple[np.ndarray, slice]:
    """A clip of a bare clip's landmarks and a normalised `rest`, and the rows of its first sign."""
    shoulders = sign[:, 11:13, :2]
    width = np.nanmedian(np.linalg.norm(shoulders[:, 0] - shoulders[:, 1], axis=-1))
    rest = rest * width + [*np.nanmedian(shoulders.mean(1), axis=0), 0]
    if kind == "one-hand-resting":
        sign = _idle_hand_at_rest(sign, resting(rest, len(sign), width, rng))
    names, parts = KINDS[kind].split(), []
    for name in names:
        if name == "sign":
            parts.append(sign)
        elif name == "again":
            rows = np.arange(0, len(sign), rng.uniform(0.85, 1.15)).astype(int)
            parts.append(_jittered(sign[rows], width, rng))
        elif name == "slow":
            parts.append(_jittered(sign[_slowed(len(sign), rng)], width, rng))
        elif name in ("title", "black", "move"):
            parts.append(np.full((_length(name, FPS, rng), *rest.shape), np.nan))
        else:
            parts.append(resting(rest, _length(name, FPS, rng), width, rng))
    for n in np.flatnonzero(np.array(names) == "move"):
        parts[n] = _move(parts[n - 1], parts[n + 1], len(parts[n]))
    first = sum(map(len, parts[: names.index("sign")]))
    return np.concatenate(parts, dtype=np.float32), slice(first, first + len(sign))


def resting(rest: np.ndarray, frames: int, width: float, rng: np.random.Generator) -> np.ndarray:
    """Frozen, or breathing and jittering, and at times with a hand that the tracker loses."""
    points = np.repeat(rest[None], frames, axis=0)
    if rng.random() < 0.25:
        return points
    breath = np.sin(np.arange(frames) / 15 + rng.uniform(0, 6))
    points[:, 13:, 1] += 0.015 * width * breath[:, None]
    points = _jittered(points, width, rng)
    if rng.random() < 0.3:
        first = rng.integers(frames)
        points[first : first + rng.integers(2, 15), _HANDS[rng.integers(2)]] = np.nan
    return points


def _jittered(points: np.ndarray, width: float, rng: np.random.Generator) -> np.ndarray:
    noise = rng.normal(0, 0.006, points.shape)
    for hand in _HANDS:
        drift = rng.normal(0, 0.025, (len(points), 1, 3))
        noise[:, hand] += gaussian_filter1d(drift, 2, axis=0)
    return points + noise * width


def _idle_hand_at_rest(sign: np.ndarray, rest: np.ndarray) -> np.ndarray:
    """A hand that hangs throughout the sign stays where it rested."""
    sign, normalised = sign.copy(), normalise(sign)
    for side, hand in enumerate(_HANDS):
        if not (normalised[:, hand, 1].mean(1) < 1.0).any():
            arm = slice(LEFT_WRIST - 2 + side, 23, 2)
            sign[:, hand], sign[:, arm] = rest[:, hand], rest[:, arm]
    return sign


def _move(before: np.ndarray, after: np.ndarray, frames: int) -> np.ndarray:
    """The way between two parts, with no stop where it meets a sign that is under way."""
    ends = np.stack([before[-2], before[-1], after[0], after[1]])
    for side, hand in enumerate(_HANDS):
        wrist = ends[:, LEFT_WRIST + side, None] * [1, 1, 0]
        ends[:, hand] = fill_gaps(ends[:, hand] - wrist, 4, ends=True) + wrist
    known = np.nan_to_num(ends)
    curve = CubicHermiteSpline([0, frames + 1], known[1:3], np.diff(known, axis=0)[::2] / 2)
    return np.where(np.isnan(ends).any(0), np.nan, curve(np.arange(1, frames + 1)))


@cache
def rest_pictures(signer: str) -> list[Image.Image]:
    pictures = {}
    with av.open(DATA / "aec" / "corpus" / f"{signer}.mp4") as video:
        for frame in video.decode(video=0):
            if (number := round(frame.time * FPS)) in RESTS[signer]:
                pictures.setdefault(number, frame.to_image())
    return [pictures[number] for number in RESTS[signer]]


def as_video(
    kind: str, bare: Path, rest: Image.Image, path: Path, rng: np.random.Generator
) -> None:
    """Write the clip to `path`. Hands cannot `move` here, since no footage shows that."""
    with av.open(bare) as video:
        sign = [frame.to_image() for frame in video.decode(video=0)]
    black, pictures = Image.new("RGB", rest.size), []
    for name in KINDS[kind].split():
        if name in ("sign", "again"):
            pictures += sign
        elif name == "slow":
            pictures += [sign[row] for row in _slowed(len(sign), rng)]
        elif name == "title":
            card = Image.new("RGB", rest.size, tuple(rng.integers(0, 160, 3).tolist()))
            ImageDraw.Draw(card).text((40, 90), bare.stem.upper(), font_size=40)
            pictures += [card] * _length(name, _RATE, rng)
        elif name == "black":
            pictures += [Image.blend(pictures[-1], black, share) for share in (0.25, 0.5, 0.75)]
            pictures += [black] * _length(name, _RATE, rng)
            pictures += [Image.blend(sign[0], black, share) for share in (0.75, 0.5, 0.25)]
        else:
            pictures += _breathing(rest, _length(name, _RATE, rng), rng)
    _write(pictures, path)


def _breathing(rest: Image.Image, frames: int, rng: np.random.Generator) -> list[Image.Image]:
    """Frozen, or swaying by a pixel or two under sensor noise."""
    if rng.random() < 0.3:
        return [rest] * frames
    pictures = []
    for phase in np.arange(frames) / 18 + rng.uniform(0, 6):
        sway = (1, 0, 1.5 * np.cos(phase), 0, 1 + 0.01 * np.sin(phase), 0)
        moved = rest.transform(rest.size, Image.AFFINE, sway, Image.BILINEAR, fillcolor="white")
        noisy = np.asarray(moved) + rng.normal(0, 4, (rest.height, rest.width, 1))
        pictures.append(Image.fromarray(noisy.clip(0, 255).astype(np.uint8)))
    return pictures


def _write(pictures: Sequence[Image.Image], path: Path) -> None:
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", _RATE, {"crf": "20", "preset": "veryfast"})
        stream.width, stream.height = pictures[0].size
        for picture in pictures:
            video.mux(stream.encode(av.VideoFrame.from_image(picture)))
        video.mux(stream.encode())
