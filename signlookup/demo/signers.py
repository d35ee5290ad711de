"""How the drawn signers look and move."""

from dataclasses import dataclass
from typing import Literal

Colour = tuple[int, int, int]

WIDTH, HEIGHT = 560, 448


@dataclass(frozen=True)
class Signer:
    """`centre` and `shoulders` are in picture heights; `hand` and `reach` scale the average."""

    name: str
    skin: Colour
    hair: Colour
    hairstyle: Literal["short", "long", "bun"]
    shirt: Colour
    wall: Colour
    centre: tuple[float, float]
    shoulders: float
    hand: float = 1.0
    reach: float = 1.0
    speed: float = 1.0
    left_handed: bool = False


DICTIONARY_SIGNER = Signer(
    "drawn-dictionary",
    skin=(238, 192, 162),
    hair=(120, 66, 40),
    hairstyle="long",
    shirt=(44, 52, 72),
    wall=(168, 200, 224),
    centre=(0.625, 0.52),
    shoulders=0.38,
    reach=1.05,
    speed=0.8,
)
RIGHT_HANDED = Signer(
    "drawn-a",
    skin=(176, 122, 88),
    hair=(34, 28, 28),
    hairstyle="short",
    shirt=(22, 78, 92),
    wall=(222, 228, 222),
    centre=(0.6, 0.53),
    shoulders=0.39,
    hand=1.05,
    reach=0.92,
    speed=1.1,
)
LEFT_HANDED = Signer(
    "drawn-b",
    skin=(222, 168, 128),
    hair=(52, 38, 34),
    hairstyle="bun",
    shirt=(84, 42, 84),
    wall=(176, 208, 192),
    centre=(0.66, 0.54),
    shoulders=0.36,
    hand=1.02,
    left_handed=True,
)
