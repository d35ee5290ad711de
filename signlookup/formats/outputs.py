"""This module writes results. It replaces a file only with `overwrite`, and never an input."""

import io
import json
import os
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from signlookup.core.errors import BadFileError, SignlookupError
from signlookup.core.tables import rows_of
from signlookup.formats.files import Name, as_paths
from signlookup.formats.footage_files import FOOTAGE_SUFFIXES
from signlookup.formats.subtitles import SUBTITLE_SUFFIXES
from signlookup.formats.tables import TABLE_SUFFIXES, write_csv
from signlookup.formats.workbooks import WORKBOOK_SUFFIXES
from signlookup_index.files import atomic_write
from signlookup_index.selection import fold_filename

if TYPE_CHECKING:
    import pandas as pd

    from signlookup_index import Store


TABLE_FORMATS = ("csv", "tsv", "json")

_FILE_TYPES = frozenset(
    {s[1:] for s in FOOTAGE_SUFFIXES | SUBTITLE_SUFFIXES | TABLE_SUFFIXES | WORKBOOK_SUFFIXES}
    | {"json", "jsonl", "xml", "html", "md", "pdf", "doc", "docx", "parquet", "zip", "gz", "tar"}
    | {"eaf", "textgrid", "ttml", "npy", "npz", "safetensors", "png", "jpg", "jpeg"}
)
"""These suffixes promise a kind of file. Any other, as in `drafts.v2`, says nothing."""
_FOLDER_FORMATS = ("eaf", "vtt")
"""These have a file for each recording or video, so their output may be a folder."""


def choose_format(
    formats: Sequence[str], chosen: str | None, output: Path | None, adds_to_elan: bool = False
) -> str:
    """Choose one of `formats` from what was `chosen` and the name of `output`, which must agree.

    With no `output` the result goes to a stream, by default in the first format.
    """
    if chosen not in (None, *formats):
        raise SignlookupError(f"no format {chosen!r} here: choose {', '.join(formats)}")
    if adds_to_elan and chosen not in (None, "eaf"):
        raise SignlookupError("`add_to=` goes with `format='eaf'`")
    chosen = "eaf" if adds_to_elan else chosen
    if output is not None:
        return output_format(output, formats, chosen)
    if chosen == "eaf":
        raise SignlookupError("ELAN files need `output=`: a folder or a name ending in .eaf")
    return chosen or formats[0]


def output_format(output: Path, formats: Sequence[str], chosen: str | None = None) -> str:
    """Choose which of `formats` to write, and refuse a name that says something else.

    >>> output_format(Path("hits.TSV"), ["csv", "tsv"]), output_format(Path("out"), ["eaf"], "eaf")
    ('tsv', 'eaf')
    """
    named = _file_type(output)
    if named and named in formats:
        if chosen not in (None, named):
            reason = f"the name says {named}, but the format is {chosen}; change one of them"
            raise BadFileError(output, reason)
        return named
    endings = f".{chosen}" if chosen else "one of " + ", ".join(f".{one}" for one in formats)
    advice = f"choose a name that ends in {endings}"
    # A .txt may hold any format that is a single file.
    if named and not (named == "txt" and chosen not in _FOLDER_FORMATS):
        advice += ", or a folder" if chosen in _FOLDER_FORMATS else ""
        raise BadFileError(output, f"cannot write a .{named} file here; {advice}")
    if chosen:
        return chosen
    if output.exists() and not (output.is_file() or output.is_dir()):  # a pipe or a terminal
        return formats[0]
    raise BadFileError(output, f"the name says no format; {advice}, or give `format=`")


def check_output_folder(folder: Path) -> None:
    """Refuse a folder for results that is named like a file, or that cannot be written to."""
    if named := _file_type(folder):
        raise BadFileError(folder, f"is named like a .{named} file; name a folder to write into")
    _check_writable(folder)


def _file_type(path: Path) -> str | None:
    """Give the kind of file that a path's suffix promises, if any."""
    suffix = path.suffix.lower().removeprefix(".")
    return suffix if suffix in _FILE_TYPES and not path.is_dir() else None


def corpus_files(store: "Store | None") -> Iterator[Path]:
    """Yield the paths that no output may replace: an index's folder and all its source files."""
    if store:
        yield store.path
        yield from (video.path for video in store.videos())
        examples = store.examples.all()
        yield from (example.path for example in examples)
        lists = {Path(e.origin) for e in examples if e.origin and not e.in_corpus}
        yield from filter(os.path.isfile, lists)
        yield from (source.path for source in store.sources.all().values() if not source.is_folder)


