"""The first stage of training fits the pose or I3D extractor as a classifier of signs."""

from collections.abc import Callable, Sequence
from copy import deepcopy
from dataclasses import dataclass, replace

import numpy as np
import torch
from torch import Tensor, nn
from torch.nn import functional as F

from signlookup.core.extractor import Extractor
from signlookup.core.landmarks import hands_of, normalise
from signlookup.features import pose
from signlookup.features.i3d.checkpoints import network_part
from signlookup.features.i3d.extractor import I3DExtractor, read_pictures
from signlookup.features.i3d.recipes import WINDOW, Settings
from signlookup.features.normalised import NormalisedExtractor, raw_extractor
from signlookup.tracking.tracklets import main_box
from signlookup.training.dataset import LabelledClip
from signlookup.training.modules import Encoder, Member
from signlookup.training.optimiser import Optimiser, Trainer, muon_trainer
from signlookup.training.splicing import LabelledSign, SignBank, Stream, pack, splice
from signlookup.weight_files import ModelPart
from signlookup_index.whitening import Normaliser

SCALE = 16
"""Cosines are multiplied by this to give logits."""

_PHASES = 3
_PASSES = 10
"""Each sign is seen this often, unless the number of steps is given."""

_EMBEDDED = 1024
"""So many signs are embedded at once, which bounds the memory."""

_NORMALISED_CLIPS = 500
"""A normaliser for trained features is fitted to at most so many signs."""

_ENCODER_BATCH, _ENCODER_RATE, _ENCODER_DECAY = 96, 1e-3, 1.5
_I3D_BATCH, _I3D_RATE = 8, 1e-4


def _pool_phases(encoder: Encoder | Member, stream: Stream) -> Tensor:
    """Encode a stream, and average the beginning, middle and end of each of its signs.

    The result is (signs, 3, dim), in unit vectors.
    """
    features, start, end = encode_stream(encoder, stream), stream.start, stream.end
    offsets = np.arange((end - start).max())
    phase = (offsets + 0.5) / (end - start)[:, None]
    centres = (np.arange(_PHASES) + 0.5) / _PHASES
    weights = np.exp(-(((phase[:, None] - centres[:, None]) / 0.2) ** 2)) * (phase < 1)[:, None]
    rows = torch.from_numpy(np.minimum(start[:, None] + offsets, len(features) - 1))
    frames = features.index_select(0, rows.flatten().to(features.device)).unflatten(0, rows.shape)
    return F.normalize(torch.from_numpy(weights).to(features) @ frames, dim=-1)


def encode_stream(encoder: Encoder | Member, stream: Stream) -> Tensor:
    """Encode a spliced stream as (T, dim) features."""
    device = next(encoder.parameters()).device
    return encoder(stream.hands[None].to(device), stream.use[None].to(device))[0]


@torch.no_grad()
def embed_signs(
    encoder: Encoder | Member, bank: SignBank, chosen: np.ndarray | None = None
) -> Tensor:
    """Embed the three phases of the `chosen` signs, or of all, as (signs, 3, dim).

    Each is seen alone and without augmentation.
    """
    rng, chosen = np.random.default_rng(0), np.arange(len(bank)) if chosen is None else chosen
    streams = (splice(bank, some, rng, isolated=1, strength=0) for some in _batches(chosen, 128))
    return torch.cat([_pool_phases(encoder, stream) for stream in streams])


