"""The square pictures of a signer that I3D reads."""

from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from signlookup import video as decoding
from signlookup.errors import BadFileError
from signlookup.features.i3d.recipes import Recipe
from signlookup.tracks import Box

CENTRE_CROP = 224 / 256
GREY = 128


def read_pictures(
    video: Path, box: Box, frames: np.ndarray, size: int, length: int = 64
) -> Iterator[Tensor]:
    """Pieces (length, size, size, 3) of RGB bytes, for frame numbers that never decrease."""
    if Path(video).suffix.casefold() == ".pose":
        raise BadFileError(video, "I3D needs video, and a .pose file holds only landmarks")
    first, end = int(frames[0]), int(frames[-1]) + 1
    repeats = np.bincount(frames - first)
    decoded = decoding.frames(video, first, end, height=round(size / CENTRE_CROP), crop=box)
    piece: list[Tensor] = []
    picture = None
    for count in repeats:
        # A stream can end a frame before its track does; the last picture then stands in.
        picture = next(decoded, picture)
        if picture is None:
            raise BadFileError(video, "is shorter than when it was tracked")
        if count:
            piece += [square(picture, size)] * count
        while len(piece) >= length:
            yield torch.stack(piece[:length])
            del piece[:length]
    if piece:
        yield torch.stack(piece)


def square(picture: np.ndarray, size: int) -> Tensor:
    """The checkpoints' resize to 256 and centre crop to 224, at any size.

    A box that is not square is padded with grey: stretching it would give one handshape different
    looks in different videos.
    """
    scale = size / CENTRE_CROP / max(picture.shape[:2])
    rows, columns = (max(1, round(side * scale)) for side in picture.shape[:2])
    x = torch.tensor(np.ascontiguousarray(picture)).permute(2, 0, 1)[None]
    x = F.interpolate(x, (rows, columns), mode="bilinear", antialias=True)
    left, top = (size - columns) // 2, (size - rows) // 2
    x = F.pad(x, (left, size - columns - left, top, size - rows - top), value=GREY)
    return x[0].permute(1, 2, 0)


def network_input(pictures: Tensor, recipe: Recipe, device: torch.device) -> Tensor:
    """(batch, time, rows, columns, 3) RGB bytes to the recipe's (batch, 3, time, rows, columns)."""
    if device.type == "cuda":
        pictures = pictures.contiguous().pin_memory().to(device, non_blocking=True)
    mean, std = torch.tensor([recipe.mean, recipe.std], device=device)
    x = (pictures / 255).sub_(mean).div_(std)
    return (x.flip(-1) if recipe.bgr else x).permute(0, 4, 1, 2, 3)


def ahead(pieces: Iterator[Tensor]) -> Iterator[Tensor]:
    """The same pieces, each decoded in a thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        coming = thread.submit(next, pieces, None)
        while (piece := coming.result()) is not None:
            coming = thread.submit(next, pieces, None)
            yield piece