def check_outputs(
    paths: Iterable[Path], *, overwrite: bool = False, inputs: Iterable[Path] = ()
) -> None:
    """Refuse paths that may not be written. A folder in `inputs` protects everything in it."""
    existing = []
    for path in paths:
        if path.is_dir():
            raise BadFileError(path, "is a folder; name a file")
        if path.is_file():
            existing.append(path)
        elif not path.exists():
            _check_writable(path.parent)
    if not existing:
        return
    read = set(map(file_identity, inputs)) - {None}
    for path in existing:
        if read.intersection(map(file_identity, (path, *path.resolve().parents))):
            raise BadFileError(path, "is an input, which is never replaced; choose another output")
    if not overwrite:
        more = f", and so do other outputs ({len(existing)} in all)" if existing[1:] else ""
        advice = "choose another output, or give `overwrite=True`"
        raise BadFileError(existing[0], f"exists{more}; {advice}")


def _check_writable(folder: Path) -> None:
    """Refuse a folder that can be neither made nor written to."""
    nearest = next(place for place in (folder, *folder.absolute().parents) if place.exists())
    if not nearest.is_dir():
        raise BadFileError(nearest, "is not a folder")
    if not os.access(nearest, os.W_OK):
        raise BadFileError(nearest, "cannot be written to")


def file_identity(path: Path) -> tuple[int, int] | str | None:
    """Give a key that all names of a file share, whether by a link or in another letter case.

    Some network and cloud drives give every file the inode 0. There the real path has to do.
    """
    try:
        found = path.stat()
    except (OSError, ValueError):
        return None
    return (found.st_dev, found.st_ino) if found.st_ino else fold_filename(str(path.resolve()))


def write_outputs(
    texts: Mapping[Path, str] | Mapping[Path, bytes],
    *,
    overwrite: bool = False,
    inputs: Iterable[Path] = (),
) -> list[Path]:
    """Write files, after checking all their paths. Each is written whole or not at all."""
    check_outputs(texts, overwrite=overwrite, inputs=inputs)
    for path, text in texts.items():
        _write(path, text if isinstance(text, bytes) else text.encode("utf-8", "surrogateescape"))
    return list(texts)


def write_table(
    table: "pd.DataFrame | Mapping[str, Any]",
    output: Name | TextIO,
    format: str | None,
    overwrite: bool,
    inputs: Iterable[Path],
) -> None:
    """Write a table as CSV, TSV or JSON, or a mapping as JSON, to a file or a stream."""
    place = as_paths(output)[0] if isinstance(output, str | os.PathLike) else output
    formats = ("json",) if isinstance(table, Mapping) else TABLE_FORMATS
    format = choose_format(formats, format, place if isinstance(place, Path) else None)
    text = io.StringIO()
    if not isinstance(table, Mapping) and (table.ndim == 1 or any(table.index.names)):
        # After a `groupby`, the index holds the groups.
        if table.ndim == 1:
            table = table.to_frame("count" if table.name in table.index.names else table.name)
        table = table.reset_index(drop=set(table.index.names) <= {None, *table.columns})
    if isinstance(table, Mapping):
        print(json.dumps(table, ensure_ascii=False, indent=2), file=text)
    elif format == "json":
        records = [dict(zip(table.columns, row, strict=True)) for row in rows_of(table)]
        print(json.dumps(records, ensure_ascii=False, indent=2), file=text)
    else:
        write_csv(text, list(table.columns), table, format)
    if isinstance(place, Path):
        write_outputs({place: text.getvalue()}, overwrite=overwrite, inputs=inputs)
    else:
        place.write(text.getvalue())


def _write(path: Path, data: bytes) -> None:
    if path.exists() and not path.is_file():  # a pipe or a terminal
        path.write_bytes(data)
        return
    try:
        with atomic_write(path.resolve()) as file:
            file.write(data)
    except OSError as error:
        raise BadFileError(path, error.strerror or str(error)) from None


def output_paths(output: Path, names: list[str], suffix: str) -> list[Path]:
    """Make a distinct output path for each name.

    `output` is a folder unless it ends in `suffix`: then it is the file itself if there is one
    name, and hits.eaf becomes hits.NAME.eaf if there are more.
    """
    single = output.suffix.lower() == suffix and not output.is_dir()
    if not single and output.exists() and not output.is_dir():
        raise BadFileError(output, f"is neither a folder nor a {suffix} file")
    output_format(output, [suffix[1:]], suffix[1:])
    taken: set[str] = set()
    stems = (safe_file_name(name)[-60:] or "_" for name in names)
    files = [unused_path(Path(stem + suffix), taken) for stem in stems]
    if not single:
        return [output / file for file in files]
    return [output] if len(files) == 1 else [output.with_suffix(f".{file}") for file in files]


def safe_file_name(text: str) -> str:
    """Replace the characters that some file system refuses in a name."""
    return re.sub(r'[\x00-\x1f<>:"/\\|?*]', "_", text).strip(". ")


def unused_path(path: Path, taken: set[str]) -> Path:
    """Number a path (a.eaf, a-2.eaf, ...) until it is not `taken` in any letter case. Take it."""
    stem, copy = path.stem, 1
    while str(path).casefold() in taken:
        copy += 1
        path = path.with_stem(f"{stem}-{copy}")
    taken.add(str(path).casefold())
    return path
