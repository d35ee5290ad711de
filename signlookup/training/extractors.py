"""A trainable copy of either extractor. No other part of training asks which it is."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass

from torch import nn

from signlookup.features import pose
from signlookup.features.i3d.checkpoints import network_part
from signlookup.features.i3d.extractor import I3DExtractor
from signlookup.features.landmarks import hands_of, normalise
from signlookup.features.protocol import Extractor
from signlookup.training import i3d_fit
from signlookup.training.encoder_fit import EncoderFit
from signlookup.training.material import Sample
from signlookup.training.modules import Encoder
from signlookup.training.signs import Sign, pack
from signlookup.training.stages import Fit
from signlookup.weight_files import Part

PASSES = 10
"""How often each sign is seen, unless the number of steps is given."""

ENCODER_BATCH, ENCODER_RATE = 96, 1e-3


@dataclass(frozen=True, eq=False)
class Trainee:
    """`fit(steps, seed)` trains `network`. `extractor` and `parts` give it as it now is."""

    network: nn.Module
    fit: Callable[[int | None, int], Fit]
    extractor: Callable[[], Extractor]
    parts: Callable[[], dict[str, Part]]


def trainee(extractor: Extractor, samples: Sequence[Sample]) -> Trainee:
    if isinstance(extractor, I3DExtractor):
        return _i3d(extractor, samples)
    assert isinstance(extractor, pose.PoseExtractor)
    return _pose(extractor, samples)


def _pose(original: pose.PoseExtractor, samples: Sequence[Sample]) -> Trainee:
    encoder = Encoder.copy_of(original)

    def fit(steps: int | None, seed: int) -> Fit:
        bank = pack(Sign(s.gloss, hands_of(normalise(s.track.points))) for s in samples)
        steps = steps or min(max(PASSES * len(bank) // ENCODER_BATCH, 60), 10_000)
        return EncoderFit(
            encoder, bank, steps=steps, batch=ENCODER_BATCH, rate=ENCODER_RATE, seed=seed
        )

    return Trainee(encoder, fit, encoder.extractor, lambda: {"encoder": encoder.part()})


def _i3d(original: I3DExtractor, samples: Sequence[Sample]) -> Trainee:
    network, recipe, settings = deepcopy(original.network), original.recipe, original.settings

    def extractor() -> I3DExtractor:
        return I3DExtractor(recipe, network, settings, original.device)

    def fit(steps: int | None, seed: int) -> Fit:
        steps = steps or min(max(PASSES * len(samples) // i3d_fit.BATCH, 60), 100_000)
        return i3d_fit.I3DFit(extractor(), samples, steps=steps, seed=seed)

    return Trainee(
        network, fit, extractor, lambda: {"i3d": network_part(network, recipe, settings)}
    )
