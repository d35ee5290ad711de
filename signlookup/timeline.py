"""The one timeline: 25 frames a second, zero being what a player shows as zero."""

FPS = 25


def to_frame(seconds: float) -> int:
    """The nearest frame boundary.

    >>> to_frame(1.03)
    26
    """
    return round(seconds * FPS)


def to_seconds(frame: float) -> float:
    """When a frame begins, to the millisecond.

    >>> to_seconds(26)
    1.04
    """
    return round(float(frame) / FPS, 3)
