"""This module reads the one array of features in a file, without running any code from the file."""

import warnings
import zipfile
from collections.abc import Mapping
from pathlib import Path

import numpy as np

from signlookup.core import limits
from signlookup.core.errors import BadFileError, LimitError

ARRAY_SUFFIXES = (".npy", ".npz", ".mat", ".pt", ".pth", ".safetensors")
_USUAL_NAMES = ("features", "feature", "feats", "feat", "preds", "embeddings")
"""Where a file holds several arrays, the features are the one with such a name."""


def is_array_file(path: Path) -> bool:
    """Tell by its name whether a file holds an array."""
    return path.suffix.lower() in ARRAY_SUFFIXES


def read_array(path: Path) -> np.ndarray:
    """Read a file's (rows, width) numbers as 32-bit floats. Axes of length 1 are dropped."""
    try:
        _check_size(path)
        content = _load(path)
    except OSError as error:
        raise BadFileError(path, error.strerror or "is damaged") from None
    except NotImplementedError:
        raise BadFileError(path, "is in MATLAB's format 7.3; save it with -v7") from None
    except BadFileError:
        raise
    except Exception:  # Damaged bytes make the readers raise almost anything.
        reason = "is not a file of plain numbers: it is damaged, or holds code"
        advice = (
            "; save tensors, not NumPy arrays" if path.suffix.lower() in (".pt", ".pth") else ""
        )
        raise BadFileError(path, reason + advice) from None
    array = _choose(path, content) if isinstance(content, Mapping) else content
    if not (isinstance(array, np.ndarray) and _is_table(array)):
        shape = f", but has the shape {array.shape}" if isinstance(array, np.ndarray) else ""
        raise BadFileError(path, f"needs a row of numbers for each moment{shape}")
    with np.errstate(over="ignore"):
        rows = np.atleast_2d(array.squeeze()).astype(np.float32, copy=False)
    if rows.shape[1] > limits.MAX_FEATURE_WIDTH:
        most = f"a row holds at most {limits.MAX_FEATURE_WIDTH}"
        raise LimitError(path, f"has {rows.shape[1]} numbers a row, and {most}")
    if len(bad := np.flatnonzero(~np.isfinite(rows).all(1))):
        raise BadFileError(path, f"row {bad[0]} holds NaN or infinity; use zeros for no signing")
    return rows


def _check_size(path: Path) -> None:
    """Refuse a file that is too large, as it lies or once it is unpacked."""
    size = path.stat().st_size
    if path.suffix.lower() in (".npz", ".pt", ".pth") and zipfile.is_zipfile(path):
        with zipfile.ZipFile(path) as archive:
            size = sum(member.file_size for member in archive.infolist())
    if size > limits.MAX_FEATURE_BYTES:
        raise LimitError(path, f"holds more than {limits.MAX_FEATURE_BYTES // 2**30} GB")


def _load(path: Path) -> object:
    """Load a file's array, or its arrays by name."""
    suffix = path.suffix.lower()
    if suffix == ".npy":
        return np.load(path, allow_pickle=False)
    if suffix == ".npz":
        with path.open("rb") as file, np.load(file, allow_pickle=False) as arrays:
            return dict(arrays)
    if suffix == ".mat":
        from scipy.io import loadmat

        return loadmat(path)
    import torch
    from safetensors.torch import load_file

    def as_array(value: object) -> object:
        return value.detach().float().numpy() if isinstance(value, torch.Tensor) else value

    if suffix == ".safetensors":
        content = load_file(path)
    else:
        with warnings.catch_warnings(action="ignore"):
            content = torch.load(path, map_location="cpu", weights_only=True)
    if isinstance(content, Mapping):
        return {str(name): as_array(value) for name, value in content.items()}
    return as_array(content)


def _is_table(array: np.ndarray) -> bool:
    """Tell whether an array holds numbers along one or two axes."""
    return array.dtype.kind in "fiu" and array.size > 1 and array.squeeze().ndim <= 2


def _choose(path: Path, content: Mapping[str, object]) -> np.ndarray | None:
    """Choose the features among a file's arrays: the only table, or the one with a usual name."""
    tables = {n: a for n, a in content.items() if isinstance(a, np.ndarray) and _is_table(a)}
    named = [name for name in tables if name.lower() in _USUAL_NAMES]
    names = named or [n for n, array in tables.items() if array.squeeze().ndim == 2] or [*tables]
    if len(names) > 1:
        listed = ", ".join(names[:5])
        raise BadFileError(path, f"holds several arrays ({listed}); call one of them features")
    return tables[names[0]] if names else None
