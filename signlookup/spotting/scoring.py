"""A trained Transformer as a scorer."""

from dataclasses import asdict, dataclass, replace
from pathlib import Path
from typing import Self

import numpy as np
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from signlookup.arrays import to_numpy
from signlookup.features.protocol import SCALE_STEPS, Example, ExtractorSpec
from signlookup.networks import Network
from signlookup.spotting.transformer import SpotterConfig, logits
from signlookup.spotting.windows import WINDOW
from signlookup.weight_files import Part, fitting, read_part

_SMOOTHING = 2.5
"""In frames. A sign is likely for a while; a spike of a frame or two is not one."""


@dataclass(frozen=True, eq=False)
class TransformerScorer:
    part: Part
    network: Network

    @classmethod
    def of(cls, part: Part, device: str | None = None) -> Self:
        return cls(part, Network.of_part(part, device))

    @property
    def config(self) -> SpotterConfig:
        settings = self.part.config["network"]
        return SpotterConfig(**{**settings, "groups": tuple(settings["groups"])})

    @property
    def hash(self) -> str:
        """Of what decides the scores."""
        return replace(self.part, config={"network": asdict(self.config), "features": None}).hash

    def __call__(self, example: Example, windows: np.ndarray) -> np.ndarray:
        """(N, 64) probabilities for (N, 64, dim) windows."""
        found = logits(self.network, self.config, [example], self.network.given(windows)[None])
        chances = expit(to_numpy(found[0]))
        smooth = gaussian_filter1d(chances, _SMOOTHING, axis=1).clip(1e-9, 1 - 1e-6)
        slope, offset = self.network.tensor("calibration").tolist()
        return np.asarray(expit(logit(smooth) * slope + offset))


def read_spotter(
    path: Path, device: str | None = None
) -> tuple[TransformerScorer, ExtractorSpec] | None:
    """A model file's Transformer and the features that it is for, if it has one."""
    part = read_part(path, "spotter")
    if part is None:
        return None
    with fitting(path):
        scorer, features = TransformerScorer.of(part), ExtractorSpec(**part.config["features"])
        windows = np.zeros((1, WINDOW, scorer.config.dim), np.float32)
        example = Example(windows, windows[:, : len(SCALE_STEPS)])
        scorer.network.try_out(
            lambda network: TransformerScorer(part, network)(example, windows),
            {"query_in": scorer.config.width, "head.first": scorer.config.head_width},
        )
    return scorer if device is None else TransformerScorer.of(part, device), features
