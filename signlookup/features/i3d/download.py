"""A recipe's published checkpoint, fetched on first use and kept in torch's cache."""

import hashlib
import os
import shutil
from collections.abc import Callable
from http.client import HTTPException
from pathlib import Path
from tempfile import TemporaryDirectory
from urllib.request import urlopen

import torch
from tqdm import tqdm

from signlookup.errors import BadFileError, SignlookupError
from signlookup.features.i3d.recipes import Recipe

TIMEOUT_SECONDS = 30


def published_file(recipe: Recipe, check: Callable[[Path], object]) -> Path:
    """The cached file. A download is kept only if it fits the checksum and passes `check`."""
    if recipe.hub:
        return _from_hub(recipe, recipe.hub)
    if not recipe.url:
        raise SignlookupError(
            f"i3d:{recipe.name} has no public download: pass {recipe.file} to --weights"
        )
    path = Path(torch.hub.get_dir(), "checkpoints", recipe.file)
    if not path.exists():
        path.parent.mkdir(parents=True, exist_ok=True)
        with TemporaryDirectory(dir=path.parent) as folder:
            partial = Path(folder, recipe.file)
            try:
                _fetch(recipe.url, partial)
                _verify(recipe, partial)
                check(partial)
            except (OSError, HTTPException, BadFileError) as error:
                raise _failure(recipe, recipe.url, getattr(error, "reason", error)) from error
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


def _verify(recipe: Recipe, path: Path) -> None:
    with path.open("rb") as file:
        if recipe.sha256 and hashlib.file_digest(file, "sha256").hexdigest() != recipe.sha256:
            raise BadFileError(path, "its SHA-256 is not the published one")


def _from_hub(recipe: Recipe, repository: str) -> Path:
    from huggingface_hub import hf_hub_download, try_to_load_from_cache

    # The cached copy is preferred even to a newer one: indexes depend on its exact weights.
    if isinstance(cached := try_to_load_from_cache(repository, recipe.file), str):
        return Path(cached)
    address = f"https://huggingface.co/{repository}"
    try:
        path = Path(hf_hub_download(repository, recipe.file))
    except Exception as error:  # its HTTP client's errors share no base class with its own
        raise _failure(recipe, address, type(error).__name__) from error
    try:
        _verify(recipe, path)
    except BadFileError as error:
        path.resolve().unlink()  # The cache links to the file.
        path.unlink(missing_ok=True)
        raise _failure(recipe, address, error.reason) from error
    return path


def _failure(recipe: Recipe, address: str, cause: object) -> SignlookupError:
    return SignlookupError(
        f"could not download the weights of i3d:{recipe.name} ({cause}). "
        f"Get {recipe.file} from {address} and pass it to --weights"
    )
