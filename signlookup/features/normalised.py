"""This module gives queries the normalised features that an index searches."""

from dataclasses import dataclass
from pathlib import Path

import numpy as np

from signlookup.core.extractor import Example, Extractor, ExtractorSpec
from signlookup.core.tracks import Track
from signlookup.weight_files import ModelPart, checking_tensors, read_part
from signlookup_index.whitening import Normaliser


@dataclass(frozen=True, eq=False)
class NormalisedExtractor:
    """This extractor passes the features of a `raw` one through a `normaliser`."""

    raw: Extractor
    normaliser: Normaliser

    @property
    def spec(self) -> ExtractorSpec:
        return self.raw.spec

    @property
    def dim(self) -> int:
        return self.normaliser.dim

    @property
    def needs_video(self) -> bool:
        return self.raw.needs_video

    def encode(self, track: Track, video: Path) -> np.ndarray:
        """Compute a track's (T, dim) normalised features."""
        return self.normaliser.normalise(self.raw.encode(track, video))

    def example(self, track: Track, video: Path) -> Example:
        """Make a query from a track that is already trimmed to the sign."""
        return normalised(self, self.raw.example(track, video))

    def parts(self) -> dict[str, ModelPart]:
        """Give what a model file must hold if its Transformer reads these very features."""
        return {"normaliser": ModelPart(self.normaliser.arrays, {})}


def raw_extractor(extractor: Extractor) -> Extractor:
    """Give the extractor that computes the features, before any normaliser."""
    return extractor.raw if isinstance(extractor, NormalisedExtractor) else extractor


def normalised(extractor: Extractor, example: Example) -> Example:
    """Give a raw example, or one from an earlier normaliser, as the extractor would make it now."""
    raw = example.raw or example
    if not isinstance(extractor, NormalisedExtractor):
        return raw
    normaliser = extractor.normaliser
    frames, scales = (normaliser.normalise(a).astype(np.float32) for a in (raw.frames, raw.scales))
    return Example(frames, scales, normaliser.background, raw)


def normaliser_in(model: Path) -> Normaliser | None:
    """Read the normaliser in a model file, if it has one."""
    part = read_part(model, "normaliser")
    with checking_tensors(model):
        return Normaliser.from_arrays(**part.tensors) if part else None
