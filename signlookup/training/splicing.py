"""This module stores labelled signs, and splices them into continuous signing to train on."""

from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Protocol

import numpy as np
import torch
from scipy.spatial.transform import Rotation
from torch import Tensor

from signlookup.core.landmarks import FADE, REST_HEIGHT, fill_gaps, hand_use

_BREAK_FRAMES = 6
"""So many masked frames isolate a sign from its neighbours as the ends of a clip would."""


@dataclass(frozen=True, eq=False)
class LabelledSign:
    """A labelled sign is a gloss with the hands of one performance.

    `hands` is (T, 2, 21, 3), normalised, at 25 frames a second, and trimmed to the sign.
    """

    gloss: str
    hands: np.ndarray


class Frames(Protocol):
    """Frames give some of their rows as 32-bit floats, from an array or from a file."""

    def __getitem__(self, rows: np.ndarray | slice, /) -> np.ndarray: ...


@dataclass(frozen=True, eq=False)
class SignBank:
    """A sign bank packs many labelled signs into flat arrays.

    Sign `i` is rows `first[i]` to `first[i] + length[i]` of `hands` and `use`. Its gloss is
    `glosses[label[i]]`, and `mean_use[i]` is the mean use of each of its hands.
    """

    hands: Frames
    use: Frames
    first: np.ndarray
    length: np.ndarray
    label: np.ndarray
    glosses: tuple[str, ...]
    mean_use: np.ndarray

    def __len__(self) -> int:
        return len(self.first)

    @cached_property
    def with_left_hand(self) -> np.ndarray:
        """List the signs in which the left hand is mostly in use."""
        return np.flatnonzero(self.mean_use[:, 0] > 0.5)


def numbered(glosses: Sequence[str]) -> tuple[np.ndarray, tuple[str, ...]]:
    """Number each of some glosses by its place among the distinct ones, and give those too."""
    distinct = tuple(sorted(set(glosses)))
    number = {gloss: label for label, gloss in enumerate(distinct)}
    return np.array([number[gloss] for gloss in glosses]), distinct


def pack(signs: Iterable[LabelledSign]) -> SignBank:
    """Pack signs into a bank, leaving out those in which no hand is in use."""
    kept = [(sign, use) for sign in signs if (use := hand_use(sign.hands)).any()]
    label, glosses = numbered([sign.gloss for sign, _ in kept])
    length = np.array([len(use) for _, use in kept])
    return SignBank(
        hands=np.concatenate([fill_unseen(sign.hands) for sign, _ in kept], dtype=np.float32),
        use=np.concatenate([use for _, use in kept], dtype=np.float32),
        first=np.cumsum(length) - length,
        length=length,
        label=label,
        glosses=glosses,
        mean_use=np.array([use.mean(0) for _, use in kept]),
    )


def fill_unseen(hands: np.ndarray) -> np.ndarray:
    """Give an unseen hand somewhere to move from: its nearest pose, or the other's, lowered."""
    filled = np.stack([fill_gaps(hands[:, side], len(hands), ends=True) for side in (0, 1)], 1)
    for side in (0, 1):
        if np.isnan(filled[0, side, 0, 0]):
            filled[:, side] = filled[:1, 1 - side] * [-1, 1, 1]
            filled[:, side, :, 1] += REST_HEIGHT - filled[0, side, :, 1].mean()
    return filled


@dataclass(frozen=True, eq=False)
class Stream:
    """A stream is spliced signing, as (T, 2, 21, 3) hands and their (T, 2) use.

    Sign `i` fills rows `start[i]` to `end[i]`.
    """

    hands: Tensor
    use: Tensor
    start: np.ndarray
    end: np.ndarray


def _running_lengths(lengths: np.ndarray, rng: np.random.Generator) -> np.ndarray:
    """Draw how many frames signs of these lengths last in running text: about half a second."""
    typical = 12.5 * (lengths / 22) ** 0.35
    return np.clip(typical * np.exp(rng.normal(0, 0.33, len(lengths))), 5, 36).round().astype(int)


