"""This module defines the pose extractor, which computes features from landmarks alone."""

from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

import numpy as np

from signlookup.core import landmarks
from signlookup.core.errors import BadFileError
from signlookup.core.extractor import Example, ExtractorSpec, query_rows
from signlookup.core.tracks import Track
from signlookup.features.trim import rests
from signlookup.models.encoder import (
    CONTEXT,
    MOTION,
    PLACE,
    SHAPE,
    EncoderConfig,
    encode,
    handcrafted_features,
)
from signlookup.models.layers import Network, to_numpy, unit
from signlookup.weight_files import SHIPPED, ModelPart, checking_tensors, read_part

RECIPE = 2
"""Raise this when the same weights would give other features: indexes then re-encode.

A trained Transformer stays valid across recipes, so a new recipe must not change what a signing
frame's numbers mean.
"""

SHARES = (0.7, 0.1, 0.08, 0.12)
"""The encoder, handshape, place and motion have these shares in the similarity of two frames."""

_CHUNK = 2048


@dataclass(frozen=True, eq=False)
class PoseExtractor:
    """This extractor joins the landmark encoder's output and hand-crafted features of the hands."""

    encoder: ModelPart
    network: Network
    spec: ExtractorSpec
    needs_video: bool = False

    @property
    def config(self) -> EncoderConfig:
        return EncoderConfig(**self.encoder.config)

    @property
    def groups(self) -> tuple[int, ...]:
        """List the widths of a feature's parts: the encoder's, handshape, place and motion."""
        return self.config.dim, 2 * SHAPE, 2 * PLACE, 2 * MOTION

    @property
    def dim(self) -> int:
        return sum(self.groups)

    def encode(self, track: Track, video: Path) -> np.ndarray:
        """Compute a track's (T, dim) features, which are zero where nobody signs."""
        normalised = landmarks.normalise(track.points)
        return self.encode_hands(landmarks.hands_of(normalised), rests.in_use(normalised))

    def encode_hands(self, hands: np.ndarray, use: np.ndarray) -> np.ndarray:
        """Compute (T, dim) features from normalised (T, 2, 21, 3) hands and their (T, 2) use."""
        features = np.zeros((len(hands), self.dim), np.float16)
        for start in range(0, len(hands), _CHUNK):
            lead = min(start, CONTEXT)
            rows = slice(start - lead, start + _CHUNK + CONTEXT)
            if use[rows].any():
                encoded = self._features(hands[None, rows], use[None, rows])
                features[start : start + _CHUNK] = encoded[0, lead : lead + _CHUNK]
        return features

    def example(self, track: Track, video: Path) -> Example:
        """Encode a track that is trimmed to a sign, and its mirror image, as a query's example."""
        hands = landmarks.hands_of(landmarks.normalise(track.points))
        return self.example_of_hands(hands, landmarks.hand_use(hands))

    def example_of_hands(self, hands: np.ndarray, use: np.ndarray) -> Example:
        """Do as `example` does, for normalised (T, 2, 21, 3) hands and their (T, 2) use."""
        rows = query_rows(len(hands))
        return self.example_of_features(self._features(hands[None, rows], use[None, rows])[0])

    def example_of_features(self, features: np.ndarray) -> Example:
        """Make an example of a sign's (T, dim) features.

        The encoder gives a mirror image the same output, so only the other parts swap hands.
        """
        return Example.of_frames(np.stack([features, features[:, self._mirrored]]))

    @cached_property
    def _mirrored(self) -> np.ndarray:
        """Give the order of a feature's numbers in which its two hands have changed places."""
        encoded, *crafted = np.split(np.arange(self.dim), np.cumsum(self.groups[:-1]))
        return np.concatenate([encoded, *(np.roll(part, len(part) // 2) for part in crafted)])

    def _features(self, hands: np.ndarray, use: np.ndarray) -> np.ndarray:
        hands, use = np.nan_to_num(hands).astype(np.float32), use.astype(np.float32)
        encoded = encode(self.network, self.config, *map(self.network.as_input, (hands, use)))
        parts = [to_numpy(encoded) * SHARES[0] ** 0.5]
        for crafted, share in zip(handcrafted_features(hands, use), SHARES[1:], strict=True):
            parts.append(crafted.reshape(*use.shape[:2], -1) * (share / 2) ** 0.5)
        return np.asarray(unit(np.concatenate(parts, -1)) * (use > 0).any(-1, keepdims=True))


def from_encoder(encoder: ModelPart, device: str | None = None) -> PoseExtractor:
    """Make a pose extractor from the `encoder` part of a model file."""
    spec = ExtractorSpec("pose", f"{encoder.hash}-{RECIPE}")
    return PoseExtractor(encoder, Network.of_part(encoder, device), spec)


def load(weights: Path | None = None, device: str | None = None) -> PoseExtractor:
    """Load the pose extractor from a model file, by default the shipped one."""
    path = weights or SHIPPED
    part = read_part(path, "encoder")
    if part is None:
        raise BadFileError(path, "holds no landmark encoder, so it is not for the pose extractor")
    extractor, hands = from_encoder(part), np.zeros((1, 1, 2, 21, 3), np.float32)
    with checking_tensors(path):
        config = extractor.config
        widths = {"members.0.step": config.hand_width, "members.0.join": config.width}
        extractor.network.check_tensors(
            lambda network: encode(network, config, hands, hands[..., 0, 0]),
            widths | {"out": config.dim},
        )
    return extractor if device is None else from_encoder(part, device)