def _batches(signs: np.ndarray, most: int) -> list[np.ndarray]:
    return np.array_split(signs, len(signs) // most + 1)


def encoder_trainer(
    encoder: Encoder | Member, bank: SignBank, *, steps: int, batch: int, rate: float, seed: int
) -> Trainer:
    """Make a trainer that fits the landmark encoder as a classifier of spliced signs.

    Each gloss has a prototype for each phase, so that frames keep their order within a sign.
    """
    # Prototypes start where the encoder puts each gloss, so a trained one loses nothing.
    sums = None
    for some in _batches(np.arange(len(bank)), _EMBEDDED):
        signs = embed_signs(encoder.eval(), bank, some)
        sums = signs.new_zeros(len(bank.glosses), *signs.shape[1:]) if sums is None else sums
        sums.index_add_(0, torch.from_numpy(bank.label[some]).to(signs.device), signs)
    assert sums is not None
    prototypes = nn.Parameter(F.normalize(sums, dim=-1) * 2)

    def loss(rng: np.random.Generator) -> Tensor:
        chosen = rng.choice(len(bank), batch, replace=batch > len(bank))
        pooled = _pool_phases(encoder, splice(bank, chosen, rng, isolated=0.25))
        cosines = torch.einsum("bpd,cpd->pbc", pooled, F.normalize(prototypes, dim=-1))
        labels = torch.from_numpy(bank.label[chosen]).to(cosines.device)
        margin = 0.1 * F.one_hot(labels, len(prototypes))
        whole = F.cross_entropy(SCALE * (cosines.mean(0) - margin), labels, label_smoothing=0.1)
        return whole + F.cross_entropy(SCALE * cosines.flatten(0, 1), labels.repeat(_PHASES)) / 2

    return muon_trainer(
        encoder,
        loss,
        steps=steps,
        rate=rate,
        decay=_ENCODER_DECAY,
        seed=seed,
        prototypes=prototypes,
    )


def _i3d_trainer(
    extractor: I3DExtractor, clips: Sequence[LabelledClip], steps: int, seed: int
) -> Trainer:
    """Make a trainer that fits `extractor.network` in place, as a classifier of windows.

    It sees them as it will see a query's, and the classifier compares by cosine, as search does.
    Batch norm keeps its statistics: a batch is too small to estimate them.
    """
    glosses, labels = np.unique([clip.gloss for clip in clips], return_inverse=True)
    chances = np.bincount(labels)[labels] ** -0.5
    chances /= chances.sum()
    network, device = extractor.network, extractor.device
    network.to(device).eval().requires_grad_(True)
    # Prototypes start small, so that a rate that is gentle on the network turns them quickly.
    noise = np.random.default_rng(seed).normal(0, 1e-3, (len(glosses), extractor.dim))
    prototypes = nn.Parameter(torch.from_numpy(noise).float().to(device))
    optimiser = Optimiser(network, prototypes, decay=0.0)
    # A window's activations take over a gigabyte at full size, so a CPU takes one at a time.
    parts = 2 if device.type == "cuda" else _I3D_BATCH

    def part_loss(chosen: np.ndarray, rng: np.random.Generator) -> Tensor:
        windows = torch.stack(
            [_augmented_window(extractor.settings, clips[n], rng) for n in chosen]
        )
        features = extractor.encode_windows(network, windows)
        logits = SCALE * features @ F.normalize(prototypes, dim=-1).T
        truth = torch.from_numpy(labels[chosen]).to(device)
        return F.cross_entropy(logits, truth, label_smoothing=0.1, reduction="sum") / _I3D_BATCH

    def update(rng: np.random.Generator, rate_share: float) -> float:
        *earlier, last = np.split(rng.choice(len(clips), _I3D_BATCH, p=chances), parts)
        total = 0.0
        for chosen in earlier:
            loss = part_loss(chosen, rng)
            loss.backward()
            total += loss.item()
        loss = part_loss(last, rng)
        optimiser.step(loss, _I3D_RATE * rate_share)
        return total + loss.item()

    return Trainer(update, optimiser, steps, seed, prototypes)


def _augmented_window(settings: Settings, clip: LabelledClip, rng: np.random.Generator) -> Tensor:
    """Read a window of a clip, at a random place, pace, framing, light and handedness.

    The result is (time, size, size, 3) RGB bytes.
    """
    count = len(clip.track.points)
    pace = np.exp(rng.uniform(-0.3, 0.3 + np.log(max(count / WINDOW, 1))))
    offsets = np.arange(-WINDOW // 2, WINDOW // 2, settings.skip) * pace
    rows = np.clip(count * rng.uniform(0.3, 0.7) + offsets, 0, count - 1).astype(int)
    box = np.array(main_box(clip.track, clip.video))
    box += np.tile(box[2:] - box[:2], 2) * (1, 1, -1, -1) * rng.uniform(-0.06, 0.06, 4)
    left, top, right, bottom = box.clip(0, 1).tolist()
    frames = clip.track.first_frame + rows
    pieces = read_pictures(clip.video, (left, top, right, bottom), frames, settings.size)
    light = torch.from_numpy(rng.uniform(0.8, 1.2) * rng.uniform(0.92, 1.08, 3)).float()
    window = (torch.cat(list(pieces)) * light).clamp(max=255).to(torch.uint8)
    return window.flip(2) if rng.random() < 0.5 else window


@dataclass(frozen=True, eq=False)
class TrainableExtractor:
    """This holds a copy of an extractor's network for training.

    `trainer(steps, seed)` makes the trainer of `network`. `extractor` and `parts` give the network
    as it then is, as an extractor and as the parts of a model file.
    """

    network: nn.Module
    trainer: Callable[[int | None, int], Trainer]
    extractor: Callable[[], Extractor]
    parts: Callable[[], dict[str, ModelPart]]


def has_network(extractor: Extractor) -> bool:
    """Tell whether an extractor can be trained. One that reads files, or a plugin, cannot."""
    return isinstance(raw_extractor(extractor), I3DExtractor | pose.PoseExtractor)


def trainable_copy(
    extractor: Extractor, clips: Sequence[LabelledClip], *, whiten: bool | None = None
) -> TrainableExtractor:
    """Copy a pose or I3D extractor, to be trained on these clips.

    Any normaliser is kept. If `whiten` is given, one is fitted to the trained features instead, as
    an index does when it takes new weights.
    """
    if isinstance(extractor, NormalisedExtractor):
        return _normalised(trainable_copy(extractor.raw, clips), extractor, clips, whiten)
    if isinstance(extractor, I3DExtractor):
        return _trainable_i3d(extractor, clips)
    assert isinstance(extractor, pose.PoseExtractor)
    return _trainable_pose(extractor, clips)


def _normalised(
    trainable: TrainableExtractor,
    original: NormalisedExtractor,
    clips: Sequence[LabelledClip],
    whiten: bool | None,
) -> TrainableExtractor:
    def extractor() -> NormalisedExtractor:
        raw = trainable.extractor()
        if whiten is None:
            return replace(original, raw=raw)
        some = clips[:: len(clips) // _NORMALISED_CLIPS + 1]
        frames = np.concatenate([raw.encode(clip.track, clip.video) for clip in some])
        return NormalisedExtractor(raw, Normaliser.fit(frames, whiten=whiten))

    return replace(trainable, extractor=extractor)


def _trainable_pose(
    original: pose.PoseExtractor, clips: Sequence[LabelledClip]
) -> TrainableExtractor:
    encoder = Encoder.copy_of(original)

    def trainer(steps: int | None, seed: int) -> Trainer:
        bank = pack(LabelledSign(c.gloss, hands_of(normalise(c.track.points))) for c in clips)
        steps = steps or min(max(_PASSES * len(bank) // _ENCODER_BATCH, 60), 10_000)
        return encoder_trainer(
            encoder, bank, steps=steps, batch=_ENCODER_BATCH, rate=_ENCODER_RATE, seed=seed
        )

    return TrainableExtractor(
        encoder, trainer, encoder.extractor, lambda: {"encoder": encoder.part()}
    )


def _trainable_i3d(original: I3DExtractor, clips: Sequence[LabelledClip]) -> TrainableExtractor:
    network, recipe, settings = deepcopy(original.network), original.recipe, original.settings

    def extractor() -> I3DExtractor:
        return I3DExtractor(recipe, network, settings, original.device)

    def trainer(steps: int | None, seed: int) -> Trainer:
        steps = steps or min(max(_PASSES * len(clips) // _I3D_BATCH, 60), 100_000)
        return _i3d_trainer(extractor(), clips, steps, seed)

    return TrainableExtractor(
        network, trainer, extractor, lambda: {"i3d": network_part(network, recipe, settings)}
    )
