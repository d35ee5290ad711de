"""This module splits annotated signs 4:1:1 for training, validation and testing.

That is the ratio in the paper.
"""

import math
import random
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from itertools import pairwise
from typing import Literal

from signlookup.annotations.tokens import Token
from signlookup.core.errors import SignlookupError
from signlookup.core.spans import FPS
from signlookup.core.text import normalize_name

HELD_OUT_SHARE = 1 / 6
MIN_SIGNERS = 3


class TooFewSignsError(SignlookupError):
    """There are too few signs to hold any out."""


@dataclass(frozen=True)
class Split:
    """A split holds the signs to train, validate and test on.

    `description` is a sentence for the user on how the signs were divided.
    """

    train: list[Token]
    validation: list[Token]
    test: list[Token]
    by: Literal["signer", "time"]
    description: str

    def counts(self) -> dict[str, int]:
        """Count the signs, for the provenance in a model file, which must name nothing."""
        return {
            "signs": len(self.train),
            "glosses": len({normalize_name(token.gloss) for token in self.train}),
            "videos": len({token.track.video.id for token in self.train}),
            "held_out": len(self.validation) + len(self.test),
        }


def signer_of(token: Token) -> str | None:
    """Give the normalised name of a token's signer, or else of its track's, if either has one."""
    name = token.signer or token.track.signer
    return normalize_name(name) if name else None


def split_tokens(tokens: Sequence[Token], *, seed: int = 0, test: bool = True) -> Split:
    """Split tokens by signer where three or more are named, and else by time.

    Without `test`, only the validation part is held out. Raises an error rather than leave a part
    empty.
    """
    groups: dict[str | None, list[Token]] = defaultdict(list)
    for token in tokens:
        groups[signer_of(token)].append(token)
    named = {name: group for name, group in groups.items() if name}
    unnamed, held_out = len(groups.get(None, [])), 1 + test

    by: Literal["signer", "time"]
    if len(named) >= MIN_SIGNERS and unnamed <= len(tokens) / 2:
        by, parts = "signer", _by_signer(named, held_out, seed)
        how = f"Split by signer ({', '.join(str(len({*map(signer_of, p)})) for p in parts)})"
        if unnamed:
            how += f", leaving out {unnamed} signs whose signer is not named"
    else:
        by, parts = "time", [[] for _ in range(1 + held_out)]
        for group in groups.values():
            for part, share in zip(parts, _by_time(group, held_out), strict=True):
                part += share
        why = "most signs name no signer" if unnamed > len(tokens) / 2 else "fewer than 3 signers"
        how = f"Split by time ({why}), so held-out figures are not for new signers"
    if not all(parts):
        raise TooFewSignsError(f"{len(tokens)} annotated signs are too few to hold any out")
    uses = zip(parts, ("signs to train on", "to validate on", "to test on"), strict=False)
    counts = ", ".join(f"{len(part)} {use}" for part, use in uses)
    return Split(parts[0], parts[1], parts[2] if test else [], by, f"{how}: {counts}.")


def _by_signer(groups: dict[str, list[Token]], held_out: int, seed: int) -> list[list[Token]]:
    """Split signers into a training part and `held_out` others.

    Each held-out part takes signers, in a seeded order, while they bring it nearer its size.
    """
    names = sorted(groups)
    random.Random(seed).shuffle(names)
    wanted = HELD_OUT_SHARE * sum(map(len, groups.values()))
    parts: list[list[Token]] = []
    for still_to_fill in range(held_out, 0, -1):
        part: list[Token] = []
        nearest = min(names, key=lambda name: abs(len(groups[name]) - wanted))
        for name in list(names):
            if len(part) + len(groups[name]) / 2 <= wanted and len(names) > still_to_fill:
                part += groups[name]
                names.remove(name)
        if not part:
            part += groups[nearest]
            names.remove(nearest)
        parts.append(part)
    return [[token for name in names for token in groups[name]], *parts]


def _by_time(tokens: list[Token], held_out: int) -> list[list[Token]]:
    """Split tokens into a training part and `held_out` later ones.

    Signs that overlap, on two tiers or from two cameras, stay in one part.
    """
    moments: list[list[Token]] = []
    reached = ("", -math.inf)
    for token in sorted(tokens, key=lambda token: _when(token, token.start)):
        if _when(token, token.start + 1 / FPS) >= reached:
            moments.append([])
        moments[-1].append(token)
        reached = max(reached, _when(token, token.end))
    size = max(round(HELD_OUT_SHARE * len(moments)), len(moments) > held_out)
    cuts = [0, *(len(moments) - size * part for part in range(held_out, -1, -1))]
    return [
        [token for moment in moments[start:end] for token in moment]
        for start, end in pairwise(cuts)
    ]


def _when(token: Token, seconds: float) -> tuple[str, float]:
    """Convert a time in a token's video to its recording and the time there, for sorting."""
    return token.track.video.recording, seconds - token.track.video.offset
