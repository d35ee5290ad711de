"""A trained Transformer as a scorer, and as a part of a model file."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

import numpy as np
import torch
from scipy.ndimage import gaussian_filter1d
from scipy.special import expit, logit

from signlookup.features.protocol import Example, ExtractorSpec
from signlookup.networks import choose_device, from_part, to_part
from signlookup.spotting.transformer import Spotter, SpotterConfig
from signlookup.weight_files import Part, read_part

_SMOOTHING = 2.5
"""In frames. A sign is likely for a while; a spike of a frame or two is not one."""


@dataclass(frozen=True, eq=False)
class TransformerScorer:
    spotter: Spotter

    @torch.inference_mode()
    def __call__(self, example: Example, windows: np.ndarray) -> np.ndarray:
        """(N, 64) probabilities for (N, 64, dim) windows."""
        target = torch.from_numpy(windows).to(self.spotter.calibration)
        chances = self.spotter([example], target[None])[0].sigmoid().cpu().numpy()
        smooth = gaussian_filter1d(chances, _SMOOTHING, axis=1).clip(1e-9, 1 - 1e-6)
        slope, offset = self.spotter.calibration.tolist()
        return np.asarray(expit(logit(smooth) * slope + offset))


def spotter_part(spotter: Spotter, features: ExtractorSpec | None) -> Part:
    """`features` is what it was trained on, and it is refused for any others."""
    made_for = features and {**asdict(features), "settings": dict(features.settings)}
    return to_part(spotter, {"network": asdict(spotter.config), "features": made_for})


def read_spotter(path: Path, device: str | None = None) -> tuple[Spotter, ExtractorSpec] | None:
    """A model file's Transformer and the features that it is for, if it has one."""
    part = read_part(path, "spotter")
    if part is None:
        return None
    spotter = from_part(_build, part, path).to(choose_device(device))
    return spotter, ExtractorSpec(**part.config["features"])


def _build(config: Mapping[str, Any]) -> Spotter:
    network = config["network"]
    return Spotter(SpotterConfig(**{**network, "groups": tuple(network["groups"])}))
