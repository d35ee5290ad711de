"""This module chooses a torch device, and converts torch modules to and from model files."""

from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any, TypeVar

import torch
from torch import nn

from signlookup.core.errors import SignlookupError
from signlookup.weight_files import ModelPart, checking_tensors

Module = TypeVar("Module", bound=nn.Module)


def choose_device(name: str | None, *, large: bool = False) -> torch.device:
    """Return the named device, or else the CPU. Only a `large` network takes CUDA by default."""
    if name is None:
        return torch.device("cuda" if large and torch.cuda.is_available() else "cpu")
    try:
        device = torch.device(name)
    except RuntimeError:
        device = None
    if device is None or device.type not in ("cpu", "cuda"):
        raise SignlookupError(f"unknown device {name!r}; use cpu, cuda or cuda:N")
    if device.type == "cuda" and (device.index or 0) >= torch.cuda.device_count():
        raise SignlookupError(f"this machine has no device {name!r}")
    return device


def to_part(network: nn.Module, config: Mapping[str, Any]) -> ModelPart:
    """Convert a module to a model part. Half precision halves the file and changes no ranking."""
    state = network.state_dict()
    return ModelPart(
        {key: value.detach().cpu().half().numpy() for key, value in state.items()}, config
    )


def from_part(build: Callable[[Mapping[str, Any]], Module], part: ModelPart, path: Path) -> Module:
    """Load a model part into the module that `build` makes from the part's settings.

    If the tensors do not fit it, the error names `path`.
    """
    with checking_tensors(path):
        network = build(part.config)
        network.load_state_dict({key: torch.tensor(value) for key, value in part.tensors.items()})
    return network.eval()
