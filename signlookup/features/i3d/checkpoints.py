"""This module fetches an I3D checkpoint and loads it, without running any code that it holds."""

import argparse
import hashlib
import os
import shutil
import warnings
from collections.abc import Callable, Mapping
from dataclasses import asdict
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any
from urllib.request import urlopen

import numpy as np
import torch
from safetensors import safe_open
from torch import Tensor
from tqdm import tqdm

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.features.i3d.recipes import RECIPES, RawSettings, Recipe, Settings, find_recipe
from signlookup.models.i3d import I3DNetwork, Inception, ResNet, inflate
from signlookup.weight_files import ModelPart, is_model_file, read_part

TIMEOUT_SECONDS = 30
_KINETICS_CLASSES = 400

# Training scripts store their options and a best accuracy beside the tensors. These are plain data.
_SCALAR = np.float64().__reduce__()[0]
_SAFE_GLOBALS: list[Any] = [
    argparse.Namespace,
    (_SCALAR, "numpy.core.multiarray.scalar"),
    (_SCALAR, "numpy._core.multiarray.scalar"),
    np.dtype,
    *(type(np.dtype(kind)) for kind in ("float32", "float64", "int64")),
]


def published_file(recipe: Recipe, check: Callable[[Path], object]) -> Path:
    """Return the path of a recipe's published checkpoint, downloading it unless it is cached.

    A download is kept only if it fits the checksum and passes `check`.
    """
    if recipe.hub:
        return _hub_file(recipe, recipe.hub)
    if not recipe.url:
        raise SignlookupError(
            f"i3d:{recipe.name} has no public download: pass {recipe.file} to `weights=`"
        )
    path = Path(torch.hub.get_dir(), "checkpoints", recipe.file)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, recipe.file)
            try:
                _fetch(recipe.url, partial)
                _verify_checksum(recipe, partial)
                check(partial)
            except (OSError, HTTPException, BadFileError) as error:
                raise _download_error(
                    recipe, recipe.url, getattr(error, "reason", error)
                ) from error
            partial.replace(path)
    return path


def _fetch(url: str, path: Path) -> None:
    with urlopen(url, timeout=TIMEOUT_SECONDS) as response, path.open("wb") as file:
        size = response.length
        with tqdm.wrapattr(response, "read", total=size, desc=path.name) as counted:
            shutil.copyfileobj(counted, file)
        if size is not None and file.tell() < size:
            raise HTTPException(f"the connection closed after {file.tell()} of {size} bytes")
        file.flush()
        os.fsync(file.fileno())


def _verify_checksum(recipe: Recipe, path: Path) -> None:
    with path.open("rb") as file:
        if recipe.sha256 and hashlib.file_digest(file, "sha256").hexdigest() != recipe.sha256:
            raise BadFileError(path, "its SHA-256 is not the published one")


