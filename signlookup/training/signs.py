"""Labelled signs as hand landmarks, stored end to end so that a batch is one gather."""

from collections.abc import Iterable
from dataclasses import dataclass

import numpy as np

from signlookup.features.landmarks import REST_HEIGHT, fill_gaps, hand_use


@dataclass(frozen=True, eq=False)
class Sign:
    """`hands` is (T, 2, 21, 3), normalised, at 25 frames a second, and trimmed to the sign."""

    gloss: str
    hands: np.ndarray


@dataclass(frozen=True, eq=False)
class SignBank:
    """Sign `i` is rows `first[i]` to `first[i] + length[i]` of `hands` and `use`."""

    hands: np.ndarray
    use: np.ndarray
    first: np.ndarray
    length: np.ndarray
    label: np.ndarray
    glosses: tuple[str, ...]
    mean_use: np.ndarray

    def __len__(self) -> int:
        return len(self.first)


def pack(signs: Iterable[Sign]) -> SignBank:
    """Signs in which no hand is in use are left out."""
    kept = [(sign, use) for sign in signs if (use := hand_use(sign.hands)).any()]
    glosses = tuple(sorted({sign.gloss for sign, _ in kept}))
    number = {gloss: label for label, gloss in enumerate(glosses)}
    length = np.array([len(use) for _, use in kept])
    return SignBank(
        hands=np.concatenate([_without_holes(sign.hands) for sign, _ in kept], dtype=np.float32),
        use=np.concatenate([use for _, use in kept], dtype=np.float32),
        first=np.cumsum(length) - length,
        length=length,
        label=np.array([number[sign.gloss] for sign, _ in kept]),
        glosses=glosses,
        mean_use=np.array([use.mean(0) for _, use in kept]),
    )


def _without_holes(hands: np.ndarray) -> np.ndarray:
    """Give an unseen hand somewhere to move from: its nearest pose, or the other's, lowered."""
    filled = np.stack([fill_gaps(hands[:, side], len(hands), ends=True) for side in (0, 1)], 1)
    for side in (0, 1):
        if np.isnan(filled[0, side, 0, 0]):
            filled[:, side] = filled[:1, 1 - side] * [-1, 1, 1]
            filled[:, side, :, 1] += REST_HEIGHT - filled[0, side, :, 1].mean()
    return filled
