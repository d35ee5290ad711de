"""Writing results: an existing file is replaced only with `overwrite`, and an input never."""

import os
import re
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import TYPE_CHECKING

from signlookup.errors import BadFileError
from signlookup_index.files import replacing

if TYPE_CHECKING:
    from signlookup_index import Store


def corpus_files(store: "Store | None") -> Iterator[Path]:
    """The inputs of everything that reads an index: its folder, and the files that went into it."""
    if store:
        yield store.path
        yield from (video.path for video in store.videos())
        examples = store.examples.all()
        yield from (example.path for example in examples)
        lists = {Path(e.origin) for e in examples if e.origin and not e.in_corpus}
        yield from filter(os.path.isfile, lists)
        yield from map(Path, {layer.source for layer in store.layers.all()})


def check_outputs(
    paths: Iterable[Path], *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """Refuses unless every path may be written. A folder in `inputs` stands for all in it."""
    existing = []
    for path in paths:
        if path.is_dir():
            raise BadFileError(path, "is a folder; name a file")
        if path.is_file():
            existing.append(path)
        elif not path.exists():
            check_folder(path.parent)
    if not existing:
        return
    read = set(map(_identity, inputs)) - {None}
    for path in existing:
        if read.intersection(map(_identity, (path, *path.resolve().parents))):
            raise BadFileError(path, "is an input, which is never replaced; choose another output")
    if not overwrite:
        more = f", as do {len(existing) - 1} more of the outputs" if existing[1:] else ""
        raise BadFileError(existing[0], f"exists{more}; choose another output, or give --overwrite")


def check_folder(folder: Path) -> None:
    """Refuses a folder that could be neither made nor written to."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise BadFileError(nearest, "is not a folder")
    if not os.access(nearest, os.W_OK):
        raise BadFileError(nearest, "cannot be written to")


def _identity(path: Path) -> tuple[int, int] | None:
    """The same for every name of a file, whether by a link or in another letter case."""
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return found.st_dev, found.st_ino


def write_outputs(
    texts: Mapping[Path, str] | Mapping[Path, bytes],
    *,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> list[Path]:
    """Checks every path before it writes any. Each file is written whole or not at all."""
    check_outputs(texts, overwrite=overwrite, inputs=inputs)
    for path, text in texts.items():
        _write(path, text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape"))
    return list(texts)


def _write(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a terminal
        path.write_bytes(data)
        return
    try:
        with replacing(path.resolve()) as file:
            file.write(data)
    except OSError as error:
        raise BadFileError(path, error.strerror or str(error)) from None


def output_paths(output: Path, names: list[str], suffix: str) -> list[Path]:
    """A distinct path for each name.

    `output` is a folder unless it ends in `suffix`: then it is the file itself if there is one
    name, and hits.eaf becomes hits.NAME.eaf if there are more.
    """
    single = output.suffix.lower() == suffix and not output.is_dir()
    if not single and output.exists() and not output.is_dir():
        raise BadFileError(output, f"is neither a folder nor a {suffix} file")
    paths, taken = [], set()
    for name in names:
        stem = safe = re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", name).strip(". ")[-60:] or "_"
        copy = 1
        while stem.casefold() in taken:
            copy += 1
            stem = f"{safe}-{copy}"
        taken.add(stem.casefold())
        if not single:
            paths.append(output / f"{stem}{suffix}")
        else:
            paths.append(output if len(names) == 1 else output.with_suffix(f".{stem}{suffix}"))
    return paths
