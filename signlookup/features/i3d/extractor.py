"""The I3D extractor cuts out pictures of a signer and turns them into a feature for each frame."""

import hashlib
from collections.abc import Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from signlookup import video as decoding
from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.extractor import Example, ExtractorSpec, scale_frames
from signlookup.core.landmarks import normalise
from signlookup.core.tracks import Box, Track
from signlookup.features.i3d.precision import BITS_VARIABLE, fastest_network, fewest_bits
from signlookup.features.i3d.recipes import WINDOW, Recipe, Settings
from signlookup.features.i3d.windows import exact_windows, shared_windows
from signlookup.features.trim.rests import signing_frames
from signlookup.models.i3d import I3DNetwork
from signlookup.tracking.tracklets import main_box, split_by_place

CENTRE_CROP = 224 / 256
GREY = 128

MIN_SKIPPED_REST = 50
"""A rest of fewer frames is encoded too, since stopping costs a seek and a window of margins."""


def read_pictures(
    video: Path, box: Box, frames: np.ndarray, size: int, length: int = 64
) -> Iterator[Tensor]:
    """Decode a box of a video's frames, in pieces of (length, size, size, 3) RGB bytes.

    The frame numbers may repeat, but never decrease.
    """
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
    """Resize and centre-crop a picture to `size`, as the checkpoints do with 256 and 224 pixels.

    A box that is not square is padded with grey: stretching it would make one handshape look
    different in different videos.
    """
    scale = size / CENTRE_CROP / max(picture.shape[:2])
    rows, columns = (max(1, round(side * scale)) for side in picture.shape[:2])
    x = torch.tensor(np.ascontiguousarray(picture)).permute(2, 0, 1)[None]
    x = F.interpolate(x, (rows, columns), mode="bilinear", antialias=True)
    left, top = (size - columns) // 2, (size - rows) // 2
    x = F.pad(x, (left, size - columns - left, top, size - rows - top), value=GREY)
    return x[0].permute(1, 2, 0)


def network_input(pictures: Tensor, recipe: Recipe, device: torch.device) -> Tensor:
    """Normalise (batch, time, rows, columns, 3) RGB bytes to (batch, 3, time, rows, columns)."""
    if device.type == "cuda":
        pictures = pictures.contiguous().pin_memory().to(device, non_blocking=True)
    # Whole rows are normalised at once, since an innermost loop over three colours is slow.
    mean, std = torch.tensor([recipe.mean, recipe.std], device=device).repeat(1, pictures.shape[3])
    x = pictures.flatten(3).float().div_(255).sub_(mean).div_(std).unflatten(3, (-1, 3))
    return (x.flip(-1) if recipe.bgr else x).permute(0, 4, 1, 2, 3)


def _prefetched(pieces: Iterator[Tensor]) -> Iterator[Tensor]:
    """Yield the same pieces, decoding each in a thread while the one before it is in use."""
    with ThreadPoolExecutor(1) as thread:
        pending = thread.submit(next, pieces, None)
        while (piece := pending.result()) is not None:
            pending = thread.submit(next, pieces, None)
            yield piece


