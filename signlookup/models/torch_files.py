"""Putting torch networks on a device, and into and out of model files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from signlookup.core.errors import SignlookupError
from signlookup.weight_files import ModelPart, fitting

Module = TypeVar("Module", bound=nn.Module)


def choose_device(name: str | None, *, large: bool = False) -> torch.device:
    """The named device, or else the CPU. Only a `large` network takes CUDA unasked."""
    if name is None:
        return torch.device("cuda" if large and torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        raise SignlookupError(f"unknown device {name!r}; use cpu, cuda or cuda:N") from None
    if device.type not in ("cpu", "cuda"):
        raise SignlookupError(f"unknown device {name!r}; use cpu, cuda or cuda:N")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SignlookupError(f"this machine has no device {name!r}")
    return device


def to_part(network: nn.Module, config: Mapping[str, Any]) -> ModelPart:
    """In half precision, which halves the file and changes no ranking."""
    state = network.state_dict()
    return ModelPart(
        {key: value.detach().cpu().half().numpy() for key, value in state.items()}, config
    )


def from_part(build: Callable[[Mapping[str, Any]], Module], part: ModelPart, path: Path) -> Module:
    """`build` makes the network from the part's settings; `path` is named if they do not fit."""
    with fitting(path):
        network = build(part.config)
        network.load_state_dict({key: torch.tensor(value) for key, value in part.tensors.items()})
    return network.eval()
