"""Writing results without ever replacing a user's work.

An existing file is replaced only if it is a list of hits, or an ELAN or WebVTT file that still
matches the checksum it was written with. One that has been saved from ELAN since is the user's.
"""

import hashlib
import re
import uuid
from dataclasses import fields
from pathlib import Path

from signlookup import limits
from signlookup.errors import BadFileError
from signlookup.hits import Hit

BLANK_SEAL = "signlookup-checksum:" + "0" * 32
"""Put in a text, this is filled in by `write_output`."""

HIT_COLUMNS = tuple(field.name for field in fields(Hit) if field.name != "box")

_SEAL = re.compile(rb"signlookup-checksum:[0-9a-f]{32}")
_HITS = re.compile(
    rf'{",".join(HIT_COLUMNS)}\r?\n|\[\s*(\]\s*$|\{{\s*"query": .*\s*"rank")'.encode()
)


def check_output(path: str | Path) -> None:
    """Refuses a path that holds anything but our own unedited output. A folder passes."""
    path = Path(path)
    if not path.is_file() or not (size := path.stat().st_size):
        return
    with path.open("rb") as file:
        data = file.read(2**12)
        if data.startswith((b"<?xml", b"WEBVTT")) and size <= limits.MAX_ANNOTATION_BYTES:
            data += file.read()
    if not (_HITS.match(data) or (_SEAL.search(data) and _sealed(data) == data)):
        raise BadFileError(path, "exists and may hold your own work; choose another output name")


def _sealed(data: bytes) -> bytes:
    blank = _SEAL.sub(BLANK_SEAL.encode(), data, count=1)
    digest = hashlib.sha256(blank).hexdigest()[:32]
    return _SEAL.sub(f"signlookup-checksum:{digest}".encode(), blank, count=1)


def write_output(path: Path, text: str) -> None:
    """Checks `path`, then writes it whole or not at all."""
    check_output(path)
    data = text.encode("utf-8", "surrogateescape")
    data = _sealed(data) if BLANK_SEAL in text else data
    if path.is_dir():
        raise BadFileError(path, "is a folder; name a file")
    if path.exists() and not path.is_file():  # a pipe or a terminal
        path.write_bytes(data)
        return
    path = path.resolve()
    path.parent.mkdir(parents=True, exist_ok=True)
    draft = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        draft.write_bytes(data)
        draft.replace(path)
    except OSError as error:
        raise BadFileError(path, error.strerror or str(error)) from None
    finally:
        draft.unlink(missing_ok=True)


def output_paths(output: Path, names: list[str], suffix: str) -> list[Path]:
    """A distinct, checked path for each name.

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
    for path in paths:
        check_output(path)
    return paths