class I3DExtractor:
    """This extractor computes I3D features of the picture around a signer.

    Frame t has the feature of frames t - 8 to t + 7, a track's end frames repeated as needed.
    """

    needs_video = True

    def __init__(
        self, recipe: Recipe, network: I3DNetwork, settings: Settings, device: torch.device
    ) -> None:
        self.recipe, self.network, self.settings, self.device = recipe, network, settings, device
        self.dim, self.bits = network.dim, fewest_bits()

    @cached_property
    def spec(self) -> ExtractorSpec:
        # The tensors are hashed, not the file, so a model file that only adds a Transformer to
        # them fits the same index.
        digest = hashlib.sha256()
        for name, tensor in sorted(self.network.state_dict().items()):
            if tensor.is_floating_point():
                digest.update(name.encode())
                digest.update(tensor.cpu().contiguous().numpy().data)
        return ExtractorSpec(f"i3d:{self.recipe.name}", digest.hexdigest(), asdict(self.settings))

    @cached_property
    def _inference_network(self) -> I3DNetwork:
        return fastest_network(self.network, self.recipe, self.device, self.bits)

    def encode(self, track: Track, video: Path) -> np.ndarray:
        """Compute a track's (T, dim) features, which are zero where nobody signs."""
        features = np.zeros((len(track.points), self.dim), np.float16)
        for part in split_by_place(track, video):
            rows = slice(part.first_frame - track.first_frame, part.end_frame - track.first_frame)
            self._encode(part, video, features[rows])
        return features

    def _encode(self, track: Track, video: Path, features: np.ndarray) -> None:
        active = signing_frames(normalise(track.points))
        for start, end in _signing_spans(active):
            # Windows lie on multiples of the stride, so a piece of a track agrees with the whole.
            first = start - (track.first_frame + start) % self.settings.stride
            frames = np.clip(first + self._input_frames(end - first), 0, len(features) - 1)
            frames += track.first_frame
            pieces = read_pictures(video, track.box, frames, self.settings.size, self._piece_length)
            span = np.zeros((1, end - first, self.dim), np.float16)
            self._fill(span, (piece[None] for piece in _prefetched(pieces)))
            features[start:end] = span[0, start - first :]
        features[~active] = 0

    def example(self, track: Track, video: Path) -> Example:
        """Encode a track that is trimmed to a sign, and its mirror image, as a query's example."""
        count = len(track.points)
        numbers = track.first_frame + np.arange(count)
        box = main_box(track, video)
        clip = torch.cat(list(read_pictures(video, box, numbers, self.settings.size)))
        views = torch.stack([clip, clip.flip(2)])

        frames = np.zeros((2, count, self.dim), np.float16)
        rows = np.clip(self._input_frames(count), 0, count - 1)
        self._fill(frames, views[:, rows].split(self._piece_length, 1))

        # The scale of step 1 is the middle frame's own window.
        clips = views[:, scale_frames(count)[1:, :: self.settings.skip]]
        with torch.inference_mode():
            flat = self.encode_windows(self._inference_network, clips.flatten(0, 1))
        faster = flat.unflatten(0, (2, -1))
        scales = np.hstack([frames[:, None, count // 2], faster.cpu().half().numpy()])
        return Example(frames, scales)

    def encode_windows(self, network: I3DNetwork, clips: Tensor) -> Tensor:
        """Compute (clips, dim) unit features of (clips, time, size, size, 3) RGB bytes.

        Each clip is one window.
        """
        groups = clips.split(max(self._piece_length // clips.shape[1], 1))
        windows = [next(self._windows(network, [group], clips.shape[1])) for group in groups]
        return F.normalize(torch.cat(windows)[:, 0], dim=-1)

    @property
    def _piece_length(self) -> int:
        """Choose how many pictures run at once.

        On a CPU, activations above some 30 MB cost a third more time.
        """
        pictures = 4 * self.recipe.step * min(max(224**2 // self.settings.size**2, 1), 8)
        return pictures * (8 if self.device.type == "cuda" else 1)

    def _input_frames(self, count: int) -> np.ndarray:
        """List the network's input frames, so that windows are centred on 0 and past `count`."""
        last = count - 1 + (1 - count) % self.settings.stride
        return np.arange(-WINDOW // 2, last + WINDOW // 2, self.settings.skip)

    @torch.inference_mode()
    def _fill(self, features: np.ndarray, pieces: Iterable[Tensor]) -> None:
        """Fill (views, frames, dim) from the pictures at `_input_frames`, blending the windows."""
        stride = self.settings.stride
        previous, row = None, 0
        for windows in self._windows(self._inference_network, pieces, stride // self.settings.skip):
            windows = F.normalize(windows, dim=-1).cpu().transpose(1, 2)
            if previous is not None:
                windows = torch.cat([previous, windows], 2)
            length = (windows.shape[2] - 1) * stride + 1
            blended = F.interpolate(windows, length, mode="linear", align_corners=True)
            rows = features[:, row : row + length]
            rows[:] = F.normalize(blended, dim=1).transpose(1, 2)[:, : rows.shape[1]].numpy()
            previous, row = windows[:, :, -1:], row + length - 1

    def _windows(self, network: I3DNetwork, pieces: Iterable[Tensor], hop: int) -> Iterator[Tensor]:
        """Yield the features of the windows in some pieces, and raise an error on overflow."""
        run = exact_windows if self.settings.windows == "exact" else shared_windows
        stream = (network.prepare(network_input(x, self.recipe, self.device)) for x in pieces)
        groups = run(network, stream, WINDOW // self.settings.skip, hop)
        # Training stays in full precision, which needs no loss scaling.
        half = self.device.type == "cuda" and self.bits < 32 and not torch.is_grad_enabled()
        while True:
            with torch.autocast(self.device.type, torch.float16, enabled=half):
                windows = next(groups, None)
            if windows is None:
                return
            if not windows.isfinite().all():
                raise SignlookupError(
                    f"i3d:{self.recipe.name} overflowed on {self.device}: its weights are damaged"
                    f" or, on CUDA, too large for half precision (set {BITS_VARIABLE}=32)"
                )
            yield windows.float()


def _signing_spans(active: np.ndarray) -> list[tuple[int, int]]:
    """Find the (start, end) rows of the runs of signing, short rests included."""
    rows = np.flatnonzero(active)
    groups = np.split(rows, np.flatnonzero(np.diff(rows) > MIN_SKIPPED_REST) + 1)
    return [(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]