def splice(
    bank: SignBank,
    chosen: np.ndarray,
    rng: np.random.Generator,
    *,
    isolated: float = 0.0,
    strength: float = 1.0,
    lengths: np.ndarray | None = None,
) -> Stream:
    """Augment the chosen signs, and join them in order into one stream.

    A share `isolated` of the joins are breaks instead. `strength` scales how far each performance
    strays from the recorded one. `lengths` are the signs' new lengths in frames, by default drawn
    at random.
    """
    if lengths is None:
        lengths = _running_lengths(bank.length[chosen], rng)
    row_sign = np.repeat(np.arange(len(chosen)), lengths)
    hands, use = _resample(bank, chosen, lengths, row_sign, rng, strength)
    hands, use = _vary_weak_hand(bank, chosen, row_sign, hands, use, rng)
    hands = _vary_body(hands, row_sign, lengths, rng, strength)
    return _join(hands, use, lengths, rng.random(len(chosen)) < isolated, rng)


def _floats(values: np.ndarray) -> Tensor:
    return torch.from_numpy(np.asarray(values, np.float32))


def _blend(values: Tensor, before: np.ndarray, after: np.ndarray, share: np.ndarray) -> Tensor:
    """Blend the rows `before` and `after` of `values`, with this share of the later ones."""
    weight = _floats(share).reshape(-1, *[1] * (values.ndim - 1))
    early, late = (values.index_select(0, torch.from_numpy(rows)) for rows in (before, after))
    return torch.lerp(early, late, weight)


def _resample(
    bank: SignBank,
    chosen: np.ndarray,
    lengths: np.ndarray,
    row_sign: np.ndarray,
    rng: np.random.Generator,
    strength: float,
) -> tuple[Tensor, Tensor]:
    """Cut the ends off, which drops repetitions and holds, and play the rest at an uneven pace."""
    count = len(chosen)
    begin = strength * 0.25 * rng.random(count) ** 2
    finish = 1 - strength * 0.45 * rng.random(count) ** 2
    starts = np.cumsum(lengths) - lengths
    phase = (np.arange(len(row_sign)) - starts[row_sign]) / (lengths[row_sign] - 1)
    phase = phase ** np.exp(rng.normal(0, 0.2 * strength, count))[row_sign]
    last = (bank.length[chosen] - 1)[row_sign]
    place = (begin[row_sign] + (finish - begin)[row_sign] * phase) * last
    before = place.astype(int)
    first = bank.first[chosen][row_sign]
    read = np.concatenate([first + before, first + np.minimum(before + 1, last)])
    rows = (*np.arange(len(read)).reshape(2, -1), place - before)
    return _blend(_floats(bank.hands[read]), *rows), _blend(_floats(bank.use[read]), *rows)


def _vary_weak_hand(
    bank: SignBank,
    chosen: np.ndarray,
    row_sign: np.ndarray,
    hands: Tensor,
    use: Tensor,
    rng: np.random.Generator,
) -> tuple[Tensor, Tensor]:
    """Vary the weak hand as running text does.

    There, an idle hand hovers or holds an earlier sign, and a helping one may drop.
    """
    count = len(chosen)
    mean_use = bank.mean_use[chosen]
    weak = (mean_use[:, 0] > mean_use[:, 1] + 0.1).astype(int)
    draw = rng.random(count)
    hovers = (mean_use.min(1) < 0.25) & (draw < 0.6)
    drops = ~hovers & (draw > 0.95)

    donors = bank.with_left_hand
    donor = rng.choice(donors if len(donors) else len(bank), count)
    row = bank.first[donor] + (rng.random(count) ** 3 * bank.length[donor]).astype(int)
    idle = bank.hands[row][:, 0]
    idle = idle - idle.mean(1, keepdims=True) * [1, 1, 0]
    place = np.stack([rng.normal(0.25, 0.18, count), rng.uniform(0.3, 1.05, count), 0 * draw], 1)
    idle = (idle + place[:, None]) * np.where(weak[:, None, None], [-1, 1, 1], 1)
    drift = rng.normal(0, 0.008, (count, 1, 3)) * [1, 1, 0]

    rows = np.flatnonzero(hovers[row_sign])
    signs = row_sign[rows]
    elapsed = rows - np.searchsorted(row_sign, signs)
    hands[rows, weak[signs]] = _floats(idle[signs] + drift[signs] * elapsed[:, None, None])
    use[rows, weak[signs]] = 1
    rows = np.flatnonzero(drops[row_sign])
    use[rows, weak[row_sign[rows]]] = 0
    return hands, use


