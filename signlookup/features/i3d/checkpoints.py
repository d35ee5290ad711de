"""From a checkpoint file to a network, without running any code that the file holds."""

import argparse
import warnings
from collections.abc import Mapping
from dataclasses import asdict
from pathlib import Path
from typing import Any

import numpy as np
import torch
from safetensors import SafetensorError, safe_open
from torch import Tensor

from signlookup.errors import BadFileError
from signlookup.features.i3d.download import published_file
from signlookup.features.i3d.inception import Inception
from signlookup.features.i3d.network import Network
from signlookup.features.i3d.recipes import RECIPES, Recipe
from signlookup.features.i3d.resnet import ResNet, inflate
from signlookup.features.i3d.settings import Settings
from signlookup.weight_files import Part, read_part

# Training scripts store their options and a best accuracy beside the tensors. These are plain data.
_SCALAR = np.float64().__reduce__()[0]
PLAIN_DATA: list[Any] = [
    argparse.Namespace,
    (_SCALAR, "numpy.core.multiarray.scalar"),
    (_SCALAR, "numpy._core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int64")),
]


def load_network(recipe: Recipe, weights: Path | None) -> Network:
    """The recipe's network on the CPU, with the tensors of `weights` or of its published file."""
    path = weights or published_file(recipe, lambda download: load_network(recipe, download))
    network = _build(recipe)
    wanted = network.state_dict()
    if part := _trained_part(path):
        if (made_with := part.config.get("recipe")) != recipe.name:
            raise BadFileError(path, f"trained from i3d:{made_with}, not i3d:{recipe.name}")
        tensors = {name: torch.tensor(values) for name, values in part.tensors.items()}
    else:
        tensors = _tensors(_read(Path(path)), recipe, path)
        if recipe.from_images:
            tensors = inflate(tensors, wanted)
    for name in wanted:
        if name.endswith("num_batches_tracked"):
            tensors[name] = torch.tensor(0)
    _check(tensors, wanted, recipe, path)
    network.load_state_dict({n: tensors[n].to(t.dtype) for n, t in wanted.items()}, assign=True)
    return network.eval()


def network_part(network: Network, recipe: Recipe, settings: Settings) -> Part:
    """For a model file. Full precision keeps the features, and so an index's, as they are."""
    tensors = {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}
    return Part(tensors, {"recipe": recipe.name, "settings": asdict(settings)})


def trained_settings(weights: Path | None) -> Mapping[str, int | float | str]:
    part = _trained_part(weights) if weights else None
    return part.config.get("settings", {}) if part else {}


def _trained_part(path: Path) -> Part | None:
    """None for anybody else's checkpoint."""
    try:
        with safe_open(path, "numpy") as file:
            if "signlookup" not in (file.metadata() or {}):
                return None
    except (SafetensorError, OSError):
        return None
    if (part := read_part(path, "i3d")) is None:
        raise BadFileError(path, "holds no I3D network, so it is not for the I3D extractor")
    return part


def _build(recipe: Recipe) -> Network:
    """The recipe's network, with shapes but no values."""
    with torch.device("meta"):
        if recipe.network == "resnet":
            return ResNet()
        return Inception(mlp=recipe.network == "inception+mlp")


def _read(path: Path) -> object:
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
    except OSError as error:
        raise BadFileError(path, error.strerror or "cannot be read") from error
    try:
        if is_safetensors:
            with safe_open(path, "pt") as stored:
                return {name: stored.get_tensor(name) for name in list(stored.keys())}
        with warnings.catch_warnings(action="ignore"), torch.serialization.safe_globals(PLAIN_DATA):
            return torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # damaged bytes make the unpickler raise almost anything
        raise BadFileError(
            path, "not a checkpoint of plain tensors: it is damaged, or holds code"
        ) from error


def _tensors(content: object, recipe: Recipe, path: Path) -> dict[str, Tensor]:
    if not isinstance(content, Mapping):
        raise BadFileError(path, "holds no named tensors")
    # The recipes differ in their pixels, so another recipe's layout is refused, never adapted to.
    for other in RECIPES.values():
        if other.under in content and other.under != recipe.under:
            raise BadFileError(path, f"laid out like i3d:{other.name}, not i3d:{recipe.name}")
    if recipe.under:
        content = content.get(recipe.under)
        if not isinstance(content, Mapping):
            raise BadFileError(path, f"no {recipe.under!r}, so not an i3d:{recipe.name} checkpoint")
    tensors = {
        str(name).removeprefix("module."): tensor
        for name, tensor in content.items()
        if isinstance(tensor, Tensor)
    }
    if recipe.network == "inception+mlp":
        return {name.removeprefix("i3d."): tensor for name, tensor in tensors.items()}
    if any(name.startswith("i3d.") for name in tensors):
        raise BadFileError(path, f"laid out like i3d:bsldict, not i3d:{recipe.name}")
    return tensors


def _check(
    tensors: Mapping[str, Tensor], wanted: Mapping[str, Tensor], recipe: Recipe, path: Path
) -> None:
    first = tensors.get(next(iter(wanted)))
    if first is not None and first.shape[1:2] == (2,):
        raise BadFileError(path, "an optical-flow checkpoint (2 input channels); use the RGB one")
    if missing := [name for name in wanted if name not in tensors]:
        raise BadFileError(
            path, f"lacks {len(missing)} of the tensors of i3d:{recipe.name}, such as {missing[0]}"
        )
    for name, model in wanted.items():
        if tensors[name].shape != model.shape:
            shape = tuple(tensors[name].shape)
            raise BadFileError(path, f"{name} has shape {shape}, not {tuple(model.shape)}")
        if not tensors[name].isfinite().all():
            raise BadFileError(path, f"{name} holds values that are not finite")
