"""Six invented signs, each with its own handshape, place and movement.

Places are in shoulder widths from the middle of the shoulders: x to the right of the picture, y
down, z away from the camera. Every hand is written as a right hand and mirrored for the left.
"""

from dataclasses import dataclass

Vector = tuple[float, float, float]

_OUTWARD: Vector = (0.0, 0.0, -1.0)
_INWARD: Vector = (0.0, 0.0, 1.0)


@dataclass(frozen=True)
class Key:
    """A posture that a hand passes through. `lean` is the fingers' angle from upright, in degrees
    towards the other hand."""

    shape: str
    wrist: tuple[float, float]
    lean: float = 0.0
    palm: Vector = _OUTWARD
    depth: float = -0.55


@dataclass(frozen=True)
class Sign:
    """Keys are evenly spaced in time. With no `weak` keys, the other hand rests."""

    seconds: float
    strong: tuple[Key, ...]
    weak: tuple[Key, ...] = ()


AT_REST = Key("relaxed", (-0.56, 1.5), lean=165, palm=(0.5, 0.0, 1.0), depth=-0.15)

_ROOF = (Key("flat", (-0.36, 0.16), 35), Key("flat", (-0.58, 0.4), 25), Key("flat", (-0.6, 0.72)))
_HIGH, _LOW = Key("index", (-0.42, 0.32), 8), Key("index", (-0.42, 0.8), 14)

SIGNS = {
    "BIRD": Sign(
        0.64,
        tuple(
            Key("vee", wrist, lean)
            for wrist, lean in [
                ((-0.5, 0.3), 15),
                ((-0.68, 0.12), -5),
                ((-0.88, 0.3), -25),
                ((-0.68, 0.48), -5),
                ((-0.5, 0.3), 15),
            ]
        ),
    ),
    "HOUSE": Sign(0.6, _ROOF, _ROOF),
    "MOON": Sign(
        0.6,
        (
            Key("horns", (-0.1, 0.72), 25),
            Key("horns", (-0.42, 0.42), 5),
            Key("horns", (-0.5, -0.08), 0),
        ),
    ),
    "RAIN": Sign(0.72, (_HIGH, _LOW, _HIGH), (_LOW, _HIGH, _LOW)),
    "RIVER": Sign(
        0.68,
        tuple(
            Key("ell", (x, y), lean, _INWARD)
            for x, y, lean in [(0, 0.62, 70), (-0.25, 0.74, 90), (-0.5, 0.6, 65), (-0.75, 0.72, 85)]
        ),
    ),
    "SUN": Sign(
        0.56,
        (
            Key("claw", (-0.58, -0.12), 15),
            Key("spread", (-0.72, -0.34), 0),
            Key("spread", (-0.92, -0.36), -25),
        ),
    ),
}

GLOSSES = tuple(SIGNS)

REST = "-"
"""In a list of glosses: lower the hands and pause."""
