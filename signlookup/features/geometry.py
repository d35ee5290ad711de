"""Measurements of the hands: the encoder's input, and the hand-made part of a pose feature.

Hands are (..., T, 2, 21, 3) with no NaN, and `use` is (..., T, 2). The left hand is reflected
first, so that one description serves both hands.
"""

import torch
from torch import Tensor
from torch.nn import functional as F

MEASURES = 96
SHAPE, PLACE, MOTION = 51, 9, 4

_PARENTS = [0, 1, 2, 3, 0, 5, 6, 7, 0, 9, 10, 11, 0, 13, 14, 15, 0, 17, 18, 19]
_SPANS = (
    [4, 4, 4, 4, 8, 12, 16, 4, 8, 12, 16, 20, 4],
    [8, 12, 16, 20, 12, 16, 20, 17, 0, 0, 0, 0, 6],
)
_SHAPE_BONES = [1, 2, 3, 4, 5, 6, 7, 9, 10, 11, 13, 14, 15, 16, 17, 18, 19]


def _differences(plus: list[int], minus: list[int]) -> Tensor:
    return torch.eye(21)[plus] - torch.eye(21)[minus]


# One product gives 20 bones, 13 spans between fingertips, and four places on the hand.
_PICK = torch.cat(
    [
        _differences(list(range(1, 21)), _PARENTS),
        _differences(*_SPANS),
        torch.eye(21)[[0, 4, 8]],
        torch.full((1, 21), 1 / 21),
    ]
)


def _parts(hands: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Unit bones (..., 3, 20), spans in palm lengths (..., 13) and places (..., 2, 4)."""
    reflect = hands.new_tensor([[-1, 1, 1], [1, 1, 1]])[:, :, None]
    picked = (hands.transpose(-1, -2) * reflect).contiguous() @ _PICK.T.to(hands)
    x, y, z = picked.unbind(-2)
    lengths = (x * x + y * y + z * z).sqrt() + 1e-4
    palm = lengths[..., [4, 8, 12, 16]].mean(-1, keepdim=True)
    bones = picked[..., :20] / lengths[..., None, :20]
    return bones, (lengths[..., 20:33] / palm).clamp(max=3), picked[..., :2, 33:]


def _velocity(places: Tensor, use: Tensor) -> Tensor:
    """Central differences of (..., T, 2, 2, N), over the steps at which the hand is in use."""
    both = ((use[..., 1:, :] > 0) & (use[..., :-1, :] > 0))[..., None, None].to(places)
    steps = F.pad(places.diff(dim=-4) * both, (0, 0, 0, 0, 0, 0, 1, 1))
    count = F.pad(both, (0, 0, 0, 0, 0, 0, 1, 1))
    frames = places.shape[-4]
    total = steps.narrow(-4, 0, frames) + steps.narrow(-4, 1, frames)
    return total / (count.narrow(-4, 0, frames) + count.narrow(-4, 1, frames)).clamp(min=1)


def measure(hands: Tensor, use: Tensor) -> Tensor:
    """(..., T, 2, MEASURES): handshape, orientation, place, motion, and where the other hand is."""
    bones, spans, places = _parts(hands)
    normal = F.normalize(torch.linalg.cross(bones[..., 4], bones[..., 16]), dim=-1)
    other = places.flip(-3) * places.new_tensor([-1, 1])[:, None]
    apart = (places[..., [3, 2, 2]] - other[..., [3, 3, 2]]).flatten(-2)
    other_use = use.flip(-1)[..., None]
    parts = [
        bones.flatten(-2) * 1.5,
        (spans - 0.9) * 2,
        normal * 2,
        ((places - places.new_tensor([-0.25, 0.2])[:, None]) * 3).flatten(-2),
        2 * torch.tanh(_velocity(places[..., [0, 2]], use) * 12).flatten(-2),
        2 * torch.tanh(apart * 2.5) * other_use,
        other_use,
        torch.ones_like(other_use),
    ]
    return torch.cat(parts, -1) * use[..., None]


def hand_made(hands: Tensor, use: Tensor) -> tuple[Tensor, Tensor, Tensor]:
    """Shape, place and motion, each (..., T, 2, n) and of unit length for a hand in use.

    The product of two is a likeness. They fade with the hand, and the last number of `place`
    takes up the length that they lose, so that two resting hands are alike.
    """
    bones, _, places = _parts(hands)
    shape = bones[..., _SHAPE_BONES].flatten(-2) / len(_SHAPE_BONES) ** 0.5
    angles = (places[..., 3:] * places.new_tensor([1.6, 3.6])).flatten(-2)
    place = torch.cat([angles.sin(), angles.cos()], -1) / 2
    velocity = _velocity(places[..., 3:], use)[..., 0]
    speed = velocity.norm(dim=-1, keepdim=True)
    motion = F.normalize(
        torch.cat([velocity, speed / 2, torch.full_like(speed, 0.025)], -1), dim=-1
    )
    use = use[..., None]
    rest = (1 - use**2).clamp(min=0).sqrt()
    return shape * use, torch.cat([place * use, rest], -1), motion * use