def _vary_body(
    hands: Tensor,
    row_sign: np.ndarray,
    lengths: np.ndarray,
    rng: np.random.Generator,
    strength: float,
) -> Tensor:
    """Give each sign another build, camera angle, size of movement, and finger posture."""
    count = len(lengths)
    index = torch.from_numpy(row_sign)

    def noise(*shape: int, by: float | list[float]) -> np.ndarray:
        return rng.normal(0, 1, (count, *shape)) * by * strength

    def mean_over_sign(values: Tensor) -> Tensor:
        total = values.new_zeros(count, *values.shape[1:]).index_add_(0, index, values)
        return (total / _floats(lengths)[:, None, None, None])[index]

    centre = hands.mean(2, keepdim=True)
    shape = hands - centre
    lax = _floats(0.35 * strength * rng.random((count, 1, 1, 1)) ** 2)[index]
    shape = torch.lerp(shape, mean_over_sign(shape), lax)
    bend = np.zeros((count, 2, 21, 3))
    bend[:, :, 1:] = noise(2, 5, 4, 3, by=0.006).cumsum(3).reshape(count, 2, 20, 3)
    turn = noise(3, by=[0.15, 0.22, 0.07])
    wrists = Rotation.from_rotvec((turn[:, None] + noise(2, 3, by=0.13)).reshape(-1, 3)).as_matrix()
    stretch = np.exp(noise(1, 1, 3, by=[0.08, 0.04, 0.15]) + noise(1, 1, 1, by=0.08))
    transform = _floats(wrists.reshape(count, 2, 3, 3) * stretch)
    shape = (shape + _floats(bend)[index]) @ transform[index]

    size = _floats(np.exp(noise(1, 1, 1, by=0.25) - 0.15 * strength))[index]
    centre = torch.lerp(mean_over_sign(centre), centre, size)
    roll = Rotation.from_rotvec(turn * [0, 0, 1]).as_matrix()[:, None]
    reach = np.exp(noise(1, 1, 3, by=[0.12, 0.1, 0]))
    shift = noise(1, 1, 3, by=[0.08, 0.06, 0]) + noise(2, 1, 3, by=[0.025, 0.025, 0])
    return shape + centre @ _floats(roll * reach)[index] + _floats(shift)[index]


def _join(
    hands: Tensor, use: Tensor, lengths: np.ndarray, breaks: np.ndarray, rng: np.random.Generator
) -> Stream:
    """Put a smooth transition or a break after each sign, and add a tracker's jitter."""
    count = len(lengths)
    gaps = np.where(breaks, _BREAK_FRAMES, rng.integers(1, 6, count))
    spans = lengths + gaps
    start, first = np.cumsum(spans) - spans, np.cumsum(lengths) - lengths
    row_sign = np.repeat(np.arange(count), spans)
    step = np.arange(len(row_sign)) - start[row_sign]
    past = np.maximum(step - lengths[row_sign] + 1, 0)
    before = first[row_sign] + step - past
    share = past / (gaps[row_sign] + 1)
    rows = (before, np.minimum(before + 1, len(hands) - 1), share**2 * (3 - 2 * share))
    hands, use = _blend(hands, *rows), _blend(use, *rows)

    jitter = _floats(rng.standard_normal(hands.shape, np.float32))
    hands = hands + jitter * _floats(rng.uniform(0, 0.006, (count, 1, 1, 1))[row_sign])
    use = torch.minimum(use, ((REST_HEIGHT - hands[..., 1].mean(-1)) / FADE).clamp(0, 1))
    use[torch.from_numpy(breaks[row_sign] & (past > 0))] = 0
    # A transition belongs in part to the signs on either side, as annotators draw them.
    lead = np.where(breaks, 0, gaps // 3)
    return Stream(hands, use, start - np.roll(lead, 1) * (start > 0), start + lengths + lead)
