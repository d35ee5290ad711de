"""Tables as people save them, and CSV that is safe to open in a spreadsheet."""

import csv
import io
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import islice
from numbers import Real
from pathlib import Path
from typing import TextIO

from signlookup.errors import BadFileError
from signlookup.formats.files import read_text
from signlookup.formats.glosses import gloss_key

TABLE_SUFFIXES = frozenset({".csv", ".tsv", ".tab", ".txt"})
SEPARATORS = "\t,;|"
TITLE_LINES = 50

Aliases = Mapping[str, Sequence[str]]

_FORMULA = re.compile(r"'*[=+\-@\t\r\n]| +[=+\-@]")
_ESCAPED_FORMULA = re.compile(r"'+[=+\-@]")


class MissingColumnsError(BadFileError):
    """A table of some other kind than was asked for."""


class Row(dict[str, str]):
    """Cells by column, and the line of the file on which they start."""

    line = 0


def read_table(
    path: str | Path, required: Sequence[str], aliases: Aliases | None = None
) -> list[Row]:
    """The rows under the first line that names every `required` column.

    `aliases` gives other headings for a column, required or not: {"video": ["file"]}. Keys are
    case-folded, every row has every key, cells are stripped, and empty rows are left out.
    """
    path = Path(path)
    lines = read_lines(path)
    names = {name: (name, *(aliases or {}).get(name, ())) for name in (*required, *(aliases or ()))}
    first, separator = _find_header(path, lines, required, names)
    (_, header), *records = split_lines(path, lines, separator, first)
    columns = _columns(header, names)
    rows = []
    for line, cells in records:
        if cells == header or (len(header) > 1 and _is_comment(cells)):
            continue
        if any(cells[len(columns) :]):
            reason = f"more cells than the header has; put quotes around text with {separator!r}"
            raise BadFileError(path, f"line {line}: {reason}")
        row = Row((column, "") for column in columns if column)
        row.line = line
        for column, cell in zip(columns, cells, strict=False):
            if column and cell:
                if row[column] not in ("", cell):
                    raise BadFileError(path, f"line {line}: two columns named {column} disagree")
                row[column] = cell
        rows.append(row)
    return rows


def _is_comment(cells: list[str]) -> bool:
    # The space matters: #JOB is the gloss of a fingerspelled loan sign.
    return cells[0].startswith("# ")


def read_lines(path: Path) -> list[str]:
    return io.StringIO(read_text(path)).readlines()


def split_lines(
    path: Path, lines: list[str], separator: str, first: int = 0
) -> list[tuple[int, list[str]]]:
    """The line number and cells of each row from lines[first] on that is not empty."""
    try:
        return list(_records(path, lines, separator, first, csv.QUOTE_MINIMAL))
    except BadFileError:
        if separator != "\t":
            raise
    # ELAN leaves quotation marks in tab-delimited text as they are.
    return list(_records(path, lines, separator, first, csv.QUOTE_NONE))


def _records(
    path: Path, lines: list[str], separator: str, first: int, quoting: int
) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(
        islice(lines, first, None),
        delimiter=separator,
        quoting=quoting,  # type: ignore[arg-type]
        skipinitialspace=True,
        strict=True,
    )
    line = first + 1
    try:
        for record in reader:
            cells = [_unescape(cell.strip()) for cell in record]
            if any(cells):
                yield line, cells
            line = first + reader.line_num + 1
    except csv.Error as error:
        raise BadFileError(path, f"line {line}: a quotation mark is misplaced ({error})") from None


def _unescape(cell: str) -> str:
    return cell[1:] if _ESCAPED_FORMULA.match(cell) else cell


def _find_header(
    path: Path, lines: list[str], required: Sequence[str], names: Aliases
) -> tuple[int, str]:
    """The header's place in `lines`, and its separator."""
    nearest: tuple[int, int, list[str]] = (0, 0, [])
    filled = (pair for pair in enumerate(lines) if pair[1].strip(SEPARATORS + ' "\n'))
    for number, line in islice(filled, TITLE_LINES):
        line = line[: csv.field_size_limit()]
        splits = {
            s: next(csv.reader([line], delimiter=s, skipinitialspace=True)) for s in SEPARATORS
        }
        for separator, cells in sorted(splits.items(), key=lambda split: -len(split[1])):
            columns = _columns(cells, names)
            found = sum(name in columns for name in required)
            if found == len(required):
                return number, separator
            if (found, len(cells)) > nearest[:2]:
                nearest = (found, len(cells), columns)
    if not nearest[2]:
        raise MissingColumnsError(path, "is empty")
    missing = ", ".join(name for name in required if name not in nearest[2])
    seen = ", ".join(filter(None, nearest[2]))[:200]
    raise MissingColumnsError(path, f"no column named {missing} (found: {seen!r})")


def _columns(header: list[str], names: Aliases) -> list[str]:
    """Each heading's key. Of several headings for one column, the earliest alias counts."""
    columns = [gloss_key(cell) for cell in header]
    loose = [_loose(column) for column in columns]
    for name, spellings in names.items():
        heading = next((s for s in map(_loose, spellings) if s in loose), None)
        columns = [name if h == heading else c for c, h in zip(columns, loose, strict=True)]
    return columns


def _loose(heading: str) -> str:
    return re.sub(r"[\W_]+", "", gloss_key(heading))


def write_csv(file: TextIO, header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Text that a spreadsheet would run as a formula gets an apostrophe, which `read_table` drops.

    >>> import sys
    >>> write_csv(sys.stdout, ["gloss", "score"], [["=SUM(1)", -0.5]])
    gloss,score
    '=SUM(1),-0.5
    """
    for cells in (header,), rows:
        file.writelines(",".join(map(_cell, row)) + "\n" for row in cells)


def _cell(value: object) -> str:
    if value is None or isinstance(value, Real):
        return "" if value is None else str(value)
    text = str(value)
    if _FORMULA.match(text):
        text = "'" + text
    # csv.writer would not quote at ";" or a tab, where spreadsheets in many locales start a cell.
    return '"' + text.replace('"', '""') + '"' if re.search(r'[",;\t\r\n]', text) else text
