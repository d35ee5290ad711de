"""The pose extractor: the landmark encoder's output beside hand-made measurements."""

from dataclasses import asdict, dataclass
from pathlib import Path

import numpy as np
import torch
from torch import Tensor
from torch.nn import functional as F

from signlookup.errors import BadFileError
from signlookup.features import geometry, landmarks, rests
from signlookup.features.encoder import CONTEXT, Encoder, EncoderConfig
from signlookup.features.protocol import Example, ExtractorSpec, scale_frames
from signlookup.networks import choose_device, from_part, to_part
from signlookup.tracks import Track
from signlookup.weight_files import SHIPPED, Part, read_part

RECIPE = 2
"""Raise this when the same weights would give other features: indexes then re-encode.

A Transformer outlasts that, so it must not change what a signing frame's numbers mean.
"""

SHARES = (0.7, 0.1, 0.08, 0.12)
"""What the encoder, handshape, place and motion each add to the likeness of two frames."""

QUERY_FRAMES = 24
"""A longer query is sped up to this, since running signs are quicker than citation forms."""

_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class PoseExtractor:
    encoder: Encoder
    spec: ExtractorSpec
    needs_video: bool = False

    @property
    def groups(self) -> tuple[int, ...]:
        made = (geometry.SHAPE, geometry.PLACE, geometry.MOTION)
        return (self.encoder.config.dim, *(2 * width for width in made))

    @property
    def dim(self) -> int:
        return sum(self.groups)

    def encode(self, track: Track, video: Path) -> np.ndarray:
        normalised = landmarks.normalise(track.points)
        return self.encode_hands(landmarks.hands_of(normalised), rests.in_use(normalised))

    def encode_hands(self, hands: np.ndarray, use: np.ndarray) -> np.ndarray:
        """(T, dim) from normalised (T, 2, 21, 3) hands and their (T, 2) use."""
        features = np.zeros((len(hands), self.dim), np.float16)
        for start in range(0, len(hands), _CHUNK):
            lead = min(start, CONTEXT)
            rows = slice(start - lead, start + _CHUNK + CONTEXT)
            if use[rows].any():
                encoded = self._features(hands[None, rows], use[None, rows])
                features[start : start + _CHUNK] = encoded[0, lead : lead + _CHUNK]
        return features

    def example(self, track: Track, video: Path) -> Example:
        hands = landmarks.hands_of(landmarks.normalise(track.points))
        return self.example_of_hands(hands, landmarks.hand_use(hands))

    def example_of_hands(self, hands: np.ndarray, use: np.ndarray) -> Example:
        rows = np.linspace(0, len(hands) - 1, min(len(hands), QUERY_FRAMES)).round().astype(int)
        hands, use = hands[rows], use[rows]
        views = np.stack([hands, hands[:, ::-1] * np.array([-1, 1, 1], np.float32)])
        frames = self._features(views, np.stack([use, use[:, ::-1]]))
        scales = frames[:, scale_frames(len(rows))].mean(2)
        scales /= np.maximum(np.linalg.norm(scales, axis=-1, keepdims=True), 1e-6)
        return Example(frames, scales)

    @torch.inference_mode()
    def _features(self, hands: np.ndarray, use: np.ndarray) -> np.ndarray:
        points, used = self._tensor(np.nan_to_num(hands)), self._tensor(use)
        parts = [self.encoder(points, used) * SHARES[0] ** 0.5]
        for made, share in zip(geometry.hand_made(points, used), SHARES[1:], strict=True):
            parts.append(made.flatten(-2) * (share / 2) ** 0.5)
        features = F.normalize(torch.cat(parts, -1), dim=-1) * used.amax(-1, keepdim=True).gt(0)
        return features.cpu().numpy()

    def _tensor(self, values: np.ndarray) -> Tensor:
        return torch.from_numpy(np.ascontiguousarray(values)).to(self.encoder.out.weight)


def encoder_part(encoder: Encoder) -> Part:
    return to_part(encoder, asdict(encoder.config))


def from_encoder(encoder: Encoder) -> PoseExtractor:
    """With the spec that it will have once saved."""
    return PoseExtractor(encoder, _spec(encoder_part(encoder)))


def load(weights: Path | None = None, device: str | None = None) -> PoseExtractor:
    path = weights or SHIPPED
    part = read_part(path, "encoder")
    if part is None:
        raise BadFileError(path, "holds no landmark encoder, so it is not for the pose extractor")
    encoder = from_part(lambda config: Encoder(EncoderConfig(**config)), part, path)
    return PoseExtractor(encoder.to(choose_device(device)), _spec(part))


def _spec(part: Part) -> ExtractorSpec:
    return ExtractorSpec("pose", f"{part.hash}-{RECIPE}")
