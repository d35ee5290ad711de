"""A feature for each frame of a track, and a query's two views and four scales."""

import hashlib
from collections.abc import Iterable, Iterator
from dataclasses import asdict
from functools import cached_property
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from signlookup.errors import SignlookupError
from signlookup.features.i3d.network import Network, for_inference
from signlookup.features.i3d.pictures import ahead, network_input, read_pictures
from signlookup.features.i3d.recipes import Recipe
from signlookup.features.i3d.settings import WINDOW, Settings
from signlookup.features.i3d.streaming import exact_windows, shared_windows
from signlookup.features.landmarks import normalise
from signlookup.features.protocol import Example, ExtractorSpec, scale_frames
from signlookup.features.rests import signing
from signlookup.tracking.moves import framed, main_box
from signlookup.tracks import Track

# A shorter rest is run through: stopping costs a seek and a window of margins.
MIN_SKIPPED_REST = 50


class I3DExtractor:
    """Frame t has the feature of frames t - 8 to t + 7, a track's end frames repeated as needed."""

    needs_video = True

    def __init__(
        self, recipe: Recipe, network: Network, settings: Settings, device: torch.device
    ) -> None:
        self.recipe, self.network, self.settings, self.device = recipe, network, settings, device
        self.dim = network.dim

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
    def _folded(self) -> Network:
        return for_inference(self.network, self.device)

    def encode(self, track: Track, video: Path) -> np.ndarray:
        features = np.zeros((len(track.points), self.dim), np.float16)
        for part in framed(track, video):
            rows = slice(part.first_frame - track.first_frame, part.end_frame - track.first_frame)
            self._encode(part, video, features[rows])
        return features

    def _encode(self, track: Track, video: Path, features: np.ndarray) -> None:
        active = signing(normalise(track.points))
        for start, end in _stretches(active):
            frames = np.clip(start + self._seen(end - start), 0, len(features) - 1)
            frames += track.first_frame
            pieces = read_pictures(video, track.box, frames, self.settings.size, self._piece)
            self._fill(features[None, start:end], (piece[None] for piece in ahead(pieces)))
        features[~active] = 0

    def example(self, track: Track, video: Path) -> Example:
        count = len(track.points)
        numbers = track.first_frame + np.arange(count)
        box = main_box(track, video)
        clip = torch.cat(list(read_pictures(video, box, numbers, self.settings.size)))
        views = torch.stack([clip, clip.flip(2)])

        frames = np.zeros((2, count, self.dim), np.float16)
        self._fill(frames, views[:, np.clip(self._seen(count), 0, count - 1)].split(self._piece, 1))

        # The scale of step 1 is the middle frame's own window.
        clips = views[:, scale_frames(count)[1:, :: self.settings.skip]]
        with torch.inference_mode():
            faster = self.describe(self._folded, clips.flatten(0, 1)).unflatten(0, (2, -1))
        scales = np.hstack([frames[:, None, count // 2], faster.cpu().half().numpy()])
        return Example(frames, scales)

    def describe(self, network: Network, clips: Tensor) -> Tensor:
        """(clips, dim) unit features of (clips, time, size, size, 3) RGB bytes, a window each."""
        groups = clips.split(max(self._piece // clips.shape[1], 1))
        windows = [next(self._windows(network, [group], clips.shape[1])) for group in groups]
        return F.normalize(torch.cat(windows)[:, 0], dim=-1)

    @property
    def _piece(self) -> int:
        """Pictures run at once. On a CPU, activations above some 30 MB cost a third more time."""
        pictures = 4 * self.recipe.step * min(max(224**2 // self.settings.size**2, 1), 8)
        return pictures * (8 if self.device.type == "cuda" else 1)

    def _seen(self, count: int) -> np.ndarray:
        """The frames shown to the network, so that windows are centred on 0 and past `count`."""
        last = count - 1 + (1 - count) % self.settings.stride
        return np.arange(-WINDOW // 2, last + WINDOW // 2, self.settings.skip)

    @torch.inference_mode()
    def _fill(self, features: np.ndarray, pieces: Iterable[Tensor]) -> None:
        """Write (views, frames, dim) from the pictures at `_seen`, blending between windows."""
        stride = self.settings.stride
        previous, row = None, 0
        for windows in self._windows(self._folded, pieces, stride // self.settings.skip):
            windows = F.normalize(windows, dim=-1).cpu().transpose(1, 2)
            if previous is not None:
                windows = torch.cat([previous, windows], 2)
            length = (windows.shape[2] - 1) * stride + 1
            blended = F.interpolate(windows, length, mode="linear", align_corners=True)
            rows = features[:, row : row + length]
            rows[:] = F.normalize(blended, dim=1).transpose(1, 2)[:, : rows.shape[1]].numpy()
            previous, row = windows[:, :, -1:], row + length - 1

    def _windows(self, network: Network, pieces: Iterable[Tensor], hop: int) -> Iterator[Tensor]:
        run = exact_windows if self.settings.windows == "exact" else shared_windows
        stream = (network_input(piece, self.recipe, self.device) for piece in pieces)
        groups = run(network, stream, WINDOW // self.settings.skip, hop)
        # Training stays in full precision, which needs no loss scaling.
        half = self.device.type == "cuda" and not torch.is_grad_enabled()
        while True:
            with torch.autocast(self.device.type, torch.float16, enabled=half):
                windows = next(groups, None)
            if windows is None:
                return
            if not windows.isfinite().all():
                raise SignlookupError(
                    f"i3d:{self.recipe.name} overflowed on {self.device}: its weights are damaged"
                    " or, on CUDA, too large for half precision (try --device cpu)"
                )
            yield windows.float()


def _stretches(active: np.ndarray) -> list[tuple[int, int]]:
    """(start, end) of the signing frames, short rests included."""
    rows = np.flatnonzero(active)
    groups = np.split(rows, np.flatnonzero(np.diff(rows) > MIN_SKIPPED_REST) + 1)
    return [(int(group[0]), int(group[-1]) + 1) for group in groups if len(group)]