def _hub_file(recipe: Recipe, repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cached copy is preferred even to a newer one: indexes depend on its exact weights.
    if isinstance(cached := try_to_load_from_cache(repository, recipe.file), str):
        return Path(cached)
    address = f"https://huggingface.co/{repository}"
    try:
        path = Path(hf_hub_download(repository, recipe.file))
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise _download_error(recipe, address, type(error).__name__) from error
    try:
        _verify_checksum(recipe, path)
    except BadFileError as error:
        path.resolve().unlink()  # The cache links to the file.
        path.unlink(missing_ok=True)
        raise _download_error(recipe, address, error.reason) from error
    return path


def _download_error(recipe: Recipe, address: str, cause: object) -> SignlookupError:
    return SignlookupError(
        f"could not download the weights of i3d:{recipe.name} ({cause}). "
        f"Get {recipe.file} from {address} and pass it to `weights=`"
    )


def load_network(recipe: Recipe, weights: Path | None) -> I3DNetwork:
    """Load the recipe's network on the CPU, from `weights` or else from its published file."""
    path = weights or published_file(recipe, lambda download: load_network(recipe, download))
    with torch.device("meta"):  # This gives its tensors shapes but no values.
        mlp = recipe.network == "inception+mlp"
        network = ResNet() if recipe.network == "resnet" else Inception(mlp=mlp)
    wanted = network.state_dict()
    if part := _trained_part(path):
        if (made_with := part.config.get("recipe")) != recipe.name:
            raise BadFileError(path, f"trained from i3d:{made_with}, not i3d:{recipe.name}")
        tensors = {name: torch.tensor(values) for name, values in part.tensors.items()}
    else:
        tensors = _network_tensors(_read_checkpoint(Path(path)), recipe, path)
        if recipe.from_images:
            tensors = inflate(tensors, wanted)
    for name in wanted:
        if name.endswith("num_batches_tracked"):
            tensors[name] = torch.tensor(0)
    _check_tensors(tensors, wanted, recipe, path)
    network.load_state_dict({n: tensors[n].to(t.dtype) for n, t in wanted.items()}, assign=True)
    return network.eval()


def recipe_of(path: Path) -> Recipe:
    """Tell a checkpoint's recipe from its layout, or raise an error if the layout leaves doubt."""
    if part := _trained_part(path):
        return find_recipe(str(part.config.get("recipe")))
    content = _read_checkpoint(Path(path))
    for recipe in RECIPES.values():
        if recipe.under in content:
            return recipe
    tensors = _named_tensors(content)
    if any(name.startswith("i3d.") for name in tensors):
        return RECIPES["bsldict"]
    if "layer4.2.conv3.weight" in tensors:
        return RECIPES["r50-imagenet"]
    classifier = tensors.get("logits.conv3d.weight")
    if classifier is not None and classifier.shape[:1] == (_KINETICS_CLASSES,):
        return RECIPES["kinetics"]
    raise BadFileError(
        path,
        "does not show which colour order it was trained with; name its recipe: "
        "i3d:kinetics (RGB), i3d:wlasl or i3d:asl-citizen (both BGR)",
    )


def network_part(network: I3DNetwork, recipe: Recipe, settings: Settings) -> ModelPart:
    """Convert a network to a part of a model file.

    Full precision keeps the features, and so an index's, as they are.
    """
    tensors = {name: tensor.cpu().numpy().copy() for name, tensor in network.state_dict().items()}
    return ModelPart(tensors, {"recipe": recipe.name, "settings": asdict(settings)})


def trained_settings(weights: Path | None) -> RawSettings:
    """Read the settings that a model file was trained with. Other checkpoints have none."""
    part = _trained_part(weights) if weights else None
    return part.config.get("settings", {}) if part else {}


def _trained_part(path: Path) -> ModelPart | None:
    """Read the I3D part of a model file, or return None for a checkpoint from elsewhere."""
    if not is_model_file(path):
        return None
    if (part := read_part(path, "i3d")) is None:
        raise BadFileError(path, "holds no I3D network, so it is not for the I3D extractor")
    return part


def _read_checkpoint(path: Path) -> Mapping[Any, Any]:
    """Read a safetensors or torch file, refusing one that holds code."""
    try:
        with path.open("rb") as file:
            is_safetensors = file.read(9)[8:] == b"{"
    except OSError as error:
        raise BadFileError(path, error.strerror or "cannot be read") from error
    try:
        if is_safetensors:
            with safe_open(path, "pt") as stored:
                return {name: stored.get_tensor(name) for name in list(stored.keys())}
        with (
            warnings.catch_warnings(action="ignore"),
            torch.serialization.safe_globals(_SAFE_GLOBALS),
        ):
            content = torch.load(path, map_location="cpu", weights_only=True)
    except Exception as error:  # damaged bytes make the unpickler raise almost anything
        raise BadFileError(
            path, "not a checkpoint of plain tensors: it is damaged, or holds code"
        ) from error
    if not isinstance(content, Mapping):
        raise BadFileError(path, "holds no named tensors")
    return content


def _named_tensors(content: Mapping[Any, Any]) -> dict[str, Tensor]:
    return {
        str(name).removeprefix("module."): tensor
        for name, tensor in content.items()
        if isinstance(tensor, Tensor)
    }


def _network_tensors(content: Mapping[Any, Any], recipe: Recipe, path: Path) -> dict[str, Tensor]:
    """Pick the tensors out of a checkpoint's content, under the network's own names."""
    # The recipes differ in their pixels, so another recipe's layout is refused, never adapted to.
    for other in RECIPES.values():
        if other.under in content and other.under != recipe.under:
            raise BadFileError(path, f"laid out like i3d:{other.name}, not i3d:{recipe.name}")
    inner = content.get(recipe.under) if recipe.under else content
    if not isinstance(inner, Mapping):
        raise BadFileError(path, f"no {recipe.under!r}, so not an i3d:{recipe.name} checkpoint")
    tensors = _named_tensors(inner)
    if recipe.network == "inception+mlp":
        return {name.removeprefix("i3d."): tensor for name, tensor in tensors.items()}
    if any(name.startswith("i3d.") for name in tensors):
        raise BadFileError(path, f"laid out like i3d:bsldict, not i3d:{recipe.name}")
    return tensors


def _check_tensors(
    tensors: Mapping[str, Tensor], wanted: Mapping[str, Tensor], recipe: Recipe, path: Path
) -> None:
    """Raise an error unless every wanted tensor is there, has its shape and is finite."""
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
