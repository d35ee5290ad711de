"""This module reads and writes model files.

A model file is a safetensors file with named parts (`encoder`, `i3d`, `spotter`), each of which is
one network and its settings.
"""

import hashlib
import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from signlookup.core.errors import BadFileError
from signlookup.core.provenance import commit
from signlookup_index.files import atomic_write

SHIPPED = Path(__file__).parent / "weights" / "pose.safetensors"
"""This model file ships in the wheel, with the pose encoder and its Transformer."""
GENERIC = SHIPPED.with_name("generic.safetensors")
"""This one holds the generic Transformer, which fits any features."""

FORMAT = 1


@dataclass(frozen=True, eq=False)
class ModelPart:
    """A model part is one network of a model file: its tensors, and its JSON settings."""

    tensors: Mapping[str, np.ndarray]
    config: Mapping[str, Any]

    @property
    def hash(self) -> str:
        """Hash the settings and tensors, which identifies the network wherever it is stored."""
        digest = hashlib.sha256(json.dumps(self.config, sort_keys=True).encode())
        for name in sorted(self.tensors):
            digest.update(name.encode())
            digest.update(self.tensors[name].tobytes())
        return digest.hexdigest()[:16]


def write_parts(path: Path, parts: Mapping[str, ModelPart], **provenance: object) -> None:
    """Write a model file, replacing any that is there.

    `provenance` says what the networks learned from. Models get shared: give it no paths or people.
    """
    header = {
        "format": FORMAT,
        "parts": {name: dict(part.config) for name, part in parts.items()},
        "provenance": {"version": version("signlookup"), "commit": commit(), **provenance},
    }
    tensors = {
        f"{name}.{key}": np.asarray(tensor, order="C")
        for name, part in parts.items()
        for key, tensor in part.tensors.items()
    }
    with atomic_write(path) as file:
        file.write(save(tensors, {"signlookup": json.dumps(header)}))


def is_model_file(path: Path) -> bool:
    """Tell whether signlookup wrote this file, unlike a checkpoint from elsewhere."""
    try:
        with safe_open(path, "numpy") as file:
            return "signlookup" in (file.metadata() or {})
    except (SafetensorError, OSError):
        return False


def read_provenance(path: Path) -> dict[str, Any]:
    """Read what a model file says about its making. The first release's files say nothing."""
    with safe_open(path, "numpy") as file:
        return dict(json.loads(file.metadata()["signlookup"]).get("provenance", {}))


def read_part(path: Path, name: str) -> ModelPart | None:
    """Read one part of a model file, or return None if the file has no part of that name."""
    try:
        with safe_open(path, "numpy") as file:
            header = json.loads((file.metadata() or {})["signlookup"])
            if header["format"] > FORMAT:
                raise BadFileError(path, "written by a newer signlookup; upgrade to use it")
            if name not in header["parts"]:
                return None
            keys = [key for key in file.keys() if key.startswith(f"{name}.")]  # noqa: SIM118
            tensors = {key.removeprefix(f"{name}."): file.get_tensor(key) for key in keys}
            return ModelPart(tensors, header["parts"][name])
    except FileNotFoundError:
        raise BadFileError(path, "no such file") from None
    except (SafetensorError, OSError, KeyError, TypeError, ValueError):
        raise BadFileError(path, "not a model file written by `corpus.train()`") from None


@contextmanager
def checking_tensors(path: Path) -> Iterator[None]:
    """Report any error in the block as a model file whose tensors do not fit its settings.

    Put it around the first use of the tensors.
    """
    try:
        yield
    except (LookupError, TypeError, ValueError, ArithmeticError, RuntimeError, AssertionError):
        raise BadFileError(path, "its tensors do not fit the network that it describes") from None
